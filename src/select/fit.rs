//! Which entries of a file the chosen GPUs would load, and which only repeat another.

use std::collections::BTreeSet;

use super::error::{Result, SelectError};
use crate::container::ptx::Ptx;
use crate::container::{Container, Content, Entry};
use crate::cubin::Cubin;
use crate::isa::Arch;

/// Whether a chosen GPU would load an entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    No,
    Yes,
    /// This GPU would, but not once it is split, and has nothing else to load.
    OnlyWhole(Arch),
}

impl From<bool> for Load {
    fn from(is_loaded: bool) -> Self {
        if is_loaded { Self::Yes } else { Self::No }
    }
}

/// For each entry. Without a GPU, all are loaded.
pub fn loaded_by(gpus: &[Arch], container: &Container, allow_absent: bool) -> Result<Vec<Load>> {
    let entries = container.entries();
    let mut loaded = vec![Load::from(gpus.is_empty()); entries.len()];
    if gpus.is_empty() {
        return Ok(loaded);
    }
    let archs = entries.iter().map(|entry| arch_of(entry).map_err(|error| entry.blame(error)));
    let archs: Vec<_> = archs.collect::<Result<_>>()?;
    for &gpu in gpus {
        let mut finds_code = allow_absent;
        for fatbin in container.fatbins() {
            let built = |content| {
                let of_kind = fatbin.clone().filter(move |&n| entries[n].content() == content);
                of_kind.filter_map(|n| Some((n, archs[n]?)))
            };
            let targets = |content| built(content).map(|(_, arch)| arch);
            let cubins = gpu.best_cubins(targets(Content::Cubin));
            let mut ptx = gpu.best_ptx(targets(Content::Ptx));
            let has_own = cubins.iter().any(|&arch| arch.loads_when_changed_on(gpu));
            if has_own {
                ptx.clear();
            }
            let load = if has_own || !ptx.is_empty() { Load::Yes } else { Load::OnlyWhole(gpu) };
            let cubins = built(Content::Cubin).filter(|(_, arch)| cubins.contains(arch));
            let ptx = built(Content::Ptx).filter(|(_, arch)| ptx.contains(arch));
            for (index, _) in cubins.chain(ptx) {
                loaded[index] = loaded[index].max(load);
                finds_code = finds_code || !entries[index].is_blank();
            }
        }
        if !finds_code {
            let with_code = entries.iter().zip(&archs).filter(|(entry, _)| !entry.is_blank());
            let present: BTreeSet<_> = with_code.filter_map(|(_, &arch)| arch).collect();
            return Err(SelectError::NoCodeFor { gpu, present: Vec::from_iter(present) });
        }
    }
    Ok(loaded)
}

fn arch_of(entry: &Entry) -> Result<Option<Arch>> {
    Ok(match (entry.content(), entry.arch()) {
        (Content::Cubin, None) => Some(Cubin::parse(&entry.unpack()?)?.arch()),
        (Content::Ptx, None) => Some(Ptx::parse(&entry.unpack()?)?.arch),
        (Content::Cubin | Content::Ptx, arch) => arch,
        (Content::LtoIr | Content::Unknown, _) => None,
    })
}

/// For each entry, whether it is a cubin that went into a device link whose result for that
/// target is in the file too. Its sites are the result's over again.
pub fn repeats(container: &Container) -> Vec<bool> {
    let entries = container.entries();
    let is_cubin = |entry: &&Entry| entry.content() == Content::Cubin;
    let number = |entry: &Entry| entry.arch().map(Arch::number);
    let cubins = || entries.iter().filter(is_cubin);
    let mut linked: BTreeSet<_> = cubins().filter(|e| e.is_link_leftover()).map(number).collect();
    linked.retain(|&target| {
        cubins().any(|e| !e.is_link_leftover() && number(e) == target && !e.is_blank())
    });
    let repeats =
        |entry| is_cubin(&entry) && entry.is_link_leftover() && linked.contains(&number(entry));
    entries.iter().map(repeats).collect()
}
