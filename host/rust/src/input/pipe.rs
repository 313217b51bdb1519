//! Bare pipes: input whose end looks the same whether its producer has finished or died.

use crate::{Code, Error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, Stat};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;

fn is_pipe(found: rustix::io::Result<Stat>) -> bool {
    let kind = found.map(|found| FileType::from_raw_mode(found.st_mode));
    matches!(kind, Ok(FileType::Fifo | FileType::Socket))
}

pub fn is_stdin() -> bool {
    is_pipe(rustix::fs::fstat(std::io::stdin()))
}

/// Such as the name that a shell gives for `<(producer)`.
pub fn is_at(path: &Path) -> bool {
    is_pipe(rustix::fs::stat(path))
}

/// What a command gets in place of a bare pipe, which it would only pass on: an input that fails when it is read.
pub struct StandIn(UnixStream);

impl StandIn {
    pub fn new() -> io::Result<Self> {
        let (_closed, mut socket) = UnixStream::pair()?;
        // Closing with a byte unread leaves an error at the other end, which the first read takes.
        socket.write_all(&[0])?;
        Ok(Self(socket))
    }

    pub fn stdio(&self) -> io::Result<Stdio> {
        Ok(OwnedFd::from(self.0.try_clone()?).into())
    }

    /// Once the command has ended: whether it needed the pipe. `has_produced` says that it wrote something
    /// and exited 0. So does `ssh`, which reads whatever it is given, and under cron is given an empty pipe.
    pub fn was_needed(&self, has_produced: bool) -> bool {
        let was_read = !matches!(self.0.take_error(), Ok(Some(_)));
        was_read && !(has_produced && is_stdin_at_end())
    }
}

fn is_stdin_at_end() -> bool {
    let stdin = io::stdin();
    let is_ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default()));
    is_ready == Ok(1) && rustix::io::ioctl_fionread(&stdin) == Ok(0)
}

pub fn refusal_of_filter(program: &str) -> Error {
    Error::new(Code::BarePipe, program).with_cause(
        "the command reads that pipe. Make the producer part of it, as in \
         `-- bash -o pipefail -c 'PRODUCER | COMMAND'`, or add `</dev/null` if it needs no input. \
         `--trust-pipe` vouches for the pipe",
    )
}

/// `danger` says what would become of half the input, and `better` is the command to run instead.
pub fn refusal(object: &str, danger: &str, better: &str) -> Error {
    let cause = format!(
        "half an input {danger}. Run `{better}`, or add `--expect-size N`, or redirect a file with `<`. \
         `--trust-pipe` vouches for the pipe"
    );
    Error::new(Code::BarePipe, object).with_cause(&cause)
}
