//! Real filesystems, mounted for one test. This needs root, or `sudo`.

use crate::cli::Run;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

fn as_root(words: &str, paths: &[impl AsRef<OsStr>]) -> Command {
    let mut command =
        Command::new(if rustix::process::geteuid().is_root() { "env" } else { "sudo" });
    command.arg("PATH=/usr/sbin:/usr/bin:/sbin:/bin").args(words.split(' ')).args(paths);
    command
}

/// Unmounts when it is dropped.
pub struct Mount(PathBuf);

impl Mount {
    fn new(words: &str, source: &Path, at: &Path) -> Self {
        fs::create_dir_all(at).unwrap();
        as_root(words, &[source, at]).run().exits(0);
        Self(at.into())
    }

    /// `size` is in the words of `mount`, such as `20m`.
    pub fn tmpfs(at: &Path, size: &str) -> Self {
        Self::new(&format!("mount -t tmpfs -o size={size}"), "tmpfs".as_ref(), at)
    }

    /// Another view of a directory, which caches names, and their absence, as NFS does.
    pub fn caching(directory: &Path, at: &Path) -> Self {
        let words = "bindfs -o negative_timeout=30,entry_timeout=30,attr_timeout=30";
        Self::new(words, directory, at)
    }

    pub fn remount(&self, options: &str) {
        as_root(&format!("mount -o remount,{options}"), &[&self.0]).run().exits(0);
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        if !as_root("umount", &[&self.0]).run().status.success() {
            as_root("umount --lazy", &[&self.0]).run();
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filesystem {
    Ext4,
    Ext4WithoutJournal,
    Xfs,
    Btrfs,
}

impl Filesystem {
    const fn maker(self) -> &'static str {
        match self {
            Self::Ext4 => "mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0",
            Self::Ext4WithoutJournal => {
                "mkfs.ext4 -q -b 4096 -E lazy_itable_init=0 -O ^has_journal"
            }
            Self::Xfs => "mkfs.xfs -q",
            Self::Btrfs => "mkfs.btrfs -q",
        }
    }
}

/// A filesystem in an image, on a loop device.
pub struct Volume {
    filesystem: Filesystem,
    image: PathBuf,
    root: PathBuf,
    mount: Option<Mount>,
}

impl Volume {
    /// XFS takes no smaller image. It is sparse.
    const SIZE: u64 = 320 << 20;

    pub fn new(filesystem: Filesystem, root: &Path) -> Self {
        Self::with_size(filesystem, root, Self::SIZE)
    }

    pub fn with_size(filesystem: Filesystem, root: &Path, size: u64) -> Self {
        let image = root.with_extension("image");
        File::create(&image).unwrap().set_len(size).unwrap();
        as_root(filesystem.maker(), &[&image]).run().exits(0);

        let mount = Some(Mount::new("mount -o loop", &image, root));
        as_root("chmod 777", &[root]).run().exits(0);
        let volume = Self { filesystem, image, root: root.into(), mount };
        volume.sync();
        volume
    }

    pub fn sync(&self) {
        rustix::fs::syncfs(File::open(&self.root).unwrap()).unwrap();
    }

    /// Goes on with a copy of the image, which has only what was sent to the device. It is checked
    /// and mounted, as at a boot.
    pub fn cut_power(&mut self) {
        let copy = self.image.with_extension("copy");
        loop {
            let before = self.device_writes();
            Command::new("cp").arg("--sparse=always").args([&self.image, &copy]).run().exits(0);
            // A copy that a write overtook is no state that the device ever had.
            if self.device_writes() == before {
                break;
            }
        }
        self.mount = None;
        fs::rename(&copy, &self.image).unwrap();

        if matches!(self.filesystem, Filesystem::Ext4 | Filesystem::Ext4WithoutJournal) {
            let checked = as_root("e2fsck -f -y", &[&self.image]).run();
            assert!(matches!(checked.status.code(), Some(0 | 1)), "{checked:?}");
        }
        self.mount = Some(Mount::new("mount -o loop", &self.image, &self.root));
    }

    /// The counts of finished writes, and of requests under way.
    fn device_writes(&self) -> [String; 2] {
        let source = as_root("findmnt --noheadings --output SOURCE", &[&self.root]).run().exits(0);
        let device = fs::metadata(String::from_utf8(source.stdout).unwrap().trim()).unwrap().rdev();
        let [major, minor] = [rustix::fs::major(device), rustix::fs::minor(device)];
        let counts = fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/stat")).unwrap();
        [4, 8].map(|field| counts.split_whitespace().nth(field).unwrap().into())
    }
}
