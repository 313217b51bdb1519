//! While a file is being compressed, or the reverse, the newer of its two forms is half written.
//! But `app.log.2` and `app.log.2.gz` may also be two generations. The bytes tell which.

use super::content::{Content, ask, is_packed};
use super::listing::Found;
use crate::ship::position::Inode;
use crate::{Result, lock};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Mutex;

type Version = (Inode, u64, i128);

/// The last listing's verdicts, so that a pair which stays is not read at each look.
static VERDICTS: Mutex<Option<HashMap<[Version; 2], bool>>> = Mutex::new(None);

pub fn drop_twins(mut all: Vec<Found>) -> Result<Vec<Found>> {
    let by_path = HashMap::<_, _>::from_iter(all.iter().map(|found| (&found.path, found)));
    let known = lock(&VERDICTS).take().unwrap_or_default();
    let (mut verdicts, mut twins) = (HashMap::new(), BTreeSet::new());
    for packed in all.iter().filter(|found| is_packed(&found.path)) {
        let Some(&plain) = by_path.get(&packed.path.with_extension("")) else { continue };
        let [older, newer] =
            if plain.inode.born > packed.inode.born { [packed, plain] } else { [plain, packed] };
        let pair = [older, newer].map(|found| (found.inode, found.size, found.modified));
        let is_twin = match known.get(&pair) {
            Some(verdict) => *verdict,
            // What does not decompress has shown no byte of its own so far.
            None => ask(&newer.path, |newer| repeats(newer, &mut Content::open(&older.path)?))?
                .unwrap_or(true),
        };
        verdicts.insert(pair, is_twin);
        twins.extend(is_twin.then(|| newer.path.clone()));
    }
    *lock(&VERDICTS) = Some(verdicts);
    all.retain(|found| !twins.contains(&found.path));
    Ok(all)
}

/// Whether `older` starts with all of `newer`.
fn repeats(newer: &mut Content, older: &mut Content) -> io::Result<bool> {
    let (mut offset, buffer) = (0, &mut vec![0; 1 << 16]);
    while let count @ 1.. = newer.read_at(offset, buffer)? {
        if older.bytes(offset, count)? != buffer[..count] {
            return Ok(false);
        }
        offset += count as u64;
    }
    Ok(true)
}
