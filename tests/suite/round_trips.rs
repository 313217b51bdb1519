//! How many round trips to S3 must follow one another. They are counted, and never timed.

use onceward_tests::data::{self, MIB};
use onceward_tests::round_trips::Remote;

#[test]
fn a_small_write() {
    Remote::default().write_3_bytes().assert_at_most(6);
}

#[test]
fn saving_a_checkpoint_whatever_is_retained() {
    for retained in [3, 100] {
        Remote::default().save_checkpoint(retained).assert_at_most(20);
    }
}

#[test]
fn loading_a_checkpoint() {
    Remote::default().load_checkpoint(100).assert_at_most(6);
}

#[test]
fn a_checkpoint_of_a_sink_with_many_open_files() {
    Remote::default().sink_checkpoint(100).assert_at_most(10);
}

#[test]
fn a_whole_sink_with_many_partitions() {
    Remote::default().whole_sink(100).assert_at_most(60);
}

#[test]
fn the_restart_of_a_sink() {
    Remote::default().sink_restart(10, 60).assert_at_most(60);
}

#[test]
fn a_copy_of_many_small_files_takes_one_request_for_each_and_so_does_its_rerun() {
    let remote = Remote::default();
    let names: Vec<_> = (0..1000).map(|number| format!("tree/{number}")).collect();
    names.iter().for_each(|name| _ = remote.site.source(name, name.as_bytes()));
    for command in ["cp -r tree $tree".into(), format!("cp {} $named", names.join(" "))] {
        let (first, ran) = remote.run(&command);
        ran.says("1000 published");
        first.assert_at_most(12);
        assert!(first.0.len() <= 1010, "{}", first.0.len());

        let (again, ran) = remote.run(&command);
        ran.says("1000 already published");
        again.assert_at_most(first.count());
        assert!(again.0.len() <= first.0.len());
        assert_eq!((again.downloads(), again.requests("PUT")), (0, 0));
    }
}

#[test]
fn no_rerun_of_a_copy_downloads_a_file_large_or_small() {
    let remote = Remote::default();
    remote.site.source("tree/large", &data::bytes(1, 9 * MIB));
    remote.site.source("tree/small", b"bytes");
    // The ETag of an encrypted object says nothing of its bytes.
    remote.run("cp tree/small $encrypted --sse-kms-key-id test-key");
    let (again, ran) = remote.run("cp tree/small $encrypted");
    ran.says("already published");
    assert_eq!(again.downloads(), 0);

    for command in ["cp -r tree $one", "cp -r $one $two --part-size 5MiB", "cp -r $one back"] {
        remote.run(command).1.says("2 published");
        let (again, ran) = remote.run(command);
        ran.says("2 already published");
        assert_eq!(again.downloads(), 0, "{command}");
    }
}

#[test]
fn no_more_requests_are_under_way_than_the_concurrency_that_is_given() {
    let remote = Remote::default();
    for number in 0..30 {
        remote.site.source(&format!("tree/{number}/file"), b"bytes");
    }
    for command in ["cp -r tree $tree --concurrency 3", "status $tree --concurrency 3"] {
        let (trips, _) = remote.run(command);
        let rounds = trips.0.chunk_by(|a, b| a.0 == b.0);
        // The probe's last request goes beside the first files.
        let most = rounds.map(<[_]>::len).max().unwrap();
        assert!((3..=4).contains(&most), "{most} in {command}");
    }
}

#[test]
fn reports_on_many_directories() {
    let remote = Remote::default();
    for report in ["status", "verify", "gc"] {
        remote.report(report, 200).assert_at_most(20);
    }
}

#[test]
fn a_small_write_that_can_be_resumed_is_published_through_a_carrier() {
    let remote = Remote::default();
    remote.site.source("three", b"abc");
    let (trips, _) = remote.run("write $file --resume-at 0 -- cat three");
    remote.site.assert_holds("file", b"abc");
    assert!(trips.0.iter().any(|(_, line)| line.starts_with("PUT") && line.contains(".intent")));
}
