//! The methods of the Java class `onceward.internal.Native`: the Rust host, for the library around it.
//! Objects cross as numbers, handles as bytes, and reports as maps and lists.

mod allocator;
mod call;
mod checkpoints;
mod clients;
mod flink;
mod objects;
mod seatunnel;
mod streams;
mod values;
