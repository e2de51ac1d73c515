//! A comparison in the terminal.

use std::io::{self, Write};

use unfuse::compare::{BufferDiff, Comparison};

use super::doubt::{self, Tried};
use super::wording;
use crate::cli::ui::{self, BAD, FAINT, STRONG};

const WORST_SHOWN: usize = 8;
const BAR_WIDTH: usize = 40;

pub fn write(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    write_heading(out, comparison)?;
    if let Some(doubt) = doubt::of(&comparison.verdict) {
        doubt::write(out, doubt, Tried::Launch)?;
        return write_references(out, comparison);
    }
    write_findings(out, comparison)?;
    write_buffers(out, comparison)
}

pub fn write_heading(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let Comparison { arch, launch, .. } = comparison;
    let kernel = ui::plain(unfuse::demangle(&comparison.kernel));
    writeln!(out, "Kernel {kernel} ({arch}), grid {}, block {}.", launch.grid, launch.block)?;
    writeln!(
        out,
        "{}. {FAINT}{}{FAINT:#}\n",
        wording::what_was_split(comparison),
        wording::times(comparison)
    )
}

pub fn write_findings(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for finding in wording::findings(comparison) {
        writeln!(out, "{BAD}{}{BAD:#}", ui::plain(finding))?;
    }
    writeln!(out, "{STRONG}{}{STRONG:#}", wording::outcome(comparison))
}

fn write_buffers(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for buffer in wording::by_gravity(comparison) {
        writeln!(
            out,
            "\n{STRONG}{}{STRONG:#}: {}",
            wording::title(buffer),
            wording::state(buffer)
        )?;
        if let Some(errors) = wording::errors(buffer) {
            writeln!(out, "  {errors}")?;
        }
        if buffer.differing > 0 {
            write_histogram(out, buffer)?;
            write_worst(out, buffer, WORST_SHOWN)?;
        }
        write_reference(out, buffer)?;
    }
    Ok(())
}

/// The distance from a known answer is worth knowing whatever the verdict.
fn write_references(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for buffer in comparison.buffers.iter().filter(|buffer| buffer.reference.is_some()) {
        write!(out, "\n{}:", wording::title(buffer))?;
        write_reference(out, buffer)?;
    }
    Ok(())
}

fn write_reference(out: &mut dyn Write, buffer: &BufferDiff) -> io::Result<()> {
    let Some(accuracy) = &buffer.reference else { return Ok(()) };
    writeln!(out, "\n  {STRONG}{}{STRONG:#}", wording::nearer(accuracy))?;
    let rows = wording::reference_rows(accuracy);
    write_indented(out, &ui::table(&wording::REFERENCE_HEADER, 1, rows))
}

pub fn write_worst(out: &mut dyn Write, buffer: &BufferDiff, rows: usize) -> io::Result<()> {
    writeln!(out)?;
    write_indented(
        out,
        &ui::table(&wording::WORST_HEADER, 2, wording::worst_rows(buffer).take(rows)),
    )
}

fn write_histogram(out: &mut dyn Write, buffer: &BufferDiff) -> io::Result<()> {
    let tallest = buffer.histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
    writeln!(out, "\n  {:<11}{:>12}", "ULP", "elements")?;
    for bin in &buffer.histogram {
        let bar = "#".repeat((bin.count * BAR_WIDTH).div_ceil(tallest));
        writeln!(
            out,
            "  {:<11}{:>12}  {bar}",
            wording::bin_label(bin),
            wording::number(bin.count)
        )?;
    }
    Ok(())
}

fn write_indented(out: &mut dyn Write, text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "  {line}"))
}
