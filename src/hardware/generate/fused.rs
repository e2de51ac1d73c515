//! Random multiply-adds, with every kind of operand and modifier.

use std::fmt;

use super::{FIRST_UNIFORM, Generator};
use crate::isa::fused::Precision;

/// A source operand, which prints as SASS.
#[derive(Clone)]
struct Marked {
    value: String,
    /// A general register has its selector outside the bars, and all others inside.
    is_general: bool,
    negated: bool,
    absolute: bool,
    lanes: &'static str,
}

impl Marked {
    fn plain(value: String) -> Self {
        Self { value, is_general: false, negated: false, absolute: false, lanes: "" }
    }

    /// `None` is `RZ`.
    fn general(number: Option<u64>) -> Self {
        let value = number.map_or("RZ".into(), |number| format!("R{number}"));
        Self { is_general: true, ..Self::plain(value) }
    }

    fn immediate(numbers: u64, precision: Precision) -> Self {
        let word = numbers >> 32;
        Self::plain(match precision {
            Precision::F16 => format!("{:#x}, {:#x}", word >> 16, word as u16),
            Precision::F32 => format!("{word:#x}"),
            Precision::F64 => format!("{:#x}", word << 32),
        })
    }
}

impl fmt::Display for Marked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, lanes, .. } = self;
        let (minus, bar) =
            (if self.negated { "-" } else { "" }, if self.absolute { "|" } else { "" });
        match self.is_general {
            true => write!(f, "{minus}{bar}{value}{bar}{lanes}"),
            false => write!(f, "{minus}{bar}{value}{lanes}{bar}"),
        }
    }
}

impl Generator {
    pub(super) fn fused(&mut self, precision: Precision) -> String {
        let d = Some(self.register(precision));
        let [a, b, c] = [(); 3].map(|()| match self.random.below(20) {
            0 => None,
            1..=4 => d,
            _ => Some(self.register(precision)),
        });
        let c = if self.crowded || self.random.one_in(3) { d } else { c };
        let discards = precision != Precision::F16
            && self.random.one_in(40)
            && std::mem::take(&mut self.may_discard);
        let d = Marked::general(d.filter(|_| !discards));

        // One of B and C may be anything, and the other is a general register.
        let (within, quad) = self.place(precision);
        let word = 4 * quad + within;
        let kind = self.random.below(if self.has_uniforms { 5 } else { 4 });
        let any = match kind {
            0 | 1 => Marked::general(b),
            2 => Marked::immediate(self.random.numbers(precision), precision),
            3 => Marked::plain(format!("c[0x0][{:#x}]", self.quad_parameters() + 4 * word)),
            _ => Marked::plain(format!("UR{}", FIRST_UNIFORM + word)),
        };
        let is_addend = !self.crowded && self.random.pick(&[false, true]) && !any.is_general;
        let mut sources = [Marked::general(a), Marked::general(if is_addend { b } else { c }), any];
        // An immediate has no sign or selector of its own.
        let mnemonic = self.modify(&mut sources[..if kind == 2 { 2 } else { 3 }], precision);
        let [a, general, any] = sources;
        let (b, c) = if is_addend { (general, any) } else { (any, general) };
        format!("{mnemonic} {d}, {a}, {b}, {c}")
    }

    /// Gives the sources signs and selectors, and returns the mnemonic with its modifiers.
    fn modify(&mut self, sources: &mut [Marked], precision: Precision) -> String {
        for (nth, source) in sources.iter_mut().enumerate() {
            let none = (false, false);
            let (one, other) =
                self.random.pick(&[none, none, none, (true, false), (false, true), (true, true)]);
            (source.negated, source.absolute) = if nth == 0 { (one, other) } else { (other, one) };
        }
        // Those that stand before a rounding, and after it.
        let flags: &[(&str, &str)] = match precision {
            Precision::F64 => &[("", "")],
            Precision::F16 if self.has_uniforms => &[
                (".FTZ", ""),
                (".FMZ", ""),
                ("", ".SAT"),
                ("", ".RELU"),
                (".BF16_V2", ""),
                (".BF16_V2", ".RELU"),
            ],
            _ => &[(".FTZ", ""), (".FMZ", ""), ("", ".SAT"), (".FTZ", ".SAT"), (".FMZ", ".SAT")],
        };
        let (format, clamp) =
            if self.random.one_in(3) { self.random.pick(flags) } else { ("", "") };
        if precision != Precision::F16 {
            let op = if precision == Precision::F64 { "DFMA" } else { "FFMA" };
            let rounding = self.random.pick(&["", "", "", "", ".RM", ".RP", ".RZ"]);
            return format!("{op}{format}{rounding}{clamp}");
        }
        if self.has_uniforms && format != ".BF16_V2" && self.random.one_in(4) {
            // It has no selectors.
            return format!("HFMA2.MMA{format}{clamp}");
        }
        for source in sources {
            source.lanes = self.random.pick(&["", "", ".H0_H0", ".H1_H1"]);
        }
        format!("HFMA2{format}{clamp}")
    }
}
