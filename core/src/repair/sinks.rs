//! Giving a sink a new state: in place of its latest one, or of none.

use super::plan::{Consent, Cost, Step, Way};
use super::subject::{Subject, finding, full_name};
use crate::checkpoint::check::Output;
use crate::checkpoint::{Directory, Job, OwnerKind};
use crate::format::ledger::LedgerState;
use crate::format::manifest::Manifest;
use crate::format::sink::{SinkNames, SinkState};
use crate::format::{Handle, layout, name};
use crate::sink::{self, Saved, strays};
use crate::store::Store;
use crate::{Code, Error, Kind, Result, Seed, Side};
use alloc::{format, string::String, vec, vec::Vec};

/// Saves a checkpoint that takes the place of all others, and publishes `files` in place of the pending ones.
pub(super) fn replace_state(
    job: &mut Job<&dyn Store>,
    state: &SinkState,
    files: &[Handle],
) -> Result<()> {
    job.drop_pending();
    job.drop_checkpoints();
    let saved = sink::save_checkpoint(job, state, &LedgerState::default(), files);
    saved.map(drop).map_err(Error::with_sides_swapped)
}

/// Makes the sink's source start again from its beginning.
pub(super) fn forget_position(state: &mut SinkState) {
    state.committed.position = None;
    state.committed.ledger = LedgerState::default();
}

/// `kept` says which files the output has by then.
pub(super) fn way_from_start(kept: &str) -> Way {
    let does = "forget how far the source is shipped, so that the next run ships all of it again";
    let mut way = Way::new(Cost::Repeat, does.into());
    way.repeats.push(format!("each record of {kept} that the source still has"));
    way.loses.push(
        "each record that is in none of those files, and that a new sink would not read, as from a log that is deleted or rotated away"
            .into(),
    );
    way
}

pub(super) fn kept_files(state: &SinkState) -> String {
    format!("the {} files published so far, and of those that are open,", state.files)
}

/// Copies the bytes of all its open and pending files aside.
pub(super) fn keep_staged(subject: &mut Subject<'_>, step: &mut Step) -> Result<()> {
    let store_id = subject.directory.newest_index()?.map_or(0, |index| index.store_id);
    let area = name::join(&subject.files_home(store_id), layout::STAGED);
    let kept = subject.keep_area(subject.files_store(), &area, step);
    kept.map_err(|error| subject.on_files(error))
}

/// The newest manifest, and the sink's state in it. `None` if either is damaged, or it is no sink's.
pub(super) fn readable(subject: &Subject<'_>) -> Result<Option<(Manifest, Saved)>> {
    let directory = subject.directory;
    let read = directory.head().and_then(|head| {
        let saved = head.as_ref().map(|head| Saved::read(directory, head)).transpose()?;
        Ok(head.zip(saved.flatten()))
    });
    match read {
        Err(error) if error.kind() == Kind::Damaged => Ok(None),
        read => read,
    }
}

/// The position in the newest checkpoint of a sink that can still be read.
pub fn last_position(store: &dyn Store, state: &str) -> Result<Option<Vec<u8>>> {
    let directory = Directory::new(store, state)?;
    for id in directory.ids()?.into_iter().rev() {
        match directory.manifest(id).and_then(|manifest| Saved::read(directory, &manifest)) {
            Ok(saved) => return Ok(saved.and_then(|saved| saved.state.committed.position)),
            Err(error) if error.kind() == Kind::Damaged => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// For a sink whose ledger, or whose whole state, is lost.
pub(super) fn start_over(subject: &mut Subject<'_>, errors: &[Error]) -> Result<Step> {
    let directory = subject.directory;
    let readable = readable(subject)?;
    let is_apart = directory.newest_index()?.is_some_and(|index| index.apart);
    if is_apart && subject.output.is_none() {
        return subject.step(errors, Vec::new());
    }

    let way = match &readable {
        Some((_, saved)) => way_from_start(&kept_files(&saved.state)),
        None => way_from_start("the published files"),
    };
    let mut step = subject.step(errors, vec![way])?;
    if step.taken.is_none() {
        return Ok(step);
    }

    subject.keep_damaged(errors, &mut step)?;
    let is_rewind = readable.is_none();
    let (state, pending) = match readable {
        Some((head, Saved { mut state, .. })) => {
            state.prepared.clear();
            forget_position(&mut state);
            (state, head.pending().cloned().collect())
        }
        None => {
            keep_staged(subject, &mut step)?;
            let beside =
                Output { store: directory.store, directory: name::split(directory.path).0 };
            let names = subject.sink_names().unwrap_or(SinkNames(""));
            let state = state_after(subject.output.unwrap_or(beside), names);
            (state.map_err(|error| subject.on_files(error))?, Vec::new())
        }
    };
    let mut job = subject.take_over()?;
    if is_rewind {
        job.note_rewind();
    }
    replace_state(&mut job, &state, &pending).map(|()| step)
}

/// The state of a sink that has shipped nothing, and whose numbers start past those of its files.
fn state_after(output: Output<'_>, names: SinkNames<'_>) -> Result<SinkState> {
    let mut state = SinkState { directory: output.directory.into(), ..SinkState::default() };
    let next = &mut state.committed.next;
    strays::each_file(output.store, output.directory, names, &mut |files| {
        let numbers = files.iter().filter_map(|file| names.number(file));
        *next = numbers.map(|number| number.saturating_add(1)).fold(*next, u64::max);
        true
    })?;
    Ok(state)
}

/// For the sink with this name, if `output` has its files and its state is not there. That belongs in
/// `output` too, or below `elsewhere`.
pub fn lost_state(
    output: Output<'_>,
    elsewhere: Option<(&dyn Store, &str)>,
    name: &str,
    consent: Consent,
    seed: Seed,
) -> Result<Option<Step>> {
    let names = SinkNames(name);
    let (store, home) = elsewhere.unwrap_or((output.store, output.directory));
    let home = names.state(home);
    let checkpoints = Directory::new(store, &home)?;
    let error = match strays::refuse(output.store, output.directory, names, checkpoints) {
        Err(error) if error.code() == Code::StateLost => error,
        // A state that has lost its manifests is a damaged one.
        Err(error) if error.kind() == Kind::Damaged => return Ok(None),
        refused => return refused.map(|()| None).map_err(Error::with_sides_swapped),
    };

    let mut way = way_from_start("the published files");
    way.does[0] =
        "give the sink a new state, so that the next run ships all of its source again".into();
    let findings = vec![finding(output.store, &error)];
    let step = Step::new(full_name(store, &home), findings, vec![way], consent);
    if step.taken.is_some() {
        let state = state_after(output, names).map_err(|error| error.on(Side::Other))?;
        let apart = elsewhere.map(|_| (output.store, output.directory.into()));
        let kind = OwnerKind::Sink { output: apart };
        replace_state(&mut Job::take_over_damaged(store, &home, kind, None, seed)?, &state, &[])?;
    }
    Ok(Some(step))
}
