//! The Rust client and its layer, against real replicas.

mod calls;
mod failures;
mod layer;
mod replicas;
mod retries;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use ration_client::{Builder, Client, Decision, Error, Hit};
use ration_tests::{PATIENCE, Ration, block_on, clear_of_the_hour, per_user};

/// A limit that no test reaches.
const ROOMY: u32 = 1_000_000_000;

/// With a deadline that a busy machine does not miss.
fn builder(address: SocketAddr) -> Builder {
    Client::builder(format!("http://{address}")).timeout(PATIENCE)
}

fn client(ration: &Ration) -> Client {
    builder(ration.grpc).build().unwrap()
}

/// One replica that gives each `user` of `shop` this many an hour.
fn shop(limit: u32) -> Ration {
    clear_of_the_hour();
    per_user(limit.into()).start()
}

fn user(name: &str) -> Hit {
    Hit::new("shop", ("user", name))
}

fn check(client: &Client) -> Result<Decision, Error> {
    block_on(client.check(&user("ada")))
}

/// What [`check`] has spent on a replica of [`shop`] with a [`ROOMY`] limit.
fn spent(ration: &Ration) -> u32 {
    ROOMY - block_on(client(ration).peek(&user("ada").cost(0))).unwrap().remaining().unwrap()
}

/// Stands in for DNS. With no addresses, a lookup fails.
#[derive(Clone, Default)]
struct Directory(Arc<Mutex<Vec<SocketAddr>>>);

impl Directory {
    fn of(addresses: impl IntoIterator<Item = SocketAddr>) -> Self {
        Self(Arc::new(Mutex::new(Vec::from_iter(addresses))))
    }

    fn set(&self, addresses: impl IntoIterator<Item = SocketAddr>) {
        *self.0.lock().unwrap() = Vec::from_iter(addresses);
    }

    fn builder(&self) -> Builder {
        let directory = self.clone();
        Client::builder("http://ration.test:8081").timeout(PATIENCE).resolver(move || {
            let addresses = Some(directory.0.lock().unwrap().clone()).filter(|addresses| !addresses.is_empty());
            std::future::ready(addresses.ok_or_else(|| io::Error::other("no such name")))
        })
    }
}
