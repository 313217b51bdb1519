//! What only an object store has: pieces, uploads, conditions that may be ignored, and old revisions.

use crate::scene::*;
use crate::{fails, get, names_ending, start_on};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::store::{Fault, Multipart, Payload, Store, Upload};
use onceward_core::stream::{self, Options, Outcome, Stream};
use onceward_core::{Code, Result, limits};
use onceward_simulator::bucket::Bucket;
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::{STORE, Simulated};
use onceward_simulator::world::{seed, world};
use std::cell::{Cell, OnceCell, RefCell};

fn start(change: impl FnOnce(&mut Bucket)) {
    start_on(false);
    world(|world| {
        (world.bucket().limits.concurrency, world.bucket().is_proven) = (3, true);
        change(world.bucket());
    });
}

fn bytes(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

fn direct() -> Options {
    Options::new().direct(true)
}

fn try_open(store: &dyn Store) -> Result<()> {
    Stream::open(store, "file", &Options::new(), seed()).map(drop)
}

fn uploads() -> usize {
    world(|world| world.bucket().uploads.len())
}

#[test]
fn a_store_that_ignores_a_condition_is_refused_and_a_sound_one_is_probed_once() {
    let cases = [
        (&["send"], Lie::Ignore),
        (&["complete"], Lie::Ignore),
        (&["complete"], Lie::Fail(Fault::Unsupported)),
    ];
    for (calls, lie) in cases {
        start(|bucket| bucket.is_proven = false);
        assert_eq!(fails(try_open(&lying(calls, lie)), Code::Unconditional).object(), "file");
        assert_eq!((names_ending("").len(), uploads()), (0, 0));
    }
    let sends = Cell::new(0);
    let ignores_versions = Liar(|call: &str| {
        (call == "send" && sends.replace(sends.get() + 1) % 4 == 3).then_some(Lie::Ignore)
    });
    assert!(
        fails(try_open(&ignores_versions), Code::Unconditional).cause().contains("another version")
    );
    fails(try_open(&refusing(&["complete"], Fault::NoSpace)), Code::NoSpace);
    try_open(&interrupted("send", 1, || remove(&last(".scratch")))).unwrap();
    assert_eq!(calls("send", |store| try_open(store).unwrap()), 0);
    start(|bucket| bucket.is_proven = false);
    try_open(&refusing(&["uploads"], Fault::Denied)).unwrap();
    assert_eq!((names_ending("").len(), uploads()), (0, 0));
}

#[test]
fn a_small_file_takes_one_request_and_a_large_one_keeps_so_many_under_way() {
    for options in [Options::new(), direct()] {
        start(|_| ());
        let mut stream = open_on(STORE, "file", &options, &bytes(9000));
        assert_eq!(world(|world| world.under_way().len()), 3);
        stream.discard().unwrap();
        assert_eq!(world(|world| (world.under_way(), world.names())), (vec![], vec![]));
    }
    let publishing = |store: &dyn Store| {
        let mut stream = open_on(store, "small", &Options::new(), b"bytes");
        stream.commit(&mut [0; 8]).unwrap();
        assert!(stream.handle().is_sealed());
    };
    assert_eq!(calls("send", publishing), 1);
}

#[test]
fn a_piece_whose_reply_is_lost_counts_only_if_it_is_found_whole() {
    let persist =
        |store: &dyn Store| open_on(store, "file", &Options::new(), b"bytes").persist().map(drop);
    for reports_checksums in [false, true] {
        start(|bucket| bucket.reports_checksums = reports_checksums);
        persist(&lying(&["send"], Lie::LoseReply)).unwrap();
        for wrong in [Lie::Number(4), Lie::Cut(7)] {
            let store = Liar(|call: &str| match call {
                "send" => Some(Lie::LoseReply),
                "stat" => Some(wrong.clone()),
                _ => None,
            });
            fails(persist(&store), Code::OutcomeUnknown);
        }
    }
}

#[test]
fn chunks_are_merged_so_that_the_longest_stream_fits_the_part_limit() {
    for (parts, chunks) in [(16, 28), (18, 36), (8, 10)] {
        start(|bucket| bucket.limits.max_parts = parts);
        let all = bytes(chunks * 1024);
        let middle = all.len() - 5000;
        let older = persisted("file", &Options::new(), &all[..middle]);
        let mut stream = recover(&older, &Options::new()).unwrap();
        let handle = stream.write(&all[middle..]).and_then(|()| stream.persist().cloned()).unwrap();
        assert_eq!(fails(stream.write(b"!"), Code::TooLarge).expected(), Some(all.len() as u64));
        stream::verify(STORE, &older, &mut [0; 8]).unwrap();
        let staged: usize = staged().iter().map(|name| get(name).unwrap().len()).sum();
        assert!(staged <= all.len() + 4096, "{staged} bytes are staged");
        world(|world| world.bucket().limits.max_parts = 3);
        fails(commit(&handle), Code::TooLarge);
        world(|world| world.bucket().limits.max_parts = parts);
        assert_eq!((commit(&handle), get("file")), (Ok(Outcome::Published), Some(all)));
    }
    start(|bucket| bucket.limits.part_size = limits::CHUNK + 1);
    fails(try_open(STORE), Code::TooLarge);
}

#[test]
fn a_merge_is_tried_again_only_while_that_can_help() {
    let merging = |store: &dyn Store| {
        Stream::open(store, "file", &Options::new(), seed())?.write(&bytes(12 * 1024))
    };
    for (lie, tries, is_merged) in [
        (Lie::LoseReply, 1, true),
        (Lie::Fail(Fault::NotFound), 2, true),
        (Lie::Fail(Fault::Denied), 1, false),
    ] {
        start(|bucket| bucket.limits.max_parts = 16);
        let count = Cell::new(0);
        let store = Liar(|call: &str| {
            (call == "complete" && count.replace(count.get() + 1) == 0).then(|| lie.clone())
        });
        assert_eq!((merging(&store).is_ok(), count.get(), uploads()), (is_merged, tries, 0));
    }
}

#[test]
fn the_stores_own_checksum_spares_reading_and_a_gap_is_named() {
    for (reports_checksums, reads) in [(true, 1), (false, 3)] {
        start(|bucket| bucket.reports_checksums = reports_checksums);
        let handle = persisted("file", &Options::new(), &bytes(2500));
        let verify = |store: &dyn Store| stream::verify(store, &handle, &mut [0; 8]);
        assert_eq!(calls("read", |store| verify(store).unwrap()), reads);
        let pieces = staged();
        flip(&pieces[1]);
        let error = fails(verify(STORE), Code::WrongChecksum);
        assert_eq!(
            (error.object(), error.expected()),
            (&*pieces[1], Some(crc32fast::hash(&bytes(2048)[1024..]).into()))
        );
        remove(&pieces[1]);
        assert_eq!(
            fails(verify(STORE), Code::Missing).cause(),
            "no piece holds bytes 1024 to 2048"
        );
        assert_no_outage_misleads(verify);
    }
}

#[test]
fn an_older_handle_is_served_by_the_piece_that_replaced_its_own() {
    start(|_| ());
    let stream = std::cell::RefCell::new(open_on(STORE, "file", &Options::new(), &bytes(1100)));
    let handle = stream.borrow_mut().persist().unwrap().clone();
    let moves_on = || {
        let stream = &mut *stream.borrow_mut();
        stream.write(&[7; 1000]).and_then(|()| stream.persist().map(drop)).unwrap();
    };
    stream::commit(&interrupted("read", 0, moves_on), &handle, seed(), &mut [0; 8]).unwrap();
    assert_eq!(get("file"), Some(bytes(1100)));
}

#[test]
fn an_older_revision_stands_in_for_a_piece_but_does_not_bring_a_consumed_file_back() {
    start(|bucket| bucket.history = Some(Vec::new()));
    let handle = persisted("file", &Options::new(), &bytes(2500));
    let pieces = staged();
    flip(&pieces[0]);
    remove(&pieces[1]);
    flip(&pieces[2]);
    let verify = |store: &dyn Store| stream::verify(store, &handle, &mut [0; 8]);
    fails(verify(&refusing(&["revisions"], Fault::Denied)), Code::WrongChecksum);
    fails(verify(&refusing(&["revisions"], Fault::Transient)), Code::Transient);
    fails(verify(&refusing(&["read_revision"], Fault::Transient)), Code::Transient);
    fails(verify(&lying(&["revisions"], Lie::Number(1))), Code::WrongChecksum);
    set("file", b"");
    remove("file");
    assert_eq!((commit(&handle), get("file")), (Ok(Outcome::Published), Some(bytes(2500))));
    remove("file");
    assert_eq!((commit(&handle), get("file")), (Ok(Outcome::AlreadyPublished), None));
    // The bucket's history still has the receipt.
    remove(&last(".receipt"));
    fails(commit(&handle), Code::Published);
    let handle = persisted("fil", &Options::new(), b"bytes");
    remove(&last(".piece"));
    assert_eq!(commit(&handle), Ok(Outcome::Published));
    set(".onceward/theirs", b"");
    assert_eq!(
        inspect::gc(STORE, &Query::new("")).unwrap().billed_bytes,
        2500 + 1024 + 452 + 5 + markers()
    );
}

/// The bytes of upload markers that the bucket keeps as old revisions.
fn markers() -> u64 {
    let revisions = world(|world| world.bucket().revisions(".onceward", ""));
    revisions.iter().filter(|old| old.name.ends_with(".upload")).map(|old| old.size).sum()
}

#[test]
fn a_token_proves_whose_bytes_the_target_holds() {
    start(|bucket| bucket.reports_checksums = true);
    let mut stream = open_on(STORE, "file", &Options::new(), b"bytes");
    let (ours, other) =
        (stream.persist().unwrap().clone(), persisted("file", &Options::new(), b"bytes"));
    commit(&ours).unwrap();
    assert_eq!(
        calls("read", |store| _ = stream::commit(store, &ours, seed(), &mut [0; 8]).unwrap()),
        0
    );
    fails(
        stream::commit(&lying(&["stat"], Lie::Cut(7)), &ours, seed(), &mut [0; 8]),
        Code::TargetDiffers,
    );
    stream::discard(STORE, &other).unwrap();
    fails(commit(&other), Code::TargetDiffers);
}

#[test]
fn a_direct_stream_resumes_at_its_last_whole_part() {
    for reports_checksums in [false, true] {
        start(|bucket| {
            (bucket.reports_checksums, bucket.limits.max_parts) = (reports_checksums, 3)
        });
        let handle = persisted("file", &direct(), &bytes(2500));
        assert_eq!((handle.length(), handle.is_direct()), (2048, true));
        fails(recover(&handle, &direct().resume_at(1024)), Code::BadArgument);
        fails(save(&mut job_on(STORE, "state"), &[], &[&handle], &[]), Code::BadArgument);
        assert_eq!(
            fails(recover(&handle, &direct()).unwrap().write(&[0; 1025]), Code::TooLarge)
                .expected(),
            Some(3072)
        );
        let finish = |tail: &[u8]| {
            let mut stream = recover(&handle, &direct()).unwrap();
            stream.write(tail).and_then(|()| stream.seal(&mut [0; 8]).cloned()).unwrap()
        };
        let (stale, sealed) = (finish(b"stale"), finish(b"tail!"));
        fails(recover(&sealed, &direct().resume_at(2053)), Code::Sealed);
        fails(stream::verify(STORE, &stale, &mut [0; 8]), Code::UploadLost);
        fails(commit(&stale), Code::UploadLost);
        assert_eq!(
            [commit(&sealed), commit(&sealed)],
            [Ok(Outcome::Published), Ok(Outcome::AlreadyPublished)]
        );
        fails(commit(&stale), Code::TargetDiffers);
        let whole = get("file").unwrap();
        set("file", &whole);
        fails(commit(&sealed), Code::TargetDiffers);
        fails(recover(&handle, &direct()), Code::Published);
        remove("file");
        assert_eq!((commit(&sealed), get("file")), (Ok(Outcome::AlreadyPublished), None));
        fails(recover(&handle, &direct()), Code::Published);
        names_ending(".receipt").iter().for_each(|name| remove(name));
        fails(commit(&sealed), Code::Gone);
        fails(recover(&handle, &direct()), Code::UploadLost);
    }
}

#[test]
fn a_direct_upload_with_no_parts_is_gone_only_if_it_should_have_some() {
    start(|_| ());
    let (empty, full) = (sealed("empty", &direct(), b""), sealed("file", &direct(), b"bytes"));
    fails(stream::commit(&lying(&["parts"], Lie::Cut(0)), &full, seed(), &mut [0; 8]), Code::Gone);
    assert_eq!((commit(&empty), get("empty")), (Ok(Outcome::Published), Some(vec![])));
}

#[test]
fn cleanup_aborts_only_an_empty_upload_that_began_soon_after_its_marker() {
    for (marked, began, has_part, stays) in [
        (9000, 7000, false, 0),
        (9000, 6999, false, 1),
        (0, 899_999, false, 0),
        (0, 900_000, false, 1),
        (0, 0, true, 1),
    ] {
        start(|_| ());
        let hiding = Liar(|call: &str| match call {
            "begin" => Some(Lie::LoseReply),
            "delete" | "abort" => Some(Lie::Fail(Fault::Transient)),
            _ => None,
        });
        fails(Stream::open(&hiding as &dyn Store, "file", &direct(), seed()), Code::OutcomeUnknown);
        if has_part {
            let upload = Upload { name: "file".into(), id: "1".into() };
            Simulated.send_part(&upload, 1, Payload { bytes: b"", crc32: 0 })().unwrap();
        }
        let mut query = Query::new("");
        query.abandoned_before = Some(u64::MAX);
        let dating = Liar(|call: &str| match call {
            "list" => Some(Lie::Time(marked)),
            "uploads" => Some(Lie::Number(began)),
            _ => None,
        });
        inspect::gc(&dating, &query).unwrap();
        assert_eq!((uploads(), names_ending(".upload").len()), (stays, 0), "{marked} {began}");
    }
}

#[test]
fn a_commit_is_not_acknowledged_until_its_proof_cannot_expire() {
    start(|_| ());
    let handle = sealed("file", &Options::new(), b"bytes");
    let failing_once_published = Liar(|call: &str| {
        (call == "put" && get("file").is_some()).then_some(Lie::Fail(Fault::Transient))
    });
    fails(stream::commit(&failing_once_published, &handle, seed(), &mut [0; 8]), Code::Transient);
    remove("file");
    assert_eq!(commit(&handle), Ok(Outcome::AlreadyPublished));

    world(|world| world.bucket().uploads.clear());
    assert_eq!(commit(&handle), Ok(Outcome::AlreadyPublished));
}

/// A stream for the same target, which has lost the id of an upload.
fn rival_with_a_lost_upload() -> Handle {
    let rival = sealed("file", &Options::new().staging("elsewhere").unwrap(), b"theirs");
    let committed = stream::commit(&lying(&["begin"], Lie::LoseReply), &rival, seed(), &mut [0; 8]);
    fails(committed, Code::OutcomeUnknown);
    rival
}

/// The open upload that is so many places from the newest.
fn recent_upload(back: usize) -> Upload {
    let ids = world(|world| world.bucket().uploads.keys().cloned().collect::<Vec<_>>());
    Upload { name: "file".into(), id: ids[ids.len() - 1 - back].clone() }
}

#[test]
fn a_commit_gives_up_an_upload_that_a_rivals_cleanup_may_yet_abort() {
    // The carrier or its canary is aborted. The longest file has a part with the number of a claim.
    for (back, length) in [(0, 4), (1, 4), (0, 4 * 1024), (1, 4 * 1024)] {
        start(|_| ());
        let rival = rival_with_a_lost_upload();
        let ours = sealed("file", &Options::new(), &bytes(length));
        world(|world| world.bucket().limits.max_parts = 4);

        let doomed = OnceCell::new();
        let taken = RefCell::new(Vec::new());
        let store = Liar(|call: &str| {
            if call == "send_part" && doomed.get().is_none() {
                doomed.set(recent_upload(back)).unwrap();
                stream::discard(&lying(&["abort"], Lie::Pretend), &rival).unwrap();
            }
            if call == "complete" {
                Simulated.abort(doomed.get().unwrap()).unwrap();
                return Some(Lie::LoseReply);
            }
            // With the file gone at once, only the uploads tell what has happened.
            if let Some(file) = get("file") {
                taken.borrow_mut().push(file);
                remove("file");
            }
            None
        });
        assert_eq!(stream::commit(&store, &ours, seed(), &mut [0; 8]), Ok(Outcome::Published));
        assert_eq!(*taken.borrow(), [bytes(length)]);
    }
}

#[test]
fn cleanup_spares_an_upload_that_gets_a_part_before_its_claim() {
    start(|_| ());
    let rival = rival_with_a_lost_upload();
    let part = Payload { bytes: b"", crc32: 0 };
    let send = || drop(Simulated.send_part(&recent_upload(0), 1, part)().unwrap());
    stream::discard(&interrupted("send_part", 0, send), &rival).unwrap();
    assert_eq!(uploads(), 1);
}

#[test]
fn cleanup_goes_on_from_an_earlier_claim_and_leaves_an_upload_that_refuses_one() {
    start(|_| ());
    let rival = rival_with_a_lost_upload();
    fails(stream::discard(&refusing(&["abort"], Fault::Transient), &rival), Code::Transient);
    stream::discard(STORE, &rival).unwrap();
    assert_eq!(uploads(), 0);

    let rival = rival_with_a_lost_upload();
    stream::discard(&refusing(&["send_part"], Fault::Invalid), &rival).unwrap();
    assert_eq!((uploads(), names_ending(".upload").len()), (1, 0));
}

#[test]
fn a_marker_that_is_damaged_goes_and_one_of_a_later_release_stays() {
    type Damage = fn(&str);
    let oversized: Damage = |name| set(name, &[0; 9000]);
    for (damage, failures) in [(flip as Damage, 0), (oversized, 0), (make_later, 1)] {
        start(|_| ());
        let handle = persisted("file", &direct(), b"");
        assert_eq!(names_ending(".upload").len(), 1);
        fails(stream::discard(&refusing(&["read"], Fault::Transient), &handle), Code::Transient);
        damage(&last(".upload"));
        assert_eq!(stream::discard(STORE, &handle).is_err(), failures > 0);
        assert_eq!(names_ending(".upload").len(), failures);
    }
    start(|_| ());
    let handle = persisted("file", &Options::new(), &bytes(2000));
    fails(
        stream::commit(&refusing(&["complete"], Fault::Denied), &handle, seed(), &mut [0; 8]),
        Code::Denied,
    );
    assert_eq!((uploads(), names_ending(".upload").len()), (0, 0));
}

#[test]
fn no_upload_begins_without_its_marker() {
    start(|_| ());
    let store = refusing(&["put"], Fault::Denied);
    fails(Stream::open(&store as &dyn Store, "file", &direct(), seed()), Code::Denied);
    assert!(world(|world| world.bucket().uploads.is_empty()));
    let repeated = Liar(|call: &str| (call == "put").then_some(Lie::Fail(Fault::Exists)));
    Stream::open(&repeated as &dyn Store, "file", &direct(), seed()).unwrap();
}

#[test]
fn a_piece_that_is_replaced_between_its_check_and_its_copy_is_not_published() {
    start(|_| ());
    let handle = sealed("file", &Options::new(), &bytes(3072));
    let store = interrupted("copy_part", 0, || flip(&staged()[2]));
    fails(stream::commit(&store, &handle, seed(), &mut [0; 8]), Code::WrongChecksum);
    assert_eq!(get("file"), None);
}

#[test]
fn a_stream_may_fill_its_last_part_exactly() {
    start(|bucket| (bucket.limits.max_parts, bucket.limits.max_part_size) = (4, 1024));
    let mut stream = open_on(STORE, "file", &Options::new(), &bytes(4000));
    stream.commit(&mut [0; 8]).unwrap();
    assert_eq!(get("file").unwrap(), bytes(4000));
}

#[test]
fn a_takeovers_probe_gets_past_the_cleanup_of_a_rival_who_came_first() {
    start(|bucket| bucket.is_proven = false);
    let rival = std::cell::RefCell::new(None);
    let raced = Liar(|call: &str| {
        if call == "complete" {
            let mut rival = rival.borrow_mut();
            let job = rival.get_or_insert_with(|| job_on(STORE, "state"));
            // A stream that is released makes the next save clean the staging.
            let lineage = job.admit(None).unwrap().lineage;
            job.release(lineage);
            save(job, &[], &[], &[]).unwrap();
            world(|world| world.bucket().is_proven = false);
        }
        None
    });
    job_on(&raced, "state");
    fails(rival.take().unwrap().check(), Code::Fenced);
}
