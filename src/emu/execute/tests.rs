//! Loads and stores of whole warps, against a byte array and a loop over the lanes.

use super::access::{load, store};
use crate::emu::lanes::{ALL, HALF, Mask, Row, each, row};
use crate::emu::memory::{
    Contested, Global, Memory, Merger, OwnMemory, Reach, RegionId, Speculation, View,
};
use crate::emu::op::{AddressMode, Load, Space, Store, Width};
use crate::emu::registers::{Condition, Registers, RowId};
use crate::emu::vectors::{FORCED, Kind, widest};

/// A few pages, and no whole number of them.
const BYTES: usize = 3504;

fn some_lanes(random: &mut fastrand::Rng) -> Mask {
    let run = ALL >> random.u32(..32) << random.u32(..32);
    [ALL, ALL, run, random.u32(1..), 1 << random.u32(..32), 0x7ffe_7ffe][random.usize(..6)]
}

/// Mostly in a pattern, or nearly so, and often at an end of the array or past it.
fn some_indices(random: &mut fastrand::Rng, count: i64) -> Row<i64> {
    let mut start =
        || [random.i64(-3..3), count - random.i64(12..36), random.i64(0..count)][random.usize(..3)];
    let starts = [start(), start()];
    let (step, has_halves) = ([0, 1, 1, 1, 2, -1][random.usize(..6)], random.u8(..3) == 0);
    let mut indices = row(|lane| match has_halves {
        true => starts[lane / HALF] + step * (lane % HALF) as i64,
        false => starts[0] + step * lane as i64,
    });
    indices[random.usize(..32)] += i64::from(random.u8(..6) == 0);
    indices
}

/// Says whether all its lanes were in bounds.
fn one_access(
    random: &mut fastrand::Rng,
    memory: &mut Memory,
    (space, base): (Space, u64),
    model: &mut [u8],
) -> bool {
    let width = Width { bytes: 1 << random.u8(..5), signed: random.bool() };
    let (size, lanes) = (usize::from(width.bytes), some_lanes(random));
    let indices = some_indices(random, (BYTES / size) as i64);
    let place = |lane: usize| indices[lane] as usize * size..(indices[lane] as usize + 1) * size;
    let is_within = each(lanes).all(|lane| (0..(BYTES / size) as i64).contains(&indices[lane]));

    let (mut r, rows) = (Box::new(Registers::new()), [0, 1, 2, 3].map(RowId::general));
    let address = AddressMode {
        base: [4, 5].map(RowId::general),
        offset: 64,
        ..AddressMode::at(RowId::ZERO)
    };
    r.clear(&[]);
    r.write_wide(address.base, ALL, row(|_| random.u64(..)));
    r.write_wide(
        address.base,
        lanes,
        indices.map(|index| base.wrapping_add_signed(index * size as i64 - 64)),
    );
    rows.into_iter().for_each(|id| r.write(id, ALL, row(|_| random.u32(..))));
    let element =
        |r: &Registers, lane: usize| rows.map(|id| r.row(id)[lane].to_le_bytes()).concat();
    let (before, own) = (Vec::from_iter((0..32).map(|lane| element(&r, lane))), &mut *r);

    if is_within && random.bool() {
        let op = &Store { from: rows, address, space, width };
        widest!(|v| store(v, own, memory, lanes, op)).unwrap();
        each(lanes).for_each(|lane| model[place(lane)].copy_from_slice(&before[lane][..size]));
        return true;
    }
    let op = &Load { to: rows, address, space, width, wanted: Condition::TRUE, volatile: false };
    assert_eq!(
        widest!(|v| load(v, own, memory, lanes, op)).is_ok(),
        is_within,
        "{lanes:#x} {indices:?}"
    );
    for (lane, mut expected) in before.into_iter().enumerate() {
        if is_within && lanes >> lane & 1 == 1 {
            let is_negative = width.signed && model[place(lane)][size - 1] > 127;
            expected[..4].fill(if is_negative { 0xff } else { 0 });
            expected[..size].copy_from_slice(&model[place(lane)]);
        }
        assert_eq!(element(&r, lane), expected, "lane {lane} of {lanes:#x}, {width:?} {indices:?}");
    }
    is_within
}

#[test]
fn every_pattern_moves_the_bytes_that_its_lanes_name() {
    let (mut random, mut within) = (fastrand::Rng::with_seed(6), 0);
    for (kind, round) in Kind::available().flat_map(|kind| (0..40).map(move |round| (kind, round)))
    {
        FORCED.set(Some(kind));
        let (mut global, mut model) = (Global::default(), vec![0; BYTES]);
        let start = global.allocate("x", BYTES, Reach::Device).unwrap();
        let array =
            [(Space::Shared, 0), (Space::Global, start), (Space::Generic, start)][round % 5 % 3];
        if array.0 != Space::Shared {
            random.fill(&mut model);
            global.write(start, &model).unwrap();
        }
        let contested = Contested::from_iter((round % 2 == 0).then_some(RegionId::of(start).0));
        let view = match round % 5 < 2 {
            true => View::Sole(&mut global),
            false => {
                View::Speculative(Speculation::new(&global, &contested, true, Default::default()))
            }
        };
        let mut memory =
            Memory::new(view, OwnMemory { shared_start: 0, shared_end: BYTES, stack: 0 }, 1);
        within +=
            (0..60).filter(|_| one_access(&mut random, &mut memory, array, &mut model)).count();
        if let View::Speculative(Speculation { footprint, .. }) = memory.global {
            let mut merger = Merger::default();
            assert!(merger.add(&footprint).is_ok());
            merger.apply(&mut global);
        }
        assert!(array.0 == Space::Shared || global.tail(start).unwrap() == model);
    }
    assert!(within > 1000, "{within}");
}
