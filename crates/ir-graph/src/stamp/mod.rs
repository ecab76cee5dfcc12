//! Stamps: what a value can be.
//!
//! Every operation on stamps is sound: its result holds each value that [`crate::fold`] can give. None allocates.
//!
//! ```
//! use shoal_ir_graph::{BinaryOp, Cond, Stamp, Type, stamp};
//!
//! let byte = stamp::binary(BinaryOp::And, Stamp::full(Type::I64), Stamp::constant(Type::I64, 255));
//! assert_eq!(stamp::decide(Cond::Ult, byte, Stamp::constant(Type::I64, 256)), Some(true));
//! ```

mod evaluate;
mod floats;
mod int_ops;
mod ints;
#[cfg(test)]
mod tests;
mod text;
mod transfer;

pub use evaluate::{Stamps, evaluate, evaluate_with};
pub use floats::{assume_float, decide_float};
pub use transfer::{assume, binary, decide, divide, left_operand, transfer, unary};

use crate::{Type, fold};
use int_ops::Width;
use ints::Ints;

/// A set of values of one type.
///
/// Integers and addresses have signed bounds, unsigned bounds and known bits. Floats have bounds, between which the
/// two zeros are told apart, and may be NaN. The stamp of a vector is that of each of its 64-bit words. An empty stamp means that the value is never computed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// For floats, a plain range of keys.
    ints: Ints,
    ty: Type,
    nan: bool,
}

impl Stamp {
    #[inline]
    const fn of_ints(ty: Type, ints: Ints) -> Self {
        Self { ints, ty, nan: false }
    }

    /// Every value of the type.
    #[inline]
    pub const fn full(ty: Type) -> Self {
        if ty.is_float() {
            floats::between(ty, !floats::infinity(ty), floats::infinity(ty), true)
        } else {
            Self::of_ints(ty, Width(ty.word_bits()).full())
        }
    }

    /// No value.
    #[inline]
    pub const fn empty(ty: Type) -> Self {
        Self::of_ints(ty, Ints::EMPTY)
    }

    /// The value with the low bits of `bits`. A NaN stands for all of them.
    #[inline]
    pub fn constant(ty: Type, bits: i64) -> Self {
        let bits = ty.wrap(bits);
        if !ty.is_float() {
            Self::of_ints(ty, Ints::constant(bits))
        } else if bits & ty.max_signed() > floats::infinity(ty) {
            Self { nan: true, ..Self::empty(ty) }
        } else {
            Self::of_ints(ty, Ints::constant(floats::key(ty, bits)))
        }
    }

    /// The integers from `min` to `max`, inclusive, that the type has.
    #[inline]
    pub fn signed(ty: Type, min: i64, max: i64) -> Self {
        Self::of_ints(ty, Ints::range(min.max(ty.min_signed()), max.min(ty.max_signed())))
    }

    /// The integers from `min` to `max`, inclusive and read as unsigned, that the type has.
    pub fn unsigned(ty: Type, min: u64, max: u64) -> Self {
        let max = max.min(ty.unsigned(-1));
        if min > max {
            Self::empty(ty)
        } else {
            Self::of_ints(ty, Width(ty.bits()).wrapped(min.into(), max.into()).tighten())
        }
    }

    /// The integers of the type in which the low bits of `zeros` are all zero, and those of `ones` all one.
    pub fn with_bits(ty: Type, zeros: u64, ones: u64) -> Self {
        Self::of_ints(ty, Width(ty.bits()).bits(zeros, ones).tighten())
    }

    /// The floats from `min` to `max`, both rounded to the type, and NaN if `nan`. Here -0 is below +0.
    pub fn float(ty: Type, min: f64, max: f64, nan: bool) -> Self {
        let key = |value: f64| floats::key(ty, fold::from_float(ty, value));
        floats::between(ty, key(min), key(max), nan).intersect(Self::full(ty))
    }

    /// Every integer or address of the type but zero.
    #[inline]
    pub const fn non_zero(ty: Type) -> Self {
        Self::of_ints(ty, Ints { umin: 1, ..Width(ty.bits()).full() })
    }

    /// Every address but null.
    #[inline]
    pub const fn non_null() -> Self {
        Self::non_zero(Type::Ptr)
    }

    /// The result of a comparison whose outcome may be known.
    #[inline]
    pub fn boolean(outcome: Option<bool>) -> Self {
        Self::of_ints(Type::I8, outcome.map_or(Ints::range(0, 1), |outcome| Ints::constant(outcome.into())))
    }

    /// The type of the values.
    #[inline]
    pub const fn ty(self) -> Type {
        self.ty
    }

    /// Whether there is no value.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.ints.is_empty() && !self.nan
    }

    /// Whether the stamp says nothing.
    #[inline]
    pub fn is_full(self) -> bool {
        self == Self::full(self.ty)
    }

    /// The bits of the one value, if there is just one. NaN has many.
    #[inline]
    pub fn as_constant(self) -> Option<i64> {
        let only = self.ints.as_constant()?;
        if self.ty.is_float() { (!self.nan).then_some(floats::key(self.ty, only)) } else { Some(only) }
    }

    /// Whether an integer or address is always (`true`) or never (`false`) other than zero.
    #[inline]
    pub fn truth(self) -> Option<bool> {
        (self.ints.umin > 0 || self.ints.umax == 0).then_some(self.ints.umin > 0)
    }

    /// The least signed integer.
    #[inline]
    pub const fn min(self) -> i64 {
        self.ints.min
    }

    /// The greatest signed integer.
    #[inline]
    pub const fn max(self) -> i64 {
        self.ints.max
    }

    /// The least unsigned integer, zero-extended.
    #[inline]
    pub const fn umin(self) -> u64 {
        self.ty.unsigned(self.ints.umin as i64)
    }

    /// The greatest unsigned integer, zero-extended.
    #[inline]
    pub const fn umax(self) -> u64 {
        self.ty.unsigned(self.ints.umax as i64)
    }

    /// The bits of an integer, within its width, that are always zero.
    #[inline]
    pub const fn known_zeros(self) -> u64 {
        self.ty.unsigned(self.ints.zeros as i64)
    }

    /// The bits of an integer, within its width, that are always one.
    #[inline]
    pub const fn known_ones(self) -> u64 {
        self.ty.unsigned(self.ints.ones as i64)
    }

    /// The least and greatest floats, if there is one other than NaN.
    pub fn float_bounds(self) -> Option<(f64, f64)> {
        let float = |key: i64| fold::to_float(self.ty, floats::key(self.ty, key));
        (self.ty.is_float() && !self.ints.is_empty()).then(|| (float(self.ints.min), float(self.ints.max)))
    }

    /// Whether a float may be NaN.
    #[inline]
    pub const fn may_be_nan(self) -> bool {
        self.nan
    }

    /// Whether the value with the low bits of `bits` is a member.
    #[inline]
    pub fn contains(self, bits: i64) -> bool {
        Self::constant(self.ty, bits).is_subset_of(self)
    }

    /// Whether each bound and known bit of `other` holds here too.
    #[inline]
    pub fn is_subset_of(self, other: Self) -> bool {
        self.ints.is_subset_of(&other.ints) && (other.nan || !self.nan)
    }

    /// The least stamp that holds both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        let ints = self.ints.union(&other.ints);
        if self.ty.is_float() {
            floats::between(self.ty, ints.min, ints.max, self.nan || other.nan)
        } else {
            Self::of_ints(self.ty, ints)
        }
    }

    /// The values that are in both.
    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        if self.ty.is_float() {
            let ints = self.ints.meet(&other.ints);
            floats::between(self.ty, ints.min, ints.max, self.nan && other.nan)
        } else if other.ints.is_subset_of(&self.ints) {
            other
        } else {
            Self::of_ints(self.ty, self.ints.intersect(&other.ints))
        }
    }

    /// A superset of both stamps, such that `previous = next.widen(previous)` soon stops changing.
    ///
    /// The step up from a constant is an exact union. After that, a bound that moves goes to zero or to its limit.
    pub fn widen(self, previous: Self) -> Self {
        let ints = self.ints.widen(&previous.ints, &Self::full(self.ty).ints);
        if self.ty.is_float() {
            floats::between(self.ty, ints.min, ints.max, self.nan || previous.nan)
        } else {
            Self::of_ints(self.ty, ints)
        }
    }
}
