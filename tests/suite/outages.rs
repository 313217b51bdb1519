//! A store that is out of reach: the log, the metrics, and SIGTERM.

use crate::sink_command::append;
use crate::sink_readers::duckdb;
use onceward_tests::cli::{self, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::observed::Observed;
use onceward_tests::operator::follow_for;
use onceward_tests::parts::lines;
use onceward_tests::proxy::Action;
use onceward_tests::servers::{self, Server};
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use rustix::process::Signal;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

fn events(numbers: std::ops::Range<u64>) -> Vec<u8> {
    numbers
        .map(|id| format!("{{\"id\":{id},\"level\":\"l{}\"}}\n", id % 3))
        .collect::<String>()
        .into()
}

/// The server is frozen, which takes longest to notice, and the sink has nothing to ask it.
#[test]
fn an_outage_of_minio_shows_in_a_scrape_and_the_counters_come_out_right() {
    let server = Box::leak(Box::new(Server::minio(None).with_buckets()));
    let site = Site::on(server, servers::BUCKET);
    let source = site.source("events.jsonl", &events(0..1000));
    let flags = "--partition level --compress zstd --suffix .jsonl";
    // The next run publishes these records, and must count them.
    follow_for(&site, site.sink(&source, flags), 1000);
    let mut command = site.sink(&source, &format!("{flags} --retry-for forever --roll-idle 3s"));
    command.args(["--checkpoint-every", "200ms"]).envs(servers::environment(server.port));
    let sink = Observed::start(&site, command);
    sink.wait_for("published_records_total", |count| count == 1000.0);
    assert_eq!(sink.get("/health"), (200, "idle\n".into()));

    server.signal(Signal::STOP);
    let began = Instant::now();
    sink.wait_for("store_up", |up| up == 0.0);
    println!("the outage showed after {:?}", began.elapsed());
    assert!(began.elapsed() < Duration::from_secs(10), "{:?}", began.elapsed());
    assert_eq!([sink.get("/health").0, sink.get("/alive").0], [503, 200]);

    // The first keeps the sink waiting, so only a look from the side sees the second.
    append(&source, &events(1000..2000));
    sink.wait_for("checkpoint_age_seconds", |age| age > 1.0);
    append(&source, &events(2000..3000));
    sink.wait_for("lag_bytes", |bytes| bytes == events(1000..3000).len() as f64);
    sink.wait_for("lag_seconds", |seconds| seconds > 1.0);
    let scrape = sink.get("/metrics").1;
    site.command(servers::TOOLS.join("promtool"), &["check", "metrics"])
        .feed(scrape.as_bytes())
        .exits(0);

    server.signal(Signal::CONT);
    sink.wait_for("published_records_total", |count| count >= 3000.0);
    for (name, value) in
        [("store_up", 1.0), ("lag_bytes", 0.0), ("lag_seconds", 0.0), ("open_files", 0.0)]
    {
        sink.wait_for(name, |now| now == value);
    }
    for name in site.parts() {
        site.source(&format!("store/{name}"), &site.read(&name).unwrap());
    }
    let counted = duckdb(
        &site,
        "SELECT count(*), count(DISTINCT id), (SELECT sum(size) FROM read_blob('out/**/part-*')),
                (SELECT count(*) FROM glob('out/**/part-*')), count(*) FILTER (id >= 1000)
         FROM read_json('out/**/part-*', format = 'newline_delimited')",
    );
    let names = [
        "published_records",
        "published_records",
        "published_bytes",
        "published_files",
        "read_records",
    ];
    assert_eq!(counted, names.map(|name| sink.value(&format!("{name}_total")).unwrap() as u64));
    assert_eq!(sink.value("read_bytes_total"), Some(events(1000..3000).len() as f64));
    assert_eq!(sink.events("outage-over").len(), 1);
    sink.stop();
}

#[test]
fn an_outage_is_logged_at_its_start_at_growing_intervals_and_at_its_end() {
    let site = Site::minio();
    site.proxy().set(|_| Action::Answer(503, "SlowDown"));
    let source = site.source("app.log", b"line\n");
    let sink = Observed::start(&site, site.sink(&source, "--retry-for forever --roll-idle 0s"));
    wait_until("it has said so twice", || sink.events("outage").len() >= 2);
    assert_eq!(sink.get("/health"), (503, "waiting for the store\n".into()));
    assert!(sink.value("store_retries_total") > Some(5.0) && sink.value("lag_bytes").is_none());
    site.proxy().heal();
    wait_until("it is over", || !sink.events("outage-over").is_empty());
    let said = sink.events("outage");
    assert!(said[0].contains("is out of reach") && said[0].contains("SlowDown"), "{said:?}");
    assert!(said[1].contains("still out of reach after") && said.len() <= 4, "{said:?}");
    sink.stop();
}

/// The promise is one of time, so this test takes it. Each command has three seconds to spare.
#[test]
fn one_sigterm_ends_each_command_in_an_outage_and_it_says_what_is_not_saved() {
    let cases = [
        ("sink app.log OUT --follow --checkpoint-every 10ms", ".piece", "100 records, "),
        ("sink app.log OUT --follow", "/", "while it was taking the sink over"),
        ("cp big OUT --part-size 5MiB", "/out", "after them were not saved"),
        ("cp -r tree OUT", "/out/", "must be sent again"),
        ("write OUT -- cat big", ".piece", "after them were not saved"),
        ("checkpoint save OUT --state 1", "/", "count the checkpoint as not saved"),
        ("repair OUT --yes", "/", "run it again"),
        ("verify OUT", "/", "nothing was changed"),
    ];
    std::thread::scope(|scope| {
        for (line, held, words) in cases {
            scope.spawn(move || {
                let site = Site::minio();
                site.source("app.log", &lines(0..100));
                site.source("tree/small", b"bytes");
                site.source(
                    "big",
                    &data::bytes(1, if line.contains("big") { 12 * MIB } else { 0 }),
                );
                site.proxy().set(move |request| {
                    let is_due =
                        held == "/" || (request.method == "PUT" && request.path.contains(held));
                    if is_due { Action::Hold } else { Action::Pass }
                });
                let line = format!("--retry-for forever {}", line.replace("OUT", &site.url("out")));
                let running = site.cli(&line.split(' ').collect::<Vec<_>>()).start();
                wait_until("it waits for the store", || site.proxy().held() > 0);

                cli::signal(&running, Signal::TERM);
                let asked = Instant::now();
                let ended = cli::finish(running);
                assert!(asked.elapsed() < Duration::from_secs(15), "{line}: {:?}", asked.elapsed());
                assert_eq!(ended.says(words).status.signal(), Some(15), "{line}");
                if line.contains("sink") {
                    site.proxy().heal();
                    site.sink("app.log", "").run().exits(0);
                    site.assert_shipped(&lines(0..100));
                }
            });
        }
    });
}
