//! Files are read as users name them, and written whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{Folder, assert_says};

const FIXTURE: &str = "sm_70/double_word.cubin";

#[test]
fn the_output_has_the_mode_of_the_input() {
    let folder = Folder::with(FIXTURE);
    fs::set_permissions(folder.path("in"), Permissions::from_mode(0o551)).unwrap();
    folder.succeed("split in -o out");
    folder.succeed("split in -o in");
    for name in ["in", "out"] {
        assert_eq!(fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777, 0o551);
    }
    assert!(folder.read("in") == folder.read("out"));
    assert_eq!(folder.names(), ["in", "out"]);
}

#[test]
fn links_are_written_through() {
    let folder = Folder::with(FIXTURE);
    symlink("in", folder.path("link")).unwrap();
    symlink("new", folder.path("dangling")).unwrap();
    folder.succeed("split link -o dangling");
    folder.succeed("split link -o link");
    assert!(folder.path("link").is_symlink() && folder.path("dangling").is_symlink());
    assert!(folder.listed("in", "id").is_empty() && folder.read("in") == folder.read("new"));
}

#[test]
fn a_pipe_can_be_the_input() {
    let folder = Folder::with(FIXTURE);
    folder.command("split /dev/stdin -o piped").write_stdin(folder.read("in")).assert().success();
    folder.succeed("split in -o out");
    assert!(folder.read("piped") == folder.read("out"));
}

#[test]
fn bad_input_names_the_file_and_leaves_the_output_alone() {
    let folder = Folder::with(FIXTURE);
    fs::write(folder.path("out"), "precious").unwrap();
    fs::write(folder.path("empty"), "").unwrap();
    fs::write(folder.path("cut"), &folder.read("in")[..1000]).unwrap();
    for (input, cause) in [
        ("absent", "cannot read absent"),
        (".", "cannot read ."),
        ("empty", "empty: the file is empty"),
        ("out", "out: not a cubin"),
        ("cut", "cut: damaged cubin"),
    ] {
        for line in ["split {} -o out", "list {}", "disasm {}", "verify in {}", "verify {} in"] {
            assert_says(&folder.fail(&line.replace("{}", input), 2), cause);
        }
    }
    assert_says(&folder.fail("split in -o nowhere/out", 2), "cannot write nowhere/out");
    assert_eq!(folder.read("out"), b"precious");
    assert_eq!(folder.names(), ["cut", "empty", "in", "out"]);
}

#[test]
fn a_failed_write_loses_nothing() {
    let folder = Folder::with(FIXTURE);
    let original = folder.read("in");
    // A limit on the size of files fails a write halfway, as a full disk does.
    let output = std::process::Command::new("sh")
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 1; exec \"$0\" split in -o in",
            env!("CARGO_BIN_EXE_unfuse"),
        ])
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&output.stderr), "cannot write in");
    assert!(folder.read("in") == original);
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn code_that_fails_verification_reaches_no_output() {
    // The `BRA` to itself that ends a kernel, and one into the padding after it.
    const ENDLESS: [u8; 16] = 0x000f_c000_0383_ffff_ffff_fff0_0000_7947_u128.to_le_bytes();
    const STRAY: [u8; 16] = 0x000f_c000_0380_0000_0000_0010_0000_7947_u128.to_le_bytes();
    for (fixture, place) in [
        ("sm_80/double_word.cubin", "k+0x"),
        ("containers/stored.fatbin", "(in the sm_80 cubin in"),
    ] {
        let folder = Folder::with(fixture);
        let mut bytes = folder.read("in");
        for at in memchr::memmem::find_iter(&folder.read("in"), &ENDLESS) {
            bytes[at..at + STRAY.len()].copy_from_slice(&STRAY);
        }
        fs::write(folder.path("in"), bytes).unwrap();
        fs::write(folder.path("out"), "precious").unwrap();
        let complaint = folder.fail("split in -o out", 3);
        assert_says(&complaint, "failed verification");
        assert_says(&complaint, place);
        assert_eq!(folder.read("out"), b"precious");
        assert_eq!(folder.names(), ["in", "out"]);
        assert_eq!(folder.run("split in -o /dev/stdout").stdout, "");
    }
}
