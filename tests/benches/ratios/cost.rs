//! CPU per decision, server plus Redis: in interleaved rounds where a target depends on it, and otherwise briefly.

use std::collections::BTreeMap;
use std::time::Duration;

use ration_tests::Signal;
use ration_tests::load::Keys;

use crate::cpu::CpuMeter;
use crate::driver::{self, Driver, Interface, Session};
use crate::report::{Report, Target, median};
use crate::rig::{Rig, Server, Subject, scraping};
use crate::scenarios::{BARE, COSTS};

const FEW_KEYS: u32 = 1000;
const BRIEF_ROUNDS: u32 = 3;
const BRIEF_SAMPLE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Cost {
    pub group: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub server: Server,
    pub config: fn(&Rig) -> String,
    pub interface: Interface,
    /// To each replica, for gRPC.
    pub connections: usize,
    /// The text of a call's descriptor with this index.
    pub descriptor: fn(usize) -> String,
    pub descriptors: usize,
    pub traffic: Traffic,
    pub ratio: Ratio,
    pub target: Target,
    /// For the percentage of decisions that wait for Redis.
    pub waited: Target,
}

#[derive(Clone, Copy)]
pub enum Traffic {
    /// Every key has its counter before the first sample.
    Uniform(u32),
    Zipf(u32),
    AlwaysNew,
}

#[derive(Clone, Copy)]
pub enum Ratio {
    /// As a multiple of the scenario named.
    To(&'static str),
    /// What each descriptor adds to the one-descriptor scenario named, as a multiple of bare tonic.
    EachDescriptorBeyond(&'static str),
}

#[derive(Clone, Copy, Default)]
struct Sample {
    micros: f64,
    redis_micros: f64,
    per_second: f64,
    percent_waited: f64,
    percent_denied: f64,
    outage_decisions: u64,
}

type Round = BTreeMap<&'static str, Sample>;

pub fn measure(rig: &Rig, report: &mut Report) {
    let selected = COSTS.iter().filter(|cost| rig.options.selects(cost.group, cost.name));
    let (weighty, brief): (Vec<&Cost>, Vec<&Cost>) = selected.partition(|cost| cost.bears_on_a_target());
    let needed = |cost: &&Cost| weighty.iter().any(|one| [one.name, one.baseline(), BARE.name].contains(&cost.name));
    let mut runs: Vec<_> = COSTS.iter().filter(needed).map(|cost| (cost, cost.keys(rig), None)).collect();

    let mut rounds = Vec::new();
    for number in (1..=rig.options.rounds).take_while(|_| !weighty.is_empty()) {
        let round: Round =
            runs.iter_mut().map(|(cost, keys, kept)| (cost.name, cost.take_turn(rig, keys, kept))).collect();
        let figures: Vec<_> = round.iter().map(|(name, sample)| format!("{name} {:.2}", sample.micros)).collect();
        eprintln!("round {number}, µs: {}", figures.join(", "));
        rounds.push(round);
    }
    runs.into_iter().for_each(|(cost, ..)| cost.report(&rounds, report));
    brief.iter().for_each(|cost| cost.report(&cost.measure_briefly(rig), report));
}

impl Cost {
    fn baseline(&self) -> &'static str {
        let (Ratio::To(name) | Ratio::EachDescriptorBeyond(name)) = self.ratio;
        name
    }

    fn bears_on_a_target(&self) -> bool {
        COSTS
            .iter()
            .any(|cost| !matches!(cost.target, Target::None) && [cost.name, cost.baseline()].contains(&self.name))
    }

    fn keys(&self, rig: &Rig) -> Keys {
        match self.traffic {
            Traffic::Uniform(keys @ ..=FEW_KEYS) => Keys::uniform(keys),
            Traffic::Uniform(keys) => Keys::uniform(rig.many(keys)),
            Traffic::Zipf(keys) => Keys::zipf(rig.many(keys)),
            Traffic::AlwaysNew => Keys::always_new(),
        }
    }

    fn start(&self, rig: &Rig, keys: Keys) -> (Subject, Driver) {
        let (subject, driver) = driver::start(rig, self, keys);
        if let Traffic::Uniform(keys) = self.traffic
            && keys > FEW_KEYS
        {
            subject.fill(rig.many(keys));
        }
        (subject, driver)
    }

    /// A server whose keys all exist is the same after any run, so it is kept. Others would grow from round to round.
    fn take_turn(&self, rig: &Rig, keys: &Keys, kept: &mut Option<(Subject, Driver)>) -> Sample {
        let warm_up = match kept {
            None => rig.options.warm_up,
            Some((subject, _)) if subject.redis().is_empty() => rig.options.warm_up / 20,
            // It has to take the leases again that it gave back while idle, for every descriptor's keys.
            Some(_) if self.interface == Interface::Rls && self.descriptors > 1 => rig.options.warm_up,
            Some(_) => rig.options.warm_up / 4,
        };
        let (mut subject, mut driver) = kept.take().unwrap_or_else(|| self.start(rig, keys.clone()));
        self.signal_if_in_memory(&mut subject, Signal::Continue);
        let sample = sample(&subject, &mut warm(&subject, &mut driver, warm_up), rig.options.seconds);
        self.signal_if_in_memory(&mut subject, Signal::Stop);
        *kept = matches!(self.traffic, Traffic::Uniform(_)).then_some((subject, driver));
        sample
    }

    /// Keeps its sweeps out of others' samples. A replica with Redis would take the pause for an outage.
    fn signal_if_in_memory(&self, subject: &mut Subject, signal: Signal) {
        if let (Server::InMemory, Subject::Ration(fleet, _)) = (self.server, subject) {
            fleet[0].signal(signal);
        }
    }

    /// The server lives only for its own samples. Bare tonic, reached in the same way, is sampled before and after.
    fn measure_briefly(&self, rig: &Rig) -> Vec<Round> {
        let (warm_up, length) = (rig.options.warm_up / 4, rig.options.seconds.min(BRIEF_SAMPLE));
        let interface = if self.interface == Interface::Envoy { self.interface } else { BARE.interface };
        let (bare, mut driver) = Self { interface, connections: self.connections, ..BARE }.start(rig, BARE.keys(rig));
        let mut session = warm(&bare, &mut driver, warm_up / 5);
        let before = sample(&bare, &mut session, length / 2);
        let samples: Vec<_> = {
            let (subject, mut driver) = self.start(rig, self.keys(rig));
            let mut session = warm(&subject, &mut driver, warm_up);
            (0..rig.options.rounds.min(BRIEF_ROUNDS)).map(|_| sample(&subject, &mut session, length)).collect()
        };
        let after = sample(&bare, &mut session, length / 2);
        let (micros, per_second) = (before.micros.midpoint(after.micros), before.per_second.midpoint(after.per_second));
        let bare = Sample { micros, per_second, ..Sample::default() };
        samples.into_iter().map(|own| Round::from([(self.name, own), (BARE.name, bare)])).collect()
    }

    fn report(&self, rounds: &[Round], report: &mut Report) {
        let of = |name: &str, read: fn(&Sample) -> f64| median(rounds.iter().map(|round| read(&round[name])));
        let figure = |read| of(self.name, read);
        report.heading(self.name, self.about);
        let mut note = format!("Redis {:.2}; {:.0} a second", figure(|s| s.redis_micros), figure(|s| s.per_second));
        if figure(|s| s.percent_denied) > 0.0 {
            note += &format!("; {:.0}% denied", figure(|s| s.percent_denied));
        }
        report.row("CPU µs per decision", figure(|s| s.micros), Target::None, &note);
        if self.server == Server::Bare {
            return;
        }
        let times_bare = median(rounds.iter().map(|round| round[self.name].micros / round[BARE.name].micros));
        report.times_bare.push((self.name, times_bare));

        let ratios = rounds.iter().map(|round| {
            let [own, baseline, bare] = [self.name, self.baseline(), BARE.name].map(|name| round[name].micros);
            match self.ratio {
                Ratio::To(_) => own / baseline,
                Ratio::EachDescriptorBeyond(_) => (own - baseline) / (self.descriptors - 1) as f64 / bare,
            }
        });
        let what = match self.ratio {
            Ratio::To(name) => format!("times {name}"),
            Ratio::EachDescriptorBeyond(_) => "each further descriptor, times bare".into(),
        };
        let [least, most] = [f64::min, f64::max].map(|pick| ratios.clone().reduce(pick).unwrap());
        let note = format!("{least:.2} to {most:.2}; {} {:.2} µs", self.baseline(), of(self.baseline(), |s| s.micros));
        report.row(&what, median(ratios), self.target, &note);
        if self.interface == Interface::Envoy {
            let ratio = figure(|s| s.per_second) / of(BARE.name, |s| s.per_second);
            report.row("requests a second, times bare", ratio, Target::None, "");
        }
        if self.server != Server::InMemory {
            let outage: u64 = rounds.iter().map(|round| round[self.name].outage_decisions).sum();
            let note = if outage > 0 { format!("{outage} decided as in an outage") } else { String::new() };
            report.row("% of decisions that waited", figure(|s| s.percent_waited), self.waited, &note);
        }
    }
}

fn warm<'a>(subject: &Subject, driver: &'a mut Driver, duration: Duration) -> Session<'a> {
    let mut session = driver.connect();
    scraping(subject.fleet(), || session.run(duration));
    session
}

fn sample(subject: &Subject, session: &mut Session<'_>, duration: Duration) -> Sample {
    let [waited, outage] = ["waited", "outage_decisions"].map(|name| subject.stat(name));
    let servers: Vec<_> = subject.processes().into_iter().map(CpuMeter::start).collect();
    let redis: Vec<_> = subject.redis().iter().map(|redis| CpuMeter::start(redis)).collect();
    let done = scraping(subject.fleet(), || session.run(duration));
    let [server_micros, redis_micros] = [servers, redis]
        .map(|meters| meters.iter().map(CpuMeter::used).sum::<Duration>().as_secs_f64() * 1e6 / done.decisions);
    assert!(subject.fleet().iter().all(|ration| ration.stat("counters") > 0), "the calls match no rule");
    Sample {
        micros: server_micros + redis_micros,
        redis_micros,
        per_second: done.decisions / done.elapsed.as_secs_f64(),
        percent_waited: (subject.stat("waited") - waited) as f64 * 100.0 / done.decisions,
        percent_denied: done.denied * 100.0 / done.decisions,
        outage_decisions: subject.stat("outage_decisions") - outage,
    }
}
