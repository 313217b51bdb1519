//! Two processes of the example job race for one store, while they are killed and paused.

use crate::checkpoints::{all, assert_sound};
use onceward::checkpoint::CheckpointId;
use onceward_tests::cli::{self, Run};
use onceward_tests::proxy::Request;
use onceward_tests::site::Site;
use onceward_tests::{on_sites, wait_until};
use rustix::process::Signal;
use std::fs::File;
use std::process::{Child, Stdio};
use std::time::Duration;

on_sites!([component, minio]: racing_owners_lose_no_acknowledged_checkpoint);

/// Ends its process even if the test fails while it is paused.
struct Racer(Child);

impl Drop for Racer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn racing_owners_lose_no_acknowledged_checkpoint(site: &Site) {
    let input: String = (0..400_000).map(|number| format!("line {number}\n")).collect();
    let (source, log) = (site.source("input", input.as_bytes()), site.scratch("acknowledged"));
    let job = |batch| site.command(cli::example("exactly_once"), &[&source, &site.url(""), batch]);
    let start = || {
        Racer(
            job("3")
                .stdout(File::options().create(true).append(true).open(&log).unwrap())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    };
    let acknowledged = || -> Vec<(CheckpointId, u64)> {
        let parse = |line: &str| {
            line.strip_prefix("saved ")?
                .strip_suffix('\n')?
                .split_once(" at ")
                .map(|(id, at)| (id.parse().unwrap(), at.parse().unwrap()))
        };
        std::fs::read_to_string(&log).unwrap().split_inclusive('\n').filter_map(parse).collect()
    };
    let mut fenced = 0;
    let mut has_ended = |racer: &mut Racer| {
        let Some(status) = racer.0.try_wait().unwrap() else { return false };
        assert_eq!(
            status.code(),
            Some(7),
            "{}",
            std::io::read_to_string(racer.0.stderr.take().unwrap()).unwrap()
        );
        fenced += 1;
        true
    };
    let (mut rng, store) = (fastrand::Rng::with_seed(1), site.once.checkpoints(".state"));
    let (rounds, beat) = if site.is_disk() {
        (200, Duration::from_millis(30))
    } else {
        (50, Duration::from_millis(250))
    };
    let mut racers = [start(), start()];
    for round in 0..rounds {
        let (one, other) = if rng.bool() { (0, 1) } else { (1, 0) };
        std::thread::sleep(beat.mul_f64(rng.f64()));
        match has_ended(&mut racers[one]) || rng.u8(..3) == 0 {
            true => racers[one] = start(),
            false => cli::signal(&racers[one].0, Signal::STOP),
        }
        if rng.bool() {
            std::thread::sleep(beat.mul_f64(rng.f64()));
            has_ended(&mut racers[other]);
            racers[other] = start();
        }
        let count = acknowledged().len();
        wait_until("someone saves", || {
            if has_ended(&mut racers[other]) {
                racers[other] = start();
            }
            acknowledged().len() > count
        });
        cli::signal(&racers[one].0, Signal::CONT);
        if round % 5 == 0 {
            let highest = acknowledged().into_iter().max().unwrap().0;
            assert!(store.latest().unwrap().unwrap().id >= highest);
            assert_eq!(site.once.gc(&onceward::report::Query::new("")).unwrap().failures, []);
            assert_sound(&site.once);
        }
    }
    drop(racers);
    assert_sound(&site.once);
    // Had one been lost, a later checkpoint would have gone over its lines again.
    let mut saves = acknowledged();
    saves.sort();
    assert!(saves.is_sorted_by(|earlier, later| earlier.1 < later.1));
    let position: u64 = String::from_utf8(all(store.read_state(&store.latest().unwrap().unwrap())))
        .unwrap()
        .parse()
        .unwrap();
    assert!(position >= saves[saves.len() - 1].1 && fenced >= rounds / 10);
    println!("{rounds} rounds, {} checkpoints acknowledged, {fenced} writers fenced", saves.len());

    job("100000").run().exits(0);
    let parts = site.names().into_iter().filter(|name| name.starts_with("part-"));
    assert!(parts.flat_map(|name| site.read(&name).unwrap()).eq(input.to_uppercase().bytes()));
    assert_eq!(site.staged(), Vec::<String>::new());
    assert_uploads_are_cleaned_up(site);
}

/// Two kinds of upload can outlast a race, whatever a client does.
fn assert_uploads_are_cleaned_up(site: &Site) {
    const PROBE_BYTES: usize = 5;
    let mut open = site.open_uploads();
    let was_sent = |id: &str, matches: fn(&Request) -> bool| {
        let names_it = |request: &Request| request.parameter("uploadId") == Some(id);
        site.proxy().count(|request| names_it(request) && matches(request)) > 0
    };

    // MinIO lists an upload for good if its abort has met one of its parts. No later abort helps.
    if !open.is_empty() {
        site.expire_uploads();
    }
    let stuck = site.open_uploads();
    open.retain(|it| !(stuck.contains(it) && was_sent(&it.1, |sent| sent.method == "DELETE")));

    // Nobody finds one that a paused writer begins after its marker is cleaned up, if it is killed just then.
    let holds_a_file = |id| was_sent(id, |sent| sent.is_part() && sent.body_bytes > PROBE_BYTES);
    assert!(open.len() <= 2 && !open.iter().any(|(_, id)| holds_a_file(id)), "{open:?}");
    println!("{} uploads are stuck on the server, and {} began too late", stuck.len(), open.len());
}
