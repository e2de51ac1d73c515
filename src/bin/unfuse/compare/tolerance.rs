//! The flags that say which differences count as none.

use std::fmt;

use anyhow::ensure;
use unfuse::compare::Options;

#[derive(Clone, Copy, clap::Args)]
#[group(id = "tolerance", multiple = true)]
#[command(next_help_heading = "Tolerance (two values agree if they are within any that is given)")]
pub struct Tolerance {
    /// Up to this many units in the last place apart
    #[arg(long, value_name = "N")]
    max_ulp: Option<u64>,
    /// Up to this far apart; adds to --rtol, as in NumPy
    #[arg(long, value_name = "X", value_parser = bound, allow_hyphen_values = true)]
    atol: Option<f64>,
    /// Up to this share of the fused value apart
    #[arg(long, value_name = "X", value_parser = bound, allow_hyphen_values = true)]
    rtol: Option<f64>,
}

fn bound(text: &str) -> anyhow::Result<f64> {
    let bound = text.trim().parse().unwrap_or(f64::NAN);
    ensure!(bound.is_finite() && bound >= 0.0, "write a number from 0 up, like 0.001 or 1e-6");
    Ok(bound)
}

impl Tolerance {
    pub fn is_given(self) -> bool {
        self.max_ulp.is_some() || self.atol.or(self.rtol).is_some()
    }

    pub fn apply(self, options: &mut Options) {
        options.max_ulp = self.max_ulp.unwrap_or(0);
        (options.atol, options.rtol) = (self.atol, self.rtol);
    }

    /// `changes the result by more than 8 ULP`.
    pub fn exceeding(self, what: &str) -> String {
        match self {
            Self { max_ulp: None | Some(0), atol: None, rtol: None } => format!("changes {what}"),
            Self { max_ulp: Some(ulp), atol: None, rtol: None } => {
                format!("changes {what} by more than {ulp} ULP")
            }
            _ => format!("changes {what} beyond {self}"),
        }
    }
}

/// As the flags.
impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flags = [
            self.max_ulp.map(|ulp| format!("--max-ulp {ulp}")),
            self.atol.map(|bound| format!("--atol {bound:e}")),
            self.rtol.map(|bound| format!("--rtol {bound:e}")),
        ];
        f.write_str(&Vec::from_iter(flags.into_iter().flatten()).join(" "))
    }
}
