//! Saving, loading, fencing and rolling back.

use onceward::checkpoint::{Checkpoint, CheckpointId, CheckpointStore, Job, JobOptions, Saved};
use onceward::report::Query;
use onceward::store::Fault;
use onceward::{Code, Kind, Onceward, Options, Result, limits};
use onceward_tests::breaker::{Breaker, Operation};
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

on_sites!([component, native, minio]:
    a_failed_save_leaves_a_whole_checkpoint_or_none,
    a_damaged_newest_checkpoint_is_reported_with_the_newest_sound_one,
    a_store_that_lost_its_manifests_is_not_a_new_one,
    the_latest_is_the_latest_whatever_the_clock_says,
    a_writer_that_was_taken_over_acknowledges_nothing,
    files_are_published_only_after_their_checkpoint,
    a_file_that_cannot_be_published_stays_pending,
    a_rollback_says_first_what_is_repeated,
    deletes_do_not_add_up_to_a_silent_rollback,
    a_blob_retired_under_its_reader_is_not_damage,
    large_state_is_saved_in_the_background,
    reading_needs_no_permission_to_write,
    a_failed_source_fails_its_checkpoint,
    a_manifest_is_not_trusted,
);

pub fn take_over(once: &Onceward, retain: u32) -> Job {
    once.checkpoints("job").take_over(&JobOptions::new().retain(retain)).unwrap().0
}

/// Saves `state`, with new blobs that hold their own names, and shared ones.
pub fn save(job: &Job, state: &str, new: &[&str], shared: &[&str]) -> Result<Saved> {
    let mut draft = job.begin()?;
    draft.append(state.as_bytes())?;
    new.iter().try_for_each(|name| draft.add_blob(name, name.as_bytes()))?;
    for name in shared {
        assert!(draft.share_blob(name)?);
    }
    draft.save()
}

pub fn all(reader: Result<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

/// The state, after checking that each blob holds its name.
pub fn state_of(store: &CheckpointStore, checkpoint: &Checkpoint) -> String {
    checkpoint
        .blobs
        .iter()
        .for_each(|(name, blob)| assert_eq!(all(store.read_blob(blob)), name.as_bytes()));
    String::from_utf8(all(store.read_state(checkpoint))).unwrap()
}

pub fn latest_state(store: &CheckpointStore) -> String {
    state_of(store, &store.latest().unwrap().unwrap())
}

pub fn retained(store: &CheckpointStore) -> Vec<CheckpointId> {
    store.list().unwrap().unwrap().checkpoints.iter().map(|checkpoint| checkpoint.id).collect()
}

#[track_caller]
pub fn assert_sound(once: &Onceward) {
    assert_eq!(once.verify(&Query::new("")).unwrap().findings, []);
}

pub fn publishing(job: &Job, target: &str) -> Result<Saved> {
    let mut stream = job.open(target, &Options::new())?;
    stream.append(target.as_bytes())?;
    let mut draft = job.begin()?;
    draft.append(target.as_bytes())?;
    draft.add_file(stream.seal()?.handle())?;
    draft.save()
}

fn a_failed_save_leaves_a_whole_checkpoint_or_none(site: &Site) {
    let breaker = Breaker::new(site);
    let store = breaker.bypass.checkpoints("job");
    let mut job = take_over(&breaker.once, 2);
    save(&job, "good", &["blob"], &[]).unwrap();
    for (fault, crash) in [
        (Fault::NoSpace, false),
        (Fault::ReadOnly, false),
        (Fault::Transient, false),
        (Fault::Transient, true),
    ] {
        let mut failures = 0;
        for mut steps in 0.. {
            let hit = Arc::new(AtomicBool::new(false));
            let seen = hit.clone();
            breaker.set(move |operation, _| {
                steps -= i32::from(operation != Operation::Read || fault == Fault::Transient);
                seen.fetch_or(steps < 0, Relaxed);
                (steps < 0 && (operation != Operation::Read || fault == Fault::Transient))
                    .then_some(fault)
            });
            let saved = save(&job, "new", &["new blob"], &["blob"]);
            breaker.heal();
            let state = latest_state(&store);
            assert!(state == "new" || (state == "good" && saved.is_err()), "{state}");
            assert!(
                saved
                    .as_ref()
                    .err()
                    .is_none_or(|error| matches!(error.kind(), Kind::Refused | Kind::Unavailable))
            );
            assert_sound(&breaker.bypass);
            failures += usize::from(saved.is_err());
            if crash {
                job = take_over(&breaker.once, 2);
            }
            save(&job, "good", &[], &["blob"]).unwrap();
            if !hit.load(Relaxed) {
                break;
            }
        }
        assert!(failures >= 2);
    }
    save(&job, "good", &[], &["blob"]).unwrap();
    assert_eq!((site.names_ending(".blob").len(), site.names_ending(".manifest").len()), (1, 2));
}

fn a_damaged_newest_checkpoint_is_reported_with_the_newest_sound_one(site: &Site) {
    type Damage = fn(&Site, &str);
    let damages: [(&str, Damage); 5] = [
        (".manifest", |site, name| site.edit(name, |bytes| bytes[30] ^= 1)),
        (".manifest", |site, name| site.write(name, b"")),
        (".manifest", Site::remove),
        (".blob", |site, name| site.write(name, b"cut")),
        (".blob", Site::remove),
    ];
    let store = site.once.checkpoints("job");
    for (ending, damage) in damages {
        let job = take_over(&site.once, 3);
        let sound = save(&job, "sound", &[], &[]).unwrap().id;
        save(&job, "newest", &["blob"], &[]).unwrap();
        let object = site.names_ending(ending).pop().unwrap();
        damage(site, &object);
        for error in [store.latest().unwrap_err(), store.take_over(&JobOptions::new()).unwrap_err()]
        {
            assert_eq!((error.kind(), error.object()), (Kind::Damaged, &*site.url(&object)));
            assert!(
                error.cause().contains(&format!("newest sound checkpoint is {sound}")),
                "{error}"
            );
        }
        let report = site.once.verify(&Query::new("job")).unwrap();
        assert_eq!(
            (report.findings.len(), &report.findings[0].object, report.stores[0].newest_sound),
            (1, &object, Some(sound))
        );
        assert_eq!(state_of(&store, &store.load(sound).unwrap()), "sound");
        let plan = store.plan_rollback(None).unwrap();
        assert_eq!((plan.to, plan.complete), (sound, ending == ".blob"));
        store.roll_back(&plan).unwrap();
        assert_eq!(latest_state(&store), "sound");
        assert_sound(&site.once);
    }
}

fn a_store_that_lost_its_manifests_is_not_a_new_one(site: &Site) {
    let store = site.once.checkpoints("job");
    assert_eq!(store.latest().unwrap(), None);
    save(&take_over(&site.once, 1), "state", &["blob"], &[]).unwrap();
    site.names()
        .iter()
        .filter(|name| name.contains("/manifests/"))
        .for_each(|name| site.remove(name));
    fails(store.latest(), Code::Missing);
    fails(store.take_over(&JobOptions::new()), Code::Missing);
    assert_eq!(
        (
            site.once.gc(&Query::new("job")).unwrap().failures.len(),
            site.names_ending(".blob").len()
        ),
        (1, 1)
    );
    store.delete_all().unwrap();
    assert_eq!((store.latest().unwrap(), site.names_ending(".blob").len()), (None, 0));
}

fn the_latest_is_the_latest_whatever_the_clock_says(site: &Site) {
    let (store, mut ids) = (site.once.checkpoints("job"), Vec::new());
    for restart in 0..17 {
        let job = take_over(&site.once, 3);
        for _ in 0..if restart == 16 { 101 } else { 1 } {
            ids.push(save(&job, &ids.len().to_string(), &[], &[]).unwrap().id);
            assert_eq!(store.latest().unwrap().unwrap().id, ids[ids.len() - 1]);
        }
    }
    // Written again, the oldest manifest has the newest time.
    site.edit(&site.names_ending(".manifest")[0], |_| ());
    assert!(ids.is_sorted());
    assert_eq!((latest_state(&store), retained(&store)), ("116".into(), ids[114..].into()));
}

fn a_writer_that_was_taken_over_acknowledges_nothing(site: &Site) {
    let breaker = Breaker::new(site);
    let stale = take_over(&breaker.once, 3);
    let mut stream = stale.open("stale", &Options::new()).unwrap();
    stream.append(b"bytes").unwrap();
    stream.persist().unwrap();
    save(&stale, "acknowledged", &[], &[]).unwrap();
    let (bypass, (sender, receiver)) = (breaker.bypass.clone(), mpsc::channel());
    breaker
        .before(Operation::Write, ".manifest", move || sender.send(take_over(&bypass, 3)).unwrap());
    assert_eq!(fails(publishing(&stale, "never"), Code::Fenced).kind().exit_code(), 7);
    fails(stale.begin(), Code::Fenced);
    fails(stream.commit(), Code::Fenced);
    assert_eq!(
        (latest_state(&site.once.checkpoints("job")), site.read("never")),
        ("acknowledged".into(), None)
    );
    save(&receiver.recv().unwrap(), "successor", &[], &[]).unwrap();
    assert_sound(&site.once);
}

fn files_are_published_only_after_their_checkpoint(site: &Site) {
    let (breaker, store) = (Breaker::new(site), site.once.checkpoints("job"));
    let crash_at = |ending: &'static str, target| {
        let job = take_over(&breaker.once, 3);
        breaker.set(move |operation, name| {
            (operation == Operation::Write && name.ends_with(ending)).then_some(Fault::Denied)
        });
        let error = fails(publishing(&job, target), Code::Denied);
        breaker.heal();
        assert_eq!(site.read(target), None);
        error
    };
    crash_at(".manifest", "lost");
    assert!(crash_at("kept", "kept").cause().contains("is saved"));
    assert_eq!(store.list().unwrap().unwrap().pending[0].target, "kept");
    let job = take_over(&site.once, 3);
    site.assert_holds("kept", b"kept");
    site.remove("kept");
    drop(job);

    // The crash comes after publishing, and a consumer takes the file before the restart.
    publishing(&take_over(&site.once, 3), "consumed").unwrap();
    site.remove("consumed");
    assert_sound(&site.once);
    store.savepoint(None, &site.once.checkpoints("job-saved")).unwrap();
    // Only the loss of its receipt makes that a question.
    let proofs = [site.names_ending(".receipt"), site.names_ending(".intent")].concat();
    proofs.iter().for_each(|name| site.remove(name));
    fails(store.take_over(&JobOptions::new()), Code::Gone);
    fails(store.savepoint(None, &site.once.checkpoints("savepoint")), Code::Gone);
    let job = store.take_over(&JobOptions::new().assume_published(true)).unwrap().0;
    assert!(site.names().iter().all(|name| name.starts_with("job") && !name.contains("/staged/")));

    // The assumption was about that file, not about later ones.
    let (lost, mut draft) =
        (job.open("lost", &Options::new()).unwrap().seal().unwrap(), job.begin().unwrap());
    site.remove(&site.staged()[0]);
    draft.add_file(lost.handle()).unwrap();
    fails(draft.save(), Code::Gone);
}

fn a_file_that_cannot_be_published_stays_pending(site: &Site) {
    let job = take_over(&site.once, 1);
    site.write("blocked", b"someone else's");
    fails(publishing(&job, "blocked"), Code::TargetDiffers);
    fails(publishing(&job, "free"), Code::TargetDiffers);
    site.assert_holds("free", b"free");
    site.once.gc(&Query::new("job")).unwrap();
    site.remove("blocked");
    save(&job, "later", &[], &[]).unwrap();
    site.assert_holds("blocked", b"blocked");
}

fn a_rollback_says_first_what_is_repeated(site: &Site) {
    let (job, store) = (take_over(&site.once, 5), site.once.checkpoints("job"));
    let [first, second, third] = ["a", "b", "c"].map(|target| publishing(&job, target).unwrap().id);
    fails(job.delete(third), Code::BadArgument);
    let (before, stale) = (site.names(), store.plan_rollback(Some(first)).unwrap());
    assert_eq!(stale.repeated.iter().map(|file| &*file.target).collect::<Vec<_>>(), ["b", "c"]);
    assert_eq!(
        (&stale.dropped, stale.complete, site.names()),
        (&vec![second, third], true, before)
    );
    job.delete(second).unwrap();
    fails(store.roll_back(&stale), Code::Contended);
    fails(store.plan_rollback(Some(second)), Code::NotFound);
    fails(store.load(second), Code::NotFound);
    let plan = store.plan_rollback(Some(first)).unwrap();
    assert!(!plan.complete);
    store.roll_back(&plan).unwrap();
    fails(save(&job, "stale", &[], &[]), Code::Fenced);
    assert_eq!((retained(&store), latest_state(&store)), (vec![first], "a".into()));
    publishing(&take_over(&site.once, 5), "b").unwrap();
    site.assert_holds("c", b"c");
}

fn deletes_do_not_add_up_to_a_silent_rollback(site: &Site) {
    let (job, store) = (take_over(&site.once, 5), site.once.checkpoints("job"));
    let mut stream = job.open("file", &Options::new()).unwrap();
    stream.append(b"bytes").unwrap();
    let mut draft = job.begin().unwrap();
    draft.add_stream(&stream.persist().unwrap()).unwrap();
    let first = draft.save().unwrap().id;
    let mut draft = job.begin().unwrap();
    draft.add_file(stream.seal().unwrap().handle()).unwrap();
    let second = draft.save().unwrap().id;
    let [third, fourth] = ["3", "4"].map(|state| save(&job, state, &[], &[]).unwrap().id);
    job.delete(fourth).unwrap();
    job.delete(second).unwrap();
    fails(job.delete(third), Code::BadArgument);
    assert_eq!(store.plan_rollback(Some(first)).unwrap().unrecoverable, ["file"]);
}

fn a_blob_retired_under_its_reader_is_not_damage(site: &Site) {
    let (job, store) = (take_over(&site.once, 1), site.once.checkpoints("job"));
    let loaded = store.load(save(&job, "", &["retired", "removed"], &[]).unwrap().id).unwrap();
    save(&job, "", &[], &["removed"]).unwrap();
    site.remove(&loaded.blobs["removed"].object);
    for (name, code) in [("retired", Code::Contended), ("removed", Code::Missing)] {
        let error =
            std::io::read_to_string(store.read_blob(&loaded.blobs[name]).unwrap()).unwrap_err();
        assert_eq!(error.downcast::<onceward::Error>().unwrap().code(), code);
    }
}

fn large_state_is_saved_in_the_background(site: &Site) {
    let (breaker, state) = (Breaker::new(site), data::bytes(1, 11 * MIB));
    let (job, store) = (take_over(&breaker.once, 1), site.once.checkpoints("job"));
    let mut stream = job.open("file", &Options::new()).unwrap();
    stream.append(b"before ").unwrap();
    let mut draft = job.begin().unwrap();
    draft.append(&state).unwrap();
    draft.add_stream(&stream.persist().unwrap()).unwrap();
    let (resume, paused) = mpsc::channel();
    breaker.before(Operation::Write, ".manifest", move || paused.recv().unwrap());
    let saving = draft.save_in_background();
    stream.append(b"during").unwrap();
    fails(job.begin(), Code::BadArgument);
    assert!(!saving.is_finished());
    resume.send(()).unwrap();
    let checkpoint = store.load(saving.wait().unwrap().id).unwrap();
    assert!(all(store.read_state(&checkpoint)) == state);
    assert_eq!(checkpoint.streams[0].length(), 7);
    site.once.commit(stream.seal().unwrap().handle()).unwrap();
    site.assert_holds("file", b"before during");

    let mut reader = store.read_state(&checkpoint).unwrap();
    site.edit(&site.names_ending(".blob")[0], |bytes| bytes[5] ^= 1);
    fails(store.latest(), Code::WrongChecksum);
    let error = reader.read_to_end(&mut Vec::new()).unwrap_err();
    assert_eq!(error.downcast::<onceward::Error>().unwrap().code(), Code::WrongChecksum);
}

fn reading_needs_no_permission_to_write(site: &Site) {
    let mut jobs = Vec::new();
    for directory in ["root/a", "root/b/1", "root/b/2"] {
        jobs.push(site.once.checkpoints(directory).take_over(&JobOptions::new()).unwrap().0);
        save(&jobs[jobs.len() - 1], directory, &["blob"], &[]).unwrap();
    }
    site.write("root/other/manifests/app.yaml", b"");
    let breaker = Breaker::new(site);
    breaker.set(|operation, name| {
        (operation != Operation::Read).then(|| panic!("a reader wrote {name}"))
    });
    let stores = breaker.once.checkpoint_stores("root").unwrap();
    let state = |store: &onceward::checkpoint::StoreSummary| {
        let opened = breaker.once.checkpoints(&store.directory);
        state_of(&opened, &opened.load(store.latest.unwrap()).unwrap())
    };
    assert_eq!(stores.iter().map(state).collect::<Vec<_>>(), ["root/a", "root/b/1", "root/b/2"]);
    assert_sound(&breaker.once);
    breaker.heal();
    jobs.iter().for_each(|job| drop(save(job, "still the owner", &[], &[]).unwrap()));
}

fn a_failed_source_fails_its_checkpoint(site: &Site) {
    let job = take_over(&site.once, 1);
    let mut draft = job.begin().unwrap();
    fails(
        draft.add_blob("blob", b"half".chain(std::fs::File::open("/").unwrap())),
        Code::InputFailed,
    );
    fails(draft.save(), Code::InputFailed);
    fails(save(&job, "", &["twice", "twice"], &[]), Code::BadArgument);
    fails(save(&job, "", &[&"n".repeat(limits::BLOB_NAME + 1)], &[]), Code::TooLarge);
    fails(site.once.checkpoints("job").take_over(&JobOptions::new().retain(0)), Code::BadArgument);
    assert!(!job.begin().unwrap().share_blob("unknown").unwrap());
    assert_eq!(site.once.checkpoints("job").latest().unwrap(), None);
    save(&job, "", &["../any name/\n"], &[]).unwrap();
    assert_eq!(
        (latest_state(&site.once.checkpoints("job")), site.names_ending(".blob").len()),
        ("".into(), 1)
    );
}

fn a_manifest_is_not_trusted(site: &Site) {
    let (job, store) = (take_over(&site.once, 1), site.once.checkpoints("job"));
    let mut draft = job.begin().unwrap();
    draft.add_blob("blob", &b"blob"[..]).unwrap();
    draft.add_stream(&job.open("aa/file", &Options::new()).unwrap().persist().unwrap()).unwrap();
    draft.save().unwrap();
    site.write("outside", b"bytes");
    let name = site.names_ending(".manifest").remove(0);
    let good = site.read(&name).unwrap();
    let huge_count = data::replace(&good, b"\x01\0\0\0\x04\0blob", b"\x90\xd0\x03\0\x04\0blob");
    let later = data::replace(&good, b"OWMF\x01", b"OWMF\x02");
    for (bytes, code) in [
        (huge_count, Code::Unreadable),
        (data::replace(&good, b"\x03\0job", b"\x03\0../"), Code::Unreadable),
        (later, Code::LaterVersion),
    ] {
        site.write(&name, &data::reseal(bytes));
        fails(store.latest(), code);
        assert_eq!(site.once.gc(&Query::new("")).unwrap().dead_bytes, 0);
    }
    let (mut rng, mut plan) = (fastrand::Rng::with_seed(1), Query::new(""));
    plan.dry_run = true;
    for _ in 0..if site.is_disk() { 1500 } else { 30 } {
        let mut bytes = good.clone();
        let at = rng.usize(10..good.len() - 8);
        bytes[at..at + rng.usize(1..5)].fill([0, 0xff, 0x7f, rng.u8(..)][rng.usize(..4)]);
        site.write(&name, &data::reseal(bytes));
        let errors =
            [store.latest().err(), site.once.verify(&plan).err(), store.plan_rollback(None).err()];
        assert!(errors.iter().flatten().all(|error| error.code() != Code::Trapped), "{errors:?}");
        assert!(
            site.once
                .gc(&plan)
                .unwrap()
                .objects
                .iter()
                .all(|entry| entry.object.starts_with("job/"))
        );
    }
}

#[test]
fn a_write_that_fails_after_a_takeover_is_fenced() {
    let site = Site::component();
    let (once, faulty) = site.faulty();
    let (job, _) = once.checkpoints("job").take_over(&JobOptions::new()).unwrap();
    let mut stream = job.open("file", &Options::new()).unwrap();
    site.once.checkpoints("job").take_over(&JobOptions::new()).unwrap();

    // So a network filesystem answers once the successor has deleted the file.
    faulty.faults.set(|call, _| (call == "append").then_some(onceward::store::Fault::Failed));
    fails(stream.append(&vec![0; 1 << 20]), Code::Fenced);
}

#[test]
fn a_ticket_says_where_to_stage_in_both_runtimes_and_either_order() {
    for site in [Site::component(), Site::native()] {
        let ticket = onceward_core::stream::Ticket::new("ticketed", 1, 1);
        let first = Options::new().ticket(&ticket).unwrap().staging("named").unwrap();
        let last = Options::new().staging("named").unwrap().ticket(&ticket).unwrap();
        for options in [first, last] {
            site.once.open("file", &options).unwrap();
        }
        assert!(site.staged().iter().all(|name| name.starts_with("ticketed/")));
        assert_eq!(site.staged().len(), 2);
    }
}
