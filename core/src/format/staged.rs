//! The names of staged objects: `<target hash>-<lineage>-<attempt>` and a role.
//!
//! A name is never used twice for other bytes, and an attempt writes only names that carry its id.

use super::name::{self, ObjectName, STAGING_DIRECTORY, Scanner};
use crate::Result;
#[cfg(feature = "alloc")]
use crate::limits;
use crate::text::Text;

/// Before the names of a stream that Flink holds. A release that does not know it takes them for foreign.
#[cfg(feature = "alloc")]
const FLINK: &str = "flink-";

pub(crate) type UseName<'a> = dyn FnMut(&str) -> Result<()> + 'a;

/// One opening or recovery of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attempt {
    /// Above that of every attempt which had staged something when this one began.
    pub order: u64,
    pub nonce: u64,
}

/// An offset in a stream, with the CRC-32 of all bytes before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "alloc", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Mark {
    pub offset: u64,
    pub crc: u32,
}

impl Mark {
    pub fn after(self, bytes: &[u8]) -> Self {
        Self { offset: self.offset + bytes.len() as u64, crc: crate::crc::update(self.crc, bytes) }
    }
}

/// Names one sequence of bytes in a stream: an attempt only ever adds to what it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    /// The attempt that wrote the last of them.
    pub attempt: Attempt,
    pub length: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// An attempt's bytes on an append store.
    Segment,
    /// A range of the stream on an object store.
    #[cfg(feature = "alloc")]
    Piece { start: Mark, end: Mark },
    /// A copy being assembled, or a probe. Nothing depends on it.
    Scratch(u64),
    /// A whole, checked copy, which the intent with this nonce publishes.
    Copy(u64),
    /// That copy, or with 0 the segment, under a name from which no commit publishes.
    Aside(u64),
    /// A commit is about to publish so many bytes.
    Intent { nonce: u64, length: u64 },
    /// So many bytes were published. One that is `passing` is of use only beside the stream's other objects.
    Receipt { length: u64, passing: bool },
    /// Tells of a multipart upload.
    #[cfg(feature = "alloc")]
    Upload(u64),
    /// A resume record.
    #[cfg(feature = "alloc")]
    Record { length: u64, sealed: bool },
    /// What an adapter left of an unfinished `put`.
    Leftover,
}

impl Role {
    /// What follows the first number of an ending. A device knows only the roles that it makes.
    fn parse(number: u64, scan: &mut Scanner<'_>) -> Option<Self> {
        if let Some(second) = scan.hex("-", 16) {
            return Self::parse_pair(number, second, scan);
        }
        #[cfg(feature = "alloc")]
        if scan.word(".upload") {
            return Some(Self::Upload(number));
        } else if scan.word(".resume") {
            return Some(Self::Record { length: number, sealed: false });
        } else if scan.word(".sealed") {
            return Some(Self::Record { length: number, sealed: true });
        }
        if scan.word(".copy") {
            Some(Self::Copy(number))
        } else if scan.word(".aside") {
            Some(Self::Aside(number))
        } else if scan.word(".receipt") {
            Some(Self::Receipt { length: number, passing: false })
        } else if scan.word(".done") {
            Some(Self::Receipt { length: number, passing: true })
        } else {
            scan.word(".scratch").then_some(Self::Scratch(number))
        }
    }

    fn parse_pair(first: u64, second: u64, scan: &mut Scanner<'_>) -> Option<Self> {
        #[cfg(feature = "alloc")]
        if let Some(crc) = scan.hex(".", 8) {
            let start = Mark { offset: first, crc: crc as u32 };
            let end = Mark { offset: second, crc: scan.hex("-", 8)? as u32 };
            let sound = first <= second && second <= limits::LENGTH && scan.word(".piece");
            return sound.then_some(Self::Piece { start, end });
        }
        scan.word(".intent").then_some(Self::Intent { nonce: first, length: second })
    }

    pub const fn is_intent(self) -> bool {
        matches!(self, Self::Intent { .. })
    }

    pub const fn is_receipt(self) -> bool {
        matches!(self, Self::Receipt { .. })
    }

    pub const fn is_record(self) -> bool {
        #[cfg(feature = "alloc")]
        return matches!(self, Self::Record { .. });
        #[cfg(not(feature = "alloc"))]
        false
    }

    /// Whether its absence could make an intent look carried out.
    pub const fn may_carry(self) -> bool {
        matches!(self, Self::Segment | Self::Copy(_) | Self::Aside(_))
    }
}

/// A parsed own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StagedName {
    pub hash: u64,
    pub lineage: u64,
    pub attempt: Attempt,
    pub role: Role,
    #[cfg(feature = "alloc")]
    pub is_flink: bool,
}

impl StagedName {
    /// `None` for any name that is not ours.
    pub fn parse(own: &str) -> Option<Self> {
        let mut scan = Scanner(own.as_bytes());
        #[cfg(feature = "alloc")]
        let is_flink = scan.word(FLINK);
        let (hash, lineage) = (scan.hex("", 16)?, scan.hex("-", 16)?);
        let attempt = Attempt { order: scan.hex("-", 16)?, nonce: scan.hex("", 16)? };
        let role = if scan.word(".segment") {
            Role::Segment
        } else {
            Role::parse(scan.hex(".", 16)?, &mut scan)?
        };
        let role = if scan.leftover()? { Role::Leftover } else { role };
        Some(Self {
            hash,
            lineage,
            attempt,
            role,
            #[cfg(feature = "alloc")]
            is_flink,
        })
    }

    /// The bytes that an intent or a receipt speaks of.
    pub const fn extent(&self) -> Option<Extent> {
        match self.role {
            Role::Intent { length, .. } | Role::Receipt { length, .. } => {
                Some(Extent { attempt: self.attempt, length })
            }
            _ => None,
        }
    }

    /// How the own names of its stream begin.
    #[cfg(feature = "alloc")]
    pub fn prefix(&self) -> alloc::string::String {
        let lead = if self.is_flink { FLINK } else { "" };
        alloc::format!("{lead}{:016x}-{:016x}-", self.hash, self.lineage)
    }
}

/// Where one stream's objects are.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub target: &'a str,
    /// Empty for the directory beside the target.
    pub staging: &'a str,
    pub lineage: u64,
    /// Whether they are in the staging directory's shard for the target.
    #[cfg(feature = "alloc")]
    pub is_sharded: bool,
    #[cfg(feature = "alloc")]
    pub is_flink: bool,
}

impl<'a> Place<'a> {
    pub const fn new(target: &'a str, staging: &'a str, lineage: u64) -> Self {
        Self {
            target,
            staging,
            lineage,
            #[cfg(feature = "alloc")]
            is_sharded: false,
            #[cfg(feature = "alloc")]
            is_flink: false,
        }
    }

    #[cfg(feature = "alloc")]
    pub const fn of_flink(self) -> Self {
        Self { is_flink: true, ..self }
    }

    #[cfg(feature = "alloc")]
    pub const fn in_shard(self) -> Self {
        Self { is_sharded: true, ..self }
    }

    #[cfg(feature = "alloc")]
    pub fn directory(&self) -> ObjectName {
        let mut name = ObjectName::default();
        self.push_directory(&mut name);
        name
    }

    /// Lends the name. One that is returned is copied, which costs a device code and stack.
    #[inline(never)]
    pub fn with_directory(&self, act: &mut UseName<'_>) -> Result<()> {
        let mut name = ObjectName::default();
        self.push_directory(&mut name);
        act(&name)
    }

    fn push_directory(&self, name: &mut ObjectName) {
        match self.staging {
            "" => name::push_object(name, name::split(self.target).0, STAGING_DIRECTORY),
            staging => name.push(staging),
        }
        #[cfg(feature = "alloc")]
        if self.is_sharded {
            name.push("/");
            name.push(name::SHARD);
            name.push_hex(self.hash() & 0xff, 2);
        }
    }

    /// The target as its staging directory knows it: beside it, only its own name, so that a
    /// directory can be moved or reached from another root.
    pub fn label(&self) -> &'a str {
        if self.staging.is_empty() { name::split(self.target).1 } else { self.target }
    }

    /// FNV-1a of the label. It only narrows listings; lineages keep colliding targets apart.
    pub fn hash(&self) -> u64 {
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.label().bytes().fold(0xcbf2_9ce4_8422_2325, step)
    }

    /// How the own names of all streams to this target begin.
    pub fn target_prefix(&self) -> Text<40> {
        let mut prefix = Text::default();
        #[cfg(feature = "alloc")]
        if self.is_flink {
            prefix.push(FLINK);
        }
        prefix.push_hex(self.hash(), 16);
        prefix.push("-");
        prefix
    }

    /// How the own names of this stream begin.
    pub fn prefix(&self) -> Text<40> {
        let mut prefix = self.target_prefix();
        prefix.push_hex(self.lineage, 16);
        prefix.push("-");
        prefix
    }

    #[cfg(feature = "alloc")]
    pub fn object(&self, attempt: Attempt, role: Role) -> ObjectName {
        let mut name = ObjectName::default();
        self.push_object(&mut name, attempt, role);
        name
    }

    #[inline(never)]
    pub fn with_object(&self, attempt: Attempt, role: Role, act: &mut UseName<'_>) -> Result<()> {
        let mut name = ObjectName::default();
        self.push_object(&mut name, attempt, role);
        act(&name)
    }

    #[inline(never)]
    fn push_object(&self, name: &mut ObjectName, attempt: Attempt, role: Role) {
        self.push_directory(name);
        name.push("/");
        name.push(&self.prefix());
        name.push_hex(attempt.order, 16);
        name.push_hex(attempt.nonce, 16);
        let mut field = |lead, value, digits| {
            name.push(lead);
            name.push_hex(value, digits);
        };
        let (number, ending) = match role {
            Role::Segment => (None, ".segment"),
            Role::Scratch(nonce) => (Some(nonce), ".scratch"),
            Role::Copy(nonce) => (Some(nonce), ".copy"),
            Role::Aside(nonce) => (Some(nonce), ".aside"),
            Role::Receipt { length, passing } => {
                (Some(length), if passing { ".done" } else { ".receipt" })
            }
            Role::Intent { nonce, length } => {
                field(".", nonce, 16);
                field("-", length, 16);
                (None, ".intent")
            }
            #[cfg(feature = "alloc")]
            Role::Upload(nonce) => (Some(nonce), ".upload"),
            #[cfg(feature = "alloc")]
            Role::Record { length, sealed } => {
                (Some(length), if sealed { ".sealed" } else { ".resume" })
            }
            #[cfg(feature = "alloc")]
            Role::Piece { start, end } => {
                field(".", start.offset, 16);
                field("-", end.offset, 16);
                field(".", start.crc.into(), 8);
                field("-", end.crc.into(), 8);
                (None, ".piece")
            }
            Role::Leftover => (None, ".tmp"),
        };
        if let Some(number) = number {
            field(".", number, 16);
        }
        name.push(ending);
    }
}

/// The target that `label` stands for in the staging directory `directory`.
#[cfg(feature = "alloc")]
pub(crate) fn resolve_label(directory: &str, label: &str) -> alloc::string::String {
    match name::split(name::unsharded(directory)) {
        (parent, STAGING_DIRECTORY) => name::join(parent, name::split(label).1),
        _ => label.into(),
    }
}
