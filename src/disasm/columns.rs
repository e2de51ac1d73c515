//! The notation of a listing's columns.

use std::fmt::{self, Display};

use crate::isa::{Reg, RegFile, RegSet, Word};

/// The low and the high 64 bits, as nvdisasm orders them.
pub fn halves(word: Word) -> impl Display {
    let bytes = word.0.to_be_bytes();
    let (high, low) = bytes.split_at(Word::BYTES / 2);
    format!("0x{} 0x{}", hex::encode(low), hex::encode(high))
}

/// `5: R0-R3 R7 P0`: how many general registers there are, then all of the set.
pub fn registers(set: &RegSet) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "{}:", (*set & RegSet::whole(RegFile::General)).len())?;
        let regs: Vec<Reg> = set.iter().collect();
        regs.chunk_by(|a, b| a.plus(1) == Some(*b)).try_for_each(|run| match run {
            [first, .., last] => write!(f, " {first}-{last}"),
            _ => write!(f, " {}", run[0]),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::tests::assembled;

    #[test]
    fn the_low_half_of_a_word_comes_first() {
        let word = assembled("sm_70", "[W0] S2R R0, SR_TID.X").word();
        assert_eq!(halves(word).to_string(), "0x0000000000007919 0x000e220000002100");
    }

    #[test]
    fn neighbouring_registers_form_a_range() {
        let set = RegSet::range(RegFile::General, 0..4)
            | RegSet::range(RegFile::General, 7..8)
            | RegSet::range(RegFile::Predicate, 0..1);
        assert_eq!(registers(&set).to_string(), "5: R0-R3 R7 P0");
    }
}
