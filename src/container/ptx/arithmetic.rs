//! The PTX instructions that are, or that ptxas may turn into, fused multiply-adds.

use std::iter::Peekable;
use std::ops::Range;

use super::lexer::{Class, Lexer, Token};
use super::product::{self, Format, Product};
use crate::error::{Error, Result};
use crate::isa::fused::Precision;

pub(super) struct Operation<'a> {
    pub precision: Precision,
    pub kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// An `fma`, a `mad`, or a `mul` that no rounding keeps ptxas from fusing.
    Product(Box<Product<'a>>),
    /// A `mul`, `add` or `sub` that names no rounding, so ptxas may fuse it. Its opcode ends here.
    Contractible(usize),
    /// Division and its kin, which ptxas expands into fused code, or an `fma` with no split form.
    StaysFused,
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
            match Format::named(token.text) {
                Some(format) => formats.push(format),
                None => modifiers.push(token.text),
            }
        }
        let Some(&format) = formats.first() else { return Ok(None) };
        let of_kind = |kind| Ok(Some(Self { precision: format.precision, kind }));
        let is_rounded = modifiers.iter().any(|modifier| product::is_rounding(modifier));

        let operand_count = match opcode.text {
            b"fma" | b"mad" => 4,
            b"mul" if format.is_float_pair() => 3,
            b"mul" | b"add" | b"sub" if is_rounded => return Ok(None),
            b"mul" | b"add" | b"sub" => return of_kind(Kind::Contractible(opcode.end())),
            _ if is_rounded || format.precision == Precision::F64 => {
                return of_kind(Kind::StaysFused);
            }
            _ => return Ok(None),
        };
        let operands = operands(text, tokens).filter(|(all, _)| all.len() == operand_count);
        let (operands, end) = operands.ok_or_else(|| {
            let line = 1 + memchr::memchr_iter(b'\n', &text[..opcode.start]).count();
            Error::input(format!("line {line} of the PTX: expected {operand_count} operands"))
        })?;
        if !is_rounded {
            modifiers.insert(0, b".rn");
        }
        let product = Product {
            statement: guard.start..end,
            guard: &text[guard],
            modifiers,
            format,
            destination: operands[0],
            factors: [operands[1], operands[2]],
            addend: operands.get(3).copied(),
        };
        if product.is_already_split() {
            Ok(None)
        } else if formats.len() == 1 && product.has_split_form() {
            of_kind(Kind::Product(Box::new(product)))
        } else {
            of_kind(Kind::StaysFused)
        }
    }
}

/// The operands up to the semicolon, and the end of the statement.
fn operands<'a>(text: &'a [u8], tokens: &mut Peekable<Lexer>) -> Option<(Vec<&'a [u8]>, usize)> {
    let (mut operands, mut span, mut depth) = (Vec::new(), None::<Range<usize>>, 0usize);
    for token in tokens {
        match token.text {
            b";" => {
                operands.push(&text[span?]);
                return Some((operands, token.end()));
            }
            b"," if depth == 0 => {
                operands.push(&text[span.take()?]);
                continue;
            }
            b"{" | b"(" => depth += 1,
            b"}" | b")" => depth = depth.checked_sub(1)?,
            _ => {}
        }
        span = Some(span.map_or(token.start, |span| span.start)..token.end());
    }
    None
}
