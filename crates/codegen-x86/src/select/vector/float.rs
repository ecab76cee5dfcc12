//! What is done in each float lane.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use shoal_ir_graph::{BinaryOp, FloatCond, NodeId, Op, Type, UnaryOp, VectorOp, fold};

use super::byte;
use super::simd::Simd;
use crate::select::float::by_type;
use crate::select::operands::Arg;

/// The predicates of a comparison.
pub(super) const EQUAL: u32 = 0;
const LESS: u32 = 1;
pub(super) const AT_MOST: u32 = 2;
const UNORDERED: u32 = 3;
const NOT_EQUAL: u32 = 4;

/// The mode of a rounding.
pub(super) const TOWARD_ZERO: u32 = 11;

fn comparison(lane: Type) -> Code {
    by_type(lane, Cmpps_xmm_xmmm128_imm8, Cmppd_xmm_xmmm128_imm8)
}

/// These give their second operand unless the first is the lesser, or the greater.
fn extreme(lane: Type, is_greater: bool) -> Code {
    match is_greater {
        true => by_type(lane, Maxps_xmm_xmmm128, Maxpd_xmm_xmmm128),
        false => by_type(lane, Minps_xmm_xmmm128, Minpd_xmm_xmmm128),
    }
}

impl Simd<'_, '_> {
    pub(super) fn float(&mut self, op: VectorOp, lane: Type, inputs: &[NodeId]) -> VReg {
        let (a, b) = (inputs[0], inputs[inputs.len() - 1]);
        let code = match op {
            VectorOp::Binary(BinaryOp::FAdd) => by_type(lane, Addps_xmm_xmmm128, Addpd_xmm_xmmm128),
            VectorOp::Binary(BinaryOp::FSub) => by_type(lane, Subps_xmm_xmmm128, Subpd_xmm_xmmm128),
            VectorOp::Binary(BinaryOp::FMul) => by_type(lane, Mulps_xmm_xmmm128, Mulpd_xmm_xmmm128),
            VectorOp::Binary(BinaryOp::FDiv) => by_type(lane, Divps_xmm_xmmm128, Divpd_xmm_xmmm128),
            VectorOp::Binary(op) => return self.float_extreme(op == BinaryOp::FMax, lane, [a, b]),
            VectorOp::FloatCompare(cond) => {
                let predicate = match cond {
                    FloatCond::Eq => EQUAL,
                    FloatCond::Ne => NOT_EQUAL,
                    FloatCond::Lt => LESS,
                    FloatCond::Le => AT_MOST,
                };
                let (a, b) = (self.reg(a), self.source(b));
                return self.apply(comparison(lane), a, &[b, byte(predicate)]);
            }
            VectorOp::Unary(op) => {
                let a = self.reg(a);
                return self.float_unary(op, lane, a);
            }
            _ => unreachable!("{op:?} takes no floats"),
        };
        self.on_nodes(code, [a, b], op.is_commutative())
    }

    fn float_unary(&mut self, op: UnaryOp, lane: Type, a: VReg) -> VReg {
        match op {
            UnaryOp::FNeg => self.op_each(Xorps_xmm_xmmm128, a, lane, lane.min_signed()),
            UnaryOp::FAbs => self.op_each(Andps_xmm_xmmm128, a, lane, lane.max_signed()),
            UnaryOp::Sqrt => self.unary(by_type(lane, Sqrtps_xmm_xmmm128, Sqrtpd_xmm_xmmm128), a),
            UnaryOp::Nearest => self.round(lane, a, 8),
            UnaryOp::Floor => self.round(lane, a, 9),
            UnaryOp::Ceil => self.round(lane, a, 10),
            _ => self.round(lane, a, TOWARD_ZERO),
        }
    }

    pub(super) fn round(&mut self, lane: Type, a: VReg, mode: u32) -> VReg {
        let code = by_type(lane, Roundps_xmm_xmmm128_imm8, Roundpd_xmm_xmmm128_imm8);
        self.make(code, &[Arg::Any(a, self.size), byte(mode)])
    }

    pub(super) fn compare_floats(&mut self, predicate: u32, lane: Type, a: VReg, b: VReg) -> VReg {
        self.op_with(comparison(lane), a, b, predicate)
    }

    /// An instruction on `a`, and a constant that has `value` in each lane.
    pub(super) fn op_float(&mut self, code: Code, a: VReg, lane: Type, value: f64) -> VReg {
        self.op_each(code, a, lane, fold::from_float(lane, value))
    }

    /// The processor's, taken in both orders, differ only in the signs of zeros and where there is a NaN.
    fn float_extreme(&mut self, is_greater: bool, lane: Type, operands: [NodeId; 2]) -> VReg {
        let [a, b] = operands.map(|operand| self.reg(operand));
        let [first, second] = [(a, b), (b, a)].map(|(a, b)| self.op(extreme(lane, is_greater), a, b));
        let joined = self.op(if is_greater { Andps_xmm_xmmm128 } else { Orps_xmm_xmmm128 }, first, second);
        let (is_nan, nan) =
            (self.compare_floats(UNORDERED, lane, a, b), self.each(lane, fold::from_float(lane, f64::NAN)));
        self.choose(is_nan, nan, joined)
    }

    /// Covers the blends `a < b ? a : b` and `b < a ? a : b`.
    pub(super) fn float_extreme_by_test(&mut self, test: NodeId, a: NodeId, b: NodeId) -> Option<VReg> {
        let graph = self.selector.graph;
        let Op::Vector(VectorOp::FloatCompare(FloatCond::Lt), shape) = graph.op(test) else { return None };
        let is_greater = [false, true]
            .into_iter()
            .find(|&is_greater| *graph.inputs(test) == if is_greater { [b, a] } else { [a, b] })?;
        Some(self.on_nodes(extreme(shape.lane(), is_greater), [a, b], false))
    }
}
