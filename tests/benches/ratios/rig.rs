//! Puts the server on one core, and the load generator on another.

use std::net::SocketAddr;
use std::process::{self, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ration_tests::load::{Keys, Load, Tally};
use ration_tests::topologies::Cluster;
use ration_tests::{Http, Process, Ration, RationBuilder, Redis, fleet, free_address, program};

use crate::Options;

const SCRAPE_EVERY: Duration = Duration::from_secs(1);

pub struct Rig {
    pub options: Options,
    /// The server's, the generator's, then any others.
    cores: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Server {
    Bare,
    InMemory,
    WithRedis,
    /// Replicas that share the server's core and one Redis.
    Fleet(u64),
    /// One replica and three Redis primaries.
    Cluster,
}

/// What is under measurement.
pub enum Subject {
    Bare(Process, SocketAddr),
    Ration(Vec<Ration>, Vec<Redis>),
}

impl Rig {
    pub fn new(options: Options) -> Self {
        let cores = allowed_cores();
        assert!(cores.len() >= 2, "the benchmark needs two cores");
        let pin = Command::new(program("taskset")).args(["-pc", &cores[1], &process::id().to_string()]).output();
        assert!(pin.unwrap().status.success(), "cannot pin the load generator");
        Self { options, cores }
    }

    /// Applies `--shrink`.
    pub fn many(&self, count: u32) -> u32 {
        count / self.options.shrink
    }

    pub fn bare(&self) -> Subject {
        let address = free_address();
        let mut command = Process::command(env::current_exe().unwrap(), Some(&self.cores[0]));
        command.args(["--bare", &address.to_string()]);
        let mut process = Process::spawn("bare tonic", command);
        process.wait_until_listening(address);
        Subject::Bare(process, address)
    }

    /// One replica at default settings.
    pub fn ration(&self, config: &str, with_redis: bool) -> Subject {
        self.start(if with_redis { Server::WithRedis } else { Server::InMemory }, at_defaults(config))
    }

    /// Redis shares the generator's core unless there is a third.
    pub fn start(&self, server: Server, builder: RationBuilder) -> Subject {
        let builder = builder.cores(&self.cores[0]);
        let redis = Redis::builder().cores(&self.cores[self.cores.len() - 1]);
        match server {
            Server::Bare => self.bare(),
            Server::InMemory => Subject::Ration(vec![builder.start()], Vec::new()),
            Server::WithRedis => self.start(Server::Fleet(1), builder),
            Server::Fleet(replicas) => {
                let redis = redis.start();
                Subject::Ration(builder.redis(&redis).start_fleet(replicas), vec![redis])
            }
            Server::Cluster => {
                let cluster = Cluster::of(vec![redis; 3], 60_000);
                Subject::Ration(cluster.serve(builder).start_fleet(1), cluster.nodes)
            }
        }
    }

    /// Three replicas and their Redis, free to run on any core.
    pub fn fleet(&self, builder: RationBuilder) -> (Vec<Ration>, Redis) {
        let anywhere = self.cores.join(",");
        let redis = Redis::builder().cores(&anywhere).start();
        (builder.cores(&anywhere).redis(&redis).start_fleet(3), redis)
    }
}

pub fn at_defaults(config: &str) -> RationBuilder {
    Ration::builder().without_env("MAX_WAIT").config(config)
}

/// At the defaults too, unless the default memory cannot hold so many counters.
pub fn holding(keys: u32, config: &str) -> RationBuilder {
    if keys > 2_000_000 { at_defaults(config).env("COUNTER_MEMORY", "3GiB") } else { at_defaults(config) }
}

impl Subject {
    pub fn processes(&self) -> Vec<&Process> {
        match self {
            Self::Bare(process, _) => vec![process],
            Self::Ration(fleet, _) => fleet.iter().map(|ration| &**ration).collect(),
        }
    }

    pub fn fleet(&self) -> &[Ration] {
        if let Self::Ration(fleet, _) = self { fleet } else { &[] }
    }

    pub fn redis(&self) -> &[Redis] {
        if let Self::Ration(_, redis) = self { redis } else { &[] }
    }

    /// The bare server counts nothing.
    pub fn stat(&self, name: &str) -> u64 {
        fleet::sum(self.fleet(), name)
    }

    /// Four connections of 32 calls in flight, each with one descriptor of a 20-byte value.
    pub fn load(&self, keys: Keys) -> Load {
        let targets = match self {
            Self::Bare(_, address) => vec![*address],
            Self::Ration(fleet, _) => fleet.iter().map(|ration| ration.grpc).collect(),
        };
        Load { keys, timeout: Duration::from_secs(2), ..Load::new(targets, "bench", &["user=account-00-{}"]) }
    }

    pub fn run(&self, load: &mut Load, duration: Duration) -> Tally {
        run_for(self.fleet(), load, duration)
    }

    /// Hits each of the first `keys` keys once. Returns how long that took.
    pub fn fill(&self, keys: u32) -> Duration {
        self.run(&mut Load { calls: keys.into(), ..self.load(Keys::always_new()) }, Duration::from_secs(600)).elapsed
    }
}

pub fn run_for(fleet: &[Ration], load: &mut Load, duration: Duration) -> Tally {
    load.duration = duration;
    without_failures(scraping(fleet, || load.run()))
}

/// A figure from a run with failed calls would mean nothing.
pub fn without_failures(tally: Tally) -> Tally {
    assert_eq!(tally.failed(), 0, "calls failed, out of {}", tally.calls.len());
    tally
}

/// Reads each replica's `/metrics` in the middle of every second of `work`.
pub fn scraping<T>(fleet: &[Ration], work: impl FnOnce() -> T) -> T {
    let pages: Vec<_> = fleet.iter().map(|ration| Http::get(ration.debug, "/metrics")).collect();
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        let mut due = Instant::now() + SCRAPE_EVERY / 2;
        scope.spawn(move || {
            while done.recv_timeout(due.saturating_duration_since(Instant::now())) == Err(RecvTimeoutError::Timeout) {
                pages.iter().for_each(|page| assert_eq!(page.send().status, 200));
                due += SCRAPE_EVERY;
            }
        });
        work()
    })
}

fn allowed_cores() -> Vec<String> {
    let status = fs::read_to_string("/proc/self/status").expect("the benchmark needs Linux");
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim();
    let spans = list.split(',').map(|span| span.split_once('-').unwrap_or((span, span)));
    spans
        .flat_map(|(first, last)| first.parse::<u32>().unwrap()..=last.parse().unwrap())
        .map(|n| n.to_string())
        .collect()
}
