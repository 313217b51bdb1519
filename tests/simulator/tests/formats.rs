//! Parsers refuse what has a sound checksum and fields that do not fit, and read the golden files.

use crate::scene::*;
use crate::{fails, get, names_ending, start_on};
use onceward_core::checkpoint::{self, CheckpointId};
use onceward_core::format::{Handle, check_name};
use onceward_core::inspect::{self, Query};
use onceward_core::report::Verdict;
use onceward_core::sink::{Sink, SinkOptions};
use onceward_core::stream::{self, Options};
use onceward_core::{Code, batch::Batch, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;
use std::path::Path;

fn golden(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../golden/v1").join(name)
}

fn load_golden(directory: &Path, lead: &str) {
    for entry in directory.read_dir().unwrap().flatten() {
        let name = format!("{lead}{}", entry.file_name().to_str().unwrap());
        match std::fs::read(entry.path()) {
            Ok(bytes) => set(&name, &bytes),
            Err(_) => load_golden(&entry.path(), &format!("{name}/")),
        }
    }
}

#[test]
fn the_golden_files_are_read_by_the_core_alone() {
    for (directory, handle, is_disk) in
        [("segments", "segments.handle", true), ("objects", "pieces.handle", false)]
    {
        start_on(is_disk);
        load_golden(&golden(directory), "");
        let handle = Handle::from_bytes(&std::fs::read(golden(handle)).unwrap()).unwrap();
        stream::verify(STORE, &handle, &mut [0; 8]).unwrap();
        assert!(
            stream::resumable(STORE, "dir/file", "")
                .unwrap()
                .iter()
                .any(|found| found.handle == handle)
        );
    }
    start_on(true);
    load_golden(&golden("sinks"), "");
    let mut options = SinkOptions::default();
    (options.name, options.restore) = ("library".into(), Some(7));
    (options.roll_age, options.roll_idle) = (u64::MAX, u64::MAX);
    let mut sink = Sink::open(STORE, "out", Some((STORE, "state")), &options, seed()).unwrap();
    sink.write("", b" still", &[], 0).and_then(|_| sink.finish(b"")).unwrap();
    assert_eq!(get(&format!("out/part-library-{:020}", 2_000_000_002_u64)).unwrap(), b"open still");
    start_on(true);
    load_golden(&golden("batches"), "");
    fails(Batch::new("out", "query", 9).commit(STORE, "first run", &[], seed()), Code::Fenced);
    assert!(
        !Batch::new("out", "query", 8).commit(STORE, "third run", &[], seed()).unwrap().recorded
    );
    assert_eq!(Vec::from_iter(names_ending(".txt").iter().filter_map(|name| get(name))), [b"new"]);
}

fn parsed(handle: &Handle, change: impl FnOnce(&mut Vec<u8>)) -> Result<Handle, Code> {
    let mut bytes = handle.to_bytes();
    reseal(&mut bytes, change);
    Handle::from_bytes(&bytes).map_err(|error| error.code())
}

/// Sets the end of a link, counted from the last.
fn set_end(bytes: &mut [u8], link: usize, end: u64) {
    let at = bytes.len() - 12 - 28 * link;
    bytes[at..at + 8].copy_from_slice(&end.to_le_bytes());
}

#[test]
fn a_handle_is_checked_field_by_field() {
    start_on(false);
    let mut stream =
        recover(&persisted("file", &Options::new(), &[0; 1500]), &Options::new()).unwrap();
    let (handle, direct) =
        (stream.persist().unwrap().clone(), sealed("file", &Options::new().direct(true), b"tail"));
    let corrupt = Err(Code::HandleCorrupt);
    assert_eq!(parsed(&handle, |_| ()), Ok(handle.clone()));
    assert_eq!(parsed(&handle, |bytes| bytes[4] = 4), Err(Code::LaterVersion));
    // Only a disk has shards.
    assert_eq!(parsed(&handle, |bytes| (bytes[4], bytes[15]) = (3, 4)), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes[4] = 2), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes[4] = 0), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes[15] = 4), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes[12] = 0), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes.push(0)), corrupt);
    assert_eq!(parsed(&handle, |bytes| bytes[26] = b'/'), Err(Code::BadName));
    assert_eq!(
        parsed(&handle, |bytes| drop(bytes.splice(30..32, *b"\x02\0.."))),
        Err(Code::BadName)
    );
    assert_eq!(parsed(&handle, |bytes| bytes[34] = 32), Err(Code::TooLarge));
    for (link, end) in [(1, 0), (1, 1000), (0, 1023), (0, limits::LENGTH + 1)] {
        assert_eq!(parsed(&handle, |bytes| set_end(bytes, link, end)), corrupt, "{link} {end}");
    }
    let long = |length: u16| [&length.to_le_bytes()[..], &vec![b'a'; length.into()]].concat();
    assert_eq!(
        parsed(&handle, |bytes| drop(bytes.splice(32..34, long(1025)))),
        Err(Code::TooLarge)
    );
    assert_eq!(
        parsed(&handle, |bytes| drop(bytes.splice(32..34, long(2000)))),
        Err(Code::TooLarge)
    );
    assert_eq!(
        (parsed(&direct, |_| ()), parsed(&direct, |bytes| bytes[34] = 0)),
        (Ok(direct.clone()), corrupt)
    );
    let bytes = handle.to_bytes();
    for (cut, expected) in [(5, 14), (20, bytes.len() as u64)] {
        assert_eq!(
            fails(Handle::from_bytes(&bytes[..cut]), Code::HandleCut).expected(),
            Some(expected)
        );
    }
    let padded = [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat();
    fails(Handle::from_bytes(&padded), Code::HandleCorrupt);
    fails(Handle::from_bytes(b"OWMF"), Code::HandleForeign);
    let json = serde_json::to_string(&handle).unwrap();
    assert!(
        json.starts_with("\"4f574844") && serde_json::from_str::<Handle>(&json).unwrap() == handle
    );
    let forged = parsed(&handle, |bytes| *bytes.last_mut().unwrap() ^= 1).unwrap();
    fails(stream::verify(STORE, &forged, &mut [0; 8]), Code::WrongChecksum);
}

#[test]
fn a_manifest_is_checked_field_by_field() {
    start_on(true);
    let mut job = job_on(STORE, "state");
    (0..2).for_each(|_| drop(save(&mut job, &["a", "b"], &[], &[])));
    let (name, sound) = (last(".manifest"), get(&last(".manifest")).unwrap());
    // Its id, directory, retention, retained ids, the flag for a checkpoint, and a blob's name, id and size.
    for (at, value) in
        [(10, 9), (28, b'/'), (33, 0), (41, 2), (49, 3), (73, 2), (86, b'b'), (87, 9), (110, 0xff)]
    {
        edit(&name, |bytes| reseal(bytes, |bytes| bytes[at] = value));
        assert_eq!(
            fails(checkpoint::load(STORE, "state", None), Code::Unreadable).object(),
            name,
            "{at}"
        );
        set(&name, &sound);
    }
    job_on(STORE, "state");
    edit(&last(".manifest"), |bytes| reseal(bytes, |bytes| bytes.copy_within(10..18, 49)));
    assert_eq!(
        fails(checkpoint::load(STORE, "state", None), Code::Unreadable).cause(),
        "the newest sound checkpoint is 1-2, which a rollback returns to"
    );
}

#[test]
fn a_sinks_state_is_checked_field_by_field() {
    start_on(true);
    let open = || Sink::open(STORE, "out", None, &SinkOptions::default(), seed());
    open().and_then(|mut sink| sink.prepare(1, b"", 0)).unwrap();
    let (name, sound) = (last(".manifest"), get(&last(".manifest")).unwrap());
    let start = sound.windows(4).position(|magic| magic == b"OWSK").unwrap();
    // The committed number, and the numbers of the next file and of the lowest that is open.
    for (at, value) in [(35, 1), (51, 0xff), (52, 2), (52, 0)] {
        edit(&name, |bytes| {
            reseal(bytes, |bytes| {
                let mut state = bytes[start..bytes.len() - 16].to_vec();
                reseal(&mut state, |state| state[at] = value);
                bytes[start..start + state.len()].copy_from_slice(&state);
            })
        });
        assert_eq!(
            inspect::status(STORE, &Query::new("")).unwrap().findings[0].code,
            "unreadable",
            "{at}"
        );
        set(&name, &sound);
    }
    flip(&name);
    let status = inspect::status(STORE, &Query::new("")).unwrap();
    assert_eq!((status.findings.len(), status.stores[0].findings.len()), (0, 1));
}

#[test]
fn only_names_in_our_exact_format_are_ours() {
    start_on(false);
    persisted("file", &Options::new(), b"bytes");
    let ours = last(".piece");
    let (stem, crcs) = (&ours[..ours.len() - 58], "00000000-00000000.piece");
    for foreign in [
        format!("{ours}.bak"),
        format!("{ours}.{:016}.tmpx", 0),
        ours.to_uppercase().replace(".ONCEWARD", ".onceward"),
        format!("{stem}.{:016x}-{:016x}.{crcs}", 2, 1),
        format!("{stem}.{:016x}-{:016x}.{crcs}", 0, limits::LENGTH + 1),
        ours.replace(".piece", ".peace"),
    ] {
        set(&foreign, b"");
    }
    set(&format!("{ours}.{:016}.tmp", 0), b"");
    let verdicts =
        inspect::gc(STORE, &Query::new("")).unwrap().objects.into_iter().map(|entry| entry.verdict);
    assert_eq!(
        Vec::from_iter(verdicts),
        [&[Verdict::Foreign; 6][..], &[Verdict::Live; 2]].concat()
    );
    for bad in ["", "a//b", "./a", "a/..", "a\0", "a/.onceward/b", "/a"] {
        fails(check_name(bad), Code::BadName);
    }
    let id: CheckpointId = "3-17".parse().unwrap();
    assert_eq!(
        (id.epoch(), id.sequence(), serde_json::to_string(&id).unwrap()),
        (3, 17, "\"3-17\"".into())
    );
    assert_eq!(serde_json::from_str::<CheckpointId>("\"3-17\"").unwrap(), id);
    fails("3".parse::<CheckpointId>(), Code::BadArgument);
}

#[test]
fn a_handle_with_a_full_chain_reads_back() {
    start_on(true);
    let mut handle = persisted("file", &Options::new(), b"a");
    for _ in 0..limits::INHERITED {
        let mut stream = recover(&handle, &Options::new()).unwrap();
        handle = stream.write(b"a").and_then(|()| stream.persist()).unwrap().clone();
    }
    assert_eq!(Handle::from_bytes(&handle.to_bytes()), Ok(handle));
    assert_eq!(staged().len(), limits::INHERITED + 1);
}

#[test]
fn a_full_chain_is_folded_as_far_as_its_links_are_short() {
    // The bytes that the next recovery copies, after attempts that wrote so many each.
    let copied = |last: [usize; 3]| {
        start_on(true);
        let mut handle = persisted("file", &Options::new(), &[0; 1000]);
        for length in std::iter::repeat_n(1000, limits::INHERITED - 3).chain(last) {
            let mut stream = recover(&handle, &Options::new()).unwrap();
            handle =
                stream.write(&vec![0; length]).and_then(|()| stream.persist()).unwrap().clone();
        }
        recover(&handle, &Options::new()).unwrap();
        get(&crate::scene::last(".segment")).unwrap().len()
    };
    assert_eq!([copied([100, 21, 10]), copied([100, 20, 10]), copied([60, 20, 10])], [10, 30, 90]);
}
