//! The example logger, on a Cortex-M4 under QEMU, with its power cut in the middle of flash operations.

use onceward_tests::cli::{self, Run};
use onceward_tests::site::Site;
use onceward_tests::{scale, servers};
use std::path::PathBuf;
use std::process::Command;

fn logger(name: &str) -> PathBuf {
    cli::repository().join("examples/logger").join(name)
}

/// A program that builds the logger's crate, without this workspace's settings for Cargo.
fn builder(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(logger(""))
        .env_remove("CARGO_TARGET_DIR")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WRAPPER");
    command
}

fn readings(file: u32) -> String {
    (100 * file..100 * file + 100)
        .map(|number| format!("{number},{}\n", number * 7919 % 1000))
        .collect()
}

/// Unpacks the flash with littlefs's Python binding, and checks it with the command.
fn check_on_a_pc(site: &Site, saved: u32) {
    let _ = std::fs::remove_dir_all(site.path(""));
    let extract = ["extract", "flash.img", "store", "--block-size", "4096"];
    site.command(servers::TOOLS.join("../python/bin/littlefs-python"), &extract).run().exits(0);
    site.cli(&["verify", "store"]).run().exits(0).says("1 of 1 checkpoints are sound");
    let state = site.cli(&["checkpoint", "load", "store/state"]).run().exits(0).stdout;
    assert!(u32::from_le_bytes(state.try_into().unwrap()) >= saved);
    for file in 0..3 {
        let published = site.read(&format!("readings/{file}.csv"));
        assert!(
            published.map_or(saved < 100 * file + 100, |bytes| bytes == readings(file).as_bytes())
        );
    }
}

#[test]
fn the_logger_writes_each_reading_once_whenever_its_power_is_cut() {
    builder(env!("CARGO"))
        .args("build --quiet --locked --release --example logger".split(' '))
        .run()
        .exits(0);
    let (mut rng, mut cuts) = (fastrand::Rng::with_seed(1), 0);
    while cuts < scale("ONCEWARD_POWER_CUTS", 200) {
        let (site, mut saved) = (Site::component(), 0);
        for boot in 1.. {
            // Short lives fall into the recovery, and long ones get on.
            let operations = if rng.bool() { rng.u32(..40) } else { rng.u32(..120 + 2 * boot) };
            let mut device =
                site.command(logger("run"), &[&operations.to_string(), &rng.u64(..).to_string()]);
            let ran = device.env("LOGGER_IS_BUILT", "yes").run();
            for (what, count) in
                String::from_utf8_lossy(&ran.stdout).lines().filter_map(|line| line.split_once(' '))
            {
                let count = count.parse().unwrap();
                assert!(count >= saved, "{saved} readings were saved, and it has {what} {count}");
                saved = count;
            }
            if ran.status.success() {
                break;
            }
            ran.exits(9);
            cuts += 1;
            if saved > 0 && cuts % 5 == 0 {
                check_on_a_pc(&site, saved);
            }
        }
        check_on_a_pc(&site, 300);
        assert_eq!(site.cli(&["gc", "store", "--json"]).run().exits(0).json()["dead_bytes"], 0);
    }
    println!("{cuts} power cuts");
}

#[test]
fn the_littlefs_adapter_conforms() {
    let arguments = "test --quiet --locked --release --target host-tuple --test conformance";
    builder(env!("CARGO")).args(arguments.split(' ')).run().exits(0).says("1 passed");
}

#[test]
fn the_stream_path_runs_with_no_heap_and_links_no_formatting() {
    print!(
        "{}",
        String::from_utf8_lossy(
            &builder(logger("size")).run().exits(0).says("static: 0 bytes").stdout
        )
    );
}
