//! Writers of one target, who resume from any handle that was ever returned and write other bytes.

use super::{Size, Workload, expect_none, report_changes};
use crate::run::mark_recovered;
use crate::store::STORE;
use crate::world::{Change, random, seed, world};
use onceward_core::flink::{self, Policy};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::store::Store;
use onceward_core::stream::{self, Options, Stream};
use onceward_core::{Code, Kind, Result, limits};
use std::cell::RefCell;
use std::collections::BTreeMap;

const TARGET: &str = "out/deep/file";

pub struct Streams {
    size: Size,
    options: Options,
    /// Whether its files fit one request, which publishes them by another path.
    is_tiny: bool,
    is_flink: bool,
    model: RefCell<Model>,
}

#[derive(Default)]
struct Model {
    /// Each with the bytes that it covers.
    handles: Vec<(Vec<u8>, Vec<u8>)>,
    offered: Vec<Offer>,
    /// What the target has held, oldest first, and how many of those a commit has vouched for.
    versions: Vec<Vec<u8>>,
    vouched: usize,
    /// The lineage that made the last of them, and how many there were when the consumer last took one.
    publisher: Option<u64>,
    taken_at: usize,
    /// The lineages whose file the consumer has.
    consumed: Vec<u64>,
    /// How many versions there were when each lineage had been opened.
    opened: BTreeMap<u64, usize>,
    is_damaged: bool,
    /// The actors that are recovering, with the objects that were there before.
    recovering: BTreeMap<usize, Vec<String>>,
}

/// Bytes that a commit was asked for.
struct Offer {
    bytes: Vec<u8>,
    lineage: u64,
    actor: usize,
}

impl Model {
    fn is_retired(&self, lineage: u64) -> bool {
        self.offered
            .iter()
            .any(|offer| offer.lineage == lineage && self.versions.contains(&offer.bytes))
    }
}

fn buffer() -> Vec<u8> {
    vec![0; 8 + random(40)]
}

impl Streams {
    pub fn new(size: Size) -> Self {
        let mut options = Options::new()
            .overwrite(random(3) == 0)
            .direct(random(4) == 0 && !world(|world| world.is_disk()));
        options.record = (random(2) == 0).then(|| b"note".into());
        if random(4) == 0 {
            options = options.staging("elsewhere").unwrap();
        }
        let mut model = Model::default();
        if options.overwrite {
            world(|world| world.set(TARGET, Some(b"the old file")));
            (model.versions, model.vouched) = (vec![b"the old file".into()], 1);
        }
        let is_tiny = size == Size::Varied && !world(|world| world.is_disk()) && random(4) == 0;
        Self { size, options, is_tiny, is_flink: false, model: model.into() }
    }

    pub fn of_flink(size: Size) -> Self {
        let model = RefCell::default();
        Self { size, options: Options::new(), is_tiny: false, is_flink: true, model }
    }

    fn open(&self) -> Result<Stream<&'static dyn Store>> {
        match self.is_flink {
            true => flink::open(STORE, TARGET, seed()).map(|(stream, _)| stream),
            false => Stream::open(STORE, TARGET, &self.options, seed()),
        }
    }

    fn recover(&self, handle: Handle, options: &Options) -> Result<Stream<&'static dyn Store>> {
        if !self.is_flink {
            return Stream::recover(STORE, handle, options, seed(), &mut buffer());
        }
        let recovered = flink::recover(STORE, &handle, Policy::default(), seed(), &mut buffer());
        recovered.map(|(stream, _)| stream)
    }

    fn commit_handle(&self, handle: &Handle) -> Result<()> {
        if self.is_flink {
            return flink::commit(STORE, handle, Policy::default(), seed(), &mut buffer())
                .map(drop);
        }
        let handles = std::slice::from_ref(handle);
        match random(2) {
            0 => stream::commit(STORE, handle, seed(), &mut buffer()).map(drop),
            _ => stream::commit_all(STORE, handles, seed(), &mut buffer()).remove(0).map(drop),
        }
    }

    /// Lets go of the stream's memory, with or without a copy of its last chunk.
    fn park(&self, stream: &mut Stream<&'static dyn Store>, bytes: &[u8]) -> Result<()> {
        let Some(chunk) = stream.handle().chunk().filter(|_| self.is_flink) else { return Ok(()) };
        let tail = &bytes[bytes.len() - bytes.len() % chunk as usize..];
        let kept = if random(2) == 0 { tail } else { &[] };
        *stream = Stream::unpark(STORE, stream.park()?, kept.into(), seed())?;
        Ok(())
    }

    fn is_published(&self) -> bool {
        report_changes(self);
        self.model.borrow().versions.len() > usize::from(self.options.overwrite)
    }

    fn attempt(&self, id: usize, from: Option<(Handle, Vec<u8>)>) -> Result<()> {
        let (mut stream, mut bytes) = match from {
            None => {
                let stream = self.open()?;
                let model = &mut *self.model.borrow_mut();
                model.opened.insert(stream.handle().lineage(), model.versions.len());
                (stream, Vec::new())
            }
            Some((handle, bytes))
                if handle.is_sealed()
                    || (!handle.is_direct() && self.size == Size::Varied && random(6) == 0) =>
            {
                return self.commit(handle.lineage(), &bytes, || self.commit_handle(&handle));
            }
            Some((handle, mut bytes)) => {
                let mut options = Options::new().defer_checksums(random(3) == 0);
                options.record.clone_from(&self.options.record);
                if !handle.is_direct() && !self.is_flink && random(4) == 0 {
                    bytes.truncate(random(bytes.len() + 1));
                    options = options.resume_at(bytes.len() as u64);
                }
                self.model.borrow_mut().recovering.insert(id, world(|world| world.names()));
                let recovered = self.recover(handle, &options);
                report_changes(self);
                self.model.borrow_mut().recovering.remove(&id);
                (recovered?, bytes)
            }
        };
        mark_recovered();
        assert_eq!(stream.position(), bytes.len() as u64);
        for _ in 0..self.size.pick(2, 4) {
            self.write(&mut stream, &mut bytes)?;
            self.keep(stream.persist()?, &bytes);
        }
        self.write(&mut stream, &mut bytes)?;
        if self.is_flink {
            let sealed = stream.seal(&mut buffer())?.clone();
            self.keep(&sealed, &bytes);
            return self.commit(sealed.lineage(), &bytes, || self.commit_handle(&sealed));
        }
        if random(2) == 0 {
            self.keep(stream.seal(&mut buffer())?, &bytes);
        }
        self.commit(stream.handle().lineage(), &bytes, || stream.commit(&mut buffer()).map(drop))
    }

    fn write(&self, stream: &mut Stream<&'static dyn Store>, bytes: &mut Vec<u8>) -> Result<()> {
        let (start, lineage) = (bytes.len(), stream.handle().lineage());
        // The bucket takes 84 bytes or more. A direct upload's source repeats itself.
        let length = if self.size == Size::Least { 5 } else { random(12).min(84 - start) };
        let length = if self.is_tiny { length.min(usize::from(start < 2)) } else { length };
        let length = if self.options.direct { length.min(48 - start) } else { length };
        let byte = |at: usize| {
            if self.options.direct { (lineage >> (at % 57)) as u8 } else { random(256) as u8 }
        };
        bytes.extend((start..start + length).map(byte));
        stream.write(&bytes[start..])?;
        self.park(stream, bytes)
    }

    fn keep(&self, handle: &Handle, bytes: &[u8]) {
        assert!(
            handle.is_direct() || handle.length() == bytes.len() as u64,
            "guarantee 1: a handle leaves bytes out"
        );
        assert!(
            handle.to_bytes().len() <= limits::HANDLE,
            "guarantee 7: a handle is past its limit"
        );
        self.model
            .borrow_mut()
            .handles
            .push((handle.to_bytes(), bytes[..handle.length() as usize].into()));
    }

    fn commit(
        &self,
        lineage: u64,
        bytes: &[u8],
        commit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let actor = world(|world| world.actor);
        self.model.borrow_mut().offered.push(Offer { bytes: bytes.into(), lineage, actor });
        commit()?;
        report_changes(self);
        let model = &mut *self.model.borrow_mut();
        let at = model.versions.iter().rposition(|version| version == bytes);
        model.vouched = model
            .vouched
            .max(1 + at.expect("guarantee 2: a commit succeeds, and the target has other bytes"));
        Ok(())
    }
}

impl Workload for Streams {
    fn work(&self, id: usize) -> Result<()> {
        let mut from = {
            let handles = &self.model.borrow().handles;
            let at = if self.size == Size::Varied && random(3) == 0 {
                random(handles.len() + 1)
            } else {
                handles.len().wrapping_sub(1)
            };
            handles
                .get(at)
                .map(|(handle, bytes)| (Handle::from_bytes(handle).unwrap(), bytes.clone()))
        };
        for _ in 0..3 {
            let Err(error) = self.attempt(id, from.take()) else { return Ok(()) };
            let is_alarm = matches!(error.kind(), Kind::Damaged | Kind::Indeterminate);
            match error.code() {
                code if (code == Code::Published || code.kind() == Kind::Conflict)
                    && self.is_published() =>
                {
                    return stream::adopt(STORE, TARGET);
                }
                Code::Unconfirmed => return Err(error),
                // The receipt of a stream that keeps records goes with the last of them.
                _ if is_alarm && self.options.record.is_some() && self.is_published() => {
                    return stream::adopt(STORE, TARGET);
                }
                _ if is_alarm && (self.model.borrow().is_damaged || self.options.direct) => {}
                _ => return Err(error),
            }
        }
        Err(onceward_core::Error::new(Code::Contended, TARGET))
    }

    fn stand_by(&self) -> Result<()> {
        let mut query = Query::new("");
        query.staging = self.options.staging_directory().into();
        // No age makes Flink's streams dead.
        query.abandoned_before = self.is_flink.then_some(u64::MAX);
        inspect::status(STORE, &query).map(|status| expect_none(&status.findings))?;
        let failures = inspect::gc(STORE, &query)?.failures;
        if !self.model.borrow().is_damaged {
            expect_none(&failures);
        }
        Ok(())
    }

    fn saw(&self, change: &Change) {
        let model = &mut *self.model.borrow_mut();
        let was_there =
            |before: &Vec<String>| change.before.is_some() && before.contains(&change.name);
        assert!(
            change.is_late || !model.recovering.get(&change.actor).is_some_and(was_there),
            "guarantee 4: a recovery destroys {}",
            change.name
        );
        let (TARGET, Some(bytes)) = (&*change.name, &change.after) else { return };
        let offers: Vec<_> = model.offered.iter().filter(|offer| offer.bytes == *bytes).collect();
        assert!(
            !offers.is_empty(),
            "guarantees 2 and 3: the target holds bytes that nobody committed"
        );
        let had_seen_it = |offer: &&Offer| {
            // An object store's version is that of its bytes, which another stream may have put back.
            let mut since_open =
                model.versions.iter().skip(model.opened[&offer.lineage].max(1) - 1);
            self.options.overwrite && since_open.next() == model.versions.last()
        };
        assert!(
            change.before.is_none() || offers.iter().any(had_seen_it),
            "guarantee 2: a published file is replaced"
        );
        let publisher = offers.iter().rfind(|offer| offer.actor == change.actor).unwrap().lineage;
        assert!(
            !model.consumed.contains(&publisher),
            "guarantee 2: a stream was consumed, and appears again"
        );
        model.publisher = Some(publisher);
        model.versions.push(bytes.clone());
    }

    fn reuses_names(&self) -> bool {
        true
    }

    fn after_take(&self) {
        let model = &mut *self.model.borrow_mut();
        model.consumed.extend(model.publisher.take());
        model.taken_at = model.versions.len();
        model.vouched = model.versions.len();
    }

    fn probe(&self) {
        let model = self.model.borrow();
        for (handle, _) in
            model.handles.iter().filter(|_| !model.is_damaged && !self.options.direct)
        {
            let handle = Handle::from_bytes(handle).unwrap();
            if !model.is_retired(handle.lineage()) {
                stream::verify(STORE, &handle, &mut [0; 64])
                    .expect("guarantee 1: persisted bytes are lost");
            }
        }
    }

    fn after_power_cut(&self) {
        let (model, target) =
            (&mut *self.model.borrow_mut(), world(|world| world.get(TARGET).map(Vec::from)));
        let held = |model: &Model| model.versions[model.taken_at..].last().cloned();
        while held(model) != target {
            assert!(
                model.versions.len() > model.vouched,
                "guarantee 2: a published file is lost or torn"
            );
            model.versions.pop();
            model.publisher = None;
        }
    }

    fn tamper(&self) {
        let mut staged = world(|world| world.names());
        staged.retain(|name| {
            name.ends_with(".segment") || (name.ends_with(".piece") && !name.starts_with("upload"))
        });
        if staged.is_empty() || random(6) > 0 {
            return;
        }
        let name = &staged[random(staged.len())];
        let mut bytes = world(|world| world.get(name).map(Vec::from)).unwrap();
        let at = random(bytes.len() + 1);
        match random(4) {
            0 => bytes.truncate(at),
            _ if at < bytes.len() => bytes[at] ^= 1 << random(8),
            _ => bytes.push(0),
        }
        crate::run::trace(format_args!("{name} is damaged"));
        // A segment that vanishes in the middle of its commit looks just as if it had been renamed.
        let is_intent = |other: &String| {
            other.starts_with(name.trim_end_matches("segment")) && other.ends_with(".intent")
        };
        let is_carrier = world(|world| world.names()).iter().any(is_intent);
        let bytes = Some(&bytes[..]).filter(|_| random(5) > 0 || is_carrier);
        world(|world| world.set(name, bytes));
        self.model.borrow_mut().is_damaged = true;
    }

    fn clean_up(&self) -> fn(&str) -> bool {
        assert!(self.is_published(), "the job has not finished");
        for staging in ["", self.options.staging_directory()] {
            let mut query = Query::new("");
            (query.staging, query.abandoned_before) = (staging.into(), Some(0));
            expect_none(&inspect::gc(STORE, &query).unwrap().failures);
        }
        if !self.is_flink {
            return |_| false;
        }

        for stream in inspect::status(STORE, &Query::new("")).unwrap().streams {
            let mut query = Query::new("");
            query.abandoned_before = Some(0);
            query.lineage = Some(inspect::parse_lineage(&stream.lineage).unwrap());
            expect_none(&inspect::gc(STORE, &query).unwrap().failures);
        }
        |name| name.ends_with(".receipt")
    }
}
