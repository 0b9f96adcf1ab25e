//! Async work under a blocking test.

use std::sync::LazyLock;
use std::thread;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::AbortHandle;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// Runs `future` on a shared runtime, where the tasks it spawns live on. Safe in an async test too.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    if Handle::try_current().is_err() {
        return RUNTIME.block_on(future);
    }
    thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join().unwrap())
}

/// Runs on the shared runtime until it is dropped.
#[must_use]
pub struct Task(AbortHandle);

impl Task {
    pub fn spawn(future: impl Future<Output: Send> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(future).abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
