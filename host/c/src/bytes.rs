//! Bytes and texts that the caller gets.

use crate::arguments::output;
use onceward::Result;
use onceward::binding::invalid;

/// Bytes that a call gives you: a handle, a position or a text. A NUL follows them, which `size` does not count.
/// `data` is NULL if there are none, which is not the same as a size of 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes {
    pub data: *mut std::ffi::c_char,
    pub size: usize,
}

impl Bytes {
    const NONE: Self = Self { data: std::ptr::null_mut(), size: 0 };

    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let mut bytes = bytes.into();
        let size = bytes.len();
        bytes.push(0);
        Self { data: Box::into_raw(bytes.into_boxed_slice()).cast(), size }
    }

    pub fn output(place: Option<&mut Self>) -> Option<&mut Self> {
        output(place, Self::NONE)
    }
}

/// Gives a report, if the caller wants it.
pub fn report_to(place: Option<&mut Bytes>, report: &impl serde::Serialize) -> Result<()> {
    if let Some(place) = place {
        let json = serde_json::to_vec(report).map_err(|error| invalid(&error.to_string()))?;
        *place = Bytes::new(json);
    }
    Ok(())
}

/// Frees the bytes and sets `data` to NULL, so it may be called twice.
#[unsafe(no_mangle)]
extern "C" fn onceward_bytes_free(bytes: Option<&mut Bytes>) {
    let Some(bytes) = bytes else { return };
    let Bytes { data, size } = std::mem::replace(bytes, Bytes::NONE);
    if !data.is_null() {
        // SAFETY: `new` made it from a box of this length.
        drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(data, size + 1)) });
    }
}
