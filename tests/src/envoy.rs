//! A real Envoy.

use std::fs;
use std::net::SocketAddr;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::process::is_a_process;
use crate::{Http, Process, Upstream, program};

pub struct Envoy {
    process: Process,
    pub address: SocketAddr,
    _config: NamedTempFile,
}

is_a_process!(Envoy);

impl Envoy {
    /// Runs a bootstrap config, in YAML, that has a listener at `address`.
    #[track_caller]
    pub fn start(address: SocketAddr, config: &str) -> Self {
        let file = NamedTempFile::with_suffix(".yaml").unwrap();
        fs::write(&file, config).unwrap();
        let mut command = Process::command(program("envoy"), None);
        command.args(["--concurrency", "1", "--disable-hot-restart", "--log-level", "warn", "-c"]).arg(file.path());
        let mut process = Process::spawn(format!("envoy at {address}"), command);
        process.wait_until_listening(address);
        Self { process, address, _config: file }
    }

    /// A config that limits each `x-user` in the domain `shop`, fails closed, and calls the cluster `ration`,
    /// which is one of `clusters`.
    pub fn per_user_config(address: SocketAddr, upstream: &Upstream, clusters: &[Value]) -> String {
        let app = Self::cluster("app", [upstream.address]);
        include_str!("envoy/per_user.yaml")
            .replace("LISTENER", &Self::socket(address).to_string())
            .replace("CLUSTERS", &Value::from_iter(clusters.iter().cloned().chain([app])).to_string())
    }

    /// Rewrites parts of a config. A part that is not there fails the test, which would otherwise try something else.
    pub fn edit(config: &str, changes: &[(&str, &str)]) -> String {
        changes.iter().fold(config.to_owned(), |config, (written, wanted)| {
            assert!(config.contains(written), "the config has no `{written}`");
            config.replace(written, wanted)
        })
    }

    pub fn get(&self, path: &str) -> Http {
        Http::get(self.address, path)
    }

    pub fn post(&self, path: &str) -> Http {
        Http::post(self.address, path)
    }

    /// An `Address`. Like the clusters below, it prints as one line of YAML.
    pub fn socket(address: SocketAddr) -> Value {
        json!({"socket_address": {"address": address.ip(), "port_value": address.port()}})
    }

    /// A round-robin HTTP/1.1 cluster.
    pub fn cluster(name: &str, members: impl IntoIterator<Item = SocketAddr>) -> Value {
        let endpoint = |member| json!({"endpoint": {"address": Self::socket(member)}});
        let endpoints: Vec<_> = members.into_iter().map(endpoint).collect();
        json!({"name": name, "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": endpoints}]}})
    }

    /// A round-robin HTTP/2 cluster.
    pub fn grpc_cluster(name: &str, members: impl IntoIterator<Item = SocketAddr>) -> Value {
        const OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
        let mut cluster = Self::cluster(name, members);
        cluster["typed_extension_protocol_options"][OPTIONS] = json!({
            "@type": format!("type.googleapis.com/{OPTIONS}"),
            "explicit_http_config": {"http2_protocol_options": {}},
        });
        cluster
    }
}
