//! Metrics over OTLP, and what holds for every export.

use std::net::TcpListener;

use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value;
use ration_tests::load::Load;
use ration_tests::{Authority, TlsFront, eventually_eq, free_address};

use crate::collector::{Collector, attribute};
use crate::shop;

const PROTOCOLS: [&str; 2] = ["http/protobuf", "grpc"];

/// The hits on the rule `user`, in each export.
fn user_hits(collector: &Collector) -> Vec<i64> {
    let sums = collector.metric("ratelimit_service_rate_limit_total_hits").into_iter().filter_map(|metric| {
        let Data::Sum(sum) = metric.data? else { return None };
        let point = sum.data_points.into_iter().find(|point| attribute(&point.attributes, "key1") == "user")?;
        let Value::AsInt(hits) = point.value? else { return None };
        Some(hits)
    });
    sums.collect()
}

#[test]
fn metrics_reach_a_collector_by_either_protocol() {
    for protocol in PROTOCOLS {
        let collector = Collector::start();
        let builder = collector.serve(shop(), protocol).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        let mut ration = builder.env("OTEL_METRICS_EXPORTER", "otlp").env("OTEL_METRIC_EXPORT_INTERVAL", 100).start();
        ration.admitted("shop", "user=al", 3);
        eventually_eq(|| user_hits(&collector).pop(), Some(3));
        ration.admitted("shop", "user=al", 2);
        assert!(ration.terminate().success());

        assert_eq!(user_hits(&collector).pop(), Some(5));
        let times = collector.metric("ratelimit_service_response_time_seconds").pop().unwrap();
        let Some(Data::Histogram(times)) = times.data else { panic!("{times:?}") };
        assert_eq!((times.data_points[0].count, times.data_points[0].explicit_bounds[0]), (5, 0.000_005));
        assert!(collector.spans("RateLimit").is_empty());
    }
}

#[test]
fn deltas_add_up_while_series_multiply() {
    let collector = Collector::start();
    let builder = collector.serve(shop(), "http").env("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta");
    let mut ration = builder.env("OTEL_METRICS_EXPORTER", "otlp").env("OTEL_METRIC_EXPORT_INTERVAL", 50).start();
    for round in 1..=2 {
        (0..40).for_each(|value| drop(ration.hit("shop", &format!("ip={round}-{value}"))));
        ration.admitted("shop", "user=al", 3);
        eventually_eq(|| user_hits(&collector).iter().sum::<i64>(), round * 3);
    }
    ration.terminate();
    let Some(Data::Sum(last)) = collector.metric("ratelimit_service_rate_limit_total_hits").pop().unwrap().data else {
        panic!("not a sum")
    };
    assert_eq!((last.data_points.len(), user_hits(&collector).iter().sum::<i64>()), (81, 6));
}

#[test]
fn an_endpoint_alone_sends_nothing_and_nor_does_a_disabled_sdk() {
    let collector = Collector::start();
    let quiet = collector.serve(shop(), "http");
    let asked = quiet.clone().env("TRACING_ENABLED", true).env("OTEL_METRICS_EXPORTER", "otlp");
    for builder in [quiet, asked.env("OTEL_SDK_DISABLED", true)] {
        let mut ration = builder.start();
        ration.hit("shop", "user=al");
        assert!(ration.terminate().success());
    }
    assert!(collector.http.received().is_empty());
}

#[test]
fn standard_variables_that_have_no_effect_are_named_and_stop_no_export() {
    for protocol in PROTOCOLS {
        let collector = Collector::start();
        let builder = collector.serve(shop(), protocol).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        let builder = builder.env("OTEL_METRICS_EXPORTER", "otlp").env("TRACING_ENABLED", true);
        let mut ration = builder.env("OTEL_PROPAGATORS", "xray").env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip").start();
        ration.hit("shop", "user=al");
        assert!(ration.terminate().success());
        assert_eq!(user_hits(&collector), [1]);
        ration.wait_for_log("OTEL_PROPAGATORS has no effect");
        ration.wait_for_log("OTEL_EXPORTER_OTLP_COMPRESSION has no effect");
    }
}

#[test]
fn a_collector_that_is_dead_or_never_answers_costs_no_decision() {
    let stalled = TcpListener::bind(free_address()).unwrap();
    for (address, protocol) in [(free_address(), "grpc"), (stalled.local_addr().unwrap(), "http/protobuf")] {
        let mut ration = shop()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{address}"))
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", 300)
            .env("OTEL_TRACES_EXPORTER", "otlp")
            .env("OTEL_METRICS_EXPORTER", "otlp")
            .env("OTEL_METRIC_EXPORT_INTERVAL", 100)
            .start();
        let tally = Load { calls: 4000, ..Load::new([ration.grpc], "shop", &["staff={}"]) }.run();
        assert_eq!(tally.admitted(), 4000);
        ration.wait_for_log("cannot send traces to the OTLP collector");
        ration.wait_for_log("cannot send metrics to the OTLP collector");
        assert!(ration.terminate().success());
        assert_eq!(ration.log().matches("cannot send").count(), 2);
    }
}

#[test]
fn both_protocols_work_over_tls() {
    let folder = tempfile::tempdir().unwrap();
    let [.., roots] = Authority::new("collector").install(folder.path(), &["127.0.0.1"]);
    for (protocol, alpn) in PROTOCOLS.into_iter().zip(["http/1.1", "h2"]) {
        let (collector, front) = (Collector::start(), free_address());
        let _task =
            TlsFront { folder: folder.path(), alpn, is_mutual: false }.start(front, collector.address(protocol));
        let mut ration = shop()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("https://{front}"))
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_EXPORTER_OTLP_CERTIFICATE", roots.display())
            .env("OTEL_METRICS_EXPORTER", "otlp")
            .start();
        ration.hit("shop", "user=al");
        ration.terminate();
        assert_eq!(user_hits(&collector), [1], "{protocol}");
    }
}
