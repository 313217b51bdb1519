//! The writer's contract, on every store.

use onceward::report::Query;
use onceward::{Code, Handle, Kind, Onceward, Options, Outcome};
use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use onceward_tests::tiny::TinyObjects;
use onceward_tests::{fails, on_sites};

on_sites!([component, native, minio, seaweedfs]:
    an_empty_stream_is_persisted_and_published,
    any_handle_resumes_its_own_prefix,
    recovery_can_be_repeated_in_any_order,
    a_commit_can_be_repeated,
    a_finished_stream_is_not_resumed,
    a_bad_handle_is_invalid_and_touches_nothing,
    a_stale_writer_that_loses_is_told,
    a_stale_writer_that_wins_leaves_its_successors_bytes,
    racing_commits_publish_one_file,
    the_same_checksum_is_not_the_same_bytes,
    cp_tells_images_with_one_checksum_apart,
    a_replayed_overwrite_spares_a_newer_file,
    an_old_target_does_not_vouch_for_a_lost_overwrite,
    a_taken_file_whose_receipt_is_gone_too_is_indeterminate,
    damage_under_a_live_writer_is_never_published,
    deferred_checksums_are_checked_at_the_seal,
    recovery_can_keep_a_shorter_prefix,
    staging_can_lie_elsewhere,
    odd_names_work_and_impossible_ones_are_refused,
    gc_deletes_only_what_is_ours_and_dead,
);

fn an_empty_stream_is_persisted_and_published(site: &Site) {
    let mut stream = site.stream("persisted", b"");
    let handle = stream.persist().unwrap();
    assert_eq!((handle.length(), &stream.persist().unwrap()), (0, &handle));
    drop(stream);
    assert_eq!(site.resumed(&handle, b"").commit().unwrap(), Outcome::Published);
    assert_eq!(site.stream("direct", b"").commit().unwrap(), Outcome::Published);
    site.assert_holds("persisted", b"");
    site.assert_holds("direct", b"");
    site.assert_only_with_receipts(&["direct", "persisted"]);
}

/// Four handles at lengths that lie within, on and across chunks, then more bytes and a crash.
fn four_handles(site: &Site, target: &str) -> (Vec<u8>, Vec<Handle>) {
    let (bytes, mut stream) = (data::bytes(1, 11 * MIB), site.stream(target, b""));
    let persist_at = |length: usize| {
        stream.append(&bytes[stream.position() as usize..length]).unwrap();
        stream.persist().unwrap()
    };
    let handles = [0, 1000, 5 * MIB, 6 * MIB].map(persist_at).into();
    stream.append(&bytes[6 * MIB..]).unwrap();
    (bytes, handles)
}

fn any_handle_resumes_its_own_prefix(site: &Site) {
    for index in 0..4 {
        let target = format!("file{index}");
        let (bytes, handles) = four_handles(site, &target);
        let handle = Handle::from_bytes(&handles[index].to_bytes()).unwrap();
        site.resumed(&handle, b"other bytes").commit().unwrap();
        site.assert_holds(&target, &[&bytes[..handle.length() as usize], b"other bytes"].concat());
    }
}

fn recovery_can_be_repeated_in_any_order(site: &Site) {
    let (bytes, handles) = four_handles(site, "file");
    let before: Vec<_> = site.names().into_iter().map(|name| (site.read(&name), name)).collect();
    for index in [1, 1, 3, 1] {
        site.resumed(&handles[index], b"abandoned").persist().unwrap();
    }
    assert!(
        before.iter().all(|(bytes, name)| site.read(name) == *bytes),
        "recovery changed a stored byte"
    );
    site.resumed(&handles[3], b"!").commit().unwrap();
    site.assert_holds("file", &[&bytes[..6 * MIB], b"!"].concat());
    site.assert_only_with_receipts(&["file"]);
}

fn a_commit_can_be_repeated(site: &Site) {
    let bytes = data::bytes(2, 6 * MIB);
    for handle in [site.sealed("sealed", &bytes), site.persisted("persisted", &bytes)] {
        assert_eq!(site.read(handle.target()), None);
        assert_eq!(site.once.commit(&handle).unwrap(), Outcome::Published);
        assert_eq!(site.once.commit(&handle).unwrap(), Outcome::AlreadyPublished);
        site.assert_holds(handle.target(), &bytes);
    }
    assert_eq!(site.stream("sealed", &bytes).commit().unwrap(), Outcome::AlreadyPublished);
    site.assert_only_with_receipts(&["persisted", "sealed"]);
}

fn a_finished_stream_is_not_resumed(site: &Site) {
    for bytes in [&b"bytes"[..], b""] {
        let mut stream = site.stream(&format!("file{}", bytes.len()), bytes);
        let (persisted, sealed) = (stream.persist().unwrap(), stream.seal().unwrap());
        fails(site.once.recover(sealed.handle(), &Options::new()), Code::Sealed);
        sealed.commit().unwrap();
        fails(site.once.recover(&persisted, &Options::new()), Code::Published);
    }
    site.assert_only_with_receipts(&["file0", "file5"]);
}

fn a_bad_handle_is_invalid_and_touches_nothing(site: &Site) {
    let good = site.persisted("aa/file", b"bytes").to_bytes();
    for bit in 0..good.len() * 8 {
        let mut flipped = good.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(Handle::from_bytes(&flipped).unwrap_err().kind(), Kind::Invalid);
    }
    for length in 0..good.len() {
        assert_eq!(
            fails(Handle::from_bytes(&good[..length]), Code::HandleCut).found(),
            Some(length as u64)
        );
    }
    fails(Handle::from_bytes(&data::replace(&good, b"file", b"fine")), Code::HandleCorrupt);
    fails(Handle::from_bytes(b"some other file"), Code::HandleForeign);
    let later = data::reseal(data::replace(&good, b"OWHD\x01", b"OWHD\x04"));
    assert_eq!(fails(Handle::from_bytes(&later), Code::LaterVersion).found(), Some(4));
    for escape in [b"../file", b"/a/file", b"a/../fe"] {
        fails(
            Handle::from_bytes(&data::reseal(data::replace(&good, b"aa/file", escape))),
            Code::BadName,
        );
    }
    let other = if site.is_disk() {
        Onceward::with_runtime(TinyObjects::new(8, 100), &site.runtime)
    } else {
        Site::component().once
    };
    let (foreign, before) =
        (other.open("aa/file", &Options::new()).unwrap().persist().unwrap(), site.names());
    fails(site.once.recover(&foreign, &Options::new()), Code::WrongStore);
    fails(site.once.commit(&foreign), Code::WrongStore);
    fails(site.once.discard(&foreign), Code::WrongStore);
    assert_eq!(site.names(), before);
}

fn a_stale_writer_that_loses_is_told(site: &Site) {
    let mut stale = site.stream("file", b"shared ");
    let mut successor = site.resumed(&stale.persist().unwrap(), b"new");
    stale.append(b"old").unwrap();
    stale.persist().unwrap();
    successor.append(b" bytes").unwrap();
    successor.commit().unwrap();
    stale.append(&data::bytes(3, MIB)).unwrap();
    fails(stale.commit(), Code::TargetDiffers);
    site.assert_holds("file", b"shared new bytes");
}

fn a_stale_writer_that_wins_leaves_its_successors_bytes(site: &Site) {
    let mut stale = site.stream("file", b"shared ");
    let mut successor = site.resumed(&stale.persist().unwrap(), b"new");
    successor.persist().unwrap();
    stale.append(b"old").unwrap();
    stale.commit().unwrap();
    fails(successor.commit(), Code::TargetDiffers);
    site.assert_holds("file", b"shared old");
    assert!(site.staged().iter().any(|name| site.read(name).unwrap().ends_with(b"new")));
}

fn racing_commits_publish_one_file(site: &Site) {
    for size in [100, 6 * MIB] {
        let target = format!("file{size}");
        let handles: Vec<_> =
            (0..4).map(|seed| site.sealed(&target, &data::bytes(seed, size))).collect();
        let results: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> =
                handles.iter().map(|handle| scope.spawn(|| site.once.commit(handle))).collect();
            racers
                .into_iter()
                .map(|racer| racer.join().unwrap().map_err(|error| error.code()))
                .collect()
        });
        let winner = results.iter().position(|result| *result == Ok(Outcome::Published)).unwrap();
        assert_eq!(
            results.iter().filter(|result| **result == Err(Code::TargetDiffers)).count(),
            3,
            "{results:?}"
        );
        site.assert_holds(&target, &data::bytes(winner as u64, size));
        site.once.verify_handle(&handles[(winner + 1) % 4]).unwrap();
    }
}

fn the_same_checksum_is_not_the_same_bytes(site: &Site) {
    for size in [100, 6 * MIB] {
        let (ours, theirs) = (data::image(1, size), data::image(2, size));
        assert_eq!(crc32fast::hash(&ours), crc32fast::hash(&theirs));
        site.write("image", &theirs);
        fails(site.once.commit(&site.sealed("image", &ours)), Code::TargetDiffers);
        fails(site.stream("image", &ours).commit(), Code::TargetDiffers);
        site.assert_holds("image", &theirs);
    }
}

fn cp_tells_images_with_one_checksum_apart(site: &Site) {
    let (first, second) = (data::image(1, 10 * MIB), data::image(2, 10 * MIB));
    let cp = || site.cli(&["cp", "source", &site.url("image")]).run();
    site.source("source", &first);
    cp().exits(0);
    site.source("source", &second);
    cp().exits(6).says("target-differs");
    site.assert_holds("image", &first);
}

fn a_replayed_overwrite_spares_a_newer_file(site: &Site) {
    let overwriting = |bytes: &[u8]| {
        let mut stream = site.once.open("file", &Options::new().overwrite(true)).unwrap();
        stream.append(bytes).unwrap();
        stream.seal().unwrap()
    };
    for size in [100, 6 * MIB] {
        site.write("file", b"first");
        let (replayed, late) =
            (overwriting(&data::bytes(1, size)), overwriting(&data::bytes(2, size)));
        assert_eq!(replayed.commit().unwrap(), Outcome::Published);
        site.assert_holds("file", &data::bytes(1, size));
        assert_eq!(replayed.commit().unwrap(), Outcome::AlreadyPublished);
        site.write("file", b"newer");
        fails(replayed.commit(), Code::TargetChanged);
        fails(late.commit(), Code::TargetChanged);
        site.assert_holds("file", b"newer");
    }
}

fn an_old_target_does_not_vouch_for_a_lost_overwrite(site: &Site) {
    site.write("image", &data::image(1, 100));
    for (bytes, code) in [(data::image(2, 100), Code::Gone), (data::bytes(2, 100), Code::Missing)] {
        let mut stream = site.once.open("image", &Options::new().overwrite(true)).unwrap();
        stream.append(&bytes).unwrap();
        let handle = stream.persist().unwrap();
        site.remove(&site.staged()[0]);
        fails(site.once.recover(&handle, &Options::new()), Code::Missing);
        fails(site.once.commit(&handle), code);
    }
}

fn a_taken_file_whose_receipt_is_gone_too_is_indeterminate(site: &Site) {
    for bytes in [&b"bytes"[..], b""] {
        let handle = site.sealed("file", bytes);
        site.once.commit(&handle).unwrap();
        site.remove("file");
        site.remove(&site.names_ending(".receipt")[0]);
        assert_eq!(fails(site.once.commit(&handle), Code::Gone).kind(), Kind::Indeterminate);
        site.assert_only(&[]);
    }
}

fn damage_under_a_live_writer_is_never_published(site: &Site) {
    let mut stream = site.stream("file", &data::bytes(1, 6 * MIB));
    stream.persist().unwrap();
    site.edit(&site.staged()[0], |bytes| bytes[77] ^= 1);
    stream.append(b"more").unwrap();
    fails(stream.commit(), Code::WrongChecksum);
    assert_eq!(site.read("file"), None);
}

fn deferred_checksums_are_checked_at_the_seal(site: &Site) {
    let handle = site.persisted("file", &data::bytes(1, 6 * MIB));
    site.edit(&site.staged()[0], |bytes| bytes[77] ^= 1);
    let deferred = || site.once.recover(&handle, &Options::new().defer_checksums(true)).unwrap();
    fails(deferred().seal(), Code::WrongChecksum);
    fails(deferred().commit(), Code::WrongChecksum);
    assert_eq!(site.read("file"), None);
}

fn recovery_can_keep_a_shorter_prefix(site: &Site) {
    let bytes = data::bytes(1, 6 * MIB);
    for keep in [0, 3, 5 * MIB, 5 * MIB + 3] {
        let handle = site.persisted(&format!("file{keep}"), &bytes);
        fails(
            site.once.recover(&handle, &Options::new().resume_at(handle.length() + 1)),
            Code::BeyondDurable,
        );
        let mut stream =
            site.once.recover(&handle, &Options::new().resume_at(keep as u64)).unwrap();
        stream.append(b"end").unwrap();
        stream.commit().unwrap();
        site.assert_holds(handle.target(), &[&bytes[..keep], b"end"].concat());
    }
}

fn staging_can_lie_elsewhere(site: &Site) {
    let (target, staging) = (site.url("out/file"), site.url("work"));
    site.cli(&["write", &target, "--staging", &staging, "--expect-size", "9"])
        .feed(b"first")
        .exits(2);
    assert!(site.names().iter().all(|name| name.starts_with("work/")));
    assert_eq!(
        site.cli(&["status", &target, "--staging", &staging, "--json"]).run().json()["durable_bytes"],
        5
    );
    site.cli(&["write", &target, "--staging", &staging, "--resume-at", "5"]).feed(b" end").exits(0);
    site.cli(&["write", &site.url("other/file"), "--staging", &staging, "--expect-size", "9"])
        .feed(b"other")
        .exits(2);
    site.names_ending(".resume").iter().for_each(|name| site.remove(name));
    let gc = |location| {
        site.cli(&["gc", &site.url(location), "--staging", &staging, "--older-than", "0s"])
            .run()
            .exits(0)
    };
    gc("out").says("freed 0 bytes");
    gc("work").says("freed 5 bytes");
    site.assert_holds("out/file", b"first end");
    site.assert_only_with_receipts(&["out/file"]);
    site.cli(&["write", &target, "--staging", "s3://another/work"])
        .run()
        .exits(2)
        .says("same filesystem or bucket");
}

fn odd_names_work_and_impossible_ones_are_refused(site: &Site) {
    let long = "é".repeat(127) + "x";
    for name in [
        "a b",
        "line\nbreak",
        "日本語",
        "plus+per%20cent#?&=",
        "-dash",
        "back\\slash",
        "d ir+%/f",
        &long,
    ] {
        site.once.commit(&site.persisted(name, &data::bytes(1, 5 * MIB + 1))).unwrap();
        site.assert_holds(name, &data::bytes(1, 5 * MIB + 1));
    }
    assert_eq!(site.staged(), Vec::<String>::new());
    for name in ["", "/abs", "a//b", "../up", "a/./b", "end/", "nul\0", ".onceward/x"] {
        fails(site.once.open(name, &Options::new()), Code::BadName);
    }
    let too_long = "x".repeat(if site.is_disk() { 256 } else { 1025 });
    assert!(
        fails(site.once.open(&too_long, &Options::new()), Code::Rejected)
            .object()
            .ends_with(&too_long)
    );
}

fn gc_deletes_only_what_is_ours_and_dead(site: &Site) {
    let (abandoned, kept) = (site.persisted("a/old", b"12345"), site.persisted("b/other", b"123"));
    site.write("a/.onceward/default.txt", b"foreign");
    let gc = |cutoff: Option<u64>, dry_run| {
        let mut query = Query::new("a");
        (query.abandoned_before, query.dry_run) = (cutoff, dry_run);
        let report = site.once.gc(&query).unwrap();
        assert_eq!((report.objects.len(), report.failures.len()), (2, 0));
        (report.dead_bytes, report.freed_bytes)
    };
    assert_eq!(
        [gc(None, false), gc(Some(1000), false), gc(Some(u64::MAX), true)],
        [(0, 0), (0, 0), (5, 0)]
    );
    site.once.verify_handle(&abandoned).unwrap();
    assert_eq!(gc(Some(u64::MAX), false), (5, 5));
    site.once.commit(&kept).unwrap();
    site.assert_only_with_receipts(&["a/.onceward/default.txt", "b/other"]);
}
