//! Files of a sink that the caller writes whole.

use super::Sink;
use crate::{Error, Options, Result, Stream, lock};
use std::io;
use std::sync::{Arc, Mutex};

/// The lineages of the whole files that no longer exist, which the core may not know yet.
pub(super) type Ended = Arc<Mutex<Vec<u64>>>;

/// Tells the sink when a whole file ends, however it does and on whichever thread.
#[derive(Debug)]
struct EndNotice {
    lineage: u64,
    ended: Ended,
}

impl Drop for EndNotice {
    fn drop(&mut self) {
        lock(&self.ended).push(self.lineage);
    }
}

impl Sink {
    /// Adds a whole file that `fill` writes, for a format with a footer. It gets the next number and
    /// `suffix`, and neither header nor compression. The next checkpoint publishes it.
    ///
    /// If `fill` fails, the file is dropped and the sink goes on.
    ///
    /// ```
    /// # use onceward::{MemoryStore, Onceward, sink::SinkOptions};
    /// use std::io::Write;
    ///
    /// let (mut sink, _) = Onceward::new(MemoryStore::new()).sink("out", &SinkOptions::new())?;
    /// sink.write_file("day=1", ".json", |file| file.write_all(b"[1, 2, 3]"))?;
    /// assert_eq!(sink.checkpoint(b"3")?.published.len(), 1);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn write_file<T, E: From<Error>>(
        &mut self,
        partition: &str,
        suffix: &str,
        fill: impl FnOnce(&mut Stream) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut file = self.begin_file(partition, suffix)?;
        match fill(&mut file.stream) {
            Ok(value) => Ok(self.add_file(file).map(|()| value)?),
            Err(error) => {
                self.drop_file(file).map_or_else(|worse| Err(worse.into()), |()| Err(error))
            }
        }
    }

    /// Starts a whole file that is written beside other work, or on another thread. The watermark
    /// stays below it until it is [added](Self::add_file) or dropped.
    pub fn begin_file(&mut self, partition: &str, suffix: &str) -> Result<WholeFile> {
        self.flush(partition)?;
        let (target, ticket) = self.places.locate(self.core.begin_file(partition, suffix))?;
        let opened = self.places.output.open(&target, &Options::new().ticket(&ticket)?);
        let stream = opened.map_err(|error| self.give_up(ticket.lineage, error))?;
        Ok(WholeFile {
            stream,
            notice: EndNotice { lineage: ticket.lineage, ended: self.ended.clone() },
        })
    }

    pub(crate) fn has_begun(&self, file: &WholeFile) -> bool {
        Arc::ptr_eq(&self.ended, &file.notice.ended)
    }

    /// Takes a finished file. The next checkpoint publishes it.
    pub fn add_file(&mut self, file: WholeFile) -> Result<()> {
        let sealed =
            file.stream.seal().map_err(|error| self.give_up(file.notice.lineage, error))?;
        self.rolled += 1;
        self.has_unsaved = true;
        self.places.locate(self.core.add_file(sealed.handle()))
    }

    /// Gives a file up. Its number stays unused.
    pub fn drop_file(&mut self, file: WholeFile) -> Result<()> {
        // What cannot be deleted now, a later checkpoint's cleanup finds.
        let _ = file.stream.discard();
        self.places.locate(self.core.drop_file(file.notice.lineage))?;
        self.check()
    }

    fn give_up(&mut self, lineage: u64, error: Error) -> Error {
        let _ = self.core.drop_file(lineage);
        onceward_core::checkpoint::explain(error, || self.check())
    }

    /// Lets the watermark pass the files that were dropped. For one that was added it changes nothing.
    pub(super) fn give_up_ended(&mut self) -> Result<()> {
        let ended = std::mem::take(&mut *lock(&self.ended));
        self.places.locate(ended.into_iter().try_for_each(|lineage| self.core.drop_file(lineage)))
    }
}

/// A file that the caller writes whole, for [`Sink::add_file`]. Dropping it gives it up.
#[derive(Debug)]
#[must_use = "a file is given up unless it is added"]
pub struct WholeFile {
    stream: Stream,
    notice: EndNotice,
}

impl WholeFile {
    /// Its stream, to write to.
    pub const fn stream(&mut self) -> &mut Stream {
        &mut self.stream
    }
}

impl io::Write for WholeFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
