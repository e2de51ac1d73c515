//! Opening the entries of a container that a selection covers.

use super::UncoveredKind;
use crate::container::ptx::Ptx;
use crate::container::{Container, Content, Entry};
use crate::cubin::Cubin;
use crate::error::Result;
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
    entry: &Entry,
    selector: &Selector,
    visit: impl FnOnce(Opened) -> Result<T>,
) -> Result<T> {
    let content = entry.content();
    let left_out = |arch: Arch| {
        let kind = match (content, selector.takes_arch(arch)) {
            (Content::Cubin, false) => UncoveredKind::UnselectedArch,
            (Content::Cubin, true) if Target::of(arch).is_err() => UncoveredKind::UnsupportedArch,
            (_, false) => UncoveredKind::Ptx,
            (_, true) => return None,
        };
        Some(Opened::Uncovered(kind, Some(arch)))
    };
    let uncovered = |kind| Opened::Uncovered(kind, entry.arch());
    match content {
        Content::LtoIr if entry.is_link_leftover() => visit(uncovered(UncoveredKind::LinkInput)),
        Content::LtoIr => visit(uncovered(UncoveredKind::LtoIr)),
        Content::Unknown => visit(uncovered(UncoveredKind::Unknown)),
        _ if let Some(left_out) = entry.arch().and_then(left_out) => visit(left_out),
        Content::Cubin => {
            let bytes = entry.unpack()?;
            let cubin = Cubin::parse(&bytes)?;
            visit(left_out(entry.arch().unwrap_or(cubin.arch())).unwrap_or(Opened::Cubin(&cubin)))
        }
        Content::Ptx => {
            let text = entry.unpack()?;
            let ptx = Ptx::parse(&text)?;
            visit(left_out(entry.arch().unwrap_or(ptx.arch())).unwrap_or(Opened::Ptx(&ptx)))
        }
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
pub fn require_all_terms(container: &Container, selector: &Selector) -> Result<()> {
    let Some(mut absent) = selector.absent() else { return Ok(()) };
    for entry in container.entries() {
        open(entry, selector, |opened| {
            match opened {
                Opened::Cubin(cubin) => {
                    absent.see_arch(cubin.arch());
                    absent.see_cubin(cubin)?;
                }
                Opened::Ptx(ptx) => {
                    absent.see_arch(ptx.arch());
                    ptx.function_names().for_each(|name| absent.see_kernel(name));
                }
                Opened::Uncovered(_, arch) => {
                    arch.into_iter().for_each(|arch| absent.see_arch(arch))
                }
            }
            Ok(())
        })?;
    }
    Err(absent.into_error())
}

/// Fails for a file whose only cubins are for targets that cannot be read, and that has no PTX.
pub fn require_supported_code(container: &Container) -> Result<()> {
    let entries = container.entries().iter();
    let mut problems = Vec::new();
    for entry in entries.filter(|entry| matches!(entry.content(), Content::Cubin | Content::Ptx)) {
        match entry.arch().filter(|_| entry.content() == Content::Cubin).map(Target::of) {
            Some(Err(_)) if entry.is_blank() => {}
            Some(Err(problem)) => problems.push(problem),
            _ => return Ok(()),
        }
    }
    problems.pop().map_or(Ok(()), Err)
}
