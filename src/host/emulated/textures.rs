//! Texture and surface objects.

use rustc_hash::FxHashMap;

use super::arrays::{FOR_SURFACES, texel_at};
use super::status::{Refused, Served, Status, ensure};
use super::{Interface, Process};
use crate::emu::texture::{
    Addressing, Channel, Level, Mipmapping, Object, Sampler, Surface, Texel, Texture,
};
use crate::host::call::{Parameters, Record};

pub const ALIGNMENT: u64 = 512;
pub const PITCH_ALIGNMENT: u64 = 32;
const MOST_LINEAR_TEXELS: u64 = 1 << 28;

/// The sizes that a GPU allows, each with its `cudaDeviceAttr`, in the order of `cudaDeviceProp`.
#[rustfmt::skip]
pub const LIMITS: [(u32, u32); 40] = [
    (21, 131_072), (77, 32_768), (69, MOST_LINEAR_TEXELS as u32), (22, 131_072), (23, 65_536),
    (73, 32_768), (74, 32_768), (70, 131_072), (71, 65_000), (72, 2_097_120), (45, 32_768),
    (46, 32_768), (24, 16_384), (25, 16_384), (26, 16_384), (47, 8192), (48, 8192), (49, 32_768),
    (52, 32_768), (42, 32_768), (43, 2048), (27, 32_768), (28, 32_768), (29, 2048), (53, 32_768),
    (54, 2046), (55, 32_768), (56, 131_072), (57, 65_536), (58, 16_384), (59, 16_384), (60, 16_384),
    (61, 32_768), (62, 2048), (63, 32_768), (64, 32_768), (65, 2048), (66, 32_768), (67, 32_768),
    (68, 2046),
];

/// These are numbered as `cudaResourceType` is.
const ARRAY: u32 = 0;
const MIPMAPPED: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;

/// The structs that an object was made from, which the program can ask for again.
pub struct Origin {
    is_drivers: bool,
    resource: Record,
    /// A surface has none.
    sampling: Option<Record>,
}

/// By handle.
pub type Origins = FxHashMap<u64, Origin>;

/// The offsets in a `cudaTextureDesc` or a `CUDA_TEXTURE_DESC`, and what its flags say.
struct Sampling {
    border: usize,
    /// The filter between levels, the bias and the limits follow it.
    anisotropy: usize,
    promotes_integers: bool,
    is_normalised: bool,
    is_exotic: bool,
}

impl Sampling {
    fn of(own: &Record, is_drivers: bool) -> Self {
        const SRGB_OR_SEAMLESS: u32 = 0x50;
        let flags = own.int(16);
        if is_drivers {
            let (promotes_integers, is_normalised) = (flags & 1 == 0, flags & 2 != 0);
            let is_exotic = flags & SRGB_OR_SEAMLESS != 0;
            Self { border: 40, anisotropy: 20, promotes_integers, is_normalised, is_exotic }
        } else {
            let (promotes_integers, is_normalised) = (flags != 0, own.int(40) != 0);
            let is_exotic = own.int(20) | own.int(68) != 0;
            Self { border: 24, anisotropy: 44, promotes_integers, is_normalised, is_exotic }
        }
    }
}

fn texture(texel: Texel, levels: Vec<Level>, origin: &Origin, own: &Record) -> Served<Texture> {
    use Addressing::*;
    let (sampling, kind) = (Sampling::of(own, origin.is_drivers), origin.resource.int(0));
    let Sampling { border, anisotropy, promotes_integers, is_normalised, is_exotic } = sampling;
    if is_exotic {
        return Err(Refused::Unserved("for sRGB or a seamless cubemap"));
    }
    let modes = [0, 4, 8].map(|at| own.int(at));
    let filters = [own.int(12), own.int(anisotropy + 4)];
    ensure(
        modes.iter().all(|&mode| mode < 4) && filters[0] | filters[1] < 2,
        Status::InvalidValue,
    )?;
    let float = |at| f32::from_bits(own.int(at));
    let mipmapping = (kind == MIPMAPPED).then(|| Mipmapping {
        is_linear: filters[1] == 1,
        is_anisotropic: own.int(anisotropy) > 1,
        bias: float(anisotropy + 8),
        limits: [float(anisotropy + 12), float(anisotropy + 16)],
    });
    let is_linear = filters[0] == 1 && kind != LINEAR;
    let channel = match texel.channel {
        Channel::Integer(kind) if promotes_integers && kind.bits < 32 => Channel::Normalised(kind),
        Channel::Integer(_) if promotes_integers && !origin.is_drivers => {
            return Err(Status::InvalidNormalising.into());
        }
        Channel::Integer(_) if is_linear || mipmapping.is_some_and(|own| own.is_linear) => {
            return Err(if origin.is_drivers {
                Status::InvalidValue
            } else {
                Status::InvalidFilter
            }
            .into());
        }
        other => other,
    };
    let sampler = Sampler {
        addressing: modes.map(|mode| [Wrap, Clamp, Mirror, Border][mode as usize]),
        is_normalised,
        is_linear,
        border: [0, 4, 8, 12].map(|at| float(border + at)),
        mipmapping,
    };
    Ok(Texture { texel: Texel { channel, ..texel }, levels, sampler })
}

impl Process<'_, '_> {
    /// From a `cudaResourceDesc` or a `CUDA_RESOURCE_DESC`.
    fn resource(&mut self, own: &Record) -> Served<(Texel, Vec<Level>)> {
        let (kind, address) = (own.int(0), own.word(8));
        let arrays = match kind {
            ARRAY => vec![self.arrays.get(address)?],
            MIPMAPPED => self.arrays.levels(address)?,
            LINEAR | PITCHED => {
                let texel = texel_at(own, 16, self.interface)?;
                let [width, rows, pitch] =
                    own.words(if self.interface == Interface::Driver { 24 } else { 40 });
                let bytes = texel.bytes() as u64;
                let (width, rows, pitch, fits) = if kind == LINEAR {
                    (width / bytes, 1, width, width / bytes <= MOST_LINEAR_TEXELS)
                } else {
                    let fits = width <= 131_072 && rows <= 65_000 && width * bytes <= pitch;
                    (width, rows, pitch, fits && pitch.is_multiple_of(PITCH_ALIGNMENT))
                };
                let is_there =
                    self.machine.bytes_from(address).is_some() && address.is_multiple_of(ALIGNMENT);
                ensure(is_there && fits && width != 0 && rows != 0, Status::InvalidValue)?;
                return Ok((
                    texel,
                    vec![Level { address, extent: [width as u32, rows as u32, 1], pitch }],
                ));
            }
            _ => return Err(Status::InvalidValue.into()),
        };
        Ok((arrays[0].texel, arrays.iter().map(|array| array.level).collect()))
    }

    fn create_object(&mut self, is_texture: bool, p: &mut Parameters) -> Served {
        let ([result, resource], is_drivers) = (p.words(), self.interface == Interface::Driver);
        let (sampling, sizes) =
            (is_texture.then(|| p.word()), if is_drivers { [144, 104] } else { [64, 72] });
        ensure(result != 0 && resource != 0 && sampling != Some(0), Status::InvalidValue)?;
        if is_texture && p.word() != 0 {
            return Err(Refused::Unserved("with a view of the resource"));
        }
        let resource = self.guest.read(resource, sizes[0])?;
        let sampling = sampling.map(|address| self.guest.read(address, sizes[1])).transpose()?;
        let ((texel, levels), origin) =
            (self.resource(&resource)?, Origin { is_drivers, resource, sampling });
        let object = match &origin.sampling {
            Some(sampling) => Object::Texture(texture(texel, levels, &origin, sampling)?),
            None => {
                ensure(origin.resource.int(0) == ARRAY, Status::InvalidValue)?;
                let flags = self.arrays.get(origin.resource.word(8))?.flags;
                ensure(flags & FOR_SURFACES != 0, Status::InvalidValue)?;
                Object::Surface(Surface { texel, level: levels[0] })
            }
        };
        let handle = self.machine.textures().create(object);
        self.origins.insert(handle, origin);
        self.give(result, handle)
    }

    fn origin(&self, handle: u64, is_texture: bool) -> Served<&Origin> {
        let own = self.origins.get(&handle).filter(|own| own.sampling.is_some() == is_texture);
        Ok(own.ok_or(Status::InvalidValue)?)
    }

    /// Their memory is freed with all other.
    pub(super) fn forget_textures(&mut self) {
        self.arrays = Default::default();
        self.origins.drain().for_each(|(handle, _)| self.machine.textures().destroy(handle));
    }

    pub(super) fn textures_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let is_texture = !name.contains("Surf");
        match name {
            "cudaCreateTextureObject"
            | "cuTexObjectCreate"
            | "cudaCreateSurfaceObject"
            | "cuSurfObjectCreate" => self.create_object(is_texture, p),
            "cudaDestroyTextureObject"
            | "cuTexObjectDestroy"
            | "cudaDestroySurfaceObject"
            | "cuSurfObjectDestroy" => {
                let handle = p.word();
                if handle != 0 {
                    self.origin(handle, is_texture)?;
                    self.origins.remove(&handle);
                    self.machine.textures().destroy(handle);
                }
                Ok(())
            }
            "cudaGetTextureObjectResourceDesc"
            | "cudaGetTextureObjectTextureDesc"
            | "cudaGetSurfaceObjectResourceDesc"
            | "cuTexObjectGetResourceDesc"
            | "cuTexObjectGetTextureDesc"
            | "cuSurfObjectGetResourceDesc" => {
                let (result, origin) = (p.word(), self.origin(p.word(), is_texture)?);
                if origin.is_drivers != (self.interface == Interface::Driver) {
                    return Err(Refused::Unserved("for an object that the other interface made"));
                }
                let sampling = origin.sampling.as_ref().filter(|_| name.ends_with("TextureDesc"));
                let bytes = sampling.unwrap_or(&origin.resource).0.clone();
                self.give(result, 0u8).and_then(|()| Ok(self.guest.write(result, &bytes)?))
            }
            "cudaDeviceGetTexture1DLinearMaxWidth" | "cuDeviceGetTexture1DLinearMaxWidth" => {
                self.give(p.word(), MOST_LINEAR_TEXELS)
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
