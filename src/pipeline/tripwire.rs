//! Variants that cannot work, which show whether a run has anything to do with the code.

use super::entries::{self, Opened};
use super::error::Result;
use crate::container::{Container, Edit, Kind};
use crate::cubin::{Cubin, Edits};
use crate::isa::{Trap, Word};
use crate::select::{Choice, Selection, Selector, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tripwire {
    /// A thread that reaches one of the sites traps.
    TrapAtSites,
    /// No cubin that holds one of the sites can be loaded.
    Unloadable,
}

impl Tripwire {
    /// All else in the file stays as it is.
    pub(crate) fn set(self, input: &[u8], sites: &[Site]) -> Result<Vec<u8>> {
        let container = Container::parse(input)?;
        if container.kind() == Kind::Ptx {
            return Ok(self.in_ptx(input, sites));
        }
        let selection = Selection::exactly(sites);
        let selector = Selector::new(&selection, &container)?;
        let repacked = container.repack(|entry, _| {
            let index = container.index_of(entry);
            entries::open(index, &selector, |opened| match opened {
                Opened::Cubin(cubin) => {
                    Ok((self.in_cubin(cubin, &selector.choose(index, cubin)?.1)?, ()))
                }
                _ => Ok((Edit::Keep, ())),
            })
        })?;
        Ok(repacked.file.to_vec())
    }

    fn in_cubin(self, cubin: &Cubin, choices: &[Choice]) -> Result<Edit> {
        if choices.iter().all(|choice| choice.sites.is_empty()) {
            return Ok(Edit::Keep);
        }
        if self == Self::Unloadable {
            return Ok(Edit::Replace(vec![0; size_of_val(cubin.file_header())]));
        }
        let (trap, mut edits) = (Trap::new(cubin.target()?), Edits::new(cubin));
        for (code, choice) in cubin.code().iter().zip(choices) {
            let mut words: Vec<_> = code.words().collect();
            for site in &choice.sites {
                let word = &mut words[site.offset.index()];
                *word = trap.in_place_of(*word).unwrap_or(*word);
            }
            edits.replace(code.section, words.into_iter().flat_map(Word::to_bytes).collect());
        }
        Ok(Edit::Replace(edits.write()?))
    }

    /// The offset of a site in PTX is its line.
    fn in_ptx(self, text: &[u8], sites: &[Site]) -> Vec<u8> {
        if self == Self::Unloadable {
            return Vec::new();
        }
        let mut lines: Vec<_> =
            text.split_inclusive(|&byte| byte == b'\n').map(Vec::from).collect();
        for site in sites {
            lines[site.offset.bytes() as usize - 1].splice(..0, *b"trap; ");
        }
        lines.concat()
    }
}
