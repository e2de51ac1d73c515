//! Launches on a machine of the test's own: with their timing watched, compiled, and shadowed.

use std::collections::BTreeMap;

use super::BUDGET;
use crate::cubin::Cubin;
use crate::device::{Call, Context};
use crate::emu::machine::Machine;
use crate::emu::timing::{Clash, Step, Timing};
use crate::isa::Target;
use crate::launch::{Compiling, Emulator, Launch};

pub type Buffers = Vec<Vec<u8>>;

#[derive(Clone, Copy, Default)]
pub struct Runner {
    pub is_cooperative: bool,
}

impl Runner {
    /// What `job` gives, and the launch's buffers after it.
    pub fn with_call<T>(
        self,
        cubin: &[u8],
        launch: &Launch,
        job: impl FnOnce(&mut Machine, Call) -> T,
    ) -> (T, Buffers) {
        self.on(Emulator::default().with_compiling(Compiling::Always), cubin, launch, job)
    }

    fn on<T>(
        self,
        emulator: Emulator,
        cubin: &[u8],
        launch: &Launch,
        job: impl FnOnce(&mut Machine, Call) -> T,
    ) -> (T, Buffers) {
        let emulator = emulator.with_budget(BUDGET);
        let mut machine = Machine::new(&emulator);
        let staged = launch.stage(&mut machine, cubin).unwrap();
        let is_cooperative = self.is_cooperative;
        let result = staged.with_call(|call| job(&mut machine, Call { is_cooperative, ..call }));
        (
            result,
            staged.buffers.iter().map(|&buffer| machine.take(buffer).unwrap().into()).collect(),
        )
    }

    pub fn timed(self, bytes: &[u8], launch: &Launch) -> (Buffers, Vec<Clash>) {
        let cubin = Cubin::parse(bytes).unwrap();
        let target = Target::of(cubin.arch()).unwrap();
        let steps = Step::all_of(&cubin, target);
        let mut timing = Timing::new(&steps, target);
        let (ending, buffers) = self
            .with_call(bytes, launch, |machine, call| machine.launch_observed(&call, &mut timing));
        let ending = ending.map_err(|error| error.to_string());
        if let Err(why) = ending.and_then(|ending| ending.map_err(|abort| abort.message)) {
            panic!("{}: {why}", cubin.arch());
        }
        let (_, compiled) = self.with_call(bytes, launch, |machine, call| machine.launch(&call));
        assert!(compiled == buffers, "{} {}: compiled code differs", cubin.arch(), launch.kernel);
        (buffers, timing.clashes.into_iter().collect())
    }

    /// Of code that must be right in time.
    pub fn run(self, bytes: &[u8], launch: &Launch) -> Buffers {
        let (buffers, clashes) = self.timed(bytes, launch);
        if let Some(clash) = clashes.first() {
            let cubin = Cubin::parse(bytes).unwrap();
            let [earlier, later] = [clash.earlier, clash.later].map(|(code, index)| {
                let word = cubin.code()[code].words().nth(index).unwrap();
                crate::isa::describe(word, Target::of(cubin.arch()).unwrap(), Default::default())
            });
            let (arch, kernel, count) = (cubin.arch(), &launch.kernel, clashes.len());
            panic!("{arch} {kernel}, first of {count}: {clash:?}, from `{earlier}` to `{later}`");
        }
        self.assert_shadows_change_nothing(bytes, launch, &buffers);
        buffers
    }

    /// Nor may compiling change what they find.
    pub fn assert_shadows_change_nothing(self, cubin: &[u8], launch: &Launch, plain: &Buffers) {
        let [interpreted, compiled] = [Compiling::Never, Compiling::Always].map(|when| {
            let shadowing = crate::experiment::shadowing(false);
            let emulator = Emulator::default().with_compiling(when).shadowed(shadowing.clone());
            let (_, real) = self.on(emulator, cubin, launch, |machine, call| machine.launch(&call));
            assert!(&real == plain, "{} {when:?}: shadows change the real bits", launch.kernel);
            let found = shadowing.finish().findings;
            let (grades, losses) =
                (Vec::from_iter(found.grades()), BTreeMap::from_iter(found.losses.clone()));
            format!("{:#?}", (grades, losses, found.flaws, found.cases, found.decisions))
        });
        let difference = interpreted.lines().zip(compiled.lines()).find(|(a, b)| a != b);
        assert_eq!(difference, None, "{}: compiled code has other shadows", launch.kernel);
    }

    /// Why the launch stopped.
    pub fn failure(self, cubin: &[u8], launch: &Launch) -> String {
        let (ending, _) = self.with_call(cubin, launch, |machine, call| machine.launch(&call));
        ending.unwrap().expect_err(&launch.kernel).message
    }
}

pub fn on_several_threads(test: impl Fn() + Sync) {
    for threads in [1, 3] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&test);
    }
}
