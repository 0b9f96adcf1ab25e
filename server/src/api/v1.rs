//! Ration's own API, `ration.v1`.

use std::sync::Arc;

use axum::Router;

use super::Api;

/// The API as JSON over HTTP.
pub fn routes() -> Router<Arc<Api>> {
    Router::new()
}
