//! Listing the sites of a whole file.

use rayon::prelude::*;

use super::entries::{self, Opened};
use super::ptx;
use crate::container::ptx::{Ptx, Split};
use crate::container::{Container, Kind};
use crate::cubin::Cubin;
use crate::error::Result;
use crate::isa::{Offset, Target, describe};
use crate::select::{Selection, Selector, Site, SourceLine};

/// The sites that [`split`](super::split) would split, in the order of the file.
///
/// PTX that is embedded beside cubins is not listed. The offset of a site in a bare PTX file is
/// its line there.
pub fn list(input: &[u8], selection: &Selection) -> Result<Vec<Site>> {
    let container = Container::parse(input)?;
    entries::require_supported_code(&container)?;
    let selector = Selector::new(selection);
    let lists = container.entries().par_iter().with_max_len(1).map(|entry| {
        let sites = entries::open(entry, &selector, |opened| match opened {
            Opened::Cubin(cubin) => cubin_sites(cubin, &selector),
            Opened::Ptx(module) if container.kind() == Kind::Ptx => ptx_sites(module, &selector),
            Opened::Ptx(module) => {
                module.function_names().for_each(|name| _ = selector.takes_kernel(name));
                Ok(Vec::new())
            }
            Opened::Uncovered(..) => Ok(Vec::new()),
        });
        sites.map_err(|error| entry.blame(error))
    });
    let lists: Vec<_> = lists.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
    entries::require_all_terms(&container, &selector)?;
    Ok(lists.into_iter().flatten().collect())
}

fn cubin_sites(cubin: &Cubin, selector: &Selector) -> Result<Vec<Site>> {
    let target = Target::of(cubin.arch())?;
    let (_, mut choices) = selector.choose(cubin)?;
    selector.label(cubin, &mut choices)?;
    let lines = cubin.line_table()?;
    let mut sites = Vec::new();
    for (code, choice) in cubin.code().iter().zip(choices).filter(|(_, c)| !c.sites.is_empty()) {
        let (kernel, words) =
            (Site::maker(code.name, cubin.arch()), code.words().collect::<Vec<_>>());
        sites.extend(choice.sites.iter().map(|chosen| {
            let text = describe(words[chosen.offset.index()], target, chosen.offset);
            let places = lines.locate(code.id, chosen.offset);
            let places =
                places.map(|place| SourceLine { file: place.file.into(), line: place.line });
            let site = kernel(chosen.offset, chosen.precision, text, places.collect());
            Site { math: choice.math.at(chosen.offset).map(Into::into), ..site }
        }));
    }
    Ok(sites)
}

fn ptx_sites(module: &Ptx, selector: &Selector) -> Result<Vec<Site>> {
    if let Split::Inexpressible = ptx::attempt(module, selector) {
        return Err(ptx::inexpressible());
    }
    let sites = module.sites();
    let chosen = sites
        .filter(|s| selector.selection.takes(s.precision) && selector.takes_kernel(s.function));
    let sites = chosen.map(|site| {
        let places = site.source.map(|(file, line)| SourceLine { file: file.into(), line });
        let kernel = Site::maker(site.function, module.arch());
        kernel(Offset(site.line as u32), site.precision, site.text, places.into_iter().collect())
    });
    Ok(sites.collect())
}
