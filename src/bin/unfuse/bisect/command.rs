//! Bisects with the user's own test, which reads each variant from a file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use unfuse::compare::{self, Bisection, Options, Run, TestResult};
use unfuse::{Error, Input, Selection};

use crate::cli::device_args::describe;
use crate::cli::{children, ui};

/// A variant hangs if it takes this many times as long as the original, and the grace on top.
const SLOWDOWN: u32 = 20;
const GRACE: Duration = Duration::from_secs(10);

/// While INPUT holds a variant, the original is a file beside it, so that not even a power cut
/// loses it. It is moved there and back, and so keeps its owner and its other names.
struct Backup {
    input: PathBuf,
    copy: PathBuf,
}

static BACKUP: Mutex<Option<Backup>> = Mutex::new(None);

fn backup() -> MutexGuard<'static, Option<Backup>> {
    BACKUP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Puts the original back, if a bisection has replaced it. Also called on an interrupt.
pub fn restore_input() {
    let mut backup = backup();
    let Some(Backup { input, copy }) = backup.take() else { return };
    // Newer than what was built from the last variant, so that `make` builds that again.
    let touched = File::open(&copy).and_then(|file| file.set_modified(SystemTime::now()));
    if let Err(error) = fs::rename(&copy, &input).and(touched) {
        ui::error(format_args!(
            "cannot restore {} from {}: {error}",
            input.display(),
            copy.display()
        ));
    }
}

pub struct Test<'a> {
    pub output: &'a Path,
    pub command: &'a [OsString],
    /// For each run. Without one, it follows from the original's time.
    pub time_limit: Option<Duration>,
}

impl Test<'_> {
    /// `before` is called ahead of each run.
    pub fn bisect(
        mut self,
        path: &Path,
        input: &Input,
        options: &Options,
        before: impl Fn(Run),
    ) -> anyhow::Result<Bisection> {
        let output = self.output;
        let is_stream =
            output == "-" || output.starts_with("/dev") && !output.starts_with("/dev/shm");
        ensure!(!is_stream, "`-o` must name a file, which the command reads");
        // Not the map, since the command may write into the file.
        let original = input.to_vec();
        let in_place = set_aside(path, output)?;
        // The library takes an error for a failure where the code is broken on purpose.
        let (mut trouble, mut has_written) = (None, false);
        let bisection = compare::bisect_with(&original, options, |variant, run| {
            before(run);
            has_written = true;
            let result = unfuse::write_output(output, variant, input).and_then(|losses| {
                losses.iter().for_each(ui::note);
                self.run(run)
            });
            result.inspect_err(|error| trouble = Some(Error::Input(error.to_string().into())))
        });
        restore_input();
        let bisection = trouble.map_or(bisection, Err);
        // Also after an error, it must not be left broken.
        let culprits = bisection.as_ref().map_or(&[][..], |found| &found.culprits);
        let left =
            (!in_place && has_written).then(|| leave(culprits, output, &original, input, options));
        let mut bisection = bisection?;
        bisection.notes.extend(left.transpose()?.map(Into::into));
        Ok(bisection)
    }

    fn run(&mut self, run: Run) -> unfuse::Result<TestResult> {
        let (program, arguments) = (&self.command[0], &self.command[1..]);
        let mut test = Command::new(program);
        // Stdout is for the report.
        test.args(arguments).stdin(Stdio::null()).stdout(io::stderr());
        let (start, limit) = (Instant::now(), self.time_limit);
        let status = children::run(&mut test, limit).map_err(|error| {
            Error::Input(format!("cannot run {}: {error}", program.display()).into())
        })?;
        self.time_limit.get_or_insert(start.elapsed() * SLOWDOWN + GRACE);
        let (result, verb) = match status {
            Some(status) if status.success() => (TestResult::Passes, "passes".into()),
            Some(_) => (TestResult::Fails, "fails".into()),
            None => {
                let waited = limit.unwrap_or_default();
                (TestResult::Hangs, format!("hangs (stopped after {waited:.0?}; see `--timeout`)"))
            }
        };
        ui::progress_line(format_args!("{}: {verb}", describe(run)));
        Ok(result)
    }
}

/// Moves the input out of the way if `output` is that file, and says whether it is.
fn set_aside(input: &Path, output: &Path) -> anyhow::Result<bool> {
    let real = fs::canonicalize(input).unwrap_or_else(|_| input.to_owned());
    let copy = real.with_added_extension("unfuse-original");
    if copy.exists() {
        bail!(
            "{} is the original from a bisection that is running or was killed; move it back over {}",
            copy.display(),
            real.display()
        );
    }
    let in_place = fs::canonicalize(output).is_ok_and(|output| output == real);
    if in_place {
        let moved = unfuse::uninterrupted(|| {
            fs::rename(&real, &copy).map(|()| *backup() = Some(Backup { input: real, copy }))
        });
        moved.with_context(|| format!("cannot move {} aside", input.display()))?;
    }
    Ok(in_place)
}

/// Writes the input with only the culprits split, and gives a note that says so.
fn leave(
    culprits: &[unfuse::Site],
    output: &Path,
    original: &[u8],
    input: &Input,
    options: &Options,
) -> unfuse::Result<String> {
    let mut options = options.split.clone();
    options.selection = Selection::exactly(culprits);
    unfuse::write_output(output, &unfuse::split(original, &options)?.bytes, input)?;
    let split = if culprits.is_empty() { "nothing" } else { "only the culprits" };
    Ok(format!("{} is left with {split} split", output.display()))
}
