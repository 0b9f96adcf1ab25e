//! Reads xDS resources as the documents that files give.

use std::sync::Arc;

use prost::Message;
use ration_proto::envoy::xds::{
    CONFIG_TYPE_URL, DiscoveryResponse, RateLimitConfig, RateLimitDescriptor, RateLimitPolicy,
};
use ration_proto::well_known::Any;

use crate::rules::config::{At, Document, DomainConfig, LimitConfig, NodeConfig, ReplacesConfig};
use crate::rules::{ConfigError, Diagnostic, Options, Rules, Warning};
use crate::wire::read_unit;

pub(super) fn compile(response: &DiscoveryResponse, options: &Options) -> Result<(Rules, Vec<Warning>), ConfigError> {
    // Or an empty list of something else would lift every limit.
    if !response.type_url.is_empty() {
        check_type(&response.type_url).map_err(|message| fault("the response".into(), message))?;
    }
    let documents = response.resources.iter().zip(1..).map(|(resource, number)| document(resource, number));
    Rules::from_documents(documents.collect::<Result<_, _>>()?, options)
}

fn fault(file: Arc<str>, message: String) -> ConfigError {
    ConfigError(Diagnostic { file, line: 0, message })
}

fn check_type(url: &str) -> Result<(), String> {
    if url == CONFIG_TYPE_URL { Ok(()) } else { Err(format!("its type is {url:?}; send {CONFIG_TYPE_URL}")) }
}

fn document(resource: &Any, number: usize) -> Result<Document, ConfigError> {
    let by_number = || Arc::from(format!("resource {number}"));
    let config = check_type(&resource.type_url)
        .and_then(|()| RateLimitConfig::decode(&*resource.value).map_err(|error| error.to_string()))
        .map_err(|message| fault(by_number(), message))?;
    let file = if config.name.is_empty() { by_number() } else { config.name.escape_debug().to_string().into() };
    let descriptors = nodes(config.descriptors).map_err(|message| fault(Arc::clone(&file), message))?;
    Ok(Document {
        file,
        config: DomainConfig { domain: config.domain.into(), descriptors, ..Default::default() }.into(),
    })
}

/// The decoder has already bounded the depth.
fn nodes(descriptors: Vec<RateLimitDescriptor>) -> Result<Vec<At<NodeConfig>>, String> {
    descriptors.into_iter().map(|descriptor| node(descriptor).map(At::from)).collect()
}

fn node(wire: RateLimitDescriptor) -> Result<NodeConfig, String> {
    let metadata = wire.metadata.map(|metadata| serde_json::to_value(metadata).and_then(serde_json::from_value));
    Ok(NodeConfig {
        metadata: metadata.transpose().map_err(|error| format!("the `metadata` of {:?}: {error}", wire.key))?,
        key: wire.key,
        value: wire.value,
        rate_limit: wire.rate_limit.map(|policy| Box::new(limit(policy).into())),
        shadow_mode: wire.shadow_mode,
        quota_mode: wire.quota_mode,
        detailed_metric: wire.detailed_metric,
        descriptors: nodes(wire.descriptors)?,
        ..NodeConfig::default()
    })
}

fn limit(wire: RateLimitPolicy) -> LimitConfig {
    let unit = read_unit(wire.unit).map_or_else(|| wire.unit.to_string(), |unit| unit.name().to_owned());
    LimitConfig {
        unit: (wire.unit != 0).then(|| unit.into()),
        requests_per_unit: Some(wire.requests_per_unit),
        unlimited: wire.unlimited,
        name: wire.name,
        replaces: wire.replaces.into_iter().map(|replaced| ReplacesConfig { name: replaced.name }.into()).collect(),
        ..LimitConfig::default()
    }
}

#[cfg(test)]
mod tests {
    use ration_proto::envoy::xds::RateLimitReplace;
    use ration_proto::well_known::Struct;

    use super::*;
    use crate::limiter::Unit;

    fn resource(descriptor: RateLimitDescriptor) -> Any {
        let config = RateLimitConfig { name: "listener".into(), domain: "shop".into(), descriptors: vec![descriptor] };
        Any { type_url: CONFIG_TYPE_URL.into(), value: config.encode_to_vec().into() }
    }

    fn limited(unit: i32, unlimited: bool) -> RateLimitDescriptor {
        let rate_limit = Some(RateLimitPolicy { unit, unlimited, ..Default::default() });
        RateLimitDescriptor { key: "user".into(), rate_limit, ..Default::default() }
    }

    fn read(resources: Vec<Any>) -> Result<Rules, String> {
        let compiled = compile(&DiscoveryResponse { resources, ..Default::default() }, &Options::default());
        let (rules, warnings) = compiled.map_err(|error| error.to_string())?;
        assert_eq!(warnings, []);
        Ok(rules)
    }

    #[test]
    fn every_field_reaches_the_rule() {
        let replaces = vec![RateLimitReplace { name: "base".into() }];
        let policy = RateLimitPolicy { unit: 7, requests_per_unit: 9, unlimited: false, name: "gold".into(), replaces };
        let descriptor = RateLimitDescriptor {
            key: "plan".into(),
            value: "gold".into(),
            rate_limit: Some(policy),
            descriptors: vec![limited(0, true)],
            shadow_mode: true,
            detailed_metric: true,
            quota_mode: true,
            metadata: Some(Struct { fields: [("tier".into(), "top".to_owned().into())].into() }),
        };
        let rules = read(vec![resource(descriptor)]).unwrap();
        let nodes: Vec<_> = rules.domain("shop").unwrap().rules().collect();
        let (rule, limit) = (nodes[0], &nodes[0].limits[0]);
        assert_eq!((&*rule.key, &*rule.selector.to_string(), &*rule.replaces[0]), ("plan", "gold", "base"));
        assert_eq!((limit.unit, limit.requests_per_unit, &*limit.name), (Unit::Week, 9, "gold"));
        assert_eq!(rule.metadata.as_ref().unwrap()["tier"], "top");
        assert!(rule.shadow && rule.detailed_metric && rule.quota && nodes[1].unlimited);
    }

    #[test]
    fn no_resources_are_a_valid_configuration() {
        assert_eq!(read(Vec::new()).unwrap().domains().count(), 0);
        let other = DiscoveryResponse { type_url: "clusters".into(), ..Default::default() };
        assert!(compile(&other, &Options::default()).is_err());
    }

    #[test]
    fn a_refusal_names_the_resource_and_the_cause() {
        let good = || resource(limited(1, false));
        let nest = |inner, _| RateLimitDescriptor { descriptors: vec![inner], ..limited(1, false) };
        for (resources, expected) in [
            (vec![resource(limited(0, false))], "listener: this limit has no `unit`"),
            (vec![resource(limited(99, false))], "listener: `99` is not a unit"),
            (vec![resource(limited(1, true))], "listener: `unit` has no effect with `unlimited`"),
            (vec![good(), good()], "listener: domain `shop` is already defined"),
            (vec![good(), Any { type_url: "other".into(), ..good() }], "resource 2: its type is \"other\""),
            (vec![Any { value: vec![0xff].into(), ..good() }], "resource 1: failed to decode"),
            (vec![resource((0..40).fold(limited(1, false), nest))], "listener: descriptors nest more than"),
        ] {
            let message = read(resources).unwrap_err();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
