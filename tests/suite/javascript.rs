//! The JavaScript package: its own tests, and what it does once it is packed and installed.

use onceward::Handle;
use onceward_tests::cli::{self, Run};
use onceward_tests::site::Site;
use onceward_tests::{node, servers};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

// These need a browser, and run apart from the others.
const VALIDATOR: &str = "validator.test.js";
const SCALE: &str = "scale.test.js";

fn node_test(files: &[impl AsRef<Path>]) {
    node_test_in("chromium", files);
}

fn node_test_in(browser: &str, files: &[impl AsRef<Path>]) {
    let site = Site::minio();
    let mut node = site.node(&["--test", "--test-concurrency=1", "--test-reporter=spec"]);
    node.args(files.iter().map(|file| node::sources().join("test").join(file)));
    node.envs(servers::environment(site.bucket().server.port));
    node.envs(
        std::env::vars().filter(|(name, _)| name.starts_with("ONCEWARD_") || name == "CHROMIUM"),
    );
    let ran = node.env("ONCEWARD_BROWSER", browser).run();
    println!("{}", String::from_utf8_lossy(&ran.stdout));
    ran.exits(0).says("fail 0");
}

#[test]
fn the_package_passes_its_tests() {
    let files: Vec<_> = std::fs::read_dir(node::sources().join("test"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| name.ends_with(".test.js") && ![VALIDATOR, SCALE].contains(&name.as_str()))
        .collect();
    node_test(&files);
}

#[test]
fn the_validator_agrees_with_the_command_in_chromium() {
    node_test(&[VALIDATOR]);
}

#[test]
fn the_validator_agrees_with_the_command_in_firefox() {
    node_test_in("firefox", &[VALIDATOR]);
}

#[test]
fn the_validator_checks_a_large_job() {
    node_test(&[SCALE]);
}

#[test]
fn the_installed_package_survives_a_kill_and_shares_handles_with_rust() {
    let site = Site::component();
    site.install_package();
    let script = r#"import { Client } from "onceward";
import { buffer } from "node:stream/consumers";
const stream = await new Client("store").recover(await buffer(process.stdin));
await stream.write("Node, ");
console.log(JSON.stringify([...await stream.persist()]));
for (const lost = Buffer.alloc(100_000); ; await stream.persist()) await stream.write(lost);"#;
    let mut node = site.node(&["--input-type=module", "--eval", script]).start();
    node.stdin.take().unwrap().write_all(&site.persisted("a/file", b"Rust, ").to_bytes()).unwrap();
    let printed = BufReader::new(node.stdout.take().unwrap()).lines().next();
    onceward_tests::wait_until("it writes on", || {
        printed.is_none()
            || site.staged().iter().any(|name| site.read(name).unwrap().len() > 100_000)
    });
    let killed = cli::kill(node);
    let theirs: Vec<u8> = serde_json::from_str(&printed.expect(&killed.stderr).unwrap()).unwrap();

    let ours = site.resumed(&Handle::from_bytes(&theirs).unwrap(), b"Rust").seal().unwrap();
    let commit = r#"import { Client } from "onceward";
import { buffer } from "node:stream/consumers";
await new Client("store").commit(await buffer(process.stdin));"#;
    site.node(&["--input-type=module", "--eval", commit]).feed(&ours.handle().to_bytes()).exits(0);
    site.assert_holds("a/file", b"Rust, Node, Rust");
    site.assert_only_with_receipts(&["a/file"]);
    assert!(site.scratch("node_modules/onceward/dist/validator.html").exists());
}
