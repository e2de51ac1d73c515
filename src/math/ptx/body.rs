//! Reads the instructions and labels of each function of a PTX module.

use std::iter::Peekable;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::container::ptx::lexer::{Class, Lexer, Token};

#[derive(Default)]
pub struct FunctionBody<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub instructions: Vec<Instruction<'a>>,
    /// Each with the instruction that it stands before.
    pub labels: Vec<(Name, usize)>,
    operands: Vec<PtxOperand>,
    names: FxHashMap<&'a [u8], Name>,
}

/// A register, a label or a variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(pub usize);

#[derive(Clone, Copy)]
pub enum PtxOperand {
    Name(Name),
    /// In the format of the instruction's last type. A decimal fraction has lost its sign.
    Literal(u64),
    /// Where a call left its result.
    Returned,
    Other,
}

impl PtxOperand {
    fn negated(self) -> Self {
        match self {
            Self::Literal(bits) => Self::Literal(bits.wrapping_neg()),
            other => other,
        }
    }
}

#[derive(Default)]
pub struct Instruction<'a> {
    /// Where the opcode is in the text.
    pub start: usize,
    pub opcode: &'a [u8],
    pub is_guarded: bool,
    /// Of its last type, if that is floating-point.
    pub format: Option<Format>,
    pub rounding: Rounding,
    pub is_pair: bool,
    pub saturates: bool,
    pub tests_equality: bool,
    /// The elements of a vector count one by one.
    destinations: Range<usize>,
    sources: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Single,
    Double,
    Half,
    Bfloat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Rounding {
    #[default]
    Unnamed,
    Nearest,
    Directed,
    ToWholeNumber,
}

impl Instruction<'_> {
    pub fn is_arithmetic(&self) -> bool {
        self.format.is_some() && matches!(self.opcode, b"fma" | b"mad" | b"mul" | b"add" | b"sub")
    }
}

impl<'a> FunctionBody<'a> {
    pub fn names(&self) -> usize {
        self.names.len()
    }

    /// The first operand, which a few instructions, such as `bra`, only read.
    pub fn destinations(&self, instr: &Instruction) -> &[PtxOperand] {
        &self.operands[instr.destinations.clone()]
    }

    pub fn sources(&self, instr: &Instruction) -> &[PtxOperand] {
        &self.operands[instr.sources.clone()]
    }

    #[cfg(test)]
    pub fn literals(&self) -> impl Iterator<Item = u64> {
        self.operands.iter().filter_map(|operand| match *operand {
            PtxOperand::Literal(bits) => Some(bits),
            _ => None,
        })
    }

    fn name(&mut self, text: &'a [u8]) -> Name {
        let next = Name(self.names.len());
        *self.names.entry(text).or_insert(next)
    }
}

/// Those that have a body, one at a time.
pub fn functions(text: &[u8]) -> impl Iterator<Item = FunctionBody<'_>> {
    let mut reader = Reader { text, tokens: Lexer::new(text).peekable() };
    std::iter::from_fn(move || {
        loop {
            let kind = reader.tokens.find(|token| matches!(token.text, b".entry" | b".func"))?;
            if let Some(name) = reader.heading() {
                let is_kernel = kind.text == b".entry";
                let mut function = FunctionBody { name, is_kernel, ..FunctionBody::default() };
                reader.body(&mut function);
                return Some(function);
            }
        }
    })
}

fn is_number(token: &Token) -> bool {
    token.text[0].is_ascii_digit()
}

struct Reader<'a> {
    text: &'a [u8],
    tokens: Peekable<Lexer<'a>>,
}

impl<'a> Reader<'a> {
    fn takes(&mut self, text: &[u8]) -> bool {
        self.tokens.next_if(|token| token.text == text).is_some()
    }

    fn skip_past(&mut self, text: &[u8]) {
        self.tokens.find(|token| token.text == text);
    }

    /// The function's name, unless it is only declared.
    fn heading(&mut self) -> Option<&'a str> {
        let mut name = None;
        loop {
            let token = self.tokens.next()?;
            match token.text {
                b"(" => self.skip_past(b")"),
                b".pragma" => self.skip_past(b";"),
                b";" => return None,
                b"{" => return str::from_utf8(name?).ok(),
                text if token.class == Class::Word => name = name.or(Some(text)),
                _ => {}
            }
        }
    }

    fn body(&mut self, function: &mut FunctionBody<'a>) {
        let (mut depth, mut is_guarded) = (0_usize, false);
        while let Some(token) = self.tokens.next() {
            match (token.class, token.text) {
                (_, b"{") => depth += 1,
                (_, b"}") if depth == 0 => return,
                (_, b"}") => depth -= 1,
                (_, b"@") => {
                    self.takes(b"!");
                    self.tokens.next();
                    is_guarded = true;
                }
                (_, b".loc") => self.skip_location(),
                (Class::Dotted, _) => self.skip_past(b";"),
                (Class::Word, label) if self.takes(b":") => {
                    let label = function.name(label);
                    function.labels.push((label, function.instructions.len()));
                }
                (Class::Word, _) => {
                    self.instruction(token, std::mem::take(&mut is_guarded), function)
                }
                _ => {}
            }
        }
    }

    /// `.loc 1 2 3, function_name LABEL+4, inlined_at 1 2 3` ends with no semicolon.
    fn skip_location(&mut self) {
        loop {
            while self.tokens.next_if(is_number).is_some() {}
            if !self.takes(b",") {
                return;
            }
            if self.tokens.next().is_some_and(|token| token.text == b"function_name") {
                self.tokens.next();
                self.takes(b"+");
            }
        }
    }

    fn instruction(
        &mut self,
        opcode: Token<'a>,
        is_guarded: bool,
        function: &mut FunctionBody<'a>,
    ) {
        let Token { start, text: opcode, .. } = opcode;
        let mut instr = Instruction { start, opcode, is_guarded, ..Instruction::default() };
        self.modifiers(&mut instr);

        let (first, mut first_end, mut in_vector) = (function.operands.len(), None, false);
        while let Some(token) = self.tokens.next() {
            let operand = match token.text {
                b"-" if instr.format.is_none() => match self.tokens.next_if(is_number) {
                    Some(number) => self.literal(number, None).negated(),
                    None => continue,
                },
                b";" => break,
                b"{" | b"}" => {
                    in_vector = token.text == b"{";
                    continue;
                }
                b"," if !in_vector => {
                    first_end.get_or_insert(function.operands.len());
                    continue;
                }
                b"[" => {
                    let base = self.tokens.next_if(|token| token.text.starts_with(b"retval"));
                    self.skip_past(b"]");
                    base.map_or(PtxOperand::Other, |_| PtxOperand::Returned)
                }
                _ if is_number(&token) => self.literal(token, instr.format),
                text if token.class == Class::Word => PtxOperand::Name(function.name(text)),
                _ => continue,
            };
            function.operands.push(operand);
        }
        let end = function.operands.len();
        instr.destinations = first..first_end.unwrap_or(end);
        instr.sources = instr.destinations.end..end;
        function.instructions.push(instr);
    }

    fn modifiers(&mut self, instr: &mut Instruction) {
        while let Some(token) = self.tokens.next_if(|token| token.class == Class::Dotted) {
            match token.text {
                b".f32" | b".f32x2" => instr.format = Some(Format::Single),
                b".f64" => instr.format = Some(Format::Double),
                b".f16" | b".f16x2" => instr.format = Some(Format::Half),
                b".bf16" | b".bf16x2" => instr.format = Some(Format::Bfloat),
                [b'.', b'b' | b's' | b'u', b'0'..=b'9', ..] => instr.format = None,
                b".rn" => instr.rounding = Rounding::Nearest,
                b".rz" | b".rm" | b".rp" => instr.rounding = Rounding::Directed,
                b".rni" | b".rzi" | b".rmi" | b".rpi" => instr.rounding = Rounding::ToWholeNumber,
                b".sat" => instr.saturates = true,
                b".eq" => instr.tests_equality = true,
                _ => {}
            }
            instr.is_pair |= token.text.ends_with(b"x2");
            // As in `.L1::no_allocate`.
            while self.takes(b":") && self.takes(b":") {
                self.tokens.next();
            }
        }
    }

    fn literal(&mut self, token: Token, format: Option<Format>) -> PtxOperand {
        let fraction = self.tokens.next_if(|next| next.class == Class::Dotted);
        let text = &self.text[token.start..fraction.unwrap_or(token).end()];
        let text = str::from_utf8(text).unwrap_or_default().trim_end_matches('U');
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let in_format = |value: f64| match format {
            Some(Format::Single) => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        let bits = match text.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F", digits)) => hex(digits),
            Some(("0d" | "0D", digits)) => hex(digits).map(f64::from_bits).map(in_format),
            _ if fraction.is_some() => text.parse().ok().map(in_format),
            _ => text.parse().ok(),
        };
        bits.map_or(PtxOperand::Other, PtxOperand::Literal)
    }
}
