//! Every place in a file that has a function of a given name, which decides what an ID means.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::error::Result;
use super::in_cubin::sites_of;
use super::{Origin, Selector, Site, SiteId};
use crate::container::ptx::{Ptx, Role};
use crate::container::{Content, Entry, Kind};
use crate::cubin::{Cubin, CubinError};
use crate::isa::{Arch, Offset, Target};

/// It does not depend on the selection, so neither do the IDs.
#[derive(Default)]
pub struct Census {
    /// By symbol, in the order of the file.
    builds: FxHashMap<String, Vec<Build>>,
    /// The selections that the cubins among them were split with.
    pub(super) stamps: FxHashSet<String>,
}

/// One cubin's code for a symbol.
pub(super) struct Build {
    pub origin: Origin,
    pub arch: Arch,
    /// From 1, among the builds for this target.
    copy: u32,
    /// Ascending, whatever their precision.
    pub sites: Vec<Offset>,
}

impl Build {
    fn has_site(&self, offset: Offset) -> bool {
        self.sites.binary_search(&offset).is_ok()
    }
}

#[derive(Default)]
struct Found {
    builds: Vec<(String, Build)>,
    stamps: Vec<String>,
}

impl Census {
    /// Of as much of the selector's file as the IDs of those functions' sites depend on.
    pub fn for_ids(selector: &Selector, symbols: &FxHashSet<&str>) -> Self {
        let container = selector.container;
        let mut cubins = container.entries().iter().filter(|e| e.content() == Content::Cubin);
        if cubins.nth(1).is_none() && container.kind() != Kind::Ptx {
            return Self::default();
        }
        Self::take(selector, symbols)
    }

    /// Gives each an ID that no other site has.
    pub fn qualify(&self, sites: &mut [Site]) {
        for site in sites.iter_mut().filter(|_| !self.builds.is_empty()) {
            site.id = self.id(&site.kernel, site.origin, site.offset);
        }
    }

    pub(super) fn take(selector: &Selector, symbols: &FxHashSet<&str>) -> Self {
        let mut census = Self::default();
        if symbols.is_empty() {
            return census;
        }
        let entries = selector.container.entries().par_iter().enumerate().with_max_len(1);
        // An entry that cannot be read has no site to name. It is an error where it is selected.
        let found = entries.filter_map(|(index, entry)| match entry.content() {
            Content::Cubin if !selector.is_repeat(index) => {
                in_cubin(entry, selector.origin_of(index), symbols).ok()
            }
            Content::Ptx if selector.container.kind() == Kind::Ptx => in_ptx(entry, symbols).ok(),
            _ => None,
        });
        for Found { builds, stamps } in found.collect::<Vec<_>>() {
            census.stamps.extend(stamps);
            for (symbol, build) in builds {
                let earlier = census.builds.entry(symbol).or_default();
                let last = earlier.iter().rfind(|other| other.arch == build.arch);
                earlier.push(Build { copy: last.map_or(1, |last| last.copy + 1), ..build });
            }
        }
        census
    }

    pub(super) fn builds_of(&self, symbol: &str) -> &[Build] {
        self.builds.get(symbol).map_or(&[], Vec::as_slice)
    }

    /// The builds that the ID's qualifiers allow, whether or not they have such a site.
    pub(super) fn allowed_by(&self, id: &SiteId) -> impl Iterator<Item = &Build> {
        self.builds_of(&id.symbol).iter().filter(|build| {
            id.arch.is_none_or(|arch| arch == build.arch)
                && id.copy.is_none_or(|copy| copy == build.copy)
        })
    }

    pub(super) fn matching(&self, id: &SiteId) -> impl Iterator<Item = &Build> {
        self.allowed_by(id).filter(|build| build.has_site(id.offset))
    }

    pub(super) fn id(&self, symbol: &str, origin: Origin, offset: Offset) -> SiteId {
        let mut id = SiteId::plain(symbol, offset);
        let builds = self.builds_of(symbol);
        let Ok(own) = builds.binary_search_by_key(&origin, |build| build.origin) else { return id };
        let own = &builds[own];
        let rivals = || builds.iter().filter(|b| b.origin != origin && b.has_site(offset));
        id.arch = rivals().next().map(|_| own.arch);
        id.copy = rivals().find(|rival| rival.arch == own.arch).map(|_| own.copy);
        id
    }
}

fn in_cubin(entry: &Entry, origin: Origin, symbols: &FxHashSet<&str>) -> Result<Found> {
    entry.arch().map(Target::of).transpose().map_err(CubinError::Target)?;
    let bytes = entry.unpack()?;
    let cubin = Cubin::parse(&bytes)?;
    let (arch, target) = (cubin.arch(), cubin.target()?);
    let wanted = cubin.code().iter().filter(|code| symbols.contains(code.name));
    let builds = wanted.map(|code| {
        let sites = sites_of(code, target).map(|site| site.offset).collect();
        (code.name.to_owned(), Build { origin, arch, copy: 0, sites })
    });
    let stamps = cubin.stamps()?.into_iter().map(|stamp| stamp.selection).collect();
    Ok(Found { builds: builds.collect(), stamps })
}

/// An offset is a line here, so the second sites of all lines count as a second build.
fn in_ptx(entry: &Entry, symbols: &FxHashSet<&str>) -> Result<Found> {
    let text = entry.unpack()?;
    let (ptx, mut found) = (Ptx::parse(&text)?, Found::default());
    let addresses = ptx_addresses(&ptx);
    for (_, function) in ptx.defined().filter(|(_, function)| symbols.contains(function.name)) {
        let first = found.builds.len();
        for &(offset, origin) in addresses[function.operations.clone()].iter().flatten() {
            let builds = &mut found.builds[first..];
            match builds.binary_search_by_key(&origin, |(_, build)| build.origin) {
                Ok(known) => builds[known].1.sites.push(offset),
                Err(_) => {
                    let build = Build { origin, arch: ptx.arch, copy: 0, sites: vec![offset] };
                    found.builds.push((function.name.to_owned(), build));
                }
            }
        }
    }
    Ok(found)
}

/// For each operation of a bare PTX file that is a site, where it is.
pub(super) fn ptx_addresses(ptx: &Ptx) -> Vec<Option<(Offset, Origin)>> {
    let (lines, mut addresses) = (ptx.lines(), vec![None; ptx.operations.len()]);
    for (_, function) in ptx.defined() {
        let sites = function.operations.clone().filter(|&n| ptx.operations[n].role() == Role::Site);
        for on_line in sites.collect::<Vec<_>>().chunk_by(|&a, &b| lines[a] == lines[b]) {
            for (nth, &site) in on_line.iter().enumerate() {
                addresses[site] = Some((Offset(lines[site]), Origin::OnPtxLine(nth)));
            }
        }
    }
    addresses
}
