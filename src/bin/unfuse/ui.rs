//! What every command prints with. Results go to stdout, all else to stderr; colours are dropped
//! where the stream is no terminal or `NO_COLOR` is set.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use unfuse::printable as plain;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// Prints a command's result. A reader that has gone away is no error, so the exit status stands.
pub fn print(result: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, anstream::stdout().lock());
    match result(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        done => done,
    }
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(PlainJson(out), value)?;
        writeln!(out)
    })
}

/// JSON has to escape only the C0 controls. serde_json never writes half a character.
struct PlainJson<'a>(&'a mut dyn Write);

impl Write for PlainJson<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&byte| byte <= b'~') {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            match character > '~' && plain(character).len() != character.len_utf8() {
                true => write!(self.0, "\\u{:04x}", u32::from(character))?,
                false => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// `-` means stdout.
pub fn output_path(text: std::ffi::OsString) -> std::path::PathBuf {
    if text == "-" { "/dev/stdout".into() } else { text.into() }
}

/// Whether an output goes where [`print`] does, so that a summary must go to stderr. It fails for
/// one that stderr goes into as well.
pub fn takes_stdout(output: &Path) -> anyhow::Result<bool> {
    // Nothing gets mixed up in /dev/null, and writing to a terminal is refused anyway.
    let Some(file) = output.metadata().ok().filter(|file| !file.file_type().is_char_device())
    else {
        return Ok(output == "/dev/stdout");
    };
    let goes_there = |stream: BorrowedFd| -> io::Result<bool> {
        let stream = File::from(stream.try_clone_to_owned()?).metadata()?;
        Ok((stream.dev(), stream.ino()) == (file.dev(), file.ino()))
    };
    anyhow::ensure!(
        !goes_there(io::stderr().as_fd())?,
        "cannot write {}: stderr goes there too, and would mix messages into the code",
        output.display()
    );
    Ok(goes_there(io::stdout().as_fd())?)
}

pub fn note(message: impl Display) {
    tell(WARNING, "note", message);
}

pub fn error(message: impl Display) {
    tell(BAD, "error", message);
}

/// A line on stderr that stays. A progress bar is drawn again below it.
pub fn progress_line(message: impl Display) {
    let erase = if io::IsTerminal::is_terminal(&io::stderr()) { "\r\x1b[2K" } else { "" };
    let _ = writeln!(io::stderr(), "{erase}{}", plain(message));
}

fn tell(style: Style, label: &str, message: impl Display) {
    let message = message.to_string().split('\n').map(plain).collect::<Vec<_>>().join("\n");
    // With stderr gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}");
}

/// A kernel's demangled name or a site's ID, with only its ends if it is as long as Thrust's are.
pub fn brief(name: impl Display) -> String {
    const END: usize = 60;
    let name = name.to_string();
    let name: Vec<_> = unfuse::pytorch_title(&name).unwrap_or(name).chars().collect();
    plain(match name.len().checked_sub(2 * END + 10) {
        Some(_) => format!(
            "{}...{}",
            String::from_iter(&name[..END]),
            String::from_iter(&name[name.len() - END..])
        ),
        None => String::from_iter(name),
    })
}

/// `1 site`, `5,876 sites`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", indicatif::HumanCount(number as u64))
}

/// A table without rules, whose columns from `first_number` on are aligned to the right.
pub fn table(
    header: &[&str],
    first_number: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    let rows = rows.into_iter().map(|row| row.into_iter().map(plain));
    table.load_style(presets::NOTHING).set_header(header.iter().map(plain)).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index >= first_number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// A bar on stderr that shows only on a terminal, and clears itself when dropped. Its message is
/// shown as it is, so a name in it must come from [`plain`].
pub fn progress_bar(label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg} (eta {eta})");
    ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_prefix(label)
        .with_finish(ProgressFinish::AndClear)
}

/// A callback that draws a job's progress, until it is dropped.
pub fn file_progress(label: &'static str) -> impl Fn(unfuse::Progress) + Sync {
    let bar = progress_bar(label);
    move |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    }
}
