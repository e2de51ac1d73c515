//! The host's instructions as bytes, with the labels and the constants that they name.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use rustc_hash::FxHashMap;

pub const VECTOR_BYTES: i32 = 32;
/// It points to the constants, which follow the code.
const POOL: Register = Register::R15;

/// Appends instructions, each as the name of its encoding and its operands.
macro_rules! x64 {
    ($listing:expr; $($code:ident $($operand:expr),*);+ $(;)?) => {{
        $({
            let instruction = x64!(@with iced_x86::Code::$code $(, $operand)*);
            $listing.push(instruction);
        })+
    }};
    (@with $code:expr) => { Ok(iced_x86::Instruction::with($code)) };
    (@with $code:expr, $a:expr) => { iced_x86::Instruction::with1($code, $a) };
    (@with $code:expr, $a:expr, $b:expr) => { iced_x86::Instruction::with2($code, $a, $b) };
    (@with $code:expr, $a:expr, $b:expr, $c:expr) => { iced_x86::Instruction::with3($code, $a, $b, $c) };
    (@with $code:expr, $a:expr, $b:expr, $c:expr, $d:expr) => {
        iced_x86::Instruction::with4($code, $a, $b, $c, $d)
    };
}
pub(super) use x64;

/// The memory so many bytes past a register's address.
pub fn past(base: Register, bytes: i32) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, bytes.into())
}

#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Clone, Copy)]
pub enum Jump {
    Always,
    IfZero,
    UnlessZero,
    UnlessPositive,
}

pub struct Listing {
    encoder: Encoder,
    size: usize,
    /// By label. The first is that of the constants.
    places: Vec<Option<usize>>,
    /// The ends of the instructions whose last four bytes are the distance to a label.
    references: Vec<(usize, Label)>,
    constants: FxHashMap<u32, i32>,
}

impl Listing {
    pub fn new() -> Self {
        let (size, references, constants) = Default::default();
        Self { encoder: Encoder::new(64), size, places: vec![None], references, constants }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn push(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|own| self.encoder.encode(&own, 0));
        self.size += encoded.expect("its operands suit it");
    }

    pub fn label(&mut self) -> Label {
        self.places.push(None);
        Label(self.places.len() - 1)
    }

    pub fn place(&mut self, Label(number): Label) {
        self.places[number] = Some(self.size);
    }

    pub fn jump(&mut self, when: Jump, to: Label) {
        let code = match when {
            Jump::Always => Code::Jmp_rel32_64,
            Jump::IfZero => Code::Je_rel32_64,
            Jump::UnlessZero => Code::Jne_rel32_64,
            Jump::UnlessPositive => Code::Jle_rel32_64,
        };
        self.push(Instruction::with_branch(code, 0));
        self.references.push((self.size, to));
    }

    /// Before any [`Self::constant`] is read.
    pub fn find_constants(&mut self) {
        x64!(self; Lea_r64_m POOL, past(Register::RIP, 0));
        self.references.push((self.size, Label(0)));
    }

    /// A vector of that word.
    pub fn constant(&mut self, word: u32) -> MemoryOperand {
        let end = self.constants.len() as i32 * VECTOR_BYTES;
        past(POOL, *self.constants.entry(word).or_insert(end))
    }

    pub fn finish(mut self) -> Vec<u8> {
        let (mut bytes, vector) = (self.encoder.take_buffer(), VECTOR_BYTES as usize);
        let pool = *self.places[0].insert(self.size.next_multiple_of(vector));
        bytes.resize(pool + self.constants.len() * vector, 0);
        for (word, place) in self.constants {
            bytes[pool + place as usize..][..vector]
                .copy_from_slice(bytemuck::bytes_of(&[word; 8]));
        }
        for (end, Label(number)) in self.references {
            let place = self.places[number].expect("every label has been placed");
            bytes[end - 4..end].copy_from_slice(&(place as i32 - end as i32).to_le_bytes());
        }
        bytes
    }
}
