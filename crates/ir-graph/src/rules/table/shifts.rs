//! Shifts and rotations, which take their counts modulo the width.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    shift_zero for op in [shl, shr, sar, rotl, rotr]: op(0, x) => 0;
    #[early] shift_by_zero for op in [shl, shr, sar, rotl, rotr]: op(x, 0) => x;
    unmask_count for op in [shl, shr, sar, rotl, rotr]: op(x, and(y, const a)) if count(a) == width(x) - 1 => op(x, y);
    reduce_count for op in [shl, shr, sar, rotl, rotr]: op(x, const a) when count(a) != a => op(x, const count(a));

    merge_shifts for op in [shl, shr, sar]:
        op(op(x, const a), const b) if count(a) + count(b) < width(x) => op(x, const a + b);
    shift_all_out for op in [shl, shr]: op(op(x, const a), const b) if count(a) + count(b) >= width(x) => 0;
    shift_to_sign: sar(sar(x, const a), const b) if count(a) + count(b) >= width(x) => sar(x, const width(x) - 1);

    // An operand that changes only bits that are shifted out can go. With a constant, that is quick to judge.
    shift_left_past_and: shl(and(x, y), const a)
        if (!ones(y) << a) & mask(x) == 0 && a == count(a), when is_const(x) || is_const(y) => shl(x, a);
    shift_right_past_or for op in [shr, sar]:
        op(or(x, y), const a) if !zeros(y) >> count(a) == 0, when is_const(x) || is_const(y) => op(x, a);

    clear_high_bits: shr(shl(x, const a), const a) => and(x, const shr(mask(x), count(a)));
    clear_low_bits for op in [shr, sar]: shl(op(x, const a), const a) => and(x, const shl(-1, count(a)));
    shift_without_sign: sar(x, const a) if min(x) >= 0 => shr(x, a);

    /// The halves share no bit, so `^` and `+` join them as `|` does.
    rotate_by_constant for op in [or, xor, iadd]:
        op(shl(x, const a), shr(x, const b)) if count(a) + count(b) == width(x) => rotr(x, b);
    rotate_left: or(shl(x, y), shr(x, isub(const a, y))) if count(a) == 0 => rotl(x, y);
    rotate_right: or(shr(x, y), shl(x, isub(const a, y))) if count(a) == 0 => rotr(x, y);
};
