//! Generated content for buffers.
//!
//! Launch files name a seed, so the values must never change: they come from the ChaCha20 stream
//! whose key is the seed and whose nonce is the argument's position, and from `libm`, which gives
//! the same bits on every machine. For a symbol, the SHA-256 of its name fills the rest of the key,
//! and the nonce is 0. For an allocation, it is 1.

use std::ops::Range;

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::buffer::zeroed;
use super::count::{parse_integer, refuse_comma, refuse_padded_group};
use super::error::{NotationError, Result};
use super::{Element, Kind, Number};

/// The elements that one thread makes at a time.
const PART: usize = 1 << 15;

/// Whose random values they are.
#[derive(Clone, Copy)]
pub(super) enum Stream<'a> {
    Argument(usize),
    Symbol(&'a str),
    Allocation(&'a str),
}

impl Stream<'_> {
    fn start(self, seed: u64) -> ChaCha20Rng {
        let (mut key, nonce) = match self {
            Self::Argument(position) => ([0; 32], position as u64),
            Self::Symbol(name) => (Sha256::digest(name).into(), 0),
            Self::Allocation(name) => (Sha256::digest(name).into(), 1),
        };
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut random = ChaCha20Rng::from_seed(key);
        random.set_stream(nonce);
        random
    }
}

pub(super) enum Fill {
    Zeros,
    Constant(Number),
    Normal { mean: f64, deviation: f64 },
    Uniform(Range<f64>),
    Integers(Range<i128>),
}

impl Fill {
    /// `normal`, `normal(MEAN,DEVIATION)`, `uniform`, `uniform(LOW,HIGH)` or a number.
    pub fn parse(element: Element, text: &str) -> Result<Self, NotationError> {
        let unknown = || NotationError::NoContent { text: text.into(), element };
        let call = text.strip_suffix(')').and_then(|call| call.split_once('('));
        let (name, list) = call.unwrap_or((text, ""));
        refuse_padded_group(list)?;
        let pair = match list.trim() {
            "" => None,
            list => Some(list.split_once(',').ok_or_else(unknown)?),
        };
        pair.map_or(Ok(()), |(_, second)| refuse_comma(second))?;
        let name = name.trim().to_ascii_lowercase();
        let name = match name.as_str() {
            "randn" | "gauss" | "gaussian" => "normal",
            "rand" | "random" => "uniform",
            "zeros" | "zero" => "0",
            "ones" => "1",
            name => name,
        };
        let float = |text: &str| text.trim().parse().ok().filter(|x: &f64| x.is_finite());
        let floats = || pair.map_or(Some((0.0, 1.0)), |(a, b)| float(a).zip(float(b)));
        match (name, element.kind()) {
            ("normal", Kind::Float) => {
                let (mean, deviation) = floats().ok_or_else(unknown)?;
                Ok(Self::Normal { mean, deviation })
            }
            ("uniform", Kind::Float) => {
                let (low, high) = floats().ok_or_else(unknown)?;
                (low < high).then_some(Self::Uniform(low..high)).ok_or(NotationError::EmptyRange)
            }
            ("normal", _) => Err(NotationError::NormalIntegers),
            ("uniform", _) => {
                let all = element.range();
                let Some((low, high)) = pair else { return Ok(Self::Integers(all)) };
                let (low, high) =
                    parse_integer(low).zip(parse_integer(high)).ok_or_else(unknown)?;
                if low < all.start || high > all.end {
                    return Err(NotationError::RangeTooWide { element });
                }
                (low < high).then_some(Self::Integers(low..high)).ok_or(NotationError::EmptyRange)
            }
            _ if pair.is_some() => Err(unknown()),
            _ => match element.parse(name) {
                Err(_) if !name.contains(|c: char| c.is_ascii_digit()) => Err(unknown()),
                number => number.map(Self::Constant),
            },
        }
    }

    pub fn generate(
        &self,
        element: Element,
        count: usize,
        seed: u64,
        stream: Stream,
    ) -> Result<Vec<u8>> {
        let mut bytes = zeroed(count * element.size())?;
        // Each element takes so many words of the stream, so a part can start anywhere.
        let words = match self {
            Self::Zeros => return Ok(bytes),
            Self::Normal { .. } => 4,
            _ => 2,
        };
        bytes.par_chunks_mut(PART * element.size()).enumerate().for_each(|(number, part)| {
            let mut random = stream.start(seed);
            random.set_word_pos((number * PART * words) as u128);
            match element {
                Element::F32 => self.fill(Element::F32, part, &mut random),
                Element::F64 => self.fill(Element::F64, part, &mut random),
                _ => self.fill(element, part, &mut random),
            }
        });
        Ok(bytes)
    }

    #[inline(always)]
    fn fill(&self, element: Element, bytes: &mut [u8], random: &mut ChaCha20Rng) {
        for place in bytes.chunks_exact_mut(element.size()) {
            self.draw(element, random).write_to(place);
        }
    }

    #[inline(always)]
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
                    Element::Bf16 => 8,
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
        let fill = Fill::parse(element, fill).unwrap();
        let bytes = fill.generate(element, count, seed, Stream::Argument(position)).unwrap();
        (0..count).map(|index| element.read(&bytes, index).to_f64()).collect()
    }

    #[test]
    fn the_stream_is_chacha20() {
        // RFC 8439, appendix A.1, test vector 1.
        let fill = Fill::Integers(Element::U64.range());
        let bytes = fill.generate(Element::U64, 2, 0, Stream::Argument(0)).unwrap();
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
        assert_eq!(values(Element::Bf16, "normal", 3, 7, 2), [0.58984375, 1.34375, -2.28125]);
        let fill = Fill::Integers(Element::U64.range());
        let bytes = fill.generate(Element::U64, 1, 7, Stream::Symbol("softening")).unwrap();
        assert_eq!(hex::encode(bytes), "183ed36a92533d77");
    }

    #[test]
    fn parts_go_on_where_the_one_before_ended() {
        for (element, text) in
            [(Element::F32, "normal"), (Element::F64, "uniform"), (Element::I8, "uniform")]
        {
            let (fill, mut random) =
                (Fill::parse(element, text).unwrap(), Stream::Argument(2).start(7));
            let in_turn = (0..PART + 9).map(|_| fill.draw(element, &mut random).to_f64());
            assert!(in_turn.eq(values(element, text, PART + 9, 7, 2)), "{text}");
        }
    }

    #[test]
    fn distributions_have_their_moments() {
        for (fill, mean, variance) in [("normal(3,2)", 3.0, 4.0), ("uniform", 0.5, 1.0 / 12.0)] {
            let drawn = values(Element::F32, fill, 40_000, 1, 0);
            let average = |f: &dyn Fn(f64) -> f64| drawn.iter().map(|&x| f(x)).sum::<f64>() / 4e4;
            assert!((average(&|x| x) / mean - 1.0).abs() < 0.02, "{fill}");
            assert!((average(&|x| (x - mean).powi(2)) / variance - 1.0).abs() < 0.03, "{fill}");
        }
        for element in [Element::F16, Element::Bf16] {
            assert!(
                values(element, "uniform", 20_000, 1, 0).iter().all(|x| (0.0..1.0).contains(x))
            );
        }
    }
}
