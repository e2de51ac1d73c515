//! Between the elements of `N` bytes that a warp loads or stores, and the rows that hold their words.

use crate::emu::lanes::{LANES, Mask, Row, row};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::Vectors;

/// The words of each lane's element. Only as many rows count as it has words.
pub type Words = [Row; 4];

/// Word number `word` of what is loaded.
#[inline(always)]
fn word_of<const N: usize>(bytes: &[u8; N], word: usize, signed: bool) -> u32 {
    match bytes[..] {
        [byte] if signed => byte as i8 as u32,
        [byte] => byte.into(),
        [low, high] if signed => i16::from_le_bytes([low, high]) as u32,
        [low, high] => u16::from_le_bytes([low, high]).into(),
        _ => u32::from_le_bytes(bytes.as_chunks().0[word]),
    }
}

#[inline(always)]
pub fn repeated<const N: usize>(v: impl Vectors, element: &[u8; N], signed: bool) -> Words {
    let mut words = [[0; LANES]; 4];
    for (word, all) in words.iter_mut().enumerate().take(N.div_ceil(4)) {
        *all = v.splat(word_of(element, word, signed));
    }
    words
}

/// `bytes` are an element for each lane.
#[inline(always)]
pub fn unpacked<const N: usize>(v: impl Vectors, bytes: &[u8], signed: bool) -> Words {
    #[inline(always)]
    fn part<T: bytemuck::Pod>(bytes: &[u8], n: usize) -> T {
        bytemuck::pod_read_unaligned(&bytes[size_of::<T>() * n..][..size_of::<T>()])
    }
    let (bytes, none) = (&bytes[..N * LANES], [0; LANES]);
    match N {
        4 => [part(bytes, 0), none, none, none],
        8 => {
            let [low, high] = v.unzip(part(bytes, 0));
            [low, high, none, none]
        }
        16 => {
            let ([even, odd], [more_even, more_odd]) =
                (v.unzip(part(bytes, 0)), v.unzip(part(bytes, 1)));
            let ([x, z], [y, w]) = (v.unzip([even, more_even]), v.unzip([odd, more_odd]));
            [x, y, z, w]
        }
        _ => {
            let (elements, spare) = (bytes.as_chunks::<N>().0, v.splat(32 - 8 * N as u32));
            let words = row(|lane| word_of(&elements[lane], 0, false));
            [
                if signed { v.right_signed(v.left(words, spare), spare) } else { words },
                none,
                none,
                none,
            ]
        }
    }
}

#[inline(always)]
pub fn packed<const N: usize>(v: impl Vectors, r: &Registers, from: &[RowId; 4]) -> Row<[u8; N]> {
    let (mut elements, x) = ([[0; N]; LANES], r.get(from[0]));
    let bytes = elements.as_flattened_mut();
    match N {
        4 => bytes.copy_from_slice(bytemuck::bytes_of(&x)),
        8 => bytes.copy_from_slice(bytemuck::bytes_of(&v.zip(x, r.get(from[1])))),
        16 => {
            let [even, more_even] = v.zip(x, r.get(from[2]));
            let [odd, more_odd] = v.zip(r.get(from[1]), r.get(from[3]));
            bytes.copy_from_slice(bytemuck::bytes_of(&[
                v.zip(even, odd),
                v.zip(more_even, more_odd),
            ]));
        }
        _ => {
            for (element, word) in elements.iter_mut().zip(x) {
                element.copy_from_slice(&word.to_le_bytes()[..N]);
            }
        }
    }
    elements
}

#[inline(always)]
pub fn put<const N: usize>(
    v: impl Vectors,
    r: &mut Registers,
    lanes: Mask,
    to: &[RowId; 4],
    words: Words,
) {
    for word in 0..N.div_ceil(4) {
        r.put(v, to[word], lanes, words[word]);
    }
}
