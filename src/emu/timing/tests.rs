//! Faults that are planted in ptxas's code must be caught. `emu::tests` holds other code to having none.

use std::collections::BTreeMap;

use super::{Lacking, Step};
use crate::cubin::Cubin;
use crate::device::Context;
use crate::emu::tests::{ARCHS, Runner, models};
use crate::files::fixture;
use crate::isa::latency::Dependence::{self, *};
use crate::isa::{BarrierSet, Control, Flow, Op, Target, Unit, Word};

/// The instruction whose control bits change, its new ones, and what must come of it.
struct Plant {
    changed: usize,
    control: Control,
    later: usize,
    dependence: Dependence,
    lacks_wait: bool,
}

fn is_plain(step: &Step) -> bool {
    step.instr.overwrites() && step.instr.flow() == Flow::Next && step.instr.unit() != Unit::Control
}

/// Only what is a fault by the definition of the control bits, whatever the tables say.
fn plants(steps: &[&Step], earlier: usize) -> Vec<Plant> {
    let (first, mut plants) = (steps[earlier], Vec::new());
    let mut straight =
        (earlier + 1..steps.len()).take_while(|&n| is_plain(first) && is_plain(steps[n]));
    let (results, sources) = (first.writes.general(), first.reads.general());
    let Some(next) = straight.clone().next() else { return plants };
    if matches!(first.instr.unit(), Unit::Fp32 | Unit::Alu)
        && steps[next].reads.intersects(&results)
    {
        let (control, dependence) = (Control { stall: 2, ..first.control }, ReadAfterWrite);
        plants.push(Plant {
            changed: earlier,
            control,
            later: next,
            dependence,
            lacks_wait: false,
        });
    }
    let Some(later) = straight.find(|&n| !steps[n].control.wait.is_empty()) else { return plants };
    let (waiter, is_late) = (steps[later], first.instr.unit().is_scoreboarded());
    let is_quick = matches!(waiter.instr.unit(), Unit::Fp32 | Unit::Alu | Unit::IntMultiply);
    let dependences = [
        (ReadAfterWrite, waiter.reads.intersects(&results)),
        (WriteAfterWrite, is_quick && waiter.writes.intersects(&results)),
        (WriteAfterRead, is_quick && waiter.writes.intersects(&sources)),
    ];
    for (dependence, _) in dependences.into_iter().filter(|&(_, holds)| holds && is_late) {
        let control = Control { wait: BarrierSet::EMPTY, ..waiter.control };
        plants.push(Plant { changed: later, control, later, dependence, lacks_wait: true });
    }
    // The wait stays, but there is nothing for it to wait for.
    let mut between = (earlier + 1..later).map(|n| steps[n].instr);
    if is_late
        && dependences[0].1
        && between.all(|own| own.word().barriers().is_empty() && own.op() != Op::Bar)
    {
        let (control, dependence) =
            (Control { write_barrier: None, ..first.control }, ReadAfterWrite);
        plants.push(Plant { changed: earlier, control, later, dependence, lacks_wait: true });
    }
    plants
}

#[test]
fn planted_faults_are_caught() {
    const MOST_OF_A_KIND: usize = 2;
    let mut caught = BTreeMap::new();
    let files = ["divide", "switch_table", "atomics", "warp_sync", "recursion", "stencil"];
    for example in models::examples().iter().filter(|own| files.contains(&own.file)) {
        for arch in ARCHS {
            let original = fixture(&format!("{arch}/{}.cubin", example.file));
            let cubin = Cubin::parse(&original).unwrap();
            let all = Step::all_of(&cubin, Target::of(cubin.arch()).unwrap());
            let steps = Vec::from_iter(all[0].iter().flatten());
            let ran =
                Runner::default().with_call(&original, &example.launch, |machine, mut call| {
                    call.is_traced = true;
                    machine.launch(&call).unwrap().unwrap().trace.unwrap().ran
                });
            let mut tried = BTreeMap::new();
            for plant in
                (0..steps.len()).filter(|&n| ran.0.holds(0, n)).flat_map(|n| plants(&steps, n))
            {
                let kind = (plant.dependence, plant.lacks_wait, plant.changed == plant.later);
                if *tried.entry(kind).and_modify(|count| *count += 1).or_insert(1) > MOST_OF_A_KIND
                {
                    continue;
                }
                let (mut faulty, bytes) = (original.clone(), cubin.code()[0].bytes);
                let at = original.element_offset(&bytes[plant.changed * Word::BYTES]).unwrap();
                let word = steps[plant.changed].instr.word().with_control(plant.control);
                faulty[at..][..Word::BYTES].copy_from_slice(&word.to_bytes());
                let (_, clashes) = Runner::default().timed(&faulty, &example.launch);
                let is_found = clashes.iter().any(|own| {
                    (own.later.1, own.dependence) == (plant.later, plant.dependence)
                        && (own.lacking == Lacking::Wait) == plant.lacks_wait
                });
                assert!(
                    is_found,
                    "{arch} {}, {kind:?} at {}: {clashes:?}",
                    example.file, plant.changed
                );
                *caught.entry(kind).or_insert(0) += 1;
            }
        }
    }
    println!("{caught:?}");
    assert!(caught.len() >= 4 && caught.values().sum::<usize>() >= 100, "{caught:?}");
}
