//! `repair`: damage to each kind of stored object, and the remedy that the command prints for it.

use crate::sink_command::append;
use onceward::repair::{ASIDE, Consent, Cost, RepairOptions};
use onceward::sink::SinkOptions;
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::{follow_for, stop};
use onceward_tests::parts::{lines, part};
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;

on_sites!([component, minio]:
    an_open_file_is_shipped_again_whatever_became_of_it,
    a_pending_file_is_shipped_again,
    a_damaged_newest_checkpoint_costs_nothing,
    a_sink_whose_state_is_apart_is_repaired_with_both,
    one_damaged_resume_record_spares_the_other_streams,
);

/// File 1 is published, and file 2 is open, with bytes of two runs. Gives the source.
fn leave_open(site: &Site, flags: &str) -> String {
    let source = site.source("app.log", &lines(0..100));
    site.sink(&source, flags).run().exits(0);
    for records in [100..200, 200..300] {
        append(&source, &lines(records));
        follow_for(site, site.sink(&source, flags), 100);
    }
    append(&source, &lines(300..400));
    source
}

/// Runs the sink, and whatever it offers, until it works. Gives how many commands that took.
#[track_caller]
fn follow_remedies(site: &Site, source: &str, flags: &str) -> usize {
    let mut pasted = 0;
    let mut ran = site.sink(source, flags).run();
    while !ran.status.success() {
        assert!(pasted < 4 && !ran.offers().is_empty(), "{ran:?}");
        pasted += 1;
        ran = site.paste(&ran.offers()[0]);
        if ran.status.success() {
            ran = site.sink(source, flags).run();
        }
    }
    pasted
}

fn set_aside(site: &Site) -> Vec<Vec<u8>> {
    let names = site.names().into_iter().filter(|name| name.contains(ASIDE));
    names.map(|name| site.read(&name).unwrap()).collect()
}

/// One of the open file's objects. On S3, a run's first piece takes the place of the last run's short one.
fn needed_piece(site: &Site, choice: usize) -> String {
    let mut staged = site.staged();
    if site.is_disk() { staged.remove(choice % 2) } else { staged.pop().unwrap() }
}

fn another(site: &Site) -> Site {
    if site.is_disk() { Site::component() } else { Site::minio() }
}

fn an_open_file_is_shipped_again_whatever_became_of_it(first: &Site) {
    let blows: [fn(&Site, &str); 3] =
        [Site::flip, |site, name| site.edit(name, |bytes| bytes.truncate(9)), Site::remove];
    for (at, blow) in blows.into_iter().enumerate() {
        let site = &another(first);
        let source = leave_open(site, "");
        let name = &needed_piece(site, at);
        blow(site, name);
        let damaged = site.read(name);

        let before = site.names();
        let plan = site.cli(&["repair", &site.url("out")]).run().exits(5);
        plan.says("ship the 200 records of").says("no record is lost or repeated");
        assert_eq!(site.names(), before);

        assert_eq!(follow_remedies(site, &source, ""), 1);
        site.assert_shipped(&lines(0..400));
        assert!(damaged.is_none_or(|bytes| set_aside(site).contains(&bytes)));
        site.cli(&["repair", &site.url("out"), "--yes"])
            .run()
            .exits(0)
            .says("Nothing needs a repair");
        site.cli(&["verify", &site.url("out")]).run().exits(0);
    }
}

fn a_pending_file_is_shipped_again(first: &Site) {
    let blows: [fn(&Site, &str); 2] = [Site::flip, Site::remove];
    for blow in blows {
        let site = &another(first);
        let source = site.source("app.log", b"");
        site.sink(&source, "").run().exits(0);
        append(&source, &lines(0..100));
        site.write(&part(1), b"a stranger's bytes");
        site.sink(&source, "").run().exits(6);
        site.remove(&part(1));
        assert_eq!(site.sink_status().unwrap().pending.len(), 1);
        blow(site, &site.staged()[0]);

        site.paste(&site.sink(&source, "").run().offer("onceward repair")).exits(0);
        append(&source, &lines(100..200));
        site.sink(&source, "").run().exits(0);
        site.assert_shipped(&lines(0..200));
    }
}

fn a_damaged_newest_checkpoint_costs_nothing(first: &Site) {
    let blows: [fn(&Site, &str); 2] = [Site::flip, Site::remove];
    for blow in blows {
        let site = &another(first);
        let source = leave_open(site, "");
        blow(site, &site.names_ending(".manifest").pop().unwrap());
        assert_eq!(follow_remedies(site, &source, ""), 1);
        site.assert_shipped(&lines(0..400));
    }
}

fn a_sink_whose_state_is_apart_is_repaired_with_both(site: &Site) {
    let flags = format!("--name web --state {}", site.scratch("state").display());
    let source = leave_open(site, &flags);
    site.flip(&needed_piece(site, 0));
    site.cli(&["repair", "state", "--yes"]).run().exits(0).says("is half of a sink");
    site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0).says("is half of a sink");
    site.cli(&["repair", &site.url("out"), "--state", "typo", "--name", "other"]).run().exits(2);
    // In a wrong directory, all its files would seem to be missing.
    site.write("other/file", b"not ours");
    let wrong = site.cli(&["repair", &site.url("other"), "--state", "state", "--yes"]).run();
    wrong.exits(2);
    assert!(site.names().iter().filter(|name| name.starts_with("other/")).count() == 1);

    assert_eq!(follow_remedies(site, &source, &flags), 1);
    site.assert_shipped(&lines(0..400));
}

/// Whatever one object of its state suffers, the printed remedies lead to a sink that works.
#[test]
fn every_object_of_a_sink_has_a_way_out() {
    let prepare = || {
        let site = Site::component();
        // Enough sources for the ledger to need a page of its own.
        for number in 0..12 {
            site.source(&format!("logs/{number:02}.log"), &lines(number..number + 1));
        }
        site.sink("logs/*.log", "").run().exits(0);
        site.source("logs/12.log", &lines(12..20));
        follow_for(&site, site.sink("logs/*.log", ""), 8);
        site.source("logs/13.log", &lines(20..30));
        site
    };
    let ending = |name: &str| name.rsplit('.').next().unwrap().to_owned();
    let hidden = prepare().names().into_iter().filter(|name| name.contains("/."));
    let kinds: std::collections::BTreeSet<_> = hidden.map(|name| ending(&name)).collect();
    assert_eq!(Vec::from_iter(&kinds), ["blob", "epoch", "manifest", "segment", "witness"]);

    for (kind, removes) in kinds.iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let site = prepare();
        let name = site.names_ending(&format!(".{kind}")).pop().unwrap();
        if removes {
            site.remove(&name)
        } else {
            site.flip(&name)
        }
        let pasted = follow_remedies(&site, "logs/*.log", "");
        site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);
        site.cli(&["verify", &site.url("out")]).run().exits(0);

        // Only a choice that says so repeats a record, and none is lost.
        let shipped = site.texts().concat();
        let mut records: Vec<_> = shipped.split_inclusive('\n').collect();
        records.sort_by_key(|line| line.split(' ').nth(1).unwrap().parse::<u32>().unwrap());
        if pasted > 1 {
            assert_eq!(kind, "blob");
            records.dedup();
        }
        assert!(records.concat().as_bytes() == lines(0..30), "{name}: {shipped}");
    }
}

#[test]
fn a_checkpoint_with_no_spare_is_rolled_back_once_the_user_accepts_the_repeats() {
    let site = Site::component();
    let source = leave_open(&site, "");
    site.sink(&source, "").run().exits(0);
    for ending in [".manifest", ".witness"] {
        site.flip(&site.names_ending(ending).pop().unwrap());
    }
    let asked =
        site.paste(&site.sink(&source, "").run().exits(5).offers()[0]).exits(8).says("REPEATS");
    site.paste(&asked.offer("--accept repeat")).exits(0);
    site.sink(&source, "").run().exits(0);
    let shipped = site.contents().concat();
    assert!(
        shipped.starts_with(&lines(0..400))
            && lines(0..400).ends_with(&shipped[lines(0..400).len()..])
    );
}

#[test]
fn a_damaged_ledger_keeps_the_open_files_of_a_source_that_has_gone() {
    let site = Site::component();
    (0..30).for_each(|number| drop(site.source(&format!("logs/{number}.log"), b"early\n")));
    follow_for(&site, site.sink("logs/*.log", ""), 30);
    (0..30).for_each(|number| {
        drop(site.source(&format!("logs/late{number}.log"), &lines(number..number + 1)))
    });
    follow_for(&site, site.sink("logs/*.log", ""), 30);
    site.flip(&site.names_ending(".blob").pop().unwrap());
    site.paste("rm logs/late*").exits(0);

    let asked = site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(8);
    site.paste(&asked.says("LOSES what it has taken in since").offer("--accept repeat")).exits(0);
    site.sink("logs/*.log", "").run().exits(0);
    assert_eq!(site.texts().concat().matches("line ").count(), 30);
}

#[test]
fn a_sink_that_starts_over_does_not_skip_to_the_end() {
    let site = Site::component();
    let source = site.source("app.log", b"before the sink\n");
    site.sink(&source, "--start-at end").run().exits(0);
    assert_eq!(site.parts(), [""; 0]);
    append(&source, &lines(0..10));
    follow_for(&site, site.sink(&source, "--start-at end"), 10);
    site.names()
        .iter()
        .filter(|name| name.contains("/manifests/"))
        .for_each(|name| site.flip(name));
    assert_eq!(follow_remedies(&site, &source, "--start-at end"), 2);
    assert!(site.contents().concat().ends_with(&lines(0..10)));
}

#[test]
fn a_new_sink_does_not_start_over_for_the_checkpoint_of_one_below_it() {
    let site = Site::component();
    site.source("empty.log", b"");
    site.cli(&["sink", "empty.log", &site.url("out/below")]).run().exits(0);
    let source = site.source("app.log", b"before the sink\n");
    site.sink(&source, "--start-at end").run().exits(0);
    append(&source, &lines(0..10));
    site.sink(&source, "--start-at end").run().exits(0);
    site.assert_shipped(&lines(0..10));
}

#[test]
fn a_repair_on_s3_encrypts_and_labels_as_its_sink_does() {
    let site = Site::minio();
    site.source("app.log", &lines(0..10));
    follow_for(
        &site,
        site.sink("app.log", "--sse-kms-key-id test-key --content-type text/x-log"),
        10,
    );
    site.flip(&site.staged()[0]);
    site.flip(&site.names_ending(".manifest").pop().unwrap());
    let before = site.proxy().seen().len();
    site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);

    let seen = site.proxy().seen().split_off(before);
    let writes: Vec<_> = seen.iter().filter(|it| it.is_begin() || it.is_put_of(".piece")).collect();
    let key = "x-amz-server-side-encryption-aws-kms-key-id";
    assert!(writes.iter().all(|request| request.header(key) == Some("test-key")));
    let labelled =
        writes.iter().filter(|request| request.header("content-type") == Some("text/x-log"));
    let paths: Vec<_> = labelled.map(|request| &request.path).collect();
    assert!(paths.len() == 1 && paths[0].ends_with(&part(1)), "{paths:?}");
}

#[test]
fn with_its_source_gone_it_says_what_is_lost_and_waits_for_the_choice() {
    let site = Site::component();
    site.source("logs/a.log", &lines(0..10));
    let gone = site.source("logs/b.log", &lines(10..30));
    follow_for(&site, site.sink("logs/*.log", ""), 30);
    site.flip(&site.staged()[0]);
    // Other bytes under its name are no source.
    site.source("logs/b.log", &lines(500..530));

    let before = site.names();
    let asked = site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(8);
    let size = lines(10..30).len();
    let asked = asked.says(&format!("LOSES {size} bytes at offsets 0 to {size} of {gone:?}"));
    assert_eq!((site.names(), asked.offers().len()), (before, 1));
    site.paste(&asked.offers()[0]).exits(0);
    // The file may also have had lines that the sink never saw.
    site.paste(&site.sink("logs/*.log", "").run().exits(5).offer("--accept-gap")).exits(0);
    site.assert_shipped(&[lines(0..10), lines(500..530)].concat());
}

#[test]
fn a_checkpoint_that_is_older_than_the_ranges_offers_both_choices() {
    for (choice, expected) in [("repeat", [0..100, 0..400]), ("lose", [0..100, 300..400])] {
        let site = Site::component();
        let source = site.source("app.log", &lines(0..300));
        // The first release recorded no ranges, and neither does this sink.
        site.sink(&source, "--state first").run().exits(0);
        let status = site.cli(&["status", "first", "--json"]).run().json();
        let entries = {
            let once = site.stores().client(site.scratch("first")).unwrap();
            let options = SinkOptions::new().state(&once, "");
            site.stores()
                .client(site.path("out"))
                .unwrap()
                .sink("", &options)
                .unwrap()
                .0
                .read_entries()
                .unwrap()
        };
        std::fs::remove_dir_all(site.path("out")).unwrap();
        let (mut sink, _) =
            site.stores().client(site.path("out")).unwrap().sink("", &SinkOptions::new()).unwrap();
        entries.iter().for_each(|(key, value)| sink.set_entry(key, Some(value)).unwrap());
        sink.write(&lines(0..100)).unwrap();
        sink.roll().unwrap();
        sink.write(&lines(100..300)).unwrap();
        let position = status["sinks"][0]["position"].as_str().unwrap().as_bytes().chunks(2);
        let byte = |digits| u8::from_str_radix(str::from_utf8(digits).unwrap(), 16).unwrap();
        sink.checkpoint(&position.map(byte).collect::<Vec<_>>()).unwrap();
        site.flip(&site.staged()[0]);
        append(&source, &lines(300..400));

        let asked = site.paste(&site.sink(&source, "").run().exits(5).offers()[0]).exits(8);
        let asked = asked.says("REPEATS each record of the 1 files").says("LOSES the records of");
        site.paste(&asked.offer(&format!("--accept {choice}"))).exits(0);
        site.sink(&source, "").run().exits(0);
        site.assert_shipped(&expected.map(lines).concat());
    }
}

#[test]
fn standard_input_goes_back_to_the_start_of_its_lost_file() {
    let site = Site::component();
    site.sink("-", "--resume-at 0").feed(&lines(0..10)).exits(0);
    let mut sink = site.sink("-", "--resume-at 0 --checkpoint-every 10ms").start();
    std::io::Write::write_all(sink.stdin.as_mut().unwrap(), &lines(0..20)).unwrap();
    wait_until("it is durable", || {
        crate::sink_command::durable(&site) == lines(0..20).len() as u64
    });
    cli::kill(sink);
    site.flip(&site.staged()[0]);

    let failed = site.sink("-", "--resume-at 0").feed(&lines(0..30)).exits(5);
    let back = format!("go back to offset {} of standard input", lines(0..10).len());
    let asked = site.paste(&failed.offers()[0]).exits(8).says(&back);
    site.paste(&asked.offer("--accept repeat")).exits(0);
    site.sink("-", "--resume-at 0").feed(&lines(0..30)).exits(0);
    site.assert_shipped(&lines(0..30));
}

#[test]
fn a_repair_that_is_killed_at_any_moment_is_finished_by_the_next() {
    let site = Site::component();
    let source = site.source("app.log", b"");
    let mut written = 0;
    for pause in (0..).map(|round| Duration::from_millis(8 * round)) {
        append(&source, &lines(written..written + 2000));
        written += 2000;
        follow_for(&site, site.sink(&source, ""), 2000);
        site.flip(&site.staged()[0]);
        let repair = site.cli(&["repair", &site.url("out"), "--yes"]).start();
        std::thread::sleep(pause);
        let has_finished = cli::kill(repair).status.success();
        site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);
        site.sink(&source, "").run().exits(0);
        site.assert_shipped(&lines(0..written));
        if has_finished {
            break;
        }
    }
}

#[test]
fn a_repair_stops_a_running_sink_only_if_it_is_damaged() {
    let site = Site::component();
    let source = site.source("app.log", &lines(0..100));
    let follow = || site.sink(&source, "--follow --checkpoint-every 10ms").start();
    let durable = |count| {
        wait_until("it is durable", || {
            crate::sink_command::durable(&site) == lines(0..count).len() as u64
        });
    };
    let sink = follow();
    durable(100);
    site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);
    append(&source, &lines(100..200));
    durable(200);
    stop(sink);

    let sink = follow();
    append(&source, &lines(200..300));
    durable(300);
    site.flip(&site.staged()[0]);
    site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);
    append(&source, &lines(300..400));
    cli::finish(sink).exits(7);
    site.sink(&source, "").run().exits(0);
    site.assert_shipped(&lines(0..400));
}

#[test]
fn what_a_repair_writes_is_as_private_as_the_sinks_own_files() {
    for (flags, mode) in [("", 0o600), ("--mode 640", 0o640)] {
        let site = Site::component();
        let source = site.source("app.log", &lines(0..100));
        std::fs::set_permissions(&source, PermissionsExt::from_mode(0o600)).unwrap();
        follow_for(&site, site.sink(&source, flags), 100);
        site.flip(&site.staged()[0]);
        site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0);
        assert_eq!(site.parts().len() + set_aside(&site).len(), 2);
        for name in site.names() {
            assert_eq!(site.path(&name).metadata().unwrap().mode() & 0o777, mode, "{name}");
        }
    }
}

#[test]
fn root_is_offered_to_repair_as_the_sinks_own_user() {
    let site = Site::component();
    site.source("app.log", &lines(0..100));
    follow_for(&site, site.sink("app.log", ""), 100);
    site.flip(&site.staged()[0]);
    let as_root = |script: &str| {
        let program = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
        let path = format!("PATH={}:/usr/bin:/bin", site.scratch("").display());
        site.command(program, &[&path, "sh", "-c", script]).run()
    };
    as_root(&format!("cp {} . && chmod 755 . && chown -R nobody store", site.binary().display()))
        .exits(0);
    let refused =
        as_root("onceward repair store/out --yes").exits(4).says("belongs to another user");
    as_root(&refused.offers()[0]).exits(0);
    assert_eq!(as_root("find store ! -user nobody").stdout, b"");
    as_root("chown -R --reference=. store").exits(0);
    site.assert_shipped(&lines(0..100));
}

fn one_damaged_resume_record_spares_the_other_streams(site: &Site) {
    let write = |name: &str, more: &[&str]| site.cli(&["write", &site.url(name)]).args(more).run();
    write("hit", &["--", "sh", "-c", "printf damaged; exit 1"]).exits(2);
    let record = site.names_ending(".resume").pop().unwrap();
    write("hit", &["--", "sh", "-c", "printf sound; exit 1"]).exits(2);
    write("spared", &["--", "sh", "-c", "printf other; exit 1"]).exits(2);
    site.flip(&record);
    let damaged = site.read(&record).unwrap();

    let found = site.cli(&["verify", &site.url("")]).run().exits(5);
    let repaired = site.paste(&found.offers()[0]).exits(0);
    site.paste(&repaired.offer("To free")).exits(0);
    for (name, bytes) in [("hit", b"sound"), ("spared", b"other")] {
        write(name, &["--resume-at", "5", "--", "true"]).exits(0);
        site.assert_holds(name, bytes);
    }
    assert_eq!((set_aside(site), site.names_beside_receipts().len()), (vec![damaged], 3));
}

#[test]
fn a_jobs_damaged_blob_is_rolled_back_and_a_savepoint_is_not_touched() {
    let site = Site::component();
    let store = site.url("job");
    for state in ["first", "second"] {
        let blob = format!("{state}={}", site.source(state, &lines(0..50)));
        site.cli(&["checkpoint", "save", &store, "--state", state, "--blob", &blob]).run().exits(0);
    }
    site.cli(&["checkpoint", "savepoint", &store, &site.url("kept")]).run().exits(0);
    site.remove(&site.names_ending(".blob")[1]);
    let failed = site.cli(&["checkpoint", "load", &store]).run().exits(5);
    let asked = site.paste(&failed.offers()[0]).exits(8).says("go back to checkpoint 1-1");
    site.paste(&asked.offer("--accept lose")).exits(0);
    assert_eq!(site.cli(&["checkpoint", "load", &store]).run().exits(0).stdout, b"first");

    site.flip(&site.names_ending(".blob").pop().unwrap());
    let before = site.names();
    for command in [&["verify"][..], &["repair", "--yes", "--accept", "lose"]] {
        let ran = site.cli(command).arg(site.url("kept")).run().exits(5);
        assert_eq!(ran.says("nothing can mend a savepoint").offers(), [""; 0]);
    }
    assert_eq!(site.names(), before);
}

#[test]
fn the_library_repairs_and_asks_for_its_own_sinks() {
    let site = Site::component();
    let source = leave_open(&site, "");
    site.flip(&site.staged()[0]);
    let (mut own, _) = site.once.sink("own", &SinkOptions::new()).unwrap();
    own.write(b"a record\n").unwrap();
    own.checkpoint(b"1").unwrap();
    site.flip(&site.staged().pop().unwrap());

    let repair = |consent| {
        site.stores().repair(site.url(""), &RepairOptions::new().consent(consent)).unwrap()
    };
    let taken = |consent| Vec::from_iter(repair(consent).steps.iter().map(|step| step.taken));
    assert_eq!(taken(Consent::Plan), [None, None]);
    assert!(taken(Consent::Harmless).iter().flatten().eq([&Cost::Nothing]));
    assert_eq!(taken(Consent::Accept(Cost::Repeat)), [Some(Cost::Repeat)]);
    assert!(repair(Consent::Plan).is_done());
    assert_eq!(site.once.sink("own", &SinkOptions::new()).unwrap().1, None);
    site.sink(&source, "").run().exits(0);
    site.assert_shipped(&lines(0..400));
}
