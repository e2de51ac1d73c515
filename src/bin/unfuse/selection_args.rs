//! The flags that choose sites, which mean the same in every command.

use unfuse::{Arch, Keep, LineRange, Precision, Selection, SiteId};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Selection (different flags narrow, a repeated flag widens)")]
pub struct SelectionArgs {
    /// The precisions to split: f32 (FFMA), f64 (DFMA), f16 (HFMA2) [default: f32,f64,f16]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = precision)]
    pub ops: Vec<Precision>,
    /// Only kernels whose mangled or demangled name matches (* and ? are wildcards)
    #[arg(long, value_name = "GLOB")]
    pub kernel: Vec<String>,
    /// Only what this GPU would load, such as sm_89: its best-fitting cubins, or else the PTX
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    pub arch: Vec<Arch>,
    /// Only sites on, or inlined at, these source lines (needs -lineinfo)
    #[arg(long, value_name = "FILE:N[-M]")]
    pub line: Vec<LineRange>,
    /// Only this site, as `unfuse list` names it, even in a maths sequence
    #[arg(long, value_name = "ID")]
    pub site: Vec<SiteId>,
    /// Leave a line or a site fused, as well as division, square root and the CUDA maths library
    /// (`math`, the default); `none` splits those too
    #[arg(long, value_name = "math|none|FILE:N[-M]|ID")]
    pub keep: Vec<Keep>,
}

fn precision(name: &str) -> Result<Precision, unfuse::error::IsaError> {
    match &*name.trim().to_lowercase() {
        "float" | "single" | "fp32" | "float32" => Ok(Precision::F32),
        "double" | "fp64" | "float64" => Ok(Precision::F64),
        "half" | "fp16" | "float16" | "bf16" | "bfloat16" => Ok(Precision::F16),
        name => name.parse(),
    }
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
