//! Division by constants, after Granlund and Montgomery (PLDI 1994).

use shoal_ir_graph::BinaryOp::{Add, Mul, MulHighSigned, MulHighUnsigned, Sar, Shr, Sub};
use shoal_ir_graph::rules::Context;
use shoal_ir_graph::{DivideOp, Emit, Graph, NodeId, Type, UnaryOp};

use crate::rewriter::Rewriter;

/// An unsigned division by a constant may run anywhere.
pub(super) fn unguard(cx: &mut Rewriter<'_>, node: NodeId, op: DivideOp) -> Option<NodeId> {
    let [x, divisor] = cx.graph.pair(node);
    let may_float = !op.is_signed() && cx.as_const(divisor).is_some();
    (may_float && cx.graph.guard(node) != Graph::ANYWHERE).then(|| cx.divide(op, x, divisor))
}

/// Division by a constant other than 0, 1 and -1, by multiplying and shifting.
pub(super) fn by_constant(cx: &mut Rewriter<'_>, node: NodeId, op: DivideOp) -> Option<NodeId> {
    let (&[_, x, divisor], ty) = (cx.graph.inputs(node), cx.graph.ty(node)) else { return None };
    let divisor = cx.as_const(divisor)?;
    let quotient = if op.is_signed() {
        let wide = cx.resize(UnaryOp::Sext, Type::I64, x);
        let magnitude = signed_quotient(cx, wide, divisor.unsigned_abs());
        if divisor < 0 { cx.negate(magnitude) } else { magnitude }
    } else {
        let wide = cx.resize(UnaryOp::Zext, Type::I64, x);
        unsigned_quotient(cx, wide, ty.unsigned(divisor))
    };
    let quotient = cx.truncate(ty, quotient);
    if !op.is_remainder() {
        return Some(quotient);
    }
    let product = cx.binary_const(Mul, quotient, divisor);
    Some(cx.binary(Sub, x, product))
}

/// The least `shift` from `first` on, and its `factor`, for which `x * factor >> shift` is `x / divisor` up to `limit`.
fn reciprocal(divisor: u64, limit: u64, first: u32) -> (u32, u128) {
    let divisor = u128::from(divisor);
    let at = |shift: u32| (shift, (u128::MAX >> (128 - shift)) / divisor + 1);
    let is_exact = |&(shift, factor): &(u32, u128)| {
        let error = (factor * divisor - (1 << shift)) * u128::from(limit);
        error < 1 << shift
    };
    (first..128).map(at).find(is_exact).unwrap_or(at(128))
}

fn unsigned_quotient(cx: &mut Rewriter<'_>, x: NodeId, divisor: u64) -> NodeId {
    let limit = cx.stamp(x).umax();
    let (shift, factor) = reciprocal(divisor, limit, 1);
    if shift < 64 && factor * u128::from(limit) <= u64::MAX.into() {
        let product = cx.binary_const(Mul, x, factor as i64);
        return cx.binary_const(Shr, product, shift.into());
    }
    let (shift, factor) = reciprocal(divisor, limit, 64);
    let high = cx.binary_const(MulHighUnsigned, x, factor as i64);
    if factor <= u64::MAX.into() {
        return cx.binary_const(Shr, high, (shift - 64).into());
    }
    // The factor has 65 bits. Add `x` for the top one, halving first so that the sum fits.
    let difference = cx.binary(Sub, x, high);
    let half = cx.binary_const(Shr, difference, 1);
    let average = cx.binary(Add, half, high);
    cx.binary_const(Shr, average, (shift - 65).into())
}

fn signed_quotient(cx: &mut Rewriter<'_>, x: NodeId, divisor: u64) -> NodeId {
    let sign = cx.binary_const(Sar, x, 63);
    if divisor.is_power_of_two() {
        let shift = i64::from(divisor.ilog2());
        let bias = cx.binary_const(Shr, if shift == 1 { x } else { sign }, 64 - shift);
        let biased = cx.binary(Add, x, bias);
        return cx.binary_const(Sar, biased, shift);
    }
    let stamp = cx.stamp(x);
    let limit = stamp.min().unsigned_abs().max(stamp.max().unsigned_abs());
    let (shift, factor) = reciprocal(divisor, limit, 1);
    if shift < 64 && factor * u128::from(limit) <= i64::MAX as u128 {
        let product = cx.binary_const(Mul, x, factor as i64);
        let rounded_down = cx.binary_const(Sar, product, shift.into());
        return cx.binary(Sub, rounded_down, sign);
    }
    let (shift, factor) = reciprocal(divisor, 1 << 63, 64);
    let mut high = cx.binary_const(MulHighSigned, x, factor as i64);
    if (factor as i64) < 0 {
        high = cx.binary(Add, high, x);
    }
    let rounded_down = cx.binary_const(Sar, high, (shift - 64).into());
    cx.binary(Sub, rounded_down, sign)
}
