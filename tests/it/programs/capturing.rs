//! `capture`, and the replay of what it saves.

use unfuse::launch::{Emulator, Launch};

use super::*;

/// Checks a capture of `app.c`'s `gather` in `out` against the host's arithmetic.
pub(super) fn assert_gather_replays(shop: &Workshop) {
    let launch = Launch::read(shop.path("out/launch.toml")).unwrap();
    let outcome = launch.run(&Emulator::default(), &shop.read("out/kernel.cubin")).unwrap();
    let input = |i: usize| (i + 1) as f32 / 7.0;
    for row in 0..2 {
        let wanted = (row..32).step_by(2).map(|i| input(i).mul_add(input(32 + i), input(16 + i)));
        let wanted = Vec::from_iter(wanted.flat_map(f32::to_le_bytes));
        assert!(outcome.buffers.iter().any(|buffer| buffer.bytes == wanted), "row {row}");
    }
    let replay = "unfuse compare out/kernel.cubin --launch out/launch.toml --device cpu --json";
    assert_eq!(shop.report(replay, 0)["verdict"], "different");
}

#[test]
fn pointers_in_a_struct_a_buffer_and_a_variable_are_followed() {
    let shop = with_app();
    shop.sh("unfuse capture --device cpu -o out -- ./app $C/launches/pointers.cubin gather");
    assert_gather_replays(&shop);
}

#[test]
fn the_nth_launch_is_saved_with_plain_buffers_of_their_types() {
    let shop = with_app();
    for (nth, status) in [(2, 4), (3, 0)] {
        let capture = format!(
            "unfuse capture --device cpu --json -o out --kernel k --nth {nth} -- ./app k launches=3 file"
        );
        assert_eq!(shop.report(&capture, 0)["launch"], nth);
        let replay = "unfuse compare out/kernel.cubin --launch out/launch.toml --device cpu --json";
        let found = shop.report(replay, status);
        assert_eq!([&found["buffers"][0]["type"], &found["buffers"][1]["type"]], ["f32"; 2]);
    }
    assert!(!shop.path("result.txt").exists());
    shop.fails(
        "unfuse capture --device cpu -o none --nth 4 -- ./app k launches=3",
        2,
        "it launched: k (3)",
    );
    assert!(!shop.path("none").exists());
}
