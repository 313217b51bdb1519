//! The library on a local disk, beside Flink's writer and a plain loop with the same sync points.

use crate::empty;
use crate::peers::Peer;
use onceward::{LocalStore, Onceward, Options, Runtime, Sealed};
use onceward_benches::{compare, rounds, time};
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

/// One file of so many records, with a sync after each so many.
#[derive(Clone, Copy)]
struct Work {
    size: usize,
    count: usize,
    persist_every: usize,
}

const BULK: Work = Work { size: MIB, count: 1024, persist_every: 64 };
const RECORDS: Work = Work { size: 100, count: 1024 * MIB / 100, persist_every: 64 * MIB / 100 };
const PERSISTS: Work = Work { size: 1024, count: 2000, persist_every: 1 };
const FILES: usize = 1000;

impl Work {
    fn write<W: Write>(self, to: &mut W, persist: impl Fn(&mut W)) {
        let record = data::bytes(1, self.size);
        for start in (0..self.count).step_by(self.persist_every) {
            (start..self.count.min(start + self.persist_every))
                .for_each(|_| to.write_all(&record).unwrap());
            persist(to);
        }
    }

    fn plain(self, out: &Path) {
        let mut file = BufWriter::with_capacity(256 << 10, File::create(out.join("file")).unwrap());
        self.write(&mut file, |file| {
            file.flush().and_then(|()| file.get_ref().sync_data()).unwrap()
        });
        File::open(out).unwrap().sync_all().unwrap();
    }

    fn ours(self, once: &Onceward) {
        let mut stream = once.open("file", &Options::new()).unwrap();
        self.write(&mut stream, |stream| drop(stream.persist().unwrap()));
        stream.commit().unwrap();
    }

    fn by(self, peer: &Peer, who: &str, out: &Path) -> onceward_benches::Sample {
        let [size, count, every] =
            [self.size, self.count, self.persist_every].map(|number| number.to_string());
        peer.time(&[who, out.join("file").to_str().unwrap(), &size, &count, &every])
    }

    /// Every contender must have done the whole work.
    fn check_and_empty(self, out: &Path) {
        assert_eq!(out.join("file").metadata().unwrap().len(), (self.size * self.count) as u64);
        empty(out);
    }
}

fn clients(out: &Path) -> [Onceward; 2] {
    empty(out);
    [Runtime::component(), Runtime::native()]
        .map(|runtime| Onceward::with_runtime(Arc::new(LocalStore::new(out)), &runtime))
}

pub fn beside_flink(scratch: &Path) {
    let out = &scratch.join("out");
    let ([component, native], flink) = (clients(out), Peer::flink());
    for (title, work) in [
        ("1 GiB in 1 MiB writes, a persist each 64 MiB", BULK),
        ("1 GiB of 100-byte records, a persist each 64 MiB", RECORDS),
        ("2,000 persists of 1 KiB", PERSISTS),
    ] {
        work.by(&flink, "stream", out);
        work.check_and_empty(out);
        let contenders = &mut [
            ("plain loop", &mut (|| time(|| work.plain(out))) as _),
            ("Flink", &mut (|| work.by(&flink, "stream", out)) as _),
            ("onceward", &mut (|| time(|| work.ours(&component))) as _),
            ("onceward, native core", &mut (|| time(|| work.ours(&native))) as _),
        ];
        compare(title, rounds(), contenders, || work.check_and_empty(out));
    }
}

pub fn many_files(scratch: &Path) {
    let out = &scratch.join("out");
    let [component, native] = clients(out);
    let flink = Peer::flink();
    let flinks = || flink.time(&["files", out.to_str().unwrap(), "4096", &FILES.to_string()]);
    let check_and_empty = || {
        let is_file = |entry: &std::fs::DirEntry| entry.file_type().unwrap().is_file();
        assert_eq!(out.read_dir().unwrap().flatten().filter(is_file).count(), FILES);
        empty(out);
    };
    (0..3).for_each(|_| _ = (flinks(), check_and_empty()));
    compare(
        "1,000 files of 4 KiB, committed together",
        rounds(),
        &mut [
            ("Flink", &mut || flinks()),
            ("onceward", &mut || time(|| small_files(&component))),
            ("onceward, native core", &mut || time(|| small_files(&native))),
        ],
        check_and_empty,
    );
}

fn small_files(once: &Onceward) {
    let bytes = data::bytes(1, 4096);
    let streams = (0..FILES).map(|number| {
        let mut stream = once.open(&format!("file{number}"), &Options::new())?;
        stream.append(&bytes).map(|()| stream)
    });
    let sealed: Vec<_> = onceward::seal_all(streams).into_iter().map(Result::unwrap).collect();
    assert!(once.commit_all(sealed.iter().map(Sealed::handle)).iter().all(Result::is_ok));
}

pub fn recovery(scratch: &Path) {
    let out = &scratch.join("out");
    let [component, native] = &clients(out);
    let [small, large] = &[1, 1024].map(|count| {
        let mut stream = native.open(&format!("{count}/file"), &Options::new()).unwrap();
        Work { count, ..BULK }.write(&mut stream, |_| ());
        stream.persist().unwrap()
    });
    let staged = out.join("1024/.onceward").read_dir().unwrap().next().unwrap().unwrap().path();
    let recover = |once: &Onceward, handle, defer: bool| {
        time(|| drop(once.recover(handle, &Options::new().defer_checksums(defer)).unwrap()))
    };
    compare(
        "Recover, with checksums put off",
        5 * rounds(),
        &mut [
            ("onceward, at 1 MiB", &mut || recover(component, small, true)),
            ("onceward, at 1 GiB", &mut || recover(component, large, true)),
            ("onceward, native core, at 1 GiB", &mut || recover(native, large, true)),
        ],
        || (),
    );
    let read = || {
        let (mut file, mut buffer) = (File::open(&staged).unwrap(), vec![0; MIB]);
        while file.read(&mut buffer).unwrap() > 0 {}
    };
    compare(
        "Recover at 1 GiB, checked, from the page cache",
        rounds(),
        &mut [
            ("reading the file", &mut || time(read)),
            ("onceward", &mut || recover(component, large, false)),
            ("onceward, native core", &mut || recover(native, large, false)),
        ],
        || (),
    );
}

pub fn in_other_languages(scratch: &Path) {
    let (out, site) = (&scratch.join("out"), Site::component());
    let ([component, _], python, node) = (clients(out), Peer::python(&site), Peer::node(&site));
    for peer in [&python, &node] {
        BULK.by(peer, "stream", out);
        BULK.check_and_empty(out);
    }
    compare(
        "Python: 1 GiB in 1 MiB writes, a persist each 64 MiB",
        rounds(),
        &mut [
            ("Rust host", &mut || time(|| BULK.ours(&component))),
            ("onceward", &mut || BULK.by(&python, "stream", out)),
        ],
        || BULK.check_and_empty(out),
    );
    let records = Work { count: RECORDS.count / 4, ..RECORDS };
    for (title, peer, built_in, work) in [
        ("Python: 256 MiB in 100-byte writes, a persist each 64 MiB", &python, "`open`", records),
        ("Node: 1 GiB in 1 MiB writes, a persist each 64 MiB", &node, "`createWriteStream`", BULK),
    ] {
        let contenders = &mut [
            (built_in, &mut (|| work.by(peer, "built-in", out)) as _),
            ("onceward", &mut (|| work.by(peer, "stream", out)) as _),
        ];
        compare(title, rounds(), contenders, || work.check_and_empty(out));
    }
}

pub fn in_c_and_go(scratch: &Path) {
    let out = &scratch.join("out");
    let [component, _] = clients(out);
    let c = Peer::c();
    let go = Peer::go();
    for (title, work) in [
        ("C and Go: 1 GiB in 1 MiB writes, a persist each 64 MiB", BULK),
        ("C and Go: 1 GiB in 100-byte writes, a persist each 64 MiB", RECORDS),
    ] {
        let contenders = &mut [
            ("Rust host", &mut (|| time(|| work.ours(&component))) as _),
            ("C", &mut (|| work.by(&c, "stream", out)) as _),
            ("Go", &mut (|| work.by(&go, "stream", out)) as _),
        ];
        compare(title, rounds(), contenders, || work.check_and_empty(out));
    }
}
