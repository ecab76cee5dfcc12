//! Extensions and truncations, and doing in 32 bits what a front end wrote in 64.

use shoal_ir_graph::BinaryOp::{self, Add, And, Mul, Or, Shl, Shr, Sub, Xor};
use shoal_ir_graph::UnaryOp::{self, Sext, Trunc, Zext};
use shoal_ir_graph::{Emit, NodeId, Op, Type, fold};

use super::bits::operand_with_same_bits;
use crate::rewriter::Rewriter;

pub(super) fn extension(cx: &mut Rewriter<'_>, node: NodeId, op: UnaryOp) -> Option<NodeId> {
    let (ty, narrow) = (cx.graph.ty(node), cx.graph.operand(node));
    let from = cx.graph.ty(narrow);
    match cx.graph.op(narrow) {
        Op::Unary(inner) if inner == op || inner == Zext => Some(cx.resize(inner, ty, cx.graph.operand(narrow))),
        // Cutting a value to bits that it fits in changes nothing.
        Op::Unary(Trunc) => {
            let wide = cx.graph.operand(narrow);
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
    let (ty, wide) = (cx.graph.ty(node), cx.graph.operand(node));
    let op = match cx.graph.op(wide) {
        Op::Unary(inner @ (Zext | Sext | Trunc)) => return Some(cx.resize(inner, ty, cx.graph.operand(wide))),
        Op::Binary(op) => op,
        _ => return None,
    };
    let [a, b] = cx.graph.pair(wide);
    if cx.as_const(b).is_some()
        && let Some(x) = operand_with_same_bits(cx, wide, ty.unsigned(-1) as i64)
    {
        return Some(cx.truncate(ty, x));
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
    let values = Some(cx.graph.phi_values(phi)).filter(|_| cx.graph.ty(phi) == Type::I64)?;
    let word = |value: NodeId, extension: UnaryOp| {
        cx.graph.as_unary(value, extension).filter(|&word| cx.graph.ty(word) == Type::I32)
    };
    let extension = [Zext, Sext].into_iter().find(|&extension| {
        let fits = |bits: i64| fold::unary(extension, Type::I32, Type::I64, Type::I32.wrap(bits)) == bits;
        let is_word = |&value: &NodeId| word(value, extension).is_some() || cx.as_const(value).is_some_and(fits);
        // Lengths and other words that are only loaded are compared in 64 bits, and stay so.
        let is_computed = |&value: &NodeId| word(value, extension).is_some_and(|word| cx.graph.as_load(word).is_none());
        values.iter().all(is_word) && values.iter().any(is_computed)
    })?;
    let mut words: Vec<NodeId> = values.iter().map(|&value| word(value, extension).unwrap_or(value)).collect();
    words.iter_mut().for_each(|word| *word = cx.truncate(Type::I32, *word));
    let narrow = cx.phi(Type::I32, cx.graph.region_of(phi), &words);
    Some(cx.resize(extension, Type::I64, narrow))
}

/// The 32-bit value that `node` extends with zeros.
fn word_of(cx: &Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    cx.graph.as_unary(node, Zext).filter(|&word| cx.graph.ty(word) == Type::I32)
}
