//! A file's POSIX access control list, in the form in which Linux keeps it.

use std::fs::File;
use std::io;
use std::path::Path;

const HEADER: usize = 4;
const ENTRY: usize = 8;
const OWNER: u8 = 1;

pub struct Acl(Vec<u8>);

impl Acl {
    /// The bits, from 0 to 7, that it gives to everyone beside the owner.
    pub fn common_bits(&self) -> u32 {
        let entries = self.0.get(HEADER..).unwrap_or_default().chunks_exact(ENTRY);
        let others = entries.filter(|entry| entry[0] != OWNER);
        others.fold(0o7, |bits, entry| bits & u32::from(entry[2]))
    }
}

#[cfg(target_os = "linux")]
const NAME: &str = "system.posix_acl_access";

/// `None` if the file's mode says all.
#[cfg(target_os = "linux")]
pub fn read(path: &Path) -> io::Result<Option<Acl>> {
    use rustix::io::Errno;
    let mut bytes = match rustix::fs::getxattr(path, NAME, &mut [0_u8; 0][..]) {
        Err(Errno::NODATA | Errno::NOTSUP) => return Ok(None),
        length => vec![0; length?],
    };
    let length = rustix::fs::getxattr(path, NAME, &mut bytes[..])?;
    bytes.truncate(length);
    Ok(Some(Acl(bytes)))
}

/// With `None` it removes the one that the file may have from its directory.
#[cfg(target_os = "linux")]
pub fn write(file: &File, acl: Option<&Acl>) -> io::Result<()> {
    use rustix::io::Errno;
    match acl {
        Some(acl) => {
            Ok(rustix::fs::fsetxattr(file, NAME, &acl.0, rustix::fs::XattrFlags::empty())?)
        }
        None => match rustix::fs::fremovexattr(file, NAME) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
            removed => Ok(removed?),
        },
    }
}

#[cfg(not(target_os = "linux"))]
pub fn read(_: &Path) -> io::Result<Option<Acl>> {
    Ok(None)
}

#[cfg(not(target_os = "linux"))]
pub fn write(_: &File, _: Option<&Acl>) -> io::Result<()> {
    Ok(())
}
