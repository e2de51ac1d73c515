//! Why a block did not run to its end.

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
    /// Whether it is the emulator that falls short, and not the kernel.
    pub unsupported: bool,
}

impl Stop {
    #[cold]
    pub fn fault(lane: usize, reason: impl Into<String>) -> Self {
        Self::Fault(Box::new(Fault { lane, reason: reason.into(), unsupported: false }))
    }

    #[cold]
    pub fn unsupported(lane: usize, what: &str) -> Self {
        let reason = format!("the emulator does not model {what}; run it on a GPU (--device gpu)");
        Self::Fault(Box::new(Fault { lane, reason, unsupported: true }))
    }
}
