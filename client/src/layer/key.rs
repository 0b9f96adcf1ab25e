//! How a descriptor is read from a request.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use http::HeaderName;
use http::request::Parts;

use super::peer::Proxies;
use super::refusal::Refusal;
use crate::Descriptor;

/// So that no caller can make a check slow enough to fail.
const MAX_VALUE_BYTES: usize = 8192;

type Read = dyn for<'r> Fn(&'r Parts, &Proxies) -> Result<Cow<'r, [u8]>, Refusal> + Send + Sync;

/// Reads a descriptor from each request.
///
/// Requests that lack a value share the empty one, so leaving a header out escapes nothing.
///
/// ```
/// use ration_client::Key;
///
/// // The descriptor (route=login, remote_address=192.0.2.1).
/// let key = Key::fixed("route", "login").then(Key::peer_address());
/// ```
#[derive(Clone)]
#[must_use]
pub struct Key {
    entries: Vec<(String, Arc<Read>)>,
}

impl Key {
    fn reading(
        key: impl Into<String>,
        read: impl for<'r> Fn(&'r Parts, &Proxies) -> Result<Cow<'r, [u8]>, Refusal> + Send + Sync + 'static,
    ) -> Self {
        Self { entries: vec![(key.into(), Arc::new(read))] }
    }

    /// `remote_address`: the caller's IP address. Give its rule `ipv6_prefix: 64`, as one host can own a whole /64.
    ///
    /// It is the connection's peer, unless the layer is told of [proxies](crate::RateLimitLayer::trusted_hops). An axum
    /// server must be started with `into_make_service_with_connect_info::<SocketAddr>()`, a tonic server needs this
    /// crate's `tonic` feature, and any other must put a [`SocketAddr`](std::net::SocketAddr) in the request's
    /// extensions. Otherwise the request is refused.
    pub fn peer_address() -> Self {
        Self::reading("remote_address", |request, proxies| Ok(proxies.caller(request)?.to_string().into_bytes().into()))
    }

    /// `key`: the value of the header `name`. A request with two different values is refused.
    ///
    /// A caller can send any value, so check it in an earlier layer or limit the address as well.
    pub fn header(key: impl Into<String>, name: impl AsRef<str>) -> Self {
        let name = HeaderName::try_from(name.as_ref()).ok();
        Self::reading(key, move |request, _| {
            let name = name.as_ref().ok_or(Refusal::Setup("`Key::header` was given an invalid header name"))?;
            let mut values = request.headers.get_all(name).iter().map(|value| value.as_bytes().trim_ascii());
            let first = values.next().unwrap_or_default();
            // Otherwise the limit could count one value while the application reads another.
            if values.any(|other| other != first) {
                return Err(Refusal::BadRequest(format!("the header {name} has more than one value")));
            }
            Ok(first.into())
        })
    }

    /// `route`: the pattern that axum matched, such as `/users/{id}`. It is empty for a fallback or a nested service.
    ///
    /// Add the layer with `Router::layer` or `route_layer`. Around the router it sees no route, and refuses the request.
    #[cfg(feature = "axum")]
    pub fn route() -> Self {
        use axum::extract::{MatchedPath, OriginalUri};

        Self::reading("route", |request, _| match request.extensions.get::<MatchedPath>() {
            Some(route) => Ok(route.as_str().as_bytes().into()),
            // Every request that has been through a router has this.
            None if request.extensions.get::<OriginalUri>().is_some() => Ok(Cow::default()),
            None => Err(Refusal::Setup("`Key::route` needs the layer inside the router: add it with `Router::layer`")),
        })
    }

    /// `method`: a gRPC call's path, such as `/shop.Orders/Create`.
    pub fn grpc_method() -> Self {
        Self::reading("method", |request, _| Ok(request.uri.path().as_bytes().into()))
    }

    /// The same entry for every request.
    pub fn fixed(key: impl Into<String>, value: impl Into<String>) -> Self {
        let value = value.into();
        Self::from_fn(key, move |_| Some(value.clone()))
    }

    /// `key`: whatever `read` finds.
    pub fn from_fn(key: impl Into<String>, read: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        Self::reading(key, move |request, _| Ok(read(request).unwrap_or_default().into_bytes().into()))
    }

    /// Gives the last entry another key, to fit existing rules.
    pub fn named(mut self, key: impl Into<String>) -> Self {
        if let Some((last, _)) = self.entries.last_mut() {
            *last = key.into();
        }
        self
    }

    /// Goes on with the entries of `next`, for the next levels of the rules.
    pub fn then(mut self, next: Self) -> Self {
        self.entries.extend(next.entries);
        self
    }

    pub(super) fn read(&self, request: &Parts, proxies: &Proxies) -> Result<Descriptor, Refusal> {
        let entries = self.entries.iter().map(|(key, read)| match read(request, proxies)? {
            value if value.len() <= MAX_VALUE_BYTES => Ok((key, value)),
            _ => Err(Refusal::BadRequest(format!("the request's {key} has more than {MAX_VALUE_BYTES} bytes"))),
        });
        entries.collect()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|(key, _)| key)).finish()
    }
}
