//! Copying one file: skip it, resume it or start it.

use crate::cli::archived;
use crate::cli::args::CpArgs;
use crate::cli::location::Location;
use crate::cli::output::{Output, bytes, quoted};
use crate::cli::pump::Pump;
use crate::cli::rights::rights_for;
use crate::cli::source::{Fingerprint, Source};
use crate::cli::stores::{Place, Stores};
use crate::store::{EntryKind, Fault, Metadata};
use crate::{Code, Error, Handle, Kind, Options, Outcome, Result, Stream};

struct Copy<'a> {
    source: &'a Source,
    target: &'a Location,
    place: Place,
    args: &'a CpArgs,
    stores: &'a Stores,
    output: &'a Output,
}

pub fn copy(
    source: &Source,
    target: &Location,
    args: &CpArgs,
    stores: &Stores,
    output: &Output,
) -> Result<Outcome> {
    if target.is_directory() {
        return Err(target.error(Code::TargetNotFile, ""));
    }
    let copy = Copy {
        source,
        target,
        place: stores.place_with_rights(target, rights_for(target, source.rights))?,
        args,
        stores,
        output,
    };
    match copy.compare_with_target()? {
        Some(true) => return copy.accept_target(),
        Some(false) if !args.stream.overwrite => return Err(target.error(Code::TargetDiffers, "")),
        _ => {}
    }
    match copy.resume_or_start() {
        // Another copy of the same bytes may have won, and taken our staging with it.
        Err(error)
            if (error.kind() == Kind::Conflict || error.code() == Code::Published)
                && copy.compare_with_target()? == Some(true) =>
        {
            copy.accept_target()
        }
        copied => copied,
    }
}

/// Tells how to get past damaged staging, which `cp` and `write` never throw away by themselves.
pub fn hint_at_gc(error: &Error, target: &Location, stores: &Stores, output: &Output) {
    // A staged object's name has its stream's lineage in second place.
    let own = error.object().rsplit('/').next().unwrap_or_default();
    let lineage = own.split('-').nth(1).filter(|id| crate::cli::args::lineage(id).is_ok());
    if let Some(lineage) = lineage.filter(|_| error.kind() == Kind::Damaged) {
        let target = quoted(target.to_string().as_ref());
        let staging = stores.staging().map(|url| format!(" --staging={}", quoted(url)));
        let staging = staging.unwrap_or_default();
        output.warn(format_args!(
            "to give up the staged bytes and start over, run: onceward gc --older-than 0s --lineage {lineage}{staging} -- {target}"
        ));
    }
}

impl Copy<'_> {
    /// `None` if there is no target.
    fn compare_with_target(&self) -> Result<Option<bool>> {
        match self.place.once.store().stat(&self.place.name) {
            Err(error) if error.fault() == Fault::NotFound => Ok(None),
            Err(error) => Err(error.at(&self.target.to_string())),
            Ok(found) if found.kind != EntryKind::Object => {
                Err(self.target.error(Code::TargetNotFile, ""))
            }
            Ok(found) if found.size != self.source.size => Ok(Some(false)),
            Ok(found) => self.compare_bytes(&found).map(Some),
        }
    }

    fn compare_bytes(&self, target: &Metadata) -> Result<bool> {
        let unread = match self.source.equals(&Source::open(self.target, self.stores)?) {
            Err(error) if error.code() == Code::StoreFailed => error,
            compared => return compared,
        };
        let Some(objects) = self.place.once.store().as_multipart() else {
            return Err(unread);
        };
        match archived::compare(self.source, target, objects.limits().part_size)? {
            Some(is_same) => Ok(is_same),
            None if self.args.stream.overwrite => Ok(false),
            None => {
                let more =
                    "its ETag does not show that it equals the source; --overwrite replaces it";
                let cause = format!("{}; {more}", unread.cause());
                Err(unread.with_cause(&cause))
            }
        }
    }

    /// The target equals the source, so streams that hold a part of the source are of no more use.
    fn accept_target(&self) -> Result<Outcome> {
        self.place.once.adopt(&self.place.name)?;
        for stream in
            self.place.once.resumable(&self.place.name, &self.place.options()?).unwrap_or_default()
        {
            if self.source.recognise(&stream.note, stream.handle.length())?.is_some() {
                // The copy is done either way; `gc` reports what cannot be deleted.
                let _ = self.place.once.discard(&stream.handle);
            }
        }
        let limits = self.place.once.store().as_multipart().map(|objects| objects.limits());
        if limits.is_none_or(|limits| self.source.size >= limits.part_size.into()) {
            self.place.finish_cleanup();
        }
        Ok(Outcome::AlreadyPublished)
    }

    fn resume_or_start(&self) -> Result<Outcome> {
        let (once, name) = (&self.place.once, &self.place.name);
        let options = self.place.options()?.overwrite(self.args.stream.overwrite);
        let limits = once.store().as_multipart().map(|objects| objects.limits());
        let part = limits.map_or(0, |limits| u64::from(limits.part_size));
        let every = self.args.stream.persist_every.unwrap_or(u64::MAX);
        if self.source.size < part.min(every) {
            // One request publishes it, so there is nothing to resume.
            let mut stream = once.open(name, &options)?;
            self.source
                .each_block(0..self.source.size, |_, block| stream.append(block).map(|()| true))?;
            return self.source.check_unchanged().and_then(|()| stream.commit());
        }
        let fits =
            limits.is_some_and(|limits| self.source.size <= part * u64::from(limits.max_parts));
        let options = options.direct(fits && !self.args.durable && self.source.size >= part);
        let mut starts_left = 3;
        loop {
            let own = self.find_own(&options)?;
            let handle = own.as_ref().map(|(handle, _)| handle.clone());
            let error = match self.attempt(own, &options) {
                Err(error) if starts_left > 0 => error,
                done => return done,
            };
            match error.code() {
                // An earlier run published it, and died before it cleaned up. A consumer has it now.
                Code::Published
                    if let Some(handle) = handle.filter(|it| it.length() == self.source.size)
                        && self.compare_with_target()?.is_none() =>
                {
                    return once.commit(&handle);
                }
                Code::UploadLost | Code::Gone if options.direct => {
                    self.output.warn(format_args!(
                        "{:?}: {}; starting over",
                        self.target,
                        error.message()
                    ));
                }
                // An earlier run published what the source was then, and died before it cleaned up.
                Code::Published if options.overwrite || self.compare_with_target()?.is_none() => {
                    once.adopt(name)?
                }
                _ => return Err(error),
            }
            self.find_own(&options)?.map_or(Ok(()), |(handle, _)| once.discard(&handle))?;
            starts_left -= 1;
        }
    }

    /// The furthest unfinished stream whose bytes are the source's.
    fn find_own(&self, options: &Options) -> Result<Option<(Handle, Fingerprint)>> {
        let mut streams = self.place.once.resumable(&self.place.name, options)?;
        streams.sort_by_key(|stream| std::cmp::Reverse(stream.handle.length()));
        for stream in &streams {
            if let Some(fingerprint) =
                self.source.recognise(&stream.note, stream.handle.length())?
            {
                return Ok(Some((stream.handle.clone(), fingerprint)));
            }
        }
        if streams.iter().any(|stream| self.source.is_origin_of(&stream.note)) {
            let advice = "`onceward gc --older-than` deletes what was staged of the old one";
            self.output.warn(format_args!(
                "{:?} changed since the last run; starting over ({advice})",
                self.source.location
            ));
        }
        Ok(None)
    }

    fn attempt(&self, own: Option<(Handle, Fingerprint)>, options: &Options) -> Result<Outcome> {
        let once = &self.place.once;
        let Some((handle, fingerprint)) = own else {
            let fingerprint = self.source.fingerprint();
            return self.transfer(
                once.open(&self.place.name, &options.clone().record(&fingerprint.note()))?,
                fingerprint,
            );
        };
        let stream = once.recover(
            &handle,
            &options.clone().record(&fingerprint.note()).resume_at(handle.length()),
        )?;
        self.output.say(format_args!("resuming {:?} at {}", self.target, bytes(handle.length())));
        self.transfer(stream, fingerprint)
    }

    fn transfer(&self, stream: Stream, fingerprint: Fingerprint) -> Result<Outcome> {
        let (start, size) = (stream.position(), self.source.size);
        let bar = self.output.bar(&self.target.file_name().to_string_lossy(), start, Some(size));
        let mut pump = Pump::new(stream, &self.place, &self.args.stream, bar);
        pump.fingerprint = Some(fingerprint);
        let read = self.source.each_block(start..size, |_, block| pump.feed(block).map(|()| true));
        if read.as_ref().is_err_and(|error| error.code() == Code::Transient) {
            // The source is out of reach; keep what it gave.
            let _ = pump.persist();
        }
        read.and_then(|_| self.source.check_unchanged())?;
        pump.commit()
    }
}
