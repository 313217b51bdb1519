//! The bytes of a `.ser` file: a `PipelineState`, in Protostuff's form of Protocol Buffers.

use crate::audit::reader::{Flaw, Parsed, Reader, Stored};
use crate::store::Store;
use crate::{Code, Error, Result};
use alloc::{format, string::String};
use core::ops::Range;

const NUMBER: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const BYTES: u64 = 2;
const START_OF_GROUP: u64 = 3;
const END_OF_GROUP: u64 = 4;
const FOUR_BYTES: u64 = 5;

pub(crate) struct Ser {
    pub job: String,
    pub pipeline: u64,
    pub id: u64,
    /// Where the checkpoint itself lies, which is all that the engine gave its storage.
    pub states: Range<u64>,
}

impl Ser {
    /// Reads a file, for a restore.
    pub fn read(store: &dyn Store, name: &str, size: u64) -> Result<Self> {
        let unreadable = |cause: &str| Error::new(Code::Unreadable, name).with_cause(cause);
        parse(Stored::new(store, name, name, size).reader()).map_err(|flaw| match flaw {
            Flaw::Store(error) => *error,
            Flaw::Cut { needed, end, .. } => Error::new(Code::WrongLength, name)
                .with_cause("it is cut short")
                .with_values(needed, end),
            Flaw::Malformed { offset, cause } | Flaw::Unsupported { offset, cause } => {
                unreadable(&format!("at offset {offset}, {cause}"))
            }
            Flaw::Checksum { .. } => unreadable(""),
        })
    }
}

/// Passes over the tag of the field that must come next.
fn field(reader: &mut Reader<'_>, number: u64, wire_type: u64) -> Parsed<()> {
    if u64::from(reader.u8()?) == number << 3 | wire_type {
        return Ok(());
    }
    Err(reader.malformed(1, format!("field {number} of a pipeline's state does not start here")))
}

fn bytes<'a>(reader: &mut Reader<'a>) -> Parsed<Reader<'a>> {
    let length = reader.varint()?;
    reader.take(length)
}

pub(super) fn parse(mut reader: Reader<'_>) -> Parsed<Ser> {
    field(&mut reader, 1, BYTES)?;
    let job = bytes(&mut reader)?.into_text()?;
    field(&mut reader, 2, NUMBER)?;
    let pipeline = reader.varint()?;
    field(&mut reader, 3, NUMBER)?;
    let id = reader.varint()?;
    field(&mut reader, 4, BYTES)?;
    let states = bytes(&mut reader)?;

    skip_fields(states)?;
    // A later release may add some.
    skip_fields(reader)?;
    Ok(Ser { job, pipeline, id, states: states.at..states.end })
}

/// Checks that all that is left is whole fields, and that each group ends.
fn skip_fields(mut reader: Reader<'_>) -> Parsed<()> {
    let mut depth = 0_u64;
    while reader.left() > 0 || depth > 0 {
        let tag = reader.varint()?;
        match tag & 7 {
            _ if tag >> 3 == 0 => return Err(reader.malformed(1, "a field has the number 0")),
            NUMBER => _ = reader.varint()?,
            EIGHT_BYTES => reader.skip(8)?,
            BYTES => _ = bytes(&mut reader)?,
            START_OF_GROUP => depth += 1,
            END_OF_GROUP if depth > 0 => depth -= 1,
            FOUR_BYTES => reader.skip(4)?,
            _ => return Err(reader.malformed(1, "no field starts here")),
        }
    }
    Ok(())
}
