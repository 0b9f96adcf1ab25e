//! Runs Helm, kubectl and Compose from the repository's root, apart from the user's own clusters and settings.

use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use ration_tests::{Process, program};
use serde_json::Value;
use tempfile::TempDir;

pub const CHART: &str = "deploy/helm/ration --set image.repository=ration";
pub const EVERYTHING: &str = "--values tests/tests/deploy/everything.yaml";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

pub fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The home folder of the tools.
pub struct Shell(pub TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Its output, or its error. Words are split at spaces.
    pub fn try_run(&self, line: &str, input: &str) -> Result<String, String> {
        let mut words = line.split_whitespace();
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut command = Process::command(program(words.next().unwrap()), None);
        command.args(words).current_dir(repository()).stdin(stdin);
        let output = command.env("HOME", self.0.path()).env("KUBECONFIG", self.path("kubeconfig")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.try_run(line, "").unwrap_or_else(|error| panic!("{line}: {error}"))
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }
}
