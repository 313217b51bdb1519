//! A fuzz target for the command's own parsers: records, partitions, positions, names and notes.

use super::args::SinkArgs;
use super::partition::Partitioner;
use super::position::Position;
use super::records::Records;
use crate::cli::args::{Cli, Command};
use crate::cli::location::Location;
use clap::Parser;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

static ARGUMENTS: LazyLock<[Box<SinkArgs>; 3]> = LazyLock::new(|| {
    ["--final", "--csv", "--partition=d=%F/%H --partition=a.b --partition=c --time-field=t"].map(
        |flags| {
            let line = ["onceward", "sink", "-", "out"].into_iter().chain(flags.split(' '));
            let Command::Sink(arguments) = Cli::parse_from(line).command else { unreachable!() };
            arguments
        },
    )
});

fn records(arguments: &SinkArgs, input: &[u8], block: usize) -> Vec<Vec<u8>> {
    let (mut records, mut all) = (Records::new(arguments), Vec::new());
    for block in input.chunks(block).chain([&[][..]]) {
        records.space()[..block.len()].copy_from_slice(block);
        records.filled(block.len());
        while let Ok(Some(group)) = records.next(false, block.is_empty()) {
            all.extend(group.records().map(Vec::from));
        }
    }
    all
}

pub fn run(input: &[u8]) {
    let [block, input @ ..] = input else { return };
    for arguments in &ARGUMENTS[..2] {
        let whole = records(arguments, input, 1 << 16);
        assert_eq!(whole.concat(), input);
        assert_eq!(
            records(arguments, input, usize::from(*block) + 1),
            whole,
            "records depend on how the bytes arrive"
        );
    }
    let partition =
        Partitioner::new(&ARGUMENTS[2]).unwrap().choose(input, jiff::Timestamp::UNIX_EPOCH);
    assert!(
        crate::sink::check_partition(&partition).is_ok() && partition.split('/').count() == 4,
        "{partition:?}"
    );
    if let Ok(position) = Position::parse(Some(input), "") {
        let bytes = position.to_bytes();
        assert_eq!(Position::parse(Some(&bytes), "").unwrap().to_bytes(), bytes);
    }
    assert!(
        super::files::origins(input)
            .all(|(origin, stamp)| origin.len() + stamp.len() < input.len())
    );
    let _ = Location::parse(OsStr::from_bytes(input))
        .map(|location| location.as_directory().to_string());
    let _ = crate::cli::source::parse_note(input);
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
