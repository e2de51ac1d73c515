//! The PTX instructions that are, or that ptxas may turn into, fused multiply-adds.

use std::iter::Peekable;
use std::ops::Range;

use super::lexer::{Class, Lexer, Token};
use super::product::{self, Format, Product};
use crate::container::error::{PtxDamage, Result};
use crate::isa::fused::Precision;

pub struct Operation<'a> {
    pub precision: Precision,
    /// Where the opcode lies in the text, without its modifiers.
    pub opcode: Range<usize>,
    pub(super) place: Option<usize>,
    /// Whether it names its rounding.
    pub(super) is_rounded: bool,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// Or a `mad`.
    Fma(Box<Product<'a>>),
    Multiply(Box<Product<'a>>),
    /// An `add` or a `sub`.
    Sum {
        sources: [Range<usize>; 2],
        is_float_pair: bool,
    },
    StaysFused,
}

/// What an operation has to do with fused code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An `fma` or `mad` that can be split.
    Site,
    /// An `add` or `sub` that ptxas may fuse. The site that results has this line.
    Sum,
    /// A `mul` that ptxas may fuse.
    Product,
    /// Division and its kin, which ptxas expands into fused code, or an `fma` with no split form.
    StaysFused,
    /// Its rounding keeps it apart.
    Pinned,
}

impl<'a> Operation<'a> {
    pub fn role(&self) -> Role {
        match &self.kind {
            Kind::Fma(_) => Role::Site,
            Kind::Multiply(product) if !self.is_rounded || product.format.is_float_pair() => {
                Role::Product
            }
            Kind::Sum { is_float_pair, .. } if !self.is_rounded || *is_float_pair => Role::Sum,
            Kind::Multiply(_) | Kind::Sum { .. } => Role::Pinned,
            Kind::StaysFused => Role::StaysFused,
        }
    }

    /// Reads the instruction that `opcode` begins, if it is one of ours.
    /// `guard` spans the `@p` before it, or is empty.
    pub(super) fn parse(
        text: &'a [u8],
        guard: Range<usize>,
        opcode: Token,
        place: Option<usize>,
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
        let is_rounded = modifiers.iter().any(|modifier| product::is_rounding(modifier));
        let of_kind = |kind| {
            let (precision, opcode) = (format.precision, opcode.start..opcode.end());
            Ok(Some(Self { precision, opcode, place, is_rounded, kind }))
        };

        let operand_count = match opcode.text {
            b"fma" | b"mad" => 4,
            b"mul" | b"add" | b"sub" => 3,
            _ if is_rounded || format.precision == Precision::F64 => {
                return of_kind(Kind::StaysFused);
            }
            _ => return Ok(None),
        };
        let operands = operands(tokens).filter(|(all, _)| all.len() == operand_count);
        let (operands, end) = operands.ok_or_else(|| {
            let line = 1 + memchr::memchr_iter(b'\n', &text[..opcode.start]).count();
            PtxDamage::Operands { line, expected: operand_count }
        })?;
        let operand = |index: usize| &text[operands[index].clone()];
        if product::is_ours(operand(0)) || operand(1) == product::PRODUCT {
            return Ok(None);
        }
        if matches!(opcode.text, b"add" | b"sub") {
            let sources = [operands[1].clone(), operands[2].clone()];
            return of_kind(Kind::Sum { sources, is_float_pair: format.is_float_pair() });
        }
        if !is_rounded {
            modifiers.insert(0, b".rn");
        }
        let product = Box::new(Product {
            statement: guard.start..end,
            guard: &text[guard],
            modifiers,
            format,
            destination: operand(0),
            factors: [operand(1), operand(2)],
            addend: (operand_count == 4).then(|| operand(3)),
        });
        of_kind(match product.addend {
            None => Kind::Multiply(product),
            Some(_) if formats.len() == 1 && product.has_split_form() => Kind::Fma(product),
            Some(_) => Kind::StaysFused,
        })
    }
}

/// The operands up to the semicolon, and the end of the statement.
fn operands(tokens: &mut Peekable<Lexer>) -> Option<(Vec<Range<usize>>, usize)> {
    let (mut operands, mut span, mut depth) = (Vec::new(), None::<Range<usize>>, 0usize);
    for token in tokens {
        match token.text {
            b";" => {
                operands.push(span?);
                return Some((operands, token.end()));
            }
            b"," if depth == 0 => {
                operands.push(span.take()?);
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
