//! Many streams in one directory.

use onceward::report::Query;
use onceward::sink::SinkOptions;
use onceward::store::{Append, Store, StoreResult, Visit};
use onceward::{Code, Handle, LocalStore, Onceward, Options, Outcome};
use onceward_tests::cli::Run;
use onceward_tests::fails;
use onceward_tests::site::Site;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Counts the entries that a disk goes through for its listings, whatever their prefix.
struct Counting(LocalStore, Arc<AtomicUsize>);

impl Store for Counting {
    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let entries = std::fs::read_dir(std::path::Path::new(self.0.location()).join(directory));
        self.1.fetch_add(entries.map_or(0, Iterator::count), Relaxed);
        self.0.list(directory, prefix, visit)
    }

    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        self.0.put(name, bytes)
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.0.read(name, offset, buffer)
    }

    fn stat(&self, name: &str) -> StoreResult<onceward::store::Metadata> {
        self.0.stat(name)
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        self.0.delete(name)
    }

    fn as_append(&self) -> Option<&dyn Append> {
        self.0.as_append()
    }
}

/// `work` gets a client and a number of streams. It runs in memory, where syncs cost nothing.
fn assert_linear(work: impl Fn(&Onceward, usize)) {
    let [few, many] = [100, 800].map(|streams| {
        let root = tempfile::tempdir_in("/dev/shm").unwrap();
        let entries = Arc::new(AtomicUsize::new(0));
        work(&Onceward::new(Counting(LocalStore::new(root.path()), entries.clone())), streams);
        entries.load(Relaxed)
    });
    assert!(many < 16 * few, "eight times the streams list {many} entries, and not {few}");
}

#[test]
fn a_sink_resumes_its_open_files_in_linear_time() {
    assert_linear(|once, files| {
        let options = SinkOptions::new().max_open(4096);
        let (mut sink, _) = once.sink("out", &options).unwrap();
        for key in 0..files {
            sink.write_to(&format!("k={key}"), b"record\n").unwrap();
        }
        sink.checkpoint(b"").unwrap();
        drop(sink);

        let (sink, _) = once.sink("out", &options).unwrap();
        assert_eq!(sink.finish(b"").unwrap().published.len(), files);
    });
}

#[test]
fn streams_are_recovered_and_committed_in_linear_time() {
    assert_linear(|once, streams| {
        // Their receipts go with their records, and so do not join the latest, which are bounded.
        let options = Options::new().record(b"");
        let persist =
            |number| once.open(&format!("d/{number}"), &options).unwrap().persist().unwrap();
        for handle in (0..streams).map(persist).collect::<Vec<_>>() {
            once.recover(&handle, &options).unwrap().commit().unwrap();
        }
        assert!(once.store().stat("d/.onceward").is_err());
    });
}

/// Fills the staging directory of `d`, and then starts `d/file`.
fn in_a_shard(site: &Site, options: &Options) -> Handle {
    let crowd: Vec<_> = (0..128).map(|number| format!("d/.onceward/{number}")).collect();
    crowd.iter().for_each(|name| site.write(name, b""));
    let mut stream = site.once.open("d/file", options).unwrap();
    crowd.iter().for_each(|name| site.remove(name));

    stream.append(b"bytes").unwrap();
    assert!(site.staged()[0].starts_with("d/.onceward/.onceward-shard-"));
    stream.persist().unwrap()
}

#[test]
fn every_command_finds_a_stream_in_a_shard() {
    let site = Site::component();
    let handle = in_a_shard(&site, &Options::new().record(b""));
    assert_eq!(
        onceward_core::stream::resumable(&**site.once.store(), "d/file", "").unwrap()[0].handle,
        handle
    );
    for location in ["", "d", "d/file"] {
        assert_eq!(site.once.status(&Query::new(location)).unwrap().streams.len(), 1);
        assert_eq!(site.once.verify(&Query::new(location)).unwrap().sound_bytes, 5);
    }

    site.cli(&["gc", "store"]).run().exits(0);
    site.once.verify_handle(&handle).unwrap();
    site.cli(&["gc", "store", "--older-than", "0s"]).run().exits(0);
    site.assert_only(&[]);
    assert!(!site.path("d/.onceward").exists());
}

#[test]
fn a_stream_in_a_shard_is_published_once_and_can_be_moved() {
    let site = Site::component();
    let handle = Handle::from_bytes(&in_a_shard(&site, &Options::new()).to_bytes()).unwrap();
    std::fs::rename(site.path("d"), site.path("moved")).unwrap();
    let mut query = Query::new("");
    query.handle = Some(handle.clone());
    assert_eq!(site.once.verify(&query).unwrap().sound_bytes, 5);
    std::fs::rename(site.path("moved"), site.path("d")).unwrap();

    assert_eq!(site.once.commit(&handle).unwrap(), Outcome::Published);
    site.assert_holds("d/file", b"bytes");
    site.remove("d/file");
    std::fs::remove_dir(site.path("d")).unwrap();
    assert_eq!(site.once.commit(&handle).unwrap(), Outcome::AlreadyPublished);
    fails(site.once.recover(&handle, &Options::new()), Code::Published);
}

#[test]
fn the_shards_of_a_sink_a_batch_or_a_named_staging_are_not_another_cleanups_to_judge() {
    let site = Site::component();
    let apart = SinkOptions::new().name("apart").state(&site.once, "state");
    let options = [apart, SinkOptions::new()].map(|options| options.max_open(200));
    for options in &options {
        let (mut sink, _) = site.once.sink("out", options).unwrap();
        (0..140).for_each(|key| sink.write_to(&format!("k={key}"), b"record").unwrap());
        sink.checkpoint(b"").unwrap();
    }
    let batch = site.once.batch("out", "", 1);
    let named = Options::new().staging("out/staging").unwrap();
    for task in 0..140 {
        batch.open("", task, "").unwrap().persist().unwrap();
        site.once.open(&format!("out/{task}"), &named).unwrap().persist().unwrap();
    }

    let staged = site.staged();
    assert_eq!(staged.iter().filter(|name| name.contains("-shard-")).count(), 4 * 12);
    site.cli(&["gc", "store", "--older-than", "0s"]).run().exits(0);
    assert_eq!(site.staged(), staged);

    // Each owner cleans its own.
    for options in &options {
        let (sink, _) = site.once.sink("out", options).unwrap();
        assert_eq!(sink.finish(b"").unwrap().published.len(), 140);
    }
    batch.commit("run", &[]).unwrap();
    let staging =
        ["gc", "store/out/staging", "--staging", "store/out/staging", "--older-than", "0s"];
    site.cli(&staging).run().exits(0);
    assert_eq!(site.staged(), [""; 0]);
}
