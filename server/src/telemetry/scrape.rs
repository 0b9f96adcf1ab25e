//! Serves the page that Prometheus scrapes.

mod render;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::Mutex;
use tracing::warn;

use super::Telemetry;
use super::mapping::Mapping;
use crate::listener::{Listener, Shutdown};
use crate::settings::Metrics;

/// A page that took longer than this is served again for a while, so that scrapes take at most a
/// twentieth of a core.
const CHEAP: Duration = Duration::from_millis(20);
const REUSE: u32 = 20;

pub struct Page {
    mapping: Option<Mapping>,
    /// The last page, and until when it may be reused. The lock lets one be made at a time.
    last: Arc<Mutex<(Bytes, Instant)>>,
}

impl Page {
    pub fn new(settings: &Metrics) -> Self {
        let file = settings.prometheus_mapper_yaml.as_deref().filter(|file| !file.is_empty());
        let mapping = file.and_then(|file| Mapping::load(file.as_ref()));
        Self { mapping, last: Arc::new(Mutex::new((Bytes::new(), Instant::now()))) }
    }
}

impl Telemetry {
    /// The answer to a scrape.
    pub async fn scrape(self: Arc<Self>) -> Response {
        let Some(page) = &self.page else {
            return (StatusCode::NOT_FOUND, "DISABLE_STATS has turned metrics off\n").into_response();
        };
        let mut last = Arc::clone(&page.last).lock_owned().await;
        let refresh = move || {
            let started = Instant::now();
            if started >= last.1 {
                let text = self.render().map_err(|error| error.to_string())?;
                let took = started.elapsed();
                *last = (text.into(), if took > CHEAP { started + took * REUSE } else { started });
            }
            Ok(last.0.clone())
        };
        match tokio::task::spawn_blocking(refresh).await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(text) => ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error).into_response(),
        }
    }

    /// Serves the page, and nothing else, on a port of its own.
    pub(super) async fn listen(self: &Arc<Self>, settings: &Metrics, shutdown: &Shutdown) {
        let ((host, port), path) = (&settings.prometheus_addr, settings.prometheus_path.clone());
        let telemetry = Arc::clone(self);
        let routes = Router::new().fallback(async move |uri: Uri| {
            if uri.path() == path { telemetry.scrape().await } else { StatusCode::NOT_FOUND.into_response() }
        });
        let bind = |host| Listener::bind("Prometheus", host, *port);
        let bound = match host.as_str() {
            // Every interface, of both families where the machine has them.
            "" => match bind("::").await {
                Err(_) => bind("0.0.0.0").await,
                bound => bound,
            },
            host => bind(host).await,
        };
        match bound {
            Ok(listener) => listener.serve_http1(routes, shutdown),
            Err(error) => warn!("{error}"),
        }
    }
}
