//! The corners of a stream that a random run seldom comes to.

use crate::scene::{commit, last, recover, remove};
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::format::check_name;
use onceward_core::inspect::{self, Query};
use onceward_core::store::{Fault, Store, StoreError};
use onceward_core::stream::{self, Options, Outcome, Stream};
use onceward_core::{Code, Error, Kind, limits};
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

fn open(options: &Options, bytes: &[u8]) -> Stream<&'static dyn Store> {
    let mut stream = Stream::open(STORE, "file", options, seed()).unwrap();
    stream.write(bytes).unwrap();
    stream
}

#[test]
fn a_long_chain_of_attempts_is_folded_and_its_handle_stays_small() {
    on_both(|| {
        let (mut handle, mut bytes) =
            (open(&Options::new(), b"").persist().unwrap().clone(), Vec::new());
        for attempt in 0..100 {
            let mut stream = recover(&handle, &Options::new().defer_checksums(true)).unwrap();
            bytes.extend([attempt; 1100]);
            stream.write(&[attempt; 1100]).unwrap();
            handle = stream.persist().unwrap().clone();
            assert!(handle.to_bytes().len() <= 50 + 28 * (limits::INHERITED + 1));
        }
        let staged: usize =
            world(|world| world.names()).iter().map(|name| get(name).unwrap().len()).sum();
        assert!(staged < 6 * bytes.len(), "{staged} bytes are staged");
        assert_eq!((commit(&handle), get("file")), (Ok(Outcome::Published), Some(bytes)));
    });
}

#[test]
fn a_stream_that_was_never_persisted_is_published_or_judged() {
    on_both(|| {
        let publish = |bytes: &[u8]| open(&Options::new(), bytes).commit(&mut [0; 8]);
        assert_eq!(
            [publish(b"bytes"), publish(b"bytes")],
            [Ok(Outcome::Published), Ok(Outcome::AlreadyPublished)]
        );
        fails(publish(b"other"), Code::TargetDiffers);
    });
}

#[test]
fn what_was_published_and_taken_away_is_indeterminate_only_without_its_receipt() {
    for bytes in [&b""[..], b"bytes"] {
        on_both(|| {
            let handle = open(&Options::new(), bytes).persist().unwrap().clone();
            commit(&handle).unwrap();
            fails(recover(&handle, &Options::new()), Code::Published);
            world(|world| world.set("file", None));
            assert_eq!((commit(&handle), get("file")), (Ok(Outcome::AlreadyPublished), None));
            fails(recover(&handle, &Options::new()), Code::Published);
            remove(&last(".receipt"));
            fails(commit(&handle), Code::Gone);
        });
    }
}

#[test]
fn a_stream_refuses_what_its_state_rules_out() {
    on_both(|| {
        let mut stream = open(&Options::new(), b"bytes");
        fails(stream.set_note(b"no record"), Code::BadArgument);
        let sealed = stream.seal(&mut [0; 8]).unwrap().clone();
        fails(stream.write(b"more"), Code::Sealed);
        fails(recover(&sealed, &Options::new()), Code::Sealed);
        assert_eq!(
            fails(recover(&sealed, &Options::new().resume_at(6)), Code::BeyondDurable).expected(),
            Some(5)
        );
        fails(stream::verify(STORE, &sealed, &mut [0]), Code::BadArgument);
        fails(sealed.encode(&mut [0; 10]), Code::TooLarge);
        stream.discard().unwrap();
        assert_eq!(names_ending(""), [""; 0]);
        start_on(!world(|world| world.is_disk()));
        fails(commit(&sealed), Code::WrongStore);
        fails(stream::discard(STORE, &sealed), Code::WrongStore);
    });
}

#[test]
fn a_record_leads_to_the_last_persist_and_verify_checks_it() {
    on_both(|| {
        let mut stream = open(&Options::new().record(b""), b"first");
        fails(stream.set_note(&vec![0; limits::NOTE + 1]), Code::TooLarge);
        stream.set_note(b"note").unwrap();
        stream.persist().unwrap();
        let handle = stream.write(b", then").and_then(|()| stream.persist().cloned()).unwrap();
        let found = stream::resumable(STORE, "file", "").unwrap().remove(0);
        assert_eq!((found.handle, &found.note[..]), (handle, &b"note"[..]));
        assert_eq!(inspect::status(STORE, &Query::new("file")).unwrap().durable_bytes, Some(11));
        let verify = || inspect::verify(STORE, &Query::new("file")).unwrap();
        assert_eq!((verify().sound_bytes, verify().streams_checked), (11, 1));
        let staged = [names_ending(".segment"), names_ending(".piece")].concat().remove(0);
        for (bytes, code) in [(Some(&b"cut"[..]), "wrong-length"), (None, "missing")] {
            world(|world| world.set(&staged, bytes));
            assert_eq!(verify().findings[0].code, code);
        }
        fails(inspect::verify(STORE, &Query::new("mistyped")), Code::NotFound);
    });
}

#[test]
fn small_persists_are_merged_as_they_pile_up() {
    start_on(false);
    let mut stream = open(&Options::new(), b"");
    (0..130)
        .for_each(|byte| stream.write(&[byte]).and_then(|()| stream.persist().map(drop)).unwrap());
    assert_eq!(names_ending(".piece").len(), 4);
    commit(stream.handle()).unwrap();
    assert_eq!(get("file"), Some(Vec::from_iter(0..130)));
}

#[test]
fn a_stream_past_the_stores_limit_is_refused() {
    start_on(false);
    world(|world| world.bucket().limits.max_parts = 4);
    let mut stream = open(&Options::new(), &[0; 4096]);
    assert_eq!(fails(stream.write(&[0]), Code::TooLarge).expected(), Some(4096));
}

#[test]
fn an_error_says_what_happened_and_what_to_do() {
    let error = Error::new(Code::WrongChecksum, "a\nb").with_cause("why").with_values(10, 255);
    let words = "\"a\\nb\": the object has the wrong CRC-32: why (expected 0000000a, found 000000ff). Next: restore";
    assert!(error.to_string().starts_with(words), "{error}");
    let message = |code| Error::new(code, "").with_values(1, 2).message().to_string();
    assert!(
        message(Code::TooLarge).ends_with("(at most 1, found 2)")
            && message(Code::WrongLength).ends_with("(expected 1, found 2)")
    );
    assert!(Code::ALL.iter().all(|code| Code::from_name(code.as_str()) == Some(*code)));
    let mut kinds = Vec::from_iter(
        Code::ALL.iter().map(|code| (code.kind().as_str(), code.kind().exit_code())),
    );
    kinds.dedup();
    let expected =
        ["invalid", "unavailable", "refused", "damaged", "conflict", "fenced", "indeterminate"];
    assert_eq!(kinds, Vec::from_iter(expected.into_iter().zip(2..)));
    assert_eq!((error.expected(), error.found()), (Some(10), Some(255)));
    use embedded_io::ErrorKind::{AlreadyExists, InvalidData, InvalidInput, Other};
    let on_a_device = [Code::BadName, Code::Missing, Code::Claimed, Code::Gone]
        .map(|code| embedded_io::Error::kind(&Error::new(code, "")));
    assert_eq!(on_a_device, [InvalidInput, InvalidData, AlreadyExists, Other]);
    let said =
        [StoreError::new(Fault::Denied, "no"), Fault::Denied.into()].map(|error| error.to_string());
    assert_eq!(
        (said, StoreError::new(Fault::Denied, "no").at("").cause(), STORE.location()),
        (["no".into(), "Denied".into()], "no", "")
    );
    use std::io::ErrorKind as Io;
    let codes = [
        Code::NoSpace,
        Code::Denied,
        Code::ReadOnly,
        Code::NotFound,
        Code::BadName,
        Code::Missing,
        Code::Claimed,
        Code::Gone,
    ];
    let expected = [
        Io::StorageFull,
        Io::PermissionDenied,
        Io::ReadOnlyFilesystem,
        Io::NotFound,
        Io::InvalidInput,
        Io::InvalidData,
        Io::AlreadyExists,
        Io::Other,
    ];
    assert_eq!(codes.map(|code| std::io::Error::from(Error::new(code, "")).kind()), expected);
    assert_eq!(check_name(&"a".repeat(limits::NAME + 1)).unwrap_err().kind(), Kind::Invalid);
}

#[test]
fn one_streams_room_serves_one_after_another() {
    on_both(|| {
        let mut room = Stream::vacant(STORE, seed());
        fails(room.write(b"early"), Code::Poisoned);
        room.open_in_place("file", &Options::new()).unwrap();
        room.write(b"kept").unwrap();
        let handle = room.persist().unwrap().to_bytes();
        room.write(b"dropped").unwrap();

        room.open_in_place("other", &Options::new()).unwrap();
        room.write(b"other").unwrap();
        room.commit(&mut [0; 8]).unwrap();

        room.recover_in_place(&handle, &Options::new(), &mut [0; 8]).unwrap();
        room.write(b"+").unwrap();
        let sealed = room.seal(&mut [0; 8]).unwrap().to_bytes();
        assert_eq!(commit(room.load(&sealed).unwrap()), Ok(Outcome::Published));
        assert_eq!([get("file").unwrap(), get("other").unwrap()], [b"kept+", b"other"]);
    });
}

#[test]
fn a_room_keeps_nothing_of_a_stream_that_did_not_come_into_it() {
    on_both(|| {
        let sealed = open(&Options::new(), b"bytes").seal(&mut [0; 8]).unwrap().to_bytes();
        let staged = world(|world| world.names());
        let mut room = Stream::vacant(STORE, seed());
        for handle in [&sealed[..], &sealed[..sealed.len() - 1]] {
            room.load(&sealed).unwrap();
            assert!(room.recover_in_place(handle, &Options::new(), &mut [0; 8]).is_err());
            fails(room.commit(&mut [0; 8]), Code::Poisoned);
            let _ = room.discard();
            assert_eq!(world(|world| world.names()), staged);
        }
    });
}

#[test]
fn a_callers_checksum_is_taken_and_a_wrong_one_publishes_nothing() {
    for error in [0, 1] {
        start_on(true);
        let mut stream = open(&Options::new(), b"first");
        stream.write_summed(b"second", crc32fast::hash(b"second") ^ error).unwrap();
        stream.write(b"third").unwrap();
        let committed = stream.commit(&mut [0; 8]).map_err(|error| error.code());
        match error {
            0 => assert_eq!(get("file").unwrap(), b"firstsecondthird"),
            _ => assert_eq!((committed, get("file")), (Err(Code::WrongChecksum), None)),
        }
    }
}

#[test]
fn gc_spares_an_old_stream_that_is_written_after_its_listing() {
    start_on(false);
    open(&Options::new(), b"bytes").persist().unwrap();
    let listings = std::cell::Cell::new(0);
    let gc = |dry_run, old_listings| {
        let dated = Liar(|call: &str| {
            listings.set(listings.get() + usize::from(call == "list"));
            (call == "list" && listings.get() > old_listings).then_some(Lie::Time(100))
        });
        let mut query = Query::new("");
        query.abandoned_before = Some(50);
        query.dry_run = dry_run;
        inspect::gc(&dated, &query).unwrap()
    };

    // A dry run makes only the listings of the walk.
    assert_eq!(gc(true, usize::MAX).dead_bytes, 5);
    assert_eq!(gc(false, listings.take()).freed_bytes, 0);
    assert_eq!(gc(false, usize::MAX).freed_bytes, 5);
}
