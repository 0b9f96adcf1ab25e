//! When each call is due. Latency counts from then, so a stall shows in every call that it held up.

use std::str::FromStr;
use std::time::{Duration, Instant};
use std::{future, io, thread};

use futures_util::{Stream, StreamExt, stream};
use tokio_stream::wrappers::ReceiverStream;

const MAX_RATE: u32 = 10_000_000;
/// How long after the end a call that is overdue may still be sent.
const OVERTIME: Duration = Duration::from_secs(1);
const QUEUED_TICKS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Rate {
    PerSecond(u32),
    Max,
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse() {
            Ok(rate @ 1..=MAX_RATE) => Ok(Self::PerSecond(rate)),
            _ if text.eq_ignore_ascii_case("max") => Ok(Self::Max),
            _ => Err(format!("give a number from 1 to {MAX_RATE}, or `max`")),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Schedule {
    pub rate: Rate,
    pub duration: Duration,
    pub start: Instant,
}

impl Schedule {
    pub fn due_times(self) -> io::Result<impl Stream<Item = Instant>> {
        let (ticks, last) = match self.rate {
            Rate::Max => (stream::repeat_with(Instant::now).left_stream(), self.duration),
            Rate::PerSecond(_) => (self.ticks()?.right_stream(), self.duration + OVERTIME),
        };
        Ok(ticks.take_while(move |_| future::ready(self.start.elapsed() < last)))
    }

    /// From a thread, because the runtime's timers would add up to a millisecond to every latency.
    fn ticks(self) -> io::Result<ReceiverStream<Instant>> {
        let (sender, receiver) = tokio::sync::mpsc::channel(QUEUED_TICKS);
        thread::Builder::new().spawn(move || {
            (0..self.due_within(self.duration)).try_for_each(|call| {
                let due = self.start + self.time_for(call);
                thread::sleep(due.saturating_duration_since(Instant::now()));
                sender.blocking_send(due)
            })
        })?;
        Ok(ReceiverStream::new(receiver))
    }

    /// How many calls fall due in the first `time` of the run. None do at the rate `max`.
    pub fn due_within(&self, time: Duration) -> u64 {
        let Rate::PerSecond(rate) = self.rate else { return 0 };
        (time.min(self.duration) * rate).as_nanos().div_ceil(1_000_000_000) as u64
    }

    /// The time that the rate gives to this many calls.
    pub fn time_for(&self, calls: u64) -> Duration {
        let Rate::PerSecond(rate) = self.rate else { return Duration::ZERO };
        Duration::from_secs(calls) / rate
    }
}
