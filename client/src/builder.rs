//! A client's settings.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use http::Uri;
use http::uri::{Authority, Scheme};

use crate::client::Options;
use crate::transport::{Dialer, Discovery, Resolver, Transport};
use crate::{BuildError, Client, OnFailure};

/// Describes a [`Client`].
///
/// ```
/// use std::time::Duration;
/// use ration_client::{Client, OnFailure};
///
/// let client = Client::builder("http://ration-headless:8081")
///     .timeout(Duration::from_millis(50))
///     .on_failure(OnFailure::Allow)
///     .build()?;
/// # Ok::<(), ration_client::BuildError>(())
/// ```
#[must_use]
pub struct Builder {
    address: String,
    options: Options,
    resolver: Option<Resolver>,
    resolve_every: Duration,
    #[cfg(feature = "tls")]
    tls: Option<crate::Tls>,
}

impl Builder {
    pub(crate) fn new(address: String) -> Self {
        Self {
            address,
            options: Options { timeout: Duration::from_millis(250), on_failure: OnFailure::Error, envoy_api: false },
            resolver: None,
            resolve_every: Duration::from_secs(2),
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// The deadline of each call, connecting included. The default is 250 ms.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = timeout;
        self
    }

    /// What a check gives in an outage. The default is the error.
    pub fn on_failure(mut self, on_failure: OnFailure) -> Self {
        self.options.on_failure = on_failure;
        self
    }

    /// Sends [`Client::check`] through Envoy's `ShouldRateLimit`, which other rate-limit services answer too.
    ///
    /// There a denial may be charged, its retry time is when the limit resets, and nothing says that a cost can never
    /// fit. A key or value that is not UTF-8 is sent escaped, like `\xff`. [`Client::until_allowed`] and the layer
    /// follow; every other call still needs Ration.
    pub fn envoy_api(mut self, envoy_api: bool) -> Self {
        self.options.envoy_api = envoy_api;
        self
    }

    /// How often the replicas are looked up. The default is 2 s, and the least is 10 ms.
    pub fn resolve_every(mut self, interval: Duration) -> Self {
        self.resolve_every = interval.max(Duration::from_millis(10));
        self
    }

    /// Finds the replicas in place of DNS. After an error or an empty list, the last good list stays.
    ///
    /// ```
    /// # use ration_client::Client;
    /// let replicas = [([10, 0, 0, 1], 8081).into(), ([10, 0, 0, 2], 8081).into()];
    /// let client = Client::builder("http://ration:8081").resolver(move || async move { Ok(replicas.to_vec()) }).build()?;
    /// # Ok::<(), ration_client::BuildError>(())
    /// ```
    pub fn resolver<Lookup>(mut self, resolve: impl Fn() -> Lookup + Send + Sync + 'static) -> Self
    where
        Lookup: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static,
    {
        self.resolver = Some(Box::new(move || Box::pin(resolve())));
        self
    }

    /// Whom to trust and who to be. Without it, an `https://` address trusts the system's authorities.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: crate::Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// Checks the settings. It does not connect, and needs no runtime.
    pub fn build(self) -> Result<Client, BuildError> {
        let Address { scheme, authority, host, port } = Address::parse(&self.address).map_err(BuildError::Address)?;
        #[cfg(feature = "tls")]
        let tls = match self.tls {
            Some(_) if scheme == Some(Scheme::HTTP) => {
                return Err(BuildError::Tls("the address starts with http://; use https://".into()));
            }
            Some(tls) => Some(tls.connector(&host)?),
            None if scheme == Some(Scheme::HTTPS) => Some(crate::Tls::new().connector(&host)?),
            None => None,
        };
        #[cfg(feature = "tls")]
        let dialer = Dialer { scheme: if tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP }, authority, tls };
        #[cfg(not(feature = "tls"))]
        let dialer = match scheme.unwrap_or(Scheme::HTTP) {
            scheme if scheme == Scheme::HTTP => Dialer { scheme, authority },
            _ => return Err(BuildError::Tls("ration-client was built without its `tls` feature".into())),
        };
        let resolver = self.resolver.unwrap_or_else(|| dns(host, port));
        let discovery = Discovery { resolver, interval: self.resolve_every, dialer: Arc::new(dialer) };
        Ok(Client { transport: Arc::new(Transport::new(discovery)), options: self.options })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("options", &self.options).finish_non_exhaustive()
    }
}

fn dns(host: String, port: u16) -> Resolver {
    Box::new(move || {
        let name = (host.clone(), port);
        Box::pin(async move { Ok(tokio::net::lookup_host(name).await?.collect()) })
    })
}

struct Address {
    scheme: Option<Scheme>,
    authority: Authority,
    /// Without an IPv6 address's brackets.
    host: String,
    port: u16,
}

impl Address {
    /// An error does not repeat the text, which may hold a password.
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.trim().starts_with("unix:") {
            return Err("is a Unix socket, which this client cannot call");
        }
        let uri = text.trim().parse::<Uri>().map_err(|_| "is not a URL")?.into_parts();
        let authority = uri.authority.filter(|authority| !authority.host().is_empty()).ok_or("has no host")?;
        if uri.scheme.as_ref().is_some_and(|scheme| ![Scheme::HTTP, Scheme::HTTPS].contains(scheme)) {
            return Err("has a scheme other than http and https");
        } else if uri.path_and_query.is_some_and(|path| path != "/") {
            return Err("has a path");
        } else if authority.as_str().contains('@') {
            return Err("has a user name");
        }
        let implied = (uri.scheme == Some(Scheme::HTTPS) && authority == authority.host()).then_some(443);
        let port = authority.port_u16().or(implied).ok_or("has no valid port")?;
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        Ok(Self { scheme: uri.scheme, authority, host, port })
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for (text, host, port) in [
            ("http://ration:8081", "ration", 8081),
            (" HTTP://ration:8081/\n", "ration", 8081),
            ("ration.limits.svc:8081", "ration.limits.svc", 8081),
            ("[::1]:8081", "::1", 8081),
            ("https://ration", "ration", 443),
        ] {
            assert_eq!(Address::parse(text).map(|address| (address.host, address.port)), Ok((host.into(), port)));
        }
    }

    #[test]
    fn a_wrong_address_is_told_what_is_wrong() {
        for (text, fault) in [
            ("", "is not a URL"),
            ("unix:///run/ration.sock", "is a Unix socket, which this client cannot call"),
            ("http://ration", "has no valid port"),
            ("https://ration:99999", "has no valid port"),
            ("http://:8081", "has no host"),
            ("redis://ration:6379", "has a scheme other than http and https"),
            ("http://ration:8081/v1/check", "has a path"),
            ("http://me:secret@ration:8081", "has a user name"),
        ] {
            assert_eq!(Address::parse(text).err(), Some(fault), "{text}");
        }
    }
}
