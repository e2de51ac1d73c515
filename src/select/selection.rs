//! What the user asked for.

use super::named::{Named, SiteAddress};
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
            exactly.add(kernel, SiteAddress { offset, arch, origin });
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
}
