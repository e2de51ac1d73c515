//! The GPU that the emulator presents: its attributes, and `cudaDeviceProp`.

use super::contexts::only_device;
use super::memory::TOTAL_BYTES;
use super::status::{Refused, Served, Status};
use super::{Interface, Process, textures};
use crate::device::most_shared;
use crate::emu::MULTIPROCESSORS;
use crate::host::call::Parameters;
use crate::isa::Arch;

pub const DEFAULT_SHARED_BYTES: u64 = 48 << 10;
const UUID: [u8; 16] = *b"unfuse emulator ";
const LAST_ATTRIBUTE: u32 = 147;

/// What one multiprocessor holds.
pub struct Capacity {
    pub warps: u64,
    pub blocks: u64,
    pub shared: u64,
    /// The system's own, in each block.
    pub reserved_shared: u64,
}

impl Capacity {
    pub fn of(gpu: Arch) -> Self {
        let (warps, blocks) = match gpu.number() {
            75 => (32, 16),
            86..=88 => (48, 16),
            89 | 101 | 110 | 120 | 121 => (48, 24),
            _ => (64, 32),
        };
        let reserved_shared = if gpu.number() >= 80 { 1024 } else { 0 };
        Self { warps, blocks, shared: most_shared(gpu) + reserved_shared, reserved_shared }
    }
}

/// By `cudaDeviceAttr`, which the driver numbers alike. What is not served is said to be absent.
fn attribute(number: u32, gpu: Arch) -> Option<u64> {
    if let Some(&(_, limit)) = textures::LIMITS.iter().find(|(own, _)| *own == number) {
        return Some(limit.into());
    }
    let own = Capacity::of(gpu);
    Some(match number {
        1..=3 => 1024,
        4 => 64,
        5 | 11 => i32::MAX as u64,
        6 | 7 => 65_535,
        8 => DEFAULT_SHARED_BYTES,
        9 | 12 | 82 => 65_536,
        10 => 32,
        // The clocks of the cores and of memory, in kHz.
        13 | 36 => 1_000_000,
        14 | 30 => textures::ALIGNMENT,
        51 => textures::PITCH_ALIGNMENT,
        16 => MULTIPROCESSORS,
        37 => 256,
        38 => 4 << 20,
        39 => 32 * own.warps,
        75 => (gpu.number() / 10).into(),
        76 => (gpu.number() % 10).into(),
        81 => own.shared,
        87 => 2,
        97 => most_shared(gpu),
        106 => own.blocks,
        111 => own.reserved_shared,
        120 => (gpu.number() >= 90).into(),
        // Overlap, mapped memory, concurrent kernels, a copy engine, unified addresses, priorities,
        // two caches, managed memory and its concurrent use, cooperative launches, registered
        // memory, pools, and one domain.
        15 | 19 | 31 | 40 | 41 | 78..=80 | 83 | 89 | 95 | 99 | 115 | 126 => 1,
        // No NUMA node.
        131 | 134 => u32::MAX.into(),
        _ if (1..=LAST_ATTRIBUTE).contains(&number) => 0,
        _ => return None,
    })
}

/// A field of `cudaDeviceProp`: its attribute, its size, and its offsets in CUDA 12 and 13 (0 if it has none).
#[rustfmt::skip]
const FIELDS: &[(u32, usize, [usize; 2])] = &[
    (8, 8, [296, 296]), (12, 4, [304, 304]), (10, 4, [308, 308]), (11, 8, [312, 312]),
    (1, 4, [320, 320]), (2, 4, [324, 324]), (3, 4, [328, 328]), (4, 4, [332, 332]),
    (5, 4, [336, 336]), (6, 4, [340, 340]), (7, 4, [344, 344]), (13, 4, [348, 0]),
    (9, 8, [352, 352]), (75, 4, [360, 360]), (76, 4, [364, 364]), (14, 8, [368, 368]),
    (51, 8, [376, 376]), (15, 4, [384, 0]), (16, 4, [388, 384]), (19, 4, [400, 392]),
    (30, 8, [568, 552]), (31, 4, [576, 560]), (40, 4, [600, 584]), (41, 4, [604, 588]),
    (36, 4, [608, 0]), (37, 4, [612, 592]), (38, 4, [616, 596]), (39, 4, [624, 604]),
    (78, 4, [628, 608]), (79, 4, [632, 612]), (80, 4, [636, 616]), (81, 8, [640, 624]),
    (82, 4, [648, 632]), (83, 4, [652, 636]), (87, 4, [668, 0]), (89, 4, [676, 656]),
    (95, 4, [688, 668]), (97, 8, [696, 672]), (106, 4, [712, 688]), (111, 8, [720, 696]),
    (99, 4, [728, 704]), (115, 4, [744, 720]), (120, 4, [772, 748]), (131, 4, [0, 760]),
    (134, 4, [0, 768]),
];
const PROPERTIES_BYTES: [usize; 2] = [1032, 1008];
const TEXTURE_LIMITS_OFFSETS: [usize; 2] = [408, 396];
/// CUDA 13 has no field for it.
const MOST_LINEAR_TEXELS: u32 = 69;
const UUID_OFFSET: usize = 256;
const MEMORY_OFFSET: usize = 288;

fn name_of(gpu: Arch) -> String {
    format!("unfuse emulator ({gpu})")
}

fn properties(gpu: Arch, layout: usize) -> Vec<u8> {
    let mut bytes = vec![0; PROPERTIES_BYTES[layout]];
    let mut put = |offset: usize, own: &[u8]| bytes[offset..][..own.len()].copy_from_slice(own);
    put(0, name_of(gpu).as_bytes());
    put(UUID_OFFSET, &UUID);
    put(MEMORY_OFFSET, &TOTAL_BYTES.to_le_bytes());
    for &(number, size, offsets) in FIELDS.iter().filter(|(.., offsets)| offsets[layout] != 0) {
        put(offsets[layout], &attribute(number, gpu).unwrap_or(0).to_le_bytes()[..size]);
    }
    let limits = textures::LIMITS.iter().filter(|own| layout == 0 || own.0 != MOST_LINEAR_TEXELS);
    put(
        TEXTURE_LIMITS_OFFSETS[layout],
        &Vec::from_iter(limits.flat_map(|own| own.1.to_le_bytes())),
    );
    bytes
}

impl Process<'_, '_> {
    fn give_text(&mut self, p: &mut Parameters, text: &str) -> Served {
        let (to, room) = (p.word(), p.int() as usize);
        only_device(p.int())?;
        let shown =
            room.checked_sub(1).filter(|_| to != 0).ok_or(Status::InvalidValue)?.min(text.len());
        Ok(self.guest.write(to, &[&text.as_bytes()[..shown], &[0]].concat())?)
    }

    pub(super) fn properties_call(&mut self, name: &str, p: &mut Parameters) -> Served {
        match name {
            "cudaDeviceGetAttribute" | "cuDeviceGetAttribute" => {
                let (result, number) = (p.word(), p.int());
                only_device(p.int())?;
                let value = attribute(number, self.presented()?).ok_or(Status::InvalidValue)?;
                self.give(result, value as u32)
            }
            // In CUDA 12, the plain name has the layout of 11.
            "cudaGetDeviceProperties" | "cudaGetDeviceProperties_v2"
                if name.ends_with("v2") == (self.interface == Interface::Runtime12) =>
            {
                let result = p.word();
                only_device(p.int())?;
                let bytes = properties(
                    self.presented()?,
                    usize::from(self.interface == Interface::Runtime13),
                );
                self.give(result, 0u8).and_then(|()| Ok(self.guest.write(result, &bytes)?))
            }
            "cuDeviceComputeCapability" => {
                let (results, number) = (p.words::<2>(), u32::from(self.presented()?.number()));
                only_device(p.int())?;
                self.give(results[0], number / 10).and_then(|()| self.give(results[1], number % 10))
            }
            "cuDeviceGetName" => self.presented().and_then(|gpu| self.give_text(p, &name_of(gpu))),
            "cudaDeviceGetPCIBusId" | "cuDeviceGetPCIBusId" => self.give_text(p, "0000:00:00.0"),
            "cuDeviceGetUuid" | "cuDeviceGetUuid_v2" => {
                self.give(p.word(), UUID).and_then(|()| only_device(p.int()))
            }
            "cuDeviceTotalMem_v2" => {
                self.give(p.word(), TOTAL_BYTES).and_then(|()| only_device(p.int()))
            }
            _ => Err(Refused::Elsewhere),
        }
    }
}
