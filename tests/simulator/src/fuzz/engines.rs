//! The readers of Flink's and SeaTunnel's files. An input replaces one file of a real snapshot.

use crate::meter::peak_of;
use onceward_core::audit;
use onceward_core::inspect::Query;
use onceward_core::report::Verification;
use onceward_core::store::{EntryKind, Fault, Metadata, Store, StoreResult, Visit};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

/// The buffers of an audit, and its report of a real snapshot.
const OVERHEAD: usize = 1 << 20;

/// A finding takes some hundred bytes, and a reference to a file may take only a dozen.
const BYTES_FOR_A_BYTE: usize = 64;

/// All of `tests/snapshots`.
pub static FILES: LazyLock<BTreeMap<String, Vec<u8>>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("snapshots");
    let mut files = BTreeMap::new();
    let mut pending = vec![root.clone()];
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
                files.insert(name.into(), std::fs::read(&path).unwrap());
            }
        }
    }
    files
});

/// The files, with one replaced. Any write fails the run.
pub struct Replaced<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
}

impl Replaced<'_> {
    fn get(&self, name: &str) -> Option<&[u8]> {
        if name == self.name { Some(self.bytes) } else { FILES.get(name).map(Vec::as_slice) }
    }

    /// Checks the directory that the file is in, or its job's if that is a shared one.
    pub fn verify(&self) -> Verification {
        let directory = self.name.rsplit_once('/').unwrap().0;
        let location = directory.split_once("/taskowned").map_or(directory, |(job, _)| job);
        let mut query = Query::new(location);
        query.root = "/data".into();
        query.maps = ["hadoop", "native"]
            .map(|kind| (format!("s3://flink/{kind}"), format!("flink-2.3-s3-{kind}")))
            .into();
        audit::verify(self, &[], &query).unwrap()
    }
}

impl Store for Replaced<'_> {
    fn put(&self, name: &str, _: &[u8]) -> StoreResult<()> {
        panic!("{name} is written");
    }

    fn delete(&self, name: &str) -> StoreResult<()> {
        panic!("{name} is deleted");
    }

    fn read(&self, name: &str, offset: u64, buffer: &mut [u8]) -> StoreResult<usize> {
        let rest =
            self.get(name).ok_or(Fault::NotFound)?.get(offset as usize..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn stat(&self, name: &str) -> StoreResult<Metadata> {
        Ok(Metadata::new(EntryKind::Object, self.get(name).ok_or(Fault::NotFound)?.len() as u64))
    }

    fn list(&self, directory: &str, prefix: &str, visit: &mut Visit<'_>) -> StoreResult<()> {
        let start = format!("{directory}/{prefix}");
        let mut last = "";
        for (name, _) in
            FILES.range(start.clone()..).take_while(|(name, _)| name.starts_with(&start))
        {
            match name[directory.len() + 1..].split_once('/') {
                None => visit(&name[directory.len() + 1..], &self.stat(name)?),
                Some((own, _)) if std::mem::replace(&mut last, own) != own => {
                    visit(own, &Metadata::new(EntryKind::Directory, 0));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// The files that a target replaces.
pub type Names = LazyLock<Vec<&'static str>>;

fn named(is_chosen: fn(&str, &[u8]) -> bool) -> Vec<&'static str> {
    FILES
        .iter()
        .filter(|(name, bytes)| is_chosen(name, bytes))
        .map(|(name, _)| name.as_str())
        .collect()
}

pub static METADATA: Names = LazyLock::new(|| named(|name, _| name.ends_with("/_metadata")));
pub static SER: Names = LazyLock::new(|| named(|name, _| name.ends_with(".ser")));

/// Operator state that has a file of its own. Some of it is compressed.
pub static SINK_STATE: Names = LazyLock::new(|| {
    named(|name, bytes| {
        let has = |state: &[u8]| bytes.windows(state.len()).any(|window| window == state);
        !name.ends_with("/_metadata") && (has(b"_raw_state") || has(b"bucket-states"))
    })
});

/// Each starts with the number of the file that it replaces.
pub fn samples(names: &[&str]) -> Vec<Vec<u8>> {
    (0..).zip(names).map(|(number, name)| [&[number], &FILES[*name][..]].concat()).collect()
}

pub fn run(names: &[&str], number: u8, bytes: &[u8]) {
    let store = Replaced { name: names[usize::from(number) % names.len()], bytes };
    let peak = peak_of(|| {
        for finding in store.verify().findings {
            let offset = finding.impact.and_then(|impact| impact.offset);
            assert!(
                finding.object != store.name
                    || offset <= Some(bytes.len().max(FILES[store.name].len()) as u64)
            );
        }
    });
    assert!(peak <= OVERHEAD + BYTES_FOR_A_BYTE * bytes.len(), "{peak} bytes were held at once");
}
