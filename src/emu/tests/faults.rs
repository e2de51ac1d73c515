//! Kernels that must stop with a message, and blocks that must seem to run in order.

use super::{own_fixture, probes, read, run, zeros};
use crate::cubin::{AttributeId, Cubin, Edits};
use crate::error::Error;
use crate::files::{fixture, fixture_path};
use crate::launch::{Emulator, Launch};

fn launch(kernel: &str, blocks: u32, threads: u32, n: i32) -> Launch {
    Launch { shared: 128, ..Launch::new(kernel, blocks, threads, vec![zeros(100), n.into()]) }
}

fn failure(cubin: &[u8], launch: &Launch) -> Error {
    launch.run(&Emulator::default().with_budget(10_000), cubin).expect_err(&launch.kernel).into()
}

#[test]
fn a_fault_names_the_thread_the_line_and_the_cause() {
    let cases = [
        (
            "past_global",
            60,
            [
                "thread 40,0,0 of block 0,0,0",
                "faults.cu:7",
                "writes 4 bytes at byte 400 of argument 0, which has 400",
            ],
        ),
        ("past_global", 1 << 30, ["thread 0,0,0", "`STG.E", "at byte 4294967296 of argument 0"]),
        ("misaligned", 2, ["misaligned+0x", "faults.cu:8", "misaligned: it reads 4 bytes"]),
        (
            "past_shared",
            0,
            ["thread 32,0,0", "faults.cu:11", "byte 128 of shared memory, which has 128 bytes"],
        ),
        ("before_shared", 1, ["LDS", "faults.cu:45", "of shared memory, which has 128 bytes"]),
        (
            "past_stack",
            -1,
            ["STL", "faults.cu:17", "36 bytes below the top of the stack, which has 32"],
        ),
        (
            "past_constant",
            1,
            ["thread 3,0,0", "faults.cu:21", "byte 16 of a constant bank of 16 bytes"],
        ),
        ("endless", 1, ["faults.cu:22", "budget of 10000", "a larger budget"]),
        ("two_barriers", 1, ["BAR.SYNC", "faults.cu:23", "deadlock"]),
        ("two_syncs", 1, ["kernel two_syncs", "faults.cu:2", "deadlock"]),
        ("asserts", 50, ["thread 50,0,0", "faults.cu:31", "an assert failed"]),
    ];
    for arch in ["sm_70", "sm_90", "sm_120"] {
        for (kernel, n, parts) in cases {
            let Error::Input(message) =
                failure(&own_fixture("faults", arch), &launch(kernel, 1, 64, n))
            else {
                panic!("{kernel} is not reported as the kernel's fault");
            };
            assert!(
                parts.iter().all(|part| message.to_string().contains(part)),
                "{arch}: {message}"
            );
        }
    }
}

#[test]
fn what_is_not_modelled_stops_only_the_threads_that_reach_it() {
    let cubin = own_fixture("faults", "sm_70");
    run(&cubin, &launch("counter", 1, 32, 0));
    let error = failure(&cubin, &launch("counter", 1, 32, 1));
    assert!(
        matches!(&error, Error::Unsupported(message) if message.to_string().contains("does not model SR_PM3")),
        "{error}"
    );
}

#[test]
fn a_register_or_stack_that_is_not_declared_is_a_fault() {
    let original = fixture("sm_70/pressure.cubin");
    let cubin = Cubin::parse(&original).unwrap();
    let launch = Launch::new("pressure", 1, 1, vec![zeros(300), zeros(300), 1.into()]);
    for (id, cause) in [
        (AttributeId::REGCOUNT, "declares only 16 registers"),
        (AttributeId::MIN_STACK_SIZE, "stack, which has 16 bytes"),
    ] {
        let mut edits = Edits::new(&cubin);
        edits.set_attribute(
            cubin.code()[0].function_attributes.iter().find(|a| a.id == id).unwrap(),
            16,
        );
        let message = failure(&edits.write().unwrap(), &launch).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_function_from_another_file_is_named() {
    let launch = Launch::new("rdc_caller", 1, 1, vec![zeros(3), zeros(3)]);
    let message = failure(&fixture("sm_80/rdc_caller.cubin"), &launch).to_string();
    assert!(message.contains("rdc_leaf") && message.contains("link it"), "{message}");
}

#[test]
fn blocks_that_depend_on_each_other_give_the_same_result_on_any_number_of_threads() {
    let cubin = own_fixture("faults", "sm_70");
    let chain =
        std::iter::successors(Some(0i32), |last| Some(last.wrapping_mul(3).wrapping_add(1)));
    let cases: [(&str, Vec<i32>); 4] = [
        ("chain", chain.take(100).collect()),
        ("tickets", [99].into_iter().chain(0..99).collect()),
        ("look_back", (3..102).collect()),
        ("last_wins", vec![i32::from_le_bytes([96, 97, 98, 0])]),
    ];
    for threads in [1, 3, 8] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for (kernel, expected) in &cases {
            let outcome = pool.install(|| run(&cubin, &launch(kernel, 99, 1, 3)));
            assert_eq!(
                read(&outcome.buffers[0], i32::from_le_bytes)[..expected.len()],
                *expected,
                "{kernel}"
            );
        }
    }
}

#[test]
fn damaged_cubins_run_or_give_an_error() {
    let original = own_fixture("probes.object", "sm_90");
    let emulator = Emulator::default().with_budget(2000);
    let mut random = fastrand::Rng::with_seed(5);
    let mut errors = 0;
    for kernel in ["loops", "calls", "spaces"].repeat(40) {
        let mut damaged = original.clone();
        (0..4).for_each(|_| damaged[random.usize(..original.len())] ^= 1 << random.u8(..8));
        let launch = Launch {
            grid: 1.into(),
            block: 2.into(),
            ..probes::launch(kernel, &fixture_path("emu"))
        };
        errors += usize::from(launch.run(&emulator, &damaged).is_err());
    }
    assert!((1..120).contains(&errors));
}
