//! What is done in each integer lane. The processor lacks many of these at some widths.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use shoal_ir_graph::Reading::{self, Signed, Unsigned};
use shoal_ir_graph::Type::{self, I8, I16, I32, I64};
use shoal_ir_graph::{BinaryOp, Cond, Graph, NodeId, Op, UnaryOp, VectorOp};

use super::byte;
use super::simd::{ByLane, Part, Simd};
use crate::select::operands::Arg;
use crate::x86::{self, Size};

pub(super) const ADD: ByLane = ByLane([Paddb_xmm_xmmm128, Paddw_xmm_xmmm128, Paddd_xmm_xmmm128, Paddq_xmm_xmmm128]);
const SUB: ByLane = ByLane([Psubb_xmm_xmmm128, Psubw_xmm_xmmm128, Psubd_xmm_xmmm128, Psubq_xmm_xmmm128]);
const EQUAL: ByLane = ByLane([Pcmpeqb_xmm_xmmm128, Pcmpeqw_xmm_xmmm128, Pcmpeqd_xmm_xmmm128, Pcmpeqq_xmm_xmmm128]);
const GREATER: ByLane = ByLane([Pcmpgtb_xmm_xmmm128, Pcmpgtw_xmm_xmmm128, Pcmpgtd_xmm_xmmm128, Pcmpgtq_xmm_xmmm128]);
const ABS: ByLane = ByLane([Pabsb_xmm_xmmm128, Pabsw_xmm_xmmm128, Pabsd_xmm_xmmm128, INVALID]);

/// How many operations deep a value is searched for signs that it is a mask.
const MASK_DEPTH: u32 = 4;

/// The one instruction that does `op` to two vectors, if there is one.
fn instruction(op: VectorOp, lane: Type) -> Option<Code> {
    use VectorOp::*;
    let narrow = |byte: Code, word: Code| ByLane([byte, word, INVALID, INVALID]);
    let codes = match op {
        Binary(BinaryOp::Add) => ADD,
        Binary(BinaryOp::Sub) => SUB,
        Binary(BinaryOp::Mul) => ByLane([INVALID, Pmullw_xmm_xmmm128, Pmulld_xmm_xmmm128, INVALID]),
        Binary(BinaryOp::MulHighSigned) => return Some(Pmulhw_xmm_xmmm128),
        Binary(BinaryOp::MulHighUnsigned) => return Some(Pmulhuw_xmm_xmmm128),
        Binary(BinaryOp::And) => return Some(Pand_xmm_xmmm128),
        Binary(BinaryOp::Or) => return Some(Por_xmm_xmmm128),
        Binary(BinaryOp::Xor) => return Some(Pxor_xmm_xmmm128),
        Compare(Cond::Eq) => EQUAL,
        Min(Signed) => ByLane([Pminsb_xmm_xmmm128, Pminsw_xmm_xmmm128, Pminsd_xmm_xmmm128, INVALID]),
        Max(Signed) => ByLane([Pmaxsb_xmm_xmmm128, Pmaxsw_xmm_xmmm128, Pmaxsd_xmm_xmmm128, INVALID]),
        Min(Unsigned) => ByLane([Pminub_xmm_xmmm128, Pminuw_xmm_xmmm128, Pminud_xmm_xmmm128, INVALID]),
        Max(Unsigned) => ByLane([Pmaxub_xmm_xmmm128, Pmaxuw_xmm_xmmm128, Pmaxud_xmm_xmmm128, INVALID]),
        AddSaturating(Signed) => narrow(Paddsb_xmm_xmmm128, Paddsw_xmm_xmmm128),
        AddSaturating(Unsigned) => narrow(Paddusb_xmm_xmmm128, Paddusw_xmm_xmmm128),
        SubSaturating(Signed) => narrow(Psubsb_xmm_xmmm128, Psubsw_xmm_xmmm128),
        SubSaturating(Unsigned) => narrow(Psubusb_xmm_xmmm128, Psubusw_xmm_xmmm128),
        Average => narrow(Pavgb_xmm_xmmm128, Pavgw_xmm_xmmm128),
        MulHalves(Signed) => return Some(Pmuldq_xmm_xmmm128),
        MulHalves(Unsigned) => return Some(Pmuludq_xmm_xmmm128),
        DotPairs => return Some(Pmaddwd_xmm_xmmm128),
        _ => return None,
    };
    codes.get(lane)
}

/// How far a shift goes.
#[derive(Clone, Copy)]
enum Count {
    Known(u32),
    /// In the low word of a vector register.
    Held(VReg),
}

impl Simd<'_, '_> {
    /// Covers an operation in which each lane of the result depends on that lane of the operands alone.
    pub(super) fn compute(&mut self, op: VectorOp, lane: Type, inputs: &[NodeId]) -> VReg {
        use VectorOp::*;
        match (op, inputs) {
            (Blend, &[selector, yes, no]) => self.blend(selector, yes, no),
            _ if lane.is_float() => self.float(op, lane, inputs),
            (Shift(op), &[a, count]) => {
                let (a, count) = (self.reg(a), self.count(count, lane));
                self.shift(op, lane, a, count)
            }
            (Binary(BinaryOp::And), &[a, b] | &[b, a]) if let Some(inverse) = self.inverse(a) => {
                self.on_nodes(Pandn_xmm_xmmm128, [inverse, b], false)
            }
            (Compare(Cond::Slt), &[a, b]) => self.on_nodes(GREATER.at(lane), [b, a], false),
            (_, &[a, b]) if let Some(code) = instruction(op, lane) => self.on_nodes(code, [a, b], op.is_commutative()),
            (_, &[a, b]) => {
                let (a, b) = (self.reg(a), self.reg(b));
                self.binary(op, lane, a, b)
            }
            _ => {
                let a = self.reg(inputs[0]);
                self.integer_unary(op, lane, a)
            }
        }
    }

    pub(super) fn binary(&mut self, op: VectorOp, lane: Type, a: VReg, b: VReg) -> VReg {
        use VectorOp::*;
        match op {
            _ if let Some(code) = instruction(op, lane) => self.op(code, a, b),
            Binary(BinaryOp::Mul) if lane == I8 => self.multiply_bytes(a, b),
            Binary(BinaryOp::Mul) => self.multiply_quadwords(a, b),
            Compare(cond) => self.compare(cond, lane, a, b),
            Min(reading) | Max(reading) => {
                let is_less = self.less(reading, lane, a, b);
                if op == Min(reading) { self.choose(is_less, a, b) } else { self.choose(is_less, b, a) }
            }
            AddSaturating(Unsigned) => {
                let room = self.not(a);
                let added = self.binary(Min(Unsigned), lane, room, b);
                self.op(ADD.at(lane), added, a)
            }
            SubSaturating(Unsigned) => {
                let greater = self.binary(Max(Unsigned), lane, a, b);
                self.op(SUB.at(lane), greater, b)
            }
            AddSaturating(Signed) | SubSaturating(Signed) => self.saturate(op == AddSaturating(Signed), lane, a, b),
            Average => {
                let (either, differing) = (self.or(a, b), self.xor(a, b));
                let half = self.shift_by(BinaryOp::Shr, lane, differing, 1);
                self.op(SUB.at(lane), either, half)
            }
            MulRounding => {
                // Only -1 times -1 overflows, and only that gives the least integer.
                let product = self.op(Pmulhrsw_xmm_xmmm128, a, b);
                let has_overflowed = self.op_each(EQUAL.at(I16), product, I16, I16.min_signed());
                self.xor(has_overflowed, product)
            }
            _ => unreachable!("{op:?} has no two integer operands"),
        }
    }

    fn integer_unary(&mut self, op: VectorOp, lane: Type, a: VReg) -> VReg {
        match op {
            VectorOp::Abs if let Some(code) = ABS.get(lane) => self.unary(code, a),
            VectorOp::Abs => {
                let sign = self.is_negative(lane, a);
                let flipped = self.xor(a, sign);
                self.op(SUB.at(lane), flipped, sign)
            }
            VectorOp::AddPairs(reading) => self.add_pairs(reading, lane, a),
            VectorOp::SumBytes => self.op_each(Psadbw_xmm_xmmm128, a, I64, 0),
            VectorOp::Unary(_) => self.count_ones(lane, a),
            _ => unreachable!("{op:?} has no one integer operand"),
        }
    }

    fn blend(&mut self, selector: NodeId, yes: NodeId, no: NodeId) -> VReg {
        if let Some(extreme) = self.float_extreme_by_test(selector, yes, no) {
            return extreme;
        }
        let (selector, yes, no) = self.inverse(selector).map_or((selector, yes, no), |inverse| (inverse, no, yes));
        let is_bytewise = is_mask(self.selector.graph, selector, 8, MASK_DEPTH);
        let [selector, yes, no] = [selector, yes, no].map(|node| self.reg(node));
        if is_bytewise {
            return self.choose(selector, yes, no);
        }
        let differing = self.xor(yes, no);
        let flips = self.and(differing, selector);
        self.xor(flips, no)
    }

    /// The value whose bits `node` flips, if that is all it does.
    fn inverse(&self, node: NodeId) -> Option<NodeId> {
        let graph = self.selector.graph;
        let operands = graph.as_vector(node, VectorOp::Binary(BinaryOp::Xor))?;
        (graph.as_const(operands[1]) == Some(-1)).then_some(operands[0])
    }

    fn compare(&mut self, cond: Cond, lane: Type, a: VReg, b: VReg) -> VReg {
        match cond {
            Cond::Eq => self.op(EQUAL.at(lane), a, b),
            Cond::Slt => self.less(Signed, lane, a, b),
            Cond::Ult => self.less(Unsigned, lane, a, b),
            Cond::Ule if lane != I64 => {
                let lesser = self.binary(VectorOp::Min(Unsigned), lane, b, a);
                self.op(EQUAL.at(lane), lesser, a)
            }
            Cond::Ne | Cond::Sle | Cond::Ule => {
                let opposite = self.compare(cond.negate_swapped(), lane, b, a);
                self.not(opposite)
            }
        }
    }

    fn less(&mut self, reading: Reading, lane: Type, a: VReg, b: VReg) -> VReg {
        let [a, b] = [a, b].map(|operand| match reading {
            Signed => operand,
            Unsigned => self.op_each(Pxor_xmm_xmmm128, operand, lane, lane.min_signed()),
        });
        self.op(GREATER.at(lane), b, a)
    }

    pub(super) fn is_negative(&mut self, lane: Type, a: VReg) -> VReg {
        let zero = self.zero();
        self.op(GREATER.at(lane), zero, a)
    }

    /// A signed sum or difference overflows where its sign is not that of `a`, though `b` could only take it further.
    fn saturate(&mut self, is_sum: bool, lane: Type, a: VReg, b: VReg) -> VReg {
        let wrapped = self.op(if is_sum { ADD } else { SUB }.at(lane), a, b);
        let (changed, opposed) = (self.xor(wrapped, a), self.xor(b, if is_sum { wrapped } else { a }));
        let both = self.and(changed, opposed);
        let (has_overflowed, sign) = (self.is_negative(lane, both), self.is_negative(lane, a));
        let limit = self.op_each(Pxor_xmm_xmmm128, sign, lane, lane.max_signed());
        self.choose(has_overflowed, limit, wrapped)
    }

    fn multiply_bytes(&mut self, a: VReg, b: VReg) -> VReg {
        let even = self.op(Pmullw_xmm_xmmm128, a, b);
        let (a, b) = (self.shift_by(BinaryOp::Shr, I16, a, 8), self.keep(b, I16, 0xff00));
        let (even, odd) = (self.keep(even, I16, 0xff), self.op(Pmullw_xmm_xmmm128, a, b));
        self.or(even, odd)
    }

    fn multiply_quadwords(&mut self, a: VReg, b: VReg) -> VReg {
        let crossed = [(a, b), (b, a)].map(|(high, low)| {
            let high = self.shift_by(BinaryOp::Shr, I64, high, 32);
            self.op(Pmuludq_xmm_xmmm128, high, low)
        });
        let middle = self.op(ADD.at(I64), crossed[0], crossed[1]);
        let (middle, low) = (self.shift_by(BinaryOp::Shl, I64, middle, 32), self.op(Pmuludq_xmm_xmmm128, a, b));
        self.op(ADD.at(I64), middle, low)
    }

    fn add_pairs(&mut self, reading: Reading, lane: Type, a: VReg) -> VReg {
        let half = lane.bits() / 2;
        match (lane, reading) {
            (I16, Signed) => {
                let ones = self.each(I8, 1);
                self.op(Pmaddubsw_xmm_xmmm128, ones, a)
            }
            (I16, Unsigned) => self.op_each(Pmaddubsw_xmm_xmmm128, a, I8, 1),
            (I32, Signed) => self.op_each(Pmaddwd_xmm_xmmm128, a, I16, 1),
            (_, Signed) => {
                let high = self.permute(a, 0b11_11_01_01);
                let [low, high] = [a, high].map(|half| self.op_each(Pmuldq_xmm_xmmm128, half, I64, 1));
                self.op(ADD.at(lane), low, high)
            }
            (_, Unsigned) => {
                let (low, high) = (self.keep(a, lane, (1 << half) - 1), self.shift_by(BinaryOp::Shr, lane, a, half));
                self.op(ADD.at(lane), low, high)
            }
        }
    }

    /// Looks up the count of each half of a byte.
    fn count_ones(&mut self, lane: Type, a: VReg) -> VReg {
        let (table, high) = (self.bytes(u32::count_ones), self.shift_by(BinaryOp::Shr, I16, a, 4));
        let counts = [a, high].map(|nibbles| {
            let nibbles = self.keep(nibbles, I8, 0xf);
            self.op(Pshufb_xmm_xmmm128, table, nibbles)
        });
        let in_bytes = self.op(ADD.at(I8), counts[0], counts[1]);
        match lane {
            I64 => self.op_each(Psadbw_xmm_xmmm128, in_bytes, I64, 0),
            _ => {
                let steps =
                    [(I16, Unsigned), (I32, Signed)].into_iter().filter(|(wider, _)| wider.bits() <= lane.bits());
                steps.fold(in_bytes, |counts, (wider, reading)| self.add_pairs(reading, wider, counts))
            }
        }
    }

    fn count(&mut self, node: NodeId, lane: Type) -> Count {
        let greatest = lane.bits() - 1;
        if let Some(count) = self.selector.graph.as_const(node) {
            return Count::Known(count as u32 & greatest);
        }
        let (count, masked) = (self.selector.value(node), self.selector.fresh_int());
        self.selector.alu_immediate(&x86::AND, masked, count, greatest as i32, Size::Dword);
        Count::Held(self.selector.simd(Part::Only).make(Movd_xmm_rm32, &[Arg::Use(masked, Size::Dword)]))
    }

    pub(super) fn shift_by(&mut self, op: BinaryOp, lane: Type, a: VReg, count: u32) -> VReg {
        self.shift(op, lane, a, Count::Known(count))
    }

    fn shift(&mut self, op: BinaryOp, lane: Type, a: VReg, count: Count) -> VReg {
        use BinaryOp::{Sar, Shl, Shr};
        let [by_immediate, by_register] = match (op, lane) {
            (Shl, I16) => [Psllw_xmm_imm8, Psllw_xmm_xmmm128],
            (Shl, I32) => [Pslld_xmm_imm8, Pslld_xmm_xmmm128],
            (Shl, I64) => [Psllq_xmm_imm8, Psllq_xmm_xmmm128],
            (Shr, I16) => [Psrlw_xmm_imm8, Psrlw_xmm_xmmm128],
            (Shr, I32) => [Psrld_xmm_imm8, Psrld_xmm_xmmm128],
            (Shr, I64) => [Psrlq_xmm_imm8, Psrlq_xmm_xmmm128],
            (Sar, I16) => [Psraw_xmm_imm8, Psraw_xmm_xmmm128],
            (Sar, I32) => [Psrad_xmm_imm8, Psrad_xmm_xmmm128],
            (Sar, _) => return self.shift_with_sign(lane, a, count),
            _ => return self.shift_bytes(op, a, count),
        };
        match count {
            Count::Known(count) => self.apply(by_immediate, a, &[byte(count)]),
            Count::Held(count) => self.apply(by_register, a, &[Arg::Any(count, Size::Xmm)]),
        }
    }

    /// Shifts zeros in, and then spreads the sign from where that has left it.
    fn shift_with_sign(&mut self, lane: Type, a: VReg, count: Count) -> VReg {
        let sign = match count {
            Count::Known(count) => self.each(lane, 1 << (lane.bits() - 1 - count)),
            Count::Held(_) => {
                let top = self.each(lane, lane.min_signed());
                self.shift(BinaryOp::Shr, if lane == I8 { I16 } else { lane }, top, count)
            }
        };
        let shifted = self.shift(BinaryOp::Shr, lane, a, count);
        let flipped = self.xor(shifted, sign);
        self.op(SUB.at(lane), flipped, sign)
    }

    /// Shifts pairs of bytes, and drops the bits that cross from one into the other.
    fn shift_bytes(&mut self, op: BinaryOp, a: VReg, count: Count) -> VReg {
        let (shifted, is_left) = (self.shift(op, I16, a, count), op == BinaryOp::Shl);
        if let Count::Known(count) = count {
            return self.keep(shifted, I8, if is_left { 0xff << count } else { 0xff >> count });
        }
        let (giver, taker) = if is_left { (0x00ff, 0xff00) } else { (0xff00, 0x00ff) };
        let (given, alone) = (self.keep(shifted, I16, giver), self.keep(a, I16, taker));
        let taken = self.shift(op, I16, alone, count);
        self.or(given, taken)
    }
}

/// Whether each aligned run of `bits` bits in `node` is known to be all ones or all zeros.
fn is_mask(graph: &Graph, node: NodeId, bits: u32, depth: u32) -> bool {
    use BinaryOp::{And, Or, Sar, Xor};
    use VectorOp::*;
    let Op::Vector(op, shape) = graph.op(node) else { return matches!(graph.as_const(node), Some(0 | -1)) };
    let (inputs, lane_bits) = (graph.inputs(node), shape.lane().bits());
    let have_runs = |bits: u32| depth > 0 && inputs.iter().all(|&input| is_mask(graph, input, bits, depth - 1));
    match op {
        Binary(And | Or | Xor) | LowHalf | HighHalf | Join => have_runs(bits),
        _ if lane_bits < bits => false,
        Compare(_) | FloatCompare(_) => true,
        Shift(Sar) => graph.as_const(inputs[1]) == Some(i64::from(lane_bits) - 1),
        Convert(UnaryOp::Sext, from) => have_runs(from.lane().bits()),
        Narrow(Signed) | Pack => have_runs(2 * lane_bits),
        _ => false,
    }
}
