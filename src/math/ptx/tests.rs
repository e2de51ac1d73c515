use super::ptx_sequences;

/// The start of `expf`, around the user's `%f1 * %f2 + %f3` and `result * %f2 + %f3`.
const EXP: [&str; 13] = [
    "fma.rn.f32 %x, %f1, %f2, %f3;",
    "mov.f32 %c, 0f3BBB989D;",
    "fma.rn.f32 %a, %x, %c, 0f3F000000;",
    "cvt.sat.f32.f32 %b, %a;",
    "fma.rm.f32 %j, %b, 0f437C0000, 0f4B400001;",
    "add.f32 %k, %j, 0fCB40007F;",
    "neg.f32 %n, %k;",
    "fma.rn.f32 %r, %x, 0f3FB8AA3B, %n;",
    "fma.rn.f32 %s, %x, 0f32A57060, %r;",
    "shl.b32 %scale, %j, 23;",
    "ex2.approx.ftz.f32 %e, %s;",
    "mul.f32 %y, %e, %scale;",
    "fma.rn.f32 %z, %y, %f2, %f3;",
];
const OF_EXP: [Option<&str>; 6] = [None, Some("exp"), Some("exp"), Some("exp"), Some("exp"), None];

fn module(heading: &str, body: &str) -> String {
    format!(".version 8.0\n.target sm_80\n{heading}(.param .f32 p)\n{{\n{body}\nret;\n}}\n")
}

/// Of each `fma`, in the order of the text.
fn labels(text: &str) -> Vec<Option<&'static str>> {
    let sequences = ptx_sequences(text.as_bytes());
    text.match_indices("fma.").map(|(start, _)| sequences.at(start)).collect()
}

#[test]
fn the_user_s_sites_around_a_function_are_not_its_own() {
    assert_eq!(labels(&module(".entry k", &EXP.join("\n"))), OF_EXP);
}

#[test]
fn line_tables_scopes_and_comments_change_nothing() {
    let noise = "\n.loc 1 2 3, function_name $L__info_string0+4, inlined_at 1 5 6\n\
        { .reg .b32 t; /* } */ ld.global.L1::no_allocate.b32 t, [%rd1+-4]; }\n.loc 1 7 0\n";
    assert_eq!(labels(&module(".entry k", &EXP.join(noise))), OF_EXP);
}

#[test]
fn blocks_are_followed_in_the_order_in_which_they_run() {
    let (first, second) = (EXP[..7].join("\n"), EXP[7..].join("\n"));
    let body = format!("bra.uni FIRST;\nSECOND:\n{second}\nret;\nFIRST:\n{first}\nbra.uni SECOND;");
    assert_eq!(labels(&module(".entry k", &body)), [&OF_EXP[3..], &OF_EXP[..3]].concat());
}

#[test]
fn functions_that_are_not_inlined_are_known_by_name() {
    for (heading, label) in [
        (".func (.param .b32 result) sinf", Some("sin")),
        (".func (.param .b32 result) __nv_log1pf", Some("log1p")),
        (".func __internal_accurate_pow", Some("pow")),
        (".func _Z4sinff", None),
        (".entry sinf", None),
    ] {
        assert_eq!(labels(&module(heading, EXP[0])), [label], "{heading}");
    }
}

#[test]
fn a_sum_of_bfloat16_is_told_from_a_multiply_add() {
    let label = |constant, operands| {
        let body = format!("mov.b32 c, {constant}; fma.rn.bf16x2 d, {operands};");
        labels(&module(".entry k", &body))[0].is_some()
    };
    assert!(label("0x3f803f80U", "a, c, b") && label("0x80008000U", "a, b, c"));
    assert!(
        !label("0x3f80U", "a, c, b") && !label("0", "a, b, c") && !label("0x40004000", "a, c, b")
    );
}

#[test]
fn damaged_text_is_no_trouble() {
    let text = module(
        ".entry k",
        &format!("L: @!%p bra L;\n{}\nrcp.rn.f32;\nfma.f32 1.;", EXP.join("\n")),
    );
    let mut random = fastrand::Rng::with_seed(1);
    for cut in 0..text.len() {
        let mut bytes = text.clone().into_bytes();
        assert_eq!(ptx_sequences(&bytes[..cut]).at(0), None);
        bytes[cut] = random.choice(b"{}[];:,.@-0 \xff").copied().unwrap();
        assert_eq!(ptx_sequences(&bytes).at(0), None);
    }
}
