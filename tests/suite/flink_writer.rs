//! What the plugin for Flink runs on, without a JVM: each case of a restore, on a disk and on S3.

use onceward::flink::{Failure, File, Policy, Recoverable, Writer};
use onceward::report::Query;
use onceward::{Code, StoreOptions};
use onceward_tests::cli::{Run, repository};
use onceward_tests::proxy::Action;
use onceward_tests::servers::{self, MINIO, VERSIONED_BUCKET};
use onceward_tests::site::{Site, files_below};
use onceward_tests::{data, on_sites};

const PART: &str = "out/day=1/part-0f8fad5b-d9cb-469f-a165-70867728950e-0.csv";
const BOOK: &str = "out/.onceward-flink-receipts/";
const CHUNK: usize = 5 << 20;

const STRICT: Policy =
    Policy { assume_published: false, use_sibling: false, replace_existing: false };
const ASSUME: Policy = Policy { assume_published: true, ..STRICT };
const SIBLING: Policy = Policy { use_sibling: true, ..STRICT };
const REPLACE: Policy = Policy { replace_existing: true, ..STRICT };

fn writer(site: &Site, policy: Policy) -> Writer {
    let mut options = StoreOptions::new().set("part_size", "5MiB").unwrap();
    if !site.is_disk() {
        let endpoint = servers::endpoint(site.proxy().port);
        let settings =
            [("endpoint_url", &*endpoint), ("key", servers::KEY), ("secret", servers::SECRET)];
        for (name, value) in settings {
            options = options.set(name, value).unwrap();
        }
    }
    // The bound is the process's, so all these tests give the same one.
    Writer::new(policy, 86 << 20, &[], options).unwrap()
}

fn written(site: &Site, name: &str, bytes: &[u8]) -> File {
    let mut file = writer(site, STRICT).open(&site.url(name)).unwrap();
    file.write(bytes).unwrap();
    file
}

fn pending(site: &Site, name: &str, bytes: &[u8]) -> Recoverable {
    Recoverable::from_bytes(&written(site, name, bytes).seal().unwrap().to_bytes()).unwrap()
}

fn commit(site: &Site, saved: &Recoverable) -> Result<(), Failure> {
    writer(site, STRICT).commit(saved)
}

/// A file that was open at a checkpoint, and has grown and been published since.
fn published_later(site: &Site, name: &str) -> Recoverable {
    let mut file = written(site, name, b"before ");
    let open = file.persist().unwrap();
    file.write(b"after").unwrap();
    commit(site, &file.seal().unwrap()).unwrap();
    open
}

/// A file that a consumer has taken, and whose staged bytes have come back.
fn taken_and_staged_again(site: &Site) -> Recoverable {
    let saved = pending(site, PART, b"bytes");
    let staged = site.staged().remove(0);
    commit(site, &saved).unwrap();
    site.remove(PART);
    site.write(&staged, b"bytes");
    saved
}

#[track_caller]
fn refuses<T>(result: Result<T, Failure>, code: Code, words: &[&str]) {
    let Err(failure) = result else { panic!("expected {code:?}, but the call succeeded") };
    assert_eq!(failure.error.code(), code, "{failure}");
    assert!(words.iter().all(|word| failure.to_string().contains(word)), "{failure}");
}

fn in_partition(site: &Site) -> Vec<String> {
    site.names().into_iter().filter(|name| name.starts_with("out/day=1/")).collect()
}

fn gc_everything(site: &Site) {
    let mut query = Query::new("");
    query.abandoned_before = Some(u64::MAX);
    assert_eq!(site.once.gc(&query).unwrap().failures, []);
}

on_sites!([component, minio]:
    damage_stops_a_restore_and_each_remedy_works,
    a_file_that_was_taken_does_not_come_back,
    a_vanished_file_is_assumed_only_when_asked_and_then_for_good,
    only_a_jobs_own_part_is_replaced,
    an_open_file_that_was_published_goes_on_only_in_a_sibling,
    of_two_jobs_from_one_savepoint_the_first_wins,
    gc_takes_a_stream_only_by_its_lineage,
    a_file_that_no_checkpoint_names_goes_when_it_is_closed,
    what_version_3_stored_is_understood,
);

fn damage_stops_a_restore_and_each_remedy_works(site: &Site) {
    let mut file = written(site, PART, b"some bytes");
    let open = file.persist().unwrap();
    let sealed = file.seal().unwrap();
    let [staged] = &site.staged()[..] else { panic!() };
    let target = site.url(PART);
    let object = site.url(staged);

    let damages: [(&[u8], _, _); 2] = [
        (b"some", Code::WrongLength, "expected 10, found 4"),
        (b"same bytes", Code::WrongChecksum, "found"),
    ];
    for (bytes, code, values) in damages {
        site.write(staged, bytes);
        let lenient = writer(site, Policy { use_sibling: true, replace_existing: true, ..ASSUME });
        refuses(lenient.recover(&open), code, &[&target, &object, values, "Next: put"]);
        refuses(lenient.commit(&sealed), code, &[&target, &object, values, "Next: put"]);
        assert_eq!(site.read(PART), None);
    }

    site.remove(staged);
    for policy in [STRICT, ASSUME, SIBLING] {
        let words = [&*target, "expected 10 bytes", "found none", "continue-in-sibling"];
        refuses(writer(site, policy).recover(&open), Code::Missing, &words);
    }
    assert_eq!(
        writer(site, Policy { use_sibling: true, ..ASSUME }).recover(&open).unwrap().start(),
        0
    );

    site.write(staged, b"some bytes");
    commit(site, &sealed).unwrap();
    site.assert_holds(PART, b"some bytes");
}

fn a_file_that_was_taken_does_not_come_back(site: &Site) {
    let mut file = written(site, PART, b"one ");
    let open = file.persist().unwrap();
    drop(file);
    let mut file = writer(site, STRICT).recover(&open).unwrap();
    file.write(b"two").unwrap();
    let saved = [file.seal().unwrap(), pending(site, "out/day=1/empty", b"")];
    saved.iter().for_each(|saved| commit(site, saved).unwrap());
    assert_eq!(in_partition(site), ["out/day=1/empty", PART]);
    site.assert_holds(PART, b"one two");

    in_partition(site).iter().for_each(|name| site.remove(name));
    if site.is_disk() {
        std::fs::remove_dir(site.path("out/day=1")).unwrap();
    }
    gc_everything(site);
    saved.iter().for_each(|saved| commit(site, saved).unwrap());
    assert_eq!(in_partition(site), [""; 0]);
    assert!(!site.path("out/day=1").exists());

    site.write(PART, b"the consumer's own");
    writer(site, REPLACE).commit(&saved[0]).unwrap();
    site.assert_holds(PART, b"the consumer's own");
}

fn a_vanished_file_is_assumed_only_when_asked_and_then_for_good(site: &Site) {
    for bytes in [&b"bytes"[..], b""] {
        let saved = pending(site, PART, bytes);
        site.remove(&site.staged()[0]);
        refuses(
            commit(site, &saved),
            Code::Gone,
            &[PART, "found none", "`onceward.assume-published"],
        );
        writer(site, ASSUME).commit(&saved).unwrap();
        commit(site, &saved).unwrap();
        assert_eq!(in_partition(site), [""; 0]);
    }
}

fn only_a_jobs_own_part_is_replaced(site: &Site) {
    let mut runs = Vec::new();
    for bytes in [&b"first run"[..], b"other run", b"other run"] {
        runs.push(pending(site, PART, bytes));
        // Every commit can be repeated, that of a run which was replaced too.
        runs.iter().chain(&runs).for_each(|saved| commit(site, saved).unwrap());
        site.assert_holds(PART, bytes);
        assert_eq!(in_partition(site), [PART]);
    }

    let late = pending(site, PART, b"opened before the change");
    site.write(PART, b"not yours");
    refuses(commit(site, &late), Code::TargetChanged, &[PART, "onceward.replace-existing"]);
    let saved = pending(site, PART, b"opened after it");
    refuses(commit(site, &saved), Code::TargetDiffers, &[PART]);
    site.assert_holds(PART, b"not yours");
    writer(site, REPLACE).commit(&saved).unwrap();
    commit(site, &saved).unwrap();
    site.assert_holds(PART, b"opened after it");

    // Any job may come to such a name.
    commit(site, &pending(site, "out/day=1/part-0-0", b"one job")).unwrap();
    let other = pending(site, "out/day=1/part-0-0", b"another");
    refuses(commit(site, &other), Code::TargetDiffers, &[]);
}

fn an_open_file_that_was_published_goes_on_only_in_a_sibling(site: &Site) {
    let open = published_later(site, PART);
    for is_taken in [false, true] {
        let words = [PART, "published after this checkpoint", "onceward.continue-in-sibling"];
        refuses(writer(site, STRICT).recover(&open), Code::Published, &words);

        let mut file = writer(site, SIBLING).recover(&open).unwrap();
        file.write(b"again").unwrap();
        commit(site, &file.seal().unwrap()).unwrap();
        let sibling = in_partition(site).remove(0);
        assert!(sibling.starts_with(&PART.replace(".csv", "-")) && sibling.ends_with(".csv"));
        site.assert_holds(&sibling, b"again");
        assert_eq!(site.read(PART).as_deref(), (!is_taken).then_some(&b"before after"[..]));
        in_partition(site).iter().for_each(|name| site.remove(name));
    }

    site.write(PART, b"behind after");
    refuses(writer(site, SIBLING).recover(&open), Code::TargetDiffers, &[PART, "does not start"]);
    let hidden = published_later(site, "out/day=1/.part-0");
    refuses(
        writer(site, SIBLING).recover(&hidden),
        Code::Published,
        &["compactor", "a later checkpoint"],
    );
}

fn of_two_jobs_from_one_savepoint_the_first_wins(site: &Site) {
    let open = written(site, PART, b"both, ").persist().unwrap();
    let [first, second] = [&b"first"[..], b"second"].map(|bytes| {
        let mut file = writer(site, STRICT).recover(&open).unwrap();
        file.write(bytes).unwrap();
        file.seal().unwrap()
    });
    commit(site, &first).unwrap();
    refuses(commit(site, &second), Code::Published, &[PART, "two jobs"]);
    site.assert_holds(PART, b"both, first");
    site.remove(PART);
    refuses(commit(site, &second), Code::Published, &[PART, "two jobs"]);

    writer(site, ASSUME).commit(&second).unwrap();
    [first, second].iter().for_each(|saved| commit(site, saved).unwrap());
    assert_eq!(site.read(PART), None);
}

fn gc_takes_a_stream_only_by_its_lineage(site: &Site) {
    let open = written(site, "out/day=1/open", b"open").persist().unwrap();
    let sealed = pending(site, PART, b"pending");
    for location in ["out", "out/day=1", PART] {
        let report = site.cli(&["gc", &site.url(location), "--older-than", "0s", "--json"]).run();
        report.exits(0).says("savepoint of Flink");
    }
    commit(site, &sealed).unwrap();
    assert_eq!(site.staged().len(), 1);
    site.cli(&["status", &site.url("out")]).run().exits(0).says("savepoint of Flink may need");

    let lineage = format!("{:016x}", open.handle.lineage());
    site.cli(&["gc", &site.url("out"), "--older-than", "0s", "--lineage", &lineage]).run().exits(0);
    assert_eq!(in_partition(site), [PART]);
}

fn a_file_that_no_checkpoint_names_goes_when_it_is_closed(site: &Site) {
    let open = written(site, PART, b"kept").persist().unwrap();
    drop(writer(site, STRICT).recover(&open).unwrap());
    let before = site.names();
    drop(written(site, "out/day=1/other", b"given up"));
    assert_eq!(site.names(), before);
    assert_eq!(writer(site, STRICT).recover(&open).unwrap().start(), 4);
}

#[test]
fn receipts_are_bound_into_few_objects_and_none_is_lost() {
    let site = Site::component();
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let writer = writer(&site, STRICT);
    let publish = |thread: usize| {
        let one = |number| {
            let path = memory.path().join(format!("out/day={number}/part-{thread}"));
            let saved = writer.open(path.to_str().unwrap()).unwrap().seal().unwrap();
            writer.commit(&saved).unwrap();
            std::fs::remove_file(path).unwrap();
            saved
        };
        (0..1300).map(one).collect::<Vec<_>>()
    };
    let saved = std::thread::scope(|scope| {
        let other = scope.spawn(|| publish(1));
        [publish(0), other.join().unwrap()].concat()
    });

    let book = || files_below(&memory.path().join(BOOK));
    assert!(
        book().len() < 1000 && book().iter().any(|own| own.starts_with(".page-1-")),
        "{:?}",
        book()
    );
    saved.iter().step_by(7).for_each(|saved| writer.commit(saved).unwrap());
    assert_eq!(files_below(memory.path()).len(), book().len());

    // A damaged page proves nothing.
    for own in book() {
        std::fs::remove_file(memory.path().join(BOOK).join(&own)).unwrap();
        if own.starts_with(".page-") {
            std::fs::write(memory.path().join(BOOK).join(own), b"OWRP").unwrap();
        }
    }
    refuses(writer.commit(&saved[0]), Code::Gone, &[]);
}

#[test]
fn a_partition_that_is_put_back_from_a_backup_is_published_again() {
    let site = Site::component();
    let saved = taken_and_staged_again(&site);
    commit(&site, &saved).unwrap();
    site.assert_holds(PART, b"bytes");
}

#[test]
fn a_piece_that_lands_after_the_commit_publishes_nothing() {
    let site = Site::minio();
    let saved = taken_and_staged_again(&site);
    commit(&site, &saved).unwrap();
    assert_eq!(in_partition(&site), [""; 0]);
}

#[test]
fn nor_does_it_once_the_receipt_is_bound() {
    let site = Site::minio();
    let saved = taken_and_staged_again(&site);

    let [receipt] = &site.names_ending(".receipt")[..] else { panic!() };
    for number in 0..200 {
        let zeros = "0".repeat(16);
        site.write(&format!("{BOOK}.{number:016x}-{zeros}-{zeros}.{zeros}-00000000.receipt"), b"");
    }
    // Only a commit whose lineage is a multiple of 32 binds.
    let writer = writer(&site, STRICT);
    let other = || writer.open(&site.url("out/day=2/part")).unwrap().seal().unwrap();
    let binder = std::iter::repeat_with(other).find(|it| it.handle.lineage().is_multiple_of(32));
    writer.commit(&binder.unwrap()).unwrap();
    assert_eq!(site.read(receipt), None);

    commit(&site, &saved).unwrap();
    assert_eq!(in_partition(&site), [""; 0]);
}

#[test]
fn a_replay_knows_its_part_although_the_commit_died_before_the_receipt() {
    let disk = Site::component();
    let saved = pending(&disk, PART, b"first run");
    // With a file in its place, the book takes no receipt.
    std::fs::remove_dir(disk.path(BOOK)).unwrap();
    disk.write(BOOK.trim_end_matches('/'), b"");
    commit(&disk, &saved).unwrap();
    disk.remove(BOOK.trim_end_matches('/'));

    let s3 = Site::minio();
    let saved = pending(&s3, PART, b"first run");
    s3.proxy().set(|request| if request.is_put_of(".receipt") { DENY } else { Action::Pass });
    let _may_fail = commit(&s3, &saved);
    s3.proxy().heal();

    for site in [disk, s3] {
        site.assert_holds(PART, b"first run");
        assert_eq!(site.names_ending(".receipt"), [""; 0]);
        commit(&site, &pending(&site, PART, b"second")).unwrap();
        site.assert_holds(PART, b"second");
    }
}

const DENY: Action = Action::Answer(403, "AccessDenied");

#[test]
fn receipts_stay_within_what_may_be_written() {
    let site = Site::minio();
    let output = site.key("table/");
    site.proxy().set(move |request| {
        if request.method == "PUT" && !request.path.contains(&output) { DENY } else { Action::Pass }
    });
    let saved = pending(&site, "table/part", b"bytes");
    commit(&site, &saved).unwrap();
    site.remove("table/part");
    commit(&site, &saved).unwrap();
    assert!(site.names().iter().all(|name| name.starts_with("table/.onceward-flink-receipts/")));
}

#[test]
fn a_file_survives_expired_uploads_and_a_replaced_tail() {
    let site = Site::on(&MINIO, VERSIONED_BUCKET);
    let bytes = data::bytes(1, CHUNK + 1000);
    let open = written(&site, PART, &bytes).persist().unwrap();
    site.expire_uploads();
    site.write(&site.staged().pop().unwrap(), b"replaced");

    let sealed = writer(&site, STRICT).recover(&open).unwrap().seal().unwrap();
    site.proxy().set(|request| if request.is_complete() { DENY } else { Action::Pass });
    refuses(commit(&site, &sealed), Code::Denied, &[PART]);
    site.proxy().heal();
    site.expire_uploads();
    commit(&site, &sealed).unwrap();
    site.assert_holds(PART, &bytes);

    site.remove(PART);
    commit(&site, &sealed).unwrap();
    assert_eq!(site.read(PART), None);
}

#[test]
fn metadata_takes_one_write() {
    let site = Site::minio();
    let writer = writer(&site, STRICT);
    // The first stream on a bucket probes it.
    drop(writer.open(&site.url("chk-1/_metadata")).unwrap());
    let before = site.proxy().seen().len();

    let mut file = writer.open(&site.url("chk-2/_metadata")).unwrap();
    file.write(b"state").unwrap();
    file.commit().unwrap();
    let methods: Vec<_> =
        site.proxy().seen().drain(before..).map(|request| request.method).collect();
    assert_eq!(methods, ["HEAD", "PUT"]);
    site.assert_only(&["chk-2/_metadata"]);
}

#[test]
fn tails_that_outgrow_the_memory_are_let_go_and_read_back() {
    let site = Site::minio();
    let writer = writer(&site, STRICT);
    let name = |number| format!("out/day={number}/part");
    let bytes = data::bytes(2, CHUNK + 100);
    let mut files: Vec<_> =
        (0..8).map(|number| writer.open(&site.url(&name(number))).unwrap()).collect();
    let reads = || {
        site.proxy().count(|request| request.method == "GET" && request.path.ends_with(".piece"))
    };

    // Together these are more than there is room for.
    for step in bytes[..CHUNK - 1].chunks(2 << 20) {
        files.iter_mut().for_each(|file| file.write(step).unwrap());
        files.iter_mut().for_each(|file| drop(file.persist().unwrap()));
    }
    assert_eq!(reads(), 0);
    for file in &mut files {
        file.write(&bytes[CHUNK - 1..]).unwrap();
        file.persist().unwrap();
    }
    assert!(reads() > 0);

    for (number, file) in files.into_iter().enumerate() {
        writer.commit(&file.seal().unwrap()).unwrap();
        site.assert_holds(&name(number), &bytes);
    }
}

/// Each store has a stream in each state. On the disk, one more has its receipt in a page, and one is in a shard.
fn what_version_3_stored_is_understood(site: &Site) {
    let golden =
        repository().join("tests/golden/v3").join(if site.is_disk() { "disk" } else { "objects" });
    let mut recoverables = std::collections::BTreeMap::new();
    for name in files_below(&golden) {
        let bytes = std::fs::read(golden.join(&name)).unwrap();
        match name.strip_suffix(".recoverable") {
            Some(state) => {
                let handle = Recoverable::from_bytes(&bytes).unwrap().handle;
                recoverables
                    .insert(state.to_owned(), Recoverable { root: site.url("out"), handle });
            }
            None => site.write(&name, &bytes),
        }
    }

    let open = recoverables.remove("open").unwrap();
    commit(site, &writer(site, STRICT).recover(&open).unwrap().seal().unwrap()).unwrap();
    recoverables.values().for_each(|saved| commit(site, saved).unwrap());
    let states =
        if site.is_disk() { &["open", "pending", "sharded"][..] } else { &["open", "pending"] };
    let targets: Vec<_> = states.iter().map(|state| format!("out/day=1/{state}")).collect();
    assert_eq!(in_partition(site), targets);
    targets.iter().for_each(|target| site.assert_holds(target, b"golden bytes"));
}
