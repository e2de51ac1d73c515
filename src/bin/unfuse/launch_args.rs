//! The flags that describe a launch and choose what runs it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use unfuse::compare::Run;
use unfuse::launch::{Argument, Backend, Dimensions, Emulator, Gpu, Launch};

use crate::ui;

pub const ARGUMENT_FORMS: &str = "\
Forms of --arg:
  x.npy                    a pointer to that array
  f32[1024]                a pointer to zeros (also f16, f64, i8 to u64); f32[32,32] has a shape
  f32[1024]=normal         a pointer to random values; also =uniform, =uniform(-1,1), =normal(5,0.1)
  f32[1024]=1.5            a pointer to copies of one value
  i32:7  f32:2.5           a value
  hex:0000803f             a struct's bytes, in memory order";

#[derive(clap::Args)]
#[group(id = "launching", multiple = true)]
#[command(next_help_heading = "Launch (--kernel names the kernel, unless there is only one)")]
pub struct LaunchArgs {
    /// Blocks in the grid
    #[arg(long, value_name = "X[,Y,Z]")]
    grid: Option<Dimensions>,
    /// Threads in a block
    #[arg(long, value_name = "X[,Y,Z]")]
    block: Option<Dimensions>,
    /// Dynamic shared memory
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// One for each of the kernel's parameters, in order
    #[arg(long = "arg", value_name = "ARG")]
    args: Vec<String>,
    /// Fixes the random values
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Take all of the above from a launch file, such as one that --save wrote
    #[arg(long, value_name = "FILE.toml", conflicts_with_all = ["grid", "block", "shared", "args", "seed"])]
    launch: Option<PathBuf>,
    /// Where to run; `auto` takes a GPU that can run the code, and else the emulator
    #[arg(long, value_enum, default_value_t = Device::Auto)]
    device: Device,
    /// Stop a run on the GPU after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds,
          default_value = Gpu::DEFAULT_TIME_LIMIT.as_secs().to_string())]
    timeout: Duration,
    /// Stop the emulator after this many warp instructions in one block
    #[arg(long, value_name = "N", default_value_t = Emulator::DEFAULT_BUDGET)]
    budget: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Device {
    Auto,
    Cpu,
    Gpu,
}

pub fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn open_gpu(time_limit: Duration) -> anyhow::Result<Gpu> {
    let mut gpu = Gpu::open(std::env::current_exe()?).context("no GPU can be used")?;
    gpu.time_limit = time_limit;
    Ok(gpu)
}

impl LaunchArgs {
    /// `kernels` are the values of `--kernel`.
    pub fn launch(&self, kernels: &[String]) -> anyhow::Result<Launch> {
        let mut launch = match (&self.launch, self.grid, self.block) {
            (Some(path), ..) => Launch::read(path)?,
            (None, Some(grid), Some(block)) => {
                let args = Argument::parse_all(&self.args, self.seed)?;
                let mut launch = Launch::new(Launch::ONLY_KERNEL, grid, block, args);
                launch.shared = self.shared;
                launch
            }
            _ => bail!(
                "a launch needs `--grid`, `--block` and an `--arg` for each parameter, or `--launch FILE.toml`"
            ),
        };
        match kernels {
            [] => {}
            [kernel] => launch.kernel = kernel.clone(),
            _ => {
                bail!("a launch runs one kernel, but `--kernel` was given {} times", kernels.len())
            }
        }
        Ok(launch)
    }

    /// Calls `job` with the back ends, best first, and with a callback that shows progress.
    pub fn with_backends<T>(
        &self,
        job: impl FnOnce(&[&dyn Backend], &dyn Fn(Run)) -> unfuse::Result<T>,
    ) -> anyhow::Result<T> {
        let gpu = match self.device {
            Device::Auto => open_gpu(self.timeout).ok(),
            Device::Cpu => None,
            Device::Gpu => Some(open_gpu(self.timeout)?),
        };
        let bar = ui::progress_bar("running");
        let emulator = (self.device != Device::Gpu).then(|| self.emulator(bar.clone()));
        let mut backends: Vec<&dyn Backend> = Vec::new();
        backends.extend(gpu.iter().map(|gpu| gpu as &dyn Backend));
        backends.extend(emulator.iter().map(|emulator| emulator as &dyn Backend));
        Ok(job(&backends, &|run| {
            bar.reset();
            bar.set_message(describe(run));
        })?)
    }

    fn emulator(&self, bar: ProgressBar) -> Emulator {
        Emulator::default().with_budget(self.budget).with_progress(move |done, blocks| {
            bar.set_length(blocks);
            bar.set_position(done);
        })
    }
}

pub fn describe(run: Run) -> String {
    match run.split {
        _ if run.tripwire.is_some() => format!("run {}, broken on purpose", run.number),
        0 => format!("run {}, the original", run.number),
        sites => format!("run {}, {} split", run.number, ui::count(sites, "site")),
    }
}
