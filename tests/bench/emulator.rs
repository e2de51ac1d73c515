//! The emulator on the `sgemm` fixture, beside the same loop compiled for this machine.

use unfuse::launch::{Argument, Buffer, Element, Emulator, Launch};

use crate::measure::{best_of, heading, on_one_thread, row};
use crate::{cycles, files};

const SIZE: usize = 512;
/// The kernel's shape: a block of threads computes a tile, taking `DEPTH` terms in each pass.
const TILE: usize = 128;
const THREADS: usize = 256;
const DEPTH: usize = 8;

pub fn beside_native_code() {
    // Small integers, so that fused and unfused sums are both exact and must agree.
    let mut rng = fastrand::Rng::with_seed(1);
    let [a, b] =
        [(); 2].map(|()| (0..SIZE * SIZE).map(|_| f32::from(rng.i8(-8..8))).collect::<Vec<_>>());
    let expected = bytes(&product(&a, &b));
    let native = best_of(5, || product(&a, &b));

    let size = || Argument::Value((SIZE as i32).to_le_bytes().to_vec().into());
    let factor = |value: f32| Argument::Value(bytes(&[value]).into());
    let matrix =
        |values: &[f32]| Argument::Buffer(Buffer::new(Element::F32, bytes(values)).unwrap());
    let zeros = vec![0.0; SIZE * SIZE];
    let args = vec![
        size(),
        size(),
        size(),
        factor(1.0),
        matrix(&a),
        matrix(&b),
        factor(0.0),
        matrix(&zeros),
    ];
    let tiles = SIZE / TILE;
    let launch = Launch::new("sgemm", [tiles as u32, tiles as u32, 1], THREADS as u32, args);

    println!(
        "a product of {SIZE} × {SIZE} matrices; natively {:.1} ms on one thread\n",
        1e3 * native
    );
    heading(&[
        "code",
        "ms on one thread",
        "times native",
        "million thread-instructions a second",
        "on all threads",
    ]);
    let fused = files::fixture("sm_70/sgemm.cubin");
    let split = unfuse::split(&fused, &Default::default()).unwrap().bytes;
    for (name, cubin) in [("fused", fused), ("split", split)] {
        let emulate = || {
            assert!(launch.run(&Emulator::default(), &cubin).unwrap().buffers[2].bytes == expected)
        };
        let (one, all) = (on_one_thread(|| best_of(3, emulate)), best_of(3, emulate));
        // Only the main loop is counted, so the rates err on the low side.
        let pass = cycles::busiest_loop(cycles::code_sections(&cubin)[0]).len();
        let millions = (tiles * tiles * THREADS * (SIZE / DEPTH) * pass) as f64 / 1e6;
        let [ms, one_rate, all_rate] =
            [1e3 * one, millions / one, millions / all].map(|n| format!("{n:.0}"));
        row(&[&name, &ms, &format!("{:.1}", one / native), &one_rate, &all_rate]);
    }
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// `a` is stored transposed, as the kernel has it.
fn product(a: &[f32], b: &[f32]) -> Vec<f32> {
    let mut c = vec![0.0; SIZE * SIZE];
    for (i, c_row) in c.chunks_exact_mut(SIZE).enumerate() {
        for (a_row, b_row) in a.chunks_exact(SIZE).zip(b.chunks_exact(SIZE)) {
            c_row.iter_mut().zip(b_row).for_each(|(sum, b)| *sum += a_row[i] * b);
        }
    }
    c
}
