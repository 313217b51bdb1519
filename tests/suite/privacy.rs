//! Private stays private. These act as several users, so they need root, or `sudo`.

use onceward_tests::cli::Run;
use onceward_tests::node;
use onceward_tests::site::Site;

/// `ann` and `bob` are in the group 7000, and `eve` is not. `readers TEXT` names those who can read it here.
const USERS: &str = r#"set -e
umask 022
cd "$(mktemp -d /tmp/onceward-users.XXXXXX)"; trap 'rm -rf "$PWD"' EXIT; chmod 755 .
mkdir .bin; cp "$1" .bin/onceward; PATH=$PWD/.bin:$PATH
ann() { setpriv --reuid 7001 --regid 7001 --groups 7000 "$@"; }
bob() { setpriv --reuid 7002 --regid 7002 --groups 7000 "$@"; }
eve() { setpriv --reuid 7003 --regid 7003 --clear-groups "$@"; }
readers() {
  echo readers: $(for user in ann bob eve; do
    find ${2:-.} -type f ! -path '*/.bin/*' | while read -r file; do $user grep -qs "$1" "$file" && echo $user; done
  done | uniq)
}
"#;

/// The same `write NAME [--overwrite] -- COMMAND`, through Node.
const NODE_WRITE: &str = r#"mkdir -p .bin/node_modules/onceward; cp -r "$2"/{dist,package.json} .bin/node_modules/onceward
cp "$(command -v node)" .bin; chmod -R a+rX .bin
cat >.bin/write.mjs <<'END'
import { spawnSync } from "node:child_process";
import { Client } from "onceward";
const [name, ...rest] = process.argv.slice(3), [program, ...words] = rest.slice(rest.indexOf("--") + 1);
const staging = rest[0] === "--staging" ? rest[1] : undefined;
const stream = await new Client(".").open(name, { overwrite: rest[0] === "--overwrite", staging });
const ran = spawnSync(program, words);
await stream.write(ran.stdout);
await (ran.status ? stream.persist() : stream.seal().then(() => stream.commit()));
END
printf '#!/bin/sh\nexec %s/node %s/write.mjs "$@"\n' "$PWD/.bin" "$PWD/.bin" >.bin/onceward
"#;

#[track_caller]
fn assert_prints_with(site: &Site, setup: &str, script: &str, expected: &[&str]) {
    let program = if rustix::process::geteuid().is_root() { "env" } else { "sudo" };
    let path = format!("PATH={}", std::env::var("PATH").unwrap());
    let mut bash =
        site.command(program, &[&path, "bash", "-c", &format!("{USERS}{setup}{script}"), "bash"]);
    let ran = bash.arg(site.binary()).arg(node::sources()).run().exits(0);
    let printed = String::from_utf8(ran.stdout).unwrap();
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected, "{}", ran.stderr);
}

#[track_caller]
fn assert_prints(script: &str, expected: &[&str]) {
    assert_prints_with(&Site::component(), "", script, expected);
}

#[track_caller]
fn assert_both_hosts_print(script: &str, expected: &[&str]) {
    assert_prints(script, expected);
    let site = Site::component();
    site.node(&["--version"]).run().exits(0);
    assert_prints_with(&site, NODE_WRITE, script, expected);
}

#[test]
fn staged_bytes_are_no_more_open_than_their_target() {
    let script = "fail() { onceward write \"$@\" -- sh -c 'echo secret; exit 1' || true; }
        echo old | tee key listed open >/dev/null; chmod 600 key; setfacl -m u:7003:- listed
        fail key --overwrite; fail key; fail listed --overwrite; readers secret
        mkdir -m 700 closed; mkdir staging; fail closed/file --staging staging; readers secret
        mkdir -m 750 team; chgrp 7000 team
        onceward write team/file --staging staging -- echo shared; readers shared
        fail open --overwrite; readers secret";
    let expected = ["readers:", "readers:", "readers: ann bob", "readers: ann bob eve"];
    assert_both_hosts_print(script, &expected);
}

#[test]
fn an_overwrite_keeps_the_group_and_the_acl() {
    let script = "mkdir -m 777 d; echo old | tee d/group d/listed d/plain >/dev/null
        chown 7002:7000 d/group; chmod 640 d/group
        ann onceward write d/group --overwrite -- echo one; stat -c '%g %a' d/group
        chmod 600 d/listed; setfacl -m u:7003:r d/listed; before=$(getfacl d/listed)
        onceward write d/listed --overwrite -- echo two; [ \"$(getfacl d/listed)\" = \"$before\" ]; readers two
        chmod 640 d/plain; setfacl -dm u:7003:r d
        onceward write d/plain --overwrite -- echo three; readers three";
    assert_both_hosts_print(script, &["7000 640", "readers: eve", "readers:"]);
}

#[test]
fn an_overwrite_that_cannot_keep_the_group_narrows_the_rights_and_says_so() {
    let script = "mkdir -m 777 d; echo old >d/file; chown 7003:7000 d/file; chmod 664 d/file
        eve onceward write d/file --overwrite -- echo new 2>&1 | grep -o 'cannot keep its group.*'
        stat -c '%g %a' d/file";
    let warning = "cannot keep its group, so its mode is narrowed from 664 to 644";
    assert_both_hosts_print(script, &[warning, "7003 644"]);
}

#[test]
fn one_users_staging_locks_no_other_out() {
    let script = "mkdir -m 1777 all; mkdir -m 770 team; chgrp 7000 team; install -d -o 7002 bobs
        half() { umask 077; $1 onceward write $2/file -- sh -c 'echo half; exit 1' || true; umask 022; }
        half ann all; eve onceward write all/file -- echo eve
        half ann team; bob onceward write team/file -- echo bob
        half env bobs; bob onceward write bobs/file -- echo bob
        cat {all,team,bobs}/file; readers half";
    assert_both_hosts_print(script, &["eve", "bob", "bob", "readers: ann"]);
}

#[test]
fn staging_is_shared_with_all_who_may_write_beside_it() {
    let script = "install -d -o 7003 -m 700 listed; setfacl -m u:7001:rwx,u:7002:rwx listed
        install -d -o 7003 -g 7000 -m 770 lent; install -d -o 7003 -g 7000 -m 775 seen
        half() { $1 onceward write $2/half -- sh -c 'echo half; exit 1' || true; }
        half ann listed; bob onceward write listed/file -- echo bob; eve onceward write listed/too -- echo eve
        half ann lent; eve onceward write lent/file -- echo eve
        half eve seen; bob onceward write seen/file -- echo bob
        cat listed/{file,too} lent/file seen/file
        setpriv --reuid 7004 --regid 7003 --clear-groups touch seen/.onceward/x 2>/dev/null || echo closed";
    assert_both_hosts_print(script, &["bob", "eve", "eve", "bob", "closed"]);
}

#[test]
fn a_file_has_the_group_and_acl_of_its_own_directory_wherever_it_is_staged() {
    let script = "mkdir wide plain out tight; setfacl -dm u:7003:rwx wide; setfacl -dm g::-,o::-,u:7002:r tight
        install -d -g 7000 -m 750 team; install -d -g 7000 -m 2770 shared
        onceward write team/file --staging wide -- sh -c 'echo plans; exit 1' || true; readers plans
        (umask 077; onceward write out/file --staging wide -- echo secret); readers secret
        onceward write tight/file --staging plain -- echo listed; readers listed
        (umask 007; onceward write shared/file --staging plain -- echo ours); stat -c '%a %g' shared/file
        ls -A out tight shared | grep -c tmp || true";
    let expected = ["readers: ann bob", "readers:", "readers: bob", "660 7000", "0"];
    assert_both_hosts_print(script, &expected);
}

#[test]
fn a_copy_is_shared_as_its_directory_says_and_a_sink_only_as_its_source_is() {
    let script = "mkdir tight wide; setfacl -dm g::-,o::- tight; setfacl -dm u:7003:rwx wide
        install -d -g 7000 -m 2770 shared; mkdir src; echo text >src/file; chmod 664 src/file
        onceward cp -r src tight/copy; stat -c %a tight/copy{,/file}
        chmod 660 src/file; chmod 770 src; (umask 007; onceward cp -r src shared/copy)
        stat -c '%a %g' shared/copy{,/file}
        echo plans >log; chgrp 7000 log; chmod 640 log
        onceward sink log wide/out; onceward checkpoint save wide/state log >/dev/null; readers plans wide";
    assert_prints(script, &["700", "600", "2770 7000", "660 7000", "readers: ann bob"]);
}

#[test]
fn another_users_private_stream_stops_no_copy() {
    let script = "mkdir -m 1777 all; echo mine >source
        (umask 077; ann onceward write all/file -- sh -c 'echo half; exit 1') || true
        eve onceward cp source all/file; cat all/file";
    assert_prints(script, &["mine"]);
}

#[test]
fn a_copy_keeps_the_modes_of_directories_and_opens_nothing_to_another_group() {
    let script = "mkdir -p src/{private/below,empty,fixed,team}; mkdir -m 777 out
        echo x | tee src/{private/below,fixed}/file >/dev/null; echo plans >src/team/file
        chown -R 7001:7001 src; chgrp -R 7000 src/team; chmod 640 src/team/file
        chmod 700 src/private; chmod 750 src/{empty,team}; chmod 555 src/fixed; chmod 751 src
        ann onceward cp -r src out/copy
        echo y >src/fixed/later; ann onceward cp -r src out/copy
        (cd out/copy; stat -c '%n %a %g' . private empty fixed team team/file; cat fixed/later)";
    let expected = [
        ". 751 7001",
        "private 700 7001",
        "empty 750 7001",
        "fixed 555 7001",
        "team 750 7000",
        "team/file 640 7000",
        "y",
    ];
    assert_prints(script, &expected);
}

#[test]
fn a_sink_is_no_more_open_than_its_source() {
    let script = "line() { echo \"{\\\"k\\\": \\\"$1\\\"}\"; }; mkdir logs; mkdir -m 700 closed
        line root >logs/a; chmod 600 logs/a; onceward sink logs/a a --partition k; readers root a
        eve ls a/k=root 2>/dev/null || echo closed
        line team >logs/b; chgrp 7000 logs/b; chmod 640 logs/b; onceward sink logs/b b; readers team b
        line hidden >closed/c; onceward sink closed/c c --state state; readers hidden c
        onceward sink - d <logs/a; readers root d
        line all >logs/e; onceward sink logs/e e; readers all e
        mkdir f; (umask 077; onceward sink logs/a f --mode 644); readers root f
        onceward sink logs/e g --mode 600; find g -type f -perm /077";
    let everyone = "readers: ann bob eve";
    let expected =
        ["readers:", "closed", "readers: ann bob", "readers:", "readers:", everyone, everyone];
    assert_prints(script, &expected);
}

#[test]
fn a_private_file_that_comes_later_goes_into_private_files() {
    let script = "mkdir logs; echo public >logs/a
        onceward sink 'logs/*' out --follow --checkpoint-every 10ms 2>log & sink=$!
        await() { until grep -rqs $1 out; do kill -0 $sink; sleep .01; done; }
        await public; (umask 077; echo secret >logs/b); await secret; kill $sink; wait $sink
        readers secret out; grep -c 'more private' log
        rm logs/b; echo later >>logs/a; onceward sink 'logs/*' out --accept-gap
        readers secret out; readers public out";
    assert_prints(script, &["readers:", "1", "readers:", "readers: ann bob eve"]);
}

#[test]
fn a_checkpoint_is_no_more_open_than_its_sources_or_its_store() {
    let script = "(umask 077; echo secret >private); echo public >public
        onceward checkpoint save a private >/dev/null; onceward checkpoint save a --state secret >/dev/null
        onceward checkpoint save b public --blob key=private >/dev/null
        onceward checkpoint savepoint a saved >/dev/null; onceward checkpoint restore saved c >/dev/null
        onceward checkpoint save d --state secret --mode 600 >/dev/null; readers secret
        onceward checkpoint save e public >/dev/null; eve onceward checkpoint load e";
    assert_prints(script, &["readers:", "public"]);
}

#[test]
fn a_lasting_permission_error_is_refused() {
    let script = "code() { \"$@\" >/dev/null && echo 0 || echo $?; }; echo line >log
        mkdir -m 733 drop; code eve onceward write drop/file -- echo; code eve onceward sink log drop
        code eve onceward checkpoint save drop/job --state x; find drop -type f
        onceward checkpoint save job --state x >/dev/null; chmod 777 job/*;
        cp job/epochs/00000001.epoch job/epochs/00000002.epoch; chmod 600 job/epochs/*
        code eve onceward checkpoint save job --state y";
    assert_prints(script, &["4", "4", "4", "4"]);
}
