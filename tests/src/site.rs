//! An empty directory or prefix to test in, with ways to look and tamper that bypass onceward.

use crate::cli::{self, Run};
use crate::faulty::Faulty;
use crate::proxy::Proxy;
use crate::servers::{self, Server, block_on};
use onceward::s3::{Client, S3Options, S3Store};
use onceward::{Handle, LocalStore, Onceward, Options, Runtime, SharedStore};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub struct Site {
    pub once: Onceward,
    pub runtime: Runtime,
    native: bool,
    /// For sources and other local files. A site on disk is its subdirectory `store`.
    scratch: tempfile::TempDir,
    bucket: Option<Bucket>,
}

pub struct Bucket {
    pub server: &'static Server,
    pub client: Client,
    pub name: String,
    pub prefix: String,
    pub proxy: Proxy,
}

impl Site {
    pub fn component() -> Self {
        Self::new(false, None)
    }

    pub fn native() -> Self {
        Self::new(true, None)
    }

    pub fn minio() -> Self {
        Self::on(&servers::MINIO, servers::BUCKET)
    }

    pub fn seaweedfs() -> Self {
        Self::on(&servers::SEAWEEDFS, servers::BUCKET)
    }

    pub fn on(server: &'static Server, bucket: &str) -> Self {
        let (prefix, proxy) = (format!("t{:016x}", fastrand::u64(..)), Proxy::start(server.port));
        Self::new(
            false,
            Some(Bucket { server, client: server.client(), name: bucket.into(), prefix, proxy }),
        )
    }

    fn new(native: bool, bucket: Option<Bucket>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::create_dir(scratch.path().join("store")).unwrap();
        let store: SharedStore = match &bucket {
            None => Arc::new(LocalStore::new(scratch.path().join("store"))),
            Some(bucket) => Arc::new(
                S3Store::new(&bucket.name, &bucket.prefix, servers::options(bucket.proxy.port))
                    .unwrap(),
            ),
        };
        let runtime = if native { Runtime::native() } else { Runtime::component() };
        Self { once: Onceward::with_runtime(store, &runtime), runtime, native, scratch, bucket }
    }

    pub fn is_disk(&self) -> bool {
        self.bucket.is_none()
    }

    pub fn bucket(&self) -> &Bucket {
        self.bucket.as_ref().expect("a site on S3")
    }

    pub fn proxy(&self) -> &Proxy {
        &self.bucket().proxy
    }

    /// The same prefix, with other settings.
    pub fn with_options(&self, change: impl FnOnce(&mut S3Options)) -> Onceward {
        let (bucket, mut options) = (self.bucket(), servers::options(self.proxy().port));
        change(&mut options);
        Onceward::new(S3Store::new(&bucket.name, &bucket.prefix, options).unwrap())
    }

    /// Reaches the site by its [URLs](Self::url).
    pub fn stores(&self) -> onceward::Stores {
        let mut options = onceward::StoreOptions::new().set("region", servers::REGION).unwrap();
        if let Some(bucket) = &self.bucket {
            let endpoint = servers::endpoint(bucket.proxy.port);
            let settings = [
                ("endpoint_url", &*endpoint),
                ("key", servers::KEY),
                ("secret", servers::SECRET),
                ("part_size", "5MiB"),
            ];
            for (name, value) in settings {
                options = options.set(name, value).unwrap();
            }
        }
        onceward::Stores::with_options(options)
    }

    /// The same directory, behind a store that fails on cue.
    pub fn faulty(&self) -> (Onceward, Arc<Faulty>) {
        let faulty = Faulty::new(self.once.store().clone());
        (Onceward::with_runtime(faulty.clone(), &self.runtime), faulty)
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Writes a local file outside the store, and returns its path.
    pub fn source(&self, name: &str, bytes: &[u8]) -> String {
        write_file(&self.scratch(name), bytes);
        self.scratch(name).to_str().unwrap().into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch("store").join(name)
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.bucket().prefix)
    }

    pub fn url(&self, name: &str) -> String {
        match &self.bucket {
            None => self.path(name).to_str().unwrap().into(),
            Some(bucket) => format!("s3://{}/{}", bucket.name, self.key(name)),
        }
    }

    pub fn binary(&self) -> &'static Path {
        if self.native { &cli::NATIVE } else { &cli::COMPONENT }
    }

    /// The command, with an empty home and no usable temporary or cache directory.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        self.command(self.binary(), arguments)
    }

    pub fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments)
            .current_dir(self.scratch.path())
            .env_clear()
            .env("PATH", "/usr/bin:/bin");
        command.envs([
            ("HOME", "/nonexistent"),
            ("TMPDIR", "/dev/null"),
            ("XDG_CACHE_HOME", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command.envs(self.bucket.iter().flat_map(|bucket| servers::environment(bucket.proxy.port)));
        command
    }

    /// Gives a command the tools, and a home and a temporary directory that go with the site.
    pub fn equip(&self, mut command: Command) -> Command {
        command
            .env("PATH", path_with(&servers::TOOLS))
            .env("LANG", "C.UTF-8")
            .env_remove("XDG_CACHE_HOME");
        command.envs(["HOME", "TMPDIR"].map(|name| (name, self.scratch(""))));
        command
    }

    /// `durable_bytes` as the command reports it.
    pub fn durable(&self, name: &str) -> u64 {
        self.cli(&["status", &self.url(name), "--json"]).run().exits(0).json()["durable_bytes"]
            .as_u64()
            .unwrap_or(0)
    }

    /// Persists `bytes` in a new stream, which then crashes.
    pub fn persisted(&self, target: &str, bytes: &[u8]) -> Handle {
        self.stream(target, bytes).persist().unwrap()
    }

    pub fn sealed(&self, target: &str, bytes: &[u8]) -> Handle {
        self.stream(target, bytes).seal().unwrap().handle().clone()
    }

    pub fn stream(&self, target: &str, bytes: &[u8]) -> onceward::Stream {
        let mut stream = self.once.open(target, &Options::new()).unwrap();
        stream.append(bytes).unwrap();
        stream
    }

    pub fn resumed(&self, handle: &Handle, bytes: &[u8]) -> onceward::Stream {
        let mut stream = self.once.recover(handle, &Options::new()).unwrap();
        stream.append(bytes).unwrap();
        stream
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let Some(bucket) = &self.bucket else {
            return std::fs::read(self.path(name)).ok();
        };
        block_on(async {
            match bucket.client.get_object().bucket(&bucket.name).key(self.key(name)).send().await {
                Err(error)
                    if error.raw_response().is_some_and(|reply| reply.status().as_u16() == 404) =>
                {
                    None
                }
                reply => Some(reply.unwrap().body.collect().await.unwrap().to_vec()),
            }
        })
    }

    #[track_caller]
    pub fn assert_holds(&self, name: &str, expected: &[u8]) {
        let found = self.read(name).unwrap_or_else(|| panic!("{name:?} does not exist"));
        assert!(
            found == expected,
            "{name:?} holds {} other bytes, not the {} expected",
            found.len(),
            expected.len()
        );
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        let Some(bucket) = &self.bucket else {
            return write_file(&self.path(name), bytes);
        };
        block_on(
            bucket
                .client
                .put_object()
                .bucket(&bucket.name)
                .key(self.key(name))
                .body(bytes.to_vec().into())
                .send(),
        )
        .unwrap();
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(name).unwrap();
        change(&mut bytes);
        self.write(name, &bytes);
    }

    pub fn remove(&self, name: &str) {
        let Some(bucket) = &self.bucket else {
            return std::fs::remove_file(self.path(name)).unwrap();
        };
        block_on(bucket.client.delete_object().bucket(&bucket.name).key(self.key(name)).send())
            .unwrap();
    }

    /// All files or keys, sorted.
    pub fn names(&self) -> Vec<String> {
        let mut names = match &self.bucket {
            None => files_below(&self.path("")),
            Some(bucket) => {
                let pages = bucket
                    .client
                    .list_objects_v2()
                    .bucket(&bucket.name)
                    .prefix(self.key(""))
                    .into_paginator()
                    .send();
                let objects = block_on(pages.try_collect())
                    .unwrap()
                    .into_iter()
                    .flat_map(|page| page.contents.unwrap_or_default());
                objects
                    .map(|object| object.key.unwrap()[bucket.prefix.len() + 1..].into())
                    .collect()
            }
        };
        names.sort();
        names
    }

    pub fn names_ending(&self, ending: &str) -> Vec<String> {
        self.names().into_iter().filter(|name| name.ends_with(ending)).collect()
    }

    /// The objects that hold staged bytes, in the order written.
    pub fn staged(&self) -> Vec<String> {
        self.names_ending(if self.is_disk() { ".segment" } else { ".piece" })
    }

    /// The key and id of each open upload that went through the proxy.
    pub fn open_uploads(&self) -> Vec<(String, String)> {
        let Some(bucket) = &self.bucket else { return Vec::new() };
        let begun = bucket.proxy.seen().into_iter().filter(|request| request.is_begin());
        let keys: std::collections::BTreeSet<_> =
            begun.map(|request| request.path[bucket.name.len() + 2..].to_owned()).collect();
        let list = |key| {
            block_on(bucket.client.list_multipart_uploads().bucket(&bucket.name).prefix(key).send())
                .unwrap()
                .uploads
        };
        keys.iter()
            .filter_map(list)
            .flatten()
            .map(|upload| (upload.key.unwrap(), upload.upload_id.unwrap()))
            .collect()
    }

    /// Drops every open upload, as a server does after a day.
    pub fn expire_uploads(&self) {
        let bucket = self.bucket();
        for (key, id) in self.open_uploads() {
            let abort = bucket.client.abort_multipart_upload().bucket(&bucket.name);
            block_on(abort.key(key).upload_id(id).send()).unwrap();
        }
    }

    /// All files or keys but the latest receipts.
    pub fn names_beside_receipts(&self) -> Vec<String> {
        let mut names = self.names();
        names.retain(|name| !name.contains(onceward::RECEIPTS_DIRECTORY));
        names
    }

    /// As [`assert_only`](Self::assert_only), once handles have been committed.
    #[track_caller]
    pub fn assert_only_with_receipts(&self, names: &[&str]) {
        assert_eq!(self.names_beside_receipts(), names);
        assert_eq!(self.open_uploads(), []);
        assert!(!self.path(".onceward").exists());
    }

    /// Exactly these files are there, and no staging, not even its directory or an open upload.
    #[track_caller]
    pub fn assert_only(&self, names: &[&str]) {
        assert_eq!(self.names(), names);
        assert_eq!(self.open_uploads(), []);
        assert!(!self.path(".onceward").exists());
    }
}

pub(crate) fn path_with(tools: &Path) -> String {
    format!("{}:{}", tools.display(), std::env::var("PATH").unwrap())
}

fn write_file(path: &Path, bytes: &[u8]) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// The names, from `root`, of all that is not a directory.
pub fn files_below(root: &Path) -> Vec<String> {
    let below = |entry: std::fs::DirEntry| {
        let own = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type().unwrap().is_dir() {
            true => {
                files_below(&entry.path()).into_iter().map(|name| format!("{own}/{name}")).collect()
            }
            false => vec![own],
        }
    };
    std::fs::read_dir(root).into_iter().flatten().flatten().flat_map(below).collect()
}
