//! A tonic server with three calls a minute for each method and address, and a caller that makes five.
//!
//! ```sh
//! cargo run -- --config client/examples/limits.yaml
//! cargo run -p ration-client --features tonic --example tonic_service
//! ```

use std::env;

use ration_client::{Client, Key, RateLimitLayer};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::new(env::var("RATION_URL").unwrap_or("http://127.0.0.1:8081".into()))?;
    let limit = RateLimitLayer::new(client, "rpc", Key::grpc_method().then(Key::peer_address()));

    // The health service stands in for your own, since it needs no build script.
    let (_reporter, service) = tonic_health::server::health_reporter();
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let address = incoming.local_addr()?;
    tokio::spawn(Server::builder().layer(limit).add_service(service).serve_with_incoming(incoming));

    let mut caller = HealthClient::new(Channel::from_shared(format!("http://{address}"))?.connect().await?);
    for call in 1..=5 {
        match caller.check(HealthCheckRequest::default()).await {
            Ok(_) => println!("call {call}: OK"),
            Err(status) => println!("call {call}: {:?}, {}", status.code(), status.message()),
        }
    }
    Ok(())
}
