//! Listing the sites of a whole file.

use rayon::prelude::*;

use super::entries::{self, Opened};
use super::error::Result;
use crate::container::{Container, Kind};
use crate::cubin::Cubin;
use crate::isa::describe;
use crate::select::{Census, Selection, Selector, Site, SourceLine};

pub fn list(input: &[u8], selection: &Selection) -> Result<Vec<Site>> {
    let container = Container::parse(input)?;
    entries::require_supported_code(&container)?;
    list_taken(&Selector::new(selection, &container)?)
}

/// The sites of one of [`Container::entries`], with the IDs that they have in the whole input.
/// The selection's `archs` do not count, and a plain ID means that entry's site.
pub(crate) fn list_entry(input: &[u8], entry: usize, selection: &Selection) -> Result<Vec<Site>> {
    list_taken(&Selector::of_entry(selection, &Container::parse(input)?, entry)?)
}

fn list_taken(selector: &Selector) -> Result<Vec<Site>> {
    let container = selector.container;
    let lists = container.entries().par_iter().enumerate().with_max_len(1).map(|(index, entry)| {
        let sites = entries::open(index, selector, |opened| match opened {
            Opened::Cubin(cubin) if selector.is_repeat(index) => {
                Ok(selector.choose(index, cubin).map(|_| Vec::new())?)
            }
            Opened::Cubin(cubin) => cubin_sites(index, cubin, selector),
            Opened::Ptx(ptx) if container.kind() == Kind::Ptx => {
                Ok(selector.choose_in_ptx(index, ptx)?.describe(ptx))
            }
            Opened::Ptx(ptx) => {
                selector.see_ptx(index, ptx);
                Ok(Vec::new())
            }
            Opened::Uncovered(..) => Ok(Vec::new()),
        });
        sites.map_err(|error| entry.blame(error))
    });
    let lists: Vec<_> = lists.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    entries::require_all_terms(selector)?;
    let mut sites: Vec<_> = lists.into_iter().flatten().collect();
    Census::qualify(selector, &mut sites);
    Ok(sites)
}

fn cubin_sites(entry: usize, cubin: &Cubin, selector: &Selector) -> Result<Vec<Site>> {
    let target = cubin.target()?;
    let (_, mut choices) = selector.choose(entry, cubin)?;
    selector.label(cubin, &mut choices)?;
    let lines = cubin.line_table()?;
    let (origin, member) = (selector.origin_of(entry), selector.container.member_of(entry));
    let mut sites = Vec::new();
    for (code, choice) in cubin.code().iter().zip(choices).filter(|(_, c)| !c.sites.is_empty()) {
        let mut make = Site::maker(code.name, cubin.arch(), member);
        let words: Vec<_> = code.words().collect();
        sites.extend(choice.sites.iter().map(|chosen| {
            let text = describe(words[chosen.offset.index()], target, chosen.offset);
            let places = lines.locate(code.id, chosen.offset);
            let places = places.map(|place| SourceLine::new(place.file, place.line));
            let site = make(origin, chosen.offset, chosen.precision, text, places.collect());
            Site { math: choice.math.at(chosen.offset).map(Into::into), ..site }
        }));
    }
    Ok(sites)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::fixture;
    use crate::pipeline::{SplitOptions, split};

    #[test]
    fn an_entrys_sites_are_those_of_the_whole_and_serve_for_its_cubin_too() {
        let (input, all) = (fixture("containers/twins.a"), Selection::default());
        let container = Container::parse(&input).unwrap();
        let sites = list_entry(&input, 2, &all).unwrap();
        assert_eq!(sites, list(&input, &all).unwrap()[1..]);

        let named = |id| {
            let mut selection = all.clone();
            selection.sites.push(id);
            selection
        };
        let plain = crate::SiteId::plain(&sites[0].kernel, sites[0].offset);
        assert_eq!(list_entry(&input, 2, &named(plain)).unwrap(), sites);
        assert_eq!(list_entry(&input, 2, &named(sites[0].id.clone())).unwrap(), sites);
        assert_eq!(list_entry(&input, 0, &named(sites[0].id.clone())).unwrap(), []);

        let exactly = SplitOptions::new(Selection::exactly(&sites));
        let cubin = container.entries()[2].unpack().unwrap();
        assert_eq!(split(&cubin, &exactly).unwrap().report.split, 1);
    }
}
