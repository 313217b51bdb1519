//! Pointers from C. Each is null, or valid for the call: the header asks that of every caller.

use onceward::binding::{self, invalid};
use onceward::{Error, Handle, Result};
use serde::de::DeserializeOwned;
use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;

fn null(name: &str) -> Error {
    invalid(&format!("the argument `{name}` is null"))
}

pub fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| null(name))
}

/// A place for a result. It is `empty` until the call has succeeded, and may have been unset before.
pub fn output<T: Copy>(place: Option<&mut T>, empty: T) -> Option<&mut T> {
    let place = place?;
    *place = empty;
    Some(place)
}

/// The same, for a new object.
pub fn object_output<T>(place: Option<&mut *mut T>) -> Option<&mut *mut T> {
    output(place, std::ptr::null_mut())
}

/// Hands an object over to the caller.
pub fn give<T>(object: T) -> *mut T {
    Box::into_raw(Box::new(object))
}

/// Text for C, which would end at a NUL.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub *const c_char);

impl Text {
    pub const NULL: Self = Self(std::ptr::null());

    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: it is not null, so it is valid and ends in a NUL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn optional(&self, name: &str) -> Result<Option<&str>> {
        let text = self.bytes().map(str::from_utf8).transpose();
        text.map_err(|_| invalid(&format!("the argument `{name}` is not UTF-8")))
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        required(self.optional(name)?, name)
    }

    pub fn path(&self, name: &str) -> Result<&OsStr> {
        required(self.bytes(), name).map(OsStr::from_bytes)
    }

    pub fn lossy(&self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into()
    }

    pub fn options<T: DeserializeOwned>(&self) -> Result<T> {
        binding::parse(self.optional("options")?.unwrap_or("{}"))
    }
}

/// Checks a pointer to `count` values, as far as that can be done.
fn check_array<T>(start: *const T, count: usize, name: &str) -> Result<()> {
    if start.is_null() {
        return Err(null(name));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(invalid(&format!("the size of `{name}` is negative")));
    }
    Ok(())
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Data(pub *const c_void);

impl Data {
    /// An empty slice has a pointer to nowhere, at which Go's collector would stop the program.
    pub const fn of(bytes: &[u8]) -> Self {
        Self(if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr().cast() })
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(&self, size: usize, name: &str) -> Result<&[u8]> {
        self.array(size, name)
    }

    pub fn array<T>(&self, count: usize, name: &str) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        check_array(self.0.cast::<T>(), count, name)?;
        // SAFETY: it is not null, so it leads to that many values.
        Ok(unsafe { std::slice::from_raw_parts(self.0.cast(), count) })
    }

    pub fn handle(&self, size: usize) -> Result<Handle> {
        Handle::from_bytes(self.get(size, "handle")?)
    }
}

#[repr(transparent)]
pub struct Buffer(pub *mut c_void);

impl Buffer {
    pub const fn of(bytes: &mut [u8]) -> Self {
        Self(if bytes.is_empty() { Data::of(&[]).0.cast_mut() } else { bytes.as_mut_ptr().cast() })
    }

    pub fn get(&mut self, capacity: usize) -> Result<&mut [u8]> {
        if capacity == 0 {
            return Ok(&mut []);
        }
        check_array(self.0.cast::<u8>(), capacity, "buffer")?;
        // SAFETY: it is not null, so it leads to that many bytes, which only this call uses.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.cast(), capacity) })
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Context(*mut c_void);

// SAFETY: it is only passed back to callbacks, of which the header says on which threads they run.
unsafe impl Send for Context {}
// SAFETY: the same.
unsafe impl Sync for Context {}
