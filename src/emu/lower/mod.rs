//! What each instruction means: its operands and modifiers become micro-ops.

mod asynchronous;
mod atomic;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod half;
mod integer;
mod lowering;
mod matrix;
mod memory;
mod output;
mod relocate;
mod texture;
mod transcendental;
mod unset;
mod warp_wide;

use lowering::{Lowered, Lowering};
use output::Output;

use super::execute::Compilations;
use super::kernel::Image;
use super::op::{
    Arithmetic, BarrierKind, Diversion, First, Fixed, Guarded, MicroOp, Space, Table, WordFunction,
};
use super::registers::{Condition, Flag, RowId};
use super::stop::{Cause, Gap};
use crate::cubin::Code;
use crate::isa::{Flow, Guard, Instr, Modifier, Op};

/// A code section as it runs.
pub struct Routine {
    /// The last is a stop, so no path runs off the end.
    pub ops: Vec<Guarded>,
    /// The first micro-op of each instruction, and then that last one.
    pub starts: Vec<u32>,
    /// What a warp's rows must hold before it starts. Only a kernel's own section has any.
    pub constants: Vec<(RowId, Fixed)>,
    /// Likewise, the rows that must be zero.
    pub unset: Vec<RowId>,
    pub compiled: Compilations,
}

/// An instruction that cannot run becomes a micro-op that says so, if any thread ever reaches it.
pub fn section(image: Image, code: &Code) -> Routine {
    let kernel = image.kernel;
    let instrs: Vec<_> = code.words().map(|word| Instr::decode(word, kernel.target)).collect();
    let is_entry = code.id.index() == kernel.code;
    let mut out = Output::new(RowId::spare(kernel.registers).filter(|_| is_entry).collect());
    for (index, &instr) in instrs.iter().enumerate() {
        let lowered = instruction(image, code, index, instr, &instrs[index + 1..], &mut out);
        out.push(lowered.unwrap_or_else(|cause| MicroOp::Stop(Box::new(cause))));
    }
    let unset = if is_entry { unset::rows(image, &instrs) } else { Vec::new() };
    out.finish(unset)
}

/// Gives its last micro-op, after those that went to `out`.
fn instruction(
    image: Image,
    code: &Code,
    index: usize,
    instr: Option<Instr>,
    later: &[Option<Instr>],
    out: &mut Output,
) -> Lowered<MicroOp> {
    let is_divergence_test = |instr: &Instr| instr.op() == Op::Bra && instr.has(Modifier::Div);
    out.begin(instr.filter(|instr| !is_divergence_test(instr)).map_or(Condition::TRUE, guard));
    let instr = instr.ok_or(Gap::UnknownInstruction)?;
    let mut lowering = Lowering::new(image, code, index, instr, out)?;
    if has_second_guard(instr) {
        let also = lowering.condition(Condition::TRUE);
        lowering.out.narrow_guard(also);
    }
    let op = last_op(instr, &mut lowering, later)?;
    lowering.finish().map(|()| op)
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

/// `later` are the instructions after this one. A uniform instruction means what its ordinary twin
/// does, as uniform registers are rows too.
fn last_op(instr: Instr, parts: &mut Lowering, later: &[Option<Instr>]) -> Lowered<MicroOp> {
    use Op::*;
    match instr.op() {
        Fadd | Ufadd => float::single(parts, Arithmetic::Add),
        Fmul | Ufmul => float::single(parts, Arithmetic::Multiply),
        Ffma | Uffma => float::single(parts, Arithmetic::Fused),
        Fadd2 => float::pair(parts, Arithmetic::Add),
        Fmul2 => float::pair(parts, Arithmetic::Multiply),
        Ffma2 => float::pair(parts, Arithmetic::Fused),
        Fhadd | Ufhadd => float::mixed(parts, Arithmetic::Add),
        Fhfma | Ufhfma => float::mixed(parts, Arithmetic::Fused),
        Dadd => float::doubles(parts, Arithmetic::Add),
        Dmul => float::doubles(parts, Arithmetic::Multiply),
        Dfma => float::doubles(parts, Arithmetic::Fused),
        Fsel | Ufsel => float::select(parts),
        Fmnmx | Ufmnmx | Fmnmx3 => float::extreme(parts),
        Fchk => transcendental::check_division(parts),
        Mufu => transcendental::special(parts),
        Hadd2 => half::add(parts),
        Hmul2 => half::multiply(parts),
        Hfma2 => half::fused(parts),
        Hmnmx2 | Vhmnmx => half::extreme(parts),
        Hset2 => half::compare_to_register(parts),
        Hsetp2 => half::compare_to_flags(parts),
        Isetp | Uisetp => compare::integers(parts),
        Fset | Fsetp | Ufset | Ufsetp => compare::floats(parts),
        Dsetp => compare::doubles(parts),

        F2f | Uf2f => convert::between_reals(parts, false),
        Frnd | Ufrnd => convert::between_reals(parts, true),
        F2fp | Uf2fp => convert::pack_floats(parts),
        F2i | Uf2i => convert::real_to_integer(parts),
        I2f | I2fp | Ui2f | Ui2fp => convert::integer_to_real(parts),
        I2i | Ui2i => convert::narrow_integer(parts),
        I2ip | F2ip | Ui2ip | Uf2ip => convert::pack_integers(parts),

        Iadd => integer::add(parts, 2),
        Iadd3 | Uiadd3 => integer::add(parts, 3),
        Viadd | Uviadd => integer::add_two(parts),
        Imad | Uimad => integer::multiply_add(parts),
        Lea | Ulea => integer::shift_add(parts),
        Iabs | Uiabs => integer::lanewise::<1>(parts, WordFunction::Absolute),
        Imnmx | Uimnmx => integer::least_or_most(parts),
        Vimnmx | Uvimnmx => integer::extreme(parts, None),
        Vimnmx3 => integer::extreme(parts, Some(First::Extreme)),
        Viaddmnmx => integer::extreme(parts, Some(First::Sum)),
        Idp => integer::dot_product(parts),
        Vabsdiff => integer::difference(parts),
        Vabsdiff4 => integer::byte_differences(parts),

        Mov | Umov => bits::copy(parts),
        Rpcmov => bits::park(parts),
        Sel | Usel => bits::select(parts),
        Lop3 | Ulop3 => bits::logic(parts),
        Plop3 | Uplop3 => bits::predicate_logic(parts),
        Shf | Ushf => bits::funnel_shift(parts),
        Prmt | Uprmt => bits::permute(parts),
        Popc | Upopc => integer::lanewise::<1>(parts, WordFunction::CountOnes),
        Brev | Ubrev => integer::lanewise::<1>(parts, WordFunction::ReverseBits),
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
        Ldcu => memory::load_uniform(parts),
        Ldgsts => memory::copy_to_shared(parts),
        Qspc => memory::query_space(parts),
        Atom => atomic::update(parts, Space::Generic),
        Atomg | Red | Redg => atomic::update(parts, Space::Global),
        Atoms => atomic::update(parts, Space::Shared),

        Hmma | Imma | Bmma | Dmma | Qmma => matrix::product(parts, instr),
        Hgmma | Igmma | Bgmma | Qgmma => matrix::group_product(parts, instr),
        Ldsm => matrix::load(parts, instr),
        Stsm => matrix::store(parts),
        Movm => matrix::transpose(parts),
        Tex | Tld | Tld4 | Txq => texture::read(parts, instr.op()),
        Suld => texture::load(parts),
        Sust => texture::store(parts),

        Syncs => asynchronous::barrier(parts),
        Arrives => asynchronous::after_copies(parts),
        Stas => asynchronous::store(parts),
        Redas => asynchronous::reduce(parts),
        Ublkcp | Ublkred => asynchronous::bulk_copy(parts, instr.op() == Ublkred),
        Utmaldg | Utmastg | Utmaredg => asynchronous::tensor_copy(parts, instr.op()),
        Ugetnextworkid => asynchronous::refuse_more_work(parts),
        Umemsets => asynchronous::bulk_zeros(parts),

        Shfl => warp_wide::shuffle(parts),
        Vote | Voteu => warp_wide::vote(parts),
        Match => warp_wide::match_values(parts),
        Redux | Credux => warp_wide::reduce(parts),
        Elect => warp_wide::elect(parts),
        R2ur => warp_wide::make_uniform(parts),
        S2r | S2ur | Cs2r | Cs2ur => warp_wide::special_register(parts),

        Bra => control::branch(parts, guard(instr)),
        Brx | Brxu | Call | Ret => control::jump(parts),
        Lepc | Ulepc => control::program_counter(parts),
        Exit => Ok(Diversion::Exit.into()),
        Bpt => Err(Cause::Trap),
        Bssy => control::note_lanes(parts),
        Bsync => control::converge(parts),
        Break => control::leave_convergence(parts),
        Bmov => control::move_convergence(parts),
        Warpsync => control::sync_warp(parts, later),
        Endcollective => Ok(Diversion::EndCollective.into()),
        Bar => control::barrier(parts),
        UcgabarArv => Ok(Diversion::ClusterBarrier(BarrierKind::Arrive).into()),
        UcgabarWait => Ok(Diversion::ClusterBarrier(BarrierKind::Sync).into()),
        B2r => control::barrier_result(parts),
        Yield | Nanosleep => control::yield_turn(parts),

        Nop | Depbar | Ldgdepbar | Membar | Fence | Errbar | Cgaerrbar | Cctl | Pmtrig | Cctll
        | Ublkpf | Utmapf | Utmacctl | Utmacmdflush | Acqshminit | Acqbulk | Preexit
        | Usetmaxreg | Warpgroup => {
            parts.discard();
            // USETMAXREG says whether it got its registers.
            Ok(match parts.flag() {
                Flag::DISCARD => MicroOp::Nothing,
                granted => MicroOp::PredicateLogic {
                    inputs: [Condition::TRUE; 3],
                    outputs: [granted, Flag::DISCARD].map(|flag| (flag, Table::A_AND_B)),
                },
            })
        }
        other => Err(Gap::Instruction(other).into()),
    }
}

#[cfg(test)]
mod census;
