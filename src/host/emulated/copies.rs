//! Copies and sets, in one, two and three dimensions.

use super::Process;
use super::contexts::only_device;
use super::status::{Refused, Served, Status, ensure};
use super::streams::Work;
use crate::emu::texture::Level;
use crate::host::call::{Parameters, Record};

/// Device memory is copied to itself in pieces of this size.
const PIECE: u64 = 1 << 20;
const DEFAULT_KIND: u32 = 4;

/// Where rows start.
#[derive(Clone, Copy)]
struct Rows {
    start: u64,
    pitch: u64,
    /// The rows of one layer.
    height: u64,
}

impl Rows {
    fn pitched(start: u64, pitch: u64) -> Self {
        Self { start, pitch, height: 0 }
    }

    /// From that byte, row and layer on.
    fn from(self, [x, y, z]: [u64; 3]) -> Self {
        Self { start: self.at(y, z).wrapping_add(x), ..self }
    }

    fn at(self, y: u64, z: u64) -> u64 {
        self.start
            .wrapping_add(z.wrapping_mul(self.height).wrapping_add(y).wrapping_mul(self.pitch))
    }

    /// From a `cudaPos` and the `cudaPitchedPtr` after it.
    fn of_pitched_pointer(record: &Record, offset: usize) -> Self {
        let [start, pitch, _, height] = record.words(offset + 24);
        Self { start, pitch, height }.from(record.words(offset))
    }
}

enum Side {
    Memory(Rows),
    /// With a byte, a row and a layer.
    Array(u64, [u64; 3]),
}

/// Bytes in a row, rows in a layer, and layers.
type Extent = [u64; 3];

#[derive(Clone, Copy)]
pub struct Copying {
    to: Rows,
    from: Rows,
    extent: Extent,
}

#[derive(Clone, Copy)]
pub struct Setting {
    to: Rows,
    extent: Extent,
    value: u32,
    /// In bytes.
    element: usize,
}

/// Each row's number and layer, with rows that follow each other joined where all are alike.
fn rows_of(
    extent @ [width, height, depth]: Extent,
    all: &[Rows],
) -> (u64, impl Iterator<Item = (u64, u64)> + use<>) {
    let is_dense = all.iter().all(|rows| rows.pitch == width);
    let (width, height) =
        if is_dense { (width.saturating_mul(height), 1) } else { (width, height) };
    let depth = if extent.contains(&0) { 0 } else { depth };
    (width, (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z))))
}

impl Process<'_, '_> {
    /// Whether the rows are in the emulator's memory. Else they must be the program's own.
    fn is_ours(&mut self, rows: Rows, [width, height, depth]: Extent) -> Served<bool> {
        const HOST_END: u64 = 1 << 47;
        ensure(width <= rows.pitch || height.max(depth) == 1, Status::InvalidPitch)?;
        let last = u128::from(depth - 1)
            .saturating_mul(rows.height.into())
            .saturating_add((height - 1).into());
        let span = last.saturating_mul(rows.pitch.into()).saturating_add(width.into());
        match self.machine.bytes_from(rows.start) {
            Some(bytes) => ensure(span <= bytes.len() as u128, Status::InvalidValue).map(|()| true),
            None => ensure(
                rows.start != 0 && span.saturating_add(rows.start.into()) <= HOST_END.into(),
                Status::InvalidValue,
            )
            .map(|()| false),
        }
    }

    /// `kind` is a `cudaMemcpyKind`, whose two bits say which side is the device's.
    fn copying(&mut self, to: Rows, from: Rows, extent: Extent, kind: u32) -> Served<Work> {
        ensure(kind <= DEFAULT_KIND, Status::InvalidDirection)?;
        for (rows, bit) in [(to, 1), (from, 2)].into_iter().filter(|_| !extent.contains(&0)) {
            ensure(self.is_ours(rows, extent)? || kind & bit == 0, Status::InvalidValue)?;
        }
        Ok(Work::Copy(Copying { to, from, extent }))
    }

    pub(super) fn linear_copying(&mut self, [to, from, size]: [u64; 3], kind: u32) -> Served<Work> {
        self.copying(Rows::pitched(to, size), Rows::pitched(from, size), [size, 1, 1], kind)
    }

    /// From a `cudaMemcpy3DParms`.
    pub(super) fn copying_of(&mut self, address: u64) -> Served<Work> {
        let own = self.guest.read(address, 160)?;
        self.copying_in_3d(&own)
    }

    fn copying_in_3d(&mut self, own: &Record) -> Served<Work> {
        // Where an array takes part, widths count its texels.
        let mut texel = None;
        for array in [own.word(0), own.word(64)].into_iter().filter(|&array| array != 0) {
            let bytes = self.arrays.get(array)?.texel.bytes() as u64;
            ensure(*texel.get_or_insert(bytes) == bytes, Status::InvalidValue)?;
        }
        let in_bytes = |[x, y, z]: [u64; 3]| [x.saturating_mul(texel.unwrap_or(1)), y, z];
        let extent = in_bytes(own.words(128));
        let side = |at: usize| match own.word(at) {
            0 => Ok(Rows::of_pitched_pointer(own, at + 8)),
            _ if own.word(at + 32) != 0 => Err(Status::InvalidValue.into()),
            array => self.array_rows(array, in_bytes(own.words(at + 8)), extent),
        };
        self.copying(side(64)?, side(0)?, extent, own.int(152))
    }

    /// From that byte, row and layer of an array, which must hold the whole extent.
    fn array_rows(&self, array: u64, place: [u64; 3], extent: Extent) -> Served<Rows> {
        let Level { address, extent: [_, rows, layers], pitch } = self.arrays.get(array)?.level;
        let room = [pitch, rows.into(), layers.into()];
        let fits = (0..3).all(|axis| place[axis].saturating_add(extent[axis]) <= room[axis]);
        ensure(fits, Status::InvalidValue)?;
        Ok(Rows { start: address, pitch, height: rows.into() }.from(place))
    }

    /// The side of a copy that the next parameters name: an array with a byte and, for the runtime,
    /// a row, or else a pointer with, in two dimensions, its pitch.
    fn side(p: &mut Parameters, is_array: bool, is_runtimes: bool, is_2d: bool) -> Side {
        if is_array {
            Side::Array(p.word(), [p.word(), if is_runtimes { p.word() } else { 0 }, 0])
        } else {
            Side::Memory(Rows::pitched(p.word(), if is_2d { p.word() } else { 0 }))
        }
    }

    /// `arrays` says whether the destination is one, and whether the source is.
    fn array_copying(&mut self, name: &str, arrays: [bool; 2], p: &mut Parameters) -> Served<Work> {
        let (is_runtimes, is_2d) = (name.starts_with("cuda"), name.contains("2D"));
        let sides = arrays.map(|is_array| Self::side(p, is_array, is_runtimes, is_2d));
        let extent = [p.word(), if is_2d { p.word() } else { 1 }, 1];
        let kind = if is_runtimes { p.int() } else { DEFAULT_KIND };
        let on_device = u32::from(arrays[0]) | u32::from(arrays[1]) << 1;
        ensure(kind & on_device == on_device || kind == DEFAULT_KIND, Status::InvalidDirection)?;
        let [to, from] = sides.map(|side| match side {
            // In one dimension a copy runs on into the next rows.
            Side::Array(array, place) => {
                self.array_rows(array, place, if is_2d { extent } else { [0, 1, 1] })
            }
            Side::Memory(rows) => {
                ensure(!is_2d || extent[0] <= rows.pitch, Status::InvalidPitch).map(|()| rows)
            }
        });
        self.copying(to?, from?, extent, kind)
    }

    /// From a `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D`.
    fn drivers_copying(&mut self, address: u64, is_3d: bool) -> Served<Work> {
        let side_bytes = if is_3d { 88 } else { 56 };
        let own = self.guest.read(address, 2 * side_bytes as u64 + if is_3d { 24 } else { 16 })?;
        let [width, height, depth] = own.words(2 * side_bytes);
        let extent = [width, height, if is_3d { depth } else { 1 }];
        let side = |at: usize| {
            let (place, kind) = if is_3d {
                (own.words(at), at + 32)
            } else {
                ([own.word(at), own.word(at + 8), 0], at + 16)
            };
            let [pitch, height] = if is_3d { own.words(at + 72) } else { [own.word(at + 48), 0] };
            let start = match own.int(kind) {
                1 => own.word(kind + 8),
                2 | 4 => own.word(kind + 16),
                3 => return self.array_rows(own.word(kind + 24), place, extent),
                _ => return Err(Status::InvalidValue.into()),
            };
            Ok(Rows { start, pitch, height }.from(place))
        };
        self.copying(side(side_bytes)?, side(0)?, extent, DEFAULT_KIND)
    }

    fn setting(&mut self, to: Rows, extent: Extent, value: u32, element: usize) -> Served<Work> {
        let is_valid = extent.contains(&0)
            || self.is_ours(to, extent)? && to.start.is_multiple_of(element as u64);
        ensure(is_valid, Status::InvalidValue)
            .map(|()| Work::Set(Setting { to, extent, value, element }))
    }

    /// From a `cudaMemsetParams`.
    pub(super) fn setting_of(&mut self, address: u64) -> Served<Work> {
        let own = self.guest.read(address, 40)?;
        let element = own.int(20);
        ensure([1, 2, 4].contains(&element), Status::InvalidValue)?;
        let extent = [own.word(24).saturating_mul(element.into()), own.word(32), 1];
        self.setting(Rows::pitched(own.word(0), own.word(8)), extent, own.int(16), element as usize)
    }

    fn ours(&mut self, address: u64, size: u64) -> Served<&mut [u8]> {
        let bytes =
            self.machine.bytes_from(address).and_then(|bytes| bytes.get_mut(..size as usize));
        Ok(bytes.ok_or(Status::InvalidValue)?)
    }

    pub(super) fn copy(&mut self, Copying { to, from, extent }: Copying) -> Served {
        let (width, rows) = rows_of(extent, &[to, from]);
        for (y, z) in rows {
            let sides = (self.is_ours(to, extent)?, self.is_ours(from, extent)?);
            let (to, from) = (to.at(y, z), from.at(y, z));
            match sides {
                (true, false) => {
                    let into = self
                        .machine
                        .bytes_from(to)
                        .and_then(|bytes| bytes.get_mut(..width as usize));
                    self.guest.read_into(from, into.ok_or(Status::InvalidValue)?)?;
                }
                (false, true) => {
                    let bytes =
                        self.machine.bytes_from(from).and_then(|bytes| bytes.get(..width as usize));
                    self.guest.write(to, bytes.ok_or(Status::InvalidValue)?)?;
                }
                (false, false) => drop(self.guest.libc("memmove", &[to, from, width])?),
                (true, true) => {
                    for done in (0..width).step_by(PIECE as usize) {
                        let piece = self.ours(from + done, PIECE.min(width - done))?.to_vec();
                        self.ours(to + done, piece.len() as u64)?.copy_from_slice(&piece);
                    }
                }
            }
            if sides.0 {
                self.machine.note_written(to, width, sides.1.then_some(from));
            }
        }
        Ok(())
    }

    pub(super) fn set(&mut self, Setting { to, extent, value, element }: Setting) -> Served {
        let (width, mut rows) = rows_of(extent, &[to]);
        rows.try_for_each(|(y, z)| {
            let row = self.ours(to.at(y, z), width)?;
            match element {
                1 => row.fill(value as u8),
                _ => row
                    .chunks_exact_mut(element)
                    .for_each(|own| own.copy_from_slice(&value.to_le_bytes()[..element])),
            }
            self.machine.note_written(to.at(y, z), width, None);
            Ok(())
        })
    }

    /// The copy or the set that a call names. Its stream, if it has one, is then the next parameter.
    pub(super) fn transfer(&mut self, name: &str, p: &mut Parameters) -> Served<Work> {
        match name {
            "cudaMemcpy" => self.linear_copying(p.words(), p.int()),
            "cuMemcpy" | "cuMemcpyHtoH" => self.linear_copying(p.words(), DEFAULT_KIND),
            "cuMemcpyHtoD" => self.linear_copying(p.words(), 1),
            "cuMemcpyDtoH" => self.linear_copying(p.words(), 2),
            "cuMemcpyDtoD" => self.linear_copying(p.words(), 3),
            "cudaMemcpyPeer" | "cuMemcpyPeer" => {
                let [to, _, from, _, size] = p.words();
                self.linear_copying([to, from, size], 3)
            }
            "cudaMemcpyToSymbol" | "cudaMemcpyFromSymbol" => {
                let ([mut to, mut from, size, offset], kind) = (p.words(), p.int());
                let (symbol, bit) =
                    if name == "cudaMemcpyToSymbol" { (&mut to, 1) } else { (&mut from, 2) };
                let variable = self.registered_variable(*symbol)?;
                ensure(offset.saturating_add(size) <= variable.size as u64, Status::InvalidValue)?;
                ensure(kind & (bit | DEFAULT_KIND) != 0, Status::InvalidDirection)?;
                *symbol = variable.address.0 + offset;
                self.linear_copying([to, from, size], kind)
            }
            "cudaMemcpy2D" => {
                let [to, to_pitch, from, from_pitch, width, height] = p.words();
                ensure(width <= to_pitch.min(from_pitch), Status::InvalidPitch)?;
                self.copying(
                    Rows::pitched(to, to_pitch),
                    Rows::pitched(from, from_pitch),
                    [width, height, 1],
                    p.int(),
                )
            }
            "cudaMemcpyToArray" | "cudaMemcpy2DToArray" | "cuMemcpyHtoA" | "cuMemcpyDtoA" => {
                self.array_copying(name, [true, false], p)
            }
            "cudaMemcpyFromArray" | "cudaMemcpy2DFromArray" | "cuMemcpyAtoH" | "cuMemcpyAtoD" => {
                self.array_copying(name, [false, true], p)
            }
            "cudaMemcpyArrayToArray" | "cudaMemcpy2DArrayToArray" | "cuMemcpyAtoA" => {
                self.array_copying(name, [true, true], p)
            }
            "cudaMemcpy3D" => self.copying_of(p.word()),
            "cudaMemcpy3DPeer" => {
                // As a `cudaMemcpy3DParms`, with a device after each side and no kind.
                let own = self.guest.read(p.word(), 168)?;
                only_device(own.int(64) | own.int(136))?;
                let kind = DEFAULT_KIND.to_le_bytes();
                self.copying_in_3d(&Record(
                    [&own.0[..64], &own.0[72..136], &own.0[144..], &kind].concat(),
                ))
            }
            "cuMemcpy2D" | "cuMemcpy2DUnaligned" | "cuMemcpy3D" => {
                self.drivers_copying(p.word(), name.ends_with("3D"))
            }

            "cudaMemset2D" => {
                let (to, value, [width, height]) =
                    (Rows::pitched(p.word(), p.word()), p.int(), p.words());
                self.setting(to, [width, height, 1], value, 1)
            }
            "cudaMemset3D" => {
                let ([start, pitch, _, height], value) = (p.large(), p.int());
                self.setting(Rows { start, pitch, height }, p.large(), value, 1)
            }
            "cudaMemset" | "cuMemsetD8" | "cuMemsetD16" | "cuMemsetD32" | "cuMemsetD2D8"
            | "cuMemsetD2D16" | "cuMemsetD2D32" => {
                let element =
                    1 + u64::from(name.ends_with("16")) + 3 * u64::from(name.ends_with("32"));
                let (start, is_2d) = (p.word(), name.contains("D2D"));
                let (pitch, value, width) =
                    (is_2d.then(|| p.word()), p.int(), p.word().saturating_mul(element));
                let extent = [width, if is_2d { p.word() } else { 1 }, 1];
                self.setting(
                    Rows::pitched(start, pitch.unwrap_or(width)),
                    extent,
                    value,
                    element as usize,
                )
            }
            _ => Err(Refused::Elsewhere),
        }
    }

    pub(super) fn copies_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        let name = name.strip_suffix("_v2").unwrap_or(name);
        if name == "cudaMemcpyBatchAsync" {
            let ([to, from, sizes, count], [.., stream_in_13, stream_in_12]) =
                (p.words(), p.words::<5>());
            let stream = if self.interface == super::Interface::Runtime12 {
                stream_in_12
            } else {
                stream_in_13
            };
            let [to, from, sizes] =
                [to, from, sizes].map(|array| self.guest.read(array, count.saturating_mul(8)));
            for ((to, from), size) in
                to?.all_words().into_iter().zip(from?.all_words()).zip(sizes?.all_words())
            {
                self.linear_copying([to, from, size], DEFAULT_KIND)
                    .and_then(|work| self.submit(stream, work))?;
            }
            return Ok(());
        }
        let asynchronous = name.strip_suffix("Async");
        let work = self.transfer(asynchronous.unwrap_or(name), p)?;
        match asynchronous {
            Some(_) => self.submit(p.word(), work),
            None => self.submit(0, work).and_then(|()| self.synchronised()),
        }
    }
}
