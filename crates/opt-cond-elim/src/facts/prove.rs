//! Deciding comparisons, by a bounded search through relations and through the operations that keep order.
//!
//! All arithmetic here is on true integers. An operation is looked through only where stamps show that it does not wrap.

use shoal_ir_graph::{BinaryOp, Cond, DivideOp, NodeId, Op, Type, UnaryOp, stamp};

use super::relations::Relation;
use super::{Facts, Side};

/// How many values one search may expand. This also bounds its recursion.
pub(super) const BUDGET: u32 = 24;

/// A value, read as signed, plus a constant; or a constant alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub base: Option<NodeId>,
    pub offset: i128,
}

impl Term {
    const ZERO: Self = Self { base: None, offset: 0 };

    pub(crate) fn plus(self, offset: i128) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

/// The goal `sign * value <= sign * base + slack`, for the values and slacks that a search comes to.
#[derive(Clone, Copy)]
struct Goal {
    side: Side,
    base: Option<NodeId>,
    /// The least and the greatest that `sign * base` can be.
    least: i128,
    most: i128,
    /// The last value that was left by a relation. Equal values bound each other, and going back would use up the budget.
    previous: Option<NodeId>,
}

impl Facts<'_> {
    /// Whether the integer `condition` is other than zero, if that is known.
    pub(crate) fn truth(&mut self, condition: NodeId) -> Option<bool> {
        match (self.graph.op(condition), self.graph.inputs(condition)) {
            (Op::Compare(cond), &[a, b]) => self.stamp(condition).truth().or_else(|| self.decide(cond, a, b)),
            _ => self.best(condition).truth(),
        }
    }

    /// Whether `a cond b`, if that is known.
    pub(crate) fn decide(&mut self, cond: Cond, a: NodeId, b: NodeId) -> Option<bool> {
        if let Some(outcome) = stamp::decide(cond, self.best(a), self.best(b)) {
            return Some(outcome);
        }
        let (a, b) = (self.graph.unrefined(a), self.graph.unrefined(b));
        let is_settled = |value, other| self.graph.as_const(other).is_some() && !self.may_outdo_stamp(value);
        if is_settled(a, b) || is_settled(b, a) {
            return None;
        }
        if self.holds(cond, a, b) { Some(true) } else { self.holds(cond.negate_swapped(), b, a).then_some(false) }
    }

    /// Whether a search could find constant bounds that the stamp of `value` lacks. Most tests end here.
    fn may_outdo_stamp(&self, value: NodeId) -> bool {
        let is_related =
            |value| [Side::Upper, Side::Lower].iter().any(|&side| self.relations.bounds(value, side).next().is_some());
        let leads_on = |base| {
            is_related(base) || matches!(self.graph.op(base), Op::Binary(BinaryOp::Add | BinaryOp::Sub) | Op::Select)
        };
        is_related(value) || self.term(value).base.is_some_and(leads_on)
    }

    fn holds(&self, cond: Cond, a: NodeId, b: NodeId) -> bool {
        let strict = matches!(cond, Cond::Slt | Cond::Ult);
        match cond {
            Cond::Slt | Cond::Sle => self.at_most(a, b, -i128::from(strict)),
            Cond::Ult | Cond::Ule => {
                self.is_non_negative(a) && self.at_most(a, b, -i128::from(strict))
                    || self.is_below_unsigned(a, b, strict, &mut { BUDGET })
            }
            Cond::Eq => self.at_most(a, b, 0) && self.at_most(b, a, 0),
            Cond::Ne => {
                let differs = |(other, relation)| other == a.min(b) && relation == Relation::Differs;
                self.at_most(a, b, -1)
                    || self.at_most(b, a, -1)
                    || self.relations.of(a.max(b), Side::Upper).any(differs)
                    || [(a, b), (b, a)].into_iter().any(|(a, b)| self.is_below_unsigned(a, b, true, &mut { BUDGET }))
            }
        }
    }

    pub(super) fn is_below_unsigned(&self, a: NodeId, b: NodeId, strict: bool, budget: &mut u32) -> bool {
        if a == b || *budget == 0 {
            return a == b && !strict;
        }
        *budget -= 1;
        let is_related = self.relations.of(a, Side::Upper).any(|(other, relation)| match relation {
            Relation::Unsigned { strict: step } => self.is_below_unsigned(other, b, strict && !step, budget),
            _ => false,
        });
        is_related || self.is_below_unsigned_by_operands(a, b, strict, budget)
    }

    fn is_below_unsigned_by_operands(&self, a: NodeId, b: NodeId, strict: bool, budget: &mut u32) -> bool {
        let graph = self.graph;
        let mut below = |a, b, strict| self.is_below_unsigned(graph.unrefined(a), graph.unrefined(b), strict, budget);
        match (graph.as_offset(a), graph.as_unary(a, UnaryOp::Zext).zip(graph.as_unary(b, UnaryOp::Zext))) {
            // What is below some value is not the greatest, so one more does not wrap.
            (Some((less, 1)), _) => !strict && below(less, b, true),
            (Some((more, offset)), _) if offset < 0 => {
                self.stamp(more).umin() >= offset.unsigned_abs() && below(more, b, false)
            }
            (_, Some((a, b))) => graph.ty(a) == graph.ty(b) && below(a, b, strict),
            _ => false,
        }
    }

    pub(crate) fn is_non_negative(&self, value: NodeId) -> bool {
        self.is_bounded(value, Side::Lower, Term::ZERO)
    }

    /// Whether `a <= b + slack`.
    pub(super) fn at_most(&self, a: NodeId, b: NodeId, slack: i128) -> bool {
        let varies = |value| self.graph.as_const(value).is_none();
        (varies(a) || !varies(b)) && self.is_bounded(a, Side::Upper, self.term(b).plus(slack))
            || varies(b) && self.is_bounded(b, Side::Lower, self.term(a).plus(-slack))
    }

    /// Whether `bound` limits `value` on this side.
    pub(crate) fn is_bounded(&self, value: NodeId, side: Side, bound: Term) -> bool {
        self.search(value, side, bound, &mut { BUDGET })
    }

    fn search(&self, value: NodeId, side: Side, bound: Term, budget: &mut u32) -> bool {
        let (least, most) = bound.base.map_or((0, 0), |base| self.span(base, side));
        self.reaches(
            value,
            side.sign() * bound.offset,
            &Goal { side, base: bound.base, least, most, previous: None },
            budget,
        )
    }

    /// `value` with its added constants taken off.
    pub(crate) fn term(&self, mut value: NodeId) -> Term {
        let mut offset = 0;
        for _ in 0..8 {
            let Some((base, added)) = self.exact_offset(value) else { break };
            (value, offset) = (base, offset + added);
        }
        match self.graph.as_const(value) {
            Some(constant) => Term::ZERO.plus(offset + i128::from(constant)),
            None => Term { base: Some(value), offset },
        }
    }

    /// `value` as another plus a constant, if that does not wrap.
    #[inline]
    fn exact_offset(&self, value: NodeId) -> Option<(NodeId, i128)> {
        let graph = self.graph;
        match (graph.op(value), graph.inputs(value)) {
            (Op::Refine(_), &[_, input]) | (Op::Unary(UnaryOp::Sext), &[input]) => Some((input, 0)),
            (Op::Unary(UnaryOp::Trunc), &[input]) => self.fits(input, 0, graph.ty(value)).then_some((input, 0)),
            (Op::Binary(_), _) => {
                let (base, offset) = graph.as_offset(value)?;
                self.fits(base, offset.into(), graph.ty(value)).then_some((base, offset.into()))
            }
            _ => None,
        }
    }

    fn fits(&self, value: NodeId, offset: i128, ty: Type) -> bool {
        let (min, max) = self.span(value, Side::Upper);
        min + offset >= ty.min_signed().into() && max + offset <= ty.max_signed().into()
    }

    /// Whether the sum or difference of `a` and `b` never wraps.
    pub(super) fn is_exact(&self, op: BinaryOp, a: NodeId, b: NodeId) -> bool {
        let (least, most) = self.span(b, if op == BinaryOp::Add { Side::Upper } else { Side::Lower });
        self.fits(a, least, self.graph.ty(a)) && self.fits(a, most, self.graph.ty(a))
    }

    /// The least and the greatest that `sign * value` can be.
    #[inline]
    fn span(&self, value: NodeId, side: Side) -> (i128, i128) {
        let (min, max) = match (self.learnt(value), self.graph.op(value)) {
            (Some(&stamp), _) => (stamp.min(), stamp.max()),
            (None, Op::Const(bits)) => (bits, bits),
            (None, _) => (self.graph.ty(value).min_signed(), self.graph.ty(value).max_signed()),
        };
        if side == Side::Upper { (min.into(), max.into()) } else { (-i128::from(max), -i128::from(min)) }
    }

    /// The farthest that `term` can be to this side.
    pub(super) fn extreme_of(&self, term: Term, side: Side) -> i128 {
        term.offset + term.base.map_or(0, |base| side.sign() * self.span(base, side).1)
    }

    fn reaches(&self, value: NodeId, slack: i128, goal: &Goal, budget: &mut u32) -> bool {
        if goal.base == Some(value) {
            return slack >= 0;
        }
        let (least, most) = self.span(value, goal.side);
        if most <= goal.least + slack {
            return true;
        }
        if least > goal.most + slack || *budget == 0 {
            return false;
        }
        *budget -= 1;
        let bounds = || self.relations.bounds(value, goal.side);
        if bounds().next().is_none() {
            return self.reaches_by_operands(value, slack, goal, budget);
        }
        let onward = Goal { previous: Some(value), ..*goal };
        // A direct hit must not wait for the budget to be spent on detours.
        bounds().any(|(other, used)| goal.base == Some(other) && used <= slack)
            || self.reaches_by_operands(value, slack, goal, budget)
            || bounds()
                .filter(|&(other, _)| goal.previous != Some(other))
                .any(|(other, used)| self.reaches(other, slack - used, &onward, budget))
    }

    fn reaches_by_operands(&self, value: NodeId, slack: i128, goal: &Goal, budget: &mut u32) -> bool {
        let (graph, side) = (self.graph, goal.side);
        if let Some((base, offset)) = self.exact_offset(value) {
            return self.reaches(base, slack - side.sign() * offset, goal, budget);
        }
        let (op, inputs) = (graph.op(value), graph.inputs(value));
        if !matches!(op, Op::Binary(_) | Op::Divide(_) | Op::Unary(UnaryOp::Zext) | Op::Select) {
            return false;
        }
        if self.mean_reaches(value, slack, goal, budget) {
            return true;
        }
        let min = |operand: NodeId| self.span(operand, Side::Upper).0;
        let mut via = |operand: NodeId, used: i128| self.reaches(operand, slack - used, goal, budget);
        match (op, inputs) {
            (Op::Select, &[_, a, b]) => via(a, 0) && via(b, 0),
            (Op::Unary(_), &[a]) => (side == Side::Lower || min(a) >= 0) && via(a, 0),
            (Op::Binary(BinaryOp::Add), &[a, b]) if self.is_exact(BinaryOp::Add, a, b) => {
                via(a, self.span(b, side).1)
                    || via(b, self.span(a, side).1)
                    || self.sum_reaches(a, b, slack, goal, budget)
                    || self.sum_reaches(b, a, slack, goal, budget)
            }
            (Op::Binary(BinaryOp::Sub), &[a, b]) if self.is_exact(BinaryOp::Sub, a, b) => {
                // Against a constant, a difference is a relation between its operands.
                via(a, self.span(b, side.opposite()).1)
                    || goal.base.is_none() && self.search(a, side, self.term(b).plus(side.sign() * slack), budget)
            }
            _ if side == Side::Lower => false,
            (Op::Binary(BinaryOp::And), &[a, b]) if graph.as_const(b).is_some() => min(a) >= 0 && via(a, 0),
            (Op::Binary(BinaryOp::And), &[a, b]) => min(b) >= 0 && via(b, 0) || min(a) >= 0 && via(a, 0),
            (Op::Binary(BinaryOp::Shr | BinaryOp::Sar), &[a, count]) => {
                let shrinks = min(a) > 0 && graph.as_const(count).is_some_and(|count| (1..8).contains(&count));
                min(a) >= 0 && via(a, -i128::from(shrinks))
            }
            (Op::Divide(op), &[_, a, b]) if op.is_remainder() => min(b) > 0 && via(b, -1) || min(a) >= 0 && via(a, 0),
            (Op::Divide(DivideOp::SignedDiv | DivideOp::UnsignedDiv), &[_, a, b]) => {
                min(a) >= 0 && via(a, -i128::from(min(a) > 0 && min(b) > 1))
            }
            _ => false,
        }
    }

    /// A mean lies between its two values, and since it rounds down, below the greater if they differ.
    fn mean_reaches(&self, value: NodeId, slack: i128, goal: &Goal, budget: &mut u32) -> bool {
        let Some(([a, b], halved)) = self.graph.as_mean(value) else { return false };
        let Op::Binary(op) = self.graph.op(halved) else { return false };
        if !self.is_exact(op, a, b) || !self.search(halved, Side::Lower, Term::ZERO, budget) {
            return false;
        }
        let spare = i128::from(goal.side == Side::Upper);
        let mut via = |operand: NodeId, spare: i128| self.reaches(operand, slack + spare, goal, budget);
        if via(a, 0) { via(b, spare) } else { spare > 0 && via(b, 0) && via(a, spare) }
    }

    /// `a + b <= n`, from `a <= n - m` and `b <= m`.
    fn sum_reaches(&self, a: NodeId, b: NodeId, slack: i128, goal: &Goal, budget: &mut u32) -> bool {
        let (graph, side) = (self.graph, goal.side);
        self.relations.bounds(a, side).any(|(bound, used)| match (graph.op(bound), graph.inputs(bound)) {
            (Op::Binary(BinaryOp::Sub), &[n, m]) if self.is_exact(BinaryOp::Sub, n, m) => [-1, 0].iter().any(|&gap| {
                self.search(b, side, self.term(m).plus(side.sign() * gap), budget)
                    && self.reaches(n, slack - used - gap, goal, budget)
            }),
            _ => false,
        })
    }
}
