//! The library's words name no flag, since its callers have none. The command adds that advice.

use std::collections::BTreeSet;

use assert_cmd::cargo::cargo_bin_cmd;

use super::layers::library;

/// A stamp records its selection as flags, and that format is fixed.
const STAMP_FORMAT: &str = "select/flags.rs";
/// nvcc and ptxas have these too.
const COMMON: [&str; 2] = ["--help", "--version"];

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| {
        word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic))
    })
}

/// The completions have those of every subcommand, hidden ones included.
fn commands_flags() -> BTreeSet<String> {
    let output = cargo_bin_cmd!("unfuse").args(["completions", "bash"]).output().unwrap();
    let script = String::from_utf8(output.stdout).unwrap();
    flags_in(&script).filter(|flag| !COMMON.contains(flag)).map(String::from).collect()
}

#[test]
fn the_library_names_no_flag_of_the_command() {
    let flags = commands_flags();
    assert!(["--keep", "--skip-unsupported", "--arg"].iter().all(|&flag| flags.contains(flag)));
    let mut naming = BTreeSet::new();
    for source in library() {
        let named = flags_in(&source.code).filter(|&flag| flags.contains(flag));
        naming.extend(named.map(|flag| (source.path.clone(), flag.to_owned())));
    }
    assert!(naming.iter().any(|(path, _)| path == STAMP_FORMAT));
    naming.retain(|(path, _)| path != STAMP_FORMAT);
    assert_eq!(naming, BTreeSet::new());
}
