//! A control plane that sends what the test tells it to, and the TLS that Envoy Gateway puts before it.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::mpsc;

use futures_util::stream::{BoxStream, StreamExt};
use prost::Message;
use ration_proto::envoy::xds::aggregated_discovery_service_server::{
    AggregatedDiscoveryService, AggregatedDiscoveryServiceServer,
};
use ration_proto::envoy::xds::{
    CONFIG_TYPE_URL, DiscoveryRequest, DiscoveryResponse, RateLimitConfig, RateLimitDescriptor, RateLimitPolicy,
    RateLimitUnit,
};
use ration_proto::well_known::Any;
use ration_tests::{PATIENCE, Task, TlsFront, block_on, free_address};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::metadata::MetadataMap;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};

pub struct Plane {
    pub address: SocketAddr,
    streams: mpsc::Receiver<Stream>,
    _server: Task,
}

pub struct Stream {
    pub headers: MetadataMap,
    requests: Streaming<DiscoveryRequest>,
    responses: UnboundedSender<Result<DiscoveryResponse, Status>>,
}

struct Service(mpsc::Sender<Stream>);

#[tonic::async_trait]
impl AggregatedDiscoveryService for Service {
    type StreamAggregatedResourcesStream = BoxStream<'static, Result<DiscoveryResponse, Status>>;

    async fn stream_aggregated_resources(
        &self,
        request: Request<Streaming<DiscoveryRequest>>,
    ) -> Result<Response<Self::StreamAggregatedResourcesStream>, Status> {
        let ((headers, _, requests), (responses, mut queue)) = (request.into_parts(), unbounded_channel());
        let _ = self.0.send(Stream { headers, requests, responses });
        // Like Go's servers, it sends no headers before its first response.
        let first = queue.recv().await.ok_or(Status::unavailable("the plane hung up"))?;
        let rest = UnboundedReceiverStream::new(queue);
        Ok(Response::new(tokio_stream::once(first).chain(rest).boxed()))
    }
}

impl Plane {
    pub fn start() -> Self {
        Self::start_at(free_address())
    }

    pub fn start_at(address: SocketAddr) -> Self {
        let (opened, streams) = mpsc::channel();
        let incoming = block_on(async { TcpIncoming::bind(address) }).unwrap();
        let router = Server::builder().add_service(AggregatedDiscoveryServiceServer::new(Service(opened)));
        Self { address, streams, _server: Task::spawn(router.serve_with_incoming(incoming)) }
    }

    /// The next stream, and the request that opens it.
    #[track_caller]
    pub fn accept(&self) -> (Stream, DiscoveryRequest) {
        let mut stream = self.streams.recv_timeout(PATIENCE).expect("a client connects");
        let first = stream.next();
        (stream, first)
    }

    /// Offers the plane at `address`, only to clients with a certificate from the folder's authority.
    pub fn behind_tls(&self, address: SocketAddr, folder: &Path) -> Task {
        TlsFront { folder, alpn: "h2", is_mutual: true }.start(address, self.address)
    }
}

impl Stream {
    pub fn send(&self, version: &str, configs: &[RateLimitConfig]) {
        let resource =
            |config: &RateLimitConfig| Any { type_url: CONFIG_TYPE_URL.into(), value: config.encode_to_vec().into() };
        let response = DiscoveryResponse {
            version_info: version.into(),
            resources: configs.iter().map(resource).collect(),
            type_url: CONFIG_TYPE_URL.into(),
            nonce: format!("nonce {version}"),
        };
        self.responses.send(Ok(response)).unwrap();
    }

    /// Sends a configuration and returns the client's answer.
    #[track_caller]
    pub fn offer(&mut self, version: &str, configs: &[RateLimitConfig]) -> DiscoveryRequest {
        self.send(version, configs);
        let answer = self.next();
        assert_eq!(answer.response_nonce, format!("nonce {version}"));
        answer
    }

    /// Sends a configuration that must be accepted.
    #[track_caller]
    pub fn install(&mut self, version: &str, configs: &[RateLimitConfig]) {
        let answer = self.offer(version, configs);
        assert_eq!((&*answer.version_info, answer.error_detail), (version, None));
    }

    #[track_caller]
    fn next(&mut self) -> DiscoveryRequest {
        let request = block_on(async { tokio::time::timeout(PATIENCE, self.requests.message()).await });
        let request = request.expect("a request in time").unwrap().expect("an open stream");
        assert!(request.type_url == CONFIG_TYPE_URL && request.node.is_some() && request.resource_names.is_empty());
        request
    }
}

/// A node that gives each value of `key` a limit.
pub fn limited(key: &str, requests_per_unit: u32, unit: RateLimitUnit) -> RateLimitDescriptor {
    let rate_limit = Some(RateLimitPolicy { unit: unit.into(), requests_per_unit, ..Default::default() });
    RateLimitDescriptor { key: key.into(), rate_limit, ..Default::default() }
}

pub fn config(domain: &str, descriptors: Vec<RateLimitDescriptor>) -> RateLimitConfig {
    RateLimitConfig { name: domain.into(), domain: domain.into(), descriptors }
}
