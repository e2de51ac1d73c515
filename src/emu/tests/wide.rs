//! Accesses and integers of more than a word.

use bytemuck::pod_collect_to_vec;

use super::{BLACKWELL, Runner, own_fixture, words, zeros};
use crate::launch::Launch;

const TARGETS: [&str; 3] = ["sm_90", "sm_100", "sm_120"];

#[test]
fn atomics_take_vectors_and_128_bits() {
    let launch = Launch::new("atomics", 1, 8, vec![zeros(4 * 9), zeros(4 * 10)]);
    let after = |count: u32| [count, 2 * count, (0..count).sum(), 0].map(|n| n as f32);
    let sums = [8].into_iter().chain(0..8).map(after).map(|[x, y, z, _]| [x, y, z, 0.0 - x]);
    let left_by = |t: u128| (t + 1) << 96 | t;
    let cells = Vec::from_iter([left_by(7), 5 << 64 | 9, 0].into_iter().chain((0..7).map(left_by)));
    for arch in TARGETS {
        let buffers = Runner::default().run(&own_fixture("wide", arch), &launch);
        assert_eq!(
            pod_collect_to_vec::<_, [f32; 4]>(&buffers[0]),
            Vec::from_iter(sums.clone()),
            "{arch}"
        );
        assert_eq!(pod_collect_to_vec::<_, u128>(&buffers[1]), cells, "{arch}");
    }
}

fn mix(a: i64, b: i64) -> [i64; 8] {
    let joined = |high: i64, low: i64| (high as u128) << 64 | u128::from(low as u64);
    let (x, y) = (joined(a, b), joined(b, a));
    [
        a.min(b),
        (a as u64).max(b as u64) as i64,
        if a < b { a.wrapping_add(3) } else { -5 },
        a.wrapping_sub(b).wrapping_sub(7),
        (a as i32).saturating_add(b as i32).into(),
        (a as i32).saturating_sub(b as i32).into(),
        (x.wrapping_add(y) >> 64) as i64,
        (x.wrapping_sub(y) >> 64) as i64,
    ]
}

#[test]
fn long_integers_carry_and_compare_across_their_words() {
    let values =
        [0, -1, 0x7fff_ffff, 0x8000_0000, 0xffff_fffe, 1 << 32, -(1 << 62) + 5, (1 << 62) - 2];
    for (a, b) in [(values[4], values[5]), (values[7], values[6])] {
        let args = vec![values.as_slice().into(), zeros(16 * 65), a.into(), b.into()];
        let pairs = (0..64).map(|t| (values[t / 8], values[t % 8])).chain([(a, b)]);
        let (launch, expected) = (Launch::new("longs", 1, 64, args), pairs.map(|(a, b)| mix(a, b)));
        for arch in TARGETS {
            let buffers = Runner::default().run(&own_fixture("wide", arch), &launch);
            assert_eq!(
                pod_collect_to_vec::<_, [i64; 8]>(&buffers[1]),
                Vec::from_iter(expected.clone()),
                "{arch}"
            );
        }
    }
}

#[test]
fn accesses_of_256_bits_move_the_words_that_they_list() {
    let launch = Launch::new("sectors", 1, 1, vec![Vec::from_iter(0..24u32).as_slice().into()]);
    let expected = Vec::from_iter((0..8).chain(0..8).chain([1, 17, 4, 5, 20, 21, 7, 23]));
    for arch in BLACKWELL {
        assert_eq!(
            words(&Runner::default().run(&own_fixture("wide", arch), &launch)[0]),
            expected,
            "{arch}"
        );
    }
}
