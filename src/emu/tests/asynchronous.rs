//! Asynchronous copies and mbarriers.

use super::{Runner, own_fixture, words, zeros};
use crate::launch::{Argument, Launch};

const TARGETS: [&str; 3] = ["sm_80", "sm_90", "sm_120"];

fn last_buffer(file: &str, arch: &str, launch: &Launch) -> Vec<u32> {
    words(&Runner::default().run(&own_fixture(file, arch), launch).pop().unwrap())
}

#[test]
fn copies_arrive_with_their_zeros() {
    let (input, table) = (Vec::from_iter(1..=256u32), [1000, 2000, 3000, 4000]);
    let expected = Vec::from_iter((0..64).flat_map(|t: usize| {
        let from = &input[4 * (63 - t)..];
        [from[0] + table[t % 4], from[1], from[2], if t.is_multiple_of(2) { from[3] } else { 0 }]
    }));
    let by_value = Argument::Value(table.map(u32::to_le_bytes).concat().into());
    let launch = Launch::new("staged", 1, 64, vec![input.as_slice().into(), zeros(256), by_value]);
    for arch in TARGETS {
        assert_eq!(last_buffer("asynchronous", arch, &launch), expected, "{arch}");
    }
}

#[test]
fn mbarriers_pace_a_producer_and_its_consumers_through_several_phases() {
    let input = Vec::from_iter(1..=256u32);
    let sum = |t: usize| {
        (0..if t == 63 { 2 } else { 4 }).fold(0, |sum, round| sum * 7 + input[64 * round + 63 - t])
    };
    let launch = Launch::new("conveyor", 1, 64, vec![input.as_slice().into(), zeros(64)]);
    for arch in TARGETS {
        assert_eq!(
            last_buffer("mbarriers", arch, &launch),
            Vec::from_iter((0..64).map(sum)),
            "{arch}"
        );
    }
}

#[test]
fn each_arrival_finds_the_count_that_those_before_it_left() {
    for arch in TARGETS {
        let mut counts =
            last_buffer("mbarriers", arch, &Launch::new("pending", 1, 40, vec![zeros(40)]));
        counts.sort_unstable();
        assert_eq!(counts, Vec::from_iter((22..=100).step_by(2)), "{arch}");
    }
}

#[test]
fn bulk_copies_stores_and_reductions_reach_another_block_and_its_mbarrier() {
    let input = Vec::from_iter(100..136u32);
    let [first, second] = [0, 1].map(|block: u32| {
        let sum = (0..32).map(|t| t + block).sum();
        [&input[16 - 16 * block as usize..][..16], &[block, 78, sum, 0], &input[32..]].concat()
    });
    let both = first.iter().zip(&second).map(|(a, b)| a + b).collect();
    let expected = [first, second, both].concat();
    let launch = Launch::new("exchange", 2, 32, vec![input.as_slice().into(), zeros(72)]);
    for arch in &TARGETS[1..] {
        assert_eq!(last_buffer("mbarriers", arch, &launch), expected, "{arch}");
    }
}

/// The index of an element of the tensor that `tiles.cu` describes, if it has that one.
fn in_tensor([x, y, z]: [i32; 3]) -> Option<usize> {
    (x < 20 && (0..12).contains(&y) && z < 3).then(|| (288 * z + 24 * y + x) as usize)
}

#[test]
fn a_box_of_a_tensor_is_clipped_strided_and_swizzled() {
    let tensor = Vec::from_iter(1..=864u32);
    for (top, step, is_swizzled) in [(-2, 1, false), (7, 1, true), (1, 3, false)] {
        let (mut shown, mut other) = (vec![0; 256], vec![0; 864]);
        let rows = (0..2).flat_map(|z| (0..8).step_by(step as usize).map(move |y| (y, z)));
        for (row, (y, z)) in rows.enumerate() {
            for x in 0..16 {
                let value = in_tensor([8 + x, top + y, 1 + z]).map_or(0, |at| tensor[at]);
                // In the programming guide's 64-byte pattern, a piece moves by the number of its 128-byte line.
                let piece = (x as usize / 4) ^ if is_swizzled { row / 2 % 4 } else { 0 };
                shown[16 * row + 4 * piece + x as usize % 4] = value;
                in_tensor([12 + x, 6 + y, z]).into_iter().for_each(|at| other[at] = 2 * value);
            }
        }
        let buffers = [zeros(64), tensor.as_slice().into(), zeros(864), zeros(256)];
        let args =
            buffers.into_iter().chain([top, step, is_swizzled.into()].map(i32::into)).collect();
        let launch = Launch::new("boxes", 1, 1, args);
        for arch in &TARGETS[1..] {
            let found = Runner::default().run(&own_fixture("tiles", arch), &launch);
            assert_eq!([words(&found[2]), words(&found[3])], [&*other, &*shown], "{arch} {top}");
        }
    }
}

#[test]
fn blocks_that_try_to_take_over_work_do_each_piece_once() {
    let launch = Launch::new("stealing", 5, 1, vec![zeros(5)]);
    assert_eq!(last_buffer("tiles", "sm_120", &launch), [1, 2, 3, 4, 5]);
}
