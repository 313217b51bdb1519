//! What `verify` foresees of a snapshot, against what real Flink then does.

use onceward_tests::cli::Run;
use onceward_tests::flink_driver::{Driver, ROCKSDB, Settings};
use onceward_tests::jvm::Flink;
use onceward_tests::servers::block_on;
use onceward_tests::site::Site;
use onceward_tests::verdicts::{Verdict, items, text, unreferenced};

const CHANGELOG: Settings = &[
    ("state.backend.changelog.enabled", "true"),
    ("state.backend.changelog.storage", "filesystem"),
    ("state.backend.changelog.periodic-materialize.interval", "300ms"),
    ("pause", "500"),
];
const SNAPPY: Settings = &[("execution.checkpointing.snapshot-compression", "true")];
const UNALIGNED: Settings = &[("execution.checkpointing.unaligned", "true")];
const COMPACTED: Settings = &[("sink", "files-compacted"), ("pause", "500")];
const SQL: Settings = &[("sink", "sql")];
const SQL_COMPACTED: Settings = &[("sink", "sql-compacted"), ("pause", "500")];
const MERGED: Settings = &[("execution.checkpointing.file-merging.enabled", "true")];

/// Each with the first of the versions here that has it.
const KINDS: [(&str, &str, &[Settings]); 11] = [
    ("rocksdb", "1.15", &[ROCKSDB]),
    ("snappy", "1.15", &[SNAPPY]),
    ("sql", "1.15", &[SQL]),
    ("sql-compacted", "1.15", &[SQL_COMPACTED]),
    ("compacted", "1.15", &[COMPACTED]),
    ("changelog", "1.15", &[ROCKSDB, CHANGELOG]),
    ("unaligned", "1.15", &[UNALIGNED]),
    ("canonical", "1.15", &[ROCKSDB, &[("savepoint", "CANONICAL")]]),
    ("native", "1.15", &[ROCKSDB, &[("savepoint", "NATIVE")]]),
    ("merged", "1.20", &[ROCKSDB, MERGED]),
    ("forst", "2.3", &[ROCKSDB, &[("state.backend.type", "forst")]]),
];

/// Flink's own files are all referred to, and each file is needed: so none has been overlooked.
fn assert_all_is_followed(site: &Site, job: &str, snapshot: &str) {
    let verdict = Verdict::of(site, job);
    verdict.assert_clean();
    let health = verdict.snapshot(snapshot);
    assert_eq!(health["outlook"], "restores", "{verdict:#?}");
    assert!(health["state_files"].as_u64() > Some(0) && health["sink_files"].as_u64() > Some(2));
    assert!(items(&verdict.report["jobs"]).any(|job| job["newest_sound"] == health["object"]));

    // A changelog's later base, or a compactor's work, may have come after the last snapshot.
    let is_at_rest = !["changelog", "compacted", "sql-compacted"].contains(&job);
    if is_at_rest {
        assert_eq!(unreferenced(site, job), [] as [serde_json::Value; 0], "{job}");
    }
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn each_kind_of_snapshot_of_each_version_has_no_finding() {
    for version in ["1.15", "1.20", "2.3"] {
        let site = Site::component();
        let mut flink = Driver::start(&site, Flink(version));
        for (job, _, settings) in KINDS.iter().filter(|kind| kind.1 <= version) {
            println!("{version} {job}");
            let snapshot = flink.snapshot(job, settings);
            assert_all_is_followed(&site, job, &snapshot);
        }
    }
}

#[derive(Debug, PartialEq)]
enum Ending {
    EachRecordOnce,
    /// With no error.
    WrongOutput,
    Failure,
}

/// A job that has stopped with open and pending files.
struct Scene<'a> {
    site: &'a Site,
    job: &'a str,
    settings: &'a [Settings<'a>],
    snapshot: String,
    saved: Vec<(String, Vec<u8>)>,
}

impl<'a> Scene<'a> {
    fn new(site: &'a Site, flink: &mut Driver, job: &'a str, settings: &'a [Settings]) -> Self {
        Self::of(site, job, settings, flink.snapshot(job, settings))
    }

    fn of(site: &'a Site, job: &'a str, settings: &'a [Settings], snapshot: String) -> Self {
        let mut scene = Self { site, job, settings, snapshot, saved: Vec::new() };
        if site.is_disk() {
            let read = |name: String| (name.clone(), site.read(&name).unwrap());
            scene.saved = scene.names("").into_iter().map(read).collect();
        }
        scene
    }

    fn reset(&self) {
        std::fs::remove_dir_all(self.site.path(self.job)).unwrap();
        self.saved.iter().for_each(|(name, bytes)| self.site.write(name, bytes));
    }

    fn names(&self, part: &str) -> Vec<String> {
        let mut names = self.site.names();
        names.retain(|name| name.starts_with(&format!("{}/", self.job)) && name.contains(part));
        names
    }

    /// A pending file has rolled at 103 records.
    fn staged(&self, is_pending: bool) -> String {
        let mut names = [self.names(".inprogress."), self.names(".segment")].concat();
        names.retain(|name| (self.site.read(name).unwrap().len() == 2060) == is_pending);
        names.remove(0)
    }

    fn metadata(&self) -> String {
        format!("{}/_metadata", self.snapshot)
    }

    /// A table that the last checkpoint has.
    fn table(&self) -> String {
        let metadata =
            String::from_utf8_lossy(&self.site.read(&self.metadata()).unwrap()).into_owned();
        let mut tables = self.names("/shared/");
        tables.retain(|name| metadata.contains(name.rsplit('/').next().unwrap()));
        let magic = 0x88e2_41b7_85f4_cff7_u64.to_le_bytes();
        tables.into_iter().find(|name| self.site.read(name).unwrap().ends_with(&magic)).unwrap()
    }

    fn has_each_record_once(&self) -> bool {
        let is_published = |name: &String| !name.contains("/.") && !name.contains("/_");
        let files = self.names("/out/").into_iter().filter(is_published);
        let texts: Vec<_> = files.map(|name| self.site.read(&name).unwrap()).collect();
        let mut lines: Vec<_> =
            texts.iter().flat_map(|text| text.split(|byte| *byte == b'\n')).collect();
        lines.retain(|line| !line.is_empty());
        lines.sort();
        let is_next = |(number, line): (usize, &&[u8])| {
            line.starts_with(format!("record-{number:012}").as_bytes())
        };
        lines.len() == 4000 && lines.iter().enumerate().all(is_next)
    }

    /// Verifies and then restores. A failure must have the words that a finding quotes.
    fn foresee(&self, flink: &mut Driver, snapshot: &str) -> (Verdict, String, Ending) {
        let verdict = Verdict::of(self.site, self.job);
        let outlook = text(&verdict.snapshot(snapshot)["outlook"]).to_owned();
        assert_eq!(verdict.exit, if verdict.findings().is_empty() { 0 } else { 5 });

        let ending = match flink.restore(self.job, snapshot, self.settings) {
            Ok(()) if self.has_each_record_once() => Ending::EachRecordOnce,
            Ok(()) => Ending::WrongOutput,
            Err(printed) => {
                println!("{printed}");
                if outlook == "fails" {
                    let quoted = text(&verdict.findings()[0]["impact"]["engine_says"]);
                    assert!(
                        quoted.split(" … ").all(|words| printed.contains(words)),
                        "{quoted}: {printed}"
                    );
                }
                Ending::Failure
            }
        };
        (verdict, outlook, ending)
    }

    /// `outlook` is `blind` where `verify` must find nothing, and say that it cannot.
    fn agree(
        &self,
        flink: &mut Driver,
        damage: &str,
        outlook: &str,
        ending: Ending,
        harm: &dyn Fn(),
    ) {
        println!("{}: {damage}", self.job);
        if self.site.is_disk() {
            self.reset();
        }
        harm();
        let (verdict, foreseen, ended) = self.foresee(flink, &self.snapshot);
        assert_eq!(
            (&*foreseen, ended),
            (&*outlook.replace("blind", "restores"), ending),
            "{verdict:#?}"
        );

        match outlook {
            "blind" => {
                verdict.assert_clean();
                assert!(
                    text(&verdict.report["jobs"][0]["blind_spots"]).contains("cannot be checked")
                );
            }
            "restores" | "superseded" => verdict.assert_clean(),
            _ => {
                let finding = &verdict.findings()[0];
                let is_of_metadata = text(&finding["object"]).ends_with("_metadata");
                assert!(is_of_metadata || finding["impact"]["operator"].is_string(), "{finding}");
            }
        }
    }

    fn cut(&self, name: &str) {
        self.site.edit(name, |bytes| bytes.truncate(bytes.len() / 2));
    }

    fn flip(&self, name: &str) {
        self.site.edit(name, |bytes| bytes[2] ^= 1);
    }

    /// After its magic, each file in a sink's state has a flag and its target.
    fn take_pending_name(&self) {
        let files = self.saved.iter().filter(|(name, _)| name.starts_with(&self.snapshot));
        let target = files.into_iter().find_map(|(_, state)| {
            let at = state.windows(5).position(|window| window == b"\x2c\x85\x3c\x89\x01")? + 5;
            let length = u16::from_be_bytes([state[at], state[at + 1]]).into();
            str::from_utf8(&state[at + 2..][..length]).ok()
        });
        let target = target.unwrap().split_once(&self.site.url("")).unwrap().1;
        self.site.write(target, b"someone else's\n");
    }

    /// Both writers for a disk store an open file's length as 8 bytes, the lowest first.
    fn lower_open_length(&self) {
        let length = self.site.read(&self.staged(false)).unwrap().len() as u64;
        let holds = |state: &[u8]| {
            let open = state.windows(4).position(|window| window == b"\xb3\xa4\x07\x3d")?;
            Some(
                open + state[open..]
                    .windows(8)
                    .position(|window| window == length.to_le_bytes())?,
            )
        };
        let mut files = self.saved.iter().filter(|(name, _)| name.starts_with(&self.snapshot));
        let (name, at) = files.find_map(|(name, state)| Some((name, holds(state)?))).unwrap();
        let lower = length - (1 << length.ilog2());
        self.site.edit(name, |state| state[at..at + 8].copy_from_slice(&lower.to_le_bytes()));
    }

    /// The rows are for Flink's own writer. With the plugin, each damage fails the restore.
    fn damage_to_files_agrees(&self, flink: &mut Driver, has_plugin: bool) {
        use Ending::{EachRecordOnce, Failure, WrongOutput};
        let open = || self.staged(false);
        let pending = || self.staged(true);
        let rows: [(&str, &str, Ending, &dyn Fn()); 9] = [
            ("none", "restores", EachRecordOnce, &|| {}),
            ("an open file is cut", "fails", Failure, &|| self.cut(&open())),
            ("an open file is deleted", "fails", Failure, &|| self.site.remove(&open())),
            ("a bit flips in an open file", "blind", WrongOutput, &|| self.flip(&open())),
            ("a pending file is cut", "fails", Failure, &|| self.cut(&pending())),
            ("a pending file is deleted", "loses", WrongOutput, &|| self.site.remove(&pending())),
            ("a bit flips in a pending file", "blind", WrongOutput, &|| self.flip(&pending())),
            // The other file is what is lost.
            ("a pending file's name is taken", "loses", EachRecordOnce, &|| {
                self.take_pending_name()
            }),
            ("a bit flips in an open file's length", "blind", WrongOutput, &|| {
                self.lower_open_length()
            }),
        ];
        for (damage, outlook, ending, harm) in rows {
            match has_plugin && damage != "none" {
                true => self.agree(flink, damage, "fails", Failure, harm),
                false => self.agree(flink, damage, outlook, ending, harm),
            }
        }

        self.reset();
        flink.restore(self.job, &self.snapshot, self.settings).unwrap();
        let (verdict, outlook, ending) =
            self.foresee(flink, &self.snapshot.replace("chk-3", "chk-2"));
        verdict.assert_clean();
        assert_eq!((&*outlook, ending), ("superseded", Failure));
    }

    fn damage_to_state_agrees(&self, flink: &mut Driver) {
        let rows: [(&str, &str, &dyn Fn()); 5] = [
            ("a table is deleted", "fails", &|| self.site.remove(&self.table())),
            ("a table is cut", "fails", &|| self.cut(&self.table())),
            ("a bit flips in a table", "blind", &|| self.flip(&self.table())),
            ("_metadata is cut", "fails", &|| self.cut(&self.metadata())),
            ("its last byte is cut", "fails", &|| {
                self.site.edit(&self.metadata(), |bytes| _ = bytes.pop())
            }),
        ];
        for (damage, outlook, harm) in rows {
            self.agree(flink, damage, outlook, Ending::Failure, harm);
        }
    }

    /// Deletes the first file of the snapshot that holds this kind of state.
    fn remove_file_of(&self, state: &str) {
        let is_it = |name: &&String| {
            let bytes = self.site.read(name).unwrap();
            self.site.remove(name);
            let verdict = Verdict::of(self.site, &self.snapshot);
            let is_it = verdict.findings().iter().any(|it| text(&it["message"]).contains(state));
            if !is_it {
                self.site.write(name, &bytes);
            }
            is_it
        };
        let names = [self.names(&self.snapshot), self.names("/changelog/")].concat();
        names.iter().find(is_it).expect(state);
    }
}

fn damage_agrees(version: &'static str) {
    let site = Site::component();
    let mut flink = Driver::start(&site, Flink(version));
    let scene = Scene::new(&site, &mut flink, "job", &[ROCKSDB]);
    assert_all_is_followed(&site, "job", &scene.snapshot);
    scene.damage_to_files_agrees(&mut flink, false);
    scene.damage_to_state_agrees(&mut flink);
}

#[test]
fn each_verdict_on_a_disk_agrees_with_flink() {
    damage_agrees("2.3");
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn each_verdict_on_a_disk_agrees_with_older_flinks() {
    damage_agrees("1.20");
    damage_agrees("1.15");
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn each_verdict_on_the_plugins_files_agrees_with_flink() {
    let site = Site::component();
    let mut flink = Driver::start(&site, Flink("2.3"));
    flink.load_plugins(&["onceward"]);
    let scene = Scene::new(&site, &mut flink, "job", &[]);
    assert_all_is_followed(&site, "job", &scene.snapshot);
    scene.damage_to_files_agrees(&mut flink, true);
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn verdicts_on_other_kinds_of_state_agree_with_flink() {
    let site = Site::component();
    let mut flink = Driver::start(&site, Flink("2.3"));
    let kinds: [(&str, &[Settings], &str); 4] = [
        ("heap", &[], "keyed state"),
        ("lists", &[], "operator state"),
        ("changelog", &[ROCKSDB, CHANGELOG], "the changelog"),
        (
            "unaligned",
            &[UNALIGNED, &[("state.storage.fs.memory-threshold", "0")]],
            "records in flight",
        ),
    ];
    for (job, settings, state) in kinds {
        let scene = Scene::new(&site, &mut flink, job, settings);
        scene.agree(&mut flink, state, "fails", Ending::Failure, &|| scene.remove_file_of(state));
    }

    // A compactor reads what was pending, so it notices what a committer does not.
    for (job, settings) in [("compacted", &[COMPACTED]), ("sql-compacted", &[SQL_COMPACTED])] {
        let scene = Scene::new(&site, &mut flink, job, settings);
        let harm = || site.remove(&scene.staged(true));
        scene.agree(&mut flink, "a pending file is deleted", "fails", Ending::Failure, &harm);
    }
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn a_job_that_another_has_gone_on_from_is_superseded() {
    let site = Site::component();
    let mut flink = Driver::start(&site, Flink("2.3"));
    for mode in ["NO_CLAIM", "CLAIM"] {
        let old = Scene::new(&site, &mut flink, mode, &[ROCKSDB]);
        let path = format!("file://{}", site.url(&old.snapshot));
        let upgrade = [
            ("execution.state-recovery.path", &*path),
            ("execution.state-recovery.claim-mode", mode),
            ("state.checkpoints.num-retained", "1"),
            ("pause", "500"),
        ];
        let new = flink.snapshot(mode, &[ROCKSDB, &upgrade]);
        // A consumer takes all that is published.
        old.names("/part-").iter().for_each(|name| site.remove(name));

        let (verdict, outlook, ending) =
            old.foresee(&mut flink, &old.snapshot.replace("chk-3", "chk-2"));
        verdict.assert_clean();
        assert_eq!((&*outlook, ending), ("superseded", Ending::Failure));
        assert_eq!(verdict.snapshot(&new)["outlook"], "restores");
        let notes = verdict.snapshot("chk-2")["notes"].to_string();
        let reason = if mode == "CLAIM" { "shared state is gone" } else { "was restored from" };
        assert!(notes.contains(reason), "{notes}");
    }
}

/// The key and the id of each open upload of a job, with whether it is of an open file.
fn uploads(scene: &Scene) -> Vec<(String, String, bool)> {
    let mut uploads = scene.site.open_uploads();
    uploads.retain(|(key, _)| key.starts_with(&scene.site.key(&format!("{}/out/", scene.job))));
    let tails = [scene.names("_tmp_"), scene.names("/.incomplete/")].concat();
    let has_tail = |key: &str| {
        let own = key.rsplit('/').next().unwrap();
        tails
            .iter()
            .any(|tail| tail.contains(&format!("{own}_")) || tail.contains(&format!("{own}/")))
    };
    // A file that was open at an earlier checkpoint may still have a tail, but its number is lower.
    let number = |key: &str| key.rsplit('-').next().unwrap().parse::<u32>().unwrap();
    let last = uploads.iter().map(|(key, _)| number(key)).max();
    let is_open = |key: &str| has_tail(key) && Some(number(key)) == last;
    uploads.into_iter().map(|(key, id)| (key.clone(), id, is_open(&key))).collect()
}

fn abort(scene: &Scene, is_open: bool) {
    let (key, id, _) = uploads(scene).into_iter().find(|upload| upload.2 == is_open).unwrap();
    let bucket = scene.site.bucket();
    let request = bucket.client.abort_multipart_upload().bucket(&bucket.name);
    block_on(request.key(key).upload_id(id).send()).unwrap();
}

fn tail(scene: &Scene) -> String {
    let (key, ..) = uploads(scene).into_iter().find(|upload| upload.2).unwrap();
    scene.names(&format!("/_{}_tmp_", key.rsplit('/').next().unwrap())).remove(0)
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn each_verdict_on_s3_agrees_with_flink() {
    use Ending::{EachRecordOnce, Failure, WrongOutput};
    let site = Site::minio();
    let mut flink = Driver::start(&site, Flink("2.3"));
    flink.load_plugins(&["hadoop"]);
    type Row<'a> = (&'a str, &'a str, Ending, &'a dyn Fn(&Scene));
    let rows: [Row<'_>; 7] = [
        ("none", "restores", EachRecordOnce, &|scene| {
            assert_all_is_followed(&site, "none", &scene.snapshot)
        }),
        ("shorter-tail", "fails", Failure, &|scene| scene.cut(&tail(scene))),
        ("equally-long-tail", "blind", WrongOutput, &|scene| scene.flip(&tail(scene))),
        ("no-tail", "fails", Failure, &|scene| site.remove(&tail(scene))),
        ("open-aborted", "fails", Failure, &|scene| abort(scene, true)),
        ("pending-aborted", "fails", Failure, &|scene| abort(scene, false)),
        ("no-table", "fails", Failure, &|scene| site.remove(&scene.table())),
    ];
    for (job, outlook, ending, harm) in rows {
        let scene = Scene::new(&site, &mut flink, job, &[ROCKSDB]);
        scene.agree(&mut flink, job, outlook, ending, &|| harm(&scene));
    }

    // Each file now has a part of 5 MiB.
    let scene = Scene::new(&site, &mut flink, "parts", &[&[("padding", "200000")]]);
    assert_all_is_followed(&site, "parts", &scene.snapshot);
    let (key, id, _) = uploads(&scene).into_iter().find(|upload| upload.2).unwrap();
    let bucket = site.bucket();
    let part =
        bucket.client.upload_part().bucket(&bucket.name).key(key).upload_id(id).part_number(1);
    block_on(part.body(vec![0; 5 << 20].into()).send()).unwrap();
    let (_, outlook, ending) = scene.foresee(&mut flink, &scene.snapshot);
    assert_eq!((&*outlook, ending), ("fails", Failure));
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn gc_finds_the_uploads_of_a_later_run_and_the_plugins_files_on_s3_are_read() {
    let site = Site::minio();
    let mut flink = Driver::start(&site, Flink("2.3"));
    flink.load_plugins(&["hadoop"]);
    let scene = Scene::new(&site, &mut flink, "stock", &[]);
    scene.names(&scene.snapshot).iter().for_each(|name| site.remove(name));
    let names = site.names();
    let listed = unreferenced(&site, "stock");
    let open = listed.iter().filter(|entry| text(&entry["reason"]).contains("its upload"));
    // Checkpoint 2 has one of each subtask's.
    assert_eq!(open.count(), uploads(&scene).len() - 2, "{listed:#?}");
    site.cli(&["gc", &site.url("stock"), "--older-than", "0s"]).run().exits(0);
    assert_eq!(site.names(), names);

    flink.load_plugins(&["hadoop", "onceward"]);
    let scene = Scene::new(&site, &mut flink, "ours", &[]);
    assert_all_is_followed(&site, "ours", &scene.snapshot);
    let harm = || scene.names(".piece").iter().for_each(|piece| scene.flip(piece));
    harm();
    let verdict = Verdict::of(&site, "ours");
    assert!(verdict.findings().iter().any(|finding| finding["code"] == "wrong-checksum"));
    assert_eq!(verdict.snapshot(&scene.snapshot)["outlook"], "fails");
    assert!(flink.restore("ours", &scene.snapshot, &[]).is_err());
}

#[test]
#[ignore = "slow: docs/testing.md has its command"]
fn the_native_s3_writer_loses_its_tails_as_foreseen() {
    let site = Site::minio();
    let start = || {
        let mut flink = Driver::start(&site, Flink("2.3"));
        flink.load_plugins(&["native"]);
        flink
    };
    let killed = Scene::of(&site, "killed", &[], start().snapshot_and_die("killed", &[]));
    let mut flink = start();
    killed.agree(&mut flink, "none", "loses", Ending::WrongOutput, &|| {});

    // It aborts its uploads when a job is cancelled.
    let cancelled = Scene::new(&site, &mut flink, "cancelled", &[]);
    cancelled.agree(&mut flink, "none", "fails", Ending::Failure, &|| {});
}
