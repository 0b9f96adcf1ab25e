//! CPU per decision, server plus Redis, in interleaved rounds.

use std::collections::BTreeMap;
use std::time::Duration;

use ration_tests::load::{Keys, Load};

use crate::cpu::CpuMeter;
use crate::report::{Report, Target, median};
use crate::rig::{Rig, Subject, run_for};
use crate::scenarios::{BARE, COSTS};

/// Above this many keys a server is new in every round, see [`Cost::is_small`].
const FEW_KEYS: u32 = 1000;

pub struct Cost {
    pub group: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub server: Server,
    pub config: fn(&Rig) -> String,
    pub descriptors: usize,
    pub traffic: Traffic,
    pub ratio: Ratio,
    pub target: Target,
    /// For the percentage of decisions that wait for Redis.
    pub waited: Target,
}

#[derive(PartialEq)]
pub enum Server {
    Bare,
    InMemory,
    WithRedis,
}

pub enum Traffic {
    /// Every key has its counter before the first sample.
    Uniform(u32),
    Zipf(u32),
    AlwaysNew,
}

pub enum Ratio {
    /// As a multiple of the scenario named.
    To(&'static str),
    /// What each descriptor adds to the one-descriptor scenario named, as a multiple of bare tonic.
    EachDescriptorBeyond(&'static str),
}

#[derive(Clone, Copy)]
struct Sample {
    server_micros: f64,
    redis_micros: f64,
    per_second: f64,
    percent_waited: f64,
    outage_decisions: u64,
}

impl Sample {
    fn micros(&self) -> f64 {
        self.server_micros + self.redis_micros
    }
}

type Round = BTreeMap<&'static str, Sample>;

pub fn measure(rig: &Rig, report: &mut Report) {
    let selected: Vec<_> = COSTS.iter().filter(|cost| rig.options.selects(cost.group, cost.name)).collect();
    let needed = |cost: &&Cost| selected.iter().any(|other| [other.name, other.baseline(), BARE].contains(&cost.name));
    let mut runs: Vec<_> = COSTS.iter().filter(needed).map(|cost| (cost, None)).collect();

    let mut rounds = Vec::new();
    for number in (1..=rig.options.rounds).take_while(|_| !selected.is_empty()) {
        let round: Round = runs.iter_mut().map(|(cost, kept)| (cost.name, cost.sample(rig, kept))).collect();
        let figures: Vec<_> = round.iter().map(|(name, sample)| format!("{name} {:.2}", sample.micros())).collect();
        eprintln!("round {number}, µs: {}", figures.join(", "));
        rounds.push(round);
    }
    runs.iter().for_each(|(cost, _)| cost.report(&rounds, report));
}

impl Cost {
    fn baseline(&self) -> &'static str {
        let (Ratio::To(name) | Ratio::EachDescriptorBeyond(name)) = self.ratio;
        name
    }

    /// A server with few keys is the same after any run, and costs next to nothing while idle, so
    /// it is kept. One with many would grow from round to round, and sweep during others' samples.
    fn is_small(&self) -> bool {
        matches!(self.traffic, Traffic::Uniform(..=FEW_KEYS))
    }

    fn sample(&self, rig: &Rig, kept: &mut Option<(Subject, Load)>) -> Sample {
        // A kept server has only to renew the leases that it gave back while idle.
        let warm_up = if kept.is_some() { rig.options.warm_up / 4 } else { rig.options.warm_up };
        let (subject, mut load) = kept.take().unwrap_or_else(|| self.start(rig));
        run_for(&mut load, warm_up);
        let sample = sample(&subject, &mut load, rig.options.seconds);
        *kept = self.is_small().then_some((subject, load));
        sample
    }

    fn start(&self, rig: &Rig) -> (Subject, Load) {
        let subject = match self.server {
            Server::Bare => rig.bare(),
            _ => rig.ration(&(self.config)(rig), self.server == Server::WithRedis),
        };
        let keys = match self.traffic {
            Traffic::Uniform(keys) if self.is_small() => Keys::uniform(keys),
            Traffic::Uniform(keys) => {
                subject.fill(rig.many(keys));
                Keys::uniform(rig.many(keys))
            }
            Traffic::Zipf(keys) => Keys::zipf(rig.many(keys)),
            Traffic::AlwaysNew => Keys::always_new(),
        };
        let load = subject.load(self.descriptors, keys);
        (subject, load)
    }

    fn report(&self, rounds: &[Round], report: &mut Report) {
        let figure = |read: fn(&Sample) -> f64| median(rounds.iter().map(|round| read(&round[self.name])));
        report.heading(self.name, self.about);
        let note = format!("Redis {:.2}; {:.0} a second", figure(|s| s.redis_micros), figure(|s| s.per_second));
        report.row("CPU µs per decision", figure(Sample::micros), Target::None, &note);
        if self.server == Server::Bare {
            return;
        }

        let ratios = rounds.iter().map(|round| {
            let [own, baseline, bare] = [self.name, self.baseline(), BARE].map(|name| round[name].micros());
            match self.ratio {
                Ratio::To(_) => own / baseline,
                Ratio::EachDescriptorBeyond(_) => (own - baseline) / (self.descriptors - 1) as f64 / bare,
            }
        });
        let what = match self.ratio {
            Ratio::To(name) => format!("times {name}"),
            Ratio::EachDescriptorBeyond(_) => format!("each further descriptor, times {BARE}"),
        };
        let [least, most] = [f64::min, f64::max].map(|pick| ratios.clone().reduce(pick).unwrap());
        report.row(&what, median(ratios), self.target, &format!("{least:.2} to {most:.2}"));
        if self.server == Server::WithRedis {
            let outage: u64 = rounds.iter().map(|round| round[self.name].outage_decisions).sum();
            let note = if outage > 0 { format!("{outage} decided as in an outage") } else { String::new() };
            report.row("% of decisions that waited", figure(|s| s.percent_waited), self.waited, &note);
        }
    }
}

fn sample(subject: &Subject, load: &mut Load, duration: Duration) -> Sample {
    let [waited, outage] = ["waited", "outage_decisions"].map(|name| subject.stat(name));
    let (server, redis) = (CpuMeter::start(subject.process()), subject.redis().map(|redis| CpuMeter::start(redis)));
    let tally = run_for(load, duration);
    let (server, redis) = (server.used(), redis.map_or(Duration::ZERO, |redis| redis.used()));
    let decisions = tally.calls.len() as f64;
    Sample {
        server_micros: server.as_secs_f64() * 1e6 / decisions,
        redis_micros: redis.as_secs_f64() * 1e6 / decisions,
        per_second: decisions / tally.elapsed.as_secs_f64(),
        percent_waited: (subject.stat("waited") - waited) as f64 * 100.0 / decisions,
        outage_decisions: subject.stat("outage_decisions") - outage,
    }
}
