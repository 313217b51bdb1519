//! Reading a store's manifests and markers.

use super::Directory;
use crate::access;
use crate::format::layout::{self, CheckpointId, MARKER, Stored};
use crate::format::manifest::{Content, Index, Manifest};
use crate::format::sink::staging_home;
use crate::format::{Handle, name};
use crate::store::{At, Metadata};
use crate::text::Text;
use crate::{Code, Error, Kind, Result, limits, together};
use alloc::{string::String, vec::Vec};

/// Nearly every manifest is smaller.
const USUAL: usize = limits::INLINE_STATE + (32 << 10);

impl Directory<'_> {
    /// The manifests that were written, by their own or their witnesses' word; oldest first.
    pub fn ids(&self) -> Result<Vec<CheckpointId>> {
        let mut ids = Vec::new();
        self.each(layout::MANIFESTS, |stored, _| ids.push(stored.made_for()))?;
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    pub fn manifest(&self, id: CheckpointId) -> Result<Manifest> {
        let name = self.name(Stored::Manifest(id));
        Manifest::parse(&self.read_whole(&name)?, id).map_err(|flaw| flaw.in_object(&name))
    }

    fn read_whole(&self, name: &str) -> Result<Vec<u8>> {
        // Asking an object store for the size first would take a second round trip.
        if self.store.as_multipart().is_some() {
            let mut bytes = alloc::vec![0; USUAL];
            let count = self.store.read(name, 0, &mut bytes).needed_at(name)?;
            if count < USUAL {
                bytes.truncate(count);
                return Ok(bytes);
            }
        }
        let size = self.store.stat(name).needed_at(name)?.size;
        access::read_whole(self.store, name, size, limits::MANIFEST)
    }

    /// The bytes of a manifest, if its witness has a sound copy of them.
    pub fn spare(&self, id: CheckpointId) -> Result<Option<Vec<u8>>> {
        match self.read_whole(&self.name(Stored::Witness(id))) {
            Ok(bytes) => Ok(Manifest::parse(&bytes, id).is_ok().then_some(bytes)),
            Err(error) if error.kind() == Kind::Damaged => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The manifest of a retained checkpoint, and its content apart.
    pub fn checkpoint(&self, id: CheckpointId) -> Result<(Manifest, Content)> {
        let mut manifest = self.manifest(id)?;
        let empty = || {
            Error::new(Code::Unreadable, &self.name(Stored::Manifest(id)))
                .with_cause("it holds no checkpoint")
        };
        let content = manifest.content.take().ok_or_else(empty)?;
        Ok((manifest, content))
    }

    /// What `keep` makes of each of these checkpoints. Their reads share their round trips.
    pub fn checkpoints<T>(
        &self,
        ids: &[CheckpointId],
        keep: impl Fn(Manifest, Content) -> T,
    ) -> Vec<Result<T>> {
        together::each(self.store, ids, |store, id| {
            let (manifest, content) = Directory { store, ..*self }.checkpoint(*id)?;
            Ok(keep(manifest, content))
        })
    }

    /// The newest manifest. `None` only if none was ever acknowledged.
    pub fn head(&self) -> Result<Option<Manifest>> {
        self.with_stable_head(|head| Ok(head.cloned()))
    }

    /// The index of the newest manifest that can be read.
    pub fn newest_index(&self) -> Result<Option<Index>> {
        for id in self.ids()?.into_iter().rev() {
            match self.manifest(id) {
                Ok(manifest) => return Ok(Some(manifest.index)),
                Err(error) if error.kind() == Kind::Unavailable => return Err(error),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    /// Runs `look` on the newest manifest, as [`at_newest`](Self::at_newest) does on its id.
    pub fn with_stable_head<T>(
        &self,
        mut look: impl FnMut(Option<&Manifest>) -> Result<T>,
    ) -> Result<T> {
        self.at_newest(|id| look(id.map(|id| self.manifest(id)).transpose()?.as_ref()))
    }

    /// Acknowledges a manifest as its owner would, and says whether that succeeded: it is made
    /// durable, if `syncs`, and *then* no successor is seen.
    pub fn is_acknowledged(&self, id: CheckpointId, syncs: bool) -> Result<bool> {
        let name = self.name(Stored::Manifest(id));
        if syncs {
            self.build_on(id)?;
        }
        if !self.exists(&name)? {
            return Err(Error::new(Code::Missing, &name));
        }
        Ok(!self.is_fenced(id.epoch())?)
    }

    /// The number in a marker, if there is one.
    pub fn marker(&self, name: &str) -> Result<Option<u64>> {
        let read = |found: Metadata| {
            let bytes = access::read_whole(self.store, name, found.size, 64)?;
            MARKER.open(&bytes).and_then(|mut body| body.u64()).map_err(|flaw| flaw.in_object(name))
        };
        match self.store.stat(name).found_at(name)?.map(read) {
            Some(Err(error)) if error.code() == Code::Missing => Ok(None),
            read => read.transpose(),
        }
    }

    /// A manifest's handle, as it is reached from our root. `None` if its bytes cannot be found: they
    /// are in another store, or staged outside the directory while our root is not its writer's.
    pub fn reach(&self, index: &Index, handle: &Handle) -> Option<Handle> {
        let home = Some(&index.home).filter(|_| !index.apart)?;
        if home == self.path {
            return Some(handle.clone());
        }
        let staging = Text::new(&self.below(layout::STAGED))
            .filter(|_| *handle.staging == name::join(home, layout::STAGED))?;
        Some(Handle { staging, ..handle.clone() })
    }

    /// A target of the manifest, as it is named from our root. `None` if it lies outside, or if the
    /// store has another name than its writer gave it.
    pub fn reach_target(&self, index: &Index, target: &str) -> Option<String> {
        fn root_of<'a>(longer: &'a str, shorter: &str) -> Option<&'a str> {
            let root = longer.strip_suffix(shorter)?;
            if root.is_empty() || shorter.is_empty() { Some(root) } else { root.strip_suffix('/') }
        }
        if let Some(writers_root) = root_of(self.path, &index.home) {
            return Some(name::join(writers_root, target));
        }
        let our_root = root_of(&index.home, self.path)?;
        target.strip_prefix(our_root)?.strip_prefix('/').map(Into::into)
    }

    /// The handle of a sink whose state is apart, as it is reached from the root of its output's store,
    /// and its target there.
    pub fn reach_in(output: &str, index: &Index, handle: &Handle) -> Option<(Handle, String)> {
        let writers_output = name::above(&handle.staging).nth(1).unwrap_or_default();
        let target = name::join(output, name::below(writers_output, handle.target()));
        let staging = name::join(&staging_home(output, index.store_id), layout::STAGED);
        Some((Handle { staging: Text::new(&staging)?, ..handle.clone() }, target))
    }

    /// Targets are named from the writer's root, so they mean nothing from another.
    pub fn wrong_root(&self, index: &Index) -> Error {
        let cause = match &index.home {
            _ if index.apart => {
                "it holds files of a sink whose output is elsewhere, which only that sink reaches"
                    .into()
            }
            home => alloc::format!(
                "it holds streams, so it must be opened as {home:?} from the root that its job uses"
            ),
        };
        Error::new(Code::BadArgument, self.path).with_cause(&cause)
    }

    pub fn no_such(&self, id: Option<CheckpointId>) -> Error {
        let cause = id.map_or("it holds no checkpoint".into(), |id| {
            alloc::format!("checkpoint {id} is not retained")
        });
        Error::new(Code::NotFound, self.path).with_cause(&cause)
    }
}
