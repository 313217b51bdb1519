//! `cp -r` as a backup: links, modes, times and empty directories, on a disk and through S3.

use aws_sdk_s3::primitives::DateTime;
use onceward_tests::cli::{self, Ran, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::proxy::Action;
use onceward_tests::servers::{TOOLS, block_on};
use onceward_tests::site::{Site, files_below};
use onceward_tests::{on_sites, wait_until};
use std::os::unix::fs::symlink;

on_sites!([component, minio, seaweedfs]:
    a_tree_comes_back_with_its_links_modes_and_times,
    a_link_takes_a_choice_that_the_error_offers,
    a_nightly_run_brings_bytes_links_modes_and_times_up_to_date,
    links_that_lead_nowhere_or_in_circles_are_named,
    globs_leave_files_and_directories_out,
    a_dry_run_lists_and_writes_nothing,
    nothing_is_written_through_a_link_at_the_destination,
    a_file_that_has_become_a_directory_is_named,
    no_source_is_overwritten_from_within,
);

/// `$AT` is the site.
#[track_caller]
fn bash(site: &Site, script: &str) -> Ran {
    let script = format!("set -e; umask 022; onceward() {{ \"$0\" \"$@\"; }}; {script}");
    let mut bash = site.command("bash", &["-c", &script]);
    bash.arg(site.binary()).env("AT", site.url("").trim_end_matches('/')).env("LC_ALL", "C").run()
}

/// Each entry with its kind, mode and link text, and a file's or a link's time.
fn described(site: &Site, tree: &str) -> String {
    let find = r"find . -type d -printf '%p %y %m\n' -o -printf '%p %y %m %l %T@\n' | sort";
    String::from_utf8(bash(site, &format!("cd {tree}; {find}")).exits(0).stdout).unwrap()
}

#[track_caller]
fn assert_same(site: &Site, one: &str, other: &str) {
    bash(site, &format!("diff -r --no-dereference {one} {other}")).exits(0);
    assert_eq!(described(site, one), described(site, other));
}

const TREE: &str = "mkdir -p tree/{bin,empty/below,.ssh,fixed,'a b+%'}; cd tree
    echo key >.ssh/id; chmod 600 .ssh/id; chmod 700 .ssh; echo run >bin/tool; chmod 755 bin/tool
    echo text >fixed/file; chmod 444 fixed/file; chmod 555 fixed; : >'a b+%/é'; chmod 750 empty/below
    ln -s tool bin/near; ln -s /etc/passwd far; ln -s nowhere broken; ln -s bin directory
    touch -h -d '2001-02-03 04:05:06.789012345' .ssh/id bin/near empty/below; cd ..";

fn a_tree_comes_back_with_its_links_modes_and_times(site: &Site) {
    site.source("tree/large", &data::bytes(1, 9 * MIB));
    bash(site, &format!("{TREE}; chmod 640 tree/large")).exits(0);
    for (from, to) in [("tree", "$AT/one"), ("$AT/one", "$AT/two"), ("$AT/two", "back")] {
        let copy = format!("onceward cp -r {from} {to} --links copy");
        bash(site, &copy).exits(0).says("9 published, 0 already published, 0 failed");
        bash(site, &copy).exits(0).says("0 published, 9 already published, 0 failed");
    }
    assert_same(site, "tree", "back");
    bash(site, "date -r back/empty/below +%F.%N").exits(0).says("2001-02-03.789012345");
    bash(site, "onceward cp $AT/one/.ssh/id alone; stat -c %a alone").exits(0).says("600");
}

#[test]
fn a_restore_keeps_modes_whatever_the_umask_and_gives_no_other_group_rights() {
    let site = &Site::minio();
    let script = "mkdir -p tree/{team,usual}; echo a >tree/team/file; echo b >tree/usual/open
        chgrp -R 7000 tree/team; chmod 770 tree/team; chmod 660 tree/team/file; chmod 4777 tree/usual/open
        onceward cp -r tree $AT/tree; umask 077; onceward cp -r $AT/tree back
        cd back; stat -c '%n %a %g' . team team/file usual usual/open";
    let modes = ". 755 0\nteam 770 7000\nteam/file 660 7000\nusual 755 0\nusual/open 777 0\n";
    bash(site, script).exits(0).says(modes);
    // Only a directory that is empty or has an unusual mode needs a key.
    assert_eq!(site.names(), ["tree/team/", "tree/team/file", "tree/usual/open"]);
}

fn a_link_takes_a_choice_that_the_error_offers(site: &Site) {
    site.source("tree/file", b"bytes");
    site.source("elsewhere/inner", b"more");
    symlink("../elsewhere", site.scratch("tree/link")).unwrap();
    let refused = site.cli(&["cp", "-r", "tree", &site.url("bare")]).run().exits(2);
    let offers = refused.says("tree/link").says("1 published").offers();
    assert_eq!(offers.len(), 3, "{offers:?}");

    site.paste(&offers[2]).exits(0).says("0 published, 1 already published");
    site.paste(&offers[1]).exits(0).says("1 published, 1 already published");
    site.assert_holds("bare/link/inner", b"more");
    site.paste(&offers[0].replace("/bare", "/kept")).exits(0).says("2 published");
    bash(site, "onceward cp -r $AT/kept back").exits(2).says("--links=copy");
    bash(site, "onceward cp -r $AT/kept back --links skip; test ! -L back/link").exits(0);
    bash(site, "onceward cp -r $AT/kept back --links copy; readlink back/link")
        .says("../elsewhere");
}

fn links_that_lead_nowhere_or_in_circles_are_named(site: &Site) {
    let script = "mkdir -p tree/deep; echo a >tree/file; mkfifo tree/pipe
        ln -s .. tree/deep/round; ln -s gone tree/broken
        onceward cp -r tree $AT/out --links follow";
    let ran = bash(site, script).exits(2).says("1 published, 0 already published, 2 failed");
    ran.says("leads round in a circle").says("leads nowhere").says("a pipe, a socket or a device");
    bash(site, "onceward cp -r tree $AT/out --links follow --exclude round --exclude broken")
        .exits(0);
}

#[test]
fn a_link_into_the_destination_is_not_followed() {
    let site = &Site::component();
    let script = "mkdir tree; echo a >tree/file; ln -s $AT tree/link; onceward cp -r tree $AT/out --links follow";
    bash(site, script).exits(2).says("leads into the destination");
    assert_eq!(site.names(), ["out/file"]);
}

fn a_nightly_run_brings_bytes_links_modes_and_times_up_to_date(site: &Site) {
    let nightly = "onceward cp -r tree $AT/out --links copy --overwrite";
    let restore = "onceward cp -r $AT/out back --links copy --overwrite";
    bash(site, &format!("{TREE}; echo 1 >tree/secret; {nightly}; {restore}")).exits(0);
    let changes = "echo new >tree/bin/tool; chmod 600 tree/secret; touch -d 2020-01-01 tree/.ssh/id
        ln -sfn other tree/far; echo more >tree/empty/file";
    bash(site, changes).exits(0);
    let refused = bash(site, "onceward cp -r tree $AT/out --links copy").exits(6);
    refused.says("1 published").says("2 failed");
    bash(site, &format!("{nightly}; {restore}")).exits(0);
    assert_same(site, "tree", "back");
    bash(site, nightly).exits(0).says("0 published");
}

#[test]
fn a_file_that_was_made_private_is_named_until_its_backup_is() {
    let site = &Site::minio();
    let script = "mkdir tree; echo 1 >tree/key; onceward cp -r tree $AT/out; chmod 600 tree/key
        onceward cp -r tree $AT/out";
    bash(site, script).exits(0).says("would come back more open; --overwrite");
    let script = "chmod 700 tree; onceward cp -r tree $AT/out --overwrite; chmod 755 tree
        onceward cp -r $AT/out one; onceward cp -r tree $AT/out --overwrite; onceward cp -r $AT/out two
        stat -c '%n %a' one one/key two";
    let ran = bash(site, script).exits(0).says("one 700\none/key 600\ntwo 755\n");
    assert!(!ran.stderr.contains("more open"), "{}", ran.stderr);
}

fn a_file_that_has_become_a_directory_is_named(site: &Site) {
    let nightly = "onceward cp -r tree $AT/out --overwrite";
    bash(site, &format!("mkdir tree; : >tree/name; {nightly}")).exits(0);
    let ran =
        bash(site, &format!("rm tree/name; mkdir tree/name; echo new >tree/name/file; {nightly}"));
    assert!(!ran.says("out/name").says("a file has this name").status.success());
}

fn no_source_is_overwritten_from_within(site: &Site) {
    let script = "mkdir -p tree/in/in; echo outer >tree/in/file; echo inner >tree/in/in/file
        onceward cp -r tree $AT/tree; onceward cp -r $AT/tree/in $AT/tree --overwrite";
    bash(site, script).exits(2).says("onto the source itself");
    site.assert_holds("tree/in/file", b"outer\n");
    bash(site, "onceward cp -r $AT/tree/in/in $AT/tree").exits(0);
}

#[test]
fn nothing_comes_back_more_open_than_it_is() {
    let site = &Site::minio();
    let script = "mkdir -p tree/{team,empty}; echo s >tree/team/file; echo w >tree/wide; chmod 666 tree/wide
        chgrp -R 7000 tree/team; chmod 750 tree/team; chmod 640 tree/team/file; onceward cp -r tree $AT/out
        mkdir shared; chgrp 7001 shared; chmod 2755 shared; setfacl -d -m u:7002:rwx shared
        onceward cp -r $AT/out shared/back; stat -c '%a %g' shared/back/team/file
        test -z \"$(getfacl -s shared/back/team/file)\"";
    bash(site, script).exits(0).says("640 7000");

    // A directory's marker is narrowed with no flag, and a file is named.
    let script = "chmod 700 tree/empty; chmod 644 tree/wide; chgrp 7001 tree/team/file
        onceward cp -r tree $AT/out; onceward cp -r $AT/out two; stat -c '%n %a' two/empty";
    let ran = bash(site, script).exits(0).says("two/empty 700");
    assert_eq!(ran.stderr.matches("would come back more open").count(), 2, "{}", ran.stderr);

    // A mask stays shut, and another name of a file gets neither its mode nor its time.
    let script = "chmod 600 two/team/file; setfacl -n -m u:7002:r,m::- two/team/file
        chmod 600 two/wide; touch -d 2001-01-01 two/wide; ln two/wide outside
        onceward cp -r $AT/out two --overwrite; stat -c '%n %a' two/team/file outside; date -r outside +%F";
    bash(site, script).exits(0).says("two/team/file 600\noutside 600\n2001-01-01");
}

#[test]
fn an_overwrite_shuts_out_a_group_that_the_source_has_left() {
    let script = "mkdir tree; echo old >tree/file; chgrp 7000 tree/file; chmod 640 tree/file
        onceward cp -r tree out; chgrp 7001 tree/file; echo secret >tree/file
        onceward cp -r tree out --overwrite; stat -c %a out/file";
    bash(&Site::component(), script).exits(0).says("600");
}

#[test]
fn a_directory_that_is_no_longer_read_only_is_opened_by_an_overwrite() {
    let script =
        "mkdir -p tree/fixed; chmod 555 tree/fixed; onceward cp -r tree out; chmod 755 tree/fixed
        onceward cp -r tree out --overwrite; stat -c %a out/fixed";
    bash(&Site::component(), script).exits(0).says("755");
}

#[test]
fn the_top_of_a_bucket_comes_back_private() {
    let site = &Site::minio();
    let bucket = format!("top{:08x}", fastrand::u32(..));
    block_on(site.bucket().client.create_bucket().bucket(&bucket).send()).unwrap();
    let script = format!(
        "mkdir -m 700 home; echo s >home/file; onceward cp -r home s3://{bucket}
        onceward cp -r s3://{bucket} back; stat -c '%n %a' back back/file"
    );
    bash(site, &script).exits(0).says("back 700\nback/file 644");
}

#[test]
fn a_change_that_keeps_the_size_the_time_and_our_label_is_seen() {
    let site = &Site::minio();
    let script = "mkdir tree; echo one >tree/file; touch -d 2020-01-01 tree/file; onceward cp -r tree $AT/out
        echo two >tree/file; touch -d 2020-01-01 tree/file; onceward cp -r tree $AT/out";
    bash(site, script).exits(6).says("target-differs");

    // Another program changes the object, and passes its metadata on.
    let bucket = site.bucket();
    let key = site.key("out/file");
    let head = block_on(bucket.client.head_object().bucket(&bucket.name).key(&key).send()).unwrap();
    let put = bucket.client.put_object().bucket(&bucket.name).key(key).set_metadata(head.metadata);
    block_on(put.body(b"new\n".to_vec().into()).send()).unwrap();
    bash(site, "echo one >tree/file; onceward cp -r tree $AT/out").exits(6).says("target-differs");
}

fn globs_leave_files_and_directories_out(site: &Site) {
    let names = ["a.log", "keep", "top", "x/b.log", "x/cache/c", "x/top", "y/cache", "y/z/tmp/d"];
    names.iter().for_each(|name| _ = site.source(&format!("tree/{name}"), b"bytes"));
    let globs = "--exclude '*.log' --exclude cache/ --exclude /top --exclude 'z/**'";
    let script = format!(
        "onceward cp -r tree $AT/all; onceward cp -r $AT/all one {globs}
        onceward cp -r tree $AT/some {globs}; onceward cp -r $AT/some two
        onceward cp tree/a.log tree/keep three {globs}"
    );
    bash(site, &script).exits(0);
    for copy in ["one", "two"] {
        assert_eq!(
            files_below(&site.scratch(copy)).into_iter().collect::<std::collections::BTreeSet<_>>(),
            ["keep", "x/top", "y/cache"].map(String::from).into()
        );
    }
    assert_eq!(files_below(&site.scratch("three")), ["keep"]);
    bash(site, "onceward cp -r tree four --exclude '[a'").exits(2).says("it is no glob");
    assert!(!site.scratch("four").exists());
}

fn a_dry_run_lists_and_writes_nothing(site: &Site) {
    bash(site, &format!("{TREE}; onceward cp tree/bin/tool $AT/out/bin/tool")).exits(0);
    let before = (site.names(), described(site, "store"));
    let ran = bash(site, "onceward cp -r tree $AT/out --links copy --dry-run").exits(0);
    let listed = String::from_utf8(ran.says("7 to publish, 1 already published").stdout).unwrap();
    assert_eq!(listed.lines().filter(|line| line.starts_with("would publish")).count(), 7);
    assert!(listed.contains("out/.ssh/id") && !listed.contains("bin/tool"), "{listed}");
    bash(site, "echo other >tree/bin/tool; onceward cp -r tree $AT/out --links skip --dry-run")
        .exits(6);
    bash(site, "onceward cp -r $AT/out back --dry-run; test ! -e back")
        .exits(0)
        .says("would publish");
    assert_eq!((site.names(), described(site, "store")), before);
}

fn nothing_is_written_through_a_link_at_the_destination(site: &Site) {
    let script = "mkdir -p outside one/staged two/{door,staged}; ln -s $PWD/outside one/door
        echo a >two/door/file; echo b >two/staged/file; echo c >outside/file; echo d >two/file
        onceward cp -r one $AT/one --links copy; onceward cp -r two $AT/two
        onceward cp -r $AT/one back --links copy
        ln -s $PWD/outside back/staged/.onceward; ln -s $PWD/outside/file back/file";
    bash(site, script).exits(0);
    let before = described(site, "outside");
    let ran = bash(site, "onceward cp -r $AT/two back --overwrite").exits(6);
    ran.says("0 published, 0 already published, 3 failed").says("writes through none");
    assert_eq!(described(site, "outside"), before);
}

#[test]
fn no_key_leads_out_of_the_destination() {
    let site = &Site::minio();
    let outside = site.scratch("outside");
    std::fs::create_dir(&outside).unwrap();
    let bucket = site.bucket();
    for link in ["door", ".onceward", ".Onceward-Receipts"] {
        let put =
            bucket.client.put_object().bucket(&bucket.name).key(site.key(&format!("in/{link}")));
        let text = outside.to_str().unwrap().as_bytes().to_vec();
        block_on(put.metadata("onceward-mode", "120777").body(text.into()).send()).unwrap();
    }
    // MinIO stores no such keys, so the proxy adds them to the listing.
    for name in ["dood/x", "QQ/x", "deep/QQ/QQ/x", "QQQ", "Q/etc", "fine"] {
        site.write(&format!("in/{name}"), b"bytes");
    }
    let keys = &[("dood", "door"), ("QQQ", "///"), ("QQ", ".."), ("Q/", "./")];
    site.proxy().set(|request| match request.parameter("list-type") {
        Some(_) => Action::Reword(keys),
        None => Action::Pass,
    });
    bash(site, "onceward cp -r $AT/in nest/back --links copy --overwrite")
        .says("../")
        .says("1 published")
        .exits(2);
    assert_eq!(files_below(&outside), [""; 0]);
    let mut written = files_below(&site.scratch("nest"));
    written.retain(|name| name != "back/door");
    assert_eq!(written, ["back/fine"]);
}

#[test]
fn content_type_and_metadata_are_kept_from_s3_to_s3() {
    let site = &Site::minio();
    let bucket = site.bucket();
    let expires = DateTime::from_secs(1_900_000_000);
    let store = |caching: &str| {
        for (name, size) in [("small", 10), ("large", 9 * MIB)] {
            let key = site.key(&format!("in/{name}"));
            let put = bucket.client.put_object().bucket(&bucket.name).key(key).expires(expires);
            let put = put.content_type("text/csv").content_encoding("gzip").cache_control(caching);
            let put = put.metadata("owner", "sales").body(data::bytes(1, size).into());
            block_on(put.send()).unwrap();
        }
    };
    let assert_kept = |copy: &str, kind: &str, caching: &str| {
        for name in ["small", "large"] {
            let key = site.key(&format!("{copy}/{name}"));
            let head =
                block_on(bucket.client.head_object().bucket(&bucket.name).key(key).send()).unwrap();
            let headers = [head.content_type(), head.content_encoding(), head.cache_control()];
            assert_eq!(headers, [kind, "gzip", caching].map(Some), "{copy}/{name}");
            assert_eq!(head.expires_string(), Some("Sun, 17 Mar 2030 17:46:40 GMT"));
            assert_eq!(head.metadata().unwrap()["owner"], "sales");
        }
    };
    store("no-cache");
    let script = "onceward cp -r $AT/in $AT/direct; onceward cp -r $AT/in $AT/durable --durable
        onceward cp $AT/in/{small,large} $AT/typed --content-type text/plain";
    bash(site, script).exits(0);
    assert_kept("direct", "text/csv", "no-cache");
    assert_kept("durable", "text/csv", "no-cache");
    assert_kept("typed", "text/plain", "no-cache");

    let again = "onceward cp -r $AT/in $AT/typed --content-type text/plain --overwrite";
    bash(site, again).exits(0).says("0 published, 2 already published");
    store("no-store");
    bash(site, again).exits(0).says("2 published");
    assert_kept("typed", "text/plain", "no-store");
}

#[test]
fn a_python_environment_goes_to_minio_and_back_through_ten_kills() {
    let site = &Site::minio();
    let python = TOOLS.with_file_name("python/bin/python");
    site.command(python, &["-m", "venv", "tree"]).run().exits(0);
    site.source("tree/lib/model", &data::bytes(1, 20 * MIB));
    let private =
        "mkdir -m 700 tree/keys; (umask 077; echo key >tree/keys/id); mkdir -m 775 tree/shared";
    bash(site, private).exits(0);
    let files = files_below(&site.scratch("tree")).len();
    assert!(files > 500 && site.scratch("tree/bin/python").is_symlink());

    let url = site.url("backup");
    let uploaded = || site.proxy().count(|request| request.method == "PUT");
    let downloaded = || files_below(&site.scratch("back")).len();
    let directions: [(_, &dyn Fn() -> usize); 2] =
        [(["tree", &url], &uploaded), ([&url, "back"], &downloaded)];
    for ([from, to], progress) in directions {
        let copy = || site.cli(&["cp", "-r", from, to, "--links", "copy", "--concurrency", "16"]);
        for kill in 1..=5 {
            let mut running = copy().start();
            wait_until("it has come further", || {
                assert!(running.try_wait().unwrap().is_none(), "it has ended before kill {kill}");
                progress() > files * kill / 8
            });
            cli::kill(running);
        }
        copy().run().exits(0).says(" 0 failed");
    }
    assert_same(site, "tree", "back");
}
