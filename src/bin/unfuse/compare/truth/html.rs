//! The same on a page, with the source.

use std::collections::BTreeMap;

use maud::{Markup, html};
use unfuse::compare::{Correctness, Loss, Truth};

use super::{HEADER, divergence, error_terms, losses, rows, verdict};
use crate::cli::compare::html::table;
use crate::cli::compare::plot::{Bar, bar_chart};
use crate::cli::source::Sources;

/// So many lines are shown on either side of one that loses bits.
const CONTEXT: u32 = 12;

pub fn section(truth: Option<&Truth>, sources: &Sources) -> Markup {
    let Some(truth) = truth else { return html! {} };
    let bins = truth.fused.histogram.len().max(truth.split.histogram.len());
    let loss_rows = losses(truth).map(|own| {
        let [fused, split] =
            [own.fused_bits_lost, own.split_bits_lost].map(|bits| format!("{bits:.1}"));
        let case = format!("{}: {}", own.variant, own.explanation);
        vec![
            own.location.to_string(),
            fused,
            split,
            own.values.to_string(),
            own.cause.to_string(),
            case,
        ]
    });
    let forks = truth.divergences.iter().map(|own| {
        vec![
            own.location.to_string(),
            divergence(own),
            format!("{}: {}", own.variant, own.explanation),
        ]
    });
    let mut files = BTreeMap::<&str, BTreeMap<u32, &Loss>>::new();
    for own in &truth.lines {
        if let Some((file, line)) = own.location.file.as_ref().zip(own.location.line) {
            files.entry(file).or_default().insert(line, own);
        }
    }
    html! {
        h2 { "Which is right" }
        p.verdict { (verdict(truth)) }
        (table(&HEADER, 1, rows(truth)))
        @if let Some(sentence) = error_terms(truth) { p.faint { (sentence) } }
        @if bins > 0 {
            div.plots {
                (bar_chart("Correct bits, fused", "correct bits", &histogram(&truth.fused, bins)))
                (bar_chart("Correct bits, split", "correct bits", &histogram(&truth.split, bins)))
            }
        }
        @if losses(truth).next().is_some() {
            h3 { "Where bits are lost" }
            (table(&["line", "bits lost fused", "split", "values", "cause", "worst case"], usize::MAX, loss_rows))
        }
        @if !truth.divergences.is_empty() {
            h3 { "Where the true values would have decided otherwise" }
            (table(&["line", "how often", "first case"], usize::MAX, forks))
        }
        @for (file, lines) in &files { (listing(file, lines, sources)) }
    }
}

fn histogram(variant: &Correctness, bins: usize) -> Vec<Bar> {
    let bar = |bits: usize| Bar {
        label: bits.to_string(),
        meaning: format!("{bits} correct bits"),
        count: variant.histogram.get(bits).map_or(0, |&count| count as usize),
        is_grave: 2 * bits < bins,
    };
    (0..bins).map(bar).collect()
}

fn listing(file: &str, losses: &BTreeMap<u32, &Loss>, sources: &Sources) -> Markup {
    let is_near = |line: u32| {
        losses.range(line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT)).next().is_some()
    };
    let Some(lines) = sources.lines(file) else {
        return html! { p.note { "The source of " code { (file) } " was not found; " code { "--source" } " names a folder to look in." } };
    };
    let bits = |own: f64| if own > 0.0 { format!("{own:.1}") } else { String::new() };
    html! {
        h3 { code { (file) } }
        div.scroll { table.source {
            tr { th.number { "bits lost fused" } th.number { "split" } th.number { "line" } th {} th {} }
            @for (line, text) in (1..).zip(lines).filter(|(line, _)| is_near(*line)) {
                @let loss = losses.get(&line);
                tr.loses[loss.is_some()].resumes[line > 1 && !is_near(line - 1)] title=[loss.map(|own| &own.explanation)] {
                    td.number { (bits(loss.map_or(0.0, |own| own.fused_bits_lost))) }
                    td.number { (bits(loss.map_or(0.0, |own| own.split_bits_lost))) }
                    td.number.faint { (line) }
                    td { (text) }
                    td { @if let Some(loss) = loss { (loss.cause) } }
                }
            }
        } }
    }
}
