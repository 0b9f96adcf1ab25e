//! Holds lines for the thread that writes them, so that a reader that stalls holds up nothing else.

use std::io::Write;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const MAX_BYTES: usize = 4 << 20;

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    waiting: Vec<u8>,
    is_writing: bool,
    dropped: u64,
}

impl Queue {
    pub const fn new() -> Self {
        Self {
            state: Mutex::new(State { waiting: Vec::new(), is_writing: false, dropped: 0 }),
            changed: Condvar::new(),
        }
    }

    pub fn push(&self, line: &str) {
        let mut state = self.state.lock();
        if state.waiting.len() + line.len() > MAX_BYTES {
            state.dropped += 1;
        } else {
            state.waiting.extend_from_slice(line.as_bytes());
            self.changed.notify_all();
        }
    }

    pub fn dropped(&self) -> u64 {
        self.state.lock().dropped
    }

    /// Waits for lines, and writes all that there are.
    pub fn write_to(&self, output: &mut impl Write) {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting.is_empty());
        let lines = std::mem::take(&mut state.waiting);
        state.is_writing = true;
        drop(state);
        // There is nowhere to report that the log is broken.
        let _ = output.write_all(&lines);
        self.state.lock().is_writing = false;
        self.changed.notify_all();
    }

    pub fn wait_until_written(&self, limit: Duration) {
        let is_busy = |state: &mut State| state.is_writing || !state.waiting.is_empty();
        self.changed.wait_while_for(&mut self.state.lock(), is_busy, limit);
    }
}
