//! `compare --truth` for one kernel, on the fixtures of `cubins/truth`.

use unfuse::compare::{self, LossCause, Nearer, Options, Truth};
use unfuse::launch::{Argument, Compiling, Element, Emulator, Launch};

use super::*;

fn numbers(count: usize, low: f64, high: f64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| low + (high - low) * rng.f64()).collect()
}

/// A kernel of `(in, out, n)`, which one warp runs.
struct Trial {
    /// As the kernel got them.
    inputs: Vec<f64>,
    fused: Vec<u8>,
    truth: Truth,
}

fn launch(
    kernel: &str,
    element: Element,
    inputs: &[f64],
    [outputs, n]: [usize; 2],
) -> (Launch, Vec<f64>) {
    let rounded = inputs.iter().map(|&own| match element {
        Element::F16 => {
            (half::f16::from_f64(own).to_le_bytes().to_vec(), half::f16::from_f64(own).to_f64())
        }
        Element::F32 => ((own as f32).to_le_bytes().to_vec(), f64::from(own as f32)),
        _ => (own.to_le_bytes().to_vec(), own),
    });
    let (bytes, inputs): (Vec<_>, Vec<_>) = rounded.unzip();
    let buffer = |bytes| Argument::Buffer(Buffer::new(element, bytes).unwrap());
    let n = Argument::Value((n as i32).to_le_bytes().to_vec().into());
    let args = vec![buffer(bytes.concat()), buffer(vec![0; outputs * element.size()]), n];
    (Launch::new(kernel, 1, 32, args), inputs)
}

fn trial(cubin: &str, (launch, inputs): (Launch, Vec<f64>)) -> Trial {
    let (cubin, mut options) = (fixture(&format!("truth/{cubin}.cubin")), Options::default());
    (options.truth, options.true_values) = (true, true);
    let [interpreted, compiled] = [Compiling::Never, Compiling::Always].map(|when| {
        let emulator = Emulator::default().with_compiling(when);
        let mut found = compare::compare(&cubin, &launch, &[&emulator], &options, |_| {}).unwrap();
        let fused = found.fused.buffers.remove(1).bytes.into();
        Trial { inputs: inputs.clone(), fused, truth: found.truth.unwrap() }
    });
    assert_eq!(format!("{:?}", interpreted.truth), format!("{:?}", compiled.truth));
    compiled
}

fn textbook(kernel: &str, inputs: &[f64], sizes: [usize; 2]) -> [Trial; 2] {
    let element = if kernel == "determinant" { Element::F64 } else { Element::F32 };
    ["sm_70", "sm_90"]
        .map(|arch| trial(&format!("textbook.{arch}"), launch(kernel, element, inputs, sizes)))
}

impl Trial {
    /// The comment on each line that is blamed, the worst first.
    fn blamed(&self) -> Vec<(String, LossCause)> {
        let comment = |own: &compare::Loss| {
            let source = fixture(&format!("truth/{}", own.location.file.as_ref().unwrap()));
            let line = str::from_utf8(&source)
                .unwrap()
                .lines()
                .nth(own.location.line.unwrap() as usize - 1);
            (line.unwrap().rsplit("// ").next().unwrap().to_owned(), own.cause)
        };
        self.truth.lines.iter().map(comment).collect()
    }

    #[track_caller]
    fn assert_blames(&self, wanted: &[(&str, LossCause)]) {
        let found = self.blamed();
        assert_eq!(
            Vec::from_iter(found.iter().map(|(line, cause)| (&**line, *cause))),
            wanted,
            "{:#?}",
            self.truth.lines
        );
    }

    /// Of the outputs from `start` on.
    #[track_caller]
    fn assert_true(&self, start: usize, wanted: impl IntoIterator<Item = f64>, tolerance: f64) {
        for (n, wanted) in (start..).zip(wanted) {
            let found = self.truth.values[1][n];
            assert!(
                (found - wanted).abs() <= tolerance * wanted.abs(),
                "output {n}: {found} for {wanted}"
            );
        }
    }
}

#[test]
fn a_quadratic_loses_its_bits_in_the_discriminant_or_in_the_small_root() {
    let close =
        numbers(32, 1.0, 2.0).into_iter().flat_map(|x| [x, 2.0 * x * 1.7, x * 1.7 * 1.7 * 0.9999]);
    for trial in textbook("quadratic", &Vec::from_iter(close), [64, 0]) {
        trial.assert_blames(&[("discriminant", LossCause::Cancellation)]);
        assert!((9.0..15.0).contains(&trial.truth.lines[0].bits_lost));
    }
    let apart = numbers(32, 1.0, 2.0).into_iter().flat_map(|x| [x, 900.0 * x, 1.0]);
    for trial in textbook("quadratic", &Vec::from_iter(apart), [64, 0]) {
        trial.assert_blames(&[("small root", LossCause::Cancellation)]);
        let [root, b] = trial.truth.lines[0].operands[..] else { panic!("it is a sum") };
        assert!(
            (root.value / b.value + 1.0).abs() < 1e-5 && (900.0..1800.0).contains(&b.value.abs())
        );
    }
}

#[test]
fn a_branch_that_the_true_values_would_not_take_is_named() {
    let double_roots =
        numbers(32, 1.0, 2.0).into_iter().flat_map(|x| [x, 2.0 * x * 1.7, x * 1.7 * 1.7]);
    for trial in textbook("quadratic", &Vec::from_iter(double_roots), [64, 0]) {
        let errs = |own: &&[f64]| {
            let [a, b, c] = [0, 1, 2].map(|n| own[n] as f32);
            (b * b - 4.0 * a * c < 0.0) != (own[1] * own[1] - 4.0 * own[0] * own[2] < 0.0)
        };
        let wrong = trial.inputs.chunks(3).filter(errs).count() as u64;
        assert!(wrong > 0 && trial.truth.split.divergences == wrong);
        trial.assert_blames(&[
            ("discriminant", LossCause::Cancellation),
            ("no roots", LossCause::Branch),
        ]);
    }
}

#[test]
fn a_variance_in_one_pass_loses_its_bits_at_the_end() {
    for trial in textbook("variance", &numbers(32 * 50, 999.0, 1001.0), [32, 50]) {
        assert_eq!(trial.blamed()[0], ("variance".into(), LossCause::Cancellation));
        let variance = |t: usize| {
            let own = || trial.inputs[t..].iter().step_by(32);
            own().map(|x| (x - own().sum::<f64>() / 50.0).powi(2)).sum::<f64>() / 50.0
        };
        trial.assert_true(0, (0..32).map(variance), 1e-7);
        assert!(trial.truth.fused.correct_bits.unwrap() < 5.0);
    }
}

#[test]
fn a_determinant_is_blamed_and_not_the_division_by_it() {
    let rows = numbers(64, 1.0, 2.0);
    let nearly_singular =
        rows.chunks(2).flat_map(|own| [own[0], own[1], 3.1 * own[0], 3.100_000_001 * own[1]]);
    for trial in textbook("determinant", &Vec::from_iter(nearly_singular), [32, 0]) {
        trial.assert_blames(&[("determinant", LossCause::Cancellation)]);
        // Kahan's determinant is right to two units in the last place.
        let exact = trial.inputs.chunks(4).map(|m| {
            let product = m[1] * m[2];
            3.0 * m[0] / (m[0].mul_add(m[3], -product) - m[1].mul_add(m[2], -product))
        });
        trial.assert_true(0, exact, 1e-15);
        assert_eq!(trial.truth.nearer, Nearer::Neither);
    }
}

#[test]
fn a_plain_sum_is_blamed_and_kahan_s_is_not() {
    for trial in textbook("sums", &numbers(32, 0.1, 0.2), [96, 8000]) {
        trial.assert_blames(&[("plain sum", LossCause::Accumulation)]);
        trial.assert_true(32, [250.0 * trial.inputs.iter().sum::<f64>(); 32], 1e-13);
        assert_eq!(trial.truth.fused.wrong_in_kind.total(), 0);
    }
}

#[test]
fn error_terms_are_not_blamed() {
    for trial in textbook("error_terms", &numbers(64, 0.5, 40.0), [12 * 32, 64]) {
        trial.assert_blames(&[]);
        let fused = &trial.truth.fused;
        assert!(fused.error_terms > 4 * 32 && fused.wrong_in_kind.total() == 0, "{fused:?}");
    }
}

#[test]
fn only_losses_that_reach_what_is_written_count() {
    for trial in textbook("unseen", &numbers(64, 1.0, 2.0), [64, 0]) {
        trial.assert_blames(&[("seen", LossCause::Cancellation)]);
    }
}

#[test]
fn whole_numbers_follow_the_real_run() {
    // Ten times 0.7f is just short of 7, and rounds to it. A quarter of ten times 1.4f is no tie.
    for trial in textbook("whole", &[[0.7, 1.4]; 16].concat(), [64, 0]) {
        trial.assert_blames(&[
            ("truncated", LossCause::Conversion),
            ("magic", LossCause::Conversion),
        ]);
        trial.assert_true(0, [7.0, 14.0], 0.0);
        trial.assert_true(32, [2.0, 4.0], 0.0);
    }
}

#[test]
fn other_losses_have_their_own_names() {
    for trial in textbook("edges", &numbers(32, 1.0, 2.0), [96, 0]) {
        use LossCause::*;
        trial.assert_blames(&[
            ("overflow", Overflow),
            ("underflow", Underflow),
            ("logarithm", IllConditioning),
        ]);
        let flaws = trial.truth.fused.wrong_in_kind;
        assert_eq!((flaws.infinity, flaws.zero, flaws.total()), (32, 32, 64));
    }
}

const ROUTED: [&str; 3] = ["routes.sm_70", "routes.sm_80", "routes.sm_120"];

fn products(trial: &Trial) -> Vec<f64> {
    (0..32).map(|t| trial.inputs[t] * trial.inputs[32 + t]).collect()
}

#[test]
fn shadows_travel_through_every_space() {
    for cubin in ROUTED {
        let floats = trial(cubin, launch("floats", Element::F32, &numbers(64, 1.0, 2.0), [224, 8]));
        let p = products(&floats);
        let order = |lane: fn(usize) -> usize| Vec::from_iter((0..32).map(|t| p[lane(t)]));
        let signed = (0..32).map(|t| if t % 2 == 1 { -p[t] } else { p[t] }).collect();
        let moved = [order(|t| 31 - t), order(|t| t ^ 5), p.clone(), p.clone(), signed];
        floats.assert_true(0, moved.concat(), 0.0);
        floats.assert_true(160, [p.iter().sum(); 2], 1e-15);
        floats.assert_true(192, order(|t| 31 - t), 0.0);

        // Doubles show a lost shadow by not being counted.
        let doubles =
            trial(cubin, launch("doubles", Element::F64, &numbers(64, 1.0, 2.0), [224, 8]));
        assert_eq!(
            [doubles.truth.fused.values, floats.truth.fused.values],
            [6 * 32 + 2; 2],
            "{cubin}"
        );
        doubles.assert_true(0, products(&doubles).into_iter().rev(), 0.0);
    }
}

#[test]
fn shadows_travel_by_the_ways_of_sm_90() {
    let of = |kernel, blocks: u32| {
        let (mut launch, inputs) = launch(kernel, Element::F32, &numbers(64, 1.0, 2.0), [128, 0]);
        launch.grid = blocks.into();
        trial("hopper.sm_90a", (launch, inputs))
    };
    let (cluster, swaps) = (of("cluster", 2), of("swaps", 1));
    let p = products(&cluster);
    let backwards = Vec::from_iter(p.iter().rev().copied());
    cluster.assert_true(0, [&p[..], &p, &[p.iter().sum()]].concat(), 1e-15);
    swaps.assert_true(0, [&backwards[..], &p, &backwards].concat(), 0.0);
    for kernel in ["bulk", "boxes"] {
        let sums = Vec::from_iter(p.iter().zip(&backwards).map(|(a, b)| a + b));
        of(kernel, 1).assert_true(0, [&p[..], &sums, &p].concat(), 0.0);
    }
}

#[test]
fn integer_code_keeps_a_shadow_only_where_it_keeps_the_magnitude() {
    for cubin in ROUTED {
        let trial =
            trial(cubin, launch("integers", Element::F32, &numbers(64, 1.0, 2.0), [160, 8]));
        let (p, real) = (products(&trial), bytemuck::pod_collect_to_vec::<_, f32>(&trial.fused));
        trial.assert_true(0, p.iter().map(|own| -own), 0.0);
        trial.assert_true(32, real[32..64].iter().map(|&own| own.into()), 0.0);
        trial.assert_true(
            64,
            p.iter().copied().chain([p.iter().copied().fold(0.0, f64::max)]),
            0.0,
        );
        trial.assert_true(128, p, 0.0);
    }
}

#[test]
fn each_half_of_a_pair_has_its_own_shadow() {
    for cubin in ROUTED {
        let halves = trial(cubin, launch("halves", Element::F16, &numbers(64, 1.0, 2.0), [66, 0]));
        let p = products(&halves);
        halves.assert_true(0, p.clone(), 0.0);
        halves.assert_true(32, (0..32).map(|t| 2.0 * p[t % 16 * 2 + t / 16]), 0.0);
        halves.assert_true(64, [p.iter().sum()], 0.0);
    }
    for cubin in &ROUTED[1..] {
        let bfloats =
            trial(cubin, launch("bfloats", Element::F32, &numbers(64, 1.0, 2.0), [32, 0]));
        bfloats.assert_true(0, products(&bfloats), 0.0);
        assert!((7.0..11.0).contains(&bfloats.truth.fused.correct_bits.unwrap()));
    }
}

#[test]
fn tensor_instructions_multiply_the_shadows() {
    for cubin in ROUTED {
        let trial = trial(cubin, launch("tensor", Element::F32, &numbers(256, 1.0, 2.0), [512, 0]));
        let m = &trial.inputs;
        let square = (0..512).map(|n| {
            2.0 * (0..16).map(|k| m[n % 256 / 16 * 16 + k] * m[16 * k + n % 16]).sum::<f64>()
        });
        trial.assert_true(0, square, 1e-14);
        assert!(
            trial.blamed().contains(&("narrowed".into(), LossCause::Narrowing)),
            "{:#?}",
            trial.truth.lines
        );
    }
}

#[test]
fn so_do_those_of_sparse_matrices_of_warpgroups_and_of_doubles() {
    for (kernel, element, threads, [rows, depth, b_depth]) in [
        ("sparse", Element::F32, 32u32, [16, 8, 16]),
        ("warpgroup", Element::F32, 128, [64, 16, 16]),
        ("doubles", Element::F64, 32, [8, 4, 4]),
    ] {
        let inputs = numbers(rows * depth + 8 * b_depth, 1.0, 2.0);
        let (mut launch, inputs) = launch(kernel, element, &inputs, [8 * rows, 0]);
        launch.block = threads.into();
        let trial = trial("hopper.sm_90a", (launch, inputs));
        let ((a, b), step) = (trial.inputs.split_at(rows * depth), b_depth / depth);
        let term = |n: usize, k| a[n / 8 * depth + k] * b[n % 8 * b_depth + step * (k + 1) - 1];
        trial.assert_true(0, (0..8 * rows).map(|n| (0..depth).map(|k| term(n, k)).sum()), 1e-14);
    }
}

#[test]
fn a_power_keeps_its_shadow_where_its_base_rounds_to_one() {
    // Up to 3, every base does.
    for (cubin, most) in
        [("functions.sm_80", 3.0), ("functions.sm_80", 300.0), ("debug.sm_80", 3.0)]
    {
        let inputs = numbers(32, 0.1, most).into_iter().map(|rate| rate * 1e-9);
        let launch = launch("interest", Element::F32, &Vec::from_iter(inputs), [32, 1 << 26]);
        let trial = trial(cubin, launch);
        let grown = trial.inputs.iter().map(|rate| (rate.ln_1p() * f64::from(1 << 26)).exp());
        trial.assert_true(0, grown, 1e-7);
        assert_eq!(trial.truth.fused.values, 32);
    }
}

#[test]
fn a_constant_rounds_a_sum_even_where_an_intrinsic_is_called_for_it() {
    let trial =
        trial("debug.sm_80", launch("rests", Element::F32, &numbers(64, 1.0, 9.0), [96, 0]));
    let p = products(&trial);
    let rests = p.iter().map(|own| own - own.round());
    trial.assert_true(0, rests.clone().chain(rests), 1e-12);
    trial.assert_true(64, p.iter().map(|own| own + 3072.0), 0.0);
}

#[test]
fn maths_sequences_count_as_their_functions() {
    let inputs = [numbers(64, 0.1, 3.0), vec![1.0001]].concat();
    for (kernel, element, tolerance) in
        [("floats", Element::F32, 1e-12), ("doubles", Element::F64, 2e-13)]
    {
        let trial = trial("functions.sm_80", launch(kernel, element, &inputs, [13 * 32, 0]));
        for t in 0..32 {
            let [x, y] = [t, 32 + t].map(|n| trial.inputs[n] * trial.inputs[64]);
            let wanted = [
                x / y / y,
                x.sqrt(),
                (-x).exp(),
                x.ln(),
                (9.0 * x).sin(),
                (9.0 * x).cos(),
                x.powf(y),
                x.atan2(-y),
                x.tanh(),
                y.log10(),
                libm::erf(x),
            ];
            wanted
                .into_iter()
                .enumerate()
                .for_each(|(n, own)| trial.assert_true(32 * n + t, [own], tolerance));
            // The real results are all but lost for floats, and half right for doubles.
            let tolerance = if element == Element::F32 { 1e-5 } else { 1e-14 };
            trial.assert_true(32 * 11 + t, [(-x / 2f64.powi(30)).exp_m1()], tolerance);
            trial.assert_true(32 * 12 + t, [2.0 * (x / 8192.0).sin().powi(2)], tolerance);
        }
        assert_eq!(trial.truth.fused.divergences, 0);
    }
}

#[test]
fn the_report_is_the_same_on_any_number_of_threads() {
    for n in [400, 401] {
        let [one, many] = [1, 4].map(|threads| {
            let (mut launch, inputs) =
                launch("blocks", Element::F32, &numbers(64, -1.0, 1.0), [1 + 32 * 32, n]);
            launch.grid = 32.into();
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| trial("routes.sm_80", (launch, inputs)))
        });
        let json = |own: &Trial| serde_json::to_value(&own.truth).unwrap();
        assert!(json(&one) == json(&many) && one.truth.values == many.truth.values);
        let sum =
            |i: usize| (0..n).map(|k| one.inputs[(i + k) % 64] * one.inputs[k % 64]).sum::<f64>();
        one.assert_true(0, [(n % 2) as f64 * (0..32 * 32).map(sum).sum::<f64>()], 1e-10);
        one.assert_true(1, (0..32 * 32).map(|i| (sum(i) / n as f64).exp_m1()), 1e-10);
    }
}

#[test]
fn the_cases_have_the_winners_that_their_sources_say() {
    for (name, nearer, first) in [
        ("scaled_max", "split", Some(12)),
        ("wanted_residual", "fused", None),
        ("veltkamp_call", "neither", None),
        ("double_word", "neither", None),
    ] {
        let truth = &json(Case::new(name).command("compare").arg("--truth"))["truth"];
        assert_eq!(
            (&truth["nearer"], truth["lines"][0]["line"].as_u64()),
            (&nearer.into(), first),
            "{name}: {truth}"
        );
    }
    assert_eq!(
        json(Case::new("serial_dot").command("compare").arg("--truth"))["truth"]["nearer"],
        "neither"
    );
}

#[test]
fn the_command_prints_saves_and_draws_the_truth() {
    let (case, source) = (Case::new("scaled_max"), fixture_path("src/cases"));
    let mut command = case.command("compare");
    command.args(["--truth", "--save=run", "--html=page", "--source"]).arg(source);
    let printed = stdout(command.assert().success());
    assert_holds(
        &printed,
        &[
            "Split is nearer",
            "scaled_max.cu:12: cancellation",
            "z = x * scale - shift",
            "scaled_max.cu:14: another branch",
        ],
    );
    let page = std::fs::read_to_string(case.path("page")).unwrap();
    assert_holds(
        &page,
        &["Correct bits, fused", "Correct bits, split", "if (z &gt; 0.0f)", "class=\"loses"],
    );

    let saved = Buffer::read_npy(case.path("run/truth/arg1.npy")).unwrap();
    let x = Vec::from_iter(
        case.bits("in").into_iter().map(|own| f64::from(f32::from_bits(own as u32))),
    );
    let top = |t: usize| x[t / 8 * 8..][..8].iter().copied().fold(f64::MIN, f64::max);
    let wanted = (0..32).map(|t| x[t] * x[32] - top(t) * x[32]).chain([0.0; 32]);
    assert_eq!(
        (saved.element(), bytemuck::pod_collect_to_vec(saved.bytes())),
        (Element::F64, Vec::from_iter(wanted))
    );

    case.command("compare").arg("--save=run").assert().success();
    assert!(!case.path("run/truth/arg1.npy").exists(), "it would pass for the new run's");
    let refusal = stderr(
        case.command_on("compare", &case.cubin("sm_70"), "gpu").arg("--truth").assert().code(2),
    );
    assert_holds(&refusal, &["`--truth` runs in the emulator"]);
}
