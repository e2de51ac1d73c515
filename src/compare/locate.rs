//! Picks the kernel, the architecture and the device for a launch.

use std::collections::BTreeSet;

use rayon::prelude::*;
use wildmatch::WildMatch;

use crate::container::{Container, Content, Entry};
use crate::cubin::Cubin;
use crate::error::{Error, Result};
use crate::isa::{Arch, Target};
use crate::launch::{Backend, Launch};
use crate::pipeline::list_entry;
use crate::select::{Selection, Spellings, demangle, kernel_likeness, listed};

/// How many names an error lists.
const LISTED: usize = 8;

pub(super) struct Located<'a> {
    /// Among the entries of the input.
    pub entry: usize,
    pub cubin: Vec<u8>,
    pub arch: Arch,
    /// The mangled name.
    pub kernel: String,
    pub backend: &'a dyn Backend,
    pub notes: Vec<String>,
}

/// A kernel in one cubin of the input.
struct Build {
    entry: usize,
    arch: Arch,
    name: String,
}

/// Takes the first of `backends` that can run a build of the kernel, and the newest such build.
pub(super) fn locate<'a>(
    input: &[u8],
    name: &str,
    selection: &Selection,
    backends: &[&'a dyn Backend],
) -> Result<Located<'a>> {
    let container =
        Container::parse(input).map_err(|error| Error::from(error).within("the input"))?;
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
        |builds: &[&Build]| listed(builds.iter().map(|b| b.arch).collect::<BTreeSet<_>>());
    let built_for = format!("{} is built for {}", demangle(kernel), archs_of(&builds));
    // The inputs of a device link are not what runs.
    narrow(&mut builds, |build| !entries[build.entry].is_link_leftover());
    let gpus = &selection.archs;
    let best = |gpu: &Arch| gpu.best_cubins(builds.iter().map(|build| build.arch));
    let loaded: Vec<_> = gpus.iter().flat_map(best).collect();
    builds.retain(|build| gpus.is_empty() || loaded.contains(&build.arch));
    if builds.is_empty() {
        return Err(Error::input(format!("{built_for}, and not for {}", listed(gpus))));
    }
    if builds.len() > 1 && !selection.sites.is_empty() {
        let has_sites = |sites: Vec<_>| !sites.is_empty();
        narrow(&mut builds, |build| list_entry(input, build.entry, selection).is_ok_and(has_sites));
    }

    let mut notes = Vec::new();
    for &backend in backends {
        let runnable = builds.iter().rev().filter(|build| backend.supports(build.arch));
        let Some(&&Build { entry, arch, .. }) = runnable.max_by_key(|build| build.arch) else {
            notes.push(format!("the {} cannot run {} code", backend.name(), archs_of(&builds)));
            continue;
        };
        if builds.iter().any(|build| build.arch != arch) {
            notes.push(format!("{built_for}; this is {arch}, and `--arch` picks another"));
        }
        if let copies @ 2.. = builds.iter().filter(|build| build.arch == arch).count() {
            notes.push(format!("{copies} cubins for {arch} hold this kernel; this is the first, and `--site` picks another"));
        }
        let cubin = entries[entry].unpack()?.into_owned();
        return Ok(Located { entry, cubin, arch, kernel: kernel.to_owned(), backend, notes });
    }
    Err(Error::unsupported(format!(
        "{built_for}, but {}; build it for another architecture, or try another `--device`",
        notes.join(" and ")
    )))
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

fn no_kernels(entries: &[Entry]) -> Error {
    if entries.is_empty() || entries.iter().any(is_readable_cubin) {
        return Error::input("the input holds no kernel");
    }
    Error::unsupported(
        "the input holds no cubin for sm_70 or later, and PTX and LTO-IR cannot be run; \
         compile it with `nvcc -cubin -arch=sm_80` or the like"
            .to_owned(),
    )
}

/// The one kernel that `wanted` means.
fn resolve<'n>(wanted: &str, names: &BTreeSet<&'n str>) -> Result<&'n str> {
    if let Some(exact) = names.get(wanted) {
        return Ok(exact);
    }
    let glob = WildMatch::new(wanted);
    let matching: Vec<_> =
        names.iter().copied().filter(|n| Spellings::of(n).matches(&glob)).collect();
    let show = |names: &[&str]| -> String {
        let lines = names.iter().take(LISTED).map(|&name| match demangle(name) {
            plain if plain == name => format!("\n  {name}"),
            plain => format!("\n  {plain}  ({name})"),
        });
        lines.collect()
    };
    Err(Error::input(match matching[..] {
        [one] => return Ok(one),
        [] => {
            let mut scored: Vec<_> =
                names.iter().map(|&n| (kernel_likeness(wanted, n), n)).collect();
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            let nearest: Vec<_> = scored.into_iter().map(|(_, name)| name).collect();
            format!("no kernel is named `{wanted}`; the nearest names:{}", show(&nearest))
        }
        _ if wanted == Launch::ONLY_KERNEL => {
            let count = matching.len();
            format!(
                "there are {count} kernels; name one with `--kernel`, such as:{}",
                show(&matching)
            )
        }
        _ => format!(
            "`{wanted}` matches {} kernels; name one, such as:{}",
            matching.len(),
            show(&matching)
        ),
    }))
}
