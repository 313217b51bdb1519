//! `verify` and `gc` on the snapshots in `tests/snapshots`, as someone who has a copy of them uses those.

use onceward::report::{Outlook, Query};
use onceward_tests::cli::{self, Run};
use onceward_tests::large_snapshot;
use onceward_tests::site::{Site, files_below};
use onceward_tests::verdicts::{Verdict, items, text, unreferenced};
use serde_json::Value;
use std::fs;

fn copy(site: &Site, sample: &str, to: &str) {
    let root = cli::repository().join("tests/snapshots").join(sample);
    for name in files_below(&root) {
        site.write(&format!("{to}/{name}"), &fs::read(root.join(&name)).unwrap());
    }
}

fn with(sample: &str) -> Site {
    let site = Site::component();
    copy(&site, sample, "copy");
    site
}

fn named(site: &Site, part: &str) -> Vec<String> {
    site.names().into_iter().filter(|name| name.contains(part)).collect()
}

/// The directory of the last snapshot whose name has `part`.
fn snapshot(site: &Site, part: &str) -> String {
    let mut names = site.names_ending("/_metadata").into_iter().filter(|name| name.contains(part));
    names.next_back().unwrap().replace("/_metadata", "")
}

fn notes(verdict: &Verdict) -> String {
    verdict.snapshots().next().unwrap()["notes"].to_string()
}

#[test]
fn each_sample_restores_and_needs_each_file_of_its_newest_snapshot() {
    for sample in [
        "flink-1.15-changelog",
        "flink-1.15-native",
        "flink-1.20-merged",
        "flink-2.3",
        "flink-2.3-forst-sql",
        "flink-2.3-plugin",
        "flink-2.3-unaligned",
    ] {
        let site = with(sample);
        let report = site.once.verify(&Query::new("copy")).unwrap();
        assert_eq!(report.findings, [], "{sample}");
        let newest = &report.jobs.last().unwrap().snapshots[0];
        assert!(newest.outlook == Outlook::Restores && newest.sink_files >= 6, "{report:#?}");

        let files = named(&site, &format!("{}/", newest.object));
        for name in files.into_iter().filter(|name| !name.ends_with("_metadata")) {
            let bytes = site.read(&name).unwrap();
            site.remove(&name);
            let findings = site.once.verify(&Query::new("copy")).unwrap().findings;
            assert!(findings.iter().any(|it| it.object == name && it.code == "missing"), "{name}");
            site.write(&name, &bytes);
        }
    }
}

#[test]
fn a_finding_names_all_that_a_search_and_a_repair_need() {
    let site = with("flink-2.3");
    let of_first = String::from_utf8_lossy(
        &site.read(&format!("{}/_metadata", snapshot(&site, "chk-1"))).unwrap(),
    )
    .into_owned();
    let is_in_all = |name: &&String| {
        let own = name.rsplit('/').next().unwrap();
        of_first.contains(own) && site.read(name).unwrap().ends_with(b"\xe2\x88")
    };
    let table = named(&site, "/shared/").iter().find(is_in_all).unwrap().clone();
    let size = site.read(&table).unwrap().len();
    site.remove(&table);

    let verdict = Verdict::of(&site, "copy");
    assert_eq!(items(&verdict.only_finding()["impact"]["snapshots"]).count(), 3);
    let ran = site.cli(&["verify", &site.url("copy")]).run().exits(5);
    let ran = ran.says(&site.url(&table)).says("Operator: \"remember (");
    let ran =
        ran.says(&format!("expected {size} bytes, found none")).says("Next: put the file back");
    ran.says("Could not restore keyed state backend").says("newest sound: none");
}

#[test]
fn the_newest_sound_one_is_named_when_the_latest_is_damaged() {
    let site = with("flink-2.3");
    site.edit(&format!("{}/_metadata", snapshot(&site, "chk-3")), |bytes| bytes.truncate(100));
    let verdict = Verdict::of(&site, "copy");
    assert_eq!(verdict.outlooks(), ["fails", "restores", "superseded"]);
    assert!(text(&verdict.report["jobs"][0]["newest_sound"]).ends_with("chk-2"));
    assert!(verdict.only_finding()["impact"]["offset"].as_u64() <= Some(100));
}

#[test]
fn a_directory_whose_files_are_all_destroyed_is_damaged() {
    let destroyers: [fn(&Site, &str); 3] = [
        |site, name| site.remove(name),
        |site, name| site.write(name, b""),
        |site, name| site.edit(name, |bytes| bytes.fill(0)),
    ];
    for destroy in destroyers {
        let site = with("flink-2.3");
        let checkpoint = snapshot(&site, "chk-3");
        site.names().iter().for_each(|name| destroy(&site, name));
        for location in ["copy", "copy/checkpoints", &checkpoint] {
            assert_eq!(Verdict::of(&site, location).exit, 5, "{location}");
        }
    }
}

#[test]
fn another_version_is_unsupported_and_not_damaged() {
    for version in [2, 7] {
        let site = with("flink-2.3-unaligned");
        site.edit(&site.names_ending("_metadata")[0], |bytes| bytes[7] = version);
        let verdict = Verdict::of(&site, "copy");
        assert_eq!((verdict.exit, verdict.outlooks()), (4, vec!["unsupported"]));
        assert_eq!(verdict.only_finding()["code"], "unsupported");
    }
}

#[test]
fn a_copy_is_checked_from_any_of_its_directories_and_under_any_name() {
    let site = with("flink-2.3");
    let checkpoint = snapshot(&site, "chk-3");
    let job = checkpoint.replace("/chk-3", "");
    let pending = named(&site, "-5.inprogress.").remove(0);
    site.remove(&pending);
    for location in
        ["", "copy", "copy/checkpoints", &job, &checkpoint, &format!("{checkpoint}/_metadata")]
    {
        let verdict = Verdict::of(&site, location);
        assert!(
            pending.ends_with(
                text(&verdict.only_finding()["object"]).trim_start_matches(&site.url(""))
            )
        );
        assert!(
            notes(&verdict).contains("Flink will look for it in \\\"/data/flink-2.3/checkpoints")
        );
    }

    // With its output somewhere else, that is not called lost.
    fs::rename(site.path(&job), site.path("renamed")).unwrap();
    fs::rename(site.path("copy/out"), site.scratch("day=2")).unwrap();
    let verdict = Verdict::of(&site, "renamed");
    verdict.assert_clean();
    assert_eq!(verdict.outlooks()[0], "unproven");
    assert!(notes(&verdict).contains("/data/flink-2.3/out"));
    for from in ["/data/flink-2.3/out", "file:///data/flink-2.3/out/"] {
        let mapped = Verdict::with(&site, "renamed", &["--map", &format!("{from}=./day=2")]);
        assert_eq!(mapped.only_finding()["code"], "gone");
    }
    fs::rename(site.scratch("day=2/day=1"), site.scratch("one")).unwrap();
    let deeper = Verdict::with(&site, "renamed", &["--map=/data/flink-2.3/out/day=1=./one"]);
    assert_eq!(deeper.only_finding()["code"], "gone");

    // A mistake loses no records.
    fs::create_dir(site.path("renamed/out")).unwrap();
    let mistyped = Verdict::with(&site, "renamed", &["--map=/data/typo=./one"]);
    mistyped.assert_clean();
    assert!(notes(&mistyped).contains("had no effect"));
    site.cli(&["verify", ".", "--map", "out"]).run().exits(2).says("it reads like");
    site.cli(&["verify", ".", "--map", "/out=typo"]).run().exits(2).says("typo\" is none");
    site.cli(&["verify", &format!("file:{}", site.path("renamed").display())])
        .run()
        .exits(0)
        .says("chk-3");
}

/// A job with one checkpoint, which names its one table in the directory of the job `owner`.
fn small_job(site: &Site, job: char, number: u8, owner: char) -> (String, String) {
    let directory = |job: char| format!("jobs/{}", job.to_string().repeat(32));
    let shared = format!("{}/shared", directory(owner));
    let mut metadata = large_snapshot::metadata(&site.url(&shared), 1);
    metadata[15] = number;
    let checkpoint = format!("{}/chk-{number}", directory(job));
    site.write(&format!("{checkpoint}/_metadata"), &metadata);
    let table = format!("{shared}/{}", large_snapshot::file_name(0));
    site.write(&table, b"x");
    (checkpoint, table)
}

fn make_old(site: &Site, name: &str) {
    let old = std::time::SystemTime::now() - std::time::Duration::from_secs(3 * 86_400 + 60);
    fs::File::open(site.path(name)).unwrap().set_modified(old).unwrap();
}

#[test]
fn a_backup_does_not_pass_for_what_its_original_has() {
    let site = Site::component();
    let (checkpoint, table) = small_job(&site, 'a', 1, 'a');
    let metadata = site.path(&format!("{checkpoint}/_metadata"));
    let in_job = checkpoint.replace("jobs", "backup");
    for backup in [&in_job, "alone"] {
        fs::create_dir_all(site.path(backup)).unwrap();
        fs::hard_link(&metadata, site.path(backup).join("_metadata")).unwrap();
    }
    let missing = Verdict::of(&site, &in_job).only_finding()["object"].clone();
    assert_eq!(missing, site.url(&table.replace("jobs", "backup")));
    assert!(notes(&Verdict::of(&site, "alone")).contains("is not in this copy"));

    site.remove("alone/_metadata");
    std::os::unix::fs::symlink(&metadata, site.path("alone/_metadata")).unwrap();
    site.cli(&["verify", &site.url("alone")]).run().exits(4).says("is a link");
    for wiped in [&b""[..], b"\x49\x60", &[0; 100]] {
        site.write("before-upgrade/_metadata", wiped);
        assert_eq!(Verdict::of(&site, "before-upgrade").outlooks(), ["fails"]);
    }
}

#[test]
fn a_job_is_superseded_by_one_that_has_claimed_its_state() {
    let site = Site::component();
    let (old, table) = small_job(&site, 'a', 1, 'a');
    make_old(&site, &format!("{old}/_metadata"));
    site.remove(&table);
    small_job(&site, 'b', 2, 'b');
    assert_eq!(Verdict::of(&site, "jobs").snapshot(&old)["outlook"], "fails");
    small_job(&site, 'b', 2, 'a');
    site.remove(&table);
    assert_eq!(Verdict::of(&site, "jobs").outlooks(), ["fails", "superseded"]);
}

#[test]
fn files_that_a_later_job_may_have_committed_are_neither_lost_nor_sound() {
    let site = with("flink-2.3");
    let job = snapshot(&site, "chk-3").replace("/chk-3", "");
    let earlier = format!("copy/checkpoints/{}/chk-1", "0".repeat(32));
    fs::create_dir_all(site.path(&earlier)).unwrap();
    fs::rename(site.path(&format!("{job}/chk-1")), site.path(&earlier)).unwrap();
    make_old(&site, &format!("{earlier}/_metadata"));
    let published = named(&site, "/part-");
    published.iter().for_each(|name| site.remove(name));

    let map = ["--map", "/data/flink-2.3=store/copy"];
    let verdict = Verdict::with(&site, "copy", &map);
    verdict.assert_clean();
    assert_eq!(verdict.snapshot(&earlier)["outlook"], "superseded");
    assert!(verdict.snapshot(&earlier)["notes"].to_string().contains("if the later job"));
    assert_eq!(Verdict::with(&site, &earlier, &map).exit, 5);

    // A later job would have committed it whole.
    site.write(&published[0], b"short");
    let verdict = Verdict::with(&site, "copy", &map);
    assert_eq!(verdict.only_finding()["code"], "wrong-length");
    assert_eq!(verdict.only_finding()["impact"]["outlook"], "loses");
}

#[test]
fn a_savepoint_that_its_job_has_gone_on_from_is_superseded_once_a_consumer_has_its_files() {
    let site = with("flink-2.3");
    let job = snapshot(&site, "chk-3").replace("/chk-3", "");
    let savepoint =
        format!("copy/savepoint-{}-0123456789ab", &job.rsplit('/').next().unwrap()[..6]);
    fs::rename(site.path(&format!("{job}/chk-1")), site.path(&savepoint)).unwrap();
    named(&site, "/part-").iter().for_each(|name| site.remove(name));
    let verdict = Verdict::with(&site, "copy", &["--map", "/data/flink-2.3=store/copy"]);
    verdict.assert_clean();
    assert_eq!(verdict.outlooks(), ["restores", "restores", "superseded"]);
}

#[test]
fn the_checkpoint_of_a_job_with_a_similar_id_hides_no_damage_to_a_savepoint() {
    let site = with("flink-1.15-native");
    let savepoint = snapshot(&site, "savepoint-");
    let start = savepoint.rsplit('-').nth(1).unwrap();
    let other = format!("copy/checkpoints/{start}{}/chk-900/_metadata", "f".repeat(26));
    site.write(&other, &large_snapshot::metadata("", 0));
    site.remove(&named(&site, "-7.inprogress.")[0]);
    assert_eq!(Verdict::of(&site, "copy").snapshot(&savepoint)["outlook"], "fails");
}

#[test]
fn a_savepoint_in_progress_beside_its_jobs_checkpoints_is_no_damage() {
    let site = with("flink-1.15-native");
    site.remove(&format!("{}/_metadata", snapshot(&site, "savepoint-")));
    Verdict::of(&site, "copy").assert_clean();
    assert_eq!(Verdict::of(&site, "copy/savepoints").exit, 5);
}

#[test]
fn the_shared_files_of_an_earlier_job_are_not_looked_for_among_a_copys_own() {
    let site = with("flink-2.3");
    let job = snapshot(&site, "chk-3").replace("/chk-3", "");
    // One table is now an earlier job's, which was not copied.
    let own = format!("{}/shared/", job.rsplit('/').next().unwrap());
    site.edit(&format!("{job}/chk-3/_metadata"), |bytes| {
        let is_file = |at: &usize| {
            bytes[*at..].starts_with(own.as_bytes()) && {
                let name = String::from_utf8_lossy(&bytes[at + own.len()..][..36]);
                site.read(&format!("{job}/shared/{name}")).is_some()
            }
        };
        let at = (0..bytes.len()).find(is_file).unwrap();
        bytes[at] = b'0';
        bytes[at + own.len()] = b'x';
    });
    let verdict = Verdict::of(&site, &job);
    verdict.assert_clean();
    assert_eq!(verdict.outlooks()[0], "unproven");
}

#[test]
fn raw_keyed_state_may_leave_a_key_group_out() {
    let site = Site::component();
    let header = &large_snapshot::metadata("", 0)[..65];
    let with_offset = |offset: i64| {
        let groups = [&[0, 3, 0, 0, 0, 0, 0, 0, 0, 1][..], &offset.to_be_bytes()].concat();
        let inline = [1, 0, 0, 0, 0, 0, 1, 9];
        site.write("chk-1/_metadata", &[header, &groups, &inline, &[0; 8]].concat());
        Verdict::of(&site, "chk-1")
    };
    with_offset(-1).assert_clean();
    assert_eq!(with_offset(2).only_finding()["impact"]["offset"], 75);
}

#[test]
fn a_flipped_bit_in_compressed_state_is_found() {
    let site = with("flink-2.3-forst-sql");
    let mut codes = Vec::new();
    for name in named(&site, "chk-3/").iter().filter(|name| !name.ends_with("_metadata")) {
        let bytes = site.read(name).unwrap();
        if let Some(at) = bytes.windows(12).position(|window| window == b"/flink-2.3-f") {
            site.edit(name, |bytes| bytes[at + 1] ^= 1);
            codes.extend(Verdict::of(&site, "copy").findings().iter().map(|it| it["code"].clone()));
            site.write(name, &bytes);
        }
    }
    assert!(codes.contains(&"wrong-checksum".into()), "{codes:?}");
}

#[test]
fn each_byte_that_the_plugin_has_staged_is_checked() {
    let site = with("flink-2.3-plugin");
    assert_eq!(Verdict::of(&site, "copy").report["streams_unchecked"], 0);
    for segment in site.staged() {
        site.edit(&segment, |bytes| *bytes.last_mut().unwrap() ^= 1);
        let verdict = Verdict::of(&site, "copy");
        assert_eq!(verdict.only_finding()["code"], "wrong-checksum");
        assert!(segment.ends_with(text(&verdict.only_finding()["object"])));
        site.edit(&segment, |bytes| *bytes.last_mut().unwrap() ^= 1);
    }

    // Receipts tell that a consumer has the published ones.
    named(&site, "/part-").iter().for_each(|name| site.remove(name));
    Verdict::of(&site, "copy").assert_clean();
    let pending = site.staged().into_iter().find(|name| site.read(name).unwrap().len() == 2060);
    site.remove(&pending.unwrap());
    let verdict = Verdict::of(&site, "copy");
    assert!(
        verdict
            .findings()
            .iter()
            .all(|it| text(&it["remedy"]).contains("onceward.assume-published"))
    );
    assert_eq!(verdict.exit, 5);
}

#[test]
fn a_copy_of_a_bucket_has_its_tails_checked_with_no_request() {
    let site = with("flink-2.3-s3-hadoop");
    let verdict = Verdict::of(&site, "copy");
    verdict.assert_clean();
    assert_eq!(verdict.outlooks(), ["unproven", "unproven", "superseded"]);
    assert_eq!(verdict.report["unreached"], serde_json::json!([]));

    // Flink deletes the tails of all checkpoints but the latest.
    named(&site, "-4_tmp_").iter().for_each(|tail| site.remove(tail));
    site.edit(&named(&site, "-7_tmp_")[0], |bytes| bytes.push(0));
    let verdict = Verdict::of(&site, "copy");
    assert_eq!(verdict.outlooks(), ["fails", "superseded", "superseded"]);
    assert_eq!(
        (&verdict.only_finding()["expected"], &verdict.only_finding()["found"]),
        (&580.into(), &581.into())
    );

    assert_eq!(
        Verdict::of(&with("flink-2.3-s3-native"), "copy").outlooks(),
        ["loses", "loses", "superseded"]
    );
}

#[test]
fn on_s3_the_files_are_listed_and_a_lost_upload_is_found() {
    let site = Site::minio();
    site.write(
        "job/chk-1/_metadata",
        &large_snapshot::metadata(&site.url("job/shared").replace("s3:", "s3a:"), 200),
    );
    for number in 1..200 {
        site.write(&format!("job/shared/{}", large_snapshot::file_name(number)), b"x");
    }
    let verdict = Verdict::of(&site, "job");
    assert!(text(&verdict.only_finding()["object"]).ends_with(&large_snapshot::file_name(0)));
    assert!(site.proxy().seen().len() < 20, "{:#?}", site.proxy().seen());

    // From a disk, it goes to the bucket that the output is said to be in.
    copy(&site, "flink-2.3-s3-hadoop/out", "out");
    let checkpoints = cli::repository().join("tests/snapshots/flink-2.3-s3-hadoop/checkpoints");
    let map = format!("--map=s3://flink/hadoop/out={}", site.url("out"));
    site.cli(&["verify", checkpoints.to_str().unwrap(), &map]).run().exits(5).says("upload-lost");
}

#[test]
fn names_from_a_snapshot_stay_text() {
    let site = with("flink-2.3");
    for name in site.names_ending("_metadata") {
        site.edit(&name, |bytes| {
            let at = bytes.windows(8).position(|window| window == b"remember").unwrap();
            bytes[at..at + 8].copy_from_slice(b"\x1b[2J\r\n\x07x");
            for at in 8..bytes.len() {
                if bytes[..at].ends_with(b"/shared/") {
                    bytes[at..at + 4].copy_from_slice(b"\x1b[2J");
                }
            }
        });
    }
    site.write(&format!("{}/\x1b[2J", snapshot(&site, "chk-3")), b"");
    for (command, exit) in [(&["verify"][..], 5), (&["gc", "--dry-run"], 0)] {
        let ran = site.cli(command).arg(site.url("copy")).run().exits(exit).says("\\u{1b}[2J");
        assert!(!ran.stdout.iter().any(|byte| b"\x1b\r\x07".contains(byte)));
    }
}

#[test]
fn it_says_so_where_it_recognises_nothing() {
    let site = Site::component();
    site.write("table/_metadata", b"PAR1");
    site.write("table/shared/session.ser", b"\xac\xed");
    site.write("table/chk-1/model.bin", b"");
    let ran = site.cli(&["verify", &site.url("")]).run().exits(0);
    ran.says("Nothing was checked").says("carry nothing to check").says("findings: 0");
    let ran = with("flink-2.3").cli(&["verify", "store"]).run();
    assert!(!String::from_utf8_lossy(&ran.stdout).contains("Nothing was checked"));
}

fn objects(entries: &[Value]) -> Vec<String> {
    let mut names: Vec<_> =
        entries.iter().map(|entry| format!("copy/{}", text(&entry["object"]))).collect();
    names.sort();
    names
}

#[test]
fn gc_lists_what_no_checkpoint_refers_to_and_deletes_none_of_it() {
    let site = with("flink-2.3");
    assert_eq!(objects(&unreferenced(&site, "copy")), [] as [&str; 0]);
    let job = snapshot(&site, "chk-3").replace("/chk-3", "");
    let planted = [
        format!("{job}/chk-0/.DS_Store"),
        format!("{job}/chk-3/notes.txt"),
        format!("{job}/shared/orphan"),
        format!("copy/out/day=0/.part-1.inprogress.{}", "0".repeat(36)),
    ];
    planted.iter().for_each(|name| site.write(name, b"12345"));
    make_old(&site, &planted[2]);

    assert_eq!(objects(&unreferenced(&site, "copy")), planted);
    let ran = site.cli(&["gc", &site.url("copy"), "--dry-run"]).run().exits(0);
    ran.says("orphan\", 3d old").says("keeps it alive").says("not deleted: 4 (20 bytes)");

    let names = site.names();
    let snapshots = site.url("copy/checkpoints");
    site.cli(&["gc", &site.url("copy"), "--older-than=0s", "--snapshots", &snapshots])
        .run()
        .exits(0);
    assert_eq!(site.names(), names);

    // What a damaged checkpoint refers to is not known.
    site.edit(&format!("{job}/chk-1/_metadata"), |bytes| bytes.truncate(100));
    let plan = site.cli(&["gc", &site.url("copy"), "--dry-run", "--json"]).run().exits(5).json();
    assert_eq!(plan["unreferenced_files"], 0);
}

#[test]
fn gc_deletes_the_plugins_staging_only_with_all_snapshots_and_an_age() {
    let site = with("flink-2.3-plugin");
    let [out, checkpoints, savepoints] =
        ["out", "checkpoints", "savepoints"].map(|own| site.url(&format!("copy/{own}")));
    let map = format!("--map=/data/flink-2.3-plugin={}", site.url("copy"));
    let gc = |arguments: &[&str]| site.cli(&["gc", &map]).args(arguments).run();
    // Streams with other lineages: one of this job's, and one of a job whose snapshots are not given.
    let segment = site.staged().remove(0);
    let (directory, own) = segment.rsplit_once('/').unwrap();
    let own = format!("{}{}{}", &own[..23], "0".repeat(16), &own[39..]);
    let abandoned = format!("{directory}/{own}");
    site.write(&abandoned, b"x");
    site.write(&format!("copy/other/.onceward/{own}"), b"x");
    let mut names = site.names();

    assert_eq!(objects(&unreferenced(&site, "copy")), [&*abandoned]);
    gc(&[&site.url("copy"), "--older-than=0s"]).exits(0);
    gc(&[&out, "--snapshots", &checkpoints, &savepoints]).exits(0);
    gc(&[&out, "--older-than=1d", "--snapshots", &checkpoints, &savepoints]).exits(0);
    gc(&[&out, "--older-than=0s", "--dry-run", "--snapshots", &checkpoints, &savepoints])
        .exits(0)
        .says("dead");
    gc(&[&out, "--older-than=0s", "--snapshots", &checkpoints, "mistyped"])
        .exits(2)
        .says("nothing was deleted");

    // Another job's snapshots, whose sink has a directory of the same name.
    let others = cli::repository().join("tests/snapshots/flink-2.3/checkpoints");
    gc(&[&site.url("copy"), "--older-than=0s", "--snapshots", others.to_str().unwrap()]).exits(0);

    // Those that lie in the location count, though only the oldest is given.
    let oldest = site.url(&site.names_ending("/_metadata")[0]);
    let plan = |location: &str| {
        gc(&[location, "--older-than=0s", "--dry-run", "--json", "--snapshots", &oldest]).json()
    };
    let dead = |plan: Value| items(&plan["objects"]).filter(|it| it["verdict"] == "dead").count();
    assert!(dead(plan(&out)) > 1);
    assert_eq!(dead(plan(&site.url("copy"))), 1);

    // A savepoint may hide behind a link, or a new name and a damaged start.
    fs::create_dir(site.scratch("linked")).unwrap();
    std::os::unix::fs::symlink(&savepoints, site.scratch("linked/latest")).unwrap();
    site.source("renamed/before-upgrade/_metadata", b"\x49\x60\x67\x2c");
    for location in ["linked", "renamed"] {
        let ran = gc(&[&out, "--older-than=0s", "--snapshots", &checkpoints, location]);
        ran.exits(2).says("may be a snapshot");
    }

    let metadata = format!("{}/_metadata", snapshot(&site, "savepoint"));
    let whole = site.read(&metadata).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.windows(4).position(|window| window == b"OWHD").unwrap() + 20] ^= 1;
    for damaged in [&whole[..100], &flipped] {
        site.write(&metadata, damaged);
        let ran = gc(&[&out, "--older-than=0s", "--snapshots", &checkpoints, &savepoints]);
        assert!(!ran.says("nothing was deleted").status.success());
    }
    site.remove(&metadata);
    gc(&[&out, "--older-than=0s", "--snapshots", &checkpoints, &savepoints]).exits(5);
    site.write(&metadata, &whole);
    assert_eq!(site.names(), names);

    gc(&[&site.url("copy"), "--older-than=0s", "--snapshots", &checkpoints, &savepoints]).exits(0);
    names.retain(|name| *name != abandoned);
    assert_eq!(site.names(), names);
}

#[test]
fn seatunnels_files_are_found_empty_cut_misnamed_out_of_order_and_leaked() {
    let rename = |site: &Site, name: &str, own: &str| {
        fs::rename(site.path(name), site.path("copy/7001").join(own)).unwrap()
    };
    type Harm<'a> = &'a dyn Fn(&Site, &[String]);
    let rows: [(&str, [&str; 3], Harm<'_>); 7] = [
        ("", ["restores"; 3], &|_, _| {}),
        ("is empty", ["fails", "restores", "restores"], &|site, files| site.write(&files[2], b"")),
        ("is cut short", ["fails", "restores", "restores"], &|site, files| {
            site.edit(&files[2], |it| _ = it.pop())
        }),
        ("is misnamed", ["loses", "restores", "restores"], &|site, files| {
            site.write(&files[2], &site.read(&files[0]).unwrap())
        }),
        ("cannot read this name", ["fails", "restores", "restores"], &|site, files| {
            rename(site, &files[0], "backup.ser")
        }),
        ("goes by the clock", ["restores", "loses", "restores"], &|site, files| {
            rename(site, &files[1], "1898910354635-178-1-2.ser")
        }),
        ("", ["restores", "unfinished", "leaked"], &|site, files| {
            rename(site, &files[1], "1798910354635-178-1-2.sertmp")
        }),
    ];
    for (words, outlooks, harm) in rows {
        let site = with("seatunnel-2.3.8");
        harm(&site, &site.names());
        let verdict = Verdict::of(&site, "copy");
        assert_eq!(verdict.outlooks(), outlooks, "{words}");
        match words {
            "" => verdict.assert_clean(),
            _ => assert!(
                verdict.exit == 5 && text(&verdict.only_finding()["message"]).contains(words)
            ),
        }
        let is_held_up = verdict.report.to_string().contains("only once");
        assert_eq!(is_held_up, outlooks[0] == "fails", "{words}");
        assert_eq!(unreferenced(&site, "copy").len(), if outlooks[2] == "leaked" { 2 } else { 0 });
    }
}
