//! Runs every job on one damaged file, and says what went wrong.

use std::ops::ControlFlow;

use fastrand::Rng;
use unfuse::launch::{Argument, Emulator, Launch};
use unfuse::{DisasmOptions, Error, Keep, SplitOptions};

/// How the finding starts that our own output failed verification.
const UNVERIFIED: &str = "unverified";

/// Damaged code may be unsound in itself, and then the verifier is right to stop it. Such a case is
/// still worth a look, since it may show what the rewriter takes on trust.
pub fn is_harmless(finding: &str) -> bool {
    finding.starts_with(UNVERIFIED)
}

/// An error is a fine answer to damage. This finds the answers that contradict one another.
pub fn run_all(original: &[u8], damaged: &[u8], rng: &mut Rng) -> Result<(), String> {
    let mut options = SplitOptions::default();
    options.selection.keep.extend(rng.bool().then_some(Keep::None));
    (options.schedule, options.skip_unsupported) = (rng.u8(..4) != 0, rng.u8(..4) == 0);

    let mut listing = DisasmOptions::default();
    listing.live = rng.bool();
    _ = unfuse::disassemble(damaged, &listing, |_| ControlFlow::Continue(()));
    _ = unfuse::verify(original, damaged);
    _ = unfuse::verify(damaged, original);
    emulate(damaged);
    if rng.u8(..4) == 0 {
        split_a_part(damaged, rng);
    }
    let listed = unfuse::list(damaged, &options.selection);

    let split = match unfuse::split(damaged, &options) {
        Ok(split) => split,
        Err(Error::Unverified(faults)) => {
            return Err(format!("{UNVERIFIED} ({:?}): {}", faults[0].kind, faults[0]));
        }
        Err(error) if error.to_string().is_empty() => return Err("silent error".into()),
        Err(_) => return Ok(()),
    };
    // Rewriting PTX does not check its grammar, so nonsense may turn into other nonsense.
    if split.report.ptx.rewritten > 0 {
        return Ok(());
    }
    if let Ok(sites) = listed
        && split.report.skipped.is_empty()
        && sites.len() != split.report.split
    {
        return Err(format!("miscounted: {} listed, {} split", sites.len(), split.report.split));
    }
    match unfuse::split(&split.bytes, &options) {
        Ok(again) if again.bytes == split.bytes => Ok(()),
        Ok(_) => Err("a second split changed the file".into()),
        Err(error) => Err(format!("a second split failed: {error}")),
    }
}

/// Lines, kernels and IDs take other paths, above all into PTX.
fn split_a_part(damaged: &[u8], rng: &mut Rng) {
    let (mut options, way) = (SplitOptions::default(), rng.u8(..4));
    let Some(site) = rng.choice(unfuse::list(damaged, &options.selection).unwrap_or_default())
    else {
        return;
    };
    let line = format!("{}:{}", site.file.unwrap_or_default(), site.line.unwrap_or(1));
    match way {
        0 => options.selection.sites.push(site.id),
        1 => options.selection.keep.push(Keep::Site(site.id)),
        2 => options.selection.kernels.push(site.kernel),
        _ => options.selection.lines.extend(line.parse()),
    }
    if let Ok(split) = unfuse::split(damaged, &options) {
        _ = unfuse::verify(damaged, &split.bytes);
    }
}

/// With the signature that the kernels of `cubins/src/cases` share, and that others refuse.
fn emulate(cubin: &[u8]) {
    let args = Argument::parse_all(&["f64[256]=normal", "f64[256]", "i32:16"], 0).unwrap();
    _ = Launch::new("k", 1, 32, args).run(&Emulator::default().with_budget(5_000), cubin);
}
