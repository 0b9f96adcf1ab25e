//! TLS and mutual TLS.

use std::path::{Path, PathBuf};

use ration_client::{Client, Error, Tls};
use ration_tests::{Authority, PATIENCE, Ration, RationBuilder, eventually, per_user};
use tempfile::TempDir;

use crate::check;

/// Also returns the authority's file.
fn server(authority: &Authority, folder: &Path) -> (RationBuilder, PathBuf) {
    let [.., ca] = authority.install(folder, &["localhost"]);
    (per_user(100).tls(folder), ca)
}

fn client(host: &str, ration: &Ration, tls: Tls) -> Client {
    Client::builder(format!("https://{host}:{}", ration.grpc.port())).timeout(PATIENCE).tls(tls).build().unwrap()
}

#[test]
fn the_server_must_prove_its_name() {
    let (authority, folder) = (Authority::new("ours"), TempDir::new().unwrap());
    let (builder, ca) = server(&authority, folder.path());
    let ration = builder.start();
    let trusting = Tls::new().ca_file(ca);
    assert!(check(&client("localhost", &ration, trusting.clone())).unwrap().is_allowed());
    assert!(check(&client("127.0.0.1", &ration, trusting.clone().server_name("localhost"))).unwrap().is_allowed());

    let saved_on_windows = format!("\u{feff}{}", authority.pem().replace('\n', "\r\n"));
    assert!(check(&client("localhost", &ration, Tls::new().ca_pem(saved_on_windows))).unwrap().is_allowed());

    for tls in [trusting, Tls::new().ca_pem(Authority::new("theirs").pem()).server_name("localhost")] {
        let answer = check(&client("127.0.0.1", &ration, tls));
        assert!(matches!(&answer, Err(Error::Unreachable(reason)) if reason.contains("certificate")), "{answer:?}");
    }
}

#[test]
fn the_client_shows_its_certificate_and_picks_up_a_new_one() {
    let (authority, [theirs, ours]) = (Authority::new("ours"), [(); 2].map(|()| TempDir::new().unwrap()));
    let (builder, ca) = server(&authority, theirs.path());
    let ration = builder.env("GRPC_CLIENT_TLS_CACERT", ca.display()).start();
    let trusting = Tls::new().ca_file(ca);
    assert!(matches!(check(&client("localhost", &ration, trusting.clone())), Err(Error::Unreachable(_))));

    let identity = authority.issue(&["caller"]);
    let known = trusting.clone().identity_pem(identity.certificate, identity.key);
    assert!(check(&client("localhost", &ration, known)).unwrap().is_allowed());

    let [certificate, key, _] = Authority::new("strangers").install(ours.path(), &["caller"]);
    let rotating = client("localhost", &ration, trusting.identity_files(certificate, key));
    assert!(matches!(check(&rotating), Err(Error::Unreachable(_))));
    authority.install(ours.path(), &["caller"]);
    eventually("the new certificate is used", || check(&rotating).is_ok());
}

#[test]
fn wrong_settings_are_refused_at_once_and_show_no_key() {
    let authority = Authority::new("ours");
    let (one, other, trusting) = (authority.issue(&["a"]), authority.issue(&["b"]), Tls::new().ca_pem(authority.pem()));
    let mismatched = trusting.clone().identity_pem(&*one.certificate, &*other.key);
    assert!(!format!("{mismatched:?}").contains("KEY"));
    for (scheme, tls, fault) in [
        ("http", trusting.clone(), "use https://"),
        ("https", Tls::new().ca_file("/no/such/ca.crt"), "/no/such/ca.crt"),
        ("https", Tls::new().ca_pem(&*one.key), "no PEM certificate"),
        ("https", trusting.identity_pem(&*one.certificate, &*one.certificate), "no unencrypted PEM key"),
        ("https", mismatched, "cannot be used together"),
    ] {
        let error = Client::builder(format!("{scheme}://ration.test:8081")).tls(tls).build().unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}
