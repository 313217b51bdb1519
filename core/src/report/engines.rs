//! What `verify` found of the checkpoints that Flink and SeaTunnel keep themselves.

use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// Whose checkpoints they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// Apache Flink.
    Flink,
    /// Apache SeaTunnel.
    SeaTunnel,
}

/// What a restore from a snapshot would do. Of two that both hold, the later one here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outlook {
    /// All that it needs is there.
    Restores,
    /// Nothing is wrong with what was checked, but some of its files could not be.
    Unproven,
    /// It is sound, and the engine has forgotten to delete it.
    Leaked,
    /// The job goes on with no error, and loses, repeats or corrupts records.
    Loses,
    /// It will not restore, only because the job has gone on since. That is no damage.
    Superseded,
    /// It is in a version that is not read, or past a limit. That is no damage.
    Unsupported,
    /// It is being written, or was given up.
    Unfinished,
    /// The job will not start, or will fail once it needs the file.
    Fails,
}

/// The snapshots of one job of Flink's, or of one pipeline of SeaTunnel's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobHealth {
    /// Whose they are.
    pub engine: Engine,
    /// The directory that holds them.
    pub directory: String,
    /// For SeaTunnel: the pipeline.
    pub pipeline: Option<u32>,
    /// Newest first.
    pub snapshots: Vec<SnapshotHealth>,
    /// The `object` of the newest one that [restores](Outlook::Restores), or is only [unproven](Outlook::Unproven).
    pub newest_sound: Option<String>,
    /// What no check of these files can see.
    pub blind_spots: String,
}

/// One checkpoint or savepoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotHealth {
    /// Flink's directory, or SeaTunnel's file.
    pub object: String,
    /// Its number in the job, if that can be read.
    pub id: Option<u64>,
    /// What a restore would do.
    pub outlook: Outlook,
    /// How many files of state were checked.
    pub state_files: u64,
    /// How many open and pending files of sinks were checked.
    pub sink_files: u64,
    /// How many things are wrong with it. The report lists only the first [1,000](crate::limits::SNAPSHOT_FINDINGS).
    pub findings: u64,
    /// Why it is superseded, what was not checked, and where files were looked for.
    pub notes: Vec<String>,
}

/// What a finding means for a restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Impact {
    /// What a restore would do.
    pub outlook: Outlook,
    /// The snapshots that it holds for.
    pub snapshots: Vec<String>,
    /// The operator whose state names the object.
    pub operator: Option<String>,
    /// Where in the object the fault is.
    pub offset: Option<u64>,
    /// Words that the engine's log would have, with ` … ` for what lies between them.
    pub engine_says: Option<String>,
}

impl JobHealth {
    #[cfg(feature = "audit")]
    pub(crate) fn new(engine: Engine, directory: String, snapshots: Vec<SnapshotHealth>) -> Self {
        let blind_spots = match engine {
            Engine::Flink => {
                "Flink keeps no checksums. So a flipped bit cannot be checked: not in a state file or a \
                 RocksDB table, in a value or an offset in _metadata, or in a file that Flink's own writer \
                 has staged. Nor can an S3 tail that was replaced by one of the same length, or whether the \
                 job's code still fits its state."
            }
            Engine::SeaTunnel => {
                "SeaTunnel keeps no checksums. So a flipped bit in a connector's state cannot be checked."
            }
        };
        let newest_sound = snapshots.iter().find(|snapshot| snapshot.outlook <= Outlook::Unproven);
        Self {
            engine,
            directory,
            pipeline: None,
            newest_sound: newest_sound.map(|snapshot| snapshot.object.clone()),
            snapshots,
            blind_spots: blind_spots.into(),
        }
    }
}
