//! A checkpoint store that has been damaged, or whose storage fails.

use crate::details::download;
use crate::scene::*;
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::checkpoint::{self, Blob, BlobReader, CheckpointId, Job, JobOptions};
use onceward_core::inspect::{self, Query};
use onceward_core::report::Verdict;
use onceward_core::store::{Fault, Store};
use onceward_core::{Code, Error, Result};
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};
use std::cell::{Cell, RefCell};

fn load(store: &dyn Store) -> Result<Option<CheckpointId>> {
    Ok(checkpoint::load(store, "state", None)?.map(|latest| latest.id))
}

/// Three checkpoints, each with a blob of its own.
fn three() -> (FullJob<'static>, [CheckpointId; 3]) {
    let mut job = job_on(STORE, "state");
    let ids = ["one", "two", "three"].map(|blob| save(&mut job, &[blob], &[], &[]).unwrap());
    (job, ids)
}

fn assert_reports_tell_an_outage_from_damage() {
    let mut query = Query::new("");
    query.details = true;
    assert_no_outage_misleads(|store| inspect::verify(store, &query));
    assert_no_outage_misleads(|store| inspect::status(store, &query));
    assert_no_outage_misleads(|store| checkpoint::plan_rollback(store, "state", None));
    assert_no_outage_misleads(load);
}

#[test]
fn a_blob_that_is_cut_lost_or_changed_is_found() {
    type Damage = fn(&str);
    let cases: [(Damage, _, _); 4] = [
        (|blob| set(blob, b"th"), Some(Code::WrongLength), "wrong-length"),
        (|blob| set(blob, b"three!"), Some(Code::WrongLength), "wrong-length"),
        (remove, Some(Code::Missing), "missing"),
        (flip, None, "wrong-checksum"),
    ];
    for (damage, at_load, found) in cases {
        on_both(|| {
            let [_, second, _] = three().1;
            let blob = checkpoint::load(STORE, "state", None)
                .unwrap()
                .unwrap()
                .blobs
                .remove("three")
                .unwrap();
            damage(&blob.object);
            let error = load(STORE).err();
            assert_eq!(
                (error.as_ref().map(Error::code), findings()),
                (at_load, vec![found.into()])
            );
            assert!(
                error
                    .is_none_or(|error| error.cause().contains(&format!("checkpoint is {second}")))
            );
            if at_load.is_none() {
                let mut reader = BlobReader::new(blob).unwrap();
                assert_eq!(reader.read(STORE, &mut [0; 3]), Ok(3));
                fails(reader.read(STORE, &mut [0; 3]), Code::WrongChecksum);
            }
            assert_reports_tell_an_outage_from_damage();
        });
    }
}

#[test]
fn a_load_checks_its_blobs_with_one_listing_and_verify_reads_a_shared_one_once() {
    start_on(true);
    let mut job = job_on(STORE, "state");
    let cost =
        || [calls("stat", |store| drop(load(store))), calls("list", |store| drop(load(store)))];
    save(&mut job, &[], &[], &[]).unwrap();
    assert_eq!(cost(), [1, 1]);
    (0..2).for_each(|_| _ = save(&mut job, &["a", "b", "c"], &[], &[]).unwrap());
    assert_eq!((cost(), verify().sound_bytes), ([1, 2], 3));
    let blob = last(".blob");
    remove(&blob);
    set(&format!("{blob}/inside"), b"");
    assert_eq!(findings(), ["unreadable"]);
}

#[test]
fn a_blob_that_a_live_writer_has_retired_is_no_damage() {
    on_both(|| {
        let (mut job, ids) = three();
        let blob = |id: CheckpointId| {
            checkpoint::load(STORE, "state", Some(id))
                .unwrap()
                .unwrap()
                .blobs
                .pop_first()
                .unwrap()
                .1
        };
        let [oldest, second, _] = ids.map(blob);
        let read = |blob: &Blob| BlobReader::new(blob.clone())?.read(STORE, &mut [0; 9]);
        save(&mut job, &[], &[], &[]).unwrap();
        fails(read(&oldest), Code::Contended);
        remove(&second.object);
        fails(read(&second), Code::Missing);
        set(&oldest.object, b"o");
        fails(read(&oldest), Code::WrongLength);
    });
}

#[test]
fn a_check_beside_a_live_writer_finds_no_damage() {
    for at in 0..12 {
        start_on(true);
        let job = RefCell::new(three().0);
        let moves_on = || (0..3).for_each(|_| drop(save(&mut job.borrow_mut(), &[], &[], &[])));
        assert_eq!(
            inspect::verify(&interrupted("stat", at, moves_on), &Query::new("")).unwrap().findings,
            []
        );
        assert_eq!(
            inspect::status(&interrupted("stat", at, moves_on), &Query::new("")).unwrap().stores[0]
                .findings,
            []
        );
    }
    let (job, left) = (RefCell::new(job_on(STORE, "state")), Cell::new(0));
    let restless = Liar(|call: &str| {
        if call == "stat" && left.replace(left.get().max(1) - 1) > 0 {
            (0..4).for_each(|_| drop(save(&mut job.borrow_mut(), &[], &[], &[])));
        }
        None
    });
    left.set(40);
    load(&restless).unwrap();
    left.set(100);
    fails(load(&restless), Code::Contended);
}

#[test]
fn with_the_newest_manifest_damaged_the_others_are_listed_loaded_and_returned_to() {
    on_both(|| {
        let [first, second, third] = three().1;
        flip(&last(".manifest"));
        fails(Job::take_over(STORE, "state", &JobOptions::new(), seed()), Code::WrongChecksum);
        let listed = inspect::status(STORE, &Query::new("")).unwrap().stores.remove(0);
        assert_eq!(
            (listed.latest, listed.checkpoints.len(), listed.findings.len(), &*listed.home),
            (None, 2, 1, "state")
        );
        assert_eq!(checkpoint::load(STORE, "state", Some(first)).unwrap().unwrap().id, first);
        let health = verify().stores.remove(0);
        assert_eq!(
            (health.resumable, health.newest_sound, health.checkpoints.len()),
            (false, Some(second), 2)
        );
        let gc = inspect::gc(STORE, &Query::new("")).unwrap();
        assert_eq!((gc.dead_bytes, gc.failures.len()), (0, 1));
        assert_reports_tell_an_outage_from_damage();
        assert_no_outage_misleads(|store| checkpoint::load(store, "state", Some(first)));
        let plan = checkpoint::plan_rollback(STORE, "state", Some(first)).unwrap();
        assert_eq!(
            (plan.from, &plan.dropped[..], plan.complete),
            (third, &[second, third][..], false)
        );
        flip(&names_ending(".blob")[1]);
        fails(checkpoint::plan_rollback(STORE, "state", Some(second)), Code::WrongChecksum);
        assert_eq!(findings(), ["wrong-checksum"; 2]);
        checkpoint::roll_back(STORE, "state", plan.from, plan.to, seed()).unwrap();
        assert_eq!((load(STORE), findings().len()), (Ok(Some(first)), 0));
    });
}

#[test]
fn an_older_manifest_that_cannot_be_read_is_reported_and_stops_only_cleanup() {
    type Damage = fn(&str);
    for (damage, code) in
        [(flip as Damage, "wrong-checksum"), (remove, "missing"), (make_later, "later-version")]
    {
        start_on(true);
        let (_, [first, _, third]) = three();
        damage(&names_ending(".manifest")[1]);
        let listed = inspect::status(STORE, &Query::new("")).unwrap().stores.remove(0);
        assert_eq!(
            (listed.latest, listed.checkpoints.len(), &*listed.findings[0].code),
            (Some(third), 2, code)
        );
        assert_eq!((findings(), verify().stores[0].resumable), (vec![code.into()], true));
        assert_reports_tell_an_outage_from_damage();
        let plan = checkpoint::plan_rollback(STORE, "state", Some(first));
        let taken = Job::take_over(STORE, "state", &JobOptions::new(), seed());
        if code == "later-version" {
            fails(plan.and(taken), Code::LaterVersion);
            continue;
        }
        assert_eq!(plan.unwrap().dropped.len(), 2);
        let mut job = taken.unwrap().0;
        assert_eq!(job.begin().and_then(|()| job.save()).unwrap().cleanup_failures[0].code, code);
        assert_eq!(names_ending(".blob").len(), 3);
        save(&mut job, &[], &[], &[]).unwrap();
        assert_eq!(names_ending(".blob").len(), 1);
    }
}

#[test]
fn a_later_newest_manifest_is_reported_and_nothing_is_changed() {
    start_on(true);
    three();
    make_later(&last(".manifest"));
    flip(&names_ending(".blob")[0]);
    assert_eq!(findings(), ["later-version", "wrong-checksum"]);
    assert_eq!(
        inspect::status(STORE, &Query::new("")).unwrap().stores[0].findings[0].code,
        "later-version"
    );
    assert_eq!(fails(load(STORE), Code::LaterVersion).cause(), "");
    fails(checkpoint::delete(STORE, "state", None, seed()), Code::LaterVersion);
    assert_eq!(names_ending(".epoch").len(), 2);
}

#[test]
fn staged_bytes_that_are_gone_are_damage_unless_their_stream_was_published() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        set("old", b"old");
        let streams = [("file", false), ("old", true)].map(|(target, overwrite)| {
            persisted(target, &ticket(&mut job).overwrite(overwrite), b"bytes")
        });
        save(&mut job, &[], &streams.each_ref(), &[]).unwrap();
        let names = staged();
        flip(&names[0]);
        set("file", b"other");
        assert_eq!(findings(), ["wrong-checksum", "target-differs"]);
        names.iter().for_each(|name| remove(name));
        assert_eq!(findings(), ["missing", "missing", "target-differs"]);
        set("file", b"bytes, and later ones");
        assert_eq!(findings(), ["missing"]);
        assert_reports_tell_an_outage_from_damage();
        // A job on the copy of a disk would meet another file than the one that it saw.
        let conflict = STORE.as_append().map(|_| "target-changed");
        download();
        assert_eq!(findings(), Vec::from_iter(["missing"].into_iter().chain(conflict)));
    });
}

#[test]
fn a_pending_file_may_have_been_consumed_but_not_in_part() {
    start_on(false);
    let mut job = job_on(STORE, "state");
    let file = sealed("file", &ticket(&mut job), &[1; 2000]);
    set("file", b"theirs");
    let cause = fails(save(&mut job, &[], &[], &[&file]), Code::TargetDiffers).cause().to_owned();
    assert!(cause.starts_with("checkpoint 1-1 is saved"), "{cause}");
    let pieces = staged();
    remove(&pieces[0]);
    assert_eq!(findings(), ["missing", "target-differs"]);
    set("file", &[1; 2000]);
    assert_eq!((findings().len(), verify().streams_unchecked), (0, 0));
    remove("file");
    remove(&pieces[1]);
    assert_eq!((findings().len(), verify().streams_unchecked), (0, 1));
    let take_over = |assume| {
        Job::take_over(STORE, "state", &JobOptions::new().assume_published(assume), seed())
    };
    fails(take_over(false), Code::Gone);
    take_over(true).unwrap();
}

#[test]
fn deleting_all_gives_up_only_the_files_that_can_never_be_published() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let files =
            ["blocked", "gone", "free"].map(|target| sealed(target, &ticket(&mut job), b"ours"));
        files.iter().for_each(|file| set(file.target(), b"theirs"));
        fails(save(&mut job, &[], &[], &files.each_ref()), Code::TargetDiffers);
        fails(
            Job::take_over(STORE, "state", &JobOptions::new().assume_published(true), seed()),
            Code::TargetDiffers,
        );
        onceward_core::stream::discard(STORE, &files[1]).unwrap();
        ["gone", "free"].into_iter().for_each(remove);
        fails(
            checkpoint::delete(
                &refusing(&["rename", "complete"], Fault::Denied),
                "state",
                None,
                seed(),
            ),
            Code::Denied,
        );
        let given_up = checkpoint::delete(STORE, "state", None, seed()).unwrap();
        assert_eq!(
            (given_up.len(), &*given_up[0].object, get("free"), staged()),
            (1, "blocked", Some(b"ours".into()), vec![])
        );
    });
}

#[test]
fn after_an_outage_no_further_file_is_tried() {
    start_on(true);
    let fault = Cell::new(None);
    let tried = Cell::new(0);
    let store = Liar(|call: &str| {
        fault
            .get()
            .filter(|_| call == "rename")
            .inspect(|_| tried.set(tried.get() + 1))
            .map(Lie::Fail)
    });
    let mut job = job_on(&store, "state");
    let files = ["a", "b"].map(|target| sealed(target, &ticket(&mut job), b""));
    fault.set(Some(Fault::Transient));
    fails(save(&mut job, &[], &[], &files.each_ref()), Code::Transient);
    assert_eq!(tried.take(), 1);
    fault.set(Some(Fault::Denied));
    fails(save(&mut job, &[], &[], &[]), Code::Denied);
    assert_eq!(tried.take(), 2);
}

#[test]
fn one_checkpoint_is_deleted_unless_that_would_repeat_a_file() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let [first, second] = [(); 2].map(|()| save(&mut job, &[], &[], &[]).unwrap());
        let delete = |id| checkpoint::delete(STORE, "state", Some(id), seed());
        let file = sealed("file", &ticket(&mut job), b"");
        let third = save(&mut job, &[], &[], &[&file]).unwrap();
        delete(first).unwrap();
        fails(delete(third), Code::BadArgument);
        fails(
            checkpoint::roll_back(STORE, "state", "2-0".parse().unwrap(), first, seed()),
            Code::NotFound,
        );
        assert_eq!(names_ending(".epoch").len(), 3);
        let fourth = save(&mut job_on(STORE, "state"), &[], &[], &[]).unwrap();
        delete(second).unwrap();
        let before = get(&last(".manifest")).unwrap().len();
        delete(fourth).unwrap();
        assert_eq!(load(STORE), Ok(Some(third)));
        // One id fewer, and the note of a rewind.
        assert_eq!(get(&last(".manifest")).unwrap().len(), before - 8 + 5);
    });
}

#[test]
fn a_rollback_keeps_only_those_of_its_files_that_are_still_pending() {
    start_on(true);
    let mut job = job_on(STORE, "state");
    let files = ["blocked", "taken"].map(|target| sealed(target, &ticket(&mut job), b"ours"));
    set("blocked", b"theirs");
    fails(
        save(&mut job, &[], &[], &files.each_ref()).and(save(&mut job, &[], &[], &[])),
        Code::TargetDiffers,
    );
    let plan = checkpoint::plan_rollback(STORE, "state", None).unwrap();
    assert!(plan.complete);
    checkpoint::roll_back(STORE, "state", plan.from, plan.to, seed()).unwrap();
    let pending = inspect::status(STORE, &Query::new("")).unwrap().stores.remove(0).pending;
    assert_eq!(pending, [(&files[0]).into()]);
}

#[test]
fn a_put_whose_reply_is_lost_is_read_back_on_a_bucket_and_never_on_a_disk() {
    on_both(|| {
        let (hides, is_disk) = (Cell::new(false), world(|world| world.is_disk()));
        let store = Liar(|call: &str| (call == "put" && hides.take()).then_some(Lie::LoseReply));
        let mut job = job_on(&store, "state");
        hides.set(true);
        assert_eq!(
            save(&mut job, &[], &[], &[]).err().map(|error| error.code()),
            is_disk.then_some(Code::OutcomeUnknown)
        );
        fails(
            Job::take_over(
                &refusing(&["put"], Fault::NoSpace) as &dyn Store,
                "state",
                &JobOptions::new(),
                seed(),
            ),
            Code::NoSpace,
        );
    });
}

#[test]
fn a_successor_explains_a_failure_and_an_outage_needs_no_explaining() {
    let explained = |code, checked| {
        checkpoint::explain(Error::new(code, ""), || Err(Error::new(checked, ""))).code()
    };
    assert_eq!(explained(Code::Transient, Code::Fenced), Code::Transient);
    assert_eq!(explained(Code::Contended, Code::Fenced), Code::Fenced);
    assert_eq!(explained(Code::Missing, Code::Transient), Code::Transient);
    assert_eq!(explained(Code::NoSpace, Code::Transient), Code::NoSpace);
}

#[test]
fn a_job_cleans_up_after_itself_and_tries_a_failed_delete_again() {
    on_both(|| {
        let fault = Cell::new(None);
        let store = switchable("delete", &fault);
        let mut job =
            Job::take_over(&store as &dyn Store, "state", &JobOptions::new().retain(1), seed())
                .unwrap()
                .0;
        let stream = persisted("file", &ticket(&mut job), b"bytes");
        let dropped = persisted("dropped", &ticket(&mut job), b"bytes");
        job.release(stream.lineage());
        save(&mut job, &["blob"], &[&stream], &[]).unwrap();
        job.release(dropped.lineage());
        save(&mut job, &["blob"], &[&stream], &[]).unwrap();
        assert_eq!(staged().len(), 1);
        fault.set(Some(Fault::Denied));
        assert_eq!(
            job.begin().and_then(|()| job.save()).unwrap().cleanup_failures[0].code,
            "denied"
        );
        fault.set(None);
        save(&mut job, &[], &[], &[]).unwrap();
        assert_eq!(
            (staged(), names_ending(".blob"), names_ending(".manifest").len()),
            (vec![], vec![], 1)
        );
        let stream = persisted("file", &ticket(&mut job), b"bytes");
        job.release(stream.lineage());
        save(&mut job, &[], &[&stream], &[]).and_then(|_| save(&mut job, &[], &[], &[])).unwrap();
        assert_eq!(staged().len(), 0);
        persisted("left open", &ticket(&mut job), b"bytes");
        assert_eq!((job.finish(false), staged().len(), load(STORE)), (Ok(vec![]), 0, Ok(None)));
    });
}

#[test]
fn a_save_with_only_a_state_lists_only_its_manifests() {
    start_on(true);
    let lists = |saves| {
        calls("list", |store| {
            let mut job = job_on(store, "state");
            (0..saves).for_each(|_| drop(save(&mut job, &[], &[], &[])));
        })
    };
    lists(1);
    assert_eq!(lists(10) - lists(0), 10);
}

#[test]
fn gc_gives_each_object_its_verdict_and_a_dry_run_changes_nothing() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let stream = persisted("file", &ticket(&mut job), b"bytes");
        let newest = save(&mut job, &["blob"], &[&stream], &[]).unwrap();
        let leftover = format!("{}.{:016}.tmp", last(".epoch"), 0);
        let (later, orphan) = (
            last(".blob").replace("00000001-", "00000009-"),
            format!("state/blobs/00000001-00000000-{:016}.blob", 0),
        );
        for name in
            [&*leftover, &later, &orphan, "state/claimed", "state/theirs", "state/blobs/theirs"]
        {
            set(name, b"12");
        }
        let (mut query, before) = (Query::new(""), names_ending(""));
        query.dry_run = true;
        let plan =
            inspect::gc(&refusing(&["delete", "sync_existing"], Fault::ReadOnly), &query).unwrap();
        let with = |verdict| {
            Vec::from_iter(
                plan.objects
                    .iter()
                    .filter(|entry| entry.verdict == verdict)
                    .map(|entry| &*entry.object),
            )
        };
        assert_eq!(
            (with(Verdict::Dead), with(Verdict::Foreign)),
            (vec![&*orphan, &leftover], vec!["state/theirs", "state/blobs/theirs"])
        );
        assert_eq!(
            (plan.objects.len(), plan.dead_bytes, plan.freed_bytes, plan.dry_run, names_ending("")),
            (before.len(), 4, 0, true, before)
        );
        for answer in with_each_read_failing(Fault::Transient, |store| inspect::gc(store, &query)) {
            assert!(
                answer
                    .iter()
                    .flat_map(|plan| &plan.failures)
                    .all(|failure| failure.kind == "unavailable")
            );
        }
        set(&format!("state/epochs/{:08}.epoch", newest.epoch() + 1), b"");
        let held = inspect::gc(STORE, &Query::new("")).unwrap();
        assert_eq!(
            (
                held.dead_bytes,
                held.objects.iter().filter(|entry| entry.reason.contains("takeover")).count()
            ),
            (0, 2)
        );
    });
}

#[test]
fn a_pending_file_whose_target_is_taken_is_a_finding_and_no_damage() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let (file, stream) = (
            sealed("file", &ticket(&mut job), b"ours"),
            persisted("open", &ticket(&mut job), b"on"),
        );
        ["file", "open"].iter().for_each(|name| set(name, b"theirs"));
        fails(save(&mut job, &[], &[&stream], &[&file]), Code::TargetDiffers);
        assert_eq!(
            (findings(), verify().stores[0].resumable),
            (vec!["target-differs".into(); 2], true)
        );
        assert_reports_tell_an_outage_from_damage();
        remove("open");
        set("file", b"ours");
        assert_eq!(findings(), [""; 0]);
        remove("file");
        assert_eq!(findings(), [""; 0]);
    });
}

#[test]
fn a_pending_file_may_replace_the_target_that_it_saw() {
    start_on(true);
    set("file", b"old");
    let store = refusing(&["rename"], Fault::Denied);
    let mut job = job_on(&store, "state");
    let file = sealed("file", &ticket(&mut job).overwrite(true), b"ours");
    fails(save(&mut job, &[], &[], &[&file]), Code::Denied);
    assert_eq!(findings(), [""; 0]);
}

#[test]
fn a_refusal_is_not_taken_for_damage() {
    start_on(true);
    let (_, ids) = three();
    let honest = checkpoint::plan_rollback(STORE, "state", Some(ids[0])).unwrap();
    let plans = with_each_read_failing(Fault::Denied, |store| {
        checkpoint::plan_rollback(store, "state", Some(ids[0]))
    });
    assert!(plans.into_iter().flatten().all(|plan| plan.dropped == honest.dropped));
    let fault = Cell::new(Some(Fault::Denied));
    let once = Liar(|call: &str| (call == "list").then(|| fault.take()).flatten().map(Lie::Fail));
    fails(checkpoint::load(&once, "state", Some(ids[0])), Code::Denied);
}
