//! Reads settings' values, in the spellings that envoyproxy/ratelimit accepts and a few more.

use std::time::Duration;

use bytesize::ByteSize;

/// Lets a derived argument say `switch(default)`.
pub trait Switch {
    /// Makes the argument `--name`, `--name=false`, or its variable set to either.
    fn switch(self, default: impl Into<Option<bool>>) -> Self;
}

impl Switch for clap::Arg {
    fn switch(self, default: impl Into<Option<bool>>) -> Self {
        self.action(clap::ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .required(false)
            .default_value(default.into().map(|on| if on { "true" } else { "false" }))
            .default_missing_value("true")
            .value_name("BOOL")
            .hide_possible_values(true)
            .value_parser(clap::builder::BoolishValueParser::new())
    }
}

/// Manifests often set a variable to nothing to leave it out.
pub fn given(setting: &Option<String>) -> Option<&str> {
    setting.as_deref().filter(|text| !text.is_empty())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write a duration such as 250ms, 10s or 1h30m"))
}

pub fn bytes(text: &str) -> Result<usize, String> {
    let size = text.parse().ok().and_then(|ByteSize(size)| usize::try_from(size).ok());
    // The library saturates a size that overflows.
    size.filter(|size| (1..usize::MAX).contains(size)).ok_or_else(|| "write a size such as 512MiB or 2GiB".to_owned())
}

pub fn header_name(text: &str) -> Result<String, http::header::InvalidHeaderName> {
    http::HeaderName::try_from(text).map(|_| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes_are_read_as_people_write_them() {
        for (text, millis) in [("0", 0), ("150000us", 150), ("1h30m", 5_400_000), ("1.5s", 1500)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for (text, size) in [("4096", 4096), ("512MiB", 512 << 20), ("2Gi", 2 << 30), ("10 MB", 10_000_000)] {
            assert_eq!(bytes(text), Ok(size), "{text}");
        }
        assert!(
            duration("10").is_err() && ["lots", "0", "99999999999999999999GiB"].iter().all(|text| bytes(text).is_err())
        );
    }
}
