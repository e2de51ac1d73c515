//! Hooks that do a micro-op together with its shadows, while the operands are in the host's registers.

use super::lanes::Width;
use super::{doubles, floats};
use crate::emu::execute::{compare, float};
use crate::emu::lanes::Mask;
use crate::emu::memory::Memory;
use crate::emu::number::Rounding;
use crate::emu::op::{Arithmetic, Guarded, MicroOp};
use crate::emu::registers::Registers;
use crate::emu::shadow::follow::{Follower, Hook};
use crate::emu::shadow::quick::Care;
use crate::emu::vectors::{Avx2, Avx512, apart};

/// Each body says whether it has done its micro-op. If not, the hook after its `=>` is tried.
///
/// The first name is for the vectors, and the second for
/// any that give the same bits, of which builds with debug assertions have only one kind.
macro_rules! shortcuts {
    (@for $module:ident $vectors:ident $features:literal
        ($v:ident, $any:ident, $r:ident, $lanes:ident, $file:ident, $seal:ident, $known:ident)
        $($name:ident $(<$(const $parameter:ident: bool),*>)?($pattern:pat) $body:block $(=> $other:expr;)?)*
    ) => {
        mod $module {
            use super::*;
            $(
                #[target_feature(enable = $features)]
                #[inline(never)]
                #[allow(unused_variables)]
                pub extern "C" fn $name $(<$(const $parameter: bool),*>)?(
                    $r: &mut Registers,
                    memory: &mut Memory,
                    $lanes: Mask,
                    guarded: &Guarded,
                    follower: &mut Follower,
                    op: usize,
                ) -> bool {
                    let $v = $vectors::enabled_here();
                    #[cfg(debug_assertions)]
                    let $any = crate::emu::vectors::Kind::widest();
                    #[cfg(not(debug_assertions))]
                    let $any = $v;
                    if let ($pattern, Some(($file, $seal, $known))) = (&guarded.op, follower.for_shortcut(op))
                        && $body
                    {
                        return true;
                    }
                    false $(|| $other($r, memory, $lanes, guarded, follower, op))?
                }
            )*
        }
    };
    ($names:tt $($all:tt)*) => {
        shortcuts!(@for narrow Avx2 "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt" $names $($all)*);
        shortcuts!(@for wide Avx512 "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt"
            $names $($all)*);
    };
}

shortcuts! { (v, any, r, lanes, file, seal, known)
    usual_floats<const MULTIPLIES: bool, const ADDS: bool, const IS_LIGHT: bool>(
        MicroOp::FloatAdd(op) | MicroOp::FloatMultiply(op) | MicroOp::FloatFused(op)
    ) {
        let is_done = floats::usual::<_, MULTIPLIES, ADDS, IS_LIGHT>(v, op, seal, known, lanes, file, r);
        if is_done && op.flush {
            let own = &mut *r;
            apart!(any, float::floats(any, own, lanes, op, Arithmetic::of(MULTIPLIES, ADDS)));
        }
        is_done
    } => any_floats::<MULTIPLIES, ADDS>;
    any_floats<const MULTIPLIES: bool, const ADDS: bool>(
        MicroOp::FloatAdd(op) | MicroOp::FloatMultiply(op) | MicroOp::FloatFused(op)
    ) {
        let arithmetic = Arithmetic::of(MULTIPLIES, ADDS);
        let is_done = floats::compute(v, (op, arithmetic), seal, known, lanes, file, r);
        if is_done {
            float::floats(any, r, lanes, op, arithmetic);
        }
        is_done
    }
    any_doubles<const MULTIPLIES: bool, const ADDS: bool>(MicroOp::Double(op)) {
        doubles::compute::<_, MULTIPLIES, ADDS>(v, op, seal, known, lanes, file, r)
    }
    compare_floats(MicroOp::CompareFloats { test, flush }) {
        let agree = floats::agree(v, [test.a, test.b], lanes, file, r);
        if agree {
            compare::floats(any, r, lanes, test, *flush);
        }
        agree
    }
    compare_doubles(MicroOp::CompareDoubles(test)) {
        let agree = doubles::agree(v, [test.a, test.b], lanes, file, r);
        if agree {
            compare::doubles(any, r, lanes, test);
        }
        agree
    }
}

pub fn of<V: Width>(_: V, op: &MicroOp, care: Care) -> Option<Hook> {
    macro_rules! hook {
        ($($name:tt)*) => {
            if V::IS_512 { wide::$($name)* as Hook } else { narrow::$($name)* }
        };
    }
    macro_rules! floats {
        ($($form:literal),*) => {
            match care {
                Care::Light => hook!(usual_floats::<$($form,)* true>),
                Care::Usual => hook!(usual_floats::<$($form,)* false>),
                Care::ErrorTerm => hook!(any_floats::<$($form),*>),
            }
        };
    }
    Some(match op {
        MicroOp::FloatAdd(_) => floats!(false, true),
        MicroOp::FloatMultiply(_) => floats!(true, false),
        MicroOp::FloatFused(_) if care == Care::ErrorTerm => hook!(any_floats::<true, true>),
        MicroOp::FloatFused(_) => hook!(usual_floats::<true, true, false>),
        MicroOp::Double(op) if op.rounding == Rounding::Nearest => match op.arithmetic {
            Arithmetic::Add => hook!(any_doubles::<false, true>),
            Arithmetic::Multiply => hook!(any_doubles::<true, false>),
            Arithmetic::Fused => hook!(any_doubles::<true, true>),
        },
        MicroOp::CompareFloats { .. } => hook!(compare_floats),
        MicroOp::CompareDoubles(_) => hook!(compare_doubles),
        _ => return None,
    })
}
