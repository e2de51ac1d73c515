//! Splitting the same code in many ways, as a bisection does.

use std::sync::OnceLock;

use super::error::Result;
use super::split::require_no_faults;
use super::{SplitOptions, split};
use crate::container::{Container, Kind};
use crate::cubin::{Cubin, Stamp};
use crate::rewrite::{Analysis, rewrite_again};
use crate::select::{Selection, Selector, Site};

/// What is kept from one variant of a file to the next.
#[derive(Default)]
pub struct Variants(OnceLock<Vec<Analysis>>);

impl Variants {
    /// The bytes that [`split`] gives for exactly these sites. `input` is the same each time.
    pub fn split<'s>(
        &self,
        input: &[u8],
        sites: impl IntoIterator<Item = &'s Site>,
        options: &SplitOptions,
    ) -> Result<Vec<u8>> {
        let options = SplitOptions { selection: Selection::exactly(sites), ..options.clone() };
        let container = Container::parse(input)?;
        if container.kind() != Kind::Cubin {
            return Ok(split(input, &options)?.bytes);
        }
        let (cubin, selector) =
            (Cubin::parse(input)?, Selector::new(&options.selection, &container)?);
        let (_, choices) = selector.choose(0, &cubin)?;
        let sites = Vec::from_iter(choices.iter().map(|own| own.offsets()));
        let known = self.0.get_or_init(|| cubin.code().iter().map(|_| Analysis::new()).collect());
        let Some(changes) = rewrite_again(&cubin, &sites, &options.for_rewriter(), known)?.changes
        else {
            return Ok(input.to_vec());
        };
        let bytes = changes.apply(&Stamp::new(selector.stamp(0, &cubin)))?;
        if options.verify {
            require_no_faults(&cubin, &bytes)?;
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::fixture;
    use crate::pipeline::list;

    #[test]
    fn each_variant_is_what_a_split_of_its_own_gives() {
        let (input, variants) = (fixture("emu/speed.sm_80.cubin"), Variants::default());
        let (all, mut random) =
            (list(&input, &Selection::default()).unwrap(), fastrand::Rng::with_seed(2));
        for share in [0, 3, 1, 4, 2] {
            let sites = Vec::from_iter(all.iter().filter(|_| random.u8(..4) < share));
            let alone =
                split(&input, &SplitOptions::new(Selection::exactly(sites.clone()))).unwrap();
            assert_eq!(alone.report.split, sites.len());
            assert!(
                variants.split(&input, sites, &SplitOptions::default()).unwrap() == alone.bytes
            );
        }
    }
}
