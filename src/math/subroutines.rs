//! The parts of a section that are functions of their own, and which of those are the library's.

use std::ops::Range;

use crate::cubin::Code;
use crate::isa::Offset;

pub struct Routine {
    pub range: Range<Offset>,
    /// The maths sequence that all of it belongs to.
    pub sequence: Option<&'static str>,
}

/// Routines that cover the section, in order.
pub fn routines(code: &Code) -> Vec<Routine> {
    let mut starts = vec![(Offset(0), sequence_named(code.name, code.is_kernel))];
    let inner = code.functions.iter().filter(|function| function.start > Offset(0));
    starts.extend(inner.map(|function| (function.start, sequence_of(function.name))));
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([code.end()]);
    let routine = |(&(start, sequence), end)| Routine { range: start..end, sequence };
    starts.iter().zip(ends).map(routine).collect()
}

/// The sequence that all of a function belongs to.
pub fn sequence_named(name: &str, is_kernel: bool) -> Option<&'static str> {
    if is_kernel { None } else { sequence_of(name).or_else(|| function_named(name)) }
}

/// A word in the name of a library subroutine, and the sequence that it tells. The first one counts.
const WORDS: [(&str, &str); 8] = [
    ("div", "division"),
    ("rcp", "reciprocal"),
    ("rsqrt", "rsqrt"),
    ("sqrt", "sqrt"),
    ("pow", "pow"),
    ("trig", "sin/cos"),
    ("lgamma", "lgamma"),
    ("tgamma", "tgamma"),
];

/// Under `-G` these are not inlined. The single-precision ones end in `f`.
const FUNCTIONS: &str = "sqrt rsqrt cbrt rcbrt exp exp2 exp10 expm1 log log2 log10 log1p pow sin cos \
    sincos tan sinpi cospi sincospi asin acos atan atan2 sinh cosh tanh asinh acosh atanh hypot \
    rhypot norm rnorm norm3d rnorm3d norm4d rnorm4d fmod remainder remquo erf erfc erfcx erfinv \
    erfcinv normcdf normcdfinv lgamma tgamma j0 j1 jn y0 y1 yn cyl_bessel_i0 cyl_bessel_i1";

fn function_named(name: &str) -> Option<&'static str> {
    // Compilers other than nvcc call libdevice by its own names.
    let name = name.strip_prefix("__nv_").unwrap_or(name);
    FUNCTIONS.split(' ').find(|&function| matches!(name.strip_prefix(function), Some("" | "f")))
}

fn sequence_of(symbol: &str) -> Option<&'static str> {
    // A copy inside a kernel is named `$OWNER$NAME`.
    let name = symbol.rsplit('$').next()?;
    let name = name.strip_prefix("__cuda_sm").or_else(|| name.strip_prefix("__internal_"))?;
    WORDS.into_iter().find(|(word, _)| name.contains(word)).map(|(_, sequence)| sequence)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_library_s_own_names_count() {
        for (symbol, sequence) in [
            ("$__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath", Some("division")),
            ("$divide$__cuda_sm20_dsqrt_rn_f64_mediumpath_v1", Some("sqrt")),
            ("__cuda_sm20_drsqrt_f64_slowpath_v2", Some("rsqrt")),
            ("$k$__internal_accurate_pow", Some("pow")),
            ("$__internal_3_$_Z6my_powff", None),
            ("divide", None),
        ] {
            assert_eq!(sequence_of(symbol), sequence, "{symbol}");
        }
        let functions = ["erf", "erff", "log1pf", "logger"].map(function_named);
        assert_eq!(functions, [Some("erf"), Some("erf"), Some("log1p"), None]);
    }
}
