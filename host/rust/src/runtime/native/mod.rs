//! The core, linked natively.

mod checkpoints;
mod sinks;

use super::{Core, CoreBatches, CoreStream, Elsewhere, OpenedSink, OtherStore};
use crate::report::{Diagnosis, GcReport, Query, Status, Verification};
use crate::{Code, Error, Handle, Options, Outcome, Result, SharedStore, limits};
use onceward_core::batch::{Batch, Committed};
use onceward_core::sink::{Sink, SinkOptions};
use onceward_core::stream::Ticket;
use onceward_core::stream::{self, Resumable, Stream};
use onceward_core::{Seed, audit, inspect};

pub(super) struct Native(pub SharedStore);

pub fn seed() -> Result<Seed> {
    let mut bits = [0; 16];
    let failed = |error| {
        Error::new(Code::StoreFailed, "").with_cause(&format!("no random numbers: {error}"))
    };
    getrandom::fill(&mut bits).map_err(failed)?;
    Ok(Seed::new(u128::from_le_bytes(bits)))
}

fn buffer() -> Vec<u8> {
    vec![0; limits::BUFFER]
}

fn borrowed(stores: &[OtherStore]) -> Vec<audit::Elsewhere<'_>> {
    stores.iter().map(|(root, store)| (root.as_str(), &**store as _)).collect()
}

impl Core for Native {
    fn open(&self, target: &str, options: &Options) -> Result<Box<dyn CoreStream>> {
        Ok(Box::new(Stream::open(self.0.clone(), target, options, seed()?)?))
    }

    fn recover(&self, handle: &Handle, options: &Options) -> Result<Box<dyn CoreStream>> {
        Ok(Box::new(Stream::recover(
            self.0.clone(),
            handle.clone(),
            options,
            seed()?,
            &mut buffer(),
        )?))
    }

    fn commit(&self, handle: &Handle) -> Result<Outcome> {
        stream::commit(&*self.0, handle, seed()?, &mut buffer())
    }

    fn commit_all(&self, handles: &[Handle]) -> Result<Vec<Result<Outcome>>> {
        Ok(stream::commit_all(&*self.0, handles, seed()?, &mut buffer()))
    }

    fn discard(&self, handle: &Handle) -> Result<()> {
        stream::discard(&*self.0, handle)
    }

    fn verify_handle(&self, handle: &Handle) -> Result<()> {
        stream::verify(&*self.0, handle, &mut buffer())
    }

    fn adopt(&self, name: &str) -> Result<()> {
        stream::adopt(&*self.0, name)
    }

    fn resumable(&self, target: &str, staging: &str) -> Result<Vec<Resumable>> {
        stream::resumable(&*self.0, target, staging)
    }

    fn status(&self, query: &Query) -> Result<Status> {
        inspect::status(&*self.0, query)
    }

    fn verify(&self, query: &Query, other: &[OtherStore]) -> Result<Verification> {
        audit::verify(&*self.0, &borrowed(other), query)
    }

    fn gc(&self, query: &Query, other: &[OtherStore]) -> Result<GcReport> {
        audit::gc(&*self.0, &borrowed(other), query)
    }

    fn doctor(&self, query: &Query) -> Result<Diagnosis> {
        inspect::doctor(&*self.0, query, seed()?)
    }

    fn conformance(&self, query: &Query) -> Result<Diagnosis> {
        onceward_core::conformance::check(&*self.0, &query.location, seed()?)
    }

    fn open_sink(
        &self,
        directory: &str,
        state: Option<Elsewhere<'_>>,
        options: &SinkOptions,
    ) -> Result<OpenedSink> {
        let state = state.map(|(store, directory)| (store.clone(), directory));
        let sink = Sink::open(self.0.clone(), directory, state, options, seed()?)?;
        let position = sink.position().map(Into::into);
        Ok((Box::new(sink), position))
    }
}

impl CoreStream for Stream<SharedStore> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.write(bytes)
    }

    fn persist(&mut self) -> Result<Handle> {
        self.persist().cloned()
    }

    fn seal(&mut self) -> Result<Handle> {
        self.seal(&mut buffer()).cloned()
    }

    fn commit(&mut self) -> Result<Outcome> {
        self.commit(&mut buffer())
    }

    fn discard(&mut self) -> Result<()> {
        self.discard()
    }

    fn set_note(&mut self, note: &[u8]) -> Result<()> {
        self.set_note(note)
    }
}

impl CoreBatches for Native {
    fn begin_file(
        &self,
        batch: &Batch,
        partition: &str,
        task: u32,
        suffix: &str,
    ) -> Result<(String, Ticket)> {
        batch.begin_file(partition, task, suffix, seed()?)
    }

    fn last_recorded(&self, batch: &Batch) -> Result<Option<u64>> {
        batch.last_recorded(&*self.0)
    }

    fn commit_batch(&self, batch: &Batch, run: &str, files: &[Handle]) -> Result<Committed> {
        batch.commit(&*self.0, run, files, seed()?)
    }
}
