//! Sets of floats, and what float operations do to them.
//!
//! A float stamp is a range of *keys*: integers that order the floats of one type, with -0 just below +0.

use super::Stamp;
use super::ints::Ints;
use crate::{BinaryOp, FloatCond, Type, UnaryOp, fold};

/// Turns a float's bits into its key, and back.
#[inline]
pub(super) const fn key(ty: Type, bits: i64) -> i64 {
    bits ^ (bits >> 63 & ty.max_signed())
}

/// The key of positive infinity. Its complement is that of negative infinity.
#[inline]
pub(super) const fn infinity(ty: Type) -> i64 {
    if matches!(ty, Type::F32) { f32::INFINITY.to_bits() as i64 } else { f64::INFINITY.to_bits() as i64 }
}

#[inline]
pub(super) const fn between(ty: Type, first: i64, last: i64, nan: bool) -> Stamp {
    Stamp { ty, nan, ints: Ints::range(first, last) }
}

/// The bits of the least and greatest members other than NaN.
fn ends(a: &Stamp) -> [i64; 2] {
    [key(a.ty, a.ints.min), key(a.ty, a.ints.max)]
}

/// The least stamp of type `ty` that holds these bits.
fn hull(ty: Type, members: impl IntoIterator<Item = i64>) -> Stamp {
    members.into_iter().fold(Stamp::empty(ty), |all, bits| all.union(Stamp::constant(ty, bits)))
}

/// Any operation from or to a float.
pub(super) fn unary(op: UnaryOp, to: Type, a: &Stamp) -> Stamp {
    let monotonic = |ends: [i64; 2]| hull(to, ends.map(|bits| fold::unary(op, a.ty, to, bits)));
    let (min, max) = (a.ints.min, a.ints.max);
    let of_numbers = match op {
        UnaryOp::Bitcast => return Stamp::full(to),
        UnaryOp::SignedToFloat => return monotonic([min, max]),
        UnaryOp::UnsignedToFloat => return monotonic([a.ints.umin as i64, a.ints.umax as i64]),
        _ if a.ints.is_empty() => Stamp::empty(to),
        UnaryOp::FAbs if min < 0 && max >= 0 => between(to, 0, max.max(!min), false),
        UnaryOp::Sqrt if min < -1 => between(to, -1, infinity(to), true),
        UnaryOp::FloatToSigned | UnaryOp::FloatToUnsigned => {
            let [first, last] = ends(a).map(|bits| fold::unary(op, a.ty, to, bits));
            if op == UnaryOp::FloatToSigned {
                Stamp::signed(to, first, last)
            } else {
                Stamp::unsigned(to, to.unsigned(first), to.unsigned(last))
            }
        }
        _ => monotonic(ends(a)),
    };
    match (a.nan, to.is_float()) {
        (false, _) => of_numbers,
        (true, true) => Stamp { nan: true, ..of_numbers },
        (true, false) => of_numbers.union(Stamp::constant(to, 0)),
    }
}

/// Finite operands give no NaN, and the extremes at the corners, since rounding is monotonic.
pub(super) fn binary(op: BinaryOp, a: &Stamp, b: &Stamp) -> Stamp {
    let ty = a.ty;
    let finite = |set: &Stamp| !set.ints.is_empty() && set.ints.min > !infinity(ty) && set.ints.max < infinity(ty);
    let is_monotonic = match op {
        BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul | BinaryOp::FMin | BinaryOp::FMax => true,
        BinaryOp::FDiv => b.ints.min > 0 || b.ints.max < -1,
        _ => false,
    };
    if !finite(a) || !finite(b) || !is_monotonic {
        return Stamp::full(ty);
    }
    let corners = ends(a).into_iter().flat_map(|a| ends(b).map(|b| fold::binary(op, ty, a, b)));
    Stamp { nan: a.nan || b.nan, ..hull(ty, corners) }
}

/// The bounds as comparisons see them, with one zero.
fn ranks(a: &Stamp) -> (i64, i64) {
    let rank = |key: i64| key + i64::from(key < 0);
    (rank(a.ints.min), rank(a.ints.max))
}

/// The numbers of `a` whose ranks lie between these.
fn ranked(a: &Stamp, first: i64, last: i64) -> Stamp {
    let (first, last) = (first - i64::from(first <= 0), last - i64::from(last < 0));
    between(a.ty, a.ints.min.max(first), a.ints.max.min(last), false)
}

/// Narrows two float stamps, given that comparing their values gave `outcome`. Both are empty if it cannot.
pub fn assume_float(cond: FloatCond, outcome: bool, a: Stamp, b: Stamp) -> (Stamp, Stamp) {
    let holds_for_nan = (cond == FloatCond::Ne) == outcome;
    let (mut left, mut right) = (Stamp::empty(a.ty), Stamp::empty(a.ty));
    if !a.ints.is_empty() && !b.ints.is_empty() {
        let ((a_min, a_max), (b_min, b_max), limit) = (ranks(&a), ranks(&b), infinity(a.ty));
        let gap = i64::from((cond == FloatCond::Lt) == outcome);
        (left, right) = match cond {
            FloatCond::Lt | FloatCond::Le if outcome => {
                (ranked(&a, -limit, b_max - gap), ranked(&b, a_min + gap, limit))
            }
            FloatCond::Lt | FloatCond::Le => (ranked(&a, b_min + gap, limit), ranked(&b, -limit, a_max - gap)),
            _ if !holds_for_nan => (ranked(&a, b_min, b_max), ranked(&b, a_min, a_max)),
            _ if a_min == b_max && a_max == b_min => (left, right),
            _ => (Stamp { nan: false, ..a }, Stamp { nan: false, ..b }),
        };
    }
    if holds_for_nan && !a.is_empty() && !b.is_empty() {
        // A NaN on one side says nothing of the other.
        left = if b.nan { a } else { Stamp { nan: a.nan, ..left } };
        right = if a.nan { b } else { Stamp { nan: b.nan, ..right } };
    }
    (left, right)
}

/// The outcome of comparing values of two float stamps, if it is always the same.
pub fn decide_float(cond: FloatCond, a: Stamp, b: Stamp) -> Option<bool> {
    [true, false].into_iter().find(|&outcome| assume_float(cond, !outcome, a, b).0.is_empty())
}
