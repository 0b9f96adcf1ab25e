//! A recipe at work, and short ways to call it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::Instant;

use ration_tests::{Envoy, Http, PATIENCE, Ration, Redis, Reply, Upstream, block_on, free_address};

pub struct Site {
    pub envoy: Envoy,
    pub fleet: Vec<Ration>,
    pub redis: Redis,
    pub app: Upstream,
}

fn example(path: &str) -> String {
    fs::read_to_string(format!("{}/../deploy/examples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

impl Site {
    pub fn start(recipe: &str, app: Upstream) -> Self {
        Self::with_rules(recipe, &format!("{recipe}/rules.yaml"), app)
    }

    /// Changes nothing in the files but ports, and repeats the line that names a replica.
    pub fn with_rules(recipe: &str, rules: &str, app: Upstream) -> Self {
        let (redis, address) = (Redis::start(), free_address());
        let fleet = Ration::builder().config(example(rules)).redis(&redis).start_fleet(2);
        let replicas = fleet.iter().map(|ration| ration.grpc).collect();
        let ports = [(10000, vec![address]), (8000, vec![app.address]), (8081, replicas)];
        let port = |port: u16| format!("port_value: {port}}}");
        let mut config = Vec::new();
        for line in example(&format!("{recipe}/envoy.yaml")).lines() {
            match ports.iter().find(|(written, _)| line.contains(&port(*written))) {
                Some((written, real)) => {
                    config.extend(real.iter().map(|at| line.replace(&port(*written), &port(at.port()))))
                }
                None => config.push(line.to_owned()),
            }
        }
        Self { envoy: Envoy::start(address, &config.join("\n")), fleet, redis, app }
    }

    /// A request that the load balancer, which the test plays, has taken from `client`.
    pub fn from(&self, client: &str, method: &str, path: &str) -> Http {
        Http::new(method, self.envoy.address, path).header("x-forwarded-for", client)
    }

    /// Sends a request from a loopback address that is not the load balancer's, and reads no reply.
    pub fn send_directly(&self, head: &str, body: &str) -> BufReader<TcpStream> {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::from(([127, 0, 0, 2], 0))).unwrap();
        let mut stream = block_on(async { socket.connect(self.envoy.address).await.unwrap().into_std().unwrap() });
        stream.set_nonblocking(false).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "{head}\r\nhost: site\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        BufReader::new(stream)
    }

    /// What each replica says is left for a descriptor, read without spending.
    pub fn left(&self, domain: &str, descriptor: &str) -> [u32; 2] {
        [0, 1].map(|replica| self.fleet[replica].left(domain, descriptor))
    }

    /// Stands in for the passing of a window, by deleting the one counter whose key ends so.
    pub fn forget(&self, counter: &str) {
        let keys: Vec<String> = self.redis.query(&["KEYS", &format!("*{counter}")]);
        assert_eq!(keys.len(), 1, "{counter} in {:?}", self.redis.stored_totals());
        self.redis.query::<u32>(&["DEL", &keys[0]]);
    }
}

/// Reads up to the first line that holds `text`, and returns that line.
pub fn read_until(reply: &mut BufReader<TcpStream>, text: &str) -> String {
    reply.lines().map(Result::unwrap).find(|line| line.contains(text)).expect("the reply ended early")
}

/// A different client for each number.
pub fn client(number: usize) -> String {
    format!("198.51.100.{number}")
}

/// Sends requests 0, 1, 2... until one is limited. Returns how many were not, and the denial.
#[track_caller]
pub fn until_limited(mut request: impl FnMut(usize) -> Http) -> (usize, Reply) {
    let replies = (0..250).map(|number| (number, request(number).send()));
    let mut replies = replies.inspect(|(_, reply)| assert!(reply.status < 500, "{reply:?}"));
    replies.find(|(_, reply)| reply.status == 429).expect("no request was limited")
}

/// The statuses of requests that are sent at once.
pub fn in_parallel(requests: impl Iterator<Item = Http>) -> Vec<u16> {
    let sent: Vec<_> = requests.map(|request| thread::spawn(move || request.send().status)).collect();
    sent.into_iter().map(|status| status.join().unwrap()).collect()
}

pub fn count(statuses: &[u16], status: u16) -> usize {
    statuses.iter().filter(|&&seen| seen == status).count()
}

#[track_caller]
pub fn number(reply: &Reply, header: &str) -> u64 {
    reply.header(header).unwrap_or_else(|| panic!("no `{header}` in {reply:?}")).parse().unwrap()
}

/// A bucket admits its capacity, and what it has gained while a slow machine ran the test.
#[track_caller]
pub fn assert_bucket(admitted: usize, capacity: usize, since: Instant, seconds_per_token: u64) {
    let gained = (since.elapsed().as_secs() / seconds_per_token) as usize;
    assert!((capacity..=capacity + gained).contains(&admitted), "{admitted} admitted by a bucket of {capacity}");
}

/// Asserts that `Retry-After` is about `seconds`: less by the test's own time, or more by a sliding window's slot.
#[track_caller]
pub fn assert_wait(denial: &Reply, seconds: u64) {
    let expected = seconds.saturating_sub(PATIENCE.as_secs())..=seconds + seconds.div_ceil(16);
    assert!(expected.contains(&number(denial, "retry-after")), "{denial:?} should wait {seconds} s");
}

/// Other spellings of `/{first}/{rest}` that an application may take for it.
pub fn spellings(first: &str, rest: &str) -> [String; 7] {
    [
        format!("//{first}//{rest}"),
        format!("/%{:x}{}/{rest}", first.as_bytes()[0], &first[1..]),
        format!("/a/../{first}/{rest}"),
        format!("/a/%2e%2e/{first}/./{rest}"),
        format!("/{first}%2F{rest}"),
        format!("/{}/{rest}", first.to_uppercase()),
        format!("/{first}/{rest}/?again=1"),
    ]
}
