//! The result of each operation on vectors, mostly from those on their lanes.

use super::{binary, compare, float_compare, unary};
use crate::analysis::Reading;
use crate::{BinaryOp, Shape, Type, VectorOp};

/// The bits of a value of any type, in words from the lowest. Those past its type are zero, but that a number is held as
/// usual in the first.
pub type Words = [i64; 4];

/// The number in one lane.
#[inline]
pub fn lane(words: &Words, ty: Type, index: u32) -> i64 {
    let start = index * ty.bits();
    ty.wrap(words[start as usize / 64] >> (start % 64))
}

/// The vector that has the low bits of `each(index)` in each lane.
pub fn from_lanes(shape: Shape, mut each: impl FnMut(u32) -> i64) -> Words {
    let (mut words, ty) = (Words::default(), shape.lane());
    for index in 0..shape.count() {
        let start = index * ty.bits();
        words[start as usize / 64] |= (ty.unsigned(each(index)) << (start % 64)) as i64;
    }
    words
}

/// Applies `op` to operands that suit its [signature](VectorOp::signature).
pub fn vector(op: VectorOp, shape: Shape, operands: &[Words]) -> Words {
    use VectorOp::*;
    let (ty, count) = (shape.lane(), shape.count());
    let at = |operand: usize, index: u32| lane(&operands[operand], ty, index);
    let wider = |index: u32| lane(&operands[(2 * index / count) as usize], doubled(ty), index % (count / 2));
    let number = |bits: i64| [bits, 0, 0, 0];
    match op {
        Shift(op) => from_lanes(shape, |index| binary(op, ty, at(0, index), operands[1][0])),
        Blend => from_lanes(shape, |index| at(0, index) & at(1, index) | !at(0, index) & at(2, index)),
        Narrow(reading) => from_lanes(shape, |index| saturate(wider(index).into(), ty, reading)),
        Pack => from_lanes(shape, wider),
        Convert(op, from) => from_lanes(shape, |index| match index < from.count() {
            true => unary(op, from.lane(), ty, lane(&operands[0], from.lane(), index)),
            false => 0,
        }),
        Splat => from_lanes(shape, |_| operands[0][0]),
        Extract(index) => number(at(0, index.into())),
        Insert(place) => from_lanes(shape, |index| if index == place.into() { operands[1][0] } else { at(0, index) }),
        Words => from_lanes(shape, |index| operands[index as usize][0]),
        Shuffle => from_lanes(shape, |index| match u32::from(at(2, index) as u8) {
            source if source < 2 * count => at((source / count) as usize, source % count),
            _ => 0,
        }),
        LowHalf => [operands[0][0], operands[0][1], 0, 0],
        HighHalf => [operands[0][2], operands[0][3], 0, 0],
        Join => [operands[0][0], operands[0][1], operands[1][0], operands[1][1]],
        SignBits => number(Type::I32.wrap((0..count).map(|index| i64::from(at(0, index) < 0) << index).sum())),
        Reduce(reduction) => {
            number((1..count).fold(at(0, 0), |all, index| in_lane(reduction.lanewise(), ty, all, at(0, index))))
        }
        _ => from_lanes(shape, |index| in_lane(op, ty, at(0, index), at(operands.len() - 1, index))),
    }
}

/// One lane of an operation that looks at no other. If it has one operand, `b` is ignored.
fn in_lane(op: VectorOp, ty: Type, a: i64, b: i64) -> i64 {
    use VectorOp::*;
    let whole = |bits: i64, reading: Reading| read(bits, ty.bits(), reading);
    let half = ty.bits() / 2;
    let (low, high) =
        (|bits, reading| read(bits, half, reading), |bits: i64, reading| read(bits >> half, half, reading));
    let (signed, unsigned) = (Reading::Signed, Reading::Unsigned);
    ty.wrap(match op {
        Unary(op) => unary(op, ty, ty, a),
        Binary(op) => binary(op, ty, a, b),
        Compare(cond) => -i64::from(compare(cond, a, b)),
        FloatCompare(cond) => -i64::from(float_compare(cond, ty, a, b)),
        Abs => a.wrapping_abs(),
        Min(reading) => whole(a, reading).min(whole(b, reading)) as i64,
        Max(reading) => whole(a, reading).max(whole(b, reading)) as i64,
        AddSaturating(reading) => saturate(whole(a, reading) + whole(b, reading), ty, reading),
        SubSaturating(reading) => saturate(whole(a, reading) - whole(b, reading), ty, reading),
        Average => ((whole(a, unsigned) + whole(b, unsigned) + 1) / 2) as i64,
        MulRounding => saturate(((a * b + (1 << 14)) >> 15).into(), ty, signed),
        MulHalves(reading) => (low(a, reading) * low(b, reading)) as i64,
        AddPairs(reading) => (low(a, reading) + high(a, reading)) as i64,
        DotPairs => (low(a, signed) * low(b, signed) + high(a, signed) * high(b, signed)) as i64,
        SumBytes => {
            a.to_le_bytes().into_iter().map(i64::from).fold(0, |sum, byte| binary(BinaryOp::Add, ty, sum, byte))
        }
        _ => unreachable!("{op:?} looks at several lanes"),
    })
}

/// The number that the low `width` bits stand for.
fn read(bits: i64, width: u32, reading: Reading) -> i128 {
    let top = bits << (64 - width);
    if reading == Reading::Signed { (top >> (64 - width)).into() } else { (top as u64 >> (64 - width)).into() }
}

fn saturate(number: i128, ty: Type, reading: Reading) -> i64 {
    let (least, greatest) = reading.limits(ty);
    number.clamp(least, greatest) as i64
}

fn doubled(ty: Type) -> Type {
    Type::int(2 * ty.bits())
}
