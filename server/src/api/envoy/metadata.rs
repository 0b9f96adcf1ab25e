//! The dynamic metadata that Envoy keeps for its access log and later filters.

use ration_proto::rls::{RateLimitDescriptor, RateLimitRequest, RateLimitUnit};
use ration_proto::well_known::Struct;
use serde_json::{Map, Value, json};

use crate::decision::{Decision, Verdict};

/// The part that repeats the request.
pub(super) fn describe(request: &RateLimitRequest) -> Map<String, Value> {
    let mut fields = Map::new();
    fields.insert("domain".into(), request.domain.as_str().into());
    fields.insert("descriptors".into(), request.descriptors.iter().map(describe_descriptor).collect());
    if request.hits_addend != 0 {
        fields.insert("hitsAddend".into(), request.hits_addend.into());
    }
    fields
}

fn describe_descriptor(descriptor: &RateLimitDescriptor) -> Value {
    let text = String::from_utf8_lossy;
    let entries: Value =
        descriptor.entries.iter().map(|entry| format!("{}={}", text(&entry.key), text(&entry.value))).collect();
    let mut fields = json!({ "entries": entries });
    if let Some(limit) = &descriptor.limit {
        let unit = RateLimitUnit::try_from(limit.unit).map_or(limit.unit.to_string(), |unit| unit.as_str_name().into());
        fields["limit"] = format!("requests_per_unit:{} unit:{unit}", limit.requests_per_unit).into();
    }
    if let Some(hits) = descriptor.hits_addend {
        fields["hitsAddend"] = (hits.value as f64).into();
    }
    fields
}

/// Adds the metadata of the rules that counted the request and did not deny it.
pub(super) fn complete(mut fields: Map<String, Value>, decision: &Decision<'_>) -> Struct {
    let passed = decision.statuses.iter().filter(|status| status.binding.is_some() && status.verdict != Verdict::Over);
    let mut merged = Map::new();
    passed.filter_map(|status| status.rule?.metadata.as_ref()).for_each(|metadata| merge(&mut merged, metadata));
    if !merged.is_empty() {
        fields.insert("metadata".into(), merged.into());
    }
    // Every JSON object is a `Struct`, as long as its numbers are doubles.
    serde_json::from_value(fields.into()).unwrap_or_default()
}

/// Mappings combine; otherwise the first value stays.
fn merge(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (key, value) in from {
        match (into.get_mut(key), value) {
            (Some(Value::Object(kept)), Value::Object(more)) => merge(kept, more),
            (Some(_), _) => {}
            (None, _) => drop(into.insert(key.clone(), value.clone())),
        }
    }
}
