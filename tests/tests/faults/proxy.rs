//! A loopback TCP proxy that can delay, lose replies, and move to another server.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use ration_tests::free_address;

pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    server: SocketAddr,
    loses_replies: bool,
}

impl Proxy {
    /// Adds `round_trip`, half in each direction.
    pub fn start(server: SocketAddr, round_trip: Duration) -> Self {
        let (address, state) = (free_address(), Arc::new(Mutex::new(State { server, loses_replies: false })));
        let (listener, shared) = (TcpListener::bind(address).unwrap(), Arc::downgrade(&state));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = shared.upgrade() else { return };
                let Ok(server) = TcpStream::connect(state.lock().unwrap().server) else { continue };
                relay(&client, &server, round_trip / 2, Weak::new());
                relay(&server, &client, round_trip / 2, shared.clone());
            }
        });
        Self { address, state }
    }

    /// Like a change in DNS, this leaves open connections where they are.
    pub fn move_to(&self, server: SocketAddr) {
        self.state.lock().unwrap().server = server;
    }

    /// Requests still arrive and are carried out. A connection that has lost a reply gets no more.
    pub fn lose_replies(&self, loses: bool) {
        self.state.lock().unwrap().loses_replies = loses;
    }
}

fn relay(from: &TcpStream, to: &TcpStream, delay: Duration, state: Weak<Mutex<State>>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let (mut buffer, mut is_cut) = (vec![0; 1 << 16], false);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            is_cut |= state.upgrade().is_some_and(|state| state.lock().unwrap().loses_replies);
            if !is_cut && sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                return;
            }
        }
    });
    thread::spawn(move || {
        for (due, chunk) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&chunk).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
