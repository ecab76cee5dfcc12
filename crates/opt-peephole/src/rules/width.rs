//! Extensions and truncations, and doing in 32 bits what a front end wrote in 64.

use shoal_ir_graph::BinaryOp::{self, Add, And, Mul, Or, Shl, Shr, Sub, Xor};
use shoal_ir_graph::UnaryOp::{self, Sext, Trunc, Zext};
use shoal_ir_graph::{NodeId, Op, Type};

use crate::rewriter::Rewriter;

pub(super) fn extension(cx: &mut Rewriter<'_>, node: NodeId, op: UnaryOp) -> Option<NodeId> {
    let (ty, narrow) = (cx.graph.ty(node), cx.graph.input(node, 0));
    let from = cx.graph.ty(narrow);
    match cx.graph.op(narrow) {
        Op::Unary(inner) if inner == op || inner == Zext => Some(cx.resize(inner, ty, cx.graph.input(narrow, 0))),
        // Cutting a value to bits that it fits in changes nothing.
        Op::Unary(Trunc) => {
            let wide = cx.graph.input(narrow, 0);
            let stamp = cx.stamp(wide);
            let fits = match op {
                Zext => stamp.umax() <= from.unsigned(-1),
                _ => stamp.min() >= from.min_signed() && stamp.max() <= from.max_signed(),
            };
            fits.then(|| cx.resize(op, ty, wide))
        }
        _ => None,
    }
}

pub(super) fn truncation(cx: &mut Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    let (ty, wide) = (cx.graph.ty(node), cx.graph.input(node, 0));
    let op = match cx.graph.op(wide) {
        Op::Unary(inner @ (Zext | Sext | Trunc)) => return Some(cx.resize(inner, ty, cx.graph.input(wide, 0))),
        Op::Binary(op) => op,
        _ => return None,
    };
    let [a, b] = cx.pair(wide);
    if op == And && cx.as_const(b).is_some_and(|mask| ty.wrap(mask) == -1) {
        return Some(cx.truncate(ty, a));
    }
    // The low bits of these depend only on the low bits of their operands.
    let is_small_count = cx.as_const(b).is_some_and(|count| (0..32).contains(&count));
    let is_narrowable = match op {
        Add | Sub | Mul | And | Or | Xor => true,
        Shl => is_small_count,
        Shr => is_small_count && ty == Type::I32 && cx.stamp(a).umax() <= u32::MAX.into(),
        _ => false,
    };
    let is_free = |operand: NodeId| cx.as_const(operand).is_some() || word_of(cx, operand).is_some();
    let is_cheap = cx.is_used_once(wide) || !matches!(op, Add | Sub | Mul) && is_free(a) && is_free(b);
    if ty != Type::I32 || !is_narrowable || !is_cheap {
        return None;
    }
    let (a, b) = (cx.truncate(ty, a), cx.truncate(ty, b));
    Some(cx.binary(op, a, b))
}

/// `zext(x) ^ zext(y)` is `zext(x ^ y)`, and so for `&` and `|`.
pub(super) fn logic(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let (x, y) = (word_of(cx, a)?, word_of(cx, b)?);
    let narrow = cx.binary(op, x, y);
    Some(cx.resize(Zext, cx.graph.ty(a), narrow))
}

/// A phi of extended 32-bit words is the extension of their phi, which mostly meets a truncation and goes.
pub(super) fn phi(cx: &mut Rewriter<'_>, phi: NodeId) -> Option<NodeId> {
    let values = &cx.graph.inputs(phi)[1..];
    let is_word = |&value: &NodeId| word_of(cx, value).is_some() || cx.as_const(value).is_some_and(|c| c >> 32 == 0);
    // Lengths and other words that are only loaded are compared in 64 bits, and stay so.
    let is_computed =
        |&value: &NodeId| word_of(cx, value).is_some_and(|word| !matches!(cx.graph.op(word), Op::Load(_)));
    if cx.graph.ty(phi) != Type::I64 || !values.iter().all(is_word) || !values.iter().any(is_computed) {
        return None;
    }
    let mut inputs = cx.graph.inputs(phi).to_vec();
    for value in &mut inputs[1..] {
        *value = word_of(cx, *value).unwrap_or_else(|| cx.truncate(Type::I32, *value));
    }
    let narrow = cx.add(Op::Phi, Type::I32, &inputs);
    Some(cx.resize(Zext, Type::I64, narrow))
}

/// The 32-bit value that `node` extends with zeros.
fn word_of(cx: &Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    cx.operand(node, Zext).filter(|&word| cx.graph.ty(word) == Type::I32)
}
