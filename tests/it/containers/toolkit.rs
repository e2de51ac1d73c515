//! The real nvcc, ptxas and cuobjdump as judges.

use super::workshop::{Workshop, text};
use crate::files::fixture;

const MAIN: &str =
    "#include <cstdio>\nint main(int n, char** args) { puts(args[n - 1]); return 7; }";

fn sources() -> Workshop {
    let shop = Workshop::new();
    shop.write("main.cpp", MAIN);
    shop.run(r#"cp "$F/kernels.cu" k.cu"#);
    shop
}

#[track_caller]
fn assert_split(shop: &Workshop, file: &str) {
    let listing = text(&shop.run(&format!("cuobjdump -all -sass -ptx '{file}'")).stdout);
    assert!(listing.contains(" FMUL ") && listing.contains(" DMUL "), "{file}");
    assert!(["FFMA", "DFMA", "fma.rn"].iter().all(|fused| !listing.contains(fused)), "{file}");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn ptxas_fuses_nothing_in_split_ptx() {
    let shop = Workshop::new();
    let fused_opcodes = |ptx: &str| {
        let script = format!("ptxas -arch=sm_100 {ptx} -o k.cubin; nvdisasm -c k.cubin");
        let listing = text(&shop.run(&script).stdout);
        ["FFMA ", "FFMA.", "FFMA2", "DFMA"].map(|opcode| listing.contains(opcode))
    };
    shop.run(r#"unfuse split "$F/forms.ptx" -o split.ptx"#);
    assert_eq!(fused_opcodes(r#""$F/forms.ptx""#), [true; 4]);
    assert_eq!(fused_opcodes("split.ptx"), [false; 4]);
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_separately_compiled_program_is_split_at_each_step_and_runs() {
    let shop = sources();
    shop.fails("unfuse nvcc --keep mix+0x100 -- -arch=sm_80 -dc k.cu", 3, "device link");
    shop.run("unfuse nvcc -arch=sm_80 -dc k.cu; unfuse nvcc -lib k.o -o libk.a");
    shop.run("unfuse nvcc -arch=sm_80 -dlink k.o");
    let run = shop.attempt("unfuse nvcc -arch=sm_80 k.o main.cpp -run --run-args hello");
    assert_eq!((run.status.code(), text(&run.stdout)), (Some(7), "hello\n".to_owned()));
    for file in ["k.o", "libk.a", "a_dlink.o", "a.out"] {
        assert_split(&shop, file);
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_blank_cubins_of_a_link_are_not_worth_a_word() {
    let link = sources().run("unfuse nvcc -Wno-deprecated-gpu-targets main.cpp");
    assert_eq!(text(&link.stderr), "");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn from_sm_100_on_relocatable_code_is_split_and_links() {
    let shop = sources();
    shop.run("unfuse nvcc -arch=sm_120 -dc k.cu; nvcc -arch=sm_120 k.o main.cpp");
    let listing = text(&shop.run("cuobjdump -sass a.out").stdout);
    assert!(listing.contains(" FMUL ") && !listing.contains("FFMA"));
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn slow_nvcc_has_its_output_split_in_every_mode() {
    let shop = sources();
    shop.write("options", "-c -o from_options.o");
    shop.run("mkdir dir kept; cp k.cu j.cu");
    for (arguments, outputs) in [
        ("-cubin k.cu", &["k.cubin"][..]),
        ("-fatbin k.cu", &["k.fatbin"]),
        ("-c k.cu j.cu -odir dir", &["dir/k.o", "dir/j.o"]),
        ("-c k.cu -MD -keep -keep-dir kept -t 2 -o 'a b.o'", &["a b.o"]),
        ("-optf options k.cu", &["from_options.o"]),
        ("-shared -Xcompiler -fPIC k.cu -o k.so", &["k.so"]),
        ("-lib k.cu", &["a.a"]),
        ("-dlto -rdc=true k.cu main.cpp -o lto", &["lto"]),
    ] {
        shop.run(&format!("unfuse nvcc -arch=sm_80 {arguments}"));
        outputs.iter().for_each(|output| assert_split(&shop, output));
    }
    shop.run("unfuse nvcc -arch=sm_80 -ptx k.cu; ptxas -arch=sm_80 k.ptx -o from_ptx.cubin");
    assert_split(&shop, "from_ptx.cubin");
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn nvcc_says_and_returns_the_same_as_without_us() {
    let shop = sources();
    shop.write("bad.cu", "nonsense");
    for arguments in ["--version", "--help", "-M k.cu", "-E k.cu", "-c bad.cu", "--nonsense", ""] {
        let [plain, wrapped] = ["nvcc", "unfuse nvcc"]
            .map(|nvcc| shop.attempt(&format!("{nvcc} -arch=sm_80 {arguments}")));
        assert!(plain == wrapped, "{arguments}: {}", text(&wrapped.stderr));
    }
}

/// For each site of a file's cubins: its kernel, its lines, and whether it is of the maths library.
fn places(file: &[u8]) -> Vec<String> {
    let mut everything = unfuse::Selection::default();
    everything.keep.push(unfuse::Keep::None);
    let place = |site: unfuse::Site| match site.math {
        Some(_) => format!("{} maths", site.kernel),
        None => format!("{} {:?} {:?}", site.kernel, site.line, site.inlined_at),
    };
    let mut places: Vec<_> =
        unfuse::list(file, &everything).unwrap().into_iter().map(place).collect();
    places.sort();
    places
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn split_ptx_compiles_to_the_sites_that_the_split_cubin_keeps() {
    let shop = Workshop::new();
    let check = |name: &str, selection: &str| {
        shop.run(&format!(
            r#"unfuse split "$F/{name}.fatbin" -o out {selection}; rm -f *.ptx; cuobjdump -xptx all out
            ptxas -arch=sm_80 -lineinfo *.ptx -o again; unfuse verify "$F/{name}.fatbin" out"#
        ));
        assert_eq!(places(&shop.read("again")), places(&shop.read("out")), "{selection}");
    };
    check("far_sine", "");
    for selection in ["", "--ops f16", "--kernel first", "--kernel second", "--line lines.cu:11-12"]
    {
        check("lines", selection);
    }
    let sites = unfuse::list(&fixture("containers/lines.fatbin"), &Default::default()).unwrap();
    for site in sites {
        let line = site.inlined_at.last().map_or(site.line.unwrap(), |call| call.line);
        check("lines", &format!("--line lines.cu:{line}"));
        check("lines", &format!("--keep lines.cu:{line}"));
        check("lines", &format!("--site {}", site.id));
        check("lines", &format!("--keep {}", site.id));
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn a_linked_kernel_is_listed_once_and_brings_the_ptx_of_what_it_calls() {
    let shop = sources();
    shop.write("f.cu", "__device__ float f(float x) { return x * x + 1; }");
    shop.write("g.cu", "__device__ float f(float); __global__ void g(float* x) { *x = f(*x); }");
    shop.run("nvcc -arch=sm_80 -rdc=true f.cu g.cu main.cpp");
    let listing = text(&shop.run("unfuse list a.out").stdout);
    assert_eq!(listing.matches("FFMA").count(), 1, "{listing}");
    for selection in
        ["--kernel g", &format!("--site {}", listing.split_whitespace().nth(4).unwrap())]
    {
        let summary = text(&shop.run(&format!("unfuse split a.out -o out {selection}")).stdout);
        assert!(summary.contains("Split 1 site in 1 kernel"), "{summary}");
        let code = text(&shop.run("cuobjdump -all -sass -ptx out").stdout);
        assert!(!code.contains("FFMA") && !code.contains("fma.rn"), "{selection}");
    }
}

#[test]
#[ignore = "needs the CUDA toolkit"]
fn the_advice_for_a_file_without_machine_code_works() {
    let shop = sources();
    let notes = text(&shop.run("nvcc -arch=compute_80 -fatbin k.cu; unfuse list k.fatbin").stderr);
    let flag = notes.split('`').find(|part| part.starts_with("-arch")).unwrap();
    let listing = shop.run(&format!("nvcc {flag} -fatbin k.cu; unfuse list k.fatbin")).stdout;
    assert!(text(&listing).contains("FFMA"));
}
