//! The notation of a listing's columns.

use std::fmt::{self, Display};

use crate::isa::{Barrier, BarrierSet, Control, Reg, RegFile, RegSet, Word};

/// `B0-2---:R-:W1:Y:S04`: the barriers waited for, the read barrier, the write barrier, whether
/// it yields, and the stall.
pub fn control(control: Control) -> impl Display {
    let digit =
        |barrier: Option<Barrier>| barrier.map_or('-', |b| char::from(b'0' + b.index() as u8));
    let waits = BarrierSet::ALL.iter().map(|b| digit(control.wait.contains(b).then_some(b)));
    let (read, write) = (digit(control.read_barrier), digit(control.write_barrier));
    let yields = if control.yields { 'Y' } else { '-' };
    format!("B{}:R{read}:W{write}:{yields}:S{:02}", waits.collect::<String>(), control.stall)
}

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

    /// nvdisasm shows this `S2R R0, SR_TID.X` as 0x0000000000007919, then 0x000e220000002100.
    const S2R: Word = Word(0x000e_2200_0000_2100_0000_0000_0000_7919);

    #[test]
    fn words_and_their_control_bits() {
        assert_eq!(halves(S2R).to_string(), "0x0000000000007919 0x000e220000002100");
        assert_eq!(control(S2R.control()).to_string(), "B------:R-:W0:-:S01");
        let waiting = Control { wait: BarrierSet::from_bits(0b101), ..Control::stalling(12) };
        assert_eq!(control(waiting).to_string(), "B0-2---:R-:W-:Y:S12");
    }

    #[test]
    fn neighbouring_registers_form_a_range() {
        let set = RegSet::range(RegFile::General, 0..4)
            | RegSet::range(RegFile::General, 7..8)
            | RegSet::range(RegFile::Predicate, 0..1);
        assert_eq!(registers(&set).to_string(), "5: R0-R3 R7 P0");
    }
}
