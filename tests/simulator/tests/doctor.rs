//! `doctor` names what a store lacks, and leaves nothing behind.

use crate::scene::{calls, lying, refusing};
use crate::{fails, names_ending, on_both, start_on};
use onceward_core::Code;
use onceward_core::inspect::{self, Query};
use onceward_core::report::Grade;
use onceward_core::store::{Fault, Store};
use onceward_simulator::liar::Lie;
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;

#[test]
fn a_sound_store_passes_and_one_that_is_not_reached_has_no_diagnosis() {
    on_both(|| {
        let mut query = Query::new("here");
        let diagnosis = inspect::doctor(STORE, &query, seed()).unwrap();
        assert!(
            diagnosis.is_sound() && diagnosis.checks.iter().all(|check| check.grade == Grade::Ok)
        );
        let checks = if STORE.as_append().is_some() { 9 } else { 10 };
        assert_eq!((diagnosis.checks.len(), names_ending("")), (checks, vec![]));
        let tidied =
            calls("remove_empty_directory", |store| drop(inspect::doctor(store, &query, seed())));
        assert_eq!(tidied, usize::from(STORE.as_append().is_some()));
        let unreached = inspect::doctor(&refusing(&["put"], Fault::Transient), &query, seed());
        assert_eq!(fails(unreached, Code::Transient).object(), "here");
        query.staging = "..".into();
        fails(inspect::doctor(STORE, &query, seed()), Code::BadName);
    });
}

#[test]
fn each_check_catches_a_store_that_lacks_its_part() {
    let denied = || Lie::Fail(Fault::Denied);
    let cases: [(_, &[&str], _, _, _); 13] = [
        (true, &["put"], denied(), "write", Grade::Failed),
        (true, &["read"], Lie::Text("x".into()), "read after write", Grade::Failed),
        (true, &["list"], Lie::Cut(0), "list after write", Grade::Failed),
        (true, &["put"], Lie::Ignore, "create-only put", Grade::Failed),
        (true, &["sync"], denied(), "append and sync", Grade::Failed),
        (true, &["sync_directory"], denied(), "directory sync", Grade::Failed),
        (true, &["rename"], Lie::HideFailure, "no-replace rename", Grade::Failed),
        (true, &["rename"], denied(), "conditional replace", Grade::Warning),
        (true, &["delete"], denied(), "delete", Grade::Warning),
        (false, &["send"], Lie::Ignore, "conditional replace", Grade::Failed),
        (false, &["complete"], Lie::Ignore, "conditional complete", Grade::Failed),
        (false, &["copy_part"], denied(), "server-side copy", Grade::Failed),
        (false, &["uploads"], denied(), "list and abort uploads", Grade::Warning),
    ];
    for (is_disk, calls, lie, name, grade) in cases {
        start_on(is_disk);
        let diagnosis =
            inspect::doctor(&lying(calls, lie) as &dyn Store, &Query::new(""), seed()).unwrap();
        let check = diagnosis.checks.iter().find(|check| check.name == name).unwrap();
        assert_eq!(check.grade, grade, "{name}");
        assert!(grade == Grade::Warning || !diagnosis.is_sound());
    }
}
