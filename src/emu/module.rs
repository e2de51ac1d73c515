//! A cubin that has been loaded.

use rustc_hash::FxHashMap;
use self_cell::self_cell;

use super::error::EmulatorError;
use super::kernel::{Image, Kernel};
use super::memory::{Global, Reach};
use super::placement::Placement;
use super::waves::Experience;
use crate::cubin::Cubin;
use crate::device::{Address, Allocation, DeviceError};
use crate::isa::Target;

self_cell! {
    struct OwnedCubin {
        owner: Box<[u8]>,
        #[covariant]
        dependent: Cubin,
    }
}

pub struct LoadedModule {
    file: OwnedCubin,
    target: &'static Target,
    placement: Placement,
    /// Those that have been launched.
    kernels: FxHashMap<String, (Kernel, Experience)>,
}

impl LoadedModule {
    pub fn new(bytes: &[u8], variables: Reach, global: &mut Global) -> Result<Self, DeviceError> {
        let file = OwnedCubin::try_new(bytes.into(), |bytes| Cubin::parse(bytes))?;
        let cubin = file.borrow_dependent();
        let target = Target::of(cubin.arch()).or(Err(EmulatorError::Arch(cubin.arch())))?;
        let placement = Placement::of(cubin, variables, global)?;
        Ok(Self { file, target, placement, kernels: FxHashMap::default() })
    }

    pub fn unload(self, global: &mut Global) {
        let mut addresses: Vec<_> = self.placement.sections.into_values().collect();
        addresses.sort_unstable();
        addresses.into_iter().for_each(|address| drop(global.free(address)));
    }

    pub fn cubin(&self) -> &Cubin<'_> {
        self.file.borrow_dependent()
    }

    /// The address and the size of each.
    pub fn sections(&self) -> impl Iterator<Item = (u64, u64)> {
        let placed = self.placement.sections.iter();
        placed.map(|(&id, &address)| (address, self.cubin().section(id).size))
    }

    pub fn shared_sections(&self) -> Vec<(u64, u64)> {
        self.sections().filter(|&(address, _)| Reach::of(address) == Reach::Shared).collect()
    }

    pub fn variable(&self, name: &str) -> Option<Allocation> {
        let range =
            &self.placement.variables.iter().find(|variable| variable.name == name)?.addresses;
        Some(Allocation { address: Address(range.start), size: (range.end - range.start) as usize })
    }

    /// Also gives what its launches have shown, to be brought up to date.
    pub fn kernel(
        &mut self,
        name: &str,
        global: &mut Global,
    ) -> Result<(Image<'_>, &mut Experience), DeviceError> {
        let cubin = self.file.borrow_dependent();
        if !self.kernels.contains_key(name) {
            let code = crate::device::kernel_named(cubin, name)?;
            self.placement.add(cubin, code, global)?;
            let kernel = Kernel::new(cubin, code, self.target, &self.placement)?;
            self.kernels.insert(name.into(), (kernel, Experience::default()));
        }
        let (kernel, experience) = self.kernels.get_mut(name).expect("it was just put there");
        Ok((Image { cubin, placement: &self.placement, kernel }, experience))
    }
}
