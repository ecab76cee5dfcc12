//! Arithmetic, comparisons and conversions.

use shoal_ir_graph::{BinaryOp, Cond, DivideOp, FloatCond, Hint, Type, UnaryOp, Value};
use wasmparser::Operator;

use super::body::Body;
use super::code::Code;
use crate::Trap;

impl Body<'_> {
    pub(super) fn translate_numeric(&mut self, operator: &Operator<'_>) {
        use Operator::*;
        use Type::{F32, F64, I8, I16, I32, I64};
        match operator {
            I32Eqz | I64Eqz | RefIsNull => self.test_zero(),
            I32Eq | I64Eq => self.compare(Cond::Eq),
            I32Ne | I64Ne => self.compare(Cond::Ne),
            I32LtS | I64LtS => self.compare(Cond::Slt),
            I32LtU | I64LtU => self.compare(Cond::Ult),
            I32LeS | I64LeS => self.compare(Cond::Sle),
            I32LeU | I64LeU => self.compare(Cond::Ule),
            I32GtS | I64GtS => self.swapped().compare(Cond::Slt),
            I32GtU | I64GtU => self.swapped().compare(Cond::Ult),
            I32GeS | I64GeS => self.swapped().compare(Cond::Sle),
            I32GeU | I64GeU => self.swapped().compare(Cond::Ule),
            F32Eq | F64Eq => self.compare_floats(FloatCond::Eq),
            F32Ne | F64Ne => self.compare_floats(FloatCond::Ne),
            F32Lt | F64Lt => self.compare_floats(FloatCond::Lt),
            F32Le | F64Le => self.compare_floats(FloatCond::Le),
            F32Gt | F64Gt => self.swapped().compare_floats(FloatCond::Lt),
            F32Ge | F64Ge => self.swapped().compare_floats(FloatCond::Le),

            I32Clz | I64Clz => self.unary(UnaryOp::Clz),
            I32Ctz | I64Ctz => self.unary(UnaryOp::Ctz),
            I32Popcnt | I64Popcnt => self.unary(UnaryOp::Popcount),
            I32Add | I64Add => self.binary(BinaryOp::Add),
            I32Sub | I64Sub => self.binary(BinaryOp::Sub),
            I32Mul | I64Mul => self.binary(BinaryOp::Mul),
            I32And | I64And => self.binary(BinaryOp::And),
            I32Or | I64Or => self.binary(BinaryOp::Or),
            I32Xor | I64Xor => self.binary(BinaryOp::Xor),
            I32Shl | I64Shl => self.binary(BinaryOp::Shl),
            I32ShrS | I64ShrS => self.binary(BinaryOp::Sar),
            I32ShrU | I64ShrU => self.binary(BinaryOp::Shr),
            I32Rotl | I64Rotl => self.binary(BinaryOp::Rotl),
            I32Rotr | I64Rotr => self.binary(BinaryOp::Rotr),
            I32DivS | I64DivS => self.divide(DivideOp::SignedDiv),
            I32DivU | I64DivU => self.divide(DivideOp::UnsignedDiv),
            I32RemS | I64RemS => self.divide(DivideOp::SignedRem),
            I32RemU | I64RemU => self.divide(DivideOp::UnsignedRem),

            F32Abs | F64Abs => self.unary(UnaryOp::FAbs),
            F32Neg | F64Neg => self.unary(UnaryOp::FNeg),
            F32Ceil | F64Ceil => self.unary(UnaryOp::Ceil),
            F32Floor | F64Floor => self.unary(UnaryOp::Floor),
            F32Trunc | F64Trunc => self.unary(UnaryOp::FTrunc),
            F32Nearest | F64Nearest => self.unary(UnaryOp::Nearest),
            F32Sqrt | F64Sqrt => self.unary(UnaryOp::Sqrt),
            F32Add | F64Add => self.binary(BinaryOp::FAdd),
            F32Sub | F64Sub => self.binary(BinaryOp::FSub),
            F32Mul | F64Mul => self.binary(BinaryOp::FMul),
            F32Div | F64Div => self.binary(BinaryOp::FDiv),
            F32Min | F64Min => self.binary(BinaryOp::FMin),
            F32Max | F64Max => self.binary(BinaryOp::FMax),
            F32Copysign | F64Copysign => self.binary(BinaryOp::CopySign),

            I32WrapI64 => self.convert(UnaryOp::Trunc, I32),
            I64ExtendI32S => self.convert(UnaryOp::Sext, I64),
            I64ExtendI32U => self.convert(UnaryOp::Zext, I64),
            I32Extend8S | I64Extend8S => self.extend_sign(I8),
            I32Extend16S | I64Extend16S => self.extend_sign(I16),
            I64Extend32S => self.extend_sign(I32),
            I32TruncF32S | I32TruncF64S => self.truncate(UnaryOp::FloatToSigned, I32),
            I32TruncF32U | I32TruncF64U => self.truncate(UnaryOp::FloatToUnsigned, I32),
            I64TruncF32S | I64TruncF64S => self.truncate(UnaryOp::FloatToSigned, I64),
            I64TruncF32U | I64TruncF64U => self.truncate(UnaryOp::FloatToUnsigned, I64),
            I32TruncSatF32S | I32TruncSatF64S => self.convert(UnaryOp::FloatToSigned, I32),
            I32TruncSatF32U | I32TruncSatF64U => self.convert(UnaryOp::FloatToUnsigned, I32),
            I64TruncSatF32S | I64TruncSatF64S => self.convert(UnaryOp::FloatToSigned, I64),
            I64TruncSatF32U | I64TruncSatF64U => self.convert(UnaryOp::FloatToUnsigned, I64),
            F32ConvertI32S | F32ConvertI64S => self.convert(UnaryOp::SignedToFloat, F32),
            F32ConvertI32U | F32ConvertI64U => self.convert(UnaryOp::UnsignedToFloat, F32),
            F64ConvertI32S | F64ConvertI64S => self.convert(UnaryOp::SignedToFloat, F64),
            F64ConvertI32U | F64ConvertI64U => self.convert(UnaryOp::UnsignedToFloat, F64),
            F32DemoteF64 => self.convert(UnaryOp::FloatConvert, F32),
            F64PromoteF32 => self.convert(UnaryOp::FloatConvert, F64),
            I32ReinterpretF32 => self.convert(UnaryOp::Bitcast, I32),
            I64ReinterpretF64 => self.convert(UnaryOp::Bitcast, I64),
            F32ReinterpretI32 => self.convert(UnaryOp::Bitcast, F32),
            F64ReinterpretI64 => self.convert(UnaryOp::Bitcast, F64),
            _ => self.translate_simd(operator),
        }
    }

    pub(super) fn swapped(&mut self) -> &mut Self {
        let height = self.stack.len();
        self.stack.swap(height - 2, height - 1);
        self
    }

    fn test_zero(&mut self) {
        let (value, b) = (self.pop_condition(), &mut self.code.b);
        let zero = b.zero(b.type_of(value));
        self.stack.push(b.compare(Cond::Eq, value, zero));
    }

    fn compare(&mut self, cond: Cond) {
        self.compute(|code, [left, right]| code.b.compare(cond, left, right));
    }

    fn compare_floats(&mut self, cond: FloatCond) {
        self.compute(|code, [left, right]| code.b.float_compare(cond, left, right));
    }

    fn unary(&mut self, op: UnaryOp) {
        self.compute(|code, [value]| code.b.unary(op, value));
    }

    fn binary(&mut self, op: BinaryOp) {
        self.compute(|code, [left, right]| code.b.binary(op, left, right));
    }

    fn convert(&mut self, op: UnaryOp, ty: Type) {
        self.compute(|code, [value]| code.b.convert(op, ty, value));
    }

    fn extend_sign(&mut self, narrow: Type) {
        self.compute(|code, [value]| {
            let low = code.b.convert(UnaryOp::Trunc, narrow, value);
            code.b.convert(UnaryOp::Sext, code.b.type_of(value), low)
        });
    }

    fn divide(&mut self, op: DivideOp) {
        self.compute(|code, [dividend, divisor]| {
            code.check(divisor, Trap::DivideByZero);
            if op == DivideOp::SignedDiv {
                code.check_quotient(dividend, divisor);
            }
            code.b.divide(op, dividend, divisor)
        });
    }

    fn truncate(&mut self, op: UnaryOp, ty: Type) {
        self.compute(|code, [value]| {
            code.check_whole_part(value, ty, op == UnaryOp::FloatToSigned);
            code.b.convert(op, ty, value)
        });
    }
}

impl Code<'_> {
    /// Traps on the least integer over -1.
    fn check_quotient(&mut self, dividend: Value, divisor: Value) {
        let ty = self.b.type_of(dividend);
        let (minus_one, least) = (self.b.int(ty, -1), self.b.int(ty, ty.min_signed()));
        let (negates, after) = (self.b.block(), self.b.block());
        let is_minus_one = self.b.compare(Cond::Eq, divisor, minus_one);
        self.b.branch_expecting(Hint::Unlikely, is_minus_one, negates, after);
        self.b.switch_to(negates);
        let fits = self.b.compare(Cond::Ne, dividend, least);
        self.check(fits, Trap::IntegerOverflow);
        self.b.jump(after);
        self.b.switch_to(after);
    }

    /// Traps unless the whole part of a float fits the integer type `ty`.
    fn check_whole_part(&mut self, value: Value, ty: Type, is_signed: bool) {
        let float = self.b.type_of(value);
        let end = (1u128 << (ty.bits() - u32::from(is_signed))) as f64;
        let least = if is_signed { -end } else { 0.0 };
        let (least, below, end) =
            (self.b.float(float, least), self.b.float(float, least - 1.0), self.b.float(float, end));
        // Where the float cannot tell the least integer from the one below it, no fraction lies between them either.
        let cond = if below == least { FloatCond::Le } else { FloatCond::Lt };
        let is_in_range = [self.b.float_compare(cond, below, value), self.b.float_compare(FloatCond::Lt, value, end)];
        self.check_all(&is_in_range, |code| {
            let is_number = code.b.float_compare(FloatCond::Eq, value, value);
            code.check(is_number, Trap::InvalidConversion);
            code.trap(Trap::IntegerOverflow);
        });
    }
}
