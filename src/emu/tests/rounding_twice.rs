//! What a split multiply-add is defined to give, as an observer that overrules the executor.

use super::BUDGET;
use crate::device::Context;
use crate::emu::execute::float::double_operands;
use crate::emu::execute::half::both_halves;
use crate::emu::lanes::{ALL, Row, row};
use crate::emu::machine::Machine;
use crate::emu::number::narrow::Mode;
use crate::emu::number::{Format, double};
use crate::emu::observer::{Event, Observer};
use crate::emu::op::{Doubles, Floats, HalfFunction, MicroOp, WordFunction};
use crate::emu::registers::{Registers, RowId};
use crate::isa::Offset;
use crate::launch::{Emulator, Launch, LaunchError};

struct RoundingTwice<'a> {
    /// By code section, in ascending order.
    sites: &'a [Vec<Offset>],
    /// Of the micro-op that is running.
    results: Vec<(RowId, Row)>,
}

/// The launch's buffers after a run in which those multiply-adds round their product too.
pub fn run(
    cubin: &[u8],
    launch: &Launch,
    sites: &[Vec<Offset>],
) -> Result<Vec<Vec<u8>>, LaunchError> {
    let emulator = Emulator::default().with_budget(BUDGET);
    let mut machine = Machine::new(&emulator);
    let staged = launch.stage(&mut machine, cubin)?;
    let mut observer = RoundingTwice { sites, results: Vec::new() };
    staged.with_call(|call| machine.launch_observed(&call, &mut observer))??;
    staged.buffers.iter().map(|&buffer| Ok(machine.take(buffer)?.into())).collect()
}

fn narrow(mode: Mode, [a, b, c]: [u32; 3]) -> u32 {
    mode.add(Mode { saturate: false, ..mode }.multiply(a, b, 1.0), c)
}

impl Observer for RoundingTwice<'_> {
    fn fork(&self) -> Self {
        Self { sites: self.sites, results: Vec::new() }
    }

    fn join(&mut self, _: Self) {}

    fn before(&mut self, Event { pc, guarded, .. }: Event, r: &Registers) {
        let offset = Offset::of(guarded.instruction as usize);
        if self.sites.get(pc.code).is_none_or(|own| own.binary_search(&offset).is_err()) {
            return;
        }
        match guarded.op {
            MicroOp::FloatFused(Floats { to, a, b, c, flips: [flip_a, flip_c], flush }) => {
                let mode = Mode { flush, ..Mode::plain(Format::F32) };
                let operands = |n: usize| [r.row(a)[n] ^ flip_a, r.row(b)[n], r.row(c)[n] ^ flip_c];
                self.results.push((to, row(|lane| narrow(mode, operands(lane)))));
            }
            MicroOp::Lanewise {
                to, operands, function: WordFunction::FloatFused(mode), ..
            } => {
                self.results
                    .push((to, row(|lane| narrow(mode, operands.map(|id| r.row(id)[lane])))));
            }
            MicroOp::Double(ref op @ Doubles { rounding, to, .. }) => {
                let [a, b, c] = double_operands(r, op);
                let sums = row(|n| {
                    let product =
                        double::fused(a[n], b[n], double::neutral_addend(rounding), rounding);
                    double::fused(product, double::ONE, c[n], rounding)
                });
                self.results.extend(
                    [0, 1].map(|word| (to[word], sums.map(|sum| (sum >> (32 * word)) as u32))),
                );
            }
            MicroOp::Half(ref op) if let HalfFunction::Fused { relu } = op.function => {
                let value = |operands, enabled| {
                    let bits = narrow(op.mode, operands);
                    if relu && enabled { op.mode.format.rectify(bits) } else { bits }
                };
                self.results.push((op.to, both_halves(r, ALL, op, value)));
            }
            _ => {}
        }
    }

    fn after(&mut self, event: Event, registers: &mut Registers) {
        self.results.drain(..).for_each(|(to, values)| registers.write(to, event.lanes, values));
    }
}
