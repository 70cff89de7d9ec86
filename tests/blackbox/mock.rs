//! A small HTTP/1.1 server on loopback, which a test scripts.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Message {
    /// The first line and the headers, as they came.
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    /// Reads a request or a response whose body, if any, has a length.
    pub fn read(reader: &mut impl BufRead) -> Option<Self> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            reader.read_line(&mut head).ok().filter(|&read| read > 0)?;
        }
        let mut message = Self { head, body: Vec::new() };
        let len = message.header("content-length").map_or(0, |len| len.parse().unwrap());
        reader.take(len).read_to_end(&mut message.body).ok()?;
        Some(message)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }
}

pub fn respond(mut stream: &TcpStream, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.as_ref().len()
    );
    let _ = stream.write_all(&[head.as_bytes(), body.as_ref()].concat());
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Message>>>,
}

impl Mock {
    /// Serves one request on each connection. `handle` also gets the number of requests before this one.
    pub fn start(handle: impl Fn(&Message, usize, &TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, handle) = (mock.seen.clone(), Arc::new(handle));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (seen, handle) = (seen.clone(), handle.clone());
                std::thread::spawn(move || {
                    let Some(request) = Message::read(&mut BufReader::new(&stream)) else { return };
                    let mut seen = seen.lock().unwrap();
                    let before = seen.len();
                    seen.push(request.clone());
                    drop(seen);
                    handle(&request, before, &stream);
                });
            }
        });
        mock
    }

    pub fn seen(&self) -> Vec<Message> {
        self.seen.lock().unwrap().clone()
    }
}
