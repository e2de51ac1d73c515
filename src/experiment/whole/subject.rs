//! A whole program as a subject.

use super::attempt::Books;
use super::baseline::Baseline;
use super::codes::{Candidate, Variant};
use super::guess::Floats;
use super::ledger::Yield;
use super::outputs::{Content, scale_of};
use super::partings::{Parting, Summary};
use super::runner::{Pace, Results, Runner};
use super::{Ending, FirstDifference, Invocation, Judged, ProgramComparison, truth};
use crate::experiment::bisect::search;
use crate::experiment::error::{CompareError, LISTED, Result};
use crate::experiment::subject::{Finding, Subject, Survey};
use crate::experiment::{Bisection, Doubt, Effect, Options, Verdict, evidence};
use crate::select::{Site, demangle, listed};

const DIFFERENCES_SHOWN: usize = 20;

pub fn compare(invocation: &Invocation, options: &Options) -> Result<ProgramComparison> {
    if options.truth {
        truth::require_emulator(invocation)?;
    }
    let mut subject = WholeProgram::new(invocation, options, None)?;
    subject.survey()?;
    if let Some(found) = subject.comparison.as_mut().filter(|_| options.truth) {
        let endings = [found.fused_ending, found.split_ending];
        found.truth = truth::measure(&mut subject.runner, subject.sites.len(), endings)?;
    }
    Ok(subject.into_comparison())
}

pub fn bisect(invocation: &Invocation, options: &Options, judged: Judged) -> Result<Bisection> {
    let mut subject = WholeProgram::new(invocation, options, Some(judged))?;
    let mut bisection = search(&mut subject, options, 0)?;
    let is_erratic = subject.baseline.ends_erratically;
    if subject.differed && (is_erratic || bisection.verdict == Verdict::Same) {
        let verdict = Verdict::Inconclusive(Doubt::Unrepeatable);
        let runs = bisection.runs;
        bisection = Bisection { runs, ..Bisection::without_search(verdict, &subject.sites) };
    }
    bisection.replayed_launches = subject.runner.replayed;
    let comparison = subject.into_comparison();
    bisection.notes.splice(..0, comparison.notes.iter().cloned());
    Ok(Bisection { program: Some(comparison), ..bisection })
}

struct WholeProgram<'a> {
    runner: Runner<'a>,
    baseline: Baseline<'a>,
    options: &'a Options,
    /// `None` for all that there is.
    judged: Option<Judged>,
    candidates: Vec<Candidate>,
    sites: Vec<Site>,
    /// These two are from the survey.
    comparison: Option<ProgramComparison>,
    differed: bool,
}

impl<'a> WholeProgram<'a> {
    fn new(
        invocation: &'a Invocation<'a>,
        options: &'a Options,
        judged: Option<Judged>,
    ) -> Result<Self> {
        let mut runner = Runner::new(invocation, &options.split);
        let baseline = Baseline::record(&mut runner, options)?;
        let (candidates, sites, comparison, differed) = Default::default();
        Ok(Self { runner, baseline, options, judged, candidates, sites, comparison, differed })
    }

    fn is_emulated(&self) -> bool {
        self.runner.invocation.is_emulated()
    }

    fn find_candidates(&mut self) -> Result<()> {
        self.candidates = self.runner.codes.candidates()?;
        self.sites = self.candidates.iter().map(|own| own.site.clone()).collect();
        self.baseline.floats = Floats::of(&self.sites);
        Ok(())
    }

    fn run_split(&mut self, pace: Pace) -> Result<Results> {
        self.runner.run(Variant::Split, self.sites.len(), self.baseline.books(true)?, pace)
    }

    /// Whether the device did just what it did in the first run, so that splitting has no part in
    /// whatever else differs. A GPU does not show all that it does.
    fn is_device_alike(&self, other: &Results) -> bool {
        self.is_emulated()
            && other.partings.as_ref().is_some_and(|own| own.is_empty())
            && other.abort.is_some() == self.baseline.fused.abort.is_some()
            && other.ending != Ending::Stopped
    }

    /// Runs all that it takes to tell the split's differences from noise. Gives the split run, and a
    /// second one if that was needed.
    fn run_survey(&mut self) -> Result<(Results, Option<Results>)> {
        let split = self.run_split(Pace::Full)?;
        self.find_candidates()?;
        let differences = self.baseline.differences(&split);
        self.baseline.scale = scale_of(&differences);
        if self.is_device_alike(&split) {
            self.baseline.noise.learn(&differences);
            return Ok((split, None));
        }
        let pace = if differences.is_empty() { Pace::Full } else { Pace::Slowed };
        self.baseline.control(&mut self.runner, pace)?;
        let is_noisy = self.baseline.has_jitter() || self.baseline.noise.len() > 0;
        let output_differs = self.baseline.in_output(&split).effect().is_some();
        // Host threads may launch in another order each time, and yet twice in the same.
        let first = split.partings.as_ref().map_or(Ok(None), |own| own.first())?;
        let is_reordered = first.is_some_and(|own| own.buffer.is_none());
        let is_doubtful = is_noisy && output_differs || is_reordered || self.baseline.has_jitter();
        if self.is_emulated() && !is_doubtful && self.judged.is_none() {
            return Ok((split, None));
        }
        let again = self.run_split(if is_noisy { pace } else { Pace::Full })?;
        self.baseline.noise.learn_between(&differences, &self.baseline.differences(&again));
        self.baseline.ends_erratically |= again.ending != split.ending;
        Ok((split, Some(again)))
    }

    fn first_difference(&self, parting: Parting) -> FirstDifference {
        let Parting { launch, kernel, buffer, measure, .. } = parting;
        let kernel = self.runner.codes.name_of(kernel);
        let measure = measure.filter(|own| own.element.is_some());
        FirstDifference {
            launch,
            kernel: kernel.into(),
            demangled: demangle(kernel),
            buffer: buffer.map(|name| name.to_string()),
            element: measure.and_then(|own| own.element),
            elements: measure.map(|own| own.elements),
        }
    }

    /// The first reason, causes before symptoms, why runs that agree could not have differed.
    fn doubt(&mut self, judged: Option<Judged>, memory: &Summary) -> Result<Option<Doubt>> {
        let Baseline { fused, ledger, jitter, ends_erratically, .. } = &self.baseline;
        let is_unseen = self.runner.codes.has_unseen_launches;
        if fused.launches == 0 && !is_unseen {
            return Ok(Some(Doubt::NothingLaunched));
        } else if self.sites.is_empty() {
            return self.runner.codes.why_none().map(Some);
        }
        let any_ran = match self.is_emulated() {
            true => self.candidates.iter().any(|own| own.ran),
            false if memory.first.is_some() => true,
            false => {
                let (all, books) = (Vec::from_iter(&self.candidates), self.baseline.books(true)?);
                let trapped = self.runner.run(Variant::Trapped(&all), 0, books, Pace::Full)?;
                trapped.abort.is_some() || trapped.ending != fused.ending
            }
        };
        let kernels = self.runner.codes.kernels_with(&self.candidates);
        let most = kernels.iter().filter_map(|kernel| ledger.yields.get(kernel)).max();
        let is_wild = jitter.as_ref().is_some_and(|jitter| jitter.has_wild);
        let looks_at_memory = matches!(judged, None | Some(Judged::Memory));
        Ok(match most {
            _ if !any_ran => Some(Doubt::NoSiteRan),
            // On a GPU, only what the parameters point to is seen.
            None if self.is_emulated() || judged == Some(Judged::Memory) => {
                Some(Doubt::NothingWritten)
            }
            Some(Yield::NonFinite) => Some(Doubt::NothingFinite),
            _ if is_wild || *ends_erratically => Some(Doubt::Unrepeatable),
            _ if memory.has_unmeasured && looks_at_memory => Some(Doubt::Unmeasured),
            _ if fused.outputs.iter().all(Content::is_empty)
                && (judged == Some(Judged::Output) || judged.is_none() && most.is_none()) =>
            {
                Some(Doubt::NothingPrinted)
            }
            _ => None,
        })
    }

    fn verdict(
        &mut self,
        differs: bool,
        judged: Option<Judged>,
        memory: &Summary,
    ) -> Result<Verdict> {
        if differs {
            return Ok(Verdict::Different);
        }
        // What a kernel would have done after it stopped is not known.
        self.baseline.fused.abort.clone().map_or(Ok(()), Err)?;
        Ok(self.doubt(judged, memory)?.map_or(Verdict::Same, Verdict::Inconclusive))
    }

    fn remark_on(&mut self, found: &ProgramComparison) -> Result<()> {
        let (Baseline { fused, jitter, .. }, remarks) = (&self.baseline, &mut self.runner.remarks);
        if let Some(abort) = fused.abort.as_ref().filter(|_| found.abort.is_none()) {
            remarks.add(format!("both ways, {abort}"));
        } else if found.fused_ending == found.split_ending && fused.ending != Ending::Status(0) {
            let ways = if self.sites.is_empty() { "" } else { " both ways" };
            remarks.add(format!("the program {}{ways}", fused.ending));
        }
        if let Some(Parting { launch, kernel, .. }) =
            jitter.as_ref().map_or(Ok(None), |own| own.first())?
        {
            let kernel = demangle(self.runner.codes.name_of(kernel));
            remarks.add(format!(
                "two runs of the original differ from launch {launch} on ({kernel}), as with atomics \
                 or a random seed; the differences that this explains are not counted"
            ));
        }
        if !found.output_differs && !fused.files.is_empty() && found.first_difference.is_some() {
            let files = fused.files.iter().take(LISTED).cloned().collect();
            remarks.add(crate::experiment::Remark::OtherFiles(files));
        }
        let idle = self.candidates.iter().filter(|own| !own.ran).map(|own| &own.site);
        let idle = Vec::from_iter(idle.filter(|_| found.ran.is_some()));
        if found.verdict == Verdict::Same && !idle.is_empty() {
            let (count, all, places) = (idle.len(), self.sites.len(), evidence::places(idle));
            remarks.add(format!("{count} of the {all} sites never ran ({places})"));
        }
        let is_binary = |content: &Content| matches!(content, Content::Bytes(_));
        let names = self.runner.names().into_iter().zip(&fused.outputs);
        let binary = Vec::from_iter(names.filter(|(_, own)| is_binary(own)).map(|(name, _)| name));
        if self.options.has_tolerance() && !binary.is_empty() {
            let names = listed(binary);
            self.runner.remarks.add(format!(
                "the tolerance does not apply to {names}, which is neither text nor a .npy file"
            ));
        }
        Ok(())
    }

    fn into_comparison(self) -> ProgramComparison {
        let comparison = self.comparison.expect("every experiment starts with a survey");
        ProgramComparison { notes: self.runner.remarks.untold, ..comparison }
    }

    fn finding(&self, other: &Results) -> Result<Option<Finding>> {
        let by_ending = self.baseline.by_ending(other);
        let effect = match self.judged {
            _ if self.is_device_alike(other) => return Ok(None),
            Some(Judged::Status) => {
                return Ok(by_ending.filter(|_| other.ending != self.baseline.fused.ending));
            }
            _ if by_ending.as_ref().is_some_and(|own| own.abort.is_some()) => return Ok(by_ending),
            Some(Judged::Memory) => self.baseline.in_memory(other, None)?.exceeded,
            _ => and(by_ending, self.baseline.in_output(other).effect()),
        };
        Ok(effect.map(|effect| Finding { effect: Some(effect), abort: None }))
    }
}

fn and(by_ending: Option<Finding>, output: Option<Effect>) -> Option<Effect> {
    by_ending.and_then(|own| own.effect).into_iter().chain(output).reduce(Effect::and)
}

impl Subject for WholeProgram<'_> {
    fn sites(&self) -> &[Site] {
        &self.sites
    }

    fn is_deterministic(&self) -> bool {
        self.is_emulated() && !self.baseline.has_jitter() && self.judged != Some(Judged::Status)
    }

    fn runs(&self) -> usize {
        self.runner.runs
    }

    fn survey(&mut self) -> Result<Survey> {
        self.runner.codes.require_all_terms()?;
        self.find_candidates()?;
        let runs = (!self.sites.is_empty()).then(|| self.run_survey()).transpose()?;
        let (baseline, fused) = (&self.baseline, &self.baseline.fused);
        let (split, again) =
            runs.as_ref().map_or((fused, None), |(own, again)| (own, again.as_ref()));
        let mut paths = self.runner.invocation.outputs.iter().zip(1..);
        let is_absent =
            |n: usize| [fused, split].iter().all(|run| run.outputs[n] == Content::Absent);
        if let Some((path, _)) = paths.find(|&(_, n)| is_absent(n) && fused.abort.is_none()) {
            return Err(CompareError::OutputNotWritten {
                path: path.clone(),
                ending: fused.ending,
            });
        }

        let (counted, memory) = (baseline.in_output(split), baseline.in_memory(split, again)?);
        let is_chance = baseline.ends_erratically || self.is_device_alike(split);
        let by_ending = baseline.by_ending(split).filter(|_| !is_chance);
        let abort = by_ending.as_ref().and_then(|own| own.abort.clone());
        let output = and(by_ending.clone(), counted.effect());
        let status = by_ending.and_then(|own| own.effect).filter(|_| fused.ending != split.ending);
        let (spots, names) = (counted.spots(), self.runner.names());
        let mut found = ProgramComparison {
            verdict: Verdict::Different,
            device: if self.is_emulated() { "cpu" } else { "gpu" }.into(),
            launches: fused.launches,
            split_launches: split.launches,
            output_differs: output.is_some(),
            first_difference: memory.first.map(|first| self.first_difference(first)),
            output,
            memory: memory.exceeded,
            differences: counted.gravest(
                DIFFERENCES_SHOWN,
                &names,
                [&fused.outputs, &split.outputs],
            ),
            growth: memory.growth.clone(),
            fused_ending: fused.ending,
            split_ending: split.ending,
            abort: abort.clone(),
            noisy: baseline.noise.len(),
            sites: self.sites.clone(),
            ran: self.is_emulated().then(|| self.candidates.iter().map(|own| own.ran).collect()),
            truth: None,
            fused_seconds: fused.time.as_secs_f64(),
            split_seconds: split.time.as_secs_f64(),
            notes: Vec::new(),
        };
        self.baseline.spots = spots;
        found.verdict = self.verdict(output.or(memory.exceeded).is_some(), None, &memory)?;
        let effect = match self.judged {
            Some(Judged::Status) => status,
            Some(Judged::Memory) if abort.is_none() => memory.exceeded,
            _ => output,
        };
        let verdict = match (&found.verdict, self.judged) {
            (own @ Verdict::Inconclusive(_), _) | (own, None) => own.clone(),
            (_, judged) => self.verdict(effect.is_some(), judged, &memory)?,
        };
        self.differed = verdict == Verdict::Different;
        self.remark_on(&found)?;

        // A kernel that is not launched from the first difference on gave the same bits split.
        let since = memory.first.filter(|_| self.is_deterministic()).map_or(0, |own| own.launch);
        let is_suspect = |own: &Candidate| own.ran && own.last_launch >= since;
        let ran = (self.is_emulated() && self.baseline.fused.abort.is_none())
            .then(|| self.candidates.iter().map(is_suspect).collect());
        self.comparison = Some(found);
        Ok(Survey { verdict, finding: Finding { effect, abort }, ran })
    }

    fn vary(&mut self, sites: &[usize]) -> Result<Option<Finding>> {
        let measures = self.judged == Some(Judged::Memory);
        let run = |this: &mut Self, pace| {
            let chosen = Vec::from_iter(sites.iter().map(|&site| &this.candidates[site]));
            let is_audited = measures || this.is_emulated();
            let mut books = if is_audited { this.baseline.books(measures)? } else { Books::None };
            if let Books::Auditing(audit) = &mut books {
                audit.replays = this.is_emulated() && !this.baseline.has_jitter();
            }
            this.runner.run(Variant::Only(&chosen), sites.len(), books, pace)
        };
        let results = run(self, Pace::Full)?;
        let finding = self.finding(&results)?;
        let is_expected = |this: &Self| {
            let ended_alike =
                this.comparison.as_ref().map(|own| own.split_ending) == Some(results.ending);
            ended_alike && results.ending != this.baseline.fused.ending
                || !this.baseline.in_output(&results).spots().is_disjoint(&this.baseline.spots)
        };
        if finding.is_none() || self.judged != Some(Judged::Output) || is_expected(self) {
            return Ok(finding);
        }
        // What splitting all sites did not change may be noise that has only now come up, as a date does.
        self.baseline.control(&mut self.runner, Pace::Slowed)?;
        if self.finding(&results)?.is_none() {
            return Ok(None);
        }
        let again = run(self, Pace::Slowed)?;
        let [first, second] = [&results, &again].map(|run| self.baseline.differences(run));
        self.baseline.noise.learn_between(&first, &second);
        Ok(self.finding(&results)?.and(self.finding(&again)?))
    }
}
