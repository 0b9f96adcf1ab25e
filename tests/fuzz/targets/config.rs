//! Any bytes as a config file give rules or an error.
#![no_main]

use ration_server::rules::{Files, Options, Rules};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Rules::compile(&Files::from_iter([("limits.yaml", bytes)]), &Options::default()) {
        Ok((rules, warnings)) => {
            assert!(rules.domains().all(|domain| rules.domain(&domain.name).is_some()));
            assert!(warnings.iter().all(|warning| !warning.to_string().is_empty()));
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
