//! A run's stdin, which is the same for every run, and its stdout.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};

use super::outputs::MOST_BYTES;

const CHUNK: usize = 64 << 10;

pub enum Feed<'a> {
    /// With where reading starts.
    File(&'a File, u64),
    /// It is read only as far as a run takes it, since it need not ever end.
    Stream { source: Option<&'a File>, read: Vec<u8> },
}

impl<'a> Feed<'a> {
    pub fn new(source: Option<&'a File>) -> Self {
        let file = source.filter(|file| file.metadata().is_ok_and(|own| own.is_file()));
        let file = file.and_then(|mut file| Some(Self::File(file, file.stream_position().ok()?)));
        file.unwrap_or(Self::Stream { source, read: Vec::new() })
    }

    /// Gives the result of `run`, and what was printed, up to one byte past the limit.
    pub fn around<T>(
        &mut self,
        command: &mut Command,
        run: impl FnOnce(&mut Command) -> T,
    ) -> io::Result<(T, Vec<u8>)> {
        let ((printed, stdout), (stdin, fed), (ended, running)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        command.stdout(stdout);
        match self {
            Self::File(file, start) => {
                file.seek(SeekFrom::Start(*start))?;
                command.stdin(file.try_clone()?)
            }
            Self::Stream { .. } => command.stdin(stdin),
        };
        thread::scope(|scope| {
            let ended = &ended;
            let feeding = scope.spawn(move || self.feed(fed, ended));
            let reading = scope.spawn(move || collect(printed, ended));
            let result = run(command);
            drop(running);
            feeding.join().expect("it does not panic")?;
            command.stdin(Stdio::null()).stdout(Stdio::null());
            Ok((result, reading.join().expect("it does not panic")?))
        })
    }

    fn feed(&mut self, mut pipe: PipeWriter, ended: &PipeReader) -> io::Result<()> {
        let Self::Stream { source, read } = self else { return Ok(()) };
        ioctl_fionbio(&pipe, true)?;
        let mut given = 0;
        while wait_for(&pipe, PollFlags::OUT, ended)? {
            if given == read.len() {
                let Some(mut file) = *source else { break };
                if !wait_for(file, PollFlags::IN, ended)? {
                    break;
                }
                if read.len() > MOST_BYTES {
                    return Err(io::Error::other("stdin holds over 1 GiB; give it as a file"));
                }
                let mut chunk = [0; CHUNK];
                // What cannot be read, such as the stdin that `nohup` leaves, is empty.
                let count = file.read(&mut chunk).unwrap_or(0);
                read.extend(&chunk[..count]);
                source.take_if(|_| count == 0);
            }
            given += match pipe.write(&read[given..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                written => written?,
            };
        }
        Ok(())
    }
}

/// `false` once the run has ended, unless it is ready by then.
fn wait_for(file: impl AsFd, flags: PollFlags, ended: &PipeReader) -> io::Result<bool> {
    let mut both = [PollFd::new(&file, flags), PollFd::new(ended, PollFlags::IN)];
    retry_on_intr(|| poll(&mut both, None))?;
    Ok(!both[0].revents().is_empty())
}

/// A process that the program left running may hold the pipe open, so its end is not awaited.
fn collect(mut pipe: PipeReader, ended: &PipeReader) -> io::Result<Vec<u8>> {
    let (mut printed, mut chunk) = (Vec::new(), [0; CHUNK]);
    while printed.len() <= MOST_BYTES
        && wait_for(&pipe, PollFlags::IN, ended)?
        && let count @ 1.. = pipe.read(&mut chunk)?
    {
        printed.extend(&chunk[..count]);
    }
    Ok(printed)
}
