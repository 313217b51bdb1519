//! What `verify` says of each stream's bytes and each blob, also in a copy of a bucket.

use crate::scene::{remove, set};
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::Code;
use onceward_core::checkpoint::{Job, JobOptions};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::report::RangeState::{self, Damaged, Ignored, Missing, Verified};
use onceward_core::report::Verification;
use onceward_core::stream::{self, Options, Stream};
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;

fn verify(handle: Option<&Handle>) -> Verification {
    let mut query = Query::new("");
    (query.details, query.handle) = (true, handle.cloned());
    inspect::verify(STORE, &query).unwrap()
}

fn ranges(handle: &Handle) -> Vec<(u64, u64, RangeState)> {
    let stream = verify(Some(handle)).streams.pop().unwrap();
    assert!(stream.ranges.iter().all(|range| range.object.is_some() == (range.state == Damaged)));
    stream.ranges.iter().map(|range| (range.start, range.end, range.state)).collect()
}

/// Moves all objects to a new disk, below `copy`.
pub fn download() {
    let objects =
        Vec::from_iter(names_ending("").into_iter().filter_map(|name| Some((get(&name)?, name))));
    start_on(true);
    objects.iter().for_each(|(bytes, name)| set(&format!("copy/{name}"), bytes));
}

#[test]
fn segments_show_as_verified_damaged_missing_or_ignored() {
    start_on(true);
    let mut stream = Stream::open(STORE, "file", &Options::new(), seed()).unwrap();
    let first = stream.write(&[1; 10]).and_then(|()| stream.persist().cloned()).unwrap();
    stream.write(&[2; 3]).unwrap();
    let mut stream = Stream::recover(STORE, first, &Options::new(), seed(), &mut [0; 8]).unwrap();
    let handle = stream.write(&[3; 20]).and_then(|()| stream.persist().cloned()).unwrap();
    assert_eq!(ranges(&handle), [(0, 10, Verified), (10, 13, Ignored), (10, 30, Verified)]);
    let segments = names_ending(".segment");
    set(&segments[1], &[3; 5]);
    set(&segments[0], &[9; 10]);
    assert_eq!(ranges(&handle), [(0, 10, Damaged), (10, 15, Damaged), (15, 30, Missing)]);
    remove(&segments[0]);
    assert_eq!(ranges(&handle)[0], (0, 10, Missing));
}

#[test]
fn pieces_show_the_same_in_a_bucket_and_in_its_copy() {
    for is_copied in [false, true] {
        start_on(false);
        let mut stream = Stream::open(STORE, "a/file", &Options::new(), seed()).unwrap();
        let handle = stream.write(&[1; 5000]).and_then(|()| stream.persist().cloned()).unwrap();
        stream.write(&[2; 8]).and_then(|()| stream.persist().map(drop)).unwrap();
        if is_copied {
            download();
            fails(stream::commit(STORE, &handle, seed(), &mut [0; 8]), Code::WrongStore);
            fails(
                Stream::recover(STORE, handle.clone(), &Options::new(), seed(), &mut [0; 8]),
                Code::WrongStore,
            );
        }
        assert_eq!(ranges(&handle), [(0, 5000, Verified), (5000, 5008, Ignored)]);
        let report = verify(Some(&handle));
        assert_eq!(
            (report.streams_checked, report.streams_unchecked, report.sound_bytes),
            (1, 0, 5000)
        );
        assert_eq!(verify(None).streams_unchecked, 1);
        let pieces = names_ending(".piece");
        remove(&pieces[1]);
        set(&pieces[2], &[9; 1024]);
        set(&pieces[3], &[1; 1000]);
        let expected = [
            (0, 1024, Verified),
            (1024, 2048, Missing),
            (2048, 3072, Damaged),
            (3072, 4096, Damaged),
            (4096, 5000, Verified),
        ];
        assert_eq!(ranges(&handle)[..5], expected);
        assert_eq!(verify(Some(&handle)).findings[0].code, "missing");
    }
}

#[test]
fn an_upload_is_not_checked_in_a_copy_and_a_published_stream_has_no_ranges() {
    start_on(false);
    let mut stream =
        Stream::open(STORE, "file", &Options::new().direct(true).record(b""), seed()).unwrap();
    stream.write(&[1; 1024]).and_then(|()| stream.persist().map(drop)).unwrap();
    assert_eq!(
        (verify(None).streams_checked, &*verify(None).streams[0].handle.layout),
        (1, "direct")
    );
    download();
    assert_eq!((verify(None).findings.len(), verify(None).streams_unchecked), (0, 1));
    let mut stream = Stream::open(STORE, "file", &Options::new(), seed()).unwrap();
    stream.write(b"bytes").and_then(|()| stream.commit(&mut [0; 8])).unwrap();
    assert_eq!((ranges(stream.handle()), verify(Some(stream.handle())).findings), (vec![], vec![]));
    remove("file");
    // Nothing tells it from a handle of another folder, which is not damaged.
    let report = verify(Some(stream.handle()));
    assert_eq!((&*report.findings[0].code, report.streams), ("not-found", vec![]));
}

#[test]
fn a_store_lists_its_blobs_and_streams_and_says_whether_it_resumes() {
    on_both(|| {
        let mut job = Job::take_over(STORE, "state", &JobOptions::new(), seed()).unwrap().0;
        assert!(verify(None).stores[0].resumable);
        let options = Options::new().ticket(&job.admit(None).unwrap()).unwrap();
        let mut stream = Stream::open(STORE, "file", &options, seed()).unwrap();
        let [first, second] = ["one", "two"].map(|name| {
            stream.write(name.as_bytes()).and_then(|()| job.begin()).unwrap();
            job.share_blob("one")
                .and_then(|_| job.begin_blob(name))
                .and_then(|()| job.write_blob(b"blob"))
                .unwrap();
            job.add_stream(stream.persist().unwrap()).and_then(|()| job.save()).unwrap().id
        });
        let plain = inspect::verify(STORE, &Query::new("")).unwrap();
        assert!(plain.streams.is_empty() && plain.stores[0].blobs.is_empty());
        assert_eq!((plain.streams_checked, plain.sound_bytes), (1, 14));
        download();
        let report = verify(Some(stream.handle()));
        assert_eq!((report.findings.len(), report.streams_checked), (0, 2));
        let [latest, given] = &report.streams[..] else { panic!() };
        assert_eq!(
            (latest.checkpoint, latest.sound, latest.handle.length),
            (Some(second), true, 6)
        );
        assert_eq!((given.checkpoint, &*given.handle.staging), (None, "copy/state/staged"));
        set(&report.stores[0].blobs[1].object, b"torn");
        let store = verify(None).stores.remove(0);
        let blobs = store
            .blobs
            .into_iter()
            .map(|blob| (blob.name.unwrap(), blob.bytes, blob.sound, blob.checkpoints));
        assert_eq!(
            Vec::from_iter(blobs),
            [("one".into(), 4, true, vec![second, first]), ("two".into(), 4, false, vec![second])]
        );
        assert_eq!((store.resumable, store.newest_sound), (false, Some(first)));
    });
}
