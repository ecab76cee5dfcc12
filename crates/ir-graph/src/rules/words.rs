//! Every word that a rule may use.
#![expect(non_upper_case_globals)]

use super::{Cost, Fact, Head, Variable};
use crate::{BinaryOp, Cond, DivideOp, FloatCond, Op, UnaryOp};

macro_rules! words {
    ($ty:ident, $wrap:ident: $($(#[$doc:meta])* $word:ident = $value:expr),* $(,)?) => {
        $(#[doc = concat!("`", stringify!($word), "`.")] $(#[$doc])* pub const $word: $ty = $wrap($value);)*
    };
}

// By habit `x`, `y` and `z` are any values, `a`, `b` and `c` constants, and `t` and `u` tests.
words! { Variable, Variable:
    /// The node that the whole pattern matches. Only its type can be asked about.
    it = 0,
    x = 1, y = 2, z = 3, a = 4, b = 5, c = 6, t = 7, u = 8, inner = 9, outer = 10,
}

pub(super) const VARIABLES: usize = outer.0 as usize + 1;

// Operations are spelled as in the text form.
words! { Head, binary:
    iadd = BinaryOp::Add, isub = BinaryOp::Sub, imul = BinaryOp::Mul, ptradd = BinaryOp::PtrAdd,
    and = BinaryOp::And, or = BinaryOp::Or, xor = BinaryOp::Xor,
    shl = BinaryOp::Shl, shr = BinaryOp::Shr, sar = BinaryOp::Sar, rotl = BinaryOp::Rotl, rotr = BinaryOp::Rotr,
    fadd = BinaryOp::FAdd, fsub = BinaryOp::FSub, fmul = BinaryOp::FMul, fdiv = BinaryOp::FDiv,
}
words! { Head, unary:
    clz = UnaryOp::Clz, ctz = UnaryOp::Ctz, zext = UnaryOp::Zext, sext = UnaryOp::Sext, trunc = UnaryOp::Trunc,
    fneg = UnaryOp::FNeg, fabs = UnaryOp::FAbs, sqrt = UnaryOp::Sqrt, fconv = UnaryOp::FloatConvert,
    bitcast = UnaryOp::Bitcast,
}
words! { Head, operation:
    sdiv = Op::Divide(DivideOp::SignedDiv), srem = Op::Divide(DivideOp::SignedRem),
    udiv = Op::Divide(DivideOp::UnsignedDiv), urem = Op::Divide(DivideOp::UnsignedRem),
    eq = Op::Compare(Cond::Eq), ne = Op::Compare(Cond::Ne), slt = Op::Compare(Cond::Slt), sle = Op::Compare(Cond::Sle),
    ult = Op::Compare(Cond::Ult), ule = Op::Compare(Cond::Ule),
    feq = Op::FloatCompare(FloatCond::Eq), fne = Op::FloatCompare(FloatCond::Ne),
    flt = Op::FloatCompare(FloatCond::Lt), fle = Op::FloatCompare(FloatCond::Le),
    select = Op::Select,
}

/// The member of the rule's family that matched.
pub const op: Head = Head::Member;
/// In a result: the truncation to 32 bits.
pub const low_word: Head = Head::LowWord;
/// In a result: the test that holds when this one does not.
pub const opposite: Head = Head::Opposite;

words! { Head, fact:
    /// The number of bits in its type.
    width = Fact::Width,
    /// That many ones.
    mask = Fact::Mask,
    /// Whether its type is an integer's.
    is_int = Fact::IsInt,
    /// Of a constant: its bits, zero-extended.
    unsigned = Fact::Unsigned,
    /// Of a constant: how far it shifts, which is modulo the width.
    count = Fact::Count,
    /// Of a constant: whether just one of its bits is set.
    is_power_of_two = Fact::IsPowerOfTwo,
    /// Of a constant double: whether a single has the same value.
    is_single = Fact::IsSingle,
    /// Of a constant float: whether its magnitude is a power of two, and it and its reciprocal are both normal.
    has_exact_reciprocal = Fact::HasExactReciprocal,
    /// From its stamp: a signed lower bound.
    min = Fact::Min,
    /// From its stamp: a signed upper bound.
    max = Fact::Max,
    /// From its stamp: an unsigned upper bound, zero-extended.
    umax = Fact::Umax,
    /// From its stamp: bits that are surely zero, sign-extended.
    zeros = Fact::Zeros,
    /// From its stamp: bits that are surely one, sign-extended.
    ones = Fact::Ones,
}
words! { Head, cost:
    /// Whether it dies with its one reader.
    used_once = Cost::UsedOnce,
    /// Whether it is a constant.
    is_const = Cost::IsConst,
    /// Whether it is a comparison.
    is_test = Cost::IsTest,
    /// Whether it is a constant or a zero-extended `i32`, so that its low word costs nothing.
    is_word = Cost::IsWord,
    /// Whether its opposite is one comparison. That of an ordering of floats is not, because of NaN.
    has_opposite = Cost::HasOpposite,
    /// Whether it is the result of float arithmetic, and so no signalling NaN. Proofs take all NaNs for one.
    is_quiet = Cost::IsQuiet,
}

const fn operation(which: Op) -> Head {
    Head::Op(which)
}

const fn binary(which: BinaryOp) -> Head {
    Head::Op(Op::Binary(which))
}

const fn unary(which: UnaryOp) -> Head {
    Head::Op(Op::Unary(which))
}

const fn fact(which: Fact) -> Head {
    Head::Fact(which)
}

const fn cost(which: Cost) -> Head {
    Head::Cost(which)
}
