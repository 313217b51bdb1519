//! The corners of a sink that a random run seldom comes to, with a clock that the test sets.

use crate::scene::{
    assert_no_outage_misleads, interrupted, persisted, remove, sealed, set, staged,
    with_each_read_failing,
};
use crate::{fails, get, names_ending, on_both, start_on};
use onceward_core::inspect::{self, Query};
use onceward_core::sink::{Sink, SinkOptions, SinkStatus, check_partition, partition_name};
use onceward_core::store::{Fault, Store};
use onceward_core::stream::Options;
use onceward_core::{Code, Result, checkpoint, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{seed, world};

fn open(change: impl FnOnce(&mut SinkOptions)) -> Result<Sink<&'static dyn Store>> {
    let mut options = SinkOptions::default();
    change(&mut options);
    Sink::open(STORE, "out", None, &options, seed())
}

fn part(number: u64) -> Option<String> {
    get(&format!("out/part-{number:020}")).map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn files_roll_at_the_default_times_even_if_the_clock_steps_back() {
    on_both(|| {
        let mut sink = open(|_| ()).unwrap();
        let mut published = |record: &[u8], now: u64| {
            sink.write("", record, &[], now).unwrap();
            sink.checkpoint(b"", now).unwrap().published.len()
        };
        assert_eq!(
            [published(b"a", 1000), published(b"", 60_999), published(b"", 61_000)],
            [0, 0, 1]
        );
        assert!((0..18).all(|step| published(b"b", 100_000 + step * 50_000) == 0));
        assert_eq!([published(b"", 999_999), published(b"c", 1_000_000)], [0, 1]);
        assert_eq!([published(b"", 0), published(b"", 59_999), published(b"", 60_000)], [0, 0, 1]);
        assert_eq!([1, 2, 3].map(part), ["a", &"b".repeat(18), "c"].map(|text| Some(text.into())));
    });
}

#[test]
fn a_call_that_is_refused_changes_nothing() {
    on_both(|| {
        fails(open(|options| options.name = "a/b".into()), Code::BadArgument);
        fails(open(|options| options.roll_size = 0), Code::BadArgument);
        fails(open(|options| options.max_open = 0), Code::BadArgument);
        let mut sink = open(|_| ()).unwrap();
        [&[0, 2][..], &[1], &[2, 2]]
            .iter()
            .for_each(|ends| drop(fails(sink.write("", b"ab", ends, 0), Code::BadArgument)));
        fails(sink.write("..", b"ab", &[], 0), Code::BadName);
        fails(sink.checkpoint(&vec![0; limits::POSITION + 1], 0), Code::TooLarge);
        fails(sink.prepare(0, b"", 0), Code::BadArgument);
        fails(sink.commit(1), Code::BadArgument);
        let ticket = sink.begin_file("", "").unwrap().1;
        sink.drop_file(ticket.lineage);
        sink.write("", b"a", &[], 0).unwrap();
        sink.set_header(b"header ");
        sink.write("", b"b", &[], 0).unwrap();
        assert_eq!(sink.finish(b"").unwrap().watermark, 3);
        assert_eq!([1, 2, 3].map(part), [None, Some("a".into()), Some("header b".into())]);
    });
}

#[test]
fn a_sink_opens_only_when_it_knows_where_it_stands() {
    on_both(|| {
        let (mut sink, large) =
            (open(|options| options.roll_size = 1).unwrap(), vec![1; limits::INLINE_STATE]);
        sink.write("key=1", b"a", &[], 0).and_then(|_| sink.prepare(1, &large, 0)).unwrap();
        fails(open(|_| ()), Code::Undecided);
        assert!(open(|options| options.restore = Some(1)).unwrap().position() == Some(&large));
        names_ending("")
            .iter()
            .filter(|name| name.contains("/."))
            .for_each(|name| world(|world| world.set(name, None)));
        fails(open(|_| ()), Code::StateLost);
        open(|options| options.name = "other".into()).unwrap().finish(b"position").unwrap();
        let status = inspect::status(STORE, &Query::new("")).unwrap().sinks.remove(0);
        assert_eq!((&*status.name, &*status.position), ("other", &b"position"[..]));
    });
}

#[test]
fn after_a_rollback_the_numbers_jump_and_a_published_file_is_left() {
    for is_consumed in [false, true] {
        on_both(|| {
            let mut sink = open(|_| ()).unwrap();
            sink.write("", b"a", &[], 0).and_then(|_| sink.checkpoint(b"1", 0)).unwrap();
            sink.write("", b"b", &[], 0).and_then(|_| sink.finish(b"2")).unwrap();
            if is_consumed {
                world(|world| world.set(&format!("out/part-{:020}", 1), None));
            }
            let plan = checkpoint::plan_rollback(STORE, "out/.onceward-sink", None).unwrap();
            assert_eq!((plan.unrecoverable.len(), plan.repeated.len()), (1, 1));
            checkpoint::roll_back(STORE, "out/.onceward-sink", plan.from, plan.to, seed()).unwrap();
            let mut sink = open(|_| ()).unwrap();
            assert_eq!(sink.position(), Some(&b"1"[..]));
            sink.write("", b"b", &[], 0).and_then(|_| sink.finish(b"2")).unwrap();
            assert_eq!(part(2_000_000_001).unwrap(), "b");
        });
    }
}

#[test]
fn a_long_partition_value_is_cut_between_its_escapes() {
    for lead in ["", "a", "aa"] {
        let [name, other] =
            [200, 201].map(|count| partition_name("k", &format!("{lead}{}", "/".repeat(count))));
        assert!(
            name != other
                && (253..=255).contains(&name.len())
                && name[..name.len() - 32].ends_with("%2F~"),
            "{name}"
        );
    }
    assert_eq!(partition_name("k", &"a".repeat(253)).len(), 255);
}

#[test]
fn a_checkpoint_is_written_only_if_something_has_changed() {
    on_both(|| {
        let mut sink = open(|_| ()).unwrap();
        sink.checkpoint(b"same", 0).unwrap();
        let before = names_ending(".manifest");
        sink.checkpoint(b"same", 0).and_then(|_| sink.commit(0)).unwrap();
        assert_eq!(names_ending(".manifest"), before);
        sink.prepare(1, b"other", 0).and_then(|()| sink.checkpoint(b"same", 0)).unwrap();
        assert!(status().prepared.is_empty());
        open(|_| ()).unwrap();
        for _ in 0..2 {
            fails(sink.checkpoint(b"same", 0), Code::Fenced);
        }
    });
}

fn status() -> SinkStatus {
    inspect::status(STORE, &Query::new("")).unwrap().sinks.remove(0)
}

#[test]
fn status_follows_prepared_aborted_and_committed_checkpoints() {
    on_both(|| {
        let mut sink = open(|options| options.roll_size = 2).unwrap();
        for number in 1..=3 {
            assert_eq!(sink.write("", b"ab", &[], 0), Ok(1));
            sink.prepare(number, &[number as u8], 0).unwrap();
        }
        sink.abort(1);
        fails(sink.commit(1), Code::BadArgument);
        assert_eq!(sink.commit(2).unwrap().published.len(), 2);
        sink.write("k=1", b"c", &[], 0).and_then(|_| sink.prepare(4, b"", 0)).unwrap();
        let status = status();
        assert_eq!((status.prepared, status.position, status.watermark), (vec![3, 4], vec![2], 2));
        assert_eq!(
            (status.published_files, status.published_bytes, status.saved_ms),
            (2, 4, Some(0))
        );
        let targets = [&*status.pending[0].target, &status.open[0].target];
        assert_eq!(targets, [format!("out/part-{:020}", 3), format!("out/k=1/part-{:020}", 4)]);
        assert_no_outage_misleads(|store| inspect::status(store, &Query::new("")));
    });
}

#[test]
fn a_failure_ends_the_sink_and_a_file_that_is_pending_holds_the_watermark() {
    on_both(|| {
        let mut sink = open(|_| ()).unwrap();
        set(&format!("out/part-{:020}", 1), b"theirs");
        fails(sink.write("", b"ours", &[], 0).and_then(|_| sink.finish(b"")), Code::TargetDiffers);
        fails(sink.write("", b"more", &[], 0), Code::Poisoned);
        let status = status();
        assert_eq!((status.watermark, status.published_files, status.published_bytes), (0, 0, 0));
        staged().iter().for_each(|name| remove(name));
        remove(&format!("out/part-{:020}", 1));
        fails(open(|_| ()), Code::Gone);
        open(|options| options.assume_published = true).unwrap();
    });
}

#[test]
fn a_new_sink_looks_for_earlier_files_wherever_it_may() {
    start_on(true);
    set(&format!("out/.hidden/part-{:020}", 1), b"");
    set(&format!("out/k=1/part-{:020x}", 10), b"");
    let opened = |fault| {
        with_each_read_failing(fault, |store| {
            names_ending("")
                .iter()
                .filter(|name| name.contains("onceward"))
                .for_each(|name| remove(name));
            Sink::open(store, "out", None, &SinkOptions::default(), seed()).is_ok()
        })
    };
    // It lists its state, the output, and then the one partition.
    assert_eq!(opened(Fault::Denied)[..3], [false, false, true]);
    assert_eq!(opened(Fault::Transient)[..3], [false; 3]);
    start_on(true);
    let other_starts = || {
        let mut other = open(|_| ()).unwrap();
        other.write("", b"a", &[], 0).and_then(|_| other.finish(b"")).unwrap();
    };
    Sink::open(
        &interrupted("list", 1, other_starts) as &dyn Store,
        "out",
        None,
        &SinkOptions::default(),
        seed(),
    )
    .unwrap();
}

#[test]
fn files_roll_at_record_ends_and_the_one_written_longest_ago_makes_room() {
    on_both(|| {
        let mut sink = open(|options| (options.roll_size, options.max_open) = (4, 2)).unwrap();
        assert_eq!(sink.write("", b"aabbcddddde", &[2, 4, 5, 10, 11], 0), Ok(3));
        assert_eq!(sink.write("", b"fff", &[], 0), Ok(4));
        for partition in ["b", "a", "b", "c"] {
            sink.write(partition, b"x", &[], 0).unwrap();
        }
        let progress = sink.checkpoint(b"", 0).unwrap();
        assert_eq!(
            [1, 2, 3, 4].map(|number| part(number).unwrap()),
            ["aabb", "c", "ddddd", "efff"]
        );
        assert_eq!(
            (progress.evicted, &progress.published[4].target[..6], progress.watermark),
            (1, "out/a/", 4)
        );
    });
}

#[test]
fn a_sink_takes_back_only_a_sealed_file_that_it_has_lent() {
    on_both(|| {
        let mut sink = open(|_| ()).unwrap();
        fails(sink.begin_file("", "a/b"), Code::BadArgument);
        let (target, ticket) = sink.begin_file("", ".x").unwrap();
        let options = Options::new().ticket(&ticket).unwrap();
        for wrong in [
            persisted(&target, &options, b""),
            sealed("other", &options, b""),
            sealed(&target, &Options::new(), b""),
        ] {
            fails(sink.add_file(&wrong), Code::BadArgument);
        }
        assert_eq!(sink.checkpoint(b"", 0).unwrap().watermark, 0);
        let file = sealed(&target, &options, b"whole");
        sink.add_file(&file).unwrap();
        fails(sink.add_file(&file), Code::BadArgument);
        assert_eq!(sink.checkpoint(b"", 0).unwrap().watermark, 1);
    });
}

#[test]
fn other_settings_start_a_new_file_and_open_files_tie_a_sink_to_its_directory() {
    start_on(true);
    let changes: [fn(&mut SinkOptions); 4] = [
        |_| (),
        |_| (),
        |options| options.encoding = "x".into(),
        |options| options.header = b"x".into(),
    ];
    for change in changes {
        let mut sink = open(change).unwrap();
        sink.write("", b"a", &[], 0).and_then(|_| sink.checkpoint(b"", 0)).unwrap();
    }
    assert_eq!([1, 2, 3].map(part), [Some("aa".into()), Some("a".into()), None]);
    let apart =
        |output| Sink::open(STORE, output, Some((STORE, "state")), &SinkOptions::default(), seed());
    apart("one").and_then(|mut sink| sink.checkpoint(b"", 0)).unwrap();
    let mut sink = apart("two").unwrap();
    sink.write("", b"a", &[], 0).and_then(|_| sink.checkpoint(b"", 0)).unwrap();
    fails(apart("three"), Code::BadArgument);
    let status = inspect::status(STORE, &Query::new("state")).unwrap().sinks.remove(0);
    assert_eq!((status.apart, &*status.open[0].target), (true, &*format!("part-{:020}", 1)));
    let without_output =
        checkpoint::Job::take_over(STORE, "state/.onceward-sink", &Default::default(), seed());
    assert!(fails(without_output, Code::BadArgument).cause().contains("output is elsewhere"));
    assert_eq!(inspect::verify(STORE, &Query::new("state")).unwrap().streams_unchecked, 1);
}

#[test]
fn on_an_object_store_one_file_sends_at_a_time_and_all_hold_bounded_memory() {
    start_on(false);
    let (mut sink, under_way) = (open(|_| ()).unwrap(), || world(|world| world.under_way().len()));
    let sent = [("a", 1024), ("b", 1000), ("a", 1024), ("b", 24), ("a", 1), ("a", 1023)].map(
        |(partition, size)| {
            sink.write(partition, &vec![0; size], &[], 0).unwrap();
            under_way()
        },
    );
    assert_eq!(sent, [1, 1, 2, 1, 1, 1]);
    start_on(false);
    world(|world| {
        let limits = &mut world.bucket().limits;
        (limits.part_size, limits.max_part_size) = (32 << 20, 32 << 20);
    });
    let (mut sink, large) = (open(|_| ()).unwrap(), vec![0; (16 << 20) + 1]);
    let rolled =
        ["a", "b", "c", "d"].map(|partition| sink.write(partition, &large, &[], 0).unwrap());
    assert_eq!((rolled, sink.write("e", b"small", &[], 0)), ([0; 4], Ok(1)));
    assert!(
        sink.checkpoint(b"", 0)
            .is_ok_and(|progress| progress.published[0].target.starts_with("out/a/"))
    );
}

#[test]
fn names_and_partitions_are_checked_up_to_their_limits() {
    start_on(true);
    let [most, more] = [64, 65].map(|length| "a".repeat(length));
    open(|options| (options.name, options.suffix) = (most.clone(), most.clone())).unwrap();
    fails(open(|options| options.name = more.clone()), Code::BadArgument);
    for suffix in [&more, "\n", "/"] {
        fails(open(|options| options.suffix = suffix.into()), Code::BadArgument);
    }
    let deep = |length: usize| ("a".repeat(254) + "/").repeat(7) + &"a".repeat(length);
    assert!(check_partition(&deep(255)).is_ok());
    for bad in [deep(254) + "/a", "a".repeat(256), "a/.b".into(), "a//b".into()] {
        fails(check_partition(&bad), Code::BadName);
    }
    assert_eq!(partition_name(".a.b", ".\n é"), "%2Ea.b=.%0A é");
}

#[test]
fn with_its_state_elsewhere_a_sink_stages_beside_its_output() {
    on_both(|| {
        let open = || {
            Sink::open(STORE, "out", Some((STORE, "apart")), &SinkOptions::default(), seed())
                .unwrap()
        };
        let mut sink = open();
        sink.write("", b"record", &[], 0).and_then(|_| sink.checkpoint(b"1", 0)).unwrap();
        assert!(!staged().is_empty());
        assert!(staged().iter().all(|name| name.starts_with("out/.onceward-staging-")));
        let home = names_ending(".manifest")[0].split("/manifests").next().unwrap().to_owned();
        let options = checkpoint::JobOptions::new();
        let refusal =
            fails(checkpoint::Job::take_over(STORE, &home, &options, seed()), Code::BadArgument);
        assert!(refusal.cause().contains("output is elsewhere"), "{refusal}");
        open().finish(b"1").unwrap();
        assert_eq!(part(1).as_deref(), Some("record"));
    });
}

#[test]
fn strays_are_looked_for_only_where_a_partition_can_be() {
    start_on(true);
    set(&format!("out/.hidden/part-{:020}", 0), b"");
    open(|_| ()).unwrap();
}

#[test]
fn a_checkpoint_that_changes_nothing_still_commits_what_was_prepared() {
    start_on(true);
    let mut sink = open(|_| ()).unwrap();
    sink.checkpoint(b"same", 0).and_then(|_| sink.prepare(1, b"other", 0)).unwrap();
    sink.commit(1)
        .and_then(|_| sink.prepare(2, b"other", 0))
        .and_then(|()| sink.checkpoint(b"other", 0))
        .unwrap();
    assert_eq!(open(|_| ()).unwrap().position(), Some(&b"other"[..]));
}

#[test]
fn a_file_is_filled_to_its_last_byte_across_writes_and_within_one() {
    start_on(true);
    let mut sink = open(|options| options.roll_size = 10).unwrap();
    sink.write("", b"aaaa", &[], 0).unwrap();
    sink.write("", b"bbbbbbcccddddeeefff", &[6, 9, 13, 16, 19], 0).unwrap();
    sink.finish(b"").unwrap();
    assert_eq!([1, 2, 3].map(|number| part(number).unwrap()), ["aaaabbbbbb", "cccddddeee", "fff"]);
}

#[test]
fn the_file_that_was_written_longest_ago_makes_room() {
    start_on(true);
    let mut sink = open(|options| options.max_open = 2).unwrap();
    for partition in ["a", "b", "a", "c"] {
        sink.write(partition, b"x", &[], 0).unwrap();
    }
    let published = sink.checkpoint(b"", 0).unwrap().published;
    assert_eq!(Vec::from_iter(published.iter().map(|file| &file.target[..6])), ["out/b/"]);
}

#[test]
fn on_a_disk_a_file_is_copied_only_if_it_was_resumed_and_only_as_it_is_published() {
    start_on(true);
    let mut sink = open(|_| ()).unwrap();
    sink.write("", b"fresh", &[], 0).and_then(|_| sink.roll()).unwrap();
    assert_eq!(staged().len(), 1);
    sink.write("", b"one ", &[], 0).and_then(|_| sink.checkpoint(b"", 0)).unwrap();
    let mut sink = open(|_| ()).unwrap();
    sink.write("", b"two", &[], 0).and_then(|_| sink.roll()).unwrap();
    assert_eq!(get(&crate::scene::last(".segment")).unwrap(), b"two");
    let published = sink.checkpoint(b"", 0).unwrap().published;
    assert_eq!(get(&published[0].target).unwrap(), b"one two");
}

#[test]
fn without_a_rollback_an_open_file_is_never_given_up() {
    start_on(true);
    let mut sink = open(|_| ()).unwrap();
    sink.write("", b"ours", &[], 0).and_then(|_| sink.checkpoint(b"", 0)).unwrap();
    set(&format!("out/part-{:020}", 1), b"theirs");
    fails(open(|_| ()).and_then(|mut sink| sink.finish(b"")), Code::TargetDiffers);
    start_on(true);
    let mut sink = open(|_| ()).unwrap();
    sink.write("", b"ours", &[], 0).and_then(|_| sink.checkpoint(b"", 0)).unwrap();
    staged().iter().for_each(|name| remove(name));
    fails(open(|_| ()), Code::Missing);
}

#[test]
fn a_reader_who_cannot_sync_still_gets_a_status() {
    start_on(true);
    open(|_| ()).unwrap().finish(b"end").unwrap();
    let read_only = crate::scene::refusing(&["sync_existing"], Fault::ReadOnly);
    let status = inspect::status(&read_only, &Query::new("")).unwrap();
    assert_eq!((status.sinks.len(), status.findings), (1, vec![]));
}

#[test]
fn only_its_sink_publishes_the_pending_files_of_a_state_that_is_kept_apart() {
    start_on(true);
    let mut sink =
        Sink::open(STORE, "out", Some((STORE, "apart")), &SinkOptions::default(), seed()).unwrap();
    set(&format!("out/part-{:020}", 1), b"theirs");
    fails(sink.write("", b"ours", &[], 0).and_then(|_| sink.finish(b"")), Code::TargetDiffers);
    remove(&format!("out/part-{:020}", 1));
    let home = names_ending(".manifest")[0].split("/manifests").next().unwrap().to_owned();
    fails(checkpoint::delete(STORE, &home, None, seed()), Code::BadArgument);
    assert_eq!(part(1), None);
}

#[test]
fn a_record_that_would_overflow_starts_the_next_file_also_in_the_middle_of_a_write() {
    start_on(true);
    let mut sink = open(|options| options.roll_size = 10).unwrap();
    sink.write("", b"aaaaaaaaaabbbcccdddd", &[10, 13, 16, 20], 0).unwrap();
    assert_eq!(sink.checkpoint(b"", 0).unwrap().published.len(), 2);
}
