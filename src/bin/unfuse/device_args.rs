//! The flags that choose what runs the code.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use indicatif::ProgressBar;
use unfuse::Arch;
use unfuse::compare::{Remark, Run};
use unfuse::device::Device;
use unfuse::launch::{Compiling, Emulator, Gpu, parse_count};
use unfuse::programs::Platform;

use crate::cli::ui;

const EMULATED: &str = "in the emulator on the CPU";

/// An interpreter and the script with which it runs this command, where that is no executable itself.
pub static INTERPRETED: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// Where to run; `auto` takes a GPU that can run the code, and else the emulator
    #[arg(long, value_enum, default_value_t = DeviceChoice::Auto)]
    device: DeviceChoice,
    /// Take a program, your own test, or one kernel on the GPU [default: 60] to hang after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Stop the emulator after this many warp instructions in one block
    #[arg(long, value_name = "N", value_parser = parse_count::<u64>,
          default_value_t = Emulator::DEFAULT_BUDGET)]
    budget: u64,
    /// When the emulator compiles a kernel to the host's own code; the results are the same
    #[arg(long, value_enum, value_name = "WHEN", env = "UNFUSE_COMPILE", default_value_t = When::Hot)]
    compile: When,
    /// As `--truth` does.
    #[arg(skip)]
    pub needs_emulator: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DeviceChoice {
    Auto,
    Cpu,
    Gpu,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum When {
    Never,
    Hot,
    Always,
}

pub fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn open_gpu(time_limit: Duration) -> anyhow::Result<Gpu> {
    let gpu = match INTERPRETED.get() {
        Some((interpreter, script)) => Gpu::open_by_script(interpreter, script),
        None => Gpu::open(std::env::current_exe()?),
    };
    let mut gpu = gpu.context("no GPU can be used")?;
    gpu.time_limit = time_limit;
    Ok(gpu)
}

fn named(gpu: &Gpu) -> String {
    format!("the GPU, {} ({})", gpu.model(), gpu.arch())
}

impl DeviceArgs {
    /// Whether nothing is said of the device.
    pub fn is_default(&self) -> bool {
        (self.device, self.budget) == (DeviceChoice::Auto, Emulator::DEFAULT_BUDGET)
    }

    /// The inner error says why the emulator is to be used.
    fn gpu(&self) -> anyhow::Result<Result<Gpu, String>> {
        let timeout = self.timeout.unwrap_or(Gpu::DEFAULT_TIME_LIMIT);
        Ok(match self.device {
            DeviceChoice::Gpu if self.needs_emulator => {
                bail!("`--truth` runs {EMULATED}; leave out `--device gpu`")
            }
            DeviceChoice::Auto if self.needs_emulator => Err(match open_gpu(timeout) {
                Ok(gpu) => format!("`--truth` cannot run on {}", named(&gpu)),
                Err(_) => "`--truth` needs it".into(),
            }),
            DeviceChoice::Auto => open_gpu(timeout).map_err(|error| format!("{error:#}")),
            DeviceChoice::Cpu => Err("`--device cpu` was given".into()),
            DeviceChoice::Gpu => Ok(open_gpu(timeout)?),
        })
    }

    /// For one kernel. Calls `job` with the devices, best first, and with a callback that shows
    /// progress. Returns its result, and what the report should add. `doubts` are remarks on the launch.
    pub fn with_devices<T>(
        &self,
        doubts: Vec<String>,
        job: impl FnOnce(&[&dyn Device], &dyn Fn(Run)) -> unfuse::Result<T>,
    ) -> anyhow::Result<(T, Circumstances)> {
        let (gpu, bar) = (self.gpu()?, ui::progress_bar("running"));
        let emulator = (self.device != DeviceChoice::Gpu).then(|| self.emulator_with(bar.clone()));
        let mut devices: Vec<&dyn Device> = Vec::new();
        devices.extend(gpu.iter().map(|gpu| gpu as &dyn Device));
        devices.extend(emulator.iter().map(|emulator| emulator as &dyn Device));
        let result = job(&devices, &|run| {
            bar.reset();
            bar.set_message(describe(run));
        });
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

    /// For a whole program. Says at once which device it is, and why. `archs` are those of `--arch`.
    pub fn with_platform<T>(
        &self,
        archs: &[Arch],
        job: impl FnOnce(Platform) -> unfuse::Result<T>,
    ) -> anyhow::Result<T> {
        ensure!(archs.len() <= 1, "a program runs on one GPU, but `--arch` names {}", archs.len());
        let (wanted, emulator) = (archs.first().copied(), self.emulator());
        let gpu = self.gpu()?;
        let reason = match (&gpu, wanted) {
            (Ok(gpu), Some(arch)) if arch.number() != gpu.arch().number() => {
                if self.device == DeviceChoice::Gpu {
                    bail!(
                        "{}, is no {arch}; leave out `--arch`, or give `--device cpu`",
                        named(gpu)
                    );
                }
                &format!("{}, is no {arch}", named(gpu))
            }
            (Ok(gpu), _) => {
                ui::note(format_args!("this runs on {}", named(gpu)));
                return Ok(job(Platform::Gpu(gpu))?);
            }
            (Err(reason), _) => reason,
        };
        ui::note(format_args!("this runs {EMULATED}, since {reason}"));
        Ok(job(Platform::Emulator(&emulator, wanted))?)
    }

    fn emulator(&self) -> Emulator {
        Emulator::default().with_budget(self.budget).with_compiling(match self.compile {
            When::Never => Compiling::Never,
            When::Hot => Compiling::WhenHot,
            When::Always => Compiling::Always,
        })
    }

    fn emulator_with(&self, bar: ProgressBar) -> Emulator {
        self.emulator().with_progress(move |done, blocks| {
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
        let choice = match &self.gpu {
            Ok(gpu) if gpu.name() == device => format!("this ran on {}", named(gpu)),
            Ok(gpu) => format!("this ran {EMULATED}, since {}, cannot run this code", named(gpu)),
            Err(reason) => format!("this ran {EMULATED}, since {reason}"),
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
