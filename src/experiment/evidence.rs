//! Whether results that agree say anything about fusion.

use std::collections::BTreeSet;

use super::array::Array;
use super::error::Result;
use super::kernel::OneKernel;
use super::{Doubt, variables};
use crate::cubin::Cubin;
use crate::launch::{Kind, Outcome};
use crate::select::{Keep, Selection, Site, listed};

/// How many places a note names.
const NAMED: usize = 5;

/// Every site of the kernels and architectures that `selection` names.
pub(super) fn everything(selection: &Selection) -> Selection {
    let mut all = Selection::default();
    (all.kernels, all.archs) = (selection.kernels.clone(), selection.archs.clone());
    (all.keep, all.allow_absent) = (vec![Keep::None], true);
    all
}

pub(super) fn no_site_selected(unselected: &[Site]) -> Doubt {
    let in_math = unselected.iter().filter(|site| site.math.is_some()).count();
    Doubt::NoSiteSelected { in_math, others: unselected.len() - in_math }
}

/// For each site, whether it ran, where the device can tell.
pub(super) fn sites_ran(sites: &[Site], cubin: &Cubin, fused: &Outcome) -> Option<Vec<bool>> {
    let ran = &fused.completion.trace.as_ref()?.ran;
    let of_section = |own: &[Site]| {
        let code = cubin.code().iter().position(|code| code.name == own[0].kernel);
        let has_run = |site: &Site| code.is_some_and(|code| ran.holds(code, site.offset.index()));
        own.iter().map(has_run).collect::<Vec<_>>()
    };
    Some(sites.chunk_by(|a, b| a.kernel == b.kernel).flat_map(of_section).collect())
}

/// Whether floating-point numbers were written, and not one of them is finite.
pub(super) fn is_nothing_finite(arrays: &[&Array], runs: [&Outcome; 2]) -> bool {
    let floats = arrays.iter().filter(|array| array.element().kind() == Kind::Float);
    let written = floats.flat_map(|array| {
        runs.map(|run| array.element().differences(array.before.bytes(), array.after(run)))
    });
    let mut values = written.flatten().map(|(_, _, value)| value.to_f64()).peekable();
    values.peek().is_some() && !values.any(f64::is_finite)
}

/// The first reason, causes before symptoms, why two runs that agree could not have differed.
pub(super) fn doubt(
    subject: &OneKernel,
    cubin: &Cubin,
    arrays: &[&Array],
    runs @ [fused, _]: [&Outcome; 2],
) -> Result<Option<Doubt>> {
    let unset = variables::unset(cubin, &subject.launch, fused)?;
    if !unset.is_empty() {
        return Ok(Some(Doubt::UnsetVariables(unset)));
    }
    let any_ran = match sites_ran(&subject.sites, cubin, fused) {
        Some(ran) => ran.contains(&true),
        None => subject.trips_at_sites()?,
    };
    let is_written = |array: &&Array| runs.iter().any(|run| array.is_written(run));
    let [before, after] = runs.map(|run| run.completion.printed);
    Ok(match () {
        () if before != after => Some(Doubt::PrintsDiffer),
        () if !any_ran => Some(Doubt::NoSiteRan),
        () if !arrays.iter().any(is_written) => Some(Doubt::NothingWritten),
        () if is_nothing_finite(arrays, runs) => Some(Doubt::NothingFinite),
        () => None,
    })
}

/// What a verdict of `same` does not speak for.
pub(super) fn limits(subject: &OneKernel, cubin: &Cubin, ran: Option<&[bool]>) -> Vec<String> {
    let OneKernel { sites, unselected, .. } = subject;
    let mut notes = Vec::new();
    let idle = sites.iter().zip(ran.unwrap_or_default()).filter(|&(_, &ran)| !ran);
    let idle: Vec<_> = idle.map(|(site, _)| site).collect();
    if !idle.is_empty() {
        let (count, all, places) = (idle.len(), sites.len(), places(idle));
        notes.push(format!("{count} of the {all} sites never ran in this launch ({places})"));
    }
    let left_out: Vec<_> = unselected.iter().filter(|site| site.math.is_none()).collect();
    if !left_out.is_empty() {
        let (count, places) = (left_out.len(), places(left_out));
        notes.push(format!(
            "the selection left {count} more of this kernel's sites fused ({places})"
        ));
    }
    if ran.is_none() && cubin.symbols().iter().any(|symbol| symbol.name == "vprintf") {
        notes.push("what a kernel prints on a GPU is not compared".into());
    }
    notes
}

pub(super) fn places(sites: Vec<&Site>) -> String {
    let place = |site: &Site| site.reported_line().map_or(site.id.to_string(), |at| at.to_string());
    let places: BTreeSet<_> = sites.into_iter().map(place).collect();
    let more = (places.len() > NAMED).then(|| "and more".to_owned());
    listed(places.into_iter().take(NAMED).chain(more))
}
