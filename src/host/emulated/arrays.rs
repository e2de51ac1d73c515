//! CUDA arrays and their mipmaps. Each level is an allocation, with its rows side by side.

use rustc_hash::FxHashMap;

use super::memory::MemoryKind;
use super::status::{Refused, Served, Status, ensure};
use super::{Interface, Process};
use crate::emu::number::Integer;
use crate::emu::texture::{Channel, Level, Texel};
use crate::host::call::{Parameters, Record};

const LAYERED: u32 = 1;
pub const FOR_SURFACES: u32 = 2;
const CUBEMAP: u32 = 4;
const FOR_GATHERS: u32 = 8;

const fn integer(bits: u8, signed: bool) -> Channel {
    Channel::Integer(Integer { bits, signed })
}

/// Each with its `cudaChannelFormatKind` and its `CUarray_format`.
const CHANNELS: [(Channel, u32, u32); 8] = [
    (integer(8, false), 1, 0x01),
    (integer(16, false), 1, 0x02),
    (integer(32, false), 1, 0x03),
    (integer(8, true), 0, 0x08),
    (integer(16, true), 0, 0x09),
    (integer(32, true), 0, 0x0a),
    (Channel::Half, 2, 0x10),
    (Channel::Float, 2, 0x20),
];
const OTHER_FORMAT: Refused = Refused::Unserved("for a compressed, planar or normalised format");

#[derive(Clone, Copy)]
pub struct Array {
    pub texel: Texel,
    pub level: Level,
    pub flags: u32,
    /// As the program gave it, with 0 for an axis that it lacks.
    extent: [u64; 3],
    is_in_mipmap: bool,
}

#[derive(Default)]
pub struct Arrays {
    plain: FxHashMap<u64, Array>,
    /// The handles of each one's levels.
    mipmapped: FxHashMap<u64, Vec<u64>>,
}

impl Arrays {
    pub fn get(&self, handle: u64) -> Served<Array> {
        Ok(*self.plain.get(&handle).ok_or(Status::InvalidHandle)?)
    }

    pub fn levels(&self, handle: u64) -> Served<Vec<Array>> {
        let levels = self.mipmapped.get(&handle).ok_or(Status::InvalidHandle)?;
        levels.iter().map(|&level| self.get(level)).collect()
    }
}

/// From a `cudaChannelFormatDesc`, or from the driver's format and number of channels.
pub fn texel_at(record: &Record, offset: usize, interface: Interface) -> Served<Texel> {
    let field = |n: usize| record.int(offset + 4 * n);
    let (found, channels, invalid) = if interface == Interface::Driver {
        const FIRST_OTHER: u32 = 0x50;
        if field(0) >= FIRST_OTHER {
            return Err(OTHER_FORMAT);
        }
        (CHANNELS.iter().find(|own| own.2 == field(0)), field(1), Status::InvalidValue)
    } else {
        const FIRST_OTHER: u32 = 4;
        if field(4) >= FIRST_OTHER {
            return Err(OTHER_FORMAT);
        }
        let channels = (0..4).take_while(|&n| field(n) == field(0)).count();
        let fits = |own: &&(Channel, _, _)| {
            (own.0.bits() as u32, own.1) == (field(0), field(4))
                && (channels..4).all(|n| field(n) == 0)
        };
        (CHANNELS.iter().find(fits), channels as u32, Status::InvalidChannels)
    };
    let &(channel, ..) = found.filter(|_| matches!(channels, 1 | 2 | 4)).ok_or(invalid)?;
    Ok(Texel { channel, channels: channels as u8 })
}

/// Its `cudaChannelFormatDesc`, and the driver's format and number of channels.
fn descriptions(Texel { channel, channels }: Texel) -> ([u32; 5], [u32; 2]) {
    let &(_, kind, format) =
        CHANNELS.iter().find(|own| own.0 == channel).expect("arrays have no other");
    let [x, y, z, w] = [0, 1, 2, 3].map(|n| if n < channels { channel.bits() as u32 } else { 0 });
    ([x, y, z, w, kind], [format, channels.into()])
}

fn check_shape([width, height, depth]: [u64; 3], flags: u32) -> Served {
    if flags & !(LAYERED | FOR_SURFACES | CUBEMAP | FOR_GATHERS) != 0 {
        return Err(Refused::Unserved("for an array that is sparse, mapped later or for graphics"));
    }
    let (is_valid, limits) = match flags & (LAYERED | CUBEMAP) {
        0 if depth == 0 => (true, [131_072, 65_536, 0]),
        0 => (height != 0, [16_384, 16_384, 32_768]),
        LAYERED => (depth != 0, [32_768, 32_768, 2048]),
        CUBEMAP => (width == height && depth == 6, [32_768, 32_768, 6]),
        _ => (width == height && depth != 0 && depth % 6 == 0, [32_768, 32_768, 2046]),
    };
    let fits = [width, height, depth].into_iter().zip(limits).all(|(own, most)| own <= most);
    let can_gather = flags & FOR_GATHERS == 0 || height != 0 && depth == 0;
    ensure(is_valid && width != 0 && fits && can_gather, Status::InvalidValue)
}

impl Process<'_, '_> {
    fn new_array(
        &mut self,
        texel: Texel,
        extent: [u64; 3],
        flags: u32,
        is_in_mipmap: bool,
    ) -> Served<u64> {
        let [width, rows, slices] = extent.map(|own| own.max(1));
        let pitch = width * texel.bytes() as u64;
        let address = self.reserve(pitch * rows * slices, MemoryKind::Device, 0)?;
        let level = Level { address, extent: [width, rows, slices].map(|own| own as u32), pitch };
        let handle = self.new_handle();
        self.arrays.plain.insert(handle, Array { texel, level, flags, extent, is_in_mipmap });
        Ok(handle)
    }

    /// `description` has the format at that offset. With `levels` the array is mipmapped.
    fn create_array(
        &mut self,
        result: u64,
        (description, offset): (&Record, usize),
        extent: [u64; 3],
        flags: u32,
        levels: Option<u32>,
    ) -> Served {
        let texel = texel_at(description, offset, self.interface)?;
        check_shape(extent, flags).and(ensure(result != 0, Status::InvalidValue))?;
        self.forbid_during_capture()?;
        let Some(levels) = levels else {
            let handle = self.new_array(texel, extent, flags, false)?;
            return self.give(result, handle);
        };
        // Layers and faces stay as many.
        let axes = if flags & (LAYERED | CUBEMAP) == 0 { 3 } else { 2 };
        let most = extent[..axes].iter().fold(1, |most, &own| own.max(most)).ilog2() + 1;
        let level = |number: u32| {
            let mut own = extent;
            own[..axes].iter_mut().for_each(|size| *size = (*size >> number).max((*size).min(1)));
            self.new_array(texel, own, flags, true)
        };
        let levels = (0..levels.clamp(1, most)).map(level).collect::<Served<_>>()?;
        let handle = self.new_handle();
        self.arrays.mipmapped.insert(handle, levels);
        self.give(result, handle)
    }

    fn free_array(&mut self, handle: u64) -> Served {
        self.free(self.arrays.get(handle)?.level.address, false)?;
        self.arrays.plain.remove(&handle);
        Ok(())
    }

    pub(super) fn arrays_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let mut described = |this: &mut Self, bytes: u64| {
            let [result, description] = p.words();
            ensure(description != 0, Status::InvalidValue)?;
            Served::Ok((result, this.guest.read(description, bytes)?))
        };
        match name {
            "cudaMallocArray" => {
                let ((result, format), extent) = (described(self, 20)?, [p.word(), p.word(), 0]);
                self.create_array(result, (&format, 0), extent, p.int(), None)
            }
            "cudaMalloc3DArray" | "cudaMallocMipmappedArray" => {
                let ((result, format), extent) = (described(self, 20)?, p.large());
                let levels = name.contains("Mipmapped").then(|| p.int());
                self.create_array(result, (&format, 0), extent, p.int(), levels)
            }
            "cuArrayCreate_v2" => {
                let (result, own) = described(self, 24)?;
                self.create_array(result, (&own, 16), [own.word(0), own.word(8), 0], 0, None)
            }
            "cuArray3DCreate_v2" | "cuMipmappedArrayCreate" => {
                let (result, own) = described(self, 36)?;
                let levels = name.contains("Mipmapped").then(|| p.int());
                self.create_array(result, (&own, 24), own.words(0), own.int(32), levels)
            }
            "cudaFreeArray" | "cudaFreeMipmappedArray" if p.clone().word() == 0 => Ok(()),
            "cudaFreeArray" | "cuArrayDestroy" => {
                let handle = p.word();
                ensure(!self.arrays.get(handle)?.is_in_mipmap, Status::InvalidValue)?;
                self.free_array(handle)
            }
            "cudaFreeMipmappedArray" | "cuMipmappedArrayDestroy" => {
                self.forbid_during_capture()?;
                let levels =
                    self.arrays.mipmapped.remove(&p.word()).ok_or(Status::InvalidHandle)?;
                levels.into_iter().try_for_each(|level| self.free_array(level))
            }
            "cudaGetMipmappedArrayLevel" | "cuMipmappedArrayGetLevel" => {
                let result = p.word();
                let levels = self.arrays.mipmapped.get(&p.word()).ok_or(Status::InvalidHandle)?;
                self.give(result, *levels.get(p.int() as usize).ok_or(Status::InvalidValue)?)
            }
            "cudaGetChannelDesc" => {
                let (result, array) = (p.word(), self.arrays.get(p.word())?);
                self.give(result, descriptions(array.texel).0)
            }
            "cudaArrayGetInfo" => {
                let ([format, extent, flags], array) = (p.words(), self.arrays.get(p.word())?);
                self.offer(format, descriptions(array.texel).0)?;
                self.offer(extent, array.extent).and_then(|()| self.offer(flags, array.flags))
            }
            "cuArrayGetDescriptor_v2" => {
                let (result, Array { texel, extent, .. }) = (p.word(), self.arrays.get(p.word())?);
                ensure(extent[2] == 0, Status::InvalidValue)?;
                self.give(result, [extent[0], extent[1]])?;
                self.give(result + 16, descriptions(texel).1)
            }
            "cuArray3DGetDescriptor_v2" => {
                let (result, array) = (p.word(), self.arrays.get(p.word())?);
                let [format, channels] = descriptions(array.texel).1;
                self.give(result, array.extent)?;
                self.give(result + 24, [format, channels, array.flags])
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
