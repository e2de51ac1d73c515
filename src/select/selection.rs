//! What the user asked for.

use std::collections::BTreeSet;
use std::fmt;

use super::named::{Address, Named};
use super::{Keep, LineRange, Site, SiteId};
use crate::isa::Arch;
use crate::isa::fused::Precision;

/// Which sites to split. The default is every site outside division, square root and the maths
/// library.
///
/// Different fields narrow one another, the items of one field widen it, and an empty field
/// narrows nothing. It prints as the command's flags, in a form that equal selections share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// If empty, all of them.
    pub ops: Vec<Precision>,
    /// Globs, with `*` and `?`, for mangled or demangled names. A kernel brings along the device
    /// functions that it calls.
    pub kernels: Vec<String>,
    /// GPUs. Each takes what it would load from each fatbin: the cubin that fits best, or else
    /// the PTX.
    pub archs: Vec<Arch>,
    /// A site is on its own line, and on every line that it was inlined at.
    pub lines: Vec<LineRange>,
    /// Each must name one site among the code for `archs`.
    pub sites: Vec<SiteId>,
    pub keep: Vec<Keep>,
    /// Whether a kernel, line, site or architecture that the input lacks is no error, as when one
    /// selection serves all the files of a build.
    pub allow_absent: bool,
    pub(super) exactly: Option<Named>,
}

impl Selection {
    /// These sites and no others, even if there are none: not their copies in other cubins, nor
    /// embedded PTX. It is for the file that they were listed in, or a cubin taken out of that.
    pub fn exactly<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let mut exactly = Named::default();
        for &Site { ref kernel, offset, arch, origin, .. } in sites {
            exactly.add(kernel, Address { offset, arch, origin });
        }
        Self { exactly: Some(exactly), ..Self::default() }
    }

    /// Whether sites of this precision can be selected.
    pub fn takes(&self, precision: Precision) -> bool {
        self.ops.is_empty() || self.ops.contains(&precision)
    }

    /// Whether the maths sequences stay fused. A site that is named is split wherever it is.
    pub fn keeps_math(&self) -> bool {
        let names_sites = !self.sites.is_empty() || self.exactly.is_some();
        !names_sites && (self.keep.contains(&Keep::Math) || !self.keep.contains(&Keep::None))
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.exactly.is_some()
    }

    /// Whether it names sites by their offsets, which a split changes.
    pub(crate) fn has_offsets(&self) -> bool {
        self.kept_sites().next().is_some() || !self.sites.is_empty() || self.is_exact()
    }

    pub(super) fn has_lines(&self) -> bool {
        self.kept_lines().next().is_some() || !self.lines.is_empty()
    }

    pub(super) fn kept_lines(&self) -> impl Iterator<Item = &LineRange> {
        self.keep
            .iter()
            .filter_map(|keep| if let Keep::Line(range) = keep { Some(range) } else { None })
    }

    pub(super) fn kept_sites(&self) -> impl Iterator<Item = &SiteId> {
        self.keep.iter().filter_map(|keep| if let Keep::Site(id) = keep { Some(id) } else { None })
    }

    fn precisions(&self) -> Vec<Precision> {
        Precision::ALL.into_iter().filter(|&precision| self.takes(precision)).collect()
    }

    /// The command's flags for this selection, a word an item, sorted and without repeats.
    pub fn to_flags(&self) -> Vec<String> {
        let splits_math = !self.keeps_math() && self.sites.is_empty() && self.exactly.is_none();
        self.flags_with(splits_math.then_some(Keep::None))
    }

    /// As a stamp records it. There the maths is split unless it says `--keep math`.
    pub(crate) fn to_stamp(&self) -> String {
        let keeps_math = self.keeps_math() || self.keep.contains(&Keep::Math);
        self.flags_with(keeps_math.then_some(Keep::Math)).join(" ")
    }

    fn flags_with(&self, math: Option<Keep>) -> Vec<String> {
        fn sorted(values: impl IntoIterator<Item = impl ToString>) -> BTreeSet<String> {
            values.into_iter().map(|value| value.to_string()).collect()
        }
        let exact = self.exactly.iter().flat_map(|named| &named.0).flat_map(|(symbol, sites)| {
            sites.iter().map(|site| (site.arch, SiteId::plain(symbol, site.offset)))
        });
        // Without a flag of its own, no site at all would read as every site.
        let nothing = self.exactly.as_ref().filter(|named| named.0.is_empty()).map(|_| "");
        let (exact_archs, exact_sites): (Vec<_>, Vec<_>) = exact.unzip();
        let ops: Vec<_> = self.precisions().iter().map(Precision::to_string).collect();
        let places = self.keep.iter().filter(|keep| !matches!(keep, Keep::Math | Keep::None));
        let flags = [
            ("--ops", sorted([ops.join(",")])),
            ("--kernel", sorted(self.kernels.iter().map(String::as_str).chain(nothing))),
            ("--arch", sorted(self.archs.iter().chain(&exact_archs))),
            ("--line", sorted(&self.lines)),
            ("--site", sorted(self.sites.iter().chain(&exact_sites))),
            ("--keep", sorted(places.chain(&math))),
        ];
        let pairs = flags.into_iter().flat_map(|(flag, values)| {
            values.into_iter().map(move |value| [flag.to_owned(), value])
        });
        pairs.flatten().collect()
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_flags().join(" "))
    }
}
