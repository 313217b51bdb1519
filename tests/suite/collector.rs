//! The exporter in a real Collector, with the manual's settings. `benches/run collector-faults` has the long form.

use onceward_tests::cli::{Run, repository};
use onceward_tests::collector::trial::{SENDERS, Trial};
use onceward_tests::collector::{self, Collector, Items, MANUALS, Ports, Tally, published, tally};
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use serde_json::json;
use std::io::Write;

on_sites!([component, minio]: each_acknowledged_item_is_there_once, each_line_of_a_file_is_there_once);

fn found(site: &Site, items: Items) -> Tally {
    let directory = if let Items::Logs = items { "logs" } else { "traces" };
    tally(site, &published(site).join(directory).join("**/part-*"), items)
}

fn once(count: u64) -> Tally {
    Tally { different: count, ..Tally::default() }
}

fn each_acknowledged_item_is_there_once(site: &Site) {
    let ports = Ports::free();
    let exporter = json!({ "path": site.url(""), "rotation": { "max_age": "2s" } });
    let settings = json!({ "receivers": ports.receivers(), "exporters": { "onceward": exporter } });
    let mut trial = Trial::short(site);
    let mut collector = Collector::new(site, &MANUALS, Some("otlp.yaml"), &settings);
    trial.feed(&mut collector, ports, SENDERS / 2);
    collector.stop();

    assert_eq!(found(site, Items::Logs), once(trial.records));
    assert_eq!(found(site, Items::Spans), once(trial.records / 10));
    assert!(site.names().iter().any(|name| name.contains("/service.name=service-3/part-")));
    site.cli(&["verify", &site.url("")]).run().exits(0);
}

/// The receiver reads lines again after a kill, and the persistent queue gives batches again.
fn each_line_of_a_file_is_there_once(site: &Site) {
    let source = site.source("app.log", b"");
    let mut exporter = json!({ "path": site.url(""), "rotation": { "max_age": "1s" } });
    // On a disk the outage fills it, and then the Collector's queue drops batches.
    if !site.is_disk() {
        exporter["sending_queue"] = json!({ "storage": "file_storage", "block_on_overflow": true });
    }
    let settings = json!({
        "receivers": { "file_log": { "include": [source], "poll_interval": "20ms" } },
        "exporters": { "onceward": exporter },
    });
    let mut trial = Trial::short(site);
    let mut collector = Collector::new(site, &MANUALS, Some("files.yaml"), &settings);

    let mut log = std::fs::File::options().append(true).open(&source).unwrap();
    let mut written = 0;
    let mut write_up_to = |count: u64| {
        let before = site.names();
        let lines: String =
            (written..count).map(|number| format!("{number} is a line\n")).collect();
        log.write_all(lines.as_bytes()).unwrap();
        written = count;
        wait_until("the exporter is at work", || site.names() != before);
    };
    trial.torment(&mut collector, &mut write_up_to, || 0);
    write_up_to(trial.records);

    wait_until("all is published", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        site.names().iter().any(|name| name.contains("/part-"))
            && found(site, Items::Logs).different == trial.records
    });
    collector.stop();
    assert_eq!(found(site, Items::Logs), once(trial.records));
}

#[test]
fn the_manual_shows_the_files_that_are_tested() {
    let page = std::fs::read_to_string(repository().join("docs/collector.md")).unwrap();
    for name in ["builder.yaml", "otlp.yaml", "files.yaml"] {
        let text = std::fs::read_to_string(collector::example(name)).unwrap();
        assert!(page.contains(&format!("```yaml\n{text}```")), "{name}");
    }
}
