//! A signal leaves no temporary file and no process behind, and an ignored one does nothing.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::Folder;
use super::output::shell;

const FIXTURE: &str = "sm_70/double_word.cubin";

/// Starts two children, one in a session of its own, and then interrupts its own caller.
const FAMILY: &str = "exec >/dev/null 2>&1; echo $$ >pids; sleep 600 & echo $! >>pids
setsid sleep 600 & echo $! >>pids; kill $PPID; wait";

#[track_caller]
fn assert_the_family_is_gone(folder: &Folder) {
    let pids = fs::read_to_string(folder.path("pids")).unwrap();
    assert_eq!(pids.lines().count(), 3);
    for pid in pids.lines() {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
        assert!(stat.as_ref().map_or(true, |stat| stat.contains(") Z ")), "{stat:?}");
    }
}

#[test]
fn ignored_signals_stay_ignored() {
    let folder = Folder::with(FIXTURE);
    // The pipe opens once the command reads its input, by when it has set up its handlers.
    let script = "mkfifo pipe; nohup unfuse split pipe -o out & exec 3>pipe
                  kill -HUP $!; kill -INT $!; cat in >&3; exec 3>&-; wait $!";
    assert_eq!(shell(&folder, script).status.code(), Some(0));
    assert!(folder.listed("out", "id").is_empty());
}

#[test]
fn the_users_test_ends_with_a_bisection() {
    let folder = Folder::with(FIXTURE);
    fs::write(folder.path("test"), FAMILY).unwrap();
    let run = folder.run("bisect in -o in -- sh test");
    assert_eq!((run.status, &*run.stderr), (130, ""));
    assert_the_family_is_gone(&folder);
    assert_eq!(folder.names(), ["in", "pids", "test"]);
}

#[test]
fn a_compiler_ends_with_its_stand_in_and_leaves_no_fused_output() {
    for (work, old_output_stays) in [("cp in out", false), ("true", true)] {
        let folder = Folder::with(FIXTURE);
        fs::write(folder.path("script"), format!("#!/bin/sh\n{work}\n{FAMILY}")).unwrap();
        fs::set_permissions(folder.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
        let script = "cp script ptxas; echo old >out; unfuse ptxas ./ptxas -o out in.ptx";
        assert_eq!(shell(&folder, script).status.code(), Some(130));
        assert_the_family_is_gone(&folder);
        assert_eq!(folder.path("out").exists(), old_output_stays);
    }
}

#[test]
fn a_child_that_was_not_ours_to_start_is_spared() {
    let folder = Folder::with(FIXTURE);
    let script = "sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >elder
                         exec unfuse bisect in -o out -- sh -c \"kill \\$PPID; sleep 600\"'
                  echo $?; cut -d' ' -f3 /proc/$(cat elder)/stat; kill $(cat elder)";
    let printed = shell(&folder, script).stdout;
    assert!(matches!(&*printed, b"130\nS\n" | b"130\nR\n"), "{printed:?}");
}

#[test]
fn a_temporary_file_or_folder_goes_at_whatever_moment() {
    let save = "compare in --grid 1 --block 32 --arg f32[400000] --arg f32[400000] --arg i32:32 \
                --device cpu --save out";
    for line in ["split in -o out", save] {
        let folder = Folder::with(FIXTURE);
        let has_temporary = || folder.names().iter().any(|name| name.starts_with(".unfuse-"));
        for _ in 0..5 {
            let mut command = Command::new(env!("CARGO_BIN_EXE_unfuse"));
            command.args(line.split(' ')).current_dir(folder.path(""));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while child.try_wait().unwrap().is_none() {
                if has_temporary() {
                    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
                    break;
                }
            }
            assert_ne!(child.wait().unwrap().code(), Some(2), "{line}");
            assert!(!has_temporary(), "{line}");
        }
    }
}
