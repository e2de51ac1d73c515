//! The body of `unfuse hardware-check`: holds a GPU against the emulator, bit for bit.

mod arithmetic;
mod error;
pub(crate) mod generate;
mod trials;

use std::fs;
use std::path::Path;

use serde::Serialize;

pub use self::error::HardwareError;
use self::error::Result;
use self::trials::Trial;
use crate::device::Device;
use crate::emu::Emulator;
use crate::isa::Arch;
use crate::launch::{CUBIN_FILE, LAUNCH_FILE, Launch, Outcome};
use crate::pipeline::{SplitOptions, split};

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
        let options = SplitOptions { schedule: self == Self::Scheduled, ..SplitOptions::default() };
        Ok(split(&trial.cubin, &options)?.bytes)
    }
}

/// Runs the fixtures and `generated` random kernels on `device`, which is of architecture `arch`.
pub fn check(
    device: &dyn Device,
    arch: Arch,
    generated: u64,
    record: Option<&Path>,
    report: &mut dyn FnMut(Check),
) -> Result<()> {
    for trial in trials::for_device(arch, generated)? {
        let trial = trial?;
        let Trial { launch, .. } = &trial;
        let is_tried = |&(variant, _): &(Variant, _)| trial.is_split || variant == Variant::Fused;
        for (variant, suffix) in Variant::ALL.into_iter().filter(is_tried) {
            let name = format!("{}.{suffix}", trial.name);
            let ran = variant.of(&trial).and_then(|cubin| Ok((launch.run(device, &cubin)?, cubin)));
            let (found, cubin) = match ran {
                Ok(ran) => ran,
                Err(fault) => {
                    report(Check { name, failure: Some(fault.to_string()) });
                    continue;
                }
            };
            if let Some(folder) = record.map(|record| record.join(&name)) {
                launch.save(&folder, Some(&cubin), &[(RECORDED, &found)], &[])?;
            }
            report(Check { name, failure: mismatch(launch, &cubin, &found) });
        }
    }
    Ok(())
}

/// Holds the emulator against what [`check`] recorded.
pub fn replay(record: &Path, report: &mut dyn FnMut(Check)) -> Result<()> {
    let unreadable = |path: &Path, error| HardwareError::Read { path: path.into(), error };
    let entries = fs::read_dir(record).map_err(|error| unreadable(record, error))?;
    let mut folders: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| folder.join(LAUNCH_FILE).exists());
    folders.sort();
    if folders.is_empty() {
        return Err(HardwareError::NoRecording(record.into()));
    }
    for folder in folders {
        let launch = Launch::read(folder.join(LAUNCH_FILE))?;
        let found = launch.read_outcome(&folder.join(RECORDED))?;
        let path = folder.join(CUBIN_FILE);
        let cubin = fs::read(&path).map_err(|error| unreadable(&path, error))?;
        let failure = mismatch(&launch, &cubin, &found);
        let name = folder.file_name().unwrap_or_default().display().to_string();
        report(Check { name, failure });
    }
    Ok(())
}

/// How what a GPU gave differs from what the emulator gives.
fn mismatch(launch: &Launch, cubin: &[u8], found: &Outcome) -> Option<String> {
    let expected = match launch.run(&Emulator::default(), cubin) {
        Ok(expected) => expected,
        Err(fault) => return Some(fault.to_string()),
    };
    let runs = found.buffers.iter().zip(&expected.buffers);
    launch.buffers().zip(runs).find_map(|((arg, buffer), (found, expected))| {
        let mut wrong = buffer.element().differences(&found.bytes, &expected.bytes);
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

    use crate::device::{
        Abort, Address, Allocation, Call, Completion, Context, DeviceError, Module,
    };

    type Answer<T> = Result<T, DeviceError>;

    /// The emulator, with the first bit of every buffer flipped if `flips`.
    struct StandIn {
        emulator: Emulator,
        flips: bool,
    }

    struct Flipping<'a>(Box<dyn Context + 'a>, bool);

    impl Device for StandIn {
        fn name(&self) -> &str {
            "gpu"
        }

        fn supports(&self, _: Arch) -> bool {
            true
        }

        fn is_deterministic(&self) -> bool {
            true
        }

        fn start(&self) -> Answer<Box<dyn Context + '_>> {
            Ok(Box::new(Flipping(self.emulator.start()?, self.flips)))
        }
    }

    impl Context for Flipping<'_> {
        fn load(&mut self, cubin: &[u8]) -> Answer<Module> {
            self.0.load(cubin)
        }

        fn unload(&mut self, module: Module) -> Answer<()> {
            self.0.unload(module)
        }

        fn variable(&mut self, module: Module, name: &str) -> Answer<Option<Allocation>> {
            self.0.variable(module, name)
        }

        fn allocate(&mut self, size: usize, name: &str) -> Answer<Allocation> {
            self.0.allocate(size, name)
        }

        fn free(&mut self, allocation: Allocation) -> Answer<()> {
            self.0.free(allocation)
        }

        fn write(&mut self, address: Address, bytes: &[u8]) -> Answer<()> {
            self.0.write(address, bytes)
        }

        fn read(&mut self, address: Address, into: &mut [u8]) -> Answer<()> {
            self.0.read(address, into).map(|()| into[0] ^= u8::from(self.1))
        }

        fn launch(&mut self, call: &Call) -> Answer<Result<Completion, Abort>> {
            self.0.launch(call)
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
        for (number, flips) in [(75, false), (86, true), (90, false), (120, false)] {
            let folder = tempfile::tempdir().unwrap();
            let record = Some(folder.path());
            let device = StandIn { emulator: Emulator::default(), flips };
            let live = tally(|report| check(&device, Arch::sm(number), 2, record, report));
            assert!(live.0 > 70);
            assert_eq!(live.1, if flips { live.0 } else { 0 });
            assert_eq!(tally(|report| replay(folder.path(), report)), live);
        }
    }
}
