//! Copying a source that can be read again: whether to skip it, resume it or start it over.
//!
//! The host reads the source and moves the bytes. Which staged bytes are given up is decided here.

use crate::format::Handle;
use crate::report::Finding;
use crate::stream::{Outcome, Resumable};
use crate::{Code, Error, Kind, Result};
use alloc::{format, vec::Vec};

/// How often one copy starts over before it gives up.
const RESTARTS: u32 = 3;

/// What is at the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Nothing.
    Absent,
    /// The bytes of the source.
    Same,
    /// Other bytes.
    Different,
}

/// What a host tells its user.
#[derive(Debug)]
pub enum Notice<'a> {
    /// An earlier run staged another version of the source. That stays where it is.
    SourceChanged,
    /// The store has dropped the upload, so the copy starts over.
    UploadLost(&'a Error),
}

/// What is known before a copy begins.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    /// The target, for errors.
    pub target: &'a str,
    /// The length of the source.
    pub size: u64,
    /// Whether other bytes at the target may be replaced.
    pub overwrite: bool,
    /// Whether the bytes go straight into an upload, which the store may drop.
    pub direct: bool,
    /// Whether one request publishes the file, so that there is nothing to resume.
    pub is_small: bool,
    /// Whether that request is worth sending before a look at the target.
    pub is_likely_new: bool,
}

/// One source and one target, as a host reaches them.
pub trait Host {
    /// What it needs to go on after the bytes that it has recognised.
    type Prefix;

    /// Compares every byte, or a 128-bit hash of them.
    fn compare_with_target(&self) -> Result<Target>;

    /// The unfinished streams to the target that have a resume record.
    fn resumable(&self) -> Result<Vec<Resumable>>;

    /// Whether all of the stream's bytes are the source's first ones.
    fn recognise(&self, stream: &Resumable) -> Result<Option<Self::Prefix>>;

    /// Whether the stream was copied from where the source is, whatever that held then.
    fn has_our_origin(&self, stream: &Resumable) -> bool;

    /// Sends the source to a new stream, or the rest of it to the stream of a handle, and commits. A
    /// small one goes as a [`WholeFile`](crate::stream::WholeFile), in place of what was last compared.
    fn transfer(&self, resumed: Option<(Handle, Self::Prefix)>) -> Result<Outcome>;

    /// See [`stream::commit`](crate::stream::commit()).
    fn commit(&self, handle: &Handle) -> Result<Outcome>;

    /// See [`stream::discard`](crate::stream::discard).
    fn discard(&self, handle: &Handle) -> Result<()>;

    /// Makes the target durable. Its writer may not have.
    fn sync_target(&self) -> Result<()>;

    /// Runs `gc` on the target, for a run that died in its cleanup. Returns what failed.
    fn finish_cleanup(&self) -> Vec<Finding>;

    /// Passes a notice on.
    fn notify(&self, notice: Notice<'_>);
}

/// Makes the target hold the source's bytes. It can be repeated after any failure or crash.
pub fn copy(host: &impl Host, plan: Plan<'_>) -> Result<Outcome> {
    if plan.is_small && plan.is_likely_new {
        match host.transfer(None) {
            Err(error) if error.kind() != Kind::Unavailable => {}
            sent => return sent,
        }
    }
    if forecast(host, plan)? == Outcome::AlreadyPublished {
        return accept_target(host, plan);
    }

    let error = match resume_or_start(host, plan) {
        Err(error) => error,
        copied => return copied,
    };
    // Another copy of the same bytes may have won, and taken our staging with it.
    let may_have_rival =
        error.kind() == Kind::Conflict || matches!(error.code(), Code::Published | Code::Missing);
    if may_have_rival && host.compare_with_target()? == Target::Same {
        return accept_target(host, plan);
    }
    Err(error)
}

/// How a copy would end, as far as the target tells. It writes nothing.
pub fn forecast(host: &impl Host, plan: Plan<'_>) -> Result<Outcome> {
    match host.compare_with_target()? {
        Target::Same => Ok(Outcome::AlreadyPublished),
        Target::Different if !plan.overwrite => Err(Error::new(Code::TargetDiffers, plan.target)),
        _ => Ok(Outcome::Published),
    }
}

/// The target equals the source, so streams that hold a part of the source are of no more use.
fn accept_target(host: &impl Host, plan: Plan<'_>) -> Result<Outcome> {
    host.sync_target()?;
    // A copy stages no small file.
    if plan.is_small {
        return Ok(Outcome::AlreadyPublished);
    }
    let failures = host.finish_cleanup();
    // A published stream may be left, and only `gc` deletes that safely.
    if !failures.is_empty() {
        return Ok(Outcome::AlreadyPublished);
    }
    for stream in host.resumable().unwrap_or_default() {
        if host.recognise(&stream)?.is_some() {
            // The copy is done either way; `gc` reports what cannot be deleted.
            let _ = host.discard(&stream.handle);
        }
    }
    Ok(Outcome::AlreadyPublished)
}

fn resume_or_start(host: &impl Host, plan: Plan<'_>) -> Result<Outcome> {
    if plan.is_small {
        return host.transfer(None);
    }
    let is_absent = || Ok::<_, Error>(host.compare_with_target()? == Target::Absent);

    for _ in 0..RESTARTS {
        let own = find_own(host)?;
        let resumed = own.as_ref().map(|(handle, _)| handle.clone());
        let error = match host.transfer(own) {
            Err(error) => error,
            done => return done,
        };

        match error.code() {
            // An earlier run published it, and died before it cleaned up. A consumer has it now.
            Code::Published
                if let Some(handle) = resumed
                    && handle.length() == plan.size
                    && is_absent()? =>
            {
                match host.commit(&handle) {
                    // It was a rival's attempt that published, with bytes that nothing tells of any more.
                    Err(error) if error.code() == Code::Published => {}
                    committed => return committed,
                }
            }
            // An earlier run published what the source was then, and died before it cleaned up.
            Code::Published if plan.overwrite || is_absent()? => host.sync_target()?,
            Code::UploadLost | Code::Gone if plan.direct => host.notify(Notice::UploadLost(&error)),
            _ => return Err(error),
        }
        match find_own(host)? {
            Some((handle, _)) if error.code() == Code::Published => {
                delete_published(host, &handle)?
            }
            Some((handle, _)) => host.discard(&handle)?,
            None => {}
        }
    }
    host.transfer(find_own(host)?)
}

/// `gc` goes first, because it leaves a receipt until the end. What is left of a discard that was
/// cut short would pass for damage.
fn delete_published(host: &impl Host, handle: &Handle) -> Result<()> {
    let failures = host.finish_cleanup();
    let streams = host.resumable()?;
    let is_left = streams.iter().any(|stream| stream.handle.lineage() == handle.lineage());
    if !is_left {
        return Ok(());
    }
    let Some(failure) = failures.first() else {
        return host.discard(handle);
    };
    let cause = format!("an earlier copy cannot be cleaned up: {}", failure.message);
    Err(Error::new(Code::StoreFailed, &failure.object).with_cause(&cause))
}

/// The furthest unfinished stream whose bytes are the source's.
fn find_own<H: Host>(host: &H) -> Result<Option<(Handle, H::Prefix)>> {
    let mut streams = host.resumable()?;
    streams.sort_by_key(|stream| core::cmp::Reverse(stream.handle.length()));
    for stream in &streams {
        if let Some(prefix) = host.recognise(stream)? {
            return Ok(Some((stream.handle.clone(), prefix)));
        }
    }
    if streams.iter().any(|stream| host.has_our_origin(stream)) {
        host.notify(Notice::SourceChanged);
    }
    Ok(None)
}
