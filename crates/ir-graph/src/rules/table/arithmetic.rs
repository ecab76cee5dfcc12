//! Sums, differences and products of integers, which wrap.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    #[early] add_zero for op in [iadd, isub, ptradd]: op(x, 0) => x;
    /// Ends because the chain gets shorter.
    merge_added_constants for op in [iadd, ptradd]: op(op(x, const a), const b) => op(x, const a + b);
    add_to_minuend: iadd(isub(const a, x), const b) => isub(const a + b, x);
    add_subtrahend: iadd(isub(x, y), y) => x;
    add_negation: iadd(isub(0, x), y) => isub(y, x);

    subtract_constant: isub(x, const a) => iadd(x, const -a);
    cancel_itself for op in [isub, xor]: op(x, x) => 0;
    subtract_term: isub(iadd(x, y), x) => y;
    subtract_own_sum: isub(x, iadd(x, y)) => isub(0, y);
    subtract_from_minuend: isub(const a, iadd(x, const b)) => isub(const a - b, x);
    subtract_own_difference: isub(x, isub(x, y)) => y;
    subtract_negation: isub(x, isub(0, y)) => iadd(x, y);

    #[early] multiply_by_zero: imul(x, 0) => 0;
    #[early] scale_by_one for op in [imul, sdiv, udiv]: op(x, 1) => x;
    scale_by_minus_one for op in [imul, sdiv]: op(x, -1) => isub(0, x);
    merge_factors: imul(imul(x, const a), const b) => imul(x, const imul(a, b));
    multiply_by_shifting: imul(x, const a) if is_power_of_two(a) => shl(x, const ctz(a));
    gather_constants: iadd(inner @ iadd(x, const a), outer @ iadd(y, const b))
        when used_once(inner) && used_once(outer) => iadd(iadd(x, y), const a + b);
};
