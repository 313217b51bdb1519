//! Intents, which let a stream be published once, even if a consumer takes the file at once.
//!
//! A commit publishes through a *carrier*, which that same step uses up: a file that is renamed, or
//! an upload that is completed. It first stores an intent that names the carrier, and *then* looks
//! for the intents of others. Of two commits, one therefore sees the other's, and finds its carrier
//! either used up, or still there to be made useless.

use super::area::Area;
use crate::format::Handle;
use crate::format::staged::{Attempt, Extent, Role, UseName};
use crate::store::Store;
use crate::{Result, Seed};

/// What has become of a carrier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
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
pub(crate) struct Intent<'a> {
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

    pub const fn is_for_segment(&self) -> bool {
        self.nonce & 1 == 0
    }

    /// On a disk: the carrier, and the name that it has once it is made useless.
    pub const fn files(&self) -> (Role, Role) {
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
    pub fn name(&self) -> crate::format::name::ObjectName {
        self.area.place.object(self.extent.attempt, self.role())
    }

    pub fn is_declared(&self) -> Result<bool> {
        self.area.exists(self.extent.attempt, self.role())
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
