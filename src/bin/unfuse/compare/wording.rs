//! The sentences and tables that the terminal and the page share.

use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::HumanCount;
use unfuse::compare::{Accuracy, Bin, BufferDiff, Change, Comparison, Errors, Nearer, UNBOUNDED};

use crate::cli::ui;

pub const WORST_HEADER: [&str; 7] = ["index", "change", "fused", "bits", "split", "bits", "ULP"];
pub const REFERENCE_HEADER: [&str; 5] =
    ["variant", "nearer in", "wrong NaN or inf", "max error", "RMS error"];

pub fn number(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

pub fn ulps(distance: u64) -> String {
    match distance {
        UNBOUNDED => "unbounded".to_owned(),
        ..1_000_000 => HumanCount(distance).to_string(),
        _ => format!("{:.1e}", distance as f64),
    }
}

/// `Split 3 FFMA into FMUL + FADD`.
pub fn what_was_split(comparison: &Comparison) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for site in &comparison.sites {
        *counts.entry(&site.op).or_default() += 1;
    }
    let parts = counts.iter().map(|(op, &count)| {
        let (multiply, add) = (op.replace("FMA", "MUL"), op.replace("FMA", "ADD"));
        format!("{} {op} into {multiply} + {add}", number(count))
    });
    match parts.collect::<Vec<_>>().join(" and ") {
        nothing if nothing.is_empty() => "Split nothing".to_owned(),
        parts => format!("Split {parts}"),
    }
}

pub fn is_emulated(comparison: &Comparison) -> bool {
    comparison.device == "cpu"
}

pub fn times(comparison: &Comparison) -> String {
    if comparison.abort.is_some() {
        return if is_emulated(comparison) { "Emulated on the CPU." } else { "Ran on the GPU." }
            .into();
    }
    let [fused, split] = [comparison.fused_seconds, comparison.split_seconds];
    let both = format!(
        "{:.2?} fused, {:.2?} split",
        Duration::from_secs_f64(fused),
        Duration::from_secs_f64(split)
    );
    if is_emulated(comparison) {
        format!("Emulated on the CPU: {both}.")
    } else {
        format!("Ran on the GPU: {both} ({:.2} times as long).", split / fused)
    }
}

pub fn outcome(comparison: &Comparison) -> String {
    match (comparison.fused_finished(), comparison.split_finished()) {
        (true, true) => differences(&by_gravity(comparison)),
        (true, false) => "Only the fused code finishes.".into(),
        (false, _) => "Only the split code finishes.".into(),
    }
}

/// `12 of 64 elements differ, by up to 3 ULP.`
fn differences(buffers: &[&BufferDiff]) -> String {
    let written = || buffers.iter().filter(|buffer| buffer.written);
    let elements = ui::count(written().map(|buffer| buffer.elements).sum(), "element");
    let differing: usize = written().map(|buffer| buffer.differing).sum();
    let verb = if differing == 1 { "differs" } else { "differ" };
    let largest = written().map(|buffer| buffer.max_ulp_away_from_zero).max().unwrap_or(0);
    let is_bounded = written().all(|buffer| buffer.max_ulp != UNBOUNDED);
    let mut sizes = match largest {
        0 => String::new(),
        _ if is_bounded => format!(", by up to {} ULP", ulps(largest)),
        _ => format!(", the finite ones by up to {} ULP", ulps(largest)),
    };
    let near_zero: usize = written().flat_map(|buffer| buffer.near_zero.changes.values()).sum();
    if near_zero > 0 {
        let error = written().map(|buffer| buffer.near_zero.max_abs_error).fold(0.0, f64::max);
        sizes += &format!("; {} near zero by at most {error:.1e}", number(near_zero));
    }
    match differing {
        0 if written().any(|buffer| buffer.within_noise > 0) => {
            "No element differs by more than the original does from run to run.".to_owned()
        }
        0 => "No element differs: both give the same bits.".to_owned(),
        _ => format!("{} of {elements} {verb}{sizes}.", number(differing)),
    }
}

/// The changes that are more than a matter of size, gravest first. Those near zero are not.
pub fn findings(comparison: &Comparison) -> Vec<String> {
    if let Some((effect, abort)) = comparison.exceeded.zip(comparison.abort.as_ref()) {
        return vec![format!("It {}: {}", effect.gravest, abort.message)];
    }
    let mut found = BTreeMap::<Change, Vec<String>>::new();
    for buffer in by_gravity(comparison) {
        for (&change, &all) in buffer.changes.iter().filter(|(change, _)| change.is_grave()) {
            let count = all - buffer.near_zero.changes.get(&change).unwrap_or(&0);
            if count > 0 {
                let place = format!("{} of {}", ui::count(count, "element"), name(buffer));
                found.entry(change).or_default().push(place);
            }
        }
    }
    found.iter().map(|(change, places)| format!("{change}: {}", places.join(", "))).collect()
}

/// The buffers and variables: the gravest change first, and those that were not written last.
pub fn by_gravity(comparison: &Comparison) -> Vec<&BufferDiff> {
    let mut buffers: Vec<_> = comparison.buffers.iter().chain(&comparison.variables).collect();
    let gravity = |buffer: &BufferDiff| buffer.gravity().unwrap_or(-1.0);
    buffers.sort_by(|a, b| b.written.cmp(&a.written).then(gravity(b).total_cmp(&gravity(a))));
    buffers
}

fn name(buffer: &BufferDiff) -> String {
    buffer.name().map_or(format!("arg {}", buffer.arg), ui::plain)
}

/// `arg 1, f32[64]`.
pub fn title(buffer: &BufferDiff) -> String {
    format!("{}, {}{:?}", name(buffer), buffer.element, buffer.shape)
}

pub fn state(buffer: &BufferDiff) -> String {
    if buffer.written { differences(&[buffer]) } else { "Neither variant changed it.".to_owned() }
}

pub fn errors(buffer: &BufferDiff) -> Option<String> {
    let (absolute, relative) = (buffer.max_abs_error, buffer.max_rel_error);
    (absolute > 0.0)
        .then(|| format!("Largest error: {absolute:.2e} absolute, {relative:.2e} relative."))
}

pub fn bin_label(bin: &Bin) -> String {
    let bound = |ulp: u64| if ulp < 1000 { ulp.to_string() } else { format!("2^{}", ulp.ilog2()) };
    match (bin.min_ulp, bin.max_ulp) {
        (UNBOUNDED, _) => "NaN or inf".to_owned(),
        (min, max) if max == UNBOUNDED - 1 => format!("over {}", bound(min)),
        (min, max) if min == max => bound(min),
        (min, max) => format!("{}-{}", bound(min), bound(max)),
    }
}

pub fn worst_rows(buffer: &BufferDiff) -> impl Iterator<Item = Vec<String>> {
    buffer.worst.iter().map(|pair| {
        vec![
            coordinates(pair.index, &buffer.shape),
            pair.change.to_string(),
            pair.fused.clone(),
            pair.fused_bits.clone(),
            pair.split.clone(),
            pair.split_bits.clone(),
            ulps(pair.ulp),
        ]
    })
}

fn coordinates(mut index: usize, shape: &[usize]) -> String {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, length) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, index) = (index % length, index / length);
    }
    format!("{coordinates:?}")
}

pub fn nearer(accuracy: &Accuracy) -> &'static str {
    match accuracy.nearer {
        Nearer::Fused => "Fused is nearer to the reference.",
        Nearer::Split => "Split is nearer to the reference.",
        Nearer::Neither => "Both are equally near to the reference.",
    }
}

pub fn reference_rows(accuracy: &Accuracy) -> [Vec<String>; 2] {
    let row = |name: &str, errors: &Errors| {
        vec![
            name.to_owned(),
            number(errors.nearer_elements),
            number(errors.non_finite),
            format!("{:.2e}", errors.max_abs_error),
            format!("{:.2e}", errors.rms_error),
        ]
    };
    [row("fused", &accuracy.fused), row("split", &accuracy.split)]
}
