//! What the commands that take a whole program share.

pub mod html;
pub mod text;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use indicatif::{HumanCount, ProgressBar};
use unfuse::Arch;
use unfuse::compare::{Remark, Run};
use unfuse::launch::parse_count;
use unfuse::programs::{Cache, Headway, Invocation, Supervisor};

use crate::cli::device_args::{DeviceArgs, describe};
use crate::cli::{advice, children, ui};

/// The steps of the bar for each launch.
const STEPS: u64 = 1000;
const CACHE_VARIABLE: &str = "UNFUSE_CACHE_MB";

pub struct Request<'a> {
    /// The program and its arguments.
    pub command: &'a [OsString],
    pub device: &'a DeviceArgs,
    pub archs: &'a [Arch],
    /// The files to compare.
    pub outputs: Vec<PathBuf>,
}

impl Request<'_> {
    pub fn with<T>(
        self,
        supervisor: Terminal,
        job: impl FnOnce(&Invocation) -> unfuse::Result<T>,
    ) -> anyhow::Result<T> {
        let stdin = io::stdin();
        // What is typed cannot be given to several runs whose prompts nobody sees.
        let input = stdin.as_fd().try_clone_to_owned().ok().filter(|_| !stdin.is_terminal());
        let cache = cache()?;
        self.device.with_platform(self.archs, |platform| {
            let mut invocation = Invocation::new(&self.command[0], platform);
            invocation.arguments = self.command[1..].to_vec();
            (invocation.input, invocation.outputs) = (input.map(File::from), self.outputs);
            (invocation.time_limit, invocation.supervisor) = (self.device.timeout, &supervisor);
            invocation.cache = cache;
            job(&invocation)
        })
    }
}

fn cache() -> anyhow::Result<Option<Cache>> {
    let mut cache = Cache::of_user();
    if let Some(text) = std::env::var_os(CACHE_VARIABLE).filter(|text| !text.is_empty()) {
        let megabytes: u64 = parse_count(&text.to_string_lossy()).context(CACHE_VARIABLE)?;
        cache.iter_mut().for_each(|cache| cache.limit = megabytes.saturating_mul(1 << 20));
    }
    Ok(cache.filter(|cache| cache.limit > 0))
}

pub struct Terminal<'a> {
    /// `None` where the terminal is the program's.
    bar: Option<ProgressBar>,
    before_run: &'a (dyn Fn(Run) + Sync),
}

impl<'a> Terminal<'a> {
    pub fn left_to_the_program() -> Self {
        Self { bar: None, before_run: &|_| {} }
    }

    pub fn with_progress(before_run: &'a (dyn Fn(Run) + Sync)) -> Self {
        Self { bar: Some(ui::progress_bar("running")), before_run }
    }
}

impl Supervisor for Terminal<'_> {
    fn wait(
        &self,
        command: &mut Command,
        limit: Option<Duration>,
    ) -> io::Result<Option<ExitStatus>> {
        let status = children::run(command, limit);
        if self.bar.is_some() {
            // They could change the files that are about to be put back.
            children::stop_all();
        }
        status
    }

    fn starting(&self, run: Run) {
        (self.before_run)(run);
        if let Some(bar) = &self.bar {
            bar.reset();
            bar.set_prefix(describe(run));
        }
    }

    fn progress(&self, Headway { launch, launches, blocks_done, blocks, .. }: Headway) {
        let Some(bar) = self.bar.as_ref().filter(|bar| !bar.is_hidden()) else { return };
        let within = STEPS * blocks_done / blocks.max(1);
        // Until the number of launches is known, the bar is that of one launch.
        let (done, all) =
            launches.map_or((0, 1), |all| (launch.saturating_sub(1), all.max(launch)));
        bar.update(|state| {
            state.set_len(all * STEPS);
            state.set_pos(done * STEPS + within);
        });
        if blocks == 0 {
            bar.set_message(format!("launch {}", HumanCount(launch)));
        }
    }

    fn remark(&self, mut remark: Remark) {
        advice::reword_remark(&mut remark);
        ui::note(remark);
    }
}
