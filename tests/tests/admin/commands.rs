//! The `ration` commands, which use the gRPC side of the API.

use ration_tests::{Verdict, eventually_eq, free_address, run_ration};

use crate::{assert_has, command, shop, try_command};

#[test]
fn explain_names_the_rule_offline_and_adds_the_count_on_a_server() {
    let ration = shop().start();
    ration.admitted("shop", "user=al", 5);
    let config = ration.config.to_str().unwrap();
    let offline = run_ration(&["explain", "--config", config, "shop", "user=al", "and", "tenant=a", "user=al"]);
    let offline = String::from_utf8(offline.stdout).unwrap();
    assert_has(&offline, &["limits.yaml:3", "allowed: 3 of 3 left", "one entry too many", "limits.yaml:8"]);

    assert_has(&command(&ration, "explain shop user=al"), &["limits.yaml:3", "denied: over the limit", "3 of 3 until"]);
    for _ in 0..2 {
        assert_has(&command(&ration, "explain shop user=bo --cost 3"), &["allowed: 3 of 3 left"]);
    }
}

#[test]
fn listings_show_callers_text_without_its_control_characters() {
    let ration = shop().start();
    ration.admitted("shop", "user=\x1b[2J", 4);
    ration.hit("shop\x1b", "\x1b=\x1b");
    ration.hit("shop", "\x1b=\x1b");
    for (words, part) in [
        ("top", r"shop user=\u{1b}[2j"),
        ("unmatched", "no rule takes that key"),
        ("counters shop", "shop:user=%1B[2j"),
        ("rules shop", "1 per hour, in mode attack"),
        ("status", "not configured"),
        ("rules --json", r#""requestsPerUnit": 3"#),
    ] {
        let printed = command(&ration, words).to_lowercase();
        assert!(printed.contains(&part.to_lowercase()) && !printed.contains('\x1b'), "{words}:\n{printed}");
    }
}

#[test]
fn status_says_when_the_latest_config_was_refused() {
    let ration = shop().start();
    assert!(!command(&ration, "status").contains("STALE"));
    ration.write_config("domain: shop\ndescriptors: [{key: user, rate_limit: {unit: minit}}]");
    eventually_eq(|| command(&ration, "status").contains("STALE"), true);
}

#[test]
fn overrides_and_modes_end_by_themselves() {
    let ration = shop().start();
    let limit =
        |descriptor| ration.hit("shop", descriptor).statuses[0].current_limit.as_ref().unwrap().requests_per_unit;
    assert_has(&command(&ration, "override set shop user=al --to 0 --for 1h"), &["no Redis"]);
    assert!(!ration.hit("shop", "user=al").allowed());
    command(&ration, "override set shop user=al --to 9 --for 200ms");
    command(&ration, "mode on attack --for 200ms");
    eventually_eq(|| [limit("user=al"), limit("user=bo")], [3, 3]);
    assert_eq!(command(&ration, "override list"), "none\n");
}

#[test]
fn an_override_of_a_bucket_scales_its_burst() {
    let ration = shop().start();
    command(&ration, "override set shop api_key=k --limit burst --to 5 --for 1h");
    assert_eq!(ration.admitted("shop", "api_key=k", 20), 10);
}

#[test]
fn a_mistake_changes_nothing_and_is_named() {
    let ration = shop().start();
    for (words, part) in [
        ("reset shop usr=al", "no limit applies"),
        ("reset shoe user=al", "no domain \"shoe\""),
        ("unlock shop user=al", "no rule with a penalty"),
        ("mode on atack", "[\"attack\"]"),
        ("mode on attack --for 0s", "more than zero"),
        ("override set shop api_key=k --to 5 --for 1h", "b86400 (burst: 1 per day, burst 2), s3600"),
        ("override set shop usr=al --to 5 --for 1h", "no rule matches"),
        ("override clear shop user=al", "no override"),
        (&format!("reset shop user={}", "x".repeat(9000)), "longer than"),
    ] {
        let (code, printed) = try_command(&ration, words);
        assert_eq!(code, 1, "{printed}");
        assert_has(&printed, &[part]);
    }
    assert!(!ration.log().contains("admin change"));
    let unreachable = run_ration(&["status", "--admin", &free_address().to_string()]);
    assert_has(&String::from_utf8(unreachable.stderr).unwrap(), &["cannot reach the admin API", "refused"]);
}
