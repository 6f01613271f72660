//! The examples of the README, of the pages in `docs` and of `--help` work as they are written.
//!
//! A block's tag says what is done with it, and a block with any other tag is an error:
//!
//! | tag | check |
//! | --- | --- |
//! | `sh` | It runs, in a folder that has `examples` and lasts for the page |
//! | `text` | It is a run of lines that the last `sh` block printed, times aside. An `error:` there excuses that block's failure |
//! | `psl`, or a model's extension | It parses |
//! | `rust` | Its page is among the doctests of the crate `sumout` |
//! | `rust,ignore` | It is a quotation of the source |
//! | `python` | None: `python/tests/test_docs.py` runs it |
//! | `synopsis` | None: it has placeholders |

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use crate::Folder;

/// Lines that install, build or test, or that measure on files from elsewhere.
const NOT_RUN: [&str; 4] = ["pip ", "cargo ", "./test", "python3 -m benchmarks"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace('\r', "")
}

/// The files of an extension, in a folder and all those under it.
fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = paths.flat_map(|path| if path.is_dir() { files(&path, extension) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// The tag and the content of each fenced block.
fn blocks(page: &str) -> Vec<(&str, String)> {
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(tag) = lines.find_map(|line| line.trim_start().strip_prefix("```")) {
        let content = lines.by_ref().take_while(|line| line.trim() != "```");
        blocks.push((tag, content.flat_map(|line| [line, "\n"]).collect()));
    }
    blocks
}

/// A shell as a reader has it, at the top of a clone and with a home of its own.
struct Shell(Folder);

impl Shell {
    fn new() -> Self {
        let folder = Folder::new();
        std::os::unix::fs::symlink(".", folder.path("examples")).unwrap();
        Self(folder)
    }

    /// What a script prints on both streams, as an error if one of its commands fails.
    fn run(&self, script: &str) -> Result<String, String> {
        let script = script.replace("cargo run --release --", "sumout");
        let lines = script.lines().filter(|line| !NOT_RUN.iter().any(|start| line.starts_with(start)));
        let script = format!("exec 2>&1\n{}", lines.collect::<Vec<_>>().join("\n"));
        let programs = Path::new(env!("CARGO_BIN_EXE_sumout")).parent().unwrap();
        let (mut shell, home) = (Command::new("sh"), self.0.path(""));
        shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        let output = shell.current_dir(&home).env("HOME", &home).args(["-ec", &script]).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }
}

/// The lines of some output, without the seconds that end them.
fn without_times(text: &str) -> Vec<&str> {
    let timed = |line| Some(str::strip_suffix(line, " s")?.rsplit_once(" in ")?.0);
    text.lines().map(|line| timed(line).unwrap_or(line)).collect()
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// What is wrong with the examples of a page, whose path is `name` in the repository.
fn faults(name: &str, page: &str) -> Vec<String> {
    let (blocks, shell) = (blocks(page), Shell::new());
    let (mut faults, mut printed) = (Vec::new(), String::new());
    for (at, (tag, block)) in blocks.iter().enumerate() {
        let fault = match *tag {
            "sh" => {
                let shows_error = |(tag, next): &(&str, String)| *tag == "text" && next.starts_with("error:");
                let outcome = shell.run(block);
                let is_as_shown = outcome.is_err() == blocks.get(at + 1).is_some_and(shows_error);
                printed = outcome.unwrap_or_else(|printed| printed);
                (!is_as_shown).then(|| format!("ends otherwise than is shown:\n{printed}"))
            }
            "text" => {
                let shown = without_times(block);
                let is_printed = without_times(&printed).windows(shown.len()).any(|lines| lines == shown);
                (!is_printed).then(|| format!("is not among what was printed:\n{printed}"))
            }
            "psl" => sumout::psl::Project::default().add_rules(block, None).err().map(|own| own.to_string()),
            "rust" => {
                let doctests = read(&root().join("crates/sumout/src/lib.rs"));
                (!doctests.contains(&format!("/{name}\")"))).then(|| "is in no doctest".to_owned())
            }
            "rust,ignore" => {
                let (quotation, sources) = (without_spaces(block), files(&root().join("crates"), "rs"));
                let is_quoted = sources.iter().any(|path| without_spaces(&read(path)).contains(&quotation));
                (!is_quoted).then(|| "is not in the source".to_owned())
            }
            "python" | "synopsis" => None,
            extension => {
                let model = extension.parse().and_then(|format| sumout::parse_model(block, format));
                model.err().map(|error| error.to_string())
            }
        };
        faults.extend(fault.map(|fault| format!("{name}:\n```{tag}\n{block}```\n{fault}\n")));
    }
    faults
}

#[test]
fn the_examples_of_every_page_work() {
    let (root, mut pages) = (root(), files(&root().join("docs"), "md"));
    pages.push(root.join("README.md"));
    let check = |page: &PathBuf| faults(page.strip_prefix(&root).unwrap().to_str().unwrap(), &read(page));
    let faults: Vec<_> = thread::scope(|scope| {
        let checks: Vec<_> = pages.iter().map(|page| scope.spawn(move || check(page))).collect();
        checks.into_iter().flat_map(|check| check.join().unwrap()).collect()
    });
    assert!(pages.len() > 10 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_broken_example_is_found() {
    let run = "```sh\nsumout partition examples/triangle.wmi\n```\n";
    let broken = [
        "```sh\nsumout partition absent.wmi\nsumout --version\n```",
        &format!("{run}```text\nZ = 2\n```"),
        "```wmi\nreal x in\n```",
        "```psl\n1: A(X) ->\n```",
        "```rust\nfn main() {}\n```",
        "```\nuntagged\n```",
    ];
    for page in broken {
        assert_eq!(faults("broken.md", page).len(), 1, "{page}");
    }
}

#[test]
fn every_command_s_help_has_examples_that_work() {
    let shell = Shell::new();
    let section = |help: &str, heading: &str| {
        let lines = help.lines().skip_while(|line| !line.starts_with(heading)).skip(1);
        let indented = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
        indented.collect::<Vec<_>>().join("\n")
    };
    let commands = section(&shell.run("sumout --help").unwrap(), "Commands:");
    let commands: Vec<_> = commands.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"marginals"));
    for command in commands.into_iter().map(|command| if command == "help" { "" } else { command }) {
        let examples = section(&shell.run(&format!("sumout {command} --help")).unwrap(), "Example");
        assert!(examples.contains(&format!("sumout {command}")), "`{command}` has no example");
        shell.run(&examples).unwrap_or_else(|printed| panic!("{examples}\n{printed}"));
    }
}
