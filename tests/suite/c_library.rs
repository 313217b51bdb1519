//! The C library: its header, its own tests under AddressSanitizer, and the manual's job.

use onceward_tests::c;
use onceward_tests::cli::{self, Run, repository};
use onceward_tests::proxy::Action;
use onceward_tests::site::{Site, files_below};
use onceward_tests::{on_sites, wait_until};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

const SANITIZED: [&str; 3] = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"];

fn header() -> PathBuf {
    repository().join("host/c/include/onceward.h")
}

static TESTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = repository().join("host/c/tests");
    let names = files_below(&directory).into_iter().filter(|name| name.ends_with(".c"));
    let sources: Vec<_> = names.map(|name| directory.join(name)).collect();
    let program = cli::profile_directory().join("c-tests");
    let flags = [&SANITIZED[..], &["-D_GNU_SOURCE", "-pthread"]].concat();
    c::build(&sources, "onceward", &flags, &program);
    program
});

fn run_group(site: &Site, group: &str) {
    site.command(&*TESTS, &[group, &site.url("")]).run().exits(0).says("passed");
}

#[test]
fn the_header_is_what_the_source_generates() {
    let source = repository().join("host/c");
    let config = cbindgen::Config::from_file(source.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source.join("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);
    // cbindgen puts a space after the pointer types that it was given as names.
    let generated = String::from_utf8(generated).unwrap().replace(" * ", " *");

    if std::env::var_os("ONCEWARD_WRITE_HEADER").is_some() {
        std::fs::write(header(), &generated).unwrap();
    }
    let is_fresh = std::fs::read_to_string(header()).unwrap() == generated;
    assert!(is_fresh, "run: ONCEWARD_WRITE_HEADER=1 tests/run the_header_is");
}

#[test]
fn the_header_compiles_as_c99_and_as_cpp() {
    for (compiler, language, standard) in [
        ("gcc", "c", "-std=c99"),
        ("clang", "c", "-std=c99"),
        ("g++", "c++", "-std=c++11"),
        ("clang++", "c++", "-std=c++20"),
    ] {
        let mut compiler = Command::new(compiler);
        compiler.args(["-fsyntax-only", standard, "-x", language]).args(c::STRICT);
        compiler.arg(header()).run().exits(0);
    }
}

#[test]
fn both_libraries_show_the_headers_functions() {
    let header = std::fs::read_to_string(header()).unwrap();
    for (library, flag) in [("libonceward.so", "--dynamic"), ("libonceward.a", "--extern-only")] {
        let mut nm = Command::new("nm");
        nm.args([flag, "--defined-only", "--format=just-symbols"]);
        let symbols = nm.arg(c::PREFIX.join("lib").join(library)).run().exits(0).stdout;
        let symbols = String::from_utf8(symbols).unwrap();
        // One dependency has a C interface of its own, which Zig's linker cannot hide.
        let is_foreign = |symbol: &&str| flag == "--dynamic" && symbol.starts_with("crc_fast_");
        let symbols: Vec<_> = symbols.lines().filter(|symbol| !is_foreign(symbol)).collect();

        let declared = header.lines().filter(|line| line.starts_with(char::is_alphabetic));
        let declared = declared.filter(|line| line.contains('(') && !line.starts_with("typedef"));
        assert_eq!(symbols.len(), declared.count(), "{library}: {symbols:?}");
        for symbol in symbols {
            assert!(header.contains(&format!("{symbol}(")), "{library} shows {symbol}");
        }
    }
}

on_sites!([component, minio]: its_tests_pass_by_url, the_manuals_job_writes_each_number_once);

fn its_tests_pass_by_url(site: &Site) {
    run_group(site, "url");
}

#[test]
fn its_tests_pass_on_stores_of_callbacks() {
    run_group(&Site::component(), "callbacks");
}

#[test]
fn every_misuse_is_an_error() {
    run_group(&Site::component(), "misuse");
}

/// The program leaves SIGPIPE as it is, and that would end it.
#[test]
fn a_server_that_hangs_up_raises_no_signal() {
    let site = Site::minio();
    site.proxy().spoil(4, Action::Reset, |request| request.body_bytes > 1 << 20);
    run_group(&site, "large");
}

#[test]
fn a_token_ends_a_call_that_waits_for_a_server() {
    let site = Site::minio();
    site.proxy().set(|_| Action::Answer(503, "SlowDown"));
    run_group(&site, "outage");
}

fn the_manuals_job_writes_each_number_once(site: &Site) {
    let source = repository().join("examples/numbers.c");
    assert!(std::fs::read_to_string(&source).unwrap().lines().count() < 100);
    let package = if site.is_disk() { "onceward-static" } else { "onceward" };
    let program = site.scratch("numbers");
    c::build(&[source], package, &SANITIZED, &program);

    let mut job = site.command(program, &[&site.url("")]);
    for file in ["out/from-0000.txt", "out/from-0250.txt"] {
        let running = job.start();
        wait_until("it publishes", || site.read(file).is_some());
        cli::kill(running);
    }
    job.run().exits(0);
    let numbers: String = (0..1020).map(|number| format!("{number}\n")).collect();
    let files = site.names_ending(".txt").into_iter().flat_map(|name| site.read(&name).unwrap());
    assert_eq!(String::from_utf8(files.collect()).unwrap(), numbers);
}
