//! Extensions and truncations, and doing in 32 bits what a front end wrote in 64.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    resize_twice for op in [zext, sext, trunc]: op(op(x)) => op(x);
    extend_without_sign: sext(zext(x)) => zext(x);
    #[early] undo_extension for op in [zext, sext]: trunc(op(x)) if width(x) == width(it) => x;
    truncate_extension for op in [zext, sext]: trunc(op(x)) => op(x);

    // Cutting a value to bits that it fits in changes nothing.
    unsigned_fits: zext(inner @ trunc(x)) if ule(umax(x), mask(inner)) => zext(x);
    signed_fits: sext(inner @ trunc(x)) if max(x) <= mask(inner) >> 1 && min(x) >= !(mask(inner) >> 1) => sext(x);

    // An operand that changes only bits that are cut off can go.
    truncate_past_or for op in [or, xor, iadd]:
        trunc(op(x, y)) if mask(it) & !zeros(y) == 0, when is_const(x) || is_const(y) => trunc(x);
    truncate_past_and: trunc(and(x, y)) if mask(it) & !ones(y) == 0, when is_const(x) || is_const(y) => trunc(x);

    // The low bits of these depend only on the low bits of their operands.
    narrow_arithmetic for op in [iadd, isub, imul]:
        trunc(inner @ op(x, y)) when width(it) == 32 && used_once(inner) => op(trunc(x), trunc(y));
    narrow_logic for op in [and, or, xor]: trunc(inner @ op(x, y))
        when width(it) == 32 && (used_once(inner) || is_word(x) && is_word(y)) => op(trunc(x), trunc(y));
    narrow_left_shift: trunc(inner @ shl(x, const a))
        if ult(a, width(it)), when width(it) == 32 && (used_once(inner) || is_word(x)) => shl(trunc(x), trunc(a));
    narrow_right_shift: trunc(inner @ shr(x, const a)) if ult(a, width(it)) && ule(umax(x), mask(it)),
        when width(it) == 32 && (used_once(inner) || is_word(x)) => shr(trunc(x), trunc(a));
    /// As in C's `flags |= 2`, on a narrow field.
    update_narrow for op in [iadd, and, or, xor]: trunc(inner @ op(zext(x), const a))
        if width(x) == width(it), when used_once(inner) => op(x, trunc(a));
    combine_words for op in [and, or, xor]:
        op(zext(x), zext(y)) if width(x) == width(y), when width(x) == 32 => zext(op(x, y));
    combine_tests for op in [and, or, xor]: op(inner @ zext(test t), outer @ zext(test u))
        when used_once(inner) && used_once(outer) => zext(op(t, u));
};
