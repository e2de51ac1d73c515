//! A comparison as one page, with no scripts and nothing to fetch. `maud` escapes all text.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use unfuse::Site;
use unfuse::compare::{BufferDiff, Comparison, UNBOUNDED};
use unfuse::launch::{Argument, Outcome};

use super::doubt::{self, Tried};
use super::plot::{Bar, bar_chart};
use super::{truth, wording};
use crate::cli::source::Sources;
use crate::cli::ui;

/// Into how many stretches, at most, a buffer is cut to show where it differs.
const STRETCHES: usize = 128;

/// Where `--html` writes.
pub struct Destination {
    path: PathBuf,
    pub is_stdout: bool,
}

impl Destination {
    pub fn new(path: PathBuf) -> anyhow::Result<Self> {
        let path = ui::output_path(path.into());
        let destination = Self { is_stdout: ui::takes_stdout(&path)?, path };
        destination.check_replaceable().map(|()| destination)
    }

    /// Only a page may be replaced by one, which keeps every input of the run safe.
    fn check_replaceable(&self) -> anyhow::Result<()> {
        let mut start = Vec::new();
        if self.path.is_file() && !self.is_stdout {
            File::open(&self.path)?.take(DOCTYPE.0.len() as u64).read_to_end(&mut start)?;
        }
        ensure!(
            start.is_empty() || start.eq_ignore_ascii_case(DOCTYPE.0.as_bytes()),
            "`--html` would overwrite {}, which is no HTML page; name another file",
            self.path.display()
        );
        Ok(())
    }

    pub fn write(&self, page: &str) -> anyhow::Result<()> {
        // `--save` may just have written it.
        self.check_replaceable()?;
        unfuse::write_output(&self.path, page.as_bytes(), None)?.iter().for_each(ui::note);
        Ok(())
    }
}

pub fn page(comparison: &Comparison, input: &Path, sources: &Sources) -> String {
    let Comparison { arch, launch, notes, .. } = comparison;
    let kernel = unfuse::demangle(&comparison.kernel);
    let describe = |argument: &Argument| match argument {
        Argument::Buffer(buffer) => format!("{}{:?}", buffer.element(), buffer.shape()),
        Argument::Value(value) => value.to_string(),
        other => format!("{other:?}"),
    };
    let body = html! {
        p.faint { (wording::what_was_split(comparison)) ". " (wording::times(comparison)) }
        @if let Some(doubt) = doubt::of(&comparison.verdict) {
            p.verdict { "Inconclusive: " (doubt) "." }
            p { (doubt::advice(doubt, Tried::Launch)) }
            @for note in notes { p.note { "Note: " (note) } }
        } @else {
            @for finding in wording::findings(comparison) { p.finding { (finding) } }
            p.verdict { (wording::outcome(comparison)) }
            @for note in notes { p.note { "Note: " (note) } }
            @for buffer in wording::by_gravity(comparison) { (buffer_section(buffer, comparison)) }
        }
        (truth::html::section(comparison.truth.as_ref(), sources))
        (sites(&comparison.sites))
        h2 { "The launch" }
        dl {
            dt { "input" } dd { (input.display()) " (" (arch) ")" }
            dt { "grid" } dd { (launch.grid) }
            dt { "block" } dd { (launch.block) }
            dt { "shared bytes" } dd { (launch.shared) }
            @for (n, argument) in launch.args.iter().enumerate() { dt { "arg " (n) } dd { (describe(argument)) } }
            @for own in &launch.allocations { dt { (own.name) } dd { (own.buffer.element()) (format!("{:?}", own.buffer.shape())) } }
            @for symbol in &launch.symbols { dt { (unfuse::demangle(&symbol.name)) } dd { (describe(&symbol.content)) } }
        }
    };
    frame(&kernel, body)
}

pub fn frame(subject: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (subject) ": fused against split" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Fused against split: " code { (subject) } }
                (body)
                footer.faint { "unfuse " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// What a run left in the buffer or variable.
fn content<'a>(buffer: &BufferDiff, comparison: &Comparison, run: &'a Outcome) -> &'a [u8] {
    let found = match &buffer.variable {
        Some(name) => {
            run.variables.iter().find(|(own, _)| unfuse::demangle(own) == *name).map(|v| v.1)
        }
        None => {
            let index = comparison.buffers.binary_search_by_key(&buffer.arg, |other| other.arg);
            index.ok().and_then(|index| run.buffers.get(index)).map(|output| &*output.bytes)
        }
    };
    found.map_or(&[], Vec::as_slice)
}

fn buffer_section(buffer: &BufferDiff, comparison: &Comparison) -> Markup {
    let [fused, split] =
        [&comparison.fused, &comparison.split].map(|run| content(buffer, comparison, run));
    html! {
        h2 { (wording::title(buffer)) }
        p { (wording::state(buffer)) " " (wording::errors(buffer).unwrap_or_default()) }
        @if buffer.differing > 0 {
            div.plots {
                (bar_chart("How far apart the differing elements are", "ULP", &histogram(buffer)))
                (bar_chart("Where elements have other bits", "index", &positions(buffer, fused, split)))
            }
            h3 { "The worst elements" }
            (table(&wording::WORST_HEADER, 2, wording::worst_rows(buffer)))
        }
        @if let Some(accuracy) = &buffer.reference {
            h3 { (wording::nearer(accuracy)) }
            (table(&wording::REFERENCE_HEADER, 1, wording::reference_rows(accuracy)))
        }
    }
}

fn histogram(buffer: &BufferDiff) -> Vec<Bar> {
    let bars = buffer.histogram.iter().map(|bin| Bar {
        label: wording::bin_label(bin),
        meaning: wording::bin_label(bin),
        count: bin.count,
        is_grave: bin.min_ulp == UNBOUNDED,
    });
    bars.collect()
}

fn positions(buffer: &BufferDiff, fused: &[u8], split: &[u8]) -> Vec<Bar> {
    let (size, length) = (buffer.element.size(), buffer.elements.div_ceil(STRETCHES));
    let stretches = fused.chunks(size * length).zip(split.chunks(size * length));
    let bars = stretches.enumerate().map(|(n, (fused, split))| Bar {
        label: wording::number(n * length),
        meaning: format!("elements {} to {}", n * length, n * length + fused.len() / size - 1),
        count: fused.chunks(size).zip(split.chunks(size)).filter(|(a, b)| a != b).count(),
        is_grave: false,
    });
    bars.collect()
}

pub fn sites(sites: &[Site]) -> Markup {
    let mut counts = BTreeMap::<_, usize>::new();
    for site in sites {
        *counts.entry((site.reported_line(), &site.math)).or_default() += 1;
    }
    let rows = counts.into_iter().map(|((place, math), count)| {
        let place = place.map_or("unknown".to_owned(), |line| line.to_string());
        vec![place, math.clone().unwrap_or_default(), wording::number(count)]
    });
    html! {
        @if !sites.is_empty() {
            h2 { "What was split" }
            (table(&["source line", "maths sequence", "sites"], 2, rows))
        }
    }
}

pub fn table(
    header: &[&str],
    first_number: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Markup {
    html! {
        div.scroll { table {
            tr { @for (n, name) in header.iter().enumerate() { th.number[n >= first_number] { (name) } } }
            @for row in rows {
                tr { @for (n, cell) in row.iter().enumerate() { td.number[n >= first_number] { (cell) } } }
            }
        } }
    }
}
