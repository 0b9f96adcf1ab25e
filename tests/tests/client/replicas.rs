//! Balancing, while replicas come and go.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::future::join_all;
use ration_client::{Client, Error};
use ration_tests::{PATIENCE, Ration, Signal, block_on, clear_of_window_turn, eventually, fixed_window, within};

use crate::{Directory, ROOMY, check, shop, spent, user};

const CALLERS: usize = 8;
const OFTEN: Duration = Duration::from_millis(20);

/// Callers that check over and over, until they are stopped or have made 50,000 checks each.
struct Traffic {
    stop: Arc<AtomicBool>,
    callers: JoinHandle<Vec<Vec<Result<(), Error>>>>,
}

impl Traffic {
    fn start(client: Client) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = Arc::clone(&stop);
        let callers = thread::spawn(move || {
            let caller = || async {
                let mut outcomes = Vec::new();
                while !stopped.load(Relaxed) && outcomes.len() < 50_000 {
                    outcomes.push(client.check(&user("ada")).await.map(|decision| assert!(decision.is_allowed())));
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                outcomes
            };
            block_on(join_all((0..CALLERS).map(|_| caller())))
        });
        Self { stop, callers }
    }

    /// Returns how many checks were made, and the errors among them.
    fn stop(self) -> (u32, Vec<Error>) {
        self.stop.store(true, Relaxed);
        let outcomes = self.callers.join().unwrap().concat();
        (outcomes.len() as u32, outcomes.into_iter().filter_map(Result::err).collect())
    }
}

/// Replicas with no Redis, so that each one's count says how many checks it got.
fn fleet<const N: usize>(drain_delay: &str) -> [Ration; N] {
    clear_of_window_turn(Duration::from_secs(86_400), 4 * PATIENCE);
    let builder = Ration::builder().config(fixed_window("shop", "user", ROOMY.into(), "day"));
    [(); N].map(|()| builder.clone().env("DRAIN_DELAY", drain_delay).start())
}

fn wait_for_load(ration: &Ration) {
    let before = spent(ration);
    eventually("the replica gets checks", || spent(ration) >= before + 50);
}

#[test]
fn one_of_three_replicas_stops_and_another_is_added_under_load() {
    let [mut leaving, second, third, added] = fleet("5s");
    let directory = Directory::of([leaving.grpc, second.grpc, third.grpc]);
    let traffic = Traffic::start(directory.builder().build().unwrap());
    [&leaving, &second, &third].into_iter().for_each(wait_for_load);

    // DNS goes on listing it, so the client has only the replica's own word.
    leaving.signal(Signal::Terminate);
    directory.set([leaving.grpc, second.grpc, third.grpc, added.grpc]);
    within(Duration::from_secs(10), "load reaches the new replica", || spent(&added) > 0);
    assert!(leaving.wait_for_exit().success());
    [&second, &third, &added].into_iter().for_each(wait_for_load);

    assert_eq!(traffic.stop().1, []);
}

#[test]
fn replicas_that_stop_with_no_warning_but_goaway_lose_no_check_and_count_none_twice() {
    clear_of_window_turn(Duration::from_secs(86_400), 4 * PATIENCE);
    let redis = ration_tests::Redis::start();
    let config = fixed_window("shop", "user", ROOMY.into(), "day");
    let mut fleet = Ration::builder().config(config).redis(&redis).start_fleet(3);
    let traffic = Traffic::start(Directory::of(fleet.iter().map(|ration| ration.grpc)).builder().build().unwrap());
    for ration in &mut fleet[..2] {
        eventually("the replica gets checks", || ration.stat("decisions") > 200);
        assert!(ration.terminate().success());
    }
    let (checks, errors) = traffic.stop();
    assert_eq!(errors, []);
    assert!(fleet[2].terminate().success());
    assert_eq!(redis.stored_total("shop:user=ada:f86400"), u64::from(checks));
}

#[test]
fn a_replica_that_fails_its_health_check_is_used_only_when_there_is_no_other() {
    let [mut draining, mut healthy] = fleet("10m");
    let client = Directory::of([draining.grpc, healthy.grpc]).builder().build().unwrap();
    eventually("both get checks", || check(&client).is_ok() && spent(&draining) > 0 && spent(&healthy) > 0);
    draining.signal(Signal::Terminate);
    eventually("the draining replica gets no checks", || {
        let before = spent(&draining);
        (0..20).all(|_| check(&client).is_ok()) && spent(&draining) == before
    });
    healthy.kill();
    eventually("the draining replica answers", || check(&client).is_ok());
}

#[test]
fn a_frozen_replica_is_left_after_one_deadline_and_used_again_when_it_thaws() {
    let [mut frozen, other] = fleet("0s");
    let timeout = Duration::from_secs(3);
    let traffic = Traffic::start(Directory::of([frozen.grpc, other.grpc]).builder().timeout(timeout).build().unwrap());
    [&frozen, &other].into_iter().for_each(wait_for_load);

    frozen.signal(Signal::Stop);
    // Long enough for each caller to time out twice, if the replica were still used.
    thread::sleep(timeout * 2 + Duration::from_secs(1));
    wait_for_load(&other);
    frozen.signal(Signal::Continue);
    wait_for_load(&frozen);

    let (_, errors) = traffic.stop();
    assert!((1..=CALLERS).contains(&errors.len()), "{errors:?}");
    assert!(errors.iter().all(|error| *error == Error::TimedOut(timeout)), "{errors:?}");
}

#[test]
fn a_replica_that_is_dead_or_silent_from_the_start_gets_no_call() {
    let ration = shop(ROOMY);
    let silent = std::net::TcpListener::bind(ration_tests::free_address()).unwrap();
    let directory = Directory::of([silent.local_addr().unwrap(), ration_tests::free_address(), ration.grpc]);
    let client = directory.builder().build().unwrap();
    (0..30).for_each(|_| assert!(check(&client).unwrap().is_allowed()));
    assert_eq!(spent(&ration), 30);
}

#[test]
fn the_last_good_list_outlasts_a_failing_lookup_and_gives_way_to_the_next() {
    let [old, new] = fleet("0s");
    let directory = Directory::of([old.grpc]);
    let traffic = Traffic::start(directory.builder().resolve_every(OFTEN).build().unwrap());
    wait_for_load(&old);
    directory.set([]);
    thread::sleep(OFTEN * 10);
    wait_for_load(&old);

    directory.set([new.grpc]);
    eventually("only the new replica gets checks", || {
        let before = spent(&old);
        wait_for_load(&new);
        spent(&old) == before
    });
    assert_eq!(traffic.stop(), (spent(&old) + spent(&new), Vec::new()));
}

#[test]
fn tasks_and_connections_end_with_the_last_clone() {
    let ration = shop(5);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let client = crate::client(&ration);
    let clone = client.clone();
    assert!(runtime.block_on(client.check(&user("ada"))).is_ok());
    drop(client);
    assert!(runtime.block_on(clone.check(&user("ada"))).is_ok());
    assert!(runtime.metrics().num_alive_tasks() > 0);
    drop(clone);
    eventually("the tasks end", || runtime.metrics().num_alive_tasks() == 0);
}
