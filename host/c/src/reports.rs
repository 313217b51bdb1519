//! Looking at a store, and cleaning it.

use crate::arguments::{Text, output};
use crate::bytes::{Bytes, report_to};
use crate::call::call;
use crate::client::{Client, once};
use crate::error::Failure;
use onceward::Result;
use onceward::binding::QuerySettings;
use onceward::report::Query;

fn query(location: Text, options: Text) -> Result<Query> {
    options.options::<QuerySettings>()?.build(location.get("location")?)
}

/// Reports what is durable, pending and published at a file or a directory, as `onceward status --json` does.
///
/// Options: staging, and state (the directory of a sink's state, if that is kept apart).
#[unsafe(no_mangle)]
extern "C" fn onceward_client_status(
    client: Option<&Client>,
    location: Text,
    options: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &once(client)?.status(&query(location, options)?)?)
    })
}

/// Checks all that is stored at a location, and writes nothing. Damage is no error: it makes `is_sound` false, and
/// is one of the report's `findings`.
///
/// Options: those of onceward_client_status, and details.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_verify(
    client: Option<&Client>,
    location: Text,
    options: Text,
    is_sound: Option<&mut bool>,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let is_sound = output(is_sound, false);
        let report = Bytes::output(report);
        let verification = once(client)?.verify(&query(location, options)?)?;
        output(is_sound, verification.findings.is_empty());
        report_to(report, &verification)
    })
}

/// Deletes what is provably ours and dead. What cannot be deleted is no error, but one of the report's `failures`.
///
/// Options: staging and dry_run. With older_than or lineage it also gives up unfinished streams: all that have been
/// idle so long, or that one.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_gc(
    client: Option<&Client>,
    location: Text,
    options: Text,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let report = Bytes::output(report);
        report_to(report, &once(client)?.gc(&query(location, options)?)?)
    })
}

/// Tries every rule that a store must keep, in a new directory below `directory`, which it then removes. A broken
/// rule is no error: it makes `is_sound` false, and is one of the report's `checks`.
#[unsafe(no_mangle)]
extern "C" fn onceward_client_conformance(
    client: Option<&Client>,
    directory: Text,
    is_sound: Option<&mut bool>,
    report: Option<&mut Bytes>,
) -> *mut Failure {
    call(|| {
        let is_sound = output(is_sound, false);
        let report = Bytes::output(report);
        let diagnosis = once(client)?.conformance(directory.get("directory")?)?;
        output(is_sound, diagnosis.is_sound());
        report_to(report, &diagnosis)
    })
}
