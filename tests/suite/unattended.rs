//! A sink under a service manager: its environment, its signs of life, and what it listens on.

use crate::sink_command::append;
use onceward_tests::cli::{self, Run};
use onceward_tests::observed::Observed;
use onceward_tests::operator::stop;
use onceward_tests::parts::lines;
use onceward_tests::servers::TOOLS;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

fn example(name: &str) -> String {
    std::fs::read_to_string(cli::repository().join("examples").join(name)).unwrap()
}

#[test]
fn each_flag_comes_from_the_environment_unless_it_is_typed() {
    let site = Site::component();
    site.source("app.log", b"{\"a\":1,\"b\":2}\nhalf");
    let variables = [
        ("ONCEWARD_PARTITION", "a\r\n\r\nb\r\n"),
        ("ONCEWARD_FINAL", "False\r"),
        ("ONCEWARD_QUIET", "YES"),
        ("ONCEWARD_NAME", "-web"),
        ("ONCEWARD_STATE", ""),
        ("ONCEWARD_SUFFIX", ".overruled"),
    ];
    let ran = site.sink("app.log", "--suffix .txt").envs(variables).run().exits(0);
    assert_eq!(site.parts(), [format!("out/a=1/b=2/part--web-{:020}.txt", 1)]);
    assert!(!ran.stderr.contains("published"));
    site.cli(&["status", &site.url("out")])
        .env("ONCEWARD_STATE", "elsewhere")
        .run()
        .says("sink   ");

    let help = String::from_utf8(site.cli(&["sink", "-h"]).run().stdout).unwrap();
    let declarations = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    let flags: Vec<_> =
        declarations.filter_map(|line| line.split("--").nth(1)?.split(' ').next()).collect();
    assert!(flags.len() > 45, "{flags:?}");
    for flag in flags.into_iter().filter(|flag| *flag != "help") {
        let variable = format!("ONCEWARD_{}", flag.to_uppercase().replace('-', "_"));
        let mut sink = site.sink("app.log", "");
        // Whatever else is wrong with it, the error lists the variables that were taken.
        sink.env(&variable, "1")
            .env(if flag == "log" { "ONCEWARD_MODE" } else { "ONCEWARD_LOG" }, "?");
        sink.run().exits(2).says(&variable);
    }
    site.sink("app.log", "").env("ONCEWARD_FOLLOW", "maybe").run().exits(2).says("true or false");
}

fn sockets(id: u32) -> Vec<String> {
    let links = std::fs::read_dir(format!("/proc/{id}/fd")).unwrap().flatten();
    let targets: Vec<_> = links.filter_map(|link| link.path().read_link().ok()).collect();
    let tables = ["tcp", "tcp6"]
        .map(|name| std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default());
    let rows = tables
        .iter()
        .flat_map(|table| table.lines())
        .map(|row| Vec::from_iter(row.split_whitespace()));
    let is_ours = |row: &Vec<&str>| targets.contains(&format!("socket:[{}]", row[9]).into());
    rows.filter(|row| row[3] == "0A" && is_ours(row)).map(|row| row[1].into()).collect()
}

#[test]
fn it_listens_only_where_it_is_told_to() {
    let site = Site::component();
    let source = site.source("app.log", b"line\n");
    let plain = site.sink(&source, "--follow").start();
    wait_until("it has started", || site.sink_status().is_some());
    assert_eq!(sockets(plain.id()), [""; 0]);
    stop(plain);

    let sink = Observed::start(&site, site.sink(&source, "--checkpoint-every 20ms"));
    let port: u16 = sink.address.rsplit(':').next().unwrap().parse().unwrap();
    assert_eq!(sockets(sink.child().id()), [format!("0100007F:{port:04X}")]);
    // A sink that cannot listen does not take over.
    for address in [&sink.address, "9464", ":9464"] {
        site.sink(&source, "--metrics").arg(address).run().exits(2).says("such as 127.0.0.1:9464");
    }
    let _silent: Vec<_> = (0..100).map(|_| TcpStream::connect(&sink.address).unwrap()).collect();
    append(&source, b"more\n");
    sink.wait_for("read_records_total", |count| count >= 1.0);
    assert_eq!(sink.get("/other").0, 404);
    sink.stop();
}

#[test]
fn gaps_and_unreadable_files_are_counted_and_each_alert_has_its_metrics() {
    let site = Site::component();
    let source = site.source("logs/app.log", b"line\n");
    site.source("logs/cut.log.gz", &site.paste("seq 100000 | gzip | head -c 9000").stdout);
    site.paste("ln -s loop.log logs/loop.log").exits(0);
    let sink =
        Observed::start(&site, site.sink("logs/*", "--on-gap continue --checkpoint-every 20ms"));
    sink.wait_for("published_files_total", |count| count >= 1.0);
    append(&source, b"more\n");
    for name in ["gaps_total", "unreadable_files", "open_files"] {
        sink.wait_for(name, |count| count == 1.0);
    }
    site.paste("rm logs/loop.log").exits(0);
    sink.wait_for("unreadable_files", |count| count == 0.0);
    wait_until("it is idle", || sink.get("/health").1 == "idle\n");

    let page = std::fs::read_to_string(cli::repository().join("docs/operations.md")).unwrap();
    let rules = example("alerts.yml");
    for word in rules.split(|c: char| !c.is_alphanumeric() && c != '_') {
        if let Some(name) = word.strip_prefix("onceward_") {
            sink.wait_for(name, f64::is_finite);
        }
        assert!(!word.starts_with("Onceward") || page.contains(word), "{word}");
    }
    for line in sink.get("/metrics").1.lines().filter_map(|line| line.strip_prefix("onceward_")) {
        assert!(page.contains(&format!("`{}`", line.split(' ').next().unwrap())), "{line}");
    }
    sink.stop();
    let tests = cli::repository().join("tests/alerts.yml");
    let mut promtool = site.equip(site.command(TOOLS.join("promtool"), &["test", "rules"]));
    promtool.arg(tests).run().exits(0);
}

#[test]
fn systemd_hears_of_readiness_and_of_life_but_not_from_a_sink_that_is_stuck() {
    let site = Site::component();
    let unit = example("onceward-sink.service")
        .replace("/usr/local/bin/onceward", site.binary().to_str().unwrap());
    let unit = site.source("onceward-sink.service", unit.as_bytes());
    let verified = site.equip(site.command("systemd-analyze", &["verify", &unit])).run().exits(0);
    assert!(!verified.stderr.contains("onceward"), "{}", verified.stderr);

    let manager = UnixDatagram::bind(site.scratch("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
    let hear = || {
        let mut message = [0; 256];
        let length = manager.recv(&mut message).ok()?;
        Some(String::from_utf8_lossy(&message[..length]).into_owned())
    };
    let wait_for =
        |word: &str| wait_until(word, || hear().is_some_and(|message| message.contains(word)));

    // Each acknowledgement goes to a pipe that is full.
    let script = "mkfifo in acks; exec 3<>acks 4<>in; export WATCHDOG_PID=$$; exec onceward sink - store/out --ack --checkpoint-every 10ms <&4 >&3";
    let mut shell = site.shell(script);
    let sink =
        shell.env("NOTIFY_SOCKET", site.scratch("notify")).env("WATCHDOG_USEC", "400000").start();
    wait_for("READY=1");
    assert!(site.sink_status().is_some());
    (0..3).for_each(|_| wait_for("WATCHDOG=1"));

    site.paste("dd if=/dev/zero of=acks bs=1 oflag=nonblock").exits(1);
    append(site.scratch("in").to_str().unwrap(), &lines(0..3));
    wait_until("it falls silent", || hear().is_none());
    site.paste("head -c 60000 acks").exits(0);
    wait_for("WATCHDOG=1");
    cli::kill(sink);
}
