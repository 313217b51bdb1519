//! Reading what `verify` and `gc` say of the engines' snapshots.

use crate::cli::Run;
use crate::site::Site;
use serde_json::Value;

/// The JSON of `verify`, and its exit code.
#[derive(Debug)]
pub struct Verdict {
    pub report: Value,
    pub exit: i32,
}

impl Verdict {
    pub fn of(site: &Site, name: &str) -> Self {
        Self::with(site, name, &[])
    }

    pub fn with(site: &Site, name: &str, flags: &[&str]) -> Self {
        let ran = site.cli(&["verify", &site.url(name), "--json"]).args(flags).run();
        Self { report: ran.json(), exit: ran.status.code().unwrap() }
    }

    pub fn findings(&self) -> &[Value] {
        self.report["findings"].as_array().unwrap_or_else(|| panic!("{self:#?}"))
    }

    #[track_caller]
    pub fn only_finding(&self) -> &Value {
        assert_eq!(self.findings().len(), 1, "{self:#?}");
        &self.findings()[0]
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &Value> {
        items(&self.report["jobs"]).flat_map(|job| items(&job["snapshots"]))
    }

    /// The one with the own name that `name` ends in.
    #[track_caller]
    pub fn snapshot(&self, name: &str) -> &Value {
        let own = name.rsplit('/').next().unwrap();
        let found = self.snapshots().find(|snapshot| text(&snapshot["object"]).ends_with(own));
        found.unwrap_or_else(|| panic!("no {own} in {self:#?}"))
    }

    pub fn outlooks(&self) -> Vec<&str> {
        self.snapshots().map(|snapshot| text(&snapshot["outlook"])).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.exit == 0 && self.findings().is_empty(), "{self:#?}");
    }
}

#[track_caller]
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// The entries of a dry run of `gc` that are unreferenced.
pub fn unreferenced(site: &Site, name: &str) -> Vec<Value> {
    let plan = site.cli(&["gc", &site.url(name), "--dry-run", "--json"]).run().exits(0).json();
    items(&plan["objects"]).filter(|entry| entry["verdict"] == "unreferenced").cloned().collect()
}
