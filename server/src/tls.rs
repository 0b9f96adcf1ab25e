//! What the listeners and the clients of Redis, xDS and OTLP share of TLS.

mod acceptor;
mod pem;

use std::path::Path;
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;

pub use acceptor::{Acceptor, Options};
pub use pem::{FileError, PemFile};

#[allow(deprecated, reason = "for lacking post-quantum algorithms; the Redis and tonic clients use ring too")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The system's authorities as they are now, which takes a while.
pub fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

/// `roots`, and the authorities in `file` as it is now.
pub fn roots_with(mut roots: RootCertStore, file: Option<&Path>) -> Result<RootCertStore, FileError> {
    if let Some(file) = file {
        roots.roots.extend(PemFile::read(file)?.roots()?.roots);
    }
    Ok(roots)
}
