//! The flags that describe a launch and choose what runs it.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use unfuse::compare::{Remark, Run};
use unfuse::device::Device;
use unfuse::launch::{Dimensions, Emulator, Gpu, Launch, comma_doubts, parse_count};

use crate::ui;

pub const ARGUMENT_FORMS: &str = "\
Forms of --arg, and of what follows NAME= in --symbol:
  x.npy  x.npz:name        a pointer to that array; f32:x.npy converts it
  f32:x.bin                a pointer to a file's raw bytes; f32[32x32]=x.bin gives them a shape
  f32[1024]                a pointer to zeros (also f16, bf16, f64, i8 to u64); f32[32x32] has a shape
  f32[1024]=normal         a pointer to random values; also =uniform, =uniform(-1,1), =normal(5,0.1)
  f32[1024]=1.5            a pointer to copies of one value
  i32:7  f32:2.5           a value
  hex:0000803f             a struct's bytes, in memory order";

const EMULATED: &str = "this ran in the emulator on the CPU";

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
    /// Where to run; `auto` takes a GPU that can run the code, and else the emulator
    #[arg(long, value_enum, default_value_t = DeviceChoice::Auto)]
    device: DeviceChoice,
    /// Take a run on the GPU [default: 60], or of your own test, to hang after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Stop the emulator after this many warp instructions in one block
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>,
          default_value_t = Emulator::DEFAULT_BUDGET)]
    budget: u64,
    /// What the user should know of how the launch was read.
    #[arg(skip)]
    doubts: RefCell<Vec<String>>,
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DeviceChoice {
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
    /// The flags that mean nothing without a launch.
    pub const OWN: [&str; 9] =
        ["grid", "block", "shared", "args", "symbols", "seed", "launch", "device", "budget"];

    /// `kernels` are the values of `--kernel`.
    pub fn launch(&self, kernels: &[String]) -> anyhow::Result<Launch> {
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
                "a launch needs `--grid`, `--block` and an `--arg` for each parameter, or `--launch FILE.toml`"
            ),
        };
        self.doubts.replace(doubts);
        match kernels {
            [] => {}
            [kernel] => launch.kernel = kernel.clone(),
            _ => {
                bail!("a launch runs one kernel, but `--kernel` was given {} times", kernels.len())
            }
        }
        Ok(launch)
    }

    /// Calls `job` with the devices, best first, and with a callback that shows progress. Returns
    /// its result, and what the report should add.
    pub fn with_devices<T>(
        &self,
        job: impl FnOnce(&[&dyn Device], &dyn Fn(Run)) -> unfuse::Result<T>,
    ) -> anyhow::Result<(T, Circumstances)> {
        let timeout = self.timeout.unwrap_or(Gpu::DEFAULT_TIME_LIMIT);
        let gpu = match self.device {
            DeviceChoice::Auto => open_gpu(timeout).map_err(|error| format!("{error:#}")),
            DeviceChoice::Cpu => Err("`--device cpu` was given".into()),
            DeviceChoice::Gpu => Ok(open_gpu(timeout)?),
        };
        let bar = ui::progress_bar("running");
        let emulator = (self.device != DeviceChoice::Gpu).then(|| self.emulator(bar.clone()));
        let mut devices: Vec<&dyn Device> = Vec::new();
        devices.extend(gpu.iter().map(|gpu| gpu as &dyn Device));
        devices.extend(emulator.iter().map(|emulator| emulator as &dyn Device));
        let result = job(&devices, &|run| {
            bar.reset();
            bar.set_message(describe(run));
        });
        let doubts = self.doubts.take();
        match result {
            Ok(result) => Ok((result, Circumstances { doubts, gpu })),
            // No report will hold the remarks, and they may well explain the error.
            Err(error) => {
                bar.finish_and_clear();
                doubts.iter().for_each(ui::note);
                if matches!(error, unfuse::Error::Unsupported(_))
                    && self.device == DeviceChoice::Auto
                {
                    gpu.err().into_iter().for_each(ui::note);
                }
                Err(error.into())
            }
        }
    }

    fn emulator(&self, bar: ProgressBar) -> Emulator {
        Emulator::default().with_budget(self.budget).with_progress(move |done, blocks| {
            bar.set_length(blocks);
            bar.set_position(done);
        })
    }
}

/// How the launch was read, and how the device was chosen.
pub struct Circumstances {
    doubts: Vec<String>,
    /// Or why there is none.
    gpu: Result<Gpu, String>,
}

impl Circumstances {
    /// `device` is the name of the device that ran.
    pub fn into_notes(self, device: &str) -> Vec<Remark> {
        let named = |gpu: &Gpu| format!("the GPU, {} ({})", gpu.model(), gpu.arch());
        let choice = match &self.gpu {
            Ok(gpu) if gpu.name() == device => format!("this ran on {}", named(gpu)),
            Ok(gpu) => format!("{EMULATED}, since {}, cannot run this code", named(gpu)),
            Err(reason) => format!("{EMULATED}, since {reason}"),
        };
        self.doubts.into_iter().chain([choice]).map(Remark::from).collect()
    }
}

pub fn describe(run: Run) -> String {
    match run.split {
        _ if run.tripwire.is_some() => format!("run {}, broken on purpose", run.number),
        0 => format!("run {}, the original", run.number),
        sites => format!("run {}, {} split", run.number, ui::count(sites, "site")),
    }
}
