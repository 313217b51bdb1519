//! The corners of a checkpoint store that a random run seldom comes to.

use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::checkpoint::{
    self, Checkpoint, CheckpointId, CheckpointState, ClaimMode, Job, JobOptions,
};
use onceward_core::store::Store;
use onceward_core::stream::{Options, Stream};
use onceward_core::{Code, Result, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

type FullJob = Job<&'static dyn Store>;

pub fn take_over() -> Result<(FullJob, Option<Checkpoint>)> {
    Job::take_over(STORE, "state", &JobOptions::new(), seed())
}

pub fn save(job: &mut FullJob, state: &[u8], file: Option<&str>) -> CheckpointId {
    job.begin().and_then(|()| job.write_state(state)).unwrap();
    if let Some(target) = file {
        let options = Options::new().ticket(&job.admit(None).unwrap()).unwrap();
        job.add_file(
            Stream::open(STORE, target, &options, seed()).unwrap().seal(&mut [0; 8]).unwrap(),
        )
        .unwrap();
    }
    job.save().unwrap().id
}

#[test]
fn a_large_state_is_a_blob_and_travels_through_a_savepoint() {
    on_both(|| {
        let (mut job, state) = (take_over().unwrap().0, vec![7; limits::INLINE_STATE + 1]);
        let small = save(&mut job, &state[1..], None);
        save(&mut job, &state, None);
        let loaded = checkpoint::load(STORE, "state", Some(small)).unwrap().unwrap();
        assert_eq!(loaded.state, CheckpointState::Inline(state[1..].into()));
        checkpoint::savepoint((STORE, "state"), None, (STORE, "saved"), seed()).unwrap();
        fails(Job::take_over(STORE, "saved", &JobOptions::new(), seed()), Code::BadArgument);
        fails(
            checkpoint::restore(
                (STORE, "state"),
                Some(small),
                (STORE, "new"),
                ClaimMode::Claim,
                seed(),
            ),
            Code::BadArgument,
        );
        checkpoint::restore((STORE, "saved"), None, (STORE, "new"), ClaimMode::Claim, seed())
            .unwrap();
        let CheckpointState::Blob(blob) =
            checkpoint::load(STORE, "new", None).unwrap().unwrap().state
        else {
            panic!()
        };
        assert!(get(&blob.object) == Some(state));
    });
}

#[test]
fn going_back_past_a_published_file_takes_a_rollback() {
    on_both(|| {
        let mut job = take_over().unwrap().0;
        let [first, second, third] =
            [None, None, Some("file")].map(|file| save(&mut job, b"", file));
        fails(job.delete(third), Code::BadArgument);
        assert_eq!(job.delete(first), Ok(vec![]));
        fails(checkpoint::load(STORE, "state", Some(first)), Code::NotFound);
        let plan = checkpoint::plan_rollback(STORE, "state", None).unwrap();
        assert_eq!(
            (plan.to, &plan.dropped[..], &*plan.repeated[0].target),
            (second, &[third][..], "file")
        );
        save(&mut job, b"", None);
        fails(checkpoint::roll_back(STORE, "state", plan.from, plan.to, seed()), Code::Contended);
    });
}

#[test]
fn a_draft_refuses_what_a_checkpoint_cannot_hold() {
    start_on(true);
    fails(Job::take_over(STORE, "state", &JobOptions::new().retain(0), seed()), Code::BadArgument);
    let mut job = take_over().unwrap().0;
    fails(job.write_state(b""), Code::BadArgument);
    fails(job.begin().and_then(|()| job.write_blob(b"")), Code::BadArgument);
    fails(
        job.begin().and_then(|()| job.begin_blob(&"a".repeat(limits::BLOB_NAME + 1))),
        Code::TooLarge,
    );
    fails(
        job.begin().and_then(|()| job.begin_blob("a")).and_then(|()| job.begin_blob("a")),
        Code::BadArgument,
    );
    save(&mut job, b"", None);
    assert_eq!(names_ending(".blob"), [""; 0]);
}

#[test]
fn a_store_that_lost_its_manifests_is_not_a_new_one() {
    on_both(|| {
        save(&mut take_over().unwrap().0, b"", None);
        names_ending("")
            .iter()
            .filter(|name| name.contains("manifests"))
            .for_each(|name| world(|world| world.set(name, None)));
        fails(take_over(), Code::Missing);
        checkpoint::delete(STORE, "state", None, seed()).unwrap();
        assert_eq!(take_over().unwrap().1, None);
    });
}
