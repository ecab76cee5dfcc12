//! Float arithmetic and conversions.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use regalloc2::{RegClass, VReg};
use shoal_codegen::code::Libc;
use shoal_codegen::machine::Constant;
use shoal_ir_graph::{BinaryOp, FloatCond, NodeId, Op, Type, UnaryOp};

use super::operands::Arg;
use super::{Covered, Selector, UNKNOWN};
use crate::machine::Form;
use crate::x86::{self, Condition, Size};

/// Vector registers are named whole, so their operands' size means nothing.
const WHOLE: Size = Size::Qword;

pub(super) fn by_type(ty: Type, single: Code, double: Code) -> Code {
    if ty == Type::F32 { single } else { double }
}

impl Selector<'_> {
    pub(super) fn float_binary(&mut self, op: BinaryOp) -> Covered {
        let ([mut a, mut b], ty) = (self.graph.pair(self.node), self.graph.ty(self.node));
        let code = match op {
            BinaryOp::FAdd => by_type(ty, Addss_xmm_xmmm32, Addsd_xmm_xmmm64),
            BinaryOp::FSub => by_type(ty, Subss_xmm_xmmm32, Subsd_xmm_xmmm64),
            BinaryOp::FMul => by_type(ty, Mulss_xmm_xmmm32, Mulsd_xmm_xmmm64),
            BinaryOp::FDiv => by_type(ty, Divss_xmm_xmmm32, Divsd_xmm_xmmm64),
            BinaryOp::FMin => return self.extreme(by_type(ty, Minss_xmm_xmmm32, Minsd_xmm_xmmm64), false),
            BinaryOp::FMax => return self.extreme(by_type(ty, Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64), true),
            BinaryOp::CopySign => {
                let [size, sign] = [(); 2].map(|()| self.fresh(RegClass::Float));
                self.mask(Andps_xmm_xmmm128, size, a, ty.max_signed());
                self.mask(Andps_xmm_xmmm128, sign, b, ty.min_signed());
                self.plain(Orps_xmm_xmmm128, &[Arg::Tied(self.result(), size, WHOLE), Arg::Use(sign, WHOLE)]);
                return Ok(());
            }
            _ => return UNKNOWN,
        };
        if op.is_commutative() && self.can_fold(a, Size::of(ty)) {
            (a, b) = (b, a);
        }
        let (left, right) = (self.value(a), self.source(b, Size::of(ty)));
        match op.is_commutative() {
            true => self.commutative(Form::Commutative, code, self.result(), left, right, WHOLE),
            false => self.plain(code, &[Arg::Tied(self.result(), left, WHOLE), right]),
        }
        Ok(())
    }

    pub(super) fn fused_multiply_add(&mut self) {
        let function = if self.graph.ty(self.node) == Type::F32 { Libc::Fmaf } else { Libc::Fma };
        self.call_libc(function, self.graph.inputs(self.node));
    }

    fn extreme(&mut self, code: Code, is_greater: bool) -> Covered {
        let [a, b] = self.graph.pair(self.node).map(|operand| self.value(operand));
        let form = Form::FloatExtreme { is_single: self.graph.ty(self.node) == Type::F32, is_greater };
        self.push(form, code, &[Arg::Tied(self.result(), a, WHOLE), Arg::Use(b, WHOLE)], &[]);
        Ok(())
    }

    pub(super) fn float_unary(&mut self, op: UnaryOp, a: NodeId) -> Covered {
        let (result, ty) = (self.result(), self.graph.ty(self.node));
        match op {
            UnaryOp::FNeg => self.mask(Xorps_xmm_xmmm128, result, a, ty.min_signed()),
            UnaryOp::FAbs => self.mask(Andps_xmm_xmmm128, result, a, ty.max_signed()),
            UnaryOp::Sqrt => self.onto_itself(by_type(ty, Sqrtss_xmm_xmmm32, Sqrtsd_xmm_xmmm64), result, a, None),
            UnaryOp::FloatConvert => {
                self.onto_itself(by_type(ty, Cvtsd2ss_xmm_xmmm64, Cvtss2sd_xmm_xmmm32), result, a, None)
            }
            UnaryOp::Nearest => self.round(a, 8),
            UnaryOp::Floor => self.round(a, 9),
            UnaryOp::Ceil => self.round(a, 10),
            UnaryOp::FTrunc => self.round(a, 11),
            UnaryOp::UnsignedToFloat if self.graph.ty(a) == Type::I64 => self.unsigned_to_float(a),
            UnaryOp::SignedToFloat | UnaryOp::UnsignedToFloat => {
                let value = self.extended(a, op == UnaryOp::SignedToFloat);
                self.int_to_float(result, value);
            }
            UnaryOp::FloatToSigned | UnaryOp::FloatToUnsigned => self.float_to_int(a, op == UnaryOp::FloatToSigned),
            UnaryOp::Bitcast => {
                let (value, size) = (self.value(a), Size::of(ty));
                let code = match ty {
                    Type::F32 => Movd_xmm_rm32,
                    Type::F64 => Movq_xmm_rm64,
                    Type::I32 => Movd_rm32_xmm,
                    Type::I64 => Movq_rm64_xmm,
                    _ => return UNKNOWN,
                };
                self.plain(code, &[Arg::Def(result, size), Arg::Use(value, size)]);
            }
            _ => return UNKNOWN,
        }
        Ok(())
    }

    fn mask(&mut self, code: Code, result: VReg, node: NodeId, bits: i64) {
        let (value, mask) = (self.value(node), self.constant(Constant::Bits(bits), RegClass::Float));
        self.plain(code, &[Arg::Tied(result, value, WHOLE), Arg::Use(mask, WHOLE)]);
    }

    fn round(&mut self, node: NodeId, mode: i32) {
        let code = by_type(self.graph.ty(node), Roundss_xmm_xmmm32_imm8, Roundsd_xmm_xmmm64_imm8);
        self.onto_itself(code, self.result(), node, Some(mode));
    }

    /// These instructions keep the rest of their destination, so any other one would be a false dependence.
    fn onto_itself(&mut self, code: Code, result: VReg, node: NodeId, mode: Option<i32>) {
        let value = self.value(node);
        let (destination, source) = (Arg::Tied(result, value, WHOLE), Arg::Use(value, WHOLE));
        match mode {
            Some(mode) => self.plain(code, &[destination, source, Arg::Immediate(mode, OpKind::Immediate8)]),
            None => self.plain(code, &[destination, source]),
        }
    }

    fn int_to_float(&mut self, result: VReg, value: VReg) {
        let code = by_type(self.graph.ty(self.node), Cvtsi2ss_xmm_rm64, Cvtsi2sd_xmm_rm64);
        self.push(Form::IntToFloat, code, &[Arg::Def(result, WHOLE), Arg::Any(value, Size::Qword)], &[]);
    }

    /// A value with its top bit set is halved, keeping the bit that decides the rounding, and the float doubled.
    fn unsigned_to_float(&mut self, node: NodeId) {
        let (value, size) = (self.value(node), Size::Qword);
        let [half, odd, sticky, small] = [(); 4].map(|()| self.fresh_int());
        let [float, twice] = [(); 2].map(|()| self.fresh(RegClass::Float));
        self.shift_by(&x86::SHR, half, value, 1, size);
        self.alu_immediate(&x86::AND, odd, value, 1, size);
        self.plain(Or_r64_rm64, &[Arg::Tied(sticky, half, size), Arg::Any(odd, size)]);
        self.plain(Test_rm64_r64, &[Arg::Use(value, size); 2]);
        self.move_if(Condition::GREATER_OR_EQUAL, small, value, sticky, size);
        self.int_to_float(float, small);
        let add = by_type(self.graph.ty(self.node), Addss_xmm_xmmm32, Addsd_xmm_xmmm64);
        self.plain(add, &[Arg::Tied(twice, float, WHOLE), Arg::Use(float, WHOLE)]);
        self.plain(Test_rm64_r64, &[Arg::Use(value, size); 2]);
        self.float_move_if(Condition::LESS, self.result(), twice, float);
    }

    /// Converts to a saturated `i64`, then clamps that.
    fn float_to_int(&mut self, node: NodeId, signed: bool) {
        let double = if self.graph.ty(node) == Type::F32 {
            let double = self.fresh(RegClass::Float);
            self.onto_itself(Cvtss2sd_xmm_xmmm32, double, node, None);
            double
        } else {
            self.value(node)
        };
        self.double_to_int(self.result(), double, self.graph.ty(self.node), signed);
    }

    pub(super) fn double_to_int(&mut self, result: VReg, double: VReg, ty: Type, signed: bool) {
        let size = Size::Qword;
        if ty == Type::I64 && signed {
            return self.saturate(result, double);
        }
        let [whole, raised] = [(); 2].map(|()| self.fresh_int());
        self.saturate(whole, double);
        self.clamp(raised, whole, Condition::LESS, if signed { ty.min_signed() } else { 0 });
        if ty != Type::I64 {
            let greatest = if signed { ty.max_signed() } else { ty.unsigned(-1) as i64 };
            return self.clamp(result, raised, Condition::GREATER, greatest);
        }
        // From 2^63 up, convert the excess and set the top bit.
        let limit = self.constant(Constant::Bits(2f64.powi(63).to_bits() as i64), RegClass::Float);
        let (excess, low, high) = (self.fresh(RegClass::Float), self.fresh_int(), self.fresh_int());
        self.plain(Subsd_xmm_xmmm64, &[Arg::Tied(excess, double, WHOLE), Arg::Any(limit, WHOLE)]);
        self.saturate(low, excess);
        self.plain(Bts_rm64_imm8, &[Arg::Tied(high, low, size), Arg::Immediate(63, OpKind::Immediate8)]);
        self.plain(Ucomisd_xmm_xmmm64, &[Arg::Use(double, WHOLE), Arg::Any(limit, WHOLE)]);
        self.move_if(Condition::ABOVE_OR_EQUAL, result, high, raised, size);
    }

    fn saturate(&mut self, result: VReg, double: VReg) {
        self.push(
            Form::FloatToInt,
            Cvttsd2si_r64_xmmm64,
            &[Arg::Def(result, Size::Qword), Arg::Use(double, WHOLE)],
            &[],
        );
    }

    /// Gives `limit` if `value` is `beyond` it, else `value`.
    fn clamp(&mut self, result: VReg, value: VReg, beyond: Condition, limit: i64) {
        let limit = self.int_constant(limit);
        self.plain(Cmp_r64_rm64, &[Arg::Use(value, Size::Qword), Arg::Any(limit, Size::Qword)]);
        self.move_if(beyond, result, limit, value, Size::Qword);
    }

    /// Sets the flags for "less" or "less or equal". Asking whether `b` is above `a` makes NaN fail.
    pub(super) fn compare_floats(&mut self, cond: FloatCond, a: NodeId, b: NodeId) -> Condition {
        let ty = self.graph.ty(a);
        let (greater, less) = (self.value(b), self.source(a, Size::of(ty)));
        self.plain(by_type(ty, Ucomiss_xmm_xmmm32, Ucomisd_xmm_xmmm64), &[Arg::Use(greater, WHOLE), less]);
        if cond == FloatCond::Lt { Condition::ABOVE } else { Condition::ABOVE_OR_EQUAL }
    }

    /// No one condition of the flags tells equal from unordered, so equality goes by way of a mask.
    pub(super) fn float_equality(&mut self, cond: FloatCond, a: NodeId, b: NodeId) {
        let ty = self.graph.ty(a);
        let (left, right) = (self.value(a), self.source(b, Size::of(ty)));
        let (mask, bits) = (self.fresh(RegClass::Float), self.fresh_int());
        let predicate = Arg::Immediate(if cond == FloatCond::Eq { 0 } else { 4 }, OpKind::Immediate8);
        let code = by_type(ty, Cmpss_xmm_xmmm32_imm8, Cmpsd_xmm_xmmm64_imm8);
        self.plain(code, &[Arg::Tied(mask, left, WHOLE), right, predicate]);
        self.plain(Movd_rm32_xmm, &[Arg::Def(bits, Size::Dword), Arg::Use(mask, WHOLE)]);
        self.alu_immediate(&x86::AND, self.result(), bits, 1, Size::Dword);
    }

    /// Covers `a < b ? a : b` and `b < a ? a : b`, which are just what the processor's minimum and maximum give.
    pub(super) fn minimum_or_maximum(&mut self, condition: NodeId, a: NodeId, b: NodeId) -> bool {
        let ty = self.graph.ty(a);
        let code = match self.graph.inputs(condition) {
            _ if !matches!(self.graph.op(condition), Op::FloatCompare(FloatCond::Lt)) => return false,
            compared if compared == [a, b] => by_type(ty, Minss_xmm_xmmm32, Minsd_xmm_xmmm64),
            compared if compared == [b, a] => by_type(ty, Maxss_xmm_xmmm32, Maxsd_xmm_xmmm64),
            _ => return false,
        };
        let (a, b) = (self.value(a), self.value(b));
        self.plain(code, &[Arg::Tied(self.result(), a, WHOLE), Arg::Any(b, WHOLE)]);
        true
    }
}
