//! One FileSink job on a real cluster, with and without the plugin, and the plugin's memory.

use onceward_benches::{compare, rounds, watch};
use onceward_tests::cluster::{Cluster, Setup};
use onceward_tests::jvm::{self, Flink};
use onceward_tests::servers::{self, BUCKET, Server, TOOLS};
use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const FLINK: Flink = Flink("2.3");
const NAMES: [&str; 2] = ["stock Flink", "with the plugin"];
const RECORDS: u64 = 10_000_000;

/// A stock cluster, and one with the plugin.
fn clusters(directory: &Path, s3_port: u16) -> [Cluster; 2] {
    [false, true].map(|has_plugin| {
        let directory = directory.join(has_plugin.to_string());
        let checkpoints = format!("file://{}/checkpoints", directory.display());
        let setup = Setup {
            flink: FLINK,
            has_plugin,
            task_managers: 1,
            s3_port,
            checkpoints: &checkpoints,
            // So that the heap is the same in both, and what differs lies outside it.
            java_flags: &["-Xms512m", "-XX:+AlwaysPreTouch"],
        };
        Cluster::start(&directory, &setup)
    })
}

/// Gives the job's id. Its time is Flink's own, from the submission to the end.
fn run_job(cluster: &Cluster, output: &str) -> (String, onceward_benches::Sample) {
    let mut job = String::new();
    let mut sample = watch(cluster.task_manager(0), || {
        job = cluster.run(&["events", &RECORDS.to_string(), "0", output], 2, None);
        cluster.wait_for_end(&job);
    });
    assert_eq!(cluster.checkpoints(&job)["counts"]["restored"], 0);
    sample.seconds = cluster.get(&format!("jobs/{job}"))["duration"].as_f64().unwrap() / 1000.0;
    (job, sample)
}

fn compare_on(place: &str, clusters: &[Cluster; 2], output: &str, mut reset: impl FnMut()) {
    for cluster in clusters.iter().chain(clusters) {
        // The JIT warms up.
        run_job(cluster, output);
        reset();
    }

    let checkpoints = [(); 2].map(|()| RefCell::new(Vec::new()));
    let run = |index: usize| {
        let (job, sample) = run_job(&clusters[index], output);
        let mean = &clusters[index].checkpoints(&job)["summary"]["end_to_end_duration"]["avg"];
        checkpoints[index].borrow_mut().push(mean.as_u64().unwrap());
        sample
    };
    let title = format!("a job of {RECORDS} records, to {place}");
    compare(&title, rounds(), &mut [(NAMES[0], &mut || run(0)), (NAMES[1], &mut || run(1))], reset);

    println!();
    for (name, times) in NAMES.iter().zip(checkpoints) {
        let mut times = times.into_inner();
        times.sort_unstable();
        println!("{name}: a checkpoint takes {} ms, of {times:?}", times[times.len() / 2]);
    }
}

pub fn to_disk(scratch: &Path) {
    let both = clusters(scratch, servers::free_port());
    let output = scratch.join("out");
    compare_on("a disk", &both, &format!("file://{}", output.display()), || crate::empty(&output));
}

pub fn to_s3(scratch: &Path) {
    let server = Server::minio(None).with_buckets();
    let url = format!("s3://{BUCKET}/out");
    let empty_bucket = || {
        let mut rclone = Command::new(TOOLS.join("rclone"));
        rclone
            .envs(servers::environment(server.port))
            .args(["delete", &format!("test:{BUCKET}/out")]);
        assert!(rclone.status().unwrap().success());
    };

    let both = clusters(&scratch.join("timed"), server.port);
    compare_on("MinIO", &both, &url, empty_bucket);
    drop(both);

    // A relay costs time, so it counts in a run of its own.
    let relay = counting_relay(server.port);
    for (name, cluster) in NAMES.iter().zip(&clusters(&scratch.join("counted"), relay)) {
        UPLOADED.store(0, Relaxed);
        run_job(cluster, &url);
        println!("{name}: {} MiB uploaded", UPLOADED.load(Relaxed) >> 20);
        empty_bucket();
    }
}

static UPLOADED: AtomicUsize = AtomicUsize::new(0);

/// Gives its port. It knows nothing of HTTP, so Flink's client and ours are counted alike.
fn counting_relay(server: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut upstream = TcpStream::connect(("127.0.0.1", server)).unwrap();
            let mut replies = upstream.try_clone().unwrap();
            let mut back = client.try_clone().unwrap();
            std::thread::spawn(move || {
                let _ = std::io::copy(&mut replies, &mut back);
                back.shutdown(Shutdown::Both)
            });
            std::thread::spawn(move || {
                let mut block = vec![0; 1 << 20];
                while let Ok(count @ 1..) = client.read(&mut block) {
                    UPLOADED.fetch_add(count, Relaxed);
                    upstream.write_all(&block[..count])?;
                }
                upstream.shutdown(Shutdown::Both)
            });
        }
    });
    port
}

/// Hundreds of open partitions, in a JVM whose heap is fixed.
pub fn memory(scratch: &Path) {
    let server = Server::minio(None).with_buckets();
    let plugins = scratch.join("plugins");
    FLINK.install_s3("hadoop", &plugins.join("onceward/s3"));
    jvm::install(&jvm::plugin_jar(), &plugins.join("onceward/s3"));

    println!(
        "\n| open files | each | on | `onceward.memory` | the process grew by | time |\n|---|---|---|---|---|---|"
    );
    for (files, mebibytes, place, bound) in [
        ("500", "2", "disk", "128m"),
        ("500", "1", "s3", "128m"),
        ("100", "12", "s3", "128m"),
        ("100", "12", "s3", "86m"),
    ] {
        let class_path = [jvm::of_tests("test-classes"), FLINK.home().join("lib/*")];
        let mut java = Command::new("java");
        java.args(["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"]).args(jvm::SHORT_LIVED);
        java.arg("--class-path").arg(std::env::join_paths(class_path).unwrap());
        java.arg(format!("-Dsite.plugins={}", plugins.display()));
        java.arg(format!("-Dsite.disk={}/out", scratch.display()));
        java.arg(format!("-Dsite.s3=s3://{BUCKET}/out"));
        java.arg(format!("-Dsite.endpoint={}", servers::endpoint(server.port)));
        java.arg(format!("-Dsite.key={}", servers::KEY));
        java.arg(format!("-Dsite.secret={}", servers::SECRET));
        java.args(["onceward.tests.ManyPartitions", files, mebibytes, place, bound]);
        assert!(java.env("AWS_EC2_METADATA_DISABLED", "true").status().unwrap().success());
    }
}
