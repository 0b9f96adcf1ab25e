//! The messages of xDS and of the quota service.

use envoy_types::pb::envoy::config::core::v3::Node;
use envoy_types::pb::envoy::service::discovery::v3::{DiscoveryRequest, DiscoveryResponse};
use envoy_types::pb::envoy::service::rate_limit_quota::v3 as quota;
use envoy_types::pb::envoy::r#type::v3::{RateLimitStrategy, TokenBucket, rate_limit_strategy::Strategy};
use envoy_types::pb::google::{protobuf, rpc};
use envoy_types::pb::ratelimit::config::ratelimit::v3 as config;
use prost::{Message, Name};
use ration_proto::Entry;
use ration_proto::envoy::{rlqs, xds};

/// Decoding drops unknown fields, so equal bytes mean that every field is known and has its type.
#[track_caller]
fn read<Ours: Message + Default>(theirs: impl Message) -> Ours {
    let ours = Ours::decode(&*theirs.encode_to_vec()).unwrap();
    assert_eq!(ours.encode_to_vec(), theirs.encode_to_vec());
    ours
}

fn metadata() -> Option<protobuf::Struct> {
    let value = protobuf::Value { kind: Some(protobuf::value::Kind::StringValue("west".into())) };
    Some(protobuf::Struct { fields: [("zone".into(), value)].into() })
}

fn bucket() -> Option<quota::BucketId> {
    Some(quota::BucketId { bucket: [("tenant".into(), "zoë".into())].into() })
}

fn seconds(seconds: i64) -> Option<protobuf::Duration> {
    Some(protobuf::Duration { seconds, nanos: 0 })
}

#[test]
fn discovery_messages_encode_alike() {
    let request: xds::DiscoveryRequest = read(DiscoveryRequest {
        version_info: "version".into(),
        node: Some(Node { id: "id".into(), metadata: metadata(), ..Default::default() }),
        resource_names: vec!["name".into()],
        type_url: "type".into(),
        response_nonce: "nonce".into(),
        error_detail: Some(rpc::Status { code: 3, message: "why".into(), details: Vec::new() }),
        ..Default::default()
    });
    assert_eq!([request.version_info, request.type_url, request.response_nonce], ["version", "type", "nonce"]);
    assert_eq!([request.node.unwrap().id, request.error_detail.unwrap().message], ["id", "why"]);

    let response: xds::DiscoveryResponse = read(DiscoveryResponse {
        version_info: "version".into(),
        resources: vec![protobuf::Any { type_url: "inner".into(), value: vec![1] }],
        type_url: "type".into(),
        nonce: "nonce".into(),
        ..Default::default()
    });
    assert_eq!([response.version_info, response.type_url, response.nonce], ["version", "type", "nonce"]);
}

#[test]
fn configs_encode_alike() {
    let flagged = |flag| config::RateLimitDescriptor {
        shadow_mode: flag == 0,
        detailed_metric: flag == 1,
        quota_mode: flag == 2,
        ..Default::default()
    };
    let replaces = vec![config::RateLimitReplace { name: "other".into() }];
    let policy =
        config::RateLimitPolicy { unit: 7, requests_per_unit: 9, unlimited: true, name: "own".into(), replaces };
    let mut ours: xds::RateLimitConfig = read(config::RateLimitConfig {
        name: "name".into(),
        domain: "domain".into(),
        descriptors: vec![config::RateLimitDescriptor {
            key: "key".into(),
            value: "value".into(),
            rate_limit: Some(policy),
            descriptors: (0..3).map(flagged).collect(),
            metadata: metadata(),
            ..Default::default()
        }],
    });
    let node = ours.descriptors.remove(0);
    assert_eq!([ours.name, ours.domain, node.key, node.value], ["name", "domain", "key", "value"]);
    assert!(node.descriptors[0].shadow_mode && node.descriptors[1].detailed_metric && node.descriptors[2].quota_mode);
    let policy = node.rate_limit.unwrap();
    assert_eq!((policy.unit, policy.requests_per_unit, policy.unlimited), (7, 9, true));
    assert_eq!([&policy.name, &policy.replaces[0].name], ["own", "other"]);
    assert_eq!(xds::CONFIG_TYPE_URL, config::RateLimitConfig::type_url());
}

#[test]
fn usage_reports_encode_alike() {
    let usage = quota::rate_limit_quota_usage_reports::BucketQuotaUsage {
        bucket_id: bucket(),
        time_elapsed: seconds(5),
        num_requests_allowed: 6,
        num_requests_denied: u64::MAX,
    };
    let ours: rlqs::RateLimitQuotaUsageReports =
        read(quota::RateLimitQuotaUsageReports { domain: "shop".into(), bucket_quota_usages: vec![usage] });
    let usage = &ours.bucket_quota_usages[0];
    assert_eq!((&*ours.domain, usage.num_requests_allowed, usage.num_requests_denied), ("shop", 6, u64::MAX));
    assert_eq!(usage.bucket_id.as_ref().unwrap().bucket, [Entry::new("tenant", "zoë")]);
}

#[test]
fn assignments_encode_alike() {
    use quota::rate_limit_quota_response::{BucketAction, bucket_action};
    let assign = |strategy| {
        bucket_action::BucketAction::QuotaAssignmentAction(bucket_action::QuotaAssignmentAction {
            assignment_time_to_live: seconds(20),
            rate_limit_strategy: Some(RateLimitStrategy { strategy: Some(strategy) }),
        })
    };
    let tokens_per_fill = Some(protobuf::UInt32Value { value: 2 });
    let actions = [
        assign(Strategy::TokenBucket(TokenBucket { max_tokens: 1, tokens_per_fill, fill_interval: seconds(3) })),
        assign(Strategy::BlanketRule(0)),
        bucket_action::BucketAction::AbandonAction(bucket_action::AbandonAction {}),
    ];
    let bucket_action = actions.map(|action| BucketAction { bucket_id: bucket(), bucket_action: Some(action) }).into();
    let ours: rlqs::RateLimitQuotaResponse = read(quota::RateLimitQuotaResponse { bucket_action });
    assert_eq!(ours.bucket_action.len(), 3);
}
