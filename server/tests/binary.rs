//! Cargo builds a binary only for its own package's tests, so this one also gives the end-to-end tests their `ration`.

use std::process::Command;

#[test]
fn the_binary_states_its_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_ration")).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), concat!("ration ", env!("CARGO_PKG_VERSION")));
}
