//! Two machines on one filesystem, as two mounts that each cache names.

use crate::checkpoints::all;
use onceward::checkpoint::JobOptions;
use onceward::sink::SinkOptions;
use onceward::{Code, LocalStore, Onceward, Options, Outcome};
use onceward_tests::cli::Run;
use onceward_tests::site::Site;
use onceward_tests::volume::Mount;
use onceward_tests::{fails, node};

fn two_mounts(site: &Site) -> [Mount; 2] {
    ["a", "b"].map(|name| Mount::caching(&site.path(""), &site.scratch(name)))
}

fn on(mount: &Mount) -> Onceward {
    Onceward::new(LocalStore::new(mount.path()))
}

#[test]
fn a_fenced_sink_acknowledges_nothing() {
    let site = Site::component();
    let [a, b] = &two_mounts(&site);
    let (mut old, _) = on(a).sink("out", &SinkOptions::new()).unwrap();
    old.write(b"1\n").unwrap();
    old.checkpoint(b"1").unwrap();

    let (mut new, position) = on(b).sink("out", &SinkOptions::new()).unwrap();
    assert_eq!(position.unwrap(), b"1");
    old.write(b"stale\n").unwrap();
    fails(old.checkpoint(b"2"), Code::Fenced);

    new.write(b"2\n").unwrap();
    new.finish(b"2").unwrap();
    site.assert_shipped(b"1\n2\n");
}

#[test]
fn jobs_that_take_turns_see_each_others_checkpoints() {
    let site = Site::component();
    let mounts = two_mounts(&site);
    let mut before = None::<onceward::checkpoint::Job>;
    for turn in 1..=6_u8 {
        let store = on(&mounts[usize::from(turn % 2)]).checkpoints("job");
        let (job, latest) = store.take_over(&JobOptions::new()).unwrap();
        let state = latest.map(|latest| all(store.read_state(&latest)));
        assert_eq!(state.unwrap_or(vec![0]), [turn - 1]);
        if let Some(old) = before {
            fails(old.begin().unwrap().save(), Code::Fenced);
        }

        let mut draft = job.begin().unwrap();
        draft.append(&[turn]).unwrap();
        draft.save().unwrap();
        before = Some(job);
    }
}

#[test]
fn a_stream_moves_between_machines() {
    let site = Site::component();
    let [a, b] = &two_mounts(&site);
    let mut stream = on(a).open("file", &Options::new()).unwrap();
    stream.append(b"one ").unwrap();
    // This machine now knows the segment's length, and that there is no target.
    on(b).recover(&stream.persist().unwrap(), &Options::new()).unwrap();

    stream.append(b"two").unwrap();
    let handle = stream.persist().unwrap();
    assert_eq!(on(b).commit(&handle).unwrap(), Outcome::Published);
    assert_eq!(on(a).commit(&handle).unwrap(), Outcome::AlreadyPublished);
    site.assert_holds("file", b"one two");
}

#[test]
fn node_is_fenced_too_and_its_doctor_names_the_filesystem() {
    let script = r#"
        import assert from "node:assert/strict";
        import { Client } from "onceward";
        const [a, b] = process.argv.slice(1).map((root) => new Client(root));
        const old = await a.sink("out");
        await old.write("1\n");
        await old.checkpoint("1");
        const next = await b.sink("out");
        await old.write("stale\n");
        await assert.rejects(old.checkpoint("2"), { code: "fenced" });
        await next.write("2\n");
        await next.finish("2");
        console.log((await a.doctor()).checks.at(-1).detail);
    "#;
    let site = Site::component();
    let mounts = two_mounts(&site);
    let mut node = site.node(&["--input-type=module", "--eval", script]);
    node.args(mounts.iter().map(Mount::path)).current_dir(node::sources());
    node.run().exits(0).says("FUSE: fencing");
    site.assert_shipped(b"1\n2\n");
}

#[test]
fn the_doctor_names_the_filesystem() {
    let site = Site::component();
    let _mounts = two_mounts(&site);
    site.cli(&["doctor", "a"]).run().exits(0).says("FUSE: fencing").says("only on one mount");
    let local = site.cli(&["doctor", "store"]).run().exits(0);
    assert!(!String::from_utf8(local.stdout).unwrap().contains("FUSE"));
}
