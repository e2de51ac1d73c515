//! The sites that IDs name.

use std::collections::{BTreeMap, BTreeSet};

use super::census::Build;
use super::error::{Result, SelectError};
use super::{Census, Origin, Selector, SiteId};
use crate::isa::{Arch, Offset};

/// How many IDs an error lists.
const LISTED: usize = 8;

/// By symbol.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Named(pub BTreeMap<String, BTreeSet<SiteAddress>>);

/// Which of a symbol's sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SiteAddress {
    pub offset: Offset,
    pub arch: Arch,
    pub origin: Origin,
}

impl Named {
    pub fn add(&mut self, symbol: &str, address: SiteAddress) {
        self.0.entry(symbol.to_owned()).or_default().insert(address);
    }

    pub fn of(&self, symbol: &str) -> impl Iterator<Item = SiteAddress> {
        self.0.get(symbol).into_iter().flatten().copied()
    }
}

impl Selector<'_> {
    /// Finds the one site of each ID. The first that names none becomes `absent_site`.
    pub(super) fn resolve<'i>(
        &mut self,
        census: &Census,
        ids: impl IntoIterator<Item = &'i SiteId>,
    ) -> Result<Named> {
        let mut named = Named::default();
        for id in ids {
            let is_loaded = |build: &&Build| self.takes_entry(build.origin.entry());
            let found: Vec<_> = census.matching(id).filter(is_loaded).collect();
            let qualified = |build: &Build, offset| census.id(&id.symbol, build.origin, offset);
            // Once the code has moved, the ID says nothing about it.
            if found.len() > 1 && !self.ids_were_applied {
                let first = found.iter().take(LISTED).map(|b| qualified(b, id.offset)).collect();
                return Err(SelectError::AmbiguousSite {
                    id: id.clone(),
                    count: found.len(),
                    first,
                });
            }
            if self.selection.allow_absent && id.copy.is_some() && found.len() == 1 {
                let plainer = SiteId { copy: None, ..id.clone() };
                if census.allowed_by(&plainer).count() == 1 {
                    return Err(SelectError::CopyInBuild { id: id.clone() });
                }
            }
            for &&Build { origin, arch, .. } in &found {
                named.add(&id.symbol, SiteAddress { offset: id.offset, arch, origin });
            }

            // A site of code that is not loaded is there all the same, unless the ID could be
            // meant for the code that is.
            let loaded: Vec<_> = census.allowed_by(id).filter(is_loaded).collect();
            let is_elsewhere = loaded.is_empty() && census.matching(id).next().is_some();
            if found.is_empty() && !is_elsewhere && self.absent_site.is_none() {
                let builds = match loaded.is_empty() {
                    true => census.builds_of(&id.symbol).iter().collect(),
                    false => loaded,
                };
                let sites = builds.iter().flat_map(|&b| b.sites.iter().map(move |&at| (b, at)));
                let mut sites: Vec<_> = sites.collect();
                sites.sort_by_key(|(_, at)| at.bytes().abs_diff(id.offset.bytes()));
                let nearest = sites.into_iter().take(LISTED).map(|(b, at)| qualified(b, at));
                self.absent_site = Some((id.clone(), nearest.collect()));
            }
        }
        Ok(named)
    }
}
