//! A comparison in the terminal.

use std::io::{self, Write};

use unfuse::compare::{BufferDiff, Comparison};

use super::wording;
use crate::ui::{self, BAD, FAINT, STRONG};

const WORST_SHOWN: usize = 8;
const BAR_WIDTH: usize = 40;

pub fn write_summary(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    let Comparison { arch, launch, .. } = comparison;
    let kernel = ui::plain(unfuse::demangle(&comparison.kernel));
    writeln!(out, "Kernel {kernel} ({arch}), grid {}, block {}.", launch.grid, launch.block)?;
    writeln!(
        out,
        "{}. {FAINT}{}{FAINT:#}\n",
        wording::what_was_split(comparison),
        wording::times(comparison)
    )?;
    for finding in wording::findings(comparison) {
        writeln!(out, "{BAD}{finding}{BAD:#}")?;
    }
    writeln!(out, "{STRONG}{}{STRONG:#}", wording::verdict(&comparison.buffers))
}

pub fn write_buffers(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for (_, buffer) in wording::by_gravity(comparison) {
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
        if let Some(accuracy) = &buffer.reference {
            writeln!(out, "\n  {STRONG}{}{STRONG:#}", wording::nearer(accuracy))?;
            let rows = wording::reference_rows(accuracy);
            write_indented(out, &ui::table(&wording::REFERENCE_HEADER, 1, rows))?;
        }
    }
    Ok(())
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
