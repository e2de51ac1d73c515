//! Bisects with the user's own test, which reads each variant from a file.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, bail};
use unfuse::compare::{self, Bisection, Options};
use unfuse::{Error, Input, Selection};

use crate::launch_args::describe;
use crate::ui;

/// While INPUT holds a variant, the original is a file beside it, so that not even a power cut
/// loses it.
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

pub fn bisect(
    path: &Path,
    input: &Input,
    output: &Path,
    command: &[OsString],
    options: &Options,
) -> anyhow::Result<Bisection> {
    // Not the map, since the command may write into the file.
    let original = input.to_vec();
    let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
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
        unfuse::write_output(&copy, &original, input)?;
        let saved = File::open(&copy).and_then(|file| file.sync_all());
        saved.with_context(|| format!("cannot write {}", copy.display()))?;
        *backup() = Some(Backup { input: real, copy });
    }
    let bisection = compare::bisect_with(&original, options, |variant, run| {
        unfuse::write_output(output, variant, input)?;
        let passes = passes(command)?;
        let verdict = if passes { "passes" } else { "fails" };
        let _ = writeln!(io::stderr(), "{}: {verdict}", describe(run));
        Ok(passes)
    });
    restore_input();
    let mut bisection = bisection?;
    if !in_place {
        let mut options = options.split.clone();
        options.selection = Selection::exactly(&bisection.culprits);
        unfuse::write_output(output, &unfuse::split(&original, &options)?.bytes, input)?;
        let split = if bisection.culprits.is_empty() { "nothing" } else { "only the culprits" };
        bisection.notes.push(format!("{} is left with {split} split", output.display()));
    }
    Ok(bisection)
}

fn passes(command: &[OsString]) -> unfuse::Result<bool> {
    let mut test = Command::new(&command[0]);
    // Stdout is for the report.
    let status = test.args(&command[1..]).stdin(Stdio::null()).stdout(io::stderr()).status();
    let cannot_run = |error| Error::Input(format!("cannot run {}: {error}", command[0].display()));
    status.map(|status| status.success()).map_err(cannot_run)
}
