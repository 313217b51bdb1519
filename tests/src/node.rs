//! The JavaScript package, built, packed and installed as a user gets it.

use crate::cli::{self, Run, repository};
use crate::servers::TOOLS;
use crate::site::Site;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

pub fn sources() -> PathBuf {
    repository().join("host/js")
}

/// Packing builds `dist` too.
static TARBALL: LazyLock<PathBuf> = LazyLock::new(|| {
    let (mut npm, to) = (Command::new("npm"), cli::profile_directory());
    npm.env("PATH", crate::site::path_with(&TOOLS)).current_dir(sources());
    let name = npm.args(["pack", "--silent", "--pack-destination"]).arg(&to).run().exits(0).stdout;
    to.join(String::from_utf8(name).unwrap().lines().last().unwrap())
});

impl Site {
    /// Node, with the tools, the command and this site's server.
    pub fn node(&self, arguments: &[&str]) -> Command {
        LazyLock::force(&TARBALL);
        let mut node = self.equip(self.command("node", arguments));
        node.env("ONCEWARD_BIN", self.binary());
        node
    }

    /// Installs the package beside the site, which is outside the checkout.
    pub fn install_package(&self) {
        self.source("package.json", b"{}");
        let install = ["install", "--offline", "--no-audit", TARBALL.to_str().unwrap()];
        self.equip(self.command("npm", &install)).run().exits(0);
    }
}
