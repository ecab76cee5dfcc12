//! Bitwise logic.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    combine_with_itself for op in [and, or]: op(x, x) => x;
    mask_with_ones: and(x, -1) => x;
    combine_with_zero for op in [or, xor]: op(x, 0) => x;
    mask_with_zero: and(x, 0) => 0;
    set_every_bit: or(x, -1) => -1;
    merge_masks for op in [and, or, xor]: op(op(x, const a), const b) => op(x, const op(a, b));

    // An operand that changes only bits that the mask drops can go.
    mask_past_or for op in [or, xor]: and(op(x, y), const a) if a & !zeros(y) == 0 => and(x, a);
    /// A carry can come from any lower bit.
    mask_past_sum: and(iadd(x, y), const a) if shr(-1, clz(a)) & !zeros(y) == 0 => and(x, a);

    mask_keeps_nothing: and(x, const a) if a & !zeros(x) == 0 => 0;
    mask_keeps_everything: and(x, const a) if or(a, zeros(x)) == -1 => x;
    /// The rules for widths can then carry 32-bit arithmetic, written with masks, out in 32 bits.
    mask_low_word: and(x, 0xffff_ffff_i64) => zext(low_word(x));
};
