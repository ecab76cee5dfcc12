//! Comparisons of integers.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    #[early] test_is_true: ne(test t, 0) => t;
    #[early] test_is_false: eq(test t, 0) when has_opposite(t) => opposite(t);
    #[early] wide_test_is_true for op in [zext, sext]: ne(op(test t), 0) => t;
    #[early] wide_test_is_false for op in [zext, sext]: eq(op(test t), 0) when has_opposite(t) => opposite(t);

    // A test of a value that a condition picks from two constants is that condition, or its opposite.
    test_choice for op in [eq, ne, slt, sle, ult, ule]:
        op(select(test t, const a, const b), const c) if op(a, c) > op(b, c) => t;
    test_choice_opposite for op in [eq, ne, slt, sle, ult, ule]:
        op(select(test t, const a, const b), const c) if op(a, c) < op(b, c), when has_opposite(t) => opposite(t);

    equal_to_offset for op in [eq, ne]:
        op(inner @ iadd(x, const a), const b) when used_once(inner) => op(x, const b - a);
    zero_difference for op in [eq, ne]: op(inner @ isub(x, y), 0) when used_once(inner) => op(x, y);
    no_bit_differs for op in [eq, ne]: op(inner @ xor(x, y), 0) when used_once(inner) => op(x, y);
    // A byte can be compared where it lies in memory. Lengths stay wide, as the range checks that they decide are.
    equal_bytes for op in [eq, ne]: op(inner @ zext(x), outer @ zext(y))
        if width(x) == width(y), when width(x) <= 16 && used_once(inner) && used_once(outer) => op(x, y);
    order_bytes for op in [ult, ule]: op(inner @ zext(x), outer @ zext(y))
        if width(x) == width(y), when width(x) <= 16 && used_once(inner) && used_once(outer) => op(x, y);
    equal_to_byte for op in [eq, ne]:
        op(inner @ zext(x), const a) if ule(a, mask(x)), when width(x) == 8 && used_once(inner) => op(x, trunc(a));
    // So can its bits be tested there.
    bits_of_byte for op in [eq, ne]: op(outer @ and(inner @ zext(x), const a), const b)
        if ule(b, mask(x)), when width(x) == 8 && used_once(inner) && used_once(outer) => op(and(x, trunc(a)), trunc(b));
    /// Whatever its sign, a multiple of a power of two ends in zeros.
    zero_remainder for op in [eq, ne]:
        op(inner @ srem(x, const a), 0) if is_power_of_two(a), when used_once(inner) => op(and(x, const a - 1), 0);
};
