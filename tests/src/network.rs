//! A relay in front of an S3 server that stands for a real network. It keeps connections open, as the
//! [fault proxy](crate::proxy) does not, and delays each request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

pub const LATENCY: Duration = Duration::from_millis(30);

#[derive(Clone, Copy)]
enum Delay {
    /// Each request waits for [`LATENCY`].
    Fixed,
    /// Requests wait until the client has sent all that it can without an answer, and then go together.
    /// Each such round is one round trip that the client cannot overlap with the one before.
    InRounds,
}

struct State {
    /// The first line of each request, with its round.
    requests: Vec<(usize, String)>,
    rounds: usize,
    held: usize,
    unanswered: usize,
    moved: Instant,
    client: Option<u32>,
}

struct Shared {
    delay: Delay,
    state: Mutex<State>,
    released: Condvar,
}

pub struct Network {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Network {
    pub fn with_latency(server: u16) -> Self {
        Self::start(server, Delay::Fixed)
    }

    pub fn in_rounds(server: u16) -> Self {
        let network = Self::start(server, Delay::InRounds);
        let shared = Arc::downgrade(&network.shared);
        std::thread::spawn(move || {
            while let Some(shared) = shared.upgrade() {
                shared.release_if_quiet();
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        network
    }

    fn start(server: u16, delay: Delay) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 4096).unwrap();
        let state = State {
            requests: Vec::new(),
            rounds: 0,
            held: 0,
            unanswered: 0,
            moved: Instant::now(),
            client: None,
        };
        let shared = Arc::new(Shared { delay, state: state.into(), released: Condvar::new() });
        let network = Self { port: listener.local_addr().unwrap().port(), shared };
        let shared = Arc::downgrade(&network.shared);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = shared.upgrade() else { return };
                std::thread::spawn(move || relay(&client, server, &shared));
            }
        });
        network
    }

    /// No round ends while this process is at work, however slow the machine is.
    pub fn wait_for(&self, process: u32) {
        self.shared.state.lock().unwrap().client = Some(process);
    }

    /// The requests since the last call, each with its round. The last one's is the count of round trips.
    pub fn take(&self) -> Vec<(usize, String)> {
        let mut requests = std::mem::take(&mut self.shared.state.lock().unwrap().requests);
        let first = requests.first().map_or(0, |(round, _)| *round);
        requests.iter_mut().for_each(|(round, _)| *round = *round - first + 1);
        requests
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        // Wakes the listener, so that it can end once the connections have.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Hundreds of threads that wait may each wake for a moment, so one counts only if it keeps running.
fn is_at_work(process: u32) -> bool {
    let is_running = |stat: &PathBuf| {
        let stat = std::fs::read_to_string(stat).unwrap_or_default();
        stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with(['R', 'D']))
    };
    let threads =
        std::fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let mut running: Vec<_> = threads.map(|thread| thread.path().join("stat")).collect();
    for _ in 0..5 {
        running.retain(is_running);
        if running.is_empty() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(4));
    }
    true
}

impl Shared {
    fn release_if_quiet(&self) {
        let is_quiet = |state: &State| {
            state.held > 0 && state.unanswered == 0 && state.moved.elapsed() >= LATENCY
        };
        let state = self.state.lock().unwrap();
        let client = state.client;
        if !is_quiet(&state) {
            return;
        }
        drop(state);
        let is_busy = client.is_some_and(is_at_work);

        let mut state = self.state.lock().unwrap();
        if !is_busy && is_quiet(&state) {
            state.unanswered = std::mem::take(&mut state.held);
            state.rounds += 1;
            self.released.notify_all();
        }
    }

    fn delay(&self, start: &[u8]) {
        let line = start.split(|byte| *byte == b'\r').next().unwrap_or_default();
        let mut state = self.state.lock().unwrap();
        let round = state.rounds;
        state.requests.push((round, String::from_utf8_lossy(line).into()));
        if let Delay::Fixed = self.delay {
            drop(state);
            return std::thread::sleep(LATENCY);
        }
        state.held += 1;
        state.moved = Instant::now();
        drop(self.released.wait_while(state, |state| state.rounds == round));
    }

    /// The server has sent bytes, which may be the first of an answer.
    fn note_answer(&self, is_first: bool) {
        let mut state = self.state.lock().unwrap();
        state.unanswered = state.unanswered.saturating_sub(is_first.into());
        state.moved = Instant::now();
    }
}

/// The length of a request, with its head. Every client here sends that in one piece.
fn length_of(start: &[u8]) -> usize {
    let head = start.windows(4).position(|window| window == b"\r\n\r\n").expect("a whole head") + 4;
    let headers = String::from_utf8_lossy(&start[..head]).to_lowercase();
    head + crate::proxy::content_length(&headers).unwrap_or(0)
}

fn relay(client: &TcpStream, server: u16, shared: &Shared) -> io::Result<()> {
    let server = TcpStream::connect(("127.0.0.1", server))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let is_asking = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            pump(&server, client, |_| shared.note_answer(is_asking.swap(false, SeqCst)));
        });
        let mut left = 0;
        pump(client, &server, |bytes| {
            if left == 0 {
                left = length_of(bytes);
                shared.delay(bytes);
                is_asking.store(true, SeqCst);
            }
            left -= bytes.len();
        });
    });
    shared.note_answer(is_asking.load(SeqCst));
    Ok(())
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, mut before: impl FnMut(&[u8])) {
    let mut block = vec![0; 64 << 10];
    while let Ok(count @ 1..) = from.read(&mut block) {
        before(&block[..count]);
        if to.write_all(&block[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
