//! What the chart makes of its values.

use crate::shell::{CHART, Shell};

fn render(values: &str) -> Result<String, String> {
    let sets: Vec<_> = values.split_whitespace().map(|value| format!("--set {value}")).collect();
    Shell::new().try_run(&format!("helm template ration {CHART} {}", sets.join(" ")), "")
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn values_that_cannot_work_are_refused_with_the_cause() {
    for (values, cause) in [
        ("image.repository=", "set image.repository"),
        ("image.repository=ration:1", "repository"),
        ("replicas=2", "need Redis"),
        ("autoscaling.enabled=true", "need Redis"),
        ("replicas=2 env.REDIS_URL=r:6379", "need Redis"),
        ("replicaCount=2", "replicaCount"),
        ("redis.url=r:6379 autoscaling.enabled=true autoscaling.minReplicas=7", "minReplicas is above"),
        ("redis.url=r:6379 redis.bundled.enabled=true", "only one of"),
        ("redis.url=redis://:hunter2@r:6379", "holds a password"),
        ("redis.bundled.enabled=true redis.passwordSecret.name=s", "need redis.url"),
        ("redis.url=r:6379 redis.tls.caSecret.name=s", "need redis.tls.enabled"),
        ("tls.clientCASecret.name=s", "needs tls.secretName"),
        ("resources.limits.memory=511Mi", "needs 512Mi"),
        ("resources.limits.memory=512M", "needs 512Mi"),
        ("resources.limits.memory=1Gi counterMemory=1Gi", "needs 1664Mi"),
        ("resources.limits.memory=lots", "not a size"),
        ("counterMemory=256", "counterMemory"),
        ("env.COUNTER_MEMORY=4GiB", "set by the chart"),
        ("env.REDIS_AUTH=secret", "is a secret"),
        ("redis.type=sentinel redis.url=r:6379", "the primary's name"),
        ("env.ADMIN_HOST=0.0.0.0", "set by the chart"),
        ("rules.a=x rulesConfigMap=mine", "not both"),
        ("rules.a.domain=shop", "rules"),
    ] {
        let error = render(values).expect_err(values);
        assert!(error.contains(cause) && !error.contains("hunter2"), "{values}: {error}");
    }
}

#[test]
#[ignore = "needs Kubernetes' programs: .ci/long kubernetes"]
fn what_follows_from_a_value_moves_with_it() {
    let digest = format!("sha256:{}", "0".repeat(64));
    for (values, line) in [
        ("", "replicas: 1"),
        ("replicas=0", "replicas: 0"),
        ("redis.url=redis://user@r:6379", "replicas: 2"),
        ("redis.url=r:6379 replicas=5", r#"EXPECTED_REPLICAS, value: "5""#),
        ("redis.url=r:6379 autoscaling.enabled=true", r#"EXPECTED_REPLICAS, value: "6""#),
        ("counterMemory=2Gi", "memory: 3200Mi"),
        ("resources.limits.memory=0.5Gi", "memory: 0.5Gi"),
        ("resources.limits.memory=1000000000", "memory: 1000000000"),
        ("drainSeconds=30", "terminationGracePeriodSeconds: 45"),
        ("", r#"ADMIN_HOST, value: "127.0.0.1""#),
        ("admin.tokenSecret.name=s", r#"ADMIN_HOST, value: "0.0.0.0""#),
        ("rulesConfigMap=mine", r#"configMap: {name: "mine"}"#),
        (&format!("image.digest={digest}"), &format!("ration@{digest}")),
    ] {
        assert!(render(values).unwrap().contains(line), "{values} should give {line}");
    }
    assert!(!render("runAsUser=null runAsGroup=null").unwrap().contains("65532"));
}
