//! The C library. The comments on its exported items are the text of `include/onceward.h`, and
//! `cbindgen.toml` has the rules that callers keep.

mod arguments;
mod bytes;
mod call;
mod cancel;
mod checkpoints;
mod client;
mod error;
mod held;
mod job;
mod log;
mod reports;
mod sink;
mod store;
mod stores;
mod stream;

/// The library's version, such as "0.1.0". It is never freed.
#[unsafe(no_mangle)]
extern "C" fn onceward_version() -> arguments::Text {
    arguments::Text(concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast())
}
