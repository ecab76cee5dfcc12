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

use shoal_ir_graph::{BinaryOp, Graph, NodeId, Op, UnaryOp, fold};

use crate::rewriter::Rewriter;

/// A simpler node with the value of `node`, or `node` itself after a change in place.
pub(crate) fn simplify(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (op, ty) = (cx.graph.op(node), cx.graph.ty(node));
    if let Some(bits) = fold::node(cx.graph, op, ty, cx.graph.inputs(node), |input| cx.as_const(input)) {
        return Some(cx.graph.constant(ty, bits));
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
        Op::Load(access) | Op::Store(access) => address::fold_constants(cx, node, access),
        _ => None,
    }
}

fn binary(cx: &mut Rewriter<'_>, node: NodeId, op: BinaryOp) -> Option<NodeId> {
    let [a, b] = cx.pair(node);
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
    let [a, b] = cx.pair(node);
    let is_misordered = (cx.as_const(a).is_some(), a) > (cx.as_const(b).is_some(), b);
    if is_misordered {
        cx.graph.set_input(node, 0, b);
        cx.graph.set_input(node, 1, a);
    }
    is_misordered
}

/// Whether [`simplify_late`] may apply to `node`.
pub(crate) fn is_late_candidate(graph: &Graph, node: NodeId) -> bool {
    match (graph.op(node), graph.inputs(node)) {
        (Op::Select, _) => true,
        (Op::Divide(_), &[_, _, divisor]) => graph.as_const(divisor).is_some(),
        (Op::Load(_) | Op::Store(_), &[_, _, _, index]) => graph.op(index) == Op::Binary(BinaryOp::Add),
        _ => false,
    }
}

/// The rules that hide from analyses what a node means.
pub(crate) fn simplify_late(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    match cx.graph.op(node) {
        Op::Select => choice::select_as_arithmetic(cx, node),
        Op::Divide(op) => division::by_constant(cx, node, op),
        Op::Load(access) | Op::Store(access) => address::fold_index_sum(cx, node, access),
        _ => None,
    }
}
