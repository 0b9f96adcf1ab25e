//! The main ratios as an SVG bar chart, in colours that read on light and dark pages.

use crate::report::Report;

const SHOWN: [(&str, &str); 9] = [
    ("busy", "Busy keys"),
    ("denied", "One key, denied"),
    ("descriptors-4", "Four descriptors a call"),
    ("zipf", "Zipf over a million keys"),
    ("new-keys", "Every key new"),
    ("check", "ration.v1"),
    ("check-tls", "ration.v1 over TLS"),
    ("batches", "ration.v1, batches of 100"),
    ("json", "/json"),
];

const INK: &str = "#737d8c";
const BAR: &str = "#3b82f6";
const WIDTH: usize = 640;
const TOP: usize = 56;
const ROW: usize = 26;
const LEFT: f64 = 190.0;
const LONGEST: f64 = 390.0;
const TITLE: &str = "CPU per decision, Redis included, as a multiple of bare tonic's (lower is better)";

/// Scenarios that were not run are left out.
pub fn draw(report: &Report) -> String {
    let ratio = |wanted| report.times_bare.iter().find(|(name, _)| *name == wanted).map(|(_, ratio)| *ratio);
    let bars: Vec<_> = SHOWN.into_iter().filter_map(|(name, label)| Some((label, ratio(name)?))).collect();
    let scale = LONGEST / bars.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
    let (height, bare) = (TOP + bars.len() * ROW + 4, LEFT + scale);

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="{INK}">
<title>{TITLE}</title>
<text x="8" y="18" font-weight="600">{TITLE}</text>
<text x="{bare:.0}" y="{}" text-anchor="middle">bare tonic</text>
<path d="M{bare:.0} {}V{height}" stroke="{INK}" stroke-dasharray="3 3"/>
"#,
        TOP - 12,
        TOP - 6,
    );
    for (row, (label, ratio)) in bars.into_iter().enumerate() {
        let (top, length) = (TOP + row * ROW, ratio * scale);
        let (text, label_end, figure_end) = (top + 13, LEFT - 10.0, WIDTH - 8);
        svg += &format!(
            r#"<text x="{label_end}" y="{text}" text-anchor="end">{label}</text>
<rect x="{LEFT}" y="{top}" width="{length:.1}" height="17" rx="2" fill="{BAR}"/>
<text x="{figure_end}" y="{text}" text-anchor="end" font-weight="600">{ratio:.2}×</text>
"#
        );
    }
    svg + "</svg>\n"
}
