//! A bar for each file that is under way, on a terminal.

use super::output::{Output, inert};
use crate::{Detail, Event, lock};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::HashMap;
use std::sync::Mutex;

pub struct Bars {
    /// `None` if none are shown.
    screen: Option<MultiProgress>,
    by_file: Mutex<HashMap<String, ProgressBar>>,
}

impl Bars {
    pub fn new(output: &Output) -> Self {
        let is_shown = !output.quiet && !output.screen.is_hidden();
        Self { screen: is_shown.then(|| output.screen.clone()), by_file: Mutex::default() }
    }

    pub fn show(&self, event: &Event) {
        let Some(screen) = &self.screen else { return };
        let mut bars = lock(&self.by_file);
        match &event.detail {
            Detail::Progress { file, bytes, total, .. } => match bars.get(file) {
                Some(bar) => bar.set_position(*bytes),
                None => _ = bars.insert(file.clone(), new_bar(screen, file, *bytes, *total)),
            },
            Detail::Published { file, .. } | Detail::AlreadyPublished { file } => {
                _ = bars.remove(file)
            }
            // An error need not name its target. The other bars come back with their next progress.
            Detail::Failed { .. } => bars.clear(),
            _ => {}
        }
    }
}

fn new_bar(screen: &MultiProgress, file: &str, start: u64, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(_) => "{msg:20!} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}, {eta} left",
        None => "{msg:20!} {spinner} {bytes} {bytes_per_sec}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let label = inert(file.rsplit('/').next().unwrap_or(file));

    let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = screen.add(bar.with_finish(ProgressFinish::AndClear));
    let bar = bar.with_style(style).with_message(label).with_position(start);
    // The bytes of earlier runs say nothing about this one's rate.
    bar.reset_eta();
    bar
}
