//! Which bytes of a handle are sound, range by range, for a report. No decision rests on it.

use crate::{Code, Kind, Result};
use alloc::{string::String, vec::Vec};
use core::ops::Range;
use serde::{Deserialize, Serialize};

/// What was found of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RangeState {
    /// They are as they were written.
    Verified,
    /// Nothing holds them.
    Missing,
    /// Their object was cut or changed, so none of it can be trusted.
    Damaged,
    /// They were written after the handle was made, and a recovery passes over them.
    Ignored,
}

/// A range of a stream. An ignored one overlaps those of the attempts after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ByteRange {
    /// The offset of its first byte.
    pub start: u64,
    /// The offset after its last.
    pub end: u64,
    /// What was found.
    pub state: RangeState,
    /// The object that holds it, where that is damaged.
    pub object: Option<String>,
}

#[derive(Default)]
pub(crate) struct Map(pub Vec<ByteRange>);

impl Map {
    pub fn add(&mut self, Range { start, end }: Range<u64>, state: RangeState, object: &str) {
        let object = (state == RangeState::Damaged).then(|| object.into());
        match self.0.last_mut() {
            _ if start >= end => {}
            Some(last) if (last.end, last.state, &last.object) == (start, state, &object) => {
                last.end = end
            }
            _ => self.0.push(ByteRange { start, end, state, object }),
        }
    }
}

/// What the check of one object says of its bytes.
pub(super) fn state_of<T>(checked: Result<T>) -> Result<RangeState> {
    match checked {
        Ok(_) => Ok(RangeState::Verified),
        Err(error) if error.code() == Code::Missing => Ok(RangeState::Missing),
        Err(error) if error.kind() == Kind::Unavailable => Err(error),
        Err(_) => Ok(RangeState::Damaged),
    }
}
