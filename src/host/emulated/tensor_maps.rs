//! Tensor maps, by which a kernel copies boxes of a tensor.

use super::Process;
use super::status::{Refused, Served, Status, ensure};
use crate::emu::{Axis, TensorElement, TensorMap};
use crate::host::call::Parameters;

const MAP_ALIGNMENT: u64 = 64;
/// Of the address, of each stride, and of a box's rows.
const ALIGNMENT: u64 = 16;

/// By `CUtensorMapDataType`.
const ELEMENTS: [TensorElement; 11] = {
    use TensorElement::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, Bf16, F32Flushed]
};

impl Process<'_, '_> {
    fn numbers<T: bytemuck::Pod>(&mut self, at: u64, count: usize) -> Served<Vec<T>> {
        ensure(at != 0 || count == 0, Status::InvalidValue)?;
        let mut numbers = vec![T::zeroed(); count];
        self.guest.read_into(at, bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }

    fn encode_tiled(&mut self, p: &mut Parameters) -> Served {
        let (to, element, rank, address) = (p.word(), p.int() as usize, p.int() as usize, p.word());
        let [sizes, strides, boxes, steps] = p.words();
        let [interleave, swizzle, _promotion, fill] = [(); 4].map(|()| p.int());
        let is_plain = interleave == 0 && swizzle <= 3 && fill == 0;
        let element = *ELEMENTS.get(element).filter(|_| is_plain).ok_or(Refused::Unserved(
            "for TF32 or packed elements, an interleaved layout, a fill of NaNs or a swizzle of larger pieces",
        ))?;
        ensure((1..=TensorMap::MOST_AXES).contains(&rank), Status::InvalidValue)?;
        let (sizes, strides) =
            (self.numbers::<u64>(sizes, rank)?, self.numbers::<u64>(strides, rank - 1)?);
        let (boxes, steps) = (self.numbers::<u32>(boxes, rank)?, self.numbers::<u32>(steps, rank)?);
        let row = u64::from(boxes[0]) * element.bytes();
        let is_valid = to.is_multiple_of(MAP_ALIGNMENT)
            && [address, row].iter().chain(&strides).all(|own| own.is_multiple_of(ALIGNMENT))
            && strides.iter().all(|&stride| stride < 1 << 40)
            && sizes.iter().all(|size| (1..=1 << 32).contains(size))
            && boxes.iter().all(|size| (1..=256).contains(size))
            && steps.iter().all(|step| (1..=8).contains(step))
            && (swizzle == 0 || row <= ALIGNMENT << swizzle);
        ensure(is_valid, Status::InvalidValue)?;
        let axis = |n: usize| Axis {
            size: sizes[n],
            stride: n.checked_sub(1).map_or(element.bytes(), |n| strides[n]),
            extent: boxes[n],
            step: steps[n],
        };
        let map = TensorMap { address, element, swizzle, axes: (0..rank).map(axis).collect() };
        self.give(to, map.to_words())
    }

    pub(super) fn tensor_maps_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        match name {
            "cuTensorMapEncodeTiled" => self.encode_tiled(p),
            // A map starts with its address.
            "cuTensorMapReplaceAddress" => {
                let [map, address] = p.words();
                let is_aligned =
                    map.is_multiple_of(MAP_ALIGNMENT) && address.is_multiple_of(ALIGNMENT);
                ensure(is_aligned, Status::InvalidValue)?;
                self.give(map, address)
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
