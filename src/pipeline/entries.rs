//! Opening the entries of a container that a selection covers.

use super::UncoveredKind;
use super::error::Result;
use crate::cancel;
use crate::container::ptx::Ptx;
use crate::container::{Container, Content, Entry, Kind};
use crate::cubin::{Cubin, CubinError};
use crate::isa::{Arch, Target};
use crate::select::Selector;
use crate::verify::Fault;

pub enum Opened<'a> {
    Cubin(&'a Cubin<'a>),
    Ptx(&'a Ptx<'a>),
    Uncovered(UncoveredKind, Option<Arch>),
}

/// Unpacks and parses an entry for `visit`, unless its header shows that there is no need.
pub fn open<T>(
    index: usize,
    selector: &Selector,
    visit: impl FnOnce(Opened) -> Result<T>,
) -> Result<T> {
    cancel::check();
    let entry = &selector.container.entries()[index];
    let uncovered = |kind| Opened::Uncovered(kind, entry.arch());
    let is_taken = selector.takes_entry(index);
    match entry.content() {
        Content::LtoIr if entry.is_link_leftover() => visit(uncovered(UncoveredKind::LinkInput)),
        Content::LtoIr => visit(uncovered(UncoveredKind::LtoIr)),
        Content::Unknown => visit(uncovered(UncoveredKind::Unknown)),
        Content::Cubin if !is_taken => visit(uncovered(UncoveredKind::UnselectedArch)),
        Content::Cubin if entry.arch().is_some_and(|arch| Target::of(arch).is_err()) => {
            visit(uncovered(UncoveredKind::UnsupportedArch))
        }
        Content::Cubin => visit(Opened::Cubin(&Cubin::parse(&entry.unpack()?)?)),
        Content::Ptx
            if !is_taken
                || selector.selection.is_exact() && selector.container.kind() != Kind::Ptx =>
        {
            visit(uncovered(UncoveredKind::Ptx))
        }
        Content::Ptx => visit(Opened::Ptx(&Ptx::parse(&entry.unpack()?)?)),
    }
}

/// Makes faults say which entry they are in, as one kernel may be built for several targets.
pub fn locate(faults: &mut [Fault], entry: &Entry) {
    if let Some(label) = entry.label() {
        faults.iter_mut().for_each(|fault| fault.message += &format!(" (in {label})"));
    }
}

/// Fails if a term of the selection matched nothing. Only then is the input read a second time,
/// to find the nearest names.
pub fn require_all_terms(selector: &Selector) -> Result<()> {
    let Some(mut absent) = selector.absent() else { return Ok(()) };
    for index in 0..selector.container.entries().len() {
        open(index, selector, |opened| {
            match opened {
                Opened::Cubin(cubin) => absent.see_cubin(cubin)?,
                Opened::Ptx(ptx) => absent.see_ptx(ptx, &selector.function_names(index, ptx)),
                Opened::Uncovered(..) => {}
            }
            Ok(())
        })?;
    }
    Err(absent.into_error().into())
}

/// Fails for a file whose only cubins are for targets that cannot be read, and that has no PTX.
pub fn require_supported_code(container: &Container) -> Result<()> {
    let entries = container.entries().iter();
    let mut problems = Vec::new();
    for entry in entries.filter(|entry| matches!(entry.content(), Content::Cubin | Content::Ptx)) {
        match entry.arch().filter(|_| entry.content() == Content::Cubin).map(Target::of) {
            Some(Err(_)) if entry.is_blank() => {}
            Some(Err(problem)) => problems.push(CubinError::Target(problem).into()),
            _ => return Ok(()),
        }
    }
    problems.pop().map_or(Ok(()), Err)
}
