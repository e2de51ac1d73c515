//! What a kernel of `cubins/math` computes in the emulator.

use unfuse::launch::{Argument, Buffer, Element, Emulator, Launch};

/// What a block reads and writes at most, and the threads that do so.
const READ: usize = 256;
const WRITTEN: usize = 192;
const THREADS: u32 = 32;

#[derive(Clone, Copy)]
enum Lane {
    Half,
    Bfloat,
    Float,
    Double,
}

impl Lane {
    /// With how many of them make one of the kernel's numbers.
    fn of(kernel: &str) -> (Self, usize) {
        match kernel.rsplit("__").next().unwrap() {
            "half" => (Self::Half, 1),
            "half2" => (Self::Half, 2),
            "nv_bfloat16" => (Self::Bfloat, 1),
            "nv_bfloat162" => (Self::Bfloat, 2),
            "float" => (Self::Float, 1),
            "double" => (Self::Double, 1),
            mangled if mangled.contains("fEv") => (Self::Float, 1),
            _ => (Self::Double, 1),
        }
    }

    fn encode(self, value: f64) -> Vec<u8> {
        match self {
            Self::Half => half::f16::from_f64(value).to_le_bytes().into(),
            Self::Bfloat => half::bf16::from_f64(value).to_le_bytes().into(),
            Self::Float => (value as f32).to_le_bytes().into(),
            Self::Double => value.to_le_bytes().into(),
        }
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        match self {
            Self::Half => half::f16::from_le_bytes(bytes.try_into().unwrap()).into(),
            Self::Bfloat => half::bf16::from_le_bytes(bytes.try_into().unwrap()).into(),
            Self::Float => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
            Self::Double => f64::from_le_bytes(bytes.try_into().unwrap()),
        }
    }
}

/// A quarter are negative. Most are near 1, and some far enough out for the slow paths.
fn argument(random: &mut fastrand::Rng) -> f64 {
    let range = if random.u8(..8) == 0 { 20.0 } else { 5.0 };
    let magnitude = (range * (2.0 * random.f64() - 1.0)).exp2();
    if random.u8(..4) == 0 { -magnitude } else { magnitude }
}

/// The bits of each number as a double, with all NaNs alike.
pub fn run(cubin: &[u8], kernel: &str, blocks: u32) -> Vec<u64> {
    let (lane, lanes) = Lane::of(kernel);
    let (size, mut random) = (lane.encode(0.0).len(), fastrand::Rng::with_seed(1));
    let numbers = blocks as usize * lanes;
    let input = (0..numbers * READ).flat_map(|_| lane.encode(argument(&mut random))).collect();
    let buffer = |bytes| Argument::Buffer(Buffer::new(Element::U8, bytes).unwrap());
    let scalar = |value| Argument::Value(lane.encode(value).repeat(lanes).into());
    let output = vec![0; numbers * WRITTEN * size];
    let args = vec![buffer(input), buffer(output), scalar(0.7), scalar(0.3), 0_i32.into()];
    let outcome = Launch::new(kernel, blocks, THREADS, args).run(&Emulator::default(), cubin);
    let bytes = outcome.unwrap_or_else(|error| panic!("{kernel}: {error}")).buffers.remove(1).bytes;
    let values = bytes.chunks(size).map(|bytes| lane.decode(bytes));
    values.map(|value| if value.is_nan() { f64::NAN } else { value }.to_bits()).collect()
}
