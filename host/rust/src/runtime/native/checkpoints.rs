//! Checkpoints on the natively linked core.

use super::{Native, seed};
use crate::report::Finding;
use crate::runtime::{CoreCheckpoints, CoreJob, CoreReader, Elsewhere};
use crate::{Handle, Result, SharedStore};
use onceward_core::checkpoint::{
    self, Blob, BlobReader, Checkpoint, CheckpointId, ClaimMode, Job, JobOptions, RollbackPlan,
    Saved,
};
use onceward_core::stream::Ticket;

impl CoreCheckpoints for Native {
    fn take_over(
        &self,
        directory: &str,
        options: &JobOptions,
    ) -> Result<(Box<dyn CoreJob>, Option<Checkpoint>)> {
        let (job, latest) = Job::take_over(self.0.clone(), directory, options, seed()?)?;
        Ok((Box::new(job), latest))
    }

    fn open_blob(&self, blob: &Blob) -> Result<CoreReader> {
        let (store, mut reader) = (self.0.clone(), BlobReader::new(blob.clone())?);
        Ok(Box::new(move |buffer| reader.read(&*store, buffer)))
    }

    fn load(&self, directory: &str, id: Option<CheckpointId>) -> Result<Option<Checkpoint>> {
        checkpoint::load(&*self.0, directory, id)
    }

    fn delete(&self, directory: &str, id: Option<CheckpointId>) -> Result<Vec<Finding>> {
        checkpoint::delete(&*self.0, directory, id, seed()?)
    }

    fn plan_rollback(&self, directory: &str, to: Option<CheckpointId>) -> Result<RollbackPlan> {
        checkpoint::plan_rollback(&*self.0, directory, to)
    }

    fn roll_back(
        &self,
        directory: &str,
        from: CheckpointId,
        to: CheckpointId,
    ) -> Result<Vec<Finding>> {
        checkpoint::roll_back(&*self.0, directory, from, to, seed()?)
    }

    fn savepoint(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
    ) -> Result<CheckpointId> {
        checkpoint::savepoint((&*self.0, directory), id, (&**to.0, to.1), seed()?)
    }

    fn restore(
        &self,
        directory: &str,
        id: Option<CheckpointId>,
        to: Elsewhere<'_>,
        mode: ClaimMode,
    ) -> Result<Saved> {
        checkpoint::restore((&*self.0, directory), id, (&**to.0, to.1), mode, seed()?)
    }
}

impl CoreJob for Job<SharedStore> {
    fn admit(&mut self, recovering: Option<&Handle>) -> Result<Ticket> {
        self.admit(recovering)
    }

    fn release(&mut self, lineage: u64) -> Result<()> {
        self.release(lineage);
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.check()
    }

    fn begin(&mut self) -> Result<()> {
        self.begin()
    }

    fn give_up(&mut self) -> Result<()> {
        self.give_up();
        Ok(())
    }

    fn write_state(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_state(bytes)
    }

    fn begin_blob(&mut self, name: &str) -> Result<()> {
        self.begin_blob(name)
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_blob(bytes)
    }

    fn share_blob(&mut self, name: &str) -> Result<bool> {
        self.share_blob(name)
    }

    fn add_stream(&mut self, handle: &Handle) -> Result<()> {
        self.add_stream(handle)
    }

    fn add_file(&mut self, handle: &Handle) -> Result<()> {
        self.add_file(handle)
    }

    fn save(&mut self) -> Result<Saved> {
        self.save()
    }

    fn delete(&mut self, id: CheckpointId) -> Result<Vec<Finding>> {
        self.delete(id)
    }

    fn finish(&mut self, keep: bool) -> Result<Vec<Finding>> {
        self.finish(keep)
    }
}
