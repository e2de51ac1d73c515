//! Compiled code against the interpreter, on the fixtures' instructions in any order.

use super::*;
use crate::emu::banks::Banks;
use crate::emu::execute::{Path, run_with};
use crate::emu::kernel::Pc;
use crate::emu::lanes::{ALL, row};
use crate::emu::memory::{Global, Memory, Reach, View};
use crate::emu::module::LoadedModule;
use crate::emu::number::Format;
use crate::emu::number::tests::{ROUNDINGS, some_number};
use crate::emu::observer::Observer;
use crate::emu::op::{Connective, Diversion, Fixed, Relation, Table, WordFunction};
use crate::emu::registers::{Condition, Flag, RowId};
use crate::emu::vectors::widest;
use crate::files::{fixture, fixture_path};
use crate::isa::{Reg, RegFile, RegSet};

struct Marks(Vec<bool>);

impl Observer for Marks {
    fn allows_compiled_code(&self) -> bool {
        true
    }

    fn fork(&self) -> Self {
        unreachable!()
    }

    fn join(&mut self, _: Self) {}

    fn marks(&mut self) -> Option<&mut Vec<bool>> {
        Some(&mut self.0)
    }
}

fn is_arithmetic(Guarded { op, .. }: &Guarded) -> bool {
    use MicroOp::*;
    let reaches_memory =
        matches!(op, Load(_) | Store(_) | LoadConstant(_) | Atomic(_) | LongSwap(_))
            || matches!(op, CopyToShared(_) | BulkCopy(_) | TensorCopy(_) | Matrix(_) | Texture(_));
    let goes_elsewhere = matches!(op, Branch { .. } | Divert(_) | Stop(_) | Converge { .. });
    !(reaches_memory || goes_elsewhere || matches!(op, Nothing | Fetch { .. } | AcrossLanes(_)))
}

/// Gives it a form that no fixture may have.
fn vary(op: &mut MicroOp, random: &mut fastrand::Rng) {
    use MicroOp::*;
    let (relation, table) = (Relation(random.u8(..16)), Table(random.u8(..)));
    let connective = [Connective::And, Connective::Or, Connective::Xor][random.usize(..3)];
    match op {
        Logic { table: own, .. } | PredicateLogic { outputs: [(_, own), _], .. } => *own = table,
        CompareIntegers { test, .. } | CompareFloats { test, .. } => {
            (test.relation, test.join.connective) = (relation, connective)
        }
        CompareDoubles(test) => test.relation = relation,
        FloatAdd(own) | FloatMultiply(own) | FloatFused(own) => {
            (own.flush, own.flips) = (random.bool(), [(); 2].map(|()| random.u32(..2) << 31))
        }
        Convert { conversion, .. } => conversion.rounding = ROUNDINGS[random.usize(..4)],
        Lanewise { function: WordFunction::Shift(shift), .. } => {
            (shift.left, shift.wraps, shift.kept) =
                (random.bool(), random.bool(), random.u8(..2) * 32);
            (shift.kind.signed, shift.kind.bits) = (random.bool(), 32 << random.u8(..2));
        }
        _ => {}
    }
}

/// Stretches of the instructions, so that some use the results of others.
fn some_ops(instructions: &[&[Guarded]], random: &mut fastrand::Rng) -> Vec<Guarded> {
    let mut ops = Vec::new();
    let pieces = Vec::from_iter((0..random.usize(1..8)).map(|_| {
        let guard = Condition::new(Reg::new(RegFile::Predicate, random.u16(..3)), random.bool());
        let stretch =
            instructions[random.usize(..instructions.len())..].iter().take(random.usize(1..9));
        (stretch, (random.u8(..3) == 0).then_some(guard))
    }));
    let chosen =
        pieces.into_iter().flat_map(|(stretch, guard)| stretch.map(move |own| (own, guard)));
    for ((parts, guard), instruction) in chosen.zip(0..) {
        let guard = guard.filter(|_| parts.iter().all(|own| own.guard == Condition::TRUE));
        for part in *parts {
            let mut op = part.op.clone();
            if random.u8(..3) == 0 {
                vary(&mut op, random);
            }
            ops.push(Guarded { guard: guard.unwrap_or(part.guard), instruction, op });
        }
    }
    let instruction = ops.last().map_or(0, |last| last.instruction + 1);
    ops.push(Guarded { guard: Condition::TRUE, instruction, op: Diversion::Exit.into() });
    let op = MicroOp::Stop(Box::new(crate::emu::stop::Cause::PastTheEnd));
    ops.push(Guarded { guard: Condition::TRUE, instruction, op });
    ops
}

fn some_registers(constants: &[(RowId, Fixed)], seed: u64) -> Box<Registers> {
    let (mut r, mut random) = (Box::new(Registers::new()), fastrand::Rng::with_seed(seed));
    // One odd number puts a whole strand in doubt, so most rounds have few.
    let oddness = [0, 0, 1, 40, 255][random.usize(..5)];
    let word = |random: &mut fastrand::Rng| match random.u8(..4) {
        _ if random.u8(..) < oddness && random.bool() => some_number(random, Format::F32),
        _ if random.u8(..) < oddness => random.u32(..70),
        0 => (random.i8(..) as f32 / 4.0).to_bits(),
        _ => random.u32(..) & 0x83ff_ffff | (0x3c00_0000 + (random.u32(..2) << 26)),
    };
    r.clear(&[]);
    for reg in RegSet::everything().iter() {
        let (same, mask) = (word(&mut random), random.u32(..));
        match reg.file() {
            RegFile::Predicate => r.set(Flag::of(Some(reg)), ALL, mask * random.u32(..4).min(1)),
            RegFile::UniformPredicate => r.set(Flag::of(Some(reg)), ALL, ALL * (mask & 1)),
            RegFile::General if reg.number() < 64 => {
                r.write(RowId::of(reg), ALL, row(|_| word(&mut random)))
            }
            _ => r.write(RowId::of(reg), ALL, row(|_| same)),
        }
    }
    for &(id, constant) in constants {
        let value = if let Fixed::Immediate(own) = constant { own } else { word(&mut random) };
        r.write(id, ALL, row(|_| value));
    }
    r
}

/// Gives how many micro-ops it compared.
fn check_kernel(image: Image, random: &mut fastrand::Rng, rounds: usize) -> usize {
    let Routine { ops, constants, .. } = image.routine(image.kernel.code);
    let instructions = ops.chunk_by(|a, b| a.instruction == b.instruction);
    let instructions = Vec::from_iter(instructions.filter(|own| own.iter().all(is_arithmetic)));
    let (mut global, textures) = (Global::default(), Default::default());
    let memory = Memory::new(View::Sole(&mut global), image.kernel.own_memory(0).unwrap(), 1);
    let banks = Banks { kernel: image.kernel, bytes: Vec::new() };
    let mut around = Surroundings::new(memory, &banks, &textures);
    let mut compared = 0;
    for _ in 0..rounds * instructions.len() / 100 {
        let (ops, seed) = (some_ops(&instructions, random), random.u64(..));
        let lanes = if random.bool() { ALL } else { random.u32(1..) };
        let flavour = Flavour { is_partial: lanes != ALL, service: Service::Marks };
        let code = HostCode::new(
            &ops,
            constants.iter().copied().collect(),
            Needed::default(),
            flavour,
            None,
        );
        let [expected, found] = [None, Some(&code.unwrap())].map(|code| {
            let (mut r, mut marks) =
                (some_registers(constants, seed), Marks(vec![false; ops.len()]));
            let path = &mut Path { pc: Pc { code: 0, op: 0 }, lanes };
            let (ops, own, around, observer) = (&ops[..], &mut *r, &mut around, &mut marks);
            widest!(|v| drop(run_with(v, (ops, code), path, ALL, own, around, observer)));
            (r, marks.0)
        });
        assert_eq!(expected.1, found.1, "{ops:#?}");
        for reg in RegSet::everything().iter() {
            let [expected, found] = [&expected.0, &found.0].map(|r| match reg.file() {
                RegFile::Predicate | RegFile::UniformPredicate => {
                    [false, true].map(|negated| r.test(Condition::new(Some(reg), negated))).to_vec()
                }
                _ => r.get(RowId::of(reg)).to_vec(),
            });
            assert!(expected == found, "{reg} of {lanes:#x}: {expected:x?}, {found:x?}, {ops:?}");
        }
        compared += ops.len();
    }
    compared
}

fn check_fixtures(rounds: usize) {
    assert!(Avx2::detect().is_some(), "this processor runs no compiled code");
    let (mut random, mut compared) = (fastrand::Rng::with_seed(16), 0);
    let files = std::fs::read_dir(fixture_path("emu")).unwrap();
    let mut names =
        Vec::from_iter(files.map(|file| file.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| [".sm_80.cubin", ".sm_120.cubin"].iter().any(|end| name.ends_with(end)));
    names.sort();
    for name in names {
        let (bytes, mut global) = (fixture(&format!("emu/{name}")), Global::default());
        let mut module = LoadedModule::new(&bytes, Reach::Device, &mut global).unwrap();
        let kernels = module.cubin().code().iter().filter(|code| code.is_kernel);
        for kernel in Vec::from_iter(kernels.map(|code| code.name.to_owned())) {
            compared +=
                check_kernel(module.kernel(&kernel, &mut global).unwrap().0, &mut random, rounds);
        }
    }
    assert!(compared > 1000 * rounds, "{compared}");
}

#[test]
fn a_strand_in_doubt_puts_back_the_word_that_gives_a_nan_its_sign() {
    use crate::emu::op::{Arithmetic, Doubles};
    let [low, high, negated, other] = [4, 5, 6, 7].map(RowId::general);
    let sum = MicroOp::Double(Doubles {
        arithmetic: Arithmetic::Add,
        rounding: crate::emu::number::Rounding::Nearest,
        to: [low, high],
        operands: [[other, other], [other, other], [low, negated]],
        stored_highs: [other, other, high],
    });
    let ops = [sum, Diversion::Exit.into()].map(|op| Guarded {
        guard: Condition::TRUE,
        instruction: 0,
        op,
    });
    let (constants, needed) = Default::default();
    let weaver = Weaver {
        ops: &ops,
        constants,
        needed,
        is_target: vec![false; 2],
        is_partial: false,
        duties: None,
    };
    let outputs = weaver.strand(0).unwrap().outputs;
    assert!(outputs.iter().any(|&(sink, _)| sink == strand::Sink::Kept(high)));
}

#[test]
#[cfg_attr(not(host_avx2), ignore = "this processor lacks AVX2")]
fn compiled_code_leaves_the_interpreters_registers() {
    check_fixtures(10);
}

#[test]
#[ignore = "takes minutes"]
fn slow_much_compiled_code_leaves_the_interpreters_registers() {
    check_fixtures(2000);
}
