//! A tower layer that checks each request before the service sees it.

mod key;
mod peer;
mod refusal;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use http_body_util::{Either, Full};
use ipnet::IpNet;
use tower_layer::Layer;
use tower_service::Service;

use crate::{Client, Decision, Hit};
pub use key::Key;
use peer::Proxies;
use refusal::Refusal;

/// Limits the requests of an axum, tonic or other tower server.
///
/// | The request | HTTP | gRPC |
/// |---|---|---|
/// | Is denied | 429, with the rules' headers and body, or else with `Retry-After` | `RESOURCE_EXHAUSTED` |
/// | Has an ambiguous or oversized key | 400 | `INVALID_ARGUMENT` |
/// | Meets an outage, under [`OnFailure::Error`](crate::OnFailure::Error) | 503 | `UNAVAILABLE` |
/// | Cannot be checked, because of how the server is set up | 500, and an error in the log | `INTERNAL` |
///
/// An allowed request carries its [`Decision`] as an extension and a header for each soft limit it has passed, in
/// place of any that the caller sent. Its response gains the rules' headers.
///
/// ```
/// use ration_client::{Client, Key, RateLimitLayer};
///
/// // Behind one load balancer: a limit for each address, and another for each API key.
/// let limit = RateLimitLayer::new(Client::new("http://ration:8081")?, "api", Key::peer_address())
///     .and(Key::header("api_key", "x-api-key"))
///     .trusted_hops(1);
/// # Ok::<(), ration_client::BuildError>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct RateLimitLayer(Arc<Policy>);

type Describe = dyn Fn(&Parts) -> Option<Hit> + Send + Sync;

#[derive(Clone)]
struct Policy {
    client: Client,
    first: First,
    others: Vec<Key>,
    proxies: Proxies,
}

/// What gives the domain and the first descriptor.
#[derive(Clone)]
enum First {
    Key(String, Key),
    Closure(Arc<Describe>),
}

impl RateLimitLayer {
    /// Charges each request 1 on the descriptor that `key` reads from it.
    pub fn new(client: Client, domain: impl Into<String>, key: Key) -> Self {
        Self::starting_with(client, First::Key(domain.into(), key))
    }

    /// Checks the hit that `describe` makes of each request. `None` lets the request through unchecked.
    ///
    /// ```
    /// # use ration_client::{Client, Hit, RateLimitLayer};
    /// # let client = Client::new("http://ration:8081").unwrap();
    /// #[derive(Clone)]
    /// struct Tenant(String); // Put there by an earlier layer.
    ///
    /// let limit = RateLimitLayer::from_fn(client, |request| {
    ///     let tenant = request.extensions.get::<Tenant>().map_or("anonymous", |tenant| &tenant.0);
    ///     Some(Hit::new("api", ("tenant", tenant)).cost(if request.method.is_safe() { 1 } else { 5 }))
    /// });
    /// ```
    pub fn from_fn(client: Client, describe: impl Fn(&Parts) -> Option<Hit> + Send + Sync + 'static) -> Self {
        Self::starting_with(client, First::Closure(Arc::new(describe)))
    }

    fn starting_with(client: Client, first: First) -> Self {
        Self(Arc::new(Policy { client, first, others: Vec::new(), proxies: Proxies::Hops(0) }))
    }

    /// Adds a descriptor that must have room too.
    pub fn and(mut self, key: Key) -> Self {
        Arc::make_mut(&mut self.0).others.push(key);
        self
    }

    /// Says that every request comes through this many proxies, each of which appends to `X-Forwarded-For`.
    ///
    /// By default that header is ignored. Whoever can reach the server around the proxies can forge it; if anyone
    /// can, use [`trusted_proxies`](Self::trusted_proxies) instead.
    pub fn trusted_hops(mut self, hops: usize) -> Self {
        Arc::make_mut(&mut self.0).proxies = Proxies::Hops(hops);
        self
    }

    /// Believes what proxies in these networks append to `X-Forwarded-For`, and nobody else.
    pub fn trusted_proxies(mut self, networks: impl IntoIterator<Item = IpNet>) -> Self {
        Arc::make_mut(&mut self.0).proxies = Proxies::Networks(networks.into_iter().collect());
        self
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitLayer").field("client", &self.0.client).finish_non_exhaustive()
    }
}

impl Policy {
    fn hit(&self, request: &Parts) -> Result<Option<Hit>, Refusal> {
        let mut hit = match &self.first {
            First::Key(domain, key) => Hit::new(domain, key.read(request, &self.proxies)?),
            First::Closure(describe) => match describe(request) {
                Some(hit) => hit,
                None => return Ok(None),
            },
        };
        for key in &self.others {
            hit = hit.and(key.read(request, &self.proxies)?);
        }
        Ok(Some(hit.trace_context(&request.headers)))
    }

    /// Returns the headers for the response.
    async fn admit(&self, request: &mut Parts) -> Result<Vec<(HeaderName, HeaderValue)>, Refusal> {
        let Some(hit) = self.hit(request)? else { return Ok(Vec::new()) };
        let decision = self.client.check(&hit).await?;
        if !decision.is_allowed() {
            return Err(Refusal::Denied(Box::new(decision)));
        }
        let for_response = as_headers(decision.headers()).collect();
        // Extending by a map replaces, so the application cannot read a value that the caller sent ahead of ours.
        request.headers.extend(as_headers(decision.soft_limits_passed()).collect::<HeaderMap>());
        request.extensions.insert::<Decision>(decision);
        Ok(for_response)
    }
}

/// Leaves out what HTTP cannot carry.
fn as_headers<'t>(pairs: impl Iterator<Item = (&'t str, &'t str)>) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
    pairs.filter_map(|(name, value)| name.try_into().ok().zip(value.try_into().ok()))
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit { inner, layer: self.clone() }
    }
}

/// A service behind a [`RateLimitLayer`].
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    inner: S,
    layer: RateLimitLayer,
}

impl<S, In, Out> Service<Request<In>> for RateLimit<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: http_body::Body<Data = Bytes>,
{
    type Response = Response<Either<Out, Full<Bytes>>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The service that was polled is the one that is ready, so it goes with the call and the clone stays.
        let unpolled = self.clone();
        let Self { mut inner, layer } = mem::replace(self, unpolled);
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let headers = match layer.0.admit(&mut head).await {
                Ok(headers) => headers,
                Err(refusal) => return Ok(refusal.answer(&head).map(|body| Either::Right(Full::new(body)))),
            };
            let mut response = inner.call(Request::from_parts(head, body)).await?;
            for (name, value) in headers {
                // A layer further in may have denied the request, and then its figures are the ones that matter.
                response.headers_mut().entry(name).or_insert(value);
            }
            Ok(response.map(Either::Left))
        })
    }
}

/// So that one service of a tonic server can be limited by itself.
impl<S: tonic::server::NamedService> tonic::server::NamedService for RateLimit<S> {
    const NAME: &'static str = S::NAME;
}
