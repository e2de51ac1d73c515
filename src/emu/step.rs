//! An instruction in the form in which it runs.

use super::memory::Memory;
use super::registers::{Condition, Mask, Registers, Sink, Source};
use super::stop::Stop;

type Compute = dyn Fn(&mut Registers, Mask) + Send + Sync;
type Access = dyn Fn(&mut Registers, &mut Memory, Mask) -> Result<(), Stop> + Send + Sync;

/// What a closure must be for the threads that run blocks to share it.
pub trait Shareable: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shareable for T {}

pub struct Step {
    /// A lane takes part where both hold.
    pub guards: [Condition; 2],
    pub action: Action,
}

pub enum Action {
    Compute(Box<Compute>),
    Access(Box<Access>),
    Control(Box<Control>),
}

/// What changes where lanes go next, or makes them wait.
#[derive(Clone, Copy)]
pub enum Control {
    /// To an instruction of the same section.
    Branch {
        target: usize,
        when: Gathering,
    },
    /// To the address `base + offset`, which can differ between lanes.
    Jump {
        base: u64,
        offset: [Source; 2],
    },
    Exit,
    Yield,
    /// `BSYNC`, on the lanes that a convergence register lists.
    Converge(Source, Sink),
    WarpSync {
        members: Source,
        then: AfterSync,
    },
    EndCollective,
    /// One register as both operands has the count in its high half.
    Barrier {
        id: Source,
        threads: Source,
        kind: BarrierKind,
    },
}

/// What a branch asks of the lanes that reach it together.
#[derive(Clone, Copy)]
pub enum Gathering {
    Any,
    /// `.U`: all of them want to take it.
    Unanimous,
    /// `.CONV`: they all want to, and are exactly those listed.
    Converged(Source),
    /// `.DIV`: the opposite. So all lanes take it if its guard, given here, fails in any.
    Diverged(Source, Condition),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterSync {
    /// Lanes at the same instruction go on together.
    Together,
    /// Lanes that listed different members go on apart.
    Exclusive,
    /// Lanes from several places run one copy of the same code, known by its digest, and then each
    /// goes on at its own `resume`.
    Collective { digest: u64, resume: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierKind {
    Arrive,
    Sync,
    Reduce(Reduction, Condition),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}

/// Builds the closure a second time for a processor with wide vectors and FMA. The bits are the
/// same, since without them `mul_add` is a correctly rounded library call.
macro_rules! for_this_processor {
    ($(#[$doc:meta])* $name:ident, $variant:ident, |$($argument:ident: $type:ty),*| $(-> $result:ty)?) => {
        $(#[$doc])*
        pub fn $name(work: impl Fn($($type),*) $(-> $result)? + Shareable) -> Action {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                #[target_feature(enable = "avx2,fma")]
                fn vectorised(work: impl Fn($($type),*) $(-> $result)? + Shareable) -> Action {
                    Action::$variant(Box::new(move |$($argument),*| work($($argument),*)))
                }
                // SAFETY: the processor has both features.
                #[expect(unsafe_code)]
                return unsafe { vectorised(work) };
            }
            Action::$variant(Box::new(work))
        }
    };
}

for_this_processor! {
    /// For loops over lanes that vectorise. `work` must be marked `#[inline(always)]`.
    vector, Compute, |registers: &mut Registers, active: Mask|
}

for_this_processor! {
    /// The same for instructions that reach memory.
    vector_access, Access, |registers: &mut Registers, memory: &mut Memory, active: Mask| -> Result<(), Stop>
}

pub fn compute(work: impl Fn(&mut Registers, Mask) + Shareable) -> Action {
    Action::Compute(Box::new(work))
}

pub fn access(
    work: impl Fn(&mut Registers, &mut Memory, Mask) -> Result<(), Stop> + Shareable,
) -> Action {
    Action::Access(Box::new(work))
}

impl From<Control> for Action {
    fn from(control: Control) -> Self {
        Self::Control(Box::new(control))
    }
}
