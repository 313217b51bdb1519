//! A fuzz target for the host's own parsers: records, partitions, positions, names and notes.

use super::ShipOptions;
use super::partition::Partitioner;
use super::position::Position;
use super::records::{End, Records, Syntax};
use crate::Location;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

fn records(options: &ShipOptions, input: &[u8], block: usize) -> Vec<Vec<u8>> {
    let syntax = Syntax::new(options).unwrap();
    let mut records = Records::new(&syntax);
    let mut all = Vec::new();
    for block in input.chunks(block).chain([&[][..]]) {
        records.extend(block);
        while let Ok(Some(group)) = records.next(
            false,
            if block.is_empty() { End::Final } else { End::Open },
            Default::default(),
        ) {
            all.extend(group.records().map(Vec::from));
        }
    }
    all
}

/// Panics if a parser misbehaves.
pub fn run(input: &[u8]) {
    let [block, input @ ..] = input else { return };
    for csv in [false, true] {
        let options = &ShipOptions { csv, ..ShipOptions::new() };
        let whole = records(options, input, 1 << 16);
        assert_eq!(whole.concat(), input);
        assert_eq!(
            records(options, input, usize::from(*block) + 1),
            whole,
            "records depend on how the bytes arrive"
        );
    }
    let partition = ["d=%F/%H", "a.b", "c"].map(String::from).into();
    let options = ShipOptions { partition, time_field: Some("t".into()), ..ShipOptions::new() };
    let mut partition = String::new();
    Partitioner::new(&options).unwrap().choose(input, jiff::Timestamp::UNIX_EPOCH, &mut partition);
    assert!(
        crate::sink::check_partition(&partition).is_ok() && partition.split('/').count() == 4,
        "{partition:?}"
    );
    if let Ok(position) = Position::parse(Some(input), "") {
        let bytes = position.to_bytes();
        assert_eq!(Position::parse(Some(&bytes), "").unwrap().to_bytes(), bytes);
    }
    let _ = Location::parse(OsStr::from_bytes(input))
        .map(|location| location.as_directory().to_string());
    let _ = crate::copy::fingerprint::Note::parse(input);
}

#[test]
fn pieces_of_each_syntax_in_any_order_get_an_answer() {
    let pieces: Vec<_> = "\n|\r\n|\"|\"\"|,|;|\u{feff}|{|}|\"t\":|\"a\":|\"b\":|\"c\":|1e9|-1|99999999999999|\"2030-01-31T01:02Z\"|\"../\"|null|\
        .1|-20300131|.gz|.log|s3://|file://|%2|/|cp1|\"onceward_source\":1"
        .split('|')
        .collect();
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text: String =
            (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let object =
            format!("{{\"t\":{},\"c\":{}}}", pieces[rng.usize(13..19)], pieces[rng.usize(13..19)]);
        [text, object].iter().for_each(|input| run(&[&[rng.u8(..4)], input.as_bytes()].concat()));
    }
}
