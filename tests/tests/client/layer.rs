//! The layer, in real axum and tonic servers.

use std::net::SocketAddr;

use axum::body::Body;
use axum::routing::get;
use axum::{Extension, Router};
use http::{HeaderMap, Request, Response};
use ration_client::{Decision, Hit, Key, OnFailure, RateLimitLayer};
use ration_tests::{Http, Ration, block_on, channel, clear_of_the_hour, free_address};
use tokio::net::TcpListener;
use tonic::transport::server::TcpIncoming;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tower::{Layer, Service, ServiceExt};

use crate::{builder, client};

const RULES: &str = r#"
domain: web
descriptors:
  - {key: remote_address, rate_limit: &two {unit: hour, requests_per_unit: 2}}
  - {key: api_key, rate_limit: *two}
  - {key: route, value: "/users/{id}", rate_limit: *two}
  - key: method
    value: /grpc.health.v1.Health/Check
    descriptors: [{key: remote_address, value: 127.0.0.1, rate_limit: *two}]
  - key: plan
    rate_limits: [*two, {unit: hour, requests_per_unit: 1, soft: {header: x-needs-captcha}}]
    response:
      headers: [Retry-After, X-RateLimit-Remaining]
      rename: {Retry-After: X-Wait}
      content_type: application/json
      body: '{"limit": {{limit}}}'
"#;

fn ration() -> Ration {
    clear_of_the_hour();
    Ration::start(RULES)
}

fn routes() -> Router {
    let describe = |decision: Option<Extension<Decision>>, headers: HeaderMap| async move {
        let failed = decision.is_some_and(|decision| decision.failure().is_some());
        format!("failed: {failed}, captcha: {}", headers.contains_key("x-needs-captcha"))
    };
    Router::new().route("/", get(describe)).route("/users/{id}", get(describe))
}

fn serve(app: Router) -> SocketAddr {
    let address = free_address();
    block_on(async {
        let listener = TcpListener::bind(address).await.unwrap();
        tokio::spawn(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    });
    address
}

fn limited(layer: RateLimitLayer) -> Http {
    Http::get(serve(routes().layer(layer)), "/")
}

fn by(ration: &Ration, key: Key) -> RateLimitLayer {
    RateLimitLayer::new(client(ration), "web", key)
}

fn statuses<const N: usize>(request: impl Fn(usize) -> Http) -> [u16; N] {
    std::array::from_fn(|number| request(number).send().status)
}

#[test]
fn an_address_is_limited_whatever_it_claims_to_forward() {
    let ration = ration();
    let page = limited(by(&ration, Key::peer_address()));
    assert_eq!(statuses(|n| page.clone().header("x-forwarded-for", format!("192.0.2.{n}"))), [200, 200, 429]);

    let denial = page.send();
    assert!((1..=3600).contains(&denial.header("retry-after").unwrap().parse::<u32>().unwrap()));
    assert_eq!(denial.header("content-type"), Some("text/plain; charset=utf-8"));
    assert_eq!(denial.body, "too many requests\n");
}

#[test]
fn behind_a_proxy_only_its_own_entry_counts() {
    let ration = ration();
    let page = limited(by(&ration, Key::peer_address()).trusted_hops(1));
    let from = |forged: usize, real: &str| {
        page.clone().header("x-forwarded-for", format!("203.0.113.{forged}")).header("x-forwarded-for", real)
    };
    let spellings = ["192.0.2.1", "10.1.1.1, ::ffff:192.0.2.1", "192.0.2.1:4711", "192.0.2.2"];
    assert_eq!(statuses(|n| from(n, spellings[n])), [200, 200, 429, 200]);
}

#[test]
fn a_header_cannot_be_left_out_repeated_or_inflated_to_escape() {
    let ration = ration();
    let open = builder(ration.grpc).on_failure(OnFailure::Allow).build().unwrap();
    let page = limited(RateLimitLayer::new(open, "web", Key::header("api_key", "X-Api-Key")));
    let with = |key: &[u8]| page.clone().header("x-api-key", key);
    assert_eq!(statuses(|_| page.clone()), [200, 200, 429]);
    assert_eq!(statuses(|_| with(b"\xff not UTF-8")), [200, 200, 429]);
    assert_eq!(statuses(|_| with(&[b'k'; 8192])), [200, 200, 429]);
    assert_eq!(statuses(|_| with(b"traced").header("tracestate", [b'x'; 100_000])), [200, 200, 429]);
    assert_eq!(statuses(|_| with(b"same").header("x-api-key", "same")), [200, 200, 429]);
    assert_eq!(with(b"fresh").header("x-api-key", "same").send().status, 400);
    assert_eq!(with(&[b'k'; 8193]).send().status, 400);
}

#[test]
fn a_route_counts_as_one_whatever_its_parameters() {
    let ration = ration();
    let address = serve(routes().layer(by(&ration, Key::route())));
    assert_eq!(statuses(|n| Http::get(address, &format!("/users/{n}"))), [200, 200, 429]);
    assert_eq!(statuses(|n| Http::get(address, ["/", "/missing"][n])), [200, 404]);
}

#[test]
fn the_rules_say_what_the_caller_and_the_handler_see() {
    let ration = ration();
    let page = limited(by(&ration, Key::fixed("tier", "free").named("plan")).and(Key::from_fn("unruled", |_| None)));
    for (remaining, body) in [("1", "failed: false, captcha: false"), ("0", "failed: false, captcha: true")] {
        let reply = page.send();
        assert_eq!((reply.header("x-ratelimit-remaining"), &*reply.body), (Some(remaining), body));
    }
    let denial = page.send();
    assert_eq!((denial.status, &*denial.body), (429, r#"{"limit": 2}"#));
    assert_eq!((denial.header("content-type"), denial.header("retry-after")), (Some("application/json"), None));
    assert!(denial.header("x-wait").is_some());
}

#[test]
fn a_caller_cannot_mask_a_soft_limits_header_with_its_own() {
    let ration = ration();
    let echo = get(async |headers: HeaderMap| format!("{:?}", Vec::from_iter(headers.get_all("x-needs-captcha"))));
    let app = Router::new().route("/", echo).layer(by(&ration, Key::fixed("plan", "free")));
    let page = Http::get(serve(app), "/");
    assert_eq!(page.send().body, "[]");
    assert_eq!(page.header("x-needs-captcha", "false").send().body, r#"["true"]"#);
}

#[test]
fn a_closure_sets_the_cost_or_exempts_the_request() {
    let ration = ration();
    let address = serve(routes().layer(RateLimitLayer::from_fn(client(&ration), |request| {
        Some(Hit::new("web", ("api_key", "k")).cost(request.uri.query()?.parse().unwrap()))
    })));
    assert_eq!(statuses(|n| Http::get(address, ["/?2", "/?1", "/"][n])), [200, 429, 200]);
    let never = Http::get(address, "/?3").send();
    assert_eq!((never.status, never.header("retry-after")), (429, None));
}

#[test]
fn an_outage_is_answered_as_the_client_chose() {
    let reply = |choice| {
        let client = builder(free_address()).on_failure(choice).build().unwrap();
        limited(RateLimitLayer::new(client, "web", Key::peer_address())).send()
    };
    assert_eq!(reply(OnFailure::Allow).body, "failed: true, captcha: false");
    assert_eq!(reply(OnFailure::Deny).header("retry-after"), Some("1"));
    assert_eq!(reply(OnFailure::Error).status, 503);
}

#[tokio::test]
async fn a_mistake_in_the_setup_lets_nobody_through() {
    let open = builder(free_address()).on_failure(OnFailure::Allow).build().unwrap();
    for (domain, key, fault) in [
        ("web", Key::peer_address(), "into_make_service_with_connect_info"),
        ("web", Key::route(), "Router::layer"),
        ("web", Key::header("api_key", "x api key"), "invalid header name"),
        ("", Key::fixed("plan", "free"), "cannot be checked"),
    ] {
        let service = RateLimitLayer::new(open.clone(), domain, key).layer(routes());
        let response = service.oneshot(Request::new(Body::empty())).await.unwrap();
        assert_eq!(response.status(), 500);
        let body = axum::body::to_bytes(Body::new(response.into_body()), 1000).await.unwrap();
        assert!(String::from_utf8_lossy(&body).contains(fault), "{body:?}");
    }
}

/// Panics if it is called without having been polled, as tower's own limits do.
#[derive(Default)]
struct Strict {
    is_ready: bool,
}

impl Clone for Strict {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Service<Request<()>> for Strict {
    type Response = Response<Body>;
    type Error = ();
    type Future = std::future::Ready<Result<Response<Body>, ()>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), ()>> {
        self.is_ready = true;
        Ok(()).into()
    }

    fn call(&mut self, _: Request<()>) -> Self::Future {
        assert!(std::mem::take(&mut self.is_ready));
        std::future::ready(Ok(Response::default()))
    }
}

#[tokio::test]
async fn the_service_that_was_polled_is_the_one_called() {
    let ration = ration();
    let mut service = by(&ration, Key::fixed("api_key", "k")).layer(Strict::default());
    for status in [200, 200, 429] {
        assert_eq!(service.ready().await.unwrap().call(Request::new(())).await.unwrap().status(), status);
    }
}

#[test]
fn a_tonic_service_answers_resource_exhausted() {
    let (ration, address) = (ration(), free_address());
    let limit = by(&ration, Key::grpc_method().then(Key::peer_address()));
    block_on(async {
        let service = limit.layer(tonic_health::server::health_reporter().1);
        let incoming = TcpIncoming::bind(address).unwrap();
        tokio::spawn(tonic::transport::Server::builder().add_service(service).serve_with_incoming(incoming));
    });
    let mut caller = HealthClient::new(channel(address));
    let [first, second, third] = [(); 3].map(|()| block_on(caller.check(HealthCheckRequest::default())));
    assert!(first.is_ok() && second.is_ok(), "{first:?}");
    let denial = third.unwrap_err();
    assert_eq!(denial.code(), tonic::Code::ResourceExhausted);
    let pushback = denial.metadata().get("grpc-retry-pushback-ms").unwrap().to_str().unwrap();
    assert!((1..=3_600_000).contains(&pushback.parse::<i32>().unwrap()));
}

#[test]
fn the_requests_trace_context_and_the_deadline_reach_the_service() {
    let (seen, calls) = std::sync::mpsc::channel();
    let spy = Router::new().fallback(move |request: Request<Body>| async move {
        seen.send(request.into_parts().0).unwrap();
        tonic::Status::unimplemented("a spy").into_http::<Body>()
    });
    let address = free_address();
    block_on(async {
        let mut server = tonic::transport::Server::builder();
        tokio::spawn(server.add_routes(spy.into()).serve_with_incoming(TcpIncoming::bind(address).unwrap()));
    });
    let page = limited(RateLimitLayer::new(builder(address).build().unwrap(), "web", Key::peer_address()));
    let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    assert_eq!(page.header("traceparent", parent).header("tracestate", "a=b").header("cookie", "c").send().status, 500);

    let headers = calls.try_iter().find(|call| call.uri.path() == "/ration.v1.Limiter/Check").unwrap().headers;
    assert_eq!([&headers["traceparent"], &headers["tracestate"]], [parent, "a=b"]);
    assert!(headers.contains_key("grpc-timeout") && !headers.contains_key("cookie"));
}
