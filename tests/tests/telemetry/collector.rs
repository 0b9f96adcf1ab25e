//! An OTLP receiver that speaks both protocols.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::post;
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;
use ration_tests::{RationBuilder, Upstream, block_on, free_address};
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

#[derive(Clone, Default)]
struct Received {
    spans: Arc<Mutex<Vec<ResourceSpans>>>,
    metrics: Arc<Mutex<Vec<ResourceMetrics>>>,
}

#[tonic::async_trait]
impl TraceService for Received {
    async fn export(
        &self,
        call: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.spans.lock().unwrap().extend(call.into_inner().resource_spans);
        Ok(Response::new(Default::default()))
    }
}

#[tonic::async_trait]
impl MetricsService for Received {
    async fn export(
        &self,
        call: Request<ExportMetricsServiceRequest>,
    ) -> Result<Response<ExportMetricsServiceResponse>, Status> {
        self.metrics.lock().unwrap().extend(call.into_inner().resource_metrics);
        Ok(Response::new(Default::default()))
    }
}

pub struct Collector {
    pub grpc: SocketAddr,
    pub http: Upstream,
    received: Received,
}

impl Collector {
    pub fn start() -> Self {
        let (grpc, received) = (free_address(), Received::default());
        let server = tonic::transport::Server::builder()
            .add_service(TraceServiceServer::new(received.clone()))
            .add_service(MetricsServiceServer::new(received.clone()));
        block_on(async { drop(tokio::spawn(server.serve_with_incoming(TcpIncoming::bind(grpc).unwrap()))) });
        let Received { spans, metrics } = received.clone();
        let spans = async move |body: Bytes| {
            spans.lock().unwrap().extend(ExportTraceServiceRequest::decode(body).unwrap().resource_spans)
        };
        let metrics = async move |body: Bytes| {
            metrics.lock().unwrap().extend(ExportMetricsServiceRequest::decode(body).unwrap().resource_metrics)
        };
        let http = Upstream::serve(Router::new().route("/v1/traces", post(spans)).route("/v1/metrics", post(metrics)));
        Self { grpc, http, received }
    }

    pub fn address(&self, protocol: &str) -> SocketAddr {
        if protocol == "grpc" { self.grpc } else { self.http.address }
    }

    /// Points a replica here. That alone sends nothing.
    pub fn serve(&self, ration: RationBuilder, protocol: &str) -> RationBuilder {
        ration.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", self.address(protocol)))
    }

    /// The spans of one service.
    pub fn spans(&self, service: &str) -> Vec<Span> {
        let all = self.received.spans.lock().unwrap().clone().into_iter();
        let ours =
            all.filter(|spans| attribute(&spans.resource.as_ref().unwrap().attributes, "service.name") == service);
        ours.flat_map(|spans| spans.scope_spans).flat_map(|scope| scope.spans).collect()
    }

    /// Each export of a metric, oldest first.
    pub fn metric(&self, name: &str) -> Vec<Metric> {
        let scopes =
            self.received.metrics.lock().unwrap().clone().into_iter().flat_map(|metrics| metrics.scope_metrics);
        scopes.flat_map(|scope| scope.metrics).filter(|metric| metric.name == name).collect()
    }
}

/// As text, and empty if there is none.
pub fn attribute(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::BoolValue(value)) => value.to_string(),
        Some(Value::IntValue(value)) => value.to_string(),
        _ => String::new(),
    }
}
