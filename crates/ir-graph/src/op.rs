//! The operations, with their inputs and meaning.

use crate::{DataId, FuncId, SlotId, StampId, TableId, Type};

/// What a node does. Each variant lists its inputs in order.
///
/// A *guard* or *state* input names any control node, or [`Op::Anywhere`]. The node may not run before its guard, and
/// is safe at every point that the guard and its other inputs dominate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `()`: the function's entry. It begins a block.
    Start,
    /// `(predecessors...)`: where paths merge, loop headers included. It begins a block.
    Region,
    /// `(control, condition)`: takes arm 0 if the integer condition is not zero, else arm 1.
    Branch(Hint),
    /// `(control, key)`: takes the arm that the table gives for the integer key, else arm 0.
    Switch(TableId),
    /// `(branch or switch)`: one of its ways out, each of which has exactly one. It begins a block.
    Arm(u32),
    /// `(control, value?)`: leaves the function.
    Return,
    /// `(control, code?)`: ends the program with a run-time error, after the module's trap hook. See [`crate::TrapReads`].
    ///
    /// The code, an `i32` constant, is there exactly if the cause is [`TrapCause::Own`].
    Trap(TrapCause),
    /// `(control, value, base, index?)`: writes the value at the address that the [`Access`] gives.
    Store(Access),
    /// `(control, destination, source, length)`: copies an `i64` count of bytes of this class. The ranges may overlap.
    Copy(AliasClass),
    /// `(control, length?)`: fresh zeroed memory, 8-aligned. Its address is its [`Op::Result`]. Only a
    /// [`crate::Collection`] frees it.
    ///
    /// The `i64` length is there exactly if the layout is an array's. It must be below 2^32.
    Alloc(Layout),
    /// `(control, arguments...)`: calls a function of the module. A variadic one takes further arguments of any type.
    Call(FuncId),
    /// `(control, callee, arguments...)`: calls an address, with the signature that the arguments and result imply.
    CallIndirect {
        /// Whether the callee is variadic.
        variadic: bool,
    },

    /// `(region, values...)`: the value that belongs to the predecessor by which the region was entered.
    Phi,
    /// `(call, allocation or volatile load)`: the value that it gives. Each has at most one.
    Result,

    /// `()`: as a guard, no condition; as a state, memory that never changes.
    Anywhere,
    /// `()`: the parameter with this index.
    Param(u32),
    /// `()`: a constant of any type, as [`Type::wrap`] of its bits.
    Const(i64),
    /// `()`: the address of a function.
    FuncAddr(FuncId),
    /// `()`: the address of a data object.
    DataAddr(DataId),
    /// `()`: the address of a stack slot, whose contents are unspecified until written.
    SlotAddr(SlotId),

    /// `(operand)`: an operation or a conversion to the node's type.
    Unary(UnaryOp),
    /// `(left, right)`: both of the node's type, except in [`BinaryOp::PtrAdd`].
    Binary(BinaryOp),
    /// `(left, right)`: compares two integers or addresses of one type, giving an `i8` 1 or 0.
    Compare(Cond),
    /// `(left, right)`: compares two floats of one type, giving an `i8` 1 or 0.
    FloatCompare(FloatCond),
    /// `(condition, if not zero, if zero)`: the condition is any integer.
    Select,
    /// `(guard, dividend, divisor)`: integer division or remainder.
    Divide(DivideOp),
    /// `(guard, state, base, index?)`: reads the address that the [`Access`] gives, in memory as it is after `state`.
    ///
    /// Nothing may overwrite those bytes between `state` and the earliest point that the inputs allow. With
    /// [`Op::Anywhere`] as its guard, the load is safe wherever its base is defined; so a base that a test made safe
    /// must come through a [`Op::Refine`].
    Load(Access),
    /// `(guard, value)`: the same value, known to lie in the stamp wherever the guard dominates.
    Refine(StampId),

    /// What is left in the place of a removed node.
    Removed,

    /// `(control, base, index?)`: reads a value of this type, which is its [`Op::Result`], once each time that control
    /// comes here. Something outside the program may see it or change it, so it counts as a write of its class too.
    VolatileLoad(Access, Type),
    /// `(control, value, base, index?)`: writes the value, likewise. It counts as a read of its class too.
    VolatileStore(Access),
    /// `(control, destination, byte, length)`: sets an `i64` count of bytes of this class to the `i8`.
    Fill(AliasClass),
}

impl Op {
    /// Whether the node is a link of the control flow.
    #[inline]
    pub fn is_control(self) -> bool {
        self.begins_block() || self.ends_block() || self.is_effect()
    }

    /// Whether the node is the first of its block.
    #[inline]
    pub fn begins_block(self) -> bool {
        matches!(self, Op::Start | Op::Region | Op::Arm(_))
    }

    /// Whether the node is the last of its block. A block without such a node falls into a region.
    #[inline]
    pub fn ends_block(self) -> bool {
        matches!(self, Op::Branch(_) | Op::Switch(_) | Op::Return | Op::Trap(_))
    }

    /// Whether the node is a step in the middle of a block's control chain.
    #[inline]
    pub fn is_effect(self) -> bool {
        matches!(self, Op::Store(_) | Op::Alloc(_)) || self.is_call() || self.touched_class().is_some()
    }

    /// For an effect that passes do not look into: the one class that it may both read and write.
    #[inline]
    pub fn touched_class(self) -> Option<AliasClass> {
        match self {
            Op::Copy(class) | Op::Fill(class) => Some(class),
            Op::VolatileLoad(access, _) | Op::VolatileStore(access) => Some(access.class()),
            _ => None,
        }
    }

    /// Whether the node is a direct or indirect call.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Op::Call(_) | Op::CallIndirect { .. })
    }

    /// Whether the node has no inputs and belongs to no block. A graph holds each leaf once.
    #[inline]
    pub fn is_leaf(self) -> bool {
        matches!(self, Op::Anywhere | Op::Param(_) | Op::Const(_) | Op::FuncAddr(_) | Op::DataAddr(_) | Op::SlotAddr(_))
    }

    /// Whether the node is a function of its operands alone.
    #[inline]
    pub fn is_arithmetic(self) -> bool {
        matches!(self, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::FloatCompare(_) | Op::Select)
    }

    /// Whether input 0 is a guard.
    #[inline]
    pub fn is_guarded(self) -> bool {
        matches!(self, Op::Divide(_) | Op::Load(_) | Op::Refine(_))
    }

    /// Whether the node may be reordered: it floats, and a schedule chooses its place.
    #[inline]
    pub fn may_reorder(self) -> bool {
        self.is_arithmetic() || self.is_guarded()
    }

    /// Whether the node goes when nothing uses it. For effects, ask [`crate::Symbols::may_remove`].
    #[inline]
    pub fn may_remove(self) -> bool {
        self.may_reorder() || matches!(self, Op::Phi | Op::Result)
    }
}

/// Declares an enumeration whose variants have a spelling in the text form.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling in the text form.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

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
    }
}

impl BinaryOp {
    /// Whether the operands may change places.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Mul | MulHighSigned | MulHighUnsigned | And | Or | Xor | FAdd | FMul | FMin | FMax)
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

named_enum! {
    /// What is expected of a branch's condition.
    #[non_exhaustive]
    Hint {
        /// Nothing. An arm that only traps is taken to be cold anyway.
        Unknown = "unknown",
        /// Nearly always true.
        Likely = "likely",
        /// Nearly always false.
        Unlikely = "unlikely",
    }
}

impl Hint {
    /// What is expected of the opposite condition.
    pub fn opposite(self) -> Self {
        match self {
            Hint::Unknown => Hint::Unknown,
            Hint::Likely => Hint::Unlikely,
            Hint::Unlikely => Hint::Likely,
        }
    }
}

named_enum! {
    /// Why a program stops with a run-time error.
    #[non_exhaustive]
    TrapCause {
        /// An index outside its array.
        Index = "index",
        /// An array length that is negative or too large.
        Length = "length",
        /// An integer division by zero.
        DivideByZero = "divide_by_zero",
        /// An allocation that failed.
        OutOfMemory = "out_of_memory",
        /// Calls nested too deeply.
        StackOverflow = "stack_overflow",
        /// A point that the front end held to be unreachable.
        Unreachable = "unreachable",
        /// A condition that the program asserted, and that is false.
        Assertion = "assertion",
        /// A cause of the front end's own, which has a code: see [`crate::Module::declare_trap`].
        Own = "own",
    }
}

impl TrapCause {
    /// What to tell the user.
    pub const fn message(self) -> &'static str {
        match self {
            TrapCause::Own => "run-time error",
            TrapCause::Index => "array index out of range",
            TrapCause::Length => "array length is negative or too large",
            TrapCause::DivideByZero => "integer division by zero",
            TrapCause::OutOfMemory => "out of memory",
            TrapCause::StackOverflow => "stack overflow",
            TrapCause::Unreachable => "unreachable code was reached",
            TrapCause::Assertion => "assertion failed",
        }
    }
}

/// A front end's promise: accesses of different classes never touch the same bytes, unless one is [`Self::ANY`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AliasClass(u32);

impl AliasClass {
    /// The class that aliases all others.
    pub const ANY: Self = Self(0);
    /// The allocator's own state, and the lengths that it writes.
    pub const ALLOCATOR: Self = Self(u32::MAX);

    /// The class with this number. Front ends count from 1, as 0 is [`Self::ANY`].
    pub const fn new(number: u32) -> Self {
        Self(number)
    }

    /// The class's number.
    pub const fn number(self) -> u32 {
        self.0
    }

    /// Whether accesses of the two classes may overlap.
    #[inline]
    pub fn may_alias(self, other: Self) -> bool {
        self == other || self == Self::ANY || other == Self::ANY
    }
}

/// How a load or store finds its bytes: at `base + index * scale + offset`, wrapping, with no need of alignment.
///
/// The optional index is an `i64`. The bytes lie in the object that the base belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    class: AliasClass,
    offset: i32,
    scale: u8,
}

impl Access {
    /// An access at the base itself.
    pub const fn new(class: AliasClass) -> Self {
        Self { class, offset: 0, scale: 1 }
    }

    /// The same access at this offset.
    pub const fn at(self, offset: i32) -> Self {
        Self { offset, ..self }
    }

    /// The same access with this scale: 1, 2, 4 or 8. Without an index, the scale is 1.
    pub const fn scaled(self, scale: u8) -> Self {
        Self { scale, ..self }
    }

    /// The alias class.
    pub const fn class(self) -> AliasClass {
        self.class
    }

    /// The constant part of the address.
    pub const fn offset(self) -> i32 {
        self.offset
    }

    /// What the index is multiplied by.
    pub const fn scale(self) -> u8 {
        self.scale
    }
}

/// The size and shape of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    fixed: u32,
    element: u32,
    is_plain: bool,
}

impl Layout {
    /// An object of this many bytes. Even an empty one has an address of its own.
    pub const fn object(bytes: u32) -> Self {
        Self { fixed: bytes, element: 0, is_plain: false }
    }

    /// A header of at least 4 bytes, which starts with the length as an `i32` that never changes, then the elements.
    pub const fn array(header_bytes: u32, element_bytes: u32) -> Self {
        Self { fixed: header_bytes, element: element_bytes, is_plain: false }
    }

    /// Whether to promise that it never holds the address of an allocation, so that a collector need not look in it.
    pub const fn plain(self, is_plain: bool) -> Self {
        Self { is_plain, ..self }
    }

    /// See [`Self::plain`].
    pub const fn is_plain(self) -> bool {
        self.is_plain
    }

    /// The size of the object, or of the array's header.
    pub const fn fixed_bytes(self) -> u32 {
        self.fixed
    }

    /// The size of an element, if this is an array.
    pub const fn element_bytes(self) -> Option<u32> {
        if self.element == 0 { None } else { Some(self.element) }
    }
}
