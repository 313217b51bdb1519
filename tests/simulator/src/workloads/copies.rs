//! Runs of one copy, whose source may change between them, beside a stranger's unfinished stream.

use super::{Size, Workload, expect_none, report_changes};
use crate::run::{SELF, mark_recovered, trace};
use crate::store::STORE;
use crate::world::{Change, random, seed, world};
use onceward_core::copy::{self, Host, Notice, Plan, Target};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::report::Finding;
use onceward_core::store::{Fault, Metadata, Store};
use onceward_core::stream::{self, Options, Outcome, Resumable, Stream, WholeFile};
use onceward_core::{Code, Error, Kind, Result};
use std::cell::RefCell;

const TARGET: &str = "out/deep/file";
const OLD_FILE: &[u8] = b"the old file";

pub struct Copies {
    size: Size,
    overwrite: bool,
    direct: bool,
    /// Whether one put publishes it.
    is_small: bool,
    /// A stream to the same target, with bytes that no source starts with.
    stranger: Handle,
    model: RefCell<Model>,
}

#[derive(Default)]
struct Model {
    /// What the source has held, oldest first.
    sources: Vec<Vec<u8>>,
    /// How many bytes of the last of them a persist has acknowledged.
    durable: u64,
    /// What the target holds, as far as the core and the consumer have changed it.
    target: Option<Vec<u8>>,
    /// What a copy has said that the target holds, unless that has been taken or replaced since.
    vouched: Option<Vec<u8>>,
    /// What copies have published.
    published: Vec<Vec<u8>>,
}

/// One run.
struct Copy<'a> {
    workload: &'a Copies,
    source: Vec<u8>,
    /// The target, as it was last compared.
    seen: RefCell<Option<Metadata>>,
}

fn buffer() -> Vec<u8> {
    vec![0; 8 + random(40)]
}

impl Copies {
    pub fn new(size: Size) -> Self {
        let overwrite = random(3) == 0;
        let direct = random(2) == 0 && !world(|world| world.is_disk());
        let source = (0..size.pick(12, 30)).map(|_| random(255) as u8).collect();
        let mut model = Model { sources: vec![source], ..Model::default() };
        if overwrite {
            world(|world| world.set(TARGET, Some(OLD_FILE)));
            model.target = Some(OLD_FILE.into());
        }

        let options = Options::new().record(&[255; 3]);
        let mut stranger = Stream::open(STORE, TARGET, &options, seed()).unwrap();
        stranger.write(&[255; 3]).unwrap();
        let stranger = stranger.persist().unwrap().clone();
        let is_small = random(4) == 0 && !world(|world| world.is_disk());
        Self { size, overwrite, direct, is_small, stranger, model: model.into() }
    }

    fn has_published(&self) -> bool {
        report_changes(self);
        !self.model.borrow().published.is_empty()
    }
}

impl Copy<'_> {
    /// A note is the bytes that its stream has been given.
    fn fill(&self, stream: &mut Stream<&dyn Store>) -> Result<()> {
        while (stream.position() as usize) < self.source.len() {
            let start = stream.position() as usize;
            let end = self.source.len().min(start + self.workload.size.pick(6, 8));
            stream.write(&self.source[start..end])?;
            stream.set_note(&self.source[..end])?;
            let durable = stream.persist()?.length();
            let model = &mut *self.workload.model.borrow_mut();
            model.durable = model.durable.max(durable);
        }
        Ok(())
    }
}

impl Host for Copy<'_> {
    type Prefix = ();

    fn compare_with_target(&self) -> Result<Target> {
        if self.workload.is_small {
            *self.seen.borrow_mut() = match STORE.stat(TARGET) {
                Err(error) if error.fault() == Fault::NotFound => None,
                found => Some(found.map_err(|error| error.at(TARGET))?),
            };
        }
        let mut bytes = [0; 100];
        match STORE.read(TARGET, 0, &mut bytes) {
            Ok(count) if bytes[..count] == self.source => Ok(Target::Same),
            Ok(_) => Ok(Target::Different),
            Err(error) if error.fault() == Fault::NotFound => Ok(Target::Absent),
            Err(error) => Err(error.at(TARGET)),
        }
    }

    fn resumable(&self) -> Result<Vec<Resumable>> {
        stream::resumable(STORE, TARGET, "")
    }

    fn recognise(&self, stream: &Resumable) -> Result<Option<()>> {
        let covers_all = stream.note.len() as u64 >= stream.handle.length();
        Ok((covers_all && self.source.starts_with(&stream.note)).then_some(()))
    }

    fn has_our_origin(&self, stream: &Resumable) -> bool {
        stream.handle.lineage() != self.workload.stranger.lineage()
    }

    fn transfer(&self, resumed: Option<(Handle, ())>) -> Result<Outcome> {
        let Copies { overwrite, direct, .. } = *self.workload;
        if self.workload.is_small {
            let mut file =
                WholeFile::new(STORE, TARGET, &Options::new().overwrite(overwrite), seed())?;
            let proof = file.prove()?;
            return file.put(&self.source, self.seen.take(), proof);
        }
        let start = resumed.as_ref().map_or(0, |(handle, ())| handle.length());
        // A resume record that may not be read is taken for another user's.
        let is_calm = !SELF.get().is_disturbed && !world(|world| world.has_overlapped);
        let may_lose = direct || !is_calm || self.workload.has_published();
        assert!(
            may_lose || start >= self.workload.model.borrow().durable,
            "guarantee 1: a copy does not resume from what it had persisted"
        );

        let options = Options::new().overwrite(overwrite).direct(direct);
        let options = options.record(&self.source[..start as usize]);
        let mut stream = match resumed {
            None => Stream::open(STORE, TARGET, &options, seed())?,
            Some((handle, ())) => {
                Stream::recover(STORE, handle, &options.resume_at(start), seed(), &mut buffer())?
            }
        };
        mark_recovered();
        self.fill(&mut stream)?;
        stream.commit(&mut buffer())
    }

    fn commit(&self, handle: &Handle) -> Result<Outcome> {
        stream::commit(STORE, handle, seed(), &mut buffer())
    }

    fn discard(&self, handle: &Handle) -> Result<()> {
        assert!(
            handle.is_direct() || self.workload.has_published(),
            "guarantee 1: a copy discards bytes that it could resume from"
        );
        stream::discard(STORE, handle)
    }

    fn sync_target(&self) -> Result<()> {
        stream::adopt(STORE, TARGET)
    }

    fn finish_cleanup(&self) -> Vec<Finding> {
        match inspect::gc(STORE, &Query::new(TARGET)) {
            Ok(report) => report.failures,
            Err(error) => vec![Finding::from(&error)],
        }
    }

    fn notify(&self, notice: Notice<'_>) {
        trace(format_args!("it says {notice:?}"));
    }
}

impl Copies {
    fn copy_latest(&self) -> Result<()> {
        let source = self.model.borrow().sources.last().unwrap().clone();
        let plan = Plan {
            target: TARGET,
            size: source.len() as u64,
            overwrite: self.overwrite,
            direct: self.direct,
            is_small: self.is_small,
            is_likely_new: random(2) == 0,
        };
        let copy = Copy { workload: self, source, seen: RefCell::default() };
        let Err(error) = copy::copy(&copy, plan) else {
            report_changes(self);
            let model = &mut *self.model.borrow_mut();
            assert!(
                model.published.contains(&copy.source),
                "guarantee 2: a copy succeeds, and its source was never published"
            );
            if model.target.as_ref() == Some(&copy.source) {
                model.vouched = Some(copy.source);
            }
            return Ok(());
        };

        let is_alarm = matches!(error.kind(), Kind::Damaged | Kind::Indeterminate);
        match error.code() {
            // An earlier version of the source is there.
            Code::TargetDiffers if !self.overwrite && self.has_published() => Ok(()),
            Code::Unconfirmed => Err(error),
            // Two copies of one source share a stream, and the one that ends takes it from the other.
            _ if is_alarm && SELF.get().is_overlapped => Err(Error::new(Code::Contended, TARGET)),
            // It may also leave a resume record with no bytes. The user runs the `gc` that `cp` names.
            Code::Missing if world(|world| world.has_overlapped) => {
                for stream in copy.resumable()? {
                    if copy.has_our_origin(&stream) {
                        stream::discard(STORE, &stream.handle)?;
                    }
                }
                self.copy_latest()
            }
            _ => Err(error),
        }
    }
}

impl Workload for Copies {
    fn work(&self, _id: usize) -> Result<()> {
        self.copy_latest()
    }

    fn stand_by(&self) -> Result<()> {
        inspect::gc(STORE, &Query::new("")).map(|report| expect_none(&report.failures))
    }

    fn saw(&self, change: &Change) {
        let (TARGET, Some(bytes)) = (&*change.name, &change.after) else { return };
        let model = &mut *self.model.borrow_mut();
        assert!(
            model.sources.contains(bytes),
            "guarantee 3: the target is no version of the source"
        );
        assert!(
            self.overwrite || change.before.is_none(),
            "guarantee 2: a published file is replaced"
        );
        model.published.push(bytes.clone());
        model.target = Some(bytes.clone());
        model.vouched = None;
    }

    fn reuses_names(&self) -> bool {
        true
    }

    fn after_take(&self) {
        let model = &mut *self.model.borrow_mut();
        model.target = None;
        model.vouched = None;
    }

    fn probe(&self) {
        stream::verify(STORE, &self.stranger, &mut [0; 64])
            .expect("guarantee 6: a stream with other bytes is deleted");
    }

    fn after_power_cut(&self) {
        let model = &mut *self.model.borrow_mut();
        model.target = world(|world| world.get(TARGET).map(Vec::from));
        assert!(
            model.vouched.is_none() || model.vouched == model.target,
            "guarantee 2: a copied file is lost or torn"
        );
    }

    /// The source grows, shrinks, or has a byte changed.
    fn tamper(&self) {
        if random(5) > 0 {
            return;
        }
        let model = &mut *self.model.borrow_mut();
        let mut source = model.sources.last().unwrap().clone();
        let at = random(source.len());
        match random(3) {
            0 if source.len() < 48 => source.push(0),
            1 => source.truncate(at + 1),
            _ => source[at] = random(255) as u8,
        }
        trace(format_args!("the source changes"));
        model.sources.push(source);
        model.durable = 0;
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        assert!(self.has_published(), "the job has not finished");
        let mut query = Query::new("");
        query.abandoned_before = Some(0);
        expect_none(&inspect::gc(STORE, &query).unwrap().failures);
        |_| false
    }
}
