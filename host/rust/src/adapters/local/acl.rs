//! A file's POSIX access control list, in the form in which Linux keeps it.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const OWNER: Whom = (0x01, NOBODY);
const USER: u16 = 0x02;
const OWN_GROUP: Whom = (0x04, NOBODY);
const GROUP: u16 = 0x08;
const MASK: Whom = (0x10, NOBODY);
const OTHERS: Whom = (0x20, NOBODY);
const NOBODY: u32 = u32::MAX;

/// An entry's tag, and the id of its user or group.
type Whom = (u16, u32);

/// Each entry has bits from 0 to 7.
#[derive(PartialEq, Eq)]
pub struct Acl(BTreeMap<Whom, u32>);

impl Acl {
    /// The bits that it gives to everyone beside the owner.
    pub fn common_bits(&self) -> u32 {
        let others = self.0.iter().filter(|(whom, _)| **whom != OWNER);
        others.fold(0o7, |common, (_, bits)| common & bits)
    }

    /// The rights of `model`, for a directory with another owner or group: those get entries by their ids.
    pub fn naming_owners(model: &Metadata, acl: Option<Self>) -> Self {
        let [owner, group, others] = [6, 3, 0].map(|shift| model.mode() >> shift & 0o7);
        let mut entries = acl.map_or_else(|| BTreeMap::from([(OWN_GROUP, group)]), |acl| acl.0);
        // With an ACL, the mode's middle bits are its mask.
        entries.values_mut().for_each(|bits| *bits &= group);
        let own_group = entries.get(&OWN_GROUP).copied().unwrap_or_default();
        *entries.entry((GROUP, model.gid())).or_default() |= own_group;
        entries.extend([
            (OWNER, 0o7),
            ((USER, model.uid()), owner),
            (OWN_GROUP, own_group & others),
            (MASK, 0o7),
            (OTHERS, others),
        ]);
        Self(entries)
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::{Acl, File, Path, io};
    use rustix::io::Errno;

    const VERSION: [u8; 4] = 2_u32.to_le_bytes();
    const LARGEST: usize = 64 << 10;
    const ACCESS: &str = "system.posix_acl_access";
    const DEFAULT: &str = "system.posix_acl_default";

    /// `None` if the file's mode says all.
    pub fn read(path: &Path) -> io::Result<Option<Acl>> {
        read_attribute(path, ACCESS)
    }

    /// The one that a directory gives to new files.
    pub fn read_default(directory: &Path) -> io::Result<Option<Acl>> {
        read_attribute(directory, DEFAULT)
    }

    fn read_attribute(path: &Path, name: &str) -> io::Result<Option<Acl>> {
        let mut bytes = Vec::with_capacity(LARGEST);
        match rustix::fs::getxattr(path, name, rustix::buffer::spare_capacity(&mut bytes)) {
            Err(Errno::NODATA | Errno::NOTSUP) => return Ok(None),
            read => read?,
        };
        let (entries, _) = bytes.get(VERSION.len()..).unwrap_or_default().as_chunks();
        let parse = |&[tag, _, bits, _, id @ ..]: &[u8; 8]| {
            ((u16::from(tag), u32::from_le_bytes(id)), u32::from(bits))
        };
        Ok(Some(Acl(entries.iter().map(parse).collect())))
    }

    /// With `None` it removes the one that the file may have from its directory.
    pub fn write(file: &File, acl: Option<&Acl>) -> io::Result<()> {
        let Some(acl) = acl else {
            return match rustix::fs::fremovexattr(file, ACCESS) {
                Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
                removed => Ok(removed?),
            };
        };
        let mut bytes = Vec::from(VERSION);
        for ((tag, id), bits) in &acl.0 {
            bytes.extend(tag.to_le_bytes());
            bytes.extend((*bits as u16).to_le_bytes());
            bytes.extend(id.to_le_bytes());
        }
        Ok(rustix::fs::fsetxattr(file, ACCESS, &bytes, rustix::fs::XattrFlags::empty())?)
    }
}

#[cfg(target_os = "linux")]
pub use linux::{read, read_default, write};

#[cfg(not(target_os = "linux"))]
pub use read as read_default;

#[cfg(not(target_os = "linux"))]
pub fn read(_: &Path) -> io::Result<Option<Acl>> {
    Ok(None)
}

#[cfg(not(target_os = "linux"))]
pub fn write(_: &File, _: Option<&Acl>) -> io::Result<()> {
    Ok(())
}
