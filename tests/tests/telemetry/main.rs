//! Metrics, traces and logs, as their readers get them.

mod collector;
mod logs;
mod metrics;
mod naming;
mod otlp;
mod page;
mod prometheus;
mod statsd;
mod traces;

use ration_tests::{Ration, RationBuilder, clear_of_the_hour};

const SHOP: &str = "
domain: shop
descriptors:
- {key: user, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: trial, shadow_mode: true, rate_limit: {unit: hour, requests_per_unit: 2}}
- {key: ip, detailed_metric: true, rate_limit: {unit: hour, requests_per_unit: 10}}
- {key: staff, rate_limit: {unlimited: true}}
- key: plan
  value: free
  descriptors:
  - key: path
    descriptors:
    - {key: verb, value: GET, rate_limit: {unit: hour, requests_per_unit: 10}}
    - {key: verb, value: PUT, rate_limit: {unit: hour, requests_per_unit: 10}}
";

fn shop() -> RationBuilder {
    clear_of_the_hour();
    Ration::builder().config(SHOP)
}
