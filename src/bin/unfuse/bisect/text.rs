//! A bisection in the terminal: the culprits by source line, the gravest first.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

use unfuse::compare::{Bisection, Change, CulpritSet, Effect};
use unfuse::{Precision, Site, SourceLine, pytorch_title};

use crate::cli::compare::doubt::{self, Tried};
use crate::cli::compare::{text, wording};
use crate::cli::program;
use crate::cli::source::Sources;
use crate::cli::ui::{self, BAD, FAINT, GOOD, STRONG};

const SITES_SHOWN: usize = 4;
const WORST_SHOWN: usize = 3;
/// The others get a row each.
const GROUPS_IN_FULL: usize = 10;

/// The sets of culprits that lie on the same lines, as those of an unrolled loop do.
#[derive(Default)]
struct Group<'a> {
    lines: BTreeMap<Place<'a>, Vec<&'a Site>>,
    /// The gravest first.
    sets: Vec<&'a CulpritSet>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place<'a> {
    /// Without line tables, a kernel stands for a line.
    line_or_kernel: Result<SourceLine, &'a str>,
    math: Option<&'a str>,
}

impl<'a> Place<'a> {
    fn of(site: &'a Site) -> Self {
        let line_or_kernel = site.reported_line().ok_or(&*site.demangled);
        Self { line_or_kernel, math: site.math.as_deref() }
    }
}

/// `a.cu:4`, or the IDs of sites that have no line.
pub fn places<'a>(sites: impl IntoIterator<Item = &'a Site>) -> String {
    let place = |site: &Site| match site.reported_line() {
        Some(at) => at.to_string(),
        None => pytorch_title(&site.demangled).unwrap_or_else(|| ui::brief(&site.id)),
    };
    let places: BTreeSet<_> = sites.into_iter().map(place).collect();
    ui::plain(Vec::from_iter(places).join(" with "))
}

/// `change` is what a culprit does, such as `changes the output`.
pub fn write(
    out: &mut dyn Write,
    bisection: &Bisection,
    (tried, change): (Tried, &str),
    sources: &Sources,
) -> io::Result<()> {
    if let Some(comparison) = &bisection.program {
        writeln!(out, "{}\n", program::text::heading(comparison))?;
        if doubt::of(&comparison.verdict).is_none() {
            program::text::write(out, comparison, WORST_SHOWN)?;
            writeln!(out)?;
        }
    }
    if let Some(comparison) = &bisection.comparison {
        text::write_heading(out, comparison)?;
        if doubt::of(&bisection.verdict).is_none() {
            text::write_findings(out, comparison)?;
            if let Some(worst) = wording::by_gravity(comparison).first().filter(|b| b.differing > 0)
            {
                write!(out, "\n{}:", wording::title(worst))?;
                text::write_worst(out, worst, WORST_SHOWN)?;
            }
            writeln!(out)?;
        }
    }
    if let Some(doubt) = doubt::of(&bisection.verdict) {
        return doubt::write(out, doubt, tried);
    }
    let sites = ui::count(bisection.candidates, "site");
    if bisection.culprits.is_empty() {
        return writeln!(out, "{GOOD}No culprit:{GOOD:#} with {sites} split, nothing {change}.");
    }

    let (culprits, runs) = (bisection.culprits.len(), ui::count(bisection.runs, "run"));
    writeln!(out, "{STRONG}Splitting {culprits} of {sites} {change}{STRONG:#} ({runs}):")?;
    let groups = groups(bisection);
    let (gravest, others) = groups.split_at(groups.len().min(GROUPS_IN_FULL));
    gravest.iter().try_for_each(|group| write_group(out, group, sources))?;
    if !others.is_empty() {
        writeln!(out, "\nAnd {} more:", wording::number(others.len()))?;
    }
    for group in others {
        let effect = group.sets[0].effect.map(consequence).unwrap_or_default();
        writeln!(out, "  {}  {effect}", places(group.lines.values().flatten().copied()))?;
    }
    let alone = if bisection.culprits_change {
        format!("splitting only these {change}")
    } else {
        "each matters alone, though together they cancel".to_owned()
    };
    let rest = match (bisection.rest_changes, bisection.reached_limit) {
        (false, _) => "; splitting all but these does not",
        (true, true) => ". There are more culprits beyond `--limit`",
        (true, false) => ". So does splitting all the others, where small errors add up",
    };
    writeln!(out, "\nConfirmed: {alone}{rest}.")
}

fn groups(bisection: &Bisection) -> Vec<Group<'_>> {
    let (mut groups, mut known) = (Vec::<Group>::new(), HashMap::new());
    for set in &bisection.sets {
        let sites = || set.members.iter().map(|&member| &bisection.culprits[member]);
        let places: BTreeSet<_> = sites().map(Place::of).collect();
        let index = *known.entry(places).or_insert(groups.len());
        groups.resize_with(known.len(), Group::default);
        let group = &mut groups[index];
        group.sets.push(set);
        sites().for_each(|site| group.lines.entry(Place::of(site)).or_default().push(site));
    }
    groups
}

fn write_group(out: &mut dyn Write, group: &Group, sources: &Sources) -> io::Result<()> {
    writeln!(out)?;
    for (place, sites) in &group.lines {
        write_line(out, place, sites, sources)?;
    }
    let teams = group.sets.iter().filter(|set| set.size > 1);
    match (teams.map(|set| set.members.len()).sum(), group.sets.len()) {
        (0, _) => {}
        (_, 1) => writeln!(out, "  These {} matter only together.", group.sets[0].size)?,
        (count, _) => {
            writeln!(out, "  {count} of these sites matter only together; `--json` has the sets.")?
        }
    }
    let CulpritSet { effect: Some(effect), abort, .. } = group.sets[0] else { return Ok(()) };
    let subject = if group.sets.len() == 1 { "Splitting just this" } else { "The worst of them" };
    let style = if effect.elements == 0 { BAD } else { anstyle::Style::new() };
    writeln!(out, "  {style}{subject} {}.{style:#}", consequence(*effect))?;
    abort
        .iter()
        .try_for_each(|abort| writeln!(out, "  {FAINT}{}{FAINT:#}", ui::plain(&abort.message)))
}

fn consequence(effect: Effect) -> String {
    let elements = ui::count(effect.elements, "element");
    match effect.gravest {
        Change::FaultWhenSplit => "makes it fault".into(),
        Change::HangWhenSplit => "makes it hang".into(),
        Change::FaultWhenFused => "ends the fault".into(),
        Change::HangWhenFused => "ends the hang".into(),
        Change::Status => "changes the exit status".into(),
        gravest if effect.gravest_abs_error == 0.0 || gravest == Change::Integer => {
            format!("changes {elements}; gravest: {gravest}")
        }
        gravest => {
            let kind = match gravest {
                Change::Value => format!("{} ULP", wording::ulps(effect.gravest_ulp)),
                _ => gravest.to_string(),
            };
            format!("changes {elements}, the gravest by {:.1e} ({kind})", effect.gravest_abs_error)
        }
    }
}

fn write_line(
    out: &mut dyn Write,
    place: &Place,
    sites: &[&Site],
    sources: &Sources,
) -> io::Result<()> {
    let text = place.line_or_kernel.as_ref().ok().and_then(|at| sources.line(&at.file, at.line));
    let (name, beside) = match (&place.line_or_kernel, &text) {
        (Ok(at), Some(text)) => (ui::plain(at), ui::plain(text)),
        (Ok(at), None) => {
            (ui::plain(at), format!("{FAINT}(`--source DIR` shows the line){FAINT:#}"))
        }
        (Err(kernel), _) if let Some(title) = pytorch_title(kernel) => {
            return write_pytorchs(out, &title, sites);
        }
        (Err(kernel), _) => {
            (ui::brief(kernel), format!("{FAINT}(build with -lineinfo for the line){FAINT:#}"))
        }
    };
    writeln!(out, "{STRONG}{name}{STRONG:#}    {beside}")?;

    let own = place.line_or_kernel.as_ref().ok();
    let callers = sites.iter().filter_map(|site| site.inlined_at.last());
    let callers: BTreeSet<_> =
        callers.filter(|&caller| Some(caller) != own && !caller.is_in_header()).collect();
    for caller in callers.iter().take(SITES_SHOWN) {
        let text = sources.line(&caller.file, caller.line).unwrap_or_default();
        writeln!(out, "  inlined at {}    {}", ui::plain(caller), ui::plain(text))?;
    }
    for site in sites.iter().take(SITES_SHOWN) {
        let header = header_line(site).map(|at| format!("  in {at}")).unwrap_or_default();
        let (id, header) = (ui::brief(&site.id), ui::plain(header));
        writeln!(out, "  {id} ({})  {}{FAINT}{header}{FAINT:#}", site.arch, site.text)?;
    }
    if sites.len() > SITES_SHOWN {
        writeln!(out, "  and {} more", wording::number(sites.len() - SITES_SHOWN))?;
    }
    match place.math {
        Some(name) => writeln!(out, "  Part of {name}, which is only accurate when fused."),
        None => writeln!(out, "  {}", source_fix(sites[0], text.as_deref())),
    }
}

/// Its user has no source to change, and no use for IDs as long as these.
fn write_pytorchs(out: &mut dyn Write, title: &str, sites: &[&Site]) -> io::Result<()> {
    writeln!(out, "{STRONG}{}{STRONG:#}", ui::plain(title))?;
    let (count, Site { offset, arch, text, math, .. }) = (ui::count(sites.len(), "site"), sites[0]);
    writeln!(out, "  {count} ({arch}), from {offset}  {text}")?;
    match math {
        Some(name) => writeln!(out, "  Part of {name}, which is only accurate when fused."),
        None => {
            writeln!(out, "  Written as separate operations, as in a * b + c, it is not fused.")
        }
    }
}

/// Where a site really stands, if that is not the user's own line.
fn header_line(site: &Site) -> Option<String> {
    let (file, line) = site.file.as_ref().zip(site.line)?;
    let is_users = site.user_file.as_ref() == Some(file) && site.user_line == Some(line);
    (!is_users).then(|| format!("{}:{line}", file.rsplit("/include/").next().unwrap_or(file)))
}

/// The intrinsics with `_rn` are never contracted. Half and its pairs compile alike, so both are named.
fn source_fix(site: &Site, line: Option<&str>) -> String {
    if site.reported_line().is_some_and(|at| at.file.ends_with(".py")) {
        let product = if site.precision == Precision::F64 { "dmul_rn" } else { "fmul_rn" };
        // Numba mangles its names, and Triton does not.
        return match site.kernel.starts_with("_Z") {
            true => format!(
                "In Numba, cuda.libdevice.{product}(a, b) + c splits it, and cuda.fma(a, b, c) keeps it fused."
            ),
            false => {
                "In Triton, a launch with enable_fp_fusion=False splits it, and tl.fma(a, b, c) \
                      keeps it fused."
                    .into()
            }
        };
    }
    let (split, fused) = match site.precision {
        Precision::F64 => ("__dmul_rn(a, b) + c", "fma(a, b, c)"),
        Precision::F16 => (
            "__hmul_rn(a, b) + c, or for pairs __hmul2_rn(a, b) + c,",
            "__hfma(a, b, c) or __hfma2(a, b, c)",
        ),
        _ => ("__fmul_rn(a, b) + c", "fmaf(a, b, c)"),
    };
    let calls = ["fma(", "fmaf(", "fma2(", "fma_r", "fmaf_r"];
    if line.is_some_and(|line| calls.iter().any(|call| line.contains(call))) {
        format!("The source asks for fusing here; {split} would split it.")
    } else if site.precision != Precision::F16 && header_line(site).is_some() {
        format!(
            "The arithmetic is a header's; written out, {split} splits it, and {fused} keeps it fused."
        )
    } else {
        format!("In the source, {split} splits it, and {fused} keeps it fused.")
    }
}
