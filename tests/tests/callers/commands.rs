//! `ration check`, `ration bench` and `ration completions`.

use std::net::SocketAddr;
use std::thread;
use std::time::Duration;

use ration_tests::{Authority, Signal, clear_of_the_hour, eventually, free_address, per_user, run_ration};
use serde_json::Value;

use crate::v1::left;

/// The exit code, the output and the errors of a command line, which is split at spaces.
fn run(server: SocketAddr, line: &str) -> (i32, String, String) {
    let line = format!("{line} --server {server} --timeout 20s");
    let output = run_ration(&line.split(' ').collect::<Vec<_>>());
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn run_json(server: SocketAddr, line: &str) -> (i32, Value) {
    let (code, output, errors) = run(server, &format!("{line} --json"));
    (code, serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}{errors}")))
}

#[test]
fn check_tells_allowed_denied_wrong_and_failed_apart() {
    clear_of_the_hour();
    let ration = per_user(3).start();
    for (line, code, expected) in [
        ("check shop user=a=b --peek", 0, &["allowed\n  user=a=b: 3 of 3 left\n"][..]),
        (
            "check shop user=al and a=1 b= --cost 2",
            0,
            &["user=al: 1 of 3 left, resets in ", "a=1 b=: no limit applies"],
        ),
        ("check shop user=al --cost 2", 1, &["denied: retry in ", "user=al: over the limit, 1 of 3 left"]),
        ("check shop user=bo --cost 4", 1, &["waiting will not help", "more than the whole limit"]),
        ("check shop user", 2, &["key=value"]),
        ("check shop user=al and", 2, &["each side"]),
        ("check shop user=al --cacert /nowhere/ca.crt", 3, &["/nowhere/ca.crt"]),
        ("bench shop user=al --rate 0", 2, &["`max`"]),
        ("bench shop user=al --duration 2h", 2, &["at most 1h"]),
    ] {
        let (exit, output, errors) = run(ration.grpc, line);
        let shown = if code < 2 { &output } else { &errors };
        assert!(exit == code && expected.iter().all(|text| shown.contains(text)), "{line}: {exit} {output}{errors}");
    }
    let (code, decision) = run_json(ration.grpc, "check shop user=al");
    assert_eq!((code, &decision["verdict"], &decision["statuses"][0]["remaining"]), (0, &"ALLOWED".into(), &0.into()));
}

#[test]
fn a_server_that_is_not_there_is_a_failure() {
    for command in ["check", "bench"] {
        let output = run_ration(&[command, "shop", "user=al", "--server", &free_address().to_string()]);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(3), 0));
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(error.contains("cannot reach") && error.matches("127.0.0.1").count() == 1, "{output:?}");
    }
}

#[test]
fn check_shows_a_client_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [cert, key, ca] =
        Authority::new("ca").install(folder.path(), &["limits"]).map(|path| path.display().to_string());
    let ration = per_user(3).tls(folder.path()).env("GRPC_CLIENT_TLS_CACERT", &ca).start();
    let line = format!("check shop user=al --cacert {ca} --server-name limits");
    assert_eq!(run(ration.grpc, &format!("{line} --cert {cert} --key {key}")).0, 0);
    assert_eq!(run(ration.grpc, &line).0, 3);
}

#[test]
fn bench_accounts_for_every_check() {
    let ration = per_user(5).start();
    for (index, (options, batch)) in
        [("--rate 200", 1), ("--rate 200 --batch 7", 7), ("--rate max", 1)].into_iter().enumerate()
    {
        clear_of_the_hour();
        let (code, result) =
            run_json(ration.grpc, &format!("bench shop user={index}-{{}} --keys 2 --duration 500ms {options}"));
        let count = |name: &str| result[name].as_u64().unwrap();
        let spent: u32 = (0..2).map(|key| 5 - left(&ration, &format!("user={index}-{key}"))).sum();
        assert_eq!((code, count("allowed"), count("failed")), (0, spent.into(), 0), "{result}");
        assert!(spent > 0 && count("allowed") + count("denied") == count("calls") * batch, "{result}");
        assert!(options.contains("max") || count("calls") + count("calls_not_sent") == 100, "{result}");
    }
    let (code, table, warnings) = run(ration.grpc, "bench typo user=al --duration 100ms --envoy");
    assert!(code == 0 && table.contains("\np99.9 "), "{table}");
    assert!(warnings.contains("no limit applies") && !warnings.contains('\r'), "{warnings}");
}

#[test]
fn bench_counts_a_stall_against_every_call_that_it_held_up() {
    let mut ration = per_user(1_000_000).start();
    let server = ration.grpc;
    let bench = thread::spawn(move || run_json(server, "bench shop user=al --rate 100 --duration 4s --concurrency 1"));
    eventually("the load has begun", || left(&ration, "user=al") < 1_000_000);
    ration.signal(Signal::Stop);
    thread::sleep(Duration::from_millis(1500));
    ration.signal(Signal::Continue);
    // Timed from its sending, only one call in 400 would be slow.
    let (_, result) = bench.join().unwrap();
    assert!(result["latency_ms"]["p90"].as_f64().unwrap() > 500.0, "{result}");
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = String::from_utf8(run_ration(&["completions", shell]).stdout).unwrap();
        assert!(["validate", "bench", "peek"].iter().all(|word| script.contains(word)), "{shell}");
    }
}
