//! Generates the message and service types with a pure-Rust compiler, so that no `protoc` is needed.

use std::path::{Path, PathBuf};
use std::{env, error::Error, fs, io};

/// The messages that `crate::Entry` stands for.
const ENTRIES: [&str; 2] = [".envoy.extensions.common.ratelimit.v3.RateLimitDescriptor.Entry", ".ration.v1.Entry"];
const WELL_KNOWN: (&str, &str) = (".google.protobuf", "::pbjson_types");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=protos");
    let descriptors = protox::compile(files_in(Path::new("protos"))?, ["protos"])?;
    let encoded = prost::Message::encode_to_vec(&descriptors);
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), &encoded)?;

    tonic_prost_build::configure()
        .build_transport(false)
        .compile_well_known_types(true)
        .extern_path(WELL_KNOWN.0, WELL_KNOWN.1)
        .extern_path(ENTRIES[0], "crate::Entry")
        .extern_path(ENTRIES[1], "crate::Entry")
        .compile_fds(descriptors)?;

    pbjson_build::Builder::new()
        .register_descriptors(&encoded)?
        .extern_path(WELL_KNOWN.0, WELL_KNOWN.1)
        .exclude(ENTRIES)
        .build(&[".envoy", ".ration"])?;
    Ok(())
}

/// Sorted, so that builds are repeatable.
fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_in(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}
