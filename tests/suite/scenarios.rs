//! The table of scenarios that every language runs, `tests/scenarios.json`. `CONTRIBUTING.md` explains it.

use onceward::checkpoint::{ClaimMode, Job, JobOptions};
use onceward::report::{Query, parse_lineage};
use onceward::sink::{Sink, SinkOptions};
use onceward::{Handle, Onceward, Options, Outcome, Result, Sealed, Stores, Stream};
use onceward_tests::site::Site;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

/// What the steps so far have named.
#[derive(Default)]
struct Scene {
    stores: Stores,
    clients: HashMap<String, Onceward>,
    streams: HashMap<String, Stream>,
    sealed: HashMap<String, Sealed>,
    handles: HashMap<String, Handle>,
    jobs: HashMap<String, Job>,
    sinks: HashMap<String, Sink>,
}

fn is_new(outcome: Outcome) -> Value {
    json!(outcome == Outcome::Published)
}

impl Scene {
    fn run(&mut self, words: &[Value]) -> Result<Value> {
        let text = |at: usize| words[at].as_str().unwrap();
        let number = |at: usize| words[at].as_u64().unwrap();
        let name = text(1).to_owned();
        let options = Options::new();
        match text(0) {
            "client" => _ = self.clients.insert(name, self.stores.client(text(2))?),
            "open" => _ = self.streams.insert(name, self.stores.open(text(2), &options)?),
            "open-in" => {
                let stream = match self.jobs.get(text(2)) {
                    Some(job) => job.open(text(3), &options)?,
                    None => self.clients[text(2)].open(text(3), &options)?,
                };
                self.streams.insert(name, stream);
            }
            "recover" => {
                let stream = self.stores.recover(text(2), &self.handles[text(3)], &options)?;
                self.streams.insert(name, stream);
            }
            "recover-in" => {
                let stream = self.jobs[text(2)].recover(&self.handles[text(3)], &options)?;
                self.streams.insert(name, stream);
            }
            "write" => self.streams.get_mut(&name).unwrap().append(text(2).as_bytes())?,
            "persist" => {
                _ = self.handles.insert(name, self.streams.get_mut(text(2)).unwrap().persist()?)
            }
            "seal" => {
                let sealed = self.streams.remove(text(2)).unwrap().seal()?;
                self.handles.insert(name, sealed.handle().clone());
                self.sealed.insert(text(2).into(), sealed);
            }
            "commit" => match self.streams.remove(&name) {
                Some(stream) => return stream.commit().map(is_new),
                None => return self.sealed[&name].commit().map(is_new),
            },
            "commit-handle" => return self.stores.commit(name, &self.handles[text(2)]).map(is_new),
            "discard-handle" => self.stores.discard(name, &self.handles[text(2)])?,
            "published-bytes" => {
                return Ok(json!(
                    self.clients[&name].status(&Query::new(text(2)))?.published_bytes
                ));
            }
            "gc" => {
                let mut query = Query::new("");
                query.abandon_older_than(
                    Duration::from_secs(number(2)),
                    UNIX_EPOCH.elapsed().unwrap(),
                );
                if words.len() > 3 {
                    query.lineage = Some(parse_lineage(text(3))?);
                }
                return Ok(json!(self.clients[&name].gc(&query)?.freed_bytes));
            }
            "take-over" => {
                let store = self.clients[text(2)].checkpoints(text(3));
                self.jobs.insert(name, store.take_over(&JobOptions::new())?.0);
            }
            "save" => {
                let mut draft = self.jobs[&name].begin()?;
                for at in 2..words.len() {
                    draft.add_file(&self.handles[text(at)])?;
                }
                draft.save()?;
            }
            "savepoint" | "restore" => {
                let [from, to] = [1, 2].map(|at| self.clients[text(at)].checkpoints(text(3)));
                match text(0) {
                    "savepoint" => _ = from.savepoint(None, &to)?,
                    _ => _ = to.restore(&from, None, ClaimMode::NoClaim)?,
                }
            }
            "sink" => {
                let mut options = SinkOptions::new().roll_size(number(3));
                if words.len() > 4 {
                    options = options.state(&self.clients[text(4)], "");
                }
                self.sinks.insert(name, self.clients[text(2)].sink("", &options)?.0);
            }
            "records" => {
                for _ in 0..number(2) {
                    self.sinks.get_mut(&name).unwrap().write(&vec![b'x'; number(3) as usize])?;
                }
            }
            "wants-checkpoint" => return Ok(json!(self.sinks[&name].wants_checkpoint())),
            "checkpoint" => _ = self.sinks.get_mut(&name).unwrap().checkpoint(b"position")?,
            other => panic!("no step is called {other}"),
        }
        Ok(Value::Null)
    }
}

fn run_table(new_site: fn() -> Site) {
    let table: Value = serde_json::from_str(include_str!("../scenarios.json")).unwrap();
    for scenario in table.as_array().unwrap() {
        let site = new_site();
        let disk = tempfile::tempdir_in("/dev/shm").unwrap();
        let steps = scenario["steps"].to_string();
        let uses_root = steps.contains("$ROOT");
        if !uses_root && !site.is_disk() {
            continue;
        }
        let steps = steps.replace("$ROOT", site.url("").trim_end_matches('/'));
        let steps = steps.replace("$DISK", disk.path().to_str().unwrap());

        let mut scene = Scene { stores: site.stores(), ..Scene::default() };
        for step in serde_json::from_str::<Vec<Value>>(&steps).unwrap() {
            let at = format!("{}: {step}", scenario["name"]);
            match scene.run(step["do"].as_array().unwrap()) {
                Ok(value) => {
                    assert_eq!((&value, &Value::Null), (&step["gives"], &step["fails"]), "{at}")
                }
                Err(error) => {
                    assert_eq!(error.code().as_str(), step["fails"], "{at}: {error}");
                    assert!(
                        step.get("object").is_none_or(|it| it == error.object()),
                        "{at}: {error}"
                    );
                    assert!(!error.to_string().contains("secret"), "{at}: {error}");
                }
            }
        }
        scene.sinks.into_values().for_each(Sink::abandon);
    }
}

#[test]
fn the_table_holds_on_a_disk() {
    run_table(Site::component);
}

#[test]
fn the_table_holds_on_s3() {
    run_table(Site::minio);
}
