//! Copying and shipping from a Rust program, and what a program learns from an error.

use onceward::copy::CopyOptions;
use onceward::ship::ShipOptions;
use onceward::store::{Fault, Metadata, Store, StoreError, StoreResult, Visit};
use onceward::{Cancel, Code, Detail, Event, Level, Onceward, Runtime, StoreOptions, Watch};
use onceward_tests::parts::lines;
use onceward_tests::proxy::Action;
use onceward_tests::site::Site;
use onceward_tests::{data, fails, on_sites, wait_until};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const MIB: usize = 1 << 20;

on_sites!([component, minio]:
    a_cancelled_copy_resumes,
    a_tree_is_copied_past_a_failure_which_is_then_given,
    a_followed_file_is_shipped_once_across_runs,
);

/// Keeps every event, and lets `react` see it.
fn recording(
    token: &Cancel,
    react: impl Fn(&Event) + Send + Sync + 'static,
) -> (Watch, Arc<Mutex<Vec<Event>>>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let kept = events.clone();
    let watch = Watch::new(move |event| {
        kept.lock().unwrap().push(event.clone());
        react(event);
    });
    (watch.cancel_with(token), events)
}

fn progress(events: &Mutex<Vec<Event>>) -> Vec<u64> {
    let bytes = |event: &Event| match event.detail {
        Detail::Progress { bytes, .. } => Some(bytes),
        _ => None,
    };
    events.lock().unwrap().iter().filter_map(bytes).collect()
}

fn a_cancelled_copy_resumes(site: &Site) {
    let bytes = data::bytes(1, 7 * MIB);
    let source = site.source("source", &bytes);
    let copy = |watch| {
        let options = CopyOptions::new().durable(true).watch(watch);
        site.stores().copy([&source], site.url("out/"), &options)
    };

    let token = Cancel::new();
    let cancel = token.clone();
    let (watch, _) = recording(&token, move |_| cancel.cancel());
    fails(copy(watch), Code::Interrupted);
    assert_eq!(site.read("out/source"), None);

    let (watch, events) = recording(&Cancel::new(), |_| {});
    assert_eq!(copy(watch).unwrap().published, 1);
    let progress = progress(&events);
    assert_eq!((progress[0], progress[progress.len() - 1]), (MIB as u64, bytes.len() as u64));
    site.assert_holds("out/source", &bytes);
    site.assert_only(&["out/source"]);
}

fn a_tree_is_copied_past_a_failure_which_is_then_given(site: &Site) {
    for name in ["a", "b", "deep/c"] {
        site.source(&format!("tree/{name}"), name.as_bytes());
    }
    site.write("out/b", b"someone else's");
    let (watch, events) = recording(&Cancel::new(), |_| {});
    let options = CopyOptions::new().recursive(true).watch(watch);
    let copy = |options| site.stores().copy([site.scratch("tree")], site.url("out"), options);

    assert_eq!(fails(copy(&options), Code::TargetDiffers).object(), site.url("out/b"));
    site.assert_holds("out/deep/c", b"deep/c");
    assert_eq!(
        events.lock().unwrap().iter().filter(|event| event.level == Level::Error).count(),
        1
    );

    let overwriting = options.clone().overwrite(true);
    let copied = copy(&overwriting).unwrap();
    assert_eq!((copied.published, copied.already_published), (1, 2));
}

fn a_followed_file_is_shipped_once_across_runs(site: &Site) {
    let log = site.source("app.log", &lines(0..100));
    let token = Cancel::new();
    let cancel = token.clone();
    let mut options = ShipOptions::new();
    options.follow = true;
    options.checkpoint_every = Some(Duration::from_millis(10));
    options.watch = recording(&token, move |event| {
        if matches!(event.detail, Detail::Checkpoint { records: 100, .. }) {
            cancel.cancel();
        }
    })
    .0;
    assert_eq!(site.stores().ship([&log], site.url("out"), &options).unwrap().records, 100);
    assert!(site.parts().is_empty());

    site.source("app.log", &lines(0..150));
    let shipped = site.stores().ship([&log], site.url("out"), &ShipOptions::new()).unwrap();
    assert_eq!(shipped.records, 50);
    assert_eq!(site.contents(), [lines(0..150)]);
}

#[test]
fn what_the_command_line_would_refuse_is_refused() {
    let site = Site::component();
    let log = site.source("app.log", b"line\n");
    let ship = |sources: &[&str], change: fn(&mut ShipOptions)| {
        let mut options = ShipOptions::new();
        change(&mut options);
        fails(site.stores().ship(sources, site.url("out"), &options), Code::BadArgument);
    };
    ship(&[], |_| {});
    ship(&[&log], |options| options.mode = Some(0o044));
    ship(&[&log], |options| options.time_field = Some("ts".into()));
    ship(&[&log], |options| {
        options.follow = true;
        options.is_final = true;
    });
    site.assert_only(&[]);
}

#[test]
fn an_abort_from_another_thread_ends_a_copy_in_an_outage() {
    let site = Site::minio();
    for name in ["a", "b"] {
        site.source(&format!("tree/{name}"), b"bytes");
    }
    site.proxy().set(|_| Action::Stall);
    let token = Cancel::new();
    let options = CopyOptions::new().recursive(true).watch(recording(&token, |_| {}).0);
    let error = std::thread::scope(|scope| {
        let copy =
            scope.spawn(|| site.stores().copy([site.scratch("tree")], site.url("out"), &options));
        wait_until("it asks", || !site.proxy().seen().is_empty());
        token.abort();
        copy.join().unwrap().unwrap_err()
    });
    assert_eq!(error.cause(), "the call was interrupted");
}

#[test]
fn store_options_come_from_text_and_show_no_secret() {
    let parse = serde_json::from_str::<StoreOptions>;
    let options = parse(
        r#"{"key": "k", "secret": "hunter2", "retry_for": "5m", "bwlimit": 1000, "region": null}"#,
    );
    assert!(!format!("{:?}", onceward::Stores::with_options(options.unwrap())).contains("hunter2"));
    for (json, words) in [
        (r#"{"secert": "hunter2"}"#, "\"secert\" is unknown"),
        (r#"{"retry_for": "hunter2"}"#, "expected a time"),
        (r#"{"retry_for": -1}"#, "below zero"),
        (r#"{"secret": ["hunter2"]}"#, "not text"),
    ] {
        let message = parse(json).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}

/// Every call fails, with an error of its own.
struct Broken;

fn broken<T>() -> StoreResult<T> {
    Err(StoreError::new(Fault::Failed, "it is broken").with_source(std::fmt::Error))
}

impl Store for Broken {
    fn put(&self, _: &str, _: &[u8]) -> StoreResult<()> {
        broken()
    }
    fn read(&self, _: &str, _: u64, _: &mut [u8]) -> StoreResult<usize> {
        broken()
    }
    fn stat(&self, _: &str) -> StoreResult<Metadata> {
        broken()
    }
    fn list(&self, _: &str, _: &str, _: &mut Visit<'_>) -> StoreResult<()> {
        broken()
    }
    fn delete(&self, _: &str) -> StoreResult<()> {
        broken()
    }
}

#[test]
fn a_stores_own_error_is_the_source_of_ours() {
    for runtime in [Runtime::native(), Runtime::component()] {
        let store = Onceward::with_runtime(Arc::new(Broken), &runtime).checkpoints("job");
        let error = fails(store.latest(), Code::StoreFailed);
        assert!(std::error::Error::source(&error).unwrap().is::<std::fmt::Error>());
    }
}
