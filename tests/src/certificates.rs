//! Throwaway certificates.

use std::fs;
use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256};

use crate::{Process, program};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Good for both a server and a client, under each host name or address given.
    pub fn issue(&self, names: &[&str]) -> Identity {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
        let params = CertificateParams::new(names.iter().map(|name| name.to_string()).collect::<Vec<_>>()).unwrap();
        Identity { certificate: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }

    /// Writes a new identity to `tls.crt` and `tls.key`, and this authority to `ca.crt`. Returns those paths.
    pub fn install(&self, folder: &Path, names: &[&str]) -> [PathBuf; 3] {
        let Identity { certificate, key } = self.issue(names);
        [("tls.crt", certificate), ("tls.key", key), ("ca.crt", self.pem())].map(|(name, pem)| {
            fs::write(folder.join(name), pem).unwrap();
            folder.join(name)
        })
    }
}

/// Writes `ca.crt`, `tls.crt` and `tls.key` as Envoy Gateway makes them: RSA, with no extended key usage.
pub fn install_rsa_certificates(folder: &Path, host: &str) {
    let request = "req -config /dev/null -x509 -newkey rsa:2048 -nodes -days 2";
    for line in [
        format!("{request} -subj /CN=authority -keyout ca.key -out ca.crt -addext basicConstraints=critical,CA:true"),
        format!(
            "{request} -subj /CN={host} -keyout pkcs8.key -out tls.crt -CA ca.crt -CAkey ca.key
             -addext subjectAltName=DNS:{host} -addext keyUsage=digitalSignature,keyEncipherment"
        ),
        "rsa -traditional -in pkcs8.key -out tls.key".into(),
    ] {
        let mut openssl = Process::command(program("openssl"), None);
        let output = openssl.current_dir(folder).args(line.split_whitespace()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
