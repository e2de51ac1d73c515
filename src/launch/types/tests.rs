use super::Element::*;
use super::*;
use crate::cubin::Cubin;
use crate::files::fixture;
use crate::launch::Buffer;

fn buffer(element: Element) -> Argument {
    Argument::Buffer(Buffer::shaped(element, vec![1], vec![0; element.size()]))
}

/// The other arguments are raw bytes.
fn check(cubin: &Cubin, name: &str, position: usize, argument: Argument) -> Result<()> {
    let is_named = |own: &str| own == name || own.starts_with(&format!("_Z{}{name}", name.len()));
    let kernel = cubin.code().iter().find(|code| is_named(code.name)).expect(name);
    let mut args = vec![buffer(U8); kernel.parameters.len()];
    args[position] = argument;
    Launch::new(name, 1, 1, args).check_types(kernel, cubin.target().unwrap())
}

fn for_each_target(test: impl Fn(&Cubin)) {
    for arch in ["sm_70", "sm_80", "sm_90", "sm_120"] {
        test(&Cubin::parse(&fixture(&format!("launches/types.{arch}.cubin"))).unwrap());
    }
}

#[test]
fn a_buffer_is_refused_only_for_a_type_that_the_source_rules_out() {
    let cases: &[(&str, &[Element], &[Element])] = &[
        ("guarded", &[F32, I32, U64, U8, I8], &[F64, F16, Bf16, I64]),
        ("writes_float", &[F32], &[F64, F16, I64]),
        ("divides_double", &[F64, I64], &[F32, F16]),
        ("writes_double", &[F64], &[F32, I32]),
        ("reads_half", &[F16, I16], &[F32, F64, Bf16]),
        ("reads_half2", &[F16, I16, U32], &[F32, F64, Bf16]),
        ("reads_bf16", &[Bf16, I16], &[F32, F64]),
        ("gathers", &[I32], &[I64, F64]),
        ("gathers_narrowed", &[I64], &[]),
        ("reads_float4", &[F32], &[F64]),
        ("adds_atomically", &[F32], &[F64]),
        ("through_shared", &[F32], &[F64]),
        ("copies", &[F64, F32, I64], &[]),
        ("upper_word", &[F64], &[]),
        ("packs_key", &[I64], &[]),
        ("switches", &[F32, F64, I64], &[]),
        ("whole_struct", &[F32, F64], &[]),
        ("one_field", &[F32, F64], &[]),
        ("declared", &[F32, I32], &[F64, I64]),
        ("declared_long", &[I64], &[I32, F64]),
        ("cast_to_double", &[F32, F64], &[]),
        ("wide_move", &[F32, F16], &[F64]),
        ("float_maximum", &[I32, F32], &[I64, F64]),
    ];
    for_each_target(|cubin| {
        let wrong = cases.iter().flat_map(|&(name, right, wrong)| {
            let all = right.iter().chain(wrong).map(move |&own| (name, own, right.contains(&own)));
            all.filter(|&(name, own, is_right)| {
                check(cubin, name, 0, buffer(own)).is_ok() != is_right
            })
        });
        assert_eq!(wrong.collect::<Vec<_>>(), [], "{}", cubin.arch());
    });
}

#[test]
fn an_integer_and_a_float_do_not_pass_for_each_other() {
    for_each_target(|cubin| {
        for (name, position, argument, advice) in [
            ("guarded", 3, Argument::from(2), Some("`f32:`")),
            ("guarded", 3, Argument::from(2f32), None),
            ("guarded", 3, Argument::from(0), None),
            ("guarded", 3, Argument::from(0x4000_0000_u32), None),
            ("guarded", 2, Argument::from(2), None),
            ("declared", 2, Argument::from(2f32), Some("`i32:`")),
        ] {
            let message = check(cubin, name, position, argument).err().map(|own| own.to_string());
            let found = message.as_ref().map(|text| text.rsplit(' ').next().unwrap());
            assert_eq!(found, advice, "{name} {}", cubin.arch());
        }
    });
}

/// The mangled names tell the types, and the code alone must never contradict them.
#[test]
#[ignore = "needs UNFUSE_CORPUS"]
fn the_code_of_a_library_agrees_with_its_declarations() {
    let (mut pointers, mut caught, mut refused) = (0, 0, Vec::new());
    for path in crate::files::corpus() {
        let bytes = crate::files::read(&path);
        let cubin = Cubin::parse(&bytes).unwrap();
        for kernel in cubin.code().iter().filter(|code| code.is_kernel) {
            let types = signature::parameters(kernel.name).unwrap_or_default();
            let usages = Usage::of_all(kernel, cubin.target().unwrap());
            for (n, (declared, usage)) in types.iter().zip(usages.iter().flatten()).enumerate() {
                let problem = match *declared {
                    Declared::Pointer { element, .. } if element.kind() != Kind::Unsigned => {
                        let other = if element == F64 { F32 } else { F64 };
                        pointers += 1;
                        caught += usize::from(mismatch_in_code(other, usage).is_some());
                        buffer_problem(element, Declared::Unknown, usage)
                    }
                    Declared::Value(element) => {
                        value_problem(&Value::scalar(element, 1), Declared::Unknown, usage)
                    }
                    _ => None,
                };
                refused.extend(problem.map(|problem| format!("{} {n} {problem}", kernel.name)));
            }
        }
    }
    println!("a wrong type is caught for {caught} of {pointers} pointers");
    assert_eq!(refused, [""; 0]);
    assert!(3 * caught > pointers);
}
