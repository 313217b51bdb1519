//! A copy that finds what is left of a run that published, and died in its cleanup.

use crate::scene::{open_on, refusing, remove, staged};
use crate::{fails, get, names_ending, start_on};
use onceward_core::copy::{self, Host, Notice, Plan, Target};
use onceward_core::format::Handle;
use onceward_core::inspect::{self, Query};
use onceward_core::report::Finding;
use onceward_core::store::{Fault, Store};
use onceward_core::stream::{self, Options, Outcome, Resumable, Stream};
use onceward_core::{Code, Result};
use onceward_simulator::liar::{Liar, Lie};
use onceward_simulator::store::STORE;
use onceward_simulator::world::seed;
use std::cell::Cell;

const TARGET: &str = "file";

struct Run<'a> {
    store: &'a dyn Store,
    source: &'a [u8],
}

impl Run<'_> {
    fn copy(&self, is_small: bool) -> Result<Outcome> {
        let size = self.source.len() as u64;
        copy::copy(
            self,
            Plan {
                target: TARGET,
                size,
                overwrite: false,
                direct: false,
                is_small,
                is_likely_new: false,
            },
        )
    }
}

impl Host for Run<'_> {
    type Prefix = ();

    fn compare_with_target(&self) -> Result<Target> {
        Ok(match get(TARGET) {
            None => Target::Absent,
            Some(bytes) if bytes == self.source => Target::Same,
            Some(_) => Target::Different,
        })
    }

    fn resumable(&self) -> Result<Vec<Resumable>> {
        stream::resumable(self.store, TARGET, "")
    }

    fn recognise(&self, stream: &Resumable) -> Result<Option<()>> {
        Ok(self.source.starts_with(&stream.note).then_some(()))
    }

    fn has_our_origin(&self, _: &Resumable) -> bool {
        true
    }

    fn transfer(&self, resumed: Option<(Handle, ())>) -> Result<Outcome> {
        let options = Options::new().record(self.source);
        let mut stream = match resumed {
            None => Stream::open(self.store, TARGET, &options, seed())?,
            Some((handle, ())) => {
                let options = options.resume_at(handle.length());
                Stream::recover(self.store, handle, &options, seed(), &mut [0; 512])?
            }
        };
        stream.write(&self.source[stream.position() as usize..])?;
        stream.commit(&mut [0; 512])
    }

    fn commit(&self, handle: &Handle) -> Result<Outcome> {
        stream::commit(self.store, handle, seed(), &mut [0; 512])
    }

    fn discard(&self, handle: &Handle) -> Result<()> {
        stream::discard(self.store, handle)
    }

    fn sync_target(&self) -> Result<()> {
        stream::adopt(self.store, TARGET)
    }

    fn finish_cleanup(&self) -> Vec<Finding> {
        inspect::gc(self.store, &Query::new(TARGET)).unwrap().failures
    }

    fn notify(&self, _: Notice<'_>) {}
}

/// Leaves the file published, with its pieces, its intent and its resume record, and no receipt.
fn publish_and_die(source: &[u8]) {
    start_on(false);
    let is_dead = Cell::new(false);
    let store = Liar(|call: &str| {
        let lie = is_dead.get().then_some(Lie::Fail(Fault::Transient));
        is_dead.set(is_dead.get() || (call == "complete" && !names_ending(".intent").is_empty()));
        lie
    });
    let _ = open_on(&store, TARGET, &Options::new().record(source), source).commit(&mut [0; 512]);
    assert_eq!(get(TARGET).unwrap(), source);
    assert!(!staged().is_empty() && names_ending(".done").is_empty());
}

#[test]
fn a_cleanup_that_is_cut_short_does_not_pass_for_damage_once_the_file_is_taken() {
    for is_small in [false, true] {
        for allowed in 0.. {
            publish_and_die(b"bytes");
            let deletes = Cell::new(0);
            let store = Liar(|call: &str| {
                let is_refused = call == "delete" && deletes.replace(deletes.get() + 1) >= allowed;
                is_refused.then_some(Lie::Fail(Fault::Transient))
            });
            let outcome = Run { store: &store, source: b"bytes" }.copy(is_small);
            assert_eq!(outcome, Ok(Outcome::AlreadyPublished));

            remove(TARGET);
            let next = Run { store: STORE, source: b"bytes" }.copy(false);
            assert!(next.is_ok(), "after {allowed} deletes, small: {is_small}: {next:?}");
            if deletes.get() <= allowed {
                break;
            }
        }
    }
}

#[test]
fn a_grown_source_waits_until_the_published_stream_can_be_deleted() {
    publish_and_die(b"bytes");
    remove(TARGET);
    let source = b"bytes, and more";

    let store = refusing(&["delete"], Fault::Denied);
    let error = fails(Run { store: &store, source }.copy(false), Code::StoreFailed);
    assert!(error.to_string().contains("an earlier copy cannot be cleaned up"), "{error}");
    assert_eq!(get(TARGET), None);

    assert_eq!(Run { store: STORE, source }.copy(false), Ok(Outcome::Published));
    assert_eq!(get(TARGET).unwrap(), source);
    assert!(staged().is_empty());
}
