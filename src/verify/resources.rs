//! Registers and stack: what the rewritten code uses must be declared, and what is declared must
//! still launch.

use super::convention::{RESERVED_REGISTERS, stack_pointer_load};
use super::fault::{Fault, FaultKind, Finding};
use super::graph::Worklist;
use super::listing::Listing;
use super::values::{Matched, Origins};
use super::{Checked, Files, Pair};
use crate::cubin::Code;
use crate::isa::{Offset, Op, Reg, RegSet, Unit, Value};

/// What a section needs beyond what its original does.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// A count of registers, or 0 if the original's serves.
    registers: u16,
    /// Further bytes below the stack pointer.
    stack: u32,
}

impl Needs {
    pub(super) fn of(pair: &Pair, matched: &Matched, findings: &mut Vec<Finding>) -> Self {
        if pair.old.steps.landmarks().any(|(_, step)| step.op == Op::Usetmaxreg) {
            findings.extend(beyond_current_limit(pair, &matched.origins));
        }
        let (was, now) = (count_for(matched.named_before), count_for(matched.named_anew));
        let mut needs = Self { registers: if now > was { now } else { 0 }, stack: 0 };
        if let Some(spill) = matched.spills.first {
            if !has_stack_at(&pair.new, spill) {
                let what = "spills where R1 is not known to be the stack pointer";
                findings.push(pair.new.blame(spill, FaultKind::Stack, what));
            }
            let own = (0..pair.old.steps.len()).filter_map(|index| pair.old.stack_access(index));
            let had = own.map(|access| access.bytes.start.min(0).unsigned_abs()).max();
            needs.stack = matched.spills.depth.saturating_sub(had.unwrap_or(0));
        }
        needs
    }
}

fn count_for(regs: RegSet) -> u16 {
    regs.general().descending().next().map_or(0, |top| top.number() + 1 + RESERVED_REGISTERS)
}

fn has_stack_at(listing: &Listing, spill: usize) -> bool {
    let mut writers =
        listing.steps.iter().filter(|step| step.writes().contains(Reg::STACK_POINTER));
    (!listing.code.is_kernel || stack_pointer_load(listing).is_some_and(|load| load < spill))
        && writers.all(|step| {
            matches!(step.unit, Unit::Alu | Unit::IntMultiply | Unit::Constant)
                || step.op == Op::Ldl
        })
}

/// After `setmaxnreg` a warp has only so many registers, whatever the kernel declares.
fn beyond_current_limit(pair: &Pair, origins: &Origins) -> Option<Finding> {
    let Pair { old, new, blocks, graph } = pair;
    let mut limits = vec![u16::MAX; graph.nodes()];
    limits[0] = old.code.registers.into();
    let mut worklist = Worklist::of(graph, 0..graph.nodes());
    while let Some(node) = worklist.pop() {
        let last =
            blocks.old.range(node).next_back().filter(|&at| old.steps.at(at).op == Op::Usetmaxreg);
        let limit =
            match last.and_then(|at| Some((at, old.instr(at).operands().next_back()?.value))) {
                Some((at, Value::Immediate(count))) if old.steps.at(at).overwrites => count as u16,
                Some((_, Value::Immediate(count))) => limits[node].min(count as u16),
                _ => limits[node],
            };
        for next in graph.issue.from(node) {
            if limit < limits[next] {
                limits[next] = limit;
                worklist.push(next);
            }
        }
    }
    (0..blocks.count()).find_map(|block| {
        // The original may know more, such as that its attempt to get registers succeeds.
        let steps = old.steps.slice(blocks.old.range(block));
        let shown = steps.map(|step| count_for(step.read_set() | step.write_set()));
        let limit = shown.fold(limits[block], u16::max);
        let index = blocks.new.range(block).find(|&index| {
            origins.of(index).is_none_or(|origin| old.steps.at(origin).op != new.steps.at(index).op)
                && count_for(new.steps.at(index).write_set()) > limit
        })?;
        let what = format!("writes a register that the warp lacks: setmaxnreg leaves it {limit}");
        Some(new.blame(index, FaultKind::Registers, what))
    })
}

pub(super) fn check(files: &Files, checked: &[Checked], faults: &mut Vec<Fault>) {
    let (registers, stack): (Vec<_>, Vec<_>) =
        checked.iter().map(|section| (section.needs.registers, section.needs.stack)).unzip();
    let calls = files.old.call_graph();
    let (registers, stack) =
        (calls.most_among_callees(&registers), calls.most_among_callees(&stack));
    for (index, (old, new)) in files.old.code().iter().zip(files.new.code()).enumerate() {
        let own = checked[index].needs;
        // The linker gives a kernel what all its callees need.
        let is_launched = old.is_kernel && !files.old.is_relocatable();
        let all = if is_launched {
            Needs { registers: registers[index], stack: stack[index] }
        } else {
            own
        };
        let problems = [
            (
                FaultKind::Registers,
                register_problem(old, new, own.registers, all.registers, registers[index]),
            ),
            (
                FaultKind::Stack,
                stack_problem(old, new, own.stack, if is_launched { all.stack } else { 0 }),
            ),
        ];
        let found = problems
            .into_iter()
            .filter_map(|(kind, message)| Some(kind.at(Offset::default(), message?)));
        faults.extend(found.map(|finding| finding.of(old.name)));
    }
}

/// The counts that the section needs itself, that it must declare, and that its callees need.
fn register_problem(
    old: &Code,
    new: &Code,
    own: u16,
    declared: u16,
    reached: u16,
) -> Option<String> {
    // A limit that the original already passes binds nothing.
    let limited = if old.max_registers < Some(old.registers) { 0 } else { reached };
    let counts = [
        ("its register count", Some(old.registers), Some(new.registers), declared),
        (
            "the register count in its section header",
            old.header_registers,
            new.header_registers,
            own,
        ),
        ("its MAXREG_COUNT", old.max_registers, new.max_registers, limited),
    ];
    for (what, was, now, needed) in counts {
        let now = u16::from(now.unwrap_or(0));
        match was.map(|was| needed.max(was.into())) {
            Some(needed) if now < needed => {
                return Some(format!("{what} is {now}, but must be {needed}"));
            }
            None if now != 0 => return Some(format!("{what} is new")),
            _ => {}
        }
    }
    let count = |code: &Code| u16::from(code.registers.max(code.header_registers.unwrap_or(0)));
    let needed = reached.max(count(new));
    match old.thread_limit() {
        _ if needed <= count(old) => None,
        _ if old.reconfigures_registers => Some(format!(
            "it needs {needed} registers, but setmaxnreg shares out {}",
            old.registers
        )),
        Some(threads) if u32::from(needed) > ceiling(threads) => Some(format!(
            "it needs {needed} registers, but a block of {threads} threads can have {}",
            ceiling(threads)
        )),
        _ => None,
    }
}

/// A quarter of a multiprocessor has 512 registers for each lane, granted in eights, and runs a
/// quarter of the block's warps.
fn ceiling(threads: u32) -> u32 {
    512 / threads.div_ceil(128).max(1) / 8 * 8
}

fn stack_problem(old: &Code, new: &Code, own: u32, launched: u32) -> Option<String> {
    let sizes = [
        ("its frame", old.frame_size, new.frame_size, own),
        ("its stack", old.stack_size, new.stack_size, launched),
    ];
    sizes.into_iter().find_map(|(what, was, now, extra)| {
        let (needed, now) = (was.unwrap_or(0).saturating_add(extra), now.unwrap_or(0));
        (now < needed).then(|| format!("{what} has {now} bytes, but must have {needed}"))
    })
}
