//! `actor ROOT ACTION NAME SOURCE [HANDLE]` takes one step, which can be repeated after a kill, and
//! prints its handle if it has one. `host/js/test/actor.js` is the same for Node.

use onceward::checkpoint::JobOptions;
use onceward::sink::SinkOptions;
use onceward::{Handle, LocalStore, Onceward, Options, Result, Stream};
use std::io::Read;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [root, action, name, source, rest @ ..] = &arguments[..] else {
        return Err("too few arguments".into());
    };
    let once = Onceward::new(LocalStore::new(root));
    let bytes = std::fs::read(source)?;
    let handle = || serde_json::from_value::<Handle>(rest.concat().into());
    let filled = |mut stream: Stream| stream.append(&bytes).map(|()| stream);
    let print = |handle: Handle| println!("{}", serde_json::json!(handle));

    let options = Options::new().overwrite(action == "overwrite");
    match action.as_str() {
        "persist" => print(filled(once.open(name, &options)?)?.persist()?),
        "resume" => print(filled(once.recover(&handle()?, &options)?)?.persist()?),
        "commit" => _ = once.commit(&handle()?)?,
        "publish" | "overwrite" => _ = filled(once.open(name, &options)?)?.commit()?,
        "checkpoint" => checkpoint(&once, name, &bytes)?,
        "sink" => sink(&once, &bytes)?,
        _ => return Err("no such action".into()),
    }
    Ok(())
}

/// Saves the bytes as the state, as a blob and as a file.
fn checkpoint(once: &Onceward, name: &str, bytes: &[u8]) -> Result<()> {
    let store = once.checkpoints("job");
    let (job, latest) = store.take_over(&JobOptions::new())?;
    let mut state = Vec::new();
    if let Some(latest) = latest {
        store.read_state(&latest)?.read_to_end(&mut state).unwrap();
    }
    if state == bytes {
        return Ok(());
    }
    let mut stream = job.open(name, &Options::new())?;
    stream.append(bytes)?;
    let file = stream.seal()?;

    let mut draft = job.begin()?;
    draft.append(bytes)?;
    draft.add_blob("blob", bytes)?;
    draft.add_file(file.handle())?;
    draft.save().map(drop)
}

/// Ships the lines that are new.
fn sink(once: &Onceward, input: &[u8]) -> Result<()> {
    let (mut sink, position) = once.sink("out", &SinkOptions::new().roll_size(2000))?;
    let start = position.map_or(0, |text| String::from_utf8(text).unwrap().parse().unwrap());
    for line in input[start..].split_inclusive(|byte| *byte == b'\n') {
        sink.write(line)?;
    }
    sink.checkpoint(input.len().to_string().as_bytes()).map(drop)
}
