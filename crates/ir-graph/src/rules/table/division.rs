//! Division and remainder. A zero divisor gives the quotient 0, and the dividend as remainder.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    divide_without_sign: sdiv(x, y) if min(y) >= 0 && min(x) >= 0 => udiv(x, y);
    remainder_without_sign: srem(x, y) if min(y) >= 0 && min(x) >= 0 => urem(x, y);
    divide_by_zero for op in [sdiv, udiv]: op(x, 0) => 0;
    remainder_by_zero for op in [srem, urem]: op(x, 0) => x;
    remainder_by_one: srem(x, 1) => 0;
    remainder_by_minus_one: srem(x, -1) => 0;
    divide_by_shifting: udiv(x, const a) if is_power_of_two(a) => shr(x, const ctz(a));
    remainder_by_masking: urem(x, const a) if is_power_of_two(a) => and(x, const a - 1);

    // `x - x / y * y`, in the forms that other rules leave it in. A quotient that is needed anyway makes the product
    // cheaper than a second division.
    spelled_remainder: isub(x, outer @ imul(inner @ sdiv(x, y), y))
        when used_once(inner) && used_once(outer) || is_const(y) => srem(x, y);
    spelled_unsigned_remainder: isub(x, outer @ imul(inner @ udiv(x, y), y))
        when used_once(inner) && used_once(outer) || is_const(y) => urem(x, y);
    masked_remainder: isub(x, and(x, const a)) => and(x, const !a);
};
