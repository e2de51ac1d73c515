//! What a micro-op means for shadows.

use crate::emu::number::packing::Packed;
use crate::emu::number::{Format, Integer, Rounding, mufu};
use crate::emu::op::{
    Arithmetic, Collective, Conversion, Converted, Floats, HalfFunction, HalfOf, Halves, Matrix,
    MicroOp, Relation, Special, Texturing, WordFunction,
};
use crate::emu::registers::{Condition, RowId};
use crate::emu::shadow::file::{PLANES, Plane, Seat};
use crate::emu::shadow::number::Extended;
use crate::emu::shadow::tag::Kind;

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub seat: Seat,
    pub is_negated: bool,
}

impl From<Seat> for Operand {
    fn from(seat: Seat) -> Self {
        Self { seat, is_negated: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// To `0..=1`.
    Unit,
    /// Below at 0, where the condition holds.
    Rectified(Condition),
}

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// Of two operands, or of three.
    Arithmetic {
        arithmetic: Arithmetic,
        scale: i8,
    },
    /// To so many bits.
    Rounding {
        precision: u32,
    },
    FromInteger {
        rows: [RowId; 2],
        integer: Integer,
        shift: u32,
    },
    Special(mufu::Function),
    Extreme {
        least: Condition,
        nan_wins: bool,
        is_signed: bool,
    },
}

/// One number that a micro-op computes.
#[derive(Clone, Debug)]
pub struct Computation {
    pub rule: Rule,
    pub clamp: Clamp,
    pub to: Seat,
    pub operands: Vec<Operand>,
    /// An operand that is the library's rounded constant, and the magnitude that it stands for.
    pub constant: Option<(usize, Extended)>,
}

impl Computation {
    fn new(rule: Rule, to: Seat, operands: impl IntoIterator<Item = Seat>) -> Self {
        let operands = operands.into_iter().map(Operand::from).collect();
        Self { rule, clamp: Clamp::None, to, operands, constant: None }
    }

    fn arithmetic(arithmetic: Arithmetic, to: Seat, [a, b, c]: [Seat; 3]) -> Self {
        let operands = match arithmetic {
            Arithmetic::Add => vec![a, c],
            Arithmetic::Multiply => vec![a, b],
            Arithmetic::Fused => vec![a, b, c],
        };
        Self::new(Rule::Arithmetic { arithmetic, scale: 0 }, to, operands)
    }

    fn saturated(self, saturates: bool) -> Self {
        Self { clamp: if saturates { Clamp::Unit } else { self.clamp }, ..self }
    }

    pub fn as_arithmetic(&self) -> Option<Arithmetic> {
        match self.rule {
            Rule::Arithmetic { arithmetic, .. } => Some(arithmetic),
            _ => None,
        }
    }
}

/// Where the real run leaves the real numbers, and the shadow does not follow.
#[derive(Clone, Copy, Debug)]
pub enum Decision {
    Comparison(Relation, [Seat; 2]),
    ToWhole(Rounding, Seat),
}

#[derive(Clone, Debug)]
pub enum Meaning {
    /// Its results, if it has any, start afresh.
    Opaque,
    /// A copy, a select or a change of sign.
    Move,
    /// Integer code, which may come to a move.
    Bits,
    AcrossLanes,
    Access,
    Jump,
    Computes(Vec<Computation>),
    Decides(Vec<Decision>),
}

fn floats(arithmetic: Arithmetic, op: &Floats) -> Meaning {
    let operands = [op.a, op.b, op.c].map(Seat::Float);
    let mut own = Computation::arithmetic(arithmetic, Seat::Float(op.to), operands);
    let last = own.operands.len() - 1;
    own.operands[0].is_negated = op.flips[0] != 0;
    own.operands[last].is_negated = op.flips[1] != 0 && arithmetic != Arithmetic::Multiply;
    Meaning::Computes(vec![own])
}

fn short(format: Format) -> Kind {
    if format == Format::BF16 { Kind::Bfloat } else { Kind::Half }
}

fn halves(op: &Halves) -> Meaning {
    let kind = short(op.mode.format);
    let seats = |plane: Plane| {
        op.operands.map(|(id, parts)| match parts[plane as usize] {
            HalfOf::Low => Seat::Short(kind, id, Plane::Lower),
            HalfOf::High => Seat::Short(kind, id, Plane::Upper),
            HalfOf::Float => Seat::Float(id),
        })
    };
    let both = |one: &dyn Fn(Seat, [Seat; 3]) -> Computation| {
        let own = PLANES.map(|plane| one(Seat::Short(kind, op.to, plane), seats(plane)));
        Meaning::Computes(own.map(|own| own.saturated(op.mode.saturate)).into())
    };
    match op.function {
        HalfFunction::Add => {
            both(&|to, [a, b, _]| Computation::arithmetic(Arithmetic::Add, to, [a, b, b]))
        }
        HalfFunction::Multiply => {
            both(&|to, all| Computation::arithmetic(Arithmetic::Multiply, to, all))
        }
        HalfFunction::Fused { relu } => both(&|to, all| Computation {
            clamp: if relu { Clamp::Rectified(op.condition) } else { Clamp::None },
            ..Computation::arithmetic(Arithmetic::Fused, to, all)
        }),
        HalfFunction::Extreme { nan_wins, is_signed } => both(&|to, [a, b, _]| {
            Computation::new(Rule::Extreme { least: op.condition, nan_wins, is_signed }, to, [a, b])
        }),
        HalfFunction::AddToFloat => {
            let [a, b, _] = seats(Plane::Lower);
            let own = Computation::arithmetic(Arithmetic::Add, Seat::Float(op.to), [a, b, b]);
            Meaning::Computes(vec![own.saturated(op.mode.saturate)])
        }
        HalfFunction::Mark { relation, .. } | HalfFunction::Compare { relation, .. } => {
            let mut pairs = Vec::from(PLANES.map(seats).map(|[a, b, _]| [a, b]));
            pairs.dedup();
            Meaning::Decides(
                pairs.into_iter().map(|own| Decision::Comparison(relation, own)).collect(),
            )
        }
    }
}

fn conversion(to: [RowId; 2], from: [RowId; 2], conversion: &Conversion) -> Meaning {
    let Conversion { types, rounding, shift, .. } = *conversion;
    let source = |real| Seat::new(Kind::of(real), from, shift);
    let result = |real| Seat::new(Kind::of(real), to, 0);
    Meaning::Computes(vec![match types {
        Converted::Reals { from, integral: true, .. } | Converted::ToInteger { from, .. } => {
            return Meaning::Decides(vec![Decision::ToWhole(rounding, source(from))]);
        }
        Converted::Reals { to, from, .. } => {
            let precision = Kind::of(to).precision();
            Computation::new(Rule::Rounding { precision }, result(to), [source(from)])
        }
        // This is how a division of integers starts.
        Converted::FromInteger { .. } if rounding == Rounding::Up => return Meaning::Opaque,
        Converted::FromInteger { to, from: integer } => {
            Computation::new(Rule::FromInteger { rows: from, integer, shift }, result(to), [])
        }
    }])
}

fn lanewise(to: RowId, rows: [RowId; 3], least: Condition, function: WordFunction) -> Meaning {
    use WordFunction::*;
    let (all @ [a, b, _], result) = (rows.map(Seat::Float), Seat::Float(to));
    let extreme = |nan_wins, is_signed| {
        Computation::new(Rule::Extreme { least, nan_wins, is_signed }, result, [a, b])
    };
    let arithmetic = |arithmetic| Computation::arithmetic(arithmetic, result, all);
    Meaning::Computes(vec![match function {
        FloatAdd(mode) => arithmetic(Arithmetic::Add).saturated(mode.saturate),
        FloatFused(mode) => arithmetic(Arithmetic::Fused).saturated(mode.saturate),
        FloatMultiply { mode, scale } => Computation {
            rule: Rule::Arithmetic { arithmetic: Arithmetic::Multiply, scale },
            ..arithmetic(Arithmetic::Multiply).saturated(mode.saturate)
        },
        FloatExtreme { nan_wins, .. } => extreme(nan_wins, false),
        SignedExtreme { nan_wins, .. } => extreme(nan_wins, true),
        PackFloats(packing) => {
            let clamp = if packing.relu { Clamp::Rectified(Condition::TRUE) } else { Clamp::None };
            let narrowed = |format: Format, to, from| Computation {
                clamp,
                ..Computation::new(Rule::Rounding { precision: format.precision() }, to, [from])
            };
            return match packing.packed {
                Packed::Shorts(format) => Meaning::Computes(vec![
                    narrowed(format, Seat::Short(short(format), to, Plane::Lower), b),
                    narrowed(format, Seat::Short(short(format), to, Plane::Upper), a),
                ]),
                Packed::Tf32 => Meaning::Computes(vec![narrowed(Format::TF32, result, b)]),
                Packed::Quarters { .. } | Packed::Widened { .. } => Meaning::Opaque,
            };
        }
        PackIntegers { from_floats: Some(rounding), .. } => {
            return Meaning::Decides([a, b].map(|own| Decision::ToWhole(rounding, own)).into());
        }
        _ => return Meaning::Bits,
    }])
}

impl Meaning {
    pub fn of(op: &MicroOp) -> Self {
        use MicroOp::*;
        match *op {
            Copy { .. } | Modify { .. } | Select { .. } => Self::Move,
            Add { .. }
            | AddCarrying { .. }
            | MultiplyAdd { .. }
            | ShiftAdd { .. }
            | Funnel { .. }
            | ShiftSigned { .. }
            | Logic { .. } => Self::Bits,
            Lanewise { to, operands, condition, function } => {
                lanewise(to, operands, condition, function)
            }
            FloatAdd(ref op) => floats(Arithmetic::Add, op),
            FloatMultiply(ref op) => floats(Arithmetic::Multiply, op),
            FloatFused(ref op) => floats(Arithmetic::Fused, op),
            Double(ref op) => {
                let (to, operands) = (Seat::Double(op.to), op.operands.map(Seat::Double));
                Self::Computes(vec![Computation::arithmetic(op.arithmetic, to, operands)])
            }
            Half(ref op) => halves(op),
            Convert { to, from, conversion: ref own } => conversion(to, from, own),
            Special { to, from, special } => {
                let (function, kind, shift) = match special {
                    self::Special::Float(function) => (function, Kind::Float, 0),
                    self::Special::Short { function, format, shift } => {
                        (function, short(format), shift)
                    }
                    _ => return Self::Bits,
                };
                let [to, from] =
                    [Seat::new(kind, [to; 2], 0), Seat::new(kind, [from; 2], shift.into())];
                Self::Computes(vec![Computation::new(Rule::Special(function), to, [from])])
            }
            CompareFloats { test, .. } => {
                let seats = [test.a, test.b].map(Seat::Float);
                Self::Decides(vec![Decision::Comparison(test.relation, seats)])
            }
            CompareDoubles(test) => {
                let seats = [test.a, test.b].map(Seat::Double);
                Self::Decides(vec![Decision::Comparison(test.relation, seats)])
            }
            AcrossLanes(
                Collective::Shuffle { .. }
                | Collective::MakeUniform { .. }
                | Collective::Reduce { .. },
            ) => Self::AcrossLanes,
            Fetch { .. }
            | Load(_)
            | Store(_)
            | LoadConstant(_)
            | Atomic(_)
            | LongSwap(_)
            | CopyToShared(_)
            | BulkCopy(_)
            | TensorCopy(_)
            | Matrix(_) => Self::Access,
            Divert(ref own) if matches!(**own, crate::emu::op::Diversion::Jump { .. }) => {
                Self::Jump
            }
            _ => Self::Opaque,
        }
    }

    /// The first number that it computes.
    pub fn computation(&self) -> Option<&Computation> {
        match self {
            Self::Computes(all) => all.first(),
            _ => None,
        }
    }

    /// The numbers that it reads, those of its first computation first. Words of no known type count
    /// as floats.
    pub fn operands(&self, op: &MicroOp) -> Vec<Seat> {
        use MicroOp::*;
        let rows = match (self, op) {
            (Self::Computes(all), _) => {
                return all.iter().flat_map(|own| &own.operands).map(|own| own.seat).collect();
            }
            (Self::Decides(all), _) => {
                let seats = |own: &Decision| match *own {
                    Decision::Comparison(_, seats) => seats.to_vec(),
                    Decision::ToWhole(_, seat) => vec![seat],
                };
                return all.iter().flat_map(seats).collect();
            }
            (_, &PickDouble { a, b, .. }) => return vec![Seat::Double(a), Seat::Double(b)],
            (_, &(Copy { from, .. } | Modify { from, .. } | ShiftSigned { from, .. })) => {
                vec![from]
            }
            (_, &Special { from, .. }) => vec![from],
            (_, &(Select { a, b, .. } | ShiftAdd { a, b, .. } | CheckDivision { a, b, .. })) => {
                vec![a, b]
            }
            (_, &Funnel { low, high, .. }) => vec![low, high],
            (_, &CompareIntegers { test, .. }) => vec![test.a, test.b],
            (_, &MultiplyAdd { a, b, c, .. }) => vec![a, b, c],
            (_, Add { terms, .. } | AddCarrying { terms, .. }) => terms.to_vec(),
            (_, Logic { operands, .. } | Lanewise { operands, .. }) => operands.to_vec(),
            (
                _,
                &AcrossLanes(
                    Collective::Shuffle { values, .. }
                    | Collective::MakeUniform { values, .. }
                    | Collective::Reduce { values, .. },
                ),
            ) => vec![values],
            (_, Store(store)) => store.from[..usize::from(store.width.bytes).div_ceil(4)].to_vec(),
            (_, Atomic(atomic)) => atomic.operands.as_flattened().to_vec(),
            _ => Vec::new(),
        };
        rows.into_iter().map(Seat::Float).collect()
    }
}

/// The rows that a micro-op writes.
pub fn results(op: &MicroOp) -> Vec<RowId> {
    use MicroOp::*;
    let loaded = |to: &[RowId; 4], bytes: u8| to[..usize::from(bytes).div_ceil(4)].to_vec();
    let mut rows = match *op {
        Copy { to, .. }
        | Modify { to, .. }
        | Fetch { to, .. }
        | Select { to, .. }
        | Add { to, .. }
        | AddCarrying { to, .. }
        | MultiplyAdd { to, .. }
        | ShiftAdd { to, .. }
        | Funnel { to, .. }
        | ShiftSigned { to, .. }
        | Logic { to, .. }
        | Lanewise { to, .. }
        | Special { to, .. }
        | PackPredicates { to, .. }
        | NoteLanes { to }
        | FloatAdd(Floats { to, .. })
        | FloatMultiply(Floats { to, .. })
        | FloatFused(Floats { to, .. })
        | AcrossLanes(
            Collective::Shuffle { to, .. }
            | Collective::Vote { to, .. }
            | Collective::Match { to, .. }
            | Collective::Reduce { to, .. }
            | Collective::Elect { to, .. }
            | Collective::MakeUniform { to, .. },
        ) => vec![to],
        AddWide { to, .. } | MultiplyWide { to, .. } | Convert { to, .. } | Clock { to, .. } => {
            to.into()
        }
        Double(ref op) => op.to.into(),
        Half(ref op) => vec![op.to],
        Load(ref op) => loaded(&op.to, op.width.bytes),
        LoadConstant(ref op) => loaded(&op.to, op.width.bytes),
        Atomic(ref op) => op.to.into(),
        LongSwap(ref op) => op.to.into(),
        Matrix(ref op) => match **op {
            self::Matrix::Product(ref op) => op.to.clone(),
            self::Matrix::Step(ref op) => op.to.into(),
            self::Matrix::Load { ref to, .. } => to.clone(),
            self::Matrix::Transpose { to, .. } => vec![to],
            self::Matrix::Store { .. } => Vec::new(),
        },
        Texture(ref op) => match **op {
            Texturing::Read(ref op) => op.to.into(),
            Texturing::Locate { to, .. } => to.into(),
        },
        CheckDivision { .. }
        | CompareIntegers { .. }
        | CompareFloats { .. }
        | CompareDoubles(_)
        | PickDouble { .. }
        | PredicateLogic { .. }
        | UnpackPredicates { .. }
        | Store(_)
        | CopyToShared(_)
        | BulkCopy(_)
        | TensorCopy(_)
        | QuerySpace { .. }
        | Leave { .. }
        | Converge { .. }
        | Branch { .. }
        | Divert(_)
        | Stop(_)
        | Nothing => Vec::new(),
    };
    rows.retain(|&row| row != RowId::DISCARD);
    rows
}
