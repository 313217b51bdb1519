//! What a copy or a shipper tells while it runs.

use crate::report::Finding;
use crate::{Cancel, Error};
use serde_json::{Map, Value, json};
use std::fmt;
use std::sync::Arc;

/// How much an [`Event`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// One of many steps, such as a checkpoint.
    Debug,
    /// Worth a line in a log.
    Info,
    /// The work goes on, and somebody should know.
    Warning,
    /// Some of the work has failed.
    Error,
}

impl Level {
    /// Its name in JSON.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// Progress, or a warning.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// How much it matters.
    pub level: Level,
    /// One line, for people.
    pub message: String,
    /// The same, for programs.
    pub detail: Detail,
}

/// What has happened. Each `file` is a path or a URL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Detail {
    /// A copy has got this far. It comes at the start and the end of a file, and about 20 times a second between.
    #[non_exhaustive]
    Progress {
        /// The target.
        file: String,
        /// How many bytes it has, with those of earlier runs.
        bytes: u64,
        /// How many it will have, if that is known.
        total: Option<u64>,
        /// How many a later run can go on from.
        durable: u64,
    },
    /// A file has appeared.
    #[non_exhaustive]
    Published {
        /// The file.
        file: String,
        /// Its size.
        bytes: u64,
    },
    /// A copy has found its bytes at the target.
    #[non_exhaustive]
    AlreadyPublished {
        /// The target.
        file: String,
    },
    /// All that a shipper has read in this run is durable.
    #[non_exhaustive]
    Checkpoint {
        /// How many records that is.
        records: u64,
        /// How many bytes.
        bytes: u64,
        /// Every file up to this number is published.
        watermark: u64,
    },
    /// One of several files could not be copied.
    #[non_exhaustive]
    Failed {
        /// Why.
        error: Error,
    },
    /// Anything else.
    #[non_exhaustive]
    Notice {
        /// A stable name, such as `resuming` or `held-back`.
        name: &'static str,
        /// What it concerns, such as the `source`.
        fields: Map<String, Value>,
    },
}

impl Event {
    /// `fields` is a JSON object.
    pub(crate) fn notice(level: Level, name: &'static str, message: &str, fields: Value) -> Self {
        let fields = serde_json::from_value(fields).unwrap_or_default();
        Self { level, message: message.into(), detail: Detail::Notice { name, fields } }
    }

    pub(crate) fn published(level: Level, file: String, bytes: u64) -> Self {
        let message = format!("published {file:?}, {}", crate::quantity::bytes(bytes));
        Self { level, message, detail: Detail::Published { file, bytes } }
    }

    pub(crate) fn already_published(level: Level, file: String) -> Self {
        let message = format!("{file:?} is already published");
        Self { level, message, detail: Detail::AlreadyPublished { file } }
    }

    pub(crate) fn failed(error: Error) -> Self {
        Self { level: Level::Error, message: error.to_string(), detail: Detail::Failed { error } }
    }

    /// An object with `level`, `event` and `message`, and the fields of its detail.
    pub fn to_json(&self) -> Value {
        let (name, mut object) = match &self.detail {
            Detail::Progress { file, bytes, total, durable } => (
                "progress",
                json!({ "file": file, "bytes": bytes, "total": total, "durable": durable }),
            ),
            Detail::Published { file, bytes } => {
                ("published", json!({ "file": file, "bytes": bytes }))
            }
            Detail::AlreadyPublished { file } => ("already-published", json!({ "file": file })),
            Detail::Checkpoint { records, bytes, watermark } => (
                "checkpoint",
                json!({ "records": records, "bytes": bytes, "watermark": watermark }),
            ),
            Detail::Failed { error } => ("failed", json!({ "error": Finding::from(error) })),
            Detail::Notice { name, fields } => (*name, fields.clone().into()),
        };
        object["level"] = self.level.as_str().into();
        object["event"] = name.into();
        object["message"] = self.message.clone().into();
        object
    }
}

/// How a caller follows a copy or a shipper, and stops it. By default, warnings go to standard error.
#[derive(Clone)]
pub struct Watch {
    listener: Arc<dyn Fn(&Event) + Send + Sync>,
    pub(crate) cancel: Cancel,
}

impl Watch {
    /// Passes each event to `listener`, on the thread that does the work. While a store keeps
    /// that one waiting, a second thread tells of followed files that are at risk.
    pub fn new(listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), cancel: Cancel::new() }
    }

    /// Lets `token` stop the work.
    #[must_use]
    pub fn cancel_with(self, token: &Cancel) -> Self {
        Self { cancel: token.clone(), ..self }
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    pub(crate) fn tell(&self, event: Event) {
        (self.listener)(&event);
    }

    pub(crate) fn notice(&self, level: Level, name: &'static str, message: &str, fields: Value) {
        self.tell(Event::notice(level, name, message, fields));
    }
}

impl Default for Watch {
    fn default() -> Self {
        Self::new(|event| {
            if event.level >= Level::Warning {
                crate::warn(&event.message);
            }
        })
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("cancel", &self.cancel).finish_non_exhaustive()
    }
}
