//! `unfuse list`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use unfuse::{Input, PtxPolicy, Selection, Site, SplitOptions, UncoveredKind};

use crate::selection_args::SelectionArgs;
use crate::ui::{self, FAINT, STRONG, WARNING};

/// List the sites that `split` would split
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse list kernel.cubin
  unfuse list app --kernel 'solve*' --ops f32,f64 --keep math
  unfuse list kernel.cubin --line solver.cu:40-60 --json")]
pub struct Args {
    /// A cubin, fatbin, PTX file, object, archive, shared library or executable
    input: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    sites: &'a [Site],
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let selection = Selection::from(args.selection);
    let input = Input::open(&args.input)?;
    let sites =
        unfuse::list(&input, &selection).with_context(|| args.input.display().to_string())?;
    if args.json {
        ui::print_json(&Json { sites: &sites })?;
    } else {
        ui::print(|out| write_sites(out, &sites))?;
    }
    match sites.iter().filter(|site| site.math.is_some()).count() {
        _ if sites.is_empty() => {
            ui::note(format!("no site matches `{selection}`"));
            note_unread_code(&input, selection);
        }
        0 => {}
        math => ui::note(format!(
            "{} in maths sequences that are only accurate when fused; `--keep math` leaves them out",
            ui::count(math, "site")
        )),
    }
    Ok(ExitCode::SUCCESS)
}

/// Says why nothing was found, where that is because no cubin could be read.
pub fn note_unread_code(input: &Input, selection: Selection) {
    // With no site to split and the PTX left alone, this only takes stock.
    let mut options = SplitOptions::new(selection);
    options.ptx = PtxPolicy::Keep;
    let Ok(split) = unfuse::split(input, &options) else { return };
    split.report.uncovered.iter().for_each(|code| ui::note(format_args!("not read: {code}")));
    let is_unreadable = |kind| matches!(kind, UncoveredKind::UnsupportedArch | UncoveredKind::Ptx);
    if split.report.kernels.is_empty()
        && split.report.uncovered.iter().any(|code| is_unreadable(code.kind))
    {
        ui::note("nvcc makes machine code that can be read with `-arch=sm_70` or later");
    }
}

fn write_sites(out: &mut dyn Write, sites: &[Site]) -> io::Result<()> {
    let same_kernel =
        |a: &Site, b: &Site| a.offset <= b.offset && (a.arch, &a.kernel) == (b.arch, &b.kernel);
    for group in sites.chunk_by(same_kernel) {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let count = ui::count(group.len(), "site");
        writeln!(out, "{STRONG}{}{STRONG:#} ({}): {count}", first.demangled, first.arch)?;
        let id_width = last.id.to_string().len();
        let text_width = group.iter().map(|site| site.text.len()).max().unwrap_or(0);
        for site in group {
            // A width in a format string must be under 65,536, and a mangled name need not be.
            let id = site.id.to_string();
            let gap = " ".repeat(id_width.saturating_sub(id.len()));
            let last_column = site.file.is_none() && site.math.is_none();
            let text_width = if last_column { 0 } else { text_width };
            write!(out, "  {id}{gap}  {:text_width$}", site.text)?;
            if let (Some(file), Some(line)) = (&site.file, site.line) {
                write!(out, "  {file}:{line}")?;
            }
            if let Some(call) = site.inlined_at.last() {
                write!(out, " {FAINT}inlined at {call}{FAINT:#}")?;
            }
            if let Some(math) = &site.math {
                write!(out, "  {WARNING}math: {math}{WARNING:#}")?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}
