//! The operations on values alone. [`crate::fold`] computes them.

use crate::Type;

named_enum! {
    /// Operations on one value. Where a float operation gives NaN, which NaN is unspecified.
    #[non_exhaustive]
    UnaryOp {
        /// Leading zero bits; the width for zero.
        Clz = "clz",
        /// Trailing zero bits; the width for zero.
        Ctz = "ctz",
        /// The number of one bits.
        Popcount = "popcount",
        /// Flips a float's sign.
        FNeg = "fneg",
        /// Clears a float's sign.
        FAbs = "fabs",
        /// The square root, correctly rounded.
        Sqrt = "sqrt",
        /// Rounds down to a whole float.
        Floor = "floor",
        /// Rounds up to a whole float.
        Ceil = "ceil",
        /// Rounds toward zero to a whole float.
        FTrunc = "ftrunc",
        /// Rounds to the nearest whole float, ties to even.
        Nearest = "nearest",
        /// To a wider integer, with zeros.
        Zext = "zext",
        /// To a wider integer, with the sign.
        Sext = "sext",
        /// To a narrower integer, keeping the low bits.
        Trunc = "trunc",
        /// A signed integer to the nearest float.
        SignedToFloat = "stof",
        /// An unsigned integer to the nearest float.
        UnsignedToFloat = "utof",
        /// A float to a signed integer: toward zero, saturating, and 0 for NaN.
        FloatToSigned = "ftos",
        /// A float to an unsigned integer: toward zero, saturating, and 0 for NaN.
        FloatToUnsigned = "ftou",
        /// A float to the nearest of the other width.
        FloatConvert = "fconv",
        /// Between an integer and a float of one width, keeping the bits.
        Bitcast = "bitcast",
        /// An address to an `i64`. All that the address reaches escapes.
        PtrToInt = "ptrtoint",
        /// An `i64` to an address.
        IntToPtr = "inttoptr",
        /// The bytes of an integer of at least two, in the opposite order.
        ByteSwap = "bswap",
    }
}

impl UnaryOp {
    /// Whether the operation takes `from` to `to`.
    pub fn accepts(self, from: Type, to: Type) -> bool {
        use UnaryOp::*;
        match self {
            ByteSwap => from.is_int() && from != Type::I8 && from == to,
            Clz | Ctz | Popcount => from.is_int() && from == to,
            FNeg | FAbs | Sqrt | Floor | Ceil | FTrunc | Nearest => from.is_float() && from == to,
            Zext | Sext => from.is_int() && to.is_int() && from.bits() < to.bits(),
            Trunc => from.is_int() && to.is_int() && from.bits() > to.bits(),
            SignedToFloat | UnsignedToFloat => from.is_int() && to.is_float(),
            FloatToSigned | FloatToUnsigned => from.is_float() && to.is_int(),
            FloatConvert => from.is_float() && to.is_float() && from != to,
            Bitcast => from.bits() == to.bits() && (from.is_int() && to.is_float() || from.is_float() && to.is_int()),
            PtrToInt => (from, to) == (Type::Ptr, Type::I64),
            IntToPtr => (from, to) == (Type::I64, Type::Ptr),
        }
    }
}

named_enum! {
    /// Operations on two values. Integers wrap, and shift and rotate counts are taken modulo the width.
    /// Floats follow IEEE 754, rounding to nearest; which NaN results is unspecified.
    #[non_exhaustive]
    BinaryOp {
        /// The sum.
        Add = "iadd",
        /// The difference.
        Sub = "isub",
        /// The low half of the product.
        Mul = "imul",
        /// The high half of the signed product.
        MulHighSigned = "smulhi",
        /// The high half of the unsigned product.
        MulHighUnsigned = "umulhi",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Shifts left.
        Shl = "shl",
        /// Shifts right, with zeros.
        Shr = "shr",
        /// Shifts right, with the sign.
        Sar = "sar",
        /// Rotates left.
        Rotl = "rotl",
        /// Rotates right.
        Rotr = "rotr",
        /// The float sum.
        FAdd = "fadd",
        /// The float difference.
        FSub = "fsub",
        /// The float product.
        FMul = "fmul",
        /// The float quotient.
        FDiv = "fdiv",
        /// An address plus an `i64` count of bytes. The result belongs to the same object.
        PtrAdd = "ptradd",
        /// The lesser float, with -0 below +0; NaN if either is. This is IEEE 754's `minimum`, not C's `fmin`.
        FMin = "fmin",
        /// The greater float, likewise.
        FMax = "fmax",
        /// The left float with the sign of the right one. No other bit changes, even in a NaN.
        CopySign = "copysign",
        /// 1 if the signed sum does not fit, else 0.
        SAddOverflows = "sadd_overflows",
        /// The same for the unsigned sum: its carry.
        UAddOverflows = "uadd_overflows",
        /// The same for the signed difference.
        SSubOverflows = "ssub_overflows",
        /// The same for the unsigned difference: its borrow.
        USubOverflows = "usub_overflows",
        /// The same for the signed product.
        SMulOverflows = "smul_overflows",
        /// The same for the unsigned product.
        UMulOverflows = "umul_overflows",
    }
}

impl BinaryOp {
    /// Whether the operands may change places.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHighSigned | MulHighUnsigned | And | Or | Xor | FAdd | FMul | FMin | FMax)
            || matches!(self, SAddOverflows | UAddOverflows | SMulOverflows | UMulOverflows)
    }

    /// For a test of overflow: the operation that it tests, and whether it reads the operands as signed.
    #[inline]
    pub const fn overflow_of(self) -> Option<(BinaryOp, bool)> {
        use BinaryOp::*;
        match self {
            SAddOverflows | UAddOverflows => Some((Add, matches!(self, SAddOverflows))),
            SSubOverflows | USubOverflows => Some((Sub, matches!(self, SSubOverflows))),
            SMulOverflows | UMulOverflows => Some((Mul, matches!(self, SMulOverflows))),
            _ => None,
        }
    }

    /// Whether the operation takes these operands. The result has the type of the left one.
    pub fn accepts(self, left: Type, right: Type) -> bool {
        use BinaryOp::*;
        match self {
            PtrAdd => (left, right) == (Type::Ptr, Type::I64),
            FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign => left.is_float() && left == right,
            _ => left.is_int() && left == right,
        }
    }
}

named_enum! {
    /// Operations on three values of one type, which is also the result's.
    #[non_exhaustive]
    TernaryOp {
        /// The float product of the first two plus the third, rounded once. Nothing else is ever fused.
        FusedMultiplyAdd = "fma",
        /// The sum of the first two and the lowest bit of the third.
        AddCarrying = "iadd_carrying",
        /// 1 if that sum, unsigned, does not fit, else 0.
        Carry = "carry",
    }
}

impl TernaryOp {
    /// Whether the operation takes operands of this type.
    pub fn accepts(self, ty: Type) -> bool {
        if self == TernaryOp::FusedMultiplyAdd { ty.is_float() } else { ty.is_int() }
    }
}

named_enum! {
    /// Integer division, toward zero. The least integer over -1 wraps, with remainder 0.
    /// A zero divisor gives the quotient 0 and the dividend as remainder: a language that traps tests first.
    DivideOp {
        /// The signed quotient.
        SignedDiv = "sdiv",
        /// The signed remainder, with the sign of the dividend.
        SignedRem = "srem",
        /// The unsigned quotient.
        UnsignedDiv = "udiv",
        /// The unsigned remainder.
        UnsignedRem = "urem",
    }
}

impl DivideOp {
    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, DivideOp::SignedDiv | DivideOp::SignedRem)
    }

    /// Whether the result is the remainder.
    pub fn is_remainder(self) -> bool {
        matches!(self, DivideOp::SignedRem | DivideOp::UnsignedRem)
    }
}

named_enum! {
    /// Comparisons of integers or addresses. For "greater", swap the operands.
    Cond {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Signed less.
        Slt = "slt",
        /// Signed less or equal.
        Sle = "sle",
        /// Unsigned less.
        Ult = "ult",
        /// Unsigned less or equal.
        Ule = "ule",
    }
}

impl Cond {
    /// The opposite test, which takes the operands in the other order: `!(a < b)` is `b <= a`.
    #[inline]
    pub fn negate_swapped(self) -> Self {
        match self {
            Cond::Eq => Cond::Ne,
            Cond::Ne => Cond::Eq,
            Cond::Slt => Cond::Sle,
            Cond::Sle => Cond::Slt,
            Cond::Ult => Cond::Ule,
            Cond::Ule => Cond::Ult,
        }
    }
}

named_enum! {
    /// Comparisons of floats. With a NaN operand only `Ne` holds.
    FloatCond {
        /// Equal; the two zeros are.
        Eq = "feq",
        /// Not equal.
        Ne = "fne",
        /// Less.
        Lt = "flt",
        /// Less or equal.
        Le = "fle",
    }
}
