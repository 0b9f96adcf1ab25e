//! The Rust client against a generated tonic stub, and its batches and its layer against its single calls.

use std::convert::Infallible;
use std::hint::black_box;
use std::time::{Duration, Instant};

use axum::body::Body;
use http::{Request, Response, StatusCode};
use ration_client::{Client, Decision, Hit, Key, RateLimitLayer};
use ration_proto::Entry;
use ration_proto::v1::limiter_client::LimiterClient;
use ration_proto::v1::{CheckRequest, Descriptor, Verdict};
use tokio::task::JoinSet;
use tonic::transport::{Channel, Endpoint};
use tower::{Layer, ServiceExt, service_fn};

use crate::configs::roomy;
use crate::cpu::CpuMeter;
use crate::report::{Report, Target, median};
use crate::rig::{Rig, scraping};

const KEYS: usize = 1000;
const IN_FLIGHT: usize = 32;
const BATCH: usize = 100;

/// Each has one connection, and builds its request afresh for every call.
#[derive(Clone)]
enum Caller {
    /// With no deadline, which would cost it a timer and a header.
    Stub(LimiterClient<Channel>),
    Single(Client),
    Batch(Client),
    /// Around a service that does nothing.
    Layer(RateLimitLayer),
}

#[derive(Clone, Copy)]
struct Sample {
    micros: f64,
    per_second: f64,
}

pub fn measure(rig: &Rig, report: &mut Report) {
    let subject = rig.ration(&roomy(), true);
    let url = format!("http://{}", subject.fleet()[0].grpc);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let channel = runtime.block_on(Endpoint::from_shared(url.clone()).unwrap().connect()).unwrap();
    let client = Client::builder(url).timeout(Duration::from_secs(10)).build().unwrap();
    let layer = RateLimitLayer::new(client.clone(), "bench", Key::header("user", "x-user"));
    let callers = [
        Caller::Stub(LimiterClient::new(channel)),
        Caller::Single(client.clone()),
        Caller::Batch(client),
        Caller::Layer(layer),
    ];

    let round =
        |length| callers.each_ref().map(|caller| scraping(subject.fleet(), || runtime.block_on(caller.sample(length))));
    round(rig.options.warm_up / 4);
    let rounds: Vec<_> = (0..rig.options.rounds).map(|_| round(rig.options.seconds)).collect();

    for (index, name) in ["generated stub", "client", "client in batches of 100", "tower layer"].into_iter().enumerate()
    {
        let note = format!("{:.0} a second", median(rounds.iter().map(|round| round[index].per_second)));
        let micros = median(rounds.iter().map(|round| round[index].micros));
        report.row(&format!("{name}, CPU µs per decision"), micros, Target::None, &note);
    }
    let cost = median(rounds.iter().map(|[stub, single, ..]| single.micros / stub.micros));
    report.row("client's CPU, times the stub's", cost, Target::AtMost(1.15), "");
    let gain = median(rounds.iter().map(|[_, single, batch, _]| batch.per_second / single.per_second));
    report.row("batches' decisions a second, times single", gain, Target::AtLeast(5.0), "");
    let layer = median(rounds.iter().map(|[_, single, _, layer]| layer.micros / single.micros));
    report.row("layer's CPU, times the client's", layer, Target::None, "");
}

impl Caller {
    async fn sample(&self, length: Duration) -> Sample {
        let (started, cpu) = (Instant::now(), CpuMeter::of_this_process());
        let run = |lane: usize| {
            let mut caller = self.clone();
            async move {
                let mut decisions = 0;
                while started.elapsed() < length {
                    decisions += caller.call(lane * KEYS / IN_FLIGHT + decisions).await;
                }
                decisions
            }
        };
        let decisions = (0..IN_FLIGHT).map(run).collect::<JoinSet<_>>().join_all().await.iter().sum::<usize>() as f64;
        Sample {
            micros: cpu.used().as_secs_f64() * 1e6 / decisions,
            per_second: decisions / started.elapsed().as_secs_f64(),
        }
    }

    /// Returns the number of decisions, all of which must allow.
    async fn call(&mut self, key: usize) -> usize {
        let value = |key: usize| format!("account-00-{:09}", key % KEYS);
        let hit = |key| Hit::new("bench", ("user", value(key)));
        match self {
            Self::Stub(stub) => {
                let descriptors = vec![Descriptor { entries: vec![Entry::new("user", value(key))], cost: None }];
                let answer = stub.check(CheckRequest { domain: "bench".into(), descriptors, cost: None }).await;
                assert_eq!(black_box(answer).unwrap().get_ref().verdict(), Verdict::Allowed);
                1
            }
            Self::Single(client) => {
                assert!(black_box(client.check(&hit(key)).await).unwrap().is_allowed());
                1
            }
            Self::Batch(client) => {
                let answers = client.check_many(&Vec::from_iter((key..key + BATCH).map(hit))).await.unwrap();
                assert!(answers.iter().all(|answer| answer.as_ref().unwrap().is_allowed()));
                answers.len()
            }
            Self::Layer(layer) => {
                let service = service_fn(|request: Request<()>| async move {
                    assert!(request.extensions().get::<Decision>().unwrap().failure().is_none());
                    Ok::<_, Infallible>(Response::new(Body::empty()))
                });
                let request = Request::builder().header("x-user", value(key)).body(()).unwrap();
                assert_eq!(layer.layer(service).oneshot(request).await.unwrap().status(), StatusCode::OK);
                1
            }
        }
    }
}
