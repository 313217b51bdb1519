//! What the tests and benchmarks stand on: real servers, a fault proxy, and stores that fail on cue.

pub mod breaker;
pub mod c;
pub mod cli;
pub mod cluster;
pub mod collector;
pub mod data;
pub mod dialects;
pub mod faulty;
pub mod flink_driver;
pub mod go;
pub mod jvm;
pub mod large_snapshot;
pub mod network;
pub mod node;
pub mod observed;
pub mod operator;
pub mod parts;
pub mod proxy;
pub mod python;
pub mod round_trips;
pub mod seatunnel;
pub mod servers;
pub mod site;
pub mod tiny;
pub mod verdicts;
pub mod volume;

use onceward::{Code, Error, Result};
use std::time::{Duration, Instant};

/// The error of a call that must fail with `code`.
#[track_caller]
pub fn fails<T>(result: Result<T>, code: Code) -> Error {
    let Err(error) = result else { panic!("expected {code:?}, but the call succeeded") };
    assert_eq!(error.code(), code, "{error}");
    error
}

/// Polls until `ready`. The deadline only keeps a broken build from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut ready: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !ready() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A number from the environment, for running a test at a larger scale.
pub fn scale(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |value| value.parse().expect("a number"))
}

/// Makes a test of each function for each of the named [`Site`](site::Site) constructors.
#[macro_export]
macro_rules! on_sites {
    ([$($site:ident),+]: $($test:ident),+ $(,)?) => {
        $crate::on_sites!(@each [$($site),+] { $($test),+ });
    };
    (@each [$($site:ident),+] $tests:tt) => {
        $(mod $site { $crate::on_sites!(@one $site $tests); })+
    };
    (@one $site:ident { $($test:ident),+ }) => {
        $(#[test] fn $test() { super::$test(&$crate::site::Site::$site()); })+
    };
}

/// The manual's examples, as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/adapters.md")]
#[doc = include_str!("../../docs/rust.md")]
#[doc = include_str!("../../docs/sink.md")]
struct Manual;

/// The Rust programs that each release's manual and rustdoc show.
#[cfg(doctest)]
#[doc = include_str!("../released/ec7cf22/rust.md")]
struct Released;
