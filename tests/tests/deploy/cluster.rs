//! A real API server and etcd on loopback, with no controllers or nodes.

use ration_tests::{Authority, Process, free_address, program};
use serde_json::{Value, json};

use crate::json::items;
use crate::shell::{CHART, Shell};

pub struct Cluster {
    _server: Process,
    _etcd: Process,
    pub shell: Shell,
}

impl Cluster {
    /// Commands go to `namespace`, which enforces the restricted Pod Security level.
    pub fn start(namespace: &str) -> Self {
        let shell = Shell::new();
        let spawn = |name: &str, args: String| {
            let mut command = Process::command(program(name), None);
            command.args(args.split_whitespace()).current_dir(shell.0.path());
            Process::spawn(name, command)
        };
        let [store, peers, api] = [(); 3].map(|()| free_address());
        let mut etcd = spawn(
            "etcd",
            format!(
                "--data-dir etcd --unsafe-no-fsync --initial-cluster default=http://{peers}
                 --listen-client-urls http://{store} --advertise-client-urls http://{store}
                 --listen-peer-urls http://{peers} --initial-advertise-peer-urls http://{peers}"
            ),
        );
        etcd.wait_until_listening(store);

        Authority::new("cluster").install(shell.0.path(), &["127.0.0.1"]);
        let token = format!("{:x}", fastrand::u128(..));
        shell.write("tokens.csv", &format!("{token},tester,1,system:masters"));
        let config = json!({
            "clusters": [{"name": "test", "cluster": {"server": format!("https://{api}"), "certificate-authority": "ca.crt"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "current-context": "test",
        });
        shell.write("kubeconfig", &config.to_string());
        let mut server = spawn(
            "kube-apiserver",
            format!(
                "--etcd-servers http://{store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {}
                 --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv
                 --service-account-key-file tls.crt --service-account-signing-key-file tls.key
                 --service-account-issuer test --authorization-mode RBAC
                 --service-cluster-ip-range 192.0.2.0/24 --endpoint-reconciler-type none",
                api.port()
            ),
        );
        server.wait_until_listening(api);
        server.wait_until_ready(|| shell.try_run("kubectl get --raw /readyz", "").is_ok());
        shell.run(&format!("kubectl create namespace {namespace}"));
        shell.run(&format!("kubectl label namespace {namespace} pod-security.kubernetes.io/enforce=restricted"));
        Self { _server: server, _etcd: etcd, shell }
    }

    /// Installs the chart as the release `ration`, or upgrades it.
    #[track_caller]
    pub fn install(&self, args: &str) -> String {
        self.shell.run(&format!("helm upgrade --install ration {CHART} {args}"))
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.shell.json(&format!("kubectl get {object} --output json"))
    }

    /// The object as the server has completed it.
    pub fn create(&self, object: &Value) -> Result<Value, String> {
        let created = self.shell.try_run("kubectl create --filename - --output json", &object.to_string())?;
        Ok(serde_json::from_str(&created).unwrap())
    }

    /// What a ReplicaSet would ask the server to create.
    pub fn pod_of(&self, deployment: &str) -> Value {
        let mut pod = self.get(&format!("deployment/{deployment}"))["spec"]["template"].take();
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        pod["metadata"]["generateName"] = json!(format!("{deployment}-"));
        pod
    }

    /// The names of the pods that a map of labels picks.
    pub fn select(&self, labels: &Value) -> Vec<Value> {
        let pods = self.get("pods");
        let matches = |pod: &&Value| {
            labels.as_object().unwrap().iter().all(|(name, value)| pod["metadata"]["labels"][name] == *value)
        };
        items(&pods["items"]).iter().filter(matches).map(|pod| pod["metadata"]["generateName"].clone()).collect()
    }

    /// Lets the server store an operator's kind of object, whatever it holds.
    pub fn define(&self, group: &str, kind: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        });
        self.create(&definition).unwrap();
        self.shell.run(&format!("kubectl wait --for condition=established crd/{plural}.{group}"));
    }

    /// A file with one object, as JSON.
    pub fn parse(&self, path: &str) -> Value {
        self.shell.json(&format!("kubectl patch --local --filename {path} --type merge --patch {{}} --output json"))
    }
}
