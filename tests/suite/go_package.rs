//! The Go package and the exporter pass their own tests, under the race detector.

use onceward_tests::cli::{self, Run};
use onceward_tests::site::Site;
use onceward_tests::{go, servers, wait_until};

fn go_test(module: &str) {
    let site = Site::minio();
    let mut test = go::go(module, &["test", "-count=1", "./..."]);
    test.envs(servers::environment(site.bucket().server.port));
    test.env("ONCEWARD_TEST_S3", site.url("go")).run().exits(0);
}

#[test]
fn the_package_passes_its_tests() {
    go_test("host/go");
}

#[test]
fn the_exporter_passes_its_tests() {
    go_test("host/go/otelexporter");
}

/// They are here, and not in `.ci/lint`, since they need the library and share what the tests compile.
#[test]
fn vet_and_staticcheck_find_nothing() {
    for module in ["host/go", "host/go/otelexporter", "tests/senders"] {
        go::go(module, &["vet", "./..."]).run().exits(0);
        let mut staticcheck = go::equip(std::process::Command::new("staticcheck"));
        staticcheck.arg("./...").current_dir(cli::repository().join(module)).run().exits(0);
    }
}

#[test]
fn the_manuals_job_links_statically_and_writes_each_number_once_through_a_kill() {
    let site = Site::component();
    let program = site.scratch("numbers");
    let build = ["build", "-tags=", "-o", program.to_str().unwrap(), "./examples/numbers"];
    go::go("host/go", &build).run().exits(0);
    let linked = site.command("ldd", &[program.to_str().unwrap()]).run().exits(0).stdout;
    assert!(!String::from_utf8(linked).unwrap().contains("onceward"));

    let mut job = site.command(program, &[&site.url("")]);
    let running = job.start();
    wait_until("it publishes", || !site.parts().is_empty());
    cli::kill(running);
    job.run().exits(0);
    let numbers: String = (0..1020).map(|number| format!("{number}\n")).collect();
    assert_eq!(site.texts().concat(), numbers);
}
