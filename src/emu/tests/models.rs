//! The benchmark and layout kernels of `cubins/src`, against the same algorithms in Rust.

use std::path::Path;
use std::process::Command;

use super::{ARCHS, BLACKWELL, Runner, zeros};
use crate::files::{self, fixture_path};
use crate::launch::{Argument, Launch};

const THREADS: usize = 64;

pub struct Example {
    pub file: &'static str,
    pub launch: Launch,
    /// Which of the buffers is the result, and how it starts.
    output: usize,
    expected: Vec<f32>,
    /// Not zero where the compiler may choose what to fuse.
    tolerance: f32,
}

fn fma(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

fn numbers(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| 1.2 * random.f32() - 0.5).collect()
}

/// What most layout kernels share: thread `i` reads `a`, `b` and `c`, starts from `x = a * b + c`,
/// and ends with `out[i] = x * b + a`.
#[derive(Clone, Copy)]
struct Thread<'a> {
    i: usize,
    a: f32,
    b: f32,
    c: f32,
    x: f32,
    sel: i32,
    input: &'a [f32],
}

fn layout(
    file: &'static str,
    kernel: &str,
    more: &[Argument],
    model: impl Fn(&[Thread], Thread) -> f32,
) -> Example {
    let input = numbers(3 * THREADS + 300, 1);
    let thread = |i: usize| {
        let [a, b, c] = input.as_chunks().0[i];
        Thread { i, a, b, c, x: fma(a, b, c), sel: selector(i), input: &input }
    };
    let threads: Vec<_> = (0..THREADS).map(thread).collect();
    let expected = threads.iter().map(|&t| fma(model(&threads, t), t.b, t.a)).collect();
    let args = [&[zeros(3 * THREADS), input.as_slice().into()], more].concat();
    Example {
        file,
        launch: Launch::new(kernel, 1, THREADS as u32, args),
        output: 0,
        expected,
        tolerance: 0.0,
    }
}

fn selector(i: usize) -> i32 {
    (i as i32 * 7 + 3) % 9
}

fn operation(number: i32, x: f32, y: f32) -> f32 {
    [fma(x, y, 1.0), fma(x, x, y), fma(fma(y, y, x), x, y), fma(x, 3.0, y)][number as usize]
}

fn pick(x: f32, a: f32, k: i32) -> f32 {
    [fma(x, a, a), fma(x, x, a), fma(fma(a, a, x), a, fma(a, a, x)), fma(x, x, x)][k as usize & 3]
}

fn descend(x: f32, y: f32, depth: i32) -> f32 {
    if depth <= 0 {
        return fma(x, y, 1.0);
    }
    let left = descend(fma(x, y, y), y, depth - 1);
    fma(left, descend(fma(left, x, y), x, depth - 2), x)
}

fn indirect(_: &[Thread], Thread { a, b, c, x, sel, .. }: Thread) -> f32 {
    let x = operation(1 + (sel >> 1 & 1), fma(operation(sel & 1, x, b), a, c), c);
    operation(if sel & 4 != 0 { 2 } else { 3 }, fma(x, c, b), a)
}

/// Steps in which each thread `t` takes `fma(partner's x, t.b, t.x)`.
fn shuffled(
    warp: &[Thread],
    x: Vec<f32>,
    steps: &[usize],
    partner: fn(usize, usize) -> usize,
) -> Vec<f32> {
    steps.iter().fold(x, |x, &n| {
        (0..32).map(|lane| fma(x[partner(lane, n)], warp[lane].b, x[lane])).collect()
    })
}

fn layouts() -> Vec<Example> {
    let sel: Vec<i32> = (0..THREADS).map(selector).collect();
    let sel = [Argument::from(sel.as_slice())];
    let wide: Vec<f64> = numbers(2 * THREADS, 2).into_iter().map(f64::from).collect();
    let mut examples = vec![
        layout("branch_index", "branch_index", &[sel[0].clone(), 2.into()], |_, t| {
            pick(fma(pick(t.x, t.b, 2), t.a, t.c), t.c, t.sel)
        }),
        layout("collective", "collective", &sel, |all, t| {
            let (warp, steps) = (&all[t.i & !31..][..32], [16, 8, 4, 2, 1]);
            let steps = if all[t.i / 32].sel & 1 != 0 { &steps[..] } else { &[] };
            shuffled(warp, warp.iter().map(|t| t.x).collect(), steps, |lane, n| {
                if lane + n < 32 { lane + n } else { lane }
            })[t.i % 32]
        }),
        layout("divide", "divide", &[], |_, Thread { a, b, c, x, .. }| {
            let x = fma(1.0 / fma(fma(x / b, x / b, a).sqrt(), c, b), a, c) / a;
            (f64::from(fma(x, b, b)) / f64::from(c)) as f32
        }),
        layout("indirect", "indirect", &sel, indirect),
        layout("indirect_shared", "indirect_first", &sel, indirect),
        layout("indirect_shared", "indirect_second", &sel, |_, t| operation(t.sel & 1, t.x, t.b)),
        layout("long_loop", "long_loop", &[2.into()], |_, t| {
            (0..600).fold(t.x, |x, k| fma(x, t.a, [t.c, t.b][k % 2]))
        }),
        layout("noinline", "noinline_call", &[], |_, Thread { a, b, c, x, .. }| {
            let inner = |x, y| fma(fma(x, y, 1.0), x, y);
            let x = fma(inner(fma(x, x, b), b), x, b);
            if x > a { inner(fma(x, c, a), c) } else { x }
        }),
        layout("rdc_constant", "rdc_constant", &[], |_, t| fma(fma(t.x, 1.25, t.a), t.b, 0.1)),
        layout("recursion", "recursion", &sel, |_, t| descend(t.x, t.b, t.sel & 3)),
        layout("virtual", "virtual_call", &sel, |_, Thread { b, x, sel, .. }| {
            [fma(x, b, 1.0), fma(x, x, b), fma(fma(x, x, b), x, b)][sel as usize % 3]
        }),
        layout("warp_sync", "warp_sync", &sel, |all, t| {
            let mirror = THREADS - 1 - t.i;
            let warp = &all[mirror & !31..][..32];
            let leader = warp.iter().find(|t| t.sel & 1 != 0).unwrap();
            let x = warp
                .iter()
                .map(|t| if t.sel & 1 != 0 { fma(leader.x, t.a, t.c) } else { t.x })
                .collect();
            shuffled(warp, x, &[3, 2, 1][3 - (warp[0].sel as usize & 3)..], |lane, n| lane ^ n)
                [mirror % 32]
        }),
        layout("atomics", "atomics", &[zeros(2), zeros(THREADS)], |_, t| {
            fma(fma(t.x, t.a, t.c), 0.0, t.b)
        }),
    ];

    let mut switch =
        layout("switch_table", "switch_table", &sel, |_, Thread { i, a, b, c, x, sel, input }| {
            match sel {
                0 => fma(x, a, b),
                1 => fma(fma(x, x, c), b, a),
                2 => fma(input[i], x, 2.0),
                3 => fma(x, 3.0, input[i + 1]),
                4 => fma(fma(x, b, b), c, input[i + 2]),
                6 => fma(x, x, x),
                7 => fma(input[i + 3], input[i + 4], x),
                _ => x,
            }
        });
    let input = numbers(3 * THREADS + 300, 1);
    let triple = |(i, &last): (usize, &f32)| {
        let [a, b, c] = input.as_chunks().0[i];
        let x = fma(a, b, c);
        let [second, third] = match selector(i) {
            0 => [fma(x, a, b), 0.0],
            1 => [0.0, a],
            5 => [fma(x, c, 5.0), 0.0],
            6 => [0.0, fma(x, a, 6.0)],
            _ => [0.0; 2],
        };
        [last, second, third]
    };
    switch.expected = switch.expected.iter().enumerate().flat_map(triple).collect();

    let start = |i: usize, count: usize| -> Vec<f32> {
        (0..count).map(|k| fma(input[i + k], input[i], 1.0)).collect()
    };
    let with = |file, words, last: Argument, expected| {
        let args = vec![zeros(words), input.as_slice().into(), last];
        Example {
            file,
            launch: Launch::new(file, 1, THREADS as u32, args),
            output: 0,
            expected,
            tolerance: 0.0,
        }
    };
    let crowded = |file, count: usize| {
        let thread = |i| {
            let mut v = start(i, count);
            (0..count).for_each(|k| v[k] = fma(v[(k + 1) % count], v[(k + 7) % count], v[k]));
            v.iter().map(|&each| fma(each, 0.75, v[0])).collect::<Vec<_>>()
        };
        with(file, THREADS * count, 1.into(), (0..THREADS).flat_map(thread).collect())
    };
    let once = (0..THREADS).map(|i| {
        let v = start(i, 14);
        (0..14).fold((wide[2 * i] / (wide[2 * i + 1] + f64::from(v[0]))) as f32, |x, k| {
            fma(x, v[k], v[13 - k])
        })
    });
    examples.push(with("divide_once", THREADS, wide.as_slice().into(), once.collect()));
    examples.extend([switch, crowded("launch_bounds", 72), crowded("pressure", 264)]);
    examples
}

fn benchmarks() -> Vec<Example> {
    let example = |file, blocks: u32, args, output, expected| Example {
        file,
        launch: Launch::new(file, blocks, 256, args),
        output,
        expected,
        tolerance: 1e-4,
    };
    let (x, y) = (numbers(2048, 3), numbers(2048, 4));
    let [xs, ys] = [&x, &y].map(|values| Argument::from(values.as_slice()));

    let polynomial = |&v: &f32| (0..=16).map(|d| v.powi(d) / (d + 1) as f32).sum();
    let horner = example(
        "horner",
        3,
        vec![2048.into(), xs.clone(), zeros(2048)],
        1,
        x.iter().map(polynomial).collect(),
    );

    let bodies = &x.as_chunks::<4>().0[..256];
    let pull = |own: &[f32; 4], axis: usize| {
        let toward = |other: &[f32; 4]| {
            let square: f32 = (0..3).map(|axis| (other[axis] - own[axis]).powi(2)).sum();
            (other[axis] - own[axis]) * other[3] / (square + 0.5).powf(1.5)
        };
        bodies.iter().map(toward).sum()
    };
    let pulls =
        bodies.iter().flat_map(|own| [pull(own, 0), pull(own, 1), pull(own, 2), 0.0]).collect();
    let nbody =
        example("nbody", 1, vec![256.into(), 0.5f32.into(), xs.clone(), zeros(1024)], 1, pulls);

    let old = numbers(128 * 128, 5);
    let cell = |at: usize| {
        1.5 * (0..16).map(|k| x[k * 128 + at / 128] * y[k * 128 + at % 128]).sum::<f32>()
            + 0.3 * old[at]
    };
    let args = vec![
        128.into(),
        128.into(),
        16.into(),
        1.5f32.into(),
        xs.clone(),
        ys,
        0.3f32.into(),
        old.as_slice().into(),
    ];
    let sgemm = example("sgemm", 1, args, 2, (0..old.len()).map(cell).collect());

    let weights =
        Argument::Value(y[..9].iter().flat_map(|w| w.to_le_bytes()).collect::<Vec<_>>().into());
    let point = |at: usize| {
        (0..9).map(|tap| y[tap] * x[(at / 100 + tap / 3) * 102 + at % 100 + tap % 3]).sum()
    };
    let stencil = example(
        "stencil",
        1,
        vec![100.into(), 8.into(), weights, xs, zeros(800)],
        1,
        (0..800).map(point).collect(),
    );
    vec![horner, nbody, sgemm, stencil]
}

pub fn examples() -> Vec<Example> {
    layouts().into_iter().chain(benchmarks()).collect()
}

fn check(Example { file, launch, output, expected, tolerance }: &Example, path: &Path) {
    let buffers = Runner::default().run(&files::read(path), launch);
    let results: Vec<f32> = bytemuck::pod_collect_to_vec(&buffers[*output]);
    for (at, (ours, model)) in results.into_iter().zip(expected).enumerate() {
        let close = ours == *model || (ours - model).abs() <= tolerance * model.abs().max(1.0);
        assert!(
            close || ours.is_nan() && model.is_nan(),
            "{path:?}: {file}[{at}] is {ours}, not {model}"
        );
    }
}

#[test]
fn shipped_kernels_match_their_models() {
    for example in examples() {
        let has_more_targets = ["divide", "switch_table"].contains(&example.file);
        for arch in ARCHS.iter().chain(BLACKWELL.iter().filter(|_| has_more_targets)) {
            check(&example, &fixture_path(&format!("{arch}/{}.cubin", example.file)));
        }
    }
}

#[test]
#[ignore = "needs nvcc"]
fn slow_the_shipped_kernels_match_their_models_on_blackwell() {
    let folder = tempfile::tempdir().unwrap();
    let mut build = Command::new(fixture_path("build"));
    assert!(build.arg(folder.path()).args(BLACKWELL).status().unwrap().success());
    for (example, arch) in examples().iter().flat_map(|own| BLACKWELL.map(|arch| (own, arch))) {
        check(example, &folder.path().join(format!("{arch}/{}.cubin", example.file)));
    }
}
