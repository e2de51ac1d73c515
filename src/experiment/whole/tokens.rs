//! A line of text as words and numbers.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use crate::launch::{Element, Number};

/// A float is printed in full with this many digits, so more mean a double.
const DIGITS_OF_A_FLOAT: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a [u8]),
    Number(&'a str),
}

impl Token<'_> {
    pub fn offset_in(self, line: &[u8]) -> Option<usize> {
        let bytes = match self {
            Self::Word(bytes) => bytes,
            Self::Number(text) => text.as_bytes(),
        };
        line.element_offset(bytes.first()?)
    }
}

/// Space only separates them, since a sign or a digit more changes the padding.
pub fn tokens(mut line: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    loop {
        line = line.trim_ascii_start();
        let Some(first) = line.first() else { return tokens };
        let (word, number) = (run_of(line, u8::is_ascii_alphabetic), number_length(line));
        // A hexadecimal word, such as a checksum or an address, is no row of numbers.
        let length = match () {
            () if number > 0 => number,
            () if first.is_ascii_digit() => run_of(line, u8::is_ascii_alphanumeric),
            () => word.max(1),
        };
        let token;
        (token, line) = line.split_at(length);
        // It ends a sentence or, as NumPy and PyTorch print them, a whole number.
        line = line
            .strip_prefix(b".")
            .filter(|rest| number > 0 && run_of(rest, u8::is_ascii_digit) == 0)
            .unwrap_or(line);
        let text = str::from_utf8(token).ok().filter(|_| number > 0);
        tokens.push(text.map_or(Token::Word(token), Token::Number));
    }
}

fn run_of(bytes: &[u8], is_part: fn(&u8) -> bool) -> usize {
    bytes.iter().take_while(|byte| is_part(byte)).count()
}

/// Of the number that it starts with, as C, Fortran and Python print them, or 0.
fn number_length(text: &[u8]) -> usize {
    let sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let start = sign(0);
    let name = &text[start..][..run_of(&text[start..], u8::is_ascii_alphabetic)];
    if ["nan", "inf", "infinity"].iter().any(|own| name.eq_ignore_ascii_case(own.as_bytes())) {
        return start + name.len();
    }
    let is_hexadecimal = matches!(text[start..], [b'0', b'x' | b'X', ..]);
    let (start, is_digit, marks): (_, fn(&u8) -> bool, &[u8]) = match is_hexadecimal {
        true => (start + 2, u8::is_ascii_hexdigit, b"pP"),
        false => (start, u8::is_ascii_digit, b"eEdD"),
    };
    let whole = start + run_of(&text[start..], is_digit);
    let has_point = text.get(whole) == Some(&b'.');
    let fraction = if has_point { run_of(&text[whole + 1..], is_digit) } else { 0 };
    if whole == start && fraction == 0 {
        return 0;
    }
    // A point with no digit after it may end a sentence.
    let end = if fraction > 0 { whole + 1 + fraction } else { whole };
    let mark = end + usize::from(has_point && fraction == 0);
    if text.get(mark).is_some_and(|own| marks.contains(own))
        && let exponent = sign(mark + 1)
        && let digits @ 1.. = run_of(&text[exponent..], u8::is_ascii_digit)
    {
        return exponent + digits;
    }
    if is_hexadecimal { 0 } else { end }
}

/// Two printed numbers as values of one type, with other bits unless they are equal. `short` is the
/// type of those with few digits. `None` for integers beyond 64 bits.
pub fn numbers(texts: [&str; 2], short: Element) -> Option<[Number; 2]> {
    let is_integer = |text: &str| text.bytes().all(|own| own.is_ascii_digit() || own == b'-');
    if texts.iter().all(|text| is_integer(text) && *text != "-0") {
        let [a, b] = texts.map(|text| text.parse::<i128>().ok());
        let (a, b) = a.zip(b)?;
        let holds = |element: &Element| [a, b].iter().all(|own| element.range().contains(own));
        let element = [Element::I64, Element::U64].into_iter().find(holds)?;
        return Some([a, b].map(|value| element.wrap(value)));
    }
    let [a, b] = texts.map(value);
    let values = [a?, b?];
    let narrow = values.map(|value| short.round(value));
    let is_kept = |n: usize| {
        digits(texts[n]) <= DIGITS_OF_A_FLOAT
            && (values[n].is_normal() == (narrow[n].to_f64() as f32).is_normal())
    };
    let is_short = is_kept(0) && is_kept(1) && narrow[0] != narrow[1];
    Some(if is_short { narrow } else { values.map(|value| Element::F64.round(value)) })
}

fn value(text: &str) -> Option<f64> {
    match text.contains(['x', 'X']) {
        true => text.parse::<Double>().ok().map(|own| f64::from_bits(own.to_bits() as u64)),
        false => text.replace(['d', 'D'], "e").parse().ok(),
    }
}

/// The significant ones.
fn digits(text: &str) -> usize {
    let mantissa = text.split(['e', 'E', 'd', 'D']).next().unwrap_or(text);
    mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_found_as_languages_print_them() {
        for (line, wanted) in [
            ("z[ 25] = (-0.6, +1.5e-09)", &["25", "-0.6", "+1.5e-09"][..]),
            ("1.5D+03 2.e5 .5 done in 3.", &["1.5D+03", "2.e5", ".5", "3"]),
            ("info: -nan NaN inf nano", &["-nan", "NaN", "inf"]),
            ("0x1.8p+1 at 0x7f3e12, 12ms", &["0x1.8p+1", "12"]),
            ("1.5-2.5e 7", &["1.5", "-2.5", "7"]),
        ] {
            let number = |token| if let Token::Number(text) = token { Some(text) } else { None };
            let found: Vec<_> = tokens(line.as_bytes()).into_iter().filter_map(number).collect();
            assert_eq!(found, wanted);
        }
    }

    #[test]
    fn a_point_after_a_number_is_no_word() {
        assert_eq!(tokens(b"[0., -2.] v1.2.3."), tokens(b"[0, -2] v1.2.3"));
    }

    #[test]
    fn a_number_has_the_type_that_its_digits_show() {
        use Element::*;
        for (texts, element, bits) in [
            (["1", "1.00000012"], F32, [0x3f80_0000, 0x3f80_0001]),
            (["1.0", "1.0000000000000002"], F64, [0x3ff << 52, (0x3ff << 52) + 1]),
            (["1.50", "1.5"], F64, [0x3ff8 << 48; 2]),
            (["0x1.8p+0", "1e300"], F64, [0x3ff8 << 48, 1e300f64.to_bits()]),
            (["0", "-0"], F32, [0, 0x8000_0000]),
            (["-1", "9007199254740993"], I64, [u64::MAX, (1 << 53) + 1]),
            (["18446744073709551615", "0"], U64, [u64::MAX, 0]),
        ] {
            let wanted = bits.map(|bits| Number { element, bits });
            assert_eq!(numbers(texts, F32), Some(wanted), "{texts:?}");
        }
    }
}
