use super::*;
use crate::files::fixture;

fn module(functions: &str) -> String {
    format!(".version 8.0\n.target sm_80\n{functions}")
}

fn split(text: &[u8], precisions: &[Precision], kernel: Option<&str>) -> Option<String> {
    let is_chosen = |name: &str| Some(name) == kernel;
    let is_chosen = kernel.is_some().then_some(&is_chosen as &dyn Fn(&str) -> bool);
    match Ptx::parse(text).unwrap().split(precisions, is_chosen) {
        Split::Done { text, .. } => Some(String::from_utf8(text).unwrap()),
        Split::Unchanged => Some(String::from_utf8(text.to_vec()).unwrap()),
        Split::Inexpressible => None,
    }
}

/// What one kernel's body becomes, with our registers' names cut short.
fn body_after_split(body: &str) -> String {
    let head = module(".entry k() {");
    let text = split(format!("{head}{body}}}").as_bytes(), &Precision::ALL, None).unwrap();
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
        assert_eq!(Ptx::parse(text.as_bytes()).unwrap().sites().count(), 1, "{before}");
    }
}

#[test]
fn sites_have_their_lines_and_sources() {
    let text = fixture("containers/forms.ptx");
    let ptx = Ptx::parse(&text).unwrap();
    let sites: Vec<_> = ptx.sites().collect();
    assert_eq!(ptx.arch(), Arch::sm(100));
    assert_eq!(sites.len(), 11);
    assert_eq!((sites[0].line, sites[0].source), (30, Some(("forms.cu", 7))));
    assert_eq!(sites[0].text, "fma.rn.f32 %f0, %f1, %f2, %f0");
    assert_eq!((sites[4].precision, sites[9].function), (Precision::F64, "helper"));
}

#[test]
fn splitting_is_idempotent_and_goes_by_precision() {
    let text = fixture("containers/forms.ptx");
    let floats = split(&text, &[Precision::F32], None).unwrap();
    let left: Vec<_> =
        Ptx::parse(floats.as_bytes()).unwrap().sites().map(|s| s.precision).collect();
    assert_eq!(left, [Precision::F64, Precision::F16, Precision::F16, Precision::F16]);

    let all = split(&text, &Precision::ALL, None).unwrap();
    assert_eq!(split(floats.as_bytes(), &Precision::ALL, None).unwrap(), all);
    assert!(!Ptx::parse(all.as_bytes()).unwrap().may_fuse(&Precision::ALL));
    assert!(is_split_of(&text, floats.as_bytes()).unwrap());
    assert!(!is_split_of(&text, floats.replace("add.rz", "add.rn").as_bytes()).unwrap());
}

#[test]
fn a_kernel_is_split_with_the_functions_that_only_it_calls() {
    let text = split(&fixture("containers/forms.ptx"), &Precision::ALL, Some("forms")).unwrap();
    let left: Vec<_> = Ptx::parse(text.as_bytes()).unwrap().sites().map(|s| s.function).collect();
    assert_eq!(left, ["alone"]);
}

#[test]
fn a_function_that_other_code_may_call_cannot_be_split_for_one_kernel() {
    let f = ".func f() { fma.rn.f32 d, a, b, c; }";
    let through_pointer = ".entry a() { p: .callprototype _ (); call %rd, (), p; }";
    for functions in [
        format!("{f} .entry a() {{ call f; }} .entry b() {{ call f; }}"),
        format!(".visible {f} .entry a() {{ call f; }}"),
        format!("{f} .global .u64 table[1] = {{f}}; {through_pointer}"),
        format!("{f} .entry b() {{ mov.u64 %rd, f; }} {through_pointer}"),
    ] {
        assert_eq!(split(module(&functions).as_bytes(), &Precision::ALL, Some("a")), None);
    }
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
