//! Instructions that compute one result from their operands, in each lane alone.

use crate::emu::registers::{Condition, LANES, Sink, Source, has, lanes, row};
use crate::emu::step::{Action, Shareable, compute, vector};

/// `each` must be small enough to be inlined, or the loop will not vectorise.
pub fn map<const N: usize>(
    result: Sink,
    sources: [Source; N],
    each: impl Fn([u32; N]) -> u32 + Shareable,
) -> Action {
    map_with(
        Condition::TRUE,
        result,
        sources,
        #[inline(always)]
        move |_, operands| each(operands),
    )
}

/// `each` is also told whether the condition holds.
pub fn map_with<const N: usize>(
    condition: Condition,
    result: Sink,
    sources: [Source; N],
    each: impl Fn(bool, [u32; N]) -> u32 + Shareable,
) -> Action {
    vector(
        #[inline(always)]
        move |registers, active| {
            let (mut rows, holds) = ([[0; LANES]; N], registers.test(condition));
            for (row, &source) in rows.iter_mut().zip(&sources) {
                *row = registers.read(source);
            }
            let values = row(
                #[inline(always)]
                |lane| {
                    let mut operands = [0; N];
                    for (operand, row) in operands.iter_mut().zip(&rows) {
                        *operand = row[lane];
                    }
                    each(has(holds, lane), operands)
                },
            );
            registers.write(result, active, values);
        },
    )
}

/// The same for work that is rare or cannot be vectorised, on values of one or two words.
pub fn map_slowly<const N: usize>(
    result: [Sink; 2],
    sources: [[Source; 2]; N],
    each: impl Fn([u64; N]) -> u64 + Shareable,
) -> Action {
    compute(move |registers, active| {
        let rows = sources.map(|source| registers.read_wide(source));
        let mut values = [0; LANES];
        for lane in lanes(result[0].written(active)) {
            values[lane] = each(std::array::from_fn(|n| rows[n][lane]));
        }
        registers.write_wide(result, active, values);
    })
}

pub fn map_words_slowly<const N: usize>(
    result: Sink,
    sources: [Source; N],
    each: impl Fn([u32; N]) -> u32 + Shareable,
) -> Action {
    let sources = sources.map(|source| [source, Source::ZERO]);
    map_slowly([result, Sink::DISCARD], sources, move |wide| {
        each(wide.map(|word| word as u32)).into()
    })
}
