//! `_metadata`, the file that makes a directory a snapshot: versions 3 to 6, from Flink 1.11 on.

use super::handles::{Handles, Part, References};
use super::java;
use crate::Result;
use crate::audit::address;
use crate::audit::places::Places;
use crate::audit::reader::{Flaw, Parsed, Reader};
use alloc::{format, string::String};

pub(in crate::audit) const METADATA: &str = "_metadata";

const MAGIC: u32 = 0x4960_672d;
const MASTER_MAGIC: u32 = 0xc96b_1696;

/// Characters of an operator's name that a finding shows. SQL names an operator by its whole plan.
const NAME: usize = 120;

/// The first bytes of a directory's `_metadata`, with zeros for those that it lacks or keeps from us.
fn start(places: &Places<'_>, directory: &str) -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    let address = address::join(directory, METADATA);
    if let Err(error) = places.call(&address, |store, name| store.read(name, 0, &mut bytes)) {
        places.survive(error)?;
    }
    Ok(bytes)
}

/// Whether a directory's `_metadata` is Flink's, or has been wiped so that it may have been.
pub(in crate::audit) fn is_in(places: &Places<'_>, directory: &str) -> Result<bool> {
    let start = start(places, directory)?;
    let kept = start.iter().take(4).take_while(|byte| **byte != 0).count();
    Ok(start[..kept] == MAGIC.to_be_bytes()[..kept]
        && (kept == 4 || start[kept..].iter().all(|byte| *byte == 0)))
}

/// The number of a directory's snapshot, if that can be read.
pub(super) fn id_in(places: &Places<'_>, directory: &str) -> Result<Option<u64>> {
    let id = u128::from_be_bytes(start(places, directory)?) as u64;
    Ok(Some(id).filter(|id| (1..1 << 53).contains(id)))
}

/// Gives the snapshot's number, and all that it names.
pub(super) fn parse(mut reader: Reader<'_>) -> Parsed<(u64, References)> {
    if reader.u32()? != MAGIC {
        return Err(reader.malformed(4, "it does not start as Flink's does"));
    }
    let version = match reader.u32()? {
        version @ 3..=6 => version,
        version @ 1..256 => {
            return Err(reader.unsupported(4, format!("its version is {version}, not 3 to 6")));
        }
        version => return Err(reader.malformed(4, format!("{version} is no version"))),
    };
    let checkpoint = reader.u64()?;
    if checkpoint > i64::MAX as u64 {
        return Err(reader.malformed(8, "its number is below zero"));
    }

    for _ in 0..reader.count()? {
        if reader.u32()? != MASTER_MAGIC {
            return Err(reader.malformed(4, "a master's state does not start here"));
        }
        reader.blob()?;
    }
    let mut references = References::default();
    for _ in 0..reader.count()? {
        let operator = label(&mut reader, version)?.into();
        let tags_channels = version >= 6;
        let reader = &mut reader;
        let references = &mut references;
        operator_state(Handles { reader, references, operator, checkpoint, tags_channels })?;
    }
    if version >= 4 {
        java::skip(&mut reader)?;
    }
    Ok((checkpoint, references))
}

/// An operator's id as Flink prints it, after its name and its uid where it has them.
fn label(reader: &mut Reader<'_>, version: u32) -> Parsed<String> {
    let mut text = || -> Parsed<String> {
        Ok(if version >= 5 { reader.utf()?.chars().take(NAME).collect() } else { String::new() })
    };
    let name = text()?;
    let uid = text()?;
    let id = hex::encode(reader.array::<16>()?);
    Ok(match (name.is_empty(), uid.is_empty()) {
        (true, true) => id,
        (false, true) => format!("{name} ({id})"),
        (true, false) => format!("{uid} ({id})"),
        (false, false) => format!("{name} (uid {uid}, {id})"),
    })
}

fn operator_state(mut handles: Handles<'_, '_>) -> Parsed<()> {
    let parallelism = handles.reader.i32()?;
    handles.reader.skip(4)?;
    handles.stream(Part::Operator, 0)?;
    // Below zero, both the count and an index say that there is no state, since the task has finished.
    for _ in 0..handles.reader.i32()? {
        match handles.reader.i32()? {
            ..0 => {}
            index if index < parallelism => handles.subtask()?,
            index => {
                let cause = format!("it has subtask {index} of only {parallelism}");
                return Err(handles.reader.malformed(4, cause));
            }
        }
    }
    Ok(())
}

/// What Flink prints of a `_metadata` with this flaw.
pub(super) const fn flink_says(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::Cut { .. } => "Could not start the JobMaster … java.io.EOFException",
        Flaw::Malformed { offset: 0, .. } => {
            "Unexpected magic number. This can have multiple reasons"
        }
        Flaw::Malformed { offset: 4, .. } => "Unrecognized checkpoint version number",
        _ => "Could not start the JobMaster",
    }
}
