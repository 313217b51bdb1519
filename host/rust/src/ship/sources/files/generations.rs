//! The order of a family's generations, and the holes in it.

use super::listing::{Found, former_number};
use crate::ship::position::Entry;

/// One file of a family.
pub struct Member {
    /// As the position has it.
    pub entry: Entry,
    pub found: Found,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Known,
    New,
    /// It has lost its name, and we still have it open.
    Held,
}

impl Member {
    /// Whether it was still being written when it was last seen, and no longer is.
    pub fn has_just_rotated(&self) -> bool {
        !self.entry.is_rotated() && self.found.is_rotated()
    }

    pub fn is_new_generation(&self) -> bool {
        self.standing == Standing::New && self.found.is_rotated()
    }
}

/// Oldest first. Numbers count up with some loggers and down with others, but always away from `newest_known`.
pub fn sort(files: &mut [Found], newest_known: Option<u64>) {
    files.sort_by_key(|found| (!found.is_rotated(), found.modified));
    let count = files.partition_point(Found::is_rotated);
    let rotated = &mut files[..count];
    if rotated.iter().all(|found| found.date().is_some()) {
        rotated.sort_by_cached_key(Found::date);
    } else if rotated.iter().all(|found| found.number().is_some()) {
        rotated.sort_by_cached_key(Found::number);
        let (low, high) = (&rotated[0], &rotated[count - 1]);
        if newest_known.map_or(low.modified >= high.modified, |known| low.number() < Some(known)) {
            rotated.reverse();
        }
    }
}

/// A hole in the numbers, between the last generation that is known and the file being written.
/// `members` are oldest first.
pub fn missing_number(members: &[Member]) -> Option<u64> {
    let first = members
        .iter()
        .position(|member| member.has_just_rotated() || member.is_new_generation())?;
    let (start, before) =
        (&members[first], members[..first].iter().rev().find_map(|member| member.found.number()));
    let run = members[first..]
        .iter()
        .filter(|member| member.has_just_rotated() || !member.entry.complete);
    let mut numbers: Vec<_> = run.filter_map(|member| member.found.number()).collect();
    let lowest = *numbers.iter().min()?;
    numbers.extend(before.filter(|_| start.is_new_generation()));
    numbers.sort_unstable();
    let is_absent =
        |number: &u64| !members.iter().any(|member| member.found.number() == Some(*number));
    let hole = numbers
        .windows(2)
        .filter(|pair| pair[1] > pair[0] + 1)
        .map(|pair| pair[0] + 1)
        .find(is_absent);
    let was_renumbered = |member: &Member| {
        member.standing == Standing::Known
            && former_number(&member.entry)
                .is_some_and(|number| Some(number) != member.found.number())
    };
    let after = members.iter().filter_map(|member| member.entry.after).max();
    let counts_up = start.found.number() == Some(lowest)
        && after.is_some_and(|after| after + 1 == lowest)
        && !members.iter().any(was_renumbered);
    // Numbers that count down end at 1 or 0.
    hole.or(lowest.checked_sub(1).filter(|below| *below > 0 && !counts_up).filter(is_absent))
}
