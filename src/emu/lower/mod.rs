//! What each instruction means: its operands and modifiers become a closure over a warp's registers.

mod atomic;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod half;
mod integer;
mod lanewise;
mod memory;
mod parts;
mod relocate;
mod transcendental;
mod warp_wide;

use integer::First;
use lanewise::{map, map_slowly, map_with, map_words_slowly};
use parts::{Lowered, Obstacle, Parts, unsupported};

use super::image::{Image, Pc};
use super::memory::Space;
use super::number::mufu::Skew;
use super::program::Variation;
use super::registers::{ALL, Condition, first};
use super::step::{Action, Control, Step, access, compute};
use super::stop::Stop;
use crate::cubin::Code;
use crate::isa::{Flow, Guard, Instr, Modifier, Op};

/// An instruction that cannot run becomes a step that says so, if any thread ever reaches it.
pub fn section(image: &Image, code: &Code, variation: Variation) -> Vec<Step> {
    let step = |(guard, lowered): (_, Lowered<_>)| {
        let (also, action) = lowered.unwrap_or_else(|obstacle| (Condition::TRUE, stop(obstacle)));
        Step { guards: [guard, also], action }
    };
    attempts(image, code, variation).map(step).collect()
}

/// For each instruction its guard and, if it can run, its second guard and its action.
fn attempts<'a>(
    image: &'a Image,
    code: &'a Code,
    variation: Variation<'a>,
) -> impl Iterator<Item = (Condition, Lowered<(Condition, Action)>)> {
    let instrs: Vec<_> = code.words().map(|word| Instr::decode(word, image.target)).collect();
    let rounded_twice = variation.rounded_twice.get(code.id.index()).map_or(&[][..], Vec::as_slice);
    (0..instrs.len()).map(move |index| {
        let Some(instr) = instrs[index] else {
            return (Condition::TRUE, unsupported("this instruction"));
        };
        let is_divergence_test = instr.op() == Op::Bra && instr.has(Modifier::Div);
        let guard = if is_divergence_test { Condition::TRUE } else { guard(instr) };
        let pc = Pc { code: code.id.index(), index };
        let twice = rounded_twice.binary_search(&pc.offset()).is_ok();
        let context = Context { later: &instrs[index + 1..], twice, skew: variation.skew };
        let lowered = Parts::new(image, code, pc, instr).and_then(|mut parts| {
            let also = if has_second_guard(instr) {
                parts.condition(Condition::TRUE)
            } else {
                Condition::TRUE
            };
            let action = action(instr, &mut parts, context)?;
            parts.finish().map(|()| (also, action))
        });
        (guard, lowered)
    })
}

fn guard(instr: Instr) -> Condition {
    match instr.guard() {
        Guard::Always => Condition::TRUE,
        Guard::Never => Condition::FALSE,
        Guard::If { predicate, negated } => Condition::new(Some(predicate), negated),
    }
}

fn has_second_guard(instr: Instr) -> bool {
    use Op::*;
    instr.flow() != Flow::Next
        || matches!(instr.op(), Bssy | Bsync | Break | Warpsync | Endcollective | Yield | Nanosleep)
}

fn stop(obstacle: Obstacle) -> Action {
    access(move |_, _, active| {
        Err(match &obstacle {
            Obstacle::Unsupported(what) => Stop::unsupported(first(active), what),
            Obstacle::Fault(reason) => Stop::fault(first(active), reason),
        })
    })
}

#[derive(Clone, Copy)]
struct Context<'a> {
    /// The instructions after this one.
    later: &'a [Option<Instr>],
    twice: bool,
    skew: Skew,
}

/// A uniform instruction means what its ordinary twin does, as uniform registers are rows too.
fn action(
    instr: Instr,
    parts: &mut Parts,
    Context { later, twice, skew }: Context,
) -> Lowered<Action> {
    use Op::*;
    match instr.op() {
        Fadd => float::add(parts),
        Fmul => float::multiply(parts),
        Ffma => float::fused(parts, twice),
        Dadd => float::add_doubles(parts),
        Dmul => float::multiply_doubles(parts),
        Dfma => float::fused_doubles(parts, twice),
        Fsel => float::select(parts),
        Fmnmx => float::extreme(parts),
        Fchk => transcendental::check_division(parts),
        Mufu => transcendental::approximate(parts, instr, later, skew),
        Hadd2 => half::add(parts),
        Hmul2 => half::multiply(parts),
        Hfma2 => half::fused(parts, twice),
        Hmnmx2 => half::extreme(parts),
        Hset2 => half::compare_to_register(parts),
        Hsetp2 => half::compare_to_flags(parts),
        Isetp | Uisetp => compare::integers(parts),
        Fset | Fsetp => compare::floats(parts),
        Dsetp => compare::doubles(parts),

        F2f | Frnd => convert::between_reals(parts, instr.op() == Frnd),
        F2fp => convert::pack_floats(parts),
        F2i => convert::real_to_integer(parts),
        I2f | I2fp => convert::integer_to_real(parts),
        I2i => convert::narrow_integer(parts),
        I2ip | F2ip => convert::pack_integers(parts),

        Iadd3 | Uiadd3 => integer::add(parts, 3),
        Viadd => integer::add_two(parts),
        Imad | Uimad => integer::multiply_add(parts),
        Lea | Ulea => integer::shift_add(parts),
        Iabs => integer::absolute(parts),
        Imnmx | Vimnmx => integer::extreme(parts, First::Itself),
        Vimnmx3 => integer::extreme(parts, First::Extreme),
        Viaddmnmx => integer::extreme(parts, First::Sum),
        Idp => integer::dot_product(parts),
        Vabsdiff => integer::difference(parts),
        Vabsdiff4 => integer::byte_differences(parts),

        Mov | Umov => bits::copy(parts),
        Sel | Usel => bits::select(parts),
        Lop3 | Ulop3 => bits::logic(parts),
        Plop3 | Uplop3 => bits::predicate_logic(parts),
        Shf | Ushf => bits::funnel_shift(parts),
        Prmt | Uprmt => bits::permute(parts),
        Popc | Upopc => bits::unary(parts, u32::count_ones),
        Brev | Ubrev => bits::unary(parts, u32::reverse_bits),
        Flo | Uflo => bits::leading_one(parts),
        Bmsk | Ubmsk => bits::field_mask(parts),
        Sgxt | Usgxt => bits::extend(parts),
        P2r | Up2ur => bits::pack_predicates(parts),
        R2p | Ur2up => bits::unpack_predicates(parts),

        Ld => memory::load(parts, Space::Generic),
        Ldg => memory::load(parts, Space::Global),
        Lds => memory::load(parts, Space::Shared),
        Ldl => memory::load(parts, Space::Local),
        St => memory::store(parts, Space::Generic),
        Stg => memory::store(parts, Space::Global),
        Sts => memory::store(parts, Space::Shared),
        Stl => memory::store(parts, Space::Local),
        Ldc | Uldc => memory::load_constant(parts),
        Ldgsts => memory::copy_to_shared(parts),
        Qspc => memory::query_space(parts),
        Atom => atomic::update(parts, Space::Generic),
        Atomg | Red | Redg => atomic::update(parts, Space::Global),
        Atoms => atomic::update(parts, Space::Shared),

        Shfl => warp_wide::shuffle(parts),
        Vote | Voteu => warp_wide::vote(parts),
        Match => warp_wide::match_values(parts),
        Redux => warp_wide::reduce(parts),
        R2ur => warp_wide::make_uniform(parts),
        S2r | S2ur | Cs2r => warp_wide::special_register(parts),

        Bra => control::branch(parts, guard(instr)),
        Brx | Brxu | Call | Ret => control::jump(parts),
        Lepc | Ulepc => control::program_counter(parts),
        Exit => Ok(Control::Exit.into()),
        Bpt => Err(Obstacle::Fault("the kernel trapped".into())),
        Bssy => control::note_lanes(parts),
        Bsync => control::converge(parts),
        Break => control::leave_convergence(parts),
        Bmov => control::move_convergence(parts),
        Warpsync => control::sync_warp(parts, later),
        Endcollective => Ok(Control::EndCollective.into()),
        Bar => control::barrier(parts),
        B2r => control::barrier_result(parts),
        Yield | Nanosleep => control::yield_turn(parts),

        // Every instruction is complete, and seen by all threads, before the next one starts.
        Nop | Depbar | Ldgdepbar | Membar | Fence | Errbar | Cgaerrbar | Cctl | Pmtrig
        | Acqbulk | Preexit | Usetmaxreg => {
            parts.discard();
            // USETMAXREG says whether it got its registers.
            let granted = parts.flag();
            Ok(compute(move |registers, active| registers.set(granted, active, ALL)))
        }
        other => unsupported(other.to_string()),
    }
}

#[cfg(test)]
mod tests;
