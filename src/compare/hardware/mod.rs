//! The body of `unfuse hardware-check`: holds a GPU against the emulator, bit for bit.

mod trials;

use std::fs;
use std::path::Path;

use serde::Serialize;

use self::trials::Trial;
use super::array::{check_sizes, differences};
use crate::error::{Error, Result};
use crate::isa::Arch;
use crate::launch::{Backend, CUBIN_FILE, Emulator, LAUNCH_FILE, Launch, Outcome};
use crate::pipeline::{SplitOptions, split, write_output};

/// The folder of a recording that holds the GPU's results.
const RECORDED: &str = "gpu";

#[derive(Debug, Serialize)]
pub struct Check {
    /// The kernel and its variant, such as `divide.scheduled`.
    pub name: String,
    /// `None` if it passed.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Variant {
    Fused,
    Plain,
    Scheduled,
}

impl Variant {
    const ALL: [(Self, &str); 3] =
        [(Self::Fused, "fused"), (Self::Plain, "split"), (Self::Scheduled, "scheduled")];

    fn of(self, trial: &Trial) -> Result<Vec<u8>> {
        if self == Self::Fused {
            return Ok(trial.cubin.clone());
        }
        // The maths stays fused: split, it would pass the error of MUFU on to its result.
        let options = SplitOptions { schedule: self == Self::Scheduled, ..SplitOptions::default() };
        Ok(split(&trial.cubin, &options)?.bytes)
    }
}

/// Runs the fixtures and `generated` random kernels on `device`, which is of architecture `arch`.
pub fn check(
    device: &dyn Backend,
    arch: Arch,
    generated: u64,
    record: Option<&Path>,
    report: &mut dyn FnMut(Check),
) -> Result<()> {
    let emulator = Emulator::default();
    for trial in trials::for_device(arch, generated)? {
        let trial = trial?;
        let Trial { launch, .. } = &trial;
        let mut plain = None;
        for (variant, suffix) in Variant::ALL {
            let name = format!("{}.{suffix}", trial.name);
            let ran = variant
                .of(&trial)
                .and_then(|cubin| Ok((check_sizes(launch, device.run(&cubin, launch)?)?, cubin)));
            let (found, cubin) = match ran {
                Ok(ran) => ran,
                Err(fault) => {
                    report(Check { name, failure: Some(fault.to_string()) });
                    continue;
                }
            };
            if let Some(folder) = record.map(|record| record.join(&name)) {
                launch.save(&folder, &[(RECORDED, &found)])?;
                write_output(&folder.join(CUBIN_FILE), &cubin, None)?;
            }
            let expected = match (&trial.known, variant) {
                _ if emulator.supports(arch) => Some(emulator.run(&cubin, launch)?),
                (Some([fused, _]), Variant::Fused) => Some(fused.clone()),
                (Some([_, split]), _) => Some(split.clone()),
                (None, _) => plain.take(),
            };
            if let Some(expected) = expected {
                report(Check { name, failure: mismatch(launch, &found, &expected) });
            }
            plain = (variant == Variant::Plain).then_some(found);
        }
    }
    Ok(())
}

/// Holds the emulator against what [`check`] recorded.
pub fn replay(record: &Path, report: &mut dyn FnMut(Check)) -> Result<()> {
    let unreadable = |path: &Path, error| Error::input(error).within(path.display());
    let entries = fs::read_dir(record).map_err(|error| unreadable(record, error))?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.join(LAUNCH_FILE).exists());
    folders.sort();
    if folders.is_empty() {
        return Err(Error::input(format!("{} holds no recording", record.display())));
    }
    for folder in folders {
        let launch = Launch::read(folder.join(LAUNCH_FILE))?;
        let found = check_sizes(&launch, launch.read_outcome(&folder.join(RECORDED))?)?;
        let path = folder.join(CUBIN_FILE);
        let cubin = fs::read(&path).map_err(|error| unreadable(&path, error))?;
        let failure = match Emulator::default().run(&cubin, &launch) {
            Ok(expected) => mismatch(&launch, &found, &expected),
            Err(fault) => Some(fault.to_string()),
        };
        let name = folder.file_name().unwrap_or_default().display().to_string();
        report(Check { name, failure });
    }
    Ok(())
}

/// Leaves out what the emulator only approximates.
fn mismatch(launch: &Launch, found: &Outcome, expected: &Outcome) -> Option<String> {
    let runs = found.buffers.iter().zip(&expected.buffers);
    launch.buffers().zip(runs).find_map(|((arg, buffer), (found, expected))| {
        let mut wrong = differences(buffer.element(), &found.bytes, &expected.bytes)
            .filter(|&(index, ..)| !expected.is_approximate(buffer.element(), index));
        let (index, found, expected) = wrong.next()?;
        Some(format!(
            "{} elements of argument {arg} differ; element {index} is {} on the GPU, and should be {}",
            wrong.count() + 1,
            found.hex(),
            expected.hex()
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The emulator, with one bit of every result flipped if `flips`.
    struct StandIn {
        flips: bool,
    }

    impl Backend for StandIn {
        fn name(&self) -> &str {
            "gpu"
        }

        fn run(&self, cubin: &[u8], launch: &Launch) -> Result<Outcome> {
            let mut outcome = Emulator::default().run(cubin, launch)?;
            outcome.buffers[0].bytes[0] ^= u8::from(self.flips);
            Ok(outcome)
        }

        fn supports(&self, _: Arch) -> bool {
            true
        }
    }

    /// How many checks there were, and how many failed.
    fn tally(job: impl FnOnce(&mut dyn FnMut(Check)) -> Result<()>) -> (usize, usize) {
        let mut checks = Vec::new();
        job(&mut |check| checks.push(check)).unwrap();
        (checks.len(), checks.iter().filter(|check| check.failure.is_some()).count())
    }

    #[test]
    fn every_trial_runs_and_one_wrong_bit_fails_it_also_in_a_recording() {
        for (number, flips) in [(75, false), (86, true), (90, false)] {
            let folder = tempfile::tempdir().unwrap();
            let record = Some(folder.path());
            let live =
                tally(|report| check(&StandIn { flips }, Arch::sm(number), 2, record, report));
            assert!(live.0 > 60);
            assert_eq!(live.1, if flips { live.0 } else { 0 });
            assert_eq!(tally(|report| replay(folder.path(), report)), live);
        }
    }
}
