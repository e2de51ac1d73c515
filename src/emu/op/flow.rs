//! What looks across the lanes of a warp, changes where they go next, or makes them wait.

use crate::emu::registers::{Condition, Flag, RowId};

#[derive(Clone, Copy, Debug)]
pub enum Collective {
    /// The predicate says that the partner is within the lane's segment.
    Shuffle {
        to: RowId,
        flag: Flag,
        values: RowId,
        by: RowId,
        shape: RowId,
        partner: Partner,
    },
    Vote {
        to: RowId,
        flag: Flag,
        condition: Condition,
        rule: Ballot,
    },
    /// The lanes that hold the same value. The predicate says that all do.
    Match {
        to: RowId,
        flag: Flag,
        values: [RowId; 2],
        only_if_all: bool,
    },
    Reduce {
        to: RowId,
        values: RowId,
        fold: Fold,
        signed: bool,
    },
    /// The first lane in which `candidates` holds: its number, and a predicate that holds in it.
    Elect {
        to: RowId,
        flag: Flag,
        candidates: Condition,
    },
    /// The first lane's value. The predicate says which lanes held another.
    MakeUniform {
        to: RowId,
        flag: Flag,
        values: RowId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partner {
    Indexed,
    Up,
    Down,
    Butterfly,
}

#[derive(Clone, Copy, Debug)]
pub enum Ballot {
    All,
    Any,
    Unanimous,
}

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    And,
    Or,
    Xor,
    Sum,
    Min,
    Max,
}

/// What a branch asks of the lanes that reach it together.
#[derive(Clone, Copy, Debug)]
pub enum Gathering {
    Any,
    /// `.U`: all of them want to take it.
    Unanimous,
    /// `.CONV`: they all want to, and are exactly those listed.
    Converged(RowId),
    /// `.DIV`: the opposite. So all lanes take it if its guard, given here, fails in any.
    Diverged(RowId, Condition),
}

/// What only the scheduler of a warp can do.
#[derive(Clone, Copy, Debug)]
pub enum Diversion {
    /// To the address `base + offset`, which can differ between lanes.
    Jump {
        base: u64,
        offset: [RowId; 2],
    },
    Exit,
    Yield,
    WarpSync {
        members: RowId,
        then: AfterSync,
    },
    EndCollective,
    /// The count of threads starts at bit `shift`.
    Barrier {
        id: RowId,
        threads: RowId,
        shift: u8,
        kind: BarrierKind,
    },
    ClusterBarrier(BarrierKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterSync {
    /// Lanes at the same instruction go on together.
    Together,
    /// Lanes that listed different members go on apart.
    Exclusive,
    /// Lanes from several places run one copy of the same code, known by its digest, and then each
    /// goes on at its own address `resume`.
    Collective { digest: u64, resume: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Arrive,
    Sync,
    Reduce(Reduction, Condition),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Count,
    All,
    Any,
}
