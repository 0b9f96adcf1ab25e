//! Short ways to call `ration.v1`, in the domain `shop`.

use ration_proto::v1::limiter_client::LimiterClient;
use ration_proto::v1::*;
use ration_tests::Ration;
use tonic::transport::Channel;
use tonic::{Code, Status};

/// Calls one method of a replica, and gives its `Result`.
macro_rules! call {
    ($ration:expr, $method:ident, $request:expr) => {
        ration_tests::block_on($crate::v1::stub($ration).$method($request)).map(tonic::Response::into_inner)
    };
}
pub(crate) use call;

pub fn stub(ration: &Ration) -> LimiterClient<Channel> {
    LimiterClient::new(ration.client().0.clone())
}

/// Top-level nodes, each a YAML flow mapping.
pub fn rules(nodes: &[&str]) -> String {
    format!("domain: shop\ndescriptors: [{}]\n", nodes.join(", "))
}

pub fn descriptor(entries: &str, cost: Option<u64>) -> Descriptor {
    Descriptor { entries: ration_tests::descriptor(entries).entries, cost }
}

pub fn costing(cost: u64, descriptors: &[&str]) -> CheckRequest {
    let descriptors = descriptors.iter().map(|entries| descriptor(entries, None)).collect();
    CheckRequest { domain: "shop".into(), descriptors, cost: Some(cost) }
}

pub fn check(ration: &Ration, cost: u64, descriptors: &[&str]) -> Decision {
    call!(ration, check, costing(cost, descriptors)).unwrap()
}

pub fn left(ration: &Ration, entries: &str) -> u32 {
    call!(ration, peek, costing(0, &[entries])).unwrap().statuses[0].remaining.unwrap()
}

pub fn estimating(cost: u64, descriptors: &[&str]) -> ReserveRequest {
    let CheckRequest { domain, descriptors, cost } = costing(cost, descriptors);
    ReserveRequest { domain, descriptors, cost, ttl_seconds: 0 }
}

/// A reservation that must be granted.
#[track_caller]
pub fn reserve(ration: &Ration, request: ReserveRequest) -> String {
    let answer = call!(ration, reserve, request).unwrap();
    assert_eq!(answer.decision.unwrap().verdict(), Verdict::Allowed);
    answer.reservation
}

pub fn settling(reservation: &str, cost: u64) -> SettleRequest {
    SettleRequest { reservation: reservation.into(), cost: Some(cost), descriptor_costs: Vec::new() }
}

pub fn try_settle(ration: &Ration, reservation: &str, cost: u64) -> Result<Settlement, Code> {
    call!(ration, settle, settling(reservation, cost)).map(|answer| answer.settlement()).map_err(|error| error.code())
}

#[track_caller]
pub fn settle(ration: &Ration, reservation: &str, cost: u64) {
    assert_eq!(try_settle(ration, reservation, cost), Ok(Settlement::Settled));
}

#[track_caller]
pub fn assert_invalid<T: std::fmt::Debug>(answer: Result<T, Status>, cause: &str) {
    let status = answer.unwrap_err();
    assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status:?}");
}
