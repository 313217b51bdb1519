//! The exported `batches` interface.

use crate::bindings::Component;
use crate::bindings::exports::onceward::core::batches::{self as wit, ClientBorrow};
use crate::writer::{Answer, json, seed, store};
use alloc::{string::String, vec::Vec};
use core::cell::RefCell;
use onceward_core::batch::Batch;

impl wit::Guest for Component {
    type Batch = RefCell<Batch>;
}

impl wit::GuestBatch for RefCell<Batch> {
    fn new(directory: String, writer: String, number: u64) -> Self {
        Batch::new(&directory, &writer, number).into()
    }

    fn replace(&self, replace: bool) {
        self.borrow_mut().replace = replace;
    }

    fn replace_partitions(&self, replace: bool) {
        self.borrow_mut().replace_partitions = replace;
    }

    fn undo_unfinished(&self, undo: bool) {
        self.borrow_mut().undo_unfinished = undo;
    }

    fn assume_published(&self, assume: bool) {
        self.borrow_mut().assume_published = assume;
    }

    fn begin_file(
        &self,
        partition: String,
        task: u32,
        suffix: String,
    ) -> Answer<(String, wit::Ticket)> {
        let (target, ticket) = self.borrow().begin_file(&partition, task, &suffix, seed())?;
        Ok((target, ticket.into()))
    }

    fn last_recorded(&self, client: ClientBorrow<'_>) -> Answer<Option<u64>> {
        Ok(self.borrow().last_recorded(&*store(&client))?)
    }

    fn commit(&self, client: ClientBorrow<'_>, run: String, files: Vec<Vec<u8>>) -> Answer<String> {
        json(self.borrow().commit(
            &*store(&client),
            &run,
            &crate::writer::decode_all(files)?,
            seed(),
        ))
    }
}
