//! Sets of integers, described by signed bounds, unsigned bounds and known bits.

/// A set of integers, held sign-extended as constants are. That keeps both orders, so the lattice needs no width.
///
/// Outside this module's constructors a set is *tight*: its four bounds are members, and its known bits include those
/// that the bounds imply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ints {
    pub min: i64,
    pub max: i64,
    pub umin: u64,
    pub umax: u64,
    pub zeros: u64,
    pub ones: u64,
}

const SIGN: u64 = 1 << 63;

impl Ints {
    /// The identity of [`Self::union`].
    pub(super) const EMPTY: Self = Self { min: i64::MAX, max: i64::MIN, umin: !0, umax: 0, zeros: !0, ones: !0 };
    pub(super) const ALL: Self = Self { min: i64::MIN, max: i64::MAX, umin: 0, umax: !0, zeros: 0, ones: 0 };

    #[inline]
    pub(super) const fn constant(value: i64) -> Self {
        let bits = value as u64;
        Self { min: value, max: value, umin: bits, umax: bits, zeros: !bits, ones: bits }
    }

    #[inline]
    pub(super) const fn range(min: i64, max: i64) -> Self {
        if min > max {
            Self::EMPTY
        } else if min < 0 && max >= 0 {
            Self { min, max, ..Self::ALL }
        } else {
            let (umin, umax) = (min as u64, max as u64);
            let shared = shared_prefix(umin, umax);
            Self { min, max, umin, umax, zeros: !umin & shared, ones: umin & shared }
        }
    }

    #[inline]
    pub(super) const fn is_empty(&self) -> bool {
        self.min > self.max
    }

    #[inline]
    pub(super) fn as_constant(&self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    #[inline]
    pub(super) fn contains(&self, value: i64) -> bool {
        Self::constant(value).is_subset_of(self)
    }

    #[inline]
    pub(super) fn is_subset_of(&self, other: &Self) -> bool {
        self.min >= other.min
            && self.max <= other.max
            && self.umin >= other.umin
            && self.umax <= other.umax
            && other.zeros & !self.zeros | other.ones & !self.ones == 0
    }

    /// The bounds stay members, and bits that they imply were known on both sides, so the result is tight.
    #[inline]
    pub(super) fn union(&self, other: &Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
        }
    }

    /// `other` need not be tight.
    #[inline]
    pub(super) fn intersect(&self, other: &Self) -> Self {
        if self.is_subset_of(other) { *self } else { self.meet(other).tighten() }
    }

    /// The constraints of both, not yet tight.
    #[inline]
    pub(super) fn meet(&self, other: &Self) -> Self {
        Self {
            min: self.min.max(other.min),
            max: self.max.min(other.max),
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
        }
    }

    /// The same set, tight. The bounds cut it into a non-negative and a negative run, where both orders agree.
    pub(super) fn tighten(&self) -> Self {
        if self.zeros & self.ones != 0 {
            return Self::EMPTY;
        }
        let low = if self.max >= 0 { self.run(self.min.max(0) as u64, self.max as u64) } else { Self::EMPTY };
        if self.min >= 0 { low } else { low.union(&self.run(self.min as u64 | SIGN, self.max.min(-1) as u64)) }
    }

    #[inline]
    fn run(&self, first: u64, last: u64) -> Self {
        let first = next_match(first.max(self.umin), self.zeros, self.ones);
        let last = next_match(!last.min(self.umax), self.ones, self.zeros).map(|inverse| !inverse);
        match (first, last) {
            (Some(first), Some(last)) if first <= last => {
                let run = Self::range(first as i64, last as i64);
                Self { zeros: run.zeros | self.zeros, ones: run.ones | self.ones, ..run }
            }
            _ => Self::EMPTY,
        }
    }

    /// Drops `value`, if it is one of the bounds.
    pub(super) fn without(&self, value: i64) -> Self {
        let bits = value as u64;
        if self.as_constant() == Some(value) {
            return Self::EMPTY;
        }
        if self.is_empty() || (self.min != value && self.max != value && self.umin != bits && self.umax != bits) {
            return *self;
        }
        let (min, max) = (self.min + i64::from(self.min == value), self.max - i64::from(self.max == value));
        let (umin, umax) = (self.umin + u64::from(self.umin == bits), self.umax - u64::from(self.umax == bits));
        Self { min, max, umin, umax, ..*self }.tighten()
    }

    /// A superset of both, within `full`, in which whatever grew since `previous` has grown as far as its sign allows.
    pub(super) fn widen(&self, previous: &Self, full: &Self) -> Self {
        let mut wide = self.union(previous);
        if wide == *previous || previous.min >= previous.max {
            return wide;
        }
        if wide.min < previous.min {
            wide.min = if wide.min >= 0 { 0 } else { full.min };
        }
        if wide.max > previous.max {
            wide.max = if wide.max < 0 { -1 } else { full.max };
        }
        if wide.umin < previous.umin {
            wide.umin = 0;
        }
        if wide.umax > previous.umax {
            wide.umax = !0;
        }
        if (wide.zeros, wide.ones) != (previous.zeros, previous.ones) {
            let low = low_mask((wide.zeros | wide.ones).trailing_ones());
            (wide.zeros, wide.ones) = (wide.zeros & low, wide.ones & low);
        }
        wide.tighten()
    }
}

/// The lowest `count` bits.
#[inline]
pub(super) const fn low_mask(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The high bits on which all numbers from `a` to `b` agree.
#[inline]
const fn shared_prefix(a: u64, b: u64) -> u64 {
    !u64::MAX.unbounded_shr((a ^ b).leading_zeros())
}

/// The least number from `from` on that has these known bits.
#[inline]
fn next_match(from: u64, zeros: u64, ones: u64) -> Option<u64> {
    let wrong = from & zeros | !from & ones;
    if wrong == 0 {
        return Some(from);
    }
    // Raise the lowest bit that can be raised at or above the highest wrong one, and clear what may be cleared below it.
    let raisable = !from & !zeros & u64::MAX << wrong.ilog2();
    let bit = raisable & raisable.wrapping_neg();
    (bit != 0).then(|| from & !(bit - 1) | bit | ones & (bit - 1))
}
