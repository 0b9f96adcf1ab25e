//! Puts the server on one core, and the load generator on another.

use std::net::SocketAddr;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs};

use ration_tests::load::{Keys, Load, Tally};
use ration_tests::{Process, Ration, RationBuilder, Redis, eventually, free_address, program};

use crate::Options;

pub struct Rig {
    pub options: Options,
    /// The server's, the generator's, then any others.
    cores: Vec<String>,
}

/// A server under measurement.
pub enum Subject {
    Bare(Process, SocketAddr),
    Ration(Box<Ration>, Option<Box<Redis>>),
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

    /// One replica at default settings. Redis shares the generator's core unless there is a third.
    pub fn ration(&self, config: &str, with_redis: bool) -> Subject {
        let mut builder = at_defaults(config).cores(&self.cores[0]);
        let redis = with_redis.then(|| Redis::builder().cores(&self.cores[self.cores.len() - 1]).start());
        if let Some(redis) = &redis {
            builder = builder.redis(redis);
        }
        let ration = builder.start();
        eventually("Redis is reached", || !with_redis || ration.stats()["store_up"] == true);
        Subject::Ration(Box::new(ration), redis.map(Box::new))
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

impl Subject {
    pub fn process(&self) -> &Process {
        match self {
            Self::Bare(process, _) => process,
            Self::Ration(ration, _) => ration,
        }
    }

    pub fn redis(&self) -> Option<&Redis> {
        match self {
            Self::Bare(..) => None,
            Self::Ration(_, redis) => redis.as_deref(),
        }
    }

    /// A number from Ration's `/stats`. The bare server counts nothing.
    pub fn stat(&self, name: &str) -> u64 {
        match self {
            Self::Bare(..) => 0,
            Self::Ration(ration, _) => ration.stat(name),
        }
    }

    /// Four connections of 32 calls in flight, each with this many descriptors of a 20-byte value.
    pub fn load(&self, descriptors: usize, keys: Keys) -> Load {
        let address = match self {
            Self::Bare(_, address) => *address,
            Self::Ration(ration, _) => ration.grpc,
        };
        let texts: Vec<_> = (0..descriptors).map(|index| format!("user=account-{index:02}-{{}}")).collect();
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        Load { keys, timeout: Duration::from_secs(2), ..Load::new([address], "bench", &texts) }
    }

    /// Hits each of the first `keys` keys once.
    pub fn fill(&self, keys: u32) {
        run_for(&mut Load { calls: keys.into(), ..self.load(1, Keys::always_new()) }, Duration::from_secs(600));
    }
}

/// A figure from a run with failed calls would mean nothing.
pub fn run_for(load: &mut Load, duration: Duration) -> Tally {
    load.duration = duration;
    let tally = load.run();
    assert_eq!(tally.failed(), 0, "calls failed, out of {}", tally.calls.len());
    tally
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
