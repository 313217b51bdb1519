//! Stories of what people do to their logs. In each, `S` runs the sink on `app.log` and `G` on `spool/*`.

use onceward_tests::cli::Run;
use onceward_tests::site::Site;

/// The shipped lines with spaces between them, and each run's exit code unless it is 0.
#[track_caller]
pub fn tell(story: &str, shipped: &str) {
    let site = Site::component();
    let script = format!(
        "run() {{ \"$0\" sink \"$@\" store/out || printf '%s ' $?; }}
         S() {{ run app.log \"$@\"; }}; G() {{ run 'spool/*' \"$@\"; }}; mkdir spool
         R() {{ printf '%s {{\\n%s\\n}}\\n' \"$PWD/app.log\" \"$(printf '%s\\n' \"$@\")\" >conf; /usr/sbin/logrotate -fs rotated conf; }}
         {story}"
    );
    let ran = site.command("sh", &["-ec", &script, site.binary().to_str().unwrap()]).run().exits(0);
    let (codes, lines) =
        (String::from_utf8(ran.stdout).unwrap(), site.texts().concat().replace('\n', " "));
    assert_eq!(format!("{codes}{lines}").trim(), shipped, "{story}\n{}", ran.stderr);
}

#[test]
fn generations_lost_behind_an_empty_file_are_a_gap() {
    // With `create`, the empty file is known by its inode, so what it got before the hole is shipped.
    for (style, before_hole) in
        [("copytruncate compress", "5 a"), ("create", "5 a b"), ("nocreate", "5 a")]
    {
        let start = format!("echo a >app.log; S; R 'rotate 9' {style}; S");
        let rotate =
            |kept| format!("for x in b c d; do echo $x >>app.log; R 'rotate {kept}' {style}; done");
        tell(&format!("{start}; {}; S", rotate(2)), "5 a");
        tell(&format!("{start}; {}; rm app.log.2*; S", rotate(9)), before_hole);
        tell(&format!("{start}; {}; S", rotate(9)), "a b c d");
    }
}

#[test]
fn a_generation_is_read_by_its_first_bytes_and_is_a_gap_if_they_cannot_be() {
    let between = |unseen: &str| {
        format!(
            "echo a >app.log; S; mv app.log app.log-20300101; {unseen} >app.log-20300102.xz; echo c >app.log; S"
        )
    };
    for tool in ["cat", "gzip", "xz", "bzip2"] {
        tell(&between(&format!("echo b | {tool}")), "a b c");
    }
    tell(&between("printf 'PK\\003\\004 is zip'"), "5 a");
    tell(&between("seq 900 | xz | head -c 20"), "5 a");
    tell(
        "echo a >app.log; S; mv app.log app.log.1; echo b >app.log; S; rm app.log.1; echo other | xz >app.log.2.xz; S",
        "a b other",
    );
}

#[test]
fn two_forms_of_a_name_are_one_generation_only_if_the_newer_repeats_the_older() {
    let spooled = |files: &str| format!("cd spool; {files}; cd ..; G --final");
    tell(&spooled("echo a >x.log; sleep 0.02; gzip -k x.log"), "a");
    tell(&spooled("echo a | gzip >x.log.gz; sleep 0.02; gunzip -k x.log.gz"), "a");
    tell(&spooled("gzip </dev/null >x.log.gz; sleep 0.02; echo a >x.log"), "a");
    let header = "h".repeat(2000);
    let alike = format!("echo {header}b | gzip >x.log.gz; sleep 0.02; echo {header}a >x.log");
    tell(&spooled(&alike), &format!("{header}a {header}b"));
}

#[test]
fn short_windows_of_generations_are_no_gap() {
    tell(
        "echo a >app.log; S; R 'rotate 1' create; S; echo b >>app.log; R 'rotate 1' create; S",
        "a b",
    );
    let shift =
        "rm app.log.1; mv app.log.2 app.log.1; mv app.log.3 app.log.2; mv app.log app.log.3";
    tell(
        &format!(
            "for n in 1 2 3; do echo old$n >app.log.$n; done; echo a >app.log; S; {shift}; echo b >app.log; S"
        ),
        "a b",
    );
}

#[test]
fn a_compressed_source_may_grow() {
    tell("echo a | gzip >spool/e.gz; G; echo b | gzip >>spool/e.gz; G; G", "a b");
}

#[test]
fn a_link_and_its_target_are_one_file() {
    let next = "echo c >>app.log; echo d >app.log.20300102; ln -sf app.log.20300102 app.log";
    tell(
        &format!(
            "echo a >app.log.20300101; ln -s app.log.20300101 app.log; S; echo b >>app.log; S; {next}; S"
        ),
        "a b c d",
    );
    tell("echo a >spool/real; ln -s real spool/link; G; echo b >>spool/link; G", "a b");
    let rotate =
        "echo b >>app.log; mv spool/0.log spool/0.log.20300101-101010; echo c >spool/0.log";
    tell(&format!("echo a >spool/0.log; ln -s spool/0.log app.log; S; {rotate}; S"), "a b c");
}

#[test]
fn copies_are_not_shipped_again() {
    tell("echo a >app.log; S; gzip -c app.log >app.log-20300101.gz; S", "a");
    tell(
        "seq 9000 >big; echo a >app.log; S; cat app.log big | gzip | head -c 30 >app.log.1.gz; S",
        "a",
    );
    tell(
        "echo a >app.log; S; cp app.log app.log.20300101; sleep .1; echo b >>app.log; mv app.log app.log.1; echo c >app.log; S",
        "a b c",
    );
    tell("echo a >spool/x; G; gzip -k spool/x; G; rm spool/x; G; gunzip spool/x.gz; G", "a");
}

#[test]
fn an_emptied_spool_forgets_its_files() {
    tell(
        "echo a >spool/x; G --final; rm spool/x; G; printf 'a\\nb\\n' >spool/x; G; rm spool/x; G; echo c >spool/x; G",
        "a a b c",
    );
}

#[test]
fn files_that_only_look_like_generations_are_files_of_their_own() {
    tell("printf 'a\\nb\\n' >spool/o.txt; G; echo a >spool/o-20300101.txt; G", "a b a");
    tell("echo a >spool/w.log; printf hal >spool/w.1.log; G; echo f >>spool/w.1.log; G", "a half");
    let rotate = "mv spool/w.1.log spool/w.2.log || true; mv spool/w.log spool/w.1.log";
    tell(
        &format!(
            "echo a >spool/w.log; G; for x in b c d e; do {rotate}; echo $x >spool/w.log; G; done"
        ),
        "a b c d e",
    );
}

#[test]
fn dates_that_do_not_start_with_the_year_go_by_their_times() {
    tell(
        "echo a >app.log; S; mv app.log app-12-30-2030.log; echo b >app-12-31-2030.log; sleep .1; echo c >app-01-01-2031.log; S",
        "a b c",
    );
}

#[test]
fn a_header_that_never_ends_takes_no_record_with_it() {
    tell("printf 'id\\r1\\r2\\r' >app.log; S --csv --final", "2");
    tell("printf '\"id\\n1\\n' | run - --csv", "2");
    tell(
        "printf i | run - --csv --resume-at 0 --final; printf 'id\\n1\\n' | run - --csv --resume-at 0",
        "id 1",
    );
    tell("printf i >app.log; S --csv --final; printf 'd\\n1\\n' >>app.log; S --csv", "id 1");
}

#[test]
fn a_producer_that_can_resend_gets_to_finish_its_line() {
    tell(
        "printf 'id\\n1\\nha' | run - --csv --resume-at 0; printf 'half' | run - --csv --resume-at 5 --final",
        "id 1 id half",
    );
}

#[test]
fn a_partitioned_sink_notices_that_its_state_is_missing() {
    tell("echo a >app.log; S --partition a/%Y/%m --state kept; S --partition b/%Y", "6 a");
}

#[test]
fn a_glob_that_matches_the_generations_too_ships_each_once_and_in_order() {
    let start = "echo a >spool/app.log; G; echo b >>spool/app.log";
    tell(
        &format!("{start}; cp spool/app.log spool/app.1.log; G; echo c >spool/app.log; G"),
        // No truncation has followed the copy, so it is new data.
        "a b a b c",
    );
    for [older, newer] in
        [["app-2030-01-01T10.log", "app-2030-01-02T10.log"], ["app.2.log", "app.1.log"]]
    {
        tell(
            &format!(
                "{start}; cd spool; mv app.log {older}; echo c >{newer}; echo d >app.log; cd ..; G"
            ),
            "a b c d",
        );
    }
    tell("echo a >spool/app.log.2; sleep .1; echo b >spool/app.log.1; G", "a b");
    tell("echo a >spool/a.log; run 'spool/*.log'; echo b >spool/b.log.1; run 'spool/*.log'", "a b");
}

#[test]
fn a_link_that_moves_on_twice_passes_no_file_over() {
    let day = |day: u8, line: &str| {
        format!("echo {line} >spool/x-2030010{day}.log; ln -sf spool/x-2030010{day}.log app.log")
    };
    tell(&format!("{}; S; {}; {}; S", day(1, "a"), day(2, "b"), day(3, "c")), "a b c");
}

#[test]
fn a_month_in_a_name_is_no_count() {
    tell(
        "echo a >app.log; S; mv app.log app.log-203012; echo b >app.log-203101; echo c >app.log; S",
        "a b c",
    );
}

#[test]
fn a_file_that_was_last_seen_empty_is_followed() {
    tell(": >app.log; S; echo a >>app.log; R 'rotate 9' create compress; S", "a");
    tell(": >app.log; S; echo a >app.log.1; sleep .1; printf 'a\\nb\\n' >app.log; S", "a a b");
}

#[test]
fn a_spools_file_that_equals_a_removed_one_is_new() {
    let line = "x".repeat(2000);
    tell(
        &format!("echo {line} >spool/a; G --final; cp spool/a spool/b; rm spool/a; G --final"),
        &format!("{line} {line}"),
    );
}
