//! Copying one file. The core decides whether to skip, resume or start it; this moves its bytes.

use super::fingerprint::Fingerprint;
use super::pump::Pump;
use super::source::Source;
use super::{CopyOptions, archived};
use crate::location::privacy::rights_for;
use crate::location::{Location, Place, Stores};
use crate::quantity::bytes;
use crate::report::Finding;
use crate::store::{EntryKind, Fault, Metadata, Multipart, PartLimits};
use crate::{Code, Handle, Level, Options, Outcome, Result, Stream};
use onceward_core::copy::{self, Host, Notice, Plan, Target};
use onceward_core::stream::Resumable;
use serde_json::json;
use std::sync::Arc;

struct FileCopy<'a> {
    source: &'a Source<'a>,
    target: &'a Location,
    place: Place,
    plan: Plan<'a>,
    /// Those of an object store.
    limits: Option<PartLimits>,
    options: &'a CopyOptions,
    stores: &'a Stores,
}

pub fn copy(
    source: &Source<'_>,
    target: &Location,
    options: &CopyOptions,
    stores: &Stores,
) -> Result<Outcome> {
    target.check_file()?;
    let rights = rights_for(target, source.rights);
    let place = stores.place_with(target, &Arc::new(rights.into()))?;

    let limits = place.once.store().as_multipart().map(Multipart::limits);
    let part = limits.map_or(0, |limits| u64::from(limits.part_size));
    let fits_one_upload = limits
        .is_some_and(|limits| (part..=part * u64::from(limits.max_parts)).contains(&source.size));
    let plan = Plan {
        target: &target.to_string(),
        size: source.size,
        overwrite: options.overwrite,
        direct: fits_one_upload && !options.durable,
        is_small: source.size < part.min(options.persist_every.unwrap_or(u64::MAX)),
    };
    copy::copy(&FileCopy { source, target, place, plan, limits, options, stores }, plan)
}

impl FileCopy<'_> {
    fn compare_bytes(&self, target: &Metadata) -> Result<bool> {
        let published = Source::open(self.target, self.stores, &self.options.watch.cancel)?;
        let unread = match self.source.equals(&published) {
            Err(error) if error.code() == Code::StoreFailed => error,
            compared => return compared,
        };
        let Some(limits) = self.limits else {
            return Err(unread);
        };
        match archived::compare(self.source, target, limits.part_size)? {
            Some(is_same) => Ok(is_same),
            None if self.plan.overwrite => Ok(false),
            None => Err(unread.with_more_cause(
                "its ETag does not show that it equals the source; --overwrite replaces it",
            )),
        }
    }

    fn send_whole(&self, options: &Options) -> Result<Outcome> {
        let mut stream = self.place.once.open(&self.place.name, options)?;
        self.source
            .each_block(0..self.source.size, |_, block| stream.append(block).map(|()| true))?;
        self.source.check_unchanged()?;
        stream.commit()
    }

    fn send_rest(&self, stream: Stream, fingerprint: Fingerprint) -> Result<Outcome> {
        let rest = stream.position()..self.source.size;
        let mut pump = Pump::new(stream, &self.place, self.target, self.options, Some(rest.end));
        pump.fingerprint = Some(fingerprint);

        if let Err(error) = self.source.each_block(rest, |_, block| pump.feed(block).map(|()| true))
        {
            if error.code() == Code::Transient {
                // The source is out of reach; keep what it gave.
                let _ = pump.persist();
            }
            return Err(error);
        }
        self.source.check_unchanged()?;
        pump.commit()
    }
}

impl Host for FileCopy<'_> {
    type Prefix = Fingerprint;

    fn compare_with_target(&self) -> Result<Target> {
        let found = match self.place.once.store().stat(&self.place.name) {
            Err(error) if error.fault() == Fault::NotFound => return Ok(Target::Absent),
            found => found.map_err(|error| error.at(self.plan.target))?,
        };
        if found.kind != EntryKind::Object {
            return Err(self.target.error(Code::TargetNotFile, ""));
        }
        let is_same = found.size == self.source.size && self.compare_bytes(&found)?;
        Ok(if is_same { Target::Same } else { Target::Different })
    }

    fn resumable(&self) -> Result<Vec<Resumable>> {
        self.place.once.resumable(&self.place.name, &self.place.staging)
    }

    fn recognise(&self, stream: &Resumable) -> Result<Option<Fingerprint>> {
        Fingerprint::recognise(self.source, &stream.note, stream.handle.length())
    }

    fn has_our_origin(&self, stream: &Resumable) -> bool {
        Fingerprint::new(self.source).has_origin_of(&stream.note)
    }

    fn transfer(&self, resumed: Option<(Handle, Fingerprint)>) -> Result<Outcome> {
        let once = &self.place.once;
        let options = self.place.staged(Options::new())?.overwrite(self.plan.overwrite);
        if self.plan.is_small {
            return self.send_whole(&options);
        }

        let options = options.direct(self.plan.direct);
        let Some((handle, fingerprint)) = resumed else {
            let fingerprint = Fingerprint::new(self.source);
            let stream = once.open(&self.place.name, &options.record(&fingerprint.note()))?;
            return self.send_rest(stream, fingerprint);
        };
        let durable = handle.length();
        let stream =
            once.recover(&handle, &options.record(&fingerprint.note()).resume_at(durable))?;
        let message = format!("resuming {:?} at {}", self.target, bytes(durable));
        let fields = json!({ "file": self.plan.target, "bytes": durable });
        self.options.watch.notice(Level::Info, "resuming", &message, fields);
        self.send_rest(stream, fingerprint)
    }

    fn commit(&self, handle: &Handle) -> Result<Outcome> {
        self.place.once.commit(handle)
    }

    fn discard(&self, handle: &Handle) -> Result<()> {
        self.place.once.discard(handle)
    }

    fn sync_target(&self) -> Result<()> {
        self.place.once.adopt(&self.place.name)
    }

    fn finish_cleanup(&self) -> Vec<Finding> {
        self.place.finish_cleanup()
    }

    fn notify(&self, notice: Notice<'_>) {
        let message = match notice {
            Notice::UploadLost(error) => {
                format!("{:?}: {}; starting over", self.target, error.message())
            }
            Notice::SourceChanged => format!(
                "{:?} changed since the last run; starting over \
                 (`onceward gc --older-than` deletes what was staged of the old one)",
                self.source.location
            ),
        };
        let fields = json!({ "file": self.plan.target });
        self.options.watch.notice(Level::Warning, "starting-over", &message, fields);
    }
}
