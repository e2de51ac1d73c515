//! A comparison of a whole program: its sentences, and how the terminal shows them.

use std::io::{self, Write};

use indicatif::HumanCount;
use unfuse::compare::Change;
use unfuse::programs::{FirstDifference, OutputDifference, ProgramComparison};

use crate::cli::compare::wording;
use crate::cli::ui::{self, BAD, FAINT, STRONG};

pub fn launches(count: u64) -> String {
    format!("{} launch{}", HumanCount(count), if count == 1 { "" } else { "es" })
}

pub fn heading(comparison: &ProgramComparison) -> String {
    let ProgramComparison { fused_seconds: fused, split_seconds: split, .. } = comparison;
    let device = if comparison.device == "cpu" { "in the emulator" } else { "on the GPU" };
    let (launches, sites) =
        (launches(comparison.launches), ui::count(comparison.sites.len(), "site"));
    match comparison.sites.len() {
        0 => format!("{launches} {device}, with no site to split."),
        _ => format!(
            "{launches} {device}, with {sites} to split ({fused:.2} s fused, {split:.2} s split)."
        ),
    }
}

/// What is more than a matter of numbers.
pub fn findings(comparison: &ProgramComparison) -> Vec<String> {
    let ProgramComparison { fused_ending: fused, split_ending: split, .. } = comparison;
    let stop = comparison.output.zip(comparison.abort.as_ref());
    let stop = stop.map(|(effect, abort)| format!("It {}: {abort}", effect.gravest));
    let ending = (fused != split && comparison.output_differs)
        .then(|| format!("It {fused} when fused, and {split} when split."));
    let counts = [comparison.launches, comparison.split_launches];
    let more = (counts[0] != counts[1] && comparison.first_difference.is_some()).then(|| {
        format!(
            "It makes {} when fused, and {} when split.",
            launches(counts[0]),
            HumanCount(counts[1])
        )
    });
    [stop, ending, more].into_iter().flatten().collect()
}

pub fn output(comparison: &ProgramComparison) -> String {
    let noise = match comparison.noisy {
        0 => String::new(),
        count => format!(", apart from noise such as times in {}", ui::count(count, "place")),
    };
    match comparison.output.map(|effect| effect.elements) {
        None => format!("The output agrees{noise}."),
        Some(0) => "The two runs end differently.".into(),
        Some(count) => format!("The output differs in {}{noise}.", ui::count(count, "place")),
    }
}

pub fn memory(comparison: &ProgramComparison) -> String {
    let Some(FirstDifference { launch, demangled, buffer, element, elements, .. }) =
        &comparison.first_difference
    else {
        return match comparison.abort {
            Some(_) => "Until then, no launch writes other bits.".into(),
            None => "No launch writes other bits.".into(),
        };
    };
    let what = match (buffer, element.zip(*elements)) {
        (None, _) => "which only one of the runs makes".into(),
        (Some(buffer), None) => format!("in {buffer}"),
        (Some(buffer), Some((element, count))) => {
            format!("in {} of {buffer}, read as {element}", ui::count(count as usize, "element"))
        }
    };
    format!("The results part at launch {}, {}, {what}.", HumanCount(*launch), ui::brief(demangled))
}

pub fn growth(comparison: &ProgramComparison) -> Option<String> {
    let first = comparison.growth.first()?;
    let worst = comparison
        .growth
        .iter()
        .fold(first, |worst, own| if own.error > worst.error { own } else { worst });
    let size =
        |error: f64| if error < 1.0 { format!("{error:.1e}") } else { "100% or more".into() };
    let start = format!("In memory, the largest relative difference is {}", size(first.error));
    Some(match worst.error >= 2.0 * first.error && worst.launch != first.launch {
        true => format!(
            "{start} at first, and {} at launch {}.",
            size(worst.error),
            HumanCount(worst.launch)
        ),
        false => format!("In memory, the largest relative difference is {}.", size(worst.error)),
    })
}

pub fn place(difference: &OutputDifference) -> String {
    let OutputDifference { output, line, element, byte, .. } = difference;
    let places = [("line", line), ("element", element), ("byte", byte)];
    let place =
        places.into_iter().find_map(|(unit, at)| Some(format!("{output}, {unit} {}", (*at)?)));
    place.unwrap_or_else(|| output.clone())
}

pub fn change(difference: &OutputDifference) -> String {
    match (difference.change, difference.abs_error.filter(|&error| error > 0.0)) {
        (Change::Value, Some(error)) => format!("by {error:.1e}"),
        (Change::Integer, Some(error)) if error < 1e15 => {
            format!("by {}", wording::number(error as usize))
        }
        (change, _) => change.to_string(),
    }
}

/// With at most so many lines of the output.
pub fn write(out: &mut dyn Write, comparison: &ProgramComparison, shown: usize) -> io::Result<()> {
    for finding in findings(comparison) {
        writeln!(out, "{BAD}{}{BAD:#}", ui::plain(finding))?;
    }
    writeln!(out, "{STRONG}{}{STRONG:#}", output(comparison))?;
    for difference in comparison.differences.iter().take(shown) {
        let (place, change) = (ui::plain(place(difference)), change(difference));
        writeln!(out, "  {place} {FAINT}({change}){FAINT:#}")?;
        writeln!(
            out,
            "    {FAINT}fused{FAINT:#}  {}",
            ui::plain(difference.fused.replace('\t', " "))
        )?;
        writeln!(
            out,
            "    {FAINT}split{FAINT:#}  {}",
            ui::plain(difference.split.replace('\t', " "))
        )?;
    }
    writeln!(out, "{STRONG}{}{STRONG:#}", ui::plain(memory(comparison)))?;
    growth(comparison).iter().try_for_each(|growth| writeln!(out, "{growth}"))
}
