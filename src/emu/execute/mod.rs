//! The executor: one loop that runs micro-ops for as long as a path's lanes stay together.
//!
//! The commonest micro-ops are inlined into it. It, and each function that it calls for the others,
//! is compiled again for processors with AVX2 and FMA. The bits are the same, since without those
//! `mul_add` is a correctly rounded library call.

mod access;
mod across_lanes;
mod atomic;
mod bulk;
mod compare;
mod convert;
pub mod float;
pub mod half;
mod integer;
mod lanewise;
mod matrix;
mod mbarrier;
mod texture;

use multiversion::multiversion;

use super::banks::Banks;
use super::children::Children;
use super::kernel::Pc;
use super::lanes::{ALL, LANES, Mask, blend, first, mask, row, spread};
use super::memory::Memory;
use super::number::mufu;
use super::observer::{Event, Observer};
use super::op::{Diversion, Gathering, Guarded, Load, MicroOp};
use super::registers::{Registers, RowId};
use super::stop::Stop;
use super::texture::Textures;

/// All that a warp reaches beyond its registers.
pub struct Surroundings<'a> {
    pub memory: Memory<'a>,
    pub banks: &'a Banks<'a>,
    pub textures: &'a Textures,
    /// Whether to go on after a read that strays a little.
    pub tolerates_strays: bool,
    /// Such reads of this turn, but of no micro-op that was noted before.
    pub strays: Vec<(Pc, Stop)>,
    pub noted_strays: Vec<Pc>,
    /// By `printf`.
    pub printed: Vec<u8>,
    pub children: Children,
    /// How many more instructions the block may run. It is only looked at in branches.
    pub fuel: i64,
    /// How many more times the warp may go back in its code before another has a turn.
    pub laps: i32,
}

impl Surroundings<'_> {
    #[cold]
    fn read_astray(
        &mut self,
        r: &mut Registers,
        event: Event,
        op: &Load,
        stop: Stop,
    ) -> Result<(), Stop> {
        if !(self.tolerates_strays && stop.is_slight_stray()) {
            return Err(stop);
        }
        if !self.noted_strays.contains(&event.pc) {
            self.noted_strays.push(event.pc);
            self.strays.push((event.pc, stop));
        }
        self.memory.is_lenient = true;
        let loaded = access::load(r, &mut self.memory, event.lanes, op);
        self.memory.is_lenient = false;
        loaded
    }

    #[inline]
    pub fn is_turn_over(&self) -> bool {
        self.fuel <= 0 || self.laps <= 0
    }
}

/// Lanes at the same micro-op.
#[derive(Clone, Copy)]
pub struct Path {
    pub pc: Pc,
    pub lanes: Mask,
}

/// Why a path cannot go on by itself. Its `pc` is past the micro-op that says so.
pub enum Handover<'a> {
    /// Its `pc` is where it goes on.
    TurnEnds,
    /// Only these of its lanes take a branch.
    Parts {
        taken: Mask,
        target: usize,
    },
    Converges {
        lanes: Mask,
        members: RowId,
    },
    Diverts {
        lanes: Mask,
        diversion: &'a Diversion,
    },
    Stops(Stop),
}

/// `live` are the lanes of the warp that have not exited.
#[multiversion(targets("x86_64+avx2+fma+bmi1+bmi2"))]
pub fn run<'a, O: Observer>(
    ops: &'a [Guarded],
    path: &mut Path,
    live: Mask,
    registers: &mut Registers,
    around: &mut Surroundings,
    observer: &mut O,
) -> Handover<'a> {
    use MicroOp::*;
    let Path { pc: Pc { code, op: mut next }, lanes: active } = *path;
    let mut since = ops[next].instruction;
    let handover = loop {
        let guarded = &ops[next];
        let lanes = active & registers.test(guarded.guard);
        let event = Event { pc: Pc { code, op: next }, guarded, lanes };
        next += 1;
        observer.reach(ops, event.pc, active, registers);
        if lanes == 0 {
            continue;
        }
        observer.before(event, registers);
        observer.inspect(event, registers, &mut around.memory);
        let r = &mut *registers;
        macro_rules! or_stop {
            ($access:expr) => {
                if let Err(stop) = $access {
                    break Handover::Stops(stop);
                }
            };
        }
        match guarded.op {
            Nothing => {}
            Copy { to, from } => r.write(to, lanes, *r.row(from)),
            Modify { to, from, keep, flip } => {
                let from = r.row(from);
                r.write(to, lanes, row(|lane| from[lane] & keep ^ flip));
            }
            Fetch { to, constant } => r.write(to, lanes, [around.banks.value(constant); LANES]),
            Select { to, a, b, first } => {
                r.write(to, lanes, blend(r.test(first), r.row(a), r.row(b)))
            }

            Add { to, terms, plus } => r.write(to, lanes, integer::sum(r, terms, plus)),
            AddCarrying { to, terms, carries } => {
                integer::add_carrying(r, lanes, to, terms, carries)
            }
            AddWide { to, terms } => integer::add_wide(r, lanes, to, terms),
            MultiplyAdd { to, a, b, c } => {
                let (a, b, c) = (r.row(a), r.row(b), r.row(c));
                r.write(to, lanes, row(|n| a[n].wrapping_mul(b[n]).wrapping_add(c[n])));
            }
            MultiplyWide { to, a, b, c, signed, carries } => {
                integer::multiply_wide(r, lanes, to, (a, b, c), signed, carries);
            }
            ShiftAdd { to, a, b, by } => {
                let (a, b) = (r.row(a), r.row(b));
                r.write(to, lanes, row(|lane| (a[lane] << (by % 32)).wrapping_add(b[lane])));
            }
            Funnel { to, low, high, by } => {
                let (low, high, by) = (r.row(low), r.row(high), by % 32);
                r.write(to, lanes, row(|lane| low[lane] >> by | high[lane] << 1 << (31 - by)));
            }
            ShiftSigned { to, from, by } => {
                let from = r.row(from);
                r.write(to, lanes, row(|lane| (from[lane] as i32 >> (by % 32)) as u32));
            }
            Logic { to, operands, table } => integer::logic(r, lanes, to, operands, table),
            Lanewise { to, operands, condition, ref function } => {
                lanewise::run(r, lanes, to, operands, r.test(condition), function);
            }

            FloatAdd(ref op) => float::floats(r, lanes, op, |a, _, c| a + c),
            FloatMultiply(ref op) => float::floats(r, lanes, op, |a, b, _| a * b),
            FloatFused(ref op) => float::floats(r, lanes, op, f32::mul_add),
            Double(ref op) => float::doubles(r, lanes, op),
            Half(ref op) => half::run(r, lanes, op),
            Convert { to, from, ref conversion } => convert::run(r, lanes, to, from, conversion),
            Special { to, from, ref special } => float::special(r, lanes, to, from, special),
            CheckDivision { flag, a, b } => {
                let (a, b) = (r.row(a), r.row(b));
                r.set(flag, lanes, mask(|lane| mufu::needs_slow_division(a[lane], b[lane])));
            }

            CompareIntegers { ref test, signed, tie } => {
                compare::integers(r, lanes, test, signed, tie)
            }
            CompareFloats { ref test, flush } => compare::floats(r, lanes, test, flush),
            CompareDoubles(ref test) => compare::doubles(r, lanes, test),
            PickDouble { a, b, least, join } => compare::pick_double(r, lanes, [a, b], least, join),
            PredicateLogic { inputs: [a, b, c], outputs } => {
                let (a, b, c) = (r.test(a), r.test(b), r.test(c));
                for (flag, table) in outputs {
                    r.set(flag, lanes, table.apply(a, b, c));
                }
            }
            PackPredicates { to, rest, wanted, shift, ref predicates } => {
                compare::pack_predicates(r, lanes, to, [rest, wanted], shift, predicates);
            }
            UnpackPredicates { from, wanted, shift, ref predicates } => {
                compare::unpack_predicates(r, lanes, [from, wanted], shift, predicates);
            }

            AcrossLanes(ref op) => across_lanes::run(r, lanes, op),
            Clock { to, shift } => across_lanes::read_clock(r, lanes, to, shift),

            Load(ref op) => {
                if let Err(stop) = access::load(r, &mut around.memory, lanes, op) {
                    or_stop!(around.read_astray(r, event, op, stop));
                }
            }
            Store(ref op) => or_stop!(access::store(r, &mut around.memory, lanes, op)),
            LoadConstant(ref op) => or_stop!(access::load_constant(r, around.banks, lanes, op)),
            Atomic(ref op) => or_stop!(atomic::run(r, &mut around.memory, lanes, op)),
            LongSwap(ref op) => or_stop!(atomic::swap_long(r, &mut around.memory, lanes, op)),
            BulkCopy(ref op) => {
                let mut note = |verb, range| observer.reaches_memory(verb, range);
                or_stop!(bulk::copy(r, &mut around.memory, lanes, op, &mut note))
            }
            TensorCopy(ref op) => {
                let mut note = |verb, range| observer.reaches_memory(verb, range);
                or_stop!(bulk::copy_box(r, &mut around.memory, lanes, op, &mut note))
            }
            CopyToShared(ref op) => {
                or_stop!(access::copy_to_shared(r, &mut around.memory, lanes, op))
            }
            Matrix(ref op) => or_stop!(matrix::run(r, &mut around.memory, lanes, op)),
            Texture(ref op) => {
                or_stop!(texture::run(r, &mut around.memory, around.textures, lanes, op))
            }
            QuerySpace { flag, ref address, space } => {
                access::query_space(r, &around.memory, lanes, flag, address, space)
            }

            NoteLanes { to } => r.write(to, lanes, [lanes; LANES]),
            Leave { members } => leave(r, members, lanes),
            Converge { members }
                if lanes == active && listed(r, members, active) & live == active => {}
            Converge { members } => break Handover::Converges { lanes, members },
            Branch { target, when } => {
                let are_listed = |members| listed(r, members, active) & live == active;
                let is_taken = match when {
                    Gathering::Any => true,
                    Gathering::Unanimous => lanes == active,
                    Gathering::Converged(members) => lanes == active && are_listed(members),
                    Gathering::Diverged(members, guard) => {
                        active & !r.test(guard) != 0 || !are_listed(members)
                    }
                };
                if is_taken && lanes != active {
                    break Handover::Parts { taken: lanes, target: target as usize };
                } else if is_taken {
                    around.fuel -= i64::from(guarded.instruction - since + 1);
                    around.laps -= i32::from((target as usize) < next);
                    next = target as usize;
                    since = ops[next].instruction;
                    if around.is_turn_over() {
                        path.pc.op = next;
                        return Handover::TurnEnds;
                    }
                }
                continue;
            }
            Divert(ref diversion) => break Handover::Diverts { lanes, diversion },
            Stop(ref cause) => {
                break Handover::Stops(super::stop::Stop::new(first(lanes), (**cause).clone()));
            }
        }
        observer.after(event, registers);
    };
    around.fuel -= i64::from(ops[next - 1].instruction - since + 1);
    path.pc.op = next;
    handover
}

/// The lanes that any of `askers` has in its `members`.
#[inline(always)]
pub fn listed(registers: &Registers, members: RowId, askers: Mask) -> Mask {
    let (members, mut all) = (registers.row(members), 0);
    for (lane, own) in members.iter().enumerate() {
        all |= own & spread(askers, lane);
    }
    all
}

/// Takes `leaving` off every lane's list.
pub fn leave(registers: &mut Registers, members: RowId, leaving: Mask) {
    let lists = registers.row(members);
    registers.write(members, ALL, row(|lane| lists[lane] & !leaving));
}
