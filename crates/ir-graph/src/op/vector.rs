//! The operations on vectors. [`crate::fold::vector`] computes them.

use smallvec::{SmallVec, smallvec};

use crate::analysis::Reading;
use crate::{BinaryOp, Cond, FloatCond, Type, UnaryOp};

named_enum! {
    /// How an operation divides a vector into lanes. Lane 0 has the lowest address in memory.
    #[non_exhaustive]
    #[allow(missing_docs)] // Each is a type of lane and their count.
    Shape {
        I8X16 = "i8x16",
        I16X8 = "i16x8",
        I32X4 = "i32x4",
        I64X2 = "i64x2",
        F32X4 = "f32x4",
        F64X2 = "f64x2",
        I8X32 = "i8x32",
        I16X16 = "i16x16",
        I32X8 = "i32x8",
        I64X4 = "i64x4",
        F32X8 = "f32x8",
        F64X4 = "f64x4",
    }
}

const LANES: [Type; 6] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

impl Shape {
    /// The shape of a `vector` whose lanes have the type `lane`, if those are a vector and a number.
    pub fn of(lane: Type, vector: Type) -> Option<Self> {
        let size = Type::VECTORS.iter().position(|&ty| ty == vector)?;
        Some(Self::ALL[size * LANES.len() + LANES.iter().position(|&ty| ty == lane)?])
    }

    /// The type of the whole.
    #[inline]
    pub const fn ty(self) -> Type {
        Type::VECTORS[self as usize / LANES.len()]
    }

    /// The type of a lane.
    #[inline]
    pub const fn lane(self) -> Type {
        LANES[self as usize % LANES.len()]
    }

    /// How many lanes there are.
    #[inline]
    pub const fn count(self) -> u32 {
        self.ty().bits() / self.lane().bits()
    }
}

named_enum! {
    /// How a reduction joins the integers in two lanes.
    #[non_exhaustive]
    Reduction {
        /// Their wrapping sum.
        Add = "reduce_add",
        /// Bitwise and.
        And = "reduce_and",
        /// Bitwise or.
        Or = "reduce_or",
        /// Bitwise exclusive or.
        Xor = "reduce_xor",
        /// The lesser, signed.
        SignedMin = "reduce_smin",
        /// The greater, signed.
        SignedMax = "reduce_smax",
        /// The lesser, unsigned.
        UnsignedMin = "reduce_umin",
        /// The greater, unsigned.
        UnsignedMax = "reduce_umax",
    }
}

impl Reduction {
    /// The operation that joins two vectors in the same way, lane by lane.
    pub const fn lanewise(self) -> VectorOp {
        match self {
            Reduction::Add => VectorOp::Binary(BinaryOp::Add),
            Reduction::And => VectorOp::Binary(BinaryOp::And),
            Reduction::Or => VectorOp::Binary(BinaryOp::Or),
            Reduction::Xor => VectorOp::Binary(BinaryOp::Xor),
            Reduction::SignedMin => VectorOp::Min(Reading::Signed),
            Reduction::SignedMax => VectorOp::Max(Reading::Signed),
            Reduction::UnsignedMin => VectorOp::Min(Reading::Unsigned),
            Reduction::UnsignedMax => VectorOp::Max(Reading::Unsigned),
        }
    }
}

/// An operation on vectors. With a [`Shape`], which is the result's if that is a vector, it has a
/// [signature](Self::signature).
///
/// A *mask* has each lane all ones or all zeros. Lanes are integers unless a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VectorOp {
    /// In each lane: `popcount`, or an operation that keeps a float's type.
    Unary(UnaryOp),
    /// In each lane: a sum, difference, product or bit operation; the high half of a product of 16 bits; or float
    /// arithmetic, with `fmin` and `fmax`.
    Binary(BinaryOp),
    /// `(vector, count)`: `shl`, `shr` or `sar` of each lane by one `i32`, modulo the lane's width.
    Shift(BinaryOp),
    /// The mask of the lanes in which the comparison holds.
    Compare(Cond),
    /// The same for floats.
    FloatCompare(FloatCond),
    /// `(selector, if one, if zero)`: chooses bit by bit, in any shape.
    Blend,
    /// The magnitude. The least integer stays.
    Abs,
    /// The lesser.
    Min(Reading),
    /// The greater.
    Max(Reading),
    /// The sum, or the lane's nearest limit.
    AddSaturating(Reading),
    /// The difference, likewise.
    SubSaturating(Reading),
    /// The unsigned mean, rounded up.
    Average,
    /// In 16 bits: the signed product over 2^15, rounded to nearest with ties up, and saturated.
    MulRounding,
    /// In 64 bits: the whole product of the low halves of the lanes.
    MulHalves(Reading),
    /// In 16 bits or more: the sum of the two halves of the lane.
    AddPairs(Reading),
    /// In 32 bits: the signed product of the low halves of the lanes, plus that of the high halves.
    DotPairs,
    /// In 64 bits: the sum of the lane's eight unsigned bytes.
    SumBytes,
    /// In 8 or 16 bits: the signed lanes of two vectors, twice as wide, each saturated. The first's come first.
    Narrow(Reading),
    /// In up to 32 bits: the same, but keeping the low half of each.
    Pack,
    /// Converts as many low lanes of a vector of this shape as both have. Any further lanes are zero.
    ///
    /// It extends integers, or converts between the two floats, or between a float and an `i32`, or between `f64` and
    /// `i64`. Where lanes change their width, the vector of the narrower ones has 128 bits.
    Convert(UnaryOp, Shape),
    /// `(number)`: the same in every lane, of any type.
    Splat,
    /// `(vector)`: the number in the lane with this index, of any type.
    Extract(u8),
    /// `(vector, number)`: the vector with that lane replaced.
    Insert(u8),
    /// `(i64...)`: the vector with these lanes. Of constants, it is [a constant](crate::Graph::as_vector_const).
    Words,
    /// `(first, second, indexes)`: in bytes, what each unsigned index finds in the two end to end, or zero past them.
    Shuffle,
    /// `(vec256)`: its low 128 bits, in any shape.
    LowHalf,
    /// `(vec256)`: its high 128 bits.
    HighHalf,
    /// `(vec128, vec128)`: a low and a high half as one.
    Join,
    /// An `i32` that has the top bit of each lane, with lane 0's lowest.
    SignBits,
    /// All lanes joined into one number.
    Reduce(Reduction),
}

impl VectorOp {
    /// The types of the operands and of the result, if the operation takes this shape.
    pub fn signature(self, shape: Shape) -> Option<(SmallVec<[Type; 4]>, Type)> {
        use VectorOp::*;
        let (vector, lane) = (shape.ty(), shape.lane());
        self.accepts(shape).then(|| match self {
            Unary(_) | Abs | AddPairs(_) | SumBytes => (smallvec![vector], vector),
            Shift(_) => (smallvec![vector, Type::I32], vector),
            Blend | Shuffle => (smallvec![vector; 3], vector),
            Convert(_, from) => (smallvec![from.ty()], vector),
            Splat => (smallvec![lane], vector),
            Extract(_) | Reduce(_) => (smallvec![vector], lane),
            Insert(_) => (smallvec![vector, lane], vector),
            Words => (smallvec![lane; shape.count() as usize], vector),
            LowHalf | HighHalf => (smallvec![Type::V256], vector),
            Join => (smallvec![Type::V128; 2], vector),
            SignBits => (smallvec![vector], Type::I32),
            _ => (smallvec![vector; 2], vector),
        })
    }

    /// Whether the operation takes this shape.
    pub fn accepts(self, shape: Shape) -> bool {
        use BinaryOp::{Add, And, FAdd, FDiv, FMax, FMin, FMul, FSub, Mul, MulHighSigned, MulHighUnsigned};
        use BinaryOp::{Or, Sar, Shl, Shr, Sub, Xor};
        use VectorOp::*;
        let lane = shape.lane();
        match self {
            Unary(op) => op.accepts(lane, lane) && (lane.is_float() || op == UnaryOp::Popcount),
            Binary(Add | Sub | Mul | And | Or | Xor) | Shift(Shl | Shr | Sar) => lane.is_int(),
            Binary(FAdd | FSub | FMul | FDiv | FMin | FMax) | FloatCompare(_) => lane.is_float(),
            Binary(MulHighSigned | MulHighUnsigned) | MulRounding => lane == Type::I16,
            Binary(_) | Shift(_) => false,
            Compare(_) | Abs | Min(_) | Max(_) | AddSaturating(_) | SubSaturating(_) | Average => lane.is_int(),
            SignBits | Reduce(_) => lane.is_int(),
            MulHalves(_) | SumBytes | Words => lane == Type::I64,
            AddPairs(_) => lane.is_int() && lane != Type::I8,
            DotPairs => lane == Type::I32,
            Narrow(_) => matches!(lane, Type::I8 | Type::I16),
            Pack => lane.is_int() && lane != Type::I64,
            Convert(op, from) => converts(op, from, shape),
            Blend | Splat => true,
            Extract(index) | Insert(index) => u32::from(index) < shape.count(),
            Shuffle => lane == Type::I8,
            LowHalf | HighHalf => shape.ty() == Type::V128,
            Join => shape.ty() == Type::V256,
        }
    }

    /// Every operation that takes this shape.
    pub fn all(shape: Shape) -> impl Iterator<Item = Self> {
        use VectorOp::*;
        let with_reading = [Min, Max, AddSaturating, SubSaturating, MulHalves, AddPairs, Narrow];
        let plain = [Blend, Abs, Average, MulRounding, DotPairs, SumBytes, Pack, Splat, Words, Shuffle];
        (UnaryOp::ALL.iter().map(|&op| Unary(op)))
            .chain(BinaryOp::ALL.iter().flat_map(|&op| [Binary(op), Shift(op)]))
            .chain(Cond::ALL.iter().map(|&cond| Compare(cond)))
            .chain(FloatCond::ALL.iter().map(|&cond| FloatCompare(cond)))
            .chain(with_reading.into_iter().flat_map(|op| [Reading::Signed, Reading::Unsigned].map(op)))
            .chain(plain.into_iter().chain([LowHalf, HighHalf, Join, SignBits]))
            .chain(Reduction::ALL.iter().map(|&reduction| Reduce(reduction)))
            .chain((0..shape.count() as u8).flat_map(|index| [Extract(index), Insert(index)]))
            .chain(UnaryOp::ALL.iter().flat_map(|&op| Shape::ALL.iter().map(move |&from| Convert(op, from))))
            .filter(move |op| op.accepts(shape))
    }

    /// The spelling in the text form, which a shape follows.
    pub const fn name(self) -> &'static str {
        use Reading::{Signed, Unsigned};
        use VectorOp::*;
        match self {
            Unary(op) | Convert(op, _) => op.name(),
            Binary(op) | Shift(op) => op.name(),
            Compare(cond) => cond.name(),
            FloatCompare(cond) => cond.name(),
            Reduce(reduction) => reduction.name(),
            Blend => "blend",
            Abs => "iabs",
            Min(Signed) => "smin",
            Min(Unsigned) => "umin",
            Max(Signed) => "smax",
            Max(Unsigned) => "umax",
            AddSaturating(Signed) => "sadd_saturating",
            AddSaturating(Unsigned) => "uadd_saturating",
            SubSaturating(Signed) => "ssub_saturating",
            SubSaturating(Unsigned) => "usub_saturating",
            Average => "average",
            MulRounding => "mul_rounding",
            MulHalves(Signed) => "smul_halves",
            MulHalves(Unsigned) => "umul_halves",
            AddPairs(Signed) => "sadd_pairs",
            AddPairs(Unsigned) => "uadd_pairs",
            DotPairs => "dot_pairs",
            SumBytes => "sum_bytes",
            Narrow(Signed) => "snarrow",
            Narrow(Unsigned) => "unarrow",
            Pack => "pack",
            Splat => "splat",
            Extract(_) => "extract",
            Insert(_) => "insert",
            Words => "words",
            Shuffle => "shuffle",
            LowHalf => "low_half",
            HighHalf => "high_half",
            Join => "join",
            SignBits => "sign_bits",
        }
    }

    /// Whether it has two operands, which may change places.
    pub const fn is_commutative(self) -> bool {
        use VectorOp::*;
        match self {
            Binary(op) => op.is_commutative(),
            Compare(cond) => matches!(cond, Cond::Eq | Cond::Ne),
            FloatCompare(cond) => matches!(cond, FloatCond::Eq | FloatCond::Ne),
            _ => matches!(self, Min(_) | Max(_) | AddSaturating(_) | Average | MulRounding | MulHalves(_) | DotPairs),
        }
    }
}

fn converts(op: UnaryOp, from: Shape, to: Shape) -> bool {
    use UnaryOp::{FloatConvert, FloatToSigned, FloatToUnsigned, Sext, SignedToFloat, UnsignedToFloat, Zext};
    let is_pair = |int: Type, float: Type| int == Type::I32 || (int, float) == (Type::I64, Type::F64);
    let is_offered = match op {
        Zext | Sext | FloatConvert => true,
        SignedToFloat | UnsignedToFloat => is_pair(from.lane(), to.lane()),
        FloatToSigned | FloatToUnsigned => is_pair(to.lane(), from.lane()),
        _ => false,
    };
    let sizes_fit = match from.lane().bits().cmp(&to.lane().bits()) {
        std::cmp::Ordering::Less => from.ty() == Type::V128,
        std::cmp::Ordering::Equal => from.ty() == to.ty(),
        std::cmp::Ordering::Greater => to.ty() == Type::V128,
    };
    is_offered && sizes_fit && op.accepts(from.lane(), to.lane())
}
