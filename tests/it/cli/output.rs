//! Files are read as users name them, and written whole or not at all.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;
use std::process::{Command, Output};

use unfuse::sass::{self, Target};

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
    let output = shell(&folder, "ulimit -f 1; unfuse split in -o in");
    assert_eq!(output.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&output.stderr), "cannot write in");
    assert!(folder.read("in") == original);
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn code_that_fails_verification_reaches_no_output() {
    // The `BRA` to itself that ends a kernel, and one into the padding after it.
    let target = Target::of("sm_80".parse().unwrap()).unwrap();
    let [endless, stray] = ["[Y:S00] BRA 0x0", "[Y:S00] BRA 0x20"]
        .map(|text| sass::assemble(text, target, None).unwrap().to_bytes());
    for (fixture, place) in [
        ("sm_80/double_word.cubin", "k+0x"),
        ("containers/stored.fatbin", "(in the sm_80 cubin in"),
    ] {
        let folder = Folder::with(fixture);
        let mut bytes = folder.read("in");
        for at in memchr::memmem::find_iter(&folder.read("in"), &endless) {
            bytes[at..at + stray.len()].copy_from_slice(&stray);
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

#[test]
fn a_hard_link_keeps_the_old_content_and_the_user_is_told() {
    let folder = Folder::with(FIXTURE);
    let original = folder.read("in");
    for (output, untouched) in [("twin", "in"), ("in", "twin")] {
        let _ = fs::remove_file(folder.path("twin"));
        fs::hard_link(folder.path("in"), folder.path("twin")).unwrap();
        let run = folder.succeed(&format!("split in -o {output}"));
        assert_says(&run.stderr, &format!("{output} had another hard link"));
        assert!(folder.read(untouched) == original && folder.read(output) != original);
    }
    // With nothing left to split, the file is not replaced, however it is spelt.
    fs::hard_link(folder.path("in"), folder.path("third")).unwrap();
    folder.succeed("split in -o ./in");
    assert_eq!(fs::metadata(folder.path("in")).unwrap().nlink(), 2);
}

#[test]
fn a_read_only_file_is_not_replaced_by_accident() {
    let folder = Folder::with(FIXTURE);
    fs::write(folder.path("out"), "precious").unwrap();
    fs::set_permissions(folder.path("out"), Permissions::from_mode(0o444)).unwrap();
    assert_says(&folder.fail("split in -o out", 2), "out: it is read-only");
    assert_eq!(folder.read("out"), b"precious");

    fs::set_permissions(folder.path("in"), Permissions::from_mode(0o555)).unwrap();
    folder.succeed("split in -o again");
    folder.succeed("split in -o again");
}

#[test]
#[ignore = "needs root, to give files away"]
fn a_set_id_bit_never_passes_to_another_owner() {
    let folder = Folder::with(FIXTURE);
    let state = |name| {
        let file = fs::metadata(folder.path(name)).unwrap();
        (file.uid(), file.gid(), file.mode() & 0o7777)
    };
    chown(folder.path("in"), Some(1234), Some(5678)).unwrap();
    fs::set_permissions(folder.path("in"), Permissions::from_mode(0o6755)).unwrap();
    fs::write(folder.path("theirs"), "").unwrap();
    chown(folder.path("theirs"), Some(4321), Some(5678)).unwrap();

    assert_says(&folder.succeed("split in -o new").stderr, "set-user-ID and set-group-ID");
    assert_eq!(state("new"), (0, 0, 0o755));
    assert_says(&folder.succeed("split in -o theirs").stderr, "set-user-ID bit");
    assert_eq!(state("theirs"), (4321, 5678, 0o2755));
    assert_eq!(folder.succeed("split in -o in").stderr, "");
    assert_eq!(state("in"), (1234, 5678, 0o6755));
}

#[test]
#[ignore = "needs a temporary folder with ACLs and extended attributes"]
fn an_acl_goes_with_the_mode_and_other_attributes_stay_with_the_file() {
    const ACL: &str = "system.posix_acl_access";
    // user::rw-, user:1234:rw-, group::---, mask::rw-, other::---
    let acl = "02000000 01000600ffffffff 02000600d2040000 04000000ffffffff 10000600ffffffff \
               20000000ffffffff";
    let acl = hex::decode(acl.replace(' ', "")).unwrap();
    let folder = Folder::with(FIXTURE);
    xattr::set(folder.path("in"), ACL, &acl).unwrap();
    xattr::set(folder.path("in"), "user.origin", b"lab").unwrap();
    for (output, origin) in [("out", None), ("in", Some(b"lab".to_vec()))] {
        folder.succeed(&format!("split in -o {output}"));
        assert_eq!(xattr::get(folder.path(output), ACL).unwrap().as_ref(), Some(&acl));
        assert_eq!(xattr::get(folder.path(output), "user.origin").unwrap(), origin);
    }
}

#[test]
fn stdout_gets_the_bytes_alone_wherever_it_leads() {
    let folder = Folder::with(FIXTURE);
    folder.succeed("split in -o out");
    let split = folder.read("out");
    symlink("/dev/stdout", folder.path("link")).unwrap();
    for output in ["-", "/dev/stdout", "/dev/fd/1", "link", "/dev/fd/7 7>&1"] {
        let line = format!("unfuse split in -o {output}");
        let piped = shell(&folder, &line);
        assert!(piped.stdout == split, "{line}");
        assert_says(&String::from_utf8_lossy(&piped.stderr), "verified");

        shell(&folder, &format!("{{ printf a; {line}; printf b; }} >log; {{ {line}; }} >>log"));
        assert!(folder.read("log") == [b"a", &*split, b"b", &*split].concat(), "{line}");
    }
    assert_says(&folder.succeed("split in -o /dev/null").stdout, "verified");
}

#[test]
fn a_stream_that_would_spoil_something_is_refused() {
    let folder = Folder::with(FIXTURE);
    let original = folder.read("in");
    for (rest, cause) in [
        ("- --json", "--json"),
        ("/dev/stdout --json", "--json"),
        ("- >/dev/ptmx", "terminal"),
        ("/dev/ptmx", "terminal"),
        ("- >>in", "leads to the input"),
        ("- >&2", "stderr goes there too"),
        ("/dev/fd/3 3>&-", "descriptor 3 is not open"),
    ] {
        let output = shell(&folder, &format!("unfuse split in -o {rest}"));
        assert_eq!((output.status.code(), &*output.stdout), (Some(2), &[][..]), "{rest}");
        assert_says(&String::from_utf8_lossy(&output.stderr), cause);
    }
    assert!(folder.read("in") == original);
    assert_eq!(folder.names(), ["in"]);
}

/// Runs a script in the folder, with `unfuse` on its `PATH`.
pub(super) fn shell(folder: &Folder, script: &str) -> Output {
    let built = Path::new(env!("CARGO_BIN_EXE_unfuse")).parent().unwrap();
    let path = format!("{}:{}", built.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).env("PATH", path).current_dir(folder.path("")).output().unwrap()
}
