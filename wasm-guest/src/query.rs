//! The exported `query`.

use crate::bindings::exports::onceward::core::writer as wit;
use crate::writer::{Answer, store};
use alloc::{rc::Rc, string::String, vec::Vec};
use core::cell::RefCell;
use core::time::Duration;
use onceward_core::audit::Elsewhere;
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::store::Store;

pub struct SharedQuery {
    query: RefCell<Query>,
    stores: RefCell<Vec<(String, Rc<dyn Store>)>>,
}

pub fn query_of(query: &wit::QueryBorrow<'_>) -> Query {
    query.get::<SharedQuery>().query.borrow().clone()
}

/// Gives `call` the query, and the other stores that it reaches.
pub fn with_stores<T>(
    query: &wit::QueryBorrow<'_>,
    call: impl FnOnce(&[Elsewhere<'_>], &Query) -> T,
) -> T {
    let stores = query.get::<SharedQuery>().stores.borrow();
    let stores: Vec<_> = stores.iter().map(|(root, store)| (root.as_str(), &**store)).collect();
    call(&stores, &query_of(query))
}

impl wit::GuestQuery for SharedQuery {
    fn new(location: String) -> Self {
        Self { query: Query::new(&location).into(), stores: RefCell::default() }
    }

    fn staging(&self, directory: String) {
        self.query.borrow_mut().staging = directory;
    }

    fn details(&self, details: bool) {
        self.query.borrow_mut().details = details;
    }

    fn check_handle(&self, handle: Vec<u8>) -> Answer<()> {
        self.query.borrow_mut().handle = Some(Handle::from_bytes(&handle)?);
        Ok(())
    }

    fn dry_run(&self, dry_run: bool) {
        self.query.borrow_mut().dry_run = dry_run;
    }

    fn abandoned_before(&self, time: u64) {
        self.query.borrow_mut().abandoned_before = Some(time);
    }

    fn lineage(&self, lineage: u64) {
        self.query.borrow_mut().lineage = Some(lineage);
    }

    fn older_than(&self, age: u64, now: u64) {
        self.query
            .borrow_mut()
            .abandon_older_than(Duration::from_millis(age), Duration::from_millis(now));
    }

    fn lineage_named(&self, text: String) -> Answer<()> {
        self.query.borrow_mut().lineage = Some(inspect::parse_lineage(&text)?);
        Ok(())
    }

    fn state(&self, location: String) {
        self.query.borrow_mut().state = Some(location);
    }

    fn root(&self, root: String) {
        self.query.borrow_mut().root = root;
    }

    fn reach(&self, stores: Vec<(String, wit::ClientBorrow<'_>)>) {
        self.stores
            .replace(stores.into_iter().map(|(root, client)| (root, store(&client))).collect());
    }

    fn maps(&self, maps: Vec<(String, String)>) {
        self.query.borrow_mut().maps = maps;
    }

    fn snapshots(&self, locations: Vec<String>) {
        self.query.borrow_mut().snapshots = locations;
    }
}
