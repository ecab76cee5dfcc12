//! Division and remainder. Constant divisors follow Granlund and Montgomery (PLDI 1994).

use shoal_ir_graph::BinaryOp::{Add, And, Mul, MulHighSigned, MulHighUnsigned, Sar, Shl, Shr, Sub};
use shoal_ir_graph::DivideOp::{self, SignedDiv, SignedRem, UnsignedDiv, UnsignedRem};
use shoal_ir_graph::{Emit, Graph, NodeId, Op, Type, UnaryOp};

use crate::rewriter::Rewriter;

pub(super) fn divide(cx: &mut Rewriter<'_>, node: NodeId, op: DivideOp) -> Option<NodeId> {
    let (&[guard, x, divisor], ty) = (cx.graph.inputs(node), cx.graph.ty(node)) else { return None };
    if op.is_signed() && cx.stamp(divisor).min() >= 0 && cx.stamp(x).min() >= 0 {
        let unsigned = if op.is_remainder() { UnsignedRem } else { UnsignedDiv };
        return Some(cx.value(Op::Divide(unsigned), ty, &[guard, x, divisor]));
    }
    let constant = cx.as_const(divisor)?;
    let unsigned = ty.unsigned(constant);
    match (op, constant) {
        (SignedDiv | UnsignedDiv, 1) | (SignedRem | UnsignedRem, 0) => Some(x),
        (SignedDiv | UnsignedDiv, 0) | (SignedRem, 1 | -1) => Some(cx.constant(ty, 0)),
        (SignedDiv, -1) => Some(cx.negate(x)),
        (UnsignedDiv, _) if unsigned.is_power_of_two() => Some(cx.binary_const(Shr, x, unsigned.ilog2().into())),
        (UnsignedRem, _) if unsigned.is_power_of_two() => Some(cx.binary_const(And, x, constant.wrapping_sub(1))),
        _ if guard != Graph::ANYWHERE && !op.is_signed() => Some(cx.divide(op, x, divisor)),
        _ => None,
    }
}

/// `a - a / b * b` is the remainder, for a zero `b` too.
pub(super) fn remainder(cx: &mut Rewriter<'_>, a: NodeId, product: NodeId) -> Option<NodeId> {
    if let Some((x, mask)) = cx.graph.as_binary_const(product, And).filter(|&(x, _)| x == a) {
        return Some(cx.binary_const(And, x, !mask));
    }
    let ty = cx.graph.ty(a);
    let is_factor = |quotient: NodeId, divisor: NodeId| match (
        cx.graph.as_binary(product, Mul),
        cx.graph.as_binary_const(product, Shl),
    ) {
        (Some(factors), _) => factors == [quotient, divisor] || factors == [divisor, quotient],
        (_, Some((x, count @ 0..64))) => {
            x == quotient && count < ty.bits().into() && cx.as_const(divisor) == Some(ty.wrap(1 << count))
        }
        _ => false,
    };
    let (op, inputs) = cx.graph.inputs(product).iter().find_map(|&quotient| {
        let (Op::Divide(op), &[guard, x, divisor]) = (cx.graph.op(quotient), cx.graph.inputs(quotient)) else {
            return None;
        };
        // A quotient that is needed anyway makes the product cheaper than a second division.
        let is_worth_it = cx.is_used_once(quotient) && cx.is_used_once(product) || cx.as_const(divisor).is_some();
        (x == a && !op.is_remainder() && is_worth_it && is_factor(quotient, divisor))
            .then_some((op, [guard, x, divisor]))
    })?;
    Some(cx.value(Op::Divide(if op.is_signed() { SignedRem } else { UnsignedRem }), ty, &inputs))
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
    let (shift, factor) = reciprocal(divisor, 1 << 63, 64);
    let mut high = cx.binary_const(MulHighSigned, x, factor as i64);
    if (factor as i64) < 0 {
        high = cx.binary(Add, high, x);
    }
    let rounded_down = cx.binary_const(Sar, high, (shift - 64).into());
    cx.binary(Sub, rounded_down, sign)
}
