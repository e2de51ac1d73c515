//! What the user asked for.

use std::collections::BTreeSet;
use std::fmt;

use super::Precision;
use super::{Keep, LineRange, Site, SiteId};
use crate::isa::Arch;

/// Which sites to split. The default is every FFMA.
///
/// Different fields narrow one another, the items of one field widen it, and an empty field
/// narrows nothing. It prints as the command's flags, in a form that equal selections share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// If empty: single precision, or whatever precision the sites in `sites` have.
    pub ops: Vec<Precision>,
    /// Globs, with `*` and `?`, for mangled or demangled names.
    pub kernels: Vec<String>,
    pub archs: Vec<Arch>,
    /// A site is on its own line, and on every line that it was inlined at.
    pub lines: Vec<LineRange>,
    pub sites: Vec<SiteId>,
    pub keep: Vec<Keep>,
    /// Whether a kernel, line, site or architecture that the input lacks is no error, as when one
    /// selection serves all the files of a build.
    pub allow_absent: bool,
    pub(super) exactly: Option<BTreeSet<(SiteId, Arch)>>,
}

impl Selection {
    /// These sites and no others, even if there are none.
    pub fn exactly<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let sites = sites.into_iter().map(|site| (site.id.clone(), site.arch)).collect();
        Self { exactly: Some(sites), ..Self::default() }
    }

    /// Whether sites of this precision can be selected.
    pub fn takes(&self, precision: Precision) -> bool {
        if self.ops.is_empty() {
            precision == Precision::F32 || !self.sites.is_empty() || self.exactly.is_some()
        } else {
            self.ops.contains(&precision)
        }
    }

    pub fn keeps_math(&self) -> bool {
        self.keep.contains(&Keep::Math)
    }

    /// The command's flags for this selection, a word an item, sorted and without repeats.
    pub fn to_flags(&self) -> Vec<String> {
        fn sorted(values: impl IntoIterator<Item = impl ToString>) -> BTreeSet<String> {
            values.into_iter().map(|value| value.to_string()).collect()
        }
        let exact = || self.exactly.iter().flatten();
        let ops = Precision::ALL.into_iter().filter(|&precision| self.takes(precision));
        let flags = [
            ("--ops", sorted([ops.map(|op| op.to_string()).collect::<Vec<_>>().join(",")])),
            ("--kernel", sorted(&self.kernels)),
            ("--arch", sorted(self.archs.iter().chain(exact().map(|(_, arch)| arch)))),
            ("--line", sorted(&self.lines)),
            ("--site", sorted(self.sites.iter().chain(exact().map(|(id, _)| id)))),
            ("--keep", sorted(&self.keep)),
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
