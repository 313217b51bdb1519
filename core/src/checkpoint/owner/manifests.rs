//! Writing the next manifest, and learning whether it counts.

use super::Owner;
use crate::checkpoint::{CheckpointId, room, within};
use crate::format::Handle;
use crate::format::layout::Stored;
use crate::format::manifest::{Content, Index, Manifest};
use crate::store::Call;
use crate::stream::StoreRef;
use crate::{Code, Result, limits, together};
use alloc::{collections::BTreeSet, vec::Vec};

impl<S: StoreRef> Owner<S> {
    /// Acknowledges the epoch's first manifest. Only after it may anything be published or deleted.
    pub fn establish(&mut self, retained: Vec<CheckpointId>) -> Result<()> {
        let marker = self.directory().name(Stored::Epoch(0));
        let look = together::start(self.store.store(), Call::Stat { name: &marker });
        self.write(retained, None)?;
        if look.is_some_and(|wait| wait().is_ok()) {
            return Ok(());
        }
        self.directory().mark_used(self.next.store_id)
    }

    /// Acknowledges the manifest that an earlier failure left in doubt, if there is one.
    pub fn settle(&mut self) -> Result<()> {
        self.check_owner()?;
        match self.unsettled.take() {
            Some(manifest) => self.acknowledge(manifest, true),
            None => Ok(()),
        }
    }

    /// Writes and acknowledges the next manifest, which retains only `retained`, and `content`.
    pub fn write(
        &mut self,
        mut retained: Vec<CheckpointId>,
        content: Option<Content>,
    ) -> Result<CheckpointId> {
        for handle in content.iter().flat_map(|content| &content.streams) {
            if let Some(open) = self.next.open.get_mut(&handle.lineage())
                && handle.head.attempt.order >= open.order
            {
                open.handle = Some(handle.clone());
            }
        }

        let mut index = self.next.clone();
        if let Some(content) = &content {
            // After a failed save the caller cannot know whether its files are pending, and lists them again.
            let listed: BTreeSet<_> = content.files.iter().map(Handle::lineage).collect();
            index.carried.retain(|file| !listed.contains(&file.lineage()));
            retained.push(index.id);
            retained.drain(..retained.len().saturating_sub(index.retain as usize));
            index.files_listed = index.files_listed.saturating_add(content.files.len() as u64);
        }
        let manifest = Manifest { index: Index { retained, ..index }, content };
        let pending = manifest.pending().count();
        within(limits::HANDLES, pending, &self.path, "too many files wait to be published")?;

        let id = manifest.index.id;
        self.advance()?;
        self.acknowledge(manifest, false)?;
        Ok(id)
    }

    /// A sequence number is never used twice, whatever became of it.
    pub fn advance(&mut self) -> Result<()> {
        let sequence = self.next.id.sequence() as usize;
        within(u32::MAX as usize - 1, sequence, &self.path, "take the store over again to go on")?;
        self.next.id.0 += 1;
        Ok(())
    }

    fn acknowledge(&mut self, manifest: Manifest, mut in_doubt: bool) -> Result<()> {
        let directory = self.directory();
        let bytes = manifest.to_bytes();
        within(limits::MANIFEST, bytes.len(), &self.path, "the manifest is too large")?;

        // In a shared epoch, the name may go to other bytes once it is retired.
        let keeps_spare = bytes.len() <= limits::SPARE && !self.kind.shares_epoch();
        let spare = if keeps_spare { &bytes[..] } else { &[] };
        match directory.acknowledge(manifest.index.id, &bytes, spare, &mut in_doubt) {
            Ok(is_owner) => self.fenced = !is_owner,
            Err(error) => {
                if !in_doubt && error.code() == Code::NoSpace {
                    room::give_back_for(directory, &manifest);
                }
                let may_have_landed = in_doubt || error.code() == Code::OutcomeUnknown;
                self.unsettled = may_have_landed.then_some(manifest);
                return Err(self.explain(error));
            }
        }
        self.fenced = self.fenced || self.is_overtaken(self.directory())?;
        self.check_owner()?;

        self.note_acknowledged(manifest);
        Ok(())
    }

    /// Makes the manifest the one that the next starts from, and that cleanup works from.
    fn note_acknowledged(&mut self, manifest: Manifest) {
        let index = Index { carried: manifest.pending().cloned().collect(), ..manifest.index };
        if let Some(content) = manifest.content {
            self.contents.insert(index.id, Ok(content.without_state()));
        }

        let is_retired = |id: &CheckpointId| index.retained.binary_search(id).is_err();
        for (_, retired) in self.contents.extract_if(.., |id, _| is_retired(id)) {
            let Ok(content) = retired else {
                self.blobs_dirty = true;
                self.staged_dirty = true;
                continue;
            };
            self.blobs_dirty |= content.references().next().is_some();
            self.staged_dirty |= !content.streams.is_empty() || !content.files.is_empty();
        }

        let open = core::mem::take(&mut self.next.open);
        self.next = Index { id: self.next.id, open, ..index.clone() };
        // The receipts of the files that the manifest before listed are no longer needed.
        let before = self.acknowledged.replace(index);
        self.staged_dirty |= before.is_some_and(|before| !before.carried.is_empty());
    }
}
