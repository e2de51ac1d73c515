//! The executor: one loop that runs micro-ops for as long as a path's lanes stay together.
//!
//! It is compiled for each kind of vectors and of observer. The commonest micro-ops are inlined into
//! it, and the others stand apart. Where a section has been `compiled`, it does only what that code
//! leaves to it.

mod access;
mod across_lanes;
mod atomic;
mod bulk;
pub mod compare;
#[cfg_attr(not(target_arch = "x86_64"), path = "uncompiled.rs")]
mod compiled;
mod convert;
mod elements;
pub mod float;
pub mod half;
mod integer;
mod lanewise;
mod matrix;
mod mbarrier;
mod reduction;
#[cfg(test)]
mod tests;
mod texture;

pub use compiled::Compilations;
pub use reduction::Reductions;

pub use atomic::updated;

use compiled::HostCode;

use super::Compiling;
use super::banks::Banks;
use super::children::Children;
use super::escort::Escort;
use super::kernel::{Image, Pc};
use super::lanes::{ALL, Mask, first, row};
use super::lower::Routine;
use super::memory::Memory;
use super::observer::{Event, Observer};
use super::op::{Arithmetic, Diversion, Gathering, Guarded, Load, MicroOp};
use super::registers::{Registers, RowId};
use super::stop::Stop;
use super::texture::Textures;
use super::vectors::{Portable, Vectors, apart, settled, widest};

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
    /// Only while blocks run side by side.
    pub put_off: Reductions,
    pub compiling: Compiling,
    /// How many more instructions the block may run. It is only looked at in branches, and while a
    /// path runs it also holds the index of the instruction to which the last one led.
    pub fuel: i64,
    /// How many more times the warp may go back in its code before another has a turn.
    pub laps: i32,
    /// Whether compiled code has already shown the observer the micro-op that it has left undone.
    pub is_inspected: bool,
}

impl<'a> Surroundings<'a> {
    pub fn new(memory: Memory<'a>, banks: &'a Banks<'a>, textures: &'a Textures) -> Self {
        Self {
            memory,
            banks,
            textures,
            tolerates_strays: false,
            strays: Vec::new(),
            noted_strays: Vec::new(),
            printed: Vec::new(),
            put_off: Reductions::default(),
            children: Children::default(),
            compiling: Compiling::default(),
            fuel: 0,
            laps: 0,
            is_inspected: false,
        }
    }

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
        let loaded = access::load(Portable, r, &mut self.memory, event.lanes, op);
        self.memory.is_lenient = false;
        loaded
    }

    #[inline]
    pub fn is_turn_over(&self) -> bool {
        self.fuel <= 0 || self.laps <= 0
    }
}

/// What a section is compiled for.
#[derive(Clone, Copy)]
pub struct Flavour {
    /// Whether some lanes of the warp are not on the path.
    is_partial: bool,
    service: Service,
}

/// What compiled code does for the observer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Service {
    None,
    /// It notes which micro-ops run.
    Marks,
    Duties,
}

impl Flavour {
    #[inline(always)]
    fn new<O: Observer>(lanes: Mask, observer: &mut O) -> Self {
        let service = match observer.marks() {
            _ if O::HAS_DUTIES => Service::Duties,
            Some(_) => Service::Marks,
            None => Service::None,
        };
        Self { is_partial: lanes != ALL, service }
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
#[inline]
pub fn run<'a, O: Observer>(
    image: Image<'a>,
    path: &mut Path,
    live: Mask,
    registers: &mut Registers,
    around: &mut Surroundings,
    observer: &mut O,
) -> Handover<'a> {
    let Routine { ops, compiled, .. } = image.routine(path.pc.code);
    let flavour = Flavour::new(path.lanes, observer);
    let (may_compile, mut host_code) = (observer.allows_compiled_code(), None);
    if may_compile {
        host_code = compiled.code(flavour);
        if host_code.is_none() {
            host_code = compiled
                .once_due(image, path.pc.code, flavour, around.compiling, &|| observer.duties());
        }
    }
    let (fuel, own) = (around.fuel, &mut *around);
    let handover = widest!(|v| run_with(v, (ops, host_code), path, live, registers, own, observer));
    if may_compile && host_code.is_none() {
        compiled.warm(flavour, fuel.abs_diff(around.fuel));
    }
    handover
}

/// What compiled code is given, by [`Service`].
enum Watch<'a> {
    Marks(&'a mut [bool]),
    Duties(Escort<'a>),
}

impl<'a> Watch<'a> {
    #[inline(always)]
    fn of<O: Observer>(observer: &'a mut O) -> Self {
        match O::HAS_DUTIES {
            true => Self::Duties(observer.escort().expect("it has duties")),
            false => Self::Marks(observer.marks().map_or(&mut [], |own| own)),
        }
    }
}

/// Runs a whole warp from its start in compiled code, without the cost of its scheduler.
#[derive(Clone, Copy)]
pub struct Sprint<'a> {
    ops: &'a [Guarded],
    host_code: &'a HostCode,
}

impl<'a> Sprint<'a> {
    /// `None` until the kernel has been compiled.
    #[inline]
    pub fn of(image: Image<'a>, observer: &mut impl Observer) -> Option<Self> {
        observer.allows_compiled_code().then(|| observer.enter(image.kernel.code))?;
        let Routine { ops, compiled, .. } = image.routine(image.kernel.code);
        Some(Self { ops, host_code: compiled.code(Flavour::new(ALL, observer))? })
    }

    /// Gives the micro-op at which the warp goes on, unless it has exited.
    #[inline(always)]
    pub fn run(
        self,
        registers: &mut Registers,
        around: &mut Surroundings,
        observer: &mut impl Observer,
    ) -> Option<usize> {
        let watch = Watch::of(observer);
        let next = self.host_code.run((self.ops, 0), [ALL; 2], registers, around, watch);
        let Guarded { guard, instruction, op } = &self.ops[next];
        let exits = matches!(op, MicroOp::Divert(own) if matches!(**own, Diversion::Exit))
            && registers.test(*guard) == ALL;
        around.fuel -= i64::from(instruction + u32::from(exits));
        if !exits {
            return Some(next);
        }
        observer.marks().into_iter().for_each(|marks| marks[next] = true);
        observer.exit();
        None
    }
}

#[inline(always)]
fn run_with<'a, O: Observer>(
    v: impl Vectors,
    (ops, host_code): (&'a [Guarded], Option<&HostCode>),
    path: &mut Path,
    live: Mask,
    registers: &mut Registers,
    around: &mut Surroundings,
    observer: &mut O,
) -> Handover<'a> {
    use MicroOp::*;
    let Path { pc: Pc { code, op: mut next }, lanes: active } = *path;
    around.fuel += i64::from(ops[next].instruction);
    let (is_marking, mut marks) = (observer.marks().is_some(), Vec::new());
    if let Some(kept) = observer.marks() {
        std::mem::swap(kept, &mut marks);
    }
    let ran = &mut marks[..if is_marking { ops.len() } else { 0 }];
    let handover = loop {
        if let Some(host_code) = host_code.filter(|_| observer.allows_compiled_code())
            && !(O::HAS_DUTIES && around.is_inspected)
        {
            let watch = if O::HAS_DUTIES { Watch::of(observer) } else { Watch::Marks(ran) };
            next = host_code.run((ops, next), [active, live], registers, around, watch);
        }
        let is_inspected = O::HAS_DUTIES && std::mem::take(&mut around.is_inspected);
        let guarded = &ops[next];
        let lanes = active & registers.test(guarded.guard);
        let event = Event { pc: Pc { code, op: next }, guarded, lanes };
        next += 1;
        observer.reach(ops, event.pc, active, registers);
        if lanes == 0 {
            continue;
        }
        if is_marking {
            ran[event.pc.op] = true;
        }
        observer.before(event, registers);
        if !is_inspected && observer.inspect(event, registers, &mut around.memory) {
            continue;
        }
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
            Copy { to, from } => r.put(v, to, lanes, r.get(from)),
            Modify { to, from, keep, flip } => {
                r.put(v, to, lanes, v.xor(v.and(r.get(from), v.splat(keep)), v.splat(flip)))
            }
            Fetch { to, constant } => r.put(v, to, lanes, v.splat(around.banks.value(constant))),
            Select { to, a, b, first } => {
                r.put(v, to, lanes, v.select(r.test(first), r.get(a), r.get(b)))
            }

            Add { to, terms: [a, b, c], plus } => {
                let (left, right) =
                    (v.add(r.get(a), r.get(b)), v.add(r.get(c), v.splat(plus.into())));
                r.put(v, to, lanes, v.add(left, right));
            }
            AddCarrying { to, terms, carries } => {
                integer::add_carrying(v, r, lanes, to, terms, carries)
            }
            AddWide { to, terms } => integer::add_wide(v, r, lanes, to, terms),
            MultiplyAdd { to, a, b, c } => {
                r.put(v, to, lanes, v.add(v.multiply(r.get(a), r.get(b)), r.get(c)))
            }
            MultiplyWide { ref to, a, b, ref c, signed, ref carries } => {
                integer::multiply_wide(v, r, lanes, to, (a, b, c), signed, carries);
            }
            ShiftAdd { to, a, b, by } => {
                r.put(v, to, lanes, v.add(v.left(r.get(a), v.splat(by.into())), r.get(b)))
            }
            Funnel { to, low, high, by } => {
                let (down, up) = (v.splat(by.into()), v.splat(32 - u32::from(by)));
                r.put(v, to, lanes, v.or(v.right(r.get(low), down), v.left(r.get(high), up)));
            }
            ShiftSigned { to, from, by } => {
                r.put(v, to, lanes, v.right_signed(r.get(from), v.splat(by.into())))
            }
            Logic { to, operands, table } => {
                r.put(v, to, lanes, integer::logic(v, r, operands, table))
            }
            Lanewise { to, operands, condition, ref function } => {
                lanewise::run(v, r, lanes, to, operands, r.test(condition), function);
            }

            FloatAdd(ref op) => float::floats(v, r, lanes, op, Arithmetic::Add),
            FloatMultiply(ref op) => float::floats(v, r, lanes, op, Arithmetic::Multiply),
            FloatFused(ref op) => float::floats(v, r, lanes, op, Arithmetic::Fused),
            Double(ref op) => float::doubles(v, r, lanes, op),
            Half(ref op) => half::run(r, lanes, op),
            Convert { to, from, ref conversion } => {
                convert::run(v, r, lanes, [to, from], conversion)
            }
            Special { to, from, ref special } => float::special(v, r, lanes, [to, from], special),
            CheckDivision { flag, a, b } => r.set(flag, lanes, float::slow_divisions(v, r, [a, b])),

            CompareIntegers { ref test, signed, tie } => {
                compare::integers(v, r, lanes, test, signed, tie)
            }
            CompareFloats { ref test, flush } => compare::floats(v, r, lanes, test, flush),
            CompareDoubles(ref test) => compare::doubles(v, r, lanes, test),
            PickDouble { a, b, least, join } => {
                apart!(v, compare::pick_double(r, lanes, [a, b], least, join))
            }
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

            AcrossLanes(ref op) => across_lanes::run(v, r, lanes, op),
            Clock { to, shift } => across_lanes::read_clock(r, lanes, to, shift),

            Load(ref op) => {
                observer.reads(event, r);
                if let Err(stop) = access::load(v, r, &mut around.memory, lanes, op) {
                    or_stop!(around.read_astray(r, event, op, stop));
                }
            }
            Store(ref op) => or_stop!(access::store(v, r, &mut around.memory, lanes, op)),
            LoadConstant(ref op) => {
                observer.reads(event, r);
                or_stop!(access::load_constant(v, r, around.banks, lanes, op))
            }
            Atomic(ref op) => {
                observer.reads(event, r);
                or_stop!(atomic::run(v, r, around, lanes, op, !O::HAS_DUTIES))
            }
            LongSwap(ref op) => {
                observer.reads(event, r);
                or_stop!(atomic::swap_long(r, &mut around.memory, lanes, op))
            }
            BulkCopy(ref op) => {
                let mut note = |verb, range| observer.reaches_memory(verb, range);
                or_stop!(bulk::copy(r, &mut around.memory, lanes, op, &mut note))
            }
            TensorCopy(ref op) => {
                let mut note = |verb, range| observer.reaches_memory(verb, range);
                or_stop!(bulk::copy_box(r, &mut around.memory, lanes, op, &mut note))
            }
            CopyToShared(ref op) => {
                observer.reads(event, r);
                or_stop!(access::copy_to_shared(r, &mut around.memory, lanes, op))
            }
            Matrix(ref op) => or_stop!(matrix::run(r, &mut around.memory, lanes, op)),
            Texture(ref op) => {
                or_stop!(texture::run(r, &mut around.memory, around.textures, lanes, op))
            }
            QuerySpace { flag, ref address, space } => {
                access::query_space(r, &around.memory, lanes, flag, address, space)
            }

            NoteLanes { to } => r.put(v, to, lanes, v.splat(lanes)),
            Leave { members } => leave(r, members, lanes),
            Converge { members } if lanes == active && are_all(v, r, members, active, live) => {}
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
                    around.fuel -= i64::from(guarded.instruction + 1);
                    around.laps -= i32::from((target as usize) < next);
                    next = target as usize;
                    if around.is_turn_over() {
                        break Handover::TurnEnds;
                    }
                    around.fuel += i64::from(ops[next].instruction);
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
    if !matches!(handover, Handover::TurnEnds) {
        around.fuel -= i64::from(ops[next - 1].instruction + 1);
    }
    if let Some(kept) = observer.marks() {
        std::mem::swap(kept, &mut marks);
    }
    path.pc.op = next;
    handover
}

/// Whether the `active` lanes wait for no others. Mostly each lists just those.
#[inline(always)]
fn are_all(v: impl Vectors, r: &Registers, members: RowId, active: Mask, live: Mask) -> bool {
    let strays = v.xor(v.and(r.get(members), v.splat(live)), v.splat(active));
    v.is_zero(v.and(strays, v.spread(active))) || listed(r, members, active) & live == active
}

/// The lanes that any of `askers` has in its `members`.
#[inline]
pub fn listed(registers: &Registers, members: RowId, askers: Mask) -> Mask {
    widest!(|v| {
        let lists = v.and(registers.get(members), v.spread(askers));
        // Mostly, all have the same list.
        let own = registers.word(members, first(askers));
        match v.is_zero(v.and(lists, v.splat(!own))) && askers != 0 {
            true => own,
            false => settled(&lists).iter().fold(0, |all, list| all | list),
        }
    })
}

/// Takes `leaving` off every lane's list.
pub fn leave(registers: &mut Registers, members: RowId, leaving: Mask) {
    let lists = registers.row(members);
    registers.write(members, ALL, row(|lane| lists[lane] & !leaving));
}
