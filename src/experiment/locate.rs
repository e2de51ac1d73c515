//! Picks the kernel, the architecture and the device for a launch.

use std::collections::BTreeSet;

use rayon::prelude::*;
use wildmatch::WildMatch;

use super::Remark;
use super::error::{CompareError, LISTED, Result};
use crate::container::{Container, Content, Entry, EntryError};
use crate::cubin::Cubin;
use crate::device::Device;
use crate::isa::{Arch, Target};
use crate::launch::Launch;
use crate::pipeline::list_entry;
use crate::select::{Selection, Spellings, kernel_likeness, listed};

pub(super) struct Located<'a> {
    /// Among the entries of the input.
    pub entry: usize,
    pub cubin: Vec<u8>,
    pub arch: Arch,
    /// The mangled name.
    pub kernel: String,
    pub device: &'a dyn Device,
    pub notes: Vec<Remark>,
}

/// A kernel in one cubin of the input.
struct Build {
    entry: usize,
    arch: Arch,
    name: String,
}

/// Takes the first of `devices` that can run a build of the kernel, and the newest such build.
pub(super) fn locate<'a>(
    input: &[u8],
    name: &str,
    selection: &Selection,
    devices: &[&'a dyn Device],
) -> Result<Located<'a>> {
    let container =
        Container::parse(input).map_err(|error| CompareError::from(error).within("the input"))?;
    let entries = container.entries();
    let builds: Vec<_> = entries
        .par_iter()
        .enumerate()
        .map(|(n, entry)| builds_in(n, entry).map_err(|error| entry.blame(error)))
        .collect();
    let builds: Vec<_> =
        builds.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    if builds.is_empty() {
        return Err(no_kernels(entries));
    }
    let kernel = resolve(name, &builds.iter().map(|build| build.name.as_str()).collect())?;
    let mut builds: Vec<_> = builds.iter().filter(|build| build.name == kernel).collect();
    let archs_of =
        |builds: &[&Build]| Vec::from_iter(builds.iter().map(|b| b.arch).collect::<BTreeSet<_>>());
    let (kernel, built) = (kernel.to_owned(), archs_of(&builds));
    // The inputs of a device link are not what runs.
    narrow(&mut builds, |build| !entries[build.entry].is_link_leftover());
    let gpus = &selection.archs;
    let best = |gpu: &Arch| gpu.best_cubins(builds.iter().map(|build| build.arch));
    let loaded: Vec<_> = gpus.iter().flat_map(best).collect();
    builds.retain(|build| gpus.is_empty() || loaded.contains(&build.arch));
    if builds.is_empty() {
        return Err(CompareError::NotBuiltFor { kernel, built, wanted: gpus.clone() });
    }
    if builds.len() > 1 && !selection.sites.is_empty() {
        let has_sites = |sites: Vec<_>| !sites.is_empty();
        narrow(&mut builds, |build| list_entry(input, build.entry, selection).is_ok_and(has_sites));
    }

    let mut notes = Vec::new();
    for &device in devices {
        let runnable = builds.iter().rev().filter(|build| device.supports(build.arch));
        let Some(&&Build { entry, arch, .. }) = runnable.max_by_key(|build| build.arch) else {
            notes.push(
                format!("the {} cannot run {} code", device.name(), listed(archs_of(&builds)))
                    .into(),
            );
            continue;
        };
        if builds.iter().any(|build| build.arch != arch) {
            notes.push(Remark::OtherBuilds { kernel: kernel.clone(), built, chosen: arch });
        }
        if let count @ 2.. = builds.iter().filter(|build| build.arch == arch).count() {
            notes.push(Remark::Copies { count, arch });
        }
        let cubin = entries[entry].unpack()?.into_owned();
        return Ok(Located { entry, cubin, arch, kernel, device, notes });
    }
    let devices = devices.iter().map(|device| device.name().to_owned()).collect();
    Err(CompareError::NoDevice { kernel, built, chosen: archs_of(&builds), devices })
}

/// Keeps the preferred builds, if there are any.
fn narrow(builds: &mut Vec<&Build>, is_preferred: impl Fn(&Build) -> bool) {
    let preferred: Vec<_> = builds.iter().copied().filter(|build| is_preferred(build)).collect();
    if !preferred.is_empty() {
        *builds = preferred;
    }
}

fn is_readable_cubin(entry: &Entry) -> bool {
    entry.content() == Content::Cubin && entry.arch().is_none_or(|arch| Target::of(arch).is_ok())
}

fn builds_in(index: usize, entry: &Entry) -> Result<Vec<Build>> {
    if !is_readable_cubin(entry) {
        return Ok(Vec::new());
    }
    let bytes = entry.unpack()?;
    let cubin = Cubin::parse(&bytes)?;
    let kernels = cubin.code().iter().filter(|code| code.is_kernel);
    Ok(kernels
        .map(|code| Build { entry: index, arch: cubin.arch(), name: code.name.into() })
        .collect())
}

fn no_kernels(entries: &[Entry]) -> CompareError {
    let has_code = entries.is_empty() || entries.iter().any(is_readable_cubin);
    if has_code { CompareError::NoKernels } else { CompareError::NoMachineCode }
}

/// The one kernel that `wanted` means.
fn resolve<'n>(wanted: &str, names: &BTreeSet<&'n str>) -> Result<&'n str> {
    if let Some(exact) = names.get(wanted) {
        return Ok(exact);
    }
    let glob = WildMatch::new(wanted);
    let matching: Vec<_> =
        names.iter().copied().filter(|n| Spellings::of(n).matches(&glob)).collect();
    let first = |names: &[&str]| names.iter().take(LISTED).map(|&name| name.to_owned()).collect();
    let (count, wanted) = (matching.len(), wanted.to_owned());
    Err(match matching[..] {
        [one] => return Ok(one),
        [] => {
            let mut scored: Vec<_> =
                names.iter().map(|&n| (kernel_likeness(&wanted, n), n)).collect();
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            let nearest: Vec<_> = scored.into_iter().map(|(_, name)| name).collect();
            CompareError::NoSuchKernel { wanted, nearest: first(&nearest) }
        }
        _ if wanted == Launch::ONLY_KERNEL => {
            CompareError::UnnamedKernel { count, names: first(&matching) }
        }
        _ => CompareError::SeveralKernels { wanted, count, names: first(&matching) },
    })
}
