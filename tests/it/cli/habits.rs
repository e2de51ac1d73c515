//! Help, completions, colours and pipes.

use super::{Folder, assert_says};

const FIXTURE: &str = "sm_70/divide.cubin";

#[test]
fn help_gives_examples() {
    let folder = Folder::with(FIXTURE);
    for command in ["", "split", "list", "disasm", "verify", "completions", "man"] {
        let help = folder.succeed(&format!("{command} --help")).stdout;
        assert_says(&help, "Example");
        assert_says(&help, &format!("  unfuse {command}"));
    }
    assert_says(&folder.fail("split in", 2), "--output");
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let folder = Folder::with(FIXTURE);
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&folder.succeed(&format!("completions {shell}")).stdout, "skip-unsupported");
    }
    assert_says(&folder.succeed("man").stdout, ".TH unfuse 1");
    folder.succeed("man --dir pages");
    assert_says(&String::from_utf8(folder.read("pages/unfuse-split.1")).unwrap(), r"no\-verify");
}

#[test]
fn colour_is_for_terminals_and_those_who_ask() {
    let folder = Folder::with(FIXTURE);
    let is_coloured = |variables: &[&str]| {
        let mut command = folder.command("list in");
        let output =
            command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1"))).unwrap();
        [output.stdout, output.stderr].concat().contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(FIXTURE);
    for line in ["disasm in", "list in --keep math --json", "completions bash", "man"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_unfuse"));
        let output = command
            .args(line.split(' '))
            .current_dir(folder.path(""))
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{line}");
    }
}

#[test]
fn control_characters_in_a_name_are_spelt_out() {
    let folder = Folder::with("sm_70/double_word.cubin");
    // As long as the recorded name, so that nothing in the file moves.
    let (recorded, hostile) = ("double_word.cu", "\x1b[2J\r\x7f\u{9b}\u{202e}.cu");
    let mut bytes = folder.read("in");
    for at in memchr::memmem::find_iter(&folder.read("in"), recorded) {
        bytes[at..at + recorded.len()].copy_from_slice(hostile.as_bytes());
    }
    std::fs::write(folder.path("in"), bytes).unwrap();
    let absent_file = format!("list '{hostile}'");
    for line in ["list in --json", "list in --line other.cu:1", &absent_file] {
        let output = folder.command(line).env("CLICOLOR_FORCE", "1").output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_says(&printed, "202e");
        for raw in ["\x1b[2J", "\r", "\x7f", "\u{9b}", "\u{202e}"] {
            assert!(!printed.contains(raw), "{line}: {printed:?}");
        }
    }
    assert!(folder.listed("in", "file")[0].as_str().unwrap().ends_with(hostile));
}
