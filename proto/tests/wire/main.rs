//! Our message types against an independent build of Envoy's own, compared through encoded bytes.

mod streams;

use envoy_types::pb::envoy::config::core::v3::HeaderValue;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::{RateLimitDescriptor, rate_limit_descriptor};
use envoy_types::pb::envoy::service::ratelimit::v3::{self as theirs, rate_limit_response as their_response};
use envoy_types::pb::envoy::r#type::v3::{RateLimitUnit, rate_limit_strategy};
use envoy_types::pb::google::protobuf;
use prost::Message;
use ration_proto::envoy::{rlqs, xds};
use ration_proto::rls::{self as ours, rate_limit_response as our_response};
use ration_proto::{Entry, well_known};

#[test]
fn requests_encode_alike() {
    let theirs = theirs::RateLimitRequest {
        domain: "shop".into(),
        descriptors: vec![
            RateLimitDescriptor {
                entries: vec![rate_limit_descriptor::Entry { key: "user".into(), value: "zoë".into() }],
                limit: Some(rate_limit_descriptor::RateLimitOverride { requests_per_unit: 70, unit: 3 }),
                hits_addend: Some(protobuf::UInt64Value { value: u64::MAX }),
                is_negative_hits: true,
            },
            RateLimitDescriptor { hits_addend: Some(protobuf::UInt64Value { value: 0 }), ..Default::default() },
        ],
        hits_addend: u32::MAX,
    };
    let ours = ours::RateLimitRequest {
        domain: "shop".into(),
        descriptors: vec![
            ours::RateLimitDescriptor {
                entries: vec![Entry::new("user", "zoë")],
                limit: Some(ours::RateLimitOverride { requests_per_unit: 70, unit: 3, unit_multiplier: None }),
                hits_addend: Some(u64::MAX.into()),
                is_negative_hits: true,
            },
            ours::RateLimitDescriptor { hits_addend: Some(0.into()), ..Default::default() },
        ],
        hits_addend: u32::MAX,
    };
    assert_eq!(ours.encode_to_vec(), theirs.encode_to_vec());
    assert_eq!(ours::RateLimitRequest::decode(&*theirs.encode_to_vec()).unwrap(), ours);
}

#[test]
fn responses_encode_alike() {
    let header = |key: &str| HeaderValue { key: key.into(), value: "text".into(), raw_value: b"raw".to_vec() };
    let quota = their_response::Quota {
        requests: 8,
        id: "id".into(),
        expiration_specifier: Some(their_response::quota::ExpirationSpecifier::ValidUntil(protobuf::Timestamp {
            seconds: 9,
            nanos: 10,
        })),
    };
    let text = protobuf::Value { kind: Some(protobuf::value::Kind::StringValue("gold".into())) };
    let bytes = theirs::RateLimitResponse {
        overall_code: 2,
        statuses: vec![their_response::DescriptorStatus {
            code: 1,
            current_limit: Some(their_response::RateLimit { name: "rule".into(), requests_per_unit: 50, unit: 7 }),
            limit_remaining: 49,
            duration_until_reset: Some(protobuf::Duration { seconds: 42, nanos: 0 }),
            quota: Some(quota.clone()),
        }],
        response_headers_to_add: vec![header("down")],
        request_headers_to_add: vec![header("up")],
        raw_body: b"body".to_vec(),
        dynamic_metadata: Some(protobuf::Struct { fields: [("plan".into(), text)].into() }),
        quota: Some(quota),
    }
    .encode_to_vec();

    // Decoding drops unknown fields, so equal bytes mean that every field is known and has its type.
    let ours = ours::RateLimitResponse::decode(&*bytes).unwrap();
    assert_eq!(ours.encode_to_vec(), bytes);

    let (status, header) = (&ours.statuses[0], &ours.response_headers_to_add[0]);
    let limit = status.current_limit.as_ref().unwrap();
    assert_eq!((ours.overall_code, status.code, status.limit_remaining), (2, 1, 49));
    assert_eq!((&*limit.name, limit.requests_per_unit, limit.unit), ("rule", 50, 7));
    assert_eq!(status.duration_until_reset, Some(well_known::Duration { seconds: 42, nanos: 0 }));
    assert_eq!((&*header.key, &*header.value, &*ours.request_headers_to_add[0].key), ("down", "text", "up"));
    assert_eq!(&ours.raw_body[..], b"body");
}

#[test]
fn enums_are_numbered_alike() {
    macro_rules! assert_alike {
        ($ours:ty, $theirs:ty) => {
            for number in 0..16 {
                let ours = <$ours>::try_from(number).map(|value| value.as_str_name());
                assert_eq!(ours, <$theirs>::try_from(number).map(|value| value.as_str_name()));
            }
        };
    }
    assert_alike!(our_response::Code, their_response::Code);
    assert_alike!(our_response::rate_limit::Unit, their_response::rate_limit::Unit);
    assert_alike!(ours::RateLimitUnit, RateLimitUnit);
    assert_alike!(rlqs::rate_limit_strategy::BlanketRule, rate_limit_strategy::BlanketRule);
    assert_alike!(xds::RateLimitUnit, envoy_types::pb::ratelimit::config::ratelimit::v3::RateLimitUnit);
}
