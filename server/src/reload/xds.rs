//! Keeps the rules in step with a control plane, as a client of Envoy's aggregated discovery service.

mod backoff;
mod resources;
mod server;

use std::error::Error;
use std::time::Duration;

use ration_proto::envoy::xds::aggregated_discovery_service_client::AggregatedDiscoveryServiceClient;
use ration_proto::envoy::xds::discovery_request::Refusal;
use ration_proto::envoy::xds::{CONFIG_TYPE_URL, DiscoveryRequest, DiscoveryResponse, Node};
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tokio_stream::wrappers::ReceiverStream;
use tonic::metadata::MetadataMap;
use tonic::{Code, Extensions, Request, Status};
use tracing::{error, warn};

pub use self::backoff::Backoff;
pub use self::server::{Server, ServerError, Tls};
use super::Installer;
use crate::rules;

/// Some servers answer a refusal by sending the same version again at once, which would never end.
const REPEATED_REFUSAL_DELAY: Duration = Duration::from_secs(1);

pub struct Options {
    pub server: Server,
    pub node_id: String,
    pub node_metadata: Vec<(String, String)>,
    /// Sent at the start of each stream.
    pub headers: http::HeaderMap,
    pub max_message_bytes: usize,
    pub backoff: Backoff,
}

#[derive(Debug, thiserror::Error)]
enum StreamError {
    #[error(transparent)]
    Server(#[from] ServerError),
    #[error("{}", .0.source().map_or_else(|| format!("{:?}: {:?}", .0.code(), .0.message()), causes))]
    Status(Status),
    #[error("a response is larger than XDS_CLIENT_MAX_MSG_SIZE_IN_BYTES, which is {0}")]
    TooLarge(usize),
    #[error("the server ended the stream")]
    Ended,
}

pub struct Client {
    options: Options,
    rule_options: rules::Options,
    installer: Installer,
    /// The last request. A new stream opens with its version and nonce.
    request: DiscoveryRequest,
    /// The version last refused and why, until one is accepted.
    refused: Option<(String, String)>,
    /// Streams that have failed since the last response.
    failures: u32,
    /// Whether any response has been accepted or refused.
    has_heard: watch::Sender<bool>,
}

impl Client {
    /// Fails at once on an address or a certificate that could never work.
    pub fn new(options: Options, rule_options: rules::Options, installer: Installer) -> Result<Self, ServerError> {
        options.server.endpoint()?;
        let fields = options.node_metadata.iter().map(|(key, value)| (key.clone(), value.clone().into()));
        let metadata = Some(ration_proto::well_known::Struct { fields: fields.collect() });
        let node = Node { id: options.node_id.clone(), metadata: metadata.filter(|given| !given.fields.is_empty()) };
        let request = DiscoveryRequest { node: Some(node), type_url: CONFIG_TYPE_URL.into(), ..Default::default() };
        Ok(Self {
            options,
            rule_options,
            installer,
            request,
            refused: None,
            failures: 0,
            has_heard: Default::default(),
        })
    }

    /// Follows the server from now on. The future ends once a first configuration has been accepted or refused.
    pub fn start(self) -> impl Future<Output = ()> {
        let mut has_heard = self.has_heard.subscribe();
        tokio::spawn(self.follow());
        async move { drop(has_heard.wait_for(|&heard| heard).await) }
    }

    async fn follow(mut self) {
        loop {
            let Err(error) = self.stream().await;
            let delay = self.options.backoff.delay(self.failures, *self.has_heard.borrow(), fastrand::f64());
            self.failures = self.failures.saturating_add(1);
            warn!("no stream from the xDS server, so the rules in force stay; trying again in {delay:.1?}: {error}");
            sleep(delay).await;
        }
    }

    async fn stream(&mut self) -> Result<std::convert::Infallible, StreamError> {
        let max_bytes = self.options.max_message_bytes;
        let broken = |status: Status| match status.code() {
            Code::OutOfRange => StreamError::TooLarge(max_bytes),
            _ => StreamError::Status(status),
        };
        let channel = self.options.server.connect().await?;
        let mut client = AggregatedDiscoveryServiceClient::new(channel).max_decoding_message_size(max_bytes);
        // A server may send no headers until it has a first request to answer.
        let (requests, queue) = mpsc::channel(1);
        self.request.error_detail = None;
        requests.send(self.request.clone()).await.map_err(|_| StreamError::Ended)?;
        let headers = MetadataMap::from_headers(self.options.headers.clone());
        let opening = Request::from_parts(headers, Extensions::new(), ReceiverStream::new(queue));
        let mut responses = client.stream_aggregated_resources(opening).await.map_err(broken)?.into_inner();
        loop {
            let response = responses.message().await.map_err(broken)?.ok_or(StreamError::Ended)?;
            self.failures = 0;
            self.consider(response).await;
            self.has_heard.send_replace(true);
            requests.send(self.request.clone()).await.map_err(|_| StreamError::Ended)?;
        }
    }

    /// Puts a response in force or refuses it, and makes `request` say which.
    async fn consider(&mut self, mut response: DiscoveryResponse) {
        let version = response.version_info.clone();
        self.request.response_nonce = std::mem::take(&mut response.nonce);
        let (options, installer) = (self.rule_options.clone(), self.installer.clone());
        let installed = spawn_blocking(move || {
            let (rules, warnings) = resources::compile(&response, &options).map_err(|error| error.to_string())?;
            installer.install(rules, &warnings, &response.version_info);
            Ok(())
        });
        let Err(message) = installed.await.unwrap_or_else(|error| Err(error.to_string())) else {
            (self.request.version_info, self.request.error_detail, self.refused) = (version, None, None);
            return;
        };
        let refusal = (version, message.clone());
        if self.refused.as_ref() == Some(&refusal) {
            sleep(REPEATED_REFUSAL_DELAY).await;
        } else {
            self.installer.telemetry.config_failed();
            error!(version = refusal.0, "the configuration is invalid, so the rules in force stay: {message}");
        }
        self.refused = Some(refusal);
        self.request.error_detail = Some(Refusal { code: 0, message });
    }
}

/// An error with all that led to it, since tonic's own text is only "transport error".
fn causes(error: &(dyn Error + 'static)) -> String {
    let mut texts: Vec<_> = std::iter::successors(Some(error), |&error| error.source()).map(<_>::to_string).collect();
    texts.dedup();
    texts.join(": ")
}
