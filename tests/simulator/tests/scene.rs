//! Short ways to set a store up, to tamper with it, and to make its calls fail.

use crate::{get, names_ending};
use onceward_core::checkpoint::{CheckpointId, Job, JobOptions};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::report::Verification;
use onceward_core::store::{Fault, Store};
use onceward_core::stream::{self, Options, Outcome, Stream};
use onceward_core::{Kind, Result};
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};
use std::cell::{Cell, RefCell};
use std::fmt::Debug;

pub type FullJob<'a> = Job<&'a dyn Store>;

pub fn set(name: &str, bytes: &[u8]) {
    world(|world| world.set(name, Some(bytes)));
}

pub fn remove(name: &str) {
    world(|world| world.set(name, None));
}

pub fn edit(name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = get(name).unwrap();
    change(&mut bytes);
    set(name, &bytes);
}

pub fn flip(name: &str) {
    edit(name, |bytes| *bytes.last_mut().unwrap() ^= 1);
}

/// Changes an encoding, and gives it the length and the checksum that let it through its envelope.
pub fn reseal(bytes: &mut Vec<u8>, change: impl FnOnce(&mut Vec<u8>)) {
    bytes.truncate(bytes.len() - 4);
    change(bytes);
    let length = bytes.len() as u32 - 10;
    bytes[6..10].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(bytes).to_le_bytes());
}

pub fn make_later(name: &str) {
    edit(name, |bytes| reseal(bytes, |bytes| bytes[4] = 9));
}

pub fn last(ending: &str) -> String {
    names_ending(ending).pop().unwrap()
}

/// The objects that hold staged bytes.
pub fn staged() -> Vec<String> {
    [names_ending(".segment"), names_ending(".piece")].concat()
}

/// The objects that say that a stream is published.
pub fn proofs() -> Vec<String> {
    [names_ending(".receipt"), names_ending(".intent")].concat()
}

pub fn open_on<'a>(
    store: &'a dyn Store,
    target: &str,
    options: &Options,
    bytes: &[u8],
) -> Stream<&'a dyn Store> {
    let mut stream = Stream::open(store, target, options, seed()).unwrap();
    stream.write(bytes).unwrap();
    stream
}

pub fn persisted(target: &str, options: &Options, bytes: &[u8]) -> Handle {
    open_on(STORE, target, options, bytes).persist().unwrap().clone()
}

pub fn sealed(target: &str, options: &Options, bytes: &[u8]) -> Handle {
    open_on(STORE, target, options, bytes).seal(&mut [0; 512]).unwrap().clone()
}

pub fn recover(handle: &Handle, options: &Options) -> Result<Stream<&'static dyn Store>> {
    Stream::recover(STORE, handle.clone(), options, seed(), &mut [0; 512])
}

pub fn commit(handle: &Handle) -> Result<Outcome> {
    stream::commit(STORE, handle, seed(), &mut [0; 512])
}

pub fn verify() -> Verification {
    inspect::verify(STORE, &Query::new("")).unwrap()
}

/// The codes of what `verify` finds.
pub fn findings() -> Vec<String> {
    verify().findings.into_iter().map(|finding| finding.code).collect()
}

pub fn job_on<'a>(store: &'a dyn Store, directory: &str) -> FullJob<'a> {
    Job::take_over(store, directory, &JobOptions::new(), seed()).unwrap().0
}

pub fn ticket(job: &mut FullJob<'_>) -> Options {
    Options::new().ticket(&job.admit(None).unwrap()).unwrap()
}

/// Each blob holds its name.
pub fn save(
    job: &mut FullJob<'_>,
    blobs: &[&str],
    streams: &[&Handle],
    files: &[&Handle],
) -> Result<CheckpointId> {
    job.begin()?;
    for name in blobs {
        if !job.share_blob(name)? {
            job.begin_blob(name).and_then(|()| job.write_blob(name.as_bytes()))?;
        }
    }
    streams.iter().try_for_each(|handle| job.add_stream(handle))?;
    files.iter().try_for_each(|handle| job.add_file(handle))?;
    Ok(job.save()?.id)
}

/// A store on which every call with one of these names tells the lie.
pub fn lying(calls: &'static [&str], lie: Lie) -> impl Store {
    Liar(move |call: &str| calls.contains(&call).then(|| lie.clone()))
}

pub fn refusing(calls: &'static [&str], fault: Fault) -> impl Store {
    lying(calls, Lie::Fail(fault))
}

/// A store whose calls of one name fail for as long as the cell holds a fault.
pub fn switchable<'a>(name: &'static str, fault: &'a Cell<Option<Fault>>) -> impl Store + 'a {
    Liar(move |call: &str| fault.get().filter(|_| call == name).map(Lie::Fail))
}

/// A store that runs `act` before call number `at`, counted from 0 among those with this name.
pub fn interrupted(name: &'static str, at: usize, act: impl Fn()) -> impl Store {
    let count = Cell::new(0);
    Liar(move |call: &str| {
        if call == name && count.replace(count.get() + 1) == at {
            act();
        }
        None
    })
}

/// How many calls with this name `work` makes.
pub fn calls(name: &str, work: impl FnOnce(&dyn Store)) -> usize {
    let seen = RefCell::new(Vec::new());
    work(&Liar(|call: &str| {
        seen.borrow_mut().push(call.to_owned());
        None
    }));
    seen.borrow().iter().filter(|call| *call == name).count()
}

/// What `look` gives with each of its reads failing in turn.
pub fn with_each_read_failing<T>(fault: Fault, look: impl Fn(&dyn Store) -> T) -> Vec<T> {
    let failing = |at: usize| {
        let count = Cell::new(0);
        let is_due = |call: &str| {
            ["stat", "read", "list"].contains(&call) && count.replace(count.get() + 1) == at
        };
        let answer = look(&Liar(|call: &str| is_due(call).then_some(Lie::Fail(fault))));
        (count.get() > at).then_some(answer)
    };
    (0..).map_while(failing).collect()
}

/// An outage of any one read ends `look` as one, or changes nothing in its answer.
#[track_caller]
pub fn assert_no_outage_misleads<T: PartialEq + Debug>(look: impl Fn(&dyn Store) -> Result<T>) {
    let honest = look(STORE);
    for answer in with_each_read_failing(Fault::Transient, look) {
        let is_sound = match (&answer, &honest) {
            (Err(error), _) if error.kind() == Kind::Unavailable => true,
            (Err(error), Err(honest)) => error.code() == honest.code(),
            _ => answer == honest,
        };
        assert!(is_sound, "{answer:?}, not {honest:?}");
    }
}
