//! What a split does with PTX.

use super::error::{PipelineError, Result};
use super::findings::Findings;
use super::{PtxPolicy, UncoveredKind};
use crate::container::ptx::{Ptx, Role};
use crate::container::{Edit, Kind};
use crate::select::Selector;

/// For a module that stays in the file.
pub fn edit(
    entry: usize,
    ptx: &Ptx,
    selector: &Selector,
    policy: PtxPolicy,
) -> Result<(Edit, Findings)> {
    let is_bare = selector.container.kind() == Kind::Ptx;
    match policy {
        PtxPolicy::Split => split(entry, ptx, selector),
        PtxPolicy::Drop if is_bare => Err(PipelineError::DropsEverything),
        PtxPolicy::Drop => match split(entry, ptx, selector) {
            Err(error) if error.is_unsupported() => keep(entry, ptx, selector),
            done => done,
        },
        PtxPolicy::Keep => keep(entry, ptx, selector),
    }
}

fn keep(entry: usize, ptx: &Ptx, selector: &Selector) -> Result<(Edit, Findings)> {
    let mut findings = Findings::default();
    selector.see_ptx(entry, ptx);
    let mut operations = ptx.operations.iter();
    if operations.any(|one| one.role() != Role::Pinned && selector.selection.takes(one.precision)) {
        findings.uncovered.push((UncoveredKind::Ptx, Some(ptx.arch)));
    }
    if selector.container.kind() == Kind::Ptx {
        let (choice, report) = (selector.choose_in_ptx(entry, ptx)?, &mut findings.report);
        report.fused = choice.fused;
        report.fused.unselected += choice.sites_in(ptx).count();
        report.kept = report.fused.sites();
    }
    Ok((Edit::Keep, findings))
}

fn split(entry: usize, ptx: &Ptx, selector: &Selector) -> Result<(Edit, Findings)> {
    let (mut findings, is_bare) = (Findings::default(), selector.container.kind() == Kind::Ptx);
    if selector.has_spent_ids(ptx) {
        selector.see_ptx(entry, ptx);
        return Ok((Edit::Keep, findings));
    }
    let choice = selector.choose_in_ptx(entry, ptx)?;
    let text = ptx
        .split(&choice.plan)
        .map_err(|function| PipelineError::UncopyablePtx { function: function.into(), is_bare })?;
    let mut chosen = choice.chosen.iter().map(|&index| ptx.operations[index].role());
    findings.ptx_divides =
        !selector.selection.keeps_math() && chosen.any(|role| role == Role::StaysFused);
    findings.ptx_math = choice.fused.math;
    let report = &mut findings.report;
    report.ptx.rewritten = text.is_some().into();
    report.ptx.split = choice.sites_in(ptx).count();
    // Only those of a bare file count as sites.
    if is_bare {
        (report.split, report.fused) = (report.ptx.split, choice.fused);
        report.kept = report.fused.sites();
        report.math_split = choice.sites_in(ptx).filter_map(|site| choice.math_of(site)).count();
    }
    Ok((text.map_or(Edit::Keep, Edit::Replace), findings))
}
