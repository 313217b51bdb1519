//! Following files by their content: faults that belong to one file, holes, and the size of the ledger.

use crate::sink_command::{append, durable, status};
use crate::sink_layouts::tell;
use crate::sink_rotation::shell;
use onceward_core::sink::{LedgerItem, SourceRange, read_ledger};
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::stop;
use onceward_tests::parts::lines;
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use rustix::process::Signal;
use std::io::{BufRead, BufReader};
use std::process::Child;

fn follow(site: &Site, source: &str, flags: &str) -> Child {
    site.sink(source, &format!("--follow --checkpoint-every 20ms --roll-idle 20ms {flags}")).start()
}

fn shipped(site: &Site) -> String {
    site.texts().concat().replace('\n', " ").trim().into()
}

/// Runs each script once the last word of the one before is published.
fn while_following(source: &str, flags: &str, steps: &[(&str, &str)]) -> (String, cli::Ran) {
    let (site, mut sink) = (&Site::component(), None);
    for (script, word) in steps {
        shell(site, script);
        let sink = sink.get_or_insert_with(|| follow(site, source, flags));
        wait_until(word, || shipped(site).contains(word) || sink.try_wait().unwrap().is_some());
    }
    let ran = stop(sink.unwrap());
    site.sink(source, flags).run().exits(0);
    (shipped(site), ran)
}

#[test]
fn the_naming_of_generations_is_learned() {
    for [first, second] in [
        ["app-1.log", "app-2.log"],
        ["app1.log", "app2.log"],
        ["@4000000070abcdef.s", "@4000000070abd0aa.s"],
        ["Jan-31.old", "Feb-01.old"],
    ] {
        let rotate = format!(
            "mv app.log {first}; sleep .02; echo c >{second}; gzip ./{first}; echo d >app.log"
        );
        tell(&format!("echo a >app.log; S; echo b >>app.log; {rotate}; S"), "a b c d");
    }
    tell("echo a >app.log; S; mv app.log app.log.10; echo b >app.log; S", "a b");
    tell(
        "echo old >app-1.log; sleep .05; echo a >app.log; S; mv app.log app-2.log; echo b >app.log; S",
        "a b",
    );
    tell(
        "echo a >w1.log; run w1.log; mv w1.log w1.log.1; echo no >w2.log.1; echo b >w1.log; run w1.log",
        "a b",
    );
}

/// Rotates `app.log` to each ending in turn. The files hold 1, 2, 3 and so on.
fn rotations(endings: &str) -> String {
    format!(
        "for x in {endings}; do mv app.log app.log.$x; sleep .02; n=$((n+1)); echo $n >app.log; done"
    )
}

#[test]
fn numbers_that_wrap_or_are_dates_give_no_gap_and_no_wrong_order() {
    let start = "n=1; echo 1 >app.log; S";
    for endings in ["0130 0131 0201", "22 23 00", "01-AM 01-PM 02-AM", "19122026 20122026 20012027"]
    {
        tell(&format!("{start}; {}; S", rotations(endings)), "1 2 3 4");
    }
    tell(
        &format!("{start}; {}; S; {}; S", rotations("0 1 2"), rotations("3 4 0 1")),
        "1 2 3 4 5 6 7 8",
    );
    tell(&format!("{start}; {}; S; {}; S", rotations("05 06"), rotations("07 00")), "1 2 3 4 5");
    let lose = "mv w01 w01.14; echo b >w01.1; echo c >w01";
    tell(&format!("echo a >w01; run w01; {lose}; run w01"), "5 a");
    tell("echo a >spool/gc.log.0; G; rm spool/*; echo b >spool/gc.log.0; G", "a b");
}

#[test]
fn a_mirror_may_get_a_generation_before_the_next_live_file() {
    let start = r"echo a >app.log; S; sleep .02; printf 'a\nb\n' >app-20300131.log";
    let next = "echo c >.new; mv .new app.log; S";
    tell(&format!("{start}; S; S; {next}"), "a b c");
    tell(&format!("{start}; {next}"), "a b c");
}

#[test]
fn what_is_in_doubt_is_named() {
    for (script, words) in [
        (r"mv log log~; printf 'a\nb\n' >log", "repeats lines that are shipped"),
        (r"sleep .02; printf 'a\nb\n' | gzip >log.1.gz", "repeats lines that are shipped"),
        ("mv log log.old; echo b >log.bak; echo c >log", "log.bak\" may be a generation"),
    ] {
        let site = &Site::component();
        site.source("log", b"a\n");
        site.sink("log", "").run().exits(0);
        shell(site, script);
        site.sink("log", "").run().exits(0).says(words);
    }
}

#[test]
fn a_file_that_goes_after_a_follower_has_ended_gets_a_warning() {
    let site = &Site::component();
    site.source("d/a", b"a\n");
    let sink = follow(site, "d/*", "");
    wait_until("it has shipped", || durable(site) == 2);
    cli::kill(sink);
    shell(site, "echo lost >>d/a; rm d/a; echo b >d/b");
    site.sink("d/*", "").run().exits(0).says("removed while the sink was down");
    shell(site, "rm d/b");
    assert!(!site.sink("d/*", "").run().exits(0).stderr.contains("was down"));
}

#[test]
fn a_wider_glob_ships_what_was_left_out() {
    tell("echo a >app.log.1; echo b >app.log; S; run 'app.log*'; run 'app.log*'; S", "b a");
}

#[test]
fn a_generation_that_cannot_be_read_is_named_and_owed() {
    let site = &Site::component();
    std::fs::copy(site.binary(), site.scratch("onceward")).unwrap();
    let arguments = "--reuid 65534 --regid 65534 --clear-groups ./onceward sink log store/out";
    let after = |script| {
        shell(site, script);
        site.command("setpriv", &Vec::from_iter(arguments.split(' '))).run()
    };
    after("chmod 777 . store; echo a >log").exits(0);
    let ran = after("echo b >>log; mv log log.1; chmod 600 log.1; echo c >log");
    ran.exits(4).says("cannot be read");
    after("rm log.1").exits(5).says("log.1");
}

#[test]
fn generations_are_found_in_other_directories_and_behind_links() {
    let rotate = "echo b >>app.log; gzip <app.log >spool/app.log.2.gz; echo c >spool/app.log.1; rm app.log; echo d >app.log";
    tell(&format!("echo a >app.log; S; {rotate}; S; S --rotated 'spool/*'"), "5 a b c d");
    let links = "mkdir pods; echo a >spool/x.log; ln -s ../spool/x.log pods/0.log; ln -s pods/0.log app.log";
    tell(
        &format!(
            "{links}; S; echo b >>app.log; mv spool/x.log spool/x.log.1; echo c >spool/x.log; S"
        ),
        "a b c",
    );
}

#[test]
fn a_copy_and_a_repeat_differ() {
    tell("echo a >app.log; S; cp app.log app.log.1; sleep .1; echo a >app.log; S; S", "a a");
    tell(
        "echo a >spool/w1; G; echo a >spool/w2; G; rm spool/w1 spool/w2; echo a >spool/w3; G",
        "a a a",
    );
    tell(
        "echo a >app.log; S; mv app.log app.log.1; echo b >app.log; S; mv app.log.1 spool; S; gzip <spool/app.log.1 >app.log.2.gz; S",
        "a b",
    );
}

#[test]
fn an_export_that_differs_only_in_its_middle_is_new() {
    for replace in ["cp next export", "mv next export"] {
        let site = &Site::component();
        let first = String::from_utf8(lines(0..2000)).unwrap();
        for text in [&first, &first, &first.replace("line 1000", "LINE 1000")] {
            site.source("next", text.as_bytes());
            shell(site, replace);
            site.sink("export", "--final").run().exits(0);
        }
        assert_eq!(site.texts().len(), 2);
        assert!(site.texts()[1].contains("LINE 1000") && site.texts()[1].len() == first.len());
    }
}

#[test]
fn a_fault_in_one_file_stops_no_other() {
    let start = "echo a >spool/a; echo b >spool/b; G; : >spool/a; echo c >>spool/b";
    tell(&format!("{start}; G; G --on-gap continue; echo d >spool/a; G"), "5 a b c d");
    tell("ln -s loop spool/loop; echo a >spool/z; G", "a");
    tell("head -c 17000000 /dev/zero | tr '\\0' x >spool/a; echo b >spool/b; G", "2 b");
    tell("echo a >spool/a; printf 'b\\nKilled' >spool/b; G; rm spool/b; G; G", "a b Killed");

    let site = &Site::component();
    for script in ["echo a >log", "echo b >log"] {
        shell(site, script);
        site.sink("log", "--on-gap continue").run().exits(0);
    }
    assert_eq!(status(site)["source"]["gaps"], 1);
}

#[test]
fn a_format_that_cannot_be_read_is_never_shipped_as_lines() {
    for (ending, start) in
        [("br", r"\013"), ("lzma", r"]\0\0\200"), ("lzo", r"\211LZO"), ("7z", r"7z\274\257")]
    {
        let site = &Site::component();
        shell(
            site,
            &format!(
                "echo a >a.log; printf '{start}packed\\n' >b.log.{ending}; touch -d -1min b.*"
            ),
        );
        site.sink("*.log*", "").run().exits(5).says("decompress it");
        assert_eq!(shipped(site), "a");
    }
}

#[test]
#[ignore = "it makes 10,100 files"]
fn files_that_go_at_once_are_remembered_past_the_bound() {
    let site = &Site::component();
    shell(site, "mkdir d; seq 10100 | split -l 1 -a 3 - d/");
    site.sink("d/*", "").run().exits(0);
    for script in ["mv d away", "true", "mv away d"] {
        shell(site, script);
        site.sink("d/*", "").run().exits(0).says("shipped 0 records");
    }
}

#[test]
fn what_cannot_be_read_is_named_once_and_tried_again() {
    let site = &Site::component();
    std::fs::copy(site.binary(), site.scratch("onceward")).unwrap();
    shell(
        site,
        "chmod 777 . store; mkdir -p d/a d/b; mkdir -m 700 d/c; echo a >d/a/x; echo b >d/b/x; echo c >d/c/x; chmod 600 d/b/x",
    );
    let arguments = "--reuid 65534 --regid 65534 --clear-groups ./onceward sink d/*/x store/out --follow --roll-idle 20ms --mode 644";
    let sink = site.command("setpriv", &Vec::from_iter(arguments.split(' '))).start();
    wait_until("the one that can be read is shipped", || shipped(site) == "a");
    shell(site, "chmod 644 d/b/x; chmod 755 d/c");
    wait_until("all are", || shipped(site).len() == 5);
    assert_eq!(stop(sink).stderr.matches("cannot be read").count(), 2);
}

#[test]
fn a_running_sink_goes_on_after_a_truncation_and_finds_a_late_copy() {
    let steps = [
        ("echo a >log", "a"),
        ("echo bb >log", "bb"),
        ("printf 'bb\\nlate\\n' >.kept; echo c >.new; mv .new log", "c"),
        ("cp .kept log.1", "late"),
    ];
    let (shipped, ran) = while_following("log", "", &steps);
    assert_eq!(shipped, "a bb c late");
    ran.says("truncated or replaced");
}

#[test]
fn rsync_may_mirror_a_rotating_log() {
    // By default it passes over a file of the same size and second.
    let mirror = "sleep .02; rsync -a --checksum from/ to/";
    let steps = [
        (&*format!("mkdir from; echo a >from/app.log; {mirror}"), "a"),
        (&format!("echo b >>from/app.log; {mirror}"), "b"),
        (
            &format!(
                "cd from; echo c >>app.log; mv app.log app.log.1; echo d >app.log; cd ..; {mirror}"
            ),
            "d",
        ),
        (
            &format!(
                "cd from; mv app.log.1 app.log.2; mv app.log app.log.1; echo e >app.log; cd ..; {mirror}"
            ),
            "e",
        ),
    ];
    let mut words: Vec<_> =
        while_following("to/app.log", "", &steps).0.split(' ').map(String::from).collect();
    words.sort();
    assert_eq!(words, ["a", "b", "c", "d", "e"]);
}

#[test]
fn nuls_are_no_data() {
    let fill = |offset: u8, text: &str| {
        format!("printf '{text}' | dd of=log bs=1 seek={offset} conv=notrunc status=none")
    };
    let mapped = [
        (&*format!("truncate -s 32M log; {}", fill(0, "a\\nha")), "a"),
        (&fill(4, "lf\\n"), "half"),
        ("truncate -s 7 log; mv log log.1; echo b >log", "b"),
    ];
    assert_eq!(while_following("log", "", &mapped).0, "a half b");

    let late = format!("{}; sleep .5; {}", fill(9, "c\\n"), fill(2, "filled\\n"));
    assert_eq!(while_following("log", "", &[("echo a >log", "a"), (&late, "c")]).0, "a filled c");

    let (shipped, ran) = while_following(
        "log",
        "",
        &[("truncate -s 20M log; printf 'a\\0\\0\\0\\0b\\n' >>log", "b")],
    );
    assert_eq!(shipped, "a\0\0\0\0b");
    ran.says("20.00 MiB (20971520 bytes) at offset 0");
}

#[test]
fn a_sink_may_exclude_files_start_at_their_end_and_stop_waiting_for_a_newline() {
    let files = "mkdir spool/old; echo a >spool/a; echo no >spool/b.tmp; echo no >spool/old/c";
    tell(&format!("{files}; run 'spool/**/*' --exclude '*.tmp' --exclude spool/old"), "a");
    tell(&format!("{files}; run 'spool/**/*' --exclude b.tmp --exclude old/"), "a");
    tell("echo a >spool/a; G --exclude spool", "a");
    let rotate = "echo b >>spool/a.log; mv spool/a.log spool/a.log.1; gzip spool/a.log.1; echo c >spool/a.log";
    tell(
        &format!("echo a >spool/a.log; G --exclude '*.gz'; {rotate}; G --exclude '*.gz'"),
        "a b c",
    );
    let unseen =
        format!("{rotate}; mv spool/a.log.1.gz spool/a.log.2.gz; echo x | gzip >spool/a.log.1.gz");
    tell(
        &format!("echo a >spool/a.log; G --exclude '*.gz'; {unseen}; G --exclude '*.gz'"),
        "a b x c",
    );
    tell("echo a >spool/a; G --exclude '*'", "2");
    let old = "printf 'old\\nha' >spool/a.log; echo old | gzip >spool/a.log.1.gz";
    tell(
        &format!(
            "{old}; G --start-at end; echo lf >>spool/a.log; echo new >spool/b; G --start-at end"
        ),
        "half new",
    );
    let (shipped, ran) =
        while_following("log", "--unended-after 100ms", &[("printf 'a\\nprompt' >log", "prompt")]);
    assert_eq!(shipped, "a prompt");
    ran.says("ends with no newline");
}

#[test]
fn no_glob_takes_exponential_time() {
    let deep = "a/".repeat(25);
    tell(
        &format!(
            "mkdir -p spool/{deep}; echo a >spool/{deep}x; run 'spool/{}x'",
            "**/a/".repeat(12)
        ),
        "a",
    );
    tell(
        &format!(
            "echo a >spool/{0}; echo b >spool/{0}b; run 'spool/{1}b'",
            "a".repeat(100),
            "*a".repeat(20)
        ),
        "b",
    );
}

#[test]
fn a_backlog_does_not_starve_another_file() {
    let site = &Site::component();
    shell(
        site,
        "yes a-line-of-a-large-backlog | head -n 1000000 | tee a.log | gzip >b.log; echo last >c.log",
    );
    let sink = site.sink("*.log", "--follow --checkpoint-every 1h --roll-size 12MiB").start();
    wait_until("a file has rolled", || site.staged().len() > 1);
    stop(sink);
    assert!(site.texts()[0].contains("last\n"));
}

#[test]
fn deleted_files_are_read_to_their_end_and_let_go() {
    let site = &Site::component();
    shell(site, "mkdir d; seq 300 | split -l 1 -d -a 3 - d/");
    let sink = follow(site, "d/*", "");
    wait_until("all are shipped", || shipped(site).ends_with("300"));
    cli::signal(&sink, Signal::STOP);
    shell(site, "echo x >>d/000; echo y >>d/299; echo z >d/unseen; rm d/*");
    cli::signal(&sink, Signal::CONT);
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", sink.id())).unwrap().count();
    wait_until("they are closed", || descriptors() < 100);
    stop(sink).says("unseen\" came and went");
    assert!(shipped(site).ends_with("300 x y"));
}

#[test]
fn files_that_come_and_go_in_an_outage_are_held_open() {
    let site = &Site::minio();
    site.source("d/a", b"a\n");
    let mut sink = follow(site, "d/*", "--retry-for forever");
    wait_until("it has shipped", || durable(site) == 2);
    site.proxy().set(|_| Action::Reset);
    let mut log = BufReader::new(sink.stderr.as_mut().unwrap()).lines();
    site.source("d/b", b"b\n");
    append(&site.source("d/c", b""), b"c\n");
    shell(site, "sleep 4; echo d >d/d");
    assert!(log.any(|line| line.unwrap().contains("d/d\" has come or gone")));
    shell(site, "rm d/*");
    site.proxy().heal();
    wait_until("they are shipped", || shipped(site) == "a b c d");
    stop(sink);
}

#[test]
fn a_source_is_synced_before_a_checkpoint_covers_it() {
    let site = &Site::component();
    site.source("app.log", b"a\n");
    let mut strace =
        site.command("strace", &["-f", "-y", "-o", "trace", "-e", "trace=fdatasync,fsync"]);
    strace.arg(site.binary()).args(["sink", "app.log", "store/out"]).run().exits(0);
    let trace = std::fs::read_to_string(site.scratch("trace")).unwrap();
    assert!(trace.find("app.log>").unwrap() < trace.find(".segment>").unwrap(), "{trace}");
}

#[test]
fn a_checkpoint_writes_what_has_changed_and_records_the_ranges_of_its_files() {
    let site = &Site::component();
    let directory = vec!["d".repeat(200); 5].join("/");
    shell(site, &format!("mkdir -p {directory}; seq 1000 | split -l 1 -a 3 - {directory}/"));
    let sink = site.sink(&format!("{directory}/*"), "--follow --checkpoint-every 20ms").start();
    wait_until("all are durable", || durable(site) == 3893);
    let written = || {
        let counters = std::fs::read_to_string(format!("/proc/{}/io", sink.id())).unwrap();
        counters.split_once("wchar: ").unwrap().1.lines().next().unwrap().parse::<u64>().unwrap()
    };
    let before = written();
    for count in 1..=8 {
        append(site.scratch(&format!("{directory}/aaa")).to_str().unwrap(), b"x\n");
        wait_until("the line is durable", || durable(site) == 3893 + 2 * count);
    }
    assert!(written() - before < 8 * 10_000, "{}", written() - before);
    stop(sink);

    let ranges = || {
        let items = read_ledger(&**site.once.store(), "out/.onceward-sink").unwrap();
        Vec::from_iter(items.into_iter().filter(|item| matches!(item, LedgerItem::Range(_))))
    };
    let LedgerItem::Range(SourceRange { file, source, offsets, bytes, .. }) = ranges().remove(0)
    else {
        unreachable!()
    };
    assert_eq!((ranges().len(), file, source, offsets, bytes), (1000, 1, 1, 0..18, 18));
    site.sink(&format!("{directory}/*"), "").run().exits(0);
    assert_eq!(ranges(), []);
}

#[test]
#[ignore = "it makes 100,001 files"]
fn the_limit_is_past_100_000_files_and_its_advice_repeats_no_line() {
    let site = &Site::component();
    let directory = vec!["d".repeat(200); 5].join("/");
    shell(
        site,
        &format!(
            "mkdir -p {directory}; seq 100001 | split -l 1 -a 4 - {directory}/{}",
            "n".repeat(200)
        ),
    );
    let ship = |flags| site.sink(&format!("{directory}/*"), flags).run();
    ship("").exits(2).says("too many files").says("--exclude");
    ship("--exclude *aaaa").exits(0).says("100000 records");
    ship("--exclude *aaab").exits(0).says("shipped 1 records");
}
