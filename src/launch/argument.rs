//! The text of an argument, as `--arg` and launch files give it.

use std::path::Path;

use super::fill::Fill;
use super::{Argument, Buffer, Element, Value};
use crate::error::{Error, Result};

impl Argument {
    /// Reads a kernel's arguments, each written like `x.npy`, `f32[1024]`, `f32[32,32]=normal`,
    /// `i32:7` or `hex:0000803f`. Random values depend on `seed` and on the argument's position.
    pub fn parse_all(texts: &[impl AsRef<str>], seed: u64) -> Result<Vec<Self>> {
        Self::parse_all_in(Path::new(""), texts, seed)
    }

    pub(super) fn parse_all_in(
        folder: &Path,
        texts: &[impl AsRef<str>],
        seed: u64,
    ) -> Result<Vec<Self>> {
        let parse = |(position, text): (usize, &str)| {
            Self::parse(folder, text, seed, position)
                .map_err(|error| error.within(format_args!("argument {position} (`{text}`)")))
        };
        texts.iter().map(|text| text.as_ref().trim()).enumerate().map(parse).collect()
    }

    fn parse(folder: &Path, text: &str, seed: u64, position: usize) -> Result<Self> {
        let path = folder.join(text);
        if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("npy")) || path.is_file() {
            return Buffer::read_npy(path).map(Self::Buffer);
        }
        if let Some(digits) = text.strip_prefix("hex:") {
            let bytes = hex::decode(digits.replace([' ', '_'], "")).map_err(|error| {
                Error::input(format!("{error}; write two digits a byte, in memory order"))
            })?;
            return Ok(Self::Value(bytes.into()));
        }
        if let Some((name, rest)) = text.split_once('[') {
            return parse_buffer(name.trim().parse()?, rest, seed, position).map(Self::Buffer);
        }
        if let Some((name, value)) = text.split_once(':') {
            let element: Element = name.trim().parse()?;
            return Ok(Self::Value(Value::scalar(element, element.parse(value)?.bits)));
        }
        Err(Error::input(
            "write a file (x.npy), a buffer (f32[1024], f32[1024]=normal) \
             or a value with its type (i32:7, f32:2.5, hex:0000803f)",
        ))
    }
}

/// `text` is what follows the opening bracket.
fn parse_buffer(element: Element, text: &str, seed: u64, position: usize) -> Result<Buffer> {
    let (lengths, rest) = text.split_once(']').ok_or_else(|| Error::input("`]` is missing"))?;
    let shape: Result<Vec<usize>, _> = lengths.split(',').map(|n| n.trim().parse()).collect();
    let shape = shape.map_err(|_| {
        Error::input(format!("`{lengths}` is no length; write whole numbers, like 1024 or 32,32"))
    })?;
    // `1,024` must not quietly become 1 by 24.
    if lengths.split(',').any(|n| n.len() > 1 && n.starts_with('0')) {
        return Err(Error::input("a comma separates dimensions; write a length without any"));
    }
    let count = Buffer::size_of(element, &shape)? / element.size();
    let fill = match (rest.trim(), rest.trim().strip_prefix('=')) {
        ("", _) => Fill::Zeros,
        (_, Some(fill)) => Fill::parse(element, fill.trim())?,
        (rest, None) => return Err(Error::input(format!("`=` must come before `{rest}`"))),
    };
    Ok(Buffer::shaped(element, shape, fill.generate(element, count, seed, position)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Argument> {
        Argument::parse_all(&[text], 0).map(|mut args| args.remove(0))
    }

    #[test]
    fn every_form_is_read() {
        assert_eq!(parse("i32:-7").unwrap(), Argument::from(-7));
        assert_eq!(parse(" F64: 2.5").unwrap(), Argument::from(2.5));
        assert_eq!(parse("hex:0000803f").unwrap(), Argument::Value(vec![0, 0, 0x80, 0x3f].into()));
        assert_eq!(parse("u32[3]").unwrap(), Argument::from(&[0u32; 3][..]));
        assert_eq!(parse("f32[2] = 1.5").unwrap(), Argument::from(&[1.5f32; 2][..]));
        let matrix = Buffer::shaped(Element::F16, vec![2, 3], vec![0; 12]);
        assert_eq!(parse("f16[2, 3]").unwrap(), Argument::Buffer(matrix));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("7", "a value with its type"),
            ("float[4]", "`float` is no type"),
            ("f32[4", "`]` is missing"),
            ("f32[-4]", "no length"),
            ("f32[1,024]", "separates dimensions"),
            ("f32[4]normal", "`=` must come"),
            ("f32[4]=gauss", "no content"),
            ("i32[4]=normal", "uniform"),
            ("u8[4]=uniform(0,300)", "range of u8"),
            ("f32[4]=uniform(2,1)", "below"),
            ("f64[99999999999,99999999999]", "limit of 4 GiB"),
            ("f32:2,5", "`2,5` is no f32"),
            ("hex:123", "two digits a byte"),
            ("absent.npy", "No such file"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(cause) && message.contains(text), "{message}");
        }
    }
}
