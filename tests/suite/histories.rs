//! Seeded random histories of one stream, checked against a model, on stores with tiny limits.

use onceward::report::Query;
use onceward::store::Fault;
use onceward::{Code, Handle, Kind, MemoryStore, Onceward, Options, Runtime, limits};
use onceward_tests::faulty::{Faults, Faulty};
use onceward_tests::tiny::TinyObjects;
use onceward_tests::{data, fails, scale};
use std::sync::Arc;

/// Writes, persists, crashes and recovers from any handle so far, with faults at random calls.
fn run_history(seed: u64, once: &Onceward, faults: &Faults) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (options, longest_write) = (Options::new().record(b""), [3, 20, 70][rng.usize(..3)]);
    let mut saved: Vec<(Handle, Vec<u8>)> =
        vec![(once.open("dir/file", &options).unwrap().persist().unwrap(), vec![])];
    for _ in 0..rng.usize(1..90) {
        let (handle, mut model) = saved
            [if rng.u8(..12) == 0 { rng.usize(..saved.len()) } else { saved.len() - 1 }]
        .clone();
        if rng.u8(..15) == 0 {
            model.truncate(rng.usize(..=model.len()));
        }
        if rng.u8(..4) == 0 {
            faults.fail_after(
                rng.usize(..60),
                [Fault::Transient, Fault::OutcomeUnknown][rng.usize(..2)],
            );
        }
        let mut attempt = || {
            let mut stream = once.recover(
                &handle,
                &options.clone().resume_at(model.len() as u64).defer_checksums(rng.bool()),
            )?;
            for _ in 0..rng.usize(..4) {
                let bytes =
                    data::bytes(rng.u64(..), rng.usize(..longest_write).min(5000 - model.len()));
                stream.append(&bytes)?;
                model.extend(bytes);
                saved.push((stream.persist()?, model.clone()));
            }
            Ok::<_, onceward::Error>(stream)
        };
        let attempted = attempt();
        faults.heal();
        match attempted {
            Ok(stream) => assert_eq!(
                once.status(&Query::new("dir/file")).unwrap().durable_bytes,
                Some(stream.position()),
                "seed {seed}"
            ),
            Err(error) => assert_eq!(error.kind(), Kind::Unavailable, "seed {seed}: {error}"),
        }
    }
    for (handle, model) in &saved {
        assert_eq!(
            (handle.length(), handle.crc32()),
            (model.len() as u64, crc32fast::hash(model)),
            "seed {seed}"
        );
        assert!(handle.to_bytes().len() < 100 + 28 * limits::INHERITED);
    }
    for _ in 0..10 {
        once.verify_handle(&saved[rng.usize(..saved.len())].0)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
    let (handle, model) = saved.pop().unwrap();
    let sealed = once.recover(&handle, &options).unwrap().seal().unwrap();
    for _ in 0..3 {
        faults.fail_after(rng.usize(..2 + model.len() / 2), Fault::OutcomeUnknown);
        assert!(
            sealed.commit().err().is_none_or(|error| error.kind() == Kind::Unavailable),
            "seed {seed}"
        );
    }
    faults.heal();
    sealed.commit().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert_eq!(once.status(&Query::new("")).unwrap().streams, [], "seed {seed}");
    model
}

fn runtime(seed: u64) -> Runtime {
    if seed.is_multiple_of(8) { Runtime::component() } else { Runtime::native() }
}

#[test]
fn on_an_append_store_every_handle_holds_its_bytes() {
    for seed in 0..scale("ONCEWARD_SEEDS", 60) {
        let memory = Arc::new(MemoryStore::new());
        let store = Faulty::new(memory.clone());
        let expected = run_history(
            seed,
            &Onceward::with_runtime(store.clone(), &runtime(seed)),
            &store.faults,
        );
        assert_eq!(memory.get("dir/file"), Some(expected), "seed {seed}");
    }
}

#[test]
fn on_an_object_store_every_handle_holds_its_bytes() {
    for seed in 0..scale("ONCEWARD_SEEDS", 60) {
        let store = TinyObjects::new(16, 96);
        let expected = run_history(
            seed,
            &Onceward::with_runtime(store.clone(), &runtime(seed)),
            &store.faults,
        );
        let state = store.state();
        let left =
            state.objects.keys().filter(|name| !name.starts_with(onceward::RECEIPTS_DIRECTORY));
        assert_eq!((left.count(), state.uploads.len()), (1, 0), "seed {seed}");
        assert_eq!(state.objects["dir/file"].0, expected, "seed {seed}");
    }
}

#[test]
fn a_stream_can_fill_the_stores_limit_and_no_more() {
    for direct in [false, true] {
        let store = TinyObjects::new(4, 40);
        let (once, options) = (
            Onceward::with_runtime(store.clone(), &Runtime::native()),
            Options::new().direct(direct),
        );
        let mut stream = once.open("file", &options).unwrap();
        stream.append(&[0; 9999]).unwrap();
        let limit = fails(stream.persist(), Code::TooLarge).expected().unwrap() as usize;
        assert_eq!(limit, if direct { 160 } else { 608 });
        for length in [limit - 1, limit] {
            let mut stream = once.open(&format!("file{length}"), &options).unwrap();
            stream.append(&data::bytes(1, length)).unwrap();
            stream.commit().unwrap();
            assert_eq!(store.state().objects[&format!("file{length}")].0, data::bytes(1, length));
        }
    }
}

#[test]
fn a_handle_with_any_fields_gives_an_answer_and_no_panic() {
    let mut rng = fastrand::Rng::with_seed(7);
    let stores: [onceward::SharedStore; 2] =
        [Arc::new(MemoryStore::new()), TinyObjects::new(8, 100)];
    for (store, direct) in [(&stores[0], false), (&stores[1], false), (&stores[1], true)] {
        let once = Onceward::with_runtime(store.clone(), &Runtime::native());
        let mut stream = once.open("file", &Options::new().direct(direct)).unwrap();
        stream.append(&[1; 20]).unwrap();
        let mut stream = once.recover(&stream.persist().unwrap(), &Options::new()).unwrap();
        stream.append(&[2; 20]).unwrap();
        let (good, mut accepted) = (stream.persist().unwrap(), 0);
        for _ in 0..3000 {
            let mut bytes = good.to_bytes();
            let at = rng.usize(10..bytes.len());
            bytes[at] = [0, 1, 0x3f, 0xff, rng.u8(..)][rng.usize(..5)];
            if let Ok(handle) = Handle::from_bytes(&data::reseal(bytes)) {
                accepted += 1;
                let recovered =
                    once.recover(&handle, &Options::new()).and_then(|mut stream| stream.persist());
                assert!(
                    direct
                        || recovered.is_err()
                        || recovered.unwrap().crc32() == good.crc32()
                        || handle.length() < good.length()
                );
            }
        }
        assert!(accepted > 500);
    }
}
