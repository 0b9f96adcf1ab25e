//! A login route with ten attempts a minute for each address, and three wrong passwords for each account.
//!
//! ```sh
//! cargo run -- --config client/examples/limits.yaml
//! cargo run -p ration-client --example axum_login
//! curl -i localhost:3000/login --json '{"account": "ada", "password": "guess"}'
//! ```

use std::env;
use std::net::SocketAddr;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use ration_client::{Client, Hit, Key, RateLimitLayer};

#[derive(serde::Deserialize)]
struct Login {
    account: String,
    password: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::new(env::var("RATION_URL").unwrap_or("http://127.0.0.1:8081".into()))?;
    let by_address = RateLimitLayer::new(client.clone(), "login", Key::peer_address());
    let app = Router::new().route("/login", post(login).layer(by_address)).with_state(client);

    let listener = tokio::net::TcpListener::bind(env::var("LISTEN").unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}

/// The account is in the body, which a layer does not read, so the handler checks it.
async fn login(State(client): State<Client>, Json(login): Json<Login>) -> Result<Response, StatusCode> {
    // Charged before the password is looked at, so that parallel guesses cannot outrun the count.
    let attempt = Hit::new("login", ("account", &login.account));
    let decision = client.check(&attempt).await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    if !decision.is_allowed() {
        let headers = AppendHeaders(decision.headers());
        let body = axum::body::Body::from(decision.body().to_vec());
        return Ok((StatusCode::TOO_MANY_REQUESTS, headers, body).into_response());
    }
    if login.password != "correct horse" {
        return Err(StatusCode::UNAUTHORIZED);
    }
    if let Err(error) = client.refund_all(&attempt).await {
        eprintln!("earlier attempts stay counted: {error}");
    }
    Ok("welcome\n".into_response())
}
