//! The shadowed runs of one kernel, and what the emulator must be told for any such run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Truth;
use crate::cubin::{Code, Cubin};
use crate::device::Device;
use crate::emu::Emulator;
use crate::emu::shadow::{Kind, Label, Outline, Record, Shadowing};
use crate::experiment::error::{CompareError, Result};
use crate::experiment::{Options, Remark};
use crate::isa::{Offset, Target};
use crate::launch::{Element, Launch, Outcome};
use crate::math::Recogniser;
use crate::select::{Headers, SourceLine};

/// Those that can do what the options ask.
pub fn devices_for<'a>(
    options: &Options,
    devices: &[&'a dyn Device],
) -> Result<Vec<&'a dyn Device>> {
    let able =
        devices.iter().copied().filter(|&own| !options.truth || Emulator::behind(own).is_some());
    let able = Vec::from_iter(able);
    if options.truth && able.is_empty() { Err(CompareError::TruthNeedsEmulator) } else { Ok(able) }
}

pub fn shadowing(keeps_buffers: bool) -> Arc<Shadowing> {
    Shadowing::new(outline, keeps_buffers)
}

fn outline(cubin: &Cubin, code: &Code) -> Outline {
    let target = Target::of(cubin.arch()).expect("the emulator has loaded it");
    let anatomy = Recogniser::new(cubin, target).anatomy(code);
    let labels = anatomy.steps.into_iter().map(|(at, name, is_last)| (at, Label { name, is_last }));
    let (table, mut headers) = (cubin.line_table().unwrap_or_default(), Headers::default());
    let mut files = FxHashMap::<&str, Arc<str>>::default();
    let lines = (0..code.words().len()).map(|index| {
        let chain = || table.locate(code.id, Offset::of(index));
        let at = chain().find(|at| !headers.contains(at.file)).or_else(|| chain().next())?;
        let file = files.entry(at.file).or_insert_with(|| SourceLine::new(at.file, 0).file.into());
        Some((file.clone(), at.line))
    });
    Outline { lines: lines.collect(), labels: labels.collect(), routines: anatomy.routines }
}

/// `split` is `None` where no site is selected.
pub fn of_kernel(
    launch: &Launch,
    device: &dyn Device,
    (fused, split): (&[u8], Option<&[u8]>),
    keeps_values: bool,
) -> Result<(Truth, Vec<Remark>)> {
    let emulator = Emulator::behind(device).ok_or(CompareError::TruthNeedsEmulator)?;
    let shadowing = shadowing(keeps_values);
    let run = |cubin: &[u8]| -> Result<(Record, Option<Outcome>)> {
        let outcome = launch.run(&emulator.shadowed(shadowing.clone()), cubin)?;
        Ok((shadowing.finish(), keeps_values.then_some(outcome)))
    };
    let (mut fused, split) = (run(fused)?, split.map(run).transpose()?);
    let (mut truth, remarks) = Truth::new([&fused.0, &split.as_ref().unwrap_or(&fused).0]);
    // Shadows follow the real run, so the truer are those of the run that went astray less.
    if truth.split.divergences < truth.fused.divergences {
        fused = split.unwrap_or(fused);
    }
    if let (record, Some(outcome)) = fused {
        let buffers = launch.buffers().zip(outcome.buffers).zip(record.buffers);
        let values = buffers.map(|(((_, like), real), shadows)| match like.element() {
            Element::F16 => shadows.values(Kind::Half, &real.bytes),
            Element::Bf16 => shadows.values(Kind::Bfloat, &real.bytes),
            Element::F32 => shadows.values(Kind::Float, &real.bytes),
            Element::F64 => shadows.values(Kind::Double, &real.bytes),
            other => (0..like.count()).map(|n| other.read(&real.bytes, n).to_f64()).collect(),
        });
        truth.values = values.collect();
    }
    Ok((truth, remarks))
}
