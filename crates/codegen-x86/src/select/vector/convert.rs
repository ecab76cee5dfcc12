//! Changes of the type of lanes.

use std::cmp::Ordering;

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use shoal_ir_graph::Type::{self, F32, F64, I8, I16, I32, I64};
use shoal_ir_graph::{BinaryOp, NodeId, Op, Reading, Shape, UnaryOp, VectorOp, fold};

use super::float::{AT_MOST, EQUAL, TOWARD_ZERO};
use super::simd::{Part, Simd};
use super::{Made, Selector, byte};
use crate::select::operands::Arg;
use crate::x86::Size;

/// Doubles in whose low bits an integer can be put as it is, and one that counts in units of 2^32.
const TWO_TO_52: f64 = (1u64 << 52) as f64;
const TWO_TO_84: f64 = (1u128 << 84) as f64;
const TWO_TO_31: f64 = (1u64 << 31) as f64;

impl Selector<'_> {
    pub(super) fn convert(&mut self, op: UnaryOp, from: Shape, to: Shape) -> Made {
        let operand = self.graph.operand(self.node);
        match from.lane().bits().cmp(&to.lane().bits()) {
            Ordering::Less => self.lanewise(to.ty(), |simd| simd.widen(op, from.lane(), to.lane(), operand)),
            Ordering::Equal => self.lanewise(to.ty(), |simd| simd.convert_in_place(op, to.lane(), operand)),
            Ordering::Greater => match self.lanewise(from.ty(), |simd| simd.halve_doubles(op, operand)) {
                Made::Halves([low, high]) => Made::Whole(self.simd(Part::Only).op(Punpcklqdq_xmm_xmmm128, low, high)),
                whole => whole,
            },
        }
    }

    /// Covers [`VectorOp::Narrow`] and [`VectorOp::Pack`].
    pub(super) fn narrow(&mut self, op: VectorOp, shape: Shape) -> Made {
        let (operands, lane) = (self.graph.pair(self.node), shape.lane());
        let has_clear_top = |&operand: &NodeId| match self.graph.op(operand) {
            Op::Vector(VectorOp::Shift(BinaryOp::Shr), wide) if wide.lane().bits() == 2 * lane.bits() => {
                self.graph.as_const(self.graph.pair(operand)[1]).is_some_and(|count| count as u32 & lane.bits() != 0)
            }
            _ => false,
        };
        let fits = op == VectorOp::Pack && lane != I32 && operands.iter().all(has_clear_top);
        let op = if fits { VectorOp::Narrow(Reading::Unsigned) } else { op };
        if self.is_split(shape.ty()) {
            return Made::Halves(operands.map(|operand| {
                let halves = [Part::Low, Part::High].map(|part| self.simd(part).reg(operand));
                self.simd(Part::Only).pack(op, lane, halves)
            }));
        }
        self.lanewise(shape.ty(), |simd| {
            let operands = operands.map(|operand| simd.reg(operand));
            let packed = simd.pack(op, lane, operands);
            // Each half has been packed apart.
            if simd.part == Part::Both { simd.permute_words(packed, 0b11_01_10_00) } else { packed }
        })
    }
}

fn extension(op: UnaryOp, from: Type, to: Type) -> Code {
    let [signed, unsigned] = match (from, to) {
        (I8, I16) => [Pmovsxbw_xmm_xmmm64, Pmovzxbw_xmm_xmmm64],
        (I8, I32) => [Pmovsxbd_xmm_xmmm32, Pmovzxbd_xmm_xmmm32],
        (I8, _) => [Pmovsxbq_xmm_xmmm16, Pmovzxbq_xmm_xmmm16],
        (I16, I32) => [Pmovsxwd_xmm_xmmm64, Pmovzxwd_xmm_xmmm64],
        (I16, _) => [Pmovsxwq_xmm_xmmm32, Pmovzxwq_xmm_xmmm32],
        _ => [Pmovsxdq_xmm_xmmm64, Pmovzxdq_xmm_xmmm64],
    };
    if op == UnaryOp::Sext { signed } else { unsigned }
}

impl Simd<'_, '_> {
    fn widen(&mut self, op: UnaryOp, from: Type, to: Type, operand: NodeId) -> VReg {
        let bytes = u32::from(self.size.bytes()) * from.bits() / to.bits();
        let source = self.low_bytes(operand, bytes);
        match op {
            UnaryOp::FloatConvert => self.make(Cvtps2pd_xmm_xmmm64, &[source]),
            UnaryOp::SignedToFloat => self.make(Cvtdq2pd_xmm_xmmm64, &[source]),
            UnaryOp::UnsignedToFloat => {
                let whole = self.make(Pmovzxdq_xmm_xmmm64, &[source]);
                let biased = self.op_float(Por_xmm_xmmm128, whole, F64, TWO_TO_52);
                self.op_float(Subpd_xmm_xmmm128, biased, F64, TWO_TO_52)
            }
            _ => self.make(extension(op, from, to), &[source]),
        }
    }

    /// The `bytes` bytes of a vector of 128 bits that widen to this part. Memory needs no alignment for these.
    fn low_bytes(&mut self, operand: NodeId, bytes: u32) -> Arg {
        let (selector, size) = (&mut *self.selector, Size::of_bytes(bytes));
        let lone = selector.lone_lane(operand).filter(|_| selector.is_private(operand));
        match self.part {
            Part::High => {
                let whole = selector.value(operand);
                Arg::Any(self.apply(Psrldq_xmm_imm8, whole, &[byte(bytes)]), Size::Xmm)
            }
            Part::Only | Part::Both if selector.can_fold(lone.unwrap_or(operand), size) => {
                selector.source(lone.unwrap_or(operand), size)
            }
            _ => Arg::Any(selector.value(operand), Size::Xmm),
        }
    }

    fn convert_in_place(&mut self, op: UnaryOp, to: Type, operand: NodeId) -> VReg {
        let a = self.reg(operand);
        match (op, to) {
            (UnaryOp::SignedToFloat, F32) => self.unary(Cvtdq2ps_xmm_xmmm128, a),
            (UnaryOp::UnsignedToFloat, F32) => {
                // Each half converts exactly, so only their sum is rounded.
                let halves = [self.keep(a, I32, 0xffff), self.shift_by(BinaryOp::Shr, I32, a, 16)];
                let [low, high] = halves.map(|half| self.unary(Cvtdq2ps_xmm_xmmm128, half));
                let high = self.op_float(Mulps_xmm_xmmm128, high, F32, 65536.0);
                self.op(Addps_xmm_xmmm128, high, low)
            }
            (_, F64) => self.quadwords_to_doubles(op == UnaryOp::SignedToFloat, a),
            (UnaryOp::FloatToSigned, I32) => self.singles_to_signed(a),
            (_, I32) => self.singles_to_unsigned(a),
            _ => self.doubles_to_quadwords(op == UnaryOp::FloatToSigned, a),
        }
    }

    /// Puts each half of an integer in a double of its own, so that only their sum is rounded.
    fn quadwords_to_doubles(&mut self, is_signed: bool, a: VReg) -> VReg {
        let (low, high) = (self.keep(a, I64, 0xffff_ffff), self.shift_by(BinaryOp::Shr, I64, a, 32));
        let high_bias = TWO_TO_84 + if is_signed { (1u64 << 63) as f64 } else { 0.0 };
        let low = self.op_float(Por_xmm_xmmm128, low, F64, TWO_TO_52);
        let high = self.op_float(Pxor_xmm_xmmm128, high, F64, high_bias);
        let unbiased = self.op_float(Subpd_xmm_xmmm128, high, F64, high_bias + TWO_TO_52);
        self.op(Addpd_xmm_xmmm128, unbiased, low)
    }

    fn without_nan(&mut self, lane: Type, a: VReg) -> VReg {
        let is_number = self.compare_floats(EQUAL, lane, a, a);
        self.op(Andps_xmm_xmmm128, is_number, a)
    }

    /// The mask of the singles that are `limit` or more.
    fn reaches(&mut self, a: VReg, limit: f64) -> VReg {
        let limit = self.each(F32, fold::from_float(F32, limit));
        self.compare_floats(AT_MOST, F32, limit, a)
    }

    /// The processor gives the least integer for all that is out of range.
    fn singles_to_signed(&mut self, a: VReg) -> VReg {
        let (number, is_too_large) = (self.without_nan(F32, a), self.reaches(a, TWO_TO_31));
        let whole = self.unary(Cvttps2dq_xmm_xmmm128, number);
        self.xor(whole, is_too_large)
    }

    fn singles_to_unsigned(&mut self, a: VReg) -> VReg {
        let a = self.op_float(Maxps_xmm_xmmm128, a, F32, 0.0);
        let excess = self.op_float(Subps_xmm_xmmm128, a, F32, TWO_TO_31);
        let [whole, excess] = [a, excess].map(|floats| self.unary(Cvttps2dq_xmm_xmmm128, floats));
        let is_large = self.shift_by(BinaryOp::Sar, I32, whole, 31);
        let (excess, is_too_large) = (self.and(is_large, excess), self.reaches(a, 2.0 * TWO_TO_31));
        let sum = self.or(excess, whole);
        self.or(sum, is_too_large)
    }

    /// No instruction does this to more than one.
    fn doubles_to_quadwords(&mut self, is_signed: bool, a: VReg) -> VReg {
        if self.part == Part::Both {
            let high = self.selector.upper_half_of(a);
            let halves = [a, high].map(|half| self.selector.simd(Part::Only).doubles_to_quadwords(is_signed, half));
            return self.selector.join(halves);
        }
        let second = self.permute(a, 0b11_10_11_10);
        let words = [a, second].map(|double| {
            let word = self.selector.fresh_int();
            self.selector.double_to_int(word, double, I64, is_signed);
            word
        });
        self.of_words(words)
    }

    /// Converts doubles to lanes of 32 bits, in a register of 128.
    fn halve_doubles(&mut self, op: UnaryOp, operand: NodeId) -> VReg {
        let a = self.reg(operand);
        let (code, in_range) = match op {
            UnaryOp::FloatConvert => (Cvtpd2ps_xmm_xmmm128, a),
            UnaryOp::FloatToSigned => {
                let number = self.without_nan(F64, a);
                (Cvttpd2dq_xmm_xmmm128, self.op_float(Minpd_xmm_xmmm128, number, F64, i32::MAX.into()))
            }
            _ => {
                let positive = self.op_float(Maxpd_xmm_xmmm128, a, F64, 0.0);
                let bounded = self.op_float(Minpd_xmm_xmmm128, positive, F64, u32::MAX.into());
                let whole = self.round(F64, bounded, TOWARD_ZERO);
                (Cvttpd2dq_xmm_xmmm128, self.op_float(Subpd_xmm_xmmm128, whole, F64, TWO_TO_31))
            }
        };
        let (source, is_wide) = (Arg::Any(in_range, self.size), self.part == Part::Both);
        let mut narrow = self.selector.simd(Part::Only);
        // In memory, nothing would show how wide it is.
        let converted = narrow.make(code, &[if is_wide { Arg::Use(in_range, Size::Ymm) } else { source }]);
        if op != UnaryOp::FloatToUnsigned {
            return converted;
        }
        let signs = i64::MIN | 1 << 31;
        let bias = narrow.constant([signs, if is_wide { signs } else { 0 }, 0, 0]);
        narrow.xor(converted, bias)
    }

    /// Narrows two vectors into one, within each half.
    fn pack(&mut self, op: VectorOp, lane: Type, [a, b]: [VReg; 2]) -> VReg {
        let unsigned = if lane == I8 { Packuswb_xmm_xmmm128 } else { Packusdw_xmm_xmmm128 };
        match (op, lane) {
            (VectorOp::Narrow(Reading::Signed), I8) => self.op(Packsswb_xmm_xmmm128, a, b),
            (VectorOp::Narrow(Reading::Signed), _) => self.op(Packssdw_xmm_xmmm128, a, b),
            (VectorOp::Narrow(Reading::Unsigned), _) => self.op(unsigned, a, b),
            (_, I32) => self.op_with(Shufps_xmm_xmmm128_imm8, a, b, 0b10_00_10_00),
            _ => {
                let [a, b] = [a, b].map(|wide| self.keep(wide, Type::int(2 * lane.bits()), lane.unsigned(-1) as i64));
                self.op(unsigned, a, b)
            }
        }
    }
}
