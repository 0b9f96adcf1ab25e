//! Child processes that log to a file and never outlive the test.

use std::ffi::OsStr;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::{env, fs, io, thread};

use tempfile::NamedTempFile;

use crate::eventually;

const LOG_LINES_SHOWN: usize = 40;

/// Finds a program among those that the scripts in `.ci` install, or else on the `PATH`.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    find(name)
        .unwrap_or_else(|| panic!("`{name}` is missing: run `.ci/test` or `.ci/long`, which install what they use"))
}

fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = tools().map(|tools| tools.join("bin")).into_iter().chain(env::split_paths(&path));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// The same folder as in `.ci/install.sh`.
fn tools() -> Option<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
    set("RATION_TOOLS").or_else(|| Some(cache?.join("ration-tools")))
}

#[derive(Clone, Copy, Debug)]
pub enum Signal {
    Terminate,
    Interrupt,
    HangUp,
    Stop,
    Continue,
}

pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// A command with an empty environment, which on Linux dies even if the test is killed.
    /// `cores` is a list for `taskset`, such as `0` or `0-3`.
    pub fn command(program: impl AsRef<OsStr>, cores: Option<&str>) -> Command {
        let mut words = Vec::new();
        if let Some(setpriv) = find("setpriv") {
            words.extend([setpriv.into_os_string(), "--pdeathsig".into(), "KILL".into()]);
        }
        if let Some(cores) = cores {
            words.extend([self::program("taskset").into_os_string(), "-c".into(), cores.into()]);
        }
        words.push(program.as_ref().into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).env_clear();
        command
    }

    pub fn spawn(name: impl Into<String>, mut command: Command) -> Self {
        let (name, log) = (name.into(), NamedTempFile::new().unwrap());
        let output = || log.as_file().try_clone().unwrap();
        command.stdin(Stdio::null()).stdout(output()).stderr(output());
        let child = spawn_from_lasting_thread(command).unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name, child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// All that it has written to stdout and stderr.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        eventually(&format!("{} logs {text:?}", self.name), || self.log().contains(text));
    }

    /// Polls until `ready`, failing at once if the process exits.
    #[track_caller]
    pub fn wait_until_ready(&mut self, mut ready: impl FnMut() -> bool) {
        eventually(&format!("{} is ready", self.name), || {
            assert!(self.is_running(), "{} exited at start", self.name);
            ready()
        });
    }

    #[track_caller]
    pub fn wait_until_listening(&mut self, address: SocketAddr) {
        self.wait_until_ready(|| TcpStream::connect(address).is_ok());
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn signal(&mut self, signal: Signal) {
        // Once it is reaped, its id may belong to a stranger.
        assert!(self.is_running(), "{} has already exited", self.name);
        let name = match signal {
            Signal::Terminate => "TERM",
            Signal::Interrupt => "INT",
            Signal::HangUp => "HUP",
            Signal::Stop => "STOP",
            Signal::Continue => "CONT",
        };
        let sent = Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.id())).status();
        assert!(sent.unwrap().success(), "cannot signal {}", self.name);
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually(&format!("{} exits", self.name), || !self.is_running());
        self.child.wait().unwrap()
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::Terminate);
        self.wait_for_exit()
    }

    /// Sends SIGKILL and waits for the exit.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn resident_bytes(&self) -> u64 {
        self.status("VmRSS") * 1024
    }

    /// The most memory that it has ever had resident.
    pub fn peak_bytes(&self) -> u64 {
        self.status("VmHWM") * 1024
    }

    pub fn open_files(&self) -> usize {
        fs::read_dir(self.proc_folder().join("fd")).unwrap().count()
    }

    /// The first number of a line in the kernel's status of the process.
    pub fn status(&self, field: &str) -> u64 {
        let status = fs::read_to_string(self.proc_folder().join("status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        line.expect("a running process").split_whitespace().next().unwrap().parse().unwrap()
    }

    /// Linux only, like the figures that are read from it.
    pub fn proc_folder(&self) -> PathBuf {
        Path::new("/proc").join(self.id().to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "---- log of {} ----\n{}",
                self.name,
                lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
            );
        }
    }
}

/// The parent-death signal fires when the *thread* that forked ends, so one thread forks them all.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Job = (Command, mpsc::Sender<io::Result<Child>>);
    static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (jobs, queue) = mpsc::channel::<Job>();
        thread::spawn(move || queue.into_iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn()))));
        jobs
    });
    let (reply, child) = mpsc::channel();
    JOBS.send((command, reply)).unwrap();
    child.recv().unwrap()
}

/// Lets a type with a `process` field be signalled, killed and read like the [`Process`] it is.
macro_rules! is_a_process {
    ($type:ty) => {
        impl std::ops::Deref for $type {
            type Target = $crate::Process;

            fn deref(&self) -> &Self::Target {
                &self.process
            }
        }

        impl std::ops::DerefMut for $type {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.process
            }
        }
    };
}
pub(crate) use is_a_process;
