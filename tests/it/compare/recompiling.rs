//! What is said and done, held against what nvcc makes of the source.

use std::fmt::Write;
use std::fs;

use fastrand::Rng;
use unfuse::compare::{Options, Verdict, compare};
use unfuse::launch::{Argument, Emulator, Launch};
use unfuse::{Selection, list};

use super::*;

const HEADERS: &str = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n";

/// Gives the path of the cubin, which is named after the flags.
fn compile(folder: &TempDir, source: &str, flags: &str) -> PathBuf {
    let cubin = folder.path().join(format!("k{}.cubin", flags.replace(' ', "")));
    fs::write(folder.path().join("k.cu"), source).unwrap();
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(folder).args(["-cubin", "-lineinfo", "k.cu", "-o"]).arg(&cubin);
    nvcc.args(flags.split(' ')).assert().success();
    cubin
}

fn expression(rng: &mut Rng, depth: u32, functions: &[&str]) -> String {
    if depth == 0 {
        return match rng.usize(..8) {
            0 => format!("C({})", ["1.0", "2.0", "0.5", "0.7", "-3.1"][rng.usize(..5)]),
            _ => format!("v{}", rng.usize(..6)),
        };
    }
    let [a, b] = [0, 1].map(|_| {
        let depth = depth - 1 - rng.u32(..depth.min(2));
        expression(rng, depth, functions)
    });
    match rng.usize(..12) {
        0..4 => format!("({a} * {b})"),
        4..7 => format!("({a} + {b})"),
        7..9 => format!("({a} - {b})"),
        9 => format!("(-{a} * {b})"),
        10 => format!("({a} / {b})"),
        _ => format!("({}({a}) + {b})", functions[rng.usize(..functions.len())]),
    }
}

#[test]
#[ignore = "needs nvcc"]
fn the_default_split_gives_the_bits_of_a_build_without_fusion() {
    const RESULTS: usize = 40;
    let types = [
        ("float", "f32", 1, "(float)x", &["sqrtf", "expf", "sinf", "tanhf", "fabsf"][..]),
        ("double", "f64", 1, "(double)x", &["sqrt", "exp", "cos", "fabs"]),
        ("half", "f16", 1, "__float2half(x)", &["hexp", "hsqrt", "hcos", "__habs"]),
        ("half2", "f16", 2, "__float2half2_rn(x)", &["h2exp", "h2log", "__habs2"]),
        ("nv_bfloat16", "bf16", 1, "__float2bfloat16(x)", &["hexp", "__habs"]),
        ("nv_bfloat162", "bf16", 2, "__float2bfloat162_rn(x)", &["h2sqrt", "__habs2"]),
    ];
    let (mut source, mut rng) = (HEADERS.to_owned(), Rng::with_seed(10));
    for (name, _, _, constant, functions) in types {
        writeln!(source, "#undef C\n#define C(x) {constant}").unwrap();
        writeln!(source, "extern \"C\" __global__ void k_{name}(const {name}* in, {name}* out) {{")
            .unwrap();
        for result in 0..RESULTS {
            let inputs =
                (0..6).map(|n| format!("v{n} = in[{} + threadIdx.x]", 32 * (6 * result + n)));
            let (inputs, value) =
                (Vec::from_iter(inputs).join(", "), expression(&mut rng, 4, functions));
            writeln!(
                source,
                "{{ {name} {inputs}; out[{} + threadIdx.x] = {value}; }}",
                32 * result
            )
            .unwrap();
        }
        source += "}\n";
    }
    let (folder, emulator) = (TempDir::new().unwrap(), Emulator::default());
    let mut wrong = Vec::new();
    for arch in ["sm_80", "sm_90"] {
        let [fused, unfused] = ["true", "false"].map(|fmad| {
            fs::read(compile(&folder, &source, &format!("-arch={arch} -fmad={fmad}"))).unwrap()
        });
        for (name, element, lanes, ..) in types {
            let count = 32 * lanes * RESULTS;
            let args =
                [format!("{element}[{}]=uniform(0.5,2)", 6 * count), format!("{element}[{count}]")];
            let launch =
                Launch::new(format!("k_{name}"), 1, 32, Argument::parse_all(&args, 1).unwrap());
            let found =
                compare(&fused, &launch, &[&emulator], &Options::default(), |_| {}).unwrap();
            // Before sm_90 a bfloat16 product is an instruction that cannot be contracted.
            assert!(found.verdict == Verdict::Different || (element, arch) == ("bf16", "sm_80"));
            let expected = &launch.run(&emulator, &unfused).unwrap().buffers[1].bytes;
            let size = expected.len() / RESULTS;
            let results = found.split.buffers[1].bytes.chunks(size).zip(expected.chunks(size));
            let lines =
                source.lines().skip_while(|line| !line.contains(&format!("k_{name}("))).skip(1);
            let differing = results.zip(lines).filter(|((split, expected), _)| split != expected);
            wrong.extend(
                differing.map(|(_, line)| {
                    format!("{arch} {name}: {}", &line[line.rfind("= ").unwrap()..])
                }),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs nvcc"]
fn the_users_line_comes_first_and_its_fix_works_when_followed() {
    let types = [
        ("float", "f32", "__fmul_rn(a, b) + c", "fmaf(a, b, c)"),
        ("double", "f64", "__dmul_rn(a, b) + c", "fma(a, b, c)"),
        ("half", "f16", "__hmul_rn(a, b) + c", "__hfma(a, b, c)"),
        ("half2", "f16", "__hmul2_rn(a, b) + c", "__hfma2(a, b, c)"),
        ("nv_bfloat162", "bf16", "__hmul2_rn(a, b) + c", "__hfma2(a, b, c)"),
    ];
    let mut source = HEADERS.to_owned();
    for (name, _, split, fused) in types {
        for (kernel, value) in [("plain", "a * b + c"), ("split", split), ("fused", fused)] {
            writeln!(
                source,
                "extern \"C\" __global__ void {kernel}_{name}({name}* p) {{ p += threadIdx.x; \
                 {name} a = p[0], b = p[32], c = p[64]; p[0] = {value}; }}"
            )
            .unwrap();
        }
    }
    let folder = TempDir::new().unwrap();
    let cubin = compile(&folder, &source, "-arch=sm_90");
    let unfused = compile(&folder, &source, "-arch=sm_90 -fmad=false");
    let has_site = |cubin: &Path, kernel: String| {
        let sites = list(&fs::read(cubin).unwrap(), &Selection::default()).unwrap();
        sites.iter().any(|site| site.kernel == kernel)
    };
    for (n, (name, element, split, fused)) in types.into_iter().enumerate() {
        let mut bisect = unfuse("bisect", &cubin);
        bisect.args(["--device=cpu", "--grid=1", "--block=32", &format!("--kernel=plain_{name}")]);
        let text = stdout(bisect.arg(format!("--arg={element}[192]=normal")).assert().success());
        let culprit = text.split("runs):\n\n").nth(1).unwrap().split(' ').next().unwrap();
        assert!(culprit.ends_with(&format!("k.cu:{}", 3 + 3 * n)), "{text}");
        assert_holds(&text, &[split, fused]);
        assert!(!has_site(&cubin, format!("split_{name}")), "{name}");
        assert!(has_site(&unfused, format!("fused_{name}")), "{name}");
    }
}
