//! The jars, as this build makes them, and the versions of Flink that they run in.

use crate::cli::{self, Run, repository};
use crate::servers::TOOLS;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Builds and lints all Java, around the native library that Cargo has built.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let native = cli::profile_directory();
    let library = native.join("libonceward_jni.so");
    assert!(library.exists(), "{library:?} is missing: run tests/run, which builds it");
    LazyLock::force(&TOOLS);
    Command::new(repository().join("tests/install-flink.sh")).run().exits(0);

    let sources = repository().join("host/jvm");
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--activate-profiles=tests", "package"]);
    maven.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    maven.arg(format!("-Dnative.directory={}", native.display()));
    maven.env("MAVEN_OPTS", SHORT_LIVED.join(" ")).current_dir(&sources).run().exits(0);
    sources
});

/// For a JVM that ends before its best compiler would pay.
pub const SHORT_LIVED: [&str; 2] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];

/// What Flink's own scripts open on Java 17.
pub fn module_flags() -> Vec<String> {
    let packages = [
        "java.lang",
        "java.lang.reflect",
        "java.io",
        "java.net",
        "java.nio",
        "java.text",
        "java.time",
        "java.util",
        "java.util.concurrent",
        "java.util.concurrent.atomic",
        "java.util.concurrent.locks",
        "sun.net.util",
        "sun.nio.ch",
    ];
    packages.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")).into()
}

pub fn library_jar() -> PathBuf {
    BUILT.join("library/target/onceward.jar")
}

pub fn plugin_jar() -> PathBuf {
    BUILT.join("flink/target/onceward-flink.jar")
}

pub fn seatunnel_jar() -> PathBuf {
    BUILT.join("seatunnel/target/onceward-seatunnel.jar")
}

/// Something that the module of the tests has built or fetched.
pub fn of_tests(name: &str) -> PathBuf {
    BUILT.join("tests/target").join(name)
}

/// A version of Flink: `1.20` or `2.3`, or `1.15` for its snapshots alone.
#[derive(Clone, Copy)]
pub struct Flink(pub &'static str);

impl Flink {
    /// The directory whose `lib` holds the distribution's jars.
    pub fn home(self) -> PathBuf {
        LazyLock::force(&BUILT);
        let home = TOOLS.with_file_name(format!("flink-{}", self.0));
        // Only long runs need it.
        if self.0 == "1.15" {
            Command::new(repository().join("scripts/fetch-flink"))
                .arg("1.15.4")
                .arg(&home)
                .run()
                .exits(0);
        }
        home
    }

    /// Puts Flink's S3 plugin of a kind, such as `hadoop`, in a folder.
    pub fn install_s3(self, kind: &str, folder: &Path) {
        for jar in std::fs::read_dir(of_tests(&format!("s3-{kind}-{}", self.0))).unwrap() {
            install(&jar.unwrap().path(), folder);
        }
    }
}

/// Copies a jar into a folder, as a user would.
pub fn install(jar: &Path, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    std::fs::copy(jar, folder.join(jar.file_name().unwrap())).unwrap();
}
