//! Generated content for buffers.
//!
//! Launch files name a seed, so the values must never change: they come from the ChaCha20 stream
//! whose key is the seed and whose nonce is the argument's position, and from `libm`, which gives
//! the same bits on every machine.

use std::ops::Range;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::number::parse_integer;
use super::{Element, Kind, Number};
use crate::error::{Error, Result};

pub(super) enum Fill {
    Zeros,
    Constant(Number),
    Normal { mean: f64, deviation: f64 },
    Uniform(Range<f64>),
    Integers(Range<i128>),
}

impl Fill {
    /// `normal`, `normal(MEAN,DEVIATION)`, `uniform`, `uniform(LOW,HIGH)` or a number.
    pub fn parse(element: Element, text: &str) -> Result<Self> {
        let unknown = || {
            Error::input(format!(
                "`{text}` is no content for {element}; write normal, normal(MEAN,DEVIATION), \
                 uniform, uniform(LOW,HIGH) or one value"
            ))
        };
        let (name, pair) = match text.strip_suffix(')').and_then(|call| call.split_once('(')) {
            Some((name, pair)) => (name, Some(pair.split_once(',').ok_or_else(unknown)?)),
            None => (text, None),
        };
        let float = |text: &str| text.trim().parse().ok().filter(|x: &f64| x.is_finite());
        let floats = || pair.map_or(Some((0.0, 1.0)), |(a, b)| float(a).zip(float(b)));
        let empty = || Error::input("the low end must be below the high end");
        match (name, element.kind()) {
            ("normal", Kind::Float) => {
                let (mean, deviation) = floats().ok_or_else(unknown)?;
                Ok(Self::Normal { mean, deviation })
            }
            ("uniform", Kind::Float) => {
                let (low, high) = floats().ok_or_else(unknown)?;
                (low < high).then_some(Self::Uniform(low..high)).ok_or_else(empty)
            }
            ("normal", _) => Err(Error::input("for integers, write uniform or uniform(LOW,HIGH)")),
            ("uniform", _) => {
                let all = element.range();
                let Some((low, high)) = pair else { return Ok(Self::Integers(all)) };
                let (low, high) =
                    parse_integer(low).zip(parse_integer(high)).ok_or_else(unknown)?;
                if low < all.start || high > all.end {
                    return Err(Error::input(format!("that is out of the range of {element}")));
                }
                (low < high).then_some(Self::Integers(low..high)).ok_or_else(empty)
            }
            _ => element.parse(text).map(Self::Constant).map_err(|_| unknown()),
        }
    }

    pub fn generate(&self, element: Element, count: usize, seed: u64, position: usize) -> Vec<u8> {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut random = ChaCha20Rng::from_seed(key);
        random.set_stream(position as u64);
        let mut bytes = Vec::with_capacity(count * element.size());
        for _ in 0..count {
            self.draw(element, &mut random).append_to(&mut bytes);
        }
        bytes
    }

    fn draw(&self, element: Element, random: &mut ChaCha20Rng) -> Number {
        let mut fraction =
            |bits: u32| (random.next_u64() >> (64 - bits)) as f64 / (1u64 << bits) as f64;
        match self {
            Self::Zeros => Number { element, bits: 0 },
            Self::Constant(number) => *number,
            Self::Normal { mean, deviation } => {
                let radius = libm::sqrt(-2.0 * libm::log(1.0 - fraction(53)));
                let angle = std::f64::consts::TAU * fraction(53);
                element.round(mean + deviation * radius * libm::cos(angle))
            }
            Self::Uniform(Range { start, end }) => {
                // With no more bits than the type holds, the default range never rounds up to 1.
                let share = fraction(match element {
                    Element::F16 => 11,
                    Element::F32 => 24,
                    _ => 53,
                });
                element.round(start * (1.0 - share) + end * share)
            }
            Self::Integers(Range { start, end }) => {
                let step = (u128::from(random.next_u64()) * end.abs_diff(*start)) >> 64;
                element.wrap(start + step as i128)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(element: Element, fill: &str, count: usize, seed: u64, position: usize) -> Vec<f64> {
        let bytes = Fill::parse(element, fill).unwrap().generate(element, count, seed, position);
        (0..count).map(|index| element.read(&bytes, index).to_f64()).collect()
    }

    #[test]
    fn the_stream_is_chacha20() {
        // RFC 8439, appendix A.1, test vector 1.
        let bytes = Fill::Integers(Element::U64.range()).generate(Element::U64, 2, 0, 0);
        assert_eq!(hex::encode(bytes), "76b8e0ada0f13d90405d6ae55386bd28");
    }

    /// The expected values are from a Python model on OpenSSL's ChaCha20.
    #[test]
    fn seeded_values_never_change() {
        assert_eq!(
            values(Element::F32, "normal", 3, 7, 2),
            [0.5901385545730591, 1.3463411331176758, -2.280764579772949]
        );
        assert_eq!(
            values(Element::F32, "uniform(-1,3)", 3, 7, 2),
            [-0.31551170349121094, 2.8268113136291504, 2.8946478366851807]
        );
        assert_eq!(values(Element::I16, "uniform(-5,100)", 3, 7, 2), [12.0, 95.0, 97.0]);
    }

    #[test]
    fn distributions_have_their_moments() {
        for (fill, mean, variance) in [("normal(3,2)", 3.0, 4.0), ("uniform", 0.5, 1.0 / 12.0)] {
            let drawn = values(Element::F32, fill, 40_000, 1, 0);
            let average = |f: &dyn Fn(f64) -> f64| drawn.iter().map(|&x| f(x)).sum::<f64>() / 4e4;
            assert!((average(&|x| x) / mean - 1.0).abs() < 0.02, "{fill}");
            assert!((average(&|x| (x - mean).powi(2)) / variance - 1.0).abs() < 0.03, "{fill}");
        }
        assert!(
            values(Element::F16, "uniform", 20_000, 1, 0).iter().all(|x| (0.0..1.0).contains(x))
        );
    }
}
