//! The command line against real servers: settings, mistakes and transfers that are cut off.

use crate::s3_staging::abort_uploads;
use aws_sdk_s3::types::{
    BucketLifecycleConfiguration, ExpirationStatus, LifecycleExpiration, LifecycleRule,
    LifecycleRuleFilter,
};
use onceward_tests::cli::Run;
use onceward_tests::data::{self, MIB};
use onceward_tests::on_sites;
use onceward_tests::proxy::Action;
use onceward_tests::servers::{self, Server, block_on};
use onceward_tests::site::{Site, files_below};

on_sites!([minio, seaweedfs]:
    each_mistake_has_its_own_message,
    cp_starts_over_when_its_upload_is_lost,
    cp_overwrites_a_file_that_came_after_its_upload_was_lost,
    a_download_resumes_only_from_the_same_version,
    doctor_warns_of_rules_that_cover_the_staging,
);

fn each_mistake_has_its_own_message(site: &Site) {
    let source = site.source("source", b"bytes");
    let check = |variables: &[(&str, &str)], arguments: &[&str], exit, words| {
        let before = site.proxy().seen().len();
        let ran = site.cli(arguments).envs(variables.iter().copied()).run().exits(exit).says(words);
        assert!(site.proxy().seen().len() - before <= 3, "a mistake was retried");
        assert!(
            ![servers::SECRET, "hunter2"].iter().any(|secret| ran.stderr.contains(secret)),
            "{}",
            ran.stderr
        );
    };
    let (target, closed) = (site.url("file"), servers::endpoint(servers::free_port()));
    let upload = ["cp", &source, &target];
    check(&[], &["cp", &source, "s3://no-such-bucket/file"], 2, "the bucket does not exist");
    check(&[], &["cp", &site.url("missing"), "out"], 2, "no object has this key");
    check(&[], &["cp", &source, &site.url("a//b")], 2, "bad-name");
    check(&[], &["cp", &source, "s3://user:hunter2@bucket/key"], 2, "password");
    check(&[], &["cp", &source, &target, "--part-size", "1MiB"], 2, "5 MiB to 64 MiB");
    check(&[("AWS_ACCESS_KEY_ID", "nobody")], &upload, 4, "does not know the access key");
    check(&[("AWS_SECRET_ACCESS_KEY", "hunter2")], &upload, 4, "secret key does not match");
    check(
        &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
        &upload,
        4,
        "no credentials",
    );
    check(&[("AWS_ENDPOINT_URL", &closed)], &upload, 3, "cannot connect to the endpoint");
    check(&[("AWS_ENDPOINT_URL", "127.0.0.1:1")], &upload, 2, "https:// or http://");
    check(&[("AWS_ENDPOINT_URL", "http://user:hunter2@127.0.0.1:1")], &upload, 2, "password");
    check(
        &[(
            "AWS_ENDPOINT_URL",
            &servers::endpoint(site.bucket().server.port).replace("http", "https"),
        )],
        &upload,
        2,
        "does not speak TLS",
    );
    check(&[("AWS_CA_BUNDLE", &source)], &upload, 2, "holds no certificate");
    site.proxy().set(|_| Action::Answer(301, "PermanentRedirect"));
    check(&[], &upload, 2, "the region is wrong");
    site.proxy().set(|_| Action::WebPage);
    check(&[], &upload, 2, "does not answer as S3 does");
    assert!(!format!("{:?}", servers::options(1)).contains(servers::SECRET));
}

fn cp_starts_over_when_its_upload_is_lost(site: &Site) {
    let bytes = data::bytes(1, 20 * MIB);
    let cp = || {
        site.cli(&[
            "cp",
            &site.source("source", &bytes),
            &site.url("file"),
            "--persist-every",
            "8MiB",
            "--retry-for",
            "0s",
        ])
        .run()
    };
    site.proxy().spoil(1, Action::Reset, |request| request.query.contains("partNumber=3"));
    cp().exits(3);
    assert_eq!(site.durable("file"), 16 * MIB as u64);
    abort_uploads(site);
    cp().exits(0).says("starting over");
    site.assert_holds("file", &bytes);
    site.assert_only(&["file"]);
}

fn cp_overwrites_a_file_that_came_after_its_upload_was_lost(site: &Site) {
    let bytes = data::bytes(1, 20 * MIB);
    let source = site.source("source", &bytes);
    for (name, first_flags) in [("plain", &[][..]), ("overwriting", &["--overwrite"])] {
        let cp = ["cp", &source, &site.url(name), "--persist-every", "8MiB", "--retry-for", "0s"];
        site.proxy().spoil(1, Action::Reset, |request| request.query.contains("partNumber=3"));
        site.cli(&cp).args(first_flags).run().exits(3);
        abort_uploads(site);
        site.write(name, b"another writer's file");

        site.cli(&cp).run().says("target-differs");
        site.assert_holds(name, b"another writer's file");
        site.cli(&cp).arg("--overwrite").run().exits(0).says("starting over");
        site.assert_holds(name, &bytes);
    }
    site.assert_only(&["overwriting", "plain"]);
}

fn a_download_resumes_only_from_the_same_version(site: &Site) {
    let cp = |name| site.cli(&["cp", &site.url("source"), name, "--retry-for", "0s"]).run();
    let cut_off = |name| {
        site.proxy().spoil(1, Action::Reset, |request| {
            request.headers.contains(&format!("bytes={}-", 8 * MIB))
        });
        cp(name).exits(3);
    };
    let holds =
        |name, seed| std::fs::read(site.scratch(name)).unwrap() == data::image(seed, 13 * MIB);
    site.write("source", &data::image(1, 13 * MIB));
    cut_off("a/same");
    cp("a/same").exits(0).says("resuming").says("(8388608 bytes)");
    assert!(holds("a/same", 1) && files_below(&site.scratch("a")) == ["same"]);
    cut_off("changed");
    site.write("source", &data::image(2, 13 * MIB));
    cp("changed").exits(0).says("starting over");
    assert!(holds("changed", 2));

    let bucket = site.bucket();
    let mut replace = Some(
        bucket
            .client
            .put_object()
            .bucket(&bucket.name)
            .key(site.key("source"))
            .body(data::image(3, 13 * MIB).into()),
    );
    site.proxy().set(move |request| {
        replace
            .take_if(|_| request.headers.contains("range: "))
            .map(|put| block_on(put.send()).unwrap());
        Action::Pass
    });
    cp("raced").exits(3).says("changed while it was read");
    assert!(!site.scratch("raced").exists());
}

fn doctor_warns_of_rules_that_cover_the_staging(site: &Site) {
    let (client, name) = (&site.bucket().client, &site.bucket().prefix);
    block_on(client.create_bucket().bucket(name).send()).unwrap();
    let rule = LifecycleRule::builder()
        .id("tidy")
        .status(ExpirationStatus::Enabled)
        .filter(LifecycleRuleFilter::builder().prefix("logs/").build())
        .expiration(LifecycleExpiration::builder().days(1).build());
    let rules =
        BucketLifecycleConfiguration::builder().rules(rule.build().unwrap()).build().unwrap();
    block_on(
        client
            .put_bucket_lifecycle_configuration()
            .bucket(name)
            .lifecycle_configuration(rules)
            .send(),
    )
    .unwrap();
    let doctor = |prefix, more: &[&str]| {
        site.cli(&["doctor", &format!("s3://{name}/{prefix}")]).args(more).run().exits(0)
    };
    doctor("logs/app", &[]).says("deletes staged objects under \"logs/\"");
    doctor("data", &[]).says("none deletes");
    doctor("logs/app", &["--staging", &format!("s3://{name}/work")]).says("none deletes");
    site.cli(&["doctor", &format!("s3://{}/{name}", servers::VERSIONED_BUCKET)])
        .run()
        .exits(0)
        .says("still billed");
}

#[test]
fn a_wrong_region_is_put_right_or_else_named() {
    let site = Site::minio();
    let status = || site.cli(&["status", &site.url("file")]).env("AWS_REGION", "eu-west-3").run();
    status().exits(0);
    let refusal = onceward_tests::proxy::Action::Answer(400, "AuthorizationHeaderMalformed");
    site.proxy().set(move |_| refusal);
    status().exits(2).says("the region is wrong");
}

#[test]
fn credentials_come_from_a_profile_saved_on_windows() {
    let site = Site::minio();
    let profile = format!(
        "[work]\r\naws_access_key_id = {}\r\naws_secret_access_key = {}",
        servers::KEY,
        servers::SECRET
    );
    let mut command = site.cli(&["write", &site.url("file")]);
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env("AWS_PROFILE", "work");
    command
        .env("AWS_SHARED_CREDENTIALS_FILE", site.source("credentials", profile.as_bytes()))
        .feed(b"bytes")
        .exits(0);
    site.assert_holds("file", b"bytes");
}

#[test]
fn published_objects_get_their_attributes() {
    let site = Site::minio();
    let attributes =
        ["--sse", "AES256", "--storage-class", "REDUCED_REDUNDANCY", "--content-type", "text/csv"];
    for (name, size, mode) in
        [("small", 10, "-q"), ("direct", 9 * MIB, "-q"), ("durable", 9 * MIB, "--durable")]
    {
        site.cli(&["cp", &site.source(name, &data::bytes(1, size)), &site.url(name), mode])
            .args(attributes)
            .run()
            .exits(0);
        let head = block_on(
            site.bucket().client.head_object().bucket(servers::BUCKET).key(site.key(name)).send(),
        )
        .unwrap();
        let found = [
            head.server_side_encryption().unwrap().as_str(),
            head.storage_class().unwrap().as_str(),
            head.content_type().unwrap(),
        ];
        assert_eq!(found, ["AES256", "REDUCED_REDUNDANCY", "text/csv"]);
        site.assert_holds(name, &data::bytes(1, size));
    }
    let pieces: Vec<_> =
        site.proxy().seen().into_iter().filter(|request| request.is_put_of(".piece")).collect();
    assert!(pieces.len() == 2 && pieces.iter().all(|put| put.headers.contains("aes256") && !put.headers.contains("storage-class")));
}

#[test]
fn tls_works_with_a_custom_authority_and_not_without() {
    let site = Site::component();
    let script = "mkdir certs; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj /CN=authority &&
        openssl req -x509 $key -keyout certs/private.key -out certs/public.crt -subj /CN=server -CA ca.pem -CAkey ca.key \
          -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    site.command("sh", &["-c", script]).run().exits(0);
    let server = Server::minio(Some(&site.scratch("certs")));
    let cp = |from, to, authority: &str| {
        let mut command = site.cli(&["cp", from, to, "--retry-for", "2m"]);
        command
            .envs(servers::environment(server.port))
            .env("AWS_ENDPOINT_URL", format!("https://127.0.0.1:{}", server.port));
        command.env("AWS_CA_BUNDLE", authority).run()
    };
    let saved_on_windows = format!(
        "\u{feff}{}",
        std::fs::read_to_string(site.scratch("ca.pem")).unwrap().trim_end().replace('\n', "\r\n")
    );
    site.source("windows.pem", saved_on_windows.as_bytes());
    site.source("source", &data::bytes(1, 9 * MIB));
    cp("source", "s3://ready/file", "").exits(2).says("AWS_CA_BUNDLE");
    cp("source", "s3://ready/file", "ca.pem").exits(0);
    cp("s3://ready/file", "store/back", "windows.pem").exits(0);
    site.assert_holds("back", &data::bytes(1, 9 * MIB));
}

#[test]
fn a_source_rewritten_during_the_copy_is_not_published() {
    let site = Site::minio();
    let source = site.source("source", &data::bytes(1, 30 * MIB));
    let mut file = std::fs::File::options().write(true).open(&source).ok();
    site.proxy().set(move |request| {
        if let Some(mut file) =
            file.take_if(|_| request.is_part() && request.path.ends_with("/file"))
        {
            let stamp = file.metadata().unwrap().modified().unwrap();
            std::io::Write::write_all(&mut file, &data::bytes(2, 30 * MIB)).unwrap();
            file.set_modified(stamp).unwrap();
        }
        Action::Pass
    });
    site.cli(&["cp", &source, &site.url("file")]).run().exits(3).says("changed while it was read");
    assert_eq!(site.read("file"), None);
}

#[test]
fn a_policy_for_one_prefix_is_enough_to_manage_it() {
    let site = Site::minio();
    let inside = format!("/{}/{}", servers::BUCKET, site.key("job/"));
    site.proxy().spoil(usize::MAX, Action::Answer(403, "AccessDenied"), move |request| {
        !request.path.ends_with('/') && !request.path.starts_with(&inside)
    });
    site.cli(&["checkpoint", "save", &site.url("job"), "--state", "1"]).run().exits(0);
    for command in ["status", "verify", "gc"] {
        site.cli(&[command, &site.url("job")]).run().exits(0).says("/job");
        site.cli(&[command, &site.url("other")]).run().exits(4);
    }
}

/// The bucket's name is refused once the client is made, so nothing is sent.
#[test]
fn a_client_for_aws_itself_is_made_with_or_without_a_region() {
    let site = Site::component();
    for region in [None, Some(("AWS_REGION", "eu-west-1"))] {
        site.cli(&["status", "s3://no bucket/key"])
            .envs(region)
            .run()
            .exits(2)
            .says("a bucket's name");
    }
}
