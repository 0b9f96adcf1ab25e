//! gRPC on a Unix socket.

use std::fs;
use std::net::TcpStream;
use std::os::unix::net::UnixStream;

use ration_tests::PATIENCE;
use tempfile::TempDir;

use crate::shop;
use crate::wire::Wire;

#[test]
fn the_socket_replaces_the_port_survives_a_kill_and_is_removed_at_exit() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("ration.sock");
    let builder = shop().env("GRPC_UDS", path.display());
    let is_served = || {
        let socket = UnixStream::connect(&path).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Wire::over(socket).is_served()
    };
    let mut ration = builder.start();
    assert!(TcpStream::connect(ration.grpc).is_err());
    builder.assert_exits(&[1], "ration.sock: Address already in use");
    assert!(is_served());

    ration.kill();
    assert!(path.exists());
    ration.restart();
    assert!(is_served());
    assert!(ration.terminate().success());
    assert!(!path.exists());
}

#[test]
fn a_file_that_is_no_socket_is_left_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    shop().env("GRPC_UDS", file.path().display()).assert_exits(&[1], "cannot listen for gRPC on");
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
}
