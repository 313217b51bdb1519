//! The storage for SeaTunnel.

use crate::scene::{calls, edit, flip, interrupted, last, refusing, remove, set};
use crate::{fails, names_ending, on_both};
use onceward_core::seatunnel::{self, Lease, Pipeline, Standing};
use onceward_core::store::Fault;
use onceward_core::{Code, Kind, Result};
use onceward_simulator::fuzz::engines::{FILES, SER};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

const PIPELINE: Pipeline<'_> = Pipeline { job: "7001", number: 1 };

fn take_over(known: u64) -> Result<Lease> {
    seatunnel::take_over(STORE, PIPELINE, known, 4, seed())
}

fn save(lease: Lease, id: u64) -> Result<()> {
    seatunnel::save(STORE, PIPELINE, lease, id, &id.to_le_bytes(), seed())
}

fn latest() -> Result<Option<u64>> {
    Ok(seatunnel::load(STORE, PIPELINE, None)?.map(|(id, _)| id))
}

fn saved(count: u64) -> Lease {
    let lease = take_over(0).unwrap();
    (1..=count).for_each(|id| save(lease, id).unwrap());
    lease
}

fn set_ser_files() {
    SER.iter().for_each(|name| set(name.split_once('/').unwrap().1, &FILES[*name]));
}

#[test]
fn what_the_engine_deletes_goes_and_what_it_forgets_is_bounded() {
    on_both(|| {
        let lease = saved(10);
        assert_eq!(seatunnel::list(STORE, PIPELINE).unwrap(), [7, 8, 9, 10]);
        seatunnel::delete(STORE, PIPELINE, lease, &[1, 8, 99], seed()).unwrap();
        assert_eq!(seatunnel::list(STORE, PIPELINE).unwrap(), [7, 9, 10]);
        assert_eq!(names_ending(".blob").len(), 3);
        assert_eq!(
            seatunnel::load(STORE, PIPELINE, Some(9)).unwrap(),
            Some((9, 9_u64.to_le_bytes().into()))
        );
        assert_eq!(seatunnel::load(STORE, PIPELINE, Some(8)).unwrap(), None);
    });
}

#[test]
fn one_of_many_is_loaded_without_reading_all_and_past_a_damaged_one() {
    on_both(|| {
        let lease = seatunnel::take_over(STORE, PIPELINE, 0, 64, seed()).unwrap();
        (1..=64).for_each(|id| save(lease, id).unwrap());
        let reads = calls("read", |store| {
            assert!(seatunnel::load(store, PIPELINE, Some(1)).unwrap().is_some());
        });
        assert!(reads < 20, "{reads}");

        flip(&names_ending(".manifest")[32]);
        let ids = seatunnel::list(STORE, PIPELINE).unwrap();
        assert_eq!(ids.len(), 63);
        for id in ids {
            let loaded = seatunnel::load(STORE, PIPELINE, Some(id)).unwrap();
            assert_eq!(loaded, Some((id, id.to_le_bytes().into())));
        }
    });
}

#[test]
fn a_stale_master_is_fenced_and_fences_nobody() {
    on_both(|| {
        let stale = saved(2);
        // It has restored from 1, and the engine has gone on to a higher id.
        fails(take_over(1), Code::Fenced);
        save(stale, 3).unwrap();
        fails(save(stale, 3), Code::Fenced);

        let current = take_over(3).unwrap();
        fails(save(stale, 9), Code::Fenced);
        fails(seatunnel::delete(STORE, PIPELINE, stale, &[3], seed()), Code::Fenced);
        fails(seatunnel::delete_job(STORE, "7001", &[(1, Standing::Holds(stale))]), Code::Fenced);
        save(current, 4).unwrap();
        for standings in [&[][..], &[(1, Standing::Knows(3))]] {
            fails(seatunnel::delete_job(STORE, "7001", standings), Code::Fenced);
        }
        assert_eq!(seatunnel::list(STORE, PIPELINE).unwrap(), [1, 2, 3, 4]);
    });
}

#[test]
fn a_master_that_saves_while_its_job_ends_is_fenced_and_leaves_nothing() {
    on_both(|| {
        let lease = saved(2);
        let store = interrupted("put", 0, || {
            seatunnel::delete_job(STORE, "7001", &[(1, Standing::Knows(2))]).unwrap()
        });
        assert!(seatunnel::save(&store, PIPELINE, lease, 3, b"", seed()).is_err());
        assert_eq!(world(|world| world.names()), [] as [&str; 0]);

        fails(take_over(2), Code::Fenced);

        // Nor does it come back once the id is in use again.
        saved(1);
        fails(save(lease, 9), Code::Fenced);
    });
}

#[test]
fn damage_to_the_latest_is_never_a_start_from_nothing() {
    let harms: [fn(); 5] = [
        || flip(&last(".blob")),
        || remove(&last(".blob")),
        || flip(&last(".manifest")),
        || remove(&last(".manifest")),
        || {
            [names_ending(".manifest"), names_ending(".witness")]
                .concat()
                .iter()
                .for_each(|it| remove(it))
        },
    ];
    for harm in harms {
        on_both(|| {
            set_ser_files();
            save(take_over(3).unwrap(), 4).unwrap();
            harm();
            assert_eq!(latest().unwrap_err().kind(), Kind::Damaged);
        });
    }
}

#[test]
fn a_job_goes_on_from_its_ser_file_with_the_highest_id() {
    on_both(|| {
        set_ser_files();
        let newest = last(".ser");
        let whole = crate::get(&newest).unwrap();
        // The clock was behind.
        remove(&newest);
        set("7001/1-0-1-3.ser", &whole);
        let (id, states) = seatunnel::load(STORE, PIPELINE, None).unwrap().unwrap();
        assert!(id == 3 && states.len() > 800 && whole.ends_with(&states));
        assert_eq!(seatunnel::pipelines(STORE, "7001").unwrap(), [1]);

        let others = crate::get(&last(".ser")).unwrap();
        for damaged in [&[], &whole[..whole.len() - 1], &others] {
            edit("7001/1-0-1-3.ser", |bytes| *bytes = damaged.into());
            assert_eq!(latest().unwrap_err().object(), "7001/1-0-1-3.ser");
        }
        set("7001/1-0-1-3.ser", &whole);
        set("7001/latest.ser", &whole);
        fails(latest(), Code::Unreadable);
        remove("7001/latest.ser");

        // Files of two runs under one id: the later has come to checkpoint 1, or the earlier to 500.
        for name in ["7001/1898910354635-0-1-1.ser", "7001/0-0-1-500.ser"] {
            set(name, &whole);
            assert!(fails(latest(), Code::Unreadable).cause().contains("two runs"));
            remove(name);
        }

        fails(take_over(0), Code::Fenced);
        let lease = take_over(3).unwrap();
        assert_eq!(latest().unwrap(), Some(3));
        save(lease, 4).unwrap();
        assert_eq!(latest().unwrap(), Some(4));
    });
}

#[test]
fn a_full_store_keeps_the_last_checkpoint_and_lets_its_job_end() {
    on_both(|| {
        set_ser_files();
        set("7001/notes.txt", b"not ours");
        let lease = take_over(3).unwrap();
        save(lease, 4).unwrap();
        let full = refusing(&["put", "create", "append", "send"], Fault::NoSpace);
        fails(seatunnel::save(&full, PIPELINE, lease, 5, b"x", seed()), Code::NoSpace);
        assert_eq!(latest().unwrap(), Some(4));

        seatunnel::delete_job(&full, "7001", &[(1, Standing::Holds(lease))]).unwrap();
        assert_eq!(world(|world| world.names()), ["7001/notes.txt"]);
    });
}

#[test]
fn a_jobs_id_leads_nowhere_else() {
    on_both(|| {
        for job in ["", "..", "7001/1", "/7001"] {
            fails(seatunnel::delete_job(STORE, job, &[]), Code::BadName);
            fails(seatunnel::load(STORE, Pipeline { job, number: 1 }, None), Code::BadName);
        }
    });
}
