//! An HTTP/2 client that writes frames as it is told, right or wrong.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use prost::Message;
use ration_proto::rls::RateLimitResponse;
use ration_tests::http2::{
    ACK, DATA, END_HEADERS, END_STREAM, Frame, HEADERS, PING, PREFACE, RST_STREAM, SETTINGS, WINDOW_UPDATE, put_frame,
};
use ration_tests::{PATIENCE, SHOULD_RATE_LIMIT, framed, request};

/// Frames gather until [`Self::send`], so that many can leave in one write.
pub struct Wire<T = TcpStream> {
    pub io: T,
    unsent: Vec<u8>,
    next_stream: u32,
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let socket = TcpStream::connect(address).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    socket
}

pub fn hit(descriptor: &str) -> Vec<u8> {
    framed(&request("shop", &[descriptor]).encode_to_vec())
}

/// One header in HPACK, spelled out. Both parts must be shorter than 127 bytes.
pub fn header(name: &str, value: &str) -> Vec<u8> {
    [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
}

pub fn call_headers(path: &str) -> Vec<u8> {
    let pseudo = [(":method", "POST"), (":scheme", "http"), (":authority", "ration"), (":path", path)];
    let headers = pseudo.into_iter().chain([("content-type", "application/grpc")]);
    headers.flat_map(|(name, value)| header(name, value)).collect()
}

impl Wire {
    pub fn connect(address: SocketAddr) -> Self {
        Self::over(connect(address))
    }
}

impl<T: Read + Write> Wire<T> {
    /// Opens its windows wide, as Envoy does.
    pub fn over(io: T) -> Self {
        let mut wire = Self { io, unsent: PREFACE.to_vec(), next_stream: 1 };
        wire.set_stream_window(1 << 28);
        wire.frame(WINDOW_UPDATE, 0, 0, &(1u32 << 30).to_be_bytes());
        wire
    }

    pub fn set_stream_window(&mut self, size: u32) {
        self.frame(SETTINGS, 0, 0, &[&[0, 4][..], &size.to_be_bytes()].concat());
    }

    pub fn frame(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        put_frame(&mut self.unsent, kind, flags, stream, payload);
    }

    pub fn open(&mut self, path: &str) -> u32 {
        let stream = self.next_stream;
        self.next_stream += 2;
        self.frame(HEADERS, END_HEADERS, stream, &call_headers(path));
        stream
    }

    pub fn call(&mut self, message: &[u8]) -> u32 {
        let stream = self.open(SHOULD_RATE_LIMIT);
        self.frame(DATA, END_STREAM, stream, message);
        stream
    }

    /// With the code that Envoy gives a call that timed out.
    pub fn reset(&mut self, stream: u32) {
        self.frame(RST_STREAM, 0, stream, &2u32.to_be_bytes());
    }

    pub fn send(&mut self) -> io::Result<()> {
        self.io.write_all(&std::mem::take(&mut self.unsent))?;
        self.io.flush()
    }

    /// The next frame, which is not acknowledged.
    pub fn read(&mut self) -> io::Result<Frame> {
        Frame::read(&mut self.io)
    }

    /// Reads up to the first frame that is `wanted`, acknowledging settings and pings on the way.
    pub fn until(&mut self, mut wanted: impl FnMut(&Frame) -> bool) -> io::Result<Frame> {
        loop {
            self.send()?;
            let frame = self.read()?;
            match (frame.kind, frame.flags) {
                (SETTINGS, 0) => self.frame(SETTINGS, ACK, 0, &[]),
                (PING, 0) => self.frame(PING, ACK, 0, &frame.payload),
                _ => {}
            }
            if wanted(&frame) {
                return Ok(frame);
            }
        }
    }

    pub fn answer(&mut self, stream: u32) -> io::Result<RateLimitResponse> {
        let frame = self.until(|frame| frame.stream == stream && frame.kind != HEADERS)?;
        assert_eq!(frame.kind, DATA, "{frame:?}");
        Ok(RateLimitResponse::decode(&frame.payload[5..]).unwrap())
    }

    pub fn decide(&mut self, descriptor: &str) -> io::Result<RateLimitResponse> {
        let stream = self.call(&hit(descriptor));
        self.answer(stream)
    }

    pub fn is_served(&mut self) -> bool {
        self.decide("user=al").is_ok()
    }

    /// Reads, without a word, until the server closes the connection. Returns what it sent.
    #[track_caller]
    pub fn until_closed(&mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        loop {
            match self.read() {
                Ok(frame) => frames.push(frame),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => panic!("the connection stays open"),
                Err(_) => return frames,
            }
        }
    }
}
