//! The PTX instructions that are, or that ptxas may turn into, fused multiply-adds.

use std::iter::Peekable;
use std::ops::Range;

use super::lexer::{Class, Lexer, Token};
use crate::error::{Error, Result};
use crate::isa::fused::Precision;

/// The registers that a split brings in start with this, which tells its output from a site.
const OUR_REGISTERS: &[u8] = b"%unfuse_";

const ROUNDINGS: [&[u8]; 4] = [b".rn", b".rz", b".rm", b".rp"];

pub(super) struct Format {
    name: &'static str,
    precision: Precision,
    bits: u8,
    /// 1.0 and -0.0 in every lane, for where only `fma` has the modifiers that a half needs.
    constants: Option<[&'static str; 2]>,
    /// Whether every target has a `mul` and an `add` that ptxas keeps apart.
    has_mul_and_add: bool,
}

const fn format(name: &'static str, precision: Precision, bits: u8) -> Format {
    Format { name, precision, bits, constants: None, has_mul_and_add: true }
}

const fn half(name: &'static str, bits: u8, constants: [&'static str; 2]) -> Format {
    Format { constants: Some(constants), ..format(name, Precision::F16, bits) }
}

static FORMATS: [Format; 7] = [
    format(".f32", Precision::F32, 32),
    format(".f64", Precision::F64, 64),
    format(".f32x2", Precision::F32, 64),
    half(".f16", 16, ["0x3c00", "0x8000"]),
    half(".f16x2", 32, ["0x3c003c00", "0x80008000"]),
    Format { has_mul_and_add: false, ..half(".bf16", 16, ["0x3f80", "0x8000"]) },
    Format { has_mul_and_add: false, ..half(".bf16x2", 32, ["0x3f803f80", "0x80008000"]) },
];

pub(super) struct Operation<'a> {
    pub precision: Precision,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    Fused(Box<Fma<'a>>),
    /// A `mul`, `add` or `sub` that names no rounding, which lets ptxas fuse it. Its opcode ends here.
    Contractible(usize),
    /// Division and its kin, which ptxas expands into fused code, or an `fma` with no split form.
    StaysFused,
}

pub(super) struct Fma<'a> {
    /// From the guard to the semicolon.
    pub statement: Range<usize>,
    guard: &'a [u8],
    modifiers: Vec<&'a [u8]>,
    format: &'static Format,
    operands: [&'a [u8]; 4],
}

impl<'a> Operation<'a> {
    /// Reads the instruction that `opcode` begins, if it is one of ours.
    /// `guard` spans the `@p` before it, or is empty.
    pub fn parse(
        text: &'a [u8],
        guard: Range<usize>,
        opcode: Token,
        tokens: &mut Peekable<Lexer<'a>>,
    ) -> Result<Option<Self>> {
        if !matches!(
            opcode.text,
            b"fma" | b"mad" | b"mul" | b"add" | b"sub" | b"div" | b"rcp" | b"sqrt" | b"rsqrt"
        ) {
            return Ok(None);
        }
        let (mut formats, mut modifiers) = (Vec::new(), Vec::new());
        while let Some(token) = tokens.next_if(|token| token.class == Class::Dotted) {
            match FORMATS.iter().find(|format| format.name.as_bytes() == token.text) {
                Some(format) => formats.push(format),
                None => modifiers.push(token.text),
            }
        }
        let Some(&format) = formats.first() else { return Ok(None) };
        let is_rounded = modifiers.iter().any(|modifier| ROUNDINGS.contains(modifier));

        let kind = match opcode.text {
            b"mul" | b"add" | b"sub" if is_rounded => return Ok(None),
            b"mul" | b"add" | b"sub" => Kind::Contractible(opcode.end()),
            b"fma" | b"mad" => {
                let (operands, end) = operands(text, tokens).ok_or_else(|| {
                    let line = 1 + memchr::memchr_iter(b'\n', &text[..opcode.start]).count();
                    Error::input(format!("line {line} of the PTX: an fma needs four operands"))
                })?;
                if operands.iter().any(|operand| operand.starts_with(OUR_REGISTERS)) {
                    return Ok(None);
                }
                if !is_rounded {
                    modifiers.insert(0, b".rn");
                }
                let statement = guard.start..end;
                let fma = Fma { statement, guard: &text[guard], modifiers, format, operands };
                match formats.len() == 1 && fma.has_split_form() {
                    true => Kind::Fused(Box::new(fma)),
                    false => Kind::StaysFused,
                }
            }
            _ if is_rounded || format.precision == Precision::F64 => Kind::StaysFused,
            _ => return Ok(None),
        };
        Ok(Some(Self { precision: format.precision, kind }))
    }
}

/// The four operands, and the end of the statement.
fn operands<'a>(text: &'a [u8], tokens: &mut Peekable<Lexer>) -> Option<([&'a [u8]; 4], usize)> {
    let mut operands = [&text[..0]; 4];
    let mut end = 0;
    for (operand, separator) in operands.iter_mut().zip([b",", b",", b",", b";"]) {
        let (mut span, mut depth) = (None::<Range<usize>>, 0usize);
        let last = loop {
            let token = tokens.next()?;
            match token.text {
                b";" => break token,
                b"," if depth == 0 => break token,
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth = depth.checked_sub(1)?,
                _ => {}
            }
            span = Some(span.map_or(token.start, |span| span.start)..token.end());
        };
        *operand = &text[span.filter(|_| last.text == separator)?];
        end = last.end();
    }
    Some((operands, end))
}

/// Which halves of a split keep a modifier.
#[derive(PartialEq)]
enum Applies {
    ToBoth,
    ToSum,
}

fn applies(modifier: &[u8]) -> Option<Applies> {
    match modifier {
        b".sat" | b".relu" => Some(Applies::ToSum),
        _ if modifier == b".ftz" || ROUNDINGS.contains(&modifier) => Some(Applies::ToBoth),
        _ => None,
    }
}

impl Fma<'_> {
    fn has_split_form(&self) -> bool {
        self.modifiers.iter().all(|modifier| applies(modifier).is_some())
    }

    /// Writes the two halves in a scope of their own, so that the product needs no unique name.
    pub fn write_split(&self, out: &mut Vec<u8>) {
        let Format { name, bits, constants, has_mul_and_add, .. } = *self.format;
        let [d, a, b, c] = self.operands;
        let product = &b"%unfuse_product"[..];
        let needs_fma = !has_mul_and_add || self.modifiers.contains(&&b".relu"[..]);

        out.extend(format!("{{ .reg .b{bits} %unfuse_product; ").bytes());
        let (multiply, add): (&[&[u8]], &[&[u8]]) = match constants.filter(|_| needs_fma) {
            Some([one, negative_zero]) => {
                let constants = format!(
                    ".reg .b{bits} %unfuse_one, %unfuse_zero; \
                     mov.b{bits} %unfuse_one, {one}; mov.b{bits} %unfuse_zero, {negative_zero}; "
                );
                out.extend(constants.bytes());
                (
                    &[b"fma", product, a, b, b"%unfuse_zero"],
                    &[b"fma", d, product, b"%unfuse_one", c],
                )
            }
            None => (&[b"mul", product, a, b], &[b"add", d, product, c]),
        };

        let mut write = |guard: &[u8], words: &[&[u8]], is_sum: bool| {
            let is_kept = |modifier: &&&[u8]| is_sum || applies(modifier) == Some(Applies::ToBoth);
            out.extend([guard, words[0]].concat());
            out.extend(self.modifiers.iter().filter(is_kept).copied().flatten());
            out.extend([name.as_bytes(), b" ", &words[1..].join(&b", "[..]), b"; "].concat());
        };
        write(b"", multiply, false);
        write(self.guard, add, true);
        out.push(b'}');
    }
}
