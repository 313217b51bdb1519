//! A store that holds every kind of object, and every call that reads them.

use crate::store::STORE;
use crate::world::{World, seed, world};
use onceward_core::batch::Batch;
use onceward_core::checkpoint::{self, BlobReader, ClaimMode, CompactJob, Job, JobOptions};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::sink::{Sink, SinkOptions};
use onceward_core::store::Store;
use onceward_core::stream::{self, Options, Stream};
use onceward_core::{Result, Seed};

const BYTES: &[u8] = b"twenty bytes of data";

/// The parts of the scene. Each is made and used alone, which keeps a run short.
pub const PARTS: u8 = 6;

/// Makes one part, on a disk if `selector` is even, and returns the handles that it has.
pub fn build(selector: u8) -> Vec<Handle> {
    world(|world| *world = World::new(u64::from(selector), selector.is_multiple_of(2)));
    world(|world| world.is_strict = false);
    let built = match selector / 2 % PARTS {
        0 => streams(STORE),
        1 | 2 => job(STORE).and_then(|handles| {
            checkpoint::savepoint((STORE, "job"), None, (STORE, "saved"), seed()).map(|_| handles)
        }),
        3 => sink(STORE, 0).map(|()| Vec::new()),
        5 => batches(STORE, 0).map(|()| Vec::new()),
        _ if selector.is_multiple_of(2) => compact(STORE).map(|()| Vec::new()),
        _ => streams(STORE),
    };
    built.unwrap()
}

/// Uses it, in every way. No answer matters, as long as one comes.
pub fn exercise(store: &dyn Store, selector: u8, handles: &[Handle]) {
    let mut query = Query::new("");
    (query.details, query.handle) = (true, handles.first().cloned());
    let _ = (
        inspect::status(store, &query),
        inspect::verify(store, &query),
        inspect::gc(store, &query),
    );
    match selector / 2 % PARTS {
        1 => drop((
            checkpoint::plan_rollback(store, "job", None)
                .and_then(|plan| checkpoint::roll_back(store, "job", plan.from, plan.to, seed())),
            job(store),
        )),
        2 => {
            for from in ["saved", "job"] {
                let _ = checkpoint::restore(
                    (store, from),
                    None,
                    (store, "restored"),
                    ClaimMode::Claim,
                    seed(),
                );
            }
            let _ = (
                checkpoint::delete(store, "job", None, seed()),
                inspect::doctor(store, &query, seed()),
            );
        }
        3 => drop(sink(store, 2)),
        5 => drop(batches(store, 1)),
        4 if selector.is_multiple_of(2) => drop(compact(store)),
        _ => {
            let found = stream::resumable(store, "dir/file", "").unwrap_or_default();
            found
                .iter()
                .map(|found| &found.handle)
                .chain(handles)
                .for_each(|handle| use_handle(store, handle));
        }
    }
    query.abandoned_before = Some(u64::MAX);
    let _ = inspect::gc(store, &query);
}

pub fn use_handle(store: &dyn Store, handle: &Handle) {
    let buffer = &mut [0; 16];
    let mut query = Query::new("dir");
    (query.details, query.handle) = (true, Some(handle.clone()));
    let _ = inspect::verify(store, &query);
    for options in
        [Options::new().resume_at(handle.length() / 2), Options::new().defer_checksums(true)]
    {
        let recovered = Stream::recover(store, handle.clone(), &options, seed(), buffer);
        let _ = recovered.and_then(|mut stream| {
            stream.write(BYTES).and_then(|()| stream.seal(buffer).map(drop))
        });
    }
    let _ = (stream::commit(store, handle, seed(), buffer), stream::discard(store, handle));
}

fn streams(store: &dyn Store) -> Result<Vec<Handle>> {
    let mut handles = Vec::new();
    for options in
        [Options::new().record(b"note"), Options::new().record(b"").direct(true).overwrite(true)]
    {
        let mut stream = Stream::open(store, "dir/file", &options, seed())?;
        stream.write(BYTES)?;
        let mut stream =
            Stream::recover(store, stream.persist()?.clone(), &options, seed(), &mut [0; 16])?;
        stream.write(b"more")?;
        handles.push(stream.persist()?.clone());
    }
    Ok(handles)
}

fn job(store: &dyn Store) -> Result<Vec<Handle>> {
    let (mut job, latest) = Job::take_over(store, "job", &JobOptions::new(), seed())?;
    for blob in latest.iter().flat_map(|latest| latest.blobs.values()) {
        BlobReader::new(blob.clone())?.read(store, &mut [0; 64])?;
    }
    let mut handles = Vec::new();
    for target in ["one", "two"] {
        let mut stream =
            Stream::open(store, target, &Options::new().ticket(&job.admit(None)?)?, seed())?;
        stream.write(&BYTES[..7])?;
        handles.push(stream.persist()?.clone());
        job.begin()?;
        job.write_state(BYTES)?;
        job.share_blob("one")?;
        job.begin_blob(target)?;
        job.write_blob(b"b")?;
        if target == "one" { job.add_stream(&handles[0]) } else { job.add_file(&handles[1]) }?;
        job.save()?;
    }
    Ok(handles)
}

fn sink(store: &dyn Store, restore: u64) -> Result<()> {
    let mut options = SinkOptions::default();
    (options.roll_size, options.restore) = (8, Some(restore));
    let mut sink = Sink::open(store, "sink", None, &options, seed())?;
    for number in restore + 1..=restore + 2 {
        sink.write("key=1", &BYTES[..10], &[5, 10], number)?;
        sink.prepare(number, b"position", number)?;
    }
    sink.commit(restore + 1).map(drop)
}

fn batches(store: &dyn Store, number: u64) -> Result<()> {
    let mut batch = Batch::new("table", "", number);
    batch.replace = true;
    let (target, ticket) = batch.begin_file("key=1", 0, "", seed())?;
    let mut file = Stream::open(store, &target, &Options::new().ticket(&ticket)?, seed())?;
    file.write(&BYTES[..5])?;
    batch.commit(store, "run", &[file.seal(&mut [0; 16])?.clone()], seed()).map(drop)
}

fn compact(store: &dyn Store) -> Result<()> {
    let buffer = &mut [0; 1024];
    CompactJob::load(store, "device", buffer)?;
    let (mut job, latest) =
        CompactJob::take_over(store, "device", &JobOptions::new(), Seed::new(1), buffer)?;
    let mut stream = match latest.and_then(|latest| latest.stream) {
        Some(handle) => job.recover(handle, buffer)?,
        None => job.open("readings")?,
    };
    stream.write(BYTES)?;
    job.save(b"state", Some(stream.persist()?), None, buffer).map(drop)
}

/// All objects, by name.
pub fn objects() -> Vec<(String, Vec<u8>)> {
    world(|world| {
        world
            .names()
            .into_iter()
            .filter_map(|name| Some((name.clone(), world.get(&name)?.into())))
            .collect()
    })
}
