//! Seeded choices.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::emu::number::{Format, Rounding};
use crate::isa::fused::Precision;

pub struct Random(ChaCha8Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Eight bytes of numbers. Most are near 1, so that long chains of them stay finite.
    pub fn numbers(&mut self, precision: Precision) -> u64 {
        let mut packed = |format: Format, count: u32| {
            let edges =
                [0.0, format.widen(1 << 4), format.widen(format.infinity() - 1), f64::INFINITY];
            (0..count).fold(0, |bits, _| {
                bits << (64 / count)
                    | u64::from(format.round(self.number(&edges), Rounding::Nearest))
            })
        };
        match precision {
            Precision::F16 => packed(Format::F16, 4),
            Precision::F32 => packed(Format::F32, 2),
            // Nothing that leads to a NaN, whose payload depends on the order of the operands.
            Precision::F64 => self.number(&[0.0, f64::MIN_POSITIVE]).to_bits(),
        }
    }

    fn number(&mut self, edges: &[f64]) -> f64 {
        let ordinary = 0.125 + self.below(1 << 53) as f64 / (1u64 << 53) as f64;
        let magnitude = if self.one_in(64) { self.pick(edges) } else { ordinary };
        magnitude * self.pick(&[1.0, -1.0])
    }
}
