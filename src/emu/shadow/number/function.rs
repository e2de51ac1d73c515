//! What a sequence of the maths library may compute, up to its sign.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};
use std::sync::LazyLock;

use super::{Extended, special};
use crate::emu::lanes::{LANES, Mask, Row, each};
use crate::emu::vectors::widest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Function {
    Division, Reciprocal, Sqrt, Rsqrt, Cbrt, Rcbrt,
    Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Pow,
    Sin, Cos, Tan, Cot, Sinpi, Cospi, Asin, Acos, Atan, Atan2,
    Sinh, Cosh, Tanh, Asinh, Acosh, Atanh,
    Hypot, Rhypot, Fmod, Remainder,
    Erf, Erfc, Erfcx, Erfinv, Erfcinv, Normcdf, Normcdfinv, Lgamma, Tgamma,
    J0, J1, Y0, Y1, I0, I1,
}

use Function::*;

/// The functions that go by one label, the likeliest first.
#[derive(Clone, Copy, Debug)]
pub struct Family(pub &'static [Function]);

impl Family {
    /// For the label of a sequence, or the name of a function.
    pub fn named(name: &str) -> Self {
        Self(match name {
            "division" => &[Division],
            "reciprocal" => &[Reciprocal],
            "sqrt" | "rsqrt" => &[Sqrt, Rsqrt],
            "cbrt" | "rcbrt" => &[Cbrt, Rcbrt],
            "exp" => &[Exp],
            "exp2" => &[Exp2],
            "exp10" => &[Exp10],
            "expm1" => &[Expm1],
            "log" | "log2" | "log10" => &[Log, Log2, Log10],
            "log1p" => &[Log1p],
            "pow" => &[Pow],
            "sin/cos" | "sin" | "cos" => &[Sin, Cos],
            "tan" => &[Tan, Cot],
            "sinpi/cospi" | "sinpi" | "cospi" => &[Sinpi, Cospi],
            "asin/acos" | "asin" | "acos" => &[Asin, Acos],
            "atan" | "atan2" => &[Atan, Atan2],
            "sinh" | "cosh" => &[Sinh, Cosh],
            "tanh" => &[Tanh],
            "asinh" => &[Asinh],
            "acosh" => &[Acosh],
            "atanh" => &[Atanh],
            "hypot" | "rhypot" => &[Hypot, Rhypot],
            "fmod" | "remainder" | "remquo" => &[Fmod, Remainder],
            "erf" => &[Erf],
            "erfc" => &[Erfc, Normcdf],
            "erfcx" => &[Erfcx],
            "erfinv" => &[Erfinv, Erfcinv],
            "erfcinv" | "normcdfinv" => &[Erfcinv, Normcdfinv, Erfinv],
            "normcdf" => &[Normcdf, Erfc],
            "lgamma" => &[Lgamma],
            "tgamma" => &[Tgamma],
            "bessel" | "j0" | "j1" | "y0" | "y1" => &[J0, J1, Y0, Y1, I0, I1],
            "cyl_bessel_i0" | "cyl_bessel_i1" => &[I0, I1],
            _ => &[],
        })
    }

    /// Whether the sequence reads its arguments as they are, and ends with its last step.
    pub fn is_algebraic(self) -> bool {
        matches!(self.0, [Division | Reciprocal | Sqrt, ..])
    }

    /// Whether its last step gives the value for all ordinary arguments.
    pub fn has_one_path(self) -> bool {
        self.is_algebraic() || matches!(self.0, [Exp | Exp2 | Exp10 | Log | Sin | Sinpi, ..])
    }
}

impl Function {
    pub fn name(self) -> &'static str {
        const NAMES: &str = "division reciprocal sqrt rsqrt cbrt rcbrt exp exp2 exp10 expm1 log log2 \
            log10 log1p pow sin cos tan cot sinpi cospi asin acos atan atan2 sinh cosh tanh asinh acosh \
            atanh hypot rhypot fmod remainder erf erfc erfcx erfinv erfcinv normcdf normcdfinv lgamma \
            tgamma j0 j1 y0 y1 cyl_bessel_i0 cyl_bessel_i1";
        static EACH: LazyLock<Vec<&str>> = LazyLock::new(|| NAMES.split(' ').collect());
        EACH[self as usize]
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Division | Pow | Atan2 | Hypot | Rhypot | Fmod | Remainder)
    }

    /// The one whose sign tells, as the function is neither even nor odd in it.
    pub fn signed_argument(self) -> Option<usize> {
        match self {
            Pow | Atan2 => Some(1),
            Sqrt | Rsqrt | Exp | Exp2 | Exp10 | Expm1 | Log | Log2 | Log10 | Log1p | Acos
            | Acosh | Erfc | Erfcx | Erfcinv | Normcdf | Normcdfinv | Lgamma | Tgamma | Y0 | Y1 => {
                Some(0)
            }
            _ => None,
        }
    }

    /// Whether a power of two may be left to be multiplied in after the last step.
    pub fn is_scaled_last(self) -> bool {
        matches!(self, Exp | Exp2 | Exp10 | Pow | Cosh | Sinh | Cbrt | Rcbrt)
    }

    #[inline(always)]
    pub fn of(self, x: f64, y: f64) -> f64 {
        match self {
            Division => x / y,
            Reciprocal => 1.0 / x,
            Sqrt => x.sqrt(),
            Rsqrt => 1.0 / x.sqrt(),
            _ => self.transcendental(x, y),
        }
    }

    fn transcendental(self, x: f64, y: f64) -> f64 {
        match self {
            Division | Reciprocal | Sqrt | Rsqrt => self.of(x, y),
            Cbrt => libm::cbrt(x),
            Rcbrt => 1.0 / libm::cbrt(x),
            Exp => libm::exp(x),
            Exp2 => libm::exp2(x),
            Exp10 => libm::exp10(x),
            Expm1 => libm::expm1(x),
            Log => libm::log(x),
            Log2 => libm::log2(x),
            Log10 => libm::log10(x),
            Log1p => libm::log1p(x),
            Pow => libm::pow(x.abs(), y),
            Sin => libm::sin(x),
            Cos => libm::cos(x),
            Tan => libm::tan(x),
            Cot => 1.0 / libm::tan(x),
            Sinpi => special::sin_pi(x, 0),
            Cospi => special::sin_pi(x, 1),
            Asin => libm::asin(x),
            Acos => libm::acos(x),
            Atan => libm::atan(x),
            Atan2 => libm::atan2(x, y),
            Sinh => libm::sinh(x),
            Cosh => libm::cosh(x),
            Tanh => libm::tanh(x),
            Asinh => libm::asinh(x),
            Acosh => libm::acosh(x),
            Atanh => libm::atanh(x),
            Hypot => libm::hypot(x, y),
            Rhypot => 1.0 / libm::hypot(x, y),
            Fmod => libm::fmod(x, y),
            Remainder => libm::remainder(x, y),
            Erf => libm::erf(x),
            Erfc => libm::erfc(x),
            Erfcx => special::erfcx(x),
            Erfinv => special::erfinv(x),
            Erfcinv => special::erfcinv(x),
            Normcdf => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2),
            Normcdfinv => -SQRT_2 * special::erfcinv(2.0 * x),
            Lgamma => libm::lgamma_r(x).0,
            Tgamma => libm::tgamma(x),
            J0 => libm::j0(x),
            J1 => libm::j1(x),
            Y0 => libm::y0(x),
            Y1 => libm::y1(x),
            I0 => special::bessel_i(0.0, x),
            I1 => special::bessel_i(1.0, x),
        }
    }

    /// What the other lanes get is not defined.
    pub fn of_rows(self, lanes: Mask, x: &Row<f64>, y: &Row<f64>) -> Row<f64> {
        let mut values = [0.0; LANES];
        macro_rules! at_once {
            ($function:expr) => {{
                let values = &mut values;
                widest!(for n in 0..LANES {
                    values[n] = $function.of(x[n], y[n]);
                })
            }};
        }
        match self {
            Division => at_once!(Division),
            Reciprocal => at_once!(Reciprocal),
            Sqrt => at_once!(Sqrt),
            Rsqrt => at_once!(Rsqrt),
            _ => each(lanes).for_each(|n| values[n] = self.transcendental(x[n], y[n])),
        }
        values
    }

    /// Turns the values at the arguments' high parts into those at the whole arguments, and gives
    /// their low parts. Also gives the lanes in which it did.
    pub fn refine(
        self,
        lanes: Mask,
        [x, y]: [[&Row<f64>; 2]; 2],
        values: &mut Row<f64>,
    ) -> (Row<f64>, Mask) {
        /// From here on, an angle cannot be reduced.
        const LARGEST_ANGLE: f64 = 1e15;
        const ONE: Extended = Extended::ONE;
        let (rough, mut highs, mut lows) = (*values, [0.0; LANES], [0.0; LANES]);
        let mut logs = [0.0; LANES];
        if matches!(self, Log2 | Log10 | Pow) {
            each(lanes).for_each(|n| logs[n] = libm::log(x[0][n].abs()));
        }
        macro_rules! each_lane {
            ($lanes:expr, |$x:ident, $y:pat_param, $rough:pat_param, $log:pat_param| $value:expr) => {{
                let (highs, lows, rough, logs) = (&mut highs, &mut lows, &rough, &logs);
                widest!(for n in $lanes {
                    let ($x, $y) =
                        (Extended::new(x[0][n], x[1][n]), Extended::new(y[0][n], y[1][n]));
                    let ($rough, $log) = (rough[n], logs[n]);
                    let value: Extended = $value;
                    (highs[n], lows[n]) = (value.high, value.low);
                })
            }};
        }
        match self {
            Division => each_lane!(0..LANES, |x, y, _, _| x / y),
            Reciprocal => each_lane!(0..LANES, |x, _, _, _| ONE / x),
            Sqrt => each_lane!(0..LANES, |x, _, _, _| x.sqrt()),
            Rsqrt => each_lane!(0..LANES, |x, _, _, _| ONE / x.sqrt()),
            Exp => each_lane!(0..LANES, |x, _, _, _| x.exp()),
            Log => each_lane!(0..LANES, |x, _, rough, _| x.ln(rough)),
            Pow => each_lane!(0..LANES, |x, y, _, log| (y * x.abs().ln(log)).exp()),
            Sin => each_lane!(0..LANES, |x, _, _, _| x.sin_cos().0),
            Cos => each_lane!(0..LANES, |x, _, _, _| x.sin_cos().1),
            Erfcx | Erfinv | Erfcinv | Normcdfinv | Lgamma | Tgamma | J0 | J1 | Y0 | Y1 | I0
            | I1 => {
                return (lows, 0);
            }
            _ => each(lanes).for_each(|n| {
                let [x, y] = [x, y].map(|own| Extended::new(own[0][n], own[1][n]));
                Extended { high: highs[n], low: lows[n] } = self.rare(x, y, rough[n], logs[n]);
            }),
        }
        let is_periodic = matches!(self, Sin | Cos | Tan | Cot | Sinpi | Cospi);
        let mut refined = 0;
        for n in 0..LANES {
            let is_ordinary = rough[n].is_finite()
                & highs[n].is_finite()
                & (rough[n].abs() > 1e-290 || x[0][n].abs() < 2.0 && highs[n].abs() < 1e-15)
                & (!is_periodic || x[0][n].abs() < LARGEST_ANGLE);
            values[n] = if is_ordinary { highs[n] } else { rough[n] };
            lows[n] = if is_ordinary { lows[n] } else { 0.0 };
            refined |= Mask::from(is_ordinary || !rough[n].is_normal()) << n;
        }
        (lows, refined & lanes)
    }

    fn rare(self, x: Extended, y: Extended, rough: f64, log: f64) -> Extended {
        const ONE: Extended = Extended::ONE;
        // These keep the number of copies of the long functions down.
        #[inline(never)]
        fn exp_m1(x: Extended) -> Extended {
            widest!(x.exp_m1())
        }
        #[inline(never)]
        fn exp(x: Extended) -> Extended {
            widest!(x.exp())
        }
        #[inline(never)]
        fn ln(x: Extended, rough: f64) -> Extended {
            widest!(x.ln(rough))
        }
        #[inline(never)]
        fn atan2(y: Extended, x: Extended, rough: f64) -> Extended {
            widest!(y.atan2(x, rough))
        }
        let ln_1p = |x: Extended| match x.high.abs() < 0.5 {
            true => x.ln_1p(libm::log1p(x.high)),
            false => ln(x + 1.0, libm::log((x + 1.0).high)),
        };
        let (size, sign) = (x.abs(), 1f64.copysign(x.high));
        let cosine = || ((ONE - x) * (ONE + x)).sqrt();
        match self {
            Cbrt => x.cbrt(rough),
            Rcbrt => ONE / x.cbrt(1.0 / rough),
            Exp2 => exp(x * Extended::LN_2),
            Exp10 => exp(x * Extended::LN_10),
            Expm1 => exp_m1(x),
            Log2 => ln(x, log) / Extended::LN_2,
            Log10 => ln(x, log) / Extended::LN_10,
            Log1p => ln_1p(x),
            Tan | Cot => {
                let (sine, cosine) = x.sin_cos();
                if self == Tan { sine / cosine } else { cosine / sine }
            }
            Sinpi | Cospi => {
                let (sine, cosine) = x.sin_cos_pi();
                if self == Sinpi { sine } else { cosine }
            }
            Asin => atan2(x, cosine(), libm::atan2(x.high, cosine().high)),
            Acos => atan2(cosine(), x, libm::atan2(cosine().high, x.high)),
            Atan => atan2(x, ONE, rough),
            Atan2 => atan2(x, y, rough),
            Sinh => {
                let rest = exp_m1(size);
                (rest + rest / (rest + 1.0)).scaled(0.5 * sign)
            }
            Cosh => {
                let power = exp(size);
                (power + ONE / power).scaled(0.5)
            }
            Tanh if size.high > 40.0 => sign.into(),
            Tanh => {
                let rest = exp_m1(size.scaled(2.0));
                (rest / (rest + 2.0)).scaled(sign)
            }
            Asinh => ln_1p(size + x * x / ((x * x + 1.0).sqrt() + 1.0)).scaled(sign),
            Acosh => ln_1p(x - 1.0 + ((x - 1.0) * (x + 1.0)).sqrt()),
            Atanh => ln_1p(size.scaled(2.0) / (ONE - size)).scaled(0.5 * sign),
            Hypot => x.hypot(y, rough),
            Rhypot => ONE / x.hypot(y, 1.0 / rough),
            Fmod | Remainder => {
                Extended::from(rough) + x.low - ((x.high - rough) / y.high).round() * y.low
            }
            Erf => x.erf(),
            Erfc => x.erfc(),
            Normcdf => (-x / Extended::from(2.0).sqrt()).erfc().scaled(0.5),
            _ => unreachable!("`refine` does the others"),
        }
    }
}
