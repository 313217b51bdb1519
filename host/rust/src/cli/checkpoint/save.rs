//! `checkpoint save`: a state and blobs that are known to be whole.

use super::args::SaveArgs;
use crate::checkpoint::{CheckpointStore, Draft, JobOptions, Saved};
use crate::cli::input::Input;
use crate::cli::location::Location;
use crate::cli::pipe::{self, CommandLine};
use crate::cli::rights::STDIN;
use crate::{Code, Error, Result};
use std::fs::File;
use std::io;
use std::path::Path;

enum State<'a> {
    Text(&'a [u8]),
    File(File),
    Produced(Input),
}

fn named_file(args: &SaveArgs) -> Option<&Path> {
    args.file.as_deref().filter(|path| *path != Path::new("-"))
}

fn reads_stdin(args: &SaveArgs) -> bool {
    named_file(args).is_none() && args.state.is_none() && args.command.is_empty()
}

/// The files that it reads.
pub fn sources(args: &SaveArgs) -> impl Iterator<Item = &Path> {
    let state = named_file(args).or(reads_stdin(args).then_some(Path::new(STDIN)));
    state.into_iter().chain(args.blob.iter().map(|(_, path)| &**path))
}

fn refuse_bare_pipes(args: &SaveArgs, typed: &CommandLine) -> Result<()> {
    if args.trust_pipe {
        return Ok(());
    }
    let is_piped =
        named_file(args).map_or_else(|| reads_stdin(args) && pipe::is_stdin(), pipe::is_at);
    if is_piped && args.expect_size.is_none() {
        let typed = typed.without(args.file.as_deref().unwrap_or(Path::new("-")));
        let better = format!("{}` or `{}", typed.with("-- COMMAND"), typed.with("--state TEXT"));
        let store = args.store.to_string_lossy();
        return Err(pipe::refusal(&store, "would become the latest checkpoint", &better));
    }
    match args.blob.iter().find(|(_, path)| pipe::is_at(path)) {
        Some((name, path)) => {
            Err(Error::new(Code::BarePipe, &path.to_string_lossy()).with_cause(&format!(
                "write the blob {name:?} to a file first, or vouch for it with `--trust-pipe`"
            )))
        }
        None => Ok(()),
    }
}

fn open(path: &Path) -> Result<File> {
    let location = Location::Local(path.into());
    if location.is_directory() {
        return Err(location.error(Code::BadArgument, "it is a directory"));
    }
    File::open(path).map_err(|error| location.io_error(&error))
}

pub fn run(store: &CheckpointStore, args: &SaveArgs, typed: &CommandLine) -> Result<Saved> {
    // Input that is refused or missing fences nobody.
    refuse_bare_pipes(args, typed)?;
    let blobs = args.blob.iter().map(|(_, path)| path);
    blobs.filter(|path| !pipe::is_at(path)).try_for_each(|path| open(path).map(drop))?;
    let state = match (&args.state, named_file(args)) {
        (Some(text), _) => State::Text(text.as_encoded_bytes()),
        (_, Some(path)) => State::File(open(path)?),
        _ => {
            let may_use_pipe = args.trust_pipe || args.expect_size.is_some();
            State::Produced(Input::start(&args.command, 0, may_use_pipe)?)
        }
    };

    let mut options = JobOptions::new().assume_published(args.assume_published);
    options.retain = args.retain;
    let mut draft = store.take_over(&options)?.0.begin()?;
    let size = add_state(&mut draft, state)?;
    if let Some(expected) = args.expect_size.filter(|expected| *expected != size) {
        let error = Error::new(Code::InputFailed, "the state").with_values(expected, size);
        return Err(error.with_cause("it does not match --expect-size"));
    }
    for (name, path) in &args.blob {
        draft.add_blob(name, open(path)?)?;
    }
    for name in &args.share {
        if !draft.share_blob(name)? {
            return Err(Error::new(Code::NotFound, name)
                .with_cause("no retained checkpoint has a blob of this name"));
        }
    }
    draft.save()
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
