//! `compare` and `bisect`, on one kernel.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use pyo3::prelude::*;
use serde_json::to_string as json;

use super::arrays::Arrays;
use super::files::Source;
use super::{errors, waiting};
use crate::cancel;
use crate::cli::advice;
use crate::cli::bisect::{self as bisecting, By};
use crate::cli::compare::doubt::Tried;
use crate::cli::compare::{Tolerance, html, text, truth};
use crate::cli::device_args::DeviceArgs;
use crate::cli::launch_args::LaunchArgs;
use crate::cli::source::Sources;
use crate::cli::split::SplitFlags;
use crate::compare::{Comparison, Options, Remark};
use crate::launch::{Argument, Element, Launch};

#[derive(clap::Args)]
struct Flags {
    #[arg(long, value_enum, default_value_t = By::Line)]
    by: By,
    #[arg(long)]
    limit: Option<NonZeroUsize>,
    #[arg(long)]
    truth: bool,
    #[command(flatten)]
    split: SplitFlags,
    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

struct Plan {
    options: Options,
    launch: Launch,
    /// Remarks on how the launch was read.
    doubts: Vec<String>,
    device: DeviceArgs,
}

impl Flags {
    fn plan(mut self, arrays: &Arrays) -> anyhow::Result<Plan> {
        let (split, by, max_sets) = (self.split.into(), self.by.into(), self.limit.map(Into::into));
        let mut options = Options { split, by, max_sets, ..Options::default() };
        (options.truth, options.true_values) = (self.truth, self.truth);
        self.device.needs_emulator = self.truth;
        self.tolerance.apply(&mut options);
        let (mut launch, doubts) = self.launch.launch(&options.split.selection.kernels)?;
        arrays.fill(&mut launch)?;
        for given in &arrays.references {
            let known = given.buffer().with_context(|| format!("reference {}", given.position))?;
            options.references.push((given.position, known));
        }
        Ok(Plan { options, launch, doubts, device: self.device })
    }
}

/// A comparison with its arrays, in each form that the command has for it.
#[pyclass(frozen, module = "unfuse._native")]
pub struct Experiment {
    comparison: Comparison,
    input: PathBuf,
}

/// The type, the shape and the bytes.
type Array<'a> = (String, Vec<usize>, &'a [u8]);

#[pymethods]
impl Experiment {
    fn json(&self) -> String {
        json(&self.comparison).expect("its keys are text")
    }

    fn text(&self) -> String {
        let write = |out: &mut dyn Write| {
            text::write(out, &self.comparison)?;
            truth::write(
                out,
                self.comparison.truth.as_ref(),
                &Sources::beside(&self.input, Vec::new()),
            )
        };
        as_text(write, &self.comparison.notes)
    }

    fn html(&self) -> String {
        html::page(&self.comparison, &self.input, &Sources::beside(&self.input, Vec::new()))
    }

    /// The true content of each array, by its position.
    fn true_values(&self) -> Vec<(usize, Array<'_>)> {
        let values = self.comparison.truth.iter().flat_map(|truth| &truth.values);
        let arrays = self.comparison.launch.buffers().zip(values).map(|((at, like), values)| {
            (at, (Element::F64.to_string(), like.shape().to_vec(), bytemuck::cast_slice(values)))
        });
        arrays.collect()
    }

    /// Each argument after that variant's run, and then each allocation. None if it did not finish.
    fn arrays(&self, is_split: bool) -> Option<Vec<Array<'_>>> {
        let Comparison { launch, fused, split, .. } = &self.comparison;
        let (run, has_finished) = match is_split {
            true => (split, self.comparison.split_finished()),
            false => (fused, self.comparison.fused_finished()),
        };
        let mut after = launch.buffers().zip(&run.buffers).map(|((_, before), after)| {
            (before.element().to_string(), before.shape().to_vec(), &after.bytes[..])
        });
        let args = launch.args.iter().map(|argument| match argument {
            Argument::Buffer(_) => after.next(),
            Argument::Value(value) => Some(match value.element() {
                Some(element) => (element.to_string(), Vec::new(), &**value),
                None => (Element::U8.to_string(), vec![value.len()], &**value),
            }),
        });
        let args: Vec<_> = args.collect::<Option<_>>().filter(|_| has_finished)?;
        Some(args.into_iter().chain(after).collect())
    }

    fn save(&self, py: Python, folder: PathBuf) -> PyResult<()> {
        let saved = py.detach(|| self.comparison.save(folder));
        saved.map_err(|error| errors::raise(py, crate::Error::from(error).into()))
    }
}

/// As the command prints it to a file.
fn as_text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>, notes: &[Remark]) -> String {
    let mut out = anstream::StripStream::new(Vec::new());
    write(&mut out).expect("memory takes it all");
    let mut text = String::from_utf8_lossy(&out.into_inner()).into_owned();
    text.extend(notes.iter().map(|note| format!("note: {}\n", crate::printable(note))));
    text
}

#[pyfunction]
pub fn compare(
    py: Python,
    source: Source,
    flags: Vec<String>,
    arrays: Arrays,
) -> PyResult<Experiment> {
    waiting::run(py, flags, move |flags: Flags| {
        let (Plan { options, launch, doubts, device }, input) =
            (flags.plan(&arrays)?, source.open()?);
        let (mut comparison, circumstances) =
            device.with_devices(doubts, |devices, progress| {
                crate::compare::compare(&input, &launch, devices, &options, |run| {
                    cancel::check();
                    progress(run);
                })
            })?;
        comparison.notes.extend(circumstances.into_notes(&comparison.device));
        advice::reword_comparison(&mut comparison);
        Ok(Experiment { comparison, input: source.name().into() })
    })
}

/// Gives the report, its text, and the comparison with all sites split.
#[pyfunction]
pub fn bisect(
    py: Python,
    source: Source,
    flags: Vec<String>,
    arrays: Arrays,
) -> PyResult<(String, String, Experiment)> {
    waiting::run(py, flags, move |flags: Flags| {
        let change = flags.tolerance.exceeding("the result");
        let (Plan { options, launch, doubts, device }, input) =
            (flags.plan(&arrays)?, source.open()?);
        let (mut bisection, circumstances) = device.with_devices(doubts, |devices, progress| {
            crate::compare::bisect(&input, &launch, devices, &options, |run| {
                cancel::check();
                progress(run);
            })
        })?;
        let device = bisection.comparison.as_ref().map_or("", |own| &own.device);
        bisection.notes.extend(circumstances.into_notes(device));
        advice::reword_bisection(&mut bisection);

        let sources = Sources::beside(source.name(), Vec::new());
        let write = |out: &mut dyn Write| {
            bisecting::text::write(out, &bisection, (Tried::Launch, &change), &sources)
        };
        let (report, text) = (json(&bisection)?, as_text(write, &bisection.notes));
        let comparison = bisection.comparison.expect("a launch is compared first");
        Ok((report, text, Experiment { comparison, input: source.name().into() }))
    })
}
