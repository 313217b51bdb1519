//! The callbacks of a store like a disk.

use super::table::AppendTable;
use super::{Lent, ask, ask_about, require_all};
use crate::arguments::{Context, Data};
use onceward::Result;
use onceward::store::{Append, Condition, FileId, StoreResult};

pub(super) struct AppendCallbacks {
    context: Context,
    table: AppendTable,
}

impl AppendCallbacks {
    pub fn new(context: Context, table: &AppendTable) -> Result<Self> {
        require_all(&[
            ("create", table.create.is_some()),
            ("append", table.append.is_some()),
            ("sync", table.sync.is_some()),
            ("close", table.close.is_some()),
            ("sync_existing", table.sync_existing.is_some()),
            ("sync_directory", table.sync_directory.is_some()),
            ("rename", table.rename.is_some()),
        ])?;
        Ok(Self { context, table: *table })
    }
}

impl Append for AppendCallbacks {
    fn create(&self, name: &str) -> StoreResult<FileId> {
        let name = Lent::new(name)?;
        let mut file = 0;
        ask(self.table.create, |create, reply| {
            create(self.context, name.text(), &mut file, reply)
        })?;
        Ok(FileId(file))
    }

    fn append(&self, file: FileId, bytes: &[u8]) -> StoreResult<()> {
        ask(self.table.append, |append, reply| {
            append(self.context, file.0, Data::of(bytes), bytes.len(), reply)
        })?;
        Ok(())
    }

    fn sync(&self, file: FileId) -> StoreResult<()> {
        ask(self.table.sync, |sync, reply| sync(self.context, file.0, reply)).map(drop)
    }

    fn close(&self, file: FileId) {
        if let Some(close) = self.table.close {
            close(self.context, file.0);
        }
    }

    fn sync_existing(&self, name: &str) -> StoreResult<()> {
        ask_about(self.table.sync_existing, self.context, name).map(drop)
    }

    fn sync_directory(&self, directory: &str) -> StoreResult<()> {
        ask_about(self.table.sync_directory, self.context, directory).map(drop)
    }

    fn rename(&self, from: &str, to: &str, condition: Condition<'_>) -> StoreResult<()> {
        let from = Lent::new(from)?;
        let to = Lent::new(to)?;
        let version = Lent::version(Some(condition))?;
        ask(self.table.rename, |rename, reply| {
            rename(self.context, from.text(), to.text(), version.text(), reply)
        })?;
        Ok(())
    }

    fn remove_empty_directory(&self, directory: &str) {
        if let Some(remove) = self.table.remove_empty_directory
            && let Ok(directory) = Lent::new(directory)
        {
            remove(self.context, directory.text());
        }
    }
}
