//! Copying one file. The core decides whether to skip, resume or start it; this moves its bytes.

use super::copier::{Copier, Pair};
use super::fingerprint::Fingerprint;
use super::modes;
use super::pump::Pump;
use super::source::Source;
use crate::location::privacy::{as_shared_at, rights_for};
use crate::location::{Location, Place};
use crate::quantity::bytes;
use crate::report::Finding;
use crate::store::{EntryKind, Fault, Multipart};
use crate::{Code, Handle, Level, Onceward, Options, Outcome, Result, Stream};
use onceward_core::copy::{self, Host, Notice, Plan, Target};
use onceward_core::stream::Resumable;
use serde_json::json;
use std::sync::Arc;
#[cfg(feature = "s3")]
use {
    super::bucket::{self, compare, labels},
    super::kept::Kept,
    crate::store::Metadata,
    std::cell::Cell,
};

/// A larger file is not worth sending on a guess.
const SENT_ON_A_GUESS: u64 = 256 << 10;

struct FileCopy<'a> {
    copier: &'a Copier<'a>,
    source: &'a Source<'a>,
    target: &'a Location,
    #[cfg(feature = "s3")]
    is_in_tree: bool,
    place: Place,
    plan: Plan<'a>,
    #[cfg(feature = "s3")]
    in_bucket: Option<bucket::target::Target<'a>>,
    /// The object that was last compared with the source.
    #[cfg(feature = "s3")]
    seen: Cell<Option<Metadata>>,
}

pub fn copy(copier: &Copier<'_>, source: &Source<'_>, pair: &Pair) -> Result<Outcome> {
    let Pair { to: target, is_in_tree, .. } = pair;
    let options = copier.options;
    target.check_file()?;
    let is_restore = *is_in_tree && matches!(source.location, Location::S3 { .. });
    let rights = match (source.kept, target) {
        (Some(kept), Location::Local(_)) if is_restore => kept.exact_rights(),
        (Some(kept), Location::Local(path)) => as_shared_at(path, kept.rights()),
        _ => Default::default(),
    };
    let rights = rights_for(target, rights);
    let place = copier.stores.place_with(target, &Arc::new(rights.into()))?;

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
        is_likely_new: source.size <= SENT_ON_A_GUESS && copier.expects_new_files(),
    };
    let host = FileCopy {
        copier,
        source,
        target,
        #[cfg(feature = "s3")]
        is_in_tree: *is_in_tree,
        place,
        plan,
        #[cfg(feature = "s3")]
        in_bucket: bucket::target::Target::at(target, copier)?,
        #[cfg(feature = "s3")]
        seen: Cell::default(),
    };
    if options.dry_run {
        return copy::forecast(&host, plan);
    }
    let (Location::Local(path), Some(kept), true) = (target, source.kept, is_in_tree) else {
        return copy::copy(&host, plan);
    };

    let io = |error| target.io_error(&error);
    let replaces = options.overwrite && path.exists();
    if replaces {
        modes::narrow(path, kept, rights.group).map_err(io)?;
    }
    let outcome = copy::copy(&host, plan)?;
    // A run that dies here leaves this to the next one.
    match modes::finish(path, kept, replaces && is_restore) {
        // A consumer may have taken it.
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(io(error)),
        _ => Ok(outcome),
    }
}

impl FileCopy<'_> {
    /// On a disk, what the target's name alone tells. One of another size need not be readable.
    fn glance(&self) -> Result<Option<Target>> {
        if !matches!(self.target, Location::Local(_)) {
            return Ok(None);
        }
        match self.place.once.store().stat(&self.place.name) {
            Err(error) if error.fault() == Fault::NotFound => Ok(Some(Target::Absent)),
            Err(error) => Err(error.at(self.plan.target)),
            Ok(found) if found.kind != EntryKind::Object => {
                Err(self.target.error(Code::TargetNotFile, ""))
            }
            Ok(found) => Ok((found.size != self.source.size).then_some(Target::Different)),
        }
    }

    /// `None` if nothing is there.
    fn open_target(&self) -> Result<Option<Source<'_>>> {
        match Source::open(self.target, self.copier.stores, &self.copier.options.watch.cancel) {
            Err(error) if error.code() == Code::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn has_same_bytes(&self, published: &Source<'_>) -> Result<bool> {
        if published.size != self.source.size || published.is_link() != self.source.is_link() {
            return Ok(false);
        }
        #[cfg(feature = "s3")]
        if let Some(is_same) = compare::without_download(self.source, published)? {
            return Ok(is_same);
        }
        let is_unreadable = |error: &crate::Error| {
            error.code() == Code::StoreFailed && matches!(self.target, Location::S3 { .. })
        };
        match self.source.equals(published) {
            Err(error) if is_unreadable(&error) && self.plan.overwrite => Ok(false),
            Err(error) if is_unreadable(&error) => Err(error.with_more_cause(
                "its ETag does not show that it equals the source; --overwrite replaces it",
            )),
            compared => compared,
        }
    }

    /// For an object with the source's bytes. Only a new one can have other labels, and a commit in the
    /// durable mode would find it needless.
    #[cfg(feature = "s3")]
    fn is_due_for_labels(&self, published: &Source<'_>) -> bool {
        let Some(object) = published.object().filter(|_| self.is_in_tree) else { return false };
        if self.plan.overwrite && (self.plan.is_small || self.plan.direct) {
            let wanted = object.store.labels_for(self.source.labels());
            return !labels::has_all(&object.labels, &wanted);
        }
        let would_open = |kept: &Kept| match published.kept {
            Some(stored) => stored.is_more_open_than(*kept),
            // It comes back as the umask has it.
            None => modes::for_strangers(0o666, *kept) != 0,
        };
        if let Some(kept) = self.source.kept.filter(would_open) {
            let next = if self.plan.overwrite {
                "delete it, and copy it again"
            } else {
                "--overwrite stores that"
            };
            let message = format!(
                "{:?} is not stored with the mode {:o} and the group of {:?}, and would come back more open; {next}",
                self.target,
                kept.permissions(),
                self.source.location
            );
            self.copier.options.watch.notice(
                Level::Warning,
                "more-open",
                &message,
                json!({ "file": self.plan.target }),
            );
        }
        false
    }

    /// The client that publishes the file.
    fn client(&self) -> Onceward {
        #[cfg(feature = "s3")]
        if let Some(target) = &self.in_bucket {
            return target.client_for(self.source);
        }
        self.place.once.clone()
    }

    fn send_rest(&self, stream: Stream, fingerprint: Fingerprint) -> Result<Outcome> {
        let rest = stream.position()..self.source.size;
        let mut pump =
            Pump::new(stream, &self.place, self.target, self.copier.options, Some(rest.end));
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
        if let Some(target) = self.glance()? {
            return Ok(target);
        }
        let published = self.open_target()?;
        self.copier.note_look(published.is_none());
        #[cfg(feature = "s3")]
        self.seen.set(published.as_ref().and_then(Source::object).map(|it| it.found.clone()));
        let Some(published) = published else {
            return Ok(Target::Absent);
        };
        let is_same = self.has_same_bytes(&published)?;
        #[cfg(feature = "s3")]
        let is_same = is_same && !self.is_due_for_labels(&published);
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
        let options = self.place.staged(Options::new())?.overwrite(self.plan.overwrite);
        #[cfg(feature = "s3")]
        if let Some(target) = self.in_bucket.as_ref().filter(|_| self.plan.is_small) {
            return target.put(self.source, self.seen.take(), &options);
        }

        let once = self.client();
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
        self.copier.options.watch.notice(Level::Info, "resuming", &message, fields);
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
        self.copier.options.watch.notice(Level::Warning, "starting-over", &message, fields);
    }
}
