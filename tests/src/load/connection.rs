//! As little of an HTTP/2 client as unary calls need. A full one would cost as much as the server.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mio::event::Event;
use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::{Call, Load, Outcome};
use crate::http2::{
    ACK, DATA, END_HEADERS, END_STREAM, FRAME_HEAD, GOAWAY, HEADERS, MAX_FRAME, PING, PREFACE, RST_STREAM, SETTINGS,
    WINDOW_UPDATE, put_frame,
};

const FIRST_WINDOW: i64 = 65_535;
const RECEIVE_WINDOW: u32 = 1 << 28;
const MAX_CONCURRENT_STREAMS: [u8; 2] = [0, 3];
const GRPC_PREFIX: usize = 5;

/// `POST` and `http` from HPACK's static table, then the eight headers that the first call stored.
const LATER_HEADERS: [u8; 10] = [0x83, 0x86, 0xC5, 0xC4, 0xC3, 0xC2, 0xC1, 0xC0, 0xBF, 0xBE];

pub struct Connection {
    socket: TcpStream,
    takes_calls: bool,
    output: Vec<u8>,
    input: Vec<u8>,
    first_headers: Option<Vec<u8>>,
    next_stream: u32,
    most_streams: usize,
    send_window: i64,
    window_used: u32,
    /// A call's outcome stays `Failed` until its reply message is read.
    calls: HashMap<u32, Call>,
    outcome: fn(&[u8]) -> Outcome,
}

impl Connection {
    pub fn open(target: SocketAddr, load: &Load, registry: &Registry, token: Token) -> Self {
        assert!(target.ip().is_loopback(), "load goes to loopback only");
        let socket = std::net::TcpStream::connect(target).unwrap_or_else(|error| panic!("{target}: {error}"));
        socket.set_nodelay(true).and(socket.set_nonblocking(true)).unwrap();
        let mut socket = TcpStream::from_std(socket);
        registry.register(&mut socket, token, Interest::READABLE | Interest::WRITABLE).unwrap();
        let mut connection = Self {
            socket,
            takes_calls: true,
            output: PREFACE.to_vec(),
            input: Vec::new(),
            first_headers: Some(first_headers(load)),
            next_stream: 1,
            most_streams: load.in_flight,
            send_window: FIRST_WINDOW,
            window_used: 0,
            calls: HashMap::new(),
            outcome: load.outcome,
        };
        connection.put(SETTINGS, 0, 0, &[]);
        connection.put(WINDOW_UPDATE, 0, 0, &RECEIVE_WINDOW.to_be_bytes());
        connection
    }

    pub fn takes_calls(&self) -> bool {
        self.takes_calls
    }

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.takes_calls && self.calls.len() < self.most_streams && self.send_window >= bytes as i64
    }

    /// The message must fit a stream's first window of 64 KiB, and so must the reply.
    pub fn send(&mut self, message: &[u8], key: u32, sent: Duration) {
        let (stream, first_headers) = (self.next_stream, self.first_headers.take());
        self.put(HEADERS, END_HEADERS, stream, first_headers.as_deref().unwrap_or(&LATER_HEADERS));
        let mut pieces = message.chunks(MAX_FRAME).peekable();
        while let Some(piece) = pieces.next() {
            self.put(DATA, if pieces.peek().is_none() { END_STREAM } else { 0 }, stream, piece);
        }
        self.next_stream += 2;
        self.send_window -= message.len() as i64;
        self.calls.insert(stream, Call { key, sent, latency: Duration::ZERO, outcome: Outcome::Failed });
    }

    /// A broken socket is noticed when it is next read.
    pub fn flush(&mut self) {
        if !self.output.is_empty()
            && let Ok(written) = self.socket.write(&self.output)
        {
            self.output.drain(..written);
        }
    }

    pub fn receive(&mut self, event: &Event, scratch: &mut [u8], start: Instant, ended: &mut Vec<Call>) {
        loop {
            let read = match self.socket.read(scratch) {
                Ok(read) if read > 0 => read,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                _ => return self.close(start.elapsed(), ended),
            };
            self.read_frames(&scratch[..read], start.elapsed(), ended);
            // A short read has emptied the socket, which saves asking again.
            if read < scratch.len() && !event.is_read_closed() {
                return;
            }
        }
    }

    /// Fails the calls in flight.
    pub fn close(&mut self, now: Duration, ended: &mut Vec<Call>) {
        self.takes_calls = false;
        self.output.clear();
        let fail = |(_, call): (u32, Call)| Call { latency: now - call.sent, outcome: Outcome::Failed, ..call };
        ended.extend(self.calls.drain().map(fail));
    }

    fn read_frames(&mut self, bytes: &[u8], now: Duration, ended: &mut Vec<Call>) {
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(bytes);
        let mut rest = &input[..];
        while let Some((head, after)) = rest.split_first_chunk::<FRAME_HEAD>()
            && let Some((payload, after)) = after.split_at_checked(word(&[0, head[0], head[1], head[2]]) as usize)
        {
            let (kind, flags, stream) = (head[3], head[4], word(&head[5..]));
            self.handle(kind, flags, stream, payload);
            let ends = kind == RST_STREAM || (matches!(kind, DATA | HEADERS) && flags & END_STREAM != 0);
            if ends && let Some(call) = self.calls.remove(&stream) {
                let outcome = if kind == RST_STREAM { Outcome::Failed } else { call.outcome };
                ended.push(Call { latency: now - call.sent, outcome, ..call });
            }
            rest = after;
        }
        input.drain(..input.len() - rest.len());
        self.input = input;
    }

    fn handle(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        match kind {
            DATA => {
                if let Some(call) = self.calls.get_mut(&stream)
                    && call.outcome == Outcome::Failed
                    && let Some(message) = payload.get(GRPC_PREFIX..)
                {
                    call.outcome = (self.outcome)(message);
                }
                self.window_used += payload.len() as u32;
                if self.window_used > RECEIVE_WINDOW / 2 {
                    let used = std::mem::take(&mut self.window_used);
                    self.put(WINDOW_UPDATE, 0, 0, &used.to_be_bytes());
                }
            }
            SETTINGS if flags & ACK == 0 => {
                for most in payload.chunks(6).filter_map(|setting| setting.strip_prefix(&MAX_CONCURRENT_STREAMS)) {
                    self.most_streams = self.most_streams.min(word(most) as usize);
                }
                self.put(SETTINGS, ACK, 0, &[]);
            }
            PING if flags & ACK == 0 => self.put(PING, ACK, 0, payload),
            WINDOW_UPDATE if stream == 0 => self.send_window += i64::from(word(payload)),
            GOAWAY => self.takes_calls = false,
            _ => {}
        }
    }

    fn put(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        put_frame(&mut self.output, kind, flags, stream, payload);
    }
}

/// HPACK literals that the server is told to keep in its table.
fn first_headers(load: &Load) -> Vec<u8> {
    let millis = load.timeout.as_millis();
    let headers = [
        (":path", load.path),
        (":authority", "ratelimit"),
        ("te", "trailers"),
        ("grpc-timeout", &format!("{millis}m")),
        ("content-type", "application/grpc"),
        ("x-envoy-internal", "true"),
        ("x-forwarded-for", "127.0.0.1"),
        ("x-envoy-expected-rq-timeout-ms", &millis.to_string()),
    ];
    let mut block = LATER_HEADERS[..2].to_vec();
    for (name, value) in headers {
        block.push(0x40);
        for text in [name, value] {
            assert!(text.len() < 127, "`{text}` needs more than one byte of length");
            block.push(text.len() as u8);
            block.extend_from_slice(text.as_bytes());
        }
    }
    block
}

fn word(bytes: &[u8]) -> u32 {
    u32::from_be_bytes([bytes[0] & 0x7F, bytes[1], bytes[2], bytes[3]])
}
