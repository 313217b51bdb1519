//! An HTTP proxy in front of an S3 server, which counts requests and spoils those it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// `/bucket/key`, decoded.
    pub path: String,
    pub query: String,
    /// In lower case.
    pub headers: String,
    pub body_bytes: usize,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// Its value as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_put_of(&self, ending: &str) -> bool {
        self.method == "PUT" && self.path.ends_with(ending) && !self.query.contains("uploadId")
    }

    pub fn is_part(&self) -> bool {
        self.method == "PUT" && self.query.contains("uploadId")
    }

    pub fn is_begin(&self) -> bool {
        self.method == "POST" && self.query.starts_with("uploads")
    }

    pub fn is_complete(&self) -> bool {
        self.method == "POST" && self.query.contains("uploadId")
    }

    /// Whether it makes a file that readers see.
    pub fn publishes(&self) -> bool {
        (self.is_complete() || self.is_put_of("")) && !self.path.contains("/.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Pass,
    /// The server carries it out, and the client never hears.
    LoseReply,
    /// Answers with a status and an error code, and the server never sees it.
    Answer(u16, &'static str),
    /// Denies it in MinIO's words.
    DenyAsMinio,
    /// Hangs up in the middle of the request's body.
    Reset,
    /// Reads half the request's body, and then nothing.
    Stall,
    /// Hangs up in the middle of the reply's body.
    CutReply,
    /// Sends half the reply's body, and then nothing.
    StallReply,
    /// Turns a 412 into a success, as it looks from a store that ignores conditions.
    IgnoreCondition,
    /// Keeps it from the server until [`Proxy::release`], whether or not its client is still there.
    Hold,
    /// Says that the bucket is in this region.
    Redirect(&'static str),
    /// Reads the request's body at about so many bytes a second.
    Trickle(usize),
    /// Answers with a web page.
    WebPage,
    /// Replaces words in the reply by others of the same length.
    Reword(&'static [(&'static str, &'static str)]),
}

type Rule = Box<dyn FnMut(&Request) -> Action + Send>;

#[derive(Default)]
struct Shared {
    rule: Mutex<Option<Rule>>,
    seen: Mutex<Vec<Request>>,
    held: Mutex<Held>,
    moved: Condvar,
}

/// How many requests have been held, let go, and answered by the server since.
#[derive(Default)]
struct Held {
    taken: usize,
    released: usize,
    landed: usize,
}

impl Shared {
    fn hold(&self) {
        let mut held = self.held.lock().unwrap();
        held.taken += 1;
        let number = held.taken;
        drop(self.moved.wait_while(held, |held| held.released < number));
    }
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn start(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = Arc::downgrade(&proxy.shared);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                std::thread::spawn(move || serve(client, server, &shared));
            }
        });
        proxy
    }

    pub fn set(&self, rule: impl FnMut(&Request) -> Action + Send + 'static) {
        *self.shared.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn heal(&self) {
        self.set(|_| Action::Pass);
    }

    /// Spoils the next `times` requests that match.
    pub fn spoil(
        &self,
        mut times: usize,
        action: Action,
        matches: impl Fn(&Request) -> bool + Send + 'static,
    ) {
        self.set(move |request| match times > 0 && matches(request) {
            true => {
                times -= 1;
                action
            }
            false => Action::Pass,
        });
    }

    /// How many requests have been held so far.
    pub fn held(&self) -> usize {
        self.shared.held.lock().unwrap().taken
    }

    /// Lets the first `count` of them go, and waits until the server has answered those.
    pub fn release(&self, count: usize) {
        let mut held = self.shared.held.lock().unwrap();
        held.released = held.released.max(count);
        self.shared.moved.notify_all();
        drop(self.shared.moved.wait_while(held, |held| held.landed < held.released));
    }

    pub fn seen(&self) -> Vec<Request> {
        self.shared.seen.lock().unwrap().clone()
    }

    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.shared.seen.lock().unwrap().iter().filter(|request| matches(request)).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Wakes the listener, so that it can end.
        self.shared = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn reply(status: u16, body: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status} Proxy\r\nConnection: close\r\nETag: \"0\"\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
}

pub(crate) fn content_length(headers: &str) -> Option<usize> {
    headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
}

fn is_whole(answer: &[u8], has_no_body: bool) -> bool {
    let Some(end) = answer.windows(4).position(|window| window == b"\r\n\r\n") else {
        return false;
    };
    let length = content_length(&String::from_utf8_lossy(&answer[..end]).to_lowercase());
    has_no_body
        || answer.starts_with(b"HTTP/1.1 204")
        || length.is_some_and(|length| answer.len() >= end + 4 + length)
}

/// Serves one request, and closes the connection.
fn serve(mut client: TcpStream, server: u16, shared: &Shared) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(client.try_clone()?), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let mut words = head.split(' ');
    let (method, target) = (words.next().unwrap().into(), words.next().unwrap());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let headers = head.to_lowercase();
    let is_expecting = headers.contains("\r\nexpect: 100-continue");
    let body_bytes = content_length(&headers).unwrap_or(0);
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into();
    let request = Request { method, path, query: query.into(), headers, body_bytes };
    let action = shared.rule.lock().unwrap().as_mut().map_or(Action::Pass, |rule| rule(&request));
    shared.seen.lock().unwrap().push(request);
    // Java's clients would wait 3 s before each body.
    if is_expecting {
        client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
    }
    let hang = || std::thread::sleep(std::time::Duration::from_secs(20));
    let mut body = vec![
        0;
        if matches!(action, Action::Reset | Action::Stall) {
            body_bytes / 2
        } else {
            body_bytes
        }
    ];
    if let Action::Trickle(rate) = action {
        for block in body.chunks_mut(rate / 10) {
            reader.read_exact(block)?;
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    } else {
        reader.read_exact(&mut body)?;
    }
    match action {
        Action::Reset => return Ok(()),
        Action::Stall => {
            hang();
            return Ok(());
        }
        Action::Hold => shared.hold(),
        Action::WebPage => {
            return client.write_all(&reply(200, "<html><body>Welcome</body></html>"));
        }
        Action::Redirect(region) => {
            let headers = format!("x-amz-bucket-region: {region}\r\nContent-Length: 0");
            return write!(client, "HTTP/1.1 301 Proxy\r\nConnection: close\r\n{headers}\r\n\r\n");
        }
        Action::DenyAsMinio => {
            let error = "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>";
            return client.write_all(&reply(403, error));
        }
        Action::Answer(status, code) => {
            return client.write_all(&reply(
                status,
                &format!("<Error><Code>{code}</Code><Message>by the proxy</Message></Error>"),
            ));
        }
        _ => {}
    }
    let (mut upstream, mut answer) = (TcpStream::connect(("127.0.0.1", server))?, Vec::new());
    upstream.set_nodelay(true)?;
    let lines = head.trim_end().lines().filter(|line| !line.to_lowercase().starts_with("expect:"));
    let lines: Vec<_> = lines.chain(["Connection: close", "", ""]).collect();
    upstream.write_all(lines.join("\r\n").as_bytes())?;
    // A server may answer, and hang up, before it has read the body.
    let _ = upstream.write_all(&body);
    let mut block = vec![0; 1 << 16];
    // SeaweedFS does not always hang up after its reply.
    while !is_whole(&answer, head.starts_with("HEAD"))
        && let Ok(count @ 1..) = upstream.read(&mut block)
    {
        answer.extend_from_slice(&block[..count]);
    }
    if action == Action::Hold {
        shared.held.lock().unwrap().landed += 1;
        shared.moved.notify_all();
    }
    match action {
        Action::LoseReply => Ok(()),
        Action::IgnoreCondition if answer.starts_with(b"HTTP/1.1 412") => {
            // A client would ask again for a minute if a part's copy had no result.
            let copied = "<CopyPartResult><ETag>\"0\"</ETag></CopyPartResult>";
            client.write_all(&reply(200, if head.contains("UploadPartCopy") { copied } else { "" }))
        }
        Action::Reword(pairs) => {
            let (head, body) = str::from_utf8(&answer).unwrap().split_once("\r\n\r\n").unwrap();
            let body =
                pairs.iter().fold(body.to_owned(), |body, (old, new)| body.replace(old, new));
            write!(client, "{head}\r\n\r\n{body}")
        }
        Action::CutReply => client.write_all(&answer[..answer.len() * 2 / 3]),
        Action::StallReply => client.write_all(&answer[..answer.len() * 2 / 3]).map(|()| hang()),
        _ => client.write_all(&answer),
    }
}
