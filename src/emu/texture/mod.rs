//! Texture and surface objects: what the driver knows of them, and what the texture unit does.
//!
//! Their texels lie in global memory, row after row. `docs/fidelity.md` says where the rules are from.

mod filter;
mod sample;
mod surface;
mod texel;

pub use sample::{Addressing, Mipmapping, Place, Sampler, Shape, Texture};
pub use surface::{Outside, Surface};
pub use texel::{Channel, Texel};

/// Texels in up to three dimensions. Layers and the faces of cubes count as slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub address: u64,
    /// The texels in a row, the rows in a slice, and the slices. None is 0.
    pub extent: [u32; 3],
    /// The bytes from one row to the next.
    pub pitch: u64,
}

impl Level {
    pub fn address_of(&self, byte: u64, row: u64, slice: u64) -> u64 {
        let rows = slice.wrapping_mul(self.extent[1].into()).wrapping_add(row);
        self.address.wrapping_add(rows.wrapping_mul(self.pitch)).wrapping_add(byte)
    }
}

#[derive(Clone, Debug)]
pub enum Object {
    Texture(Texture),
    Surface(Surface),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum TextureFault {
    #[error("{0:#x} is not a texture object")]
    NoTexture(u32),
    #[error("{0:#x} is not a surface object")]
    NoSurface(u32),
    #[error("it reads a texture as a cube, which it is not")]
    NoCube,
    #[error("misaligned: it reaches for {size} bytes at byte {byte} of a surface's row")]
    Misaligned { byte: i32, size: u8 },
    #[error(
        "out of bounds: it reaches for byte {} of row {} of slice {} of a surface that has {} bytes, \
         {} rows and {} slices",
        place[0], place[1], place[2], extent[0], extent[1], extent[2]
    )]
    Outside { place: [i32; 3], extent: [i64; 3] },
}

/// The objects of a context. No handle is used twice, so a stale one faults.
#[derive(Default)]
pub struct Textures(Vec<Option<Object>>);

impl Textures {
    /// Gives its handle, which is never 0.
    pub fn create(&mut self, object: Object) -> u64 {
        self.0.push(Some(object));
        self.0.len() as u64
    }

    pub fn destroy(&mut self, handle: u64) {
        if let Some(object) = self.0.get_mut((handle as usize).wrapping_sub(1)) {
            *object = None;
        }
    }

    fn object(&self, handle: u32) -> Option<&Object> {
        self.0.get((handle as usize).checked_sub(1)?)?.as_ref()
    }

    pub fn texture(&self, handle: u32, shape: Shape) -> Result<&Texture, TextureFault> {
        match self.object(handle) {
            Some(Object::Texture(own)) if shape != Shape::Cube || own.has_faces() => Ok(own),
            Some(Object::Texture(_)) => Err(TextureFault::NoCube),
            _ => Err(TextureFault::NoTexture(handle)),
        }
    }

    pub fn surface(&self, handle: u32) -> Result<&Surface, TextureFault> {
        match self.object(handle) {
            Some(Object::Surface(own)) => Ok(own),
            _ => Err(TextureFault::NoSurface(handle)),
        }
    }

    /// That of a level of either kind of object, and then the number of its levels.
    pub fn extent(&self, handle: u32, level: u32) -> Result<[u32; 4], TextureFault> {
        let levels = match self.object(handle).ok_or(TextureFault::NoTexture(handle))? {
            Object::Texture(own) => own.levels.as_slice(),
            Object::Surface(own) => std::slice::from_ref(&own.level),
        };
        let [x, y, z] = levels.get(level as usize).map_or([0; 3], |own| own.extent);
        Ok([x, y, z, levels.len() as u32])
    }
}
