//! A sink's open and pending files whose staged bytes are damaged or missing.
//!
//! Each gets a replacement under its own name, with the same records as the source has them. One
//! checkpoint then swaps them all, and leaves the position as it was.

use super::plan::{Cost, Step, Way};
use super::sinks;
use super::source::{LostFile, Rewind, SavedSink, Supply};
use super::subject::{Subject, full_name};
use crate::checkpoint::{self, Job};
use crate::format::layout::{self, Stored};
use crate::format::manifest::Manifest;
use crate::format::sink::{SinkNames, SinkState};
use crate::format::{Handle, name};
use crate::sink::{LedgerItem, Saved, SourceRange};
use crate::store::{At, Store};
use crate::stream::occupant::{self, Occupant};
use crate::stream::{Options, Stream, commit, exclusion, listed, query};
use crate::{Code, Error, Kind, Result, access, limits};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};

struct Lost {
    handle: Handle,
    error: Error,
    /// Nothing is left of it, as after it was published and a consumer took it.
    may_be_taken: bool,
    /// Its commit was cut short, and may have published it.
    is_unconfirmed: bool,
    file: LostFile,
    /// `None` if the source cannot tell which records it had.
    supply: Option<Supply>,
}

pub(super) fn replace(subject: &mut Subject<'_>) -> Result<Option<Step>> {
    let Some((head, Saved { state, ledger })) = read_saved(subject)? else { return Ok(None) };
    let found = find_lost(subject, &head, &state);
    let mut lost = found.map_err(|error| subject.on_files(error))?;
    if lost.is_empty() {
        return Ok(None);
    }

    let items = match ledger {
        // The step after this one is for that.
        Err(error) if error.kind() == Kind::Damaged => return Ok(None),
        items => items?,
    };
    ask_source(subject, &head, &state, items, &mut lost)?;
    let unknown: Vec<_> = lost.iter().filter(|it| it.supply.is_none()).map(|it| &it.file).collect();
    let rewind = subject.source.rewind(&unknown);
    let mut ways = vec![way_forward(subject, &lost)];
    let can_go_back = !unknown.is_empty() && state.prepared.is_empty();
    if can_go_back {
        ways.push(way_back(subject, &state, &lost, rewind.as_ref()));
    } else if ways[0].cost == Cost::Repeat {
        ways.extend(way_past_unconfirmed(subject, &lost));
    }
    let errors: Vec<_> = lost.iter().map(|it| subject.on_files(it.error.clone())).collect();
    let mut step = subject.step(&errors, ways)?;
    let Some(cost) = step.taken else { return Ok(Some(step)) };

    let mut state = state;
    match rewind {
        _ if cost == step.ways[0].cost => {}
        _ if !can_go_back => {
            lost.iter_mut().filter(|lost| lost.is_unconfirmed).for_each(|lost| lost.supply = None);
        }
        Some(rewind) => state.committed.position = Some(rewind.position),
        None => {
            sinks::forget_position(&mut state);
            lost.iter_mut().for_each(|lost| lost.supply = None);
        }
    }
    swap(subject, &head, state, &lost, &mut step).map(|()| Some(step))
}

/// `None` unless it is a sink whose latest checkpoint can be read, and whose files can be reached.
fn read_saved(subject: &Subject<'_>) -> Result<Option<(Manifest, Saved)>> {
    let directory = subject.directory;
    let read = || {
        let Some(head) = subject.newest.map(|id| directory.manifest(id)).transpose()? else {
            return Ok(None);
        };
        let is_reached = match subject.output {
            Some(_) => head.index.apart,
            None => !head.index.apart && head.index.home == directory.path,
        };
        if !is_reached {
            return Ok(None);
        }
        let Some(saved) = Saved::read(directory, &head)? else { return Ok(None) };
        // From another root, all its files would seem to be missing.
        let has_files = head.pending().chain(saved.state.streams()).next().is_some();
        if has_files && subject.output.is_some_and(|it| it.directory != saved.state.directory) {
            return Err(directory.wrong_root(&head.index));
        }
        Ok(Some((head, saved)))
    };
    match read() {
        Err(error) if error.kind() == Kind::Damaged => Ok(None),
        read => read,
    }
}

fn find_lost(subject: &Subject<'_>, head: &Manifest, state: &SinkState) -> Result<Vec<Lost>> {
    let store = subject.files_store();
    let buffer = &mut vec![0; limits::BUFFER];
    let went_back = head.index.rewound > state.rewound;
    let pending = head.pending().map(|handle| (handle, true));
    let mut lineages = BTreeSet::new();
    let mut lost = Vec::new();
    for (handle, is_pending) in pending.chain(state.streams().map(|handle| (handle, false))) {
        let error = match commit::verify(store, handle, buffer) {
            Ok(()) => continue,
            Err(error) if error.kind() == Kind::Damaged => error,
            Err(error) => return Err(error),
        };
        let is_published = match is_pending {
            true => query::is_published(store, handle, buffer)?,
            // As the sink itself judges it after a rollback.
            false if went_back && error.code() == Code::Missing => true,
            false => {
                matches!(occupant::of(store, handle, handle.target(), buffer)?, Occupant::Ours)
            }
        };
        if is_published || !lineages.insert(handle.lineage()) {
            continue;
        }
        let partition = name::below(&state.directory, name::split(handle.target()).0).into();
        lost.push(Lost {
            handle: handle.clone(),
            error,
            may_be_taken: is_pending && query::is_gone(store, handle, buffer)?,
            is_unconfirmed: is_pending && exclusion::is_unconfirmed(store, handle)?,
            file: LostFile { partition, ranges: Vec::new() },
            supply: None,
        });
    }
    Ok(lost)
}

fn ask_source(
    subject: &mut Subject<'_>,
    head: &Manifest,
    state: &SinkState,
    items: Vec<LedgerItem>,
    lost: &mut [Lost],
) -> Result<()> {
    let position = state.committed.position.clone().unwrap_or_default();
    if let Some(output) = subject.output {
        let home = subject.files_home(head.index.store_id);
        let entries = access::entries(output.store, &home, "");
        if entries.map_err(|error| subject.on_files(error))?.is_empty() {
            subject.source.confirm_output(&position)?;
        }
    }
    // The ledger is that of the committed checkpoint, and a file may have grown since.
    if !state.prepared.is_empty() {
        return Ok(());
    }

    let mut entries = Vec::new();
    let mut ranges = BTreeMap::<u64, Vec<SourceRange>>::new();
    for item in items {
        match item {
            LedgerItem::Entry(key, value) => entries.push((key, value)),
            LedgerItem::Range(range) => ranges.entry(range.file).or_default().push(range),
        }
    }
    let manifest = subject.directory.name(Stored::Manifest(head.index.id));
    let saved_ms = subject.directory.store.stat(&manifest).needed_at(&manifest)?.modified;
    subject.source.open(SavedSink { position, entries, saved_ms })?;

    let names = subject.sink_names().unwrap_or(SinkNames(""));
    for lost in lost {
        let number = names.number(lost.handle.target()).unwrap_or_default();
        lost.file.ranges = ranges.remove(&number).unwrap_or_default();
        if !lost.file.ranges.is_empty() {
            lost.supply = subject.source.resend(&lost.file, &mut |_| Ok(()))?;
        }
    }
    Ok(())
}

fn describe(subject: &Subject<'_>, Lost { handle, file, supply, .. }: &Lost) -> String {
    let target = full_name(subject.files_store(), handle.target());
    match file.ranges.iter().map(|range| range.records).fold(0, u64::saturating_add) {
        // Without a supply, its ranges may not be all.
        records if records > 0 && supply.is_some() => {
            format!("the {records} records of {target:?}")
        }
        _ => format!("the records of {target:?} ({} bytes)", handle.length()),
    }
}

/// Ships again what the source has, and gives up the rest.
fn way_forward<'a>(subject: &Subject<'_>, lost: impl IntoIterator<Item = &'a Lost>) -> Way {
    let mut way = Way { cost: Cost::Nothing, does: vec![], loses: vec![], repeats: vec![] };
    for each in lost {
        let records = describe(subject, each);
        let Some(supply) = each.supply.as_ref().filter(|supply| !supply.found.is_empty()) else {
            way.does.push(format!("give up {records}"));
            let lacking = each.supply.as_ref().map(|supply| supply.lacking.clone());
            way.loses.extend(lacking.unwrap_or(vec![records]));
            continue;
        };
        let which = if supply.lacking.is_empty() { "" } else { "what is left of " };
        way.does.push(format!("ship {which}{records} again, from {}", supply.found.join(", ")));
        way.loses.extend_from_slice(&supply.lacking);
        way.repeats.extend_from_slice(&supply.surplus);
        if each.is_unconfirmed {
            way.repeats.push(format!("{records}, if a consumer has taken that file"));
        } else if each.may_be_taken {
            way.does.push(
                "take it that no consumer has that file, since no receipt says that it was published"
                    .into(),
            );
        }
    }
    if !way.repeats.is_empty() {
        way.cost = Cost::Repeat;
    }
    if !way.loses.is_empty() {
        way.cost = Cost::Lose;
    }
    way
}

/// As the way forward, but it counts as published each file that may be. `None` if there is none.
fn way_past_unconfirmed(subject: &Subject<'_>, lost: &[Lost]) -> Option<Way> {
    let mut way = way_forward(subject, lost.iter().filter(|lost| !lost.is_unconfirmed));
    for each in lost.iter().filter(|lost| lost.is_unconfirmed) {
        let records = describe(subject, each);
        way.does.push(format!("count {records} as published"));
        way.loses.push(format!("{records}, unless a consumer has taken that file"));
        way.cost = Cost::Lose;
    }
    (way.cost == Cost::Lose).then_some(way)
}

/// Has the source itself go back, for the files whose records it cannot pick out.
fn way_back(
    subject: &Subject<'_>,
    state: &SinkState,
    lost: &[Lost],
    rewind: Option<&Rewind>,
) -> Way {
    let mut way = sinks::way_from_start(&sinks::kept_files(state));
    if let Some(Rewind { does, repeats, .. }) = rewind {
        way.does = vec![does.clone()];
        way.repeats.clone_from(repeats);
        way.loses.clear();
    }
    for each in lost {
        way.loses.push(format!("those of {} that do not come again", describe(subject, each)));
    }
    way
}

fn swap(
    subject: &mut Subject<'_>,
    head: &Manifest,
    mut state: SinkState,
    lost: &[Lost],
    step: &mut Step,
) -> Result<()> {
    let mut job = subject.take_over()?;
    let area = name::join(&subject.files_home(head.index.store_id), layout::STAGED);
    let mut files = Vec::new();
    for lost in lost {
        let replaced = keep(subject, &area, &lost.handle, step)
            .and_then(|()| stop_commits(subject.files_store(), lost))
            .and_then(|()| write_again(subject, &mut job, lost))
            .map_err(|error| subject.on_files(error));
        let look = || job.check().map_err(Error::with_sides_swapped);
        files.extend(replaced.map_err(|error| checkpoint::explain(error, look))?);
    }
    for file in &files {
        state.files += 1;
        state.bytes = state.bytes.saturating_add(file.length());
    }

    let lineages: BTreeSet<_> = lost.iter().map(|lost| lost.handle.lineage()).collect();
    let is_sound = |handle: &Handle| !lineages.contains(&handle.lineage());
    for file in head.pending() {
        if is_sound(file) {
            files.push(file.clone());
        } else {
            state.files = state.files.saturating_sub(1);
            state.bytes = state.bytes.saturating_sub(file.length());
        }
    }
    for checkpoint in [&mut state.committed].into_iter().chain(&mut state.prepared) {
        checkpoint.open.retain(|(handle, _)| is_sound(handle));
        checkpoint.sealed.retain(is_sound);
    }

    let names = subject.sink_names().unwrap_or(SinkNames(""));
    files.sort_by_cached_key(|file| names.number(file.target()));
    sinks::replace_state(&mut job, &state, &files)
}

fn keep(subject: &mut Subject<'_>, area: &str, handle: &Handle, step: &mut Step) -> Result<()> {
    let store = subject.files_store();
    let objects = listed::of_stream(store, handle.place())?;
    objects.iter().try_for_each(|object| subject.keep(store, area, &object.path, step))
}

/// A request to publish the file may still be on its way.
fn stop_commits(store: &dyn Store, Lost { handle, is_unconfirmed, .. }: &Lost) -> Result<()> {
    exclusion::revoke_all(store, handle)?;
    if exclusion::is_unconfirmed(store, handle)? != *is_unconfirmed
        || query::is_published(store, handle, &mut vec![0; limits::BUFFER])?
    {
        return Err(Error::new(Code::Contended, handle.target()));
    }
    Ok(())
}

/// `None` if the source has none of its records.
fn write_again(
    subject: &mut Subject<'_>,
    job: &mut Job<&dyn Store>,
    lost: &Lost,
) -> Result<Option<Handle>> {
    if lost.supply.as_ref().is_none_or(|supply| supply.found.is_empty()) {
        return Ok(None);
    }
    let options = Options::new().ticket(&job.admit(None)?)?;
    let target = lost.handle.target();
    let mut stream = Stream::open(subject.files_store(), target, &options, subject.seed.fork())?;
    if subject.source.resend(&lost.file, &mut |bytes| stream.write(bytes))? != lost.supply {
        return Err(Error::new(Code::Contended, target).with_cause("its source has changed"));
    }
    Ok(Some(stream.seal(&mut vec![0; limits::BUFFER])?.clone()))
}
