//! The corners of batches that a random run seldom comes to.

use crate::scene::{proofs, remove, set};
use crate::{fails, get, names_ending, on_both};
use onceward_core::batch::{Batch, Committed};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::stream::{Options, Stream};
use onceward_core::{Code, Result, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

fn batch(number: u64) -> Batch {
    Batch::new("out", "job", number)
}

fn stage(batch: &Batch, partition: &str) -> Handle {
    let (target, ticket) = batch.begin_file(partition, 7, ".txt", seed()).unwrap();
    let mut file =
        Stream::open(STORE, &target, &Options::new().ticket(&ticket).unwrap(), seed()).unwrap();
    file.write(b"rows").and_then(|()| file.seal(&mut [0; 8]).cloned()).unwrap()
}

fn commit(batch: &Batch, run: &str, files: &[Handle]) -> Result<Committed> {
    batch.commit(STORE, run, files, seed())
}

fn staged() -> usize {
    names_ending("").iter().filter(|name| name.contains("/staged/")).count()
}

#[test]
fn a_number_is_recorded_once_and_only_its_lost_tasks_are_collected() {
    on_both(|| {
        assert_eq!(batch(0).last_recorded(STORE), Ok(None));
        let [kept, _lost, replayed] = [(); 3].map(|()| stage(&batch(4), "day=1"));
        let next = stage(&batch(5), "");
        assert_eq!(
            kept.target(),
            format!("out/day=1/part-{:020}-{:010}-{:016x}.txt", 4, 7, kept.lineage())
        );
        let committed = commit(&batch(4), "a", std::slice::from_ref(&kept)).unwrap();
        assert_eq!((committed.recorded, committed.published), (true, vec![(&kept).into()]));
        assert_eq!(inspect::gc(STORE, &Query::new("")).unwrap().freed_bytes, 0);
        assert_eq!((staged(), batch(0).last_recorded(STORE)), (1, Ok(Some(4))));
        assert_eq!(commit(&batch(4), "b", &[replayed]), Ok(Committed::default()));
        assert!(!commit(&batch(3), "b", &[]).unwrap().recorded);
        assert!(commit(&batch(5), "b", &[next]).unwrap().recorded);
        assert!(commit(&Batch::new("out", "", 0), "a", &[]).unwrap().recorded);
        assert_eq!((staged(), names_ending(".txt").len()), (0, 2));
        assert!(get("out/.onceward-batches-job/epochs/00000002.epoch").is_some());
        assert!(get("out/.onceward-batches/epochs/00000001.epoch").is_some());
    });
}

#[test]
fn a_run_fences_once_and_an_earlier_one_cannot_fence_it_back() {
    on_both(|| {
        (0..5).for_each(|number| drop(commit(&batch(number), "old", &[]).unwrap()));
        commit(&batch(5), "new", &[]).unwrap();
        fails(commit(&batch(6), "old", &[stage(&batch(6), "")]), Code::Fenced);
        commit(&batch(6), "new", &[]).unwrap();
        assert_eq!((names_ending(".epoch").len(), names_ending(".txt").len()), (3, 0));
    });
}

#[test]
fn only_so_many_runs_are_remembered() {
    crate::start_on(true);
    (0..=limits::RUNS).for_each(|run| drop(commit(&batch(0), &run.to_string(), &[]).unwrap()));
    fails(commit(&batch(1), "1", &[]), Code::Fenced);
    commit(&batch(1), "0", &[]).unwrap();
}

#[test]
fn a_batch_refuses_files_that_are_not_its_own_or_not_there() {
    on_both(|| {
        let file = stage(&batch(1), "");
        let (target, ticket) = batch(1).begin_file("", 0, "", seed()).unwrap();
        let mut open =
            Stream::open(STORE, &target, &Options::new().ticket(&ticket).unwrap(), seed()).unwrap();
        let others = [
            stage(&batch(2), ""),
            stage(&Batch::new("out", "", 1), ""),
            open.persist().unwrap().clone(),
            file.clone(),
        ];
        for other in others {
            fails(commit(&batch(1), "run", &[file.clone(), other]), Code::BadArgument);
        }
        fails(Batch::new("out", "a/b", 0).last_recorded(STORE), Code::BadArgument);
        fails(commit(&batch(limits::BATCH_NUMBER + 1), "run", &[]), Code::TooLarge);
        fails(batch(1).begin_file("..", 0, "", seed()), Code::BadName);
        onceward_core::stream::discard(STORE, &file).unwrap();
        fails(commit(&batch(1), "run", &[file]), Code::Missing);
        assert_eq!(batch(0).last_recorded(STORE), Ok(None));
        commit(&batch(limits::BATCH_NUMBER), "run", &[]).unwrap();
        assert_eq!(batch(0).last_recorded(STORE), Ok(Some(limits::BATCH_NUMBER)));
    });
}

#[test]
fn replacing_deletes_the_files_of_batches_and_stops_at_any_other() {
    on_both(|| {
        let old = ["", "_key=1", "a=1/b=2"].map(|partition| stage(&batch(0), partition));
        commit(&batch(0), "run", &old).unwrap();
        let mut replacing = batch(1);
        replacing.replace = true;
        let new = [stage(&replacing, "")];
        let alike = old[0].target().replace("-0000000007-", "-000000000x-");
        for name in ["out/a=1/theirs.csv", "out/part-00000000000000000001", &alike] {
            world(|world| world.set(name, Some(b"")));
            assert_eq!(fails(commit(&replacing, "run", &new), Code::ForeignFile).object(), name);
            world(|world| world.set(name, None));
        }
        for name in ["out/_SUCCESS", "out/.hidden", "out/_logs/a"] {
            world(|world| world.set(name, Some(b"")));
        }
        commit(&replacing, "run", &new).unwrap();
        assert_eq!(names_ending(".txt"), [new[0].target()]);
        assert!(get("out/_SUCCESS").is_some());
    });
}

#[test]
fn a_replacement_stops_at_a_directory_with_a_name_that_we_cannot_make() {
    on_both(|| {
        crate::scene::set(&format!("out/{}/.hidden", "d".repeat(limits::NAME)), b"");
        let mut replacing = batch(1);
        replacing.replace = true;
        fails(commit(&replacing, "a", &[]), Code::ForeignFile);
    });
}

#[test]
fn a_record_with_a_foreign_name_or_too_high_a_number_is_not_believed() {
    use crate::scene::{edit, last, refusing, reseal};
    for (old, new) in
        [(&b"part-"[..], &b"mine-"[..]), (&77u64.to_le_bytes(), &u64::MAX.to_le_bytes())]
    {
        crate::start_on(true);
        commit(&batch(0), "a", &[stage(&batch(0), "")]).unwrap();
        let mut replacing = batch(77);
        replacing.replace = true;
        let undeleting = refusing(&["delete"], onceward_core::store::Fault::Denied);
        fails(replacing.commit(&undeleting, "a", &[], seed()), Code::Denied);
        let state = onceward_core::checkpoint::load(
            STORE,
            last(".manifest").split("/manifests").next().unwrap(),
            None,
        );
        let onceward_core::checkpoint::CheckpointState::Inline(state) =
            state.unwrap().unwrap().state
        else {
            panic!()
        };
        let swap = |bytes: &mut Vec<u8>, old: &[u8], new: &[u8]| {
            let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
            bytes[at..at + old.len()].copy_from_slice(new);
        };
        let mut forged = state.clone();
        reseal(&mut forged, |bytes| swap(bytes, old, new));
        edit(&last(".manifest"), |bytes| reseal(bytes, |bytes| swap(bytes, &state, &forged)));
        fails(batch(0).last_recorded(STORE), Code::Unreadable);
    }
}

#[test]
fn a_damaged_file_is_refused_before_the_number_is_recorded() {
    on_both(|| {
        let damaged = stage(&batch(0), "");
        crate::scene::flip(&crate::scene::staged()[0]);
        fails(commit(&batch(0), "a", &[damaged]), Code::WrongChecksum);
        assert!(commit(&batch(0), "a", &[stage(&batch(0), "")]).unwrap().recorded);
    });
}

#[test]
fn a_commit_whose_manifest_was_retired_before_it_landed_is_fenced() {
    on_both(|| {
        commit(&batch(0), "a", &[]).unwrap();
        let late = stage(&batch(9), "");
        let overtake = || (1..4).for_each(|number| drop(commit(&batch(number), "a", &[]).unwrap()));
        let store = crate::scene::interrupted("put", 0, overtake);
        fails(batch(9).commit(&store, "a", std::slice::from_ref(&late), seed()), Code::Fenced);
        assert_eq!((get(late.target()), batch(0).last_recorded(STORE)), (None, Ok(Some(3))));
    });
}

/// Leaves a batch whose first file is published, and whose second is pending.
fn fail_half_way() -> [Handle; 2] {
    let files = ["a", "b"].map(|partition| stage(&batch(0), partition));
    set(files[1].target(), b"in the way");
    fails(commit(&batch(0), "failed", &files), Code::TargetDiffers);
    remove(files[1].target());
    files
}

/// Runs the job again, and says which of the failed one's files are then there.
fn run_again(failed: &[Handle; 2]) -> Result<[bool; 2]> {
    let mut again = batch(1);
    again.undo_unfinished = true;
    let file = stage(&again, "a");
    commit(&again, "again", std::slice::from_ref(&file))?;
    assert_eq!((get(file.target()), staged()), (Some(b"rows".into()), 0));
    Ok(failed.each_ref().map(|file| get(file.target()).is_some()))
}

#[test]
fn a_batch_that_failed_half_way_is_undone() {
    on_both(|| assert_eq!(run_again(&fail_half_way()), Ok([false; 2])));
}

#[test]
fn a_batch_that_a_consumer_has_begun_on_is_not_undone() {
    on_both(|| {
        let failed = fail_half_way();
        remove(failed[0].target());
        fails(run_again(&failed), Code::PartlyTaken);
    });
}

#[test]
fn a_batch_that_was_published_without_receipts_is_finished() {
    on_both(|| {
        let failed = fail_half_way();
        proofs().iter().for_each(|name| remove(name));
        assert_eq!(run_again(&failed), Ok([true; 2]));
    });
}
