//! The Python package, as this build makes it.

use crate::cli::{self, repository};
use crate::servers::TOOLS;
use crate::site::Site;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// A directory for the path, with the sources and the library that Cargo has built. Building the
/// wheel would compile everything once more.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (built, sources) = (cli::profile_directory(), repository().join("host/python"));
    let (library, packages) = (built.join("libonceward_python.so"), built.join("python"));
    assert!(library.exists(), "{library:?} is missing: run tests/run, which builds it");
    let _ = std::fs::remove_dir_all(&packages);
    std::fs::create_dir_all(packages.join("onceward")).unwrap();
    for entry in std::fs::read_dir(sources.join("onceward")).unwrap().flatten() {
        symlink(entry.path(), packages.join("onceward").join(entry.file_name())).unwrap();
    }
    symlink(library, packages.join("onceward/_native.abi3.so")).unwrap();
    symlink(sources.join("pyspark_onceward"), packages.join("pyspark_onceward")).unwrap();
    packages
});

impl Site {
    /// Python, with the package, the tools and this site's server.
    pub fn python(&self, arguments: &[&str]) -> Command {
        let mut command =
            self.command(TOOLS.with_file_name("python").join("bin/python"), arguments);
        command
            .env("PYTHONPATH", &*PACKAGES)
            .env("PYTHONPYCACHEPREFIX", TOOLS.with_file_name("bytecode"));
        self.equip(command)
    }
}
