//! Whether SeaTunnel will go on from the right `.ser` file, and which ones it has left behind.

use super::name::SerName;
use super::ser::{self, Ser};
use crate::audit::address;
use crate::audit::findings::{Findings, Problem};
use crate::audit::places::{Entry, Places};
use crate::audit::reader::{Flaw, Stored};
use crate::audit::unreferenced::Unreferenced;
use crate::report::{Engine, JobHealth, Outlook, SnapshotHealth};
use crate::store::EntryKind;
use crate::{Code, Result};
use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

const DELETE: &str = "put the file back from a backup, or move it away, so that the job goes on from the \
    one before. If a full disk or a crash left it so, no sink has committed its records";
const DELETE_OLD: &str = "move the file away: the job goes on from a later one";
const TEMPORARY: &str = "a write that did not end has left it, unless that is still under way";
const LEAKED: &str =
    "the numbers after it have a gap, so the engine has most likely forgotten to delete it";

struct File {
    entry: Entry,
    name: Option<SerName>,
    is_leaked: bool,
}

/// The files of each pipeline, with the highest id first. Those whose names do not parse have no pipeline.
fn pipelines(places: &Places<'_>, directory: &str) -> Result<BTreeMap<Option<u32>, Vec<File>>> {
    let is_wanted = |entry: &Entry| entry.kind == EntryKind::Object && SerName::is_ser(&entry.own);
    let mut pipelines = BTreeMap::<_, Vec<_>>::new();
    for entry in places.list(directory, is_wanted).map_err(|error| places.named(error))? {
        let name = SerName::parse(&entry.own);
        let file = File { entry, name, is_leaked: false };
        pipelines.entry(name.map(|name| name.pipeline)).or_default().push(file);
    }

    for files in pipelines.values_mut() {
        files.sort_by_key(|file| core::cmp::Reverse(file.name.map(|name| (name.id, name.time))));
        // A master deletes only what it has stored itself, and its ids follow each other.
        let mut lowest = None;
        for file in files {
            let Some(name) = file.name.filter(|name| !name.is_temporary) else { continue };
            file.is_leaked = lowest.is_some_and(|lowest| lowest - name.id > 1);
            if !file.is_leaked {
                lowest = Some(name.id);
            }
        }
    }
    Ok(pipelines)
}

pub(in crate::audit) fn job(
    places: &Places<'_>,
    directory: &str,
    findings: &mut Findings,
) -> Result<Vec<JobHealth>> {
    let mut jobs = Vec::new();
    // A name that does not parse comes first, and stops every pipeline.
    let mut obstacle_to_all = None;
    for (pipeline, files) in pipelines(places, directory)? {
        // The own name of the damaged file that the engine would try first.
        let mut obstacle: Option<String> = obstacle_to_all.clone();
        let whole = |file: &File| file.name.filter(|name| !name.is_temporary);
        let highest = files.iter().find_map(whole);

        let mut snapshots = Vec::new();
        for file in &files {
            let address = address::join(directory, &file.entry.own);
            let mut health =
                SnapshotHealth::new(places.name_of(&address), file.name.map(|it| it.id));
            if file.entry.own.ends_with("tmp") {
                health.note(Outlook::Unfinished, TEMPORARY.into());
                snapshots.push(health);
                continue;
            }
            let Some(problems) = check(places, &address, file, highest)? else { continue };
            health.state_files = 1;
            if file.is_leaked {
                health.note(Outlook::Leaked, LEAKED.into());
            }
            problems.into_iter().for_each(|problem| findings.add(&mut health, problem));
            if health.outlook == Outlook::Fails
                && file.name.is_none_or(|it| Some(it.id) == highest.map(|it| it.id))
            {
                obstacle.get_or_insert_with(|| file.entry.own.clone());
            } else if let Some(own) = &obstacle {
                health.note(
                    Outlook::Restores,
                    format!("the engine takes it only once {own:?} is moved away"),
                );
            }
            snapshots.push(health);
        }
        if pipeline.is_none() {
            obstacle_to_all = obstacle;
        }

        let job = JobHealth::new(Engine::SeaTunnel, places.name_of(directory), snapshots);
        jobs.push(JobHealth { pipeline, ..job });
    }
    Ok(jobs)
}

/// `None` if a running job has deleted the file since it was listed.
fn check(
    places: &Places<'_>,
    address: &str,
    file: &File,
    highest: Option<SerName>,
) -> Result<Option<Vec<Problem>>> {
    let object = &places.name_of(address);
    let (store, name) = places.locate(address)?;
    let is_old = file.name.zip(highest).is_some_and(|(name, highest)| name.id < highest.id);
    let remedy = if is_old { DELETE_OLD } else { DELETE };
    let mut problems = Vec::new();
    match ser::parse(Stored::new(store, name, address, file.entry.size).reader()) {
        Err(Flaw::Store(error)) if error.code() == Code::Missing => return Ok(None),
        Err(Flaw::Store(error)) => {
            problems.push(Problem::of_flaw(places.survive(*error)?.into(), object, "", ""));
        }
        Err(_) if file.entry.size == 0 => {
            let message = "the checkpoint is empty (expected a pipeline's state, found 0 bytes)";
            let problem = Problem::new(Outlook::Fails, Code::WrongLength, object, message);
            problems.push(problem.says("java.lang.NullPointerException").next(remedy));
        }
        Err(flaw) => {
            let problem = Problem::of_flaw(flaw, object, "the checkpoint", remedy);
            problems.push(problem.says("Reading from a byte array threw an IOException"));
        }
        Ok(ser) => problems.extend(misnamed(address, object, file.name, &ser)),
    }

    if let Some((name, highest)) = file.name.zip(highest)
        && name.id < highest.id
        && name.time >= highest.time
    {
        let message = format!(
            "SeaTunnel goes by the clock in the name, so it may restore this checkpoint and repeat records \
             in silence (expected checkpoint {}, found {})",
            highest.id, name.id
        );
        let remedy = "move this file away. But if the job was started anew under its old id, move away \
                      those of the earlier run";
        let problem = Problem::new(Outlook::Loses, Code::TargetChanged, object, message);
        problems.push(problem.values(highest.id, name.id).next(remedy));
    }
    Ok(Some(problems))
}

fn misnamed(address: &str, object: &str, name: Option<SerName>, ser: &Ser) -> Option<Problem> {
    let directory = address::parent_name(address);
    let holds = format!("checkpoint {} of pipeline {} of job {:?}", ser.id, ser.pipeline, ser.job);
    let right = format!("{}/<time>-0-{}-{}.ser", ser.job, ser.pipeline, ser.id);
    let remedy: String = format!("move the file away, or give it its own name back: {right:?}");

    let Some(name) = name else {
        let message =
            format!("SeaTunnel cannot read this name, which stops each restore; it holds {holds}");
        return Some(Problem::new(Outlook::Fails, Code::BadName, object, message).next(remedy));
    };
    // A copy of a job's directory may have any name, but a number is a job's id.
    let is_other_job = directory.parse::<u64>().is_ok() && directory != ser.job;
    if !is_other_job && (u64::from(name.pipeline), name.id) == (ser.pipeline, ser.id) {
        return None;
    }
    let message = format!(
        "the file is misnamed, and a restore goes by its name (expected checkpoint {} of pipeline {} of \
         its directory's job, found {holds})",
        name.id, name.pipeline
    );
    let problem = Problem::new(Outlook::Loses, Code::BadName, object, message);
    Some(problem.values(name.id, ser.id).next(remedy))
}

pub(in crate::audit) fn list_leaks(
    places: &Places<'_>,
    directory: &str,
    out: &mut Unreferenced<'_>,
) -> Result<()> {
    for file in pipelines(places, directory)?.values().flatten() {
        if file.entry.own.ends_with("tmp") {
            out.add(directory, &file.entry, TEMPORARY.into());
        } else if file.is_leaked {
            out.add(directory, &file.entry, LEAKED.into());
        }
    }
    Ok(())
}
