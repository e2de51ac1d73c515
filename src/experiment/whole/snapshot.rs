//! A launch's inputs as they lie in a device's memory, and the launch that replays them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::attempt::Remarks;
use super::guess::Floats;
use crate::cubin::Cubin;
use crate::device::{self, Address, Allocation, Geometry};
use crate::experiment::error::{CompareError, Result};
use crate::experiment::evidence;
use crate::host::{DeviceMemory, GpuCode, Launching};
use crate::launch::{
    Argument, Buffer, Element, Holder, Launch, LaunchError, NamedBuffer, Pointer, Symbol,
    TypeMismatch, check_total,
};
use crate::pipeline::list;
use crate::select::{Selection, demangle};

const POINTER: usize = size_of::<Address>();

struct Block {
    allocation: Allocation,
    bytes: Vec<u8>,
    element: Element,
}

pub struct Snapshot {
    pub code: GpuCode,
    kernel: String,
    geometry: Geometry,
    floats: Floats,
    arguments: Vec<Vec<u8>>,
    variables: Vec<(String, Block)>,
    blocks: Vec<Block>,
    /// Their targets are among the blocks.
    pointers: Vec<Pointer>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    (0..).step_by(POINTER).zip(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)))
}

impl Snapshot {
    pub fn take(launch: &Launching, memory: &mut dyn DeviceMemory) -> Result<Self> {
        let (code, kernel) = (launch.code.clone(), launch.kernel.to_owned());
        let Some(arguments) = launch.arguments.map(<[_]>::to_vec) else {
            return Err(CompareError::Uncapturable { kernel });
        };
        let mut own = evidence::everything(&Selection::default());
        own.kernels.push(kernel.clone());
        let floats = Floats::of(&list(&code.bytes, &own)?);
        let (geometry, (variables, blocks, pointers)) = (launch.geometry, Default::default());
        let mut snapshot =
            Self { code, kernel, geometry, floats, arguments, variables, blocks, pointers };
        let cubin = Cubin::parse(&launch.code.bytes)?;
        // The compiler's own start so. What the loader fills in, it fills in again.
        let variables = cubin
            .variables()
            .filter(|own| !own.symbol.name.starts_with(['$', '.']) && !own.is_relocated());
        for name in variables.map(|variable| variable.symbol.name) {
            if let Some(allocation) = memory.variable(name)? {
                snapshot.variables.push((name.into(), snapshot.read(allocation, memory)?));
            }
        }
        snapshot.follow_pointers(memory).map(|()| snapshot)
    }

    fn read(&self, allocation: Allocation, memory: &mut dyn DeviceMemory) -> Result<Block> {
        let size = allocation.size;
        let mut bytes =
            bytemuck::try_zeroed_vec(size).or(Err(LaunchError::OutOfMemory { bytes: size }))?;
        memory.read(allocation.address, &mut bytes)?;
        Ok(Block { allocation, element: self.floats.guess(&bytes), bytes })
    }

    fn content(&mut self, holder: Holder) -> &mut Vec<u8> {
        match holder {
            Holder::Argument(n) => &mut self.arguments[n],
            Holder::Symbol(n) => &mut self.variables[n].1.bytes,
            Holder::Allocation(n) => &mut self.blocks[n].bytes,
        }
    }

    fn follow_pointers(&mut self, memory: &mut dyn DeviceMemory) -> Result<()> {
        let mut holders = Vec::from_iter((0..self.arguments.len()).map(Holder::Argument));
        holders.extend((0..self.variables.len()).map(Holder::Symbol));
        let variables = Vec::from_iter(self.variables.iter().map(|(_, own)| own.allocation));
        let (mut known, mut next, mut total) = (FxHashMap::default(), 0, 0);
        while let Some(&holder) = holders.get(next) {
            next += 1;
            for (at, address, allocation) in addresses(self.content(holder), &variables, memory)? {
                let target = *known.entry(allocation.address).or_insert(self.blocks.len());
                if target == self.blocks.len() {
                    total += allocation.size;
                    check_total([total].into_iter())?;
                    self.blocks.push(self.read(allocation, memory)?);
                    holders.push(Holder::Allocation(target));
                }
                let offset = (address - allocation.address.0) as usize;
                self.pointers.push(Pointer::new(holder, at, target, offset));
                // The same launch then gives the same files on any device.
                self.content(holder)[at..][..POINTER].fill(0);
            }
        }
        Ok(())
    }

    /// A buffer that held zeros shows its type only now.
    pub fn see_results(&mut self, memory: &mut dyn DeviceMemory) -> Result<()> {
        for n in 0..self.blocks.len() {
            if self.blocks[n].bytes.iter().all(|&byte| byte == 0) {
                self.blocks[n].element = self.read(self.blocks[n].allocation, memory)?.element;
            }
        }
        Ok(())
    }

    pub fn into_launch(self, remarks: &mut Remarks) -> Result<Launch> {
        let Self { code, kernel, geometry, arguments, variables, blocks, mut pointers, .. } = self;
        let holds_pointers: FxHashSet<_> = pointers.iter().map(|own| own.holder).collect();
        let buffer = |holder, Block { bytes, element, .. }| {
            let is_table = holds_pointers.contains(&holder) && bytes.len().is_multiple_of(POINTER);
            Buffer::new(if is_table { Element::U64 } else { element }, bytes)
        };
        let values = arguments.into_iter().map(|bytes| Argument::Value(bytes.into())).collect();
        let mut launch = Launch::new(kernel, geometry.grid, geometry.block, values);
        launch.shared = geometry.shared;
        for (n, (name, block)) in variables.into_iter().enumerate() {
            if blocks.iter().any(|own| own.allocation == block.allocation) {
                let name = demangle(&name);
                remarks.add(format!("what points to `{name}` points to a copy of it in a replay"));
            }
            let content = Argument::Buffer(buffer(Holder::Symbol(n), block)?);
            launch.symbols.push(Symbol::new(name, content));
        }

        // A block that only one parameter points to, at its start, is that parameter's buffer.
        let mut sources = vec![Vec::new(); blocks.len()];
        pointers.iter().for_each(|own| sources[own.target].push(*own));
        let mut homes = Vec::new();
        for (n, block) in blocks.into_iter().enumerate() {
            let buffer = buffer(Holder::Allocation(n), block)?;
            homes.push(match sources[n][..] {
                [Pointer { holder: own @ Holder::Argument(position), offset: 0, .. }]
                    if matches!(&launch.args[position], Argument::Value(own) if own.len() == POINTER) =>
                {
                    launch.args[position] = Argument::Buffer(buffer);
                    own
                }
                _ => {
                    let position = launch.allocations.len();
                    launch.allocations.push(NamedBuffer::new(format!("memory{position}"), buffer));
                    Holder::Allocation(position)
                }
            });
        }
        pointers.retain_mut(|pointer| {
            if let Holder::Allocation(n) = pointer.holder {
                pointer.holder = homes[n];
            }
            let Holder::Allocation(target) = homes[pointer.target] else { return false };
            pointer.target = target;
            true
        });
        launch.pointers = pointers;

        let cubin = Cubin::parse(&code.bytes)?;
        let kernel = device::kernel_named(&cubin, &launch.kernel).map_err(LaunchError::from)?;
        if geometry.cluster.is_some() && geometry.cluster != device::cluster_of(kernel) {
            remarks.add("a launch file has no size of a cluster, so a replay has none".to_owned());
        }
        // What the kernel declares or does outweighs a guess. Mere bytes suit any kernel.
        let mut retyped = FxHashSet::default();
        while let Err(LaunchError::WrongType { position, mismatch }) =
            launch.check(&cubin, kernel, cubin.arch())
            && let (TypeMismatch::Buffer { wanted, .. }, Argument::Buffer(buffer)) =
                (mismatch, &mut launch.args[position])
        {
            let fits =
                retyped.insert(position) && buffer.bytes().len().is_multiple_of(wanted.size());
            *buffer = Buffer::new(if fits { wanted } else { Element::U8 }, buffer.bytes().into())?;
        }
        Ok(launch)
    }
}

/// The words that point into an allocation or a variable, each with its offset and that target.
fn addresses(
    bytes: &[u8],
    variables: &[Allocation],
    memory: &mut dyn DeviceMemory,
) -> Result<Vec<(usize, u64, Allocation)>> {
    /// In the high word.
    const NEAR: u64 = 8;
    let mut found = Vec::new();
    for (at, word) in words(bytes).filter(|&(_, word)| word >> 32 != 0) {
        let holds = |own: &&Allocation| word.wrapping_sub(own.address.0) < own.size as u64;
        let target = match variables.iter().find(holds) {
            None => memory.allocation_at(Address(word))?,
            variable => variable.copied(),
        };
        found.extend(target.map(|target| (at, word, target)));
    }
    // Among integers, a pair looks like an address by chance, and many more nearly do.
    let highs = found
        .iter()
        .flat_map(|(_, word, _)| (word >> 32).saturating_sub(NEAR)..=(word >> 32) + NEAR);
    let highs: FxHashSet<_> = highs.collect();
    let near = words(bytes).filter(|(_, word)| highs.contains(&(word >> 32))).count();
    Ok(if near > 2 * found.len() + 2 { Vec::new() } else { found })
}
