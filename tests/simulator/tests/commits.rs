//! Each row of the commit table, and what a stream does when its store fails.

use crate::scene::*;
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::inspect::{self, Query};
use onceward_core::store::{Fault, Store};
use onceward_core::stream::{self, Options, Outcome, Stream};
use onceward_core::{Code, checkpoint};
use onceward_simulator::liar::Lie;
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};
use std::cell::Cell;

fn plain() -> Options {
    Options::new()
}

fn overwriting() -> Options {
    Options::new().overwrite(true)
}

fn lose_staging() {
    staged().iter().for_each(|name| remove(name));
}

#[test]
fn only_the_target_seen_at_open_is_replaced() {
    on_both(|| {
        let early = persisted("file", &overwriting(), b"early");
        set("file", b"old");
        let [ours, late, meek] = [overwriting(), overwriting(), plain()]
            .map(|options| persisted("file", &options, b"new"));
        fails(commit(&early), Code::TargetChanged);
        fails(commit(&meek), Code::TargetDiffers);
        assert_eq!(meek.to_bytes().len(), early.to_bytes().len());
        assert_eq!(
            [commit(&ours), commit(&late)],
            [Ok(Outcome::Published), Ok(Outcome::AlreadyPublished)]
        );
        recover(&early, &overwriting()).unwrap().commit(&mut [0; 8]).unwrap();
        assert_eq!(get("file").unwrap(), b"early");
    });
}

#[test]
fn a_target_that_is_no_file_or_has_no_version_is_refused() {
    start_on(true);
    let handle = persisted("file", &overwriting(), b"");
    set("file/inside", b"");
    fails(Stream::open(STORE, "file", &plain(), seed()), Code::TargetNotFile);
    fails(commit(&handle), Code::TargetNotFile);
    let versionless = lying(&["stat"], Lie::Text(String::new()));
    fails(
        Stream::open(&versionless as &dyn Store, "file/inside", &overwriting(), seed()),
        Code::Unsupported,
    );
    Stream::open(&versionless as &dyn Store, "file/inside", &plain(), seed()).unwrap();
}

#[test]
fn a_recovery_that_may_overwrite_blames_lost_staging_and_not_the_target() {
    for (target, code) in [(b"else", Code::Missing), (b"ours", Code::Published)] {
        for opened_with in [plain, overwriting] {
            on_both(|| {
                let handle = persisted("file", &opened_with(), b"ours");
                lose_staging();
                set("file", target);
                fails(recover(&handle, &overwriting()), code);
            });
        }
    }
}

#[test]
fn with_its_staging_gone_a_stream_is_judged_by_the_target() {
    type Case = (Option<&'static [u8]>, Option<&'static [u8]>, Result<Outcome, Code>, Code);
    let cases: [Case; 6] = [
        (None, Some(b"ours"), Ok(Outcome::AlreadyPublished), Code::Published),
        (None, Some(b"else"), Err(Code::TargetChanged), Code::TargetChanged),
        (None, Some(b"longer"), Err(Code::TargetChanged), Code::TargetChanged),
        (None, None, Err(Code::Gone), Code::Missing),
        (Some(b"ours"), None, Err(Code::Gone), Code::Missing),
        (Some(b"else"), None, Err(Code::Missing), Code::Missing),
    ];
    for (before, after, committed, recovered) in cases {
        on_both(|| {
            before.inspect(|bytes| set("file", bytes));
            let handle = persisted("file", &overwriting(), b"ours");
            lose_staging();
            after.inspect(|bytes| set("file", bytes));
            assert_eq!(
                commit(&handle).map_err(|error| error.code()),
                committed,
                "{before:?} {after:?}"
            );
            fails(recover(&handle, &plain()), recovered);
            assert_no_outage_misleads(|store| stream::commit(store, &handle, seed(), &mut [0; 8]));
        });
    }
}

#[test]
fn damaged_bytes_are_never_published_and_never_equal() {
    for is_resumed in [false, true] {
        on_both(|| {
            set("file", b"ours");
            let mut handle = persisted("file", &overwriting(), b"ours");
            if is_resumed {
                handle = recover(&handle, &plain()).unwrap().seal(&mut [0; 8]).unwrap().clone();
            }
            staged()
                .iter()
                .filter(|name| !get(name).unwrap().is_empty())
                .for_each(|name| flip(name));
            fails(commit(&handle), Code::WrongChecksum);
            remove("file");
            assert!(
                staged()
                    .iter()
                    .any(|name| name == fails(commit(&handle), Code::WrongChecksum).object())
            );
            assert_eq!(names_ending(".scratch").len(), 0);
        });
    }
}

#[test]
fn a_target_of_the_same_length_is_compared_to_its_last_byte() {
    for at in [0, 1500, 2999] {
        on_both(|| {
            let bytes = Vec::from_iter((0..3000).map(|at| (at % 251) as u8));
            let mut stream =
                recover(&persisted("file", &plain(), &bytes[..1100]), &plain()).unwrap();
            let handle =
                stream.write(&bytes[1100..]).and_then(|()| stream.persist().cloned()).unwrap();
            set("file", &bytes);
            edit("file", |bytes| bytes[at] ^= 1);
            fails(commit(&handle), Code::TargetDiffers);
            set("file", &bytes);
            assert_eq!((commit(&handle), staged()), (Ok(Outcome::AlreadyPublished), vec![]));
        });
    }
}

#[test]
fn an_empty_stream_is_resumed_beside_a_target_that_is_not_its_own() {
    on_both(|| {
        let [empty, full] = [&b""[..], b"bytes"].map(|bytes| persisted("file", &plain(), bytes));
        set("file", b"");
        recover(&empty, &plain()).and(recover(&full, &plain())).unwrap();
        let seeing = persisted("file", &overwriting(), b"");
        lose_staging();
        recover(&seeing, &plain()).unwrap();
        fails(recover(&full, &plain()), Code::TargetDiffers);
        set("file", b"other");
        lose_staging();
        recover(&empty, &plain()).unwrap();
    });
}

#[test]
fn a_commit_whose_reply_is_lost_has_published() {
    on_both(|| {
        let handle = sealed("file", &plain(), b"bytes");
        let store = lying(&["rename", "send"], Lie::LoseReply);
        assert_eq!(stream::commit(&store, &handle, seed(), &mut [0; 8]), Ok(Outcome::Published));
        let handle = sealed("raced", &plain(), b"bytes");
        let store = interrupted("read", 0, || set("raced", b"bytes"));
        assert_eq!(
            stream::commit(&store, &handle, seed(), &mut [0; 8]),
            Ok(Outcome::AlreadyPublished)
        );
    });
}

#[test]
fn cleanup_looks_again_at_a_target_that_is_replaced_while_it_is_compared() {
    let prepare = || {
        start_on(true);
        set("file", b"older");
        sealed("file", &overwriting().record(b""), b"newer");
    };
    prepare();
    let reads = calls("read", |store| drop(inspect::gc(store, &Query::new(""))));
    for at in 0..reads {
        prepare();
        let store = interrupted("read", at, || set("file", b"newer"));
        assert_eq!(inspect::gc(&store, &Query::new("")).unwrap().failures, [], "read {at}");
    }
}

#[test]
fn a_sealed_segment_is_renamed_unless_bytes_were_added_to_it() {
    start_on(true);
    for (target, added, copies, intents) in [("whole", &b""[..], 0, 1), ("grown", b"stale", 1, 2)] {
        let handle = sealed(target, &plain(), b"bytes");
        edit(&last(".segment"), |bytes| bytes.extend(added));
        assert_eq!(
            calls("create", |store| drop(stream::commit(store, &handle, seed(), &mut [0; 8]))),
            copies + intents
        );
        assert_eq!(get(target).unwrap(), b"bytes");
    }
}

#[test]
fn a_commit_frees_stale_copies_first_and_leaves_a_later_attempt() {
    start_on(true);
    let handle = persisted("file", &plain(), b"bytes");
    let ours = last(".segment");
    recover(&handle, &plain()).unwrap();
    let later = last(".segment");
    let [stale, theirs] =
        [&ours, &later].map(|name| name.replace(".segment", ".0000000000000001.scratch"));
    [&stale, &theirs].into_iter().for_each(|name| set(name, b"half"));
    fails(
        stream::commit(&refusing(&["create"], Fault::NoSpace), &handle, seed(), &mut [0; 8]),
        Code::NoSpace,
    );
    assert_eq!(names_ending(""), [&*ours, &theirs, &later]);
    assert_eq!(
        calls("remove_empty_directory", |store| drop(stream::commit(
            store,
            &handle,
            seed(),
            &mut [0; 8]
        ))),
        1
    );
    assert_eq!(names_ending(""), [&*last(".receipt"), &theirs, &later, "file"]);
    let elsewhere = persisted("other", &plain().staging("theirs").unwrap(), b"");
    assert_eq!(
        calls("remove_empty_directory", |store| stream::discard(store, &elsewhere).unwrap()),
        0
    );
}

#[test]
fn checksums_that_were_put_off_are_checked_at_seal_and_a_cut_range_at_once() {
    on_both(|| {
        let handle = persisted("file", &plain(), &[1; 3000]);
        let mut stream = recover(&handle, &plain().resume_at(1500)).unwrap();
        assert_eq!(
            (stream.position(), stream.handle().crc32()),
            (1500, crc32fast::hash(&[1; 1500]))
        );
        stream.discard().unwrap();
        let (handle, deferring) =
            (persisted("file", &plain(), &[1; 3000]), plain().defer_checksums(true));
        flip(&staged()[0]);
        fails(recover(&handle, &plain()), Code::WrongChecksum);
        fails(recover(&handle, &deferring.clone().resume_at(500)), Code::WrongChecksum);
        recover(&handle, &plain().resume_at(0)).unwrap();
        let mut stream = recover(&handle, &deferring).unwrap();
        fails(stream.seal(&mut [0; 8]), Code::WrongChecksum);
    });
}

#[test]
fn a_failed_sync_ends_the_attempt_and_every_file_is_closed() {
    start_on(true);
    let fault = Cell::new(Some(Fault::Failed));
    let store = switchable("sync", &fault);
    let mut stream = open_on(&store, "file", &plain(), b"bytes");
    fails(stream.persist(), Code::StoreFailed);
    fault.set(None);
    fails(stream.persist(), Code::Poisoned);
    let opened = |store: &dyn Store| {
        let mut stream = open_on(store, "file", &plain(), b"");
        assert_eq!(embedded_io::Write::write(&mut stream, b"bytes"), Ok(5));
        (0..2).for_each(|_| embedded_io::Write::flush(&mut stream).unwrap());
        assert_eq!(stream.handle().length(), 5);
    };
    assert_eq!(["close", "sync"].map(|call| calls(call, opened)), [1, 1]);
    let saving = |store: &dyn Store| drop(save(&mut job_on(store, "state"), &["blob"], &[], &[]));
    let on_a_used_store = |call| {
        start_on(true);
        save(&mut job_on(STORE, "state"), &[], &[], &[]).unwrap();
        calls(call, saving)
    };
    // Two witnesses, the blob, and the look for room.
    assert_eq!(["create", "close"].map(on_a_used_store), [4, 4]);
    fails(checkpoint::load(STORE, "../state", None), Code::BadName);
}

#[test]
fn a_record_follows_each_persist_and_goes_last() {
    on_both(|| {
        let found = || {
            stream::resumable(STORE, "file", "")
                .unwrap()
                .pop()
                .map(|found| (found.handle.length(), found.handle.is_sealed()))
        };
        let mut stream = open_on(STORE, "file", &plain().record(b""), b"");
        for (more, length) in [(10, 10), (1013, 1023), (1, 1024), (1500, 2524), (1, 2525)] {
            stream.write(&vec![1; more]).and_then(|()| stream.persist().map(drop)).unwrap();
            assert_eq!((found(), names_ending(".resume").len()), (Some((length, false)), 1));
        }
        // Whole chunks may land in any order, so only a record vouches for them.
        stream.write(&[1; 2000]).unwrap();
        world(|world| world.under_way().into_iter().for_each(|flight| world.land(flight)));
        assert!(found().unwrap().0 <= 3072);
        let handle = stream.seal(&mut [0; 8]).unwrap().clone();
        assert_eq!(found(), Some((4525, true)));
        let once = Cell::new(true);
        let store = onceward_simulator::liar::Liar(|call: &str| {
            (call == "delete" && once.take()).then_some(Lie::Fail(Fault::Denied))
        });
        fails(stream::discard(&store, &handle), Code::Denied);
        assert_eq!(found(), Some((4525, true)));
        fails(stream::resumable(STORE, "file", ".."), Code::BadName);
    });
}

#[test]
fn a_record_is_read_beside_a_live_writer_and_not_passed_over_if_damaged() {
    start_on(true);
    let stream =
        std::cell::RefCell::new(open_on(STORE, "file", &plain().record(b"note"), b"bytes"));
    let moves_on = || drop(stream.borrow_mut().persist());
    assert_eq!(
        stream::resumable(&interrupted("read", 0, moves_on), "file", "").unwrap()[0]
            .handle
            .length(),
        5
    );
    let (record, bytes) = (last(".resume"), get(&last(".resume")).unwrap());
    flip(&record);
    fails(stream::resumable(STORE, "file", ""), Code::WrongChecksum);
    remove(&record);
    set(&record.replace("-0000000000000000", "-0000000000000001"), &bytes);
    fails(stream::resumable(STORE, "file", ""), Code::Unreadable);
}

fn commit_all(
    store: &dyn Store,
    handles: &[onceward_core::format::Handle],
) -> Vec<onceward_core::Result<Outcome>> {
    stream::commit_all(store, handles, seed(), &mut [0; 512])
}

#[test]
fn each_commit_of_a_group_has_its_own_result() {
    on_both(|| {
        let recorded = plain().record(b"");
        let names = ["a/1", "a/2", "b/3", "taken"];
        let mut handles = names.map(|name| sealed(name, &recorded, name.as_bytes())).to_vec();
        handles.extend([persisted("a/open", &plain(), b"open"), handles[0].clone()]);
        let (bystander, rival) =
            (persisted("a/3", &plain(), b"x"), persisted("a/1", &plain(), b"y"));
        set("taken", b"theirs");
        let results = commit_all(STORE, &handles);
        let codes: Vec<_> =
            results.into_iter().map(|result| result.map_err(|error| error.code())).collect();
        let (new, old) = (Ok(Outcome::Published), Ok(Outcome::AlreadyPublished));
        assert_eq!(codes, [new, new, new, Err(Code::TargetDiffers), new, old]);
        assert_eq!([get("a/2").unwrap(), get("a/open").unwrap()], [&b"a/2"[..], b"open"]);
        assert_eq!(names_ending(".sealed").len(), 1);
        for kept in [&bystander, &rival, &handles[3]] {
            stream::verify(STORE, kept, &mut [0; 512]).unwrap();
        }
        assert_eq!(staged().len(), 3);
    });
}

#[test]
fn a_groups_syncs_and_listings_follow_its_directories_and_not_its_files() {
    // Each staging directory is synced and listed twice. The receipts are listed once, and synced with the root.
    for (call, count) in [("sync_directory", 3 + 2 * 2 + 2), ("list", 2 * 2 + 1)] {
        for more in [&[][..], &["a/2", "a/3", "b/5"]] {
            start_on(true);
            let targets = [&["a/1", "b/4"], more].concat();
            let handles =
                Vec::from_iter(targets.iter().map(|name| sealed(name, &plain(), b"bytes")));
            let published =
                |store: &dyn Store| assert!(commit_all(store, &handles).iter().all(Result::is_ok));
            assert_eq!(calls(call, published), count, "{call}");
        }
    }
}

#[test]
fn no_commit_of_a_group_counts_until_its_names_are_durable() {
    start_on(true);
    let handles = ["a/1", "b/2"].map(|name| sealed(name, &plain(), b"bytes"));
    let has_renamed = std::cell::Cell::new(false);
    let failing_after_a_rename = onceward_simulator::liar::Liar(|call: &str| {
        has_renamed.set(has_renamed.get() || call == "rename");
        (call == "sync_directory" && has_renamed.get()).then_some(Lie::Fail(Fault::Failed))
    });
    for result in commit_all(&refusing(&["sync_directory"], Fault::Failed), &handles) {
        fails(result, Code::StoreFailed);
    }
    assert_eq!((get("a/1"), get("b/2")), (None, None));
    for result in commit_all(&failing_after_a_rename, &handles) {
        fails(result, Code::StoreFailed);
    }
    assert_eq!(commit_all(STORE, &handles), vec![Ok(Outcome::AlreadyPublished); 2]);
}

#[test]
fn a_checkpoints_files_stay_pending_until_their_names_are_durable() {
    start_on(true);
    let fault = Cell::new(None);
    let store = onceward_simulator::liar::Liar(|call: &str| {
        fault.get().filter(|_| call == "sync_directory" && get("file").is_some()).map(Lie::Fail)
    });
    let mut job = job_on(&store, "state");
    let file = sealed("file", &ticket(&mut job), b"bytes");
    fault.set(Some(Fault::Failed));
    fails(save(&mut job, &[], &[], &[&file]), Code::StoreFailed);
    fails(save(&mut job, &[], &[], &[]), Code::StoreFailed);
    fault.set(None);
    save(&mut job, &[], &[], &[]).unwrap();
}

#[test]
fn a_target_that_was_found_is_synced_and_one_that_was_renamed_is_not_again() {
    start_on(true);
    let handle = sealed("file", &plain(), b"bytes");
    let syncs = || {
        calls("sync_existing", |store| {
            _ = stream::commit(store, &handle, seed(), &mut [0; 8]).unwrap()
        })
    };
    // The receipt that was found is synced too.
    assert_eq!([syncs(), syncs()], [0, 2]);
    assert_eq!(
        calls("sync_existing", |store| drop(commit_all(store, std::slice::from_ref(&handle)))),
        2
    );
}

#[test]
fn a_handle_is_refused_by_the_other_kind_of_store() {
    start_on(true);
    let handle = sealed("file", &plain(), b"bytes");
    start_on(false);
    let refusal = fails(stream::verify(STORE, &handle, &mut [0; 8]), Code::WrongStore);
    assert!(refusal.cause().contains("a disk"));
}

#[test]
fn a_stream_of_several_attempts_is_compared_copied_and_cut_at_the_right_offsets() {
    on_both(|| {
        let bytes = Vec::from_iter((0..3000).map(|at| (at % 251) as u8));
        let mut job = job_on(STORE, "state");
        let first = persisted("file", &ticket(&mut job), &bytes[..1500]);
        let again = plain().ticket(&job.admit(Some(&first)).unwrap()).unwrap();
        let mut stream = recover(&first, &again).unwrap();
        let handle = stream.write(&bytes[1500..]).and_then(|()| stream.persist()).unwrap().clone();
        save(&mut job, &[], &[&handle], &[]).unwrap();
        checkpoint::savepoint((STORE, "state"), None, (STORE, "point"), seed()).unwrap();
        assert_eq!(get(&last(".blob")).unwrap(), bytes);

        let cut = recover(&handle, &plain().resume_at(2100)).unwrap().persist().unwrap().clone();
        assert_eq!(cut.crc32(), crc32fast::hash(&bytes[..2100]));
        set("file", &bytes);
        assert_eq!(commit(&handle), Ok(Outcome::AlreadyPublished));
    });
}

#[test]
fn each_recovery_is_ordered_after_all_before_it_and_a_commit_spares_the_later() {
    start_on(true);
    let handle = persisted("file", &plain(), b"a");
    let [second, third] = [b"b", b"c"].map(|more| {
        let mut stream = recover(&handle, &plain()).unwrap();
        stream.write(more).and_then(|()| stream.persist()).unwrap().clone()
    });
    commit(&third).unwrap();
    assert_eq!(staged(), [""; 0]);
    fails(commit(&second), Code::TargetDiffers);

    let mut job = job_on(STORE, "state");
    let first = persisted("other", &ticket(&mut job), b"a");
    let again = plain().ticket(&job.admit(Some(&first)).unwrap()).unwrap();
    let mut rival = recover(&first, &again).unwrap();
    rival.write(b"rival").and_then(|()| rival.persist()).unwrap();
    commit(&first).unwrap();
    assert_eq!(get(&last(".segment")).unwrap(), b"rival");
}

#[test]
fn a_recovery_makes_a_record_at_once_and_syncs_nothing_without_one() {
    start_on(true);
    let handle = persisted("file", &plain(), b"a");
    let syncs = |options: &Options| {
        calls("sync", |store| {
            drop(Stream::recover(store, handle.clone(), options, seed(), &mut [0; 8]).unwrap())
        })
    };
    assert_eq!((syncs(&plain()), names_ending(".resume").len()), (0, 0));
    assert_eq!((syncs(&plain().record(b"note")), names_ending(".resume").len()), (1, 1));
}

#[test]
fn a_record_is_put_once_for_each_chunk_and_its_failure_is_told() {
    start_on(false);
    let mut stream = open_on(STORE, "file", &plain().record(b""), &[0; 2100]);
    let mut persist = |length: usize| {
        stream.write(&vec![0; length]).and_then(|()| stream.persist()).unwrap();
        last(".resume")
    };
    let records = [0, 0, 100, 872, 5].map(&mut persist);
    assert_eq!(
        Vec::from_iter(records.windows(2).map(|pair| pair[0] == pair[1])),
        [true, true, false, true]
    );

    start_on(true);
    let (lie, recorded) = (std::cell::RefCell::new(None), plain().record(b""));
    let store =
        onceward_simulator::liar::Liar(|call: &str| lie.borrow().clone().filter(|_| call == "put"));
    let mut stream = open_on(&store, "file", &recorded, b"bytes");
    for (told, code) in
        [(Lie::Fail(Fault::NoSpace), Code::NoSpace), (Lie::LoseReply, Code::OutcomeUnknown)]
    {
        lie.replace(Some(told));
        fails(stream.persist(), code);
    }
    lie.replace(None);
    stream.persist().unwrap();
    assert_no_outage_misleads(|store| stream::resumable(store, "file", ""));
    // On a disk that is another user's stream, which must not keep this one from starting its own.
    assert!(stream::resumable(&refusing(&["read"], Fault::Denied), "file", "").unwrap().is_empty());
}

#[test]
fn a_record_outlives_the_bytes_that_could_not_be_deleted() {
    start_on(true);
    let handle = persisted("file", &plain().record(b""), b"bytes");
    let is_first = Cell::new(true);
    let store = onceward_simulator::liar::Liar(|call: &str| {
        (call == "delete" && is_first.take()).then_some(Lie::Fail(Fault::Denied))
    });
    fails(stream::discard(&store, &handle), Code::Denied);
    assert_eq!((staged().len(), names_ending(".resume").len()), (1, 1));
}

#[test]
fn an_outage_while_the_target_is_compared_is_no_verdict() {
    on_both(|| {
        let mut job = job_on(STORE, "state");
        let file = sealed("file", &ticket(&mut job), b"ours");
        save(&mut job, &[], &[], &[&file]).unwrap();
        set("file", b"ours");
        assert_no_outage_misleads(|store| inspect::verify(store, &Query::new("")));
        set("file", b"OURS");
        fails(commit(&file), Code::TargetDiffers);
        set("file", b"ours and more");
        fails(recover(&file, &plain()), Code::Published);
    });
    start_on(true);
    let handle = persisted("file", &plain(), b"ours");
    lose_staging();
    set("file", b"ours and more");
    let vouching = lying(&["stat"], Lie::Cut(handle.crc32() as usize));
    fails(
        Stream::recover(&vouching as &dyn Store, handle, &plain(), seed(), &mut [0; 8]),
        Code::TargetDiffers,
    );
}

#[test]
fn equal_checksums_do_not_stand_in_for_the_bytes_of_a_later_attempt() {
    // Bytes that end in their own CRC all have one checksum.
    let whole = |text: &[u8]| [text, &crc32fast::hash(text).to_le_bytes()].concat();
    let (ours, theirs) =
        (whole(&[[1; 1024], [2; 1024]].concat()), whole(&[[1; 1024], [3; 1024]].concat()));
    on_both(|| {
        let mut stream = recover(&persisted("file", &plain(), &ours[..1024]), &plain()).unwrap();
        let handle = stream.write(&ours[1024..]).and_then(|()| stream.persist()).unwrap().clone();
        set("file", &theirs);
        fails(commit(&handle), Code::TargetDiffers);
    });
}
