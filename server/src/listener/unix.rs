//! Listening on a Unix socket.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::net::{UnixListener, UnixStream};

use super::{Accept, BindError, Listener};

/// Removes its file when it stops listening.
pub struct SocketFile {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener<SocketFile> {
    /// Takes the place of a socket that a killed process left behind, but of no other file.
    pub async fn bind_unix(purpose: &'static str, path: &Path) -> Result<Self, BindError> {
        let bind = async {
            if is_stale(path).await {
                fs::remove_file(path)?;
            }
            let socket = SocketFile { socket: UnixListener::bind(path)?, path: path.to_owned() };
            Ok(Self::new(path.to_owned(), socket))
        };
        bind.await.map_err(|source| BindError { purpose, place: path.display().to_string(), source })
    }
}

async fn is_stale(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path).await.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

impl Accept for SocketFile {
    type Address = PathBuf;
    type Stream = UnixStream;

    async fn next(&self) -> io::Result<UnixStream> {
        Ok(self.socket.accept().await?.0)
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // If it stays, the next start removes it.
        let _ = fs::remove_file(&self.path);
    }
}
