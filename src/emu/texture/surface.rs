//! Surfaces: raw bytes by their coordinates.

use super::{Level, Texel, TextureFault};

#[derive(Clone, Copy, Debug)]
pub struct Surface {
    pub texel: Texel,
    pub level: Level,
}

/// What an access reaches that is not wholly inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// A load gives zeros, and a store is dropped.
    Nothing,
    Nearest,
    Fault,
}

impl Surface {
    /// `place` is a byte in a row, a row and a slice.
    pub fn locate(
        &self,
        place: [i32; 3],
        is_layered: bool,
        size: u8,
        outside: Outside,
    ) -> Result<Option<u64>, TextureFault> {
        let [width, rows, slices] = self.level.extent.map(i64::from);
        let (bytes, step) = (width * self.texel.bytes() as i64, i64::from(size));
        let [byte, row, slice] = place.map(i64::from);
        if byte % step != 0 {
            return Err(TextureFault::Misaligned { byte: place[0], size });
        }
        // A layer is unsigned.
        let slice = if is_layered { (slice as u32).into() } else { slice };
        let nearest = [
            byte.min(bytes / step * step - step).max(0),
            row.clamp(0, rows - 1),
            slice.clamp(0, slices - 1),
        ];
        let [x, y, z] = nearest.map(|own| own as u64);
        match outside {
            _ if step <= bytes
                && (nearest == [byte, row, slice] || outside == Outside::Nearest) =>
            {
                Ok(Some(self.level.address_of(x, y, z)))
            }
            Outside::Nothing => Ok(None),
            _ => Err(TextureFault::Outside { place, extent: [bytes, rows, slices] }),
        }
    }
}
