//! Streams that the test writes itself.

use futures_util::stream;
use ration_proto::envoy::rlqs::rate_limit_quota_response::bucket_action::BucketAction;
use ration_proto::envoy::rlqs::rate_limit_quota_service_client::RateLimitQuotaServiceClient;
use ration_proto::envoy::rlqs::rate_limit_quota_usage_reports::BucketQuotaUsage;
use ration_proto::envoy::rlqs::rate_limit_strategy::{BlanketRule, Strategy};
use ration_proto::envoy::rlqs::{BucketId, RateLimitQuotaResponse, RateLimitQuotaUsageReports};
use ration_proto::{Entry, well_known};
use ration_tests::{PATIENCE, Ration, Redis, Verdict, block_on, channel, clear_of_the_hour, eventually, eventually_eq};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use crate::example;

const DENY_ALL: Strategy = Strategy::BlanketRule(BlanketRule::DenyAll as i32);

struct Proxy {
    reports: mpsc::UnboundedSender<RateLimitQuotaUsageReports>,
    responses: Streaming<RateLimitQuotaResponse>,
    /// Sent only in the first message.
    domain: String,
}

/// Requests over about ten seconds.
fn usage(tenant: impl AsRef<[u8]>, allowed: u64, denied: u64) -> BucketQuotaUsage {
    BucketQuotaUsage {
        bucket_id: Some(BucketId { bucket: vec![Entry::new("tenant", tenant), Entry::new("api", "search")] }),
        time_elapsed: Some(well_known::Duration { seconds: 10, nanos: 0 }),
        num_requests_allowed: allowed,
        num_requests_denied: denied,
    }
}

impl Proxy {
    fn open(ration: &Ration, domain: &str) -> Self {
        let (reports, queue) = mpsc::unbounded_channel();
        let mut client = RateLimitQuotaServiceClient::new(channel(ration.grpc));
        let responses = block_on(client.stream_rate_limit_quotas(UnboundedReceiverStream::new(queue))).unwrap();
        Self { reports, responses: responses.into_inner(), domain: domain.into() }
    }

    fn send(&mut self, bucket_quota_usages: Vec<BucketQuotaUsage>) {
        let domain = std::mem::take(&mut self.domain);
        self.reports.send(RateLimitQuotaUsageReports { domain, bucket_quota_usages }).unwrap();
    }

    fn receive(&mut self) -> Result<RateLimitQuotaResponse, Status> {
        block_on(async { tokio::time::timeout(PATIENCE, self.responses.message()).await }).unwrap().map(Option::unwrap)
    }

    fn report(&mut self, usage: BucketQuotaUsage) -> Strategy {
        self.send(vec![usage.clone()]);
        let action = self.receive().unwrap().bucket_action.remove(0);
        assert_eq!(action.bucket_id, usage.bucket_id);
        let Some(BucketAction::QuotaAssignmentAction(assignment)) = action.bucket_action else { panic!("abandoned") };
        assert_eq!(assignment.assignment_time_to_live.unwrap().seconds, 20);
        assignment.rate_limit_strategy.unwrap().strategy.unwrap()
    }
}

/// A token bucket's capacity, and its whole tokens a second.
#[track_caller]
fn tokens(strategy: Strategy) -> (u32, i64) {
    let Strategy::TokenBucket(bucket) = strategy else { panic!("{strategy:?}") };
    let rate = f64::from(bucket.tokens_per_fill.unwrap().value) / bucket.fill_interval.unwrap().seconds as f64;
    (bucket.max_tokens, rate.round() as i64)
}

#[test]
fn replicas_share_a_rate_by_demand_and_keep_their_shares_without_redis() {
    let mut redis = Redis::start();
    let fleet = example().redis(&redis).start_fleet(2);
    let [mut busy, mut quiet] = [0, 1].map(|at| Proxy::open(&fleet[at], "shop"));
    assert_eq!(tokens(busy.report(usage("acme", 1000, 800))), (100, 100));
    assert_eq!(tokens(quiet.report(usage("acme", 200, 0))).1, 10);

    redis.kill();
    eventually("the outage is noticed", || !fleet[1].reaches_store());
    // Long enough for the next report to be a new measure of demand.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(tokens(quiet.report(usage("acme", 10, 9000))).1, 10);
}

#[test]
fn a_long_window_has_one_count_for_all_replicas_and_both_services() {
    clear_of_the_hour();
    let redis = Redis::start();
    let fleet = example().redis(&redis).start_fleet(2);
    let [mut first, mut second] = [0, 1].map(|at| Proxy::open(&fleet[at], "shop"));
    assert_eq!(tokens(first.report(usage("trial", 600, 0))).0, 100);
    assert_eq!(fleet[1].hit("shop", "api=search,tenant=trial").remaining(), [399]);
    assert_ne!(second.report(usage("trial", 0, 1)), DENY_ALL);
    second.report(usage("trial", 399, 0));
    eventually_eq(|| first.report(usage("trial", 0, 1)), DENY_ALL);
    assert!(!fleet[0].hit("shop", "api=search,tenant=trial").allowed());
}

#[test]
fn every_bucket_that_envoy_could_read_back_is_answered() {
    let redis = Redis::start();
    let ration = example().redis(&redis).start();
    let mut proxy = Proxy::open(&ration, "shop");
    let usages: Vec<_> = (0..2000).map(|tenant| usage(tenant.to_string(), 1, 0)).collect();
    proxy.send([vec![BucketQuotaUsage::default(), usage(b"\xff", 1, 0)], usages.clone()].concat());
    let mut answered = Vec::new();
    while answered.len() < usages.len() {
        answered.extend(proxy.receive().unwrap().bucket_action.into_iter().map(|action| action.bucket_id));
    }
    assert!(answered.into_iter().eq(usages.into_iter().map(|usage| usage.bucket_id)));
}

#[test]
fn an_unknown_domain_is_unlimited_and_a_missing_one_is_refused() {
    let ration = example().start();
    assert_eq!(Proxy::open(&ration, "shop").report(usage("suspended", 1, 0)), DENY_ALL);
    let allow_all = Strategy::BlanketRule(BlanketRule::AllowAll.into());
    assert_eq!(Proxy::open(&ration, "other").report(usage("suspended", 1, 0)), allow_all);
    let mut nameless = Proxy::open(&ration, "");
    nameless.send(vec![usage("acme", 1, 0)]);
    assert_eq!(nameless.receive().unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn streams_are_bounded_and_a_closed_one_makes_room() {
    let ration = example().start();
    let open = |channel| {
        let mut client = RateLimitQuotaServiceClient::new(channel);
        block_on(client.stream_rate_limit_quotas(stream::pending())).map_err(|status| status.code())
    };
    let last = Proxy::open(&ration, "shop");
    let channels = (0..31).flat_map(|_| vec![channel(ration.grpc); 33]);
    let _others: Vec<_> = channels.map(|channel| open(channel).unwrap()).collect();
    let spare = channel(ration.grpc);
    assert_eq!(open(spare.clone()).err(), Some(Code::ResourceExhausted));
    drop(last);
    eventually_eq(|| open(spare.clone()).err(), None);
}

#[test]
fn a_stream_carries_any_amount_in_reports_of_a_bounded_size() {
    let ration = example().start();
    let mut proxy = Proxy::open(&ration, "shop");
    for _ in 0..12 {
        assert_eq!(tokens(proxy.report(usage("x".repeat(1 << 20), 1, 0))), (100, 100));
    }
    proxy.send(vec![usage("x".repeat(4 << 20), 1, 0)]);
    assert_eq!(proxy.receive().unwrap_err().code(), Code::ResourceExhausted);
    ration.wait_for_log("a quota report is over 4 MiB");
}

#[test]
fn a_report_of_tiny_parts_does_not_swell_in_memory() {
    let ration = example().start();
    let mut proxy = Proxy::open(&ration, "shop");
    proxy.report(usage("acme", 1, 0));
    let before = ration.resident_bytes();
    proxy.send([vec![BucketQuotaUsage::default(); 1_500_000], vec![usage("acme", 1, 0)]].concat());
    assert_eq!(proxy.receive().unwrap().bucket_action.len(), 1);
    // Decoded all at once, it takes over 100 MiB.
    assert!(ration.resident_bytes() < before + (64 << 20));
}

#[test]
fn a_long_domain_and_a_bucket_of_too_many_entries_are_refused() {
    let ration = example().start();
    let wide =
        BucketQuotaUsage { bucket_id: Some(BucketId { bucket: vec![Entry::default(); 65] }), ..Default::default() };
    for (domain, usage, reason) in
        [("d".repeat(4097), usage("acme", 1, 0), "at most 4096 bytes"), ("shop".into(), wide, "the most is 64")]
    {
        let mut proxy = Proxy::open(&ration, &domain);
        proxy.send(vec![usage]);
        let refusal = proxy.receive().unwrap_err();
        assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains(reason), "{refusal}");
    }
}
