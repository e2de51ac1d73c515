//! Whole numbers and lists of sizes, as people type them.

use std::str::FromStr;

use super::error::{NotationError, Result};
use super::{Dimensions, LaunchError};

/// Decimal, hexadecimal after `0x`, or with an exponent as in `1.5e6`. Underscores are skipped.
pub(super) fn parse_integer(text: &str) -> Option<i128> {
    let text = text.trim().replace('_', "").to_ascii_lowercase();
    if let Some(digits) = text.strip_prefix("0x") {
        return i128::from_str_radix(digits, 16).ok();
    }
    // A point needs an exponent, since `1.000` is a thousand in much of the world.
    let Some((mantissa, exponent)) = text.split_once('e') else { return text.parse().ok() };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(10i128.checked_pow(zeros)?)
}

/// One number that is not negative, for the command's flags.
#[doc(hidden)]
pub fn parse_count<T: TryFrom<u64>>(text: &str) -> Result<T> {
    refuse_comma(text)?;
    let count = parse_integer(text)
        .filter(|&count| count >= 0)
        .ok_or_else(|| NotationError::NoCount { text: text.into() })?;
    let count = u64::try_from(count).ok().and_then(|count| count.try_into().ok());
    count.ok_or_else(|| NotationError::CountTooLarge { text: text.into() }.into())
}

/// `256`, `16,16`, `16x16` or `4*256`. `None` if they are no such numbers.
pub(super) fn parse_sizes<T: TryFrom<i128>>(text: &str) -> Result<Option<Vec<T>>, NotationError> {
    refuse_padded_group(text)?;
    let product = |text: &str| {
        let mut factors = text.split('*').map(parse_integer);
        factors.try_fold(1i128, |product, factor| product.checked_mul(factor?))?.try_into().ok()
    };
    let sizes = text.split(',').flat_map(|part| {
        let is_hexadecimal = part.trim().starts_with("0x");
        part.split(move |letter| !is_hexadecimal && matches!(letter, 'x' | 'X' | '×'))
    });
    Ok(sizes.map(product).collect())
}

/// For text that must be one number.
pub(super) fn refuse_comma(text: &str) -> Result<(), NotationError> {
    let is_between_digits = |(before, after): (&str, &str)| {
        before.ends_with(|c: char| c.is_ascii_digit())
            && after.trim_start().starts_with(|c: char| c.is_ascii_digit())
    };
    if text.split_once(',').is_some_and(is_between_digits) {
        return Err(NotationError::CommaInNumber { text: text.trim().into() });
    }
    Ok(())
}

/// For a list of numbers: nobody writes 24 as `024`, so `1,024` must not become 1 and 24.
pub(super) fn refuse_padded_group(text: &str) -> Result<(), NotationError> {
    let is_padded = |group: &str| matches!(group.trim().as_bytes(), [b'0', b'0'..=b'9', ..]);
    if text.split(',').skip(1).any(is_padded) {
        return Err(NotationError::CommaInList { text: text.trim().into() });
    }
    Ok(())
}

/// A note for each size in `text` that might be one number with a thousands comma, as `16,384`.
/// They are not refused, since `32,768` is also a common shape.
#[doc(hidden)]
pub fn comma_doubts(text: &str) -> Vec<String> {
    let doubt = |sizes: &str| {
        let groups: Vec<_> = sizes.split(',').collect();
        let (first, rest) = groups.split_first()?;
        let is_grouped = groups.iter().all(|group| group.parse::<u16>().is_ok())
            && first.len() <= 3
            && rest.iter().all(|group| group.len() == 3);
        (is_grouped && rest.iter().any(|group| group != first)).then(|| {
            format!(
                "`{sizes}` is read as {}, since a comma separates dimensions; \
                 for one number, write {}",
                groups.join("x"),
                groups.concat()
            )
        })
    };
    text.split(['[', ']', '"', '\'']).filter_map(doubt).collect()
}

/// Takes `256`, `16,16` and `16x16`, also in brackets or as `dim3(16, 16)`.
impl FromStr for Dimensions {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let list = text.trim().trim_start_matches("dim3").trim_matches(['(', ')', '[', ']']);
        match parse_sizes::<u32>(list)?.as_deref() {
            Some(&[x]) => Ok(x.into()),
            Some(&[x, y]) => Ok([x, y, 1].into()),
            Some(&[x, y, z]) => Ok([x, y, z].into()),
            _ => Err(NotationError::NoDimensions { text: text.into() }.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_typed() {
        for (text, sizes) in [
            ("1e6", &[1_000_000][..]),
            ("2.5E+3", &[2500]),
            ("1_000", &[1000]),
            ("0x20", &[32]),
            ("32x32", &[32, 32]),
            ("10 X 20 × 3", &[10, 20, 3]),
            ("16, 384", &[16, 384]),
            ("4*256,0", &[1024, 0]),
        ] {
            assert_eq!(parse_sizes::<u64>(text).unwrap().unwrap(), sizes, "{text}");
        }
        for text in ["", "1.5", "1.000", "1.25e1", "1e-3", "1e99", "e3", "1 024", "-4", "4x", "4,"]
        {
            assert_eq!(parse_sizes::<u64>(text).unwrap(), None, "{text}");
        }
    }

    #[test]
    fn a_thousands_comma_is_refused_or_doubted() {
        for text in ["1,024", "1, 024", "1,000,000", "1,048,576", "1,00,000", "2x4,096"] {
            assert!(parse_sizes::<u64>(text).unwrap_err().to_string().contains("thousands comma"));
        }
        for (text, doubts) in [
            ("65,536", 1),
            ("f32[16,384]=uniform(1,100)", 1),
            ("16x384", 0),
            ("16, 384", 0),
            ("128,128", 0),
            ("16,16", 0),
            ("1024,768", 0),
        ] {
            assert_eq!(comma_doubts(text).len(), doubts, "{text}");
        }
    }
}
