//! What each call does to the count.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use ration_client::{Client, Descriptor, Error, Hit, Settlement, Verdict};
use ration_tests::{PATIENCE, Ration, block_on};

use crate::{builder, check, client, shop, user};

async fn left(client: &Client, name: &str) -> u32 {
    client.peek(&user(name).cost(0)).await.unwrap().remaining().unwrap()
}

#[tokio::test]
async fn a_denial_is_an_answer_and_spends_nothing() {
    let ration = shop(5);
    let client = client(&ration);
    let allowed = client.check(&user("ada").cost(3)).await.unwrap();
    assert_eq!((allowed.verdict(), allowed.remaining(), allowed.failure()), (Verdict::Allowed, Some(2), None));
    let status = allowed.statuses().next().unwrap();
    assert_eq!((status.limit(), status.window()), (Some(5), Duration::from_secs(3600)));

    let denied = client.check(&user("bob").and(Descriptor::new("user", "ada").cost(3))).await.unwrap();
    assert!(denied.retry_after().is_some_and(|wait| wait > Duration::ZERO && wait <= status.reset_after()));
    assert_eq!(client.check(&user("ada").cost(u64::MAX)).await.unwrap().verdict(), Verdict::NeverFits);
    assert_eq!((left(&client, "ada").await, left(&client, "bob").await), (2, 5));
}

#[tokio::test]
async fn reports_and_refunds_move_the_count() {
    let ration = shop(10);
    let (client, hit) = (client(&ration), user("ada").cost(7));
    assert!(client.report(&hit).await.unwrap().is_allowed());
    assert!(!client.report(&hit).await.unwrap().is_allowed());
    client.refund(&user("ada").cost(6)).await.unwrap();
    assert_eq!(left(&client, "ada").await, 2);
    client.refund_all(&user("bob").cost(2).and(Descriptor::new("user", "ada").cost(1))).await.unwrap();
    assert_eq!(left(&client, "ada").await, 10);
}

#[tokio::test]
async fn settling_returns_what_was_not_used_once() {
    let ration = shop(100);
    let (client, estimate) = (client(&ration), user("ada").cost(60));
    let (held, denied) = (client.reserve(&estimate).await.unwrap(), client.reserve(&estimate).await.unwrap());
    assert_eq!((held.is_allowed(), denied.is_allowed()), (true, false));
    assert_eq!(client.settle(&denied, 5).await, Ok(Settlement::NotReserved));
    assert_eq!(client.settle(&held, 10).await, Ok(Settlement::Settled));
    assert_eq!(client.settle(held.token(), 0).await, Ok(Settlement::AlreadySettled));
    assert_eq!(left(&client, "ada").await, 90);

    let both = client.reserve_for(&estimate.and(("user", "bob")), Duration::from_secs(60)).await.unwrap();
    assert_eq!(client.settle_each(&both, &[1, 70]).await, Ok(Settlement::Settled));
    assert_eq!((left(&client, "ada").await, left(&client, "bob").await), (89, 30));
    assert!(matches!(client.settle("nonsense", 1).await, Err(Error::Invalid(_))));
}

#[tokio::test]
async fn a_batch_is_answered_in_order_and_an_invalid_hit_spoils_only_itself() {
    let ration = shop(5);
    let client = client(&ration);
    let too_deep = Hit::new("shop", [("user", "ada"); 100]);
    let hits = [user("ada"), Hit::new("", ("user", "ada")), user("bob").cost(6), too_deep, user("eve").cost(4)];
    let answers = client.check_many(&hits).await.unwrap();
    let read: Vec<_> =
        answers.iter().map(|answer| answer.as_ref().ok().map(|d| (d.is_allowed(), d.remaining()))).collect();
    assert_eq!(read, [Some((true, Some(4))), None, Some((false, Some(5))), None, Some((true, Some(1)))]);
    assert_eq!(client.check_many(&[]).await, Ok(Vec::new()));

    // Several frames each way.
    let many: Vec<_> = (0..1000).map(|number| user(&format!("{number:0200}"))).collect();
    let answers = client.check_many(&many).await.unwrap();
    assert_eq!(answers.iter().flatten().filter(|decision| decision.remaining() == Some(4)).count(), 1000);
}

#[tokio::test]
async fn checks_can_go_through_envoys_api() {
    let ration = shop(5);
    let client = builder(ration.grpc).envoy_api(true).build().unwrap();
    assert_eq!(client.check(&user("ada").cost(2)).await.unwrap().remaining(), Some(3));
    assert_eq!(client.check(&user("ada").cost(0)).await.unwrap().remaining(), Some(3));
    assert_eq!(client.check(&Hit::new("shop", ("other", "key"))).await.unwrap().remaining(), None);

    let denied = client.check(&user("ada").cost(1 << 32)).await.unwrap();
    let status = denied.statuses().next().unwrap();
    assert_eq!((denied.retry_after(), status.window()), (Some(status.reset_after()), Duration::from_secs(3600)));
    assert_eq!(left(&client, "ada").await, 0, "Envoy's API charges a denied hit that states its weight");
}

#[tokio::test]
async fn envoys_api_is_sent_only_text() {
    let ration = shop(5);
    let client = builder(ration.grpc).envoy_api(true).build().unwrap();
    for (value, sent) in [(&b"a\xff"[..], r"a\xff"), (b"a\xfe", r"a\xfe"), ("zoë".as_bytes(), "zoë")] {
        assert!(client.check(&Hit::new("shop", ("user", value))).await.unwrap().is_allowed());
        assert_eq!(left(&client, sent).await, 4, "{sent}");
    }
}

#[tokio::test]
async fn waiters_are_paced_to_the_rate() {
    let bucket = "{algorithm: token_bucket, unit: second, requests_per_unit: 20, burst: 1}";
    let ration = Ration::start(format!("domain: shop\ndescriptors: [{{key: user, rate_limit: {bucket}}}]"));
    let (client, hit, started) = (client(&ration), user("ada"), Instant::now());
    let decisions = join_all((0..8).map(|_| client.until_allowed(&hit, PATIENCE))).await;
    assert!(decisions.into_iter().all(|decision| decision.unwrap().is_allowed()));
    assert!(started.elapsed() >= Duration::from_millis(7 * 50));
}

#[tokio::test]
async fn nobody_waits_for_what_will_not_come_in_time() {
    let ration = shop(1);
    let client = client(&ration);
    let verdicts = async {
        let never = client.until_allowed(&user("ada").cost(2), Duration::MAX).await.unwrap();
        assert_eq!(never.verdict(), Verdict::NeverFits);
        assert!(client.until_allowed(&user("ada"), Duration::ZERO).await.unwrap().is_allowed());
        client.until_allowed(&user("ada"), Duration::from_secs(20)).await.unwrap().retry_after()
    };
    assert!(tokio::time::timeout(Duration::from_secs(15), verdicts).await.unwrap().is_some());
}

#[test]
fn a_client_built_outside_a_runtime_outlives_the_runtimes_it_is_used_on() {
    let ration = shop(5);
    let client = Client::new(format!("localhost:{}", ration.grpc.port())).unwrap().with_timeout(Duration::MAX);
    for left in [4, 3] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        assert_eq!(runtime.block_on(client.check(&user("ada"))).unwrap().remaining(), Some(left));
    }
    assert_eq!(check(&client).unwrap().remaining(), Some(2));
    assert_eq!(block_on(left(&client, "ada")), 2);
}

#[test]
fn the_examples_rules_are_valid() {
    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/../client/examples/limits.yaml");
    assert!(ration_tests::run_ration(&["validate", rules]).status.success());
}
