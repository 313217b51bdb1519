//! Each limit is what the manual says, and holds to the last one.

use crate::scene::{job_on, persisted, sealed};
use crate::{fails, get, start_on};
use onceward_core::sink::{Sink, SinkOptions};
use onceward_core::store::Store;
use onceward_core::stream::{self, Options, Stream};
use onceward_core::{Code, limits};
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

#[test]
fn the_limits_are_those_of_the_manual() {
    let manual = include_str!("../../../docs/format.md");
    let sized = |bytes: usize| match bytes {
        ..1_048_576 => format!("{} KiB", bytes / 1024),
        _ => format!("{} MiB", bytes / 1_048_576),
    };
    for (what, limit) in [
        ("a part or chunk", sized(limits::CHUNK as usize)),
        ("a resume record's note", sized(limits::NOTE)),
        ("a manifest", sized(limits::MANIFEST)),
        ("a manifest that has a spare copy", sized(limits::SPARE)),
        (
            "a sink's record or header; one write to the core",
            format!("{}; {}", sized(limits::RECORD), sized(limits::BATCH)),
        ),
        (
            "a sink's position; all its positions",
            format!("{}; {}", sized(limits::POSITION), sized(limits::SINK_STATE)),
        ),
        (
            "state or a blob",
            format!("as a stream; state above {} is kept as a blob", sized(limits::INLINE_STATE)),
        ),
        (
            "a stream; a batch's number",
            format!("2^{} bytes; 2^{}", limits::LENGTH.ilog2(), limits::BATCH_NUMBER.ilog2()),
        ),
        ("an encoded handle", format!("{},{} bytes", limits::HANDLE / 1000, limits::HANDLE % 1000)),
    ] {
        assert!(manual.contains(&format!("| {what} | {limit} |")), "{what}: {limit}");
    }
    assert_eq!(SinkOptions::default().roll_size, 134_217_728);
}

#[test]
fn the_longest_names_and_note_fit_a_record_and_a_marker() {
    start_on(false);
    let (target, staging, tag) =
        ("t".repeat(limits::NAME), "s".repeat(limits::NAME), "1".repeat(limits::TAG));
    world(|world| world.set(&target, Some(b"")));
    world(|world| world.bucket().is_proven = true);
    let store =
        Liar(|call: &str| ["stat", "begin"].contains(&call).then(|| Lie::Text(tag.clone())));
    let options = Options::new()
        .direct(true)
        .overwrite(true)
        .record(&[0; limits::NOTE])
        .staging(&staging)
        .unwrap();
    let handle =
        Stream::open(&store as &dyn Store, &target, &options, seed()).unwrap().handle().clone();
    assert_eq!(handle.encode(&mut [0; limits::HANDLE]).unwrap(), handle.to_bytes());
    // The record comes before the upload, so only the marker has that one's id.
    let recorded = stream::resumable(STORE, &target, &staging).unwrap().remove(0);
    assert_eq!((recorded.handle.lineage(), recorded.note.len()), (handle.lineage(), limits::NOTE));
    let sizes =
        crate::names_ending(".upload").into_iter().map(|marker| get(&marker).unwrap().len());
    assert!(sizes.max().unwrap() > limits::NAME + limits::TAG);
    assert!(crate::scene::calls("abort", |store| stream::discard(store, &handle).unwrap()) > 0);
}

#[test]
fn a_job_holds_so_many_streams_and_no_more() {
    start_on(true);
    let (mut job, handle) = (job_on(STORE, "state"), persisted("file", &Options::new(), b""));
    (0..limits::HANDLES).for_each(|_| drop(job.admit(None).unwrap()));
    fails(job.admit(None), Code::TooLarge);
    job.begin().and_then(|()| job.begin_blob(&"a".repeat(limits::BLOB_NAME))).unwrap();
    (0..limits::HANDLES).for_each(|_| job.add_stream(&handle).unwrap());
    job.add_file(&sealed("other", &Options::new(), b"")).unwrap();
    fails(job.add_stream(&handle), Code::TooLarge);
}

#[test]
fn a_sink_prepares_so_many_checkpoints_and_no_more() {
    start_on(true);
    let mut sink = Sink::open(STORE, "out", None, &SinkOptions::default(), seed()).unwrap();
    (1..=limits::PREPARED as u64).for_each(|number| sink.prepare(number, b"", 0).unwrap());
    fails(sink.prepare(u64::MAX, b"", 0), Code::TooLarge);
}
