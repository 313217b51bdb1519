//! Which bytes of a handle are sound, range by range, for a report. No decision rests on it.

use crate::report::{ByteRange, RangeState};
use crate::{Code, Kind, Result};
use alloc::vec::Vec;
use core::ops::Range;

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
