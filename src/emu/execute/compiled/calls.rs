//! The interpreter's own functions, as compiled code calls them.
//!
//! One that does not succeed has changed nothing that matters, so that the interpreter can do the
//! micro-op again and say what went wrong.

use super::line::{self, Miss};
use crate::emu::execute::{
    Surroundings, access, across_lanes, atomic, convert, float, half, integer, lanewise,
};
use crate::emu::lanes::{ALL, Mask};
use crate::emu::memory::View;
use crate::emu::op::{AddressMode, Load, MicroOp, Space, Store};
use crate::emu::registers::{Registers, RowId};
use crate::emu::vectors::{Vectors, widest};

/// The processor must have all that [`Avx2`](crate::emu::vectors::Avx2) stands for.
pub type Callee =
    unsafe extern "sysv64" fn(&mut Registers, &mut Surroundings, Mask, &MicroOp) -> bool;

macro_rules! callees {
    (|$v:ident, $r:ident, $around:ident, $lanes:ident, $op:ident|
        $($name:ident $(<$(const $parameter:ident: $kind:ty),*>)?($pattern:pat) $body:block)*
    ) => {$(
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        #[allow(unused_variables, irrefutable_let_patterns)]
        extern "sysv64" fn $name $(<$(const $parameter: $kind),*>)?(
            $r: &mut Registers,
            $around: &mut Surroundings,
            $lanes: Mask,
            $op: &MicroOp,
        ) -> bool {
            let $pattern = $op else { return false };
            #[cfg(debug_assertions)]
            let $v = crate::emu::vectors::Kind::widest();
            #[cfg(not(debug_assertions))]
            let $v = crate::emu::vectors::Avx2::enabled_here();
            $body
        }
    )*};
}

/// A form of address that has functions of its own. In those, it is known what the form leaves out.
#[inline(always)]
fn plain(is_global: bool, mode: AddressMode) -> (Space, AddressMode) {
    let AddressMode { base: [low, _], uniform: [offset, _], .. } = mode;
    let zero = RowId::ZERO;
    match is_global {
        true => (Space::Global, AddressMode { uniform: [zero; 2], scale: 0, ..mode }),
        false => {
            (Space::Shared, AddressMode { base: [low, zero], uniform: [offset, zero], ..mode })
        }
    }
}

/// The access with that form of address.
macro_rules! in_form {
    ($kind:ident, $op:ident) => {{
        let (space, address) = plain(IS_GLOBAL, $op.address);
        $kind { space, address, ..*$op }
    }};
}

callees! { |v, r, around, lanes, op|
    load_in_line<const N: usize, const IS_GLOBAL: bool>(MicroOp::Load(own)) {
        match line::load::<N>(v, r, &mut around.memory, &in_form!(Load, own)) {
            Ok(()) => true,
            Err(Miss::Narrowly) => load_in_pattern::<N, IS_GLOBAL, true>(r, around, lanes, op),
            Err(Miss::Scattered) => load_gathered::<N, IS_GLOBAL, true>(r, around, lanes, op),
        }
    }
    load_in_pattern<const N: usize, const IS_GLOBAL: bool, const IS_WHOLE: bool>(MicroOp::Load(own)) {
        let known = if IS_WHOLE { ALL } else { lanes };
        access::load_at_once::<N>(v, r, &mut around.memory, known, &in_form!(Load, own)).is_some()
            || load_gathered::<N, IS_GLOBAL, IS_WHOLE>(r, around, lanes, op)
    }
    load_gathered<const N: usize, const IS_GLOBAL: bool, const IS_WHOLE: bool>(MicroOp::Load(own)) {
        let known = if IS_WHOLE { ALL } else { lanes };
        access::load_gathered::<N>(v, r, &mut around.memory, known, &in_form!(Load, own)).is_some()
            || load(r, around, lanes, op)
    }
    load_of_some<const N: usize, const IS_GLOBAL: bool>(_) {
        match lanes {
            ALL => load_in_line::<N, IS_GLOBAL>(r, around, lanes, op),
            _ => load_in_pattern::<N, IS_GLOBAL, false>(r, around, lanes, op),
        }
    }
    store_in_line<const N: usize, const IS_GLOBAL: bool>(MicroOp::Store(own)) {
        lanes == ALL && line::store::<N>(v, r, &mut around.memory, &in_form!(Store, own)).is_some()
            || store(r, around, lanes, op)
    }
    load(MicroOp::Load(op)) { access::load(v, r, &mut around.memory, lanes, op).is_ok() }
    store(MicroOp::Store(op)) { access::store(v, r, &mut around.memory, lanes, op).is_ok() }
    load_constant(MicroOp::LoadConstant(op)) {
        access::load_constant(v, r, around.banks, lanes, op).is_ok()
    }
    reduce(MicroOp::Atomic(op)) { atomic::reduce(v, r, around, lanes, op).is_some() }
    reduce_at_once(_) { matches!(around.memory.global, View::Sole(_)) && reduce(r, around, lanes, op) }
    fetch(&MicroOp::Fetch { to, constant }) {
        r.put(v, to, lanes, v.splat(around.banks.value(constant)));
        true
    }
    multiply_wide(&MicroOp::MultiplyWide { ref to, a, b, ref c, signed, ref carries }) {
        integer::multiply_wide(v, r, lanes, to, (a, b, c), signed, carries);
        true
    }
    of_words(&MicroOp::Lanewise { to, operands, condition, ref function }) {
        lanewise::run(v, r, lanes, to, operands, r.test(condition), function);
        true
    }
    of_halves(MicroOp::Half(op)) {
        half::run(r, lanes, op);
        true
    }
    converted(&MicroOp::Convert { to, from, ref conversion }) {
        convert::run(v, r, lanes, [to, from], conversion);
        true
    }
    special(&MicroOp::Special { to, from, ref special }) {
        widest!(|v| float::special(v, r, lanes, [to, from], special));
        true
    }
    collective(MicroOp::AcrossLanes(op)) {
        across_lanes::run(v, r, lanes, op);
        true
    }
}

/// `is_whole` says that all lanes of a warp take part, and `may_wait` that an atomic may be put off.
pub fn callee(op: &MicroOp, is_whole: bool, may_wait: bool) -> Option<Callee> {
    macro_rules! by_form {
        ($op:ident, $plainly:ident, $other:ident) => {{
            let is_global = $op.space == Space::Global;
            match ($op.width.bytes, is_global) {
                _ if plain(is_global, $op.address) != ($op.space, $op.address) => $other,
                (4, true) => $plainly::<4, true>,
                (8, true) => $plainly::<8, true>,
                (16, true) => $plainly::<16, true>,
                (4, false) => $plainly::<4, false>,
                (8, false) => $plainly::<8, false>,
                (16, false) => $plainly::<16, false>,
                _ => $other,
            }
        }};
    }
    Some(match op {
        MicroOp::Load(op) if !op.is_ordinary() => load,
        MicroOp::Load(op) if is_whole => by_form!(op, load_in_line, load),
        MicroOp::Load(op) => by_form!(op, load_of_some, load),
        MicroOp::Store(op) => by_form!(op, store_in_line, store),
        MicroOp::LoadConstant(_) => load_constant,
        MicroOp::Atomic(_) if may_wait => reduce,
        MicroOp::Atomic(_) => reduce_at_once,
        MicroOp::Fetch { .. } => fetch,
        MicroOp::MultiplyWide { .. } => multiply_wide,
        MicroOp::Lanewise { .. } => of_words,
        MicroOp::Half(_) => of_halves,
        MicroOp::Convert { .. } => converted,
        MicroOp::Special { .. } => special,
        MicroOp::AcrossLanes(_) => collective,
        _ => return None,
    })
}
