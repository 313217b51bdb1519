//! Cleanup is exact and prompt: what dies goes at the next save, and `gc` gives the right reason.

use crate::scene::*;
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::checkpoint::{self, Job, JobOptions};
use onceward_core::inspect::{self, Query};
use onceward_core::report::Verdict;
use onceward_core::store::{Fault, Store};
use onceward_core::stream::{self, Options, Stream};
use onceward_core::{Code, Kind};
use onceward_simulator::liar::Lie;
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;
use std::cell::Cell;

fn retaining_one(store: &dyn Store) -> FullJob<'_> {
    Job::take_over(store, "state", &JobOptions::new().retain(1), seed()).unwrap().0
}

fn judgement(name: &str) -> (Verdict, String) {
    let mut query = Query::new("");
    query.dry_run = true;
    let report = inspect::gc(STORE, &query).unwrap();
    let entry = report.objects.into_iter().find(|entry| entry.object == name).unwrap();
    (entry.verdict, entry.reason)
}

#[test]
fn each_dead_object_has_its_own_reason() {
    start_on(true);
    let mut job = retaining_one(STORE);
    save(&mut job, &["old"], &[], &[]).unwrap();
    let (blob, manifest) = (last(".blob"), last(".manifest"));
    save(&mut job, &[], &[], &[]).unwrap();
    let leftover = format!("{}.0123456789abcdef.tmp", last(".manifest"));
    for (name, reason) in [
        (&blob, "no retained checkpoint has it"),
        (&manifest, "a newer manifest replaces it"),
        (&leftover, "an unfinished write left it"),
    ] {
        set(name, b"");
        assert_eq!(judgement(name), (Verdict::Dead, reason.into()));
    }
    set("state/notes/mine", b"");
    assert_eq!(judgement("state/notes").0, Verdict::Foreign);
    flip(&last(".manifest"));
    assert_eq!(judgement(&blob), (Verdict::Live, "an unreadable manifest may need it".into()));
    let refusal =
        with_each_read_failing(Fault::Transient, |store| inspect::gc(store, &Query::new("")));
    for failures in refusal.into_iter().flatten().map(|report| report.failures) {
        assert!(failures.iter().any(|failure| failure.kind == Kind::Damaged.as_str()));
    }
}

#[test]
fn only_the_pieces_that_a_handle_covers_outlive_their_stream() {
    start_on(false);
    let mut job = retaining_one(STORE);
    let mut first = open_on(STORE, "file", &ticket(&mut job), &[1; 1024]);
    let handle = first.persist().unwrap().clone();
    let needed = staged();
    first.write(&[2; 2048]).and_then(|()| first.persist()).unwrap();
    save(&mut job, &[], &[&handle], &[]).unwrap();

    let resumed = Options::new().ticket(&job.admit(Some(&handle)).unwrap()).unwrap();
    let mut second = recover(&handle, &resumed).unwrap();
    let later = second.write(b"more").and_then(|()| second.persist()).unwrap().clone();
    let own: Vec<_> =
        staged().into_iter().filter(|name| name.contains("0000000000000404.")).collect();
    save(&mut job, &[], &[&later], &[]).unwrap();
    save(&mut job, &[], &[&later], &[]).unwrap();
    let holding_bytes = |names: Vec<String>| {
        Vec::from_iter(names.into_iter().filter(|name| !get(name).unwrap().is_empty()))
    };
    assert_eq!(holding_bytes(staged()), holding_bytes([needed, own].concat()));
    stream::verify(STORE, &later, &mut [0; 512]).unwrap();
}

#[test]
fn what_a_dropped_draft_or_a_released_stream_staged_goes_at_the_next_save() {
    on_both(|| {
        let mut job = retaining_one(STORE);
        let handle = persisted("file", &ticket(&mut job), b"bytes");
        (0..2).for_each(|_| _ = save(&mut job, &[], &[], &[]).unwrap());
        assert!(!staged().is_empty());
        job.release(handle.lineage());
        save(&mut job, &[], &[], &[]).unwrap();
        assert_eq!(staged(), [""; 0]);

        // A blob of less than a chunk may wait in memory for the save.
        job.begin().and_then(|()| job.begin_blob("a")).unwrap();
        job.write_blob(&[0; 1100]).and_then(|()| job.begin_blob("b")).unwrap();
        assert!(!names_ending(".blob").is_empty());
        job.begin().unwrap();
        job.save().unwrap();
        assert_eq!((names_ending(".blob"), staged()), (vec![], vec![]));
    });
}

#[test]
fn a_save_with_nothing_to_clean_lists_only_the_manifests() {
    start_on(true);
    let saves = |count: usize| {
        calls("list", |store| {
            let mut job = job_on(store, &format!("state{count}"));
            (0..count).for_each(|_| _ = save(&mut job, &[], &[], &[]).unwrap());
        })
    };
    assert_eq!(saves(5) - saves(4), 1);
}

#[test]
fn the_attempts_after_a_published_one_go_with_the_save_that_publishes_it() {
    start_on(true);
    let mut job = job_on(STORE, "state");
    let file = sealed("file", &ticket(&mut job), b"bytes");
    let stray = persisted("stray", &ticket(&mut job), b"");
    save(&mut job, &[], &[], &[]).unwrap();
    let name = staged().into_iter().find(|name| get(name).unwrap().is_empty()).unwrap();
    job.release(stray.lineage());
    save(&mut job, &[], &[], &[]).unwrap();
    set(&name, b"");
    save(&mut job, &[], &[], &[&file]).unwrap();
    assert_eq!(staged(), [""; 0]);
}

#[test]
fn an_open_stream_keeps_its_last_saved_handle_after_that_checkpoint_has_gone() {
    start_on(true);
    let mut job = retaining_one(STORE);
    let first = persisted("file", &ticket(&mut job), b"first");
    save(&mut job, &[], &[&first], &[]).unwrap();
    let resumed = Options::new().ticket(&job.admit(Some(&first)).unwrap()).unwrap().resume_at(0);
    let mut stream = Stream::recover(STORE, first, &resumed, seed(), &mut [0; 512]).unwrap();
    let second = stream.write(b"second").and_then(|()| stream.persist()).unwrap().clone();
    save(&mut job, &[], &[&second], &[]).unwrap();
    assert_eq!(staged().iter().map(|name| get(name).unwrap()).collect::<Vec<_>>(), [b"second"]);
    save(&mut job, &[], &[], &[]).unwrap();
    inspect::gc(STORE, &Query::new("")).unwrap();
    stream::verify(STORE, &second, &mut [0; 512]).unwrap();
}

#[test]
fn an_area_that_is_no_directory_is_not_listed() {
    start_on(true);
    save(&mut job_on(STORE, "state"), &[], &[], &[]).unwrap();
    let lists = || calls("list", |store| drop(inspect::gc(store, &Query::new("state")).unwrap()));
    let before = lists();
    set("state/blobs", b"stands for a link");
    assert_eq!(lists(), before - 1);
}

#[test]
fn a_manifest_in_doubt_is_acknowledged_before_the_next_one() {
    for lie in [Lie::LoseReply, Lie::Fail(Fault::OutcomeUnknown)] {
        start_on(true);
        let is_due = Cell::new(false);
        let store = onceward_simulator::liar::Liar(|call: &str| {
            (call == "put" && is_due.take()).then(|| lie.clone())
        });
        let mut job = job_on(&store, "state");
        let file = sealed("file", &ticket(&mut job), b"bytes");
        is_due.set(true);
        fails(save(&mut job, &[], &[], &[&file]), Code::OutcomeUnknown);
        assert_eq!(get("file"), None);
        job.finish(true).unwrap();
        assert_eq!(get("file").unwrap(), b"bytes");
        assert_eq!(checkpoint::load(STORE, "state", None).unwrap().unwrap().files, [file]);
    }
}

#[test]
fn a_manifest_that_was_refused_is_not_put_again() {
    start_on(true);
    let fault = Cell::new(None);
    let store = switchable("put", &fault);
    let mut job = job_on(&store, "state");
    fault.set(Some(Fault::NoSpace));
    fails(save(&mut job, &[], &[], &[]), Code::NoSpace);
    fault.set(None);
    job.finish(true).unwrap();
    assert!(checkpoint::load(STORE, "state", None).unwrap().is_none());
}

#[test]
fn a_takeover_syncs_the_manifest_that_it_builds_on_and_waits_out_no_outage() {
    start_on(true);
    let mut job = job_on(STORE, "state");
    let ids = [(); 2].map(|()| save(&mut job, &[], &[], &[]).unwrap());
    let take_over =
        |store: &dyn Store| Job::take_over(store, "state", &JobOptions::new(), seed()).map(drop);
    fails(take_over(&refusing(&["sync_existing"], Fault::Failed)), Code::StoreFailed);
    assert_no_outage_misleads(|store| {
        checkpoint::load(store, "state", Some(ids[0])).map(|found| found.is_some())
    });
    let outcomes = with_each_read_failing(Fault::Denied, |store| {
        start_on(true);
        let mut job = job_on(STORE, "state");
        ["shared", "other"]
            .into_iter()
            .for_each(|blob| _ = save(&mut job, &[blob], &[], &[]).unwrap());
        let (mut job, _) = Job::take_over(store, "state", &JobOptions::new(), seed())?;
        job.begin().and_then(|()| job.share_blob("shared"))
    });
    assert!(outcomes.into_iter().flatten().all(|is_shared| is_shared));
}
