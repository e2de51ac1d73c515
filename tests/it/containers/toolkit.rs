//! The real nvcc, ptxas and cuobjdump as judges.

use super::workshop::{Workshop, text};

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
    assert!(listing.contains(" FMUL ") && listing.contains(" DFMA "), "{file}");
    assert!(!listing.contains("FFMA") && !listing.contains("fma.rn.f32"), "{file}");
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
    shop.run(r#"unfuse split "$F/forms.ptx" -o split.ptx --ops f32,f64,f16"#);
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
