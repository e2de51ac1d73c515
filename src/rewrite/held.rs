//! The products whose add has not issued, and the order that those adds must keep.

use arrayvec::ArrayVec;

use super::step::Floating;
use super::timeline::Cycle;
use crate::isa::fused::Half;
use crate::isa::{Decoded, Reg, RegSet, Sketch, Word};

/// Four hide the latency even where FP32 issues every cycle.
const MOST_HELD: usize = 6;

#[derive(Clone, Copy)]
pub struct Held {
    pub add: Word,
    pub step: usize,
    /// Whether the add is the half that the site's offset will name.
    pub is_relocated: bool,
    pub deadline: Cycle,
    /// The add may not come before its site's turn, when its sources are known to be ready.
    pub turn: Cycle,
    pub product: Reg,
    pub destination: Reg,
    /// The addend's two registers and the guard. The product stands in for those that it lacks.
    sources: [Reg; 3],
    /// A bit for each of the earlier adds that it must follow.
    blockers: u8,
}

impl Held {
    /// With repeats.
    #[inline]
    pub fn reads(&self) -> [Reg; 4] {
        let [addend, second, guard] = self.sources;
        [self.product, addend, second, guard]
    }

    /// At least the general registers that it uses.
    #[inline]
    fn general(&self) -> [Reg; 3] {
        [self.destination, self.product, self.sources[0]]
    }

    #[inline]
    pub fn writes_any(&self, regs: &[Reg]) -> bool {
        regs.contains(&self.destination)
    }

    /// Of a general register.
    #[inline]
    fn touches(&self, reg: Reg) -> bool {
        let [destination, product, addend] = self.general();
        (destination == reg) | (product == reg) | (addend == reg)
    }

    #[inline]
    fn must_precede(&self, later: &Self) -> bool {
        later.touches(self.destination) | self.touches(later.destination)
    }

    #[inline]
    pub fn must_precede_use(&self, reads: &RegSet, writes: &RegSet) -> bool {
        reads.contains(self.destination)
            || writes.contains(self.destination)
            || self.reads().into_iter().any(|reg| writes.contains(reg))
    }
}

pub struct HeldProducts {
    /// In the order of their sites. The first `sinking` have had their turn, and the rest have risen.
    list: ArrayVec<Held, MOST_HELD>,
    sinking: usize,
    /// At least what the sinking adds write, and all that they touch.
    written: Sketch,
    touched: Sketch,
}

impl HeldProducts {
    pub fn new() -> Self {
        Self {
            list: ArrayVec::new(),
            sinking: 0,
            written: Sketch::default(),
            touched: Sketch::default(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.list.is_full()
    }

    #[inline]
    pub fn any_sinking(&self) -> bool {
        self.sinking > 0
    }

    #[inline]
    pub fn sinking(&self) -> &[Held] {
        &self.list[..self.sinking]
    }

    #[inline]
    pub fn push(&mut self, site: &Floating, add: Word, product: Reg) {
        let (addend, second) = (site.addend.first().copied(), site.addend.get(1).copied());
        self.list.push(Held {
            add,
            step: site.step,
            is_relocated: site.fma.relocated_half() == Half::Add,
            deadline: site.deadline,
            turn: Cycle::default(),
            product,
            destination: site.destination,
            sources: [addend, second, site.guard].map(|reg| reg.unwrap_or(product)),
            blockers: 0,
        });
    }

    #[inline]
    pub fn next_to_sink(&self) -> &Held {
        &self.list[self.sinking]
    }

    #[inline]
    pub fn sink(&mut self, turn: Cycle, site: Decoded) {
        let (earlier, [held, ..]) = self.list.split_at_mut(self.sinking) else {
            unreachable!("a site's multiply has issued by its turn")
        };
        held.turn = turn;
        for (which, earlier) in earlier.iter().enumerate() {
            held.blockers |= u8::from(earlier.must_precede(held)) << which;
        }
        self.written = self.written | site.write_sketch();
        self.touched =
            self.touched | site.write_sketch() | site.read_sketch() | Sketch::of(held.product);
        self.sinking += 1;
    }

    #[inline]
    pub fn remove(&mut self, which: usize) -> Held {
        let (removed, below) = (self.list[which], (1 << which) - 1);
        for at in which + 1..self.list.len() {
            let held = self.list[at];
            self.list[at - 1] =
                Held { blockers: held.blockers & below | held.blockers >> 1 & !below, ..held };
        }
        self.list.pop();
        self.sinking -= 1;
        if self.sinking == 0 {
            (self.written, self.touched) = Default::default();
        }
        removed
    }

    /// The sinking adds that no other has to precede.
    #[inline]
    pub fn free_adds(&self) -> impl Iterator<Item = (usize, &Held)> {
        self.sinking().iter().enumerate().filter(|(_, held)| held.blockers == 0)
    }

    /// The oldest add that `which` waits for, directly or not, or else itself.
    #[inline]
    pub fn first_to_issue_for(&self, mut which: usize) -> usize {
        while self.list[which].blockers != 0 {
            which = self.list[which].blockers.trailing_zeros() as usize;
        }
        which
    }

    /// `false` if no sinking add has to precede an instruction with these reads and writes.
    #[inline]
    pub fn may_meet(&self, reads: Sketch, writes: Sketch) -> bool {
        !(reads & self.written | writes & self.touched).is_empty()
    }

    /// Whether a new product must keep clear of `reg`.
    #[inline]
    pub fn is_busy(&self, reg: Reg) -> bool {
        let (sinking, risen) = self.list.split_at(self.sinking);
        sinking.iter().any(|held| held.touches(reg)) || risen.iter().any(|held| held.product == reg)
    }

    /// At least the general registers that are busy.
    #[inline]
    pub fn busy(&self) -> RegSet {
        let ((sinking, risen), mut busy) = (self.list.split_at(self.sinking), RegSet::EMPTY);
        sinking.iter().for_each(|held| busy.extend(held.general()));
        busy.extend(risen.iter().map(|held| held.product));
        busy
    }
}
