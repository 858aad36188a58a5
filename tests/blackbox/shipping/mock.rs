//! An HTTP receiver on loopback that answers as a test tells it to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::json_lines;

#[derive(Clone)]
pub struct Request {
    /// From 0, in the order of arrival.
    pub number: usize,
    pub at: Instant,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// Whether it was answered with a success.
    pub is_taken: bool,
}

pub enum Reply {
    Status(u16, String),
    WithHeader(u16, &'static str, String),
    /// Says nothing until the client gives up.
    Hang,
    HangUp,
}

pub fn status(code: u16) -> Reply {
    Reply::Status(code, String::new())
}

struct Shared {
    answer: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    is_stopped: AtomicBool,
}

pub struct Mock {
    pub url: String,
    port: u16,
    shared: Arc<Shared>,
}

impl Mock {
    pub fn accepting() -> Self {
        Self::start(|_| status(200))
    }

    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve(None, answer)
    }

    pub fn serve(
        tls: Option<Arc<ServerConfig>>,
        answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let shared = Arc::new(Shared {
            answer: Box::new(answer),
            requests: Mutex::default(),
            is_stopped: AtomicBool::new(false),
        });
        let server = shared.clone();
        thread::spawn(move || {
            let is_on = |_: &TcpStream| !server.is_stopped.load(Ordering::SeqCst);
            for socket in listener.incoming().flatten().take_while(is_on) {
                let (server, tls) = (server.clone(), tls.clone());
                thread::spawn(
                    move || match tls.map(|it| ServerConnection::new(it).unwrap()) {
                        Some(tls) => server.converse(StreamOwned::new(tls, socket)),
                        None => server.converse(socket),
                    },
                );
            }
        });
        let url = format!("{scheme}://127.0.0.1:{port}");
        Self { url, port, shared }
    }

    /// The keys of a destination of this type that leads here.
    pub fn keys(&self, kind: &str) -> String {
        format!("type: {kind}, url: '{}'", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The requests that carry anything but digests, which travel apart.
    pub fn batches(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|it| !it.body.contains(r#""kind":"digest""#));
        requests
    }

    /// The bodies of the requests that succeeded.
    pub fn taken(&self) -> String {
        let taken = self.requests().into_iter().filter(|it| it.is_taken);
        taken
            .map(|it| it.body.trim_end().to_owned() + "\n")
            .collect()
    }

    /// What a webhook with the default format took of this kind.
    pub fn messages(&self, kind: &str) -> Vec<Value> {
        let mut messages = json_lines(&self.taken());
        messages.retain(|message| message["kind"] == kind);
        messages
    }

    pub fn event_ids(&self) -> BTreeSet<String> {
        let id = |event: &Value| event["id"].as_str().unwrap().to_owned();
        self.messages("event").iter().map(id).collect()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn converse(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut request = read_request(&mut stream)?;
            {
                let mut requests = self.requests.lock().unwrap();
                request.number = requests.len();
                requests.push(request.clone());
            }
            let (code, header, body) = match (self.answer)(&request) {
                Reply::Status(code, body) => (code, String::new(), body),
                Reply::WithHeader(code, name, value) => {
                    (code, format!("{name}: {value}\r\n"), String::new())
                }
                Reply::Hang => return io::copy(&mut stream, &mut io::sink()).map(drop),
                Reply::HangUp => return Ok(()),
            };
            self.requests.lock().unwrap()[request.number].is_taken = code / 100 == 2;
            let length = body.len();
            let reply =
                format!("HTTP/1.1 {code} X\r\nContent-Length: {length}\r\n{header}\r\n{body}");
            stream.get_mut().write_all(reply.as_bytes())?;
            stream.get_mut().flush()?;
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let mut lines = stream.by_ref().lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = lines
        .next()
        .transpose()?
        .unwrap_or_default()
        .split_once(": ")
    {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let length = headers
        .get("content-length")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body)?;
    Ok(Request {
        number: 0,
        at: Instant::now(),
        path: first.split(' ').nth(1).unwrap().to_owned(),
        headers,
        body: String::from_utf8(body).unwrap(),
        is_taken: false,
    })
}
