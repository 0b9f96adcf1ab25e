//! CPU time as the scheduler counts it, in nanoseconds rather than in ticks.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ration_tests::Process;

pub struct CpuMeter {
    threads: PathBuf,
    at_start: HashMap<PathBuf, u64>,
}

impl CpuMeter {
    pub fn start(process: &Process) -> Self {
        Self::of(process.proc_folder().join("task"))
    }

    pub fn of_this_process() -> Self {
        Self::of("/proc/self/task".into())
    }

    fn of(threads: PathBuf) -> Self {
        let meter = Self { threads, at_start: HashMap::new() };
        Self { at_start: meter.by_thread().collect(), ..meter }
    }

    /// Compares thread by thread, so that one which ends takes no earlier time with it.
    pub fn used(&self) -> Duration {
        let since_start = |(thread, nanos)| nanos - self.at_start.get(&thread).unwrap_or(&0);
        Duration::from_nanos(self.by_thread().map(since_start).sum())
    }

    fn by_thread(&self) -> impl Iterator<Item = (PathBuf, u64)> {
        fs::read_dir(&self.threads).expect("a running process").filter_map(|thread| {
            let thread = thread.ok()?.path();
            let nanos = fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse().ok()?;
            Some((thread, nanos))
        })
    }
}
