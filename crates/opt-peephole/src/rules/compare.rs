//! What analyses decide of comparisons and differences, and the tests of branches.

use shoal_ir_graph::rules::{Context, opposite};
use shoal_ir_graph::{Cond, Emit, Hint, NodeId, Op, Type, UnaryOp, fold, stamp};

use crate::rewriter::Rewriter;

pub(super) fn decide(cx: &mut Rewriter<'_>, node: NodeId, cond: Cond) -> Option<NodeId> {
    let [a, b] = cx.graph.pair(node);
    let outcome = if cx.graph.unrefined(a) == cx.graph.unrefined(b) {
        fold::compare(cond, 0, 0)
    } else if let Some(outcome) = stamp::decide(cond, cx.stamp(a), cx.stamp(b)) {
        outcome
    } else if matches!(cond, Cond::Eq | Cond::Ne) && cx.as_const(b).is_none() {
        fold::compare(cond, cx.difference(a, b)?, 0)
    } else {
        return None;
    };
    Some(cx.constant(Type::I8, outcome.into()))
}

/// A test of a value that only encodes another test, as `zext(a < b) << 1 | 1` does, is that test or its opposite.
pub(super) fn decode(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let encoded = cx.graph.sole_variable(node).filter(|_| !cx.is_short_sighted)?;
    let (choice, graph) = (cx.graph.as_choice(encoded)?, &*cx.graph);
    let given = |bits| {
        fold::node(graph, graph.op(node), Type::I8, graph.inputs(node), |side| graph.as_const(side).or(Some(bits)))
    };
    Some(match (given(choice.on_true)?, given(choice.on_false)?) {
        (1, 0) => choice.test,
        // The opposite of an ordering of floats is itself such a test.
        (0, 1) if denied_test(cx, node) == Some(encoded) => return None,
        (0, 1) => opposite(cx, choice.test),
        (always, _) => cx.constant(Type::I8, always),
    })
}

/// The difference of two sums whose terms cancel.
pub(super) fn cancel_terms(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let [a, b] = cx.graph.pair(node);
    let difference = cx.as_const(b).is_none().then(|| cx.difference(a, b))??;
    Some(cx.constant(cx.graph.ty(node), difference))
}

fn is_test(cx: &Rewriter<'_>, node: NodeId) -> bool {
    matches!(cx.graph.op(node), Op::Compare(_) | Op::FloatCompare(_))
}

/// The test that `condition` says is false, where no one comparison is its opposite.
fn denied_test(cx: &Rewriter<'_>, condition: NodeId) -> Option<NodeId> {
    let [value, zero] = (matches!(cx.graph.op(condition), Op::Compare(Cond::Eq))).then(|| cx.graph.pair(condition))?;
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
