//! Unary gRPC calls, balanced over the replicas.
//!
//! One background task looks the replicas up ([`discovery`]), and one for each keeps a connection to it ([`replica`],
//! [`link`]). They publish what they know in the [`roster`], which is all that a call reads. It is HTTP/2 through `h2`
//! rather than a tonic channel, because only there can a call learn for certain that it was not processed.

mod discovery;
mod link;
mod replica;
mod roster;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use prost::Message;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::{Error, trace};
pub(crate) use discovery::{Discovery, Resolver};
pub(crate) use link::Dialer;
use link::{Fault, Link};
use roster::Roster;

/// Ration's limit, and gRPC's usual one.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// How many times a call is offered to a replica.
const MAX_ATTEMPTS: u32 = 16;
/// The most that `grpc-timeout` can say in milliseconds.
const MAX_TIMEOUT: Duration = Duration::from_millis(99_999_999);

static GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");

pub(crate) struct Transport {
    discovery: Arc<Discovery>,
    roster: Arc<Roster>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Transport {
    pub fn new(discovery: Discovery) -> Self {
        Self { discovery: Arc::new(discovery), roster: Arc::default(), task: Mutex::default() }
    }

    pub async fn call<Answer: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        forwarded: &[(HeaderName, HeaderValue)],
        timeout: Duration,
    ) -> Result<Answer, Error> {
        let length = request.encoded_len();
        if length > MAX_REQUEST_BYTES {
            return Err(Error::Invalid(format!("the request has {length} bytes; the most is {MAX_REQUEST_BYTES}")));
        }
        let message = link::frame(request, length);
        let timeout = timeout.min(MAX_TIMEOUT);
        let deadline = Instant::now() + timeout;
        let mut attempts = 0;
        loop {
            let link = match self.roster.pick() {
                Some(link) => link,
                None => Box::pin(self.wait_for_link(deadline)).await?,
            };
            // In whole milliseconds, so that HPACK mostly finds the header in its table.
            let left = deadline.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
            if left == 0 {
                return Err(Error::Unreachable(format!("the deadline of {timeout:?} passed before the call was sent")));
            }
            let mut head = self.discovery.dialer.head(method);
            head.headers_mut().extend(format!("{left}m").try_into().ok().map(|left| (GRPC_TIMEOUT.clone(), left)));
            trace::write(forwarded, head.headers_mut());

            let refusal = match timeout_at(deadline, link.call(head, message.clone())).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(Fault::Status(status))) => return Err(Error::from_status(&status)),
                Ok(Err(Fault::Closed(reason))) => {
                    self.roster.withdraw(&link);
                    reason
                }
                Ok(Err(Fault::Refused(reason))) => {
                    self.roster.doubt(&link);
                    reason
                }
                Ok(Err(Fault::Broken(reason))) => {
                    self.roster.doubt(&link);
                    return Err(Error::Failed(format!("{}: {reason}", link.address)));
                }
                Err(_) => {
                    self.roster.doubt(&link);
                    return Err(Error::TimedOut(timeout));
                }
            };
            attempts += 1;
            if attempts == MAX_ATTEMPTS {
                return Err(Error::Unreachable(format!("{}: {refusal}", link.address)));
            }
        }
    }

    async fn wait_for_link(&self, deadline: Instant) -> Result<Arc<Link>, Error> {
        self.start();
        let waited = timeout_at(deadline, self.roster.wait()).await;
        let found = waited.unwrap_or_else(|_| Err((None, "no replica answered before the deadline".into())));
        found.map_err(|(replica, reason)| {
            let given = self.discovery.dialer.authority.to_string();
            Error::Unreachable(match replica.filter(|replica| replica.to_string() != given) {
                Some(replica) => format!("{given}: at {replica}: {reason}"),
                None => format!("{given}: {reason}"),
            })
        })
    }

    /// Starts the background task, or starts it again if the client has outlived the runtime it was on.
    fn start(&self) {
        let mut task = self.task.lock().unwrap_or_else(PoisonError::into_inner);
        if task.as_ref().is_none_or(JoinHandle::is_finished) {
            self.roster.set_lookup_failure(None);
            *task = Some(tokio::spawn(Arc::clone(&self.discovery).run(Arc::clone(&self.roster))));
        }
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(task) = self.task.get_mut().unwrap_or_else(PoisonError::into_inner) {
            task.abort();
        }
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.discovery.dialer.scheme, self.discovery.dialer.authority)
    }
}
