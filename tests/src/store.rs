//! A real Redis, and what Ration has stored in it.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use redis::{Client, FromRedisValue};
use tempfile::TempDir;

use crate::process::is_a_process;
use crate::{PATIENCE, Process, free_address, program};

const LAYOUT: &str = "ration:1:";

#[derive(Clone)]
pub struct RedisBuilder {
    program: String,
    config: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
    cores: Option<String>,
}

impl RedisBuilder {
    /// Another server, such as `valkey-server`, by name or by absolute path.
    pub fn program(mut self, name: &str) -> Self {
        self.program = name.into();
        self
    }

    /// The text of its config file, which a sentinel needs.
    pub fn config(mut self, text: &str) -> Self {
        self.config = text.into();
        self
    }

    /// These come last, so they override the harness's own.
    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    pub fn cores(mut self, cores: &str) -> Self {
        self.cores = Some(cores.into());
        self
    }

    pub fn start(&self) -> Redis {
        self.start_at(free_address())
    }

    /// Starts at an address that the test has already given out.
    pub fn start_at(&self, address: SocketAddr) -> Redis {
        let folder = TempDir::new().unwrap();
        fs::write(config_file(folder.path()), &self.config).unwrap();
        Redis { process: self.spawn(address, folder.path()), address, password: None, builder: self.clone(), folder }
    }

    fn spawn(&self, address: SocketAddr, folder: &Path) -> Process {
        let mut command = Process::command(program(&self.program), self.cores.as_deref());
        command.envs(self.env.iter().cloned()).current_dir(folder).arg(config_file(folder));
        command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]).args(&self.args);
        let mut process = Process::spawn(format!("{} at {address}", self.program), command);
        process.wait_until_listening(address);
        process
    }
}

fn config_file(folder: &Path) -> PathBuf {
    folder.join("redis.conf")
}

pub struct Redis {
    process: Process,
    pub address: SocketAddr,
    /// What the harness's own queries log in with.
    pub password: Option<String>,
    builder: RedisBuilder,
    folder: TempDir,
}

is_a_process!(Redis);

impl Redis {
    /// Runs `redis-server`, or the program that `REDIS_BIN` names.
    pub fn builder() -> RedisBuilder {
        let program = std::env::var("REDIS_BIN").unwrap_or_else(|_| "redis-server".into());
        RedisBuilder { program, config: String::new(), args: Vec::new(), env: Vec::new(), cores: None }
    }

    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Kills it if it still runs, and starts it again on the same port: empty, unless it saved.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = self.builder.spawn(self.address, self.folder.path());
    }

    pub fn url(&self) -> String {
        let login = self.password.as_ref().map(|password| format!(":{password}@")).unwrap_or_default();
        format!("redis://{login}{}", self.address)
    }

    pub fn connection(&self) -> redis::Connection {
        let connection = Client::open(self.url()).unwrap().get_connection_with_timeout(PATIENCE).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection
    }

    /// Runs one command, such as `["DBSIZE"]`.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.connection()).unwrap()
    }

    /// Runs one command whose words hold no space, and ignores its result.
    #[track_caller]
    pub fn run(&self, command: &str) {
        self.query::<redis::Value>(&command.split(' ').collect::<Vec<_>>());
    }

    /// Whether the reply to a command such as `INFO` has this text in it.
    pub fn says(&self, command: &str, text: &str) -> bool {
        self.query::<String>(&command.split(' ').collect::<Vec<_>>()).contains(text)
    }

    /// One number from `INFO`, such as `total_commands_processed`.
    pub fn info(&self, field: &str) -> u64 {
        self.query::<redis::InfoDict>(&["INFO"]).get(field).unwrap_or_else(|| panic!("INFO has no number `{field}`"))
    }

    /// The count, credit on lease included, of a counter such as `shop:user=al:f3600`. 0 if absent.
    pub fn stored_total(&self, counter: &str) -> u64 {
        self.stored_totals().get(counter).copied().unwrap_or(0)
    }

    /// Every counter on this node, named without the key prefix, layout version and hash tag.
    pub fn stored_totals(&self) -> BTreeMap<String, u64> {
        let mut keys: Vec<String> = self.query(&["KEYS", &format!("*{LAYOUT}*")]);
        keys.retain(|key| !key.contains(":#"));
        if keys.is_empty() {
            return BTreeMap::new();
        }
        let mut reads = redis::pipe();
        for key in &keys {
            reads.get(key);
        }
        let values: Vec<Option<Vec<u8>>> = reads.query(&mut self.connection()).unwrap();
        keys.iter().zip(values).filter_map(|(key, value)| Some((counter_name(key).into(), total(&value?)))).collect()
    }
}

fn counter_name(key: &str) -> &str {
    let (_, name) = key.split_once(LAYOUT).unwrap();
    name.split_once("}:").map_or(name, |(_tag, name)| name)
}

/// A stored counter is little-endian doubles: its generation, its time, then its total.
fn total(value: &[u8]) -> u64 {
    f64::from_le_bytes(value[16..24].try_into().unwrap()) as u64
}
