//! One run of a program, with its own streams and files.

use std::process::ExitStatus;

use super::Invocation;
use super::attempt::{Attempt, Books, Finished, Remarks};
use super::codes::{Codes, Variant};
use crate::device::AbortKind;
use crate::experiment::Doubt;
use crate::experiment::error::{CompareError, Result};
use crate::host;
use crate::pipeline::SplitOptions;

/// Without `options`, it runs as it was compiled.
pub fn run(invocation: &Invocation, options: Option<&SplitOptions>) -> Result<ExitStatus> {
    let Invocation { platform, supervisor, time_limit, .. } = *invocation;
    let (mut codes, mut remarks) = (
        Codes::new(options.unwrap_or(&SplitOptions::default()), invocation.cache.clone()),
        Remarks::default(),
    );
    let variant = options.map_or(Variant::Fused, |_| Variant::Split);
    let mut attempt = Attempt::new(variant, supervisor, (&mut codes, &mut remarks, Books::None));
    attempt.tells_at_once = true;
    let wait = |command: &mut _| supervisor.wait(command, time_limit);
    let status = host::run(&mut invocation.command(), platform, &attempt, None, wait)?;
    let Finished { abort, launches, .. } = attempt.finish()?;
    if let Some(hang) = abort.filter(|abort| abort.kind == AbortKind::Hang) {
        return Err(hang.into());
    }
    let status = status.ok_or_else(|| super::runner::late(time_limit.unwrap_or_default()))?;
    if options.is_some() {
        let fused = |why: Doubt| format!("nothing was split: {why}");
        let remark = match codes.require_all_terms() {
            _ if launches == 0 && !codes.has_unseen_launches => Some(fused(Doubt::NothingLaunched)),
            Err(CompareError::Within { place, error }) => Some(format!("in {place}, {error}")),
            // To list the sites of a library takes as long as to split them.
            Ok(()) if codes.has_launched_split_code() => None,
            terms => match terms.and_then(|()| codes.candidates())?.is_empty() {
                true => Some(fused(codes.why_none()?)),
                false => None,
            },
        };
        remark.into_iter().for_each(|remark| supervisor.remark(remark.into()));
    }
    Ok(status)
}
