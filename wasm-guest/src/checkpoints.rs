//! The exported `checkpoints` interface.

use crate::bindings::Component;
use crate::bindings::exports::onceward::core::checkpoints::{self as wit, ClientBorrow};
use crate::writer::{Answer, json, seed, store};
use alloc::string::{String, ToString};
use alloc::{rc::Rc, vec, vec::Vec};
use core::cell::RefCell;
use onceward_core::checkpoint::{self, Blob, BlobReader, CheckpointId, ClaimMode, Job, JobOptions};
use onceward_core::format::Handle;
use onceward_core::store::Store;
use onceward_core::{Result, limits};

type SharedJob = RefCell<Job<Rc<dyn Store>>>;

fn parse(id: Option<String>) -> Result<Option<CheckpointId>> {
    id.map(|id| id.parse()).transpose()
}

impl wit::Guest for Component {
    type JobOptions = RefCell<JobOptions>;
    type Job = SharedJob;
    type BlobReader = Reader;

    fn load(client: ClientBorrow<'_>, directory: String, id: Option<String>) -> Answer<String> {
        json(checkpoint::load(&*store(&client), &directory, parse(id)?))
    }

    fn delete(client: ClientBorrow<'_>, directory: String, id: Option<String>) -> Answer<String> {
        json(checkpoint::delete(&*store(&client), &directory, parse(id)?, seed()))
    }

    fn plan_rollback(
        client: ClientBorrow<'_>,
        directory: String,
        to: Option<String>,
    ) -> Answer<String> {
        json(checkpoint::plan_rollback(&*store(&client), &directory, parse(to)?))
    }

    fn roll_back(
        client: ClientBorrow<'_>,
        directory: String,
        from: String,
        to: String,
    ) -> Answer<String> {
        json(checkpoint::roll_back(
            &*store(&client),
            &directory,
            from.parse()?,
            to.parse()?,
            seed(),
        ))
    }

    fn savepoint(
        client: ClientBorrow<'_>,
        directory: String,
        id: Option<String>,
        to: ClientBorrow<'_>,
        to_directory: String,
    ) -> Answer<String> {
        Ok(checkpoint::savepoint(
            (&*store(&client), &directory),
            parse(id)?,
            (&*store(&to), &to_directory),
            seed(),
        )?
        .to_string())
    }

    fn restore(
        client: ClientBorrow<'_>,
        directory: String,
        id: Option<String>,
        to: ClientBorrow<'_>,
        to_directory: String,
        mode: wit::ClaimMode,
    ) -> Answer<String> {
        let mode = match mode {
            wit::ClaimMode::NoClaim => ClaimMode::NoClaim,
            wit::ClaimMode::Claim => ClaimMode::Claim,
            wit::ClaimMode::Legacy => ClaimMode::Legacy,
        };
        json(checkpoint::restore(
            (&*store(&client), &directory),
            parse(id)?,
            (&*store(&to), &to_directory),
            mode,
            seed(),
        ))
    }
}

impl wit::GuestJobOptions for RefCell<JobOptions> {
    fn new() -> Self {
        Self::default()
    }

    fn retain(&self, count: u32) {
        self.borrow_mut().retain = Some(count);
    }

    fn defer_cleanup(&self, defer: bool) {
        self.borrow_mut().defer_cleanup = defer;
    }

    fn assume_published(&self, assume: bool) {
        self.borrow_mut().assume_published = assume;
    }
}

impl wit::GuestJob for SharedJob {
    fn take_over(
        client: ClientBorrow<'_>,
        directory: String,
        options: wit::JobOptionsBorrow<'_>,
    ) -> Answer<(wit::Job, String)> {
        let options = options.get::<RefCell<JobOptions>>().borrow();
        let (job, latest) = Job::take_over(store(&client), &directory, &options, seed())?;
        Ok((wit::Job::new(RefCell::new(job)), json(Ok(latest))?))
    }

    fn admit(&self, recovering: Option<Vec<u8>>) -> Answer<wit::Ticket> {
        let recovering = recovering.as_deref().map(Handle::from_bytes).transpose()?;
        Ok(self.borrow_mut().admit(recovering.as_ref())?.into())
    }

    fn release(&self, lineage: u64) {
        self.borrow_mut().release(lineage);
    }

    fn check(&self) -> Answer<()> {
        Ok(self.borrow_mut().check()?)
    }

    fn confirm_failure(&self, code: String) -> Answer<()> {
        crate::errors::confirm_failure(&code, || self.borrow_mut().check())
    }

    fn begin(&self) -> Answer<()> {
        Ok(self.borrow_mut().begin()?)
    }

    fn give_up(&self) {
        self.borrow_mut().give_up();
    }

    fn write_state(&self, bytes: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().write_state(&bytes)?)
    }

    fn begin_blob(&self, name: String) -> Answer<()> {
        Ok(self.borrow_mut().begin_blob(&name)?)
    }

    fn write_blob(&self, bytes: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().write_blob(&bytes)?)
    }

    fn share_blob(&self, name: String) -> Answer<bool> {
        Ok(self.borrow_mut().share_blob(&name)?)
    }

    fn add_stream(&self, handle: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().add_stream(&Handle::from_bytes(&handle)?)?)
    }

    fn add_file(&self, handle: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().add_file(&Handle::from_bytes(&handle)?)?)
    }

    fn save(&self) -> Answer<String> {
        json(self.borrow_mut().save())
    }

    fn delete(&self, id: String) -> Answer<String> {
        json(self.borrow_mut().delete(id.parse()?))
    }

    fn finish(&self, keep: bool) -> Answer<String> {
        json(self.borrow_mut().finish(keep))
    }
}

pub struct Reader(Rc<dyn Store>, RefCell<BlobReader>);

impl wit::GuestBlobReader for Reader {
    fn open(
        client: ClientBorrow<'_>,
        object: String,
        size: u64,
        crc32: u32,
    ) -> Answer<wit::BlobReader> {
        Ok(wit::BlobReader::new(Self(
            store(&client),
            BlobReader::new(Blob::new(object, size, crc32))?.into(),
        )))
    }

    fn read(&self, length: u32) -> Answer<Vec<u8>> {
        let mut bytes = vec![0; length.min(limits::CHUNK) as usize];
        let count = self.1.borrow_mut().read(&*self.0, &mut bytes)?;
        bytes.truncate(count);
        Ok(bytes)
    }
}
