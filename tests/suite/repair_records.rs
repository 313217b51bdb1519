//! A file that is shipped again has the records that the sink would have published.

use crate::sink_command::append;
use onceward_tests::cli::Run;
use onceward_tests::operator::follow_for;
use onceward_tests::parts::lines;
use onceward_tests::site::Site;
use std::collections::BTreeMap;

const SOURCES: &str = "logs/*.log";

/// Each partition's lines, sorted, since a repair puts those of one source together.
fn records(site: &Site) -> BTreeMap<String, Vec<Vec<u8>>> {
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for name in site.parts() {
        let stored = site.read(&name).unwrap();
        let bytes = match name.rsplit('.').next().unwrap() {
            "gz" => site.unpack("gzip", &stored),
            "zst" => site.unpack("zstd", &stored),
            _ => stored,
        };
        let lines = partitions.entry(name.rsplit_once('/').unwrap().0.into()).or_default();
        lines.extend(bytes.split_inclusive(|byte| *byte == b'\n').map(Vec::from));
        lines.sort();
    }
    partitions
}

/// Damages every open file, repairs them, and compares with what the undamaged ones give.
#[track_caller]
fn assert_same_after_repair(site: &Site, flags: &str, before_repair: impl FnOnce()) {
    site.paste("cp -a store/out undamaged").exits(0);
    site.sink(SOURCES, flags).run().exits(0);
    let expected = records(site);
    assert!(!expected.is_empty());
    site.paste("rm -r store/out && mv undamaged store/out").exits(0);

    site.staged().iter().for_each(|name| site.flip(name));
    before_repair();
    site.cli(&["repair", &site.url("out"), "--yes"]).run().exits(0).says("again, from offsets");
    site.sink(SOURCES, flags).run().exits(0);
    assert!(records(site) == expected, "{flags}: {:?}", site.texts());
}

fn events(numbers: std::ops::Range<u64>) -> Vec<u8> {
    let event = |id| {
        format!(
            "{{\"id\":{id},\"level\":\"l{}\",\"ts\":{}}}\n",
            id % 3,
            1_893_456_000 + id % 2 * 86_400
        )
    };
    numbers.map(event).collect::<String>().into()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn in_every_format() {
    let cri = "2030-01-01T00:00:00Z stdout P one \n2030-01-01T00:00:00Z stderr F other\n\
               2030-01-02T00:00:00Z stdout F line\n2030-01-02T00:00:01Z stdout F next day\n";
    let hole = [&b"before\n"[..], &[0; 9000], b"after\nsome\0\0\0\0\0NULs\n"].concat();
    let cases: [(&str, [Vec<u8>; 2], u64); 10] = [
        ("--compress gzip", [lines(0..60_000), lines(0..9)], 60_009),
        (
            "--compress zstd --partition level --partition %Y/%m",
            [events(0..50), events(50..70)],
            70,
        ),
        (
            "--partition dt=%Y-%m-%d --time-field ts --partition level",
            [events(0..50), events(50..70)],
            70,
        ),
        (
            "--partition log={name} --path-pattern /(?<name>.)\\.log --envelope",
            [lines(0..5), b"\xff\r\n".into()],
            6,
        ),
        (
            "--csv --partition kind",
            [
                b"\xef\xbb\xbfid;kind\r\n1;a\r\n2;\"b\r\nc\"\r\n".into(),
                b"\xef\xbb\xbfid;kind\r\n3;a\r\n".into(),
            ],
            3,
        ),
        ("--header id,kind --compress gzip", [b"1,a\n".into(), b"2,b\n".into()], 2),
        (
            "--encoding utf-16le --csv",
            [utf16("\u{feff}Report\n\nid,name\n1,Jürgen\n"), utf16("id,name\n2,Zoë\n")],
            2,
        ),
        (
            "--multiline ^at --multiline-timeout 50ms --envelope",
            [b"at 1\n trace\nat 2\n".into(), b"at 3\n more\n".into()],
            3,
        ),
        ("--cri --envelope --partition dt=%Y-%m-%d", [cri.into(), cri.into()], 6),
        ("", [hole, lines(0..2)], 5),
    ];
    std::thread::scope(|scope| {
        for (flags, [first, second], count) in cases {
            scope.spawn(move || {
                let site = Site::component();
                site.source("logs/a.log", &first);
                site.source("logs/b.log", &second);
                follow_for(&site, site.sink(SOURCES, flags), count);
                assert_same_after_repair(&site, flags, || ());
            });
        }
    });
}

#[test]
fn wherever_rotation_has_taken_them() {
    for rotation in [
        "mv a.log a.log.1 && : >a.log",
        "cp a.log a.log.1 && : >a.log",
        "mv a.log a.log.1 && gzip a.log.1 && : >a.log",
    ] {
        let site = Site::component();
        let source = site.source("logs/a.log", &lines(0..3000));
        follow_for(&site, site.sink(SOURCES, ""), 3000);
        append(&source, &lines(3000..3100));
        assert_same_after_repair(&site, "", || {
            drop(site.paste(&format!("cd logs && {rotation}")).exits(0))
        });
        site.assert_shipped(&lines(0..3100));
    }
}

#[test]
fn a_record_that_goes_on_in_the_next_generation_is_whole() {
    let site = Site::component();
    let flags = "--cri";
    site.source(
        "logs/a.log",
        b"2030-01-01T00:00:00Z stdout F first\n2030-01-01T00:00:00Z stdout P in \n",
    );
    follow_for(&site, site.sink(SOURCES, flags), 1);
    site.paste("mv logs/a.log logs/a.log.1").exits(0);
    site.source(
        "logs/a.log",
        b"2030-01-01T00:00:00Z stdout F two\n2030-01-01T00:00:00Z stdout F last\n",
    );
    follow_for(&site, site.sink(SOURCES, flags), 2);
    assert_same_after_repair(&site, flags, || ());
    site.assert_shipped(b"first\nin two\nlast\n");
}

#[test]
fn a_run_with_other_flags_starts_new_files() {
    let site = Site::component();
    let source = site.source("logs/a.log", b"plain\n");
    follow_for(&site, site.sink(SOURCES, ""), 1);
    append(&source, b"wrapped\n");
    follow_for(&site, site.sink(SOURCES, "--envelope --host here"), 1);
    assert_eq!(site.texts(), ["plain\n"]);
    assert_same_after_repair(&site, "--envelope --host here", || ());
}
