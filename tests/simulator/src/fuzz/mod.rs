//! Fuzz targets for the core's parsers, each reached as a user would reach it, and for a store that
//! answers with nonsense. Any input must give an answer: no panic, no hang, and bounded memory.

pub mod engines;
mod scene;

use crate::liar::{Liar, Lie};
use crate::meter::{LIMIT, peak_of};
use crate::store::STORE;
use crate::world::world;
use onceward_core::checkpoint::CheckpointId;
use onceward_core::format::{Handle, check_name};
use onceward_core::sink::{check_partition, partition_name};
use onceward_core::store::Fault;
use std::cell::{Cell, RefCell};

/// No scene needs as many store calls.
const MOST_CALLS: usize = 50_000;

pub struct Target {
    pub name: &'static str,
    /// It takes a selector, such as that of a scene, and the rest of the input.
    run: fn(u8, &[u8]),
    /// Sound inputs, to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 7] = [
    Target {
        name: "handle",
        run: handle,
        samples: || of_each_scene(|handles| handles.iter().map(Handle::to_bytes).collect()),
    },
    Target {
        name: "stored",
        run: stored,
        samples: || of_each_scene(|_| numbered(|(_, bytes)| bytes)),
    },
    Target {
        name: "names",
        run: names,
        samples: || of_each_scene(|_| numbered(|(name, _)| name.into())),
    },
    Target {
        name: "nonsense",
        run: nonsense,
        samples: || of_each_scene(|_| (1..12).map(|lie| [[40, lie, 9]; 6].concat()).collect()),
    },
    Target {
        name: "flink-metadata",
        run: |file, bytes| engines::run(&engines::METADATA, file, bytes),
        samples: || engines::samples(&engines::METADATA),
    },
    Target {
        name: "flink-sink",
        run: |file, bytes| engines::run(&engines::SINK_STATE, file, bytes),
        samples: || engines::samples(&engines::SINK_STATE),
    },
    Target {
        name: "seatunnel",
        run: |file, bytes| engines::run(&engines::SER, file, bytes),
        samples: || engines::samples(&engines::SER),
    },
];

impl Target {
    pub fn run(&self, input: &[u8]) {
        if let [selector, rest @ ..] = input {
            let peak = peak_of(|| (self.run)(*selector % (4 * scene::PARTS), rest));
            assert!(peak <= LIMIT, "{peak} bytes were held at once");
        }
    }
}

fn of_each_scene(samples: fn(&[Handle]) -> Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let of_scene = |selector| {
        samples(&scene::build(selector))
            .into_iter()
            .map(move |rest| [vec![selector], rest].concat())
    };
    (0..4 * scene::PARTS).flat_map(of_scene).collect()
}

fn numbered(part: fn((String, Vec<u8>)) -> Vec<u8>) -> Vec<Vec<u8>> {
    (0..)
        .zip(scene::objects())
        .map(|(number, object)| [vec![number], part(object)].concat())
        .collect()
}

/// Gives each envelope, innermost first, the checksum that lets a parser get past it.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for start in (0..bytes.len().saturating_sub(13)).rev() {
        let end = start
            + 10
            + u32::from_le_bytes(bytes[start + 6..start + 10].try_into().unwrap()) as usize;
        if bytes[start..].starts_with(b"OW") && end + 4 <= bytes.len() {
            let crc = crc32fast::hash(&bytes[start..end]);
            bytes[end..end + 4].copy_from_slice(&crc.to_le_bytes());
        }
    }
    bytes
}

/// The simulated store, for as long as the calls stay few.
fn counted(lie: impl Fn() -> Option<Lie>) -> Liar<impl Fn(&str) -> Option<Lie>> {
    let calls = Cell::new(0);
    Liar(move |_: &str| {
        assert!(calls.replace(calls.get() + 1) < MOST_CALLS, "the calls do not end");
        lie()
    })
}

fn handle(selector: u8, input: &[u8]) {
    let _ = Handle::from_bytes(input).map_err(|error| error.to_string());
    let bytes = resealed(input);
    if let Ok(handle) = Handle::from_bytes(&bytes) {
        assert_eq!(handle.to_bytes(), bytes);
        scene::build(selector);
        scene::use_handle(&counted(|| None), &handle);
    }
}

/// Manifests, markers, resume records, a sink's state and staged bytes, each replaced in turn.
fn stored(selector: u8, input: &[u8]) {
    let (handles, objects) = (scene::build(selector), scene::objects());
    if let [number, bytes @ ..] = input {
        world(|world| {
            world.set(&objects[*number as usize % objects.len()].0, Some(&resealed(bytes)))
        });
        scene::exercise(&counted(|| None), selector, &handles);
    }
}

fn names(selector: u8, input: &[u8]) {
    let [number, name @ ..] = input else { return };
    let name = &*String::from_utf8_lossy(name);
    if let Ok(id) = name.parse::<CheckpointId>() {
        assert_eq!(id.to_string().parse(), Ok(id));
    }
    let (key, value) = name.split_at(name.floor_char_boundary(usize::from(*number)));
    let partition = partition_name(key, value);
    assert!(
        !partition.contains('/')
            && check_partition(&partition).is_ok()
            && check_name(&partition).is_ok()
    );
    if name.split('/').all(|part| !matches!(part, "" | "." | "..")) {
        let (handles, objects) = (scene::build(selector), scene::objects());
        if STORE.stat(name).is_err() {
            world(|world| world.set(name, Some(&objects[*number as usize % objects.len()].1)));
        }
        scene::exercise(&counted(|| None), selector, &handles);
    }
}

/// The input says how many calls are honest, then which lie follows, and so on.
fn nonsense(selector: u8, input: &[u8]) {
    const FAULTS: [Fault; 7] = [
        Fault::NotFound,
        Fault::Exists,
        Fault::Changed,
        Fault::OutcomeUnknown,
        Fault::Unsupported,
        Fault::Denied,
        Fault::Transient,
    ];
    let (script, honest) = (RefCell::new(input.iter().copied()), Cell::new(None));
    let lie = || {
        let script = &mut *script.borrow_mut();
        let left = honest.take().or_else(|| script.next())?;
        if left > 0 {
            honest.set(Some(left - 1));
            return None;
        }
        let (kind, value) = (script.next()?, script.next()?);
        Some(match kind % 12 {
            0..=2 => Lie::Fail(FAULTS[usize::from(value) % FAULTS.len()]),
            3 => Lie::Pretend,
            4 => Lie::HideFailure,
            5 => Lie::Ignore,
            6 => Lie::Cut(value.into()),
            7 => Lie::Number(value.into()),
            8 => Lie::Number(u64::MAX >> (value % 64)),
            9 => Lie::Text(
                ["", "..", "/", "a/../..", ".onceward", "manifests"][usize::from(value) % 6].into(),
            ),
            10 => Lie::Text("é".repeat(usize::from(value) * 20)),
            _ => Lie::Text(
                String::from_utf8_lossy(&Vec::from_iter(script.take(value.into()))).into(),
            ),
        })
    };
    let handles = scene::build(selector);
    scene::exercise(&counted(lie), selector, &handles);
}
