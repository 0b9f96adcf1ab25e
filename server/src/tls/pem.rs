//! Certificates and keys in files, with errors that never quote them.

use std::path::{Path, PathBuf};

use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, RootCertStore};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot use {} for TLS: {reason}", path.display())]
pub struct FileError {
    path: PathBuf,
    reason: String,
}

#[derive(Clone, PartialEq, Eq)]
pub struct PemFile {
    pub(super) path: PathBuf,
    contents: Vec<u8>,
}

impl PemFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let contents =
            std::fs::read(path).map_err(|error| FileError { path: path.to_owned(), reason: error.to_string() })?;
        Ok(Self { path: path.to_owned(), contents })
    }

    pub fn text(&self) -> &[u8] {
        self.contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.contents)
    }

    pub(super) fn fault(&self, reason: impl ToString) -> FileError {
        FileError { path: self.path.clone(), reason: reason.to_string() }
    }

    // The parser's own errors quote lines of the file, which may hold a key.
    pub fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        match CertificateDer::pem_slice_iter(self.text()).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if certificates.is_empty() => Err(self.fault("it holds no PEM certificate")),
            parsed => parsed.map_err(|_| self.fault("its PEM is damaged or cut short")),
        }
    }

    /// Whether the first certificate is valid now. A verifier looks at the dates before it misses the authority.
    pub(super) fn check_dates(&self) -> Result<(), FileError> {
        let chain = self.certificates()?;
        let verified = ParsedCertificate::try_from(&chain[0]).and_then(|own| {
            verify_server_cert_signed_by_trust_anchor(&own, &RootCertStore::empty(), &[], UnixTime::now(), &[])
        });
        let Err(rustls::Error::InvalidCertificate(error)) = verified else { return Ok(()) };
        match error {
            CertificateError::ExpiredContext { .. } => Err(self.fault("it has expired")),
            CertificateError::NotValidYetContext { .. } => Err(self.fault("it is not valid yet")),
            _ => Ok(()),
        }
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>, FileError> {
        PrivateKeyDer::from_pem_slice(self.text())
            .map_err(|_| self.fault("it holds no complete, unencrypted PEM private key"))
    }

    pub fn roots(&self) -> Result<RootCertStore, FileError> {
        let mut roots = RootCertStore::empty();
        for certificate in self.certificates()? {
            roots.add(certificate).map_err(|error| self.fault(error))?;
        }
        Ok(roots)
    }
}
