//! Random kernels full of multiply-adds, made without a toolkit and fit to run on a GPU.
//!
//! A thread loads its row of the one buffer into registers, works on them, and stores some back.
//! Registers come in quads, each of one precision.

mod fused;
pub(super) mod random;
mod sequencer;

use random::Random;
use sequencer::Sequencer;

use super::error::{HardwareError, Result};
use crate::cubin::{AttributeId, Code, Cubin, Edits};
use crate::isa::fused::Precision;
use crate::isa::{
    Address, Arch, Constant, Generation, Guard, Instr, Op, Reg, RegFile, Target, Value, Word,
};
use crate::launch::{Argument, Buffer, Element, Launch};

/// The second warp is not full.
const THREADS: u32 = 40;
const MOST_QUADS: u64 = 62;
const PRECISIONS: [Precision; 3] = [Precision::F32, Precision::F64, Precision::F16];

const COUNTER: u64 = 0;
const POINTER: u64 = 2;
const FIRST_DATA: u64 = 4;
const FIRST_UNIFORM: u64 = 8;
/// The predicates below this guard instructions.
const LOOP_FLAG: u64 = 6;

/// The frame of the code that a GPU of `arch` runs. From sm_100 there is none.
pub fn template(arch: Arch) -> Option<&'static [u8]> {
    match arch.number() / 10 {
        7 => Some(include_bytes!("../../../cubins/emu/template.sm_70.cubin")),
        8 => Some(include_bytes!("../../../cubins/emu/template.sm_80.cubin")),
        9 => Some(include_bytes!("../../../cubins/emu/template.sm_90.cubin")),
        _ => None,
    }
}

/// The cubin and the launch that `seed` stands for.
pub fn kernel(seed: u64, arch: Arch) -> Result<(Vec<u8>, Launch)> {
    let template = template(arch).ok_or(HardwareError::Arch(arch))?;
    let cubin = Cubin::parse(template)?;
    let code = &cubin.code()[0];
    let mut generator = Generator::new(seed, code, cubin.target()?);
    let words = generator.words();

    // Above the data lies one more register, and above that the two that the hardware keeps.
    let registers = (generator.spare() + 3) as u8;
    let mut edits = Edits::new(&cubin);
    edits.replace(code.section, words.into_iter().flat_map(Word::to_bytes).collect());
    for count in code.function_attributes.iter().filter(|a| a.id == AttributeId::REGCOUNT) {
        edits.set_attribute(count, registers.into());
    }
    if code.header_registers.is_some() {
        edits.set_header_registers(code.section, registers);
    }
    let rows = (0..THREADS).flat_map(|_| generator.quads(generator.quads)).collect();
    let args = vec![
        Argument::Buffer(Buffer::new(Element::U32, rows)?),
        Argument::Value(generator.quads(3).into()),
    ];
    Ok((edits.write()?, Launch::new(code.name, 1, THREADS, args)))
}

struct Generator {
    random: Random,
    sequencer: Sequencer,
    template: Vec<Instr>,
    /// Where they start in constant bank 0: the buffer's address, and then a quad of each precision.
    parameters: u64,
    has_uniforms: bool,
    quads: u64,
    /// Whether every register stays live throughout, which leaves none for a product.
    crowded: bool,
    /// One result may go to `RZ`. `verify` could not tell several such sites apart.
    may_discard: bool,
}

impl Generator {
    fn new(seed: u64, code: &Code, target: &'static Target) -> Self {
        let mut random = Random::new(seed);
        let template: Vec<_> =
            code.words().filter_map(|word| Instr::decode(word, target)).collect();
        let entry =
            template.iter().take_while(|instr| instr.op() != Op::S2r).map(Instr::word).collect();
        Self {
            quads: random.pick(&[3, 3, 6, 14, MOST_QUADS]),
            crowded: random.one_in(2),
            may_discard: true,
            random,
            sequencer: Sequencer::new(target, entry),
            template,
            parameters: code.parameter_base.into(),
            has_uniforms: target.generation >= Generation::Sm75,
        }
    }

    fn spare(&self) -> u64 {
        FIRST_DATA + 4 * self.quads
    }

    fn quads(&mut self, count: u64) -> Vec<u8> {
        (0..2 * count as usize)
            .flat_map(|half| self.random.numbers(PRECISIONS[half / 2 % 3]).to_le_bytes())
            .collect()
    }

    fn position_of(&self, op: Op) -> usize {
        self.template.iter().position(|instr| instr.op() == op).expect("the template has one")
    }

    fn quad_parameters(&self) -> u64 {
        self.parameters + size_of::<u64>() as u64
    }

    /// The template's own such instruction, with `number` for its register and `offset` in its
    /// address or constant. The rest of it, such as a descriptor, differs between targets.
    fn sample(&self, op: Op, number: u64, offset: u64) -> Instr {
        let offset = offset as i32;
        let changed = self.template[self.position_of(op)].with_values(|value| match value {
            Value::Register(file, Some(_)) => Value::Register(file, Reg::new(file, number as u16)),
            Value::Constant(constant) => Value::Constant(Constant { offset, ..constant }),
            Value::Address(address) => {
                let base = Reg::new(RegFile::General, POINTER as u16);
                Value::Address(Address { base, offset, ..address })
            }
            other => other,
        });
        changed.expect("the registers and offsets fit")
    }

    fn words(&mut self) -> Vec<Word> {
        const LONGEST_PART: usize = 40;
        self.enter();
        let exit = self.position_of(Op::Exit);
        let room = exit - self.quads as usize - 2 * LONGEST_PART;
        let end = room.min(self.sequencer.words.len() + 20 + self.random.below(150) as usize);
        while self.sequencer.words.len() < end {
            match self.random.below(4) {
                0 => self.repeated(),
                1 => self.skipped(),
                _ => self.straight(),
            }
        }
        self.leave();
        let mut words = std::mem::take(&mut self.sequencer.words);
        words.resize(exit, self.sequencer.assemble("[Y:S01] NOP").word());
        words.extend(self.template[exit..].iter().map(Instr::word));
        words
    }

    fn enter(&mut self) {
        self.sequencer.push(self.sample(Op::S2r, COUNTER, 0));
        if self.has_uniforms {
            self.sequencer.push(self.template[self.position_of(Op::Uldc)]);
            for word in (0..12).step_by(2) {
                let offset = self.quad_parameters() + 4 * word;
                self.sequencer.push(self.sample(Op::Uldc, FIRST_UNIFORM + word, offset));
            }
        }
        let (row, buffer) = (16 * self.quads, self.parameters);
        self.sequencer.push_text(&format!("MOV R{FIRST_DATA}, {row:#x}"));
        self.sequencer.push_text(&format!(
            "IMAD.WIDE.U32 R{POINTER}, R{COUNTER}, R{FIRST_DATA}, c[0x0][{buffer:#x}]"
        ));
        (0..self.quads).for_each(|quad| self.sequencer.push(self.transfer(Op::Ldg, quad)));
        self.sequencer.push_text(&format!("MOV R{}, R{FIRST_DATA}", self.spare()));
        for flag in 0..LOOP_FLAG {
            let comparison = self.comparison(flag);
            self.sequencer.push_text(&comparison);
        }
    }

    fn leave(&mut self) {
        if self.crowded {
            for (into, from) in [(FIRST_DATA, self.spare()), (FIRST_DATA + 1, COUNTER)] {
                self.sequencer.push_text(&format!("FADD R{into}, R{into}, R{from}"));
            }
        }
        for quad in 0..self.quads {
            if self.crowded || quad < 3 || self.random.one_in(2) {
                self.sequencer.push(self.transfer(Op::Stg, quad));
            }
        }
    }

    fn transfer(&self, op: Op, quad: u64) -> Instr {
        self.sample(op, FIRST_DATA + 4 * quad, 16 * quad)
    }

    fn comparison(&mut self, flag: u64) -> String {
        let [a, b] = [(); 2].map(|()| self.register(Precision::F32));
        format!("FSETP.GT.AND P{flag}, PT, R{a}, R{b}, PT")
    }

    /// A loop that each thread runs one to four times.
    fn repeated(&mut self) {
        let bits = self.register(Precision::F32);
        self.sequencer.push_text(&format!("LOP3.LUT R{COUNTER}, R{bits}, 0x3, RZ, 0xc0, !PT"));
        self.sequencer.drain();
        let top = self.sequencer.words.len();
        self.straight();
        if self.random.one_in(2) {
            self.skipped();
        }
        self.sequencer.push_text(&format!("IADD3 R{COUNTER}, R{COUNTER}, -0x1, RZ"));
        self.sequencer.push_text(&format!("ISETP.GE.AND P{LOOP_FLAG}, PT, R{COUNTER}, RZ, PT"));
        self.sequencer.push_text(&format!("@P{LOOP_FLAG} BRA 0x0"));
        self.sequencer.aim(self.sequencer.words.len() - 1, top);
    }

    /// A stretch that some threads branch over.
    fn skipped(&mut self) {
        let branch = self.sequencer.words.len();
        let guarded = self.guarded(self.sequencer.assemble("BRA 0x0"));
        self.sequencer.push(guarded);
        self.straight();
        self.sequencer.drain();
        self.sequencer.aim(branch, self.sequencer.words.len());
    }

    fn guarded(&mut self, instr: Instr) -> Instr {
        let predicate = Reg::new(RegFile::Predicate, self.random.below(LOOP_FLAG) as u16);
        let negated = self.random.pick(&[false, true]);
        let guarded =
            predicate.and_then(|predicate| instr.with_guard(Guard::If { predicate, negated }));
        guarded.expect("any predicate can guard it")
    }

    fn straight(&mut self) {
        for _ in 0..=self.random.below(14) {
            let (quad, flag) = (self.random.below(self.quads), self.random.below(LOOP_FLAG));
            let instr = match self.random.below(16) {
                1 => self.transfer(Op::Stg, quad),
                2 if !self.crowded => self.transfer(Op::Ldg, quad),
                kind => {
                    let text = match kind {
                        0 => self.comparison(flag),
                        3 => self.sum(),
                        4..=6 => self.fused(Precision::F64),
                        7..=9 => self.fused(Precision::F16),
                        _ => self.fused(Precision::F32),
                    };
                    self.sequencer.assemble(&text)
                }
            };
            let instr = if self.random.one_in(4) { self.guarded(instr) } else { instr };
            self.sequencer.push(instr);
        }
    }

    fn sum(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.register(Precision::F32));
        format!("FADD R{a}, R{a}, R{b}")
    }

    /// Where in a quad a number of that precision starts, and the first quad that holds such.
    fn place(&mut self, precision: Precision) -> (u64, u64) {
        let within = if precision == Precision::F64 {
            2 * self.random.below(2)
        } else {
            self.random.below(4)
        };
        (within, PRECISIONS.iter().take_while(|&&other| other != precision).count() as u64)
    }

    fn register(&mut self, precision: Precision) -> u64 {
        let (within, first) = self.place(precision);
        FIRST_DATA + 4 * (first + 3 * self.random.below((self.quads - first).div_ceil(3))) + within
    }
}
