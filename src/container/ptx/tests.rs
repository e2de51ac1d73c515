use super::*;
use crate::files::fixture;
use crate::isa::fused::Precision;

fn module(functions: &str) -> String {
    format!(".version 8.0\n.target sm_80\n{functions}")
}

pub fn sites<'p>(ptx: &'p Ptx) -> impl Iterator<Item = &'p Operation<'p>> {
    ptx.operations.iter().filter(|operation| operation.role() == Role::Site)
}

fn split_where(
    ptx: &Ptx,
    pins_products: bool,
    is_chosen: impl Fn(usize) -> bool,
) -> Option<Vec<u8>> {
    let chosen = (0..ptx.operations.len()).filter(|&n| is_chosen(n)).collect();
    let variants = vec![Variant { functions: (0..ptx.functions.len()).collect(), chosen }];
    ptx.split(&Plan { variants, pins_products }).unwrap()
}

pub fn wholly_split(ptx: &Ptx) -> Option<Vec<u8>> {
    split_where(ptx, true, |_| true)
}

fn text(bytes: Option<Vec<u8>>) -> String {
    String::from_utf8(bytes.unwrap()).unwrap()
}

/// With all split for the kernel `a`, and nothing for `b`.
fn split_for_a(module: &str) -> Result<String, &str> {
    let ptx = Ptx::parse(module.as_bytes()).unwrap();
    let variant = |name, chosen| Variant { functions: ptx.reach(ptx.defined_as(name)), chosen };
    let variants = vec![variant("b", vec![]), variant("a", (0..ptx.operations.len()).collect())];
    ptx.split(&Plan { variants, pins_products: true }).map(text)
}

fn verifies(original: &str, rewritten: &str) -> bool {
    is_split_of(original.as_bytes(), rewritten.as_bytes()).unwrap()
}

/// What one kernel's body becomes, with our registers' names cut short.
fn body_after_split(body: &str) -> String {
    let head = module(".entry k() {");
    let old = format!("{head}{body}}}");
    let new = wholly_split(&Ptx::parse(old.as_bytes()).unwrap());
    let text = new.map_or(old, |new| text(Some(new)));
    text[head.len()..text.len() - 1].replace("%unfuse_", "")
}

#[test]
fn rounding_and_flush_go_to_both_halves_and_guard_and_clamp_to_the_sum() {
    assert_eq!(
        body_after_split("L: @!%p fma.rz.ftz.sat.f32 %d, %a, -1.5e-3, %d;"),
        "L: { .reg .b32 product; mul.rz.ftz.f32 product, %a, -1.5e-3; \
         @!%p add.rz.ftz.sat.f32 %d, product, %d; }"
    );
    assert_eq!(
        body_after_split("mad.f64 d,a,/* , ; */b,c;"),
        "{ .reg .b64 product; mul.rn.f64 product, a, b; add.rn.f64 d, product, c; }"
    );
}

#[test]
fn formats_without_a_multiply_use_exact_fmas() {
    assert_eq!(
        body_after_split("fma.rn.relu.bf16x2 d, a, b, c;"),
        "{ .reg .b32 product; .reg .b32 one, zero; mov.b32 one, 0x3f803f80; \
         mov.b32 zero, 0x80008000; fma.rn.bf16x2 product, a, b, zero; \
         fma.rn.relu.bf16x2 d, product, one, c; }"
    );
}

#[test]
fn plain_arithmetic_is_pinned() {
    assert_eq!(
        body_after_split("mul.f32 t,a,b;sub.ftz.f32 d,t,c; add.rz.f64 d,a,b; add.f16 d,a,b;"),
        "mul.rn.f32 t,a,b;sub.rn.ftz.f32 d,t,c; add.rz.f64 d,a,b; add.rn.f16 d,a,b;"
    );
}

#[test]
fn what_only_looks_like_a_site_is_left_alone() {
    let body = "mad.lo.s32 d,a,b,c; atom.add.f32 d,[a],b; // fma.rn.f32 d,a,b,c;\n\
                /* } fma.rn.f32 d,a,b,c; */ .pragma \"mul.f32 }\"; fma.rn.f32.f16 d,a,b,c;";
    assert_eq!(body_after_split(body), body);
}

#[test]
fn nothing_before_a_kernel_hides_it() {
    for before in [r#".file 1 "a\"b.cu""#, r#".file 1 "C:\""#, "@@DWARF .section .debug_info, \"\""]
    {
        let text = module(&format!("{before}\n.entry k() {{ fma.rn.f32 d, a, b, c; }}"));
        assert_eq!(sites(&Ptx::parse(text.as_bytes()).unwrap()).count(), 1, "{before}");
    }
}

#[test]
fn sites_have_their_lines_and_sources() {
    let text = fixture("containers/forms.ptx");
    let ptx = Ptx::parse(&text).unwrap();
    let sites: Vec<_> = sites(&ptx).collect();
    assert_eq!((ptx.arch, sites.len(), ptx.lines()[0]), (Arch::sm(100), 11, 30));
    assert_eq!(ptx.locate(sites[0]).collect::<Vec<_>>(), [("forms.cu", 7)]);
    assert_eq!(ptx.describe(sites[0]), "fma.rn.f32 %f0, %f1, %f2, %f0");
    assert_eq!(sites[4].precision, Precision::F64);
}

#[test]
fn a_call_is_the_latest_place_of_its_name() {
    let call = |line| {
        format!(
            ".loc 1 {line} 5\n.loc 1 4 5, function_name $a+8, inlined_at 1 {line} 5\n\
             .loc 2 2 7, function_name $b, inlined_at 1 4 5\nfma.rn.f32 d, a, b, c;\n"
        )
    };
    let text =
        module(&format!(".entry k() {{ {}{} }} .file 1 \"a\" .file 2 \"b\"", call(12), call(13)));
    let ptx = Ptx::parse(text.as_bytes()).unwrap();
    let places: Vec<Vec<_>> = sites(&ptx).map(|site| ptx.locate(site).collect()).collect();
    assert_eq!(places, [12, 13].map(|line| [("b", 2), ("a", 4), ("a", line)]));
}

#[test]
fn any_part_may_be_split_first_and_none_undone() {
    let original = text(Some(fixture("containers/forms.ptx")));
    let ptx = Ptx::parse(original.as_bytes()).unwrap();
    let all = text(wholly_split(&ptx));
    assert_eq!(wholly_split(&Ptx::parse(all.as_bytes()).unwrap()), None);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let bits = random.u64(..) | 1;
        let part = text(split_where(&ptx, random.bool(), |n| bits >> n & 1 == 1));
        assert_eq!(text(wholly_split(&Ptx::parse(part.as_bytes()).unwrap())), all);
        assert!(verifies(&original, &part) && verifies(&part, &all), "{part}");
        assert!(!verifies(&part, &original), "{part}");
    }
    assert!(!verifies(&original, &all.replace("add.rz", "add.rn")));
    assert!(!verifies(&original, &all.replacen("mul.rn.f32 %unfuse", "mul.f32 %unfuse", 1)));
}

#[test]
fn a_sum_that_shares_its_product_with_a_kept_one_gets_a_twin() {
    let body = "@p mul.ftz.f32 %t, a, b; add.f32 x, %t, c; sub.f32 y, c, %t;";
    let split = |original: &str| {
        text(split_where(&Ptx::parse(original.as_bytes()).unwrap(), false, |n| n < 2))
    };
    let original = module(&format!(".entry k() {{{body}}}"));
    let new = split(&original);
    let expected = ".entry k() {.reg .b32 T; @p mul.rn.ftz.f32 T, a, b; @p mul.ftz.f32 %t, a, b; \
                    add.rn.f32 x, T, c; sub.f32 y, c, %t;}";
    assert_eq!(new.replace("%unfuse_of$t", "T"), module(expected));
    assert!(verifies(&original, &new));
    assert!(!verifies(&original, &new.replacen("a, b", "a, c", 1)));

    // The twin would be stale.
    let set_again = |text: &str| text.replace("add.", "mov.f32 %t, c; add.");
    assert!(!split(&set_again(&original)).contains("unfuse"));
    assert!(!verifies(&set_again(&original), &set_again(&new)));
}

#[test]
fn a_function_that_kernels_share_is_copied_with_its_callers() {
    let original = module(
        ".func f(); .func g() { call f; call same; } .func same() { ret; }
         .entry a() { call g; } .entry b() { call g; } .weak .func f() { add.f32 d, a, b; }",
    );
    let new = split_for_a(&original).unwrap();
    let expected = ".func F() ; .func f(); .func G() { call F; call same; } \
        .func g() { call f; call same; } .func same() { ret; } \
        .entry a() { call G; } .entry b() { call g; } \
        .func F() { add.rn.f32 d, a, b; } .weak .func f() { add.f32 d, a, b; }";
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let shortened = new.replace("f$unfuse5", "F").replace("g$unfuse6", "G");
    assert_eq!(words(&shortened), words(&module(expected)));
    assert!(verifies(&original, &new));
    for (right, wrong) in [
        ("add.rn.f32 d, a", "add.rn.f32 d, b"),
        ("call g$unfuse6", "call f$unfuse5"),
        ("call f$unfuse5; call same", "call f$unfuse5"),
        (".func f$unfuse5() ;", ".func f$unfuse5(.reg .b32 x) ;"),
    ] {
        assert!(new.contains(right) && !verifies(&original, &new.replace(right, wrong)), "{wrong}");
    }
}

#[test]
fn a_function_with_an_address_or_data_is_not_copied() {
    let f = |data| format!(".func f() {{ {data} fma.rn.f32 d, a, b, c; }}");
    let kernels = |a: &str, b: &str| format!(".entry a() {{ {a} }} .entry b() {{ {b} }}");
    let (table, pointer) = (".global .u64 t[1] = {f};", "p: .callprototype _ (); call %rd, (), p;");
    for functions in [
        f("") + table + &kernels(pointer, pointer),
        f("") + &kernels(pointer, "mov.u64 %rd, f;"),
        f(".global .u32 calls;") + &kernels("call f;", "call f;"),
    ] {
        assert_eq!(split_for_a(&module(&functions)), Err("f"), "{functions}");
    }
    assert!(split_for_a(&module(&(f("") + table + &kernels(pointer, "")))).is_ok());
}

#[test]
fn broken_text_names_its_fault() {
    for (functions, cause) in
        [(".entry k() { ret;", "cut short"), (".entry k() {\nfma.rn.f32 d, a, b; }", "line 4")]
    {
        let error = Ptx::parse(module(functions).as_bytes()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
