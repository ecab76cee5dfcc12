//! What integer operations do to non-empty sets. The width is a parameter, so that tests can be exhaustive at 4 bits.

use super::ints::{Ints, low_mask};
use crate::{BinaryOp, Cond, DivideOp, UnaryOp};

/// A number of bits: a power of two up to 64.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width(pub u32);

impl Width {
    #[inline]
    pub(super) const fn full(self) -> Ints {
        Ints { min: i64::MIN >> (64 - self.0), max: i64::MAX >> (64 - self.0), ..Ints::ALL }
    }

    #[inline]
    pub(super) fn wrap(self, bits: u64) -> u64 {
        ((bits as i64) << (64 - self.0) >> (64 - self.0)) as u64
    }

    /// The unsigned bounds, zero-extended.
    #[inline]
    pub(super) fn unsigned(self, a: &Ints) -> (u64, u64) {
        (a.umin & low_mask(self.0), a.umax & low_mask(self.0))
    }

    /// What the numbers from `first` to `last` wrap to; not tight.
    #[inline]
    pub(super) fn wrapped(self, first: i128, last: i128) -> Ints {
        let mut set = self.full();
        if last.wrapping_sub(first) as u128 >> self.0 == 0 {
            let (first, last) = (self.wrap(first as u64), self.wrap(last as u64));
            if first as i64 <= last as i64 {
                (set.min, set.max) = (first as i64, last as i64);
            }
            if first <= last {
                (set.umin, set.umax) = (first, last);
            }
        }
        set
    }

    /// The values with these low bits; not tight.
    #[inline]
    pub(super) fn bits(self, zeros: u64, ones: u64) -> Ints {
        Ints { zeros: self.wrap(zeros), ones: self.wrap(ones), ..self.full() }
    }

    /// The least and greatest shift count that `count` stands for.
    fn counts(self, count: &Ints) -> (u32, u32) {
        let mask = u64::from(self.0 - 1);
        let (least, most) =
            if count.umax <= mask { (count.umin, count.umax) } else { (count.ones & mask, !count.zeros & mask) };
        (least as u32, most as u32)
    }
}

pub(super) fn unary(op: UnaryOp, from: Width, to: Width, a: &Ints) -> Ints {
    let (umin, umax) = from.unsigned(a);
    let count = |least: u32, most: u32| Ints::range(least.into(), most.into());
    let mask = low_mask(from.0);
    match op {
        UnaryOp::Clz => count(umax.leading_zeros() - (64 - from.0), umin.leading_zeros() - (64 - from.0)),
        UnaryOp::Ctz => {
            count(a.zeros.trailing_ones().min(from.0), a.ones.trailing_zeros().min(from.0 - u32::from(umin > 0)))
        }
        UnaryOp::Popcount => count((a.ones & mask).count_ones(), (!a.zeros & mask).count_ones()),
        UnaryOp::Zext => Ints::range(umin as i64, umax as i64).intersect(&to.bits(a.zeros & mask, a.ones & mask)),
        UnaryOp::Sext | UnaryOp::PtrToInt | UnaryOp::IntToPtr => *a,
        UnaryOp::Trunc => {
            let bounds = to.wrapped(a.min.into(), a.max.into()).meet(&to.wrapped(umin.into(), umax.into()));
            bounds.meet(&to.bits(a.zeros, a.ones)).tighten()
        }
        _ => to.full(),
    }
}

#[inline]
pub(super) fn binary(op: BinaryOp, width: Width, a: &Ints, b: &Ints) -> Ints {
    let full = width.full();
    let loose = match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor if *a == full || *b == full => return full,
        BinaryOp::Add => add(width, a, b, 0),
        BinaryOp::Sub => add(width, a, &not(b), 1),
        BinaryOp::Mul => multiply(width, a, b),
        BinaryOp::MulHighSigned => {
            let (least, most) = corners(a, b, |a, b| a * b);
            width.wrapped(least >> width.0, most >> width.0)
        }
        BinaryOp::MulHighUnsigned => {
            let high = |a: u64, b: u64| ((u128::from(a) * u128::from(b)) >> width.0) as i128;
            let (a, b) = (width.unsigned(a), width.unsigned(b));
            width.wrapped(high(a.0, b.0), high(a.1, b.1))
        }
        BinaryOp::And => Ints { umax: a.umax.min(b.umax), zeros: a.zeros | b.zeros, ones: a.ones & b.ones, ..full },
        BinaryOp::Or => Ints { umin: a.umin.max(b.umin), zeros: a.zeros & b.zeros, ones: a.ones | b.ones, ..full },
        BinaryOp::Xor if b.as_constant() == Some(-1) => return not(a),
        BinaryOp::Xor => width.bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
        BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Sar => shift(op, width, a, b),
        _ if let Some((op, is_signed)) = op.overflow_of() => return overflow(op, is_signed, width, a, b),
        _ => return full,
    };
    if loose == full { full } else { loose.tighten() }
}

/// Whether the exact sum, difference or product lies outside the type.
fn overflow(op: BinaryOp, is_signed: bool, width: Width, a: &Ints, b: &Ints) -> Ints {
    let bounds = |set: &Ints| -> (i128, i128) {
        let (least, most) = width.unsigned(set);
        if is_signed { (set.min.into(), set.max.into()) } else { (least.into(), most.into()) }
    };
    let (x, y, (floor, ceiling)) = (bounds(a), bounds(b), bounds(&width.full()));
    let (least, most) = match op {
        BinaryOp::Add => (x.0 + y.0, x.1 + y.1),
        BinaryOp::Sub => (x.0 - y.1, x.1 - y.0),
        _ if is_signed => corners(a, b, |a, b| a * b),
        _ => (x.0.saturating_mul(y.0), x.1.saturating_mul(y.1)),
    };
    Ints::range((most < floor || least > ceiling).into(), (least < floor || most > ceiling).into())
}

#[inline]
fn not(a: &Ints) -> Ints {
    Ints { min: !a.max, max: !a.min, umin: !a.umax, umax: !a.umin, zeros: a.ones, ones: a.zeros }
}

fn add(width: Width, a: &Ints, b: &Ints, carry: u64) -> Ints {
    let sum = |a: i128, b: i128| a + b + i128::from(carry);
    let signed = width.wrapped(sum(a.min.into(), b.min.into()), sum(a.max.into(), b.max.into()));
    let (left, right) = (width.unsigned(a), width.unsigned(b));
    let unsigned = width.wrapped(sum(left.0.into(), right.0.into()), sum(left.1.into(), right.1.into()));
    // A bit is known if it is in both operands, and the least and the greatest sums carry alike into it.
    let least = a.ones.wrapping_add(b.ones).wrapping_add(carry);
    let most = (!a.zeros).wrapping_add(!b.zeros).wrapping_add(carry);
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & !(least ^ most);
    signed.meet(&unsigned).meet(&width.bits(!least & known, least & known))
}

fn multiply(width: Width, a: &Ints, b: &Ints) -> Ints {
    let (least, most) = corners(a, b, |a, b| a * b);
    let known = low_mask(((a.zeros | a.ones) & (b.zeros | b.ones)).trailing_ones());
    let product = a.ones.wrapping_mul(b.ones);
    let even = low_mask(a.zeros.trailing_ones() + b.zeros.trailing_ones());
    width.wrapped(least, most).meet(&width.bits(!product & known | even, product & known))
}

/// The extremes of a function that is monotonic in each signed operand.
#[inline]
fn corners(a: &Ints, b: &Ints, apply: impl Fn(i128, i128) -> i128) -> (i128, i128) {
    let [p, q, r, s] =
        [(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)].map(|(a, b)| apply(a.into(), b.into()));
    (p.min(q).min(r.min(s)), p.max(q).max(r.max(s)))
}

fn shift(op: BinaryOp, width: Width, a: &Ints, count: &Ints) -> Ints {
    let (least, most) = width.counts(count);
    let (umin, umax) = width.unsigned(a);
    let (min, max, mask) = (i128::from(a.min), i128::from(a.max), low_mask(width.0));
    let (bounds, zeros, ones) = match op {
        BinaryOp::Shl => (
            width.wrapped((min << least).min(min << most), (max << least).max(max << most)),
            !(!a.zeros << least),
            a.ones << least,
        ),
        BinaryOp::Shr => (
            width.wrapped((umin >> most).into(), (umax >> least).into()),
            !((!a.zeros & mask) >> least),
            (a.ones & mask) >> least,
        ),
        _ => (
            width.wrapped((min >> least).min(min >> most), (max >> least).max(max >> most)),
            (a.zeros as i64 >> least) as u64,
            (a.ones as i64 >> least) as u64,
        ),
    };
    match op {
        _ if least == most => bounds.meet(&width.bits(zeros, ones)),
        BinaryOp::Shl => bounds.meet(&width.bits(low_mask(zeros.trailing_ones()), 0)),
        _ => bounds,
    }
}

pub(super) fn divide(op: DivideOp, width: Width, a: &Ints, b: &Ints) -> Ints {
    let by_zero = match (b.contains(0), op.is_remainder()) {
        (false, _) => Ints::EMPTY,
        (true, false) => Ints::constant(0),
        (true, true) => *a,
    };
    if b.umax == 0 {
        return by_zero;
    }
    let (dividend, divisor) = (width.unsigned(a), width.unsigned(b));
    let (least, most): (i128, i128) = match op {
        DivideOp::UnsignedDiv => ((dividend.0 / divisor.1).into(), (dividend.1 / divisor.0.max(1)).into()),
        DivideOp::UnsignedRem => (0, dividend.1.min(divisor.1 - 1).into()),
        DivideOp::SignedDiv if b.min >= 0 => {
            let (least, most) = (b.min.max(1), b.max);
            ((a.min / least).min(a.min / most).into(), (a.max / least).max(a.max / most).into())
        }
        DivideOp::SignedDiv => (-magnitude(a), magnitude(a)),
        DivideOp::SignedRem => {
            let limit = magnitude(b) - 1;
            (i128::from(a.min).clamp(-limit, 0), i128::from(a.max).clamp(0, limit))
        }
    };
    width.wrapped(least, most).tighten().union(&by_zero)
}

fn magnitude(a: &Ints) -> i128 {
    a.min.unsigned_abs().max(a.max.unsigned_abs()).into()
}

#[inline]
pub(super) fn decide(cond: Cond, a: &Ints, b: &Ints) -> Option<bool> {
    let (always, never) = match cond {
        Cond::Slt => (a.max < b.min, a.min >= b.max),
        Cond::Sle => (a.max <= b.min, a.min > b.max),
        Cond::Ult => (a.umax < b.umin, a.umin >= b.umax),
        Cond::Ule => (a.umax <= b.umin, a.umin > b.umax),
        Cond::Eq | Cond::Ne => {
            let both = a.meet(b);
            let differ = both.min > both.max || both.umin > both.umax || both.zeros & both.ones != 0;
            let equal = !differ && a.min == a.max && b.min == b.max;
            if cond == Cond::Eq { (equal, differ) } else { (differ, equal) }
        }
    };
    (always || never).then_some(always)
}

/// Either result may be empty without the other.
#[inline]
pub(super) fn assume(cond: Cond, a: &Ints, b: &Ints) -> (Ints, Ints) {
    if decide(cond, a, b) == Some(false) {
        return (Ints::EMPTY, Ints::EMPTY);
    }
    let gap = matches!(cond, Cond::Slt | Cond::Ult);
    match cond {
        Cond::Eq => (a.intersect(b), a.intersect(b)),
        Cond::Ne => {
            let avoid = |set: &Ints, other: &Ints| other.as_constant().map_or(*set, |value| set.without(value));
            (avoid(a, b), avoid(b, a))
        }
        Cond::Slt | Cond::Sle => (
            a.intersect(&Ints { max: b.max - i64::from(gap), ..Ints::ALL }),
            b.intersect(&Ints { min: a.min + i64::from(gap), ..Ints::ALL }),
        ),
        Cond::Ult | Cond::Ule => (
            a.intersect(&Ints { umax: b.umax - u64::from(gap), ..Ints::ALL }),
            b.intersect(&Ints { umin: a.umin + u64::from(gap), ..Ints::ALL }),
        ),
    }
}
