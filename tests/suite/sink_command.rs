//! `onceward sink`: records, partitions, standard input, signals and reports.

use onceward::limits::RECORD;
use onceward_tests::cli::{self, Run};
use onceward_tests::data::MIB;
use onceward_tests::parts::{lines, part};
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use rustix::process::Signal;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

on_sites!([component, native, minio]:
    a_second_run_ships_only_what_is_new,
    odd_bytes_are_kept_and_records_never_split,
    an_idle_source_is_published_by_time_with_no_empty_file,
    a_second_sink_stops_the_first,
    sigterm_checkpoints_and_the_open_file_goes_on,
    a_producer_resends_from_the_last_acknowledgement,
    a_record_past_the_limit_stops_the_sink_after_all_before_it,
    named_sinks_keep_their_state_apart_from_the_output,
);

pub fn append(path: &str, bytes: &[u8]) {
    std::fs::File::options()
        .append(true)
        .create(true)
        .open(path)
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

pub fn status(site: &Site) -> Value {
    site.cli(&["status", &site.url("out"), "--json"]).run().exits(0).json()["sinks"][0].take()
}

pub fn durable(site: &Site) -> u64 {
    let bytes = |sink: onceward::sink::SinkStatus| {
        sink.published_bytes
            + sink.open.iter().chain(&sink.pending).map(|file| file.bytes).sum::<u64>()
    };
    site.sink_status().map_or(0, bytes)
}

fn a_second_run_ships_only_what_is_new(site: &Site) {
    let source = site.source("app.log", b"one\ntwo\nhalf a li");
    site.sink(&source, "").run().exits(0).says("held back 9 bytes at offset 8");
    append(&source, b"ne\nlast");
    let expected = json!({ "stdin_offset": null, "files": [{ "path": source, "offset": 8 }], "lag_bytes": 16 });
    assert_eq!(status(site)["source"], expected);
    site.cli(&["status", &site.url("out")])
        .run()
        .exits(0)
        .says("lag       16 bytes")
        .says("watermark 1:");
    for flags in ["", "", "--final", "--final"] {
        site.sink("app.log", flags).run().exits(0);
    }
    assert_eq!(site.texts(), ["one\ntwo\n", "half a line\n", "last"]);
    assert_eq!(status(site)["source"]["lag_bytes"], 0);
    site.cli(&["verify", &site.url("out")]).run().exits(0);
}

fn odd_bytes_are_kept_and_records_never_split(site: &Site) {
    let long = [&vec![b'x'; 700_000][..], b"\n"].concat();
    let records = [
        &b"\xef\xbb\xbfbom\r\n"[..],
        b"\xff\xfe\x80 not text\n",
        &long,
        b"\"open quote\n",
        b"\r\n\n\0\rcr\n",
    ];
    let source = site.source("odd [1] \u{e9}\n*.log", &records.concat());
    site.sink(&source, "--roll-size 12").run().exits(0);
    assert!(site.contents() == records);
}

fn an_idle_source_is_published_by_time_with_no_empty_file(site: &Site) {
    let source = site.source("app.log", b"");
    let sink = site.sink(&source, "--follow --roll-every 100ms --checkpoint-every 20ms").start();
    for (count, line) in [(1, "one\n"), (2, "two\n")] {
        append(&source, line.as_bytes());
        wait_until("the line is published", || site.parts().len() == count);
        std::thread::sleep(Duration::from_millis(300));
    }
    cli::signal(&sink, Signal::TERM);
    cli::finish(sink).exits(0);
    assert_eq!(site.texts(), ["one\n", "two\n"]);
}

fn a_second_sink_stops_the_first(site: &Site) {
    let source = site.source("app.log", &lines(0..100));
    let first = site.sink(&source, "--follow --roll-size 1000 --checkpoint-every 20ms").start();
    wait_until("the first has published", || !site.parts().is_empty());
    append(&source, &lines(100..300));
    site.sink(&source, "--roll-size 700").run().exits(0);
    cli::finish(first).exits(7).says("fenced");
    site.assert_shipped(&lines(0..300));
}

fn sigterm_checkpoints_and_the_open_file_goes_on(site: &Site) {
    let mut sink = site.sink("-", "--checkpoint-every 1h").start();
    // More than a pipe holds, so the sink has read all that comes before the padding.
    let (whole, mut stdin) = (lines(0..10), sink.stdin.take().unwrap());
    stdin.write_all(&[whole.clone(), vec![b'x'; 2 * MIB]].concat()).unwrap();
    assert_eq!(durable(site), 0);
    cli::signal(&sink, Signal::TERM);
    cli::finish(sink).says("the producer must send it again");
    let report = status(site);
    assert_eq!([&report["source"]["stdin_offset"], &report["open"][0]["bytes"]], [whole.len(); 2]);
    site.sink("-", "").feed(b"more, with no newline").exits(0);
    assert!(site.contents() == [[&whole[..], b"more, with no newline"].concat()]);
}

fn a_producer_resends_from_the_last_acknowledgement(site: &Site) {
    let (input, mut acknowledged) = (lines(0..3000), 0);
    for sent in [10_001, 30_001, 50_001] {
        let flags =
            format!("--ack --resume-at {acknowledged} --checkpoint-every 10ms --roll-size 20kB");
        let mut sink = site.sink("-", &flags).start();
        sink.stdin.as_mut().unwrap().write_all(&input[acknowledged..sent]).unwrap();
        let offsets = BufReader::new(sink.stdout.as_mut().unwrap()).lines();
        let offset = offsets
            .map(|line| line.unwrap().parse::<usize>().unwrap())
            .find(|offset| *offset > sent - 40)
            .unwrap();
        cli::kill(sink);
        assert_eq!(input[offset - 1], b'\n');
        // As if the last acknowledgements had been lost.
        acknowledged = offset - 777;
    }
    site.sink("-", "--resume-at 60000")
        .feed(&input[60_000..])
        .exits(5)
        .says("starts at offset 60000");
    let ran = site
        .sink("-", &format!("--ack --resume-at {acknowledged}"))
        .feed(&input[acknowledged..])
        .exits(0);
    assert!(ran.stdout.ends_with(format!("\n{}\n", input.len()).as_bytes()));
    site.assert_shipped(&input);
}

fn a_record_past_the_limit_stops_the_sink_after_all_before_it(site: &Site) {
    let input = [&b"before\n"[..], &vec![b'x'; RECORD], b"\nafter\n"].concat();
    let source = site.source("app.log", &input);
    site.sink(&source, "").run().exits(2).says("the record at offset 7 is longer than 16.00 MiB");
    assert_eq!(site.texts(), ["before\n"]);
    site.sink(&source, "--split-long").run().exits(0);
    site.assert_shipped(&input);
}

fn named_sinks_keep_their_state_apart_from_the_output(site: &Site) {
    for (name, line) in [("a", "1\n"), ("b", "2\n"), ("a", "3\n")] {
        append(site.scratch(name).to_str().unwrap(), line.as_bytes());
        site.sink(name, &format!("--name {name} --state state --suffix .txt")).run().exits(0);
    }
    let names = [("a", 1), ("a", 2), ("b", 1)]
        .map(|(name, number)| format!("out/part-{name}-{number:020}.txt"));
    assert_eq!((site.names(), site.texts().concat()), (names.into(), "1\n3\n2\n".into()));
    site.sink("a", "--name a").run().exits(6).says("see --state");
    assert_eq!(site.cli(&["status", "state", "--json"]).run().json()["sinks"][0]["watermark"], 2);
}

#[test]
fn csv_records_keep_their_quoted_newlines_and_their_header() {
    let site = &Site::component();
    let header = "\u{feff}\"i\nd\",text\r\n";
    let rows = [
        "1,\"a\nb\"\r\n",
        "2,5\" disk\r\n",
        "3;\"say \"\"x\"\"\n,\"\"\n\"\r\n",
        "\"\",\"\"\"\"\r\n",
    ];
    let source =
        site.source("a.csv", [header, rows[0], rows[1], &rows[2][..13]].concat().as_bytes());
    site.sink(&source, "--csv --roll-size 1").run().exits(0).says("a quote in it is not closed");
    append(&source, [&rows[2][13..], rows[3]].concat().as_bytes());
    site.sink(&source, "--csv --roll-size 1").run().exits(0);
    assert_eq!(site.texts(), rows.map(|row| [header, row].concat()));

    site.source("b.csv", b"only,a,header\n");
    site.source("c.csv", b"other\n1\n");
    site.source("d.csv", b"other\n2");
    site.source("e.csv", b"other\n3\n");
    site.sink("*.csv", "--csv --final").run().exits(0);
    site.sink("-", "--header given").feed(b"\"4\n\"\n").exits(0);
    assert_eq!(site.texts()[4..], ["other\n1\n2", "other\n3\n", "given\n\"4\n\"\n"]);
    site.sink("-", "--csv -q").feed(b"sep=;\r\n").exits(0).says("names no columns");
    site.sink("-", "--csv").feed(b"\xff\xfea\0\n\0").exits(2).says("UTF-16");
}

#[test]
fn csv_on_standard_input_keeps_its_header_across_a_resume() {
    let site = &Site::component();
    site.sink("-", "--csv --resume-at 0").feed(b"id\n1\n").exits(0);
    site.sink("-", "--csv --resume-at 5").feed(b"2\n").exits(0);
    site.sink("-", "--csv --resume-at 0").feed(b"id\n1\n2\n3\n").exits(0);
    site.sink("-", "--csv").feed(b"new\n4\n").exits(0);
    assert_eq!(site.texts(), ["id\n1\n", "id\n2\n", "id\n3\n", "new\n4\n"]);
}

#[test]
fn records_go_to_their_partitions_and_none_is_dropped() {
    let site = &Site::component();
    let none = "__HIVE_DEFAULT_PARTITION__";
    let cases: [(&[u8], _, _); 13] = [
        (
            b"{\"n\":[NaN,-Infinity],\"c\":\"\\\"\\\\\",\"ts\":\"2030-01-05\",\"a.b\":\"NaN\"}\n",
            none,
            none,
        ),
        (
            b"\xef\xbb\xbf{\"ts\":\"2030-01-31T23:30:00-02:00\",\"a\":{\"b\":\"x\"}}\r\n",
            "2030-02-01",
            "x",
        ),
        (b"{\"ts\":\"2030-01-02 03:04:05\",\"a.b\":\"../\\u0079\"}\n", "2030-01-02", "..%2Fy"),
        (
            b"{\"ts\":1893542400,\"a\":{\"b\":12345678901234567890123}}\n",
            "2030-01-02",
            "12345678901234567890123",
        ),
        (b"{\"ts\":1893628799.9,\"a\":{\"b\":true}}\n", "2030-01-02", "true"),
        (b"{\"ts\":1893628800000,\"a\":{\"b\":null}}\n", "2030-01-03", none),
        (b"{\"ts\":1893715199999999999,\"a\":{\"b\":\"z\"},\"c\":\"\xff\"}\n", none, none),
        (b"{\"ts\":\"2030-01-04\",\"a\":7}\n", "2030-01-04", none),
        (b"{\"ts\":\"01/02/2030\",\"a\":{\"b\":\"y\"}}\n", none, "y"),
        (b"{\"ts\":1e300,\"a\":{\"b\":\"\"}}\n", none, none),
        (b"not json\n", none, none),
        (b"[1]\n", none, none),
        (b"\n", none, none),
    ];
    let flags = "--partition dt=%Y-%m-%d --partition a.b --time-field ts";
    site.sink("-", flags)
        .env("TZ", "Asia/Tokyo")
        .feed(&cases.map(|case| case.0).concat())
        .exits(0)
        .says("lacks a value")
        .says(
            "offset 0 of \"standard input\" is no JSON object (expected value at line 1 column 7)",
        );
    let mut expected = std::collections::BTreeMap::<_, Vec<u8>>::new();
    cases.iter().for_each(|(record, day, value)| {
        expected.entry(format!("out/dt={day}/a.b={value}")).or_default().extend(*record)
    });
    let directories =
        site.parts().into_iter().map(|name| name.rsplit_once('/').unwrap().0.to_owned());
    assert_eq!(
        directories.zip(site.contents()).collect::<std::collections::BTreeMap<_, _>>(),
        expected
    );

    let year = || String::from_utf8(site.command("date", &["-u", "+%Y"]).run().stdout).unwrap();
    let before = year();
    site.sink("-", "--partition year/%Y").feed(b"arrived\n").exits(0);
    let name = site.parts().pop().unwrap();
    assert!(
        [before, year()].iter().any(|year| name.starts_with(&format!("out/year/{}/", year.trim()))),
        "{name}"
    );
}

#[test]
fn the_log_can_be_json() {
    let site = &Site::component();
    let events = |log: String| {
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };
    let source = site.source("a\x1b.log", b"one\nhalf");
    let log = events(site.sink(&source, "--log json").run().exits(0).stderr);
    let names: Vec<_> = log.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(names, ["opened", "held-back", "published", "checkpoint", "stopped"]);
    assert_eq!((&log[2]["file"], &log[3]["watermark"]), (&json!(site.url(&part(1))), &json!(1)));
    std::fs::write(&source, "other\n").unwrap();
    let log = events(site.sink(&source, "--log json --quiet").run().exits(5).stderr);
    assert_eq!((log.len(), &log[0]["error"]["code"]), (1, &json!("source-gap")));
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_written() {
    let site = &Site::component();
    site.source("a.log", b"line\n");
    for (source, flags, words) in [
        ("missing.log", "", "there is nothing here"),
        ("*.missing", "", "there is nothing here"),
        (".", "", "not a regular file"),
        ("s3://bucket/key", "", "local files"),
        ("a[.log", "", "invalid range pattern"),
        ("a.log", "--ack", "for standard input"),
        ("a.log", "--partition ../%Y", "do not start with a dot"),
        ("a.log", "--partition dt=%", "dt=%"),
        ("a.log", "--partition level --header id,text", "no column \"level\""),
        ("a.log", "--partition pod={pod}", "--path-pattern"),
        ("a.log", "--partition pod=a --path-pattern (?<pod>a)", "uses one of its groups"),
        ("a.log", "--partition dt=%F --time-format %H:%M", "gives a date"),
        ("a.log", "--partition dt=%F --time-field t --time-zone Mars/Olympus", "--time-zone takes"),
        ("a.log", "--multiline (", "no regular expression"),
        ("a.log", "--encoding ebcdic", "--encoding takes"),
        ("a.log", "--csv --envelope", "not for CSV"),
        ("a.log", "--header-line 2", "needs --csv"),
        ("a.log", "--host a", "needs --envelope"),
        ("-", "--start-at end", "for files"),
        ("a.log", "--partition level --time-field ts", "needs a --partition"),
        ("a.log", "--suffix /x", "suffix"),
        ("a.log", "--name a/b", "name"),
        ("a.log", "--max-open 0", "from 1 to"),
    ] {
        site.sink(source, flags).run().exits(2).says(words);
        assert_eq!(site.names(), [""; 0], "{source} {flags}");
    }
    site.once.sink("out", &Default::default()).unwrap().0.finish(b"a program's own").unwrap();
    site.sink("a.log", "").run().exits(2).says("another program keeps this sink");
    site.cli(&["status", &site.url("out")]).run().exits(0).says("a program\\'s own");
}

/// Writes 1 MiB at a time, and counts. It ends when told to, with that count.
fn produce(mut sink: impl Write + Send + 'static) -> (Arc<AtomicUsize>, impl FnOnce() -> Vec<u8>) {
    let (sent, stop) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (counter, stopping) = (sent.clone(), stop.clone());
    let block = |number: usize| format!("{number:1023}\n").repeat(1024).into_bytes();
    let producer = std::thread::spawn(move || {
        while !stopping.load(SeqCst) && counter.load(SeqCst) < 200 {
            sink.write_all(&block(counter.load(SeqCst))).unwrap();
            counter.fetch_add(1, SeqCst);
        }
    });
    (sent.clone(), move || {
        stop.store(true, SeqCst);
        producer.join().unwrap();
        (0..sent.load(SeqCst)).flat_map(block).collect()
    })
}

/// How many MiB the producer gets rid of, before it is held back.
fn until_held_back(sent: &AtomicUsize) -> usize {
    loop {
        let before = sent.load(SeqCst);
        std::thread::sleep(Duration::from_secs(2));
        if sent.load(SeqCst) == before {
            return before;
        }
    }
}

#[test]
fn a_store_that_is_down_holds_the_producer_back() {
    let site = Site::minio();
    let mut sink =
        site.sink("-", "--ack --retry-for forever --part-size 5MiB --concurrency 2").start();
    BufReader::new(sink.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    site.proxy().set(|request| {
        if request.method == "PUT" { Action::Answer(503, "SlowDown") } else { Action::Pass }
    });
    let (sent, stop) = produce(sink.stdin.take().unwrap());
    assert!(until_held_back(&sent) <= 16);
    site.proxy().heal();
    let input = stop();
    cli::finish(sink).exits(0);
    site.assert_shipped(&input);
}

#[test]
fn a_disk_that_hangs_holds_the_producer_back() {
    let site = &Site::component();
    struct Records(onceward::sink::Sink);
    impl Write for Records {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            Ok(self.0.write(bytes).map(|()| bytes.len())?)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    impl Drop for Records {
        fn drop(&mut self) {
            self.0.roll().and_then(|()| self.0.checkpoint(b"")).unwrap();
        }
    }
    let ((once, faulty), (release, released)) = (site.faulty(), std::sync::mpsc::channel::<()>());
    let (sink, _) = once.sink("out", &Default::default()).unwrap();
    faulty.faults.set(move |_, _| released.recv().ok().and(None));
    let (sent, stop) = produce(Records(sink));
    assert!(until_held_back(&sent) <= 1);
    drop(release);
    site.assert_shipped(&stop());
}
