//! The result of each arithmetic operation. Values are held as [`Type::wrap`] of their bits.

mod vector;

pub use vector::{Words, from_lanes, lane, vector};

use crate::{AtomicOp, BinaryOp, Cond, DivideOp, FloatCond, Graph, NodeId, Op, TernaryOp, Type, UnaryOp};

/// The float that `bits` stands for. A single widens exactly.
#[inline]
pub fn to_float(ty: Type, bits: i64) -> f64 {
    if ty == Type::F32 { f64::from(f32::from_bits(bits as u32)) } else { f64::from_bits(bits as u64) }
}

/// The bits of the float of type `ty` nearest to `value`.
#[inline]
pub fn from_float(ty: Type, value: f64) -> i64 {
    if ty == Type::F32 { single_bits(value as f32) } else { value.to_bits() as i64 }
}

fn single_bits(value: f32) -> i64 {
    i64::from(value.to_bits() as i32)
}

/// Applies `op` to a value of type `from`, giving one of type `to`.
pub fn unary(op: UnaryOp, from: Type, to: Type, a: i64) -> i64 {
    let unsigned = from.unsigned(a);
    let float = to_float(from, a);
    to.wrap(match op {
        UnaryOp::Clz => i64::from(unsigned.leading_zeros() - (64 - from.bits())),
        UnaryOp::Ctz => i64::from(unsigned.trailing_zeros().min(from.bits())),
        UnaryOp::Popcount => i64::from(unsigned.count_ones()),
        UnaryOp::ByteSwap => a.swap_bytes() >> (64 - from.bits()),
        UnaryOp::FNeg => a ^ from.min_signed(),
        UnaryOp::FAbs => a & from.max_signed(),
        UnaryOp::Sqrt => from_float(to, float.sqrt()),
        UnaryOp::Floor => from_float(to, float.floor()),
        UnaryOp::Ceil => from_float(to, float.ceil()),
        UnaryOp::FTrunc => from_float(to, float.trunc()),
        UnaryOp::Nearest => from_float(to, float.round_ties_even()),
        UnaryOp::Zext => unsigned as i64,
        UnaryOp::Sext | UnaryOp::Trunc | UnaryOp::Bitcast | UnaryOp::PtrToInt | UnaryOp::IntToPtr => a,
        // Going through a double would round twice.
        UnaryOp::SignedToFloat if to == Type::F32 => single_bits(a as f32),
        UnaryOp::UnsignedToFloat if to == Type::F32 => single_bits(unsigned as f32),
        UnaryOp::SignedToFloat => from_float(to, a as f64),
        UnaryOp::UnsignedToFloat => from_float(to, unsigned as f64),
        UnaryOp::FloatToSigned => (float as i64).clamp(to.min_signed(), to.max_signed()),
        UnaryOp::FloatToUnsigned => (float as u64).min(to.unsigned(-1)) as i64,
        UnaryOp::FloatConvert => from_float(to, float),
    })
}

/// Applies `op`, giving a value of type `ty`.
#[inline]
pub fn binary(op: BinaryOp, ty: Type, a: i64, b: i64) -> i64 {
    let bits = ty.bits();
    let count = b as u32 & (bits - 1);
    let rotate_left = |by: u32| (ty.unsigned(a) << by | ty.unsigned(a) >> ((bits - by) % bits)) as i64;
    // A double has over twice a single's precision, so rounding its result again gives the single's.
    let float = |apply: fn(f64, f64) -> f64| from_float(ty, apply(to_float(ty, a), to_float(ty, b)));
    let exceeds = |exact: i128| i64::from(exact != i128::from(ty.wrap(exact as i64)));
    ty.wrap(match op {
        BinaryOp::Add | BinaryOp::PtrAdd => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::MulHighSigned => ((i128::from(a) * i128::from(b)) >> bits) as i64,
        BinaryOp::MulHighUnsigned => ((u128::from(ty.unsigned(a)) * u128::from(ty.unsigned(b))) >> bits) as i64,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => (ty.unsigned(a) >> count) as i64,
        BinaryOp::Sar => a >> count,
        BinaryOp::Rotl => rotate_left(count),
        BinaryOp::Rotr => rotate_left((bits - count) % bits),
        BinaryOp::FAdd => float(|a, b| a + b),
        BinaryOp::FSub => float(|a, b| a - b),
        BinaryOp::FMul => float(|a, b| a * b),
        BinaryOp::FDiv => float(|a, b| a / b),
        BinaryOp::FMin => float(|a, b| extreme(a, b, std::cmp::min_by(a, b, f64::total_cmp))),
        BinaryOp::FMax => float(|a, b| extreme(a, b, std::cmp::max_by(a, b, f64::total_cmp))),
        BinaryOp::CopySign => a & ty.max_signed() | b & ty.min_signed(),
        BinaryOp::SAddOverflows => exceeds(i128::from(a) + i128::from(b)),
        BinaryOp::SSubOverflows => exceeds(i128::from(a) - i128::from(b)),
        BinaryOp::SMulOverflows => exceeds(i128::from(a) * i128::from(b)),
        BinaryOp::UAddOverflows => ternary(TernaryOp::Carry, ty, a, b, 0),
        BinaryOp::USubOverflows => (ty.unsigned(a) < ty.unsigned(b)).into(),
        BinaryOp::UMulOverflows => (binary(BinaryOp::MulHighUnsigned, ty, a, b) != 0).into(),
    })
}

/// Applies `op` to values of type `ty`.
pub fn ternary(op: TernaryOp, ty: Type, a: i64, b: i64, c: i64) -> i64 {
    let sum = u128::from(ty.unsigned(a)) + u128::from(ty.unsigned(b)) + (c & 1) as u128;
    let [x, y, z] = [a, b, c].map(|bits| to_float(ty, bits));
    match op {
        // Going through a double would round twice.
        TernaryOp::FusedMultiplyAdd if ty == Type::F32 => single_bits((x as f32).mul_add(y as f32, z as f32)),
        TernaryOp::FusedMultiplyAdd => from_float(ty, x.mul_add(y, z)),
        TernaryOp::AddCarrying => ty.wrap(sum as i64),
        TernaryOp::Carry => (sum >> ty.bits()) as i64,
    }
}

/// What `op` writes, if anything, where it finds `old`. An operand that it does not take may be anything.
pub fn atomic(op: AtomicOp, ty: Type, old: i64, [first, second]: [i64; 2]) -> Option<i64> {
    match op {
        AtomicOp::Load => None,
        AtomicOp::Store | AtomicOp::Exchange => Some(first),
        AtomicOp::CompareExchange => (old == first).then_some(second),
        AtomicOp::Add => Some(binary(BinaryOp::Add, ty, old, first)),
        AtomicOp::Sub => Some(binary(BinaryOp::Sub, ty, old, first)),
        AtomicOp::And => Some(old & first),
        AtomicOp::Or => Some(old | first),
        AtomicOp::Xor => Some(old ^ first),
    }
}

/// The one of two floats that is `chosen`, unless either is NaN.
fn extreme(a: f64, b: f64, chosen: f64) -> f64 {
    if a.is_nan() || b.is_nan() { a + b } else { chosen }
}

/// Divides two integers of type `ty`.
pub fn divide(op: DivideOp, ty: Type, a: i64, b: i64) -> i64 {
    if b == 0 {
        return if op.is_remainder() { a } else { 0 };
    }
    ty.wrap(match op {
        DivideOp::SignedDiv => a.wrapping_div(b),
        DivideOp::SignedRem => a.wrapping_rem(b),
        DivideOp::UnsignedDiv => (ty.unsigned(a) / ty.unsigned(b)) as i64,
        DivideOp::UnsignedRem => (ty.unsigned(a) % ty.unsigned(b)) as i64,
    })
}

/// Compares two integers or addresses. Sign extension keeps the unsigned order, so the width does not matter.
#[inline]
pub fn compare(cond: Cond, a: i64, b: i64) -> bool {
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::Slt => a < b,
        Cond::Sle => a <= b,
        Cond::Ult => (a as u64) < b as u64,
        Cond::Ule => a as u64 <= b as u64,
    }
}

/// Compares two floats of type `ty`.
pub fn float_compare(cond: FloatCond, ty: Type, a: i64, b: i64) -> bool {
    let (a, b) = (to_float(ty, a), to_float(ty, b));
    match cond {
        FloatCond::Eq => a == b,
        FloatCond::Ne => a != b,
        FloatCond::Lt => a < b,
        FloatCond::Le => a <= b,
    }
}

/// The value of a node with these parts, if it is arithmetic and `value` knows each operand that it needs.
#[inline]
pub fn node(graph: &Graph, op: Op, ty: Type, inputs: &[NodeId], value: impl Fn(NodeId) -> Option<i64>) -> Option<i64> {
    Some(match (op, inputs) {
        (Op::Unary(op), &[a]) => unary(op, graph.ty(a), ty, value(a)?),
        (Op::Binary(op), &[a, b]) => binary(op, ty, value(a)?, value(b)?),
        (Op::Ternary(op), &[a, b, c]) => ternary(op, ty, value(a)?, value(b)?, value(c)?),
        (Op::Divide(op), &[_, a, b]) => divide(op, ty, value(a)?, value(b)?),
        (Op::Compare(cond), &[a, b]) => compare(cond, value(a)?, value(b)?).into(),
        (Op::FloatCompare(cond), &[a, b]) => float_compare(cond, graph.ty(a), value(a)?, value(b)?).into(),
        (Op::Select, &[condition, a, b]) => value(if value(condition)? != 0 { a } else { b })?,
        _ => return None,
    })
}
