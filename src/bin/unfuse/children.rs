//! Runs other programs, and stops them together with all that they have started.
//!
//! They stay in our process group, so they can use the terminal, and Ctrl-Z stops them with us.
//! The tree is read from `/proc` instead, which also finds those that left the group.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use crate::cli::interrupt;

/// How long a process gets to tidy up after SIGTERM, and then to die of SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);

/// The children that we were born with, such as the `tee` of `unfuse ... > >(tee log)`.
static INHERITED: OnceLock<Vec<Pid>> = OnceLock::new();

/// Call it before any program is started.
pub fn note_inherited() {
    INHERITED.get_or_init(children);
}

/// Runs `command` to its end, or stops it at `limit` and gives `None`. Once an interrupt is under
/// way it does not return. It reaps every child of ours, so no other thread may wait for one.
pub fn run(command: &mut Command, limit: Option<Duration>) -> io::Result<Option<ExitStatus>> {
    adopt_orphans();
    let earlier = children();
    let child = Pid::from_child(&unfuse::uninterrupted(|| command.spawn())?);
    let (running, ended) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        let is_late =
            ended.recv_timeout(limit.unwrap_or(Duration::MAX)) == Err(RecvTimeoutError::Timeout);
        is_late.then(|| stop_all_but(&earlier))
    });
    let status = reap_until(child);
    drop(running);
    let was_stopped = watchdog.join().is_ok_and(|stopped| stopped.is_some());
    let status = status?;
    if !was_stopped && status.signal().is_some_and(|signal| interrupt::SIGNALS.contains(&signal)) {
        // Whoever signals a job's processes one by one may not have come to us yet.
        thread::sleep(Duration::from_millis(100));
    }
    interrupt::give_way();
    Ok((!was_stopped).then_some(status))
}

/// Stops every process that we started, however far down.
pub fn stop_all() {
    adopt_orphans();
    stop_all_but(INHERITED.get_or_init(Vec::new));
}

/// A process whose parent dies then stays below us.
fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = process::set_child_subreaper(Some(process::getpid()));
}

/// Adopted orphans are reaped as they end, or a script that waits for one to vanish would hang.
fn reap_until(child: Pid) -> io::Result<ExitStatus> {
    loop {
        if let Some((pid, status)) = retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && pid == child
        {
            return Ok(ExitStatus::from_raw(status.as_raw()));
        }
    }
}

fn stop_all_but(spared: &[Pid]) {
    let start = Instant::now();
    // Once only: what starts later may be part of the tidying up.
    send(Signal::TERM, &living_descendants(spared));
    while start.elapsed() < 2 * GRACE {
        let living = living_descendants(spared);
        // One look can miss a process that was forked during it.
        if living.is_empty() && living_descendants(spared).is_empty() {
            break;
        }
        if start.elapsed() > GRACE {
            send(Signal::KILL, &living);
        }
        thread::sleep(POLL);
    }
}

fn send(signal: Signal, pids: &[Pid]) {
    for &pid in pids {
        // It may have ended since it was seen.
        let _ = process::kill_process(pid, signal);
    }
}

fn children() -> Vec<Pid> {
    let us = process::getpid();
    processes().into_iter().filter(|process| process.parent == us).map(|child| child.pid).collect()
}

/// Parents come first, so that a script is stopped before it can go on to its next command.
fn living_descendants(spared: &[Pid]) -> Vec<Pid> {
    let mut others = processes();
    others.retain(|process| process.is_alive && !spared.contains(&process.pid));
    let (mut tree, mut next) = (vec![process::getpid()], 0);
    while let Some(&parent) = tree.get(next) {
        tree.extend(others.extract_if(.., |other| other.parent == parent).map(|child| child.pid));
        next += 1;
    }
    tree.split_off(1)
}

struct Process {
    pid: Pid,
    parent: Pid,
    is_alive: bool,
}

/// All of the machine's, or none if we have no child, which is quicker to learn.
fn processes() -> Vec<Process> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if matches!(process::waitid(WaitId::All, peek), Err(Errno::CHILD)) {
        return Vec::new();
    }
    let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
    let read = |entry: fs::DirEntry| {
        let own = pid(entry.file_name().to_str()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // `PID (NAME) STATE PARENT ...`, where NAME can hold any byte.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
        let is_alive = !matches!(fields.next()?, "Z" | "X");
        Some(Process { pid: own, parent: pid(fields.next()?)?, is_alive })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One test, because each call reaps the children of the whole process.
    #[test]
    fn a_limit_stops_all_that_the_command_started_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let shell = |script: &str, limit| {
            run(Command::new("sh").args(["-c", script]).current_dir(&folder), limit).unwrap()
        };
        let is_alive = |name: &str| {
            let pid = fs::read_to_string(folder.path().join(name)).unwrap();
            living_descendants(&[]).contains(&Pid::from_raw(pid.trim().parse().unwrap()).unwrap())
        };
        let server = "sleep 600 & echo $! >server; exit 7";
        assert_eq!(shell(server, Some(Duration::MAX)).unwrap().code(), Some(7));
        let awaits_orphan =
            "(true & echo $! >brief); while kill -0 $(cat brief) 2>/dev/null; do sleep 0.01; done";
        assert!(shell(awaits_orphan, None).unwrap().success());

        let hangs = "(trap '' TERM; setsid sleep 600 & echo $! >stubborn); sleep 600";
        while !folder.path().join("stubborn").metadata().is_ok_and(|file| file.len() > 0) {
            assert_eq!(shell(hangs, Some(Duration::from_millis(300))), None);
        }
        assert!(is_alive("server") && !is_alive("stubborn"));
        stop_all();
        assert!(!is_alive("server"));
    }
}
