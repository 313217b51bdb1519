//! The people at the other end: a consumer that takes any visible file, and an operator who knows what it has.

use crate::run::trace;
use crate::workloads::{Workload, is_output, report_changes};
use crate::world::{random, world};
use onceward_core::Error;

/// Takes one file, or all. It minds no watermark.
pub fn consume(workload: &dyn Workload, takes_all: bool) {
    if !world(|world| world.has_consumer) {
        return;
    }
    report_changes(workload);
    let mut visible = world(|world| world.names());
    visible.retain(|name| is_output(name));
    if !takes_all && !visible.is_empty() {
        visible = vec![visible.swap_remove(random(visible.len()))];
    }
    for name in visible {
        trace(format_args!("the consumer takes {name}"));
        world(|world| {
            let bytes = world.get(&name).unwrap().to_vec();
            world.set(&name, None);
            world.taken.insert(name, bytes);
        });
        workload.after_take();
    }
}

/// Answers the one question that no program can: whether an upload was completed before it would have expired.
pub fn settle_unconfirmed(error: &Error) {
    let intent = error.object();
    let (stream, ending) = intent.trim_end_matches(".intent").rsplit_once('.').unwrap();
    let length = u64::from_str_radix(&ending[17..], 16).unwrap();
    let token = format!("{}-{length:x}", &stream[stream.len() - 49..]);
    world(|world| {
        assert!(world.bucket().has_expired, "no upload has expired, and yet: {error}");
        if world.bucket().tokens.contains(&token) {
            world.set(&format!("{stream}.{length:016x}.receipt"), Some(&[]));
        }
        world.set(intent, None);
    });
}
