//! A selection as the command's flags, which is also how a stamp records it.

use std::collections::BTreeSet;
use std::fmt;

use super::{Keep, Selection, SiteId};
use crate::isa::fused::Precision;

impl Selection {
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
