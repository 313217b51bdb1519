//! The job of docs/guide.md: it writes each number below 1,020 to `out` once, however often it is killed.

use onceward::checkpoint::JobOptions;
use onceward::{Options, Stores};
use std::io::{Write, read_to_string};
use std::time::Duration;

const END: u32 = 1020;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let store = Stores::new().client("out")?.checkpoints(".state");
    let (job, latest) = store.take_over(&JobOptions::new())?;

    let mut start = 0_u32;
    let mut unfinished = None;
    if let Some(checkpoint) = latest {
        start = read_to_string(store.read_state(&checkpoint)?)?.parse()?;
        if let Some(handle) = checkpoint.streams.first() {
            unfinished = Some(job.recover(handle, &Options::new())?);
        }
    }

    for first in (start..END).step_by(50) {
        let mut file = match unfinished.take() {
            Some(file) => file,
            None => job.open(&format!("from-{first:04}.txt"), &Options::new())?,
        };
        let position = END.min(first + 50);
        for number in first..position {
            writeln!(file, "{number}")?;
            std::thread::sleep(Duration::from_millis(3));
        }

        let mut draft = job.begin()?;
        write!(draft, "{position}")?;
        if position.is_multiple_of(250) || position == END {
            draft.add_file(file.seal()?.handle())?;
        } else {
            draft.add_stream(&file.persist()?)?;
            unfinished = Some(file);
        }
        draft.save()?;
    }
    job.finish()?;
    Ok(())
}
