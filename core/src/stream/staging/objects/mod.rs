//! Staging on an object store.
//!
//! In the durable mode the bytes are ordinary objects, because a server may drop an open upload.
//! In the direct mode they are the parts of the final upload.

mod abort_notice;
mod assemble;
mod bucket;
mod carrier;
mod direct;
pub(in crate::stream) mod fate;
mod map;
mod pieces;
pub(crate) mod probe;
mod survey;
mod unstaged;
pub(crate) mod uploads;
mod writer;

pub(in crate::stream) use direct::DirectWriter;
pub(in crate::stream) use unstaged::{commit_uncompared, commit_unstaged};
pub(in crate::stream) use writer::{ParkedWriter, PieceWriter};

use super::staged::Staged;
use crate::format::Handle;
use crate::format::handle::Layout;
use crate::store::{Multipart, Store};
use crate::text::Text;
use crate::{Code, Error, Result, limits};
use alloc::boxed::Box;
use bucket::{Bucket, PieceStore};

pub(in crate::stream) fn new_layout(
    objects: &dyn Multipart,
    target: &str,
    direct: bool,
) -> Result<Layout> {
    let chunk = objects.limits().part_size;
    if !(1..=limits::CHUNK).contains(&chunk) {
        let error =
            Error::new(Code::TooLarge, target).with_cause("the store's part size is out of range");
        return Err(error.with_values(limits::CHUNK.into(), chunk.into()));
    }
    Ok(if direct {
        Layout::Direct { chunk, upload: Text::default(), pins: direct::pins(&[]) }
    } else {
        Layout::Pieces { chunk }
    })
}

pub(super) fn staged<'a>(store: &'a dyn Store, handle: &'a Handle) -> Result<Box<dyn Staged + 'a>> {
    Ok(match handle.layout {
        Layout::Pieces { chunk } => {
            Box::new(pieces::Pieces { pieces: PieceStore { store, chunk: chunk.into() }, handle })
        }
        _ => Box::new(direct::Parts { bucket: Bucket::of(store, handle)?, handle }),
    })
}
