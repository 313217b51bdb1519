//! The tests that run inside a JVM: the library's, the plugin's, and Flink's own. Each has copies of
//! the jars, outside the checkout.

use onceward_tests::cli::{self, Ran, Run, repository};
use onceward_tests::jvm::{self, Flink, install};
use onceward_tests::servers;
use onceward_tests::site::{Site, files_below};
use std::process::Command;

/// `ONCEWARD_FLINK` names the version.
fn flink() -> Flink {
    match std::env::var("ONCEWARD_FLINK").as_deref() {
        Ok("1.20") => Flink("1.20"),
        _ => Flink("2.3"),
    }
}

/// Makes each folder of plugins that `Site.java` names.
fn install_plugins(site: &Site) {
    let folder = |name: &str| site.scratch("plugins").join(name);
    for name in ["stock/s3", "onceward/s3", "apart/s3"] {
        flink().install_s3("hadoop", &folder(name));
    }
    for name in ["onceward/s3", "apart/onceward", "native/s3", "presto/s3"] {
        install(&jvm::plugin_jar(), &folder(name));
    }
    if flink().0 == "2.3" {
        flink().install_s3("native", &folder("native/s3"));
        flink().install_s3("presto", &folder("presto/s3"));
    }
}

/// Runs JUnit, with these jars beside Flink's.
fn junit(site: &Site, java_flags: &[&str], jars: &str, selection: &[String]) -> Ran {
    let properties = [
        ("site.disk", site.path("").components().as_path().display().to_string()),
        ("site.s3", site.url("s3")),
        ("site.endpoint", servers::endpoint(site.bucket().server.port)),
        ("site.unused-port", servers::free_port().to_string()),
        ("site.key", servers::KEY.into()),
        ("site.secret", servers::SECRET.into()),
        ("site.plugins", site.scratch("plugins").display().to_string()),
        ("site.flink", flink().0.into()),
        ("site.scenarios", repository().join("tests/scenarios.json").display().to_string()),
        ("java.io.tmpdir", site.scratch("tmp").display().to_string()),
    ];
    std::fs::create_dir(site.scratch("tmp")).unwrap();
    let mut class_path =
        vec![jvm::of_tests("test-classes"), jvm::of_tests("junit/*"), flink().home().join("lib/*")];
    class_path.extend(std::env::split_paths(jars));

    let mut java = site.equip(site.command("java", &jvm::SHORT_LIVED));
    java.args(java_flags).args(jvm::module_flags());
    java.args(properties.map(|(name, value)| format!("-D{name}={value}")));
    java.arg("--class-path").arg(std::env::join_paths(class_path).unwrap());
    java.args(["org.junit.platform.console.ConsoleLauncher", "execute", "--disable-ansi-colors"]);
    let ran = java.args(["--include-classname=.*", "--fail-if-no-tests"]).args(selection).run();
    println!("{}", String::from_utf8_lossy(&ran.stdout));
    ran.exits(0)
}

fn classes(package: &str, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| format!("--select-class={package}.{name}")).collect()
}

#[test]
fn the_library_passes_its_tests() {
    let site = Site::minio();
    install(&jvm::library_jar(), &site.scratch("jars"));
    let selection = ["--select-package=onceward.tests.library".into()];
    let ran = junit(&site, &["-Xcheck:jni"], "jars/*", &selection);
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(!printed.contains("WARNING") && !printed.contains("handler modified"));
}

#[test]
fn the_plugin_passes_its_tests() {
    let site = Site::minio();
    install_plugins(&site);
    let names = ["DamageTest", "MigrationTest", "SettingsTest", "SqlReplayTest", "WriterTest"];
    junit(&site, &[], "none", &classes("onceward.tests", &names));
}

#[test]
fn the_storage_for_seatunnel_passes_its_tests() {
    let jars = std::env::join_paths(onceward_tests::seatunnel::class_path("onceward")).unwrap();
    let jobs = format!("-Dsite.jobs={}", onceward_tests::scale("ONCEWARD_SEATUNNEL_JOBS", 30));
    let selection = classes("onceward.tests", &["SeaTunnelStorageTest"]);
    let site = Site::minio();
    let golden = repository().join("tests/golden/v3/seatunnel");
    for name in files_below(&golden) {
        let bytes = std::fs::read(golden.join(&name)).unwrap();
        site.source(&format!("store/golden/{name}"), &bytes);
        let damaged = if bytes == b"golden state 3" { b"golden state ?".into() } else { bytes };
        site.source(&format!("store/rolled-back/{name}"), &damaged);
    }
    site.cli(&["checkpoint", "rollback", "store/rolled-back/7001/1", "--yes"]).run().exits(0);
    junit(&site, &["-Xcheck:jni", &jobs], jars.to_str().unwrap(), &selection);
}

/// Runs classes of a package, with Flink's test jars.
fn suites_pass(package: &str, names: &[&str]) {
    let site = Site::minio();
    install_plugins(&site);
    let mut selection = classes(package, names);
    selection.push("--config=junit.jupiter.extensions.autodetection.enabled=true".into());
    let jars = jvm::of_tests(&format!("suites-{}/*", flink().0));
    let ran = junit(&site, &[], jars.to_str().unwrap(), &selection);

    // JUnit passes over a class in which it finds no test.
    let printed = String::from_utf8_lossy(&ran.stdout);
    for name in names {
        assert!(printed.contains(name.trim_start_matches("writer.")), "{name} has not run");
    }
}

#[test]
fn flinks_suites_for_file_systems_and_writers_pass() {
    let names = ["DiskBehaviorTest", "S3BehaviorTest", "DiskWriterTest", "S3WriterTest"];
    suites_pass("onceward.tests.suites", &names);
}

#[test]
#[ignore = "slow: docs/flink.md has its command"]
fn flinks_suites_for_its_sink_pass() {
    let names = [
        "StreamingExecutionFileSinkITCase",
        "BatchExecutionFileSinkITCase",
        "StreamingCompactingFileSinkITCase",
        "BatchCompactingFileSinkITCase",
        "FileSinkCompactionSwitchITCase",
        "FileSinkSpeculativeITCase",
        "writer.FileSinkMigrationITCase",
    ];
    suites_pass("org.apache.flink.connector.file.sink", &names);
}

/// The program in the manual, with no temporary directory.
fn manuals_job(site: &Site) -> Command {
    let page = std::fs::read_to_string(repository().join("docs/java.md")).unwrap();
    let example = std::fs::read_to_string(repository().join("examples/Numbers.java")).unwrap();
    assert!(page.contains(&format!("```java\n{example}```")));
    install(&jvm::library_jar(), &site.scratch("jars"));

    let mut java = site.command("java", &jvm::SHORT_LIVED);
    java.arg("-Djava.io.tmpdir=/dev/null")
        .arg("--class-path")
        .arg(site.scratch("jars/onceward.jar"));
    java.arg(site.source("Numbers.java", example.as_bytes())).current_dir(site.path(""));
    java
}

#[test]
fn the_manuals_job_writes_each_number_once_through_a_kill() {
    let site = Site::component();
    let mut job = manuals_job(&site);
    let running = job.start();
    onceward_tests::wait_until("it publishes", || site.read("out/from-0000.txt").is_some());
    cli::kill(running);
    job.run().exits(0);
    let numbers: String = (0..1020).map(|number| format!("{number}\n")).collect();
    assert_eq!(site.texts().concat(), numbers);
}

#[test]
#[ignore = "slow: docs/flink.md has its command"]
fn the_demonstration_shows_a_silent_loss_and_a_refusal() {
    let site = Site::component();
    let mut script =
        site.equip(site.command(repository().join("examples/flink-loses-records.sh"), &[]));
    script.env("FLINK_HOME", flink().home()).env("ONCEWARD_FLINK_JAR", jvm::plugin_jar());
    let ran = script.run().exits(0).says("The job finished, with no error: 3897 of 4000 records");
    ran.says("The job refused to go on").says("onceward.assume-published");
}
