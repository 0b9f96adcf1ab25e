//! Ration processes.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;
use std::{env, fs};

use ration_proto::rls::{RateLimitRequest, RateLimitResponse};
use tempfile::TempDir;

use crate::process::is_a_process;
use crate::{
    Grpc, Http, Process, Redis, Verdict, clear_of_the_hour, eventually_eq, free_address, request, request_of, weighted,
};

const CONFIG_FILE: &str = "limits.yaml";

/// `RATION_BIN`, or the binary of the profile that this test was built in.
pub fn ration_binary() -> PathBuf {
    let beside_tests = || env::current_exe().unwrap().ancestors().nth(2).unwrap().join("ration");
    let binary = env::var_os("RATION_BIN").map_or_else(beside_tests, PathBuf::from);
    assert!(binary.is_file(), "{} is missing: build it with `cargo build`, in this profile", binary.display());
    binary.canonicalize().unwrap()
}

/// Runs a subcommand, such as `validate`, to its end.
pub fn run_ration(args: &[&str]) -> Output {
    Process::command(ration_binary(), None).args(args).output().unwrap()
}

/// A config that gives each value of `key` its own fixed window.
pub fn fixed_window(domain: &str, key: &str, limit: u64, unit: &str) -> String {
    format!(
        "domain: {domain}\ndescriptors:\n- key: {key}\n  rate_limit: {{unit: {unit}, requests_per_unit: {limit}}}\n"
    )
}

/// In the domain `shop`, each `user` has `limit` an hour.
pub fn per_user(limit: u64) -> RationBuilder {
    Ration::builder().config(fixed_window("shop", "user", limit, "hour"))
}

/// Runs `check` on a fresh replica that counts in memory, then on one that counts in Redis.
pub fn in_both_stores(builder: RationBuilder, check: impl Fn(&Ration)) {
    let redis = Redis::start();
    for (store, builder) in [("memory", builder.clone()), ("Redis", builder.redis(&redis))] {
        println!("counting in {store}");
        clear_of_the_hour();
        check(&builder.start());
    }
}

/// Puts the listeners of a server that the test starts by itself on free loopback ports.
/// Returns those of HTTP, gRPC, the debug pages and the admin API.
pub fn assign_ports(command: &mut Command) -> [SocketAddr; 4] {
    ["", "GRPC_", "DEBUG_", "ADMIN_"].map(|prefix| {
        let address = free_address();
        command.env(format!("{prefix}HOST"), address.ip().to_string());
        command.env(format!("{prefix}PORT"), address.port().to_string());
        address
    })
}

/// Describes a replica. Start it several times for a fleet.
#[derive(Clone)]
pub struct RationBuilder {
    files: BTreeMap<String, Vec<u8>>,
    env: BTreeMap<String, String>,
    args: Vec<String>,
    cores: Option<String>,
}

impl RationBuilder {
    /// The text of `limits.yaml`.
    pub fn config(self, text: impl AsRef<[u8]>) -> Self {
        self.file(CONFIG_FILE, text)
    }

    /// A file in the config folder.
    pub fn file(mut self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.files.insert(name.into(), text.as_ref().into());
        self
    }

    pub fn redis(self, redis: &Redis) -> Self {
        self.env("REDIS_SOCKET_TYPE", "tcp").env("REDIS_URL", redis.address)
    }

    /// Serves gRPC over TLS, with the folder's `tls.crt` and `tls.key`.
    pub fn tls(self, folder: &Path) -> Self {
        self.env("GRPC_SERVER_USE_TLS", true)
            .env("GRPC_SERVER_TLS_CERT", folder.join("tls.crt").display())
            .env("GRPC_SERVER_TLS_KEY", folder.join("tls.key").display())
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.insert(name.into(), value.to_string());
        self
    }

    /// Goes back to the product's default for one of the harness's settings.
    pub fn without_env(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    pub fn cores(mut self, cores: &str) -> Self {
        self.cores = Some(cores.into());
        self
    }

    /// Starts a replica and waits until it is healthy.
    #[track_caller]
    pub fn start(&self) -> Ration {
        let mut ration = self.spawn();
        ration.wait_until_healthy();
        ration
    }

    /// Starts replicas that share a Redis, and waits until each knows of the others.
    #[track_caller]
    pub fn start_fleet(&self, replicas: u64) -> Vec<Ration> {
        let mut fleet: Vec<_> = (0..replicas).map(|_| self.spawn()).collect();
        fleet.iter_mut().for_each(Ration::wait_until_healthy);
        for ration in &fleet {
            eventually_eq(|| (ration.reaches_store(), ration.stat("replicas")), (true, replicas));
        }
        fleet
    }

    /// Starts a replica that must exit with an error that says `reason`. Returns its log.
    #[track_caller]
    pub fn assert_refused(&self, reason: &str) -> String {
        // A signal gives no code, and a panic gives 101.
        self.assert_exits(&[1, 2], reason)
    }

    /// Like [`Self::assert_refused`], with one of these exit codes.
    #[track_caller]
    pub fn assert_exits(&self, codes: &[i32], reason: &str) -> String {
        let mut ration = self.spawn();
        let (status, log) = (ration.wait_for_exit(), ration.log());
        assert!(status.code().is_some_and(|code| codes.contains(&code)), "{status}");
        assert!(log.contains(reason), "the log does not say {reason:?}");
        log
    }

    /// Starts a replica without waiting for it.
    pub fn spawn(&self) -> Ration {
        let root = TempDir::new().unwrap();
        let config = root.path().join("ratelimit/config");
        fs::create_dir_all(&config).unwrap();
        self.files.iter().for_each(|(name, text)| write(&config.join(name), text));

        let [http, grpc, debug, admin, metrics] = [(); 5].map(|()| free_address());
        let mut builder = self.clone();
        let mut default = |name: &str, value: String| _ = builder.env.entry(name.into()).or_insert(value);
        for (prefix, address) in [("", http), ("GRPC_", grpc), ("DEBUG_", debug), ("ADMIN_", admin)] {
            default(&format!("{prefix}HOST"), address.ip().to_string());
            default(&format!("{prefix}PORT"), address.port().to_string());
        }
        default("PROMETHEUS_ADDR", metrics.to_string());
        default("RUNTIME_ROOT", root.path().display().to_string());
        default("RUNTIME_SUBDIRECTORY", "ratelimit".into());

        let process = builder.run(grpc);
        Ration { process, http, grpc, debug, admin, metrics, config, client: OnceLock::new(), builder, _root: root }
    }

    fn run(&self, grpc: SocketAddr) -> Process {
        let mut command = Process::command(ration_binary(), self.cores.as_deref());
        command.args(&self.args).envs(&self.env);
        Process::spawn(format!("ration at {grpc}"), command)
    }
}

/// Replaces the file in one step, so that a reload never sees half of it.
fn write(file: &Path, text: &[u8]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let draft = tempfile::NamedTempFile::new().unwrap();
    fs::write(&draft, text).unwrap();
    draft.persist(file).unwrap();
}

pub struct Ration {
    process: Process,
    pub http: SocketAddr,
    pub grpc: SocketAddr,
    pub debug: SocketAddr,
    pub admin: SocketAddr,
    pub metrics: SocketAddr,
    /// The config folder.
    pub config: PathBuf,
    client: OnceLock<Grpc>,
    builder: RationBuilder,
    _root: TempDir,
}

is_a_process!(Ration);

impl Ration {
    /// Two settings differ from the product's: it stops without a drain delay, and it waits 5 s for
    /// Redis, so that a busy machine does not look like an outage.
    pub fn builder() -> RationBuilder {
        let builder = RationBuilder { files: BTreeMap::new(), env: BTreeMap::new(), args: Vec::new(), cores: None };
        builder.env("DRAIN_DELAY", "0s").env("MAX_WAIT", "5s")
    }

    /// One replica that counts in memory.
    #[track_caller]
    pub fn start(config: impl AsRef<[u8]>) -> Self {
        Self::builder().config(config).start()
    }

    /// Kills it if it still runs, and starts a new process with the same ports and files.
    #[track_caller]
    pub fn restart(&mut self) {
        self.process.kill();
        self.client.take();
        self.process = self.builder.run(self.grpc);
        self.wait_until_healthy();
    }

    #[track_caller]
    pub fn wait_until_healthy(&mut self) {
        let health = Http::get(self.http, "/healthcheck");
        self.process.wait_until_ready(|| health.try_send().is_ok_and(|reply| reply.status == 200));
    }

    /// Rewrites `limits.yaml`.
    pub fn write_config(&self, text: impl AsRef<[u8]>) {
        write(&self.config.join(CONFIG_FILE), text.as_ref());
    }

    pub fn client(&self) -> &Grpc {
        self.client.get_or_init(|| Grpc::connect(self.grpc))
    }

    /// `ShouldRateLimit`, which must not fail.
    #[track_caller]
    pub fn decide(&self, request: &RateLimitRequest) -> RateLimitResponse {
        self.client().try_decide(request).expect("ShouldRateLimit fails")
    }

    /// One hit on one descriptor, written `key=value,key=value`.
    #[track_caller]
    pub fn hit(&self, domain: &str, descriptor: &str) -> RateLimitResponse {
        self.decide(&request(domain, &[descriptor]))
    }

    /// How many of `calls` hits in a row are allowed.
    pub fn admitted(&self, domain: &str, descriptor: &str, calls: u64) -> u64 {
        (0..calls).filter(|_| self.hit(domain, descriptor).allowed()).count() as u64
    }

    /// What is left for a descriptor, read without spending.
    #[track_caller]
    pub fn left(&self, domain: &str, descriptor: &str) -> u32 {
        self.decide(&request_of(domain, [weighted(descriptor, 0)])).remaining()[0]
    }

    /// The debug port's `/stats`.
    pub fn stats(&self) -> serde_json::Value {
        Http::get(self.debug, "/stats").send().json()
    }

    /// Whether it takes Redis to be up.
    pub fn reaches_store(&self) -> bool {
        self.stats()["store_up"] == true
    }

    /// One number from [`Self::stats`].
    pub fn stat(&self, name: &str) -> u64 {
        self.stats()[name].as_u64().unwrap_or_else(|| panic!("/stats has no number `{name}`"))
    }
}
