//! Sums, differences and products of integers. All are sound because they wrap.

use shoal_ir_graph::BinaryOp::{Add, Mul, Shl, Sub};
use shoal_ir_graph::{Emit, NodeId};

use crate::rewriter::Rewriter;

pub(super) fn add(cx: &mut Rewriter<'_>, a: NodeId, b: NodeId) -> Option<NodeId> {
    if let Some(constant) = cx.as_const(b) {
        return add_constant(cx, a, constant);
    }
    for (x, y) in [(a, b), (b, a)] {
        let Some([minuend, subtrahend]) = cx.graph.as_binary(x, Sub) else { continue };
        // (m - y) + y is m
        if subtrahend == y {
            return Some(minuend);
        }
        // (0 - s) + y is y - s
        if cx.as_const(minuend) == Some(0) {
            return Some(cx.binary(Sub, y, subtrahend));
        }
    }
    None
}

fn add_constant(cx: &mut Rewriter<'_>, a: NodeId, constant: i64) -> Option<NodeId> {
    if constant == 0 {
        return Some(a);
    }
    // (x + c) + d is x + (c + d)
    if let Some((x, inner)) = cx.graph.as_binary_const(a, Add) {
        return Some(cx.binary_const(Add, x, inner.wrapping_add(constant)));
    }
    // (c - x) + d is (c + d) - x
    let [minuend, x] = cx.graph.as_binary(a, Sub)?;
    let sum = cx.as_const(minuend)?.wrapping_add(constant);
    let sum = cx.constant(cx.graph.ty(a), sum);
    Some(cx.binary(Sub, sum, x))
}

pub(super) fn subtract(cx: &mut Rewriter<'_>, a: NodeId, b: NodeId) -> Option<NodeId> {
    let ty = cx.graph.ty(a);
    // x - c is x + -c
    if let Some(constant) = cx.as_const(b) {
        return Some(cx.binary_const(Add, a, constant.wrapping_neg()));
    }
    // (x + c) - (x + d) is c - d, and so for longer sums whose terms cancel
    let [(x, c), (y, d)] = [a, b].map(|side| cx.graph.as_binary_const(side, Add).unwrap_or((side, 0)));
    if let Some(difference) = if x == y { Some(c.wrapping_sub(d)) } else { cx.difference(a, b) } {
        return Some(cx.constant(ty, difference));
    }
    // (b + y) - b is y
    if let Some(y) = other_term(cx, a, b) {
        return Some(y);
    }
    // a - (a + y) is -y
    if let Some(y) = other_term(cx, b, a) {
        return Some(cx.negate(y));
    }
    // c - (y + d) is (c - d) - y
    if let Some(c) = cx.as_const(a).filter(|_| y != b) {
        let difference = cx.constant(ty, c.wrapping_sub(d));
        return Some(cx.binary(Sub, difference, y));
    }
    match cx.graph.as_binary(b, Sub)? {
        // a - (a - y) is y
        [minuend, y] if minuend == a => Some(y),
        // a - (0 - y) is a + y
        [minuend, y] if cx.as_const(minuend) == Some(0) => Some(cx.binary(Add, a, y)),
        _ => None,
    }
}

/// What `sum` adds to `term`.
fn other_term(cx: &Rewriter<'_>, sum: NodeId, term: NodeId) -> Option<NodeId> {
    let [x, y] = cx.graph.as_binary(sum, Add)?;
    (x == term).then_some(y).or((y == term).then_some(x))
}

pub(super) fn multiply(cx: &mut Rewriter<'_>, a: NodeId, b: NodeId) -> Option<NodeId> {
    let factor = cx.as_const(b)?;
    let unsigned = cx.graph.ty(a).unsigned(factor);
    match factor {
        0 => Some(b),
        1 => Some(a),
        -1 => Some(cx.negate(a)),
        _ => match cx.graph.as_binary_const(a, Mul) {
            // (x * c) * d is x * (c * d)
            Some((x, inner)) => Some(cx.binary_const(Mul, x, inner.wrapping_mul(factor))),
            None => unsigned.is_power_of_two().then(|| cx.binary_const(Shl, a, unsigned.ilog2().into())),
        },
    }
}
