//! Writes a PTX multiply-add so that ptxas rounds its product.

use std::ops::Range;

use crate::isa::fused::Precision;

/// The registers that a split brings in start with this, which tells its output from a site.
const OURS: &[u8] = b"%unfuse_";
pub(super) const PRODUCT: &[u8] = b"%unfuse_product";
/// Starts the name of a rounded twin of a plain product.
pub(super) const TWIN: &[u8] = b"%unfuse_of";

pub(super) fn is_ours(register: &[u8]) -> bool {
    register.starts_with(OURS)
}

pub(super) struct Format {
    name: &'static str,
    pub precision: Precision,
    bits: u8,
    quirk: Quirk,
}

#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    None,
    /// ptxas 12.9 fuses a `mul` and an `add` of these even when both name their rounding.
    FloatPair,
    /// Only `fma` takes `.relu`.
    Half,
    /// Before sm_90 there is only `fma`.
    Bfloat,
}

static FORMATS: [Format; 7] = [
    Format { name: ".f32", precision: Precision::F32, bits: 32, quirk: Quirk::None },
    Format { name: ".f64", precision: Precision::F64, bits: 64, quirk: Quirk::None },
    Format { name: ".f32x2", precision: Precision::F32, bits: 64, quirk: Quirk::FloatPair },
    Format { name: ".f16", precision: Precision::F16, bits: 16, quirk: Quirk::Half },
    Format { name: ".f16x2", precision: Precision::F16, bits: 32, quirk: Quirk::Half },
    Format { name: ".bf16", precision: Precision::F16, bits: 16, quirk: Quirk::Bfloat },
    Format { name: ".bf16x2", precision: Precision::F16, bits: 32, quirk: Quirk::Bfloat },
];

impl Format {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name.as_bytes() == name)
    }

    pub fn is_float_pair(&self) -> bool {
        self.quirk == Quirk::FloatPair
    }
}

pub(super) fn is_rounding(modifier: &[u8]) -> bool {
    matches!(modifier, b".rn" | b".rz" | b".rm" | b".rp")
}

/// A clamp belongs to the final result alone.
fn is_clamp(modifier: &[u8]) -> bool {
    matches!(modifier, b".sat" | b".relu")
}

pub(super) struct Product<'a> {
    /// From the guard to the semicolon.
    pub statement: Range<usize>,
    pub guard: &'a [u8],
    pub modifiers: Vec<&'a [u8]>,
    pub format: &'static Format,
    pub destination: &'a [u8],
    pub factors: [&'a [u8]; 2],
    pub addend: Option<&'a [u8]>,
}

/// The same multiplication with its rounding named, into a register of its own.
pub(super) struct Twin {
    pub name: Vec<u8>,
    pub declaration: Vec<u8>,
    pub statement: Vec<u8>,
}

impl Product<'_> {
    pub fn twin(&self) -> Twin {
        let name = match self.destination {
            [b'%', name @ ..] => [TWIN, b"$", name].concat(),
            name => [TWIN, b"_", name].concat(),
        };
        let (Format { name: ty, bits, .. }, [a, b]) = (self.format, self.factors);
        let opcode = [self.guard, b"mul", &self.modifiers.concat(), ty.as_bytes()].concat();
        Twin {
            declaration: [format!(".reg .b{bits} ").as_bytes(), &name, b"; "].concat(),
            statement: [&opcode[..], b" ", &name, b", ", a, b", ", b, b"; "].concat(),
            name,
        }
    }

    pub fn has_split_form(&self) -> bool {
        self.modifiers.iter().all(|&m| is_rounding(m) || is_clamp(m) || m == b".ftz")
    }

    /// The halves on one line, in a scope of their own so that no name need be unique.
    pub fn split(&self) -> Vec<u8> {
        let Format { name, bits, quirk, .. } = *self.format;
        let (d, [a, b]) = (self.destination, self.factors);
        let mut rounding = self.modifiers.clone();
        rounding.retain(|modifier| !is_clamp(modifier));
        let multiply = |opcode: &str, ty: &str| {
            [opcode.as_bytes(), &rounding.concat(), ty.as_bytes()].concat()
        };
        let sum = |opcode: &[u8]| {
            [self.guard, opcode, &self.modifiers.concat(), name.as_bytes()].concat()
        };
        let mut out = b"{ ".to_vec();
        let mut write = |opcode: &[u8], operands: &[&[u8]]| {
            out.extend([opcode, b" ", &operands.join(&b", "[..]), b"; "].concat());
        };
        let (declare, copy) = (format!(".reg .b{bits}"), format!("mov.b{bits}"));
        write(declare.as_bytes(), &[PRODUCT]);

        let needs_fma = quirk == Quirk::Bfloat || self.modifiers.contains(&&b".relu"[..]);
        if let Some(c) = self.addend.filter(|_| needs_fma) {
            // Adding -0 changes no product, and multiplying by 1 no addend.
            let (one, zero) = (b"%unfuse_one", b"%unfuse_zero");
            let lanes =
                |bits_of_lane: &str| format!("0x{}", bits_of_lane.repeat(usize::from(bits / 16)));
            let bits_of_one = if quirk == Quirk::Bfloat { "3f80" } else { "3c00" };
            write(declare.as_bytes(), &[one, zero]);
            write(copy.as_bytes(), &[one, lanes(bits_of_one).as_bytes()]);
            write(copy.as_bytes(), &[zero, lanes("8000").as_bytes()]);
            write(&multiply("fma", name), &[PRODUCT, a, b, zero]);
            write(&sum(b"fma"), &[d, PRODUCT, one, c]);
        } else {
            if quirk == Quirk::FloatPair {
                let (a0, a1, b0, b1) = (b"%unfuse_a0", b"%unfuse_a1", b"%unfuse_b0", b"%unfuse_b1");
                let lanes_of_a = b"{%unfuse_a0, %unfuse_a1}";
                write(b".reg .b32", &[a0, a1, b0, b1]);
                write(copy.as_bytes(), &[lanes_of_a, a]);
                write(copy.as_bytes(), &[b"{%unfuse_b0, %unfuse_b1}", b]);
                write(&multiply("mul", ".f32"), &[a0, a0, b0]);
                write(&multiply("mul", ".f32"), &[a1, a1, b1]);
                write(copy.as_bytes(), &[PRODUCT, lanes_of_a]);
            } else {
                write(&multiply("mul", name), &[PRODUCT, a, b]);
            }
            match self.addend {
                Some(c) => write(&sum(b"add"), &[d, PRODUCT, c]),
                None => write(&[self.guard, copy.as_bytes()].concat(), &[d, PRODUCT]),
            }
        }
        out.push(b'}');
        out
    }
}
