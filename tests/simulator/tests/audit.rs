//! The readers of the engines' files, on every cut of real ones.

use onceward_core::report::Outlook;
use onceward_simulator::fuzz::engines::{FILES, METADATA, Replaced, SER, SINK_STATE};

#[test]
fn a_cut_anywhere_is_damage_and_has_its_offset() {
    for name in METADATA.iter().chain(&*SER) {
        let whole = &FILES[*name];
        // Each byte of the start and of the end, where the fields are small.
        let is_tried = |length: &usize| {
            *length < 64 || whole.len() - length < 800 || length.is_multiple_of(37)
        };
        for length in (1..whole.len()).filter(is_tried) {
            let findings = Replaced { name, bytes: &whole[..length] }.verify().findings;
            let finding = findings.iter().find(|finding| finding.object == *name).expect(name);
            let impact = finding.impact.as_ref().unwrap();
            assert_eq!((&*finding.code, impact.outlook), ("wrong-length", Outlook::Fails));
            assert!(impact.offset.is_some_and(|offset| offset <= length as u64), "{finding:?}");
            assert!(finding.found == Some(length as u64) && finding.expected > finding.found);
        }
    }
}

#[test]
fn the_fuzzer_starts_from_sinks_that_are_read() {
    let is_read = |name: &&&str| {
        let zeros = vec![0; FILES[**name].len()];
        Replaced { name, bytes: &zeros }.verify().findings.iter().any(|it| it.object == **name)
    };
    let read: Vec<_> = SINK_STATE.iter().filter(is_read).collect();
    for sample in ["flink-1.15", "flink-1.20-merged", "flink-2.3-forst-sql"] {
        assert!(read.iter().any(|name| name.starts_with(sample)), "{sample}");
    }
}
