//! The same faults on Flink's local writer and on ours. It reports what each did, and judges neither.

use crate::empty;
use crate::peers::Peer;
use onceward::{Handle, LocalStore, Onceward, Options, Stream};
use onceward_tests::site::files_below;
use std::cell::RefCell;
use std::path::{Path, PathBuf};

/// Takes the requests of `FlinkPeer.java`. Streams and handles are known by their numbers.
type Writer<'a> = &'a dyn Fn(&[&str]) -> Answer;
type Answer = Result<String, String>;

struct Ours {
    once: Onceward,
    streams: Vec<Option<Stream>>,
    handles: Vec<Handle>,
}

impl Ours {
    fn ask(&mut self, words: &[&str]) -> onceward::Result<usize> {
        fn keep<T>(list: &mut Vec<T>, item: T) -> usize {
            list.push(item);
            list.len() - 1
        }
        let (at, options) = (words[1].parse().unwrap_or(0), &Options::new());
        let Self { once, streams, handles } = self;
        match words[0] {
            "open" => Ok(keep(streams, Some(once.open("file", options)?))),
            "recover" => Ok(keep(streams, Some(once.recover(&handles[at], options)?))),
            "write" => streams[at].as_mut().unwrap().append(words[2].as_bytes()).map(|()| at),
            "persist" => Ok(keep(handles, streams[at].as_mut().unwrap().persist()?)),
            "seal" => Ok(keep(handles, streams[at].take().unwrap().seal()?.handle().clone())),
            _ => once.commit(&handles[at]).map(|_| at),
        }
    }
}

struct Scene<'a> {
    ask: Writer<'a>,
    out: &'a Path,
}

impl Scene<'_> {
    fn open(&self) -> Answer {
        (self.ask)(&["open", self.out.join("file").to_str().unwrap()])
    }

    /// Writes, and then persists or seals.
    fn write(&self, stream: &str, text: &str, then: &str) -> Answer {
        (self.ask)(&["write", stream, text]).and_then(|_| (self.ask)(&[then, stream]))
    }

    fn recover(&self, handle: &str) -> Answer {
        (self.ask)(&["recover", handle])
    }

    fn commit(&self, handle: &str) -> Answer {
        (self.ask)(&["commit", handle])
    }

    fn finish(&self, handle: &str, text: &str) -> Answer {
        self.commit(&self.write(&self.recover(handle)?, text, "seal")?)
    }

    /// A stream that holds `aaaa`, and its staged file.
    fn staged(&self, then: &str) -> (String, PathBuf) {
        let handle = self.write(&self.open().unwrap(), "aaaa", then).unwrap();
        (handle, self.out.join(&files_below(self.out)[0]))
    }

    fn resume_after(&self, harm: fn(&Path) -> std::io::Result<()>) -> Answer {
        let (handle, staged) = self.staged("persist");
        harm(&staged).unwrap();
        self.finish(&handle, "bb")
    }

    fn commit_after(&self, harm: fn(&Path, &Path) -> std::io::Result<()>) -> Answer {
        let (handle, staged) = self.staged("seal");
        harm(&staged, &self.out.join("file")).unwrap();
        self.commit(&handle)
    }
}

type Fault = fn(&Scene<'_>) -> Answer;

const FAULTS: &[(&str, Fault)] = &[
    ("recover an older handle, then a newer one (`aaaabb`), and add `cc`", |scene| {
        let stream = scene.open()?;
        let [older, newer] = ["aaaa", "bb"].map(|text| scene.write(&stream, text, "persist"));
        scene.recover(&older?)?;
        scene.finish(&newer?, "cc")
    }),
    ("the successor publishes `aaaabb`; the old writer then persists `XX`", |scene| {
        let old = scene.open()?;
        scene.finish(&scene.write(&old, "aaaa", "persist")?, "bb")?;
        scene.write(&old, "XX", "persist")
    }),
    ("the staged file is cut; resume", |scene| {
        scene.resume_after(|staged| std::fs::write(staged, "aa"))
    }),
    ("junk follows the persisted bytes; resume", |scene| {
        scene.resume_after(|staged| std::fs::write(staged, "aaaaXXX"))
    }),
    ("junk follows the sealed bytes; commit", |scene| {
        scene.commit_after(|staged, _| std::fs::write(staged, "aaaaXXX"))
    }),
    ("the staged file is deleted; resume", |scene| {
        scene.resume_after(|staged| std::fs::remove_file(staged))
    }),
    ("the sealed file is deleted; commit", |scene| {
        scene.commit_after(|staged, _| std::fs::remove_file(staged))
    }),
    ("a bit is flipped; resume", |scene| {
        scene.resume_after(|staged| std::fs::write(staged, "aaca"))
    }),
    ("the tail is zeros; commit", |scene| {
        scene.commit_after(|staged, _| std::fs::write(staged, "aa\0\0"))
    }),
    ("the target holds `theirs`; commit", |scene| {
        scene.commit_after(|_, target| std::fs::write(target, "theirs"))
    }),
    ("the target is a directory; commit", |scene| {
        scene.commit_after(|_, target| std::fs::create_dir(target))
    }),
    ("the rename fails, as the target's directory has become a file; commit", |scene| {
        scene.commit_after(|_, target| {
            let out = target.parent().unwrap();
            std::fs::rename(out, out.with_extension("moved"))?;
            std::fs::write(out, "")
        })
    }),
];

pub fn run(scratch: &Path) {
    let flink = Peer::flink();
    println!("\n| fault | Flink | onceward |\n|---|---|---|");
    for (number, (title, fault)) in FAULTS.iter().enumerate() {
        let outcome = |ask: Writer<'_>, out: &Path| {
            empty(out);
            let told = fault(&Scene { ask, out })
                .map_or_else(|error| format!("`{error}`"), |_| "no error".into());
            match std::fs::read_to_string(out.join("file")) {
                Ok(text) => format!("{told}; the target holds `{}`", text.escape_debug()),
                Err(_) => format!("{told}; no file"),
            }
        };
        let [theirs, out] = ["flink", "ours"].map(|who| scratch.join(format!("{who}{number}")));
        let ours = RefCell::new(Ours {
            once: Onceward::new(LocalStore::new(&out)),
            streams: Vec::new(),
            handles: Vec::new(),
        });
        let without_paths = |error: String| {
            error
                .split([':', '/'])
                .take(2)
                .collect::<Vec<_>>()
                .join(":")
                .trim_end_matches([':', ' '])
                .into()
        };
        let ask_ours = |words: &[&str]| {
            let answer = ours.borrow_mut().ask(words);
            answer.map(|at| at.to_string()).map_err(|error| error.code().as_str().into())
        };
        let ask_flink = |words: &[&str]| flink.ask(words).map_err(without_paths);
        println!("| {title} | {} | {} |", outcome(&ask_flink, &theirs), outcome(&ask_ours, &out));
    }
}
