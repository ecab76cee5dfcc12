//! Phis, selects and refinements.

use shoal_ir_graph::{BinaryOp, Cond, Emit, NodeId, Select, StampId, Type, UnaryOp};

use super::compare::{denied_test, is_test, opposite};
use crate::rewriter::Rewriter;

pub(super) fn phi(cx: &mut Rewriter<'_>, phi: NodeId) -> Option<NodeId> {
    // A phi that only goes round a loop refined keeps its first value.
    let is_itself = |value: &&NodeId| cx.graph.unrefined(**value) == phi;
    let mut values = cx.graph.phi_values(phi).iter().filter(|value| !is_itself(value));
    let first = *values.next()?;
    values.all(|&value| value == first).then_some(first)
}

pub(super) fn select(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (Select { condition, on_true: a, on_false: b, .. }, ty) = (cx.graph.as_select(node)?, cx.graph.ty(node));
    if let Some(bits) = cx.as_const(condition) {
        return Some(if bits != 0 { a } else { b });
    }
    if a == b {
        return Some(a);
    }
    if !is_test(cx, condition) {
        let test = cx.compare_const(Cond::Ne, condition, 0);
        return Some(cx.set_operand(node, 0, test));
    }
    if let Some(test) = denied_test(cx, condition) {
        return Some(cx.select(test, b, a));
    }
    let bit = match (cx.as_const(a)?, cx.as_const(b)?) {
        (1, 0) if ty.is_int() => condition,
        (0, 1) if ty.is_int() => opposite(cx, condition)?,
        _ => return None,
    };
    Some(cx.resize(UnaryOp::Zext, ty, bit))
}

/// A select that counts, or that joins two tests, needs no conditional move.
pub(super) fn select_as_arithmetic(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (Select { condition, on_true: a, on_false: b, .. }, ty) = (cx.graph.as_select(node)?, cx.graph.ty(node));
    for (chosen, other, is_negated) in [(a, b, false), (b, a, true)] {
        let test = |cx: &mut Rewriter<'_>| if is_negated { opposite(cx, condition) } else { Some(condition) };
        // c ? x + 1 : x is x + c
        if cx.graph.as_binary_const(chosen, BinaryOp::Add) == Some((other, 1)) && cx.is_used_once(chosen) {
            let bit = test(cx)?;
            let bit = cx.resize(UnaryOp::Zext, ty, bit);
            return Some(cx.binary(BinaryOp::Add, other, bit));
        }
        // c ? d : 0 is c & d
        if let Some(second) = cx.graph.as_unary(chosen, UnaryOp::Zext).filter(|&bit| is_test(cx, bit))
            && cx.as_const(other) == Some(0)
        {
            let first = test(cx)?;
            let both = cx.binary(BinaryOp::And, first, second);
            return Some(cx.resize(UnaryOp::Zext, ty, both));
        }
    }
    None
}

/// A refinement that says nothing new goes. One that cannot hold stays, to keep what reads it in the dead code.
pub(super) fn refinement(cx: &mut Rewriter<'_>, node: NodeId, id: StampId) -> Option<NodeId> {
    let (value, promised) = (cx.graph.operand(node), cx.graph.stamp(id));
    let known = cx.stamp(value);
    if !known.is_empty() && known.is_subset_of(promised) && !promised.is_full() {
        return Some(value);
    }
    let bits = known.intersect(promised).as_constant().filter(|_| promised.ty() != Type::Ptr)?;
    Some(cx.constant(promised.ty(), bits))
}
