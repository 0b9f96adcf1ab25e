//! Calls that miss Envoy's deadline while a replica with a million keys does its heaviest upkeep.

use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ration_tests::load::{Keys, Load, Outcome, Tally};

use crate::configs::{ROOM, roomy, roomy_with};
use crate::report::Report;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::rig::{Rig, Subject, scraping};
use crate::scale::reload;

const DEADLINE: Duration = Duration::from_millis(20);
const RATE: f64 = 10_000.0;
const BUSY_KEYS: u32 = 1000;
/// The reload has this long before the window turns.
const BEFORE_TURN: Duration = Duration::from_secs(3);
/// The run lasts this long after the turn, and longer by the time that the sweep needs for its counters.
const AFTER_TURN: Duration = Duration::from_secs(4);
const SWEEP_OF_ONE: Duration = Duration::from_micros(5);

pub fn measure(rig: &Rig, report: &mut Report) {
    let keys = rig.many(1_000_000);
    // A trial with a tenth of the keys tells how long the window must last, with half as much again to spare.
    let filling = rig.ration(&roomy(), true).fill(keys / 10) * 15;
    let (seconds, turn) = window_lasting(filling + rig.options.warm_up / 2 + BEFORE_TURN);
    let config = roomy_with(&format!("unit_multiplier: {seconds}")).replace("hour", "second");
    let length = BEFORE_TURN + AFTER_TURN + SWEEP_OF_ONE * keys;

    let subject = rig.ration(&config, true);
    subject.fill(keys);
    let warm_up = (turn - BEFORE_TURN).duration_since(SystemTime::now()).unwrap_or_default();
    subject.run(&mut paced(&subject), warm_up);
    let [held, outage] = ["counters", "outage_decisions"].map(|name| subject.stat(name));
    let (own, reloaded) = thread::scope(|scope| {
        let reloading = scope.spawn(|| {
            reload(&subject, &config.replace(&ROOM.to_string(), &(ROOM + 1).to_string()), ROOM + 1);
            SystemTime::now()
        });
        (in_a_hurry(&subject, length), reloading.join().unwrap())
    });
    let (left, outage) = (subject.stat("counters"), subject.stat("outage_decisions") - outage);
    drop(subject);

    let bare = rig.bare();
    bare.run(&mut paced(&bare), rig.options.warm_up / 20);
    let bare = in_a_hurry(&bare, length);

    // Without these two, the run did not see what it is meant to.
    let held = if reloaded < turn { held } else { 0 };
    let note = format!("a window of {seconds} s");
    report.row("counters held from the reload to the turn", held as f64, AtLeast(keys.into()), &note);
    report.row("counters left by the sweep", left as f64, AtMost((BUSY_KEYS + 1).into()), "");

    let swept_from = turn + Duration::from_secs(1);
    for (what, tally) in [
        ("late calls, reload", &own.during(..turn)),
        ("late calls, the second after the turn", &own.during(turn..swept_from)),
        ("late calls, sweep", &own.during(swept_from..)),
        ("late calls, bare", &bare),
    ] {
        let slowest = tally.calls.iter().map(|call| call.latency).max().unwrap_or_default();
        report.row(what, late(tally), Target::None, &format!("of {}; slowest {slowest:.1?}", tally.calls.len()));
    }
    let note = format!("{outage} decided as in an outage");
    report.row("calls over 20 ms, beyond bare's", (late(&own) - late(&bare)).max(0.0), AtMost(0.0), &note);
}

/// Windows start at multiples of their length. This picks the length whose present window ends soonest after
/// `needed`, so that no time goes on waiting for one to start. Returns it in seconds, and that end.
fn window_lasting(needed: Duration) -> (u64, SystemTime) {
    let (now, needed) = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs(), needed.as_secs() + 2);
    let ends = (needed..needed * 2 + 20).map(|seconds| ((now / seconds + 1) * seconds, seconds));
    let (end, seconds) = ends.filter(|(end, _)| *end >= now + needed).min().expect("a window that lasts");
    (seconds, UNIX_EPOCH + Duration::from_secs(end))
}

/// It does not spin, because Redis may need the generator's core to expire its keys.
fn paced(subject: &Subject) -> Load {
    Load { rate: Some(RATE), ..subject.load(Keys::uniform(BUSY_KEYS)) }
}

fn in_a_hurry(subject: &Subject, duration: Duration) -> Tally {
    scraping(subject.fleet(), || Load { timeout: DEADLINE, duration, ..paced(subject) }.run())
}

/// A call that the server gave up on has missed the deadline too.
fn late(tally: &Tally) -> f64 {
    tally.calls.iter().filter(|call| call.latency > DEADLINE || call.outcome == Outcome::Failed).count() as f64
}
