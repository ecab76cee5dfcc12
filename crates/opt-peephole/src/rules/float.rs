//! The few identities that hold to the bit for floats, and conversions that undo each other.

use shoal_ir_graph::BinaryOp::{self, FAdd, FDiv, FMul, FSub};
use shoal_ir_graph::UnaryOp::{self, Bitcast, FAbs, FNeg, FloatConvert, Sqrt};
use shoal_ir_graph::{Emit, NodeId, Op, Type, fold};

use crate::rewriter::Rewriter;

pub(super) fn binary(cx: &mut Rewriter<'_>, op: BinaryOp, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = cx.graph.ty(a);
    let constant = fold::to_float(ty, cx.as_const(b)?);
    match op {
        // x + 0.0 is not x: it turns -0.0 into 0.0.
        FAdd if constant == 0.0 && constant.is_sign_negative() => Some(a),
        FSub if constant == 0.0 && constant.is_sign_positive() => Some(a),
        FMul | FDiv if constant == 1.0 => Some(a),
        FMul if constant == 2.0 => Some(cx.binary(FAdd, a, a)),
        // The reciprocal of a power of two is exact, if it is in range.
        FDiv if constant.to_bits() << 12 == 0 && (1e-30..1e30).contains(&constant.abs()) => {
            Some(cx.binary_const(FMul, a, fold::from_float(ty, 1.0 / constant)))
        }
        _ => None,
    }
}

pub(super) fn unary(cx: &mut Rewriter<'_>, node: NodeId, op: UnaryOp) -> Option<NodeId> {
    let (ty, operand) = (cx.graph.ty(node), cx.graph.operand(node));
    match op {
        FNeg | Bitcast => cx.graph.as_unary(operand, op),
        FAbs => cx.graph.as_unary(operand, FAbs).map(|_| operand),
        FloatConvert if ty == Type::F32 => cx.graph.as_unary(operand, FloatConvert).or_else(|| in_single(cx, operand)),
        _ => None,
    }
}

/// One operation on singles, done in doubles and rounded again, gives what it gives in singles.
fn in_single(cx: &mut Rewriter<'_>, double: NodeId) -> Option<NodeId> {
    let op = cx.graph.op(double);
    if !matches!(op, Op::Binary(FAdd | FSub | FMul | FDiv) | Op::Unary(Sqrt)) || !cx.is_used_once(double) {
        return None;
    }
    let is_exact = |bits: i64| fold::from_float(Type::F64, f64::from(fold::to_float(Type::F64, bits) as f32)) == bits;
    let mut operands = cx.graph.inputs(double).to_vec();
    if !operands.iter().all(|&x| cx.graph.as_unary(x, FloatConvert).is_some() || cx.as_const(x).is_some_and(is_exact)) {
        return None;
    }
    for x in &mut operands {
        *x = cx.graph.as_unary(*x, FloatConvert).unwrap_or_else(|| cx.unary(FloatConvert, Type::F32, *x));
    }
    Some(cx.value(op, Type::F32, &operands))
}
