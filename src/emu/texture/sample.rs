//! From coordinates to texels: levels, layers, faces and what lies beyond the edges.

use arrayvec::ArrayVec;

use super::filter::{self, Footprint, WHOLE};
use super::{Level, Texel};

#[derive(Clone, Debug)]
pub struct Texture {
    pub texel: Texel,
    /// At least one.
    pub levels: Vec<Level>,
    pub sampler: Sampler,
}

#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    pub addressing: [Addressing; 3],
    /// Whether coordinates run from 0 to 1.
    pub is_normalised: bool,
    /// The texels must then be read as floats.
    pub is_linear: bool,
    pub border: [f32; 4],
    pub mipmapping: Option<Mipmapping>,
}

#[derive(Clone, Copy, Debug)]
pub struct Mipmapping {
    /// Whether it blends two levels.
    pub is_linear: bool,
    pub is_anisotropic: bool,
    pub bias: f32,
    /// The finest and the coarsest level to use.
    pub limits: [f32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Addressing {
    Wrap,
    Clamp,
    Mirror,
    Border,
}

/// How an instruction sees a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Line,
    Plane,
    Volume,
    Cube,
}

impl Shape {
    pub fn axes(self) -> usize {
        match self {
            Self::Line => 1,
            Self::Plane => 2,
            Self::Volume | Self::Cube => 3,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    pub shape: Shape,
    pub layer: u32,
    /// The bits of floats or, for a fetch, integers.
    pub coordinates: [u32; 3],
    pub offsets: [i32; 3],
}

/// Reads so many bytes of global memory.
pub type Loader<'a, E> = dyn FnMut(u64, usize) -> Result<u128, E> + 'a;

const FACES: u32 = 6;

/// Along one axis: the two texels to blend, or none for the border, and the 256ths of the second.
#[derive(Clone, Copy)]
struct Span([Option<u32>; 2], i64);

impl Span {
    fn just(index: u32) -> Self {
        Self([Some(index); 2], 0)
    }
}

/// Which texels around a place count.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Nearest,
    /// Clamping moves the place.
    Blended,
    /// Clamping moves each index.
    Gathered,
}

impl Addressing {
    fn index(self, index: i64, size: i64) -> Option<u32> {
        let inside = match self {
            Self::Wrap => index.rem_euclid(size),
            Self::Clamp => index.clamp(0, size - 1),
            Self::Mirror => index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size)),
            Self::Border => Some(index).filter(|own| (0..size).contains(own))?,
        };
        Some(inside as u32)
    }

    /// `at` is in texels.
    fn span(self, at: f32, offset: i32, size: u32, reach: Reach) -> Span {
        const FAR: f64 = (1u64 << 48) as f64;
        let (at, size) = (if at.is_nan() { 0.0 } else { f64::from(at) }, i64::from(size));
        if reach == Reach::Nearest {
            let index = at.clamp(-FAR, FAR).floor() as i64 + i64::from(offset);
            return Span([self.index(index, size); 2], 0);
        }
        let is_clamped = self == Self::Clamp && reach == Reach::Blended;
        let (least, most) = if is_clamped { (0.5, size as f64 - 0.5) } else { (-FAR, FAR) };
        let from_centre = (at + f64::from(offset)).clamp(least, most) - 0.5;
        let fixed = (from_centre * WHOLE as f64 + 0.5).floor() as i64;
        let first = fixed.div_euclid(WHOLE);
        Span([first, first + 1].map(|index| self.index(index, size)), fixed.rem_euclid(WHOLE))
    }
}

/// The face that a direction points at, and the place on it from 0 to 1. The code before the
/// instruction has scaled the largest component to 1.
fn on_face([x, y, z]: [f32; 3]) -> (u32, [f32; 3]) {
    let (face, s, t) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { (5, -x, -y) } else { (4, x, -y) }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { (3, x, -z) } else { (2, x, z) }
    } else if x < 0.0 {
        (1, z, -y)
    } else {
        (0, -z, -y)
    };
    (face, [(s + 1.0) / 2.0, (t + 1.0) / 2.0, 0.0])
}

impl Texture {
    pub(super) fn has_faces(&self) -> bool {
        self.levels.iter().all(|level| level.extent[2] % FACES == 0)
    }

    pub fn is_anisotropic(&self) -> bool {
        self.sampler.mipmapping.is_some_and(|own| own.is_anisotropic)
    }

    fn spans(&self, level: &Level, place: Place, reach: Reach) -> [Span; 3] {
        let Sampler { addressing, is_normalised, mipmapping, .. } = self.sampler;
        let (is_cube, slices) = (place.shape == Shape::Cube, level.extent[2]);
        let coordinates = place.coordinates.map(f32::from_bits);
        let (slice, coordinates) = if is_cube {
            let (face, coordinates) = on_face(coordinates);
            (place.layer.min(slices / FACES - 1) * FACES + face, coordinates)
        } else {
            (place.layer.min(slices - 1), coordinates)
        };
        let along = |axis: usize| {
            let addressing = match addressing[axis] {
                _ if is_cube && reach == Reach::Nearest && mipmapping.is_none() => {
                    Addressing::Clamp
                }
                Addressing::Wrap | Addressing::Mirror if !is_normalised => Addressing::Clamp,
                own => own,
            };
            let (size, is_scaled) =
                (level.extent[axis], is_normalised || is_cube || mipmapping.is_some());
            let at = coordinates[axis] * if is_scaled { size as f32 } else { 1.0 };
            addressing.span(at, place.offsets[axis], size, reach)
        };
        match place.shape {
            Shape::Line => [along(0), Span::just(0), Span::just(slice)],
            Shape::Plane | Shape::Cube => [along(0), along(1), Span::just(slice)],
            Shape::Volume => [along(0), along(1), along(2)],
        }
    }

    fn codes<E>(
        &self,
        level: &Level,
        indices: [Option<u32>; 3],
        load: &mut Loader<E>,
    ) -> Result<[u32; 4], E> {
        let [Some(x), Some(y), Some(z)] = indices else {
            return Ok(self.texel.border(self.sampler.border));
        };
        let bytes = self.texel.bytes();
        let address = level.address_of(u64::from(x) * bytes as u64, y.into(), z.into());
        Ok(self.texel.codes(load(address, bytes)?))
    }

    /// The two levels to read, each with its weight.
    fn levels_at(&self, level: f32) -> [(&Level, i64); 2] {
        let last = self.levels.len() - 1;
        let fixed = |level: f32| i64::from((level * WHOLE as f32) as i32);
        let at =
            self.sampler.mipmapping.map_or(0, |Mipmapping { is_linear, bias, limits, .. }| {
                let limited =
                    (fixed(level) + fixed(bias)).max(fixed(limits[0])).min(fixed(limits[1]));
                let at = limited.clamp(0, last as i64 * WHOLE);
                if is_linear { at } else { (at + WHOLE / 2) / WHOLE * WHOLE }
            });
        let (finer, fraction) = ((at / WHOLE) as usize, at % WHOLE);
        [(&self.levels[finer], WHOLE - fraction), (&self.levels[last.min(finer + 1)], fraction)]
    }

    pub fn sample<E>(&self, place: Place, level: f32, load: &mut Loader<E>) -> Result<[u32; 4], E> {
        let (levels, channel) = (self.levels_at(level), self.texel.channel);
        let reach = if self.sampler.is_linear { Reach::Blended } else { Reach::Nearest };
        if let ([(level, WHOLE), _], Reach::Nearest) = (levels, reach) {
            let indices = self.spans(level, place, reach).map(|Span([index, _], _)| index);
            return Ok(self.codes(level, indices, load)?.map(|code| channel.read(code)));
        }
        let mut footprints = ArrayVec::<Footprint, 4>::new();
        for (level, weight) in levels {
            let [Span(columns, across), Span(rows, down), Span(slices, inwards)] =
                self.spans(level, place, reach);
            let front = filter::part(weight, WHOLE - inwards);
            for (slice, weight) in slices.into_iter().zip([front, weight - front]) {
                let mut footprint = filter::weights(weight, across, down).map(|own| (own, [0; 4]));
                for (n, (weight, codes)) in footprint.iter_mut().enumerate() {
                    if *weight != 0 {
                        *codes = self.codes(level, [columns[n % 2], rows[n / 2], slice], load)?;
                    }
                }
                footprints.extend((weight != 0).then_some(footprint));
            }
        }
        let is_there = |component: usize| component < self.texel.channels.into();
        Ok([0, 1, 2, 3]
            .map(|n| if is_there(n) { filter::blend(channel, &footprints, n) } else { 0 }))
    }

    /// Outside the texture it gives zeros, whatever the sampler says.
    pub fn fetch<E>(&self, place: Place, level: u32, load: &mut Loader<E>) -> Result<[u32; 4], E> {
        let Some(level) = self.levels.get(level as usize) else { return Ok([0; 4]) };
        let index = |axis: usize| match axis {
            2 if place.shape != Shape::Volume => Some(place.layer.min(level.extent[2] - 1)),
            _ if axis >= place.shape.axes() => Some(0),
            _ => Some(place.coordinates[axis].wrapping_add_signed(place.offsets[axis]))
                .filter(|&index| index < level.extent[axis]),
        };
        let indices = [0, 1, 2].map(index);
        if indices.contains(&None) {
            return Ok([0; 4]);
        }
        Ok(self.codes(level, indices, load)?.map(|code| self.texel.channel.read(code)))
    }

    pub fn gather<E>(
        &self,
        place: Place,
        component: usize,
        load: &mut Loader<E>,
    ) -> Result<[u32; 4], E> {
        let (level, mut gathered) = (&self.levels[0], [0; 4]);
        let [Span(columns, _), Span(rows, _), Span([slice, _], _)] =
            self.spans(level, place, Reach::Gathered);
        for (own, (x, y)) in gathered.iter_mut().zip([(0, 1), (1, 1), (1, 0), (0, 0)]) {
            let codes = self.codes(level, [columns[x], rows[y], slice], load)?;
            *own = self.texel.channel.gathered(codes[component]);
        }
        Ok(gathered)
    }
}
