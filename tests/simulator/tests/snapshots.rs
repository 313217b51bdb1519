//! The corners of savepoints and restores.

use crate::details::download;
use crate::scene::*;
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::checkpoint::{self, CheckpointId, ClaimMode, Job, JobOptions, Saved};
use onceward_core::inspect::{self, Query};
use onceward_core::store::{Fault, Store};
use onceward_core::stream::Options;
use onceward_core::{Code, Result};
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;

fn savepoint(from: &str, to: &str) -> Result<CheckpointId> {
    checkpoint::savepoint((STORE, from), None, (STORE, to), seed())
}

fn restore(store: &dyn Store, from: &str, to: &str, mode: ClaimMode) -> Result<Saved> {
    checkpoint::restore((store, from), None, (STORE, to), mode, seed())
}

fn below(directory: &str) -> Vec<String> {
    names_ending("").into_iter().filter(|name| name.starts_with(directory)).collect()
}

/// A checkpoint with a blob, a stream of several chunks, and a file that cannot be published yet.
fn busy_job() {
    let mut job = job_on(STORE, "state");
    let (stream, file) = (
        persisted("open", &ticket(&mut job), &[1; 3000]),
        sealed("file", &ticket(&mut job), b"ours"),
    );
    set("file", b"theirs");
    fails(save(&mut job, &["blob"], &[&stream], &[&file]), Code::TargetDiffers);
    remove("file");
}

#[test]
fn a_savepoint_holds_streams_and_pending_files_and_lists_as_its_store_does() {
    on_both(|| {
        busy_job();
        savepoint("state", "saved").unwrap();
        let stores = inspect::status(STORE, &Query::new("")).unwrap().stores;
        let listed = stores.iter().map(|store| {
            let one = &store.checkpoints[0];
            (
                store.savepoint,
                store.retain,
                &*store.home,
                [one.blobs, one.blob_bytes, one.streams, one.files],
                one.saved_ms,
            )
        });
        assert_eq!(
            Vec::from_iter(listed),
            [(true, 1, "state", [1, 4, 1, 1], Some(0)), (false, 3, "state", [1, 4, 1, 1], Some(0))]
        );
        restore(STORE, "saved", "new", ClaimMode::NoClaim).unwrap();
        commit(&checkpoint::load(STORE, "new", None).unwrap().unwrap().streams[0]).unwrap();
        assert_eq!([get("open"), get("file")], [Some(vec![1; 3000]), Some(b"ours".into())]);
        for taken in ["saved", "new"] {
            fails(savepoint("state", taken), Code::TargetDiffers);
        }
        set("begun/epochs/00000001.epoch", b"");
        fails(savepoint("state", "begun"), Code::TargetDiffers);
    });
}

#[test]
fn damage_is_not_copied() {
    on_both(|| {
        busy_job();
        staged().iter().for_each(|name| flip(name));
        fails(savepoint("state", "saved"), Code::WrongChecksum);
        assert_eq!(names_ending(".manifest").len(), 1);
    });
}

#[test]
fn a_pending_file_that_is_gone_is_left_out_only_if_its_target_or_receipt_shows_why() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let file = sealed("file", &ticket(&mut job), b"ours");
        save(&mut job, &[], &[], &[&file]).unwrap();
        savepoint("state", "saved").unwrap();
        assert_eq!(names_ending(".blob").len(), 0);
        download();
        savepoint("copy/state", "by-receipt").unwrap();
        proofs().iter().for_each(|name| remove(name));
        fails(savepoint("copy/state", "other"), Code::BadArgument);
        fails(Job::take_over(STORE, "copy/state", &JobOptions::new(), seed()), Code::BadArgument);
    });
    start_on(true);
    let file = sealed("file", &Options::new(), b"ours");
    save(&mut job_on(STORE, "state"), &[], &[], &[&file]).unwrap();
    remove("file");
    savepoint("state", "by-receipt").unwrap();
    proofs().iter().for_each(|name| remove(name));
    fails(savepoint("state", "saved"), Code::Gone);
}

#[test]
fn a_store_with_no_streams_can_be_moved() {
    start_on(true);
    save(&mut job_on(STORE, "state"), &["blob"], &[], &[]).unwrap();
    download();
    let mut job = job_on(STORE, "copy/state");
    let stream = persisted("file", &ticket(&mut job), b"");
    save(&mut job, &["blob"], &[&stream], &[]).unwrap();
    assert_eq!(job_on(STORE, "copy/state").check(), Ok(()));
}

#[test]
fn a_claim_empties_its_source_and_nobody_else_gets_it() {
    for source in ["saved", "state"] {
        on_both(|| {
            save(&mut job_on(STORE, "state"), &["blob"], &[], &[]).unwrap();
            savepoint("state", "saved").unwrap();
            fails(restore(STORE, "state", "state", ClaimMode::Claim), Code::BadArgument);
            let stuck =
                restore(&refusing(&["delete"], Fault::Denied), source, "new", ClaimMode::Claim)
                    .unwrap();
            assert_eq!(stuck.cleanup_failures[0].code, "denied");
            fails(restore(STORE, source, "other", ClaimMode::Claim), Code::Claimed);
            assert_eq!(below("other"), [""; 0]);
            let finished = restore(STORE, source, "new", ClaimMode::Claim).unwrap();
            assert_eq!((finished.id, finished.cleanup_failures), (stuck.id, vec![]));
            assert!(below(source).iter().all(|name| source == "state"
                && !name.contains("blob")
                && !name.contains("claimed")));
            fails(restore(STORE, source, "new", ClaimMode::Claim), Code::NotFound);
        });
    }
}

#[test]
fn a_savepoint_and_a_claim_leave_no_empty_directory() {
    start_on(true);
    save(&mut job_on(STORE, "state"), &[], &[], &[]).unwrap();
    let saving = |store: &dyn Store| {
        drop(checkpoint::savepoint((STORE, "state"), None, (store, "saved"), seed()))
    };
    assert_eq!(calls("remove_empty_directory", saving), 4);
    assert_eq!(
        calls("remove_empty_directory", |store| drop(restore(
            store,
            "saved",
            "new",
            ClaimMode::Claim
        ))),
        5
    );
}
