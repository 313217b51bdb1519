//! The simulated store behind an adapter that is wrong on cue.

use crate::store::Simulated;
use onceward_core::store::{
    Append, Condition, Exclusion, Fault, FileId, History, Metadata, Multipart, OpenUpload, Part,
    PartLimits, Payload, Pending, Revision, Source, Store, StoreResult, Upload, Visit,
};

/// What a call does in place of the right thing. One that makes no sense for a call does nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lie {
    Fail(Fault),
    /// It succeeds, and does nothing.
    Pretend,
    /// It succeeds where it should fail.
    HideFailure,
    /// It is carried out, and its outcome is unknown.
    LoseReply,
    /// It drops its condition, prefix, offset or token.
    Ignore,
    /// It does or gives only so much.
    Cut(usize),
    /// A count, size or checksum is this.
    Number(u64),
    /// The time of a change is this.
    Time(u64),
    /// A name, tag, version or the bytes are this.
    Text(String),
}

/// The function is asked before each call, by its name.
pub struct Liar<F>(pub F);

impl<F: Fn(&str) -> Option<Lie>> Liar<F> {
    fn call<T: Default>(
        &self,
        call: &str,
        act: impl FnOnce(Option<&Lie>) -> StoreResult<T>,
    ) -> StoreResult<T> {
        match self.0(call) {
            Some(Lie::Fail(fault)) => Err(fault.into()),
            Some(Lie::Pretend) => Ok(T::default()),
            Some(Lie::HideFailure) => Ok(act(None).unwrap_or_default()),
            Some(Lie::LoseReply) => act(None).and(Err(Fault::OutcomeUnknown.into())),
            lie => act(lie.as_ref()),
        }
    }

    fn text(
        &self,
        call: &str,
        act: impl FnOnce(Option<&Lie>) -> StoreResult<String>,
    ) -> StoreResult<String> {
        self.call(call, |lie| {
            act(lie).map(|text| if let Some(Lie::Text(other)) = lie { other.clone() } else { text })
        })
    }
}

fn unless_ignored<T: Default>(lie: Option<&Lie>, value: T) -> T {
    if lie == Some(&Lie::Ignore) { T::default() } else { value }
}

fn most(lie: Option<&Lie>) -> usize {
    if let Some(Lie::Cut(most)) = lie { *most } else { usize::MAX }
}

fn number(lie: Option<&Lie>) -> Option<u64> {
    if let Some(Lie::Number(number)) = lie { Some(*number) } else { None }
}

fn twisted(lie: Option<&Lie>, mut found: Metadata) -> Metadata {
    match lie {
        Some(Lie::Number(number)) => (found.size, found.modified) = (*number, Some(*number)),
        Some(Lie::Time(time)) => found.modified = Some(*time),
        Some(Lie::Cut(number)) => found.crc32 = Some(*number as u32),
        Some(Lie::Text(text)) => found = found.with_version(text).with_token(text),
        _ => {}
    }
    found
}

/// Frees the name, as a write that replaces would.
fn make_way(lie: Option<&Lie>, name: &str) -> StoreResult<()> {
    if lie == Some(&Lie::Ignore) { Simulated.delete(name) } else { Ok(()) }
}

fn read(
    lie: Option<&Lie>,
    buffer: &mut [u8],
    read: impl FnOnce(&mut [u8]) -> StoreResult<usize>,
) -> StoreResult<usize> {
    let count = read(buffer)?;
    if let Some(Lie::Text(text)) = lie {
        buffer.iter_mut().zip(text.bytes()).for_each(|(byte, other)| *byte = other);
    }
    Ok(number(lie).map_or(count.min(most(lie)), |number| number as usize))
}

impl<F: Fn(&str) -> Option<Lie>> Store for Liar<F> {
    fn put(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        self.call("put", |lie| {
            make_way(lie, name)
                .and_then(|()| Simulated.put(name, &bytes[..bytes.len().min(most(lie))]))
        })
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        self.call("read", |lie| {
            read(lie, buffer, |buffer| Simulated.read(name, unless_ignored(lie, offset), buffer))
        })
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        let found = self.call("stat", |lie| Ok(Some(twisted(lie, Simulated.stat(name)?))))?;
        Ok(found.unwrap_or_else(|| Metadata::new(onceward_core::store::EntryKind::Other, 0)))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        self.call("list", |lie| {
            let mut left = most(lie);
            Simulated.list(directory, unless_ignored(lie, prefix), &mut |own, found| {
                if let Some(Lie::Text(other)) = lie {
                    visit(other, found);
                }
                if left > 0 {
                    left -= 1;
                    visit(own, &twisted(lie, found.clone()));
                }
            })
        })
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        self.call("delete", |_| Simulated.delete(name))
    }

    fn as_append(&self) -> Option<&dyn Append> {
        Simulated.as_append().map(|_| self as _)
    }

    fn as_multipart(&self) -> Option<&dyn Multipart> {
        Simulated.as_multipart().map(|_| self as _)
    }

    fn as_history(&self) -> Option<&dyn History> {
        Simulated.as_history().map(|_| self as _)
    }
}

impl<F: Fn(&str) -> Option<Lie>> Append for Liar<F> {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        let file = self.call("create", |lie| {
            make_way(lie, name).and_then(|()| Simulated.create(name)).map(Some)
        })?;
        Ok(file.ok_or(Fault::Failed)?)
    }

    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        self.call("append", |lie| Simulated.append(file, &bytes[..bytes.len().min(most(lie))]))
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        self.call("sync", |_| Simulated.sync(file))
    }

    fn close(&self, _: FileId) {
        self.0("close");
    }

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        self.call("sync_existing", |_| Simulated.sync_existing(name))
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        self.call("sync_directory", |_| Simulated.sync_directory(directory))
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        self.call("rename", |lie| {
            make_way(lie, to)?;
            Simulated.rename(
                from,
                to,
                unless_ignored(lie, Some(condition)).unwrap_or(Condition::Absent),
            )
        })
    }

    fn remove_empty_directory(&self, directory: &str) {
        if self.0("remove_empty_directory") == Some(Lie::Ignore) {
            let _ = Simulated.delete(&format!("{directory}/file"));
        }
    }

    fn copy(&self, _: FileId, _: &str, _: u64, _: u64) -> StoreResult<u64> {
        self.call("copy", |lie| Ok(number(lie).unwrap_or(0)))
    }

    fn crc32(&self, _: &str, _: u64, _: u64, _: u32) -> StoreResult<Option<u32>> {
        self.call("crc32", |lie| Ok(number(lie).map(|number| number as u32)))
    }
}

fn done<T: Send + 'static>(result: StoreResult<T>) -> Pending<T> {
    Box::new(|| result)
}

impl<F: Fn(&str) -> Option<Lie>> Multipart for Liar<F> {
    fn limits(&self) -> PartLimits {
        let (mut limits, lie) = (Simulated.limits(), self.0("limits"));
        match lie {
            Some(Lie::Number(number)) => {
                (limits.max_part_size, limits.max_parts, limits.concurrency) =
                    (number, number as u32, number as u32)
            }
            Some(Lie::Cut(size)) => limits.part_size = size as u32,
            _ => {}
        }
        limits
    }

    fn exclusion(&self) -> Exclusion {
        Simulated.exclusion()
    }

    fn remember_proven(&self) {
        Simulated.remember_proven();
    }

    fn send(
        &self,
        name: &str,
        payload: Payload<'_>,
        token: Option<&str>,
        condition: Option<Condition<'_>>,
    ) -> Pending<()> {
        done(self.call("send", |lie| {
            Simulated.send(name, payload, token, unless_ignored(lie, condition))()
        }))
    }

    fn begin(&self, name: &str, token: Option<&str>) -> StoreResult<String> {
        self.text("begin", |lie| Simulated.begin(name, unless_ignored(lie, token)))
    }

    fn send_part(&self, upload: &Upload, number: u32, payload: Payload<'_>) -> Pending<String> {
        done(self.text("send_part", |_| Simulated.send_part(upload, number, payload)()))
    }

    fn copy_part(&self, upload: &Upload, number: u32, source: &Source) -> Pending<String> {
        let source = |lie: Option<&Lie>| Source {
            offset: unless_ignored(lie, source.offset),
            ..source.clone()
        };
        done(self.text("copy_part", |lie| Simulated.copy_part(upload, number, &source(lie))()))
    }

    fn complete(
        &self,
        upload: &Upload,
        tags: &[String],
        condition: Option<Condition<'_>>,
    ) -> StoreResult<()> {
        self.call("complete", |lie| {
            Simulated.complete(upload, tags, unless_ignored(lie, condition))
        })
    }

    fn abort(&self, upload: &Upload) -> StoreResult<()> {
        self.call("abort", |_| Simulated.abort(upload))
    }

    fn parts(&self, upload: &Upload) -> StoreResult<Vec<Part>> {
        let renumbered = |lie: Option<&Lie>, part: Part| Part {
            number: number(lie).map_or(part.number, |number| number as u32),
            ..part
        };
        self.call("parts", |lie| {
            Ok(Simulated
                .parts(upload)?
                .into_iter()
                .take(most(lie))
                .map(|part| renumbered(lie, part))
                .collect())
        })
    }

    fn uploads(&self, name: &str) -> StoreResult<Vec<OpenUpload>> {
        let dated = |lie: Option<&Lie>, open: OpenUpload| OpenUpload {
            began: number(lie).or(open.began),
            ..open
        };
        self.call("uploads", |lie| {
            Ok(Simulated.uploads(name)?.into_iter().map(|open| dated(lie, open)).collect())
        })
    }

    fn delete_many(&self, names: &[String]) -> Vec<StoreResult<()>> {
        names
            .iter()
            .take(most(self.0("delete_many").as_ref()))
            .map(|name| self.delete(name))
            .collect()
    }
}

impl<F: Fn(&str) -> Option<Lie>> History for Liar<F> {
    fn revisions(&self, directory: &str, prefix: &str) -> StoreResult<Vec<Revision>> {
        let resized = |lie: Option<&Lie>, old: Revision| Revision {
            size: number(lie).unwrap_or(old.size),
            ..old
        };
        self.call("revisions", |lie| {
            Ok(Simulated
                .revisions(directory, prefix)?
                .into_iter()
                .map(|old| resized(lie, old))
                .collect())
        })
    }

    fn read_revision(
        &self,
        name: &str,
        revision: &str,
        offset: u64,
        buffer: &mut [u8],
    ) -> StoreResult<usize> {
        self.call("read_revision", |lie| {
            read(lie, buffer, |buffer| {
                Simulated.read_revision(name, revision, unless_ignored(lie, offset), buffer)
            })
        })
    }
}
