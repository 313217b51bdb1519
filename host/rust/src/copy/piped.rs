//! Publishing a command's output, or standard input.

use super::CopyOptions;
use super::pump::Pump;
use crate::input::{Input, pipe};
use crate::location::privacy::rights_for;
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::StreamStatus;
use crate::store::{EntryKind, Fault};
use crate::{Code, Error, Event, Handle, Kind, Level, Options, Outcome, Result, Stream};
use serde_json::json;
use std::ffi::OsString;
use std::sync::Arc;

/// One file, and where its bytes come from.
pub struct Piped<'a> {
    pub target: &'a Location,
    /// The producer; none for standard input.
    pub command: &'a [OsString],
    /// How many durable bytes to keep. The input is the bytes after them.
    pub resume_at: Option<u64>,
    /// Which unfinished stream to resume.
    pub lineage: Option<u64>,
    pub expect_size: Option<u64>,
    /// Whether the end of a pipe counts as the end of the file.
    pub trust_pipe: bool,
    /// The command line to suggest in place of a bare pipe.
    pub suggestion: String,
    /// The command line that writes the target, with no input.
    pub bare_command: String,
    pub options: CopyOptions,
}

impl Piped<'_> {
    /// Gives the other streams to the target, which earlier runs have left.
    pub fn publish(&self, stores: &Stores) -> Result<Vec<StreamStatus>> {
        self.target.check_file()?;
        let place = self.place(stores)?;

        let file = self.target.to_string();
        let event = match self.write(&place)? {
            (Outcome::Published, size) => Event::published(Level::Info, file, size),
            (Outcome::AlreadyPublished, _) => {
                place.finish_cleanup();
                Event::already_published(Level::Info, file)
            }
        };
        self.options.watch.tell(event);
        // The file is published, whatever comes of this.
        if place.once.resumable(&place.name, &place.staging).is_ok_and(|left| left.is_empty()) {
            return Ok(Vec::new());
        }
        let mut left = place.once.status(&place.query()).unwrap_or_default().streams;
        left.retain(|stream| {
            !stream.flink && stream.target.as_ref().is_none_or(|it| *it == place.name)
        });
        Ok(left)
    }

    fn place(&self, stores: &Stores) -> Result<Place> {
        let rights = rights_for(self.target, Default::default());
        let place = stores.place_with(self.target, &Arc::new(rights.into()))?;
        #[cfg(feature = "s3")]
        if let Location::S3 { bucket, .. } = self.target {
            let store = stores.bucket(bucket, "")?.store.publishing_once();
            let once = crate::Onceward::with_runtime(Arc::new(store), &Default::default());
            return Ok(Place { once, ..place });
        }
        Ok(place)
    }

    /// Whether something other than its end says that the input is whole.
    const fn is_vouched_for(&self) -> bool {
        self.trust_pipe || self.expect_size.is_some()
    }

    fn is_bare_pipe(&self) -> bool {
        self.command.is_empty() && !self.is_vouched_for() && pipe::is_stdin()
    }

    /// Whether the stream may ask to overwrite. One from a bare pipe never does, even if a file appears later.
    fn may_overwrite(&self, place: &Place, resumed: Option<&Handle>) -> Result<bool> {
        if !self.is_bare_pipe() {
            return Ok(self.options.overwrite);
        }
        if !self.options.overwrite && !resumed.is_some_and(Handle::replaces) {
            return Ok(false);
        }
        let target = place.once.location_of(&place.name);
        match place.once.store().stat(&place.name) {
            Err(error) if error.fault() == Fault::NotFound => Ok(false),
            Err(error) => Err(error.at(&target)),
            Ok(found) if found.kind != EntryKind::Object => {
                Err(Error::new(Code::TargetNotFile, &target))
            }
            Ok(_) => Err(pipe::refusal(&target, "would replace this file", &self.suggestion)),
        }
    }

    /// Gives the size of the file, too.
    fn write(&self, place: &Place) -> Result<(Outcome, u64)> {
        let start = self.resume_at.unwrap_or(0);
        let resumed = self.choose(place)?;
        let overwrite = self.may_overwrite(place, resumed.as_ref())?;
        let options = place.staged(Options::new())?.overwrite(overwrite).record(&[]);
        // Whoever resumes needs a record that says that the file was published.
        let options = options.stage_late(self.resume_at.is_none());

        let may_replace = overwrite || resumed.as_ref().is_some_and(Handle::replaces);
        let may_use_pipe = !may_replace || self.is_vouched_for();
        // Before the recovery, which drops what lies past `start`, so that a mistyped command costs nothing.
        let mut input = Input::start(self.command, start, may_use_pipe)?;

        let stream = match resumed {
            None => place.once.open(&place.name, &options)?,
            Some(handle) => match place.once.recover(&handle, &options.resume_at(start)) {
                // A crash came between publishing and cleaning up.
                Err(error)
                    if error.code() == Code::Published
                        && start == handle.length()
                        && self.is_at_end(&mut input, start)? =>
                {
                    return Ok((place.once.commit(&handle)?, start));
                }
                recovered => recovered?,
            },
        };

        let mut pump = Pump::new(stream, place, self.target, &self.options, self.expect_size);
        if let Err(error) = self.fill(input, &mut pump) {
            self.keep_or_discard(pump, &error);
            return Err(error);
        }
        let size = pump.stream.position();
        let committed = pump.commit();
        if let Err(error) = &committed {
            self.offer_sealed(pump.stream, error, &place.once.location_of(&place.name));
        }
        Ok((committed?, size))
    }

    /// After a commit that the user must decide on: gives the command that publishes the stream.
    fn offer_sealed(&self, stream: Stream, error: &Error, target: &str) {
        let (purpose, flag) = match error.code() {
            code if code.kind() == Kind::Conflict => {
                ("to replace the file with them", " --overwrite")
            }
            Code::Unconfirmed if error.object() == target => {
                ("to publish them if no consumer has the file", "")
            }
            _ => return,
        };
        let size = stream.position();
        let Ok(sealed) = stream.seal() else { return };
        let lineage = sealed.handle().lineage();
        let doubt = if self.is_bare_pipe() { "only if their producer finished, " } else { "" };
        let advice = format!(
            "{doubt}{purpose}, run: {} --lineage {lineage:016x} --resume-at {size}{flag} </dev/null",
            self.bare_command
        );
        self.tell_kept(Level::Warning, size, &advice);
    }

    /// After a failure: keeps the bytes that a later run can go on from.
    fn keep_or_discard(&self, mut pump: Pump<'_>, error: &Error) {
        let size = pump.stream.position();
        let is_useless = size == 0 || error.code() == Code::BarePipe;
        if is_useless && self.resume_at.is_none() {
            let _ = pump.stream.discard();
        } else if matches!(error.code(), Code::InputFailed | Code::Interrupted)
            && pump.persist().is_ok()
        {
            self.tell_kept(Level::Info, size, &format!("`--resume-at {size}` goes on from there"));
        }
    }

    fn tell_kept(&self, level: Level, size: u64, advice: &str) {
        let message = format!("{} are kept; {advice}", bytes(size));
        self.options.watch.notice(level, "kept", &message, json!({ "bytes": size }));
    }

    fn fill(&self, mut input: Input, pump: &mut Pump<'_>) -> Result<()> {
        while let Some(block) = input.next()? {
            let size = pump.stream.position() + block.len() as u64;
            if let Some(expected) = self.expect_size
                && size > expected
            {
                return Err(input
                    .error("it is longer than --expect-size")
                    .with_values(expected, size));
            }
            pump.feed(block)?;
        }
        // Ctrl-C ends the producer too, and that must not pass for the end of its output.
        pump.feed(&[])?;

        let size = pump.stream.position();
        match self.expect_size {
            Some(expected) if size != expected => {
                Err(input.error("it does not match --expect-size").with_values(expected, size))
            }
            None if size == 0 && self.is_bare_pipe() => Err(input.error(
                "the pipe was empty, as when its producer fails; for an empty file, add --trust-pipe",
            )),
            _ => Ok(()),
        }
    }

    /// Whether the producer has nothing to add at `offset`.
    fn is_at_end(&self, input: &mut Input, offset: u64) -> Result<bool> {
        loop {
            match input.next()? {
                Some([]) if !self.options.watch.is_cancelled() => {}
                Some(_) => return Ok(false),
                None => return Ok(self.expect_size.is_none_or(|expected| expected == offset)),
            }
        }
    }

    /// The stream that is to be resumed.
    fn choose(&self, place: &Place) -> Result<Option<Handle>> {
        let Some(offset) = self.resume_at else {
            return Ok(None);
        };
        let streams = place.once.resumable(&place.name, &place.staging)?;
        let mut handles: Vec<_> = streams.into_iter().map(|stream| stream.handle).collect();
        handles.retain(|handle| {
            !handle.is_direct() && self.lineage.is_none_or(|wanted| wanted == handle.lineage())
        });

        match &handles[..] {
            [] if self.lineage.is_some() => Err(self.target.error(
                Code::NotFound,
                "no unfinished stream has that lineage; `onceward status` lists them",
            )),
            [] if offset > 0 => {
                let error = self.target.error(Code::BeyondDurable, "it has no unfinished stream");
                Err(error.with_values(0, offset))
            }
            [] | [_] => Ok(handles.pop()),
            several => {
                let describe = |handle: &Handle| {
                    format!("{:016x} ({} durable)", handle.lineage(), handle.length())
                };
                let choices: Vec<_> = several.iter().map(describe).collect();
                let cause = format!(
                    "it has several unfinished streams; choose one with --lineage: {}",
                    choices.join(", ")
                );
                Err(self.target.error(Code::BadArgument, &cause))
            }
        }
    }
}
