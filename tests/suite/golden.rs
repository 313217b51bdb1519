//! What earlier releases stored must open for good. The files in `tests/golden` never change.

use crate::checkpoints::{all, retained, state_of};
use onceward::checkpoint::{CheckpointStore, ClaimMode, JobOptions};
use onceward::report::Query;
use onceward::sink::SinkOptions;
use onceward::store::{Multipart, Payload, Upload};
use onceward::{Code, Handle, Onceward, Options, Outcome};
use onceward_core::sink::{LedgerItem, SourceRange, read_ledger};
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::follow_for;
use onceward_tests::parts::lines;
use onceward_tests::site::{Site, files_below};
use onceward_tests::tiny::TinyObjects;
use std::path::PathBuf;

const TEXT: &[u8] = b"written by one attempt, and then by another";

fn golden(name: &str) -> PathBuf {
    cli::repository().join("tests/golden").join(name)
}

fn files(name: &str) -> impl Iterator<Item = (String, Vec<u8>)> {
    let root = golden(name);
    files_below(&root)
        .into_iter()
        .map(move |name| (name.clone(), std::fs::read(root.join(name)).unwrap()))
}

fn handle(name: &str) -> Handle {
    Handle::from_bytes(&std::fs::read(golden(name)).unwrap()).unwrap()
}

#[test]
fn version_1_handles_parse() {
    for (name, length, direct) in [
        ("v1/segments.handle", 43, false),
        ("v1/pieces.handle", 43, false),
        ("v1/direct.handle", 32, true),
    ] {
        let handle = handle(name);
        assert_eq!(
            (handle.target(), handle.length(), handle.is_direct()),
            ("dir/file", length as u64, direct)
        );
        assert_eq!(handle.crc32(), crc32fast::hash(&TEXT[..length]));
    }
}

#[test]
fn version_1_segments_and_records_resume() {
    let site = Site::component();
    files("v1/segments").for_each(|(name, bytes)| site.write(&name, &bytes));
    site.once.verify_handle(&handle("v1/segments.handle")).unwrap();
    site.cli(&["write", &site.url("dir/file"), "--resume-at", "43"]).feed(b"!").exits(0);
    site.assert_holds("dir/file", &[TEXT, b"!"].concat());
    site.assert_only(&["dir/file"]);
}

#[test]
fn version_1_notes_let_cp_resume() {
    let site = Site::component();
    files("v1/cp").for_each(|(name, bytes)| site.write(&name, &bytes));
    let source = TEXT.repeat(100);
    site.cli(&["cp", &site.source("source", &source), &site.url("file")])
        .run()
        .exits(0)
        .says("(2048 bytes)");
    site.assert_holds("file", &source);
}

#[test]
fn version_1_pieces_markers_and_tokens_are_understood() {
    let store = TinyObjects::new(16, 100);
    store
        .state()
        .objects
        .extend(files("v1/objects").map(|(name, bytes)| (name, (bytes, String::new()))));
    let (once, pieces) =
        (Onceward::with_runtime(store.clone(), &Default::default()), handle("v1/pieces.handle"));
    assert!(
        onceward_core::stream::resumable(&**once.store(), "dir/file", "")
            .unwrap()
            .iter()
            .any(|stream| stream.handle == pieces)
    );
    // The marker names upload 1.
    let upload = Upload { name: "dir/file".into(), id: store.begin("dir/file", None).unwrap() };
    store.send_part(&upload, 1, Payload { bytes: b"", crc32: 0 })().unwrap();
    once.commit(&pieces).unwrap();
    let token = String::from_utf8(std::fs::read(golden("v1/pieces.token")).unwrap()).unwrap();
    assert_eq!(store.state().objects["dir/file"], (TEXT.into(), token));
    let mut query = Query::new("");
    query.abandoned_before = Some(u64::MAX);
    once.gc(&query).unwrap();
    let state = store.state();
    assert_eq!((state.objects.len(), state.uploads.len()), (1, 0));
}

#[test]
fn version_1_sinks_go_on() {
    let site = Site::component();
    files("v1/sinks").for_each(|(name, bytes)| site.write(&name, &bytes));
    // One has read `app.log` of a directory that is gone, so the file is known by its bytes alone.
    let source = site.source("moved.log", &[lines(0..100), b"more\n".into()].concat());
    site.sink(&source, "--name file --roll-every 1000y --roll-idle 1000y").run().exits(0);
    site.sink("-", "--name stdin --csv --resume-at 0 --roll-every 1000y --roll-idle 1000y")
        .feed(b"id\n1\n2\n")
        .exits(0);
    // This one keeps its state apart, was rolled back, and has a prepared checkpoint.
    let options = SinkOptions::new().name("library").state(&site.once, "state").restore(7);
    let (sink, position) = site.once.sink("out", &options).unwrap();
    assert_eq!(
        (position.unwrap(), sink.finish(b"").unwrap().watermark),
        (b"seven".into(), 2_000_000_002)
    );
    site.assert_shipped(
        &[&lines(0..100)[..], b"more\n", b"sealed", b"open", b"id\n1\n2\n"].concat(),
    );
    assert_eq!((site.parts().len(), site.staged()), (4, vec![]));
}

#[test]
fn version_1_checkpoints_and_savepoints_open() {
    let site = Site::component();
    files("v1/checkpoints").for_each(|(name, bytes)| site.write(&name, &bytes));
    let (store, restored) = (site.once.checkpoints("job"), site.once.checkpoints("restored"));
    assert_eq!(site.once.gc(&Query::new("")).unwrap().dead_bytes, 0);
    assert_eq!(retained(&store), ["1-1", "1-2"].map(|id| id.parse().unwrap()));
    assert!(
        all(store.read_state(&store.load("1-1".parse().unwrap()).unwrap())) == TEXT.repeat(2000)
    );
    let resume = |store: &CheckpointStore| {
        let (job, latest) = store.take_over(&JobOptions::new()).unwrap();
        let latest = latest.unwrap();
        assert_eq!((state_of(store, &latest), latest.blobs.len()), ("second".into(), 1));
        let stream = job.recover(&latest.streams[0], &Options::new()).unwrap();
        site.once.commit(stream.seal().unwrap().handle()).unwrap();
        site.assert_holds("open", TEXT);
        site.assert_holds("pending", b"pending");
        ["open", "pending"].iter().for_each(|name| site.remove(name));
    };
    resume(&store);
    restored.restore(&site.once.checkpoints("savepoint"), None, ClaimMode::Claim).unwrap();
    resume(&restored);
}

#[test]
fn version_2_intents_and_receipts_say_what_is_published() {
    let site = Site::component();
    files("v2/disk").for_each(|(name, bytes)| site.write(&name, &bytes));
    let commit = |name| site.once.commit(&handle(&format!("v2/{name}.handle"))).unwrap();
    assert_eq!(["receipt", "spent", "done"].map(commit), [Outcome::AlreadyPublished; 3]);
    assert_eq!(["open", "aside"].map(commit), [Outcome::Published; 2]);
    ["open", "aside"].iter().for_each(|name| site.assert_holds(name, TEXT));
    site.assert_only_with_receipts(&["aside", "open"]);
}

/// The marker names upload 2, and upload 1 as its canary.
#[test]
fn version_2_markers_tell_a_completed_upload_from_an_expired_one() {
    for (open_uploads, expected) in [
        (2, Ok(Outcome::Published)),
        (1, Ok(Outcome::AlreadyPublished)),
        (0, Err(Code::Unconfirmed)),
    ] {
        let store = TinyObjects::new(16, 100);
        let objects = files("v2/objects").map(|(name, bytes)| (name, (bytes, String::new())));
        store.state().objects.extend(objects);
        for number in 1..=2 {
            let upload = Upload { name: "file".into(), id: store.begin("file", None).unwrap() };
            store.send_part(&upload, 1, Payload { bytes: b"", crc32: 0 })().unwrap();
            if number > open_uploads {
                store.abort(&upload).unwrap();
            }
        }
        let once = Onceward::with_runtime(store.clone(), &Default::default());
        let outcome = once.commit(&handle("v2/pieces.handle")).map_err(|error| error.code());
        assert_eq!(outcome, expected);
        assert_eq!(store.state().objects.contains_key("file"), open_uploads == 2);
    }
}

#[test]
fn version_2_handles_find_their_shards() {
    let site = Site::component();
    files("v2/shards").for_each(|(name, bytes)| site.write(&name, &bytes));
    let handle = handle("v2/shard.handle");
    assert_eq!(
        onceward_core::stream::resumable(&**site.once.store(), "file", "").unwrap()[0].handle,
        handle
    );
    site.resumed(&handle, b"!").commit().unwrap();
    site.assert_holds("file", &[TEXT, b"!"].concat());
    site.assert_only_with_receipts(&["file"]);
}

/// It has followed `/var/log/shop/*.log`: `app.log` through one rotation, `half.log` and six more.
#[test]
fn version_2_sinks_go_on_from_their_ledgers() {
    let site = Site::component();
    files("v2/sinks").for_each(|(name, bytes)| site.write(&name, &bytes));
    let ledger = read_ledger(&**site.once.store(), "out/.onceward-sink").unwrap();
    let offsets = 0..lines(0..100).len() as u64;
    let first =
        LedgerItem::Range(SourceRange { file: 1, source: 1, offsets, bytes: 0, records: 0 });
    assert_eq!((ledger.len(), &ledger[0]), (27, &first));

    let source = site.source("moved.log", &lines(100..300));
    let mut sink = site.cli(&["sink", "/var/log/shop/*.log", &source, &site.url("out")]);
    sink.args(["--roll-every", "1000y", "--roll-idle", "1000y"]).run().exits(0);
    let others = b"whole\n1\n2\n3\n4\n5\n6\n";
    site.assert_shipped(&[&lines(0..100)[..], others, &lines(100..300), b"half"].concat());
}

/// It has one open file of `/var/log/shop/app.log`, with `--envelope --host web --compress gzip`.
#[test]
fn version_2_sinks_are_repaired_from_their_spares_and_recipes() {
    let site = Site::component();
    files("v2/recipe").for_each(|(name, bytes)| site.write(&name, &bytes));
    let ledger = read_ledger(&**site.once.store(), "out/.onceward-sink").unwrap();
    let range = SourceRange { file: 1, source: 1, offsets: 0..13, bytes: 13, records: 2 };
    assert_eq!(ledger[0], LedgerItem::Range(range));

    site.flip(&site.names_ending(".manifest").pop().unwrap());
    site.flip(&site.staged()[0]);
    let asked = site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(8);
    asked
        .says("from its spare copy")
        .says(r#"LOSES 13 bytes at offsets 0 to 13 of "/var/log/shop/app.log""#);
}

/// Its ranges start in the middle, so they must not pass for all of it.
#[test]
fn a_version_1_file_that_has_grown_since_is_not_repaired_from_its_ranges() {
    let site = Site::component();
    files("v1/sinks").for_each(|(name, bytes)| site.write(&name, &bytes));
    let source = site.source("moved.log", &[lines(0..100), b"more\n".into()].concat());
    follow_for(&site, site.sink(&source, "--name file --roll-every 1000y --roll-idle 1000y"), 1);
    site.staged().iter().filter(|name| name.contains("sink-file")).for_each(|name| site.flip(name));
    let mut repair = site.cli(&["repair", &site.url("out"), "--name", "file", "--yes"]);
    repair.run().exits(8).says("forget how far the source is shipped");
}
