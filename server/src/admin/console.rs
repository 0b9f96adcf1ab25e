//! The console's files. They hold no data, so they need no token.

use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};

use super::openapi;

/// Only our own files run, no text can become markup, and no other page can frame this one.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("console/console.css")),
    ("/icon.svg", "image/svg+xml", include_str!("console/icon.svg")),
    ("/console.js", SCRIPT, include_str!("console/console.js")),
    ("/explain.js", SCRIPT, include_str!("console/explain.js")),
    ("/rates.js", SCRIPT, include_str!("console/rates.js")),
    ("/shared.js", SCRIPT, include_str!("console/shared.js")),
];

pub fn routes() -> Router {
    let routes = Router::new().route("/openapi.json", get(async || Json(openapi::document())));
    FILES.into_iter().fold(routes, |routes, (path, kind, text)| {
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (REFERRER_POLICY, "same-origin"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get(async move || (headers, text).into_response()))
    })
}
