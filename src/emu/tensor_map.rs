//! A tensor map: the 128 bytes that describe a tensor, and the box of it that one copy moves.
//!
//! Each field lies where the code that ptxas makes of `tensormap.replace` puts it.

use arrayvec::ArrayVec;

use super::number::{Format, Integer};
use super::op::Update;
use super::stop::Gap;

/// In the order of their numbers in a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorElement {
    U8,
    U16,
    U32,
    S32,
    U64,
    S64,
    F16,
    F32,
    F32Flushed,
    F64,
    Bf16,
}

impl TensorElement {
    const ALL: [Self; 11] = {
        use TensorElement::*;
        [U8, U16, U32, S32, U64, S64, F16, F32, F32Flushed, F64, Bf16]
    };

    pub fn bytes(self) -> u64 {
        use TensorElement::*;
        match self {
            U8 => 1,
            U16 | F16 | Bf16 => 2,
            U32 | S32 | F32 | F32Flushed => 4,
            U64 | S64 | F64 => 8,
        }
    }

    /// What a reduction of that name does to such elements.
    pub(super) fn update(self, named: Update) -> Result<(Update, Integer), Gap> {
        use TensorElement::*;
        let update = match (self, named) {
            (U32 | S32 | U64 | S64, _) => named,
            (F16, Update::Add) => Update::AddHalves(Format::F16),
            (Bf16, Update::Add) => Update::AddHalves(Format::BF16),
            (F32 | F32Flushed, Update::Add) => Update::AddFloat { flush: self == F32Flushed },
            (F64, Update::Add) => Update::AddDouble,
            _ => return Err(Gap::Named("this reduction of a tensor's elements")),
        };
        Ok((update, Integer { bits: 8 * self.bytes() as u8, signed: matches!(self, S32 | S64) }))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Of the tensor, in elements.
    pub size: u64,
    /// In bytes.
    pub stride: u64,
    /// Of the box, in elements, of which every `step`th is moved. The first axis moves them all.
    pub extent: u32,
    pub step: u32,
}

#[derive(Clone, Debug)]
pub struct TensorMap {
    pub address: u64,
    pub element: TensorElement,
    /// In shared memory, 16-byte pieces trade places within spans of `16 << swizzle` bytes.
    pub swizzle: u32,
    /// The first is the one along which elements follow each other.
    pub axes: ArrayVec<Axis, { Self::MOST_AXES }>,
}

/// Its first bit and its width.
type Field = (usize, usize);

const ADDRESS: [Field; 2] = [(0, 32), (32, 32)];
const LAST_AXIS: Field = (68, 3);
const ELEMENT: Field = (71, 4);
const SWIZZLE: Field = (77, 2);
/// An interleaved layout; then a fill of NaNs, TF32, and the larger pieces of a swizzle.
const UNMODELLED: [Field; 2] = [(75, 2), (79, 6)];

/// These three hold one less than their value.
fn size_extent_and_step(axis: usize) -> [Field; 3] {
    [(256 + 32 * axis, 32), (440 + 8 * axis, 8), (416 + 3 * axis, 3)]
}

/// Of any axis but the first, from bit 4 and from bit 36.
fn stride(axis: usize) -> [Field; 2] {
    [(64 + 32 * axis, 32), (220 + 4 * axis, 4)]
}

impl TensorMap {
    pub const MOST_AXES: usize = 5;

    pub fn to_words(&self) -> [u32; 32] {
        let mut words = [0; 32];
        let mut put = |(at, bits): Field, value: u64| {
            words[at / 32] |= ((value & ((1 << bits) - 1)) as u32) << (at % 32);
        };
        put(ADDRESS[0], self.address);
        put(ADDRESS[1], self.address >> 32);
        put(LAST_AXIS, self.axes.len() as u64 - 1);
        put(ELEMENT, self.element as u64);
        put(SWIZZLE, self.swizzle.into());
        for (n, axis) in self.axes.iter().enumerate() {
            let values = [axis.size, axis.extent.into(), axis.step.into()];
            size_extent_and_step(n).into_iter().zip(values).for_each(|(at, own)| put(at, own - 1));
            if n > 0 {
                stride(n).into_iter().zip([4, 36]).for_each(|(at, by)| put(at, axis.stride >> by));
            }
        }
        words
    }

    /// From the first half of its words, which is all that it uses.
    pub(super) fn from_words(words: [u32; 16]) -> Result<Self, Gap> {
        let get = |(at, bits): Field| u64::from(words[at / 32] >> (at % 32)) & ((1 << bits) - 1);
        let count = get(LAST_AXIS) as usize + 1;
        let is_plain = UNMODELLED.map(get) == [0, 0] && count <= Self::MOST_AXES;
        let element = TensorElement::ALL.get(get(ELEMENT) as usize).filter(|_| is_plain);
        let element = *element.ok_or(Gap::Named("this kind of tensor map"))?;
        let axis = |n: usize| {
            let [size, extent, step] = size_extent_and_step(n).map(|field| get(field) + 1);
            let (stride, step) = match n {
                0 => (element.bytes(), 1),
                _ => (get(stride(n)[0]) << 4 | get(stride(n)[1]) << 36, step),
            };
            Axis { size, stride, extent: extent as u32, step: step as u32 }
        };
        let (address, swizzle) = (get(ADDRESS[0]) | get(ADDRESS[1]) << 32, get(SWIZZLE) as u32);
        let map = Self { address, element, swizzle, axes: (0..count).map(axis).collect() };
        if swizzle != 0 && u64::from(map.axes[0].extent) * element.bytes() != 16 << swizzle {
            return Err(Gap::Named("a box whose rows are not as long as the span of its swizzle"));
        }
        Ok(map)
    }

    fn moved(axis: &Axis) -> u64 {
        axis.extent.div_ceil(axis.step).into()
    }

    pub(super) fn box_bytes(&self) -> u64 {
        self.axes.iter().map(Self::moved).product::<u64>() * self.element.bytes()
    }

    /// For each element of a box: its address in shared memory, and in the tensor if it is within that.
    pub(super) fn places(
        &self,
        tile: u64,
        corner: &[i32],
    ) -> impl Iterator<Item = (u64, Option<u64>)> {
        let size = self.element.bytes();
        (0..self.box_bytes() / size).map(move |number| {
            let (mut rest, mut address) = (number, Some(self.address));
            for (axis, &start) in self.axes.iter().zip(corner) {
                let at = (rest % Self::moved(axis) * u64::from(axis.step))
                    .checked_add_signed(start.into());
                let offset = at.filter(|&at| at < axis.size).map(|at| at.wrapping_mul(axis.stride));
                address = address.zip(offset).map(|(address, offset)| address.wrapping_add(offset));
                rest /= Self::moved(axis);
            }
            let plain = tile + number * size;
            (plain ^ (plain >> 7 & ((1 << self.swizzle) - 1)) << 4, address)
        })
    }
}
