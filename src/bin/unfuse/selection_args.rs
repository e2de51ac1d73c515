//! The flags that choose sites, which mean the same in every command.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use unfuse::{Arch, Keep, LineRange, Precision, Selection, SiteId};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Selection (different flags narrow, a repeated flag widens)")]
pub struct SelectionArgs {
    /// The precisions to split: FFMA, DFMA, HFMA2 [default: f32,f64,f16]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true,
          value_parser = PossibleValuesParser::new(["f32", "f64", "f16"])
              .try_map(|name| name.to_lowercase().parse::<Precision>()))]
    pub ops: Vec<Precision>,
    /// Only kernels whose mangled or demangled name matches (* and ? are wildcards)
    #[arg(long, value_name = "GLOB")]
    pub kernel: Vec<String>,
    /// Only this architecture of a container, such as sm_70
    #[arg(long, value_delimiter = ',')]
    pub arch: Vec<Arch>,
    /// Only sites on, or inlined at, these source lines (needs -lineinfo)
    #[arg(long, value_name = "FILE:N[-M]")]
    pub line: Vec<LineRange>,
    /// Only this site, as `unfuse list` names it
    #[arg(long, value_name = "ID")]
    pub site: Vec<SiteId>,
    /// Leave a line or a site fused, as well as division, square root and the CUDA maths library
    /// (`math`, the default); `none` splits those too
    #[arg(long, value_name = "math|none|FILE:N[-M]|ID")]
    pub keep: Vec<Keep>,
}

impl From<SelectionArgs> for Selection {
    fn from(args: SelectionArgs) -> Self {
        let mut selection = Self::default();
        selection.ops = args.ops;
        selection.kernels = args.kernel;
        selection.archs = args.arch;
        selection.lines = args.line;
        selection.sites = args.site;
        selection.keep = args.keep;
        selection
    }
}
