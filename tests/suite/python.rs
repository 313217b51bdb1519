//! The Python package: its own tests, and handles that cross between it and Rust.

use onceward::Handle;
use onceward_tests::cli::{Run, repository};
use onceward_tests::site::Site;
use onceward_tests::{on_sites, servers};

fn pytest(path: &str, more: &[&str]) {
    let (site, tests) = (Site::minio(), repository().join("host/python/tests").join(path));
    let mut pytest =
        site.python(&["-m", "pytest", "--quiet", "--tb=short", tests.to_str().unwrap()]);
    pytest.args(more).envs(servers::environment(site.bucket().server.port));
    pytest.envs(
        std::env::vars().filter(|(name, _)| name.starts_with("ONCEWARD_") || name == "JAVA_HOME"),
    );
    pytest.run().exits(0);
}

#[test]
fn the_package_passes_its_tests() {
    pytest("", &["--override-ini=norecursedirs=spark"]);
}

#[test]
fn spark_writes_every_format_and_mode() {
    let types = repository().join("host/python/tests/spark/test_types.py");
    pytest("spark/test_writes.py", &[types.to_str().unwrap()]);
}

#[test]
fn spark_streams_exactly_once_through_kills() {
    pytest("spark/test_kills.py", &[]);
}

on_sites!([component, minio]: a_handle_goes_from_rust_to_python_and_back);

fn a_handle_goes_from_rust_to_python_and_back(site: &Site) {
    let script = "import sys, onceward
file = onceward.recover(sys.argv[1], sys.stdin.buffer.read())
file.write(b'Python, ')
sys.stdout.buffer.write(file.persist())";
    let ours = site.persisted("a/file", b"Rust, ").to_bytes();
    let theirs = site.python(&["-c", script, &site.url("a/file")]).feed(&ours).exits(0).stdout;
    site.resumed(&Handle::from_bytes(&theirs).unwrap(), b"Rust").commit().unwrap();
    site.assert_holds("a/file", b"Rust, Python, Rust");
    site.assert_only_with_receipts(&["a/file"]);
}
