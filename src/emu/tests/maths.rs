//! The maths library against libm.

use super::{own_fixture, read, run, zeros};
use crate::files::fixture;
use crate::launch::{Argument, Launch, Output};

const COUNT: usize = 256;

const LIBRARY: [fn(f64) -> f64; 9] = [
    libm::sin,
    libm::cos,
    libm::exp,
    libm::log,
    |x| libm::pow(x, 2.7),
    libm::tanh,
    libm::atan,
    libm::erf,
    libm::cbrt,
];

fn inputs() -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(3);
    (0..COUNT).map(|_| 0.01 + 3.0 * random.f32()).collect()
}

fn results(kernel: &str, inputs: Argument, words: usize) -> Output {
    let launch = Launch::new(
        kernel,
        1,
        COUNT as u32,
        vec![inputs, zeros(words * COUNT), (COUNT as i32).into()],
    );
    run(&own_fixture("maths", "sm_80"), &launch).buffers.remove(1)
}

#[test]
fn the_library_keeps_its_documented_accuracy() {
    let floats = inputs();
    let doubles: Vec<f64> = floats.iter().map(|&x| x.into()).collect();
    let in_float =
        read(&results("in_float", floats.as_slice().into(), LIBRARY.len()), f32::from_le_bytes);
    let in_double = read(
        &results("in_double", doubles.as_slice().into(), 2 * LIBRARY.len()),
        f64::from_le_bytes,
    );
    for (at, (float, double)) in in_float.into_iter().zip(in_double).enumerate() {
        let (number, x) = (at / COUNT, floats[at % COUNT]);
        let function = LIBRARY[number];
        let (as_float, as_double) = match number {
            1 => (function((x * 1e6).into()), function(f64::from(x) * 1e6)),
            4 => (libm::pow(x.into(), 2.7f32.into()), function(x.into())),
            _ => (function(x.into()), function(x.into())),
        };
        assert!(
            float.to_bits().abs_diff((as_float as f32).to_bits()) <= 4,
            "function {number} of {x}"
        );
        assert!(
            double.to_bits().abs_diff(as_double.to_bits()) <= 3,
            "function {number} of {x} in double"
        );
    }
}

#[test]
fn intrinsics_are_close() {
    let functions: [fn(f32) -> f32; 6] =
        [f32::sin, f32::cos, f32::exp, f32::log2, |x| 1.0 / x.sqrt(), |x| 3.0 / x];
    let inputs = inputs();
    let output = results("approximate", inputs.as_slice().into(), functions.len());
    for (at, result) in read(&output, f32::from_le_bytes).into_iter().enumerate() {
        let expected = functions[at / COUNT](inputs[at % COUNT]);
        assert!(
            (result - expected).abs() <= 1e-6 * expected.abs().max(1.0),
            "{at}: {result} for {expected}"
        );
    }
}

/// The hardest divisors have a fraction of nearly all ones.
#[test]
fn division_and_roots_round_correctly() {
    const COUNT: usize = 4096;
    let mut random = fastrand::Rng::with_seed(4);
    let mut number = || match random.u8(..4) {
        0 => f32::from_bits(random.u32(..) | 0x7f_fff0),
        1 => f32::from_bits(random.u32(..)),
        _ => 100.0 * random.f32(),
    };
    let input: Vec<f32> = (0..2 * COUNT).map(|_| number()).collect();
    let cubin = fixture("sm_70/sqrt_negative.cubin");
    for (gains, offsets) in input[..COUNT].chunks(1024).zip(input[COUNT..].chunks(1024)) {
        let args = vec![[gains, offsets].concat().as_slice().into(), zeros(2048), 1024.into()];
        let output = run(&cubin, &Launch::new("k", 1, 1024, args)).buffers.remove(1);
        let results = read(&output, f32::from_le_bytes);
        for (t, (gain, offset)) in gains.iter().zip(offsets).enumerate() {
            let pad = -offset / gain;
            for (ours, host) in
                [(results[t], pad), (results[1024 + t], pad.mul_add(*gain, *offset).sqrt())]
            {
                assert!(
                    ours.to_bits() == host.to_bits() || ours.is_nan() && host.is_nan(),
                    "{offset:e} / {gain:e}"
                );
            }
        }
    }
}
