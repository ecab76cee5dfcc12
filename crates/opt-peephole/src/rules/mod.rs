//! The rules, one file for each theme.
//!
//! Each makes the graph smaller, or moves it one way: constants to the right, operations to fewer bits. So they end.

mod address;
mod arithmetic;
mod bits;
mod choice;
mod compare;
mod division;
mod float;
mod width;

use shoal_ir_graph::{BinaryOp, Emit, Feature, Graph, NodeId, Op, Target, UnaryOp, fold};

use crate::rewriter::Rewriter;

/// A simpler node with the value of `node`, or `node` itself after a change in place.
pub(crate) fn simplify(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (op, ty) = (cx.graph.op(node), cx.graph.ty(node));
    if let Some(bits) = fold::node(cx.graph, op, ty, cx.graph.inputs(node), |input| cx.as_const(input)) {
        return Some(cx.constant(ty, bits));
    }
    match op {
        Op::Binary(op) if op.is_commutative() && order_operands(cx, node) => Some(node),
        Op::Binary(op) => binary(cx, node, op),
        Op::Unary(UnaryOp::Trunc) => width::truncation(cx, node),
        Op::Unary(op @ (UnaryOp::Zext | UnaryOp::Sext)) => width::extension(cx, node, op),
        Op::Unary(op) => float::unary(cx, node, op),
        Op::Compare(cond) => compare::compare(cx, node, cond),
        Op::Divide(op) => division::divide(cx, node, op),
        Op::Select => choice::select(cx, node),
        Op::Phi => choice::phi(cx, node).or_else(|| width::phi(cx, node)),
        Op::Refine(stamp) => choice::refinement(cx, node, stamp),
        Op::Branch(hint) => compare::branch(cx, node, hint),
        Op::Load(_) | Op::Store(_) => address::fold_constants(cx, node),
        _ => None,
    }
}

fn binary(cx: &mut Rewriter<'_>, node: NodeId, op: BinaryOp) -> Option<NodeId> {
    let [a, b] = cx.graph.pair(node);
    match op {
        BinaryOp::Add => arithmetic::add(cx, a, b).or_else(|| bits::rotation(cx, op, a, b)),
        BinaryOp::Sub => arithmetic::subtract(cx, a, b).or_else(|| division::remainder(cx, a, b)),
        BinaryOp::Mul => arithmetic::multiply(cx, a, b),
        BinaryOp::PtrAdd => address::pointer_sum(cx, a, b),
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            bits::logic(cx, op, a, b).or_else(|| bits::rotation(cx, op, a, b)).or_else(|| width::logic(cx, op, a, b))
        }
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Sar | BinaryOp::Rotl | BinaryOp::Rotr => bits::shift(cx, op, a, b),
        BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FDiv => float::binary(cx, op, a, b),
        _ => None,
    }
}

/// Puts a constant on the right, and otherwise the older operand on the left, so that `a + b` and `b + a` are one
/// value. Returns whether it swapped them.
fn order_operands(cx: &mut Rewriter<'_>, node: NodeId) -> bool {
    let [a, b] = cx.graph.pair(node);
    let is_misordered = (cx.as_const(a).is_some(), a) > (cx.as_const(b).is_some(), b);
    if is_misordered {
        cx.graph.set_operand(node, 0, b);
        cx.graph.set_operand(node, 1, a);
    }
    is_misordered
}

/// Whether [`simplify_late`] may apply to `node`.
pub(crate) fn is_late_candidate(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Select => true,
        Op::Divide(_) => graph.as_const(graph.pair(node)[1]).is_some(),
        _ => graph.as_place(node).and_then(|place| graph.as_binary_const(place.index?, BinaryOp::Add)).is_some(),
    }
}

/// The rules that hide from analyses what a node means.
pub(crate) fn simplify_late(cx: &mut Rewriter<'_>, target: &Target, node: NodeId) -> Option<NodeId> {
    match cx.graph.op(node) {
        Op::Select => choice::select_as_arithmetic(cx, node),
        Op::Divide(op) if target.has(Feature::HighProduct) => division::by_constant(cx, node, op),
        Op::Load(_) | Op::Store(_) => address::fold_index_sum(cx, target, node),
        _ => None,
    }
}
