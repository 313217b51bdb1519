//! Go programs on the C library of this build.

use crate::c;
use crate::cli::{self, Run, repository};
use crate::servers::TOOLS;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Without inlining and debug information, a Collector compiles sooner.
pub const COMPILER_FLAGS: &str = if cfg!(debug_assertions) { "all=-l -dwarf=false" } else { "" };

/// Gives a command all that Go needs. Every test has the same flags, so that they share what is compiled.
pub fn equip(mut command: Command) -> Command {
    let race = cfg!(debug_assertions);
    let flags = format!(
        "-buildvcs=false -trimpath -tags=onceward_shared -race={race} '-gcflags={COMPILER_FLAGS}'"
    );
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), TOOLS.display());
    command.env("PATH", path).env("PKG_CONFIG_PATH", c::pkg_config_path());
    command.env("GOFLAGS", flags).env("CGO_ENABLED", "1").env("CC", "cc");
    // Go does not see that pkg-config now names another build.
    command.env("CGO_CPPFLAGS", format!("-I{}", c::PREFIX.join("include").display()));
    command
}

/// `go`, in a module of this repository.
pub fn go(module: &str, arguments: &[&str]) -> Command {
    let mut command = equip(Command::new("go"));
    command.args(arguments).current_dir(repository().join(module));
    command
}

pub fn directory() -> PathBuf {
    let directory = cli::profile_directory().join("go");
    std::fs::create_dir_all(&directory).unwrap();
    directory
}

pub fn build(module: &str, package: &str) -> PathBuf {
    let program = directory().join(Path::new(package).file_name().unwrap());
    go(module, &["build", "-o", program.to_str().unwrap(), package]).run().exits(0);
    program
}
