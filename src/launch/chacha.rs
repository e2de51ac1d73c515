//! The ChaCha20 stream, with a block in each lane of the emulator's vectors. The crates make four
//! blocks at a time, which takes longer than many a kernel that reads them.

use crate::emu::lanes::{LANES, Row, row};
use crate::emu::vectors::Vectors;

const BLOCK_WORDS: usize = 16;
/// Of 64 bits each.
pub(super) const DRAWS: usize = LANES * BLOCK_WORDS / 2;

#[derive(Clone, Copy)]
pub(super) struct ChaCha20 {
    pub key: [u8; 32],
    pub nonce: u64,
}

#[inline(always)]
fn quarter_round(v: impl Vectors, state: &mut [Row; BLOCK_WORDS], [a, b, c, d]: [usize; 4]) {
    macro_rules! step {
        ($sum:ident, $term:ident, $mixed:ident, $by:literal) => {
            state[$sum] = v.add(state[$sum], state[$term]);
            let word = v.xor(state[$mixed], state[$sum]);
            state[$mixed] = v.or(v.left(word, v.splat($by)), v.right(word, v.splat(32 - $by)));
        };
    }
    step!(a, b, d, 16);
    step!(c, d, b, 12);
    step!(a, b, d, 8);
    step!(c, d, b, 7);
}

impl ChaCha20 {
    /// Those after so many batches of them.
    #[inline(always)]
    pub fn draws(&self, v: impl Vectors, batch: u64) -> [u64; DRAWS] {
        let bytes = [&b"expand 32-byte k"[..], &self.key, &[0; 8], &self.nonce.to_le_bytes()];
        let mut start = [[0; LANES]; BLOCK_WORDS];
        for (own, word) in start.iter_mut().zip(bytes.iter().flat_map(|own| own.as_chunks().0)) {
            *own = v.splat(u32::from_le_bytes(*word));
        }
        let block = batch * LANES as u64;
        (start[12], start[13]) = (row(|n| block as u32 + n as u32), v.splat((block >> 32) as u32));

        let mut state = start;
        for _ in 0..10 {
            quarter_round(v, &mut state, [0, 4, 8, 12]);
            quarter_round(v, &mut state, [1, 5, 9, 13]);
            quarter_round(v, &mut state, [2, 6, 10, 14]);
            quarter_round(v, &mut state, [3, 7, 11, 15]);
            quarter_round(v, &mut state, [0, 5, 10, 15]);
            quarter_round(v, &mut state, [1, 6, 11, 12]);
            quarter_round(v, &mut state, [2, 7, 8, 13]);
            quarter_round(v, &mut state, [3, 4, 9, 14]);
        }
        for n in 0..BLOCK_WORDS {
            state[n] = v.add(state[n], start[n]);
        }
        // Four perfect shuffles bring each block's words together.
        for _ in 0..BLOCK_WORDS.ilog2() {
            let old = state;
            for n in 0..BLOCK_WORDS / 2 {
                [state[2 * n], state[2 * n + 1]] = v.zip(old[n], old[n + BLOCK_WORDS / 2]);
            }
        }
        bytemuck::cast(state)
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha20Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;
    use crate::emu::vectors::widest;

    #[test]
    fn the_draws_are_those_of_another_implementation() {
        let mut random = fastrand::Rng::with_seed(20);
        for batch in [0, 1, 77, 1 << 27, (1 << 40) + 3] {
            let own = ChaCha20 { key: [(); _].map(|()| random.u8(..)), nonce: random.u64(..) };
            let mut other = ChaCha20Rng::from_seed(own.key);
            other.set_stream(own.nonce);
            other.set_word_pos(u128::from(batch) * 2 * DRAWS as u128);
            assert_eq!(widest!(|v| own.draws(v, batch)), [(); DRAWS].map(|()| other.next_u64()));
        }
    }
}
