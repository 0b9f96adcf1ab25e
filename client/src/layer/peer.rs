//! Whose address a request counts against.

use std::net::{IpAddr, SocketAddr};

use http::Extensions;
use http::request::Parts;
use ipnet::IpNet;

use super::refusal::Refusal;

const NO_PEER: Refusal = Refusal::Setup(
    "the peer's address is unknown: serve axum with `into_make_service_with_connect_info::<SocketAddr>()`, \
     or enable ration-client's `tonic` feature for tonic",
);

/// Whose additions to `X-Forwarded-For` are believed.
#[derive(Clone)]
pub(super) enum Proxies {
    Hops(usize),
    Networks(Vec<IpNet>),
}

impl Proxies {
    /// Reads from the right, since anyone can write the left. An entry that is missing or is no address leaves the
    /// request counted against the proxy that should have written it.
    pub fn caller(&self, request: &Parts) -> Result<IpAddr, Refusal> {
        let peer = peer(&request.extensions).map(|peer| peer.ip().to_canonical()).ok_or(NO_PEER);
        let lines = request.headers.get_all("x-forwarded-for").iter().rev();
        let mut forwarded = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')).map(parse);
        match self {
            Self::Hops(0) => peer,
            Self::Hops(hops) => forwarded.nth(hops - 1).flatten().map_or(peer, Ok),
            Self::Networks(networks) => {
                let mut caller = peer?;
                while networks.iter().any(|network| network.contains(&caller))
                    && let Some(Some(earlier)) = forwarded.next()
                {
                    caller = earlier;
                }
                Ok(caller)
            }
        }
    }
}

/// Some proxies add the port, or brackets.
fn parse(entry: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(entry.trim_ascii()).ok()?;
    let with_port = || text.parse().ok().map(|address: SocketAddr| address.ip());
    text.trim_matches(['[', ']']).parse().ok().or_else(with_port).map(|address| address.to_canonical())
}

fn peer(extensions: &Extensions) -> Option<SocketAddr> {
    let found = extensions.get::<SocketAddr>().copied();
    #[cfg(feature = "axum")]
    let found = {
        use axum::extract::connect_info::{ConnectInfo, MockConnectInfo};
        let real = extensions.get().map(|&ConnectInfo(peer)| peer);
        found.or(real).or_else(|| extensions.get().map(|&MockConnectInfo(peer)| peer))
    };
    #[cfg(feature = "tonic")]
    let found = found.or_else(|| extensions.get::<tonic::transport::server::TcpConnectInfo>()?.remote_addr());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(proxies: &Proxies, peer: &str, forwarded: &[&[u8]]) -> String {
        let request = http::Request::builder().extension(peer.parse::<SocketAddr>().unwrap());
        let request = forwarded.iter().fold(request, |request, &line| request.header("x-forwarded-for", line));
        proxies.caller(&request.body(()).unwrap().into_parts().0).unwrap().to_string()
    }

    #[test]
    fn only_what_trusted_hops_wrote_is_believed() {
        let cases: [(usize, &[&[u8]], &str); 10] = [
            (0, &[b"192.0.2.1"], "10.0.0.1"),
            (1, &[], "10.0.0.1"),
            (1, &[b"203.0.113.9, 192.0.2.1"], "192.0.2.1"),
            (1, &[b"203.0.113.9", b"192.0.2.1:5000"], "192.0.2.1"),
            (1, &[b"\xff\xfe,::ffff:192.0.2.1"], "192.0.2.1"),
            (1, &[b"[2001:DB8:0::1]:443"], "2001:db8::1"),
            (1, &[b"[2001:db8::1]"], "2001:db8::1"),
            (1, &[b"203.0.113.9, unknown"], "10.0.0.1"),
            (2, &[b"203.0.113.9,192.0.2.1", b"10.0.0.2"], "192.0.2.1"),
            (2, &[b"203.0.113.9"], "10.0.0.1"),
        ];
        for (hops, forwarded, expected) in cases {
            assert_eq!(caller(&Proxies::Hops(hops), "[::ffff:10.0.0.1]:1", forwarded), expected, "{forwarded:?}");
        }
    }

    #[test]
    fn only_what_trusted_networks_wrote_is_believed() {
        let proxies = Proxies::Networks(vec!["10.0.0.0/8".parse().unwrap()]);
        assert_eq!(caller(&proxies, "192.0.2.1:1", &[b"10.0.0.2"]), "192.0.2.1");
        assert_eq!(caller(&proxies, "[::ffff:10.0.0.1]:1", &[b"10.9.9.9, 192.0.2.1", b"10.0.0.2"]), "192.0.2.1");
        assert_eq!(caller(&proxies, "10.0.0.1:1", &[b"203.0.113.9, unknown, 10.0.0.2"]), "10.0.0.2");
    }
}
