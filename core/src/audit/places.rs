//! The stores that an audit may read, by their addresses.

use super::address;
use crate::format::name;
use crate::inspect::Query;
use crate::store::{At, EntryKind, Metadata, Store, StoreResult};
use crate::{Code, Error, Kind, Result, limits};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};
use core::cell::RefCell;

/// Another store, with the path or URL of its root.
pub type Elsewhere<'a> = (&'a str, &'a dyn Store);

/// An entry of a directory. It is smaller than [`Metadata`], since there may be a million.
pub(super) struct Entry {
    pub own: String,
    pub kind: EntryKind,
    pub size: u64,
    pub modified: Option<u64>,
}

pub(super) struct Places<'a> {
    /// The address of the query's own store.
    pub root: String,
    /// That of the query's location.
    pub location: String,
    /// Where the user says that directories are now.
    maps: Vec<(String, String)>,
    used_maps: RefCell<BTreeSet<String>>,
    /// The query's own comes first.
    stores: Vec<(String, &'a dyn Store)>,
    /// The other stores that have failed, which are not worth another wait.
    broken: RefCell<BTreeMap<String, Error>>,
    unreached: RefCell<BTreeSet<String>>,
}

fn has_entry(store: &dyn Store, directory: &str) -> StoreResult<bool> {
    let mut has_entry = false;
    store.list(directory, "", &mut |_, _| has_entry = true).map(|()| has_entry)
}

impl<'a> Places<'a> {
    pub fn new(store: &'a dyn Store, other: &[Elsewhere<'a>], query: &Query) -> Self {
        let root = if query.root.is_empty() { ".".into() } else { address::parse(&query.root) };
        let mut stores = alloc::vec![(root.clone(), store)];
        stores.extend(other.iter().map(|(root, store)| (address::parse(root), *store)));

        let mut places = Self {
            location: address::join(&root, &query.location),
            root,
            maps: Vec::new(),
            used_maps: RefCell::default(),
            stores,
            broken: RefCell::default(),
            unreached: RefCell::default(),
        };
        let parse = |(from, to): &(String, String)| (address::parse(from), places.address_of(to));
        places.maps = query.maps.iter().map(parse).collect();
        places
    }

    /// The address of a path, a URL, or a name in the query's own store.
    pub fn address_of(&self, given: &str) -> String {
        let address = address::parse(given);
        if address::is_absolute(&address) { address } else { address::join(&self.root, &address) }
    }

    /// How a report names an address: from the root, if it lies there.
    pub fn name_of(&self, address: &str) -> String {
        address::below(&self.root, address).unwrap_or(address).into()
    }

    /// Where the user says that something is now. The longest map counts.
    pub fn mapped(&self, stored: &str) -> Option<String> {
        let maps = self.maps.iter().filter(|(from, _)| address::below(from, stored).is_some());
        let maps: Vec<_> = maps.collect();
        self.used_maps.borrow_mut().extend(maps.iter().map(|(from, _)| from.clone()));
        let (from, to) = maps.into_iter().max_by_key(|(from, _)| from.len())?;
        address::rebase(stored, from, to)
    }

    /// What the user has mapped, and no snapshot has named so far.
    pub fn unused_maps(&self) -> Vec<&str> {
        let used = self.used_maps.borrow();
        self.maps
            .iter()
            .map(|(from, _)| from.as_str())
            .filter(|from| !used.contains(*from))
            .collect()
    }

    pub fn is_in_location(&self, address: &str) -> bool {
        address::below(&self.location, address).is_some()
    }

    pub fn reaches(&self, address: &str) -> bool {
        self.stores.iter().any(|(root, _)| address::below(root, address).is_some())
    }

    /// The store that has an address, and the name there. If none has, the host is asked for one.
    pub fn locate<'b>(&self, address: &'b str) -> Result<(&'a dyn Store, &'b str)> {
        for (root, store) in &self.stores {
            let Some(name) = address::below(root, address) else { continue };
            if !name.is_empty() && !name.split('/').all(|part| name::is_plain(part.as_bytes())) {
                return Err(Error::new(Code::BadName, address));
            }
            if let Some(error) = self.broken.borrow().get(root) {
                return Err(error.clone().with_object(address));
            }
            return Ok((*store, name));
        }

        let mut unreached = self.unreached.borrow_mut();
        let given = self.stores.len() - 1;
        if given + unreached.len() < limits::OTHER_STORES {
            unreached.extend(address::top(address).map(String::from));
        }
        Err(Error::new(Code::NotFound, address))
    }

    /// Makes a call on the store that has an address. `None` if nothing is there.
    pub fn call<T>(
        &self,
        address: &str,
        call: impl FnOnce(&'a dyn Store, &str) -> StoreResult<T>,
    ) -> Result<Option<T>> {
        let (store, name) = self.locate(address)?;
        call(store, name).found_at(address)
    }

    pub fn stat(&self, address: &str) -> Result<Option<Metadata>> {
        self.call(address, |store, name| store.stat(name))
    }

    /// The entries of a directory that are `wanted`, sorted by name.
    pub fn list(&self, directory: &str, wanted: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut keep = |own: &str, found: &Metadata| {
            let &Metadata { kind, size, modified, .. } = found;
            let entry = Entry { own: own.into(), kind, size, modified };
            if entries.len() <= limits::LISTED && name::is_plain(own.as_bytes()) && wanted(&entry) {
                entries.push(entry);
            }
        };
        self.call(directory, |store, name| store.list(name, "", &mut keep))?;
        if entries.len() > limits::LISTED {
            let error = Error::new(Code::TooLarge, directory).with_cause("it has too many files");
            return Err(error.with_values(limits::LISTED as u64, entries.len() as u64));
        }
        entries.sort_unstable_by(|a, b| a.own.cmp(&b.own));
        Ok(entries)
    }

    /// Whether a directory can be reached, and is there.
    pub fn has_directory(&self, address: &str) -> bool {
        self.is_so(address, |store, name| match store.as_append() {
            _ if name.is_empty() => Ok(true),
            Some(_) => Ok(store.stat(name)?.kind != EntryKind::Object),
            None => has_entry(store, name),
        })
    }

    /// Whether a directory can be reached, and is not empty.
    pub fn has_entry(&self, address: &str) -> bool {
        self.is_so(address, has_entry)
    }

    fn is_so(&self, address: &str, ask: fn(&dyn Store, &str) -> StoreResult<bool>) -> bool {
        self.reaches(address) && self.call(address, ask) == Ok(Some(true))
    }

    /// An outage of the query's own store ends the audit. Any other failure only leaves files
    /// unchecked, and is given back.
    pub fn survive(&self, error: Error) -> Result<Error> {
        let holds = |root: &&String| address::below(root, error.object()).is_some();
        let root = self.stores.iter().map(|(root, _)| root).find(holds);
        match root.filter(|_| error.kind() == Kind::Unavailable) {
            Some(root) if *root == self.root => return Err(self.named(error)),
            Some(root) => _ = self.broken.borrow_mut().insert(root.clone(), error.clone()),
            None => {}
        }
        Ok(error)
    }

    /// Names an error's object as a report does.
    pub fn named(&self, error: Error) -> Error {
        let object = self.name_of(error.object());
        error.with_object(&object)
    }

    pub fn into_unreached(self) -> Vec<String> {
        self.unreached.into_inner().into_iter().collect()
    }
}
