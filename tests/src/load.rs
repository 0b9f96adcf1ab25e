//! A gRPC load generator cheap enough that the server is what gets measured. One thread writes
//! ready-made HTTP/2 frames, with the headers that Envoy sends, and records every call.

mod connection;
mod keys;
mod tally;
mod template;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use mio::{Events, Poll, Token};

use self::connection::Connection;
pub use self::keys::Keys;
pub use self::tally::{Call, Outcome, Tally};
pub use self::template::{KEY, SHORT_KEY, Template};
use crate::{SHOULD_RATE_LIMIT, request};

/// Calls still unanswered this long after the last was sent have failed.
const LAST_WAIT: Duration = Duration::from_secs(10);
const IDLE_WAIT: Duration = Duration::from_millis(20);

/// Change what you need: `Load { calls: 1000, ..Load::new(targets, "shop", &["user={}"]) }.run()`.
#[derive(Clone)]
pub struct Load {
    pub targets: Vec<SocketAddr>,
    /// For each target. One that closes is not opened again.
    pub connections: usize,
    /// For each connection.
    pub in_flight: usize,
    /// Sending stops after `duration` or after `calls`, whichever comes first.
    pub duration: Duration,
    pub calls: u64,
    /// Calls a second, with latency counted from when each was due. Without it, as fast as answered.
    pub rate: Option<f64>,
    /// Spends a core to keep `rate` to the microsecond. Otherwise a call may leave 1 ms late.
    pub spin: bool,
    /// Sent as `grpc-timeout`. Late answers still count.
    pub timeout: Duration,
    pub path: &'static str,
    pub template: Template,
    /// Reads the start of a reply message.
    pub outcome: fn(&[u8]) -> Outcome,
    pub keys: Keys,
}

impl Load {
    /// `ShouldRateLimit` on descriptors written `key=value,key={}`, where `{}` is the drawn key.
    pub fn new(targets: impl IntoIterator<Item = SocketAddr>, domain: &str, descriptors: &[&str]) -> Self {
        let descriptors: Vec<_> = descriptors.iter().map(|text| text.replace("{}", KEY)).collect();
        let descriptors: Vec<_> = descriptors.iter().map(String::as_str).collect();
        Self {
            targets: targets.into_iter().collect(),
            connections: 4,
            in_flight: 32,
            duration: Duration::from_secs(60),
            calls: u64::MAX,
            rate: None,
            spin: false,
            timeout: Duration::from_secs(10),
            path: SHOULD_RATE_LIMIT,
            template: Template::new(&request(domain, &descriptors)),
            outcome: overall_code,
            keys: Keys::uniform(1000),
        }
    }

    /// Running it again goes on drawing keys from where it stopped.
    pub fn run(&mut self) -> Tally {
        self.connect().run()
    }

    /// Runs in the background while the test does something to the servers.
    pub fn spawn(mut self) -> Running {
        let stop = Arc::new(AtomicBool::new(false));
        Running { stop: Arc::clone(&stop), thread: Some(thread::spawn(move || self.connect().run_until(&stop))) }
    }

    /// Opens the connections, so that several runs can share them.
    pub fn connect(&mut self) -> Connected<'_> {
        let poll = Poll::new().unwrap();
        let targets = self.targets.iter().cycle().take(self.targets.len() * self.connections);
        let open = |(index, &target)| Connection::open(target, self, poll.registry(), Token(index));
        Connected { connections: targets.enumerate().map(open).collect(), poll, load: self }
    }

    /// Sends in turn until no call is due or no connection has room. Returns how long to wait.
    fn send_due(&mut self, connections: &mut [Connection], progress: &mut Progress, now: Duration) -> Duration {
        let mut full = 0;
        while progress.sent < self.calls && full < connections.len() {
            let due = self.rate.map_or(now, |rate| Duration::from_secs_f64(progress.sent as f64 / rate));
            if due > now {
                return if self.spin { Duration::ZERO } else { IDLE_WAIT.min(due - now) };
            }
            progress.turn = (progress.turn + 1) % connections.len();
            let connection = &mut connections[progress.turn];
            if connection.has_room(self.template.size()) {
                let key = self.keys.draw();
                connection.send(self.template.fill(key), key, due);
                (progress.sent, full) = (progress.sent + 1, 0);
            } else {
                full += 1;
            }
        }
        IDLE_WAIT
    }
}

pub struct Connected<'a> {
    pub load: &'a mut Load,
    poll: Poll,
    connections: Vec<Connection>,
}

impl Connected<'_> {
    pub fn run(&mut self) -> Tally {
        self.run_until(&AtomicBool::new(false))
    }

    fn run_until(&mut self, stop: &AtomicBool) -> Tally {
        let Self { load, poll, connections } = self;
        let mut events = Events::with_capacity(1024);
        let mut tally = Tally { started: SystemTime::now(), elapsed: Duration::ZERO, calls: Vec::new() };
        let (start, mut scratch) = (Instant::now(), vec![0; 1 << 18]);
        let (mut progress, mut last_sending) = (Progress::default(), Duration::ZERO);
        loop {
            let now = start.elapsed();
            let wanted = now < load.duration && progress.sent < load.calls && !stop.load(Ordering::Relaxed);
            let mut wait = IDLE_WAIT;
            if wanted && connections.iter().any(Connection::takes_calls) {
                last_sending = now;
                wait = load.send_due(connections, &mut progress, now);
            } else if connections.iter().all(Connection::is_idle) || now > last_sending + LAST_WAIT {
                let unanswered = connections.iter_mut().filter(|connection| !connection.is_idle());
                unanswered.for_each(|connection| connection.close(now, &mut tally.calls));
                return Tally { elapsed: now, ..tally };
            }
            connections.iter_mut().for_each(Connection::flush);
            // The only error to expect is an interruption, after which the loop comes round again.
            let _ = poll.poll(&mut events, Some(wait));
            for event in &events {
                connections[event.token().0].receive(event, &mut scratch, start, &mut tally.calls);
            }
        }
    }
}

#[derive(Default)]
struct Progress {
    sent: u64,
    turn: usize,
}

/// Reads Envoy's overall code, or the verdict of `ration.v1`. Encoders write field 1 first.
pub fn overall_code(message: &[u8]) -> Outcome {
    match message {
        [8, 1, ..] => Outcome::Admitted,
        [8, 2, ..] => Outcome::Denied,
        _ => Outcome::Failed,
    }
}

/// Load in the background. Dropping it stops the load.
pub struct Running {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<Tally>>,
}

impl Running {
    /// Stops sending and waits for the calls in flight.
    pub fn stop(self) -> Tally {
        self.stop.store(true, Ordering::Relaxed);
        self.join()
    }

    /// Waits for the load to end by itself.
    pub fn join(mut self) -> Tally {
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
