//! Compressing one batch on another thread, while the next is gathered.

use super::compression::Compression;
use super::gather::{Arrival, Batch};
use onceward_core::sink::Span;
use std::io;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};

/// A smaller batch is not worth a thread.
const WORTH_A_THREAD: usize = 128 << 10;

/// A batch on its way to become a frame.
pub(super) struct Framing {
    partition: String,
    compression: Compression,
    batch: Arc<Batch>,
    /// From the thread, if one has started. The lock keeps a sink `Sync`.
    compressed: Option<Mutex<Receiver<io::Result<Vec<u8>>>>>,
}

pub(super) struct Frame {
    pub partition: String,
    pub bytes: Vec<u8>,
    pub records: u32,
    pub spans: Vec<Span>,
    pub arrival: Arrival,
}

impl Framing {
    pub fn start(partition: &str, batch: Batch, compression: Compression) -> Self {
        let batch = Arc::new(batch);
        let mut compressed = None;
        if batch.bytes.len() >= WORTH_A_THREAD {
            let (sender, receiver) = sync_channel(1);
            let batch = batch.clone();
            let compress = move || sender.send(compression.frame(&batch.bytes));
            compressed = std::thread::Builder::new().spawn(compress).ok().map(|_| receiver.into());
        }
        Self { partition: partition.into(), compression, batch, compressed }
    }

    pub fn finish(self) -> io::Result<Frame> {
        let Self { partition, compression, batch, compressed } = self;
        let bytes = match compressed.and_then(|receiver| crate::lock(&receiver).recv().ok()) {
            Some(bytes) => bytes?,
            None => compression.frame(&batch.bytes)?,
        };
        let upto = bytes.len() as u32;
        Ok(Frame {
            partition,
            bytes,
            records: batch.ends.len() as u32,
            spans: batch.spans.iter().map(|span| Span { upto, ..*span }).collect(),
            arrival: batch.arrival,
        })
    }
}
