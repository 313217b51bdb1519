//! Copying a state and blobs into a checkpoint, if they are known to be whole.

use crate::checkpoint::{CheckpointStore, Draft, JobOptions, Saved};
use crate::input::{Input, pipe};
use crate::location::Location;
use crate::location::privacy::STDIN;
use crate::{Code, Error, Result};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Where a state comes from.
pub enum StateSource<'a> {
    Text(&'a [u8]),
    File(&'a Path),
    Command(&'a [OsString]),
    Stdin,
}

/// A state that is ready to be read.
enum State<'a> {
    Text(&'a [u8]),
    File(File),
    Produced(Input),
}

/// One checkpoint to save.
pub struct Save<'a> {
    pub state: StateSource<'a>,
    pub blobs: &'a [(String, PathBuf)],
    /// The blobs to keep of retained checkpoints.
    pub shared_blobs: &'a [String],
    pub expect_size: Option<u64>,
    /// Whether the end of a pipe counts as the end of its state or blob.
    pub trust_pipe: bool,
    /// The command line to suggest in place of a bare pipe.
    pub suggestion: String,
    pub options: JobOptions,
}

impl<'a> Save<'a> {
    /// The files that it reads.
    pub fn sources(&self) -> Vec<&'a Path> {
        let mut paths = match self.state {
            StateSource::File(path) => vec![path],
            StateSource::Stdin => vec![Path::new(STDIN)],
            StateSource::Text(_) | StateSource::Command(_) => Vec::new(),
        };
        paths.extend(self.blobs.iter().map(|(_, path)| &**path));
        paths
    }

    /// `location` is the store's, for errors.
    pub fn run(&self, store: &CheckpointStore, location: &str) -> Result<Saved> {
        // Input that is refused or missing fences nobody.
        self.refuse_bare_pipes(location)?;
        for (_, path) in self.blobs {
            if !pipe::is_at(path) {
                open(path)?;
            }
        }
        let may_use_pipe = self.trust_pipe || self.expect_size.is_some();
        let state = match self.state {
            StateSource::Text(bytes) => State::Text(bytes),
            StateSource::File(path) => State::File(open(path)?),
            StateSource::Command(command) => {
                State::Produced(Input::start(command, 0, may_use_pipe)?)
            }
            StateSource::Stdin => State::Produced(Input::start(&[], 0, may_use_pipe)?),
        };

        let (job, _) = store.take_over(&self.options)?;
        let mut draft = job.begin()?;
        let size = add_state(&mut draft, state)?;
        if let Some(expected) = self.expect_size
            && expected != size
        {
            let error = Error::new(Code::InputFailed, "the state").with_values(expected, size);
            return Err(error.with_cause("it does not match --expect-size"));
        }

        for (name, path) in self.blobs {
            draft.add_blob(name, open(path)?)?;
        }
        for name in self.shared_blobs {
            if !draft.share_blob(name)? {
                return Err(Error::new(Code::NotFound, name)
                    .with_cause("no retained checkpoint has a blob of this name"));
            }
        }
        draft.save()
    }

    fn refuse_bare_pipes(&self, location: &str) -> Result<()> {
        if self.trust_pipe {
            return Ok(());
        }
        let is_piped = match self.state {
            StateSource::File(path) => pipe::is_at(path),
            StateSource::Stdin => pipe::is_stdin(),
            StateSource::Text(_) | StateSource::Command(_) => false,
        };
        if is_piped && self.expect_size.is_none() {
            return Err(pipe::refusal(
                location,
                "would become the latest checkpoint",
                &self.suggestion,
            ));
        }

        let Some((name, path)) = self.blobs.iter().find(|(_, path)| pipe::is_at(path)) else {
            return Ok(());
        };
        let cause =
            format!("write the blob {name:?} to a file first, or vouch for it with `--trust-pipe`");
        Err(Error::new(Code::BarePipe, &path.to_string_lossy()).with_cause(&cause))
    }
}

fn open(path: &Path) -> Result<File> {
    let location = Location::Local(path.into());
    if location.is_directory() {
        return Err(location.error(Code::BadArgument, "it is a directory"));
    }
    File::open(path).map_err(|error| location.io_error(&error))
}

/// Returns its size.
fn add_state(draft: &mut Draft, state: State<'_>) -> Result<u64> {
    let unread = |error: io::Error| {
        Error::new(Code::InputFailed, "the state").with_cause(&error.to_string())
    };
    match state {
        State::Text(bytes) => draft.append(bytes).map(|()| bytes.len() as u64),
        State::File(mut file) => {
            io::copy(&mut file, draft).map_err(|error| error.downcast().unwrap_or_else(unread))
        }
        State::Produced(mut input) => {
            let mut size = 0;
            while let Some(block) = input.next()? {
                draft.append(block)?;
                size += block.len() as u64;
            }
            Ok(size)
        }
    }
}
