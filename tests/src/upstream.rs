//! The application behind Envoy.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::middleware::map_request;
use http::request::Parts;
use tokio::net::TcpListener;

use crate::{Task, block_on, free_address};

pub struct Upstream {
    pub address: SocketAddr,
    received: Arc<Mutex<Vec<Parts>>>,
    _server: Task,
}

impl Upstream {
    /// Reads every request whole and answers 200.
    pub fn start() -> Self {
        Self::serve(Router::new().fallback(async |_body: bytes::Bytes| "ok"))
    }

    /// Answers as `routes` do.
    pub fn serve(routes: Router) -> Self {
        let (address, received) = (free_address(), Arc::<Mutex<Vec<Parts>>>::default());
        let record = Arc::clone(&received);
        let routes = routes.layer(map_request(move |request: Request| {
            let (head, body) = request.into_parts();
            record.lock().unwrap().push(head.clone());
            async { Request::from_parts(head, body) }
        }));
        let listener = block_on(TcpListener::bind(address)).unwrap();
        Self { address, received, _server: Task::spawn(axum::serve(listener, routes).into_future()) }
    }

    /// The method, path and headers of each request that got through.
    pub fn received(&self) -> Vec<Parts> {
        self.received.lock().unwrap().clone()
    }
}
