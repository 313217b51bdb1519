//! `status`, `verify` and `gc` of streams that keep a record, outside any checkpoint store.

use crate::scene::*;
use crate::{fails, names_ending, on_both, start_on};
use onceward_core::Code;
use onceward_core::inspect::{self, Query};
use onceward_core::report::{GcReport, Verdict};
use onceward_core::store::{Fault, Store};
use onceward_core::stream::{self, Options};
use onceward_simulator::liar::Lie;
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;

fn recorded() -> Options {
    Options::new().record(b"")
}

fn gc(store: &dyn Store, change: impl FnOnce(&mut Query)) -> GcReport {
    let mut query = Query::new("");
    change(&mut query);
    inspect::gc(store, &query).unwrap()
}

fn targets(location: &str, staging: &str) -> Vec<Option<String>> {
    let mut query = Query::new(location);
    query.staging = staging.into();
    let mut found = Vec::from_iter(
        inspect::status(STORE, &query).unwrap().streams.into_iter().map(|stream| stream.target),
    );
    found.sort();
    found
}

#[test]
fn a_location_covers_its_own_streams_and_no_others() {
    on_both(|| {
        let apart = recorded().staging("stage").unwrap();
        for (target, options) in [
            ("a/x", &recorded()),
            ("a/y", &recorded()),
            ("a/b/x", &recorded()),
            ("a/z", &apart),
            ("ab/z", &apart),
        ] {
            persisted(target, options, b"bytes");
        }
        persisted("a/unrecorded", &Options::new().staging("stage").unwrap(), b"bytes");
        let some =
            |names: &[&str]| Vec::from_iter(names.iter().map(|name| Some(String::from(*name))));
        assert_eq!(targets("a", ""), some(&["a/b/x", "a/x", "a/y"]));
        assert_eq!(targets("a/x", ""), some(&["a/x"]));
        assert_eq!(
            [targets("a", "stage"), targets("a/z", "stage")],
            [some(&["a/z"]), some(&["a/z"])]
        );
        assert_eq!(
            (targets("a/unrecorded", "stage"), targets("stage", "stage").len()),
            (vec![None], 3)
        );
        fails(inspect::status(STORE, &Query::new("../a")), Code::BadName);
        set("a/x", b"old");
        let status = inspect::status(STORE, &Query::new("a/x")).unwrap();
        assert_eq!(
            (status.published_bytes, status.durable_bytes, status.streams[0].modified_ms),
            (Some(3), Some(5), Some(0))
        );
        let status = inspect::status(STORE, &Query::new("a")).unwrap();
        assert_eq!(
            (status.published_bytes, status.durable_bytes, &*status.streams[0].staging),
            (None, None, "a/.onceward")
        );
        assert_no_outage_misleads(|store| inspect::verify(store, &Query::new("a")));
        assert_no_outage_misleads(|store| inspect::status(store, &Query::new("a")));
    });
}

#[test]
fn what_may_not_be_read_is_a_finding_unless_it_is_the_location_itself() {
    start_on(true);
    set("top/manifests/theirs", b"");
    let query = Query::new("top");
    // It describes the location, lists it, looks for a store in `manifests`, and lists that.
    let found = with_each_read_failing(Fault::Denied, |store| {
        inspect::status(store, &query).map(|status| status.findings.len()).ok()
    });
    assert_eq!(found, [Some(0), None, Some(0), Some(1)]);
    let found = with_each_read_failing(Fault::Denied, |store| {
        inspect::gc(store, &query).map(|report| report.failures.len()).ok()
    });
    assert_eq!(found[3], Some(1));
    assert!(
        with_each_read_failing(Fault::Failed, |store| inspect::status(store, &query).is_err())
            .into_iter()
            .all(|fails| fails)
    );
    fails(inspect::status(&refusing(&["stat"], Fault::Denied), &query), Code::Denied);
    assert_eq!(inspect::verify(STORE, &query), Ok(Default::default()));
}

#[test]
fn gc_leaves_what_lies_inside_a_checkpoint_store_and_status_shows_it() {
    start_on(true);
    job_on(STORE, "state");
    persisted("state/inner/file", &recorded(), b"bytes");
    persisted("state/blobs/file", &recorded(), b"bytes");
    assert_eq!(targets("", ""), [Some("state/inner/file".into())]);
    gc(STORE, |query| query.abandoned_before = Some(u64::MAX));
    assert_eq!(staged().len(), 2);
}

#[test]
fn gc_takes_a_stream_that_is_published_or_old_enough() {
    on_both(|| {
        sealed("sealed", &recorded(), b"bytes");
        persisted("open", &recorded(), b"bytes");
        let resumed = persisted("resumed", &recorded(), b"bytes");
        stream::commit(&refusing(&["delete"], Fault::Denied), &resumed, seed(), &mut [0; 8])
            .unwrap();
        ["sealed", "open", ".onceward/theirs"].into_iter().for_each(|name| set(name, b"bytes"));
        let before = names_ending("");
        let plan = gc(&refusing(&["sync_existing"], Fault::ReadOnly), |query| query.dry_run = true);
        assert_eq!(
            (
                plan.dry_run,
                plan.freed_bytes,
                plan.failures.len(),
                plan.objects[0].verdict,
                names_ending("")
            ),
            (true, 0, 0, Verdict::Foreign, before)
        );
        let stuck = gc(&refusing(&["delete"], Fault::Denied), |_| ());
        assert_eq!(
            (stuck.dead_bytes, stuck.freed_bytes, &*stuck.failures[0].code),
            (plan.dead_bytes, 0, "denied")
        );
        assert_eq!(gc(STORE, |_| ()).freed_bytes, plan.dead_bytes);
        assert_eq!(targets("", "").len(), 1);
        let dated = lying(&["list"], Lie::Time(50));
        assert_eq!(gc(&dated, |query| query.abandoned_before = Some(49)).dead_bytes, 0);
        let tidied = |dry_run| {
            calls("remove_empty_directory", |store| {
                drop(gc(store, |query| query.dry_run = dry_run))
            })
        };
        assert_eq!([tidied(true), tidied(false)], [0, usize::from(STORE.as_append().is_some())]);
        gc(&dated, |query| query.abandoned_before = Some(50));
        assert_eq!(staged().len(), 0);
    });
}

#[test]
fn a_damaged_record_goes_only_by_age_and_a_later_one_never() {
    type Damage = fn(&str);
    for (damage, code, left) in
        [(flip as Damage, "wrong-checksum", 0), (make_later, "later-version", 1)]
    {
        start_on(true);
        persisted("file", &recorded(), b"bytes");
        damage(&last(".resume"));
        assert_eq!((findings(), &*gc(STORE, |_| ()).failures[0].code), (vec![code.into()], code));
        assert_eq!(inspect::status(STORE, &Query::new("")).unwrap().findings[0].code, code);
        gc(STORE, |query| query.abandoned_before = Some(0));
        assert_eq!(staged().len(), left);
    }
}

#[test]
fn verify_excuses_bytes_that_were_published_or_that_a_live_writer_has_moved_past() {
    start_on(true);
    let handle = sealed("file", &recorded(), b"bytes");
    let publishes = || drop(commit(&handle).map(|_| remove("file")));
    assert_eq!(
        inspect::verify(&interrupted("stat", 0, publishes), &Query::new("")).unwrap().findings,
        []
    );
    sealed("file", &recorded(), b"bytes");
    flip(&last(".segment"));
    let discards = || remove(&last(".sealed"));
    assert_eq!(
        inspect::verify(&interrupted("stat", 0, discards), &Query::new("")).unwrap().findings.len(),
        1
    );
    sealed("other", &recorded(), b"bytes");
    staged().iter().for_each(|name| flip(name));
    set("other", b"BYTES");
    assert_eq!(findings(), ["wrong-checksum"]);
    set("other", b"bytes");
    assert_eq!(findings().len(), 0);
    let mut query = Query::new("");
    query.details = true;
    let unread = inspect::verify(&refusing(&["stat"], Fault::Denied), &query).unwrap();
    assert_eq!((unread.streams[0].sound, unread.streams[0].ranges.len()), (false, 0));
}
