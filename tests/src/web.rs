//! An HTTP/1.1 client that sends paths and header bytes as given, one connection a request.

use std::error::Error;
use std::net::SocketAddr;

use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::{PATIENCE, block_on};

type Failure = Box<dyn Error + Send + Sync>;

#[derive(Clone)]
pub struct Http {
    address: SocketAddr,
    request: Request<Full<Bytes>>,
}

impl Http {
    pub fn new(method: &str, address: SocketAddr, path: &str) -> Self {
        Self { address, request: Request::builder().method(method).uri(path).body(Full::default()).unwrap() }
    }

    pub fn get(address: SocketAddr, path: &str) -> Self {
        Self::new("GET", address, path)
    }

    pub fn post(address: SocketAddr, path: &str) -> Self {
        Self::new("POST", address, path)
    }

    /// Adds a header. `transfer-encoding: chunked` makes the body chunked.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let name = http::HeaderName::try_from(name).unwrap();
        self.request.headers_mut().append(name, value.as_ref().try_into().unwrap());
        self
    }

    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        *self.request.body_mut() = Bytes::copy_from_slice(body.as_ref()).into();
        self
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    #[track_caller]
    pub fn send(&self) -> Reply {
        self.try_send().unwrap_or_else(|error| panic!("{}{} fails: {error}", self.address, self.request.uri()))
    }

    /// Sends it this many times, and counts those that pass. The rest must be limited.
    #[track_caller]
    pub fn admitted(&self, requests: usize) -> usize {
        let statuses: Vec<_> = (0..requests).map(|_| self.send().status).collect();
        assert!(statuses.iter().all(|status| matches!(status, 200 | 429)), "{statuses:?}");
        statuses.iter().filter(|&&status| status == 200).count()
    }

    pub fn try_send(&self) -> Result<Reply, Failure> {
        block_on(async { tokio::time::timeout(PATIENCE, self.exchange()).await? })
    }

    async fn exchange(&self) -> Result<Reply, Failure> {
        let socket = TokioIo::new(TcpStream::connect(self.address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        tokio::spawn(connection);
        let mut request = self.request.clone();
        request.headers_mut().entry("host").or_insert(self.address.to_string().try_into()?);
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    /// The value of a header, which must not be repeated.
    #[track_caller]
    pub fn header(&self, name: &str) -> Option<&str> {
        assert!(self.headers.get_all(name).iter().count() <= 1, "`{name}` is repeated in {self:?}");
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}
