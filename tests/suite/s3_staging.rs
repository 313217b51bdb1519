//! Staged objects and uploads on real servers: damage, repair, limits and cost.

use aws_sdk_s3::primitives::ByteStream;
use onceward::report::Query;
use onceward::{Code, Options, Outcome};
use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::proxy::{Action, Request};
use onceward_tests::servers::{VERSIONED_BUCKET, block_on};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites, wait_until};

on_sites!([minio, seaweedfs]:
    a_replaced_or_deleted_piece_is_damage,
    a_versioned_bucket_repairs_pieces,
    a_versioned_bucket_does_not_publish_twice,
    a_piece_replaced_during_the_commit_is_not_published,
    an_expired_upload_does_not_touch_a_durable_stream,
    a_direct_upload_resumes_from_whole_parts,
    a_lost_or_spoilt_direct_upload_is_a_typed_error,
    the_loser_of_a_direct_upload_is_told,
    an_archived_piece_is_refused,
    a_stream_outgrows_the_part_limit,
    listings_are_read_past_their_first_page,
    gc_aborts_our_uploads_and_no_others,
    cleanup_does_not_race_itself_for_an_upload,
    an_upload_that_a_rival_aborts_late_does_not_pass_for_published,
);

pub fn abort_uploads(site: &Site) {
    let bucket = site.bucket();
    for (key, id) in site.open_uploads() {
        block_on(
            bucket
                .client
                .abort_multipart_upload()
                .bucket(&bucket.name)
                .key(key)
                .upload_id(id)
                .send(),
        )
        .unwrap();
    }
}

fn a_replaced_or_deleted_piece_is_damage(site: &Site) {
    let bytes = data::bytes(1, 6 * MIB);
    let handle = site.persisted("file", &bytes);
    for piece in site.staged() {
        let sound = site.read(&piece).unwrap();
        for (other, code) in [
            (&sound[..100], Code::WrongLength),
            (&data::bytes(2, sound.len()), Code::WrongChecksum),
        ] {
            site.write(&piece, other);
            let error = fails(site.once.recover(&handle, &Options::new()), code);
            assert_eq!(
                (error.object(), error.expected() == error.found()),
                (&*site.url(&piece), false)
            );
            assert!(error.to_string().contains("restore the object, go back to an older handle"));
            fails(site.once.commit(&handle), code);
        }
        site.remove(&piece);
        let error = fails(site.once.commit(&handle), Code::Missing);
        assert!(site.url(&piece).starts_with(error.object().trim_end_matches('*')));
        site.write(&piece, &sound);
    }
    site.once.commit(&handle).unwrap();
    site.assert_holds("file", &bytes);
}

fn a_versioned_bucket_repairs_pieces(site: &Site) {
    let (site, bytes) =
        (Site::on(site.bucket().server, VERSIONED_BUCKET), data::bytes(1, 11 * MIB));
    let handle = site.persisted("file", &bytes);
    let [first, second, tail] = &site.staged()[..] else { panic!("expected three pieces") };
    site.write(first, &data::bytes(2, 5 * MIB));
    site.write(first, &data::bytes(3, 5 * MIB));
    site.remove(second);
    site.write(tail, b"cut");
    site.resumed(&handle, b"!").commit().unwrap();
    site.assert_holds("file", &[&bytes[..], b"!"].concat());
    let only = site.sealed("only", b"bytes");
    site.remove(&site.staged()[0]);
    assert_eq!(site.once.commit(&only).unwrap(), Outcome::Published);
}

fn a_versioned_bucket_does_not_publish_twice(site: &Site) {
    let site = Site::on(site.bucket().server, VERSIONED_BUCKET);
    let handle = site.persisted("file", b"bytes");
    site.once.commit(&handle).unwrap();
    fails(site.once.recover(&handle, &Options::new()), Code::Published);
    site.remove("file");
    assert_eq!(site.once.commit(&handle).unwrap(), Outcome::AlreadyPublished);
    // The bucket's history still has the receipt.
    site.remove(&site.names_ending(".receipt")[0]);
    fails(site.once.commit(&handle), Code::Published);

    site.write("reverted", b"old");
    let mut stream = site.once.open("reverted", &Options::new().overwrite(true)).unwrap();
    stream.append(b"newer").unwrap();
    let sealed = stream.seal().unwrap();
    sealed.commit().unwrap();
    site.write("reverted", b"old");
    assert_eq!(sealed.commit().unwrap(), Outcome::AlreadyPublished);
    site.remove(&site.names_ending(".receipt")[0]);
    fails(sealed.commit(), Code::Published);
    site.assert_holds("reverted", b"old");
}

fn a_piece_replaced_during_the_commit_is_not_published(site: &Site) {
    let (handle, bucket) = (site.sealed("file", &data::bytes(1, 6 * MIB)), site.bucket());
    let replace = bucket.client.put_object().bucket(&bucket.name).key(site.key(&site.staged()[0]));
    let mut replace = Some(replace.body(ByteStream::from(data::bytes(2, 5 * MIB))));
    site.proxy().set(move |request| {
        replace.take_if(|_| request.is_begin()).map(|put| block_on(put.send()).unwrap());
        Action::Pass
    });
    fails(site.once.commit(&handle), Code::WrongChecksum);
    assert_eq!((site.read("file"), site.open_uploads()), (None, vec![]));
}

fn an_expired_upload_does_not_touch_a_durable_stream(site: &Site) {
    let bytes = data::bytes(1, 6 * MIB);
    let handle = site.persisted("file", &bytes);
    assert_eq!(site.open_uploads(), []);
    site.proxy().spoil(1, Action::Answer(404, "NoSuchUpload"), |request| request.is_complete());
    assert_eq!(site.once.commit(&handle).unwrap(), Outcome::Published);
    site.assert_holds("file", &bytes);
    site.assert_only_with_receipts(&["file"]);
}

fn direct(site: &Site, target: &str, bytes: &[u8]) -> onceward::Stream {
    let mut stream = site.once.open(target, &Options::new().direct(true).record(b"note")).unwrap();
    stream.append(bytes).unwrap();
    stream
}

fn a_direct_upload_resumes_from_whole_parts(site: &Site) {
    let bytes = data::bytes(1, 16 * MIB);
    let mut stream = direct(site, "file", &bytes[..7 * MIB]);
    let handle = stream.persist().unwrap();
    assert_eq!((handle.length(), site.staged().len()), (5 * MIB as u64, 0));
    stream.append(&bytes[7 * MIB..]).unwrap();
    stream.persist().unwrap();
    let sealed = site.resumed(&handle, &bytes[5 * MIB..]).seal().unwrap();
    assert_eq!(
        [sealed.commit().unwrap(), sealed.commit().unwrap()],
        [Outcome::Published, Outcome::AlreadyPublished]
    );
    direct(site, "empty", b"").commit().unwrap();
    site.assert_holds("file", &bytes);
    site.assert_only_with_receipts(&["empty", "file"]);
}

fn a_lost_or_spoilt_direct_upload_is_a_typed_error(site: &Site) {
    let mut stale = direct(site, "spoilt", &data::bytes(1, 5 * MIB));
    let sealed = site.resumed(&stale.persist().unwrap(), &data::bytes(2, 6 * MIB)).seal().unwrap();
    stale.append(&data::bytes(3, 5 * MIB)).unwrap();
    let handle = stale.persist().unwrap();
    fails(sealed.commit(), Code::UploadLost);
    abort_uploads(site);
    fails(site.once.recover(&handle, &Options::new()), Code::UploadLost);
    fails(stale.append(&data::bytes(3, 5 * MIB)).and_then(|()| stale.persist()), Code::UploadLost);
    assert_eq!(site.read("spoilt"), None);
}

fn the_loser_of_a_direct_upload_is_told(site: &Site) {
    let mut loser = direct(site, "file", &data::bytes(1, 5 * MIB));
    let mut winner = site.resumed(&loser.persist().unwrap(), b"");
    loser.append(b"loser").unwrap();
    let loser = loser.seal().unwrap();
    winner.append(b"other").unwrap();
    // A server that lists both versions of the part leaves neither to be completed.
    let expected = winner.commit().map_or(Code::UploadLost, |_| Code::TargetDiffers);
    fails(loser.commit(), expected);
}

fn an_archived_piece_is_refused(site: &Site) {
    let handle = site.persisted("file", b"bytes");
    site.proxy().spoil(1, Action::Answer(403, "InvalidObjectState"), |request| {
        request.method == "GET" && request.path.ends_with(".piece")
    });
    assert!(
        fails(site.once.recover(&handle, &Options::new()), Code::StoreFailed)
            .cause()
            .contains("archived")
    );
    site.resumed(&handle, b"").commit().unwrap();
}

#[test]
fn small_persists_cost_one_request_each() {
    count_small_persists(&Site::minio());
}

#[test]
#[ignore = "slow: docs/performance.md has its command"]
fn small_persists_cost_one_request_each_on_seaweedfs() {
    count_small_persists(&Site::seaweedfs());
}

fn count_small_persists(site: &Site) {
    const PERSISTS: usize = 8192;
    let (bytes, options) = (data::bytes(1, PERSISTS * 1024), Options::new().record(b""));
    let connect = || site.with_options(|options| options.limits = Default::default());
    let (mut stream, mut recovery) = (connect().open("file", &options).unwrap(), 0..0);
    for (number, record) in (1..).zip(bytes.chunks(1024)) {
        stream.append(record).unwrap();
        let handle = stream.persist().unwrap();
        // One persist short of a whole chunk is the worst moment to recover from.
        if number == PERSISTS - 1 {
            let (once, before) = (connect(), site.proxy().seen().len());
            assert_eq!(
                onceward_core::stream::resumable(&**once.store(), "file", "").unwrap()[0].handle,
                handle
            );
            once.recover(&handle, &options).unwrap();
            recovery = before..site.proxy().seen().len();
        }
    }
    let mut persisting = site.proxy().seen();
    let recovering = persisting.drain(recovery).count();
    let (requests, uploaded) =
        (persisting.len(), persisting.iter().map(|request| request.body_bytes).sum::<usize>());
    println!(
        "{requests} requests, {:.2} times the payload, {recovering} requests to recover",
        uploaded as f64 / bytes.len() as f64
    );
    assert!(
        requests < PERSISTS + PERSISTS / 20 && uploaded <= 4 * bytes.len() && recovering <= 256
    );
    stream.commit().unwrap();
    site.assert_holds("file", &bytes);
}

fn a_stream_outgrows_the_part_limit(site: &Site) {
    let (once, bytes) =
        (site.with_options(|options| options.limits.max_parts = 8), data::bytes(1, 47 * MIB));
    let mut stream = once.open("file", &Options::new()).unwrap();
    stream.append(&bytes[..27 * MIB]).unwrap();
    let early = stream.persist().unwrap();
    let mut stream = once.recover(&early, &Options::new()).unwrap();
    stream.append(&bytes[27 * MIB..]).unwrap();
    let sealed = stream.seal().unwrap();
    once.verify_handle(&early).unwrap();
    sealed.commit().unwrap();
    // One more part is the canary's.
    assert_eq!(
        site.proxy().count(|request| request.is_part() && request.path.ends_with("/file")),
        8 + 1
    );
    site.assert_holds("file", &bytes);
    site.assert_only_with_receipts(&["file"]);
}

fn listings_are_read_past_their_first_page(site: &Site) {
    let directory = "odd +%20#é/.onceward";
    let mut names: Vec<_> = (0..1010).map(|number| format!("{directory}/!{number} +%#é")).collect();
    std::thread::scope(|scope| {
        names.chunks(300).for_each(|names| {
            drop(scope.spawn(move || names.iter().for_each(|name| site.write(name, b""))))
        })
    });
    site.persisted("odd +%20#é/file", b"bytes");
    let mut query = Query::new("");
    query.abandoned_before = Some(u64::MAX);
    let report = site.once.gc(&query).unwrap();
    names.sort();
    assert_eq!(
        report
            .objects
            .iter()
            .filter(|entry| !entry.deleted)
            .map(|entry| entry.object.clone())
            .collect::<Vec<_>>(),
        names
    );
    assert_eq!(report.freed_bytes, 5);

    let objects = site.once.store().as_multipart().unwrap();
    let upload =
        onceward::store::Upload { name: "parts".into(), id: objects.begin("parts", None).unwrap() };
    for batch in (1..=1010).collect::<Vec<_>>().chunks(8) {
        let payload = onceward::store::Payload { bytes: b"x", crc32: crc32fast::hash(b"x") };
        let sent: Vec<_> =
            batch.iter().map(|number| objects.send_part(&upload, *number, payload)).collect();
        sent.into_iter().for_each(|part| drop(part().unwrap()));
    }
    assert_eq!(objects.parts(&upload).unwrap().len(), 1010);
}

fn gc_aborts_our_uploads_and_no_others(site: &Site) {
    let bucket = site.bucket();
    let foreign = block_on(
        bucket.client.create_multipart_upload().bucket(&bucket.name).key(site.key("file")).send(),
    )
    .unwrap()
    .upload_id
    .unwrap();
    let part = bucket
        .client
        .upload_part()
        .bucket(&bucket.name)
        .key(site.key("file"))
        .upload_id(&foreign)
        .part_number(1);
    block_on(part.body(vec![1].into()).send()).unwrap();
    site.proxy().spoil(1, Action::LoseReply, |request| {
        request.is_begin() && request.path.ends_with("/file")
    });
    direct(site, "file", &data::bytes(1, 5 * MIB)).persist().unwrap();
    site.cli(&["gc", &site.url("")]).run().exits(0);
    assert_eq!(site.open_uploads().len(), 3);
    site.cli(&["gc", &site.url(""), "--older-than", "0s"]).run().exits(0);
    assert_eq!((site.names(), site.open_uploads()), (vec![], vec![(site.key("file"), foreign)]));

    let (first, _second) = (direct(site, "shared", b""), direct(site, "shared", b""));
    first.discard().unwrap();
    assert_eq!(site.open_uploads().len(), 2);
}

/// MinIO keeps an upload for good if a part, such as an abort notice, meets its abort.
fn cleanup_does_not_race_itself_for_an_upload(site: &Site) {
    let handle = site.sealed("file", b"rows");
    let once = site.with_options(|options| options.retry_for = Some(std::time::Duration::ZERO));
    // Each try leaves an upload whose id is lost, and a marker that leads to all of them.
    site.proxy().spoil(3, Action::LoseReply, |request| {
        request.is_begin() && request.path.ends_with("/file")
    });
    for _ in 0..3 {
        once.commit(&handle).unwrap_err();
    }
    assert_eq!((site.names_ending(".upload").len(), site.open_uploads().len()), (3, 3));

    site.once.discard(&handle).unwrap();
    let is_notice = |request: &Request| request.parameter("partNumber") == Some("10000");
    assert_eq!((site.proxy().count(is_notice), site.open_uploads()), (3, vec![]));
}

fn an_upload_that_a_rival_aborts_late_does_not_pass_for_published(site: &Site) {
    let proxy = site.proxy();
    let bucket = site.bucket();
    let key = &site.key("file");
    let id_of_last = |matches: fn(&Request) -> bool| {
        let request = proxy.seen().into_iter().rfind(matches).unwrap();
        let id = percent_encoding::percent_decode_str(request.parameter("uploadId").unwrap());
        id.decode_utf8_lossy().into_owned()
    };
    // The rival loses the id of an upload, so its cleanup looks for empty ones.
    proxy.spoil(1, Action::LoseReply, |request| {
        request.is_begin() && request.path.ends_with("/file")
    });
    let rival = direct(site, "file", b"");
    let ours = site.sealed("file", b"ours");

    proxy.spoil(2, Action::Hold, Request::is_part);
    std::thread::scope(|scope| {
        let commit = scope.spawn(|| site.once.commit(&ours));
        wait_until("both uploads are begun", || proxy.held() == 2);
        let carrier = id_of_last(|request| request.is_part() && request.body_bytes == 4);

        // The rival's aborts are kept from the server, and one is carried out at the worst moment.
        proxy.spoil(usize::MAX, Action::Answer(404, "NoSuchUpload"), |request| {
            request.method == "DELETE" && request.parameter("uploadId").is_some()
        });
        rival.discard().unwrap();
        proxy.spoil(1, Action::Hold, Request::publishes);
        proxy.release(2);
        wait_until("it publishes", || proxy.held() == 3);
        let abort = bucket.client.abort_multipart_upload().bucket(&bucket.name).key(key);
        let _ = block_on(abort.upload_id(carrier).send());

        // An abort notice may come late too, and must add nothing to the file.
        let notice = bucket.client.upload_part().bucket(&bucket.name).key(key).part_number(10_000);
        block_on(notice.upload_id(id_of_last(Request::publishes)).send()).unwrap();
        proxy.release(3);
        assert_eq!(commit.join().unwrap().unwrap(), Outcome::Published);
    });
    site.assert_holds("file", b"ours");
}
