//! `onceward checkpoint`.

use crate::checkpoints::{publishing, take_over};
use onceward::{Code, Options};
use onceward_tests::cli::{Ran, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::site::Site;
use onceward_tests::{fails, on_sites};

on_sites!([component, native, minio, seaweedfs]:
    state_is_saved_loaded_listed_and_deleted,
    damage_leads_to_a_rollback,
    a_library_jobs_store_is_managed_from_its_own_root,
);

fn checkpoint(site: &Site, action: &str, store: &str, more: &[&str], input: &[u8]) -> Ran {
    let vouched = (action == "save").then_some("--trust-pipe");
    site.cli(&["checkpoint", action, &site.url(store)]).args(more).args(vouched).feed(input)
}

fn id(ran: Ran) -> String {
    String::from_utf8(ran.exits(0).stdout).unwrap().trim_end().into()
}

fn state_is_saved_loaded_listed_and_deleted(site: &Site) {
    let run = |action, more: &[&str]| checkpoint(site, action, "jobs/a", more, b"");
    let large = data::bytes(1, MIB);
    run("load", &[]).exits(2).says("holds no checkpoint");
    run("save", &["missing"]).exits(2).says("missing");
    run("delete", &["--all"]).exits(2);
    site.assert_only(&[]);
    site.source("large", &large);
    run("save", &["--retain", "2"]).exits(0);
    let second = id(run("save", &["large", "--blob", "table=large"]));
    let third = checkpoint(
        site,
        "save",
        "jobs/a",
        &["--share", "table", "--json"],
        b"\xef\xbb\xbfa\r\n\xff",
    )
    .exits(0)
    .json()["id"]
        .clone();
    assert_eq!(run("load", &[]).exits(0).stdout, b"\xef\xbb\xbfa\r\n\xff");
    assert!(
        run("load", &["--id", &second]).exits(0).stdout == large
            && run("load", &["--blob", "table"]).exits(0).stdout == large
    );
    assert_eq!(run("load", &["--json"]).json()["blobs"]["table"]["size"], MIB);
    run("load", &["--id", "1-1"]).exits(2).says("1-1 is not retained");
    run("load", &["--id", "seven"]).exits(2).says("reads like");
    run("save", &["--share", "unknown"]).exits(2).says("unknown");
    checkpoint(site, "save", "jobs/b", &[], b"b").exits(0);
    let listed = checkpoint(site, "list", "jobs", &["--json"], b"").exits(0).json();
    assert_eq!(
        (
            &listed["stores"][0]["latest"],
            listed["stores"][0]["checkpoints"].as_array().unwrap().len()
        ),
        (&third, 2)
    );
    assert_eq!(listed["stores"][1]["checkpoints"][0]["state_bytes"], 1);
    site.cli(&["status", &site.url("jobs")]).run().exits(0).says("jobs/b\", latest 1-1");

    run("savepoint", &[&site.url("saved"), "--id", &second]).exits(0);
    run("delete", &["--id", &second]).exits(0);
    run("delete", &["--all"]).exits(0);
    run("load", &[]).exits(2);
    checkpoint(site, "restore", "saved", &["local", "--claim-mode", "claim"], b"").exits(0);
    assert!(site.cli(&["checkpoint", "load", "local"]).run().exits(0).stdout == large);
    assert_eq!(site.names_ending(".blob"), Vec::<String>::new());
}

fn damage_leads_to_a_rollback(site: &Site) {
    let run = |action, more: &[&str]| checkpoint(site, action, "job", more, b"state");
    let sound = id(run("save", &[]));
    run("save", &[]).exits(0);
    site.edit(site.names_ending(".manifest").last().unwrap(), |bytes| bytes.truncate(20));
    for action in ["load", "save"] {
        assert_eq!(
            run(action, &[]).exits(5).says(&format!("newest sound checkpoint is {sound}")).stdout,
            b""
        );
    }
    run("list", &[]).exits(5).says("wrong-length").says(&sound);
    site.cli(&["verify", &site.url("job")]).run().exits(5).says(&format!("newest sound: {sound}"));
    let before = site.names();
    site.cli(&["gc", &site.url("job")]).run().exits(5).says("unreadable manifest");
    run("rollback", &["--dry-run"]).exits(0).says("may be repeated");
    run("rollback", &[]).exits(2).says("--yes");
    assert_eq!(site.names(), before);
    assert_eq!(run("rollback", &["--yes", "--json"]).exits(0).json()["plan"]["to"], *sound);
    assert_eq!(run("load", &[]).exits(0).stdout, b"state");
}

fn a_library_jobs_store_is_managed_from_its_own_root(site: &Site) {
    let job = take_over(&site.once, 3);
    let mut stream = job.open("out/open", &Options::new()).unwrap();
    stream.append(b"bytes").unwrap();
    let mut draft = job.begin().unwrap();
    draft.add_stream(&stream.persist().unwrap()).unwrap();
    draft.save().unwrap();
    checkpoint(site, "savepoint", "job", &[&site.url("saved")], b"").exits(0);
    site.write("out/file", b"in the way");
    fails(publishing(&job, "out/file"), Code::TargetDiffers);
    // In a bucket the command sees the targets too. On a disk it sees only the directory it is given.
    let verified = site.cli(&["verify", &site.url("job"), "--json"]).run();
    assert_eq!(verified.exits(if site.is_disk() { 0 } else { 5 }).json()["sound_bytes"], 13);
    checkpoint(site, "rollback", "job", &["--dry-run"], b"")
        .exits(0)
        .says("would be repeated: \"out/file\"");
    checkpoint(site, "save", "job", &["--root", &site.url("job")], b"")
        .exits(2)
        .says("must be opened as \"job\"");
    site.remove("out/file");
    checkpoint(site, "save", "job", &[], b"").exits(0);
    site.assert_holds("out/file", b"out/file");

    checkpoint(site, "restore", "saved", &[&site.url("deep/new"), "--root", &site.url("")], b"")
        .exits(0);
    let status = |flags: &[&str]| site.cli(&[&["status", &site.url("deep")], flags].concat()).run();
    status(&[]).exits(0).says("open        \"out/open\", 5 bytes durable");
    assert_eq!(status(&["--json"]).json()["stores"][0]["open"][0]["target"], "out/open");
    let (job, latest) = site.once.checkpoints("deep/new").take_over(&Default::default()).unwrap();
    let sealed = job.recover(&latest.unwrap().streams[0], &Options::new()).unwrap().seal().unwrap();
    site.once.commit(sealed.handle()).unwrap();
    site.assert_holds("out/open", b"bytes");
}
