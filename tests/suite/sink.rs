//! The sink as a library.

use onceward::report::Query;
use onceward::sink::{Compression, Sink, SinkOptions, partition_name};
use onceward::store::Fault;
use onceward::{Code, Error, LocalStore, MemoryStore, Onceward, limits};
use onceward_tests::breaker::{Breaker, Operation};
use onceward_tests::data::{self, MIB};
use onceward_tests::parts::{lines, part};
use onceward_tests::site::Site;
use onceward_tests::tiny::TinyObjects;
use onceward_tests::{fails, on_sites};
use std::io::Write;
use std::time::Duration;

on_sites!([component, native, minio]:
    files_roll_at_record_boundaries_and_not_at_checkpoints,
    a_crash_goes_back_to_the_last_checkpoint,
    an_idle_sink_publishes_by_time_and_then_writes_nothing,
    a_second_sink_fences_the_first,
    named_sinks_share_a_directory,
    open_partitions_are_bounded,
    a_partition_value_stays_in_its_directory,
    compressed_files_resume_and_read_as_one,
    a_new_header_or_encoding_starts_a_new_file,
    prepared_checkpoints_wait_for_their_coordinator,
    an_aborted_checkpoint_joins_the_next,
    whole_files_keep_their_place_and_hold_the_watermark,
    files_up_to_the_watermark_are_never_published_again,
    a_file_taken_above_the_watermark_never_appears_again,
    the_watermark_does_not_wait_for_staging_to_be_deleted,
    a_file_in_the_way_holds_back_those_after_it,
    the_state_can_be_in_another_store,
    files_without_their_state_are_not_written_again,
    no_name_is_reused_after_a_rollback,
    a_damaged_open_file_is_reported,
    a_refused_record_changes_nothing,
    old_state_is_cleaned_as_it_goes,
    a_refused_restore_fences_nobody,
    a_whole_file_that_is_dropped_frees_the_watermark,
);

fn open(site: &Site, options: &SinkOptions) -> (Sink, String) {
    let (sink, position) = site.once.sink("out", options).unwrap();
    (sink, String::from_utf8(position.unwrap_or_default()).unwrap())
}

fn rolling(size: u64) -> SinkOptions {
    SinkOptions::new().roll_size(size)
}

fn write(sink: &mut Sink, records: &[&str]) {
    records.iter().for_each(|record| sink.write(record.as_bytes()).unwrap());
}

fn files_roll_at_record_boundaries_and_not_at_checkpoints(site: &Site) {
    let (mut sink, _) = open(site, &rolling(10));
    for record in ["aaaa", "bbbb"] {
        write(&mut sink, &[record]);
        assert_eq!(sink.checkpoint(record.as_bytes()).unwrap().published, []);
    }
    sink.write_batch("", b"ccc-longer than a file-dddddeeeeef", &[3, 23, 28, 33, 34]).unwrap();
    let progress = sink.checkpoint(b"f").unwrap();
    assert_eq!((progress.published.len(), progress.watermark), (4, 4));
    assert_eq!(sink.finish(b"end").unwrap().watermark, 5);
    assert_eq!(site.texts(), ["aaaabbbb", "ccc", "-longer than a file-", "dddddeeeee", "f"]);
    assert_eq!(site.parts(), Vec::from_iter((1..=5).map(part)));
}

fn a_crash_goes_back_to_the_last_checkpoint(site: &Site) {
    for round in 0..5 {
        let (mut sink, position) = open(site, &rolling(7));
        assert_eq!(position, "p".repeat(round));
        write(&mut sink, &[&format!("{round},")]);
        sink.checkpoint("p".repeat(round + 1).as_bytes()).unwrap();
        write(&mut sink, &["lost", "and lost"]);
        sink.roll().unwrap();
    }
    open(site, &rolling(7)).0.finish(b"").unwrap();
    assert_eq!(site.texts(), ["0,1,2,", "3,4,"]);
    assert_eq!(site.staged(), [""; 0]);
}

fn an_idle_sink_publishes_by_time_and_then_writes_nothing(site: &Site) {
    let soon = Duration::from_millis(1);
    for (number, options) in
        [(1, SinkOptions::new().roll_idle(soon)), (2, SinkOptions::new().roll_age(soon))]
    {
        // The file's times outlive the run that opened it.
        let (mut sink, _) = open(site, &SinkOptions::new());
        write(&mut sink, &["record"]);
        assert_eq!(sink.checkpoint(b"1").unwrap().published, []);
        std::thread::sleep(2 * soon);
        let (mut sink, _) = open(site, &options);
        assert_eq!(sink.checkpoint(b"1").unwrap().published[0].target, part(number));
        let before = site.names();
        sink.checkpoint(b"1").unwrap();
        sink.finish(b"1").unwrap();
        assert_eq!(site.names(), before);
    }
    assert_eq!(site.texts(), ["record", "record"]);
}

fn a_second_sink_fences_the_first(site: &Site) {
    for first_is_idle in [true, false] {
        let (mut first, _) = open(site, &rolling(100));
        write(&mut first, &["first,"]);
        first.checkpoint(b"1").unwrap();
        let (mut second, position) = open(site, &rolling(100));
        assert_eq!(position, "1");
        write(&mut second, &["second"]);
        second.finish(b"2").unwrap();
        write(&mut first, if first_is_idle { &[] } else { &["stale"] });
        fails(first.checkpoint(b"1"), Code::Fenced);
        fails(first.finish(b"3"), Code::Fenced);
    }
    assert_eq!(site.texts(), ["first,second", "first,second"]);
}

fn named_sinks_share_a_directory(site: &Site) {
    let names = ["", "a", "a-1"];
    let mut sinks = names.map(|name| open(site, &SinkOptions::new().name(name)).0);
    for round in 0..5 {
        for (sink, name) in sinks.iter_mut().zip(names) {
            write(sink, &[name, &round.to_string()]);
            sink.checkpoint(&[round]).unwrap();
        }
        assert_eq!(site.once.gc(&Query::new("out")).unwrap().failures, []);
    }
    sinks.into_iter().for_each(|sink| drop(sink.finish(b"").unwrap()));
    assert_eq!(site.parts(), ["", "a-", "a-1-"].map(|name| format!("out/part-{name}{:020}", 1)));
    assert_eq!(site.texts(), ["01234", "a0a1a2a3a4", "a-10a-11a-12a-13a-14"]);
    fails(site.once.sink("out", &SinkOptions::new().name("../a")), Code::BadArgument);
}

fn open_partitions_are_bounded(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new().max_open(3));
    let mut evicted = 0;
    for round in 0..2 {
        (0..8).for_each(|key| {
            sink.write_to(&format!("key={key}"), format!("{key}{round} ").as_bytes()).unwrap()
        });
        evicted += sink.checkpoint(&[round]).unwrap().evicted;
        let status = site.sink_status().unwrap();
        assert_eq!((status.open.len(), status.watermark), (3, evicted));
    }
    sink.finish(b"").unwrap();
    site.assert_shipped(b"00 01 10 11 20 21 30 31 40 41 50 51 60 61 70 71 ");
}

fn a_partition_value_stays_in_its_directory(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new());
    let (long, longer) = ("é/".repeat(200), "é/".repeat(201));
    let values =
        ["..", "../../x", "/", ".onceward", "a\nb\0", "%2F", "", "a b+c=d", &long, &longer];
    for value in values {
        sink.write_to(&partition_name(".k", value), b"record").unwrap();
    }
    for partition in ["..", "a/../..", "/a", "a//b", ".onceward-sink", &"a".repeat(256)] {
        fails(sink.write_to(partition, b"record"), Code::BadName);
    }
    sink.finish(b"").unwrap();
    let directories: std::collections::BTreeSet<_> = site
        .parts()
        .iter()
        .map(|name| name["out/".len()..name.rfind('/').unwrap()].to_owned())
        .collect();
    assert_eq!(directories.len(), values.len());
    assert!(directories.iter().all(|name| name.starts_with("%2Ek=") && !name.contains('/')));
    assert!(directories.contains("%2Ek=..%2F..%2Fx") && directories.contains("%2Ek=%252F"));
}

fn compressed_files_resume_and_read_as_one(site: &Site) {
    for (compression, tool, ending) in
        [(Compression::Gzip, "gzip", ".csv.gz"), (Compression::Zstd, "zstd", ".csv.zst")]
    {
        let options =
            SinkOptions::new().compression(compression).suffix(".csv").header(b"header\n");
        for round in 0..3 {
            let (mut sink, _) = open(site, &options);
            sink.write(&lines(round * 1000..round * 1000 + 1000)).unwrap();
            sink.checkpoint(b"").unwrap();
            sink.write(b"lost\n").unwrap();
            sink.roll().unwrap();
        }
        let file = open(site, &options).0.finish(b"").unwrap().published.remove(0);
        let expected = [b"header\n".into(), lines(0..3000)].concat();
        assert!(file.target.ends_with(ending) && file.bytes < expected.len() as u64 / 4);
        assert!(site.unpack(tool, &site.read(&file.target).unwrap()) == expected);
    }
}

fn a_new_header_or_encoding_starts_a_new_file(site: &Site) {
    let (mut sink, _) = open(site, &rolling(6).header(b"A:"));
    write(&mut sink, &["11", "22", "33"]);
    for header in [b"A:", b"B:"] {
        sink.set_header(header).unwrap();
        write(&mut sink, &["4"]);
    }
    sink.checkpoint(b"").unwrap();
    let (mut sink, _) =
        open(site, &SinkOptions::new().header(b"B:").compression(Compression::Gzip));
    write(&mut sink, &["5"]);
    sink.finish(b"").unwrap();
    let contents = site.contents();
    assert_eq!(contents[..3], [&b"A:1122"[..], b"A:334", b"B:4"]);
    assert_eq!(site.unpack("gzip", &contents[3]), b"B:5");
}

fn prepared_checkpoints_wait_for_their_coordinator(site: &Site) {
    let (mut sink, _) = open(site, &rolling(4));
    for (number, records) in [(1, ["aaaa", "b"]), (2, ["bbb", "c"]), (5, ["XXX", "X"])] {
        write(&mut sink, &records);
        sink.prepare(number, number.to_string().as_bytes()).unwrap();
    }
    fails(sink.prepare(5, b""), Code::BadArgument);
    fails(sink.commit(3), Code::BadArgument);
    assert_eq!((site.parts().len(), site.sink_status().unwrap().pending.len()), (0, 3));
    assert_eq!(sink.commit(1).unwrap().watermark, 1);
    assert_eq!(sink.commit(1).unwrap().published, []);
    assert_eq!(site.texts(), ["aaaa"]);
    assert_eq!(site.sink_status().unwrap().prepared, [2, 5]);
    assert_eq!(site.once.gc(&Query::new("out")).unwrap().failures, []);

    fails(site.once.sink("out", &rolling(4)), Code::Undecided);
    for published_or_unknown in [0, 4] {
        fails(site.once.sink("out", &rolling(4).restore(published_or_unknown)), Code::BadArgument);
    }
    assert_eq!(open(site, &rolling(4).restore(2)).1, "2");
    assert_eq!(site.texts(), ["aaaa", "bbbb"]);
    let (mut sink, position) = open(site, &rolling(4).restore(2));
    assert_eq!(position, "2");
    write(&mut sink, &["ccc"]);
    sink.prepare(3, b"3").unwrap();
    sink.commit(3).unwrap();
    assert_eq!(site.texts(), ["aaaa", "bbbb", "cccc"]);
}

fn an_aborted_checkpoint_joins_the_next(site: &Site) {
    let (mut sink, _) = open(site, &rolling(1));
    for number in 1..=3 {
        write(&mut sink, &[&number.to_string()]);
        sink.prepare(number, b"").unwrap();
    }
    [1, 3].into_iter().for_each(|number| sink.abort(number).unwrap());
    fails(sink.commit(3), Code::BadArgument);
    assert_eq!(sink.commit(2).unwrap().watermark, 2);
    sink.finish(b"").unwrap();
    assert_eq!(site.texts(), ["1", "2", "3"]);
}

fn whole_files_keep_their_place_and_hold_the_watermark(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new());
    write(&mut sink, &["before"]);
    let mut slow = sink.begin_file("", ".bin").unwrap();
    slow.write_all(b"slow").unwrap();
    slow.flush().unwrap();
    let failed = sink.write_file("", "", |file| {
        file.append(b"half").and(Err::<(), _>(Error::new(Code::InputFailed, "")))
    });
    fails(failed, Code::InputFailed);
    sink.write_file("", "", |file| file.append(b"quick")).unwrap();
    for position in 0..5 {
        assert_eq!(sink.checkpoint(&[position]).unwrap().watermark, 1);
    }
    sink.add_file(slow).unwrap();
    write(&mut sink, &["after"]);
    assert_eq!(sink.finish(b"").unwrap().watermark, 5);
    assert_eq!(site.texts(), ["before", "slow", "quick", "after"]);
    assert_eq!(site.parts(), [part(1), part(2) + ".bin", part(4), part(5)]);
}

fn files_up_to_the_watermark_are_never_published_again(site: &Site) {
    for number in 1..=3 {
        let (mut sink, _) = open(site, &rolling(4));
        write(&mut sink, &["full"]);
        sink.checkpoint(b"").unwrap();
        assert_eq!(site.sink_status().unwrap().watermark, number);
        assert_eq!(site.parts(), [part(number)]);
        site.remove(&part(number));
        assert_eq!(site.once.verify(&Query::new("out")).unwrap().findings, []);
    }
}

/// The crash comes just after the file appears, before any of its staging is deleted.
fn a_file_taken_above_the_watermark_never_appears_again(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new());
    write(&mut sink, &["resumed, "]);
    sink.checkpoint(b"1").unwrap();
    let breaker = Breaker::new(site);
    let (mut sink, _) = breaker.once.sink("out", &SinkOptions::new()).unwrap();
    write(&mut sink, &["then published"]);
    let mut has_crashed = false;
    breaker.set(move |_, name| {
        // Its receipt is the first thing that a commit stores once the file has appeared.
        has_crashed |= name.ends_with(".receipt");
        has_crashed.then_some(Fault::Transient)
    });
    assert!(sink.finish(b"2").is_err());
    breaker.heal();
    assert_eq!(site.sink_status().unwrap().watermark, 0);
    site.assert_holds(&part(1), b"resumed, then published");
    site.remove(&part(1));
    let (mut sink, position) = open(site, &SinkOptions::new());
    write(&mut sink, &["next"]);
    assert_eq!((&*position, sink.finish(b"3").unwrap().watermark), ("2", 2));
    assert_eq!((site.read(&part(1)), site.read(&part(2))), (None, Some(b"next".into())));
}

fn the_watermark_does_not_wait_for_staging_to_be_deleted(site: &Site) {
    let breaker = Breaker::new(site);
    let (mut sink, _) = breaker.once.sink("out", &rolling(4)).unwrap();
    write(&mut sink, &["full"]);
    breaker.set(|operation, _| (operation == Operation::Delete).then_some(Fault::Denied));
    let progress = sink.checkpoint(b"").unwrap();
    assert_eq!(site.texts(), ["full"]);
    assert_eq!(progress.watermark, 1);
    assert!(!progress.cleanup_failures.is_empty());
    site.remove(&part(1));
    breaker.heal();
    drop(sink);
    open(site, &rolling(4)).0.finish(b"").unwrap();
    assert_eq!((site.texts().len(), site.staged().len()), (0, 0));
}

fn a_file_in_the_way_holds_back_those_after_it(site: &Site) {
    let (mut sink, _) = open(site, &rolling(1));
    site.write(&part(2), b"foreign");
    write(&mut sink, &["1", "2", "3"]);
    assert!(fails(sink.checkpoint(b"3"), Code::TargetDiffers).object().ends_with(&part(2)));
    fails(sink.checkpoint(b"3"), Code::Poisoned);
    assert_eq!(site.texts(), ["1", "foreign"]);
    site.remove(&part(2));
    assert_eq!(open(site, &rolling(1)).1, "3");
    assert_eq!(site.texts(), ["1", "2", "3"]);
}

fn the_state_can_be_in_another_store(site: &Site) {
    let state = Onceward::new(LocalStore::new(site.scratch("state")));
    let options = rolling(4).state(&state, "sinks");
    let (mut first, _) = open(site, &options);
    write(&mut first, &["a"]);
    first.checkpoint(b"1").unwrap();
    assert!(site.names().iter().all(|name| name.starts_with("out/.onceward-staging-")));
    // Neither a sink that lacks the state nor the state's own tools harm the open file.
    open(site, &rolling(4)).0.finish(b"").unwrap();
    assert_eq!(state.gc(&Query::new("")).unwrap().failures, []);
    assert_eq!(state.verify(&Query::new("")).unwrap().findings, []);
    fails(state.sink("sinks", &rolling(4)), Code::BadArgument);
    assert_eq!(
        state.status(&Query::new("")).unwrap().sinks[0].open[0].target,
        part(1)["out/".len()..]
    );

    let (mut second, position) = open(site, &options);
    assert!(
        fails(first.checkpoint(b"1"), Code::Fenced)
            .object()
            .ends_with("state/sinks/.onceward-sink")
    );
    write(&mut second, &["aaa", "b"]);
    second.finish(b"2").unwrap();
    assert_eq!(
        (&*position, site.texts(), site.staged()),
        ("1", vec!["aaaa".into(), "b".into()], vec![])
    );
}

fn files_without_their_state_are_not_written_again(site: &Site) {
    site.write(&part(7), b"of a sink whose state was deleted");
    assert!(
        fails(site.once.sink("out", &SinkOptions::new()), Code::StateLost)
            .object()
            .ends_with(&part(7))
    );
    assert_eq!(site.names(), [part(7)]);
    open(site, &SinkOptions::new().name("other"));
}

fn no_name_is_reused_after_a_rollback(site: &Site) {
    let (mut sink, _) = open(site, &rolling(4));
    write(&mut sink, &["aa"]);
    sink.checkpoint(b"1").unwrap();
    write(&mut sink, &["aa", "bbbb"]);
    sink.checkpoint(b"2").unwrap();
    site.remove(&part(2));
    site.edit(site.names_ending(".manifest").last().unwrap(), |bytes| bytes[20] ^= 1);
    fails(site.once.sink("out", &rolling(4)), Code::WrongChecksum);
    let state = site.once.checkpoints("out/.onceward-sink");
    state
        .roll_back(
            &state.plan_rollback(Some(state.list().unwrap().unwrap().checkpoints[0].id)).unwrap(),
        )
        .unwrap();

    assert_eq!(open(site, &rolling(4)).1, "1");
    let (mut sink, _) = open(site, &rolling(4));
    write(&mut sink, &["aab", "bbb"]);
    sink.finish(b"2").unwrap();
    state.delete_all().unwrap();
    let (mut sink, position) = open(site, &rolling(4));
    write(&mut sink, &["new"]);
    sink.finish(b"").unwrap();
    assert_eq!((&*position, site.texts().join(" ")), ("", "aaaa aab bbb new".into()));
    assert_eq!(site.parts(), [1, 2_000_000_001, 2_000_000_002, 5_000_000_001].map(part));
}

fn a_damaged_open_file_is_reported(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new());
    write(&mut sink, &["record"]);
    sink.checkpoint(b"1").unwrap();
    let staged = site.staged().remove(0);
    site.write(&staged, b"recorD");
    assert!(
        fails(site.once.sink("out", &SinkOptions::new()), Code::WrongChecksum)
            .object()
            .ends_with(&staged)
    );
    assert_eq!(site.once.verify(&Query::new("out")).unwrap().findings.len(), 1);
    site.write(&staged, b"record");
    open(site, &SinkOptions::new()).0.finish(b"1").unwrap();
    assert_eq!(site.texts(), ["record"]);
}

fn a_refused_record_changes_nothing(site: &Site) {
    let (mut sink, _) = open(site, &SinkOptions::new());
    write(&mut sink, &["a", ""]);
    fails(sink.write(&vec![0; limits::RECORD + 1]), Code::TooLarge);
    for ends in [&[][..], &[1], &[3], &[1, 1, 2], &[9, 2]] {
        fails(sink.write_batch("", b"xy", ends), Code::BadArgument);
    }
    fails(sink.checkpoint(&vec![0; limits::POSITION + 1]), Code::TooLarge);
    fails(sink.begin_file("", "a/b"), Code::BadArgument);
    write(&mut sink, &["b"]);
    let large = data::bytes(1, 200_000);
    sink.finish(&large).unwrap();
    assert_eq!(site.texts(), ["ab"]);
    assert!(site.once.sink("out", &SinkOptions::new()).unwrap().1.unwrap() == large);
    assert!(site.sink_status().unwrap().position == large);
}

fn old_state_is_cleaned_as_it_goes(site: &Site) {
    let (mut sink, _) = open(site, &rolling(5));
    for position in 0..30 {
        write(&mut sink, &["x"]);
        sink.checkpoint(&[position]).unwrap();
    }
    // Three checkpoints, the record of the last publishing, its receipt, two witnesses and two markers.
    assert_eq!((site.parts().len(), site.names().len()), (6, 6 + 9));
    let status = site.sink_status().unwrap();
    assert_eq!(
        (status.published_files, status.published_bytes, status.position),
        (6, 30, vec![29])
    );
}

/// Each would hold 8 MiB in the component, which has room for 48.
#[test]
fn many_large_open_files_fit_the_memory_limit_on_an_object_store() {
    let store = TinyObjects::new(8 * MIB as u32, 100);
    let once = Onceward::with_runtime(store, &Default::default());
    let ((mut sink, _), record) =
        (once.sink("", &SinkOptions::new()).unwrap(), vec![1; 4 * MIB + 1]);
    (0..56).for_each(|key| {
        sink.write_batch(&key.to_string(), &record, &[record.len() as u32]).unwrap()
    });
    let progress = sink.finish(b"").unwrap();
    assert_eq!((progress.published.len(), progress.evicted), (56, 40));
}

#[test]
fn a_backlog_of_files_asks_for_a_checkpoint() {
    let (mut sink, _) = Onceward::new(MemoryStore::new()).sink("", &rolling(1)).unwrap();
    let taken =
        std::iter::from_fn(|| (!sink.wants_checkpoint()).then(|| sink.write(b"x").unwrap()))
            .count();
    assert!((1000..limits::HANDLES / 2).contains(&taken));
    assert_eq!(sink.checkpoint(b"").unwrap().published.len(), taken);
    assert!(!sink.wants_checkpoint());
}

fn a_refused_restore_fences_nobody(site: &Site) {
    let (mut live, _) = open(site, &SinkOptions::new());
    write(&mut live, &["record"]);
    live.prepare(1, b"1").unwrap();
    fails(site.once.sink("out", &SinkOptions::new().restore(7)), Code::BadArgument);
    fails(site.once.sink("out", &SinkOptions::new()), Code::Undecided);

    live.commit(1).unwrap();
    live.finish(b"1").unwrap();
    assert_eq!(site.texts(), ["record"]);
}

fn a_whole_file_that_is_dropped_frees_the_watermark(site: &Site) {
    let (mut sink, _) = open(site, &rolling(1));
    let file = sink.begin_file("", "").unwrap();
    write(&mut sink, &["record"]);
    assert_eq!(sink.checkpoint(b"1").unwrap().watermark, 0);
    drop(file);
    assert_eq!(sink.checkpoint(b"1").unwrap().watermark, 2);
}

#[test]
fn a_file_is_idle_by_the_times_of_its_records_and_not_of_the_checkpoints() {
    let site = Site::component();
    let idle = Duration::from_secs(1);
    let (mut sink, _) = open(&site, &SinkOptions::new().roll_idle(idle));
    for round in 0..2 {
        sink.write_to("quiet", b"record").unwrap();
        for _ in 0..24 {
            std::thread::sleep(idle / 20);
            sink.write_to("busy", b"record").unwrap();
        }
        let published = sink.checkpoint(&[round]).unwrap().published;
        let partitions: Vec<_> =
            published.iter().map(|file| file.target.split('/').nth(1)).collect();
        assert_eq!(partitions, [Some("quiet")]);
    }
}
