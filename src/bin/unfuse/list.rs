//! `unfuse list`.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;
use unfuse::{Input, NoteKind, PtxPolicy, Report, Selection, Site, SplitOptions, UncoveredKind};

use crate::cli::selection_args::SelectionArgs;
use crate::cli::split::still_fused;
use crate::cli::ui::{self, FAINT, STRONG, WARNING};

/// List the sites that `split` would split
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  unfuse list kernel.cubin
  unfuse list app --kernel 'solve*' --arch sm_89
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

#[derive(Serialize)]
struct Json<S> {
    sites: S,
}

/// An array that is written as its items come.
struct Streamed<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Streamed<I> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let selection = Selection::from(args.selection);
    let (input, name) = (Input::open(&args.input)?, || args.input.display().to_string());
    let mut ending = Ok(());
    let parts = unfuse::list_in_parts(&input, &selection).with_context(name)?;
    let mut parts =
        parts.map_while(|part| part.map_err(|error| ending = Err(error)).ok()).peekable();
    let is_empty = parts.peek().is_none();
    if args.json {
        ui::print_json(&Json { sites: Streamed(RefCell::new(parts.flatten())) })?;
    } else {
        ui::print(move |out| parts.try_for_each(|sites| write_sites(out, &sites)))?;
    }
    ending.with_context(name)?;
    if is_empty {
        explain_no_site(&input, selection);
    }
    Ok(ExitCode::SUCCESS)
}

fn explain_no_site(input: &Input, selection: Selection) {
    let stock = take_stock(input, &selection);
    let earlier = stock.notes.iter().find(|note| note.kind == NoteKind::AlreadySplit);
    match (earlier, still_fused(&stock.fused)) {
        (Some(_), _) => ui::note(format_args!("already split with `{selection}`")),
        (None, None) if stock.cubins == 0 && stock.uncovered.is_empty() => {
            ui::note("no GPU code with a fused multiply-add was found")
        }
        (None, None) => ui::note(format_args!("no site matches `{selection}`")),
        (None, Some(why)) => ui::note(format_args!("no site matches `{selection}`; fused: {why}")),
    }
    note_unread_code(&stock, &selection);
}

/// With no site to split and the PTX left alone, a split only takes stock.
pub fn take_stock(input: &Input, selection: &Selection) -> Report {
    let mut options = SplitOptions::new(selection.clone());
    options.ptx = PtxPolicy::Keep;
    let mut report = unfuse::split(input, &options).map(|split| split.report).unwrap_or_default();
    // The PTX of a bare file has been read.
    if report.cubins == 0 && report.kept > 0 {
        report.uncovered.clear();
    }
    report
}

/// Names the code that was not read and, if that is all of it, says how to get some that can be.
pub fn note_unread_code(stock: &Report, selection: &Selection) {
    stock.uncovered.iter().for_each(|code| ui::note(format_args!("not read: {code}")));
    let holds = |kind| stock.cubins == 0 && stock.uncovered.iter().any(|code| code.kind == kind);
    if holds(UncoveredKind::LtoIr) {
        ui::note("with `-dlto` there is no machine code before the link; give the linked file");
    } else if holds(UncoveredKind::Ptx) || holds(UncoveredKind::UnsupportedArch) {
        // CUDA 13 has nothing before sm_75.
        let gpu = selection.archs.iter().find(|gpu| gpu.number() >= 70);
        let gpu = gpu.map_or("sm_80".to_owned(), ToString::to_string);
        ui::note(format_args!(
            "only machine code is shown, which nvcc makes when it compiles and links with your \
             GPU's target, such as `-arch={gpu}`; `split` rewrites PTX as it is"
        ));
    }
}

fn write_sites(out: &mut dyn Write, sites: &[Site]) -> io::Result<()> {
    let same_kernel = |a: &Site, b: &Site| {
        (a.arch, &a.kernel, &a.member) == (b.arch, &b.kernel, &b.member)
            && (a.offset < b.offset || a.offset == b.offset && a.op.starts_with(char::is_lowercase))
    };
    for group in sites.chunk_by(same_kernel) {
        let Site { demangled, arch, member, .. } = &group[0];
        let (name, count) = (ui::plain(demangled), ui::count(group.len(), "site"));
        let member = member.as_ref().map(|name| format!(", {}", ui::plain(name)));
        writeln!(out, "{STRONG}{name}{STRONG:#} ({arch}{}): {count}", member.unwrap_or_default())?;
        let rows: Vec<_> = group.iter().map(|s| [ui::plain(&s.id), ui::plain(&s.text)]).collect();
        let widths = [0, 1].map(|n| rows.iter().map(|row| row[n].len()).max().unwrap_or(0));
        for (site, [id, text]) in group.iter().zip(&rows) {
            // A width in a format string must be under 65,536, and a mangled name need not be.
            write!(out, "  {id}{}  {text}", " ".repeat(widths[0] - id.len()))?;
            if site.file.is_some() || site.math.is_some() {
                write!(out, "{}", " ".repeat(widths[1] - text.len()))?;
            }
            write_lines(out, site)?;
            if let Some(math) = &site.math {
                write!(out, "  {WARNING}math: {math}{WARNING:#}")?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

/// The user's own line, the header's if the site is in one, and the outermost call.
fn write_lines(out: &mut dyn Write, site: &Site) -> io::Result<()> {
    let show = |file: &Option<String>, line: Option<u32>| {
        Some(format!("{}:{}", ui::plain(file.as_ref()?), line?))
    };
    let Some(own) = show(&site.file, site.line) else { return Ok(()) };
    let users = show(&site.user_file, site.user_line).unwrap_or_else(|| own.clone());
    write!(out, "  {users}")?;
    if users != own {
        write!(out, " {FAINT}via {own}{FAINT:#}")?;
    }
    match site.inlined_at.last().map(ui::plain) {
        Some(call) if call != users => write!(out, " {FAINT}inlined at {call}{FAINT:#}"),
        _ => Ok(()),
    }
}
