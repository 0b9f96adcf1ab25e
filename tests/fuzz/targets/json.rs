//! Any body sent to `/json` is decided, or refused as the caller's fault.
#![no_main]

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use ration_fuzz::{API, RUNTIME};
use tower::ServiceExt;

static ROUTES: LazyLock<Router> = LazyLock::new(|| ration_server::api::http::routes(Arc::clone(&API)));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let request = Request::post("/json").body(Body::from(bytes.to_vec())).unwrap();
    let status = RUNTIME.block_on(ROUTES.clone().oneshot(request)).unwrap().status();
    assert!([200, 400, 429].contains(&status.as_u16()), "{status}");
});
