//! Does a kubelet's part for one pod, with a plain process: paths move under a folder, and listeners to loopback.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ration_tests::{Http, Process, free_address, program, project_volume, ration_binary};
use serde_json::Value;
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::json::{items, named, text};

pub struct Pod {
    pub process: Process,
    pub spec: Value,
    /// By the port's number in the pod.
    ports: BTreeMap<String, SocketAddr>,
    root: TempDir,
}

impl Pod {
    /// Has the server admit a pod of the Deployment, and runs it until it is ready. `services` stands in for DNS.
    pub fn start(cluster: &Cluster, deployment: &str, services: &[(&str, SocketAddr)]) -> Self {
        let spec = cluster.create(&cluster.pod_of(deployment)).unwrap()["spec"].take();
        let (container, root) = (&spec["containers"][0], TempDir::new().unwrap());
        mount(cluster, &spec, root.path());

        let mut ports = BTreeMap::new();
        let mut moved = |port: &str| *ports.entry(port.to_owned()).or_insert_with(free_address);
        let mut env = Vec::new();
        for variable in items(&container["env"]) {
            let (name, reference) = (text(&variable["name"]), &variable["valueFrom"]["secretKeyRef"]);
            let value = match variable["value"].as_str() {
                None => secret(cluster, &reference["name"], &reference["key"]),
                Some(_) if name.ends_with("HOST") => "127.0.0.1".into(),
                Some(port) if name.ends_with("PORT") => moved(port).port().to_string(),
                Some(path) if path.starts_with('/') => under(root.path(), path).display().to_string(),
                Some(value) => value.into(),
            };
            let service = services.iter().find(|(name, _)| *name == value);
            env.push((name, service.map_or(value, |(_, address)| address.to_string())));
        }

        let mut words: Vec<String> =
            ["command", "args"].iter().flat_map(|part| items(&container[part])).map(|word| text(word).into()).collect();
        let binary = match words.remove(0).as_str() {
            path @ "/bin/ration" => {
                let copy = under(root.path(), path);
                fs::create_dir(copy.parent().unwrap()).unwrap();
                // A copy made here would be busy in any child that another test forks meanwhile.
                cluster.shell.run(&format!("cp {} {}", ration_binary().display(), copy.display()));
                copy
            }
            redis => {
                words.extend(["--bind".into(), "127.0.0.1".into(), "--port".into(), moved("6379").port().to_string()]);
                program(redis)
            }
        };
        fs::set_permissions(root.path(), Permissions::from_mode(0o755)).unwrap();

        let mut command = Process::command(program("setpriv"), None);
        if root.path().metadata().unwrap().uid() == 0 {
            let [user, group] = ["runAsUser", "runAsGroup"].map(|id| spec["securityContext"][id].to_string());
            command.args(["--reuid", &user, "--regid", &group, "--clear-groups", "--bounding-set", "-all"]);
        }
        command.args(["--no-new-privs", "--pdeathsig", "KILL"]).arg(binary).args(words);
        command.envs(env).current_dir(root.path());
        let mut pod = Self { process: Process::spawn(deployment, command), spec: spec.clone(), ports, root };
        for kind in ["startupProbe", "readinessProbe", "livenessProbe"] {
            if !container[kind].is_null() {
                pod.process.wait_until_ready(|| probe(container, &pod.ports, kind));
            }
        }
        assert_ne!(pod.process.status("Uid"), 0);
        pod
    }

    pub fn container(&self) -> &Value {
        &self.spec["containers"][0]
    }

    pub fn port(&self, number: u16) -> SocketAddr {
        self.ports[&number.to_string()]
    }

    pub fn passes(&self, kind: &str) -> bool {
        probe(self.container(), &self.ports, kind)
    }

    pub fn stats(&self) -> Value {
        Http::get(self.port(6070), "/stats").send().json()
    }

    /// Brings the mounted files up to date.
    pub fn sync(&self, cluster: &Cluster) {
        mount(cluster, &self.spec, self.root.path());
    }
}

fn probe(container: &Value, ports: &BTreeMap<String, SocketAddr>, kind: &str) -> bool {
    let address =
        |action: &Value| ports[&named(&container["ports"], text(&action["port"]))["containerPort"].to_string()];
    match &container[kind]["httpGet"] {
        Value::Null => TcpStream::connect(address(&container[kind]["tcpSocket"])).is_ok(),
        get => Http::get(address(get), text(&get["path"])).try_send().is_ok_and(|reply| reply.status == 200),
    }
}

fn under(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}

fn secret(cluster: &Cluster, name: &Value, key: &Value) -> String {
    let secret = cluster.get(&format!("secret/{}", text(name)));
    String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][text(key)])).unwrap()).unwrap()
}

fn mount(cluster: &Cluster, spec: &Value, root: &Path) {
    for mount in items(&spec["containers"][0]["volumeMounts"]) {
        assert!(mount["subPath"].is_null(), "a kubelet never updates {mount}");
        let volume = named(&spec["volumes"], text(&mount["name"]));
        let mut files = Vec::<(String, String)>::new();
        if let Some(name) = volume["configMap"]["name"].as_str() {
            let data = cluster.get(&format!("configmap/{name}"))["data"].take();
            files.extend(data.as_object().into_iter().flatten().map(|(name, file)| (name.clone(), text(file).into())));
        }
        for source in items(&volume["projected"]["sources"]).iter().map(|source| &source["secret"]) {
            let file = |item: &Value| (text(&item["path"]).into(), secret(cluster, &source["name"], &item["key"]));
            files.extend(items(&source["items"]).iter().map(file));
        }
        project_volume(&under(root, text(&mount["mountPath"])), &files);
    }
}
