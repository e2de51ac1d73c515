//! Sections that run for long are compiled to the host's own code, for x86-64 with AVX2.
//!
//! That code is only a shortcut: it gives the interpreter's bits, and hands it every micro-op that is
//! rare or that goes wrong. What works in each lane alone is gathered into a `strand`, whose
//! `meaning` is a graph of `formula`s. A `plan` gives those the host's registers, and `assemble`
//! joins the strands with branches and with `calls` of the interpreter's functions, and
//! with the `duties` that an observer has for it.

mod assemble;
mod calls;
mod duties;
mod encode;
mod formula;
mod line;
mod listing;
mod liveness;
mod meaning;
mod plan;
mod reals;
mod strand;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use memmap2::{Mmap, MmapMut};

use super::{Flavour, Service, Surroundings, Watch};
use crate::emu::Compiling;
use crate::emu::escort::Duty;
use crate::emu::kernel::Image;
use crate::emu::lanes::Mask;
use crate::emu::lower::Routine;
use crate::emu::op::{Guarded, MicroOp};
use crate::emu::registers::Registers;
use crate::emu::vectors::Avx2;
use liveness::Needed;
use strand::{Constants, Weaver};

/// Compiling a micro-op takes about as long as interpreting so many instructions.
const COST: u64 = 300;

/// Takes the registers, the surroundings, the marks or the escort, the active and the live lanes, and the entry.
type Entrance = unsafe extern "sysv64" fn(
    &mut Registers,
    &mut Surroundings,
    *mut (),
    Mask,
    Mask,
    *const u8,
) -> u32;

/// It holds the addresses of the micro-ops that it was made from.
pub struct HostCode {
    memory: Mmap,
    entries: Vec<u32>,
    /// The address of the first of those micro-ops.
    origin: usize,
    /// How many marks it writes.
    marks: usize,
    /// How many permits it reads, if it has duties.
    permits: Option<usize>,
}

impl HostCode {
    /// `None` where the processor lacks AVX2, or the system lets no new code run.
    fn new(
        ops: &[Guarded],
        constants: Constants,
        needed: Needed,
        flavour: Flavour,
        duties: Option<&[Duty]>,
    ) -> Option<Self> {
        Avx2::detect()?;
        let mut is_target = vec![false; ops.len()];
        for guarded in ops {
            if let MicroOp::Branch { target, .. } = guarded.op {
                is_target[target as usize] = true;
            }
        }
        let weaver =
            Weaver { ops, constants, needed, is_target, is_partial: flavour.is_partial, duties };
        let is_marking = flavour.service == Service::Marks;
        let assemble::Assembled { bytes, entries } = assemble::section(&weaver, is_marking);
        let mut memory = MmapMut::map_anon(bytes.len()).ok()?;
        memory.copy_from_slice(&bytes);
        let marks = if is_marking { ops.len() } else { 0 };
        let permits = duties.map(|all| {
            let read = all
                .iter()
                .filter_map(|own| if let Duty::Clears(own) = own { own.permit } else { None });
            read.max().map_or(0, |last| last + 1)
        });
        Some(Self {
            memory: memory.make_exec().ok()?,
            entries,
            origin: ops.as_ptr().addr(),
            marks,
            permits,
        })
    }

    /// Runs from that micro-op, and gives the first that it leaves to the interpreter.
    #[inline(always)]
    pub(super) fn run(
        &self,
        (ops, next): (&[Guarded], usize),
        [active, live]: [Mask; 2],
        registers: &mut Registers,
        around: &mut Surroundings,
        mut watch: Watch,
    ) -> usize {
        let entry = self.entries[next] as usize;
        if entry == 0 {
            return next;
        }
        let (watched, is_enough) = match &mut watch {
            Watch::Marks(marks) => {
                (marks.as_mut_ptr().cast(), marks.len() >= self.marks && self.permits.is_none())
            }
            Watch::Duties(escort) => {
                let is_enough = self.permits.is_some_and(|read| read <= escort.permit_count);
                (std::ptr::from_mut(escort).cast(), is_enough)
            }
        };
        assert!(ops.as_ptr().addr() == self.origin && is_enough);
        // SAFETY: `assemble` starts the code with such a function, and `new` has seen that the processor
        // has its instructions. It reaches only those micro-ops, that many marks or permits, the
        // escort's table, the `fuel`, `laps` and `is_inspected`, and places that `Registers` gives as its
        // own. All other memory is behind `calls`, or the hooks of the one kind of observer with duties.
        #[expect(unsafe_code)]
        unsafe {
            let entrance = std::mem::transmute::<*const u8, Entrance>(self.memory.as_ptr());
            let entry = self.memory.as_ptr().add(entry);
            entrance(registers, around, watched, active, live, entry) as usize
        }
    }
}

/// A section's host code, by [`Flavour`].
#[derive(Default)]
pub struct Compilations([Compilation; 6]);

#[derive(Default)]
struct Compilation {
    /// The instructions that have been interpreted.
    heat: AtomicU64,
    code: OnceLock<Option<HostCode>>,
}

impl Compilations {
    #[inline(always)]
    fn of(&self, flavour: Flavour) -> &Compilation {
        &self.0[usize::from(flavour.is_partial) + 2 * flavour.service as usize]
    }

    #[inline(always)]
    pub fn code(&self, flavour: Flavour) -> Option<&HostCode> {
        self.of(flavour).code.get()?.as_ref()
    }

    /// Counts so many more instructions as interpreted.
    pub fn warm(&self, flavour: Flavour, instructions: u64) {
        self.of(flavour).heat.fetch_add(instructions, Relaxed);
    }

    /// Compiles that section if interpreting it has by now taken as long as compiling will.
    pub fn once_due(
        &self,
        image: Image,
        code: usize,
        flavour: Flavour,
        when: Compiling,
        duties: &dyn Fn() -> Option<Vec<Duty>>,
    ) -> Option<&HostCode> {
        let (Routine { ops, constants, .. }, own) = (image.routine(code), self.of(flavour));
        let is_due = match when {
            Compiling::Never => false,
            Compiling::WhenHot => own.heat.load(Relaxed) > COST * ops.len() as u64,
            Compiling::Always => true,
        };
        let compile = || {
            let duties = duties();
            // A hook may read what the thread itself no longer does.
            let needed =
                if duties.is_some() { Needed::default() } else { Needed::of(image, code, ops) };
            HostCode::new(
                ops,
                constants.iter().copied().collect(),
                needed,
                flavour,
                duties.as_deref(),
            )
        };
        is_due.then(|| own.code.get_or_init(compile))?.as_ref()
    }
}
