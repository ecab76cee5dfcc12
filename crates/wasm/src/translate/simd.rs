//! Fixed-width SIMD. A `v128` has no lanes in the IR either, so each operator names its own.

use shoal_ir_graph::Reading::{Signed, Unsigned};
use shoal_ir_graph::Shape::{F32X4, F64X2, I8X16, I16X8, I32X4, I64X2};
use shoal_ir_graph::{BinaryOp, Cond, FloatCond, Reading, Shape, Type, UnaryOp, Value, VectorOp};
use wasmparser::{MemArg, Operator};

use super::body::Body;
use super::code::Code;

/// The operator's counterpart, if it has one. The flag says that the operands change places.
fn counterpart(operator: &Operator<'_>) -> Option<(VectorOp, Shape, bool)> {
    use BinaryOp::*;
    use Operator::*;
    use UnaryOp::{Ceil, FAbs, FNeg, FTrunc, Floor, Nearest, Popcount, Sqrt};
    use UnaryOp::{FloatConvert, FloatToSigned, FloatToUnsigned, SignedToFloat, UnsignedToFloat};
    use VectorOp::*;

    /// Each row has an operation, and its operator for each shape that has one.
    macro_rules! table {
        ($($op:expr $(, $swapped:ident)? => $($name:ident $shape:ident),+;)*) => {
            match operator {
                $($($name)|+ => {
                    let shape = match operator { $($name => $shape,)+ _ => return None };
                    Some(($op, shape, !stringify!($($swapped)?).is_empty()))
                })*
                _ => None,
            }
        };
    }
    table! {
        Binary(And) => V128And I64X2;
        Binary(Or) => V128Or I64X2;
        Binary(Xor) => V128Xor I64X2;
        Binary(Add) => I8x16Add I8X16, I16x8Add I16X8, I32x4Add I32X4, I64x2Add I64X2;
        Binary(Sub) => I8x16Sub I8X16, I16x8Sub I16X8, I32x4Sub I32X4, I64x2Sub I64X2;
        Binary(Mul) => I16x8Mul I16X8, I32x4Mul I32X4, I64x2Mul I64X2;
        Shift(Shl) => I8x16Shl I8X16, I16x8Shl I16X8, I32x4Shl I32X4, I64x2Shl I64X2;
        Shift(Shr) => I8x16ShrU I8X16, I16x8ShrU I16X8, I32x4ShrU I32X4, I64x2ShrU I64X2;
        Shift(Sar) => I8x16ShrS I8X16, I16x8ShrS I16X8, I32x4ShrS I32X4, I64x2ShrS I64X2;
        Abs => I8x16Abs I8X16, I16x8Abs I16X8, I32x4Abs I32X4, I64x2Abs I64X2;
        Unary(Popcount) => I8x16Popcnt I8X16;
        Min(Signed) => I8x16MinS I8X16, I16x8MinS I16X8, I32x4MinS I32X4;
        Min(Unsigned) => I8x16MinU I8X16, I16x8MinU I16X8, I32x4MinU I32X4;
        Max(Signed) => I8x16MaxS I8X16, I16x8MaxS I16X8, I32x4MaxS I32X4;
        Max(Unsigned) => I8x16MaxU I8X16, I16x8MaxU I16X8, I32x4MaxU I32X4;
        AddSaturating(Signed) => I8x16AddSatS I8X16, I16x8AddSatS I16X8;
        AddSaturating(Unsigned) => I8x16AddSatU I8X16, I16x8AddSatU I16X8;
        SubSaturating(Signed) => I8x16SubSatS I8X16, I16x8SubSatS I16X8;
        SubSaturating(Unsigned) => I8x16SubSatU I8X16, I16x8SubSatU I16X8;
        Average => I8x16AvgrU I8X16, I16x8AvgrU I16X8;
        MulRounding => I16x8Q15MulrSatS I16X8;
        DotPairs => I32x4DotI16x8S I32X4;
        AddPairs(Signed) => I16x8ExtAddPairwiseI8x16S I16X8, I32x4ExtAddPairwiseI16x8S I32X4;
        AddPairs(Unsigned) => I16x8ExtAddPairwiseI8x16U I16X8, I32x4ExtAddPairwiseI16x8U I32X4;
        Narrow(Signed) => I8x16NarrowI16x8S I8X16, I16x8NarrowI32x4S I16X8;
        Narrow(Unsigned) => I8x16NarrowI16x8U I8X16, I16x8NarrowI32x4U I16X8;
        SignBits => I8x16Bitmask I8X16, I16x8Bitmask I16X8, I32x4Bitmask I32X4, I64x2Bitmask I64X2;
        Splat => I8x16Splat I8X16, I16x8Splat I16X8, I32x4Splat I32X4, I64x2Splat I64X2;
        Splat => F32x4Splat F32X4, F64x2Splat F64X2;

        Compare(Cond::Eq) => I8x16Eq I8X16, I16x8Eq I16X8, I32x4Eq I32X4, I64x2Eq I64X2;
        Compare(Cond::Ne) => I8x16Ne I8X16, I16x8Ne I16X8, I32x4Ne I32X4, I64x2Ne I64X2;
        Compare(Cond::Slt) => I8x16LtS I8X16, I16x8LtS I16X8, I32x4LtS I32X4, I64x2LtS I64X2;
        Compare(Cond::Sle) => I8x16LeS I8X16, I16x8LeS I16X8, I32x4LeS I32X4, I64x2LeS I64X2;
        Compare(Cond::Ult) => I8x16LtU I8X16, I16x8LtU I16X8, I32x4LtU I32X4;
        Compare(Cond::Ule) => I8x16LeU I8X16, I16x8LeU I16X8, I32x4LeU I32X4;
        Compare(Cond::Slt), swapped => I8x16GtS I8X16, I16x8GtS I16X8, I32x4GtS I32X4, I64x2GtS I64X2;
        Compare(Cond::Sle), swapped => I8x16GeS I8X16, I16x8GeS I16X8, I32x4GeS I32X4, I64x2GeS I64X2;
        Compare(Cond::Ult), swapped => I8x16GtU I8X16, I16x8GtU I16X8, I32x4GtU I32X4;
        Compare(Cond::Ule), swapped => I8x16GeU I8X16, I16x8GeU I16X8, I32x4GeU I32X4;
        FloatCompare(FloatCond::Eq) => F32x4Eq F32X4, F64x2Eq F64X2;
        FloatCompare(FloatCond::Ne) => F32x4Ne F32X4, F64x2Ne F64X2;
        FloatCompare(FloatCond::Lt) => F32x4Lt F32X4, F64x2Lt F64X2;
        FloatCompare(FloatCond::Le) => F32x4Le F32X4, F64x2Le F64X2;
        FloatCompare(FloatCond::Lt), swapped => F32x4Gt F32X4, F64x2Gt F64X2;
        FloatCompare(FloatCond::Le), swapped => F32x4Ge F32X4, F64x2Ge F64X2;

        Binary(FAdd) => F32x4Add F32X4, F64x2Add F64X2;
        Binary(FSub) => F32x4Sub F32X4, F64x2Sub F64X2;
        Binary(FMul) => F32x4Mul F32X4, F64x2Mul F64X2;
        Binary(FDiv) => F32x4Div F32X4, F64x2Div F64X2;
        Binary(FMin) => F32x4Min F32X4, F64x2Min F64X2;
        Binary(FMax) => F32x4Max F32X4, F64x2Max F64X2;
        Unary(FAbs) => F32x4Abs F32X4, F64x2Abs F64X2;
        Unary(FNeg) => F32x4Neg F32X4, F64x2Neg F64X2;
        Unary(Sqrt) => F32x4Sqrt F32X4, F64x2Sqrt F64X2;
        Unary(Ceil) => F32x4Ceil F32X4, F64x2Ceil F64X2;
        Unary(Floor) => F32x4Floor F32X4, F64x2Floor F64X2;
        Unary(FTrunc) => F32x4Trunc F32X4, F64x2Trunc F64X2;
        Unary(Nearest) => F32x4Nearest F32X4, F64x2Nearest F64X2;

        Convert(SignedToFloat, I32X4) => F32x4ConvertI32x4S F32X4, F64x2ConvertLowI32x4S F64X2;
        Convert(UnsignedToFloat, I32X4) => F32x4ConvertI32x4U F32X4, F64x2ConvertLowI32x4U F64X2;
        Convert(FloatToSigned, F32X4) => I32x4TruncSatF32x4S I32X4;
        Convert(FloatToUnsigned, F32X4) => I32x4TruncSatF32x4U I32X4;
        Convert(FloatToSigned, F64X2) => I32x4TruncSatF64x2SZero I32X4;
        Convert(FloatToUnsigned, F64X2) => I32x4TruncSatF64x2UZero I32X4;
        Convert(FloatConvert, F64X2) => F32x4DemoteF64x2Zero F32X4;
        Convert(FloatConvert, F32X4) => F64x2PromoteLowF32x4 F64X2;
    }
}

/// Which lanes of a vector are extended to the shape of the result, and how.
#[derive(Clone, Copy)]
struct Extension {
    to: Shape,
    reading: Reading,
    is_high: bool,
}

/// The extension that `operator` makes, and whether it multiplies two.
fn extension(operator: &Operator<'_>) -> Option<(Extension, bool)> {
    use Operator::*;
    let rows = [
        (I16X8, false, [I16x8ExtendLowI8x16S, I16x8ExtendLowI8x16U, I16x8ExtendHighI8x16S, I16x8ExtendHighI8x16U]),
        (I32X4, false, [I32x4ExtendLowI16x8S, I32x4ExtendLowI16x8U, I32x4ExtendHighI16x8S, I32x4ExtendHighI16x8U]),
        (I64X2, false, [I64x2ExtendLowI32x4S, I64x2ExtendLowI32x4U, I64x2ExtendHighI32x4S, I64x2ExtendHighI32x4U]),
        (I16X8, true, [I16x8ExtMulLowI8x16S, I16x8ExtMulLowI8x16U, I16x8ExtMulHighI8x16S, I16x8ExtMulHighI8x16U]),
        (I32X4, true, [I32x4ExtMulLowI16x8S, I32x4ExtMulLowI16x8U, I32x4ExtMulHighI16x8S, I32x4ExtMulHighI16x8U]),
        (I64X2, true, [I64x2ExtMulLowI32x4S, I64x2ExtMulLowI32x4U, I64x2ExtMulHighI32x4S, I64x2ExtMulHighI32x4U]),
    ];
    rows.into_iter().find_map(|(to, multiplies, row)| {
        let column = row.iter().position(|known| known == operator)?;
        Some((Extension { to, reading: [Signed, Unsigned][column % 2], is_high: column >= 2 }, multiplies))
    })
}

impl Body<'_> {
    pub(super) fn translate_simd(&mut self, operator: &Operator<'_>) {
        use Operator::*;
        match *operator {
            V128Const { value } => self.stack.push(self.code.b.vector_constant(value.bytes())),
            V128Load { memarg } => self.load(memarg, Type::V128),
            V128Store { memarg } => self.store(memarg, Type::V128),
            V128Load8x8S { memarg } => self.load_extended(memarg, I16X8, Signed),
            V128Load8x8U { memarg } => self.load_extended(memarg, I16X8, Unsigned),
            V128Load16x4S { memarg } => self.load_extended(memarg, I32X4, Signed),
            V128Load16x4U { memarg } => self.load_extended(memarg, I32X4, Unsigned),
            V128Load32x2S { memarg } => self.load_extended(memarg, I64X2, Signed),
            V128Load32x2U { memarg } => self.load_extended(memarg, I64X2, Unsigned),
            V128Load8Splat { memarg } => self.load_splat(memarg, I8X16),
            V128Load16Splat { memarg } => self.load_splat(memarg, I16X8),
            V128Load32Splat { memarg } => self.load_splat(memarg, I32X4),
            V128Load64Splat { memarg } => self.load_splat(memarg, I64X2),
            V128Load32Zero { memarg } => self.load_alone(memarg, I32X4),
            V128Load64Zero { memarg } => self.load_alone(memarg, I64X2),
            V128Load8Lane { memarg, lane } => self.load_lane(memarg, I8X16, lane),
            V128Load16Lane { memarg, lane } => self.load_lane(memarg, I16X8, lane),
            V128Load32Lane { memarg, lane } => self.load_lane(memarg, I32X4, lane),
            V128Load64Lane { memarg, lane } => self.load_lane(memarg, I64X2, lane),
            V128Store8Lane { memarg, lane } => self.store_lane(memarg, I8X16, lane),
            V128Store16Lane { memarg, lane } => self.store_lane(memarg, I16X8, lane),
            V128Store32Lane { memarg, lane } => self.store_lane(memarg, I32X4, lane),
            V128Store64Lane { memarg, lane } => self.store_lane(memarg, I64X2, lane),

            I8x16ExtractLaneS { lane } => self.extract_narrow(I8X16, lane, Signed),
            I8x16ExtractLaneU { lane } => self.extract_narrow(I8X16, lane, Unsigned),
            I16x8ExtractLaneS { lane } => self.extract_narrow(I16X8, lane, Signed),
            I16x8ExtractLaneU { lane } => self.extract_narrow(I16X8, lane, Unsigned),
            I32x4ExtractLane { lane } => self.vector(VectorOp::Extract(lane), I32X4),
            I64x2ExtractLane { lane } => self.vector(VectorOp::Extract(lane), I64X2),
            F32x4ExtractLane { lane } => self.vector(VectorOp::Extract(lane), F32X4),
            F64x2ExtractLane { lane } => self.vector(VectorOp::Extract(lane), F64X2),
            I8x16ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), I8X16),
            I16x8ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), I16X8),
            I32x4ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), I32X4),
            I64x2ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), I64X2),
            F32x4ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), F32X4),
            F64x2ReplaceLane { lane } => self.vector(VectorOp::Insert(lane), F64X2),
            I8x16Shuffle { lanes } => self.compute(|code, [a, b]| code.shuffle(a, b, lanes)),
            I8x16Swizzle => self.compute(|code, [a, indexes]| {
                let zero = code.b.zero(Type::V128);
                code.b.vector(VectorOp::Shuffle, I8X16, &[a, zero, indexes])
            }),

            V128Not => self.compute(|code, [a]| code.not(a)),
            V128AndNot => self.compute(|code, [a, b]| {
                let kept = code.not(b);
                code.b.vector(VectorOp::Binary(BinaryOp::And), I64X2, &[a, kept])
            }),
            V128Bitselect => {
                self.compute(|code, [a, b, selector]| code.b.vector(VectorOp::Blend, I64X2, &[selector, a, b]))
            }
            V128AnyTrue => self.test_zero_lanes(I8X16, Cond::Ne, 0xffff),
            I8x16AllTrue => self.test_zero_lanes(I8X16, Cond::Eq, 0),
            I16x8AllTrue => self.test_zero_lanes(I16X8, Cond::Eq, 0),
            I32x4AllTrue => self.test_zero_lanes(I32X4, Cond::Eq, 0),
            I64x2AllTrue => self.test_zero_lanes(I64X2, Cond::Eq, 0),
            I8x16Neg => self.negate_lanes(I8X16),
            I16x8Neg => self.negate_lanes(I16X8),
            I32x4Neg => self.negate_lanes(I32X4),
            I64x2Neg => self.negate_lanes(I64X2),
            F32x4PMin => self.compute(|code, [a, b]| code.second_if_less(F32X4, [b, a], a, b)),
            F64x2PMin => self.compute(|code, [a, b]| code.second_if_less(F64X2, [b, a], a, b)),
            F32x4PMax => self.compute(|code, [a, b]| code.second_if_less(F32X4, [a, b], a, b)),
            F64x2PMax => self.compute(|code, [a, b]| code.second_if_less(F64X2, [a, b], a, b)),

            _ if let Some((op, shape, is_swapped)) = counterpart(operator) => {
                if is_swapped { self.swapped() } else { self }.vector(op, shape)
            }
            _ => match extension(operator).expect("validation refuses the operators of other proposals") {
                (extension, false) => self.compute(|code, [a]| code.extend_lanes(a, extension)),
                (extension, true) => self.compute(|code, operands| code.multiply_extended(operands, extension)),
            },
        }
    }

    /// Does `op` to as many operands as it takes. One for a narrow lane is an `i32`.
    fn vector(&mut self, op: VectorOp, shape: Shape) {
        let (types, _) = op.signature(shape).expect("an operation of this shape");
        let mut operands = self.top(types.len()).to_vec();
        self.stack.truncate(self.stack.len() - operands.len());
        for (operand, ty) in operands.iter_mut().zip(types).filter(|(_, ty)| ty.is_int()) {
            *operand = self.code.b.convert(UnaryOp::Trunc, ty, *operand);
        }
        self.stack.push(self.code.b.vector(op, shape, &operands));
    }

    fn extract_narrow(&mut self, shape: Shape, lane: u8, reading: Reading) {
        self.compute(|code, [vector]| {
            let number = code.b.vector(VectorOp::Extract(lane), shape, &[vector]);
            code.b.convert(reading.extension(), Type::I32, number)
        });
    }

    fn negate_lanes(&mut self, shape: Shape) {
        self.compute(|code, [a]| {
            let zero = code.b.zero(Type::V128);
            code.b.vector(VectorOp::Binary(BinaryOp::Sub), shape, &[zero, a])
        });
    }

    /// Compares with `bytes` the set of bytes that lie in a lane of zero.
    fn test_zero_lanes(&mut self, shape: Shape, cond: Cond, bytes: i64) {
        self.compute(|Code { b, .. }, [a]| {
            let (zero, bytes) = (b.zero(Type::V128), b.int(Type::I32, bytes));
            let is_zero = b.vector(VectorOp::Compare(Cond::Eq), shape, &[a, zero]);
            let found = b.vector(VectorOp::SignBits, I8X16, &[is_zero]);
            b.compare(cond, found, bytes)
        });
    }

    fn load_lane(&mut self, memarg: MemArg, shape: Shape, lane: u8) {
        self.compute(|code, [address, vector]| {
            let number = code.load(shape.lane(), address, memarg);
            code.b.vector(VectorOp::Insert(lane), shape, &[vector, number])
        });
    }

    /// Loads the first lane, and clears the rest.
    fn load_alone(&mut self, memarg: MemArg, shape: Shape) {
        self.stack.push(self.code.b.zero(Type::V128));
        self.load_lane(memarg, shape, 0);
    }

    fn load_extended(&mut self, memarg: MemArg, to: Shape, reading: Reading) {
        self.load_alone(memarg, I64X2);
        self.compute(|code, [narrow]| code.extend_lanes(narrow, Extension { to, reading, is_high: false }));
    }

    fn load_splat(&mut self, memarg: MemArg, shape: Shape) {
        self.compute(|code, [address]| {
            let number = code.load(shape.lane(), address, memarg);
            code.b.vector(VectorOp::Splat, shape, &[number])
        });
    }

    fn store_lane(&mut self, memarg: MemArg, shape: Shape, lane: u8) {
        self.perform(|code, [address, vector]| {
            let (number, address) = (
                code.b.vector(VectorOp::Extract(lane), shape, &[vector]),
                code.access(shape.lane(), address, memarg.offset),
            );
            code.b.store(address, number);
        });
    }
}

impl Code<'_> {
    fn shuffle(&mut self, a: Value, b: Value, lanes: [u8; 16]) -> Value {
        let indexes = self.b.vector_constant(&lanes);
        self.b.vector(VectorOp::Shuffle, I8X16, &[a, b, indexes])
    }

    fn not(&mut self, a: Value) -> Value {
        let ones = self.b.vector_constant(&[0xff; 16]);
        self.b.vector(VectorOp::Binary(BinaryOp::Xor), I64X2, &[a, ones])
    }

    /// `second` in the lanes where the two `compared` are in order, and else `first`.
    fn second_if_less(&mut self, shape: Shape, compared: [Value; 2], first: Value, second: Value) -> Value {
        let is_less = self.b.vector(VectorOp::FloatCompare(FloatCond::Lt), shape, &compared);
        self.b.vector(VectorOp::Blend, I64X2, &[is_less, second, first])
    }

    fn extend_lanes(&mut self, a: Value, Extension { to, reading, is_high }: Extension) -> Value {
        let from = Shape::of(Type::int(to.lane().bits() / 2), Type::V128).expect("a shape of integers");
        let low = if is_high { self.shuffle(a, a, std::array::from_fn(|place| place as u8 | 8)) } else { a };
        self.b.vector(VectorOp::Convert(reading.extension(), from), to, &[low])
    }

    fn multiply_extended(&mut self, operands: [Value; 2], extension: Extension) -> Value {
        let op = if extension.to == I64X2 {
            VectorOp::MulHalves(extension.reading)
        } else {
            VectorOp::Binary(BinaryOp::Mul)
        };
        let operands = operands.map(|operand| self.extend_lanes(operand, extension));
        self.b.vector(op, extension.to, &operands)
    }
}
