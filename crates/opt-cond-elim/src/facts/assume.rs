//! Learning from the outcome of a test.

use shoal_ir_graph::BinaryOp::{And, Or, Sar, Shl, Shr, Xor};
use shoal_ir_graph::{BinaryOp, Comparison, Cond, NodeId, Op, Stamp, Type, UnaryOp, stamp};

use super::prove::BUDGET;
use super::relations::Relation;
use super::{Facts, Side, Term};

/// How many operations deep a fact is passed back to the operands that it implies something of.
const DEPTH: u32 = 6;

impl Facts<'_> {
    /// Records whether the integer `condition` is other than zero.
    pub(crate) fn assume_truth(&mut self, condition: NodeId, truth: bool) {
        match self.graph.op(condition) {
            // Even when the outcome is known already, the operands may have more to learn from it.
            Op::Compare(_) | Op::FloatCompare(_) => {
                self.narrow(condition, Stamp::boolean(Some(truth)));
                self.pass_back(condition, Stamp::boolean(Some(truth)), DEPTH);
            }
            _ => self.learn(condition, truth_stamp(self.graph.ty(condition), truth), DEPTH),
        }
    }

    /// Records that `value` lies in `stamp`, with what follows for its operands.
    pub(crate) fn assume_within(&mut self, value: NodeId, stamp: Stamp) {
        self.learn(value, stamp, DEPTH);
    }

    /// Records that `a cond b`.
    pub(crate) fn assume_order(&mut self, cond: Cond, a: NodeId, b: NodeId) {
        self.assume_compare(cond, a, b, DEPTH);
    }

    /// Records that `bound` limits `value` on this side.
    pub(crate) fn assume_bound(&mut self, value: NodeId, side: Side, bound: Term) {
        let ty = self.graph.ty(value);
        let limit = self.extreme_of(bound, side).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let (min, max) = if side == Side::Upper { (i64::MIN, limit) } else { (limit, i64::MAX) };
        self.narrow(value, Stamp::signed(ty, min, max));
        let value = self.term(value);
        if side == Side::Upper { self.order(value, bound, 0) } else { self.order(bound, value, 0) }
    }

    /// Records that `chosen` is the lesser or the greater of two values, if it is `on_true` where `condition` holds and
    /// `on_false` elsewhere, and the condition compares just those.
    pub(crate) fn assume_extremum(&mut self, chosen: NodeId, condition: NodeId, on_true: NodeId, on_false: NodeId) {
        let graph = self.graph;
        let Some(Comparison { cond: Cond::Slt | Cond::Sle, left: less, right: more, .. }) =
            graph.as_comparison(condition)
        else {
            return;
        };
        let side = match [less, more].map(|value| graph.unrefined(value)) {
            pair if pair == [graph.unrefined(on_true), graph.unrefined(on_false)] => Side::Upper,
            pair if pair == [graph.unrefined(on_false), graph.unrefined(on_true)] => Side::Lower,
            _ => return,
        };
        for bound in [less, more] {
            self.assume_bound(chosen, side, self.term(bound));
        }
    }

    fn learn(&mut self, value: NodeId, stamp: Stamp, depth: u32) {
        if let Some(narrowed) = self.narrow(value, stamp)
            && depth > 0
        {
            self.pass_back(value, narrowed, depth - 1);
        }
    }

    fn pass_back(&mut self, value: NodeId, stamp: Stamp, depth: u32) {
        let (graph, ty) = (self.graph, stamp.ty());
        if let Some((base, offset)) = graph.as_offset(value) {
            return self.learn(base, stamp::binary(BinaryOp::Sub, stamp, Stamp::constant(ty, offset)), depth);
        }
        match (graph.op(value), graph.inputs(value), stamp.truth()) {
            (Op::Refine(_), &[_, input], _) => self.learn(input, stamp, depth),
            (Op::Unary(UnaryOp::Zext | UnaryOp::Sext), &[input], _) => {
                self.learn(input, stamp::unary(UnaryOp::Trunc, graph.ty(input), stamp), depth);
            }
            (Op::Compare(cond), &[a, b], Some(true)) => self.assume_compare(cond, a, b, depth),
            (Op::Compare(cond), &[a, b], Some(false)) => self.assume_compare(cond.negate_swapped(), b, a, depth),
            (Op::FloatCompare(cond), &[a, b], Some(outcome)) => {
                let (left, right) = stamp::assume_float(cond, outcome, self.stamp(a), self.stamp(b));
                self.narrow(a, left);
                self.narrow(b, right);
            }
            (Op::Binary(op @ (And | Or | Xor | Shl | Shr | Sar)), &[a, b], _) => {
                self.learn(a, stamp::left_operand(op, stamp, self.stamp(b)), depth);
                if op.is_commutative() && graph.as_const(b).is_none() {
                    self.learn(b, stamp::left_operand(op, stamp, self.stamp(a)), depth);
                }
            }
            (Op::Unary(UnaryOp::Trunc), &[wide], _) => {
                self.learn(wide, Stamp::with_bits(graph.ty(wide), stamp.known_zeros(), stamp.known_ones()), depth);
            }
            (Op::Binary(BinaryOp::Sub), &[a, b], _) if self.is_exact(BinaryOp::Sub, a, b) => {
                let (a, b) = (self.term(a), self.term(b));
                self.order(a, b, stamp.max().into());
                self.order(b, a, -i128::from(stamp.min()));
            }
            _ => {}
        }
    }

    fn assume_compare(&mut self, cond: Cond, a: NodeId, b: NodeId, depth: u32) {
        let graph = self.graph;
        let (left, right) = stamp::assume(cond, self.stamp(a), self.stamp(b));
        if left.is_empty() {
            return;
        }
        self.learn(a, left, depth);
        self.learn(b, right, depth);
        if graph.as_const(a).is_some() || graph.as_const(b).is_some() {
            return;
        }
        let (x, y) = (self.term(a), self.term(b));
        let (a, b) = (graph.unrefined(a), graph.unrefined(b));
        let strict = matches!(cond, Cond::Slt | Cond::Ult);
        match cond {
            Cond::Ult | Cond::Ule if right.min() < 0 => {
                self.relations.add(a, Side::Upper, b, Relation::Unsigned { strict });
            }
            Cond::Slt | Cond::Sle | Cond::Ult | Cond::Ule => self.order(x, y, -i128::from(strict)),
            Cond::Eq => {
                self.order(x, y, 0);
                self.order(y, x, 0);
            }
            Cond::Ne if self.at_most(a, b, 0) => self.assume_compare(Cond::Slt, a, b, depth),
            Cond::Ne if self.at_most(b, a, 0) => self.assume_compare(Cond::Slt, b, a, depth),
            Cond::Ne if self.is_below_unsigned(a, b, false, &mut { BUDGET }) => {
                self.assume_compare(Cond::Ult, a, b, depth)
            }
            Cond::Ne if self.is_below_unsigned(b, a, false, &mut { BUDGET }) => {
                self.assume_compare(Cond::Ult, b, a, depth)
            }
            Cond::Ne => self.relations.add(a.max(b), Side::Upper, a.min(b), Relation::Differs),
        }
    }

    /// Records `low <= high + slack`.
    fn order(&mut self, low: Term, high: Term, slack: i128) {
        if let (Some(a), Some(b), Ok(slack)) = (low.base, high.base, i64::try_from(slack + high.offset - low.offset))
            && a != b
        {
            self.relations.add(a, Side::Upper, b, Relation::Signed { slack });
            self.relations.add(b, Side::Lower, a, Relation::Signed { slack });
        }
    }
}

fn truth_stamp(ty: Type, truth: bool) -> Stamp {
    if truth { Stamp::non_zero(ty) } else { Stamp::constant(ty, 0) }
}
