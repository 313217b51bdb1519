//! A sink's ledger: its entries through crashes and coordinators, and the ranges of its files.

use crate::{fails, names_ending, on_both};
use onceward_core::sink::{LedgerItem, Sink, SinkOptions, SourceRange, Span, read_ledger};
use onceward_core::store::Store;
use onceward_core::{Code, limits};
use onceward_simulator::store::STORE;
use onceward_simulator::world::{random, seed};
use std::collections::BTreeMap;

type Entries = BTreeMap<String, Vec<u8>>;

fn open(change: impl FnOnce(&mut SinkOptions)) -> Sink<&'static dyn Store> {
    let mut options = SinkOptions::default();
    change(&mut options);
    Sink::open(STORE, "out", None, &options, seed()).unwrap()
}

fn entries(sink: &mut Sink<&'static dyn Store>) -> Entries {
    let batches = std::iter::repeat_with(|| sink.read_entries().unwrap());
    batches.take_while(|batch| !batch.is_empty()).flatten().collect()
}

#[test]
fn the_entries_are_those_of_the_last_committed_checkpoint() {
    on_both(|| {
        let (mut sink, mut current) = (open(|_| ()), Entries::new());
        let mut saved = BTreeMap::from([(0, Entries::new())]);
        for number in 1..300 {
            for _ in 0..random(8) {
                let (key, size) =
                    (random(60).to_string(), if random(200) == 0 { 600_000 } else { random(300) });
                let value = (random(4) > 0).then(|| vec![number as u8; size]);
                sink.set_entry(&key, value.as_deref()).unwrap();
                current.remove(&key);
                current.extend(value.map(|value| (key, value)));
            }
            sink.prepare(number, b"", 0).unwrap();
            saved.insert(number, current.clone());

            let chosen = *saved.keys().nth(random(saved.len())).unwrap();
            match random(5) {
                0 => {
                    sink = open(|options| options.restore = Some(chosen));
                    current = saved.remove(&chosen).unwrap();
                    assert!(entries(&mut sink) == current);
                    saved = [(chosen, current.clone())].into();
                }
                1 => {
                    sink.abort(number);
                    saved.remove(&number);
                }
                _ => {
                    sink.commit(chosen).unwrap();
                    saved = saved.split_off(&chosen);
                }
            }
        }
        assert!(names_ending(".blob").len() < 30);
        fails(sink.set_entry(&"k".repeat(limits::ENTRY_KEY + 1), None), Code::TooLarge);
    });
}

#[test]
fn each_unpublished_file_has_its_ranges() {
    on_both(|| {
        let span = |source, start, end, upto| Span { source, start, end, upto };
        let range = |source, offsets: std::ops::Range<u64>, records| {
            let bytes = offsets.end - offsets.start;
            LedgerItem::Range(SourceRange { file: 2, source, offsets, bytes, records })
        };
        let ranges = || read_ledger(STORE, "out/.onceward-sink").unwrap();
        let mut sink = open(|options| options.roll_size = 6);
        // The second source's record was longer there.
        let spans = [span(1, 10, 18, 8), span(2, 0, 50, 10)];
        sink.write_from("", b"a\nb\nc\nd\ne\n", &[2, 4, 6, 8, 10], &spans, 0).unwrap();
        fails(sink.write_from("", b"f\n", &[], &[span(1, 0, 3, 3)], 0), Code::BadArgument);
        sink.checkpoint(b"", 0).unwrap();
        assert_eq!(ranges(), [range(1, 16..18, 2), range(2, 0..50, 0)]);
        fails(sink.read_entries(), Code::BadArgument);

        let mut sink = open(|_| ());
        sink.write_frame("", b"frame", 7, &[span(1, 18, 90, 5), span(3, 5, 9, 5)], 0).unwrap();
        sink.checkpoint(b"", 0).unwrap();
        assert_eq!(
            ranges(),
            [range(1, 16..18, 2), range(1, 18..90, 7), range(2, 0..50, 0), range(3, 5..9, 0)]
        );
        sink.finish(b"").unwrap();
        assert_eq!(ranges(), []);
    });
}
