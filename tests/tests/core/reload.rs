//! Loading the config at start and following its edits.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ration_tests::{
    Ration, Verdict, clear_of_the_hour, fixed_window, in_both_stores, per_user, project_volume, request_of, run_ration,
    weighted, within,
};
use tempfile::TempDir;

const PROMISED: Duration = Duration::from_secs(2);
const BAD_UNIT_ON_LINE_4: &str = "domain: shop\ndescriptors:\n- key: user\n  rate_limit: {unit: hours}\n";

fn limit_of(limit: u64) -> String {
    fixed_window("shop", "user", limit, "hour")
}

fn limit(ration: &Ration) -> Option<u32> {
    let mut answer = ration.decide(&request_of("shop", [weighted("user=al", 0)]));
    answer.statuses.remove(0).current_limit.map(|limit| limit.requests_per_unit)
}

#[track_caller]
fn assert_limit_becomes(ration: &Ration, expected: Option<u32>) {
    within(PROMISED, &format!("the limit is {expected:?}"), || limit(ration) == expected);
}

#[test]
fn an_edit_applies_and_the_count_carries_on() {
    in_both_stores(per_user(2), |ration| {
        assert_eq!(ration.admitted("shop", "user=al", 4), 2);
        ration.write_config(limit_of(5));
        assert_limit_becomes(ration, Some(5));
        assert_eq!(ration.admitted("shop", "user=al", 6), 3);
    });
}

#[test]
fn files_may_come_and_go() {
    let ration = Ration::builder().file("other.yaml", "domain: other").start();
    assert_eq!(limit(&ration), None);
    ration.write_config(limit_of(5));
    assert_limit_becomes(&ration, Some(5));
    fs::remove_file(ration.config.join("limits.yaml")).unwrap();
    assert_limit_becomes(&ration, None);
}

#[test]
fn a_config_map_is_followed_under_default_settings() {
    let root = TempDir::new().unwrap();
    let mount = root.path().join("ratelimit/config");
    let publish = |limit| project_volume(&mount, &[("limits.yaml", limit_of(limit))]);
    publish(1);
    let by_flag = |path: &Path| Ration::builder().args(["--config", path.to_str().unwrap()]).start();
    let by_environment = Ration::builder().env("RUNTIME_ROOT", root.path().display()).start();
    let readers = [by_environment, by_flag(&mount), by_flag(&mount.join("limits.yaml"))];
    for limit in [2, 3] {
        publish(limit.into());
        readers.iter().for_each(|ration| assert_limit_becomes(ration, Some(limit)));
    }
}

#[test]
fn a_bad_edit_is_logged_and_the_old_rules_keep_running() {
    clear_of_the_hour();
    let mut ration = per_user(1).start();
    ration.write_config(BAD_UNIT_ON_LINE_4);
    ration.wait_for_log("hours");
    assert!(ration.log().contains("limits.yaml"));
    ration.wait_until_healthy();
    assert_eq!([(); 2].map(|()| ration.hit("shop", "user=al").allowed()), [true, false]);

    ration.write_config(limit_of(7));
    assert_limit_becomes(&ration, Some(7));
}

#[test]
fn a_bad_config_at_start_exits_naming_the_file_and_line() {
    Ration::builder().config(BAD_UNIT_ON_LINE_4).assert_refused("limits.yaml:4");
}

#[test]
fn validate_checks_a_file_or_folder_without_serving() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("limits.yaml");
    let validate = |path: &Path| run_ration(&["validate", path.to_str().unwrap()]);
    assert!(!validate(&file).status.success(), "the file is missing");

    fs::write(&file, format!("\u{feff}{}", limit_of(5).replace('\n', "\r\n"))).unwrap();
    assert!(validate(&file).status.success() && validate(folder.path()).status.success());

    let is_strictly_valid = || run_ration(&["validate", "--strict", file.to_str().unwrap()]).status.success();
    assert!(is_strictly_valid());
    fs::write(&file, "domain: shop\ndescriptors:\n- {key: user, unit: hour, requests_per_unit: 5}").unwrap();
    assert!(validate(&file).status.success() && !is_strictly_valid(), "the limit's keys are ignored where they stand");

    fs::write(&file, BAD_UNIT_ON_LINE_4).unwrap();
    let refusal = validate(folder.path());
    assert!(!refusal.status.success());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("limits.yaml:4"), "{refusal:?}");
}
