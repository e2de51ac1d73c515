//! Listing the sites of a whole file.

use rayon::prelude::*;

use super::entries::{self, Opened};
use super::error::Result;
use crate::container::{Container, Kind};
use crate::cubin::Cubin;
use crate::isa::describe;
use crate::select::{Census, Choice, Origin, Selection, Selector, Site, SourceLine};

/// The sites of a file that has been read through, to be described a part at a time.
pub struct Listing<'a> {
    container: Container<'a>,
    found: Vec<Found>,
    census: Census,
}

enum Found {
    /// The index of its entry, and a choice for each code section.
    InCubin(usize, Origin, Vec<Choice>),
    InPtx(Vec<Site>),
}

pub fn list(input: &[u8], selection: &Selection) -> Result<Vec<Site>> {
    Listing::of(input, selection)?.whole()
}

/// The sites of one of [`Container::entries`], with the IDs that they have in the whole input.
/// The selection's `archs` do not count, and a plain ID means that entry's site.
pub(crate) fn list_entry(input: &[u8], entry: usize, selection: &Selection) -> Result<Vec<Site>> {
    let container = Container::parse(input)?;
    let (found, census) = find(&Selector::of_entry(selection, &container, entry)?)?;
    Listing { container, found, census }.whole()
}

impl<'a> Listing<'a> {
    pub fn of(input: &'a [u8], selection: &Selection) -> Result<Self> {
        let container = Container::parse(input)?;
        entries::require_supported_code(&container)?;
        let (found, census) = find(&Selector::new(selection, &container)?)?;
        Ok(Self { container, found, census })
    }

    /// None is empty, and no kernel lies in two.
    pub fn into_parts(mut self) -> impl Iterator<Item = Result<Vec<Site>>> {
        std::mem::take(&mut self.found).into_iter().map(move |found| {
            let mut sites = match found {
                Found::InCubin(entry, origin, choices) => self.describe(entry, origin, &choices)?,
                Found::InPtx(sites) => sites,
            };
            self.census.qualify(&mut sites);
            Ok(sites)
        })
    }

    fn whole(self) -> Result<Vec<Site>> {
        let mut sites = Vec::new();
        self.into_parts().try_for_each(|part| part.map(|part| sites.extend(part))).map(|()| sites)
    }

    fn describe(&self, entry: usize, origin: Origin, choices: &[Choice]) -> Result<Vec<Site>> {
        let bytes = self.container.entries()[entry].unpack()?;
        let cubin = Cubin::parse(&bytes)?;
        let (target, lines, member) =
            (cubin.target()?, cubin.line_table()?, self.container.member_of(entry));
        let sections =
            cubin.code().par_iter().zip(choices).filter(|(_, own)| !own.sites.is_empty());
        let sites = sections.flat_map_iter(|(code, choice)| {
            let (mut make, lines) = (Site::maker(code.name, cubin.arch(), member), &lines);
            let words: Vec<_> = code.words().collect();
            choice.sites.iter().map(move |chosen| {
                let text = describe(words[chosen.offset.index()], target, chosen.offset);
                let places = lines.locate(code.id, chosen.offset);
                let places = places.map(|place| SourceLine::new(place.file, place.line));
                let site = make(origin, chosen.offset, chosen.precision, text, places.collect());
                Site { math: choice.math.at(chosen.offset).map(Into::into), ..site }
            })
        });
        Ok(sites.collect())
    }
}

/// Meets every error that the file holds, so that none comes once some sites are out.
fn find(selector: &Selector) -> Result<(Vec<Found>, Census)> {
    let container = selector.container;
    let lists = container.entries().par_iter().enumerate().with_max_len(1).map(|(index, entry)| {
        let found = entries::open(index, selector, |opened| match opened {
            Opened::Cubin(cubin) if selector.is_repeat(index) => {
                Ok(selector.choose(index, cubin).map(|_| None)?)
            }
            Opened::Cubin(cubin) => {
                let (_, mut choices) = selector.choose(index, cubin)?;
                selector.label(cubin, &mut choices)?;
                cubin.line_table()?;
                let chosen =
                    cubin.code().iter().zip(&choices).filter(|(_, own)| !own.sites.is_empty());
                let symbols = Vec::from_iter(chosen.map(|(code, _)| code.name.to_owned()));
                Ok(Some((Found::InCubin(index, selector.origin_of(index), choices), symbols)))
            }
            Opened::Ptx(ptx) if container.kind() == Kind::Ptx => {
                let sites = selector.choose_in_ptx(index, ptx)?.describe(ptx);
                let symbols = sites.iter().map(|site| site.kernel.clone()).collect();
                Ok(Some((Found::InPtx(sites), symbols)))
            }
            Opened::Ptx(ptx) => {
                selector.see_ptx(index, ptx);
                Ok(None)
            }
            Opened::Uncovered(..) => Ok(None),
        });
        found.map_err(|error| entry.blame(error))
    });
    let lists: Vec<_> = lists.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    entries::require_all_terms(selector)?;
    let (found, symbols): (_, Vec<_>) =
        lists.into_iter().flatten().filter(|(_, symbols)| !symbols.is_empty()).unzip();
    Ok((found, Census::for_ids(selector, &symbols.iter().flatten().map(String::as_str).collect())))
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
