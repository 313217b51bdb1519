//! Every limit of the core. Past one, a call is refused before it changes anything.

const HEAP: bool = cfg!(feature = "alloc");

/// Bytes in the name of a target or a staging directory: 4,096, or 64 without `alloc`.
pub const NAME: usize = if HEAP { 4096 } else { 64 };

/// Bytes in a store's version tag or upload id: 1,024, or 32 without `alloc`.
pub const TAG: usize = if HEAP { 1024 } else { 32 };

/// Earlier attempts that one handle refers to: 31, or 3 without `alloc`. Recovery folds a longer chain.
pub const INHERITED: usize = if HEAP { 31 } else { 3 };

/// Bytes in an encoded handle.
pub const HANDLE: usize = 128 + 2 * NAME + 2 * TAG + 28 * INHERITED;

/// Bytes in a stream.
pub const LENGTH: u64 = 1 << 62;

/// Bytes in the buffer that the caller lends, at least.
pub const MIN_BUFFER: usize = 2;

/// A good size for that buffer, where memory is plentiful.
pub const BUFFER: usize = 256 << 10;

/// Bytes in a chunk or part, which a writer holds in memory.
pub const CHUNK: u32 = 64 << 20;

/// Bytes in the note of a resume record.
pub const NOTE: usize = 16 << 10;

/// Receipts that are kept of commits outside a checkpoint store: the latest 1,000, or 16 without `alloc`.
pub const RECEIPTS: usize = if HEAP { 1000 } else { 16 };

/// Checkpoints that one store retains.
pub const RETAINED: u32 = 10_000;

/// Blobs in one checkpoint.
pub const BLOBS: usize = 250_000;

/// Bytes in a blob's name.
pub const BLOB_NAME: usize = 1024;

/// Streams in one checkpoint; also files that wait to be published, and streams that are open.
pub const HANDLES: usize = 20_000;

/// Bytes in a manifest.
pub const MANIFEST: usize = 32 << 20;

/// Bytes in a manifest of which a spare copy is kept, for a repair.
pub const SPARE: usize = 1 << 20;

/// Bytes of state that a manifest holds itself. A larger state is kept as a blob.
pub const INLINE_STATE: usize = 64 << 10;

/// Bytes in one record that a host takes for a sink.
pub const RECORD: usize = 16 << 20;

/// Bytes in one write to a sink. It leaves room for a record that grew as it was compressed.
pub const BATCH: usize = 2 * RECORD;

/// Bytes in a sink's source position.
pub const POSITION: usize = 8 << 20;

/// Bytes in the key of an entry of a sink's ledger. Its value may be as large as a position.
pub const ENTRY_KEY: usize = 16 << 10;

/// Bytes in a sink's state, which has a position for each prepared checkpoint too.
pub const SINK_STATE: usize = 32 << 20;

/// Checkpoints that a sink has prepared and not committed.
pub const PREPARED: usize = 1000;

/// Files that a sink can be set to keep open.
pub const OPEN_FILES: u32 = 4096;

/// Bytes that a sink's open files hold in memory, on an object store. Past it, the largest rolls.
pub const OPEN_BYTES: u64 = 128 << 20;

/// The highest number of a batch.
pub const BATCH_NUMBER: u64 = 1 << 62;

/// Files that one batch replaces.
pub const REPLACED: usize = 200_000;

/// The latest runs that a writer of batches remembers, and refuses once another has followed them.
pub const RUNS: usize = 256;

/// References to files in one snapshot of Flink's. Past it, the snapshot is unsupported.
pub const STATE_FILES: usize = 500_000;

/// Open and pending files in one snapshot of Flink's. Past it, the snapshot is unsupported.
pub const SINK_FILES: usize = 100_000;

/// Entries in a directory that an engine's files are looked for in.
pub const LISTED: usize = 1_000_000;

/// Buckets that the snapshots in one location lead to.
pub const OTHER_STORES: usize = 16;

/// Findings that a report lists of one snapshot. It counts the rest.
pub const SNAPSHOT_FINDINGS: u64 = 1000;

/// Findings about snapshots in one report. Past it, it lists only the first of each.
pub const FINDINGS: usize = 10_000;

/// Unreferenced files that a report lists. It counts the rest.
pub const UNREFERENCED: u64 = 100_000;

/// Bytes in a checkpoint that is stored for SeaTunnel.
pub const SEATUNNEL_STATE: usize = 128 << 20;

/// Times that a step starts again because another writer got in its way.
pub(crate) const ROUNDS: usize = 8;
