//! Whether a launch suits a kernel and the limits of every GPU.

use super::{Argument, Dimensions, Launch};
use crate::cubin::Code;
use crate::error::{Error, Result};

const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
const MAX_THREADS: u32 = 1024;
/// Of the GPU that has the most.
const MAX_SHARED: u32 = 227 << 10;
const POINTER_SIZE: usize = 8;

impl Launch {
    pub(crate) fn check(&self, kernel: &Code) -> Result<()> {
        self.check_arguments(kernel)?;
        check_dimensions("grid", self.grid, MAX_GRID)?;
        check_dimensions("block", self.block, MAX_BLOCK)?;
        let (block, threads) = (self.block, self.block.count());
        let limit = kernel.thread_limit().unwrap_or(MAX_THREADS).min(MAX_THREADS);
        let problem = match kernel.required_threads.map(Dimensions::from) {
            Some(required) if required != block => {
                format!("it must be launched with a block of {required}, not {block}")
            }
            _ if threads > limit.into() => {
                format!("a block of {threads} threads is too large; it allows at most {limit}")
            }
            _ if self.shared > MAX_SHARED => {
                format!("no GPU has more than {MAX_SHARED} bytes of shared memory for a block")
            }
            _ => return Ok(()),
        };
        Err(Error::input(problem))
    }

    fn check_arguments(&self, kernel: &Code) -> Result<()> {
        let sizes: Vec<usize> = kernel.parameters.iter().map(|p| p.size as usize).collect();
        if sizes.len() != self.args.len() {
            return Err(Error::input(format!(
                "it takes {} {} (of {sizes:?} bytes), but got {}",
                sizes.len(),
                if sizes.len() == 1 { "argument" } else { "arguments" },
                self.args.len()
            )));
        }
        for (position, (argument, size)) in self.args.iter().zip(sizes).enumerate() {
            let (given, what) = match argument {
                Argument::Buffer(_) => (POINTER_SIZE, "a pointer".to_owned()),
                Argument::Value(value) => (value.len(), value.to_string()),
            };
            if given != size {
                return Err(Error::input(format!(
                    "argument {position} (counting from 0) must be {size} bytes, but {what} is {given}"
                )));
            }
        }
        Ok(())
    }
}

fn check_dimensions(name: &str, sizes: Dimensions, limits: [u32; 3]) -> Result<()> {
    let fits = |(size, limit): (u32, u32)| (1..=limit).contains(&size);
    if <[u32; 3]>::from(sizes).into_iter().zip(limits).all(fits) {
        return Ok(());
    }
    let limits = Dimensions::from(limits);
    Err(Error::input(format!("a {name} of {sizes} is impossible; it runs from 1,1,1 to {limits}")))
}
