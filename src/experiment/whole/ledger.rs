//! What each launch of the first run wrote, and how another run's launches compare with that.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::codes::KernelId;
use super::guess::Floats;
use super::partings::{Measure, Parting, Partings};
use super::spool::Spool;
use crate::device::Address;
use crate::experiment::effect::Excess;
use crate::experiment::error::Result;
use crate::experiment::noise::Noise;
use crate::experiment::scale::Scale;
use crate::experiment::slip::{Dull, Slip, Tally, larger, sift};
use crate::experiment::{Change, Options};
use crate::host::{BufferName, DeviceMemory, Launching, Seen, Writer};
use crate::launch::{Kind, Number};

/// The bytes of content that are kept. Checksums show every difference, and content only its size.
const KEPT: u64 = 512 << 20;
const KEPT_FOR_A_TOLERANCE: u64 = 16 << 30;

#[derive(Serialize, Deserialize)]
struct Page {
    kernel: KernelId,
    entries: Vec<Entry>,
    /// A digest of its shape and its arguments, if the entries hold all that it did.
    replayable: Option<u64>,
}

fn digest_of(launch: &Launching) -> u64 {
    let mut hasher = Xxh3Default::new();
    (launch.geometry, launch.arguments).hash(&mut hasher);
    hasher.finish()
}

#[derive(Serialize, Deserialize)]
struct Entry {
    name: BufferName,
    address: Address,
    /// Where the written part starts in its allocation, and its size.
    span: (u64, usize),
    digest: u64,
    kept_at: Option<u64>,
}

/// The most that a kernel's launches have written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Yield {
    Zeros,
    /// And perhaps zeros.
    NonFinite,
    Values,
}

impl Yield {
    fn of(bytes: &[u8]) -> Self {
        // A double's NaN starts as a float's does.
        const EXPONENT: u32 = 0x7f80_0000;
        let (words, rest) = bytes.as_chunks();
        let mut most = Self::Zeros;
        for word in words.iter().map(|word| u32::from_le_bytes(*word)) {
            match word {
                0 | u32::MAX => {}
                _ if word & EXPONENT == EXPONENT => most = Self::NonFinite,
                _ => return Self::Values,
            }
        }
        if rest.is_empty() { most } else { Self::Values }
    }
}

/// Gives each part that a launch wrote, one after the other in `bytes`.
fn each_written(
    seen: &Seen,
    memory: &mut dyn DeviceMemory,
    bytes: &mut Vec<u8>,
    mut visit: impl FnMut(Entry, &[u8]) -> io::Result<()>,
) -> Result<()> {
    let mut visit = |name, address, offset, bytes: &[u8]| {
        let (span, digest) = ((offset, bytes.len()), xxh3_64(bytes));
        visit(Entry { name, address, span, digest, kept_at: None }, bytes)
    };
    for (name, range) in &seen.written {
        let start = Address(range.start);
        let base = memory.allocation_at(start)?.map_or(0, |own| own.address.0);
        bytes.resize((range.end - range.start) as usize, 0);
        memory.read(start, bytes)?;
        visit(*name, start, range.start - base, bytes)?;
    }
    if !seen.printed.is_empty() {
        visit(BufferName::Printed, Address(0), 0, seen.printed)?;
    }
    Ok(())
}

pub struct Ledger {
    pages: Spool<Page>,
    contents: BufWriter<File>,
    /// For content: all there is, and what is taken.
    room: u64,
    taken: u64,
    bytes: Vec<u8>,
    pub launches: u64,
    pub yields: FxHashMap<KernelId, Yield>,
}

impl Ledger {
    pub fn new(options: &Options) -> io::Result<Self> {
        let room = if options.has_tolerance() { KEPT_FOR_A_TOLERANCE } else { KEPT };
        let (pages, contents) = (Spool::new()?, BufWriter::new(tempfile::tempfile()?));
        let (bytes, yields) = Default::default();
        Ok(Self { pages, contents, room, taken: 0, bytes, launches: 0, yields })
    }

    pub fn record(
        &mut self,
        kernel: KernelId,
        launch: &Launching,
        seen: &Seen,
        memory: &mut dyn DeviceMemory,
    ) -> Result<()> {
        self.launches += 1;
        // As room runs out, fewer launches are kept. An odd step meets both of two that alternate.
        let step = (self.room / (self.room - self.taken).max(1)) | 1;
        let (is_kept, mut entries) = (self.launches.is_multiple_of(step), Vec::new());
        each_written(seen, memory, &mut self.bytes, |mut entry, bytes| {
            let most = self.yields.entry(kernel).or_insert(Yield::Zeros);
            if *most != Yield::Values {
                *most = Yield::of(bytes).max(*most);
            }
            if is_kept && bytes.len() as u64 <= self.room - self.taken {
                self.contents.write_all(bytes)?;
                entry.kept_at = Some(self.taken);
                self.taken += bytes.len() as u64;
            }
            entries.push(entry);
            Ok(())
        })?;
        let only_writes =
            seen.trace.is_some_and(|own| !own.has_other_effects) && seen.printed.is_empty();
        let is_whole = only_writes && entries.iter().all(|entry| entry.kept_at.is_some());
        let replayable = is_whole.then(|| digest_of(launch));
        Ok(self.pages.push(&Page { kernel, entries, replayable })?)
    }

    pub fn close(&mut self) -> io::Result<()> {
        self.bytes = Vec::new();
        self.pages.flush().and(self.contents.flush())
    }

    /// Without a `gauge`, it only finds out whether anything differs.
    pub fn audit<'a>(&'a self, gauge: Option<Gauge<'a>>) -> io::Result<Audit<'a>> {
        let (pages, contents) = (Box::new(self.pages.items()), self.contents.get_ref());
        let (bytes, before, replays, held) = Default::default();
        Ok(Audit {
            pages,
            contents,
            gauge,
            launch: 0,
            bytes,
            before,
            replays,
            held,
            partings: Partings::new()?,
        })
    }
}

/// How the size of a difference is measured.
#[derive(Clone, Copy)]
pub struct Gauge<'a> {
    pub options: &'a Options,
    pub floats: &'a Floats,
}

impl Gauge<'_> {
    fn measure(self, fused: &[u8], other: &[u8]) -> Measure {
        let element = self.floats.guess(fused);
        let scale = Scale::upper_quartile(element, fused, other);
        let (quiet, shares) = (Noise::default(), Shares { scale, elements: 0, most: 0.0 });
        let mut excess = Excess::new(self.options, &quiet, scale, shares);
        sift(element, fused, other, &mut excess);
        let Shares { elements, most, .. } = excess.rest;
        Measure {
            element: Some(element),
            elements: elements as u64,
            error: most,
            exceeded: excess.total(),
        }
    }
}

/// The elements that differ, and the most that one does by [`share_of_value`].
struct Shares {
    scale: Scale,
    elements: usize,
    most: f64,
}

impl Tally for Shares {
    #[inline(always)]
    fn dullness(&self) -> impl Fn(Slip) -> bool {
        let Self { scale: Scale(typical), most, .. } = *self;
        move |slip| slip.distance / larger(typical, slip.size) <= most
    }

    fn count(&mut self, dull: Dull) {
        self.elements += dull.from_starts[0];
    }

    fn add(&mut self, _: usize, a: Number, b: Number) {
        self.elements += 1;
        self.most = larger(self.most, share_of_value(a, b, self.scale));
    }
}

/// From 0 to 1, for [`Measure::error`].
fn share_of_value(a: Number, b: Number, Scale(typical): Scale) -> f64 {
    let (distance, size) = (a.distance_to(b), typical.max(a.to_f64().abs()).max(b.to_f64().abs()));
    match a.element.kind() {
        Kind::Float if distance == 0.0 || Change::between(a, b) == Change::NanPayload => 0.0,
        // `min` turns a NaN into the bound.
        Kind::Float => (distance / size).min(1.0),
        _ => 1.0,
    }
}

pub struct Audit<'a> {
    /// Whether runs are known to repeat themselves, so that launches may be replayed.
    pub replays: bool,
    pages: Box<dyn Iterator<Item = io::Result<Page>> + Send + 'a>,
    /// Taken from those, for a launch that could not be replayed.
    held: Option<Page>,
    contents: &'a File,
    gauge: Option<Gauge<'a>>,
    launch: u64,
    bytes: Vec<u8>,
    before: Vec<u8>,
    partings: Partings,
}

impl Audit<'_> {
    /// Whether more launches can tell anything new.
    pub fn is_open(&self) -> bool {
        self.gauge.is_some() || self.partings.is_empty()
    }

    fn next_page(&mut self) -> io::Result<Option<Page>> {
        self.held.take().map(Ok).or_else(|| self.pages.next()).transpose()
    }

    /// Writes what the first run's launch did, if all has gone as in that run so far, and says
    /// whether it has.
    pub fn replay(&mut self, kernel: KernelId, launch: &Launching, write: Writer) -> Result<bool> {
        let is_same =
            |page: &mut Page| page.kernel == kernel && page.replayable == Some(digest_of(launch));
        self.held = self.next_page()?;
        let Some(page) = self.held.take_if(|page| self.partings.is_empty() && is_same(page)) else {
            return Ok(false);
        };
        self.launch += 1;
        for Entry { address, span: (_, size), kept_at, .. } in page.entries {
            self.bytes.resize(size, 0);
            self.contents.read_exact_at(&mut self.bytes, kept_at.expect("it is replayable"))?;
            write(address, &self.bytes)?;
        }
        Ok(true)
    }

    pub fn check(
        &mut self,
        kernel: KernelId,
        seen: &Seen,
        memory: &mut dyn DeviceMemory,
    ) -> Result<()> {
        self.launch += 1;
        let launch = self.launch;
        let parting = |buffer, digest, measure| Parting { launch, kernel, buffer, digest, measure };
        let page = self.next_page()?.filter(|page| page.kernel == kernel);
        let Some(Page { mut entries, .. }) = page else {
            return Ok(self.partings.push(parting(None, 0, Some(Measure::of_a_decision())))?);
        };
        each_written(seen, memory, &mut self.bytes, |entry, bytes| {
            let twin = entries.iter().position(|own| own.name == entry.name);
            let measure = match twin.map(|twin| entries.remove(twin)) {
                Some(twin) if (twin.span, twin.digest) == (entry.span, entry.digest) => {
                    return Ok(());
                }
                // Its numbers are judged where they stand in the output.
                _ if entry.name == BufferName::Printed => Some(Measure::default()),
                Some(twin) if twin.span == entry.span => match twin.kept_at.zip(self.gauge) {
                    Some((at, gauge)) => {
                        self.before.resize(bytes.len(), 0);
                        self.contents.read_exact_at(&mut self.before, at)?;
                        Some(gauge.measure(&self.before, bytes))
                    }
                    None => None,
                },
                _ => Some(Measure::of_a_decision()),
            };
            self.partings.push(parting(Some(entry.name), entry.digest, measure))
        })?;
        let mut unwritten = entries.into_iter().map(|entry| Some(entry.name));
        Ok(unwritten.try_for_each(|name| {
            self.partings.push(parting(name, 0, Some(Measure::of_a_decision())))
        })?)
    }

    pub fn close(mut self) -> io::Result<Partings> {
        if let Some(Page { kernel, .. }) = self.next_page()? {
            let (launch, measure) = (self.launch + 1, Some(Measure::of_a_decision()));
            self.partings.push(Parting { launch, kernel, buffer: None, digest: 0, measure })?;
        }
        self.partings.flush().map(|()| self.partings)
    }
}
