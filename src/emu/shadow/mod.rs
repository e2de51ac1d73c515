//! Carries a shadow of higher precision beside each floating-point value of a run.
//!
//! `code` studies a section once, `follow` is the observer that does to the shadows what the run does
//! to its values, and `global` holds them between launches. `docs/truth.md` gives the rules.

mod code;
mod file;
mod findings;
mod follow;
mod global;
mod judge;
mod number;
mod pages;
mod quick;
mod rows;
mod slabs;
mod tag;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::FxHashMap;

pub use code::{Label, Outline};
pub use findings::{Both, Case, Findings, Flaw, Operation, Place};
pub use follow::Follower;
pub use tag::{Kind, PlaceId};

use super::kernel::Image;
use super::memory::Global;
use crate::cubin::{Code, Cubin};
use crate::device::Module;
use code::Plan;
use follow::{Common, Lessons, SpareWarps};
use global::GlobalShadows;
use pages::{PAGE_BYTES, Page};

/// One shadowed run at a time, which may have many contexts.
pub struct Shadowing {
    outline: fn(&Cubin, &Code) -> Outline,
    keeps_buffers: bool,
    record: Mutex<Record>,
    /// While any is leased, the sheets that one run frees stay for the next, which saves their page faults.
    _sheet: slabs::Lease,
}

#[derive(Default)]
pub struct Record {
    pub findings: Findings,
    places: Vec<Place>,
    numbers: FxHashMap<(Place, bool), PlaceId>,
    /// In the order in which they were freed, if they are kept.
    pub buffers: Vec<ShadowBuffer>,
}

impl Record {
    pub fn place(&self, PlaceId(number): PlaceId) -> &Place {
        self.places.get(usize::from(number)).unwrap_or(&Place::Elsewhere)
    }
}

impl Shadowing {
    pub fn new(outline: fn(&Cubin, &Code) -> Outline, keeps_buffers: bool) -> Arc<Self> {
        Arc::new(Self {
            outline,
            keeps_buffers,
            record: Mutex::default(),
            _sheet: Default::default(),
        })
    }

    /// It can then serve another run.
    pub fn finish(&self) -> Record {
        std::mem::take(&mut self.record())
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().expect("no thread panics")
    }

    /// The library's inner steps have a number of their own, so that they do not stand in for the call.
    fn place(&self, place: Place, is_inner: bool) -> PlaceId {
        let Record { places, numbers, .. } = &mut *self.record();
        *numbers.entry((place, is_inner)).or_insert_with_key(|(place, _)| {
            let number = PlaceId(places.len() as u16);
            places.extend((places.len() < PlaceId::COUNT - 1).then(|| place.clone()));
            number
        })
    }
}

/// The shadows of an allocation.
pub struct ShadowBuffer(Vec<Option<Page>>);

impl ShadowBuffer {
    /// The true value of each number of that kind that `bytes`, its content, holds.
    pub fn values(self, kind: Kind, bytes: &[u8]) -> Vec<f64> {
        let size = kind.bytes();
        let mut values = Vec::with_capacity(bytes.len() / size);
        for (page, bytes) in self.0.into_iter().zip(bytes.chunks(PAGE_BYTES as usize)) {
            let page = page.unwrap_or_default();
            values.extend(bytes.chunks_exact(size).enumerate().map(|(n, own)| {
                let bits = own.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
                page.sample(kind, n * size, bits).truth.high
            }));
        }
        values
    }
}

/// What is known of the code that a kernel can reach. Both are by code section.
struct Study {
    plans: Vec<OnceLock<Box<Plan>>>,
    learnt: FxHashMap<usize, Lessons>,
}

/// The shadows of one context.
pub struct Shadows {
    shadowing: Arc<Shadowing>,
    global: GlobalShadows,
    /// By module, and the code section of the kernel.
    studies: FxHashMap<(Module, usize), Study>,
    /// By place, a bit for each mark that has its case.
    known: Vec<u32>,
    spare: SpareWarps,
    launches: u64,
}

impl Shadows {
    pub fn new(shadowing: Arc<Shadowing>) -> Self {
        let (global, studies, known, spare, launches) = Default::default();
        Self { shadowing, global, studies, known, spare, launches }
    }

    /// `run` is given `chip` and the observer for one launch. `memory` finds global memory in `chip`.
    pub fn launch<C, T>(
        &mut self,
        (module, image): (Module, Image),
        chip: &mut C,
        memory: fn(&C) -> &Global,
        run: impl FnOnce(&mut C, &mut Follower) -> T,
    ) -> T {
        self.global.catch_up(memory(chip));
        self.launches += 1;
        let study = self.studies.entry((module, image.kernel.code)).or_insert_with(|| Study {
            plans: image.cubin.code().iter().map(|_| OnceLock::new()).collect(),
            learnt: FxHashMap::default(),
        });
        let (shadowing, plans, spare, serial) =
            (&*self.shadowing, &study.plans[..], &self.spare, self.launches);
        let common = Common { image, shadowing, plans, spare, serial };
        let lasting = (
            std::mem::take(&mut self.global),
            std::mem::take(&mut study.learnt),
            std::mem::take(&mut self.known),
        );
        let mut follower = Follower::new(&common, lasting);
        let result = run(chip, &mut follower);
        let mut findings;
        ((self.global, study.learnt, self.known), findings) = follower.finish();
        findings.add(self.global.judge(memory(chip)));
        self.shadowing.record().findings.add(findings);
        result
    }

    /// The host has written these bytes.
    pub fn forget(&mut self, bytes: Range<u64>) {
        self.global.forget(bytes);
    }

    /// The host has had these bytes copied.
    pub fn copy(&mut self, to: u64, from: Range<u64>, global: &Global) {
        self.global.copy(to, from, global);
    }

    pub fn free(&mut self, start: u64, size: usize) {
        let buffer = ShadowBuffer(self.global.take(start, size as u64));
        if self.shadowing.keeps_buffers {
            self.shadowing.record().buffers.push(buffer);
        }
    }

    /// `sections` are the address and the size of each of its parts.
    pub fn unload(&mut self, module: Module, sections: impl Iterator<Item = (u64, u64)>) {
        self.studies.retain(|&(own, _), _| own != module);
        sections.for_each(|(start, size)| drop(self.global.take(start, size)));
    }
}
