//! A sink's published files, as a consumer sees them.

use crate::cli::Run;
use crate::servers;
use crate::site::Site;
use onceward::report::Query;
use onceward::sink::SinkStatus;
use std::collections::BTreeMap;
use std::ops::Range;

/// Lines of several lengths, each with its number.
pub fn lines(numbers: Range<usize>) -> Vec<u8> {
    numbers
        .flat_map(|number| format!("line {number} {}\n", "x".repeat(number % 23)).into_bytes())
        .collect()
}

/// The name of file `number` in `out`.
pub fn part(number: u64) -> String {
    format!("out/part-{number:020}")
}

impl Site {
    /// All in `out` that a reader would not skip, in name order.
    pub fn parts(&self) -> Vec<String> {
        self.names()
            .into_iter()
            .filter(|name| name.starts_with("out/") && !name.contains("/."))
            .collect()
    }

    pub fn contents(&self) -> Vec<Vec<u8>> {
        self.parts().iter().map(|name| self.read(name).unwrap()).collect()
    }

    pub fn texts(&self) -> Vec<String> {
        self.contents().into_iter().map(|bytes| String::from_utf8(bytes).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_shipped(&self, expected: &[u8]) {
        let found = self.contents().concat();
        let same = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
        let from =
            |bytes: &[u8]| bytes[same..bytes.len().min(same + 80)].escape_ascii().to_string();
        assert!(
            found == expected,
            "at offset {same}: {:?}, not {:?}",
            from(&found),
            from(expected)
        );
    }

    /// The first sink in `out`, if one has a checkpoint.
    pub fn sink_status(&self) -> Option<SinkStatus> {
        self.once.status(&Query::new("out")).unwrap().sinks.into_iter().next()
    }

    /// `onceward sink SRC out`, with flags that are split at spaces.
    pub fn sink(&self, source: &str, flags: &str) -> std::process::Command {
        let mut command = self.cli(&["sink", source, &self.url("out")]);
        command.args(flags.split_whitespace());
        command
    }

    /// What a standard tool makes of compressed bytes.
    pub fn unpack(&self, tool: &str, bytes: &[u8]) -> Vec<u8> {
        self.command(servers::TOOLS.join(tool), &["-dc"]).feed(bytes).exits(0).stdout
    }
}

/// Takes each file of `out` away as it appears, and minds no watermark.
#[derive(Default)]
pub struct Consumer(BTreeMap<String, Vec<u8>>);

impl Consumer {
    #[track_caller]
    pub fn take(&mut self, site: &Site) {
        for name in site.parts() {
            let bytes = site.read(&name).unwrap();
            site.remove(&name);
            assert!(self.0.insert(name.clone(), bytes).is_none(), "{name} has appeared twice");
        }
    }

    pub fn files(&self) -> usize {
        self.0.len()
    }

    /// All that it has, in name order.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.values().flatten().copied().collect()
    }
}
