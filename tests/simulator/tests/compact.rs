//! The corners of a job with no heap that a random run seldom comes to.

use crate::checkpoints::{save, take_over};
use crate::details::download;
use crate::scene::{self, edit, last, reseal, set};
use crate::{fails, get, names_ending, start_on};
use onceward_core::checkpoint::{self, CheckpointState, CompactJob, JobOptions};
use onceward_core::stream::Options;
use onceward_core::{Code, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

#[test]
fn a_compact_job_and_a_full_one_take_turns_on_one_store() {
    start_on(true);
    let (buffer, one) = (&mut [0; 400], JobOptions::new().retain(1));
    let (mut compact, _) = CompactJob::take_over(STORE, "state", &one, seed(), buffer).unwrap();
    compact.save(b"compact", None, None, buffer).unwrap();
    let (mut full, latest) = take_over().unwrap();
    assert_eq!(latest.unwrap().state, CheckpointState::Inline(b"compact".into()));
    (0..2).for_each(|_| drop(fails(compact.save(b"", None, None, buffer), Code::Fenced)));
    checkpoint::delete(STORE, "state", None, seed()).unwrap();
    fails(full.begin().and_then(|()| full.save()), Code::Fenced);
    save(&mut take_over().unwrap().0, b"full", None);
    let (mut compact, latest) =
        CompactJob::take_over(STORE, "state", &one, seed(), buffer).unwrap();
    assert_eq!(latest.unwrap().state, b"full");
    compact.save(b"again", None, None, buffer).unwrap();
    let mut full = take_over().unwrap().0;
    full.begin().and_then(|()| full.begin_blob("blob")).and_then(|()| full.save()).unwrap();
    fails(CompactJob::take_over(STORE, "state", &one, seed(), buffer), Code::TooLarge);
    full.check().unwrap();
}

#[test]
fn a_compact_job_refuses_what_does_not_fit_and_reports_damage() {
    start_on(false);
    let take_over = |options: &JobOptions, room: usize| {
        CompactJob::take_over(STORE, "state", options, seed(), &mut vec![0; room])
            .map(|(job, _)| job)
    };
    fails(take_over(&JobOptions::new(), 400), Code::BadArgument);
    start_on(true);
    fails(take_over(&JobOptions::new().retain(2), 400), Code::BadArgument);
    let mut job = take_over(&JobOptions::new(), 400).unwrap();
    job.save(&[1; 100], None, None, &mut [0; 128 + 5 + 100]).unwrap();
    fails(job.save(&[2; 100], None, None, &mut [0; 150]), Code::TooLarge);
    fails(job.open("file"), Code::Poisoned);
    fails(take_over(&JobOptions::new(), 150), Code::TooLarge);
    world(|world| {
        world.set(
            &world.names().into_iter().rfind(|name| name.ends_with(".manifest")).unwrap(),
            Some(b"OWMF"),
        )
    });
    fails(take_over(&JobOptions::new(), 400), Code::WrongLength);
}

#[test]
fn a_compact_job_asks_before_it_gives_up_a_file_that_is_gone() {
    start_on(true);
    let buffer = &mut [0; 600];
    let (mut job, _) =
        CompactJob::take_over(STORE, "state", &JobOptions::new(), seed(), buffer).unwrap();
    let file = job.open("file").unwrap().seal(buffer).unwrap().clone();
    world(|world| world.set(&world.names().pop().unwrap(), None));
    fails(job.save(b"state", None, Some(&file), buffer), Code::Gone);
    fails(CompactJob::take_over(STORE, "state", &JobOptions::new(), seed(), buffer), Code::Gone);
    let assuming = JobOptions::new().assume_published(true);
    assert_eq!(
        CompactJob::take_over(STORE, "state", &assuming, seed(), buffer).unwrap().1.unwrap().state,
        b"state"
    );
}

#[test]
fn a_device_that_keeps_dying_does_not_fill_its_flash() {
    start_on(true);
    let buffer = &mut [0; 600];
    for boot in 0..20 {
        let (mut job, latest) =
            CompactJob::take_over(STORE, "state", &JobOptions::new(), seed(), buffer).unwrap();
        let mut stream = match latest.and_then(|latest| latest.stream) {
            Some(handle) => job.recover(handle, buffer).unwrap(),
            None => job.open("file").unwrap(),
        };
        let handle = stream.write(b"reading").and_then(|()| stream.persist()).unwrap();
        if boot == 0 {
            job.save(b"", Some(handle), None, buffer).unwrap();
        }
        assert!(names_ending(".segment").len() <= 2);
    }
}

fn compact(buffer: &mut [u8]) -> CompactJob<'static> {
    CompactJob::take_over(STORE, "state", &JobOptions::new(), seed(), buffer).unwrap().0
}

#[test]
fn a_compact_job_takes_a_state_and_a_buffer_up_to_their_limits() {
    start_on(true);
    let (state, buffer) =
        (vec![1; limits::INLINE_STATE + 1], &mut vec![0; 2 * limits::INLINE_STATE]);
    for length in [state.len(), state.len() + 1] {
        fails(compact(buffer).save(&vec![1; length], None, None, buffer), Code::TooLarge);
    }
    compact(buffer).save(&state[1..], None, None, buffer).unwrap();
    let size = get(&last(".manifest")).unwrap().len();
    assert!(
        CompactJob::load(STORE, "state", &mut buffer[..size]).unwrap().unwrap().state
            == &state[1..]
    );
}

#[test]
fn a_compact_job_sees_its_successor_and_deletes_only_leftovers_of_the_past() {
    start_on(true);
    let buffer = &mut [0; 600];
    let old = compact(buffer);
    let leftovers =
        ["00000001", "00000009"].map(|epoch| format!("state/epochs/{epoch}.epoch.{:016}.tmp", 0));
    leftovers.iter().for_each(|name| set(name, b""));
    old.check().unwrap();
    compact(buffer);
    fails(old.check(), Code::Fenced);
    assert_eq!(names_ending(".tmp"), leftovers[1..]);
    assert_ne!(get("state/epochs/00000000.epoch").unwrap()[10..18], [0; 8], "the store has no id");
}

#[test]
fn a_compact_job_refuses_streams_that_were_named_from_another_root() {
    start_on(true);
    let buffer = &mut [0; 600];
    let mut job = compact(buffer);
    let handle = job.open("file").unwrap().persist().unwrap().clone();
    job.save(b"", Some(&handle), None, buffer).unwrap();
    download();
    fails(CompactJob::load(STORE, "copy/state", buffer), Code::BadArgument);
}

#[test]
fn a_compact_job_keeps_a_rollback_on_record_and_refuses_a_manifest_that_does_not_fit() {
    start_on(true);
    let (buffer, one) = (&mut [0; 900], JobOptions::new().retain(1));
    compact(buffer).save(b"", None, None, buffer).unwrap();
    checkpoint::delete(STORE, "state", None, seed()).unwrap();
    compact(buffer).save(b"", None, None, buffer).unwrap();
    let (name, load) =
        (last(".manifest"), || CompactJob::load(STORE, "state", &mut [0; 900]).map(drop));
    let sound = get(&name).unwrap();
    assert_eq!(sound[sound.len() - 9..sound.len() - 4], [2, 0, 0, 0, 0]);
    // Its id, how many it retains, and which.
    for at in [10, 33, 41] {
        edit(&name, |bytes| reseal(bytes, |bytes| bytes[at] ^= 1));
        fails(load(), Code::Unreadable);
        set(&name, &sound);
    }
    let mut full = scene::FullJob::take_over(STORE, "state", &one, seed()).unwrap().0;
    for target in ["a", "b"] {
        let file = scene::sealed(target, &Options::new(), b"ours");
        set(target, b"theirs");
        fails(scene::save(&mut full, &[], &[], &[&file]), Code::TargetDiffers);
    }
    fails(load(), Code::TooLarge);
}
