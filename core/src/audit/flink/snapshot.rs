//! One snapshot, read as far as the files that it needs.

use super::handles::{References, SinkState};
use super::metadata::{self, METADATA};
use super::relocation::Relocation;
use super::sink_state::{self, SinkFile};
use crate::audit::address;
use crate::audit::findings::Problem;
use crate::audit::places::Places;
use crate::audit::reader::{Flaw, Parsed, Stored};
use crate::report::Outlook;
use crate::store::EntryKind;
use crate::{Code, Error, Result, limits};
use alloc::{boxed::Box, string::String, vec::Vec};

pub(super) const PUT_BACK: &str =
    "put the file back from a backup, or restore from the newest sound snapshot";

/// When a snapshot was taken.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub id: u64,
    pub modified: Option<u64>,
}

pub(super) struct Snapshot<'a> {
    pub moment: Moment,
    pub references: References,
    pub relocation: Relocation<'a>,
    pub sink_files: Vec<SinkFile>,
    /// The states of sinks that could not be read.
    pub gaps: Vec<Gap>,
}

pub(super) enum Gap {
    Flawed(Box<Problem>),
    /// Its file is missing or cut, or cannot be reached.
    Unread(Error),
}

pub(super) enum Opened<'a> {
    Read(Box<Snapshot<'a>>),
    Unreadable(Box<Problem>),
    /// A running job has deleted it since it was listed.
    Vanished,
}

fn stored<'a>(places: &Places<'a>, address: &str, end: u64) -> Result<Stored<'a>> {
    let (store, name) = places.locate(address)?;
    Ok(Stored::new(store, name, address, end))
}

pub(super) fn open<'a>(places: &'a Places<'a>, directory: &str) -> Result<Opened<'a>> {
    let address = address::join(directory, METADATA);
    let flaw = match read(places, directory, &address) {
        Ok(Some(snapshot)) => return Ok(Opened::Read(snapshot.into())),
        Ok(None) => return Ok(Opened::Vanished),
        Err(Flaw::Store(error)) => places.survive(*error)?.into(),
        Err(flaw) => flaw,
    };
    let object = &places.name_of(&address);
    let problem = match places.stat(&address) {
        Ok(None) => return Ok(Opened::Vanished),
        Ok(Some(found)) if found.kind == EntryKind::Other => {
            let message = "_metadata is a link or a special file, which is not followed";
            let problem = Problem::new(Outlook::Unsupported, Code::Unsupported, object, message);
            problem.next("verify the directory that it leads to, or a copy made with `cp -rL`")
        }
        _ => {
            let says = metadata::flink_says(&flaw);
            Problem::of_flaw(flaw, object, METADATA, PUT_BACK).says(says)
        }
    };
    Ok(Opened::Unreadable(problem.into()))
}

fn read<'a>(
    places: &'a Places<'a>,
    directory: &str,
    address: &str,
) -> Parsed<Option<Snapshot<'a>>> {
    let Some(found) = places.stat(address)? else { return Ok(None) };
    let file = stored(places, address, found.size)?;
    let (id, mut references) = metadata::parse(file.reader())?;

    let relocation = Relocation::new(places, directory, id, &references);
    let states = core::mem::take(&mut references.sinks);
    let moment = Moment { id, modified: found.modified };
    let mut snapshot =
        Snapshot { moment, references, relocation, sink_files: Vec::new(), gaps: Vec::new() };
    for state in states {
        if snapshot.gaps.len() as u64 >= limits::SNAPSHOT_FINDINGS {
            break;
        }
        let mut holder = String::from(address);
        match snapshot.read_sink(places, &state, &file, &mut holder) {
            Ok(()) => {}
            Err(Flaw::Store(error)) => snapshot.gaps.push(Gap::Unread(places.survive(*error)?)),
            Err(flaw) => {
                let problem =
                    Problem::of_flaw(flaw, &places.name_of(&holder), "a sink's state", PUT_BACK);
                let problem = problem.of_operator(&state.operator);
                snapshot.gaps.push(Gap::Flawed(problem.into()));
            }
        }
    }
    Ok(Some(snapshot))
}

impl Snapshot<'_> {
    /// `holder` becomes the address of the file that has the state, if that is not `_metadata`.
    fn read_sink(
        &mut self,
        places: &Places<'_>,
        state: &SinkState,
        metadata: &Stored<'_>,
        holder: &mut String,
    ) -> Parsed<()> {
        let range = &state.stream.range;
        let apart;
        let mut reader = match &state.stream.path {
            None => metadata.reader(),
            Some(path) => {
                *holder = self.relocation.within(address::split(path).0, path)?;
                apart = stored(places, holder, range.end)?;
                apart.reader()
            }
        };
        reader.skip(range.start)?;
        let stream = reader.take(range.end - range.start)?;
        sink_state::read(stream, &state.offsets, state.kind, &state.operator, &mut self.sink_files)
    }
}
