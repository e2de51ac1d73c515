//! The commands of the README and the manual run as written, and the documents' links lead somewhere.
//!
//! Each line of an `sh` block must succeed. In a `console` block each `$` line must too, and must
//! print the lines shown below it, in that order; `...` stands for anything.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::{files_below, root};

/// `cargo run` starts the binary that is already built. CI runs the other cargo commands.
const CARGO: &str = r#"cargo() {
    [ "$1" = run ] || return 0
    while [ "$1" != -- ]; do shift; done
    shift && unfuse "$@"
}"#;

struct Example {
    command: String,
    shown: Vec<String>,
}

fn examples(markdown: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for block in markdown.split("```").skip(1).step_by(2) {
        let Some((kind @ ("sh" | "console"), text)) = block.split_once('\n') else { continue };
        for line in text.replace("\\\n", " ").lines().filter(|line| !line.trim().is_empty()) {
            match if kind == "sh" { Some(line) } else { line.strip_prefix("$ ") } {
                Some(command) => {
                    examples.push(Example { command: command.into(), shown: Vec::new() })
                }
                None => examples.last_mut().expect("a command comes first").shown.push(line.into()),
            }
        }
    }
    examples
}

fn documents() -> Vec<PathBuf> {
    let mut documents = files_below(&root().join("docs"));
    documents.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    documents.push(root().join("README.md"));
    documents
}

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let examples = examples(&fs::read_to_string(root().join("README.md")).unwrap());
    assert!(examples.iter().any(|example| example.command.contains("bisect")));
    run(examples);
}

/// Those that start from a shipped file, or from what such a command wrote in a `console` block.
#[test]
fn the_manuals_commands_print_what_it_shows() {
    let mut count = 0;
    for document in documents().iter().filter(|path| !path.ends_with("README.md")) {
        let mut examples = examples(&fs::read_to_string(document).unwrap());
        examples.retain(|Example { command, shown }| {
            command.starts_with("unfuse ") && (command.contains(" cubins/") || !shown.is_empty())
        });
        count += examples.len();
        run(examples);
    }
    assert!(count >= 7, "{count}");
}

fn run(examples: Vec<Example>) {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(root().join("cubins"), folder.path().join("cubins")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_unfuse")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());

    for Example { command, shown } in examples {
        let script = format!("exec 2>&1\n{CARGO}\n{command}");
        let mut shell = Command::new("sh");
        shell.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        let output =
            shell.args(["-ec", &script]).env("PATH", &path).current_dir(&folder).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{command}\n{printed}");
        let mut rest = &*printed;
        for piece in shown.iter().flat_map(|line| line.split("...")).map(str::trim) {
            let found = rest.split_once(piece);
            rest =
                found.unwrap_or_else(|| panic!("{command}\nshould print `{piece}`:\n{printed}")).1;
        }
    }
}

#[test]
fn links_between_documents_lead_to_files() {
    for document in documents() {
        let text = fs::read_to_string(&document).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let targets = prose.split("](").skip(1).flat_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(document.with_file_name(target).exists(), "{}: {target}", document.display());
        }
    }
}
