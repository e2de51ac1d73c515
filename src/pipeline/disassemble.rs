//! Listing the code of a whole file.

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::entries::{self, Opened};
use super::error::{PipelineError, Result};
use crate::container::{Container, Kind};
use crate::cubin::Cubin;
use crate::disasm::{Columns, Lister};
use crate::isa::Arch;
use crate::select::{Selection, Selector};

/// How many kernels are listed in parallel, and so held in memory.
const BATCH: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DisasmOptions {
    /// As in [`Selection`].
    pub kernels: Vec<String>,
    pub archs: Vec<Arch>,
    /// Whether to show the registers that are live before each instruction.
    pub live: bool,
    /// Whether to show each instruction's two 64-bit halves, the low one first.
    pub hex: bool,
}

pub fn disassemble(
    input: &[u8],
    options: &DisasmOptions,
    take: &mut dyn FnMut(&str) -> ControlFlow<()>,
) -> Result<()> {
    let container = Container::parse(input)?;
    if container.kind() == Kind::Ptx {
        return Err(PipelineError::NoMachineCode);
    }
    entries::require_supported_code(&container)?;
    let mut selection = Selection::default();
    (selection.kernels, selection.archs) = (options.kernels.clone(), options.archs.clone());
    let selector = Selector::new(&selection, &container)?;
    let columns = Columns { live: options.live, hex: options.hex };
    for (index, entry) in container.entries().iter().enumerate() {
        let flow = entries::open(index, &selector, |opened| match opened {
            Opened::Cubin(_) if selector.is_repeat(index) => Ok(ControlFlow::Continue(())),
            Opened::Cubin(cubin) => {
                list_cubin(cubin, selector.takes_code(index, cubin), columns, take)
            }
            Opened::Ptx(ptx) => {
                selector.see_ptx(index, ptx);
                Ok(ControlFlow::Continue(()))
            }
            Opened::Uncovered(..) => Ok(ControlFlow::Continue(())),
        });
        if flow.map_err(|error| entry.blame(error))?.is_break() {
            return Ok(());
        }
    }
    entries::require_all_terms(&selector)
}

fn list_cubin(
    cubin: &Cubin,
    taken: Vec<bool>,
    columns: Columns,
    take: &mut dyn FnMut(&str) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let taken = cubin.code().iter().zip(taken);
    let taken: Vec<_> = taken.filter_map(|(code, is_taken)| is_taken.then_some(code)).collect();
    let lister = Lister::new(cubin, columns)?;
    Ok(taken.chunks(BATCH).try_for_each(|batch| {
        let listings: Vec<_> = batch.par_iter().map(|code| lister.listing(code)).collect();
        listings.iter().try_for_each(|listing| take(listing))
    }))
}
