//! What compiled code does for the follower: where it calls it, and where it only clears shadows.

use std::sync::atomic::Ordering::Relaxed;

use super::Follower;
use crate::emu::escort::{self, Clearing, Duty};
use crate::emu::kernel::Pc;
use crate::emu::lanes::Mask;
use crate::emu::memory::Memory;
use crate::emu::observer::{Event, Observer};
use crate::emu::op::{Guarded, MicroOp};
use crate::emu::registers::{Registers, RowId};
use crate::emu::shadow::code::{Action, Meaning, Results};

/// As [`escort::Hook`], for a follower of any launch.
pub type Hook =
    unsafe extern "C" fn(&mut Registers, &mut Memory, Mask, &Guarded, &mut Follower, usize) -> bool;

macro_rules! hooks {
    (|$r:ident, $memory:ident, $event:ident, $follower:ident| $($name:ident $body:block)*) => {$(
        // Only compiled code calls it, which needs these too.
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt"))]
        #[allow(unused_variables)]
        extern "C" fn $name(
            $r: &mut Registers,
            $memory: &mut Memory,
            lanes: Mask,
            guarded: &Guarded,
            $follower: &mut Follower,
            op: usize,
        ) -> bool {
            let $event = Event { pc: Pc { code: $follower.code, op }, guarded, lanes };
            $body
        }
    )*};
}

hooks! { |r, memory, event, follower|
    inspect { follower.inspect(event, r, memory) }
    prepare { follower.prepare(event.pc.op, event.guarded, event.lanes, r, memory) }
    load {
        if let MicroOp::Load(op) = &event.guarded.op {
            #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
            follower.load(crate::emu::vectors::Avx2::enabled_here(), op, event.lanes, r);
            #[cfg(not(all(target_arch = "x86_64", not(debug_assertions))))]
            follower.load_apart(op, event.lanes, r);
        }
        false
    }
    after {
        follower.after(event, r);
        true
    }
}

impl Follower<'_> {
    /// Any choice here gives the interpreter's shadows. What has been seen so far only makes it a quick one.
    pub(super) fn duty(&self, op: usize, guarded: &Guarded) -> Duty<escort::Hook<Self>> {
        let step = &self.plan.steps[op];
        let clears = |Results { rows, .. }: Results, rest| {
            let rows = rows.into_iter().filter(|&id| id != RowId::DISCARD).collect();
            Duty::Clears(Clearing { rows, ..rest })
        };
        match self.actions[op] {
            Action::Idle => Duty::Clears(Clearing::default()),
            Action::Clears(results) => clears(results, Clearing::default()),
            Action::MayClear(operands, results) if !step.has_met_shadows.load(Relaxed) => {
                let bare = operands.into_iter().filter(|&id| id != RowId::ZERO).collect();
                clears(results, Clearing { bare, ..Clearing::default() })
            }
            Action::Inner(call, results) => {
                clears(results, Clearing { permit: Some(call.into()), ..Clearing::default() })
            }
            Action::Quick(hook) => Duty::Instead(hook),
            Action::Load => Duty::Around(load, None),
            Action::MayClear(..) | Action::Ends(..) | Action::Other => {
                let has_more = step.ends.is_some()
                    || matches!(step.meaning, Meaning::Computes(_) | Meaning::Bits)
                    || matches!(guarded.op, MicroOp::Matrix(_));
                let before: escort::Hook<Self> =
                    if let Action::Other = self.actions[op] { prepare } else { inspect };
                Duty::Around(before, has_more.then_some(after))
            }
        }
    }
}
