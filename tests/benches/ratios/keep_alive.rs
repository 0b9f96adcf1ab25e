//! As little of an HTTP/1.1 client as keeps one request in flight on each of many connections.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use ration_tests::PATIENCE;

const CONNECTIONS: usize = 64;

pub struct KeepAlive(Vec<BufReader<TcpStream>>);

impl KeepAlive {
    pub fn connect(target: SocketAddr) -> Self {
        assert!(target.ip().is_loopback(), "load goes to loopback only");
        let open = |_| {
            let socket = TcpStream::connect(target).unwrap();
            socket.set_nodelay(true).and(socket.set_read_timeout(Some(PATIENCE))).unwrap();
            BufReader::new(socket)
        };
        Self((0..CONNECTIONS).map(open).collect())
    }

    /// Sends the requests in turn, and returns how many it sent. Each must be answered with 200.
    pub fn run(&mut self, requests: &[String], duration: Duration) -> usize {
        let (start, mut sent, mut line) = (Instant::now(), 0, String::new());
        while start.elapsed() < duration {
            for connection in &mut self.0 {
                if sent >= CONNECTIONS {
                    read_reply(connection, &mut line);
                }
                connection.get_mut().write_all(requests[sent % requests.len()].as_bytes()).unwrap();
                sent += 1;
            }
        }
        self.0.iter_mut().take(sent).for_each(|connection| read_reply(connection, &mut line));
        sent
    }
}

fn read_reply(connection: &mut BufReader<TcpStream>, head: &mut String) {
    head.clear();
    while !head.ends_with("\r\n\r\n") {
        assert!(connection.read_line(head).unwrap() > 0, "the connection was closed");
    }
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).expect("a length");
    let mut left: usize = length.parse().unwrap();
    while left > 0 {
        let read = connection.fill_buf().unwrap().len().min(left);
        assert!(read > 0, "the connection was closed");
        connection.consume(read);
        left -= read;
    }
}
