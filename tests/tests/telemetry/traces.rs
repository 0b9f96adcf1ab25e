use opentelemetry_proto::tonic::trace::v1::Span;
use ration_proto::rls::rate_limit_service_client::RateLimitServiceClient;
use ration_tests::{Envoy, Http, Ration, Upstream, block_on, channel, eventually, free_address, request};
use serde_json::json;

use crate::collector::{Collector, attribute};
use crate::shop;

const TRACE: &str = "0123456789abcdef0123456789abcdef";

fn call(ration: &Ration, headers: &[(&'static str, &str)]) {
    let mut call = tonic::Request::new(request("shop", &["user=al"]));
    headers.iter().for_each(|(name, value)| drop(call.metadata_mut().insert(*name, value.parse().unwrap())));
    block_on(RateLimitServiceClient::new(channel(ration.grpc)).should_rate_limit(call)).unwrap();
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn our_span_is_a_child_of_envoys() {
    let (collector, upstream, address) = (Collector::start(), Upstream::start(), free_address());
    let ration =
        collector.serve(shop(), "http").env("TRACING_ENABLED", true).env("OTEL_BSP_SCHEDULE_DELAY", 50).start();
    let tracing = json!({"provider": {"name": "envoy.tracers.opentelemetry", "typed_config": {
        "@type": "type.googleapis.com/envoy.config.trace.v3.OpenTelemetryConfig",
        "service_name": "envoy",
        "grpc_service": {"envoy_grpc": {"cluster_name": "collector"}},
    }}});
    let clusters = [Envoy::grpc_cluster("ration", [ration.grpc]), Envoy::grpc_cluster("collector", [collector.grpc])];
    let config = Envoy::per_user_config(address, &upstream, &clusters);
    let config =
        Envoy::edit(&config, &[("stat_prefix: shop", &format!("stat_prefix: shop\n          tracing: {tracing}"))]);
    let envoy = Envoy::start(address, &config);

    assert_eq!(envoy.get("/").header("x-user", "secret").send().status, 200);
    eventually("our span arrives", || !collector.spans("RateLimit").is_empty());
    let ours = collector.spans("RateLimit").remove(0);
    let parent = || collector.spans("envoy").into_iter().find(|span| span.span_id == ours.parent_span_id);
    eventually("its parent arrives from Envoy", || parent().is_some());
    assert_eq!(parent().unwrap().trace_id, ours.trace_id);
    assert_eq!(ours.name, "ShouldRateLimit");
    let facts = ["domain", "ration.allowed", "ration.rules"].map(|key| attribute(&ours.attributes, key));
    assert_eq!(facts, ["shop", "true", "shop.user"]);
    assert!(!format!("{ours:?}").contains("secret"));
}

#[test]
fn a_parents_choice_beats_the_rate_in_w3c_and_b3() {
    for (rate, expected) in [(0, vec![1, 3, 5]), (1, vec![1, 3, 5, 7, 0])] {
        let collector = Collector::start();
        let builder =
            collector.serve(shop(), "grpc").env("TRACING_ENABLED", true).env("TRACING_SERVICE_NAME", "limits");
        let mut ration = builder.env("TRACING_EXPORTER_PROTOCOL", "grpc").env("TRACING_SAMPLING_RATE", rate).start();
        let id = |span: u8| format!("{span:016x}");
        call(&ration, &[("traceparent", &format!("00-{TRACE}-{}-01", id(1)))]);
        call(&ration, &[("traceparent", &format!("00-{TRACE}-{}-00", id(2)))]);
        call(&ration, &[("b3", &format!("{TRACE}-{}-d", id(3)))]);
        call(&ration, &[("b3", "0")]);
        call(&ration, &[("x-b3-traceid", TRACE), ("x-b3-spanid", &id(5)), ("x-b3-sampled", "1")]);
        call(&ration, &[("x-b3-traceid", TRACE), ("x-b3-spanid", &id(6)), ("x-b3-sampled", "0")]);
        call(&ration, &[("b3", &format!("{TRACE}-{}", id(7)))]);
        call(&ration, &[("traceparent", "nonsense")]);
        ration.terminate();

        let spans = collector.spans("limits");
        let parent = |span: &Span| span.parent_span_id.last().copied().unwrap_or(0);
        assert_eq!(spans.iter().map(parent).collect::<Vec<_>>(), expected);
        assert!(spans.iter().all(|span| (hex(&span.trace_id) == TRACE) == (parent(span) > 0)));
    }
}

#[test]
fn the_standard_variables_trace_http_calls_but_not_health_checks() {
    let collector = Collector::start();
    let mut ration = shop()
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("http://{}/v1/traces", collector.http.address))
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-team=edge")
        .env("OTEL_SERVICE_NAME", "limits")
        .env("OTEL_TRACES_SAMPLER", "always_on")
        .start();
    ration.admitted("shop", "user=al", 10);
    let body = serde_json::to_value(request("shop", &["user=al"])).unwrap();
    let unsampled = format!("00-{TRACE}-0000000000000001-00");
    assert_eq!(Http::post(ration.http, "/json").header("traceparent", unsampled).json(&body).send().status, 429);
    ration.terminate();

    let spans = collector.spans("limits");
    assert_eq!(spans.len(), 11);
    let facts = ["url.path", "http.response.status_code", "ration.denied_by"];
    assert_eq!(facts.map(|key| attribute(&spans[10].attributes, key)), ["/json", "429", "shop.user"]);
    assert_eq!(collector.http.received()[0].headers["x-team"], "edge");
}
