//! Memory and modules that outlive a launch.

use super::own_fixture;
use crate::device::{Address, Allocation, Call, Context, Device, DeviceError, Geometry, Module};
use crate::emu::Emulator;
use crate::files::fixture;

const WARP: Geometry = Geometry {
    grid: crate::device::Dimensions { x: 1, y: 1, z: 1 },
    block: crate::device::Dimensions { x: 32, y: 1, z: 1 },
    shared: 0,
    cluster: None,
};

fn filled(context: &mut dyn Context, values: &[f32]) -> Allocation {
    let allocation = context.allocate(size_of_val(values), "a test's buffer").unwrap();
    context.write(allocation.address, bytemuck::cast_slice(values)).unwrap();
    allocation
}

fn floats(context: &mut dyn Context, allocation: Allocation) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(&context.content(allocation).unwrap())
}

/// `out[i] = in[i] * softening[0] + last[i]`, and then `last[i] = in[i]`.
fn soften(
    context: &mut dyn Context,
    module: Module,
    buffers: [Allocation; 2],
) -> Result<(), String> {
    let [from, to] = buffers.map(|buffer| buffer.address.0.to_le_bytes());
    let ending = context.launch(&Call::new(module, "softened", WARP, &[&from, &to]));
    ending.map_err(|error| error.to_string())?.map(drop).map_err(|abort| abort.message)
}

#[test]
fn each_launch_sees_its_own_parameters_and_what_earlier_ones_left() {
    let (emulator, cubin) = (Emulator::default(), fixture("launches/softened.cubin"));
    let context = &mut *emulator.start().unwrap();
    let [module, twin] = [(); 2].map(|()| context.load(&cubin).unwrap());
    let [a, b] = [3.0, 0.0].map(|value| filled(context, &[value; 32]));
    let softening = context.variable(module, "softening").unwrap().unwrap().address;

    context.write(softening, &2f32.to_le_bytes()).unwrap();
    soften(context, module, [a, b]).unwrap();
    assert_eq!(floats(context, b), [6.0; 32]);
    context.write(softening, &10f32.to_le_bytes()).unwrap();
    soften(context, module, [b, a]).unwrap();
    assert_eq!(floats(context, a), [63.0; 32]);
    soften(context, twin, [a, b]).unwrap();
    assert_eq!(floats(context, b), [0.0; 32]);
}

#[test]
fn what_was_freed_or_unloaded_is_gone() {
    let emulator = Emulator::default();
    let context = &mut *emulator.start().unwrap();
    let module = context.load(&fixture("launches/softened.cubin")).unwrap();
    let [a, b] = [(); 2].map(|()| filled(context, &[1.0; 32]));
    let last = context.variable(module, "last").unwrap().unwrap();
    assert!(context.write(Address(a.address.0 + 126), &[0; 4]).is_err());

    context.free(b).unwrap();
    assert!(matches!(context.free(b), Err(DeviceError::NotAllocated { .. })));
    filled(context, &[1.0; 32]);
    assert!(soften(context, module, [a, b]).unwrap_err().contains("which is in no buffer"));
    context.unload(module).unwrap();
    assert!(context.content(last).is_err());
    assert!(soften(context, module, [a, a]).unwrap_err().contains("not loaded"));
}

/// With one buffer as input and output, each row of blocks reads what the row before it wrote.
#[test]
fn a_stencil_gives_the_bits_of_a_host_loop_on_any_number_of_threads_also_in_place() {
    let (emulator, cubin) = (Emulator::default(), own_fixture("speed", "sm_80"));
    let (width, height, rate) = (32usize, 3000usize, 0.21f64);
    let mut random = fastrand::Rng::with_seed(3);
    let start: Vec<_> = (0..width * height).map(|_| random.f64()).collect();
    for (is_in_place, threads) in
        [false, true].into_iter().flat_map(|own| [1, 2, 5].map(|n| (own, n)))
    {
        let mut expected = start.clone();
        for y in 1..height - 1 {
            let old = if is_in_place { &expected } else { &start };
            let new = (y * width + 1..(y + 1) * width - 1).map(|at| {
                let around = old[at - 1] + old[at + 1] + old[at - width] + old[at + width];
                rate.mul_add((-4f64).mul_add(old[at], around), old[at])
            });
            let new: Vec<_> = new.collect();
            expected[y * width + 1..][..new.len()].copy_from_slice(&new);
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let found = pool.install(|| {
            let context = &mut *emulator.start().unwrap();
            let module = context.load(&cubin).unwrap();
            let [other, to] = [(); 2].map(|()| filled(context, bytemuck::cast_slice(&start)));
            let [from, out] =
                [if is_in_place { to } else { other }, to].map(|own| own.address.0.to_le_bytes());
            let sizes = [width, height].map(|size| (size as u32).to_le_bytes());
            let arguments: [&[u8]; 5] = [&from, &out, &sizes[0], &sizes[1], &rate.to_le_bytes()];
            let geometry = Geometry { grid: [1, height as u32, 1].into(), ..WARP };
            context.launch(&Call::new(module, "stencil", geometry, &arguments)).unwrap().unwrap();
            context.take(to).unwrap()
        });
        assert!(
            found == bytemuck::cast_slice::<_, u8>(&expected),
            "{threads} threads, in place: {is_in_place}"
        );
    }
}

/// In one allocation with its inputs, the sums cannot be left for later.
#[test]
fn atomic_sums_are_those_of_a_host_loop_on_any_number_of_threads() {
    let (emulator, cubin) = (Emulator::default(), own_fixture("speed", "sm_80"));
    let (count, size, mut random) = (200_000usize, 50usize, fastrand::Rng::with_seed(4));
    let inputs = Vec::from_iter((0..2 * count).map(|_| random.f32() * 0.9));
    let (mut expected, (places, weights)) = (vec![0f32; size], inputs.split_at(count));
    for (place, weight) in places.iter().zip(weights) {
        let cell = (place * size as f32) as usize;
        expected[cell] += place.mul_add(size as f32, -(cell as f32)) * weight;
    }
    for (is_apart, threads) in [(true, 1), (true, 2), (true, 5), (false, 3)] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            let context = &mut *emulator.start().unwrap();
            let module = context.load(&cubin).unwrap();
            let all = filled(context, &[&inputs[..], &vec![0.0; size]].concat());
            let at = |index: usize| all.address.0 + 4 * index as u64;
            let cells = match is_apart {
                true => filled(context, &vec![0.0; size]),
                false => Allocation { address: Address(at(2 * count)), size: 4 * size },
            };
            let [places, weights, sums] = [at(0), at(count), cells.address.0].map(u64::to_le_bytes);
            let sizes = [count, size].map(|size| (size as u32).to_le_bytes());
            let arguments: [&[u8]; 5] = [&places, &weights, &sums, &sizes[0], &sizes[1]];
            let geometry = Geometry::new((count as u32).div_ceil(96).into(), 96.into(), 0);
            let call =
                Call { is_traced: true, ..Call::new(module, "scatter", geometry, &arguments) };
            let trace = context.launch(&call).unwrap().unwrap().trace.unwrap();
            assert_eq!(floats(context, cells), expected, "{threads} threads");
            assert_eq!(
                trace.written,
                Vec::from_iter(Some(cells.address.0..cells.address.0 + 4 * 45))
            );
        });
    }
}
