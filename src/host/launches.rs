//! The calls that launch a kernel, read into one form.

use std::io;

use super::call::{Parameters, Record};
use super::link::{Guest, MOST_PARAMETER_BYTES};
use crate::cubin::Code;
use crate::device::{Dimensions, Geometry};

const ATTRIBUTE_BYTES: u64 = 72;
const MOST_ATTRIBUTES: u32 = 64;
const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
/// These record an event, or hand a node to the device.
const ATTRIBUTES_WITH_EFFECTS: [u32; 3] = [7, 12, 13];

#[derive(Clone, Copy)]
pub struct LaunchCall {
    pub function: u64,
    pub geometry: Geometry,
    pub stream: u64,
    /// An array with a pointer to each argument.
    pub pointers: u64,
    /// Or a list of keys and values, which names one buffer with them all.
    pub extra: u64,
    pub is_cooperative: bool,
    /// Whether it has an attribute that is more than a hint.
    pub has_effects: bool,
}

impl LaunchCall {
    fn new(
        function: u64,
        [grid, block]: [Dimensions; 2],
        shared: u64,
        stream: u64,
        pointers: u64,
    ) -> Self {
        let geometry = Geometry::new(grid, block, shared.try_into().unwrap_or(u32::MAX));
        Self {
            function,
            geometry,
            stream,
            pointers,
            extra: 0,
            is_cooperative: false,
            has_effects: false,
        }
    }

    /// `None` if the call launches nothing.
    pub fn of_call(name: &str, p: &mut Parameters, guest: &mut Guest) -> io::Result<Option<Self>> {
        let is_cooperative = name.contains("Cooperative");
        Ok(Some(match name {
            "cudaLaunchKernel" | "__cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => {
                let (function, sizes, [pointers, shared, stream]) =
                    (p.word(), [p.dim3(), p.dim3()], p.words());
                Self { is_cooperative, ..Self::new(function, sizes, shared, stream, pointers) }
            }
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                let (function, sizes, shared) = (p.word(), [p.three(), p.three()], p.int());
                let [stream, pointers, extra] = p.words();
                let extra = if is_cooperative { 0 } else { extra };
                Self {
                    is_cooperative,
                    extra,
                    ..Self::new(function, sizes, shared.into(), stream, pointers)
                }
            }
            "cudaLaunchKernelExC" | "cuLaunchKernelEx" => {
                let (is_driver, [config, function, pointers, extra]) =
                    (name == "cuLaunchKernelEx", p.words());
                let extra = if is_driver { extra } else { 0 };
                Self { pointers, extra, ..Self::of_config(function, config, is_driver, guest)? }
            }
            _ => return Ok(None),
        }))
    }

    /// From a `cudaLaunchConfig_t` or a `CUlaunchConfig`, and so without arguments.
    pub fn of_config(
        function: u64,
        address: u64,
        is_driver: bool,
        guest: &mut Guest,
    ) -> io::Result<Self> {
        let config = guest.read(address, 52)?;
        let shared = if is_driver { config.int(24).into() } else { config.word(24) };
        let plain =
            Self::new(function, [config.dim3(0), config.dim3(12)], shared, config.word(32), 0);
        let count = u64::from(config.int(48).min(MOST_ATTRIBUTES));
        Ok(plain.with_attributes(&guest.read(config.word(40), count * ATTRIBUTE_BYTES)?))
    }

    /// From a `cudaKernelNodeParams`.
    pub fn of_node(address: u64, guest: &mut Guest) -> io::Result<Self> {
        let node = guest.read(address, 56)?;
        let plain = Self::new(
            node.word(0),
            [node.dim3(8), node.dim3(20)],
            node.int(32).into(),
            0,
            node.word(40),
        );
        Ok(Self { extra: node.word(48), ..plain })
    }

    fn with_attributes(mut self, attributes: &Record) -> Self {
        for at in (0..attributes.0.len()).step_by(ATTRIBUTE_BYTES as usize) {
            match attributes.int(at) {
                COOPERATIVE => self.is_cooperative = attributes.int(at + 8) != 0,
                CLUSTER_DIMENSION => self.geometry.cluster = Some(attributes.dim3(at + 8)),
                other => self.has_effects |= ATTRIBUTES_WITH_EFFECTS.contains(&other),
            }
        }
        self
    }

    /// The bytes of each. `None` if the program gave too few.
    pub fn arguments(
        &self,
        signature: &Signature,
        guest: &mut Guest,
    ) -> io::Result<Option<Vec<Vec<u8>>>> {
        const END: u64 = 0;
        const BUFFER: u64 = 1;
        const SIZE: u64 = 2;
        let Signature { offsets, sizes } = signature;
        if sizes.is_empty() || self.pointers != 0 {
            let fits =
                sizes.iter().sum::<u64>().max(sizes.len() as u64) <= MOST_PARAMETER_BYTES as u64;
            return fits.then(|| guest.gather(self.pointers, sizes)).transpose();
        }
        let (mut buffer, mut size) = (0, 0);
        for entry in (self.extra..).step_by(16).take(2).filter(|_| self.extra != 0) {
            match guest.read(entry, 8)?.word(0) {
                END => break,
                BUFFER => buffer = guest.read(entry + 8, 8)?.word(0),
                SIZE => {
                    size =
                        guest.read(entry + 8, 8).and_then(|to| guest.read(to.word(0), 8))?.word(0)
                }
                _ => return Ok(None),
            }
        }
        let all = guest
            .read(buffer, if buffer == 0 { 0 } else { size.min(MOST_PARAMETER_BYTES as u64) })?
            .0;
        let part = |(&offset, &size): (&usize, &u64)| {
            Some(all.get(offset..offset + size as usize)?.to_vec())
        };
        Ok(offsets.iter().zip(sizes).map(part).collect())
    }
}

/// Where a kernel's parameters lie.
pub struct Signature {
    offsets: Vec<usize>,
    sizes: Vec<u64>,
}

impl Signature {
    /// Its offset and its size.
    pub fn parameter(&self, index: usize) -> Option<(u64, u64)> {
        Some((*self.offsets.get(index)? as u64, self.sizes[index]))
    }

    pub fn of(kernel: &Code) -> Self {
        let (offsets, sizes) =
            kernel.parameters.iter().map(|own| (own.offset as usize, u64::from(own.size))).unzip();
        Self { offsets, sizes }
    }
}
