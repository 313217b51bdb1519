//! MinIO and SeaweedFS on loopback, which end when the process that started them does.

use crate::{cli, wait_until};
use aws_sdk_s3::config::{BehaviorVersion, Credentials, Region, RequestChecksumCalculation};
use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use onceward::s3::{self, Client, S3Options};
use rustix::process::{Pid, Signal, kill_process};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

pub const KEY: &str = "test-key-id";
pub const SECRET: &str = "test-secret-not-to-be-shown";
pub const REGION: &str = "us-east-1";
pub const BUCKET: &str = "plain";
pub const VERSIONED_BUCKET: &str = "versioned";

pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    assert!(std::env::var_os("ONCEWARD_QUICK").is_none(), "this test is not one for `--quick`");
    let installed = Command::new(cli::repository().join("tests/install-tools.sh"))
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(installed.status.success(), "the S3 servers could not be installed");
    String::from_utf8(installed.stdout).unwrap().trim_end().into()
});

pub static MINIO: LazyLock<Server> = LazyLock::new(|| Server::minio(None).with_buckets());
pub static SEAWEEDFS: LazyLock<Server> = LazyLock::new(|| Server::seaweedfs().with_buckets());

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Below the range that the system hands out, so that no connection takes it before the server does.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> =
        LazyLock::new(|| AtomicU16::new(11_000 + (std::process::id() % 200) as u16 * 100));
    std::iter::repeat_with(|| NEXT.fetch_add(1, Relaxed))
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

pub struct Server {
    pub port: u16,
    /// Ends the server when its input closes, however this process ends.
    guard: Child,
    directory: PathBuf,
}

const GUARD: &str = r#""$@" >log 2>&1 </dev/null & server=$!; echo $server >pid; read -r _; kill -9 $server; wait; here=$PWD; cd /; rm -rf "$here""#;

impl Server {
    fn start(port: u16, program: &str, configure: impl FnOnce(&Path, &mut Command)) -> Self {
        let directory =
            tempfile::Builder::new().prefix("onceward-server").tempdir().unwrap().keep();
        let mut command = Command::new("sh");
        command.args(["-c", GUARD, "sh"]).arg(TOOLS.join(program)).current_dir(&directory);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &directory)
            .env("AWS_EC2_METADATA_DISABLED", "true");
        configure(&directory, &mut command);
        let guard = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until("the server listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { port, guard, directory }
    }

    /// That of its process.
    pub fn id(&self) -> u32 {
        std::fs::read_to_string(self.directory.join("pid")).unwrap().trim().parse().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id() as i32).unwrap(), signal).unwrap();
    }

    /// With TLS if `certificates` holds `public.crt` and `private.key`.
    pub fn minio(certificates: Option<&Path>) -> Self {
        let port = free_port();
        Self::start(port, "minio", |directory, command| {
            // A bucket is a directory, so this one is there without a request.
            std::fs::create_dir_all(directory.join("data/ready")).unwrap();
            command.args(["server", "data", "--address", &format!("127.0.0.1:{port}")]);
            command.args(
                certificates.iter().flat_map(|path| ["--certs-dir".as_ref(), path.as_os_str()]),
            );
            command.envs([
                ("MINIO_ROOT_USER", KEY),
                ("MINIO_ROOT_PASSWORD", SECRET),
                ("MINIO_SITE_REGION", REGION),
            ]);
            command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
            command.env("MINIO_KMS_SECRET_KEY", format!("test-key:{}=", "A".repeat(43)));
        })
    }

    fn seaweedfs() -> Self {
        let port = free_port();
        Self::start(port, "weed", |directory, command| {
            let identity = serde_json::json!({ "identities": [{
                "name": "test",
                "credentials": [{ "accessKey": KEY, "secretKey": SECRET }],
                "actions": ["Admin", "Read", "Write", "List", "Tagging"],
            }]});
            std::fs::write(directory.join("s3.json"), identity.to_string()).unwrap();
            command.args("server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -s3 -s3.config=s3.json -s3.port.iceberg=0".split(' '));
            command.args("-master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=200 -volume.minFreeSpace=0".split(' '));
            let ports = [
                "master.port",
                "master.port.grpc",
                "volume.port",
                "volume.port.grpc",
                "filer.port",
                "filer.port.grpc",
                "s3.port.grpc",
            ];
            command
                .args(ports.map(|flag| format!("-{flag}={}", free_port())))
                .arg(format!("-s3.port={port}"));
        })
    }

    pub fn with_buckets(self) -> Self {
        let client = self.client();
        for bucket in [BUCKET, VERSIONED_BUCKET] {
            wait_until("the server takes writes", || {
                let _ = block_on(client.create_bucket().bucket(bucket).send());
                block_on(
                    client.put_object().bucket(bucket).key("ready").body(vec![0].into()).send(),
                )
                .is_ok()
            });
        }
        let versioning =
            VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
        block_on(
            client
                .put_bucket_versioning()
                .bucket(VERSIONED_BUCKET)
                .versioning_configuration(versioning)
                .send(),
        )
        .unwrap();
        self
    }

    /// The SDK's own client, for looking and tampering behind onceward's back.
    pub fn client(&self) -> Client {
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .endpoint_url(endpoint(self.port))
            .force_path_style(true)
            .region(Region::new(REGION))
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .credentials_provider(Credentials::new(KEY, SECRET, None, None, "test"));
        Client::from_conf(config.build())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.guard.wait();
    }
}

pub fn endpoint(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

pub fn options(port: u16) -> S3Options {
    let mut options = S3Options::default();
    (options.endpoint, options.region) = (Some(endpoint(port)), Some(REGION.into()));
    options.credentials = Some(s3::Credentials::new(KEY, SECRET, None));
    options.limits.part_size = 5 << 20;
    options
}

/// The standard AWS variables, and those of an rclone remote named `test`.
pub fn environment(port: u16) -> Vec<(&'static str, String)> {
    let fixed = [
        ("AWS_ACCESS_KEY_ID", KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
        ("AWS_REGION", REGION),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("RCLONE_CONFIG", "/dev/null"),
        ("RCLONE_CONFIG_TEST_TYPE", "s3"),
        ("RCLONE_CONFIG_TEST_PROVIDER", "Minio"),
        ("RCLONE_CONFIG_TEST_ACCESS_KEY_ID", KEY),
        ("RCLONE_CONFIG_TEST_SECRET_ACCESS_KEY", SECRET),
        ("RCLONE_CONFIG_TEST_NO_CHECK_BUCKET", "true"),
    ];
    let endpoints = ["AWS_ENDPOINT_URL", "S3_ENDPOINT_URL", "RCLONE_CONFIG_TEST_ENDPOINT"]
        .map(|name| (name, endpoint(port)));
    fixed.into_iter().map(|(name, value)| (name, value.into())).chain(endpoints).collect()
}
