//! What `--truth` adds to a report.

pub mod html;

use std::io::{self, Write};

use indicatif::HumanCount;
use unfuse::compare::{Correctness, Divergence, Ground, Location, Loss, LossCause, Nearer, Truth};

use crate::cli::source::Sources;
use crate::cli::ui::{self, FAINT, STRONG, WARNING};

const LINES_SHOWN: usize = 8;
const HEADER: [&str; 6] =
    ["", "values", "median correct bits", "worst", "mean bits lost", "wrong in kind"];

fn verdict(truth: &Truth) -> String {
    let (name, own, other) = match truth.nearer {
        Nearer::Fused => ("Fused", &truth.fused, &truth.split),
        Nearer::Split => ("Split", &truth.split, &truth.fused),
        Nearer::Neither if truth.fused.values + truth.split.values == 0 => {
            return "No floating-point value that was computed is written, so neither is nearer to the truth.".into();
        }
        Nearer::Neither => return "Neither is clearly nearer to the truth.".into(),
    };
    let lost = |own: &Correctness| bits(own.mean_bits_lost);
    let ground = match truth.ground {
        Some(Ground::FewerWrongInKind) => format!(
            "{} of its values are wrong in kind, against {}",
            HumanCount(own.wrong_in_kind.total()),
            HumanCount(other.wrong_in_kind.total())
        ),
        _ => format!(
            "it loses {} bits on average, against {}, and 8 or more in {}, against {}",
            lost(own),
            lost(other),
            ui::count(own.grossly_wrong as usize, "value"),
            HumanCount(other.grossly_wrong)
        ),
    };
    format!("{name} is nearer to the truth: {ground}.")
}

fn bits(bits: Option<f64>) -> String {
    bits.map_or("-".into(), |own| format!("{own:.1}"))
}

fn rows(truth: &Truth) -> [Vec<String>; 2] {
    [("fused", &truth.fused), ("split", &truth.split)].map(|(name, own)| {
        let flaws = own.wrong_in_kind;
        let flaws = [
            (flaws.nan, "NaN"),
            (flaws.infinity, "infinity"),
            (flaws.sign, "sign"),
            (flaws.zero, "zero against non-zero"),
        ];
        let flaws = flaws
            .into_iter()
            .filter(|own| own.0 > 0)
            .map(|(count, name)| format!("{} {name}", HumanCount(count)));
        let flaws = Some(Vec::from_iter(flaws).join(", ")).filter(|own| !own.is_empty());
        let [median, worst, lost] =
            [own.correct_bits, own.worst_correct_bits, own.mean_bits_lost].map(bits);
        vec![
            name.into(),
            HumanCount(own.values).to_string(),
            median,
            worst,
            lost,
            flaws.unwrap_or("none".into()),
        ]
    })
}

fn error_terms(truth: &Truth) -> Option<String> {
    let count = truth.fused.error_terms.max(truth.split.error_terms) as usize;
    (count > 0).then(|| {
        format!(
            "Not counted: {} that compensated arithmetic wrote on purpose.",
            ui::count(count, "error term")
        )
    })
}

/// The lines that only decide otherwise are among the divergences.
fn losses(truth: &Truth) -> impl Iterator<Item = &Loss> {
    truth.lines.iter().filter(|own| !matches!(own.cause, LossCause::Branch | LossCause::Conversion))
}

fn loss(own: &Loss) -> String {
    format!(
        "{}, up to {:.0} bits fused and {:.0} split, in {}",
        own.cause,
        own.fused_bits_lost,
        own.split_bits_lost,
        ui::count(own.values as usize, "value")
    )
}

fn divergence(own: &Divergence) -> String {
    format!(
        "{}, {} fused and {} split",
        own.cause,
        ui::count(own.fused as usize, "time"),
        HumanCount(own.split)
    )
}

fn write_entry(
    out: &mut dyn Write,
    location: &Location,
    [summary, case]: [String; 2],
    sources: &Sources,
) -> io::Result<()> {
    writeln!(out, "\n  {WARNING}{}{WARNING:#}: {summary}", ui::brief(location))?;
    if let Some(text) =
        location.file.as_ref().zip(location.line).and_then(|(file, line)| sources.line(file, line))
    {
        writeln!(out, "      {FAINT}{}{FAINT:#}", ui::plain(text))?;
    }
    writeln!(out, "    {case}")
}

pub fn write(out: &mut dyn Write, truth: Option<&Truth>, sources: &Sources) -> io::Result<()> {
    let Some(truth) = truth else { return Ok(()) };
    writeln!(out, "\n{STRONG}{}{STRONG:#}\n", verdict(truth))?;
    ui::table(&HEADER, 1, rows(truth)).lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    error_terms(truth).iter().try_for_each(|own| writeln!(out, "  {own}"))?;
    let entries = |own: &Loss| {
        (own.location.clone(), [loss(own), format!("{}: {}", own.variant, own.explanation)])
    };
    let forks = |own: &Divergence| {
        (own.location.clone(), [divergence(own), format!("{}: {}", own.variant, own.explanation)])
    };
    for (title, entries) in [
        ("Where bits are lost:", Vec::from_iter(losses(truth).map(entries))),
        (
            "Where the true values would have decided otherwise:",
            truth.divergences.iter().map(forks).collect(),
        ),
    ] {
        let more = entries.len().saturating_sub(LINES_SHOWN);
        if !entries.is_empty() {
            writeln!(out, "\n{STRONG}{title}{STRONG:#}")?;
        }
        for (location, words) in entries.into_iter().take(LINES_SHOWN) {
            write_entry(out, &location, words, sources)?;
        }
        if more > 0 {
            writeln!(out, "\n  `--json` and `--html` have {more} more.")?;
        }
    }
    if truth.lines.is_empty() && truth.fused.values > 0 {
        writeln!(out, "\nNo line loses three bits or more of anything that is written.")?;
    }
    Ok(())
}
