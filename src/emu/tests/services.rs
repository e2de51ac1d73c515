//! What kernels ask of the driver: memory, and launches.

use super::runner::on_several_threads;
use super::{Runner, own_fixture, run, words, zeros};
use crate::cubin::Cubin;
use crate::device::{Call, Context};
use crate::launch::Launch;

const TARGETS: [&str; 3] = ["sm_70", "sm_90", "sm_120"];

#[test]
fn what_one_launch_allocates_another_can_read_and_free() {
    let of_list =
        |i: u32| (0..i % 5).rev().fold(0u32, |all, n| all.wrapping_mul(1000).wrapping_add(i + n));
    let launch = Launch::new("consume", 32, 8, vec![zeros(256)]);
    on_several_threads(|| {
        for arch in TARGETS {
            let ((), buffers) = Runner::default().with_call(
                &own_fixture("heap", arch),
                &launch,
                |machine, call| {
                    let build = Call { kernel: "build", arguments: &[], ..call };
                    [build, call]
                        .iter()
                        .for_each(|call| drop(machine.launch(call).unwrap().unwrap()));
                },
            );
            assert_eq!(words(&buffers[0]), Vec::from_iter((0..256).rev().map(of_list)), "{arch}");
        }
    });
}

#[test]
fn a_full_heap_gives_a_null_pointer() {
    let launch = Launch::new("exhaust", 1, 1, vec![zeros(3)]);
    assert_eq!(words(&Runner::default().run(&own_fixture("heap", "sm_70"), &launch)[0]), [1, 0, 1]);
}

#[test]
fn a_block_from_malloc_has_bounds_and_is_freed_once() {
    let causes = [
        "byte 40 of a block from the kernel's malloc, which has 40",
        "in no buffer",
        "free already",
    ];
    for (how, cause) in (0..).zip(causes) {
        let launch = Launch::new("misuse", 1, 1, vec![zeros(1), i32::into(how)]);
        let message = Runner::default().failure(&own_fixture("heap", "sm_90"), &launch);
        assert!(message.contains(cause), "{message}");
    }
}

fn tree(name: u32, depth: u32) -> Vec<u32> {
    if depth == 0 {
        return vec![name];
    }
    let [left, right] = [1, 2].map(|n| tree(name * 10 + n, depth - 1));
    [vec![name], left, right, vec![(name * 10 + 5) * 100 + 23]].concat()
}

#[test]
fn children_run_in_the_order_of_their_stream_and_tails_run_last() {
    let launch = Launch::new("tree", 1, 1, vec![zeros(23), 7.into(), 3.into()]);
    for arch in TARGETS {
        let log = words(&run(&own_fixture("children", arch), &launch).buffers[0].bytes);
        assert_eq!((log[0], &log[1..]), (22, &*tree(7, 3)), "{arch}");
    }
}

#[test]
fn a_refused_launch_is_an_error_of_its_thread_alone() {
    let launch = Launch::new("refused", 1, 2, vec![zeros(6), zeros(2)]);
    let outcome = run(&own_fixture("children", "sm_90"), &launch);
    assert_eq!(words(&outcome.buffers[0].bytes), [0, 0, 0, 9, 9, 0]);
    assert_eq!(words(&outcome.buffers[1].bytes), [0, 0]);
}

#[test]
fn launches_without_end_are_a_hang() {
    let launch = Launch::new("endless", 1, 1, Vec::new());
    let message = Runner::default().failure(&own_fixture("children", "sm_70"), &launch);
    assert!(message.contains("more than 10000 launches"), "{message}");
}

#[test]
fn a_trace_holds_what_children_ran_and_wrote_but_not_their_parameters() {
    let bytes = own_fixture("children", "sm_70");
    let launch = Launch::new("delegate", 1, 1, vec![zeros(4), 2f32.into()]);
    let (trace, _) = Runner::default().with_call(&bytes, &launch, |machine, call| {
        machine.launch(&Call { is_traced: true, ..call }).unwrap().unwrap().trace.unwrap()
    });
    let cubin = Cubin::parse(&bytes).unwrap();
    let ran = cubin.code().iter().filter(|code| trace.ran.holds(code.id.index(), 0));
    let mut names = Vec::from_iter(ran.map(|code| code.name));
    names.sort_unstable();
    assert_eq!(names, ["delegate", "multiply_add"]);
    assert_eq!(Vec::from_iter(trace.written.iter().map(|own| own.end - own.start)), [12]);
}
