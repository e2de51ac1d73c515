//! Where a run's launches part from the first run's, and which of that is only noise.

use std::io;

use serde::{Deserialize, Serialize};

use super::codes::KernelId;
use super::report::Growth;
use super::spool::Spool;
use crate::experiment::{Change, Effect, UNBOUNDED};
use crate::host::BufferName;
use crate::launch::Element;

/// Two runs seldom show the worst that a third can do.
const MARGIN: f64 = 8.0;
/// Noise beyond this share of a buffer's values is not that of rounding.
const WILD: f64 = 1e-3;
/// The most points of the curve of growth.
const POINTS: u64 = 200;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Parting {
    /// From 1.
    pub launch: u64,
    pub kernel: KernelId,
    /// `None` where the two runs launch different kernels, or only one launches any.
    pub buffer: Option<BufferName>,
    pub digest: u64,
    /// `None` where only checksums were compared.
    pub measure: Option<Measure>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Measure {
    pub element: Option<Element>,
    /// Those with other bits.
    pub elements: u64,
    /// The largest difference, from 0 to 1, as a share of the value or of a typical one if larger.
    pub error: f64,
    /// What is beyond the tolerance.
    pub exceeded: Option<Effect>,
}

impl Measure {
    /// For other launches, or other places written.
    pub fn of_a_decision() -> Self {
        let exceeded = Some(Effect::of_element(Change::Integer, UNBOUNDED, 0.0, 1.0));
        Self { element: None, elements: 0, error: 1.0, exceeded }
    }
}

impl Parting {
    /// Unless it is known to be slight.
    fn is_wild(&self) -> bool {
        self.measure.is_none_or(|own| own.error > WILD || own.element.is_none())
    }

    fn error(&self) -> f64 {
        self.measure.map_or(1.0, |own| own.error)
    }
}

/// In the order of their launches.
pub struct Partings {
    spool: Spool<Parting>,
    count: u64,
    pub has_wild: bool,
}

/// The partings that noise does not explain.
#[derive(Default)]
pub struct Summary {
    pub first: Option<Parting>,
    pub exceeded: Option<Effect>,
    /// Whether the size of some is not known.
    pub has_unmeasured: bool,
    pub growth: Vec<Growth>,
}

impl Partings {
    pub fn new() -> io::Result<Self> {
        Ok(Self { spool: Spool::new()?, count: 0, has_wild: false })
    }

    pub fn push(&mut self, parting: Parting) -> io::Result<()> {
        self.count += 1;
        self.has_wild |= parting.is_wild() && parting.buffer != Some(BufferName::Printed);
        self.spool.push(&parting)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.spool.flush()
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn first(&self) -> io::Result<Option<Parting>> {
        self.spool.items().next().transpose()
    }

    /// Finds the parting of the same launch and buffer, for partings that come in order.
    fn twins(&self) -> impl FnMut(&Parting) -> io::Result<Option<Parting>> {
        let (mut rest, mut held) = (self.spool.items(), Vec::<Parting>::new());
        move |wanted| {
            held.retain(|own| own.launch >= wanted.launch);
            while held.last().is_none_or(|own| own.launch == wanted.launch)
                && let Some(next) = rest.next().transpose()?
            {
                held.extend((next.launch >= wanted.launch).then_some(next));
            }
            let is_twin = |own: &&Parting| {
                own.launch == wanted.launch
                    && own.buffer.is_none_or(|own| Some(own) == wanted.buffer)
            };
            Ok(held.iter().find(is_twin).copied())
        }
    }

    /// `noise` is from another fused run, and `again` from another run of the same variant.
    pub fn beyond(
        &self,
        noise: Option<&Self>,
        again: Option<&Self>,
        launches: u64,
    ) -> io::Result<Summary> {
        let (mut noise, mut again) = (noise.map(Self::twins), again.map(Self::twins));
        let (mut summary, stride) = (Summary::default(), launches.div_ceil(POINTS).max(1));
        for parting in self.spool.items() {
            let parting = parting?;
            let noise = noise.as_mut().map(|twin| twin(&parting)).transpose()?.flatten();
            let stands_out = |own: &Parting| {
                noise.is_none_or(|noise| !noise.is_wild() && own.error() > MARGIN * noise.error())
            };
            // With atomics, a real difference is about as large each time, if not the same.
            let repeats = |twin: Parting| {
                twin.digest == parting.digest
                    || noise.is_some() && stands_out(&twin)
                    || (twin.error() - parting.error()).abs() * MARGIN < parting.error()
                        && parting.error() < 1.0
                        && parting.error() > WILD
            };
            let again = again.as_mut().map(|twin| twin(&parting)).transpose()?;
            if stands_out(&parting) && again.is_none_or(|twin| twin.is_some_and(repeats)) {
                summary.add(parting, stride);
            }
        }
        Ok(summary)
    }
}

impl Summary {
    fn add(&mut self, parting @ Parting { launch, measure, .. }: Parting, stride: u64) {
        self.first.get_or_insert(parting);
        self.has_unmeasured |= measure.is_none();
        let Some(Measure { element, elements, error, exceeded }) = measure else { return };
        self.exceeded = self.exceeded.into_iter().chain(exceeded).reduce(Effect::and);
        let point = Growth { launch, elements, error };
        // The first point stays as it is.
        match self.growth.iter_mut().skip(1).next_back() {
            _ if element.is_none() => {}
            Some(last) if (last.launch - 1) / stride == (launch - 1) / stride => {
                *last = if error > last.error { point } else { *last };
            }
            _ => self.growth.push(point),
        }
    }
}
