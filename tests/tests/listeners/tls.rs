//! TLS and client certificates on the gRPC port.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use ration_tests::{Authority, Identity, Ration, RationBuilder, eventually, install_rsa_certificates};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use crate::shop;
use crate::wire::{Wire, connect};

pub type Secure = Wire<StreamOwned<ClientConnection, TcpStream>>;

/// The server's `tls.crt`, `tls.key` and `ca.crt`.
pub struct Files {
    folder: TempDir,
    pub authority: Authority,
}

impl Files {
    pub fn new() -> Self {
        let files = Self { folder: TempDir::new().unwrap(), authority: Authority::new("first") };
        files.authority.install(files.folder.path(), &["ration"]);
        files
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn serve(&self, builder: RationBuilder) -> RationBuilder {
        builder.tls(self.folder.path())
    }

    pub fn mutual(&self) -> RationBuilder {
        self.serve(shop()).env("GRPC_CLIENT_TLS_CACERT", self.path("ca.crt").display())
    }
}

/// Sends neither ALPN nor SNI.
fn client_config(trusted: &str, identity: Option<&Identity>) -> ClientConfig {
    let certificate = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate(trusted)).unwrap();
    #[allow(deprecated, reason = "ring is the provider that the workspace builds")]
    let builder = ClientConfig::builder().with_root_certificates(roots);
    let mut config = match identity {
        Some(identity) => {
            let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
            builder.with_client_auth_cert(vec![certificate(&identity.certificate)], key).unwrap()
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = false;
    config
}

fn open(ration: &Ration, config: ClientConfig) -> Secure {
    let session = ClientConnection::new(Arc::new(config), "ration".try_into().unwrap()).unwrap();
    Wire::over(StreamOwned::new(session, connect(ration.grpc)))
}

pub fn secure(ration: &Ration, trusted: &Authority, identity: Option<&Identity>) -> Secure {
    open(ration, client_config(&trusted.pem(), identity))
}

#[test]
fn tls_is_served_with_or_without_alpn_while_other_handshakes_stall() {
    let files = Files::new();
    let ration = files.serve(shop()).start();
    let _stalled: Vec<_> = (0..20).map(|_| connect(ration.grpc)).collect();
    assert!(secure(&ration, &files.authority, None).is_served());

    let mut config = client_config(&files.authority.pem(), None);
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec()];
    let mut client = open(&ration, config);
    assert!(client.is_served());
    assert_eq!(client.io.conn.alpn_protocol(), Some(&b"h2"[..]));

    assert!(!Wire::connect(ration.grpc).is_served());
}

#[test]
fn only_clients_of_the_given_authority_and_name_are_served() {
    let (files, public) = (Files::new(), Authority::new("public"));
    fs::write(files.path("system.crt"), public.pem()).unwrap();
    let builder = files.mutual().env("SSL_CERT_FILE", files.path("system.crt").display());
    let ration = builder.env("GRPC_CLIENT_TLS_SAN", "envoy.mesh.test").start();
    let is_served = |identity: Option<Identity>| secure(&ration, &files.authority, identity.as_ref()).is_served();

    assert!(is_served(Some(files.authority.issue(&["other", "envoy.mesh.test"]))));
    assert!(is_served(Some(files.authority.issue(&["*.mesh.test"]))));
    assert!(!is_served(Some(files.authority.issue(&["shop.mesh.test"]))));
    assert!(!is_served(Some(public.issue(&["envoy.mesh.test"]))));
    assert!(!is_served(None));
}

#[test]
fn certificates_and_authority_rotate_and_a_bad_pair_changes_nothing() {
    let (files, second) = (Files::new(), Authority::new("second"));
    let (first, ration) = (&files.authority, files.mutual().start());
    let client = |server: &Authority, own: &Authority| secure(&ration, server, Some(&own.issue(&["envoy"])));
    let mut lasting = client(first, first);
    assert!(lasting.is_served());

    let next = second.issue(&["ration"]).certificate;
    for (certificate, complaint) in [(&next[..200], "cut short"), (&next, "is not the key of")] {
        fs::write(files.path("tls.crt"), certificate).unwrap();
        ration.wait_for_log(complaint);
        assert!(client(first, first).is_served());
    }

    second.install(files.folder.path(), &["ration"]);
    eventually("the new files are in force", || client(&second, &second).is_served());
    assert!(!client(&second, first).is_served());
    assert!(lasting.is_served());
}

#[test]
fn a_certificate_outside_its_dates_does_not_replace_a_good_one() {
    let files = Files::new();
    let ration = files.serve(shop()).start();
    let key = rcgen::KeyPair::from_pem(&fs::read_to_string(files.path("tls.key")).unwrap()).unwrap();
    for (year, complaint) in [(2001, "has expired"), (2999, "is not valid yet")] {
        let mut params = rcgen::CertificateParams::new(["ration".to_owned()]).unwrap();
        (params.not_before, params.not_after) = (rcgen::date_time_ymd(year, 1, 1), rcgen::date_time_ymd(year, 2, 1));
        fs::write(files.path("tls.crt"), params.self_signed(&key).unwrap().pem()).unwrap();
        ration.wait_for_log(complaint);
        assert!(secure(&ration, &files.authority, None).is_served());
        files.serve(shop()).start().wait_for_log(complaint);
    }
}

#[test]
fn rsa_certificates_without_extended_key_usage_work_even_when_saved_on_windows() {
    let files = Files::new();
    install_rsa_certificates(files.folder.path(), "ration");
    let [certificate, key, authority] = ["tls.crt", "tls.key", "ca.crt"].map(|name| {
        let text = fs::read_to_string(files.path(name)).unwrap();
        fs::write(files.path(name), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        text
    });
    let ration = files.mutual().start();
    assert!(open(&ration, client_config(&authority, Some(&Identity { certificate, key }))).is_served());
}

#[test]
fn settings_that_cannot_work_stop_the_start() {
    let files = Files::new();
    shop().env("GRPC_SERVER_USE_TLS", true).assert_exits(&[1], "needs both GRPC_SERVER_TLS_CERT");
    files.serve(shop()).env("GRPC_CLIENT_TLS_SAN", "envoy").assert_exits(&[1], "needs GRPC_CLIENT_TLS_CACERT");
    files.mutual().env("GRPC_CLIENT_TLS_SAN", "a b").assert_exits(&[1], "not a host name");
    fs::write(files.path("ca.crt"), "").unwrap();
    files.mutual().assert_exits(&[1], "ca.crt for TLS: it holds no PEM certificate");
    fs::remove_file(files.path("tls.key")).unwrap();
    files.serve(shop()).assert_exits(&[1], "tls.key for TLS: No such file");
}
