//! StatsD over TCP and DogStatsD over UDP, with the reference's names.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UdpSocket, lookup_host};
use tokio::time::timeout;

use super::Telemetry;
use super::push::{Failure, Sink};
use super::readings::{Deltas, Reading, Value};
use super::rename::Rename;
use super::timer::means;

const TIMEOUT: Duration = Duration::from_secs(5);
/// Fits in one packet on an ordinary network.
const DATAGRAM_BYTES: usize = 1432;
/// After this many datagrams the sender pauses, so that a large flush does not overrun the agent's buffer.
const BURST: usize = 32;

#[derive(Debug)]
pub enum Dialect {
    Plain,
    /// With its mogrifiers.
    Dog(Vec<Rename>),
}

pub struct Statsd {
    address: (String, u16),
    dialect: Dialect,
    deltas: Deltas,
}

impl Sink for Statsd {
    const NAME: &'static str = "metrics to StatsD";

    async fn send(&mut self, telemetry: &Telemetry) -> Result<(), Failure> {
        let send = async {
            match self.dialect {
                Dialect::Plain => self.stream(telemetry).await,
                Dialect::Dog(_) => self.datagrams(telemetry).await,
            }
        };
        timeout(TIMEOUT, send).await?
    }
}

impl Statsd {
    pub fn new(host: &str, port: u16, dialect: Dialect) -> Self {
        Self { address: (host.trim_matches(['[', ']']).to_owned(), port), dialect, deltas: Deltas::default() }
    }

    /// A new connection each time shows whether the server is there before any count is handed over.
    async fn stream(&mut self, telemetry: &Telemetry) -> Result<(), Failure> {
        let mut stream = TcpStream::connect(&self.address).await?;
        stream.write_all(self.lines(telemetry).concat().as_bytes()).await?;
        Ok(stream.shutdown().await?)
    }

    async fn datagrams(&mut self, telemetry: &Telemetry) -> Result<(), Failure> {
        // Nothing tells a wrong choice from a right one, and agents listen on IPv4 more often.
        let agent = lookup_host(&self.address).await?.min_by_key(|address| address.is_ipv6()).ok_or("no such host")?;
        let any: IpAddr = if agent.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(agent).await?;
        let mut datagrams: Vec<String> = Vec::new();
        for line in self.lines(telemetry) {
            match datagrams.last_mut().filter(|last| last.len() + line.len() <= DATAGRAM_BYTES) {
                Some(last) => last.push_str(&line),
                None => datagrams.push(line),
            }
        }
        for burst in datagrams.chunks(BURST) {
            for datagram in burst {
                socket.send(datagram.as_bytes()).await?;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(socket.take_error()?.map_or(Ok(()), Err)?)
    }

    fn lines(&mut self, telemetry: &Telemetry) -> Vec<String> {
        let mut lines = Vec::new();
        for reading in self.deltas.advance(telemetry.read()) {
            let values = match &reading.value {
                Value::Counter(0) => continue,
                Value::Counter(count) => vec![format!("{count}|c")],
                Value::Gauge(value) => vec![format!("{value}|g")],
                // One sample for each bucket, at a rate that makes it stand for all the others there.
                Value::Timer(buckets, _) => means(buckets)
                    .map(|(count, nanos)| format!("{}|ms|@{}", nanos as f64 / 1e6, 1.0 / count as f64))
                    .collect(),
            };
            let (name, tags) = self.name(&reading, &telemetry.tags);
            lines.extend(values.iter().map(|value| format!("{name}:{value}{tags}\n")));
        }
        lines
    }

    /// What goes before the value, and what after.
    fn name(&self, reading: &Reading, extra: &[(String, String)]) -> (String, String) {
        let extra = extra.iter().map(|(key, value)| (plain(key), plain(value)));
        let Dialect::Dog(mogrifiers) = &self.dialect else {
            let tags: String = extra.map(|(key, value)| format!(".__{key}={}", value.replace('.', "_"))).collect();
            return (plain(&reading.stat) + &tags, String::new());
        };
        let renamed = mogrifiers.iter().find_map(|mogrifier| mogrifier.apply(&reading.stat));
        let (name, tags) = renamed.unwrap_or_else(|| (reading.stat.clone(), Vec::new()));
        let tags = tags.iter().map(|(key, value)| (plain(key), plain(value))).chain(extra);
        let tags = tags.map(|(key, value)| format!("{key}:{value}")).collect::<Vec<_>>().join(",");
        (plain(&name), if tags.is_empty() { tags } else { format!("|#{tags}") })
    }
}

/// Without the characters that end a line or a name, or start a tag in one of StatsD's dialects.
fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || ":|=,#".contains(c), "_")
}
