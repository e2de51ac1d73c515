//! What a split does with PTX.

use super::findings::Findings;
use super::{PtxPolicy, Report, SplitOptions, UncoveredKind};
use crate::container::Edit;
use crate::container::ptx::{Ptx, Split};
use crate::error::{Error, Result};
use crate::select::Selector;

/// Where a PTX module lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    /// It is the whole input.
    Alone,
    BesideRewrittenCubin,
    Other,
}

pub fn edit(
    ptx: &Ptx,
    company: Company,
    selector: &Selector,
    options: &SplitOptions,
) -> Result<(Edit, Findings)> {
    let mut findings = Findings::default();
    let report = &mut findings.report;
    let outcome = attempt(ptx, selector);
    let edit = match (options.ptx, outcome, company) {
        (PtxPolicy::Split, Split::Unchanged, _) => Edit::Keep,
        (PtxPolicy::Split, Split::Done { text, split, .. }, _) => {
            (report.ptx.rewritten, report.ptx.split) = (1, split);
            Edit::Replace(text)
        }
        (PtxPolicy::Split, Split::Inexpressible, Company::Alone) => return Err(inexpressible()),
        (PtxPolicy::Drop, _, Company::Alone) => {
            return Err(Error::input("the file is PTX, so `--ptx drop` would leave nothing"));
        }
        (PtxPolicy::Split | PtxPolicy::Drop, _, Company::BesideRewrittenCubin) => {
            report.ptx.dropped = 1;
            Edit::Drop
        }
        _ => {
            if ptx.may_fuse(&selector.selection.precisions()) {
                findings.uncovered.push((UncoveredKind::Ptx, Some(ptx.arch())));
            }
            Edit::Keep
        }
    };
    if company == Company::Alone {
        count_sites(ptx, selector, &mut findings.report);
    }
    Ok((edit, findings))
}

/// Only those of a bare PTX file count as sites.
fn count_sites(ptx: &Ptx, selector: &Selector, report: &mut Report) {
    let mut of_chosen_precision = 0;
    for site in ptx.sites() {
        match selector.selection.takes(site.precision) {
            true => of_chosen_precision += 1,
            false => *report.fused.of_precision(site.precision) += 1,
        }
    }
    report.split = report.ptx.split;
    report.fused.unselected = of_chosen_precision - report.split;
    report.kept = report.fused.sites();
}

/// Also lets the selector see the module's kernels.
pub fn attempt(ptx: &Ptx, selector: &Selector) -> Split {
    let selection = selector.selection;
    let takes_kernel = |name: &str| selector.takes_kernel(name);
    let named = ptx.function_names().filter(|name| takes_kernel(name)).count();
    match () {
        () if named == 0 => Split::Unchanged,
        () if !selection.takes_whole_kernels() => Split::Inexpressible,
        () if selection.kernels.is_empty() => ptx.split(&selection.precisions(), None),
        () => ptx.split(&selection.precisions(), Some(&takes_kernel)),
    }
}

pub fn inexpressible() -> Error {
    Error::Unsupported(
        "PTX can only be split by --ops, and by --kernel where the kernels share no function; \
         compile it to a cubin with ptxas, and split that"
            .into(),
    )
}
