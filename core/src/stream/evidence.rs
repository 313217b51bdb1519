//! What shows that a stream was published, once its file may have been taken away.

use super::area::Area;
#[cfg(feature = "alloc")]
use super::book;
use super::holder::Holder;
use super::intent::{self, Fate};
use super::outcome::Published;
use super::receipt;
use crate::Result;
use crate::format::Handle;
use crate::store::Store;

/// Whether a receipt or an intent shows the handle's stream to be published. It writes nothing.
#[inline(never)]
pub(crate) fn find(store: &dyn Store, handle: &Handle) -> Result<Option<Published>> {
    let area = Area::of(store, handle);
    let mut spent = None;
    intent::each(area, &mut |intent| {
        if intent.fate()? == Fate::Spent {
            receipt::note(&mut spent, intent.extent, handle.extent());
        }
        Ok(())
    })?;
    // Once there is a receipt, cleanup may delete a carrier that has not published.
    let found = receipt::stored(area, handle.extent(), Holder::Caller)?.or(spent);
    #[cfg(feature = "alloc")]
    if handle.is_flink && found != Some(Published::These) {
        return Ok(book::verdict(store, handle)?.or(found));
    }
    Ok(found)
}
