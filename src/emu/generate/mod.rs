//! Random kernels full of multiply-adds, made without a toolkit and fit to run on a GPU.
//!
//! A thread loads its row of the one buffer into registers, works on them, and stores some back.
//! Registers come in quads, each of one precision.

mod assembler;
mod random;

use assembler::Assembler;
use random::Random;

use crate::cubin::{AttributeId, Code, Cubin, Edits};
use crate::error::{Error, Result};
use crate::isa::fused::Precision;
use crate::isa::{Arch, Control, Field, Generation, Instr, Op, Target, Word};
use crate::launch::{Argument, Buffer, Element, Launch};

/// The second warp is not full.
const THREADS: u32 = 40;
const MOST_QUADS: u64 = 62;
const PRECISIONS: [Precision; 3] = [Precision::F32, Precision::F64, Precision::F16];

const COUNTER: u64 = 0;
const POINTER: u64 = 2;
const FIRST_DATA: u64 = 4;
const ZERO: u64 = 255;
const FIRST_UNIFORM: u64 = 8;
/// The predicates below this guard instructions.
const LOOP_FLAG: u64 = 6;

const D: Field = Field::bits(16, 23);
const A: Field = Field::bits(24, 31);
const SLOT_32: Field = Field::bits(32, 63);
const SLOT_64: Field = Field::bits(64, 71);
const STORED: Field = Field::bits(32, 39);
const FORM: Field = Field::bits(9, 11);
const CONSTANT_WORD: Field = Field::bits(40, 53);
const ADDRESS_OFFSET: Field = Field::bits(40, 63);
const FLAG: Field = Field::bits(81, 83);

const fn unguarded(opcode: u64, high: u64) -> Word {
    Word((high as u128) << 64).with(Word::OPCODE, opcode).with(Word::GUARD, 7)
}

const NOP: Word = unguarded(0x918, 0);
const MOV_IMMEDIATE: Word = unguarded(0x802, 0xf00);
const MOV: Word = unguarded(0x202, 0xf00);
const FADD: Word = unguarded(0x221, 0);
const FSETP_GREATER: Word = unguarded(0x20b, 0x03f0_4000);
const ISETP_AT_LEAST: Word = unguarded(0x20c, 0x03f0_6270);
const ADD_IMMEDIATE: Word = unguarded(0x810, 0x07ff_e0ff);
const AND_IMMEDIATE: Word = unguarded(0x812, 0x078e_c0ff);
const IMAD_WIDE_CONSTANT: Word = unguarded(0x625, 0x078e_0000);
const BRA: Word = unguarded(0x947, 0x0380_0000);

/// The cubin and the launch that `seed` stands for. The code is for sm_70, sm_80 or sm_90,
/// whichever a GPU of `arch` runs.
pub fn kernel(seed: u64, arch: Arch) -> Result<(Vec<u8>, Launch)> {
    let template: &[u8] = match arch.number() / 10 {
        7 => include_bytes!("../../../cubins/emu/template.sm_70.cubin"),
        8 => include_bytes!("../../../cubins/emu/template.sm_80.cubin"),
        9 => include_bytes!("../../../cubins/emu/template.sm_90.cubin"),
        _ => {
            return Err(Error::unsupported(format!(
                "kernels are generated for sm_70 to sm_90, not for {arch}"
            )));
        }
    };
    let cubin = Cubin::parse(template)?;
    let code = &cubin.code()[0];
    let mut generator = Generator::new(seed, code, Target::of(cubin.arch())?);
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
    assembler: Assembler,
    template: Vec<Instr>,
    /// In words of constant bank 0: the buffer's address, and then a quad of each precision.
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
            assembler: Assembler::new(target, entry),
            template,
            parameters: u64::from(code.parameter_base) / 4,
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

    fn sample(&self, op: Op) -> Word {
        self.template[self.position_of(op)].word()
    }

    fn words(&mut self) -> Vec<Word> {
        const LONGEST_PART: usize = 40;
        self.enter();
        let exit = self.position_of(Op::Exit);
        let room = exit - self.quads as usize - 2 * LONGEST_PART;
        let end = room.min(self.assembler.words.len() + 20 + self.random.below(150) as usize);
        while self.assembler.words.len() < end {
            match self.random.below(4) {
                0 => self.repeated(),
                1 => self.skipped(),
                _ => self.straight(),
            }
        }
        self.leave();
        let mut words = std::mem::take(&mut self.assembler.words);
        words.resize(exit, NOP.with_control(Control::stalling(1)));
        words.extend(self.template[exit..].iter().map(Instr::word));
        words
    }

    fn enter(&mut self) {
        self.assembler.push(self.sample(Op::S2r).with(D, COUNTER));
        if self.has_uniforms {
            let load = self.sample(Op::Uldc);
            self.assembler.push(load);
            for word in (0..12).step_by(2) {
                self.assembler.push(
                    load.with(D, FIRST_UNIFORM + word)
                        .with(CONSTANT_WORD, self.parameters + 2 + word),
                );
            }
        }
        self.assembler.push(MOV_IMMEDIATE.with(D, FIRST_DATA).with(SLOT_32, 16 * self.quads));
        let address =
            IMAD_WIDE_CONSTANT.with(D, POINTER).with(A, COUNTER).with(SLOT_64, FIRST_DATA);
        self.assembler.push(address.with(CONSTANT_WORD, self.parameters));
        (0..self.quads).for_each(|quad| self.assembler.push(self.transfer(Op::Ldg, quad)));
        self.assembler.push(MOV.with(D, self.spare()).with(SLOT_32, FIRST_DATA));
        for flag in 0..LOOP_FLAG {
            let comparison = self.comparison(flag);
            self.assembler.push(comparison);
        }
    }

    fn leave(&mut self) {
        if self.crowded {
            for (into, from) in [(FIRST_DATA, self.spare()), (FIRST_DATA + 1, COUNTER)] {
                self.assembler.push(FADD.with(D, into).with(A, into).with(SLOT_32, from));
            }
        }
        for quad in 0..self.quads {
            if self.crowded || quad < 3 || self.random.one_in(2) {
                self.assembler.push(self.transfer(Op::Stg, quad));
            }
        }
    }

    fn transfer(&self, op: Op, quad: u64) -> Word {
        let data = if op == Op::Ldg { D } else { STORED };
        self.sample(op)
            .with(A, POINTER)
            .with(data, FIRST_DATA + 4 * quad)
            .with(ADDRESS_OFFSET, 16 * quad)
    }

    fn comparison(&mut self, flag: u64) -> Word {
        let [a, b] = [(); 2].map(|()| self.register(Precision::F32));
        FSETP_GREATER.with(FLAG, flag).with(A, a).with(SLOT_32, b)
    }

    /// A loop that each thread runs one to four times.
    fn repeated(&mut self) {
        let bits = self.register(Precision::F32);
        self.assembler.push(AND_IMMEDIATE.with(D, COUNTER).with(A, bits).with(SLOT_32, 3));
        self.assembler.drain(NOP);
        let top = self.assembler.words.len();
        self.straight();
        if self.random.one_in(2) {
            self.skipped();
        }
        self.assembler
            .push(ADD_IMMEDIATE.with(D, COUNTER).with(A, COUNTER).with(SLOT_32, u32::MAX.into()));
        self.assembler
            .push(ISETP_AT_LEAST.with(FLAG, LOOP_FLAG).with(A, COUNTER).with(SLOT_32, ZERO));
        self.assembler.push(BRA.with(Word::GUARD, LOOP_FLAG));
        self.aim(self.assembler.words.len() - 1, top);
    }

    /// A stretch that some threads branch over.
    fn skipped(&mut self) {
        let (branch, guard) = (self.assembler.words.len(), self.guard());
        self.assembler.push(BRA.with(Word::GUARD, guard));
        self.straight();
        self.assembler.drain(NOP);
        self.aim(branch, self.assembler.words.len());
    }

    fn aim(&mut self, branch: usize, target: usize) {
        let bytes = (target as i64 - branch as i64 - 1) * Word::BYTES as i64;
        let aimed = self.assembler.decode(self.assembler.words[branch]).with_displacement(bytes);
        self.assembler.words[branch] = aimed.expect("the kernel is short");
    }

    fn guard(&mut self) -> u64 {
        self.random.below(LOOP_FLAG) | self.random.pick(&[0, 8])
    }

    fn straight(&mut self) {
        for _ in 0..=self.random.below(14) {
            let (quad, flag) = (self.random.below(self.quads), self.random.below(LOOP_FLAG));
            let mut word = match self.random.below(16) {
                0 => self.comparison(flag),
                1 => self.transfer(Op::Stg, quad),
                2 if !self.crowded => self.transfer(Op::Ldg, quad),
                3 => {
                    let [a, b] = [(); 2].map(|()| self.register(Precision::F32));
                    FADD.with(D, a).with(A, a).with(SLOT_32, b)
                }
                4..=6 => self.fused(Precision::F64),
                7..=9 => self.fused(Precision::F16),
                _ => self.fused(Precision::F32),
            };
            if self.random.one_in(4) {
                word = word.with(Word::GUARD, self.guard());
            }
            self.assembler.push(word);
        }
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

    fn fused(&mut self, precision: Precision) -> Word {
        let d = self.register(precision);
        let [a, b, c] = [(); 3].map(|()| match self.random.below(20) {
            0 => ZERO,
            1..=4 => d,
            _ => self.register(precision),
        });
        let c = if self.crowded || self.random.one_in(3) { d } else { c };
        let discards = precision != Precision::F16
            && self.random.one_in(40)
            && std::mem::take(&mut self.may_discard);
        let d = if discards { ZERO } else { d };

        let (within, quad) = self.place(precision);
        let kinds = if self.has_uniforms { 5 } else { 4 };
        // The forms with this in slot 32 as the factor, and as the addend.
        let (slot_32, forms) = match self.random.below(kinds) {
            0 | 1 => (b, [1, 1]),
            2 => (self.random.numbers(precision) >> 32, [4, 2]),
            3 => ((self.parameters + 2 + 4 * quad + within) << 8, [5, 3]),
            _ => (FIRST_UNIFORM + 4 * quad + within, [6, 7]),
        };
        let form = if self.crowded { forms[0] } else { self.random.pick(&forms) };
        let operation = match precision {
            Precision::F32 => 0x23,
            Precision::F64 => 0x2b,
            Precision::F16 => 0x31,
        };
        let word =
            unguarded(operation, 0).with(FORM, form).with(D, d).with(A, a).with(SLOT_32, slot_32);
        let word = word
            .with(SLOT_64, if form == forms[0] { c } else { b })
            .with(Field::bit(91), (form >= 6).into());
        self.modified(word, precision)
    }

    fn modified(&mut self, mut word: Word, precision: Precision) -> Word {
        const FMZ: u8 = 76;
        const SAT: u8 = 77;
        const RELU: u8 = 79;
        const FTZ: u8 = 80;
        const BFLOAT: u8 = 85;
        let two_bits = |low: u8| Field::bits(low, low + 1);
        let is_half = precision == Precision::F16;
        let signs = [72, if is_half { 83 } else { 74 }, 62];
        // An immediate has no sign or selector of its own.
        let operands = if matches!(word.get(FORM), 2 | 4) { 2 } else { 3 };

        for &low in &signs[..operands] {
            word = word.with(two_bits(low), self.random.pick(&[0, 0, 0, 1, 2, 3]));
        }
        let flags: &[&[u8]] = match precision {
            Precision::F64 => &[&[]],
            Precision::F16 if self.has_uniforms => {
                &[&[FTZ], &[FMZ], &[SAT], &[RELU], &[BFLOAT], &[BFLOAT, RELU]]
            }
            _ => &[&[FTZ], &[FMZ], &[SAT], &[FTZ, SAT], &[FMZ, SAT]],
        };
        let flags = if self.random.one_in(3) { self.random.pick(flags) } else { &[] };
        word = flags.iter().fold(word, |word, &bit| word.with(Field::bit(bit), 1));
        if flags.contains(&RELU) {
            word = word.with(Field::bits(87, 90), 7);
        }
        if !is_half {
            word.with(two_bits(78), self.random.pick(&[0, 0, 0, 0, 1, 2, 3]))
        } else if self.has_uniforms && !flags.contains(&BFLOAT) && self.random.one_in(4) {
            // HFMA2.MMA, which has no selectors.
            word.with(Field::bits(0, 8), 0x35)
        } else {
            let selectors = &[74, 81, 60][..operands];
            selectors
                .iter()
                .fold(word, |word, &low| word.with(two_bits(low), self.random.pick(&[0, 0, 2, 3])))
        }
    }
}
