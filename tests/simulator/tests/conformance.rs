//! The conformance suite passes a right adapter, and names the rule that a wrong one breaks.

use onceward_core::conformance::check;
use onceward_core::report::{Diagnosis, Grade};
use onceward_core::store::Fault;
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{World, seed, world};

fn diagnose(is_disk: bool, lie: impl Fn(&str) -> Option<Lie>) -> Diagnosis {
    world(|world| {
        *world = World::new(1, is_disk);
        if !is_disk {
            (world.bucket().history, world.bucket().page) = (Some(Vec::new()), 1000);
        }
    });
    check(&Liar(lie), "scratch", seed()).unwrap()
}

#[test]
fn a_right_adapter_passes_and_keeps_nothing() {
    for (is_disk, rules) in [(true, 16), (false, 17)] {
        let diagnosis = diagnose(is_disk, |_| None);
        diagnosis.assert_sound();
        assert_eq!((diagnosis.checks.len(), world(|world| world.names())), (rules, vec![]));
    }
}

#[test]
fn each_rule_catches_an_adapter_that_breaks_it() {
    let text = |text: &str| Lie::Text(text.into());
    let cases = [
        (true, "put", Lie::Cut(299), "put-reads-back"),
        (true, "stat", Lie::Number(0), "put-reads-back"),
        (true, "put", Lie::Ignore, "put-never-replaces"),
        (true, "put", Lie::HideFailure, "put-never-replaces"),
        (true, "read", Lie::Cut(65_536), "read-fills-the-buffer"),
        (true, "read", Lie::Ignore, "read-fills-the-buffer"),
        (true, "read", Lie::HideFailure, "missing-is-not-found"),
        (true, "stat", Lie::Fail(Fault::Denied), "missing-is-not-found"),
        (true, "list", Lie::Ignore, "list-one-level"),
        (true, "list", Lie::Cut(1000), "list-every-page"),
        (true, "list", text("a+b"), "names-are-exact"),
        (true, "put", Lie::Fail(Fault::Invalid), "names-are-exact"),
        (true, "put", Lie::Fail(Fault::Exists), "names-are-exact"),
        (true, "delete", Lie::Pretend, "delete-one"),
        (true, "stat", text("always the same"), "metadata-follows-bytes"),
        (false, "stat", Lie::Cut(7), "metadata-follows-bytes"),
        (true, "create", Lie::Ignore, "create-never-replaces"),
        (true, "append", Lie::Cut(65_536), "append-adds-all"),
        (true, "sync_directory", Lie::Fail(Fault::Unsupported), "append-adds-all"),
        (true, "rename", Lie::HideFailure, "rename-moves"),
        (true, "rename", Lie::Ignore, "rename-never-replaces"),
        (true, "rename", Lie::Ignore, "rename-checks-the-version"),
        (true, "remove_empty_directory", Lie::Ignore, "directories-keep-their-files"),
        (true, "copy", Lie::Number(5), "shortcuts-agree"),
        (true, "copy", Lie::Number(5000), "shortcuts-agree"),
        (true, "crc32", Lie::Number(5), "shortcuts-agree"),
        (false, "send", Lie::Ignore, "send-checks-its-condition"),
        (false, "begin", Lie::Ignore, "tokens-are-kept"),
        (false, "copy_part", Lie::Ignore, "complete-joins-the-parts"),
        (false, "limits", Lie::Cut(0), "complete-joins-the-parts"),
        (false, "complete", Lie::Ignore, "complete-checks-its-condition"),
        (false, "send_part", text("always the same"), "complete-checks-the-tags"),
        (false, "complete", Lie::HideFailure, "complete-checks-the-tags"),
        (false, "abort", Lie::Pretend, "uploads-are-listed-and-aborted"),
        (false, "parts", Lie::Number(1), "uploads-are-listed-and-aborted"),
        (false, "delete_many", Lie::Cut(2), "delete-many-answers-each"),
        (false, "read_revision", Lie::Ignore, "revisions-read-back"),
    ];
    let mut tried = std::collections::BTreeSet::new();
    for (is_disk, call, lie, rule) in cases {
        let diagnosis = diagnose(is_disk, |asked| (asked == call).then(|| lie.clone()));
        let check = diagnosis.checks.iter().find(|check| check.name == rule).unwrap();
        assert_eq!(check.grade, Grade::Failed, "{lie:?} in {call} passes {rule}");
        tried.insert(rule.to_owned());
    }
    let all = [true, false]
        .into_iter()
        .flat_map(|is_disk| diagnose(is_disk, |_| None).checks)
        .map(|check| check.name);
    assert_eq!(tried, all.collect());
}

#[test]
fn calls_that_are_started_are_tried_too() {
    for is_careless in [false, true] {
        world(|world| {
            *world = World::new(1, false);
            let bucket = world.bucket();
            bucket.page = 1000;
            bucket.at_once = 8;
            bucket.drops_started_conditions = is_careless;
        });
        let mut checks = check(STORE, "scratch", seed()).unwrap().checks;
        checks.retain(|check| check.grade == Grade::Failed);
        let failed: Vec<_> = checks.iter().map(|check| &*check.name).collect();
        assert_eq!(failed, Vec::from_iter(is_careless.then_some("started-calls-agree")));
    }
}

#[test]
#[should_panic = "`list-every-page` is broken: 1100 objects are listed as 1000. The rule: `list` goes through every page"]
fn a_failure_names_the_rule_and_what_was_seen() {
    diagnose(true, |call| (call == "list").then_some(Lie::Cut(1000))).assert_sound();
}

#[test]
fn a_store_may_refuse_odd_names_and_fold_case_but_must_take_dots() {
    let grade = |refused: &'static str, fault| {
        let (puts, order) =
            (std::cell::Cell::new(0), [".dot", "Case", "a b", "a#?&=", "a%20b", "a+b", "case"]);
        let diagnosis = diagnose(true, |call| {
            // The trial begins with its first name, which no other trial uses.
            let has_begun =
                || world(|world| world.names().iter().any(|name| name.ends_with("/.dot")));
            let is_due = call == "put"
                && has_begun()
                && order.get(puts.replace(puts.get() + 1) + 1) == Some(&refused);
            is_due.then_some(Lie::Fail(fault))
        });
        diagnosis.checks.into_iter().find(|check| check.name == "names-are-exact").unwrap().grade
    };
    assert_ne!(grade("a#?&=", Fault::Invalid), Grade::Failed);
    assert_ne!(grade("case", Fault::Exists), Grade::Failed);
    assert_eq!(grade("case", Fault::Denied), Grade::Failed);
    assert_eq!(grade("a b", Fault::Exists), Grade::Failed);
}

#[test]
fn a_right_checksum_shortcut_passes() {
    let bytes = Vec::from_iter((0..510).map(|at| (at % 251) as u8));
    let asked = std::cell::Cell::new(false);
    let right = |call: &str| {
        (call == "crc32" && !asked.replace(true))
            .then(|| Lie::Number(crc32fast::hash(&bytes).into()))
    };
    diagnose(true, right).assert_sound();
}
