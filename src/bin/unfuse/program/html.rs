//! A comparison of a whole program as a page.

use std::ffi::OsString;

use maud::html;
use unfuse::programs::ProgramComparison;

use super::text;
use crate::cli::compare::doubt::{self, Tried};
use crate::cli::compare::html::{frame, sites, table};
use crate::cli::compare::plot::{Point, growth_chart};
use crate::cli::compare::truth;
use crate::cli::compare::wording::number;
use crate::cli::source::Sources;

pub fn page(comparison: &ProgramComparison, command: &[OsString], sources: &Sources) -> String {
    let command = command.join(" ".as_ref()).display().to_string();
    let points = comparison.growth.iter().map(|own| Point {
        launch: own.launch,
        error: own.error,
        meaning: format!(
            "launch {}: {:.1e}, in {} elements",
            own.launch,
            own.error,
            number(own.elements as usize)
        ),
    });
    let rows = comparison
        .differences
        .iter()
        .map(|own| vec![text::place(own), text::change(own), own.fused.clone(), own.split.clone()]);
    let body = html! {
        p.faint { (text::heading(comparison)) }
        @if let Some(doubt) = doubt::of(&comparison.verdict) {
            p.verdict { "Inconclusive: " (doubt) "." }
            p { (doubt::advice(doubt, Tried::Program)) }
        } @else {
            @for finding in text::findings(comparison) { p.finding { (finding) } }
            p.verdict { (text::output(comparison)) }
            p.verdict { (text::memory(comparison)) }
        }
        @for note in &comparison.notes { p.note { "Note: " (note) } }
        (truth::html::section(comparison.truth.as_ref(), sources))
        @if let Some(growth) = text::growth(comparison) {
            h2 { "From launch to launch" }
            p { (growth) }
            (growth_chart("The largest relative difference in what a launch wrote", comparison.launches, &Vec::from_iter(points)))
        }
        @if !comparison.differences.is_empty() {
            h2 { "The gravest differences in the output" }
            (table(&["where", "change", "fused", "split"], usize::MAX, rows))
        }
        (sites(&comparison.sites))
    };
    frame(&command, body)
}
