//! Runs a kernel fused and split, and describes the difference.

use std::path::Path;

use serde::Serialize;

use super::baseline::Baseline;
use super::experiment::Experiment;
use super::{Accuracy, BufferDiff, Effect, Options, Run};
use crate::error::Result;
use crate::isa::Arch;
use crate::launch::{Backend, Launch, Outcome};
use crate::select::Site;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The [`Backend::name`] of what ran it.
    pub device: String,
    /// The mangled name.
    pub kernel: String,
    pub arch: Arch,
    /// The sites that were split.
    pub sites: Vec<Site>,
    /// The differences beyond [`Options::max_ulp`], if there are any.
    pub exceeded: Option<Effect>,
    /// Every buffer, inputs too, in the order of the parameters.
    pub buffers: Vec<BufferDiff>,
    pub fused_seconds: f64,
    pub split_seconds: f64,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub launch: Launch,
    #[serde(skip)]
    pub fused: Outcome,
    #[serde(skip)]
    pub split: Outcome,
}

/// Runs `launch` as it is and with the selected sites split.
///
/// `input` is a cubin or any container of cubins. The first of `backends` that can run one of the
/// kernel's architectures is used, with the newest such architecture.
pub fn compare(
    input: &[u8],
    launch: &Launch,
    backends: &[&dyn Backend],
    options: &Options,
    progress: impl Fn(Run),
) -> Result<Comparison> {
    let experiment = Experiment::prepare(input, launch, backends, options, &progress)?;
    Comparison::of(&experiment, options).map(|(comparison, _)| comparison)
}

impl Comparison {
    pub(super) fn of(experiment: &Experiment, options: &Options) -> Result<(Self, Baseline)> {
        let Experiment { launch, sites, .. } = experiment;
        let mut notes = experiment.notes.clone();
        // A refusal should not have to wait for a long run.
        let variant = (!sites.is_empty()).then(|| experiment.split(sites)).transpose()?;
        let baseline = experiment.run_original()?;
        let fused = baseline.outcome.clone();
        let split = match variant {
            Some(variant) => {
                notes.extend(variant.report.notes.iter().map(ToString::to_string));
                experiment.run_split(&variant)?
            }
            None => {
                notes.push(
                    "there is nothing to split: the selection holds no site of this kernel".into(),
                );
                fused.clone()
            }
        };
        let buffers = launch.buffers().enumerate().map(|(n, (arg, input))| {
            let (fused, split) = (&fused.buffers[n], &split.buffers[n]);
            let mut diff = BufferDiff::new(arg, input, fused, split, &baseline.noise[n]);
            let reference = options.references.iter().find(|(position, _)| *position == arg);
            diff.reference = reference.map(|(_, known)| {
                Accuracy::new(known, input.element(), &fused.bytes, &split.bytes)
            });
            diff
        });
        let buffers: Vec<_> = buffers.collect();
        notes.extend(caveats(&buffers));
        let comparison = Self {
            device: experiment.backend.name().to_owned(),
            kernel: launch.kernel.clone(),
            arch: experiment.arch,
            sites: sites.clone(),
            exceeded: baseline.effect(launch, &split, options.max_ulp),
            buffers,
            fused_seconds: fused.time.as_secs_f64(),
            split_seconds: split.time.as_secs_f64(),
            notes,
            launch: launch.clone(),
            fused,
            split,
        };
        Ok((comparison, baseline))
    }

    /// Writes `fused/argN.npy`, `split/argN.npy`, `inputs/argN.npy` and a `launch.toml` that
    /// [`Launch::read`] replays: all of them, or none.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.launch.save(folder.as_ref(), &[("fused", &self.fused), ("split", &self.split)])
    }
}

fn caveats(buffers: &[BufferDiff]) -> Vec<String> {
    let mut notes = Vec::new();
    if !buffers.iter().any(|buffer| buffer.written) {
        notes.push("the kernel changed no buffer; check its arguments, and that its inputs are not all zeros".into());
    }
    for &BufferDiff { arg, approximate, noise_ulp, within_noise, .. } in buffers {
        if approximate > 0 {
            notes.push(format!(
                "part of argument {arg} passed through MUFU, which the emulator only approximates, \
                 so a GPU may give other last bits in {approximate} of its elements"
            ));
        }
        if noise_ulp > 0 || within_noise > 0 {
            notes.push(format!(
                "argument {arg} varies by up to {noise_ulp} ULP between two runs of the original, \
                 as with atomics; the differences that this explains ({within_noise}) are not counted"
            ));
        }
    }
    notes
}
