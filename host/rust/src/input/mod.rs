//! Standard input or a command's output, read so that signals and timers are still served.

pub mod pipe;

use crate::{Code, Error, Result};
use pipe::StandIn;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Child, Command, ExitStatus, Stdio};

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub struct Input {
    pipe: OwnedFd,
    child: Option<Child>,
    stand_in: Option<StandIn>,
    has_bytes: bool,
    name: String,
    buffer: Vec<u8>,
}

impl Input {
    /// Runs `command`, which learns the offset from `ONCEWARD_RESUME_AT`. With none, standard input.
    ///
    /// If standard input is a pipe, the command gets it only with `may_use_pipe`.
    pub fn start(command: &[OsString], offset: u64, may_use_pipe: bool) -> Result<Self> {
        let name = command
            .first()
            .map_or("standard input".into(), |program| program.to_string_lossy().into_owned());
        let failed = |error: std::io::Error| {
            Error::new(Code::InputFailed, &name)
                .with_cause(&format!("it cannot be started: {error}"))
        };
        let withholds_pipe = !may_use_pipe && !command.is_empty() && pipe::is_stdin();
        let stand_in = if withholds_pipe { Some(StandIn::new().map_err(failed)?) } else { None };

        let (pipe, child): (OwnedFd, _) = match command.split_first() {
            None => (std::io::stdin().as_fd().try_clone_to_owned().map_err(failed)?, None),
            Some((program, arguments)) => {
                let (reader, writer) = std::io::pipe().map_err(failed)?;
                let stdin = stand_in.as_ref().map_or(Ok(Stdio::inherit()), StandIn::stdio);
                let child = Command::new(program)
                    .args(arguments)
                    .stdin(stdin.map_err(failed)?)
                    .env("ONCEWARD_RESUME_AT", offset.to_string())
                    .stdout(Stdio::from(writer))
                    .spawn();
                (reader.into(), Some(child.map_err(failed)?))
            }
        };
        Ok(Self { pipe, child, stand_in, has_bytes: false, name, buffer: vec![0; 1 << 20] })
    }

    pub fn error(&self, cause: &str) -> Error {
        Error::new(Code::InputFailed, &self.name).with_cause(cause)
    }

    /// The next bytes, which are none if the input is idle. `None` at its end.
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        let read = match poll(&mut [PollFd::new(&self.pipe, PollFlags::IN)], Some(&TICK)) {
            Ok(0) => Err(Errno::AGAIN),
            ready => ready.and_then(|_| rustix::io::read(&self.pipe, &mut self.buffer[..])),
        };
        match read {
            Ok(0) if self.finish()? => Ok(None),
            Ok(0) => Ok(Some(&[])),
            Ok(count) => {
                self.has_bytes = true;
                Ok(Some(&self.buffer[..count]))
            }
            Err(Errno::AGAIN | Errno::INTR) => Ok(Some(&[])),
            Err(error) => Err(self.error(&error.to_string())),
        }
    }

    /// Whether the producer has ended well. A command may close its output long before it exits.
    fn finish(&mut self) -> Result<bool> {
        match self.child.as_mut().map(Child::try_wait) {
            None => Ok(true),
            Some(Ok(Some(status))) => self.judge(status).map(|()| true),
            Some(Ok(None)) => {
                std::thread::sleep(std::time::Duration::from_millis(1));
                Ok(false)
            }
            Some(Err(error)) => Err(self.error(&error.to_string())),
        }
    }

    fn judge(&mut self, status: ExitStatus) -> Result<()> {
        let has_produced = status.success() && self.has_bytes;
        if self.stand_in.take().is_some_and(|stand_in| stand_in.was_needed(has_produced)) {
            return Err(pipe::refusal_of_filter(&self.name));
        }
        if status.success() { Ok(()) } else { Err(self.error(&format!("it ended with {status}"))) }
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child
            && matches!(child.try_wait(), Ok(None))
        {
            let _ = kill_process(Pid::from_child(child), Signal::TERM);
        }
    }
}
