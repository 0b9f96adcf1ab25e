mod metrics;
mod statsd;
mod traces;

pub use metrics::Metrics;
pub use statsd::Statsd;
pub use traces::Tracing;

#[derive(Debug, clap::Args)]
pub struct Telemetry {
    #[command(flatten)]
    pub metrics: Metrics,
    #[command(flatten)]
    pub statsd: Statsd,
    #[command(flatten)]
    pub tracing: Tracing,
}

/// A variable that has no flag, because its name is not fixed or is OpenTelemetry's. Empty is unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn ratio(text: &str) -> Result<f64, String> {
    let ratio = text.trim().parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
    ratio.ok_or_else(|| "write a number from 0 to 1".to_owned())
}

type Tags = Vec<(String, String)>;

/// Reads `key:value,key:value`, into the order of the keys.
fn tags(text: &str) -> Result<Tags, String> {
    let tag = |item: &str| {
        let (key, value) = item.split_once(':').filter(|(key, _)| !key.trim().is_empty())?;
        Some((key.trim().to_owned(), value.trim().to_owned()))
    };
    let items = text.split(',').filter(|item| !item.trim().is_empty());
    let tags = items.map(tag).collect::<Option<std::collections::BTreeMap<_, _>>>();
    tags.map(Vec::from_iter).ok_or_else(|| "write tags as key:value,key:value".to_owned())
}
