//! How one commit shuts out the others: it finds what became of their carriers, and makes useless
//! those that might still publish.

use super::holder::Holder;
use super::intent::{self, Fate, Intent};
use super::receipt;
#[cfg(feature = "alloc")]
use super::staging::objects::fate;
#[cfg(feature = "alloc")]
use crate::format::{Handle, staged::Role};
use crate::store::{Append, Condition, Fault, StoreError};
use crate::{Code, Error, Result};
#[cfg(feature = "alloc")]
use {super::area::Area, crate::store::Store};

impl Intent<'_> {
    /// After [`declare`](Self::declare): makes sure that no other carrier has published the stream, or ever will.
    pub fn exclude_others(&self, holder: Holder<'_>) -> Result<()> {
        intent::each(self.area, &mut |other| {
            let shares_carrier = other.extent.attempt == self.extent.attempt
                && (other.nonce == self.nonce || other.is_for_segment() && self.is_for_segment());
            if shares_carrier {
                return Ok(());
            }
            match other.revoke()? {
                Fate::Spent => Err(Error::new(Code::Published, self.area.place.target)),
                #[cfg(feature = "alloc")]
                Fate::Unknown => self.settle_doubt(&other, holder),
                _ => Ok(()),
            }
        })?;
        // A receipt is stored before its intent is deleted, so this look comes second.
        if receipt::stored(self.area, self.extent, holder)?.is_some() {
            return Err(Error::new(Code::Published, self.area.place.target));
        }
        holder.check()
    }

    /// For another intent whose uploads are gone. The sweep after a commit may have aborted them. That keeps
    /// the receipt until their marker is deleted, so one of these two looks shows it.
    #[cfg(feature = "alloc")]
    fn settle_doubt(&self, other: &Intent<'_>, holder: Holder<'_>) -> Result<()> {
        if receipt::stored(self.area, self.extent, holder)?.is_some() {
            return Err(Error::new(Code::Published, self.area.place.target));
        }
        match other.fate()? {
            Fate::Void => Ok(()),
            _ => Err(fate::unconfirmed(other)),
        }
    }

    /// It writes nothing.
    pub fn fate(&self) -> Result<Fate> {
        #[cfg(feature = "alloc")]
        if self.area.store.as_multipart().is_some() {
            return fate::of(self);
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
            None => fate::spoil(self)?,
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
            self.area.with_name(self.extent.attempt, self.files().1, &mut |aside| {
                let renamed = disk.rename(carrier, aside, Condition::Absent);
                match renamed {
                    Err(error) if error.fault() != Fault::NotFound => {
                        Err(rename_failure(&error, Condition::Absent, carrier))
                    }
                    _ => Ok(()),
                }
            })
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
            return fate::abort(self);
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
    intent::each(Area::of(store, handle), &mut |intent| intent.revoke().map(drop))
}

/// Whether a commit was cut short, and nothing shows any more whether it published. It writes nothing.
#[cfg(feature = "alloc")]
pub(crate) fn is_unconfirmed(store: &dyn Store, handle: &Handle) -> Result<bool> {
    let mut is_unconfirmed = false;
    intent::each(Area::of(store, handle), &mut |intent| {
        is_unconfirmed |= intent.fate()? == Fate::Unknown;
        Ok(())
    })?;
    Ok(is_unconfirmed)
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
