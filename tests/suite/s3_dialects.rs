//! What AWS, R2 and Ceph do and our two servers do not, played by the proxy.

use onceward::{Code, Options};
use onceward_tests::cli::{Ran, Run};
use onceward_tests::data::{self, MIB};
use onceward_tests::proxy::{Action, Request};
use onceward_tests::site::Site;
use onceward_tests::{dialects, fails, node, servers};
use std::time::Instant;

/// `cp` with parts of 5 MiB, and flags that are split at spaces.
fn cp(site: &Site, bytes: &[u8], name: &str, flags: &str) -> Ran {
    let source = site.source("source", bytes);
    let mut command = site.cli(&["cp", &source, &site.url(name), "--part-size", "5MiB"]);
    command.args(flags.split_whitespace()).run()
}

/// Runs a script with `client`, `sdk` and `publish(name, size, options)` for the site.
fn in_node(site: &Site, script: &str) -> Ran {
    let prelude = r#"
        import assert from "node:assert/strict";
        import { S3Client } from "@aws-sdk/client-s3";
        import { Client } from "onceward";
        import { S3Store } from "onceward/s3";
        const sdk = new S3Client({ forcePathStyle: true });
        const client = new Client(new S3Store(sdk, ...process.argv.slice(1), { partSize: 5 << 20 }));
        async function publish(name, size, options) {
          const stream = await client.open(name, options);
          await stream.write(new Uint8Array(size).fill(options?.overwrite ? 2 : 1));
          await stream.persist();
          return stream.commit();
        }
    "#;
    let bucket = site.bucket();
    let script = format!("{prelude}{script}");
    let mut node =
        site.node(&["--input-type=module", "--eval", &script, &bucket.name, &bucket.prefix]);
    node.current_dir(node::sources()).run()
}

#[test]
fn a_direct_copy_starts_over_once_its_upload_can_never_complete() {
    let site = Site::minio();
    let bytes = data::bytes(1, 6 * MIB);
    let publishes = |request: &Request| request.publishes();
    site.proxy().spoil(usize::MAX, Action::Answer(403, "AccessDenied"), publishes);
    cp(&site, &bytes, "file", "--persist-every 5MiB").exits(4);

    let ids = site.open_uploads().into_iter().map(|(_, id)| id).collect();
    site.proxy().set(dialects::aws_after_a_write_to(ids));
    cp(&site, &bytes, "file", "").exits(0).says("starting over");
    site.assert_holds("file", &bytes);
    site.assert_only(&["file"]);
}

#[test]
fn a_durable_commit_begins_a_new_upload_after_a_conflict() {
    let site = Site::minio();
    let conflict = Action::Answer(409, "ConditionalRequestConflict");
    let mut spoilt = None;
    site.proxy().set(move |request| {
        let id = request.parameter("uploadId").filter(|_| request.publishes());
        if id.is_some_and(|id| spoilt.get_or_insert(id.to_owned()) == id) {
            conflict
        } else {
            Action::Pass
        }
    });
    in_node(&site, r#"await publish("file", 3);"#).exits(0);
    site.assert_holds("file", &[1; 3]);
}

#[test]
fn an_archived_target_is_recognised_and_overwritten() {
    let site = Site::minio();
    site.proxy().set(dialects::archive);
    for (size, flags) in [(3, ""), (11 * MIB, ""), (10 * MIB, "--durable")] {
        let name = &size.to_string();
        let [first, second] = [1, 2].map(|seed| data::bytes(seed, size));
        cp(&site, &first, name, flags).exits(0);
        cp(&site, &first, name, flags).exits(0).says("already published");

        let refused = cp(&site, &second, name, flags).says("overwrite");
        assert!(!refused.status.success());
        site.assert_holds(name, &first);
        cp(&site, &second, name, &format!("{flags} --overwrite")).exits(0);
        site.assert_holds(name, &second);
    }
    in_node(&site, r#"await publish("3", 3, { overwrite: true });"#).exits(0);
    site.assert_holds("3", &[2; 3]);
}

#[test]
fn throttling_from_the_first_request_on_is_waited_out() {
    let site = Site::minio();
    let mut first = None;
    site.proxy().set(move |_| match first.get_or_insert_with(Instant::now).elapsed().as_secs() {
        0..3 => Action::Answer(503, "SlowDown"),
        _ => Action::Pass,
    });
    cp(&site, b"bytes", "file", "").exits(0);
}

#[test]
fn credentials_that_fail_to_refresh_are_asked_for_again() {
    let site = Site::minio();
    // They are always about to expire, and the third to fifth refresh fail.
    let script = format!(
        r#"echo >>calls; case $(wc -l <calls) in 3|4|5) exit 1;; esac
        printf '{{"Version":1,"AccessKeyId":"{}","SecretAccessKey":"{}","Expiration":"%s"}}' $(date -u -d +2sec +%FT%TZ)"#,
        servers::KEY,
        servers::SECRET,
    );
    let process = site.source("process", script.as_bytes());
    let config =
        site.source("config", format!("[default]\ncredential_process = sh {process}\n").as_bytes());
    let mut command = site.cli(&["cp", &process, &site.url("file")]);
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    command.env("AWS_CONFIG_FILE", config).run().exits(0);
    assert!(std::fs::read(site.scratch("calls")).unwrap().len() > 5);

    let script = r#"
        await publish("first", 3);
        const { send } = sdk;
        let failures = 3;
        const failure = Object.assign(new Error(), { name: "CredentialsProviderError" });
        sdk.send = (command) => (failures-- > 0 ? Promise.reject(failure) : send.call(sdk, command));
        await publish("second", 3);
    "#;
    in_node(&site, script).exits(0);
}

#[test]
fn an_upload_that_moves_slowly_is_not_cut() {
    let site = Site::minio();
    let is_target = |request: &Request| request.is_put_of("/file");
    site.proxy().spoil(usize::MAX, Action::Trickle(256 << 10), is_target);
    let bytes = data::bytes(1, 2 * MIB);
    cp(&site, &bytes, "file", "--stall-timeout 3s --retry-for 0s").exits(0);
    assert_eq!(site.proxy().count(is_target), 1);
    site.assert_holds("file", &bytes);
}

#[test]
fn a_token_that_expires_before_a_head_is_a_refusal() {
    let site = Site::minio();
    site.proxy()
        .spoil(usize::MAX, Action::Answer(400, "ExpiredToken"), |request| request.method == "HEAD");
    cp(&site, b"bytes", "file", "").exits(4).says("session token");
    in_node(&site, r#"await assert.rejects(publish("file", 3), { code: "denied" });"#).exits(0);
}

#[test]
fn a_profiles_endpoint_for_s3_wins_over_its_general_one() {
    let [site, other] = [Site::minio(), Site::minio()];
    let [own, general] = [&site, &other].map(|site| servers::endpoint(site.proxy().port));
    let config = format!(
        "[default]\nendpoint_url = {general}\nservices = mine\n[services mine]\ns3 =\n  endpoint_url = {own}\n"
    );
    let config = site.source("config", config.as_bytes());
    let mut command = site.cli(&["cp", &config, &site.url("file")]);
    command.env_remove("AWS_ENDPOINT_URL").env("AWS_CONFIG_FILE", &config).run().exits(0);
    assert_eq!(other.proxy().seen().len(), 0);
}

#[test]
fn one_process_copies_between_two_regions() {
    let site = Site::seaweedfs();
    site.write("from", b"bytes");
    let region_of =
        |bucket: &str| if bucket == servers::BUCKET { "eu-west-1" } else { "ap-south-1" };
    site.proxy().set(dialects::regions(region_of));
    let far = format!("s3://{}/{}", servers::VERSIONED_BUCKET, site.key("far"));
    site.cli(&["cp", &site.url("from"), &far]).run().exits(0);
    site.cli(&["cp", &far, &site.url("back")]).run().exits(0);
    site.assert_holds("back", b"bytes");
}

#[test]
fn a_directory_bucket_is_refused_before_any_write_and_can_be_read() {
    let site = Site::minio();
    site.write("there", b"bytes");
    site.proxy().set(dialects::directory_bucket);
    for size in [3, 6 * MIB] {
        cp(&site, &data::bytes(1, size), "file", "").exits(4).says("directory bucket");
    }
    for flags in ["", "--single-writer"] {
        site.sink("source", flags).run().exits(4).says("directory bucket");
    }
    let single = site.with_options(|options| options.single_writer = true);
    fails(single.open("file", &Options::new()).unwrap().persist(), Code::Unsupported);
    fails(single.open("file", &Options::new().direct(true)), Code::Unsupported);
    site.cli(&["doctor", &site.url("")]).run().exits(4).says("directory bucket");
    in_node(&site, r#"await publish("file", 3);"#).exits(1).says("directory bucket");
    assert_eq!(site.proxy().count(|request| !matches!(&*request.method, "GET" | "HEAD")), 0);
    site.cli(&["cp", &site.url("there"), "here"]).run().exits(0);
}

fn assert_everything_works(site: &Site) {
    site.cli(&["doctor", &site.url("")]).run().exits(0);
    for (seed, flags) in [(1, "--durable"), (2, "--durable --overwrite"), (3, "--overwrite")] {
        let bytes = data::bytes(seed, 6 * MIB);
        cp(site, &bytes, "file", flags).exits(0);
        site.assert_holds("file", &bytes);
    }
    in_node(site, r#"await publish("file", 6 << 20, { overwrite: true });"#).exits(0);
    site.assert_holds("file", &vec![2; 6 * MIB]);
}

#[test]
fn r2_works() {
    let site = Site::minio();
    site.proxy().set(dialects::r2());
    assert_everything_works(&site);
}

#[test]
fn ceph_works() {
    let site = Site::minio();
    site.proxy().set(dialects::ceph);
    assert_everything_works(&site);

    let mut stream =
        site.with_options(|_| ()).open("file", &Options::new().overwrite(true)).unwrap();
    stream.append(b"ours").unwrap();
    // The commit has looked at the target by the time that it is replaced.
    site.proxy()
        .set(|request| if request.publishes() { Action::Hold } else { dialects::ceph(request) });
    std::thread::scope(|scope| {
        let commit = scope.spawn(|| stream.commit());
        onceward_tests::wait_until("it publishes", || site.proxy().held() == 1);
        site.write("file", b"another's");
        site.proxy().release(1);
        fails(commit.join().unwrap(), Code::TargetChanged);
    });
    site.assert_holds("file", b"another's");
}

#[test]
fn on_r2_merged_chunks_are_published_and_a_stream_too_long_for_equal_parts_is_refused() {
    let site = Site::minio();
    site.proxy().set(dialects::r2());
    // Chunks from the fifth on are merged in pairs.
    let once = site.with_options(|options| options.limits.max_parts = 8);
    let bytes = data::bytes(1, 40 * MIB);
    let mut stream = once.open("file", &Options::new()).unwrap();
    stream.append(&bytes[..36 * MIB]).unwrap();
    let handle = stream.persist().unwrap();

    let error = fails(stream.append(&bytes[36 * MIB..]), Code::TooLarge);
    assert!(error.to_string().contains("parts of one size"), "{error}");
    once.commit(&handle).unwrap();
    site.assert_holds("file", &bytes[..36 * MIB]);
}

#[test]
fn a_piece_that_is_replaced_during_an_unpinned_copy_is_not_published() {
    let site = Site::minio();
    let handle = site.sealed("file", &data::bytes(1, 5 * MIB));
    let mut r2 = dialects::r2();
    site.proxy().set(move |request| match r2(request) {
        Action::Pass if request.header("x-amz-copy-source").is_some() => Action::Hold,
        action => action,
    });
    std::thread::scope(|scope| {
        let commit = scope.spawn(|| site.once.commit(&handle));
        onceward_tests::wait_until("it copies", || site.proxy().held() == 1);
        site.edit(&site.staged()[0], |bytes| bytes[0] ^= 1);
        site.proxy().release(1);
        fails(commit.join().unwrap(), Code::WrongChecksum);
    });
    assert_eq!(site.read("file"), None);
}

#[test]
fn the_doctor_fails_where_a_commit_would() {
    let refusals: [fn(&Request) -> bool; 4] = [
        |request| request.header("x-amz-copy-source-range").is_some(),
        |request| request.is_complete() && request.header("if-match").is_some(),
        |request| request.is_begin() && request.header("x-amz-meta-onceward-token").is_some(),
        |request| request.method == "GET" && request.parameter("uploadId").is_some(),
    ];
    for refusal in refusals {
        let site = Site::minio();
        site.proxy().spoil(usize::MAX, Action::Answer(501, "NotImplemented"), refusal);
        site.cli(&["doctor", &site.url("")]).run().exits(4).says("NotImplemented");
        site.assert_only(&[]);
    }
}

/// The real server does it only in a race that is too rare to wait for.
#[test]
fn a_write_that_minio_denies_by_mistake_is_sent_again_and_a_real_refusal_stands() {
    let site = Site::minio();
    let is_put = |request: &Request| request.method == "PUT";
    site.proxy().spoil(3, Action::DenyAsMinio, is_put);
    cp(&site, b"bytes", "file", "").exits(0);
    site.proxy().spoil(3, Action::DenyAsMinio, is_put);
    in_node(&site, "await publish('other', 3);").exits(0);
    site.assert_holds("file", b"bytes");
    site.assert_holds("other", &[1; 3]);

    site.proxy().spoil(usize::MAX, Action::DenyAsMinio, is_put);
    cp(&site, b"bytes", "third", "").exits(4).says("denied");
    let script = "await assert.rejects(publish('third', 3), { code: 'denied' });";
    in_node(&site, script).exits(0);
}
