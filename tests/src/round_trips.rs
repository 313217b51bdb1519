//! Jobs on S3 whose serial round trips are counted, by the tests and by the benchmarks.

use crate::cli::{self, Ran, Run};
use crate::network::Network;
use crate::servers;
use crate::site::Site;
use onceward::checkpoint::JobOptions;
use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command};

/// What a job has sent: the first line of each request, with its round trip.
pub struct Trips(pub Vec<(usize, String)>);

impl Trips {
    pub fn count(&self) -> usize {
        self.0.last().map_or(0, |(round, _)| *round)
    }

    pub fn requests(&self, start: &str) -> usize {
        self.0.iter().filter(|(_, line)| line.starts_with(start)).count()
    }

    /// Of objects' bytes, and not of listings.
    pub fn downloads(&self) -> usize {
        self.0.iter().filter(|(_, line)| line.contains("x-id=GetObject")).count()
    }

    #[track_caller]
    pub fn assert_at_most(&self, most: usize) {
        let mut rounds = String::new();
        for round in self.0.chunk_by(|a, b| a.0 == b.0) {
            writeln!(rounds, "{}: {} such as {}", round[0].0, round.len(), round[0].1).unwrap();
        }
        assert!((1..=most).contains(&self.count()), "more than {most} round trips:\n{rounds}");
    }
}

/// A prefix on MinIO, which commands reach over a network that counts.
pub struct Remote {
    pub site: Site,
    network: Network,
}

impl Default for Remote {
    fn default() -> Self {
        let site = Site::minio();
        Self { network: Network::in_rounds(site.bucket().server.port), site }
    }
}

impl Remote {
    /// `$` in a word stands for the prefix.
    fn command(&self, words: &str, port: u16) -> Command {
        let url = self.site.url("");
        let words: Vec<_> = words.split(' ').map(|word| word.replace("$", &url)).collect();
        let mut command = self.site.cli(&Vec::from_iter(words.iter().map(String::as_str)));
        command.envs(servers::environment(port));
        command
    }

    fn start(&self, words: &str) -> Child {
        let child = self.command(words, self.network.port).start();
        self.network.wait_for(child.id());
        child
    }

    /// Runs a command that must succeed.
    pub fn run(&self, words: &str) -> (Trips, Ran) {
        self.network.take();
        let ran = cli::finish(self.start(words)).exits(0);
        (Trips(self.network.take()), ran)
    }

    /// Straight to the server, for what comes before the job that counts.
    fn nearby(&self, words: &str) -> Command {
        self.command(words, self.site.bucket().server.port)
    }

    pub fn write_3_bytes(&self) -> Trips {
        self.site.source("three", b"abc");
        let (trips, _) = self.run("write $file -- cat three");
        self.site.assert_holds("file", b"abc");
        self.site.assert_only(&["file"]);
        trips
    }

    /// Each has one blob.
    fn retain_checkpoints(&self, count: u32) {
        let mut options = servers::options(self.site.bucket().server.port);
        options.limits = Default::default();
        let bucket = onceward::s3::S3Store::new(&self.site.bucket().name, "", options).unwrap();
        let store = onceward::Onceward::new(bucket).checkpoints(&self.site.key("job"));
        let (job, _) = store.take_over(&JobOptions::new().retain(count)).unwrap();
        for _ in 0..count {
            let mut draft = job.begin().unwrap();
            draft.append(b"old").unwrap();
            draft.add_blob("table", &b"rows"[..]).unwrap();
            draft.save().unwrap();
        }
    }

    pub fn save_checkpoint(&self, retained: u32) -> Trips {
        self.retain_checkpoints(retained);
        self.site.source("blob", b"rows");
        let (trips, _) = self.run("checkpoint save $job --state new --blob a=blob --blob b=blob");
        assert_eq!(self.site.names_ending(".manifest").len(), retained as usize);
        assert_eq!(self.site.names_ending(".blob").len(), retained as usize + 1);
        trips
    }

    pub fn load_checkpoint(&self, retained: u32) -> Trips {
        self.retain_checkpoints(retained);
        let (trips, ran) = self.run("checkpoint load $job");
        assert_eq!(ran.stdout, b"old");
        trips
    }

    /// With so many partitions open.
    pub fn sink_checkpoint(&self, partitions: usize) -> Trips {
        let mut sink = Feed::new(self.start(FED_SINK));
        sink.checkpoint(partitions);
        self.network.take();
        sink.checkpoint(partitions);
        let trips = Trips(self.network.take());
        cli::kill(sink.child);
        assert_eq!(self.site.staged().len(), 2 * partitions);
        trips
    }

    pub fn whole_sink(&self, partitions: usize) -> Trips {
        self.site.source("records", records(partitions).as_bytes());
        let (trips, _) = self.run("sink records $out --partition k");
        assert_eq!(
            self.site.names().iter().filter(|name| name.contains("/part-")).count(),
            partitions
        );
        trips
    }

    /// Until it has acknowledged one more record in each file.
    pub fn sink_restart(&self, files: usize, checkpoints: usize) -> Trips {
        let mut sink = Feed::new(self.nearby(FED_SINK).start());
        (0..checkpoints).for_each(|_| sink.checkpoint(files));
        let offset = sink.sent;
        cli::kill(sink.child);

        self.network.take();
        let mut sink = Feed::new(self.start(&FED_SINK.replace("-at 0", &format!("-at {offset}"))));
        sink.sent = offset;
        sink.checkpoint(files);
        let trips = Trips(self.network.take());
        cli::kill(sink.child);
        trips
    }

    /// `report` is `status`, `verify` or `gc`. Each directory has a published file, and a tenth of
    /// them an unfinished one too.
    pub fn report(&self, report: &str, directories: usize) -> Trips {
        if self.site.names().is_empty() {
            for number in 0..directories {
                let directory = format!("day={}/hour={number}", number / 24);
                self.site.write(&format!("{directory}/file"), b"published");
                if number % 10 == 0 {
                    let options = onceward::Options::new().record(b"");
                    let mut stream =
                        self.site.once.open(&format!("{directory}/next"), &options).unwrap();
                    stream.append(b"unfinished").unwrap();
                    stream.persist().unwrap();
                }
            }
        }
        let (trips, ran) = self.run(&format!("{report} $ --json"));
        let json = ran.json();
        let streams = match report {
            "status" => json["streams"].as_array().unwrap().len(),
            "verify" => json["streams_checked"].as_u64().unwrap() as usize,
            _ => json["objects"].as_array().unwrap().len() / 2,
        };
        assert_eq!(streams, directories.div_ceil(10));
        trips
    }
}

const FED_SINK: &str = "sink - $out --partition k --resume-at 0 --ack --checkpoint-every 20ms";

/// One for each partition.
fn records(partitions: usize) -> String {
    (0..partitions).map(|key| format!("{{\"k\":{key}}}\n")).collect()
}

/// A sink that reads its standard input.
struct Feed {
    child: Child,
    acks: BufReader<ChildStdout>,
    sent: usize,
}

impl Feed {
    fn new(mut child: Child) -> Self {
        Self { acks: BufReader::new(child.stdout.take().unwrap()), child, sent: 0 }
    }

    /// Gives each partition a record, and waits until all are durable.
    fn checkpoint(&mut self, partitions: usize) {
        let records = records(partitions);
        self.child.stdin.as_mut().unwrap().write_all(records.as_bytes()).unwrap();
        self.sent += records.len();
        let sent = self.sent.to_string();
        assert!((&mut self.acks).lines().any(|ack| ack.unwrap() == sent), "the sink has ended");
    }
}
