//! Finds the `MOV`s whose immediate is a code offset. Nothing marks them, and an ordinary constant
//! may have the same value, so they are traced from where the value is used.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::{BlockId, Edge, Function, Obstacle, Reason};
use crate::isa::{
    Access, Decoded, Flow, Instr, Modifier, Offset, Op, Operand, Reg, RegFile, Value,
};

/// Where the calling convention, which every call through a pointer follows, puts the return address.
const LINK_REGISTER: Reg = Reg::new(RegFile::General, 20).unwrap();

#[derive(Default)]
pub struct ReturnAddresses {
    /// The index of each such `MOV`, and the offset that it loads.
    pub moves: Vec<(usize, Offset)>,
    /// Runs of instructions into which nothing may be put.
    pub rigid: Vec<RangeInclusive<usize>>,
}

/// Where a return address is kept on its way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Register(Reg),
    Stack(i32),
    /// That half of the thread's `Rpc` register.
    Rpc(Modifier),
}

/// Where the value in a place came from, seen across one instruction.
enum CameFrom {
    Untouched,
    Copied(Place),
    Immediate(u64),
    Computed,
}

impl ReturnAddresses {
    pub fn of(function: &Function) -> Result<Self, Obstacle> {
        let mut found = Self::default();
        found.trace_returns(function)?;
        for (index, instr) in function.instrs.landmarks() {
            if instr.op == Op::Lepc && !instr.has_displacement {
                found.follow_own_address(function, index)?;
            }
        }
        found.pair_rpc_moves(function)?;
        Ok(found)
    }

    /// `Rpc` holds a code address, unless it is written and then read back in straight code. So
    /// ptxas parks a register that it needs for a moment.
    fn pair_rpc_moves(&mut self, function: &Function) -> Result<(), Obstacle> {
        let moves = function.instrs.landmarks().filter(|(_, instr)| instr.op == Op::Rpcmov);
        let (mut parked, mut first) = (Vec::new(), 0);
        let refusal = |index| Err(Reason::UnsupportedFlow.at(Offset::of(index)));
        for (index, instr) in moves {
            first = if parked.is_empty() { index } else { first };
            match instr.instr().rpc_access().filter(|_| instr.overwrites) {
                Some((Access::Write, half)) if !parked.contains(&half) => parked.push(half),
                Some((Access::Read, half))
                    if parked.contains(&half) && function.is_straight(first..=index) =>
                {
                    parked.retain(|&other| other != half)
                }
                _ => return refusal(first),
            }
            if parked.is_empty() {
                self.rigid.push(first..=index);
            }
        }
        if parked.is_empty() { Ok(()) } else { refusal(first) }
    }

    /// Follows the register of each `RET.REL` backwards. All that it finds must be the place after a call.
    fn trace_returns(&mut self, function: &Function) -> Result<(), Obstacle> {
        let calls =
            [Flow::Call, Flow::IndirectCall].into_iter().flat_map(|flow| function.ending_in(flow));
        let is_true = |&(block, _): &(BlockId, _)| {
            function.successors(block).iter().any(|&(_, edge)| edge == Edge::Call)
        };
        let mut after_calls: Vec<_> =
            calls.filter(is_true).map(|(_, call)| Offset::of(call + 1)).collect();
        after_calls.sort_unstable();
        let mut seen = FxHashSet::default();
        for (block, last) in function.ending_in(Flow::Return) {
            let untraced = || Reason::UntracedReturnAddress.at(Offset::of(last));
            let register = function.instrs.at(last).reads().iter().find(|reg| reg.is_general());
            let mut to_visit = vec![(block, Place::Register(register.ok_or_else(untraced)?))];
            'paths: while let Some((block, mut place)) = to_visit.pop() {
                if !seen.insert((block, place)) {
                    continue;
                }
                for index in function.range(block).rev() {
                    let instr = function.instrs.at(index);
                    match source(instr, place) {
                        CameFrom::Untouched => {}
                        CameFrom::Copied(from) if instr.overwrites => place = from,
                        CameFrom::Immediate(value) => {
                            let after_call = after_calls
                                .binary_search(&Offset(value as u32))
                                .map_err(|_| untraced())?;
                            self.moves.push((index, after_calls[after_call]));
                            if instr.overwrites {
                                continue 'paths;
                            }
                        }
                        CameFrom::Copied(_) | CameFrom::Computed => return Err(untraced()),
                    }
                }
                // A routine that returns through another register is one that no pointer leads to.
                if function.range(block).is_empty() && place != Place::Register(LINK_REGISTER) {
                    continue;
                }
                // What follows a trap, such as the next routine, is not reached from it.
                let traps = |from| {
                    let last = function.body(from).next_back();
                    last.is_some_and(|last: Decoded| last.instr().always_traps())
                };
                let before = (function.predecessors(block).iter())
                    .filter(|&&(from, edge)| edge != Edge::Return && !traps(from));
                to_visit.extend(before.map(|&(block, _)| (block, place)));
            }
        }
        let traced: FxHashSet<_> =
            self.moves.iter().map(|&(_, after_call)| after_call.index() - 1).collect();
        let is_untraced = |call: &usize| {
            let must_return = function.instrs.at(*call).flow == Flow::IndirectCall
                || function.unnamed_calls.binary_search(call).is_ok();
            must_return && !traced.contains(call)
        };
        match after_calls.iter().map(|after| after.index() - 1).find(is_untraced) {
            Some(call) => Err(Reason::UntracedReturnAddress.at(Offset::of(call))),
            None => Ok(()),
        }
    }

    /// `LEPC` yields its own address. Before sm_90 a call into the driver adds the difference of two
    /// `MOV`s to that; the assembled kernels call at once, and return a fixed distance past it.
    fn follow_own_address(&mut self, function: &Function, lepc: usize) -> Result<(), Obstacle> {
        let instrs = &function.instrs;
        let length = instrs.slice(lepc..instrs.len()).position(|instr| instr.flow != Flow::Next);
        let is_call = |&length: &usize| {
            matches!(instrs.at(lepc + length).flow, Flow::Call | Flow::AbsoluteCall)
        };
        let call =
            lepc + length.filter(is_call).ok_or(Reason::UnsupportedFlow.at(Offset::of(lepc)))?;

        let own = instrs.at(lepc).writes().first();
        let sum =
            (lepc..call).find(|&at| own.is_some_and(|own| instrs.at(at).reads().contains(own)));
        let term_of = |offset: Offset| {
            let sum = sum?;
            instrs.at(sum).reads().iter().find_map(|reg| {
                let writer = (lepc..sum).rfind(|&at| instrs.at(at).writes().contains(reg))?;
                let loaded = source(instrs.at(writer), Place::Register(reg));
                matches!(loaded, CameFrom::Immediate(value) if value == u64::from(offset.bytes()))
                    .then_some((writer, offset))
            })
        };
        match (term_of(Offset::of(lepc)), term_of(Offset::of(call + 1))) {
            (Some(own), Some(after_call)) => self.moves.extend([own, after_call]),
            _ => self.rigid.push(lepc..=call),
        }
        Ok(())
    }
}

#[inline]
fn source(instr: Decoded, place: Place) -> CameFrom {
    match place {
        Place::Register(reg) if instr.writes().contains(reg) => written_to(&instr.instr(), reg),
        Place::Stack(slot) if instr.op == Op::Stl => {
            stored_in(&instr.instr(), slot).unwrap_or(CameFrom::Untouched)
        }
        Place::Rpc(half) if instr.instr().rpc_access() == Some((Access::Write, half)) => {
            let parked = instr.reads().iter().find(|reg| reg.is_general());
            parked.map_or(CameFrom::Computed, |reg| CameFrom::Copied(Place::Register(reg)))
        }
        _ => CameFrom::Untouched,
    }
}

fn written_to(instr: &Instr, reg: Reg) -> CameFrom {
    if let Some((_, half)) = instr.rpc_access() {
        return CameFrom::Copied(Place::Rpc(half));
    }
    let operands: arrayvec::ArrayVec<Operand, 4> = instr.operands().take(4).collect();
    let zero = |operand: &Operand| matches!(operand.value, Value::Register(_, None));
    let (to, from) = match (instr.op(), operands.as_slice()) {
        (Op::Mov | Op::Ldl, [to, from, ..]) => (to, from),
        (Op::Imad, [to, a, b, from]) if zero(a) && zero(b) => (to, from),
        _ => return CameFrom::Computed,
    };
    match (to.value, from.value) {
        _ if from.negated || from.inverted => CameFrom::Computed,
        (Value::Register(_, Some(first)), Value::Address(address))
            if address.base == Some(Reg::STACK_POINTER) =>
        {
            CameFrom::Copied(Place::Stack(
                address.offset + 4 * i32::from(reg.number() - first.number()),
            ))
        }
        (Value::Register(_, Some(first)), _) if first != reg => CameFrom::Computed,
        (_, Value::Register(RegFile::General, Some(from))) => {
            CameFrom::Copied(Place::Register(from))
        }
        (_, Value::Immediate(value)) if to.width == 1 && !instr.has(Modifier::X) => {
            CameFrom::Immediate(value)
        }
        _ => CameFrom::Computed,
    }
}

/// `None` if the store leaves the slot alone.
fn stored_in(store: &Instr, slot: i32) -> Option<CameFrom> {
    let mut operands = store.operands();
    let (Value::Address(address), data) = (operands.next()?.value, operands.next()?) else {
        return None;
    };
    let part = u16::try_from(slot - address.offset).ok()? / 4;
    (address.base == Some(Reg::STACK_POINTER) && part < data.width.into()).then(|| {
        match data.value {
            Value::Register(_, Some(first)) => first
                .plus(part)
                .map_or(CameFrom::Computed, |reg| CameFrom::Copied(Place::Register(reg))),
            _ => CameFrom::Computed,
        }
    })
}
