//! Textures and surfaces, lane by lane.

use crate::emu::lanes::{LANES, Mask, Row, each};
use crate::emu::memory::Memory;
use crate::emu::number::Format;
use crate::emu::op::{Reading, Space, TextureRead, Texturing};
use crate::emu::registers::Registers;
use crate::emu::stop::{Gap, Stop};
use crate::emu::texture::{Place, Textures};

#[inline(never)]
pub fn run(
    r: &mut Registers,
    memory: &mut Memory,
    textures: &Textures,
    lanes: Mask,
    op: &Texturing,
) -> Result<(), Stop> {
    match *op {
        Texturing::Read(ref op) => {
            let mut results: [Row; 4] = [[0; LANES]; 4];
            for lane in each(lanes) {
                let words = packed(op, read(r, memory, textures, lane, op)?);
                results.iter_mut().zip(words).for_each(|(result, word)| result[lane] = word);
            }
            op.to.into_iter().zip(results).for_each(|(to, words)| r.write(to, lanes, words));
        }
        Texturing::Locate { to, found, handle, place, is_layered, size, outside } => {
            let (mut addresses, mut inside) = ([0; LANES], 0);
            for lane in each(lanes) {
                let place = place.map(|axis| r.row(axis)[lane] as i32);
                let address = (textures.surface(r.row(handle)[lane]))
                    .and_then(|surface| surface.locate(place, is_layered, size, outside))
                    .map_err(|fault| Stop::new(lane, fault))?;
                addresses[lane] = address.unwrap_or(0);
                inside |= Mask::from(address.is_some()) << lane;
            }
            r.write_wide(to, lanes, addresses);
            r.set(found, lanes, inside);
        }
    }
    Ok(())
}

fn read(
    r: &Registers,
    memory: &mut Memory,
    textures: &Textures,
    lane: usize,
    op: &TextureRead,
) -> Result<[u32; 4], Stop> {
    let own = |row| r.row(row)[lane];
    let (handle, level) = (own(op.handle), own(op.level));
    let refuse = |fault| Stop::new(lane, fault);
    let texture = || textures.texture(handle, op.shape).map_err(refuse);
    let place = Place {
        shape: op.shape,
        layer: own(op.layer),
        coordinates: op.coordinates.map(own),
        offsets: [28, 24, 20].map(|above| (own(op.offsets) << above) as i32 >> 28),
    };
    let load = &mut |address, bytes| {
        Ok(match bytes {
            1 => u8::from_le_bytes(memory.load(Space::Global, lane, address)?).into(),
            2 => u16::from_le_bytes(memory.load(Space::Global, lane, address)?).into(),
            4 => u32::from_le_bytes(memory.load(Space::Global, lane, address)?).into(),
            8 => u64::from_le_bytes(memory.load(Space::Global, lane, address)?).into(),
            _ => u128::from_le_bytes(memory.load(Space::Global, lane, address)?),
        })
    };
    match op.reading {
        Reading::Sample if texture()?.is_anisotropic() => {
            Err(Stop::new(lane, Gap::Named("anisotropic filtering of mipmaps")))
        }
        Reading::Sample => texture()?.sample(place, f32::from_bits(level), load),
        Reading::Fetch => texture()?.fetch(place, level, load),
        Reading::Gather(component) => texture()?.gather(place, component.into(), load),
        Reading::Extent => textures.extent(handle, level).map_err(refuse),
    }
}

/// As they go into the result's registers.
fn packed(op: &TextureRead, components: [u32; 4]) -> [u32; 4] {
    let (mut words, wanted) = ([0; 4], each(op.wanted.into()).map(|n| components[n % 4]));
    for (n, bits) in wanted.enumerate() {
        match op.halves {
            None => words[n] = bits,
            Some(rounding) => {
                words[n / 2] |= Format::F16.round(Format::F32.widen(bits), rounding) << (n % 2 * 16)
            }
        }
    }
    words
}
