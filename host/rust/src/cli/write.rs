//! `write`: publishing a command's output or standard input.

use crate::cli::args::WriteArgs;
use crate::cli::copy::hint_at_gc;
use crate::cli::input::Input;
use crate::cli::location::Location;
use crate::cli::output::{Output, bytes};
use crate::cli::pipe::{self, CommandLine};
use crate::cli::pump::Pump;
use crate::cli::rights::rights_for;
use crate::cli::signals;
use crate::cli::stores::{Place, Stores};
use crate::store::{EntryKind, Fault};
use crate::{Code, Error, Handle, Kind, Outcome, Result};

pub fn run(args: &WriteArgs, typed: &CommandLine, stores: &Stores, output: &Output) -> Result<()> {
    signals::catch();
    let target = Location::parse(&args.destination)?;
    if target.is_directory() {
        return Err(target.error(Code::TargetNotFile, ""));
    }
    let place = stores.place_with_rights(&target, rights_for(&target, Default::default()))?;
    let published = publish(args, typed, &target, &place, output);
    match published.inspect_err(|error| hint_at_gc(error, &target, stores, output))? {
        (Outcome::Published, size) => {
            output.say(format_args!("published {target:?}, {}", bytes(size)))
        }
        (Outcome::AlreadyPublished, _) => {
            place.finish_cleanup();
            output.say(format_args!("{target:?} is already published"))
        }
    }
    Ok(())
}

fn is_bare_pipe(args: &WriteArgs) -> bool {
    args.command.is_empty() && args.expect_size.is_none() && !args.trust_pipe && pipe::is_stdin()
}

/// Whether the stream may ask to overwrite. One from a bare pipe never does, even if a file appears later.
fn may_overwrite(
    args: &WriteArgs,
    typed: &CommandLine,
    place: &Place,
    resumed: Option<&Handle>,
) -> Result<bool> {
    if !is_bare_pipe(args) {
        return Ok(args.stream.overwrite);
    }
    if !args.stream.overwrite && !resumed.is_some_and(Handle::replaces) {
        return Ok(false);
    }
    let target = place.once.location_of(&place.name);
    match place.once.store().stat(&place.name) {
        Err(error) if error.fault() == Fault::NotFound => Ok(false),
        Err(error) => Err(error.at(&target)),
        Ok(found) if found.kind != EntryKind::Object => {
            Err(Error::new(Code::TargetNotFile, &target))
        }
        Ok(_) => Err(pipe::refusal(&target, "would replace this file", &typed.with("-- COMMAND"))),
    }
}

fn publish(
    args: &WriteArgs,
    typed: &CommandLine,
    target: &Location,
    place: &Place,
    output: &Output,
) -> Result<(Outcome, u64)> {
    let start = args.resume_at.unwrap_or(0);
    let resumed = choose(args, target, place)?;
    let overwrite = may_overwrite(args, typed, place, resumed.as_ref())?;
    let options = place.options()?.overwrite(overwrite).record(&[]);
    let may_replace = overwrite || resumed.as_ref().is_some_and(Handle::replaces);
    let may_use_pipe = !may_replace || args.trust_pipe || args.expect_size.is_some();
    // Before the recovery, which drops what lies past `start`, so that a mistyped command costs nothing.
    let mut input = Input::start(&args.command, start, may_use_pipe)?;
    let stream = match resumed {
        None => place.once.open(&place.name, &options)?,
        Some(handle) => match place.once.recover(&handle, &options.resume_at(start)) {
            // A crash came between publishing and cleaning up.
            Err(error)
                if error.code() == Code::Published
                    && start == handle.length()
                    && is_at_end(args, &mut input, start)? =>
            {
                return Ok((place.once.commit(&handle)?, start));
            }
            recovered => recovered?,
        },
    };
    let bar = output.bar(&target.file_name().to_string_lossy(), start, args.expect_size);
    let mut pump = Pump::new(stream, place, &args.stream, bar);
    let filled = fill(args, input, &mut pump);
    let size = pump.stream.position();
    let kept = bytes(size);
    match filled {
        Ok(()) => pump.commit().map(|outcome| (outcome, size)).inspect_err(|error| {
            if error.kind() == Kind::Conflict {
                let doubt = if is_bare_pipe(args) { "only if their producer finished, " } else { "" };
                output.warn(format_args!(
                    "{kept} are kept; {doubt}`--resume-at {size} --overwrite </dev/null` replaces the file with them"
                ));
            }
        }),
        Err(error) if (size == 0 || error.code() == Code::BarePipe) && args.resume_at.is_none() => {
            let _ = pump.stream.discard();
            Err(error)
        }
        Err(error) => {
            if matches!(error.code(), Code::InputFailed | Code::Interrupted)
                && pump.persist().is_ok()
            {
                output.say(format_args!("{kept} are kept; `--resume-at {size}` goes on from there"));
            }
            Err(error)
        }
    }
}

fn fill(args: &WriteArgs, mut input: Input, pump: &mut Pump) -> Result<()> {
    let wrong_size = |input: &Input, cause, found| {
        input.error(cause).with_values(args.expect_size.unwrap_or_default(), found)
    };
    while let Some(block) = input.next()? {
        let size = pump.stream.position() + block.len() as u64;
        if args.expect_size.is_some_and(|expected| size > expected) {
            return Err(wrong_size(&input, "it is longer than --expect-size", size));
        }
        pump.feed(block)?;
    }
    // Ctrl-C ends the producer too, and that must not pass for the end of its output.
    pump.feed(&[])?;
    match pump.stream.position() {
        size if args.expect_size.is_some_and(|expected| size != expected) => {
            Err(wrong_size(&input, "it does not match --expect-size", size))
        }
        0 if is_bare_pipe(args) => Err(input.error(
            "the pipe was empty, as when its producer fails; for an empty file, add --trust-pipe",
        )),
        _ => Ok(()),
    }
}

/// Whether the producer has nothing to add at `offset`.
fn is_at_end(args: &WriteArgs, input: &mut Input, offset: u64) -> Result<bool> {
    loop {
        match input.next()? {
            Some([]) if !signals::raised() => {}
            next => {
                return Ok(
                    next.is_none() && args.expect_size.is_none_or(|expected| expected == offset)
                );
            }
        }
    }
}

/// The stream that `--resume-at` means.
fn choose(args: &WriteArgs, target: &Location, place: &Place) -> Result<Option<Handle>> {
    let Some(offset) = args.resume_at else {
        return Ok(None);
    };
    let id = |handle: &Handle| format!("{:016x}", handle.lineage());
    let streams = place.once.resumable(&place.name, &place.options()?)?;
    let mut handles: Vec<_> = streams.into_iter().map(|stream| stream.handle).collect();
    handles.retain(|handle| {
        !handle.is_direct() && args.lineage.is_none_or(|wanted| wanted == handle.lineage())
    });
    match &handles[..] {
        [] if args.lineage.is_some() => Err(target.error(
            Code::NotFound,
            "no unfinished stream has that lineage; `onceward status` lists them",
        )),
        [] if offset > 0 => Err(target
            .error(Code::BeyondDurable, "it has no unfinished stream")
            .with_values(0, offset)),
        [] | [_] => Ok(handles.pop()),
        several => {
            let choices: Vec<_> = several
                .iter()
                .map(|handle| format!("{} ({} durable)", id(handle), handle.length()))
                .collect();
            let cause = format!(
                "it has several unfinished streams; choose one with --lineage: {}",
                choices.join(", ")
            );
            Err(Error::new(Code::BadArgument, &target.to_string()).with_cause(&cause))
        }
    }
}
