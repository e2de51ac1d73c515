//! Why a block did not run to its end.

use crate::launch::AbortKind;

#[derive(Debug)]
pub enum Stop {
    Fault(Box<Fault>),
    /// The block needs to see what earlier blocks wrote, and must be run again after them.
    OutOfTurn,
}

#[derive(Debug)]
pub struct Fault {
    pub lane: usize,
    pub reason: String,
    /// `None` where it is the emulator that falls short, and not the kernel.
    pub kind: Option<AbortKind>,
}

impl Stop {
    #[cold]
    pub fn fault(lane: usize, reason: impl Into<String>) -> Self {
        Self::Fault(Box::new(Fault { lane, reason: reason.into(), kind: Some(AbortKind::Fault) }))
    }

    #[cold]
    pub fn hang(lane: usize, reason: &str) -> Self {
        Self::Fault(Box::new(Fault { lane, reason: reason.into(), kind: Some(AbortKind::Hang) }))
    }

    #[cold]
    pub fn unsupported(lane: usize, what: &str) -> Self {
        let reason = format!("the emulator does not model {what}; run it on a GPU (--device gpu)");
        Self::Fault(Box::new(Fault { lane, reason, kind: None }))
    }
}
