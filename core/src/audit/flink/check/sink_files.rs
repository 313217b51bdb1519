//! What becomes of each unfinished file of a snapshot's sinks.

use super::Checker;
use crate::audit::address;
use crate::audit::findings::Findings;
use crate::audit::flink::fate::{Case, Fate};
use crate::audit::flink::latest::Latest;
use crate::audit::flink::names;
use crate::audit::flink::recoverable::Staging;
use crate::audit::flink::sink_state::SinkFile;
use crate::audit::flink::snapshot::Snapshot;
use crate::audit::flink::{ours, staged_file, upload};
use crate::report::{Outlook, SnapshotHealth};
use crate::{Result, limits};
use alloc::{format, vec};

impl Checker<'_> {
    pub(super) fn sink_files(
        &mut self,
        snapshot: &Snapshot<'_>,
        health: &mut SnapshotHealth,
        problems: &mut Findings,
    ) -> Result<()> {
        let buffer = &mut vec![0; limits::BUFFER];
        for file in &snapshot.sink_files {
            let mut fate = self.sink_file(snapshot, file, &health.object, buffer);
            // A running job may have committed the file between two looks.
            if matches!(fate, Ok(Fate::Wrong(_))) {
                fate = self.sink_file(snapshot, file, &health.object, buffer);
            }
            match fate {
                Err(error) => {
                    let error = self.places.survive(error)?.with_object(file.output());
                    self.leave_unchecked(health, "the sink's files", error)?;
                    continue;
                }
                Ok(Fate::Unchecked(reason)) => {
                    health.note(Outlook::Unproven, format!("not checked: {reason}"));
                    continue;
                }
                Ok(Fate::Sound) => {}
                Ok(Fate::Superseded(reason)) if health.outlook < Outlook::Superseded => {
                    health.note(Outlook::Superseded, reason);
                }
                Ok(Fate::Superseded(_)) => {}
                Ok(Fate::Wrong(problem)) => {
                    problems.add(health, problem.of_operator(&file.operator))
                }
            }
            health.sink_files += 1;
        }
        Ok(())
    }

    fn sink_file(
        &mut self,
        snapshot: &Snapshot<'_>,
        file: &SinkFile,
        object: &str,
        buffer: &mut [u8],
    ) -> Result<Fate> {
        // A savepoint's name has only six digits of its job's id, which other jobs may share.
        let is_savepoint = names::savepoint_job(address::split(object).1).is_some();
        let latest = self.latest.as_ref().filter(|it| !is_savepoint || it.writes_to(file.output()));
        let case = &Case {
            places: self.places,
            relocation: &snapshot.relocation,
            file,
            is_old: latest.is_some(),
            is_done: latest.is_some_and(|latest| !latest.targets.contains(&file.target)),
        };
        let fate = self.judge(case, object, buffer)?;
        let is_gone = matches!(&fate, Fate::Wrong(problem) if problem.is_absence());
        if !is_gone || case.is_done {
            return Ok(fate);
        }

        // Nothing shows which snapshot a job was restored from, so this one is not called sound for it.
        let is_heir =
            |it: &&Latest| it.writes_to(file.output()) && !it.targets.contains(&file.target);
        let Some(heir) = self.checked.after(snapshot.moment).find(is_heir) else { return Ok(fate) };
        let reason = format!(
            "{} is gone, as it would be if the later job {:?} was restored from this one",
            case.title(),
            heir.job
        );
        Ok(match self.judge(&Case { is_old: true, is_done: true, ..*case }, object, buffer)? {
            Fate::Sound => Fate::Unchecked(reason),
            Fate::Superseded(_) => Fate::Superseded(reason),
            fate => fate,
        })
    }

    fn judge(&mut self, case: &Case<'_>, object: &str, buffer: &mut [u8]) -> Result<Fate> {
        let file = case.file;
        match &file.staging {
            Staging::Local(staged) => staged_file::judge(case, staged),
            Staging::Upload(upload) => upload::judge(case, upload),
            Staging::Other => Ok(Fate::Unchecked(format!(
                "the sink's files in {:?}, since only the writers for a disk and for S3 are known",
                file.output()
            ))),
            Staging::Ours(ours) => match &**ours {
                Err(error) => Ok(ours::judge_corrupt(case, object, error)),
                Ok(ours) => {
                    let fate = ours::judge(case, ours, buffer)?;
                    if self.lineages.insert(ours.handle.lineage()) && matches!(fate, Fate::Sound) {
                        self.sound_bytes = self.sound_bytes.saturating_add(ours.handle.length());
                    }
                    Ok(fate)
                }
            },
        }
    }
}
