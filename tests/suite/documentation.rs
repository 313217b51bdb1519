//! The manual says what the code does.

use onceward::Code;
use onceward_tests::cli::{self, Run};
use onceward_tests::site::Site;

#[test]
fn the_readmes_demonstration_crashes_and_resumes() {
    for directory in ["examples", "tests/released/ec7cf22"] {
        let site = Site::component();
        let script = cli::repository().join(directory).join("crash-and-resume.sh");
        site.command(script, &[])
            .env("ONCEWARD_BIN", site.binary())
            .env("TMPDIR", site.path(""))
            .run()
            .exits(0)
            .says("resuming")
            .says("ls -A out\ncopy\n");
    }
}

#[test]
fn every_error_code_is_listed_under_its_kind() {
    let page = std::fs::read_to_string(cli::repository().join("docs/errors.md")).unwrap();
    for code in Code::ALL {
        assert!(
            page.contains(&format!("| {} | `{}` |", code.kind().as_str(), code.as_str())),
            "{code:?}"
        );
    }
}

#[test]
fn every_file_that_deletes_is_accounted_for() {
    let (core, page) = (
        cli::repository().join("core/src"),
        std::fs::read_to_string(cli::repository().join("docs/safety.md")).unwrap(),
    );
    let deletes = |name: &String| {
        let source = std::fs::read_to_string(core.join(name)).unwrap();
        [
            ".delete(",
            "delete_all(",
            "delete_each(",
            ".delete_many(",
            "delete_listed(",
            "host.discard(",
            ".abort(",
        ]
        .iter()
        .any(|call| source.contains(call))
    };
    let files: Vec<_> =
        onceward_tests::site::files_below(&core).into_iter().filter(deletes).collect();
    assert!(!files.is_empty());
    for name in files {
        let directory = format!("`{}/`", name.split('/').next().unwrap());
        assert!(
            page.contains(&format!("`{name}`")) || page.contains(&directory),
            "docs/safety.md does not list {name}"
        );
    }
}

#[test]
fn no_example_hides_a_failure_in_a_pipeline() {
    let root = cli::repository();
    let pages = onceward_tests::site::files_below(&root.join("docs")).into_iter();
    let pages = pages.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    let others = ["README.md", "CHANGELOG.md", "host/rust/src/cli/args.rs"].map(String::from);
    for name in pages.chain(others) {
        for line in std::fs::read_to_string(root.join(&name)).unwrap().lines() {
            let script = line.split_once(" -c '").and_then(|(_, rest)| rest.split('\'').next());
            let has_pipeline = script.is_some_and(|script| script.contains('|'));
            assert!(!has_pipeline || line.contains("-o pipefail"), "{name}: {line}");
        }
    }
}

/// The guide's Rust job writes to its working directory, and is meant to be killed, so it is an example too.
#[test]
fn the_guides_job_writes_each_number_once_through_kills() {
    let read = |name| std::fs::read_to_string(cli::repository().join(name)).unwrap();
    let example = read("examples/guide.rs");
    let (_comment, code) = example.split_once("\n\n").unwrap();
    assert!(read("docs/guide.md").contains(&format!("```rust\n{code}```")));

    let site = Site::component();
    let mut job = site.command(cli::example("guide"), &[]);
    job.current_dir(site.path(""));
    for file in ["out/from-0000.txt", "out/from-0250.txt"] {
        let running = job.start();
        onceward_tests::wait_until("it publishes", || site.read(file).is_some());
        cli::kill(running);
    }
    job.run().exits(0);
    let numbers: String = (0..1020).map(|number| format!("{number}\n")).collect();
    assert_eq!(site.texts().concat(), numbers);
}

#[test]
fn an_error_that_main_returns_shows_its_remedy() {
    let error = onceward::Error::new(onceward::Code::NotFound, "report.csv");
    let shown = format!("{error:?}");
    assert!(shown.starts_with("NotFound: \"report.csv\": ") && shown.contains("Next: "), "{shown}");
}
