//! Real loggers under load. One sink follows each through kills, and another runs now and then.

use crate::sink_command::append;
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::stop;
use onceward_tests::parts::lines;
use onceward_tests::site::{Site, files_below};
use onceward_tests::{jvm, scale, wait_until};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

const BURST: usize = 1000;

static LOGGERS: LazyLock<PathBuf> = LazyLock::new(|| {
    let install = Command::new(cli::repository().join("tests/install-loggers.sh")).run().exits(0);
    String::from_utf8(install.stdout).unwrap().trim_end().into()
});

fn source(name: &str) -> String {
    cli::repository().join("tests/loggers").join(name).to_str().unwrap().into()
}

pub fn java(site: &Site, logger: &str, properties: &[&str]) -> Command {
    let mut java = site.command("java", &jvm::SHORT_LIVED);
    java.args(properties.iter().map(|property| format!("-D{property}")));
    java.arg(format!("-Dlogback.configurationFile={}", source("logback.xml")));
    java.arg(format!("-Dlog4j2.configurationFile={}", source("log4j2.xml")));
    java.args(["-cp", &format!("{0}:{0}/*", LOGGERS.display()), "JavaLogger", logger]);
    site.equip(java)
}

fn shipped(site: &Site, name: &str) -> Vec<u8> {
    let own =
        site.parts().into_iter().filter(|part| part.starts_with(&format!("out/part-{name}-")));
    own.flat_map(|part| site.read(&part).unwrap()).collect()
}

/// `log` gets each burst of lines, and then none at the end.
fn ship_beside(site: &Site, live: &str, flags: &str, mut log: impl FnMut(&[u8]) + Send) {
    let sink = |more: &str| site.sink(live, &format!("-q {flags} {more}"));
    let count = scale("ONCEWARD_LOGGED", 30_000) as usize;
    log(&lines(0..1));
    wait_until("the logger has begun", || {
        site.scratch(live).metadata().is_ok_and(|file| file.len() > 0)
    });
    ["--name follows", "--name runs"].iter().for_each(|name| _ = sink(name).run().exits(0));

    std::thread::scope(|scope| {
        let logger = scope.spawn(|| {
            for start in (1..count).step_by(BURST) {
                log(&lines(start..count.min(start + BURST)));
                std::thread::sleep(Duration::from_millis(100));
            }
            log(b"");
        });
        while !logger.is_finished() {
            let follower = sink("--name follows --follow --checkpoint-every 50ms").start();
            std::thread::sleep(Duration::from_millis(700));
            sink("--name runs").run().exits(0);
            let killed = cli::kill(follower);
            assert_eq!(killed.status.code(), None, "{}", killed.stderr);
        }
    });

    assert!(files_below(&site.scratch("logs")).len() > 2, "it has not rotated");
    for name in ["follows", "runs"] {
        sink(&format!("--name {name}")).run().exits(0);
        let found = shipped(site, name);
        let mut sorted: Vec<_> = found.split_inclusive(|byte| *byte == b'\n').collect();
        let number = |line: &&[u8]| {
            str::from_utf8(line).unwrap().split(' ').nth(1).unwrap().parse::<usize>().unwrap()
        };
        sorted.sort_by_key(number);
        assert!(sorted.concat() == lines(0..count), "{name}: {} lines of {count}", sorted.len());
        assert!(found == lines(0..count), "{name}: out of order");
    }
}

fn ship_beside_program(site: &Site, live: &str, flags: &str, mut logger: Command) {
    std::fs::create_dir_all(site.scratch("logs")).unwrap();
    let mut logger = logger.stdin(Stdio::piped()).spawn().unwrap();
    ship_beside(site, live, flags, |burst| match burst {
        [] => assert!(logger.wait().unwrap().success()),
        _ => logger.stdin.as_mut().unwrap().write_all(burst).unwrap(),
    });
}

#[test]
fn logback() {
    let site = &Site::component();
    ship_beside_program(site, "logs/app.log", "", java(site, "logback", &["line=%m%n"]));
}

fn log4j(generations: &str, newest: &str, flags: &str) {
    let site = &Site::component();
    let properties = [&*format!("generations={generations}"), &format!("newest={newest}")];
    ship_beside_program(site, "logs/app.log", flags, java(site, "log4j", &properties));
}

#[test]
fn log4j_counting_down() {
    log4j("app_%i.log.gz", "min", "");
}

#[test]
fn log4j_into_dated_directories() {
    log4j("%d{yyyy-MM}/app-%d{MM-dd-yyyy}-%i.log.gz", "max", "--rotated logs/*/app-*");
}

#[test]
fn svlogd() {
    let site = &Site::component();
    site.source("logs/config", b"s50000\nn0\n!gzip\n");
    ship_beside_program(site, "logs/current", "", site.command("svlogd", &["logs"]));
}

#[test]
fn pythons_handlers() {
    for by in ["size", "time"] {
        let site = &Site::component();
        let python = site.equip(site.command("python3", &[&source("handlers.py"), by]));
        ship_beside_program(site, "logs/app.log", "", python);
    }
}

#[test]
fn lumberjack() {
    let site = &Site::component();
    ship_beside_program(site, "logs/app.log", "", site.command(LOGGERS.join("lumberjack"), &[]));
}

fn logrotate(settings: &str, flags: &str) {
    let site = &Site::component();
    let log = site.source("logs/app.log", b"");
    let settings = format!("{log} {{\nrotate 1000\n{}\n}}\n", settings.replace(", ", "\n"));
    let arguments = ["--force", "--state", "state", &site.source("settings", settings.as_bytes())];
    ship_beside(site, "logs/app.log", flags, |burst| {
        if burst.len() > BURST {
            site.command("/usr/sbin/logrotate", &arguments).run().exits(0);
        }
        append(&log, burst);
    });
}

#[test]
fn logrotate_renaming() {
    logrotate(
        "create, start 10, compress, delaycompress, compresscmd /usr/bin/xz, compressext .xz",
        "",
    );
}

#[test]
fn logrotate_truncating() {
    logrotate("copytruncate, compress, compresscmd /bin/bzip2, compressext .bz2", "");
}

#[test]
fn logrotate_into_another_directory() {
    logrotate(
        "nocreate, compress, olddir old, createolddir 755, extension .log",
        "--rotated logs/old/*",
    );
}

#[test]
fn the_recipe_for_a_java_service_keeps_each_trace_whole_under_its_day() {
    let site = &Site::component();
    let page = std::fs::read_to_string(cli::repository().join("docs/sink.md")).unwrap();
    let recipe = page.split_once("### A Java service").unwrap().1.split("```").nth(1).unwrap();
    let recipe = recipe.replacen("sh\n", "exec ", 1).replacen("onceward", "$0", 1);
    let recipe = recipe
        .replace("/var/log/shop/shop.log", "logs/app.log")
        .replace("s3://logs/shop", "store/out");
    let run = || site.command("sh", &["-c", &recipe, site.binary().to_str().unwrap()]).start();

    site.source("logs/app.log", b"");
    let sink = run();
    wait_until("it has begun", || site.sink_status().is_some());
    let line = "line=%d{yyyy-MM-dd'T'HH:mm:ss.SSSXXX} %5p 1 --- [%t] %-40.40logger{39} : %m%n%ex";
    let input: String =
        (0..3000).map(|number| format!("{}{number}\n", ["!", "", ""][number % 3])).collect();
    java(site, "logback", &[line, "user.timezone=Asia/Tokyo"]).feed(input.as_bytes()).exits(0);
    wait_until("all is durable", || crate::sink_command::status(site)["source"]["lag_bytes"] == 0);
    stop(sink);
    site.command("sh", &["-c", &recipe.replace("--follow", ""), site.binary().to_str().unwrap()])
        .run()
        .exits(0);

    let query = "SELECT count(*), count(DISTINCT regexp_extract(message, ': !?(\\d+)', 1)),
            count(*) FILTER (message LIKE '% : !%IOException%Caused by%'),
            count(*) FILTER (dt = make_timestamp(epoch_us(message[:29]::TIMESTAMPTZ))::DATE AND service = 'shop')
        FROM read_json('out/**/part-*', hive_partitioning = true)";
    assert_eq!(crate::sink_readers::duckdb(site, query), [3000, 3000, 1000, 3000]);
}
