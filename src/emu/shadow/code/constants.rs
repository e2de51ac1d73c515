//! The rounded constants with which the library turns one function into another. The shadow takes
//! them at their true values.

use super::Section;
use super::flow::NodeId;
use super::meaning::Rule;
use crate::emu::number::mufu::Function as Special;
use crate::emu::op::Arithmetic;
use crate::emu::shadow::number::{Extended, Family, Function};
use crate::emu::shadow::tag::Kind;

/// Between the two may lie a rescaling and the join of its paths.
const STEPS: usize = 3;

impl Section<'_> {
    fn is_near(
        &self,
        node: NodeId,
        steps: usize,
        next: &dyn Fn(NodeId) -> Vec<NodeId>,
        is_it: &dyn Fn(NodeId) -> bool,
    ) -> bool {
        let is_passed = |node| {
            self.computation_of(node).is_none_or(|(op, own)| {
                own.as_arithmetic().is_some()
                    && !self.flow.nodes[node].joins.is_empty()
                    && (0..2).any(|n| self.constant(op, n).is_some())
            })
        };
        is_it(node)
            || steps > 0
                && is_passed(node)
                && next(node).into_iter().any(|own| self.is_near(own, steps - 1, next, is_it))
    }

    fn is_special(&self, node: NodeId, wanted: &[Special]) -> bool {
        matches!(self.computation_of(node), Some((_, own)) if matches!(own.rule, Rule::Special(own) if wanted.contains(&own)))
    }

    fn is_of(&self, node: NodeId, wanted: Function) -> bool {
        let name = self.flow.op_of(node).and_then(|op| self.labels[op]);
        name.is_some_and(|label| Family::named(label.name).0.contains(&wanted))
    }

    /// The operand of that micro-op that is such a constant, and its true magnitude.
    pub(super) fn true_constant(&self, op: usize) -> Option<(usize, Extended)> {
        let (node, own) = (self.flow.results[op]?, self.meanings[op].computation()?);
        let (operand, constant) =
            (0..own.operands.len().min(2)).find_map(|n| Some((n, self.constant(op, n)?.abs())))?;
        let other = self.flow.reads[op].get(1 - operand)?.value.node;
        let after = |is_it: &dyn Fn(NodeId) -> bool| {
            self.is_near(other, 2 * STEPS, &|own| self.flow.inputs(own), is_it)
        };
        let before = |wanted: &[Special]| {
            let next = |own| Vec::from_iter(self.flow.outputs(own));
            next(node)
                .into_iter()
                .any(|own| self.is_near(own, STEPS, &next, &|own| self.is_special(own, wanted)))
        };
        let is = |exact: Extended| match own.to.kind() {
            Kind::Double => constant == exact.high,
            _ => constant == f64::from(exact.high as f32),
        };
        let (one, pi, ln_2, ln_10) = (Extended::ONE, Extended::PI, Extended::LN_2, Extended::LN_10);
        let is_log = || after(&|own| self.is_of(own, Function::Log));
        let is_log2 = || after(&|own| self.is_special(own, &[Special::Log2]));
        let is_angle = || {
            !self.flow.nodes[node].joins.is_empty()
                && after(&|own| self.is_of(own, Function::Atan) || self.is_of(own, Function::Asin))
        };
        let is_exp2 = || before(&[Special::Exp2]);
        let is_sine = || before(&[Special::Sin, Special::Cos]);
        let meant: &[(Extended, &dyn Fn() -> bool)] = match own.as_arithmetic()? {
            Arithmetic::Add => &[(pi, &is_angle), (pi.scaled(0.5), &is_angle)],
            _ if own.to.kind() == Kind::Double || self.labels[op].is_some() => &[],
            _ => &[
                (one / ln_2, &is_exp2),
                (ln_10 / ln_2, &is_exp2),
                (one / pi.scaled(2.0), &is_sine),
                (ln_2, &is_log2),
                (ln_2 / ln_10, &is_log2),
                (one / ln_2, &is_log),
                (one / ln_10, &is_log),
            ],
        };
        meant.iter().find(|(exact, fits)| is(*exact) && fits()).map(|&(exact, _)| (operand, exact))
    }
}
