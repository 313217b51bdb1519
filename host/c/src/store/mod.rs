//! A store that is written in C, behind the host's traits.

mod append;
mod multipart;
mod reply;
mod table;

pub use reply::StoreNumber;
pub use table::StoreTable;

use crate::arguments::{Buffer, Context, Data, Text};
use append::AppendCallbacks;
use multipart::MultipartCallbacks;
use onceward::Result;
use onceward::binding::invalid;
use onceward::store::{
    self, Append, Condition, Metadata, Multipart, Store, StoreError, StoreResult, Visit,
};
use reply::{Fault, Reply, flawed};
use std::ffi::CString;

pub struct CallbackStore {
    /// Its callbacks are all there. Its pointers are not used again.
    table: StoreTable,
    location: String,
    append: Option<AppendCallbacks>,
    multipart: Option<MultipartCallbacks>,
}

// SAFETY: of the table only the context and the callbacks are used, which the header says any thread may.
unsafe impl Send for CallbackStore {}
// SAFETY: the same.
unsafe impl Sync for CallbackStore {}

/// Each callback's name, and whether it is set.
fn require_all(callbacks: &[(&str, bool)]) -> Result<()> {
    match callbacks.iter().find(|(_, is_set)| !is_set) {
        Some((name, _)) => Err(invalid(&format!("the store's callback `{name}` is null"))),
        None => Ok(()),
    }
}

/// Runs a callback, unless the caller has given up.
fn ask<F>(callback: Option<F>, run: impl FnOnce(F, &mut Reply) -> Fault) -> StoreResult<Reply> {
    if crate::cancel::attached().is_some_and(|token| token.is_cancelled()) {
        return Err(store::Fault::Transient.into());
    }
    let callback = callback.ok_or(store::Fault::Unsupported)?;
    let mut reply = Reply::default();
    let fault = run(callback, &mut reply);
    reply.judge(fault)
}

/// Text that a callback borrows.
struct Lent(Option<CString>);

impl Lent {
    fn new(text: &str) -> StoreResult<Self> {
        Self::optional(Some(text))
    }

    fn optional(text: Option<&str>) -> StoreResult<Self> {
        let text = text.map(CString::new).transpose();
        text.map(Self).map_err(|_| StoreError::new(store::Fault::Invalid, "a name has a NUL"))
    }

    fn version(condition: Option<Condition<'_>>) -> StoreResult<Self> {
        Self::optional(condition.map(onceward::binding::expected_version))
    }

    fn text(&self) -> Text {
        self.0.as_ref().map_or(Text::NULL, |text| Text(text.as_ptr()))
    }
}

type OnName = Option<extern "C" fn(Context, Text, &mut Reply) -> Fault>;

fn ask_about(callback: OnName, context: Context, name: &str) -> StoreResult<Reply> {
    let name = Lent::new(name)?;
    ask(callback, |callback, reply| callback(context, name.text(), reply))
}

impl CallbackStore {
    pub fn new(table: &StoreTable) -> Result<Self> {
        require_all(&[
            ("put", table.put.is_some()),
            ("read", table.read.is_some()),
            ("stat", table.stat.is_some()),
            ("list", table.list.is_some()),
            ("remove", table.remove.is_some()),
        ])?;
        // SAFETY: each is null, or valid for this call.
        let (append, multipart) = unsafe { (table.append.as_ref(), table.multipart.as_ref()) };
        if append.is_some() && multipart.is_some() {
            return Err(invalid("a store has `append` or `multipart`, and not both"));
        }

        let append =
            append.map(|append| AppendCallbacks::new(table.context, append)).transpose()?;
        let multipart = multipart.map(|more| MultipartCallbacks::new(table, more)).transpose()?;
        Ok(Self { table: *table, location: table.location.lossy(), append, multipart })
    }
}

impl Drop for CallbackStore {
    fn drop(&mut self) {
        if let Some(release) = self.table.release {
            release(self.table.context);
        }
    }
}

impl Store for CallbackStore {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let name = Lent::new(name)?;
        ask(self.table.put, |put, reply| {
            put(self.table.context, name.text(), Data::of(bytes), bytes.len(), reply)
        })?;
        Ok(())
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        let name = Lent::new(name)?;
        let capacity = buffer.len();
        let mut count = 0;
        ask(self.table.read, |read, reply| {
            read(
                self.table.context,
                name.text(),
                offset,
                Buffer::of(buffer),
                capacity,
                &mut count,
                reply,
            )
        })?;
        if count > capacity {
            return Err(flawed("read more bytes than were asked for"));
        }
        Ok(count)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        let entry = ask_about(self.table.stat, self.table.context, name)?.entries.pop();
        entry.map(|(_, metadata)| metadata).ok_or_else(|| flawed("`stat` gave no entry"))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let directory = Lent::new(directory)?;
        let prefix = Lent::new(prefix)?;
        let reply = ask(self.table.list, |list, reply| {
            list(self.table.context, directory.text(), prefix.text(), reply)
        })?;
        if reply.entries.iter().any(|(name, _)| name.is_empty()) {
            return Err(flawed("`list` gave an entry with no name"));
        }
        reply.entries.iter().for_each(|(name, metadata)| visit(name, metadata));
        Ok(())
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        ask_about(self.table.remove, self.table.context, name).map(drop)
    }

    fn as_append(&self) -> Option<&dyn Append> {
        Some(self.append.as_ref()?)
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        Some(self.multipart.as_ref()?)
    }

    fn location(&self) -> &str {
        &self.location
    }
}
