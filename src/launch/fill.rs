//! Generated content for buffers.
//!
//! Launch files name a seed, so the values must never change: they come from the ChaCha20 stream
//! whose key is the seed and whose nonce is the argument's position, and from `libm`, which gives
//! the same bits on every machine. For a symbol, the SHA-256 of its name fills the rest of the key,
//! and the nonce is 0. For an allocation, it is 1.

use std::ops::Range;

use arrayvec::ArrayVec;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::buffer::zeroed;
use super::chacha::{ChaCha20, DRAWS};
use super::count::{parse_integer, refuse_comma, refuse_padded_group};
use super::error::{NotationError, Result};
use super::{Element, Kind, Number};
use crate::emu::vectors::{settled, widest};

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
    fn start(self, seed: u64) -> ChaCha20 {
        let (mut key, nonce) = match self {
            Self::Argument(position) => ([0; 32], position as u64),
            Self::Symbol(name) => (Sha256::digest(name).into(), 0),
            Self::Allocation(name) => (Sha256::digest(name).into(), 1),
        };
        key[..8].copy_from_slice(&seed.to_le_bytes());
        ChaCha20 { key, nonce }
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
        let per_batch = match self {
            Self::Zeros => return Ok(bytes),
            Self::Normal { .. } => DRAWS / 2,
            _ => DRAWS,
        };
        let random = stream.start(seed);
        bytes.par_chunks_mut(PART * element.size()).enumerate().for_each(|(number, part)| {
            let first = (number * PART / per_batch) as u64;
            for (bytes, batch) in part.chunks_mut(per_batch * element.size()).zip(first..) {
                widest!(|v| {
                    let is_random = !matches!(self, Self::Constant(_));
                    let draws = if is_random { random.draws(v, batch) } else { [0; DRAWS] };
                    match element {
                        Element::F32 => self.fill(Element::F32, bytes, settled(&draws)),
                        Element::F64 => self.fill(Element::F64, bytes, settled(&draws)),
                        _ => self.fill(element, bytes, settled(&draws)),
                    }
                })
            }
        });
        Ok(bytes)
    }

    #[inline(always)]
    fn fill(&self, element: Element, bytes: &mut [u8], draws: &[u64; DRAWS]) {
        macro_rules! each_of {
            ($inputs:expr, |$input:pat_param| $number:expr) => {
                for (place, &$input) in bytes.chunks_exact_mut(element.size()).zip($inputs) {
                    $number.write_to(place);
                }
            };
        }
        match *self {
            Self::Zeros => {}
            Self::Constant(number) => each_of!(draws, |_| number),
            Self::Normal { mean, deviation } => {
                each_of!(&logs_and_cosines(draws), |[log, cosine]| {
                    element.round(mean + deviation * (-2.0 * log).sqrt() * cosine)
                })
            }
            Self::Uniform(Range { start, end }) => {
                // With no more bits than the type holds, the default range never rounds up to 1.
                let bits = match element {
                    Element::Bf16 => 8,
                    Element::F16 => 11,
                    Element::F32 => 24,
                    _ => 53,
                };
                each_of!(draws, |draw| {
                    let share = fraction(draw, bits);
                    element.round(start * (1.0 - share) + end * share)
                })
            }
            Self::Integers(Range { start, end }) => each_of!(draws, |draw| {
                element.wrap(start + ((u128::from(draw) * end.abs_diff(start)) >> 64) as i128)
            }),
        }
    }
}

#[inline(always)]
fn fraction(draw: u64, bits: u32) -> f64 {
    (draw >> (64 - bits)) as i64 as f64 / (1u64 << bits) as f64
}

/// What Box and Muller's method needs, from each pair of draws.
fn logs_and_cosines(draws: &[u64; DRAWS]) -> [[f64; 2]; DRAWS / 2] {
    let (mut found, (pairs, _)) = ([[0.0; 2]; _], draws.as_chunks());
    // The cosine branches on the eighth of the circle, which can so be predicted.
    let mut eighths = <[ArrayVec<u8, { DRAWS / 2 }>; 8]>::default();
    for (n, &[radius, angle]) in pairs.iter().enumerate() {
        found[n][0] = libm::log(1.0 - fraction(radius, 53));
        eighths[(angle >> 61) as usize].push(n as u8);
    }
    for n in eighths.iter().flatten().map(|&n| usize::from(n)) {
        found[n][1] = libm::cos(std::f64::consts::TAU * fraction(pairs[n][1], 53));
    }
    found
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
    fn each_value_takes_the_next_draws_of_the_stream() {
        use rand_chacha::rand_core::{Rng, SeedableRng};
        let ChaCha20 { key, nonce } = Stream::Argument(2).start(7);
        for (element, text) in [
            (Element::F64, "normal"),
            (Element::F32, "normal"),
            (Element::F64, "uniform"),
            (Element::I8, "uniform(-128,128)"),
        ] {
            let mut random = rand_chacha::ChaCha20Rng::from_seed(key);
            random.set_stream(nonce);
            let mut next = || (random.next_u64() >> 11) as f64 / 2f64.powi(53);
            let in_turn = (0..PART + 9).map(|_| match (text, next()) {
                ("uniform", share) => share,
                ("normal", share) => {
                    let angle = std::f64::consts::TAU * next();
                    let value = (-2.0 * libm::log(1.0 - share)).sqrt() * libm::cos(angle);
                    if element == Element::F32 { f64::from(value as f32) } else { value }
                }
                (_, share) => (256.0 * share).floor() - 128.0,
            });
            assert!(in_turn.eq(values(element, text, PART + 9, 7, 2)), "{element} {text}");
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
