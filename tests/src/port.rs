//! Loopback ports that no other test, in this process or another, will be given.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

use tokio::net::TcpSocket;

/// Below the kernel's range for outgoing connections, which could take a stopped server's port.
const PORTS: Range<u16> = 10_240..32_768;
const BLOCK: u16 = 64;

/// A process claims a block of TCP ports by holding the UDP port of the same number as its first.
struct Claims {
    held: Vec<UdpSocket>,
    unused: Range<u16>,
}

static CLAIMS: Mutex<Claims> = Mutex::new(Claims { held: Vec::new(), unused: 0..0 });

/// A port that stays the caller's until the process ends, even while nothing listens on it.
pub fn free_port() -> u16 {
    let mut claims = CLAIMS.lock().unwrap();
    loop {
        if let Some(port) = claims.unused.find(|&port| can_bind(port)) {
            return port;
        }
        let claim = |first| Some((first, UdpSocket::bind(loopback(first)).ok()?));
        let (first, socket) = PORTS.step_by(BLOCK.into()).find_map(claim).expect("a free block of ports");
        claims.held.push(socket);
        claims.unused = first..first + BLOCK;
    }
}

pub fn free_address() -> SocketAddr {
    loopback(free_port())
}

fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Does not listen: a child being forked would briefly inherit the socket and keep the port busy.
fn can_bind(port: u16) -> bool {
    TcpSocket::new_v4().and_then(|probe| probe.set_reuseaddr(true).and(probe.bind(loopback(port)))).is_ok()
}
