//! The C library as it is installed, and programs that are built against it.

use crate::cli::{self, Run, repository};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The prefix that holds the library of this build.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = cli::profile_directory();
    let prefix = built.join("c");
    Command::new(repository().join("host/c/install")).args([&prefix, &built]).run().exits(0);
    prefix
});

pub const STRICT: [&str; 5] = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"];

pub fn pkg_config_path() -> PathBuf {
    PREFIX.join("lib/pkgconfig")
}

/// Builds a program with the flags of `package`, which is `onceward` or `onceward-static`.
pub fn build(sources: &[PathBuf], package: &str, flags: &[&str], program: &Path) {
    let mut pkg_config = Command::new("pkg-config");
    pkg_config.args(["--cflags", "--libs", package]).env("PKG_CONFIG_PATH", pkg_config_path());
    let found = String::from_utf8(pkg_config.run().exits(0).stdout).unwrap();

    let mut compiler = Command::new("cc");
    compiler.arg("-std=c99").args(STRICT).args(flags).args(sources);
    compiler.args(found.split_whitespace()).arg("-o").arg(program).run().exits(0);
}
