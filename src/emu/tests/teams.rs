//! Blocks that run together.

use super::runner::on_several_threads;
use super::{Runner, own_fixture, words, zeros};
use crate::launch::Launch;

const ALL_TARGETS: [&str; 4] = ["sm_70", "sm_80", "sm_90", "sm_120"];
const COOPERATIVE: Runner = Runner { is_cooperative: true };
const BLOCK: usize = 48;
const THREADS: usize = 6 * BLOCK;

fn circulate(steps: i32, deserter: i32) -> Launch {
    let args = vec![zeros(2 * THREADS), steps.into(), deserter.into()];
    Launch::new("circulate", [3, 2, 1], BLOCK as u32, args)
}

#[test]
fn a_grid_barrier_lets_each_block_see_what_all_wrote() {
    let expected = (0..6).fold(vec![0u32; THREADS], |now, _| {
        let cell = |i: usize| {
            let (far, near) =
                (now[(i + THREADS / 2 + 1) % THREADS], now[(i + THREADS - 1) % THREADS]);
            far * 3 + near + (i / BLOCK + i) as u32
        };
        (0..THREADS).map(cell).collect()
    });
    on_several_threads(|| {
        for arch in ALL_TARGETS {
            let buffers = COOPERATIVE.run(&own_fixture("teams", arch), &circulate(6, -1));
            assert_eq!(words(&buffers[0])[..THREADS], expected, "{arch}");
        }
    });
}

#[test]
fn a_grid_barrier_stops_a_launch_that_cannot_pass_it() {
    let cubin = own_fixture("teams", "sm_80");
    assert!(COOPERATIVE.failure(&cubin, &circulate(1, 4)).contains("still running"));
    assert!(Runner::default().failure(&cubin, &circulate(1, -1)).contains("trapped"));
}

#[test]
fn a_tile_of_two_warps_has_scratch_memory_in_each_block() {
    let values = Vec::from_iter((0..256u32).map(|n| n * 7 % 101));
    let of_tile = |tile: &[u32]| [tile.iter().sum::<u32>() + 1_000_000 * tile[40]; 64];
    let expected = Vec::from_iter(values.chunks(64).flat_map(of_tile));
    let launch = Launch::new("tiles", 2, 128, vec![values.as_slice().into()]);
    for arch in ALL_TARGETS {
        let buffers = Runner::default().run(&own_fixture("teams", arch), &launch);
        assert_eq!(words(&buffers[0]), expected, "{arch}");
    }
}

fn neighbours(distance: u32, ring: u32) -> Launch {
    Launch::new("neighbours", [9, 4, 2], 64, vec![zeros(8 * 72), distance.into(), ring.into()])
}

#[test]
fn the_blocks_of_a_cluster_know_their_places_and_reach_each_others_shared_memory() {
    let digits = |[x, y, z]: [u32; 3]| 100 * x + 10 * y + z;
    let of_block = |distance: u32, n: u32| {
        let [x, y, z] = [n % 9, n / 9 % 4, n / 36];
        let name = |rank: u32| 100 * digits([x / 3 * 3 + rank % 3, y / 2 * 2 + rank / 3, z]);
        let (rank, total) = (y % 2 * 3 + x % 3, (0..6).map(|rank| 64 * name(rank) + 63 * 32).sum());
        [
            name((rank + distance) % 6) + 63,
            if rank == 5 { total } else { 0 },
            10 * rank + 6,
            digits([x % 3, y % 2, 0]),
            321,
            digits([x / 3, y / 2, z]),
            322,
            if distance == 0 { 11 } else { 1 },
        ]
    };
    on_several_threads(|| {
        for (arch, distance) in [("sm_90", 0), ("sm_90", 2), ("sm_120", 5)] {
            let buffers =
                Runner::default().run(&own_fixture("teams", arch), &neighbours(distance, 6));
            let expected = Vec::from_iter((0..72).flat_map(|n| of_block(distance, n)));
            assert_eq!(words(&buffers[0]), expected, "{arch}");
        }
    });
    let message = Runner::default().failure(&own_fixture("teams", "sm_90"), &neighbours(1, 7));
    assert!(
        message.contains("of block 2,1,0") && message.contains("block 6 of its cluster"),
        "{message}"
    );
}
