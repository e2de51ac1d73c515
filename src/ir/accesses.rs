//! The registers that each instruction reads and writes, worked out once for all passes.

use crate::isa::{Instr, Reg, RegSet};

#[derive(Clone, Copy)]
pub struct Regs<'a>(&'a [Reg]);

impl<'a> Regs<'a> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Reg> + Clone + use<'a> {
        self.0.iter().copied()
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.iter().any(|own| own == reg)
    }

    #[inline]
    pub fn set(self) -> RegSet {
        self.iter().collect()
    }
}

#[derive(Clone, Copy)]
pub struct Accesses<'a> {
    pub reads: Regs<'a>,
    pub writes: Regs<'a>,
}

pub struct AccessLists {
    regs: Vec<Reg>,
    /// For each instruction, where its reads and where its writes start. Then the end.
    starts: Vec<u32>,
}

impl AccessLists {
    pub fn of(instrs: &[Instr]) -> Self {
        let mut regs = Vec::with_capacity(4 * instrs.len());
        let mut starts = Vec::with_capacity(2 * instrs.len() + 1);
        for instr in instrs {
            let effects = instr.effects();
            for list in [&effects.reads, &effects.writes] {
                starts.push(regs.len() as u32);
                for span in list.spans() {
                    regs.push(span.first);
                    if span.count > 1 {
                        regs.extend(span.iter().skip(1));
                    }
                }
            }
        }
        starts.push(regs.len() as u32);
        Self { regs, starts }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Accesses<'_> {
        let starts = &self.starts[2 * index..2 * index + 3];
        let all = &self.regs[starts[0] as usize..starts[2] as usize];
        let (reads, writes) = all.split_at((starts[1] - starts[0]) as usize);
        Accesses { reads: Regs(reads), writes: Regs(writes) }
    }
}
