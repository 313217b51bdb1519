//! The bytes of any Python buffer.

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView};

/// Lends the bytes in C order. They are copied only if they do not lie so.
pub fn with_bytes<T>(
    data: &Bound<'_, PyAny>,
    act: impl FnOnce(&[u8]) -> PyResult<T>,
) -> PyResult<T> {
    if let Ok(bytes) = data.cast::<PyBytes>() {
        return act(bytes.as_bytes());
    }
    let view = PyMemoryView::from(data)?;
    match PyUntypedBuffer::get(&view) {
        Ok(buffer) if buffer.is_c_contiguous() && buffer.len_bytes() > 0 => {
            // SAFETY: the export keeps these bytes in place until `buffer` is dropped. As with Python's
            // own files, a thread that changes them meanwhile gets a mix written; they are read once.
            act(unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) })
        }
        _ => act(view.call_method0("tobytes")?.extract()?),
    }
}
