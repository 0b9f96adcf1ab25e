//! Writes the settings page of the manual from the flags themselves.

use std::fmt::Write;

use clap::{Arg, CommandFactory};

use crate::cli::Cli;

const INTRODUCTION: &str = "# Settings

Each setting is a flag, which falls back to an environment variable. `ration --help` prints the same list.

A `BOOL` flag alone means true; `--flag=false` turns it off. Times look like `250ms`, `10s` or `1h30m`, and sizes like
`512MiB`. A value that cannot be read stops the start. Rules are not settings: see [Rules](config.md).
";

fn row(arg: &Arg) -> Option<String> {
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{text}`") };
    let variable = arg.get_env().map(|name| name.to_string_lossy()).unwrap_or_default();
    let default = arg.get_default_values().first().map(|value| value.to_string_lossy()).unwrap_or_default();
    let meaning = arg.get_long_help().or(arg.get_help())?.to_string().replace('|', "\\|").replace('\n', " ");
    let choices: Vec<_> = arg.get_possible_values().iter().map(|choice| code(choice.get_name())).collect();
    let is_open = choices.is_empty() || arg.is_hide_possible_values_set();
    let choices = if is_open { String::new() } else { format!(". One of {}", choices.join(", ")) };
    Some(format!("| `--{}` | {} | {} | {meaning}{choices} |", arg.get_long()?, code(&variable), code(&default)))
}

fn page() -> String {
    let (command, mut page) = (Cli::command(), INTRODUCTION.to_owned());
    let shown: Vec<&Arg> = command.get_arguments().filter(|arg| !arg.is_hide_set()).collect();
    for section in shown.chunk_by(|a, b| a.get_help_heading() == b.get_help_heading()) {
        let heading = section[0].get_help_heading().expect("every setting has a heading");
        writeln!(page, "\n## {heading}\n\n| Flag | Variable | Default | Meaning |\n|---|---|---|---|").unwrap();
        section
            .iter()
            .for_each(|arg| writeln!(page, "{}", row(arg).expect("every setting has a flag and help")).unwrap());
    }
    page
}

#[test]
fn the_manuals_settings_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/settings.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run this test again with UPDATE_DOCS=1");
}
