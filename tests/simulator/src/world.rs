//! What is stored, what is on its way there, and what has just changed.
//!
//! Each thread has one world, which the [store](crate::store) and the workloads reach by [`world`].

use crate::bucket::{Bucket, OpenUpload, Request};
use crate::disk::Disk;
use fastrand::Rng;
use onceward_core::Seed;
use onceward_core::store::{Condition, EntryKind, Fault, Metadata, StoreResult};
use std::cell::RefCell;
use std::collections::BTreeMap;

pub enum Medium {
    Disk(Disk),
    Bucket(Bucket),
}

/// An object was made, replaced or deleted by the core.
pub struct Change {
    pub name: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    pub actor: usize,
    /// Its actor had given up on the request.
    pub is_late: bool,
}

/// A request that was sent.
pub struct Flight {
    pub actor: usize,
    /// Until it lands, or is lost.
    pub request: Option<Request>,
    pub answer: Option<StoreResult<String>>,
    pub is_late: bool,
}

pub struct World {
    pub medium: Medium,
    pub rng: Rng,
    pub flights: Vec<Flight>,
    pub changes: Vec<Change>,
    /// Whose turn it is.
    pub actor: usize,
    /// Whether two actors have run side by side.
    pub has_overlapped: bool,
    /// Whether the core is to blame for a request that a real server would refuse. It is not once it has been lied to.
    pub is_strict: bool,
    pub has_consumer: bool,
    /// Whether the directory of the latest receipts is closed to the core, as the root of a bucket may be.
    pub denies_receipts: bool,
    /// The files that the consumer has.
    pub taken: BTreeMap<String, Vec<u8>>,
}

thread_local!(static WORLD: RefCell<World> = RefCell::new(World::new(0, true)));

pub fn world<T>(act: impl FnOnce(&mut World) -> T) -> T {
    crate::meter::counting(false, || WORLD.with_borrow_mut(act))
}

/// A number below `bound`.
pub fn random(bound: usize) -> usize {
    world(|world| world.rng.usize(..bound))
}

pub fn seed() -> Seed {
    Seed::new(world(|world| world.rng.u128(..)))
}

pub fn check(condition: Condition<'_>, found: Option<Metadata>) -> StoreResult<()> {
    match (condition, found) {
        (Condition::Absent, None) => Ok(()),
        (Condition::Absent, Some(_)) => Err(Fault::Exists.into()),
        (Condition::Version(version), Some(found)) if found.version() == version => Ok(()),
        (Condition::Version(_), _) => Err(Fault::Changed.into()),
    }
}

/// Up to `most` entries directly below `directory`, which come after `after`.
fn page<T>(
    all: &BTreeMap<String, T>,
    (directory, prefix, after, most): (&str, &str, Option<&str>, usize),
    describe: impl Fn(&T) -> Metadata,
) -> Vec<(String, Metadata)> {
    let lead = if directory.is_empty() { String::new() } else { [directory, "/"].concat() };
    let (start, mut entries) = ([&lead, prefix].concat(), Vec::<(String, _)>::new());
    let below = all.range::<String, _>(&start..).take_while(|(name, _)| name.starts_with(&start));
    for (name, object) in below {
        // A directory keeps its slash here, which is where it sorts.
        let key = name[lead.len()..].split_inclusive('/').next().unwrap();
        if Some(key) > entries.last().map(|(last, _)| &**last).or(after) && entries.len() < most {
            let found = if key.ends_with('/') {
                Metadata::new(EntryKind::Directory, 0)
            } else {
                describe(object)
            };
            entries.push((key.into(), found));
        }
    }
    entries
}

impl World {
    pub fn new(seed: u64, is_disk: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let medium = if is_disk {
            Medium::Disk(Disk::default())
        } else {
            Medium::Bucket(Bucket::new(&mut rng))
        };
        Self {
            medium,
            rng,
            flights: Vec::new(),
            changes: Vec::new(),
            actor: 0,
            has_overlapped: false,
            is_strict: true,
            has_consumer: false,
            denies_receipts: false,
            taken: BTreeMap::new(),
        }
    }

    pub const fn is_disk(&self) -> bool {
        matches!(self.medium, Medium::Disk(_))
    }

    pub fn disk(&mut self) -> &mut Disk {
        let Medium::Disk(disk) = &mut self.medium else { panic!("this is a bucket") };
        disk
    }

    pub fn bucket(&mut self) -> &mut Bucket {
        let Medium::Bucket(bucket) = &mut self.medium else { panic!("this is a disk") };
        bucket
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        match &self.medium {
            Medium::Disk(disk) => disk.find(name).ok().map(|file| &*disk.files[file].bytes),
            Medium::Bucket(bucket) => bucket.bytes(name, None).ok(),
        }
    }

    /// A file that was published, wherever it is now.
    pub fn delivered(&self, name: &str) -> Option<&[u8]> {
        self.get(name).or(self.taken.get(name).map(Vec::as_slice))
    }

    pub fn stat(&self, name: &str) -> StoreResult<Metadata> {
        match &self.medium {
            Medium::Disk(disk) => disk.stat(name),
            Medium::Bucket(bucket) => bucket.stat(name),
        }
    }

    /// A page of a listing, and whether another may follow.
    pub fn list(
        &self,
        directory: &str,
        prefix: &str,
        after: Option<&str>,
    ) -> (Vec<(String, Metadata)>, bool) {
        match &self.medium {
            Medium::Disk(disk) => (
                page(disk.names(), (directory, prefix, after, usize::MAX), |file| {
                    disk.describe(*file)
                }),
                false,
            ),
            Medium::Bucket(bucket) => {
                let entries = page(
                    &bucket.objects,
                    (directory, prefix, after, bucket.page),
                    Bucket::describe,
                );
                let is_full = entries.len() == bucket.page;
                (entries, is_full)
            }
        }
    }

    /// All objects, and the open uploads that cleanup could know of, as `upload to <name>`.
    pub fn names(&self) -> Vec<String> {
        match &self.medium {
            Medium::Disk(disk) => disk.names().keys().cloned().collect(),
            Medium::Bucket(bucket) => {
                // No marker can be sure to outlive such a request. It has no bytes then, but for a probe's five.
                let is_lost = |upload: &&OpenUpload| {
                    upload.is_unattended
                        && (upload.parts.values().all(Vec::is_empty)
                            || upload.name.ends_with(".scratch"))
                };
                let uploads = bucket
                    .uploads
                    .values()
                    .filter(|upload| !is_lost(upload))
                    .map(|upload| format!("upload to {}", upload.name));
                bucket.objects.keys().cloned().chain(uploads).collect()
            }
        }
    }

    /// Makes, replaces or deletes an object durably, as someone other than the core.
    pub fn set(&mut self, name: &str, bytes: Option<&[u8]>) {
        match (&mut self.medium, bytes) {
            (Medium::Disk(disk), _) => {
                disk.delete(name);
                if let Some(bytes) = bytes {
                    let file = disk.put_unsynced(name, bytes).unwrap();
                    disk.sync(file);
                }
                disk.sync_name(name);
            }
            (Medium::Bucket(bucket), None) => drop(bucket.apply(Request::Delete(name.into()))),
            (Medium::Bucket(bucket), Some(bytes)) => {
                drop(bucket.apply(Request::Put {
                    name: name.into(),
                    bytes: bytes.into(),
                    token: String::new(),
                    condition: None,
                }));
            }
        }
    }

    /// Runs `act`, and notes what it did to the object `name`.
    pub fn watch<T>(&mut self, name: &str, act: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.get(name).map(Vec::from);
        let answer = act(self);
        if self.get(name) != before.as_deref() {
            let after = self.get(name).map(Vec::from);
            self.changes.push(Change {
                name: name.into(),
                before,
                after,
                actor: self.actor,
                is_late: false,
            });
        }
        answer
    }

    pub fn launch(&mut self, request: Request) -> usize {
        self.flights.push(Flight {
            actor: self.actor,
            request: Some(request),
            answer: None,
            is_late: false,
        });
        self.flights.len() - 1
    }

    pub fn land(&mut self, flight: usize) {
        let Flight { actor, is_late, .. } = self.flights[flight];
        let Some(request) = self.flights[flight].request.take() else { return };
        let (name, known) = (
            if request.changes_object() { request.object().into() } else { String::new() },
            self.changes.len(),
        );
        let is_unattended =
            matches!(request, Request::Begin { .. }) && (is_late || self.has_overlapped);
        let answer = self.watch(&name, |world| world.bucket().apply(request));
        assert!(
            !self.is_strict || answer != Err(Fault::Invalid.into()),
            "a request is past the store's limits"
        );
        if let Some(id) = answer.as_ref().ok().filter(|_| is_unattended) {
            self.bucket().uploads.get_mut(id).unwrap().is_unattended = true;
        }
        self.flights[flight].answer = Some(answer);
        self.changes[known..]
            .iter_mut()
            .for_each(|change| (change.actor, change.is_late) = (actor, is_late));
    }

    pub fn under_way(&self) -> Vec<usize> {
        (0..self.flights.len()).filter(|flight| self.flights[*flight].request.is_some()).collect()
    }
}
