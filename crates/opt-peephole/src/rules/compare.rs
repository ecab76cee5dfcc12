//! Comparisons of integers, and the branches on them.

use shoal_ir_graph::BinaryOp::{Add, And, Sub, Xor};
use shoal_ir_graph::{Cond, DivideOp, Emit, FloatCond, Hint, NodeId, Op, Type, UnaryOp, fold, stamp};

use crate::rewriter::Rewriter;

pub(super) fn compare(cx: &mut Rewriter<'_>, node: NodeId, cond: Cond) -> Option<NodeId> {
    let [a, b] = cx.graph.pair(node);
    let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
    if is_equality && super::order_operands(cx, node) {
        return Some(node);
    }
    let outcome = if cx.graph.unrefined(a) == cx.graph.unrefined(b) {
        Some(fold::compare(cond, 0, 0))
    } else {
        stamp::decide(cond, cx.stamp(a), cx.stamp(b))
    };
    if let Some(outcome) = outcome {
        return Some(cx.constant(Type::I8, outcome.into()));
    }
    let Some(constant) = cx.as_const(b) else {
        let difference = is_equality.then(|| cx.difference(a, b))??;
        return Some(cx.constant(Type::I8, fold::compare(cond, difference, 0).into()));
    };
    of_a_choice(cx, cond, a, constant).or_else(|| is_equality.then(|| equality(cx, cond, a, constant))?)
}

/// A test of a value that a condition picks from two constants is that condition, or its opposite.
fn of_a_choice(cx: &mut Rewriter<'_>, cond: Cond, a: NodeId, constant: i64) -> Option<NodeId> {
    let inner = cx.graph.as_unary(a, UnaryOp::Zext).unwrap_or(a);
    let (condition, picks) = match (cx.graph.op(inner), cx.graph.inputs(inner)) {
        (Op::Compare(_) | Op::FloatCompare(_), _) => (inner, [1, 0]),
        (Op::Select, &[condition, x, y]) if inner == a => (condition, [cx.as_const(x)?, cx.as_const(y)?]),
        _ => return None,
    };
    match picks.map(|pick| fold::compare(cond, pick, constant)) {
        [true, false] if is_test(cx, condition) => Some(condition),
        [false, true] => opposite(cx, condition),
        _ => None,
    }
}

fn equality(cx: &mut Rewriter<'_>, cond: Cond, a: NodeId, constant: i64) -> Option<NodeId> {
    if !cx.is_used_once(a) {
        return None;
    }
    // x + c == d is x == d - c
    if let Some((x, added)) = cx.graph.as_binary_const(a, Add) {
        return Some(cx.compare_const(cond, x, constant.wrapping_sub(added)));
    }
    match (cx.graph.op(a), cx.graph.inputs(a), constant) {
        (Op::Binary(Sub | Xor), &[x, y], 0) => Some(cx.compare(cond, x, y)),
        // Whatever its sign, a multiple of a power of two ends in zeros.
        (Op::Divide(DivideOp::SignedRem), &[_, x, divisor], 0) => {
            let divisor = cx.as_const(divisor).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)?;
            let low_bits = cx.binary_const(And, x, divisor - 1);
            Some(cx.compare_const(cond, low_bits, 0))
        }
        _ => None,
    }
}

pub(super) fn is_test(cx: &Rewriter<'_>, node: NodeId) -> bool {
    matches!(cx.graph.op(node), Op::Compare(_) | Op::FloatCompare(_))
}

/// The comparison that holds when `test` does not. An ordering of floats has none, because of NaN.
pub(super) fn opposite(cx: &mut Rewriter<'_>, test: NodeId) -> Option<NodeId> {
    let op = match cx.graph.op(test) {
        Op::Compare(cond) => Op::Compare(cond.negate_swapped()),
        Op::FloatCompare(FloatCond::Eq) => Op::FloatCompare(FloatCond::Ne),
        Op::FloatCompare(FloatCond::Ne) => Op::FloatCompare(FloatCond::Eq),
        _ => return None,
    };
    let [a, b] = cx.graph.pair(test);
    Some(cx.value(op, Type::I8, &[b, a]))
}

/// The test that `condition` says is false, where [`opposite`] could not express that.
pub(super) fn denied_test(cx: &Rewriter<'_>, condition: NodeId) -> Option<NodeId> {
    let [value, zero] = (cx.graph.op(condition) == Op::Compare(Cond::Eq)).then(|| cx.graph.pair(condition))?;
    let test = cx.graph.as_unary(value, UnaryOp::Zext).unwrap_or(value);
    (cx.as_const(zero) == Some(0) && is_test(cx, test)).then_some(test)
}

/// A branch tests a comparison, and one on a denied test swaps its arms instead.
pub(super) fn branch(cx: &mut Rewriter<'_>, branch: NodeId, hint: Hint) -> Option<NodeId> {
    let condition = cx.graph.tested(branch);
    if !is_test(cx, condition) && cx.as_const(condition).is_none() {
        let test = cx.compare_const(Cond::Ne, condition, 0);
        return Some(cx.set_operand(branch, 0, test));
    }
    let test = denied_test(cx, condition)?;
    let (first, second) = (cx.graph.arm(branch, 0)?, cx.graph.arm(branch, 1)?);
    cx.graph.set_op(first, Op::Arm(1));
    cx.graph.set_op(second, Op::Arm(0));
    cx.graph.set_op(branch, Op::Branch(hint.opposite()));
    Some(cx.set_operand(branch, 0, test))
}
