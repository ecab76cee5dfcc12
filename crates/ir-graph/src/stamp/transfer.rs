//! The stamp of an operation's result, from those of its inputs.

use super::int_ops::{self, Width};
use super::ints::Ints;
use super::{Stamp, decide_float, floats};
use crate::{BinaryOp, Cond, DivideOp, FloatCond, Graph, NodeId, Op, TernaryOp, Type, UnaryOp, fold};

/// The stamp of a node with these parts. It is empty if an operand that the node needs is.
///
/// `stamp_of` is asked about value inputs only. A phi gets the union of all its values.
#[inline]
pub fn transfer(graph: &Graph, op: Op, ty: Type, inputs: &[NodeId], stamp_of: impl Fn(NodeId) -> Stamp) -> Stamp {
    match (op, inputs) {
        (Op::Const(bits), _) => Stamp::constant(ty, bits),
        (Op::FuncAddr(_) | Op::DataAddr(_) | Op::SlotAddr(_), _) => Stamp::non_null(),
        (Op::Result, &[effect]) if matches!(graph.op(effect), Op::Alloc(_)) => Stamp::non_null(),
        (Op::Unary(op), &[a]) => unary(op, ty, stamp_of(a)),
        (Op::Binary(op), &[a, b]) => binary(op, stamp_of(a), stamp_of(b)),
        (Op::Ternary(TernaryOp::Carry), _) => Stamp::unsigned(ty, 0, 1),
        (Op::Divide(op), &[_, a, b]) => divide(op, stamp_of(a), stamp_of(b)),
        (Op::Compare(cond), &[a, b]) => {
            let (a, b) = (stamp_of(a), stamp_of(b));
            if a.is_empty() || b.is_empty() { Stamp::empty(ty) } else { Stamp::boolean(decide(cond, a, b)) }
        }
        // Only NaN differs from itself.
        (Op::FloatCompare(cond), &[a, b]) if a == b && !stamp_of(a).may_be_nan() && !stamp_of(a).is_empty() => {
            Stamp::boolean(Some(matches!(cond, FloatCond::Eq | FloatCond::Le)))
        }
        (Op::FloatCompare(cond), &[a, b]) => {
            let (a, b) = (stamp_of(a), stamp_of(b));
            if a.is_empty() || b.is_empty() { Stamp::empty(ty) } else { Stamp::boolean(decide_float(cond, a, b)) }
        }
        (Op::Select, &[condition, a, b]) => match stamp_of(condition) {
            condition if condition.is_empty() => Stamp::empty(ty),
            condition => match condition.truth() {
                Some(truth) => stamp_of(if truth { a } else { b }),
                None => stamp_of(a).union(stamp_of(b)),
            },
        },
        (Op::Refine(id), &[_, value]) => stamp_of(value).intersect(graph.stamp(id)),
        (Op::Phi, [_, values @ ..]) => values.iter().fold(Stamp::empty(ty), |all, &value| all.union(stamp_of(value))),
        _ => Stamp::full(ty),
    }
}

/// The stamp of `op` applied to a value of `a`, giving a value of type `to`.
pub fn unary(op: UnaryOp, to: Type, a: Stamp) -> Stamp {
    if let Some(bits) = a.as_constant() {
        Stamp::constant(to, fold::unary(op, a.ty, to, bits))
    } else if a.is_empty() {
        Stamp::empty(to)
    } else if a.ty.is_float() || to.is_float() {
        floats::unary(op, to, &a)
    } else {
        Stamp::of_ints(to, int_ops::unary(op, Width(a.ty.bits()), Width(to.bits()), &a.ints))
    }
}

/// The stamp of `op` applied to values of `a` and `b`.
#[inline]
pub fn binary(op: BinaryOp, a: Stamp, b: Stamp) -> Stamp {
    if let (Some(left), Some(right)) = (a.as_constant(), b.as_constant()) {
        Stamp::constant(a.ty, fold::binary(op, a.ty, left, right))
    } else if a.is_empty() || b.is_empty() {
        Stamp::empty(a.ty)
    } else if a.ty.is_float() {
        floats::binary(op, &a, &b)
    } else {
        Stamp::of_ints(a.ty, int_ops::binary(op, Width(a.ty.bits()), &a.ints, &b.ints))
    }
}

/// What the left operand of an integer operation can be, given the stamps of its result and of its right operand.
pub fn left_operand(op: BinaryOp, result: Stamp, right: Stamp) -> Stamp {
    let (ty, zeros, ones) = (result.ty, result.known_zeros(), result.known_ones());
    let count = right.as_constant().map(|count| count as u32 % ty.bits());
    match (op, count) {
        (BinaryOp::Add, _) => binary(BinaryOp::Sub, result, right),
        (BinaryOp::Sub, _) => binary(BinaryOp::Add, result, right),
        (BinaryOp::Xor, _) => binary(BinaryOp::Xor, result, right),
        (BinaryOp::And, _) => Stamp::with_bits(ty, zeros & right.known_ones(), ones).intersect(Stamp::unsigned(
            ty,
            result.umin(),
            u64::MAX,
        )),
        (BinaryOp::Or, _) => {
            Stamp::with_bits(ty, zeros, ones & right.known_zeros()).intersect(Stamp::unsigned(ty, 0, result.umax()))
        }
        (BinaryOp::Shl, Some(count)) => Stamp::with_bits(ty, zeros >> count, ones >> count),
        (BinaryOp::Shr | BinaryOp::Sar, Some(count)) => Stamp::with_bits(ty, zeros << count, ones << count),
        _ => Stamp::full(ty),
    }
}

/// The stamp of a value of `a` divided by one of `b`.
pub fn divide(op: DivideOp, a: Stamp, b: Stamp) -> Stamp {
    if let (Some(left), Some(right)) = (a.as_constant(), b.as_constant()) {
        Stamp::constant(a.ty, fold::divide(op, a.ty, left, right))
    } else if a.is_empty() || b.is_empty() {
        Stamp::empty(a.ty)
    } else {
        Stamp::of_ints(a.ty, int_ops::divide(op, Width(a.ty.bits()), &a.ints, &b.ints))
    }
}

/// The outcome of comparing values of two integer or address stamps, if it is always the same.
#[inline]
pub fn decide(cond: Cond, a: Stamp, b: Stamp) -> Option<bool> {
    int_ops::decide(cond, &a.ints, &b.ints)
}

/// Narrows two integer or address stamps, given that `cond` holds of their values. Both are empty if it cannot.
#[inline]
pub fn assume(cond: Cond, a: Stamp, b: Stamp) -> (Stamp, Stamp) {
    let (mut left, mut right) = (Ints::EMPTY, Ints::EMPTY);
    if !a.is_empty() && !b.is_empty() {
        let narrowed = int_ops::assume(cond, &a.ints, &b.ints);
        if !narrowed.0.is_empty() && !narrowed.1.is_empty() {
            (left, right) = narrowed;
        }
    }
    (Stamp::of_ints(a.ty, left), Stamp::of_ints(b.ty, right))
}
