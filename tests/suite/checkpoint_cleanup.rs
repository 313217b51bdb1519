//! Retention, cleanup, savepoints and restores.

use crate::checkpoints::{
    assert_sound, latest_state, publishing, retained, save, state_of, take_over,
};
use onceward::checkpoint::{ClaimMode, Job, JobOptions};
use onceward::report::{GcReport, Query, Verdict};
use onceward::store::Fault;
use onceward::{Code, Handle, Onceward, Options};
use onceward_tests::breaker::{Breaker, Operation};
use onceward_tests::data::{self, MIB};
use onceward_tests::servers::{MINIO, VERSIONED_BUCKET};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};
use std::sync::mpsc;

on_sites!([component, native, minio]:
    foreign_files_stay_and_are_reported,
    a_shared_blob_stays_until_its_last_reference_goes,
    each_claim_mode_treats_its_snapshot_as_promised,
    a_claim_that_is_cut_short_excludes_others_and_can_be_finished,
    claiming_a_store_fences_its_job,
    a_savepoint_carries_streams_to_another_kind_of_store,
    what_lies_inside_our_directory_is_untouched,
    a_denied_delete_is_reported_and_tried_again,
    gc_beside_a_live_writer_deletes_nothing_live,
    gc_during_a_takeover_deletes_nothing,
    a_stale_writers_cleanup_spares_its_successor,
    a_manifest_that_lands_late_is_whole,
    an_older_checkpoint_keeps_the_tail_it_needs,
    a_clean_finish_leaves_no_staged_bytes,
);

fn gc(once: &Onceward) -> GcReport {
    once.gc(&Query::new("job")).unwrap()
}

fn objects(report: &GcReport, verdict: Verdict) -> Vec<&str> {
    let mut names: Vec<_> = report
        .objects
        .iter()
        .filter(|entry| entry.verdict == verdict)
        .map(|entry| &*entry.object)
        .collect();
    names.sort_unstable();
    names
}

fn with_stream(job: &Job, handle: &Handle) {
    let mut draft = job.begin().unwrap();
    draft.add_stream(handle).unwrap();
    draft.save().unwrap();
}

fn foreign_files_stay_and_are_reported(site: &Site) {
    let foreign = [
        "blobs/00000001-00000001.blob",
        "blobs/default.txt",
        "default.txt",
        "epochs/default.txt",
        "manifests/default.txt",
        "staged/default.txt",
    ];
    let (job, foreign) = (take_over(&site.once, 1), foreign.map(|name| format!("job/{name}")));
    save(&job, "first", &["blob"], &[]).unwrap();
    foreign.iter().for_each(|name| site.write(name, b"foreign"));
    assert_eq!(save(&job, "second", &[], &[]).unwrap().cleanup_failures, []);
    assert_eq!(job.finish_and_delete().unwrap(), []);
    let report = gc(&site.once);
    assert_eq!(
        (objects(&report, Verdict::Foreign), report.failures.len()),
        (foreign.iter().map(String::as_str).collect(), 0)
    );
    // Two markers, and the empty manifest with its witness.
    assert_eq!(site.names().len(), foreign.len() + 4);
}

fn a_shared_blob_stays_until_its_last_reference_goes(site: &Site) {
    let (job, store) = (take_over(&site.once, 2), site.once.checkpoints("job"));
    let blobs = || site.names_ending(".blob").len();
    let first = save(&job, "1", &["shared", "own"], &[]).unwrap().id;
    let second = save(&job, "2", &[], &["shared"]).unwrap().id;
    assert_eq!(
        (blobs(), &store.load(first).unwrap().blobs["shared"]),
        (2, &store.load(second).unwrap().blobs["shared"])
    );
    save(&take_over(&site.once, 2), "3", &[], &[]).unwrap();
    assert_eq!((blobs(), state_of(&store, &store.load(second).unwrap())), (1, "2".into()));
    store.delete(second).unwrap();
    assert_eq!((blobs(), latest_state(&store)), (0, "3".into()));
    assert!(!take_over(&site.once, 2).begin().unwrap().share_blob("shared").unwrap());
}

fn below(site: &Site, directory: &str) -> Vec<(Option<Vec<u8>>, String)> {
    site.names()
        .into_iter()
        .filter(|name| name.starts_with(directory))
        .map(|name| (site.read(&name), name))
        .collect()
}

fn make_savepoint(site: &Site, directory: &str) {
    let id = save(&take_over(&site.once, 1), "saved", &["one", "two"], &[]).unwrap().id;
    assert_eq!(
        site.once.checkpoints("job").savepoint(None, &site.once.checkpoints(directory)).unwrap(),
        id
    );
}

fn each_claim_mode_treats_its_snapshot_as_promised(site: &Site) {
    make_savepoint(site, "snapshot");
    let (snapshot, untouched) = (site.once.checkpoints("snapshot"), below(site, "snapshot/"));
    fails(site.once.checkpoints("job").savepoint(None, &snapshot), Code::TargetDiffers);
    fails(snapshot.take_over(&JobOptions::new()), Code::BadArgument);
    site.once.checkpoints("job").delete_all().unwrap();
    for (name, mode) in
        [("a", ClaimMode::NoClaim), ("b", ClaimMode::Legacy), ("c", ClaimMode::Claim)]
    {
        assert_eq!(below(site, "snapshot/"), untouched);
        let store = site.once.checkpoints(name);
        store.restore(&snapshot, None, mode).unwrap();
        assert_eq!(latest_state(&store), "saved");
        let job = store.take_over(&JobOptions::new().retain(1)).unwrap().0;
        save(&job, "next", &[], &["one"]).unwrap();
        site.once.gc(&Query::new("")).unwrap();
    }
    assert_eq!(below(site, "snapshot/"), []);
    assert!(!site.path("snapshot").exists());
    fails(site.once.checkpoints("d").restore(&snapshot, None, ClaimMode::Claim), Code::NotFound);
    assert_eq!(["a", "b", "c"].map(|name| latest_state(&site.once.checkpoints(name))), ["next"; 3]);
    assert_eq!((site.names_ending(".blob").len(), below(site, "d/")), (3, vec![]));
}

fn a_claim_that_is_cut_short_excludes_others_and_can_be_finished(site: &Site) {
    let breaker = Breaker::new(site);
    let claim = |once: &Onceward, name| {
        once.checkpoints(name).restore(&once.checkpoints("snapshot"), None, ClaimMode::Claim)
    };
    let steps = [
        (Operation::Write, ".blob"),
        (Operation::Delete, "00000000.manifest"),
        (Operation::Delete, ".blob"),
        (Operation::Delete, "claimed"),
    ];
    for (step, ending) in steps {
        make_savepoint(site, "snapshot");
        breaker.set(move |operation, name| {
            (operation == step && name.ends_with(ending)).then_some(Fault::Denied)
        });
        assert!(
            claim(&breaker.once, "first")
                .ok()
                .is_none_or(|saved| !saved.cleanup_failures.is_empty())
        );
        breaker.heal();
        fails(claim(&site.once, "second"), Code::Claimed);
        claim(&site.once, "first").unwrap();
        let store = site.once.checkpoints("first");
        assert_eq!(
            (latest_state(&store), retained(&store).len(), below(site, "snapshot/")),
            ("saved".into(), 1, vec![])
        );
        store.delete_all().unwrap();
    }
}

fn claiming_a_store_fences_its_job(site: &Site) {
    let (job, old, new) =
        (take_over(&site.once, 2), site.once.checkpoints("job"), site.once.checkpoints("new"));
    let first = save(&job, "first", &["blob"], &[]).unwrap().id;
    new.restore(&old, None, ClaimMode::NoClaim).unwrap();
    save(&job, "second", &[], &["blob"]).unwrap();
    fails(old.restore(&old, None, ClaimMode::Claim), Code::BadArgument);
    fails(new.restore(&old, Some(first), ClaimMode::Claim), Code::BadArgument);
    new.restore(&old, None, ClaimMode::Claim).unwrap();
    fails(save(&job, "third", &[], &[]), Code::Fenced);
    assert_eq!(
        (latest_state(&new), old.latest().unwrap(), below(site, "job/blobs")),
        ("second".into(), None, vec![])
    );
}

fn a_savepoint_carries_streams_to_another_kind_of_store(site: &Site) {
    let (job, bytes) = (take_over(&site.once, 1), data::bytes(1, 6 * MIB));
    let [mut open, mut blocked, mut published] =
        ["open", "blocked", "published"].map(|name| job.open(name, &Options::new()).unwrap());
    [&mut open, &mut blocked, &mut published]
        .into_iter()
        .for_each(|stream| stream.append(&bytes).unwrap());
    site.write("blocked", b"in the way");
    let mut draft = job.begin().unwrap();
    draft.add_stream(&open.persist().unwrap()).unwrap();
    [blocked, published]
        .into_iter()
        .for_each(|stream| draft.add_file(stream.seal().unwrap().handle()).unwrap());
    fails(draft.save(), Code::TargetDiffers);
    site.once.checkpoints("job").savepoint(None, &site.once.checkpoints("snapshot")).unwrap();

    let other = if site.is_disk() { Site::minio() } else { Site::component() };
    below(site, "snapshot/")
        .into_iter()
        .for_each(|(bytes, name)| other.write(&format!("moved/{name}"), &bytes.unwrap()));
    let store = other.once.checkpoints("restored");
    store.restore(&other.once.checkpoints("moved/snapshot"), None, ClaimMode::Claim).unwrap();
    let (job, latest) = store.take_over(&JobOptions::new()).unwrap();
    let mut stream = job.recover(&latest.unwrap().streams[0], &Options::new()).unwrap();
    stream.append(b"!").unwrap();
    other.once.commit(stream.seal().unwrap().handle()).unwrap();
    other.assert_holds("open", &[&bytes[..], b"!"].concat());
    other.assert_holds("blocked", &bytes);
    assert_eq!(other.read("published"), None);
    assert_sound(&other.once);
}

fn what_lies_inside_our_directory_is_untouched(site: &Site) {
    make_savepoint(site, "job/savepoints/1");
    for directory in ["job/blobs/inner", "job/inner"] {
        let inner = site.once.checkpoints(directory).take_over(&JobOptions::new()).unwrap().0;
        save(&inner, "inner", &["blob"], &[]).unwrap();
        site.write(
            &format!("{directory}/blobs/00000001-00000001-0000000000000000.blob"),
            b"dead, but not ours to delete",
        );
    }
    let dead_name = "0000000000000000-0000000000000000-00000000000000000000000000000000.segment";
    site.write(&format!("outside/{dead_name}"), b"outside");
    if site.is_disk() {
        std::os::unix::fs::symlink(site.path("outside"), site.path("job/staged")).unwrap();
        std::os::unix::fs::symlink(
            site.path("outside").join(dead_name),
            site.path("job/blobs/00000001-00000001-0000000000000000.blob"),
        )
        .unwrap();
    }
    let others = || {
        ["job/savepoints/", "job/blobs/inner/", "job/inner/", "outside/"]
            .map(|directory| below(site, directory))
    };
    let before = others();
    site.once.checkpoints("job").delete_all().unwrap();
    let report = gc(&site.once);
    assert_eq!(
        (others(), objects(&report, Verdict::Foreign).len()),
        (before, if site.is_disk() { 5 } else { 3 })
    );
}

fn a_denied_delete_is_reported_and_tried_again(site: &Site) {
    let breaker = Breaker::new(site);
    let job = take_over(&breaker.once, 1);
    save(&job, "first", &["a", "b", "c"], &[]).unwrap();
    let blobs = site.names_ending(".blob");
    breaker.set(|operation, _| (operation == Operation::Delete).then_some(Fault::Denied));
    assert_eq!(save(&job, "second", &[], &[]).unwrap().cleanup_failures.len(), 5);
    let stuck = blobs[1].clone();
    breaker.set(move |operation, name| {
        (operation == Operation::Delete && name.ends_with(&stuck)).then_some(Fault::Denied)
    });
    let report = gc(&breaker.once);
    assert_eq!(
        (report.failures.len(), &report.failures[0].object, &*report.failures[0].code),
        (1, &blobs[1], "denied")
    );
    assert_eq!(
        (site.names_ending(".blob"), report.dead_bytes - report.freed_bytes),
        (vec![blobs[1].clone()], 1)
    );
    breaker.heal();
    save(&job, "third", &[], &[]).unwrap();
    assert_eq!((site.names_ending(".blob").len(), gc(&site.once).dead_bytes), (0, 0));
}

fn gc_beside_a_live_writer_deletes_nothing_live(site: &Site) {
    let breaker = Breaker::new(site);
    let (job, bypass) = (take_over(&breaker.once, 1), breaker.bypass.clone());
    breaker.set(move |operation, _| {
        let mut query = Query::new("");
        query.abandoned_before = Some(u64::MAX);
        assert!(operation == Operation::Read || bypass.gc(&query).unwrap().failures.is_empty());
        None
    });
    let mut unlisted = job.open("unlisted", &Options::new()).unwrap();
    unlisted.append(b"in no checkpoint").unwrap();
    unlisted.persist().unwrap();
    save(&job, "first", &["a", "b"], &[]).unwrap();
    save(&job, "second", &["c"], &["a"]).unwrap();
    assert_eq!(latest_state(&breaker.bypass.checkpoints("job")), "second");
    publishing(&job, "file").unwrap();
    breaker.once.commit(unlisted.seal().unwrap().handle()).unwrap();
    site.assert_holds("unlisted", b"in no checkpoint");
    site.assert_holds("file", b"file");
}

fn gc_during_a_takeover_deletes_nothing(site: &Site) {
    let breaker = Breaker::new(site);
    let stale = take_over(&breaker.bypass, 1);
    save(&stale, "first", &["blob"], &[]).unwrap();
    let (bypass, (sender, receiver)) = (breaker.bypass.clone(), mpsc::channel());
    // The successor has adopted "first". The stale writer's next manifest would retire it.
    breaker.before(Operation::Write, ".manifest", move || {
        sender.send((save(&stale, "second", &[], &[]), gc(&bypass))).unwrap()
    });
    let job = take_over(&breaker.once, 1);
    let (saved, report) = receiver.recv().unwrap();
    fails(saved, Code::Fenced);
    assert!(
        report.dead_bytes == 0
            && report.objects.iter().any(|entry| entry.reason.contains("takeover"))
    );
    assert_eq!(latest_state(&site.once.checkpoints("job")), "first");
    save(&job, "third", &[], &["blob"]).unwrap();
}

fn a_stale_writers_cleanup_spares_its_successor(site: &Site) {
    let breaker = Breaker::new(site);
    let (stale, bypass) = (take_over(&breaker.once, 1), breaker.bypass.clone());
    publishing(&stale, "file").unwrap();
    save(&stale, "first", &["old", "kept"], &[]).unwrap();
    // Between the acknowledgement and the listing of blobs.
    breaker.before(Operation::Delete, ".manifest", move || {
        let job = take_over(&bypass, 2);
        save(&job, "successor", &["new"], &["kept"]).unwrap();
        let mut stream = job.open("stream", &Options::new()).unwrap();
        stream.append(b"bytes").unwrap();
        with_stream(&job, &stream.persist().unwrap());
    });
    save(&stale, "second", &[], &["kept"]).unwrap();
    assert_eq!((site.names_ending(".blob").len(), site.staged().len()), (2, 1));
    assert_sound(&site.once);
}

fn a_manifest_that_lands_late_is_whole(site: &Site) {
    let (breaker, store) = (Breaker::new(site), site.once.checkpoints("job"));
    let job = take_over(&breaker.once, 1);
    save(&job, "first", &["shared"], &[]).unwrap();
    let before = site.names();
    breaker.set(|_, name| name.ends_with(".epoch").then_some(Fault::Transient));
    fails(save(&job, "late", &["new"], &["shared"]), Code::Transient);
    breaker.heal();
    let in_flight: Vec<_> = below(site, "job/manifests/")
        .into_iter()
        .filter(|(_, name)| !before.contains(name))
        .collect();
    in_flight.iter().for_each(|(_, name)| site.remove(name));
    assert_eq!((gc(&site.once).dead_bytes, latest_state(&store)), (0, "first".into()));
    in_flight.iter().for_each(|(bytes, name)| site.write(name, bytes.as_ref().unwrap()));
    assert!(gc(&site.once).freed_bytes > 0);
    assert_eq!(latest_state(&store), "late");
    // The writer never heard of it, and must still not build on what it retired.
    save(&job, "next", &[], &["new", "shared"]).unwrap();
    assert_eq!(latest_state(&store), "next");
}

fn an_older_checkpoint_keeps_the_tail_it_needs(site: &Site) {
    let (job, store) = (take_over(&site.once, 2), site.once.checkpoints("job"));
    let mut stream = job.open("file", &Options::new()).unwrap();
    stream.append(b"older tail").unwrap();
    with_stream(&job, &stream.persist().unwrap());
    let (old, tail) = (store.latest().unwrap().unwrap(), site.staged().remove(0));
    // The next attempt starts over, so no later checkpoint needs the old one's bytes.
    let job = take_over(&site.once, 2);
    let mut stream = job.recover(&old.streams[0], &Options::new().resume_at(0)).unwrap();
    for is_needed in [true, false] {
        stream.append(&data::bytes(1, 3 * MIB)).unwrap();
        with_stream(&job, &stream.persist().unwrap());
        assert_eq!(gc(&site.once).dead_bytes, 0);
        assert_eq!(
            (site.read(&tail).is_some(), site.once.verify_handle(&old.streams[0]).is_ok()),
            (is_needed, is_needed)
        );
        assert_sound(&site.once);
    }
}

fn run_and_finish(site: &Site) {
    let job = take_over(&site.once, 2);
    let mut stream = job.open("out/file", &Options::new()).unwrap();
    stream.append(&data::bytes(1, 6 * MIB)).unwrap();
    with_stream(&job, &stream.persist().unwrap());
    let mut abandoned = job.open("abandoned", &Options::new().direct(true)).unwrap();
    abandoned.append(&data::bytes(1, 6 * MIB)).unwrap();
    abandoned.persist().unwrap();
    let mut draft = job.begin().unwrap();
    draft.add_file(stream.seal().unwrap().handle()).unwrap();
    draft.save().unwrap();
    assert_eq!(job.finish().unwrap(), []);
}

fn a_clean_finish_leaves_no_staged_bytes(site: &Site) {
    run_and_finish(site);
    site.remove("out/file");
    // A retained checkpoint has the stream as open, so the word that it is published stays.
    let left = Vec::from_iter(below(site, "job/staged/").into_iter().map(|(bytes, _)| bytes));
    assert_eq!((left, site.open_uploads()), (vec![Some(vec![])], vec![]));
    assert_eq!(
        (retained(&site.once.checkpoints("job")).len(), gc(&site.once).billed_bytes),
        (2, 0)
    );
    assert_sound(&site.once);
    take_over(&site.once, 2).finish_and_delete().unwrap();
    assert_eq!((site.names_ending(".manifest").len(), below(site, "job/staged/")), (1, vec![]));
}

#[test]
fn gc_reports_the_bytes_that_a_versioned_bucket_still_bills() {
    let site = Site::on(&MINIO, VERSIONED_BUCKET);
    run_and_finish(&site);
    assert!(gc(&site.once).billed_bytes >= 6 * MIB as u64);

    let mut stream = site.once.open("single/file", &Options::new()).unwrap();
    stream.append(b"bytes").unwrap();
    stream.persist().unwrap();
    stream.commit().unwrap();
    let billed = |location| site.once.gc(&Query::new(location)).unwrap().billed_bytes;
    assert!(billed("single") >= 5);
    assert_eq!(billed("single/file"), billed("single"));
}
