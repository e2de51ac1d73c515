//! An inconclusive run: what to tell the user to try.

use std::io::{self, Write};

use unfuse::compare::{Doubt, Verdict};

use crate::cli::ui::{self, WARNING};

pub const EXIT_STATUS: u8 = 4;

/// What was run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tried {
    Launch,
    Command,
    Program,
}

pub fn of(verdict: &Verdict) -> Option<&Doubt> {
    if let Verdict::Inconclusive(doubt) = verdict { Some(doubt) } else { None }
}

pub fn write(out: &mut dyn Write, doubt: &Doubt, tried: Tried) -> io::Result<()> {
    writeln!(out, "{WARNING}Inconclusive:{WARNING:#} {}.", ui::plain(doubt))?;
    writeln!(out, "{}", ui::plain(advice(doubt, tried)))
}

pub fn advice(doubt: &Doubt, tried: Tried) -> String {
    match (doubt, tried) {
        (Doubt::NoSiteSelected { in_math: 0, others: 0 }, _) => {
            "Check that this is the code that you mean, built for a GPU, and neither with \
             -fmad=false nor split before."
        }
        (Doubt::NoSiteSelected { others: 0, .. }, _) => {
            "`--keep none` splits those too, although they are only accurate when fused."
        }
        (Doubt::NoSiteSelected { .. }, _) => {
            "Leave out `--ops`, `--line`, `--site` and `--keep`; `unfuse list` shows what they select."
        }
        (Doubt::NoSiteRan, Tried::Launch) => {
            "Check the sizes, counts and flags among the arguments, and `--grid` and `--block`."
        }
        (Doubt::NoSiteRan, Tried::Command) => {
            "The command reads the code, but passes when every selected site traps. Have it run \
             those kernels and check their results, or select others."
        }
        (Doubt::NothingLaunched, _) => {
            "Check its arguments and what it printed: `unfuse run --fused` shows that. Where it \
             keeps results and reuses them, move those away."
        }
        (Doubt::NoSiteRan | Doubt::NothingWritten | Doubt::NothingFinite, Tried::Program) => {
            "Give it an input with which it does the computation in question, and check the \
             selection."
        }
        (Doubt::NothingPrinted, _) => {
            "Name its result files with `--output FILE`, or bisect `--on memory`. If it prints to \
             stderr, run it as sh -c './app 2>&1'."
        }
        (Doubt::PrintsDiffer, _) => {
            "Store those values in a buffer, or give the whole program after `--`, whose output is \
             measured."
        }
        (Doubt::Unmeasured, _) => "Use a smaller problem, or leave out the tolerance.",
        (Doubt::NothingWritten, _) => {
            "Give inputs that are not all zeros, such as 'f32[N]=normal', and check the other \
             arguments. If the results are meant to be zeros, fill the output first: 'f32[N]=-1'."
        }
        (Doubt::NothingFinite, _) => {
            "Give inputs that the kernel can compute with, such as 'f32[N]=uniform(1,2)' or your own \
             .npy files, and check the other arguments."
        }
        (Doubt::UnsetVariables(variables), _) => {
            let flags = variables.iter().map(|variable| {
                let (element, size) = if variable.bytes % 4 == 0 { ("f32", 4) } else { ("u8", 1) };
                format!("--symbol '{}={element}[{}]=1'", variable.name, variable.bytes / size)
            });
            let flags = flags.collect::<Vec<_>>().join(" ");
            return format!("Set what the host would, with its own types and values, as in {flags}.");
        }
        (Doubt::NotLoaded, _) => {
            "Have the command load OUTPUT, and fail if it cannot. Check its path, any copy or cache \
             of it, and that it holds a cubin that fits your GPU, which else runs the PTX."
        }
        (Doubt::Unrepeatable, Tried::Launch) => {
            "Atomics or a race may be the cause. Set a tolerance above that noise, such as \
             `--rtol 1e-5`, or use `--device cpu`."
        }
        (Doubt::Unrepeatable, Tried::Program) => {
            "Fix its random seeds, and have it set all the memory that it reads. On a GPU, \
             `--device cpu` rules out atomics and races."
        }
        (Doubt::Unrepeatable, Tried::Command) => {
            "Make the command repeatable: fix its seeds, allow for the order of atomics, and keep \
             nothing from one run to the next."
        }
        _ => "",
    }
    .into()
}
