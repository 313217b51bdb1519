//! Intents, which let a stream be published once, even if a consumer takes the file at once.
//!
//! A commit publishes through a *carrier*, which that same step uses up: a file that is renamed, or
//! an upload that is completed. It first stores an intent that names the carrier, and *then* looks
//! for the intents of others. Of two commits, one therefore sees the other's, and finds its carrier
//! either used up, or still there to be made useless.

use super::area::Area;
#[cfg(feature = "alloc")]
use super::objects::carrier;
use super::receipt::{self, Holder};
use crate::format::Handle;
use crate::format::staged::{Attempt, Extent, Role, UseName};
use crate::store::{Append, Condition, Fault, Store, StoreError};
use crate::{Code, Error, Result, Seed};

/// What has become of a carrier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// It may yet publish.
    Open,
    /// It never will.
    Void,
    /// It has published.
    Spent,
    /// It is gone, and the store may have dropped it.
    #[cfg(feature = "alloc")]
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Intent<'a> {
    pub area: Area<'a>,
    pub extent: Extent,
    /// Even if the carrier is the attempt's own segment. Otherwise the carrier has it in its name.
    pub nonce: u64,
}

impl<'a> Intent<'a> {
    /// For a handle whose one segment is the whole file.
    pub fn for_segment(store: &'a dyn Store, handle: &'a Handle, seed: &mut Seed) -> Self {
        Self { area: Area::of(store, handle), extent: handle.extent(), nonce: seed.next() & !1 }
    }

    /// For a copy or an upload that this commit makes.
    pub fn for_new_carrier(store: &'a dyn Store, handle: &'a Handle, seed: &mut Seed) -> Self {
        Self { area: Area::of(store, handle), extent: handle.extent(), nonce: seed.next() | 1 }
    }

    pub const fn role(&self) -> Role {
        Role::Intent { nonce: self.nonce, length: self.extent.length }
    }

    const fn is_for_segment(&self) -> bool {
        self.nonce & 1 == 0
    }

    /// On a disk: the carrier, and the name that it has once it is made useless.
    const fn files(&self) -> (Role, Role) {
        match self.is_for_segment() {
            true => (Role::Segment, Role::Aside(0)),
            false => (Role::Copy(self.nonce), Role::Aside(self.nonce)),
        }
    }

    pub fn with_carrier(&self, act: &mut UseName<'_>) -> Result<()> {
        self.area.with_name(self.extent.attempt, self.files().0, act)
    }

    /// Stores it, once its carrier is ready. On a disk the caller then syncs the directory.
    pub fn declare(&self) -> Result<()> {
        self.area.touch(self.extent.attempt, self.role())
    }

    #[cfg(feature = "alloc")]
    pub fn name(&self) -> crate::format::staged::ObjectName {
        self.area.place.object(self.extent.attempt, self.role())
    }

    pub fn is_declared(&self) -> Result<bool> {
        self.area.exists(self.extent.attempt, self.role())
    }

    /// After [`declare`](Self::declare): makes sure that no other carrier has published the stream, or ever will.
    pub fn exclude_others(&self, holder: Holder<'_>) -> Result<()> {
        each(self.area, &mut |other| {
            let shares_carrier = other.extent.attempt == self.extent.attempt
                && (other.nonce == self.nonce || other.is_for_segment() && self.is_for_segment());
            if shares_carrier {
                return Ok(());
            }
            match other.revoke()? {
                Fate::Spent => Err(Error::new(Code::Published, self.area.place.target)),
                #[cfg(feature = "alloc")]
                Fate::Unknown => Err(carrier::unconfirmed(&other)),
                _ => Ok(()),
            }
        })?;
        // A receipt is stored before its intent is deleted, so this look comes second.
        if receipt::stored(self.area, self.extent, holder)?.is_some() {
            return Err(Error::new(Code::Published, self.area.place.target));
        }
        holder.check()
    }

    /// It writes nothing.
    pub fn fate(&self) -> Result<Fate> {
        #[cfg(feature = "alloc")]
        if self.area.store.as_multipart().is_some() {
            return carrier::fate(self);
        }
        let (carrier, aside) = self.files();
        let exists = |role| self.area.exists(self.extent.attempt, role);
        if exists(carrier)? {
            return Ok(Fate::Open);
        }
        // A copy of a bucket has the upload's marker, and cannot tell of the upload.
        #[cfg(feature = "alloc")]
        if exists(Role::Upload(self.nonce))? {
            return Ok(Fate::Unknown);
        }
        // Whoever deletes a carrier deletes its intent first.
        Ok(if exists(aside)? || !self.is_declared()? { Fate::Void } else { Fate::Spent })
    }

    /// Makes the carrier useless, unless it is too late for that. The answer is never `Open`.
    pub fn revoke(&self) -> Result<Fate> {
        let fate = match self.area.store.as_append() {
            Some(disk) => self.set_aside(disk)?,
            #[cfg(feature = "alloc")]
            None => carrier::spoil(self)?,
            #[cfg(not(feature = "alloc"))]
            None => Fate::Void,
        };
        if fate == Fate::Void {
            // What stays is only litter, which goes with the rest of the stream.
            let _ = self.withdraw();
        }
        Ok(fate)
    }

    fn set_aside(&self, disk: &dyn Append) -> Result<Fate> {
        self.with_carrier(&mut |carrier| {
            self.area.with_name(
                self.extent.attempt,
                self.files().1,
                &mut |aside| match disk.rename(carrier, aside, Condition::Absent) {
                    Err(error) if error.fault() != Fault::NotFound => {
                        Err(rename_failure(&error, Condition::Absent, carrier))
                    }
                    _ => Ok(()),
                },
            )
        })?;
        match self.fate()? {
            Fate::Open => Err(Error::new(Code::Contended, self.area.place.target)),
            fate => Ok(fate),
        }
    }

    /// Deletes an intent that has not published and never will, and then a carrier that is only its own.
    pub fn withdraw(&self) -> Result<()> {
        let attempt = self.extent.attempt;
        self.area.delete(attempt, self.role())?;
        #[cfg(feature = "alloc")]
        if self.area.store.as_append().is_none() {
            return carrier::abort(self);
        }
        if self.is_for_segment() {
            return Ok(());
        }
        self.area.sync()?;
        let (copy, aside) = self.files();
        self.area.delete(attempt, copy)?;
        self.area.delete(attempt, aside)
    }
}

/// Stops every commit of the stream that is under way. Its staged bytes stay.
#[cfg(feature = "alloc")]
pub(crate) fn revoke_all(store: &dyn Store, handle: &Handle) -> Result<()> {
    each(Area::of(store, handle), &mut |intent| intent.revoke().map(drop))
}

/// See [`Append::rename`] for the store that cannot tell.
pub(super) fn rename_failure(error: &StoreError, condition: Condition<'_>, object: &str) -> Error {
    match (error.fault(), condition) {
        (Fault::Changed, Condition::Absent) => {
            Error::new(Code::Unconfirmed, object).with_cause(error.message())
        }
        _ => error.at(object),
    }
}

/// Visits the stream's intents. With no room for a list of them, each listing picks the next.
pub(super) fn each<'a>(
    area: Area<'a>,
    visit: &mut dyn FnMut(Intent<'a>) -> Result<()>,
) -> Result<()> {
    let mut last: Option<(u64, Attempt, u64)> = None;
    loop {
        let mut next = None;
        let mut count = 0_usize;
        area.each(&mut |name| {
            let Role::Intent { nonce, length } = name.role else { return };
            let key = (nonce, name.attempt, length);
            if Some(key) > last {
                count += 1;
                next = Some(next.map_or(key, |next| key.min(next)));
            }
        })?;
        let Some((nonce, attempt, length)) = next else {
            return Ok(());
        };
        visit(Intent { area, extent: Extent { attempt, length }, nonce })?;
        if count == 1 {
            return Ok(());
        }
        last = next;
    }
}
