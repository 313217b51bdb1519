//! The callbacks of a store like a bucket.

use super::reply::{Fault, Reply, flawed};
use super::table::{MultipartTable, StoreTable};
use super::{Lent, OnName, ask, ask_about, require_all};
use crate::arguments::{Context, Data, Text};
use onceward::Result;
use onceward::binding::done;
use onceward::store::{
    Condition, Exclusion, Multipart, OpenUpload, Part, PartLimits, Payload, Pending, Source,
    StoreResult, Upload,
};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) struct MultipartCallbacks {
    context: Context,
    table: MultipartTable,
    remove: OnName,
    is_proven: AtomicBool,
}

fn text_of(reply: Reply) -> StoreResult<String> {
    reply.text.ok_or_else(|| flawed("gave no id or tag"))
}

impl MultipartCallbacks {
    pub fn new(store: &StoreTable, table: &MultipartTable) -> Result<Self> {
        require_all(&[
            ("send", table.send.is_some()),
            ("begin", table.begin.is_some()),
            ("send_part", table.send_part.is_some()),
            ("copy_part", table.copy_part.is_some()),
            ("complete", table.complete.is_some()),
            ("abort", table.abort.is_some()),
            ("parts", table.parts.is_some()),
            ("uploads", table.uploads.is_some()),
        ])?;
        Ok(Self {
            context: store.context,
            table: *table,
            remove: store.remove,
            is_proven: false.into(),
        })
    }

    /// `run` gets the upload's name and id.
    fn ask_on<F>(
        upload: &Upload,
        callback: Option<F>,
        run: impl FnOnce(F, Text, Text, &mut Reply) -> Fault,
    ) -> StoreResult<Reply> {
        let name = Lent::new(&upload.name)?;
        let id = Lent::new(&upload.id)?;
        ask(callback, |callback, reply| run(callback, name.text(), id.text(), reply))
    }

    fn send_now(
        &self,
        name: &str,
        bytes: &[u8],
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        let name = Lent::new(name)?;
        let token = Lent::new(token.unwrap_or_default())?;
        let version = Lent::version(condition)?;
        ask(self.table.send, |send, reply| {
            send(
                self.context,
                name.text(),
                Data::of(bytes),
                bytes.len(),
                token.text(),
                version.text(),
                reply,
            )
        })?;
        Ok(())
    }

    fn copy_now(&self, upload: &Upload, number: u32, source: &Source) -> StoreResult<String> {
        let Source { offset, length, .. } = *source;
        let from = Lent::new(&source.name)?;
        let version = Lent::optional(source.version.as_deref())?;
        text_of(Self::ask_on(upload, self.table.copy_part, |copy, name, id, reply| {
            copy(self.context, name, id, number, from.text(), version.text(), offset, length, reply)
        })?)
    }
}

impl Multipart for MultipartCallbacks {
    fn limits(&self) -> PartLimits {
        let mut limits = PartLimits::default();
        limits.concurrency = 1;
        if self.table.part_size != 0 {
            limits.part_size = self.table.part_size;
        }
        if self.table.max_part_size != 0 {
            limits.max_part_size = self.table.max_part_size;
        }
        if self.table.max_parts != 0 {
            limits.max_parts = self.table.max_parts;
        }
        limits
    }

    fn exclusion(&self) -> Exclusion {
        if self.is_proven.load(Relaxed) { Exclusion::Proven } else { Exclusion::Unproven }
    }

    fn remember_proven(&self) {
        self.is_proven.store(true, Relaxed);
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        done(self.send_now(name, payload.bytes, token, condition))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        let name = Lent::new(name)?;
        let token = Lent::new(token.unwrap_or_default())?;
        text_of(ask(self.table.begin, |begin, reply| {
            begin(self.context, name.text(), token.text(), reply)
        })?)
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        let bytes = payload.bytes;
        let reply = Self::ask_on(upload, self.table.send_part, |send, name, id, reply| {
            send(self.context, name, id, number, Data::of(bytes), bytes.len(), reply)
        });
        done(reply.and_then(text_of))
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        done(self.copy_now(upload, number, source))
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        let version = Lent::version(condition)?;
        let tags = tags.iter().map(|tag| Lent::new(tag)).collect::<StoreResult<Vec<_>>>()?;
        let pointers: Vec<_> = tags.iter().map(|tag| tag.text().0).collect();
        Self::ask_on(upload, self.table.complete, |complete, name, id, reply| {
            complete(self.context, name, id, pointers.as_ptr(), tags.len(), version.text(), reply)
        })?;
        Ok(())
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        Self::ask_on(upload, self.table.abort, |abort, name, id, reply| {
            abort(self.context, name, id, reply)
        })?;
        Ok(())
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        let reply = Self::ask_on(upload, self.table.parts, |parts, name, id, reply| {
            parts(self.context, name, id, reply)
        })?;
        Ok(reply.parts)
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        Ok(ask_about(self.table.uploads, self.context, name)?.uploads)
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        names.iter().map(|name| ask_about(self.remove, self.context, name).map(drop)).collect()
    }
}
