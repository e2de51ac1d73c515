//! A bisection in the terminal: the culprits by source line, the gravest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use unfuse::compare::{Bisection, CulpritSet, Effect, UNBOUNDED};
use unfuse::{Precision, Site};

use super::source::Sources;
use crate::compare::{text, wording};
use crate::ui::{self, FAINT, GOOD, STRONG};

const SITES_SHOWN: usize = 4;
const WORST_SHOWN: usize = 3;

/// The sets of culprits that lie on the same lines, as those of an unrolled loop do.
#[derive(Default)]
struct Group<'a> {
    lines: BTreeMap<Place<'a>, Vec<&'a Site>>,
    sets: Vec<&'a CulpritSet>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    /// Without line tables, a kernel stands for a line.
    file_or_kernel: &'a str,
    line: Option<u32>,
    math: Option<&'a str>,
}

impl<'a> Place<'a> {
    fn of(site: &'a Site) -> Self {
        let file_or_kernel = site.file.as_ref().unwrap_or(&site.demangled);
        Self { file_or_kernel, line: site.line, math: site.math.as_deref() }
    }
}

pub fn write(
    out: &mut dyn Write,
    bisection: &Bisection,
    max_ulp: u64,
    sources: &Sources,
) -> io::Result<()> {
    let change = match bisection.original_passes {
        Some(true) => "makes the command fail".to_owned(),
        Some(false) => "makes the command pass".to_owned(),
        None if max_ulp == 0 => "changes the result".to_owned(),
        None => format!("changes the result by more than {max_ulp} ULP"),
    };
    if let Some(comparison) = &bisection.comparison {
        text::write_summary(out, comparison)?;
        if let Some((_, worst)) =
            wording::by_gravity(comparison).first().filter(|(_, b)| b.differing > 0)
        {
            write!(out, "\n{}:", wording::title(worst))?;
            text::write_worst(out, worst, WORST_SHOWN)?;
        }
        writeln!(out)?;
    }
    let sites = ui::count(bisection.candidates, "site");
    if bisection.culprits.is_empty() {
        return writeln!(out, "{GOOD}No culprit:{GOOD:#} with {sites} split, nothing {change}.");
    }

    let (culprits, runs) = (bisection.culprits.len(), ui::count(bisection.runs, "run"));
    writeln!(out, "{STRONG}Splitting {culprits} of {sites} {change}{STRONG:#} ({runs}):")?;
    for group in groups(bisection) {
        write_group(out, &group, sources)?;
    }
    let alone = if bisection.culprits_change {
        format!("splitting only these {change}")
    } else {
        "each matters alone, though together they cancel".to_owned()
    };
    if bisection.rest_changes {
        writeln!(out, "\nConfirmed: {alone}. There are more culprits beyond `--limit`.")
    } else {
        writeln!(out, "\nConfirmed: {alone}; splitting all but these does not.")
    }
}

fn groups(bisection: &Bisection) -> Vec<Group<'_>> {
    let mut groups = BTreeMap::<_, Group>::new();
    for set in &bisection.sets {
        let sites = || set.members.iter().map(|&member| &bisection.culprits[member]);
        let places: BTreeSet<_> = sites().map(Place::of).collect();
        let group = groups.entry(places).or_default();
        group.sets.push(set);
        sites().for_each(|site| group.lines.entry(Place::of(site)).or_default().push(site));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group.worst_effect().map(gravity));
    groups
}

fn gravity(effect: Effect) -> impl Ord {
    (effect.gravest, Reverse(effect.max_ulp))
}

impl Group<'_> {
    fn worst_effect(&self) -> Option<Effect> {
        self.sets.iter().filter_map(|set| set.effect).min_by_key(|&effect| gravity(effect))
    }
}

fn write_group(out: &mut dyn Write, group: &Group, sources: &Sources) -> io::Result<()> {
    writeln!(out)?;
    for (place, sites) in &group.lines {
        write_line(out, *place, sites, sources)?;
    }
    let sizes = || group.sets.iter().map(|set| set.members.len());
    match (sizes().filter(|&size| size > 1).sum(), group.sets.len()) {
        (0, _) => {}
        (count, 1) => writeln!(out, "  These {count} sites matter only together.")?,
        (count, _) => {
            writeln!(out, "  {count} of these sites matter only together; `--json` has the sets.")?
        }
    }
    let Some(effect) = group.worst_effect() else { return Ok(()) };
    let subject = if group.sets.len() == 1 { "Splitting just this" } else { "The worst of them" };
    let size = match effect.max_ulp {
        UNBOUNDED => String::new(),
        ulp => format!(" by up to {} ULP", wording::ulps(ulp)),
    };
    let kind = if effect.gravest.is_grave() {
        format!("; gravest: {}", effect.gravest)
    } else {
        String::new()
    };
    writeln!(out, "  {subject} changes {}{size}{kind}.", ui::count(effect.elements, "element"))
}

fn write_line(
    out: &mut dyn Write,
    place: Place,
    sites: &[&Site],
    sources: &Sources,
) -> io::Result<()> {
    let Place { file_or_kernel: file, line, math } = place;
    let text = line.and_then(|line| sources.line(file, line));
    match (line, &text) {
        (Some(line), Some(text)) => writeln!(out, "{STRONG}{file}:{line}{STRONG:#}    {text}")?,
        (Some(line), None) => {
            writeln!(
                out,
                "{STRONG}{file}:{line}{STRONG:#}    {FAINT}(`--source DIR` shows the line){FAINT:#}"
            )?;
        }
        (None, _) => {
            writeln!(
                out,
                "{STRONG}{file}{STRONG:#}    {FAINT}(build with -lineinfo for the line){FAINT:#}"
            )?;
        }
    }
    let callers: BTreeSet<_> = sites.iter().filter_map(|site| site.inlined_at.last()).collect();
    for caller in callers.iter().take(SITES_SHOWN) {
        let text = sources.line(&caller.file, caller.line).unwrap_or_default();
        writeln!(out, "  inlined at {caller}    {text}")?;
    }
    for site in sites.iter().take(SITES_SHOWN) {
        writeln!(out, "  {} ({})  {}", site.id, site.arch, site.text)?;
    }
    if sites.len() > SITES_SHOWN {
        writeln!(out, "  and {} more", wording::number(sites.len() - SITES_SHOWN))?;
    }
    match math {
        Some(name) => {
            writeln!(out, "  Part of {name}, which is only accurate when fused: use `--keep math`.")
        }
        None => writeln!(out, "  {}", source_fix(sites[0].precision, text.as_deref())),
    }
}

/// The intrinsics with `_rn` are never contracted.
fn source_fix(precision: Precision, line: Option<&str>) -> String {
    let (multiply, add, fused) = match precision {
        Precision::F64 => ("__dmul_rn", "__dadd_rn", "fma"),
        Precision::F16 => ("__hmul_rn", "__hadd_rn", "__hfma"),
        _ => ("__fmul_rn", "__fadd_rn", "fmaf"),
    };
    let calls = ["fma(", "fmaf(", "fma2(", "fma_r", "fmaf_r"];
    if line.is_some_and(|line| calls.iter().any(|call| line.contains(call))) {
        format!("The source asks for fusing here; {add}({multiply}(a, b), c) would split it.")
    } else {
        format!(
            "In the source, {multiply}(a, b) + c splits it, and {fused}(a, b, c) keeps it fused."
        )
    }
}
