//! Seeing and steering a running fleet.

use std::sync::Arc;

use crate::api::Api;
use crate::api::listener::Shutdown;
use crate::decision::{Decision, Request};
use crate::settings::Settings;
use crate::sync::Counts;

#[derive(Debug, thiserror::Error)]
pub enum AdminError {}

/// What this replica has lately been asked.
#[derive(Default)]
pub struct Insight {}

impl Insight {
    pub fn decided(&self, _request: &Request, _decision: &Decision<'_>) {}
}

/// Opens the admin listener. `counts` is None without Redis.
pub async fn start(
    _settings: &Settings,
    _api: &Arc<Api>,
    _counts: Option<Counts>,
    _shutdown: &Shutdown,
) -> Result<(), AdminError> {
    Ok(())
}
