//! One way to take the start of a text, and the bits that follow from it.

use std::fmt::{self, Display, Write};

use crate::isa::encoding::Encoding;
use crate::isa::table::{Choice, Meaning, Pattern, bit};
use crate::isa::{Instr, Modifier, Reg, RegFile, Word};

/// No encoding has more operands.
pub const MOST_OPERANDS: usize = 16;

#[derive(Clone, Copy)]
pub struct Reading<'t> {
    pub rest: &'t str,
    pub encoding: &'static Encoding,
    /// The bits that the text has settled so far.
    pub said: Pattern,
    /// What ptxas has in bits that the text leaves open, where that is not 0.
    pub usual: Pattern,
    /// By position, the operands that the text has.
    pub given: [bool; MOST_OPERANDS],
    /// The columns and depth of a warpgroup's product, whose bits depend on later modifiers.
    pub shape: Option<(u16, u16)>,
}

/// `text` without `prefix`, as that prints.
pub fn strip(text: &str, prefix: impl Display) -> Option<&str> {
    struct Rest<'t>(&'t str);
    impl Write for Rest<'_> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            self.0 = self.0.strip_prefix(piece).ok_or(fmt::Error)?;
            Ok(())
        }
    }
    let mut rest = Rest(text);
    write!(rest, "{prefix}").ok().map(|()| rest.0)
}

impl<'t> Reading<'t> {
    pub fn new(encoding: &'static Encoding, control: Pattern, rest: &'t str) -> Self {
        let said = encoding.pattern.with(control);
        Self { rest, encoding, said, usual: encoding.ignored, given: [false; _], shape: None }
    }

    /// The instruction so far, to ask about its modifiers and the widths that they give.
    pub fn instr(&self) -> Instr {
        Instr::known(Word(self.usual.with(self.said).value), self.encoding)
    }

    pub fn eat(self, expected: impl Display) -> Option<Self> {
        Some(Self { rest: strip(self.rest, expected)?, ..self })
    }

    /// Tells whether it was there.
    pub fn eat_if(self, expected: impl Display) -> (Self, bool) {
        self.eat(expected).map_or((self, false), |after| (after, true))
    }

    pub fn eat_spaces(self) -> Self {
        Self { rest: self.rest.trim_start(), ..self }
    }

    pub fn eat_while(self, belongs: impl Fn(char) -> bool) -> (Self, &'t str) {
        let (eaten, rest) =
            self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        (Self { rest, ..self }, eaten)
    }

    /// `None` if the text has already said otherwise.
    pub fn say(self, bits: Pattern) -> Option<Self> {
        Some(Self { said: self.said.joined(bits)?, ..self })
    }

    /// For a mark that an operand may have no bit for.
    pub fn say_bit(self, at: Option<u8>, is_set: bool) -> Option<Self> {
        match at {
            Some(at) => self.say(bit(at).holding(is_set.into())?),
            None => (!is_set).then_some(self),
        }
    }

    /// As [`Self::say`], but the bits of `open` are only a guess.
    pub fn say_but(self, bits: Pattern, open: u128) -> Option<Self> {
        self.guess(bits.within(open)).say(bits.within(!open))
    }

    pub fn guess(self, bits: Pattern) -> Self {
        Self { usual: self.usual.with(bits), ..self }
    }

    /// A register of `file`. The inner `None` is `RZ`, `PT` or their like.
    pub fn register(self, file: RegFile) -> Option<(Self, Option<Reg>)> {
        let after = self.eat(file.prefix())?;
        if let Some(after) = after.eat(file.zero_letter()) {
            return Some((after, None));
        }
        let (after, digits) = after.eat_while(|c| c.is_ascii_digit());
        Some((after, Some(Reg::new(file, digits.parse().ok()?)?)))
    }

    /// Each value of `choice` that the next modifiers can be, with the printed ones first.
    pub fn modifiers(self, choice: Choice) -> impl Iterator<Item = Self> {
        let printed = choice.values().filter_map(move |(bits, meaning)| match meaning {
            Meaning::Shown(names) => names.iter().try_fold(self.say(bits)?, Self::modifier),
            _ => None,
        });
        printed.chain(self.implied(choice))
    }

    /// Each value of `choice` that is not printed.
    pub fn implied(self, choice: Choice) -> impl Iterator<Item = Self> {
        let unprinted =
            choice.values().filter(|(_, meaning)| matches!(meaning, Meaning::Implied(_)));
        unprinted.filter_map(move |(bits, _)| self.say(bits))
    }

    fn modifier(self, name: &Modifier) -> Option<Self> {
        if *name != Modifier::GroupShape {
            return self.eat(format_args!(".{name}"));
        }
        let (after, columns) = self.eat(".64x")?.eat_while(|c| c.is_ascii_digit());
        let (after, depth) = after.eat('x')?.eat_while(|c| c.is_ascii_digit());
        Some(Self { shape: Some((columns.parse().ok()?, depth.parse().ok()?)), ..after })
    }
}
