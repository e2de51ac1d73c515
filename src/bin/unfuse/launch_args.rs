//! The flags that describe a launch.

use std::path::PathBuf;

use anyhow::{Context, bail};
use unfuse::launch::{Dimensions, Launch, comma_doubts, parse_count};

pub const ARGUMENT_FORMS: &str = "\
Forms of --arg, and of what follows NAME= in --symbol:
  x.npy  x.npz:name        a pointer to that array; f32:x.npy converts it
  f32:x.bin                a pointer to a file's raw bytes; f32[32x32]=x.bin gives them a shape
  f32[1024]                a pointer to zeros (also f16, bf16, f64, i8 to u64); f32[32x32] has a shape
  f32[1024]=normal         a pointer to random values; also =uniform, =uniform(-1,1), =normal(5,0.1)
  f32[1024]=1.5            a pointer to copies of one value
  i32:7  f32:2.5           a value
  hex:0000803f             a struct's bytes, in memory order";

#[derive(clap::Args)]
#[command(next_help_heading = "Launch (--kernel names the kernel, unless there is only one)")]
pub struct LaunchArgs {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    grid: Option<Sizes>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    block: Option<Sizes>,
    /// Dynamic shared memory
    #[arg(long, value_name = "BYTES", value_parser = parse_count::<u32>, default_value_t = 0)]
    shared: u32,
    /// One for each of the kernel's parameters, in order
    #[arg(long = "arg", value_name = "ARG")]
    args: Vec<String>,
    /// Fill a __constant__ or __device__ variable before the launch
    #[arg(long = "symbol", value_name = "NAME=ARG", value_parser = symbol)]
    symbols: Vec<(String, String)>,
    /// Fixes the random values
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>, default_value_t = 0)]
    seed: u64,
    /// Take all of the above from a launch file, such as one that --save wrote
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = ["grid", "block", "shared", "args", "symbols", "seed"])]
    launch: Option<PathBuf>,
}

#[derive(Clone)]
struct Sizes {
    dimensions: Dimensions,
    doubts: Vec<String>,
}

fn sizes(text: &str) -> unfuse::Result<Sizes> {
    Ok(Sizes { dimensions: text.parse()?, doubts: comma_doubts(text) })
}

fn symbol(text: &str) -> anyhow::Result<(String, String)> {
    let parts = text.split_once('=').map(|(name, content)| (name.trim(), content));
    let (name, content) = parts
        .filter(|(name, _)| !name.is_empty() && !name.contains('['))
        .context("write the variable's name and its content, like 'weights=f32[4]=0.25'")?;
    Ok((name.into(), content.into()))
}

impl LaunchArgs {
    /// The flags that mean nothing without a launch.
    pub const OWN: [&str; 7] = ["grid", "block", "shared", "args", "symbols", "seed", "launch"];

    /// `kernels` are the values of `--kernel`. It comes with what the user should know of how it was read.
    pub fn launch(&self, kernels: &[String]) -> anyhow::Result<(Launch, Vec<String>)> {
        let (mut launch, doubts) = match (&self.launch, &self.grid, &self.block) {
            (Some(path), ..) => Launch::read_with_notes(path)?,
            (None, Some(grid), Some(block)) => {
                let mut launch =
                    Launch::new(Launch::ONLY_KERNEL, grid.dimensions, block.dimensions, Vec::new());
                launch.shared = self.shared;
                let doubts = launch.parse_inputs(&self.args, &self.symbols, self.seed)?;
                (launch, [&grid.doubts[..], &block.doubts, &doubts].concat())
            }
            _ => bail!(
                "a launch needs `--grid`, `--block` and an `--arg` for each parameter, or `--launch FILE.toml`; \
                 to run a whole program, put `--` before it"
            ),
        };

        match kernels {
            [] => {}
            [kernel] => launch.kernel = kernel.clone(),
            _ => {
                bail!("a launch runs one kernel, but `--kernel` was given {} times", kernels.len())
            }
        }
        Ok((launch, doubts))
    }
}
