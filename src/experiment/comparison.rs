//! Runs a kernel fused and split, and describes the difference.

use std::path::Path;

use serde::Serialize;

use super::array::{Array, Home};
use super::baseline::Baseline;
use super::error::{CompareError, Result};
use super::kernel::OneKernel;
use super::noise::Noise;
use super::subject::Finding;
use super::{Accuracy, BufferDiff, Change, Doubt, Effect, Options, Remark, Truth, Verdict};
use super::{evidence, truth, variables};
use crate::cubin::Cubin;
use crate::isa::Arch;
use crate::launch::{Abort, AbortKind, Element, Launch, LaunchError, Outcome, VARIANTS};
use crate::select::Site;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The [`name`](crate::device::Device::name) of what ran it.
    pub device: String,
    /// The mangled name.
    pub kernel: String,
    pub arch: Arch,
    /// The sites that were split.
    pub sites: Vec<Site>,
    /// For each of those, whether the original ran it. Only the emulator can tell.
    pub ran: Option<Vec<bool>>,
    /// The differences beyond the tolerance, if there are any.
    pub exceeded: Option<Effect>,
    /// Where a variant stopped, if one of them did not finish. `exceeded` says which.
    pub abort: Option<Abort>,
    /// Every buffer, inputs too, in the order of the parameters, and then every allocation. None
    /// after an abort.
    pub buffers: Vec<BufferDiff>,
    /// The `__device__` variables that either variant changed.
    pub variables: Vec<BufferDiff>,
    /// If [`Options::truth`] asks for it, and both variants finish.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truth: Option<Truth>,
    pub fused_seconds: f64,
    pub split_seconds: f64,
    /// What the user should know, a sentence each.
    pub notes: Vec<Remark>,
    #[serde(skip)]
    pub launch: Launch,
    /// Empty if it did not finish, as is `split`.
    #[serde(skip)]
    pub fused: Outcome,
    #[serde(skip)]
    pub split: Outcome,
}

impl Comparison {
    pub(super) fn of(subject: &OneKernel, options: &Options) -> Result<(Self, Baseline)> {
        let OneKernel { launch, sites, .. } = subject;
        let cubin = Cubin::parse(&subject.cubin)?;
        let mut notes = subject.notes.clone();
        // A refusal should not have to wait for a long run.
        let variant = (!sites.is_empty()).then(|| subject.split(sites)).transpose()?;
        notes.extend(variant.iter().flat_map(|v| &v.report.notes).cloned().map(Remark::Split));

        let fused = subject.run_original()?;
        let arrays = fused.as_ref().map_or(Vec::new(), |fused| Array::all(launch, &cubin, fused));
        let mut noise: Vec<_> = arrays.iter().map(|_| Noise::default()).collect();
        if let Ok(fused) = &fused
            && !subject.device.is_deterministic()
        {
            let again = subject.run_original()??;
            noise = arrays.iter().map(|array| Noise::between(array, fused, &again)).collect();
        }
        let split = variant.as_ref().map_or_else(|| Ok(fused.clone()), |v| subject.run_split(v))?;
        let finding = match (&fused, &split) {
            (Err(abort), Err(_)) => return Err(abort.clone().into()),
            (fused, split) => by_abort(fused.as_ref(), split.as_ref())?,
        };
        let both_finished = finding.is_none();
        let (fused, split) = (fused.unwrap_or_default(), split.ok());
        let baseline = Baseline::new(arrays, noise, &fused, split.as_ref().unwrap_or(&fused));
        let split = split.unwrap_or_default();
        let Finding { effect, abort } = finding.unwrap_or_default();

        let mut comparison = Self {
            verdict: Verdict::Different,
            device: subject.device.name().to_owned(),
            kernel: launch.kernel.clone(),
            arch: subject.arch,
            sites: sites.clone(),
            ran: evidence::sites_ran(sites, &cubin, &fused),
            exceeded: effect,
            abort,
            buffers: Vec::new(),
            variables: Vec::new(),
            truth: None,
            fused_seconds: fused.completion.time.as_secs_f64(),
            split_seconds: split.completion.time.as_secs_f64(),
            notes,
            launch: launch.clone(),
            fused,
            split,
        };
        if both_finished {
            comparison.describe(&baseline, options);
            comparison.verdict = comparison.judge(subject, &cubin, &baseline)?;
        }
        if options.truth && both_finished {
            let cubins = (&subject.cubin[..], variant.as_ref().map(|own| &own.bytes[..]));
            let (truth, remarks) =
                truth::of_kernel(launch, subject.device, cubins, options.true_values)?;
            comparison.truth = Some(truth);
            comparison.notes.extend(remarks);
        } else if options.truth {
            comparison.notes.push(truth::UNFINISHED.to_owned().into());
        }
        match comparison.verdict {
            Verdict::Same => {
                let limits = evidence::limits(subject, &cubin, comparison.ran.as_deref());
                comparison.notes.extend(limits.into_iter().map(Remark::from));
            }
            Verdict::Different => {
                let unset = variables::unset(&cubin, launch, &comparison.fused)?;
                let doubt = (!unset.is_empty()).then_some(Doubt::UnsetVariables(unset));
                comparison
                    .notes
                    .extend(doubt.map(|doubt| format!("{doubt}, and got zeros").into()));
            }
            Verdict::Inconclusive(_) => {}
        }
        Ok((comparison, baseline))
    }

    fn describe(&mut self, baseline: &Baseline, options: &Options) {
        let (fused, split) = (&self.fused, &self.split);
        for measured in &baseline.arrays {
            let array = &measured.array;
            let (mut diff, effect) = BufferDiff::new(measured, fused, split, options);
            self.exceeded = self.exceeded.into_iter().chain(effect).reduce(Effect::and);
            let reference = options.references.iter().find(|(arg, _)| *arg == array.position);
            diff.reference = reference.map(|(_, known)| {
                Accuracy::new(known, array.element(), array.after(fused), array.after(split))
            });
            self.notes.extend(caveats(&diff).into_iter().map(Remark::from));
            match array.home {
                Home::Buffer(_) | Home::Allocation(..) => self.buffers.push(diff),
                Home::Variable(_) => self.variables.extend(diff.written.then_some(diff)),
            }
        }
    }

    fn judge(&self, subject: &OneKernel, cubin: &Cubin, baseline: &Baseline) -> Result<Verdict> {
        if self.sites.is_empty() {
            return Ok(Verdict::Inconclusive(evidence::no_site_selected(&subject.unselected)));
        }
        let arrays: Vec<_> = baseline.arrays.iter().map(|measured| &measured.array).collect();
        let runs = [&self.fused, &self.split];
        let differs = |effect: Effect| {
            effect.gravest != Change::NanPayload || !evidence::is_nothing_finite(&arrays, runs)
        };
        if self.exceeded.is_some_and(differs) {
            return Ok(Verdict::Different);
        }
        let doubt = evidence::doubt(subject, cubin, &arrays, runs)?;
        Ok(doubt.map_or(Verdict::Same, Verdict::Inconclusive))
    }

    /// How another variant's run differs from the original's.
    pub(super) fn finding(
        &self,
        baseline: &Baseline,
        other: Result<&Outcome, &Abort>,
        options: &Options,
    ) -> Result<Option<Finding>> {
        let fused =
            self.abort.as_ref().filter(|_| !self.fused_finished()).map_or(Ok(&self.fused), Err);
        let (Ok(fused), Ok(other)) = (fused, other) else { return by_abort(fused, other) };
        let effect = baseline.effect(fused, other, options);
        Ok(effect.map(|effect| Finding { effect: Some(effect), abort: None }))
    }

    pub fn fused_finished(&self) -> bool {
        !self.has_gravest([Change::FaultWhenFused, Change::HangWhenFused])
    }

    pub fn split_finished(&self) -> bool {
        !self.has_gravest([Change::FaultWhenSplit, Change::HangWhenSplit])
    }

    fn has_gravest(&self, changes: [Change; 2]) -> bool {
        self.exceeded.is_some_and(|effect| changes.contains(&effect.gravest))
    }

    /// Writes `fused/argN.npy`, `split/argN.npy`, `inputs/argN.npy` and a `launch.toml` that
    /// [`Launch::read`] replays: all of them, or none. A variant that did not finish has no files.
    /// [`Truth::values`] go to `truth/argN.npy`.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), LaunchError> {
        let [fused, split] = VARIANTS;
        let truth = self.truth.as_ref().map_or(&[][..], |own| &own.values);
        self.launch.save(
            folder.as_ref(),
            None,
            &[(fused, &self.fused), (split, &self.split)],
            truth,
        )
    }

    /// Fails if [`Self::save`] would be refused. Unlike [`Launch::check_save`], it does not mind a
    /// `kernel.cubin`.
    pub fn check_save(folder: impl AsRef<Path>) -> Result<(), LaunchError> {
        Launch::check_save_without_cubin(folder.as_ref())
    }
}

/// The finding where just one of two runs finished.
fn by_abort(
    fused: Result<&Outcome, &Abort>,
    split: Result<&Outcome, &Abort>,
) -> Result<Option<Finding>> {
    let ((Ok(outcome), Err(abort)) | (Err(abort), Ok(outcome))) = (fused, split) else {
        return Ok(None);
    };
    if abort.kind == AbortKind::Hang && outcome.completion.is_near_limit {
        return Err(CompareError::NearLimit(abort.clone()));
    }
    let effect = Effect::of_abort(abort.kind, split.is_err());
    Ok(Some(Finding { effect: Some(effect), abort: Some(abort.clone()) }))
}

fn caveats(diff: &BufferDiff) -> Vec<String> {
    let &BufferDiff { noise_ulp, within_noise, .. } = diff;
    let name = diff.name().map_or(format!("argument {}", diff.arg), |v| format!("`{v}`"));
    let mut notes = Vec::new();
    if noise_ulp > 0 || within_noise > 0 {
        notes.push(format!(
            "{name} varies by up to {noise_ulp} ULP between two runs of the original, \
             as with atomics; the differences that this explains ({within_noise}) are not counted"
        ));
    }
    if diff.variable.is_some()
        && diff.differing > 0
        && matches!(diff.element, Element::U32 | Element::U8)
    {
        notes.push(format!(
            "{name} is compared as integers, unless it is set with values of its type"
        ));
    }
    notes
}
