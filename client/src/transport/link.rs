//! One HTTP/2 connection, and one unary call on it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use h2::client::SendRequest;
use h2::{Reason, RecvStream};
use http::header::{CONTENT_TYPE, TE};
use http::uri::{self, Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

/// A compression flag and a length.
const PREFIX: usize = 5;
/// A full batch of denials, each with the largest body that rules can give, fits.
const MAX_ANSWER_BYTES: usize = 80 << 20;
const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = 4 << 20;
/// How long an unused connection gets to say goodbye.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Dialer {
    pub scheme: Scheme,
    pub authority: Authority,
    #[cfg(feature = "tls")]
    pub tls: Option<std::sync::Arc<crate::tls::Connector>>,
}

impl Dialer {
    /// Also returns the connection's task, which ends when either side closes it.
    pub(super) async fn dial(&self, address: SocketAddr) -> io::Result<(Link, JoinHandle<()>)> {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return Link::open(address, tls.connect(socket).await?).await;
        }
        Link::open(address, socket).await
    }

    pub(super) fn head(&self, method: &'static str) -> Request<()> {
        let mut uri = uri::Parts::default();
        uri.scheme = Some(self.scheme.clone());
        uri.authority = Some(self.authority.clone());
        uri.path_and_query = Some(PathAndQuery::from_static(method));
        let mut head = Request::new(());
        *head.method_mut() = Method::POST;
        *head.uri_mut() = Uri::from_parts(uri).expect("a URI with all three parts");
        head.headers_mut().insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
        head.headers_mut().insert(TE, const { HeaderValue::from_static("trailers") });
        head
    }
}

pub(super) struct Link {
    pub address: SocketAddr,
    /// Asks for a probe.
    pub trouble: Notify,
    sender: SendRequest<Bytes>,
    _in_use: oneshot::Sender<()>,
}

pub(super) enum Fault {
    /// The call was not processed, and the connection takes no more.
    Closed(String),
    /// The call was not processed.
    Refused(String),
    /// The call may have been processed.
    Broken(String),
    /// The server's own answer.
    Status(Status),
}

impl From<h2::Error> for Fault {
    fn from(error: h2::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

impl Link {
    async fn open(
        address: SocketAddr,
        io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<(Self, JoinHandle<()>)> {
        let handshake = h2::client::Builder::new()
            .enable_push(false)
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            // Each late answer to a call that timed out would count towards this.
            .max_local_error_reset_streams(None)
            .handshake(io);
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        let (_in_use, unused) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = connection => {}
                () = async { _ = unused.await; tokio::time::sleep(CLOSE_TIMEOUT).await } => {}
            }
        });
        Ok((Self { address, trouble: Notify::new(), sender, _in_use }, task))
    }

    pub async fn call<Answer: Message + Default>(&self, head: Request<()>, message: Bytes) -> Result<Answer, Fault> {
        let (response, mut stream) =
            self.sender.clone().send_request(head, false).map_err(|error| Fault::Closed(error.to_string()))?;
        // If the stream has already ended, the response says why.
        let sent = stream.send_data(message, true).is_ok();
        drop(stream);
        let (head, mut body) = response.await.map_err(|error| before_any_answer(&error, sent))?.into_parts();
        if head.headers.contains_key(Status::GRPC_STATUS) {
            read_status(head.headers)?;
            return Err(Fault::Broken("the answer has no message".into()));
        } else if head.status != StatusCode::OK {
            return Err(Fault::Status(from_http(head.status)));
        }
        let framed = read_body(&mut body).await?;
        read_status(body.trailers().await?.unwrap_or_default())?;
        match framed.split_first_chunk::<PREFIX>() {
            Some((&[0, length @ ..], rest)) if rest.len() == u32::from_be_bytes(length) as usize => {
                Answer::decode(rest).map_err(|error| Fault::Broken(error.to_string()))
            }
            _ => Err(Fault::Broken("the answer is not one uncompressed message".into())),
        }
    }
}

/// HTTP/2 proves that a call was not processed in two ways: `REFUSED_STREAM`, and a `GOAWAY` that names an earlier
/// stream as the last. `h2` gives a received `GOAWAY` only to the streams after that one.
fn before_any_answer(error: &h2::Error, sent: bool) -> Fault {
    if error.is_remote() && error.is_go_away() {
        Fault::Closed(error.to_string())
    } else if !sent || (error.is_remote() && error.reason() == Some(Reason::REFUSED_STREAM)) {
        Fault::Refused(error.to_string())
    } else {
        Fault::Broken(error.to_string())
    }
}

pub(super) fn frame(message: &impl Message, length: usize) -> Bytes {
    let mut framed = Vec::with_capacity(PREFIX + length);
    framed.put_u8(0);
    framed.put_u32(length as u32);
    message.encode_raw(&mut framed);
    framed.into()
}

async fn read_body(body: &mut RecvStream) -> Result<Bytes, Fault> {
    let mut received = Bytes::new();
    while let Some(piece) = body.data().await.transpose()? {
        // This fails only for more than was received.
        let _ = body.flow_control().release_capacity(piece.len());
        if received.is_empty() {
            received = piece;
        } else if received.len() + piece.len() <= MAX_ANSWER_BYTES {
            let mut joined = BytesMut::from(received);
            joined.put(piece);
            received = joined.freeze();
        } else {
            return Err(Fault::Broken(format!("the answer has more than {MAX_ANSWER_BYTES} bytes")));
        }
    }
    Ok(received)
}

fn read_status(mut headers: HeaderMap) -> Result<(), Fault> {
    if headers.get(Status::GRPC_STATUS).is_some_and(|code| code == "0") {
        return Ok(());
    }
    headers.remove(Status::GRPC_STATUS_DETAILS);
    Err(Status::from_header_map(&headers)
        .map_or_else(|| Fault::Broken("the answer has no status".into()), Fault::Status))
}

/// An answer that is not gRPC, as a proxy on the way may give.
fn from_http(code: StatusCode) -> Status {
    let message = format!("the answer is HTTP {code}, not gRPC");
    match code {
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => Status::unavailable(message),
        _ if code.is_server_error() => Status::unavailable(message),
        _ => Status::failed_precondition(message),
    }
}
