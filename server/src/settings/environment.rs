//! Reads the command line, with variables that are set but empty taken as envoyproxy/ratelimit takes them.

use std::any::TypeId;
use std::time::Duration;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, Command, Parser};

/// Empty text is as good as none, except for these: it is a value of its own, or refused.
const EMPTY_IS_READ: [&str; 5] =
    ["RUNTIME_ROOT", "RUNTIME_APPDIRECTORY", "CONFIG_GRPC_XDS_NODE_ID", "CONFIG_TYPE", "REDIS_TYPE"];

/// Like [`Parser::parse`], which exits on an error.
pub fn parse_command<Cli: Parser>() -> Cli {
    let mut command = Cli::command().mut_args(|arg| if is_left_empty(&arg) { arg.env(None) } else { arg });
    let matches = command.try_get_matches_from_mut(std::env::args_os());
    let parsed = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.unwrap_or_else(|error| naming_the_variable(error, &command).exit())
}

fn is_left_empty(arg: &Arg) -> bool {
    let Some(name) = arg.get_env() else { return false };
    let is_empty = std::env::var_os(name).is_some_and(|value| value.is_empty());
    is_empty && is_text(arg) && !EMPTY_IS_READ.iter().any(|&read| name == read)
}

/// An empty switch, number or duration is a mistake, and a default in its place could turn TLS off.
fn is_text(arg: &Arg) -> bool {
    let others = [
        TypeId::of::<bool>(),
        TypeId::of::<u16>(),
        TypeId::of::<u32>(),
        TypeId::of::<u64>(),
        TypeId::of::<usize>(),
        TypeId::of::<f64>(),
        TypeId::of::<Duration>(),
    ];
    !others.into_iter().any(|other| arg.get_value_parser().type_id() == other)
}

/// clap blames the flag, which someone who set only variables has never seen.
fn naming_the_variable(mut error: clap::Error, command: &Command) -> clap::Error {
    let said = |kind| error.get(kind).map(ToString::to_string);
    let variable = said(ContextKind::InvalidArg).and_then(|flag| {
        let name = command.get_arguments().find(|arg| arg.to_string() == flag)?.get_env()?.to_str()?;
        (std::env::var(name).ok()? == said(ContextKind::InvalidValue)?).then(|| name.to_owned())
    });
    if let Some(name) = variable {
        error.insert(ContextKind::InvalidArg, ContextValue::String(name));
    }
    error
}
