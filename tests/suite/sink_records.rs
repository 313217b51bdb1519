//! What a sink makes of its lines: headers, joined lines, encodings, envelopes and event time.

use crate::sink_command::append;
use crate::sink_layouts::tell;
use crate::sink_rotation::shell;
use onceward_tests::cli::{self, Run};
use onceward_tests::operator::stop;
use onceward_tests::site::Site;
use onceward_tests::wait_until;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::io::Write;

const NONE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Each record as a file of its own, the same from a file and from standard input.
#[track_caller]
fn records(input: &[u8], flags: &[&str]) -> Vec<String> {
    let [of_file, of_pipe] = ["in", "-"].map(|source| {
        let site = Site::component();
        site.source("in", input);
        site.sink(source, "--final --roll-size 1").args(flags).feed(input).exits(0);
        site.texts()
    });
    assert_eq!(of_file, of_pipe);
    of_file
}

fn by_directory(site: &Site) -> BTreeMap<String, String> {
    let mut all = BTreeMap::<_, String>::new();
    for (name, text) in site.parts().iter().zip(site.texts()) {
        *all.entry(name["out/".len()..name.rfind('/').unwrap()].into()).or_default() += &text;
    }
    all
}

#[test]
fn each_file_starts_with_the_real_header_whatever_is_above_it() {
    let aboves = [
        "",
        "\n\n",
        "Orders report\n",
        "\u{feff}Orders report\r\n\r\n",
        "Orders, by day\nGenerated 2030-01-31\n",
        "Orders report,,\n,,\n",
        "sep=,\n",
        "# exported by a tool\n# version 2\n",
        "Account,12345\nFrom,2030-01-01\nTo,2030-01-31\nBy,shop\n\n",
        "\"A title\nof two lines\"\n",
        "Report of Monday, January 2, 2027\n",
        "# exported by a tool, version two, do not edit\n",
        &"# a note\n".repeat(250),
    ];
    for separator in [",", ";", "\t"] {
        for above in aboves {
            let table = ["id,item,price\n", "1,bolt,0.5\n", "2,nut,0.25\n"]
                .map(|row| row.replace(',', separator));
            let site = Site::component();
            site.sink("-", "--csv --roll-size 1")
                .feed(format!("{above}{}", table.concat()).as_bytes())
                .exits(0);
            assert_eq!(
                site.texts(),
                [1, 2].map(|row| format!("{}{}", table[0], table[row])),
                "{above:?}"
            );
        }
    }
    for (input, first) in [
        ("Title\n\nid\n1\n2\n", "id\n1\n"),
        ("Title\n\nname,city\nAnn,Rome\nBo,Oslo\n", "name,city\nAnn,Rome\n"),
        ("a;b\n1,5;2,5\n3,5;4,5\n", "a;b\n1,5;2,5\n"),
        (",a\n0,x\n1,y\n", ",a\n0,x\n"),
        ("a,b\n1,2,3\n4,5,6\n", "a,b\n1,2,3\n"),
        ("Statement\n\nkind,sum\nDEBIT,-5,\nDEBIT,-6,\n", "kind,sum\nDEBIT,-5,\n"),
        ("# id,name\n1,x\n2,y\n", "# id,name\n1,x\n"),
        ("# name,city\nAnn,Rome\nBo,Oslo\nCy,Bern\n", "# name,city\nAnn,Rome\n"),
        ("Name, Vorname;Ort\nAnn;Bonn\nBo;Ulm\n", "Name, Vorname;Ort\nAnn;Bonn\n"),
        ("site\tdepth, m\nA\tNA\nB\t1\nC\t3\nD\t5\n", "site\tdepth, m\nA\tNA\n"),
        ("a,b,c\nx,,\n1,,y\n2,,y\n", "a,b,c\nx,,\n"),
        ("name,street\nAnn,PO Box 4\nBo,12 Main St\nCy,3 High St\n", "name,street\nAnn,PO Box 4\n"),
        ("land,2029,2030\nx,1,2\n", "land,2029,2030\nx,1,2\n"),
    ] {
        assert_eq!(records(input.as_bytes(), &["--csv"])[0], first);
    }
}

#[test]
fn a_header_that_is_in_doubt_is_refused_before_anything_is_published() {
    for input in [
        "Title\nname,city\nAnn,Rome\n",
        "Report,Orders\nid,item\n1,bolt\n",
        "Title\nid\n1\n2\n",
        "Exported,2027-01-02,10:00\nname,count,price\nbolt,1,2\nnut,3,4\n",
        "# by a tool, do not edit\nname,city\nAnn,Rome\nBo,Oslo\n",
    ] {
        let site = Site::component();
        site.source("a.csv", b"id,item\n1,bolt\n");
        site.source("b.csv", input.as_bytes());
        site.sink("*.csv", "--csv")
            .run()
            .exits(2)
            .says("b.csv")
            .says("line 2")
            .says("--header-line");
        assert_eq!(site.parts(), [""; 0]);
        assert_eq!(
            records(input.as_bytes(), &["--csv", "--header-line", "2"]).len(),
            input.lines().count() - 2
        );
    }
}

#[test]
fn rows_of_data_are_never_left_out_as_a_title() {
    for input in [
        "day,text,sum\n1,shop,5\n2,shop,6\n\nday,symbol,count,price\n1,X,5,6\n2,Y,7,8\n",
        "page,views,rate\n/a,1,2\n/b,3,4\n\nday,views\n1,5\n2,5\n3,5\n4,5\n5,5\n",
        "name,city,\nAnn,Rome,\n,,\nBo,Graz,check\nCy,Linz,\n",
        "name,city,phone\nAnn,Rome,none\n\nBo,Oslo,unknown\nCy,Bern,011\nDi,Graz,012\n",
    ] {
        let site = Site::component();
        site.sink("-", "--csv").feed(input.as_bytes()).exits(2).says("line 1");
        site.sink("-", "--csv --header-line 1").feed(input.as_bytes()).exits(0);
        assert_eq!(site.texts(), [input]);
    }
}

#[test]
fn csv_that_is_truncated_goes_on_below_its_header() {
    let truncate = "cp app.log app.log.1; : >app.log";
    tell(
        &format!(
            r"printf 'id,v\n1,a\n' >app.log; S --csv; {truncate}; echo 2,b >>app.log; S --csv; echo 3,c >>app.log; S --csv"
        ),
        "id,v 1,a id,v 2,b id,v 3,c",
    );
    let replace = r"mv app.log app.log.1; printf 'land,2030\nx,2\n' >app.log";
    tell(
        &format!(r"printf 'land,plan\nx,1\n' >app.log; S --csv; {replace}; S --csv"),
        "land,plan x,1 land,2030 x,2",
    );
}

#[test]
fn a_title_is_not_taken_for_the_header_while_the_export_is_being_written() {
    let site = Site::component();
    for part in ["Orders report\n", "\nid,item\n", "1,bolt\n", "2,nut\n"] {
        append(site.scratch("a.csv").to_str().unwrap(), part.as_bytes());
        site.sink("a.csv", "--csv").run().exits(0);
    }
    assert_eq!(site.texts(), ["id,item\n1,bolt\n", "id,item\n2,nut\n"]);
}

#[test]
fn other_encodings_become_utf_8() {
    // The second character has a newline for one of its bytes.
    let text = "größe,\u{10a}\r\n1,\"\u{1f600}\n\"\r\n";
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let little: Vec<_> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = units().flat_map(u16::to_be_bytes).collect();
    for (bytes, name) in
        [(&little[..], "utf-16"), (&big, "UTF-16"), (&big[2..], "utf-16be"), (&little, "latin1")]
    {
        assert_eq!(records(bytes, &["--csv", "--encoding", name]), [text]);
        assert_eq!(records(bytes, &["--encoding", name]).len(), 3);
    }
    assert_eq!(records(b"\x80 \xe9\n", &["--encoding", "windows-1252"]), ["€ é\n"]);

    let site = Site::component();
    for part in little.chunks(7) {
        append(site.scratch("in").to_str().unwrap(), part);
        site.sink("in", "--encoding utf-16").run().exits(0);
    }
    assert_eq!(site.texts().concat(), text);

    let site = Site::component();
    for (part, flags) in [(&b"\xff\xfea\0\n\0"[..], ""), (b"b\0\n\0", "--encoding utf-16")] {
        append(site.scratch("in").to_str().unwrap(), part);
        site.sink("in", flags).run().exits(0);
    }
    assert_eq!(site.contents()[1], b"b\n");
}

#[test]
fn a_trace_is_one_record_through_a_pause_a_restart_and_a_rotation() {
    let flags = ["--multiline", r"^\d"];
    assert_eq!(
        records(b" lost\n1 a\r\n at b\r\n\n2 c\n3 d\n e", &flags),
        [" lost\n", "1 a\r\n at b\r\n\n", "2 c\n", "3 d\n e"]
    );

    let site = &Site::component();
    let log = site.source("app.log", b"1 a\n2 b\n at c\n");
    let follow = |timeout: &str| {
        site.sink(&log, "--follow --roll-size 1 --multiline-timeout")
            .arg(timeout)
            .args(flags)
            .start()
    };
    let sink = follow("1h");
    wait_until("the first has ended", || site.parts().len() == 1);
    stop(sink);
    shell(
        site,
        "echo ' at d' >>app.log; mv app.log app.log.1; printf ' at e\\n3 f\\n g\\n' >app.log",
    );
    let sink = follow("200ms");
    wait_until("the last has timed out", || site.parts().len() == 3);
    stop(sink);
    assert_eq!(site.texts(), ["1 a\n", "2 b\n at c\n at d\n at e\n", "3 f\n g\n"]);
}

#[test]
fn a_trace_on_standard_input_waits_for_its_own_timeout() {
    let site = Site::component();
    let flags = r"--multiline ^\d --multiline-timeout 1h --unended-after 1ms --roll-size 1";
    let mut sink = site.sink("-", flags).start();
    let mut input = sink.stdin.take().unwrap();
    input.write_all(b"1 a\n2 b\n").unwrap();
    wait_until("the first has ended", || !site.parts().is_empty());
    input.write_all(b" at c\n").unwrap();
    drop(input);
    cli::finish(sink).exits(0);
    assert_eq!(site.texts(), ["1 a\n", "2 b\n at c\n"]);
}

fn cri(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("2030-01-31T10:00:00.5Z {line}\n")).collect()
}

#[test]
fn cri_lines_are_joined_within_their_stream() {
    let input = cri(&[
        "stdout P a",
        "stderr F x",
        "stdout P  b",
        "stdout F c",
        "stdout F ",
        "stderr P cut",
    ]) + "plain\n";
    assert_eq!(records(input.as_bytes(), &["--cri"]), ["a bc\n", "x\n", "\n", "cut\n", "plain\n"]);

    let site = Site::component();
    site.source("in", (cri(&["stdout P 50%"]) + "2030-01-31T10:02:00Z stderr F late\n").as_bytes());
    site.sink("in", "--cri").run().exits(0);
    assert_eq!(site.texts(), ["50%\nlate\n"]);

    let input = cri(&[
        "stderr F 1 boom",
        "stdout F 2 fine",
        "stderr P  at",
        "stderr F  b",
        "stdout F 3 fine",
        "stderr F 4 next",
    ]);
    let joined = records(input.as_bytes(), &["--cri", "--multiline", r"^\d"]);
    assert_eq!(joined, ["1 boom\n at b\n", "2 fine\n", "3 fine\n", "4 next\n"]);
}

/// The file may have got the end of that line before it went.
#[test]
fn a_partial_line_whose_file_has_gone_is_joined_to_no_other() {
    let site = &Site::component();
    site.source("app.log", cri(&["stdout P lost"]).as_bytes());
    site.sink("app.log", "--cri").run().exits(0);
    shell(site, "rm app.log");
    site.source("app.log", cri(&["stdout F next"]).as_bytes());
    site.sink("app.log", "--cri --on-gap continue").run().exits(0).says("held back");
    assert_eq!(site.texts().concat(), "lost\nnext\n");
}

#[test]
fn a_line_that_goes_on_in_a_generation_that_was_never_seen_is_joined() {
    for after_rotation in ["gzip app.log.0001", "touch -d '1 hour ago' app.log.0001"] {
        let site = &Site::component();
        site.source("app.log", cri(&["stdout F one", "stdout P tw"]).as_bytes());
        site.sink("app.log", "--cri").run().exits(0);

        shell(site, &format!("mv app.log app.log.0001; {after_rotation}"));
        site.source("app.log.0002", cri(&["stdout F o"]).as_bytes());
        site.source("app.log", cri(&["stdout F three"]).as_bytes());
        site.sink("app.log", "--cri").run().exits(0);
        assert_eq!(site.texts().concat(), "one\ntwo\nthree\n", "{after_rotation}");
    }
}

#[test]
fn an_envelope_is_json_whatever_the_bytes() {
    let site = Site::component();
    let source = site.source("a\"\n.log", b"\xef\xbb\xbfone\r\n\"\\\x1b\0\n\xff\xfe!\nlast");
    site.sink(&source, "--envelope --host gateway --final").run().exits(0);
    let found: Vec<Value> =
        site.texts().concat().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let envelope = |offset: u64, message: &str| json!({ "host": "gateway", "file": source, "offset": offset, "message": message });
    let mut expected = [
        envelope(0, "one"),
        envelope(8, "\"\\\x1b\0"),
        envelope(13, "\u{fffd}\u{fffd}!"),
        envelope(17, "last"),
    ];
    expected[2]["base64"] = "//4h".into();
    assert_eq!(found, expected);
}

#[test]
fn parts_of_the_path_become_partitions() {
    let site = Site::component();
    for name in ["a_1/x.log", "..%_2/x.log", "other/x.log"] {
        site.source(&format!("pods/p{name}"), name.as_bytes());
    }
    let flags = "--final --partition site=r/1 --partition pod={pod}{n} --path-pattern /p(?<pod>[^/]*)_(?<n>.)/";
    site.sink("pods/*/*", flags).run().exits(0).says("does not fit --path-pattern");
    let expected = [("..%252", "..%_2"), (NONE, "other"), ("a1", "a_1")];
    assert_eq!(
        by_directory(&site),
        expected
            .map(|(pod, name)| (format!("site=r%2F1/pod={pod}"), format!("{name}/x.log")))
            .into()
    );
}

#[test]
fn event_time_comes_from_a_field_a_column_or_the_line() {
    let hour_of = |input: &str, flags: &[&str]| {
        let site = Site::component();
        let ran = site
            .sink("-", "--partition %FT%H")
            .args(flags)
            .feed(format!("{input}\n").as_bytes())
            .exits(0);
        let hour = by_directory(&site).into_keys().collect::<String>();
        assert_eq!(
            hour == NONE,
            ran.stderr.contains("has a time that cannot be read"),
            "{}",
            ran.stderr
        );
        hour
    };
    for (value, hour) in [
        ("\"20300131\"", "2030-01-31T00"),
        ("20300131", "2030-01-31T00"),
        ("\"203001311030\"", "2030-01-31T09"),
        ("20300131103000", "2030-01-31T09"),
        ("\"2030-07-31 10:30:00,5\"", "2030-07-31T08"),
        ("\"2030-01-31T10:30:00Z\"", "2030-01-31T10"),
        ("1896085800", "2030-01-31T10"),
        ("1901010100", "2030-03-29T10"),
        ("2026013110", "2026-01-31T09"),
        ("\"2030-01-31 10:30:00 -0500\"", "2030-01-31T15"),
        ("\"31012030\"", NONE),
        ("\"300131\"", NONE),
        ("\"31/Jan/2030:10:00:00 +0000\"", NONE),
    ] {
        assert_eq!(
            hour_of(
                &format!("{{\"t\":{value}}}"),
                &["--time-field", "t", "--time-zone", "Europe/Berlin"]
            ),
            hour,
            "{value}"
        );
    }
    for (line, format, hour) in [
        ("10.0.0.1 - - [31/Jan/2030:23:30:00 -0100] GET", "%d/%b/%Y:%H:%M:%S %z", "2030-02-01T00"),
        ("INFO 2030-01-31 10:30:00,123 up", "iso8601", "2030-01-31T08"),
        ("at=1896085800 up", "at=%s", "2030-01-31T10"),
        ("2030-01-31 22:30:00.123 -05:00 [INF] up", "iso8601", "2030-02-01T03"),
        ("2030-01-31 10:30:00 GMT+03:00 up", "iso8601", "2030-01-31T07"),
        ("2030-01-31 10:30:00 -03 up", "iso8601", "2030-01-31T13"),
        ("2030-01-31 10:30:00 UTC up", "iso8601", "2030-01-31T10"),
        ("2030-01-31 10:30:00 -1234 is the balance", "iso8601", "2030-01-31T08"),
        ("I20300131 10:30:00.123456 up", "%Y%m%d %H:%M:%S", "2030-01-31T08"),
        ("no time", "iso8601", NONE),
    ] {
        assert_eq!(hour_of(line, &["--time-format", format, "--time-zone", "+02:00"]), hour);
    }
    assert!(
        hour_of("Feb  3 04:05:06 host up", &["--time-format", "%b %e %T"]).ends_with("-02-03T04")
    );
    let seconds = ["--time-field", "t", "--time-format", "%s"];
    for input in [r#"{"t":20300131}"#, r#"{"t":"20300131"}"#] {
        assert_eq!(hour_of(input, &seconds), "1970-08-23T22");
    }
    assert_eq!(hour_of("id,day\n1,47514", &["--csv", "--time-field", "day"]), NONE);
    let column = ["--csv", "--time-field", "day", "--time-format", "%d.%m.%Y %H:%M"];
    assert_eq!(hour_of("id;\"Day\"\n1;\"31.01.2030 10:30\"", &column), "2030-01-31T10");
    assert_eq!(hour_of("2030-01-31T10:30:00Z stdout F up", &["--cri"]), "2030-01-31T10");
}
