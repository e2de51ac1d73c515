//! Kernels that kernels launch.
//!
//! A child may start at any time until its parent counts as complete. Here it starts once the
//! parent's own threads have ended, and runs with all its descendants before the next child.

use rustc_hash::FxHashMap;

use super::kernel::Image;
use super::memory::{Global, Reach};
use super::placement::{Callee, callee};
use super::stop::{Cause, Gap};
use crate::device::Geometry;

const TAIL_STREAM: u64 = 3;
const MOST_PENDING: usize = 1 << 20;

pub struct Child {
    /// The index of its code section.
    pub code: usize,
    pub geometry: Geometry,
    pub arguments: Vec<Vec<u8>>,
    /// Whether it waits for its parent's other children.
    is_tail: bool,
}

#[derive(Default)]
pub struct Children {
    /// The code and the geometry, by the address of the buffer for the parameters.
    prepared: FxHashMap<u64, (usize, Geometry)>,
    pub launched: Vec<Child>,
}

impl Children {
    /// Gives the buffer that the thread is to fill with the parameters.
    pub fn prepare(
        &mut self,
        image: Image,
        global: &mut Global,
        function: u64,
        geometry: Geometry,
    ) -> Result<u64, Cause> {
        let kernel = match callee(image.cubin, function) {
            Callee::At { code, instruction: 0 } if image.cubin.code()[code].is_kernel => {
                &image.cubin.code()[code]
            }
            Callee::Undefined(name) => return Err(super::stop::Undefined(name.into()).into()),
            _ => return Err(Cause::NoLaunch(function)),
        };
        let ends = kernel.parameters.iter().map(|own| own.offset as usize + own.size as usize);
        let size = ends.fold(0, usize::max);
        let buffer = global.allocate("the parameters of a child kernel", size, Reach::Device);
        let buffer = buffer.filter(|_| self.launched.len() < MOST_PENDING);
        let buffer = buffer.ok_or(Gap::Named("so many launches that wait to run"))?;
        self.prepared.insert(buffer, (kernel.id.index(), geometry));
        Ok(buffer)
    }

    /// Says whether a GPU would take the launch.
    pub fn launch(
        &mut self,
        Image { cubin, .. }: Image,
        global: &mut Global,
        buffer: u64,
        stream: u64,
    ) -> Result<bool, Cause> {
        let prepared =
            self.prepared.remove(&buffer).and_then(|own| Some((own, global.free(buffer)?)));
        let ((code, geometry), bytes) = prepared.ok_or(Cause::NoLaunch(buffer))?;
        let kernel = &cubin.code()[code];
        let fits = geometry.check(cubin, kernel, cubin.arch()).is_ok();
        if fits {
            let parameters = kernel.parameters.iter();
            let arguments =
                parameters.map(|own| bytes[own.offset as usize..][..own.size as usize].into());
            let (arguments, is_tail) = (arguments.collect(), stream == TAIL_STREAM);
            self.launched.push(Child { code, geometry, arguments, is_tail });
        }
        Ok(fits)
    }
}

/// The children that have yet to run, the next one last.
#[derive(Default)]
pub struct Pending(Vec<Child>);

impl Pending {
    /// The kernel to run after the one that has launched these.
    pub fn next_after(&mut self, mut launched: Vec<Child>) -> Option<Child> {
        launched.sort_by_key(|child| child.is_tail);
        self.0.extend(launched.into_iter().rev());
        self.0.pop()
    }
}
