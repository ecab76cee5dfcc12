//! The few identities that hold to the bit for floats, and conversions that undo each other.
//!
//! Arithmetic makes a signalling NaN quiet, which WebAssembly can see. So an operation goes only if another has done that.

pub(super) const RULES: &[super::Rule] = crate::rules! {
    /// `x + 0.0` is not `x`: it turns -0.0 into 0.0.
    subtract_positive_zero: fsub(x, 0.0) when is_quiet(x) => x;
    scale_float_by_one for op in [fmul, fdiv]: op(x, 1.0) when is_quiet(x) => x;
    double_by_adding: fmul(x, 2.0) => fadd(x, x);
    multiply_by_reciprocal: fdiv(x, const a) if has_exact_reciprocal(a) => fmul(x, fdiv(1.0, a));

    undo_itself for op in [fneg, bitcast]: op(op(x)) => x;
    undo_widening: fconv(fconv(x)) if width(x) == 32, when is_quiet(x) => x;

    // One operation on singles, done in doubles and rounded again, gives what it gives in singles.
    in_singles for op in [fadd, fsub, fmul, fdiv]:
        fconv(inner @ op(fconv(x), fconv(y))) if width(it) == 32, when used_once(inner) => op(x, y);
    in_singles_by_constant for op in [fadd, fsub, fmul, fdiv]: fconv(inner @ op(fconv(x), const a))
        if width(it) == 32 && is_single(a), when used_once(inner) => op(x, fconv(a));
    in_singles_from_constant for op in [fsub, fdiv]: fconv(inner @ op(const a, fconv(x)))
        if width(it) == 32 && is_single(a), when used_once(inner) => op(fconv(a), x);
    root_in_singles: fconv(inner @ sqrt(fconv(x))) if width(it) == 32, when used_once(inner) => sqrt(x);
};
