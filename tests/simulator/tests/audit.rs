//! The audit of real snapshots, on every cut of their files and on stores that a test arranges.

use onceward_core::inspect::Query;
use onceward_core::report::Outlook;
use onceward_core::store::{Fault, Metadata, Store, StoreResult, Visit};
use onceward_core::{audit, limits};
use onceward_simulator::fuzz::engines::{FILES, METADATA, Replaced, SER, SINK_STATE};
use std::cell::Cell;

const SAMPLES: Replaced<'_> = Replaced { name: "", bytes: &[] };

#[test]
fn a_cut_anywhere_is_damage_and_has_its_offset() {
    for name in METADATA.iter().chain(&*SER) {
        let whole = &FILES[*name];
        // Each byte of the start and of the end, where the fields are small.
        let is_tried = |length: &usize| {
            *length < 64 || whole.len() - length < 800 || length.is_multiple_of(37)
        };
        for length in (1..whole.len()).filter(is_tried) {
            let findings = Replaced { name, bytes: &whole[..length] }.verify().findings;
            let finding = findings.iter().find(|finding| finding.object == *name).expect(name);
            let impact = finding.impact.as_ref().unwrap();
            assert_eq!((&*finding.code, impact.outlook), ("wrong-length", Outlook::Fails));
            assert!(impact.offset.is_some_and(|offset| offset <= length as u64), "{finding:?}");
            assert!(finding.found == Some(length as u64) && finding.expected > finding.found);
        }
    }
}

#[test]
fn the_fuzzer_starts_from_sinks_that_are_read() {
    let is_read = |name: &&&str| {
        let zeros = vec![0; FILES[**name].len()];
        Replaced { name, bytes: &zeros }.verify().findings.iter().any(|it| it.object == **name)
    };
    let read: Vec<_> = SINK_STATE.iter().filter(is_read).collect();
    for sample in ["flink-1.15", "flink-1.20-merged", "flink-2.3-forst-sql"] {
        assert!(read.iter().any(|name| name.starts_with(sample)), "{sample}");
    }
}

fn of_sample() -> Query {
    let mut query = Query::new("flink-2.3");
    query.root = "/data".into();
    query
}

/// A job whose third checkpoint replaces the other two, between the listing and the first look at one.
struct Running {
    has_gone_on: Cell<bool>,
}

impl Running {
    fn hides(&self, name: &str) -> bool {
        name.contains("chk-") && name.contains("chk-3") != self.has_gone_on.get()
    }
}

impl Store for Running {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        SAMPLES.put(name, bytes)
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        SAMPLES.delete(name)
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.stat(name)?;
        SAMPLES.read(name, offset, buffer)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        if name.ends_with("/_metadata") {
            self.has_gone_on.set(true);
        }
        if self.hides(name) { Err(Fault::NotFound.into()) } else { SAMPLES.stat(name) }
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        SAMPLES.list(directory, prefix, &mut |own, found| {
            if !self.hides(own) {
                visit(own, found);
            }
        })
    }
}

#[test]
fn a_job_that_replaces_its_checkpoints_meanwhile_is_listed_again() {
    let report = audit::verify(&Running { has_gone_on: false.into() }, &[], &of_sample()).unwrap();
    assert_eq!(report.findings, []);
    let outlooks: Vec<_> = report.jobs[0].snapshots.iter().map(|it| (it.id, it.outlook)).collect();
    assert_eq!(outlooks, [(Some(3), Outlook::Restores)]);
}

#[test]
fn a_host_is_asked_for_no_more_stores_than_the_limit() {
    let mut query = of_sample();
    query.maps = vec![("/data/flink-2.3/out".into(), "s3://lake/out".into())];
    let given: [audit::Elsewhere<'_>; _] = [("s3://other", &SAMPLES); limits::OTHER_STORES];
    assert_eq!(audit::verify(&SAMPLES, &given[1..], &query).unwrap().unreached, ["s3://lake"]);

    let report = audit::verify(&SAMPLES, &given, &query).unwrap();
    assert_eq!(report.unreached, [] as [&str; 0]);
    assert_eq!(report.jobs[0].snapshots[0].outlook, Outlook::Unproven);
}
