//! What the plugin for Flink runs on: the core's `flink` streams, found by their paths, and all within
//! one bound on memory. It is no part of this crate's promised API.

mod advice;
mod file;
mod gathering;
mod lanes;
mod memory;
mod roots;

pub use advice::Failure;
pub use file::File;
pub use onceward_core::flink::{Policy, Recoverable};

use crate::runtime::component::flink::Instance;
use crate::{Result, StoreOptions};
use memory::Work;
use onceward_core::flink::Notice;
use roots::Roots;

/// Flink's `RecoverableWriter`, for the disks and for the buckets that one set of options reaches.
#[derive(Debug)]
pub struct Writer {
    policy: Policy,
    roots: Roots,
}

impl Writer {
    /// `memory` is the bound for the whole process. `outputs` are the directories, as paths or URLs, that
    /// are to hold the receipts of the files below them. It sends no request.
    pub fn new(
        policy: Policy,
        memory: usize,
        outputs: &[String],
        options: StoreOptions,
    ) -> Result<Self> {
        let options = options.for_s3()?;
        options.check()?;
        memory::set_limit(memory, options.limits.part_size as usize)?;
        Ok(Self { policy, roots: Roots::new(outputs, options)? })
    }

    /// Starts a file, by its absolute path or its `s3://` URL.
    pub fn open(&self, location: &str) -> Result<File, Failure> {
        let open = || {
            let (root, target) = self.roots.choose(location)?;
            let _work = Work::reserve(0)?;
            let instance = lanes::for_stream(&root.store)?;
            let (stream, notice) = root.locate(instance.open(&root.store, &target))?;
            log(location, &notice);
            File::new(root, location, stream, false)
        };
        open().map_err(|error| Failure::new(error, location))
    }

    /// Goes on with the file that a checkpoint had open.
    pub fn recover(&self, saved: &Recoverable) -> Result<File, Failure> {
        let location = location_of(saved);
        let recover = || {
            let root = self.roots.at(&saved.root)?;
            let _work = Work::to_check(&saved.handle)?;
            let instance = lanes::for_stream(&root.store)?;
            let (stream, notice) =
                root.locate(instance.recover(&root.store, &saved.handle, self.policy))?;
            log(&location, &notice);
            // With a notice it is a new stream, in a sibling.
            File::new(root, &location, stream, notice.is_none())
        };
        recover().map_err(|error| Failure::of_open_file(error, &location))
    }

    /// Publishes a pending file, unless it has been.
    pub fn commit(&self, saved: &Recoverable) -> Result<(), Failure> {
        let location = location_of(saved);
        let commit = || {
            let root = self.roots.at(&saved.root)?;
            let _work = Work::to_check(&saved.handle)?;
            root.locate(Instance::start(&root.store)?.commit(
                &root.store,
                &saved.handle,
                self.policy,
            ))
        };
        let notice = commit().map_err(|error| Failure::new(error, &location))?;
        log(&location, &notice);
        Ok(())
    }
}

/// The path or URL of a recoverable's file.
pub fn location_of(saved: &Recoverable) -> String {
    crate::location::join(&saved.root, saved.handle.target())
}

fn log(location: &str, notice: &Notice) {
    if let Some(notice) = notice {
        tracing::warn!("{location:?}: {notice}");
    }
}
