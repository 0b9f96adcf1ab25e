//! The cases in `tests/conformance`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, panic};

use ration_proto::rls::rate_limit_response::{Code, DescriptorStatus};
use ration_proto::rls::{RateLimitRequest, RateLimitResponse};
use ration_tests::{Ration, RationBuilder, Redis, Verdict, clear_of_the_hour};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    config: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    invalid: bool,
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    request: RateLimitRequest,
    repeat: Option<u32>,
    expect: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Expected {
    grpc_error: bool,
    overall_code: Code,
    statuses: Vec<DescriptorStatus>,
    headers: Option<BTreeMap<String, String>>,
}

#[test]
fn every_case_passes_in_memory() {
    run_all(false);
}

#[test]
fn every_case_passes_with_redis() {
    run_all(true);
}

fn run_all(with_redis: bool) {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    assert!(!files.is_empty());

    files.retain(|file| {
        println!("{}", file.display());
        let case = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        panic::catch_unwind(|| run(case, with_redis)).is_err()
    });
    assert!(files.is_empty(), "these cases fail: {files:#?}");
}

fn run(case: Case, with_redis: bool) {
    let builder = Ration::builder().env("STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT", false);
    let builder = case.env.iter().fold(builder, |builder, (name, value)| builder.env(name, value));
    let builder = case.config.iter().fold(builder, |builder, (name, text)| builder.file(name, text));
    if case.invalid {
        let log = builder.assert_refused("");
        assert!(case.config.keys().any(|name| log.contains(name)), "the error names no file: {log}");
        return;
    }

    clear_of_the_hour();
    let redis = with_redis.then(Redis::start);
    let ration = redis.iter().fold(builder, RationBuilder::redis).start();
    for (number, step) in (1..).zip(case.steps) {
        let mut answers: Vec<_> =
            (0..step.repeat.unwrap_or(1)).map(|_| ration.client().try_decide(&step.request)).collect();
        match answers.pop().unwrap() {
            Ok(answer) => compare(answer, &step.expect, number),
            Err(status) => assert!(step.expect.grpc_error, "step {number} fails: {status}"),
        }
    }
}

fn compare(mut answer: RateLimitResponse, expected: &Expected, step: u32) {
    for status in &mut answer.statuses {
        assert_eq!(status.duration_until_reset.take().is_some(), status.current_limit.is_some(), "step {step}");
    }
    assert_eq!((answer.overall_code(), &answer.statuses), (expected.overall_code, &expected.statuses), "step {step}");

    let Some(headers) = &expected.headers else { return };
    assert_eq!(answer.response_headers_to_add.len(), headers.len(), "step {step}: {answer:?}");
    for (name, wanted) in headers {
        assert!(answer.header(name).is_some_and(|value| wanted == "*" || wanted == value), "step {step}: {answer:?}");
    }
}
