//! A deterministic simulator for the core.
//!
//! Actors run the real core on a simulated [`disk`] or [`bucket`], and pause at each store
//! call. A [`run`] then decides who goes on, and what goes wrong. A [workload](workloads) keeps its
//! own account of what was promised, and panics when a guarantee is broken.

pub mod bucket;
pub mod campaign;
mod consumer;
pub mod disk;
pub mod fuzz;
pub mod liar;
pub mod meter;
mod overlap;
pub mod run;
pub mod store;
pub mod workloads;
pub mod world;
