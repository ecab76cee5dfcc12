//! Bitwise logic, shifts and rotations.

use shoal_ir_graph::BinaryOp::{self, Add, And, Or, Rotl, Rotr, Sar, Shl, Shr, Sub, Xor};
use shoal_ir_graph::{Emit, NodeId, Op, Type, UnaryOp, fold};

use crate::rewriter::Rewriter;

pub(super) fn logic(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    if a == b {
        return Some(if op == Xor { cx.constant(cx.graph.ty(a), 0) } else { a });
    }
    if let Some(mask) = cx.as_const(b) {
        return logic_with_mask(cx, op, a, mask);
    }
    // (x ^ y) ^ y is x, and (x & y) & y is x & y
    [(a, b), (b, a)].into_iter().find_map(|(inner, y)| {
        let [first, second] = cx.graph.as_binary(inner, op)?;
        let x = (first == y).then_some(second).or((second == y).then_some(first))?;
        Some(if op == Xor { x } else { inner })
    })
}

fn logic_with_mask(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, mask: i64) -> Option<NodeId> {
    let ty = cx.graph.ty(a);
    match (op, mask) {
        (And, -1) | (Or | Xor, 0) => return Some(a),
        (And, 0) | (Or, -1) => return Some(cx.constant(ty, mask)),
        _ => {}
    }
    // (x & c) & d is x & (c & d), and so for the others
    if let Some((x, inner)) = cx.graph.as_binary_const(a, op) {
        return Some(cx.binary_const(op, x, fold::binary(op, ty, inner, mask)));
    }
    if op != And {
        return None;
    }
    if let Some(x) = operand_with_same_bits(cx, a, mask) {
        return Some(cx.binary_const(And, x, mask));
    }
    let may_be_one = ty.unsigned(!cx.stamp(a).known_zeros() as i64);
    match may_be_one & mask as u64 {
        0 => Some(cx.constant(ty, 0)),
        kept if kept == may_be_one => Some(a),
        // The rules for widths can then carry 32-bit arithmetic, written with masks, out in 32 bits.
        _ if ty == Type::I64 && mask == 0xffff_ffff => {
            let low = cx.truncate(Type::I32, a);
            Some(cx.resize(UnaryOp::Zext, ty, low))
        }
        _ => None,
    }
}

/// An operand of `node` that is the same in the `wanted` bits, as `x` is in the lowest bit of `x | 2`.
pub(super) fn operand_with_same_bits(cx: &mut Rewriter<'_>, node: NodeId, wanted: i64) -> Option<NodeId> {
    let Op::Binary(op @ (And | Or | Xor | Add)) = cx.graph.op(node) else { return None };
    let ([a, b], wanted) = (cx.graph.pair(node), cx.graph.ty(node).unsigned(wanted));
    // A carry can come from any lower bit.
    let touched = if op == Add { u64::MAX.unbounded_shr(wanted.leading_zeros()) } else { wanted };
    let mut is_neutral = |operand: NodeId| {
        let stamp = cx.stamp(operand);
        let neutral = if op == And { stamp.known_ones() } else { stamp.known_zeros() };
        touched & !neutral == 0
    };
    [(a, b), (b, a)].into_iter().find(|&(_, other)| is_neutral(other)).map(|(kept, _)| kept)
}

pub(super) fn shift(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = cx.graph.ty(a);
    let last_bit = i64::from(ty.bits() - 1);
    if cx.as_const(a) == Some(0) {
        return Some(a);
    }
    let Some(count) = cx.as_const(b) else {
        // The operation masks its count anyway.
        let (count, _) = cx.graph.as_binary_const(b, And).filter(|&(_, mask)| mask & last_bit == last_bit)?;
        return Some(cx.binary(op, a, count));
    };
    if count == 0 {
        return Some(a);
    }
    if count & last_bit != count {
        return Some(cx.binary_const(op, a, count & last_bit));
    }
    // Two shifts add their counts, each taken modulo the width on its own.
    if let Some((x, inner)) = cx.graph.as_binary_const(a, op) {
        let total = (inner & last_bit) + count;
        return Some(match op {
            Shl | Shr if total > last_bit => cx.constant(ty, 0),
            Sar => cx.binary_const(Sar, x, total.min(last_bit)),
            _ => cx.binary_const(op, x, total),
        });
    }
    // What only changes bits that are shifted out can go. A constant is quick to judge.
    if matches!(op, Shl | Shr | Sar) && cx.graph.operands(a).last().is_some_and(|&c| cx.as_const(c).is_some()) {
        let kept = fold::binary(if op == Shl { Shr } else { Shl }, ty, -1, count);
        if let Some(x) = operand_with_same_bits(cx, a, kept) {
            return Some(cx.binary(op, x, b));
        }
    }
    match op {
        // (x << c) >>> c, and (x >> c) << c, clear c bits
        Shr | Shl => {
            let undone = if op == Shr { &[Shl][..] } else { &[Shr, Sar] };
            let (x, _) =
                undone.iter().find_map(|&inner| cx.graph.as_binary_const(a, inner)).filter(|&(_, by)| by == count)?;
            Some(cx.binary_const(And, x, fold::binary(op, ty, -1, count)))
        }
        Sar => (cx.stamp(a).min() >= 0).then(|| cx.binary(Shr, a, b)),
        _ => None,
    }
}

/// `(x << n) | (x >>> (width - n))` rotates. With constant counts the halves share no bit, so `^` and `+` do too.
pub(super) fn rotation(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let (left, right) = if cx.graph.op(a) == Op::Binary(Shl) { (a, b) } else { (b, a) };
    let ([x, up], [y, down]) = (cx.graph.as_binary(left, Shl)?, cx.graph.as_binary(right, Shr)?);
    if x != y || op == And {
        return None;
    }
    let width = i64::from(cx.graph.ty(x).bits());
    if let (Some(up), Some(by)) = (cx.as_const(up), cx.as_const(down)) {
        return (up.rem_euclid(width) + by.rem_euclid(width) == width).then(|| cx.binary(Rotr, x, down));
    }
    let is_complement = |difference: NodeId, count: NodeId| {
        cx.graph
            .as_binary(difference, Sub)
            .is_some_and(|[whole, n]| n == count && cx.as_const(whole).is_some_and(|c| c % width == 0))
    };
    match op {
        Or if is_complement(down, up) => Some(cx.binary(Rotl, x, up)),
        Or if is_complement(up, down) => Some(cx.binary(Rotr, x, down)),
        _ => None,
    }
}
