//! Prints each figure beside its target.

use std::process::ExitCode;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is only reported.
    None,
}

#[derive(Default)]
pub struct Report {
    missed: u32,
    /// Each scenario's CPU per decision, as a multiple of bare tonic's.
    pub times_bare: Vec<(&'static str, f64)>,
}

impl Report {
    pub fn heading(&self, name: &str, about: &str) {
        println!("\n{name}: {about}");
    }

    pub fn row(&mut self, what: &str, figure: f64, target: Target, note: &str) {
        let (met, target) = match target {
            Target::AtMost(most) => (figure <= most, format!("<= {most}")),
            Target::AtLeast(least) => (figure >= least, format!(">= {least}")),
            Target::None => (true, String::new()),
        };
        self.missed += u32::from(!met);
        let (decimals, verdict) = (if figure.fract() == 0.0 { 0 } else { 2 }, if met { "" } else { "MISSED" });
        println!("{}", format!("  {what:<46}{figure:>9.decimals$}  {target:<9}{verdict:<8}{note}").trim_end());
    }

    pub fn finish(&mut self) -> ExitCode {
        self.times_bare.sort_by(|(_, one), (_, other)| other.total_cmp(one));
        if !self.times_bare.is_empty() {
            self.heading("ranking", "CPU per decision as a multiple of bare tonic's, worst first");
        }
        self.times_bare.iter().for_each(|(name, ratio)| println!("  {name:<46}{ratio:>9.2}"));
        println!("\nTargets missed: {}", self.missed);
        ExitCode::from(u8::from(self.missed > 0))
    }
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}
