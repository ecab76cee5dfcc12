//! What x86-64-v3 does in one instruction, mostly without overwriting an operand.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;
use shoal_ir_graph::{BinaryOp, NodeId, Op, TernaryOp, Type, UnaryOp};

use super::Selector;
use super::operands::Arg;
use crate::x86::Size;

impl Selector<'_> {
    /// Returns whether it has covered the node.
    #[inline]
    pub(super) fn cover_for_v3(&mut self, op: Op) -> bool {
        let covered = match self.graph.ty(self.node) {
            Type::F32 | Type::F64 => self.float_for_v3(op),
            Type::I32 | Type::I64 => self.integer_for_v3(op),
            _ => None,
        };
        covered.is_some()
    }

    fn float_for_v3(&mut self, op: Op) -> Option<()> {
        let (size, inputs, result) = (self.size_of(self.node), self.graph.inputs(self.node), self.result());
        let code = |single: Code, double: Code| if size == Size::Dword { single } else { double };
        let code = match op {
            Op::Binary(BinaryOp::FAdd) => code(VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vaddsd_xmm_xmm_xmmm64),
            Op::Binary(BinaryOp::FSub) => code(VEX_Vsubss_xmm_xmm_xmmm32, VEX_Vsubsd_xmm_xmm_xmmm64),
            Op::Binary(BinaryOp::FMul) => code(VEX_Vmulss_xmm_xmm_xmmm32, VEX_Vmulsd_xmm_xmm_xmmm64),
            Op::Binary(BinaryOp::FDiv) => code(VEX_Vdivss_xmm_xmm_xmmm32, VEX_Vdivsd_xmm_xmm_xmmm64),
            Op::Ternary(TernaryOp::FusedMultiplyAdd) => {
                let code = code(VEX_Vfmadd231ss_xmm_xmm_xmmm32, VEX_Vfmadd231sd_xmm_xmm_xmmm64);
                let (sum, left, right) = (self.value(inputs[2]), self.value(inputs[0]), self.source(inputs[1], size));
                self.plain(code, &[Arg::Tied(result, sum, size), Arg::Use(left, size), right]);
                return Some(());
            }
            _ => return None,
        };
        let swaps = matches!(op, Op::Binary(op) if op.is_commutative())
            && (self.can_fold(inputs[0], size) || self.graph.as_const(inputs[0]).is_some());
        let [a, b] = if swaps { [inputs[1], inputs[0]] } else { [inputs[0], inputs[1]] };
        let (left, right) = (self.value(a), self.source(b, size));
        self.plain(code, &[Arg::Def(result, size), Arg::Use(left, size), right]);
        Some(())
    }

    fn integer_for_v3(&mut self, op: Op) -> Option<()> {
        use BinaryOp::{And, Rotl, Rotr, Sar, Shl, Shr};
        let size =
            if matches!(op, Op::Binary(And | Shl)) { self.working_size(self.node) } else { self.size_of(self.node) };
        let code = |dword: Code, qword: Code| if size == Size::Dword { dword } else { qword };
        let (graph, result) = (self.graph, Arg::Def(self.result(), size));
        match (op, graph.inputs(self.node)) {
            (Op::Unary(UnaryOp::Clz), &[a]) => self.count(code(Lzcnt_r32_rm32, Lzcnt_r64_rm64), a, size),
            (Op::Unary(UnaryOp::Ctz), &[a]) => self.count(code(Tzcnt_r32_rm32, Tzcnt_r64_rm64), a, size),
            (Op::Binary(op @ (Shl | Shr | Sar)), &[a, count]) if graph.as_const(count).is_none() => {
                let code = match op {
                    Shl => code(VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64),
                    Shr => code(VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64),
                    _ => code(VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64),
                };
                let (count, source) = (self.shift_count(count, size), self.source(a, size));
                self.plain(code, &[result, source, Arg::Use(count, size)]);
            }
            (Op::Binary(op @ (Rotl | Rotr)), &[a, count]) => {
                let count = graph.as_const(count)? as i32;
                let right = if op == Rotr { count } else { count.wrapping_neg() } & (size.bits() as i32 - 1);
                let (code, source) = (code(VEX_Rorx_r32_rm32_imm8, VEX_Rorx_r64_rm64_imm8), self.source(a, size));
                self.plain(code, &[result, source, Arg::Immediate(right, OpKind::Immediate8)]);
            }
            (Op::Binary(And), &[a, b]) if graph.as_const(b).is_none() => {
                let with_minus_one = |node: NodeId, op: BinaryOp| {
                    let (inner, constant) = graph.as_binary_const(node, op)?;
                    (constant == -1 && self.is_private(node)).then_some(inner)
                };
                let orders = [(a, b), (b, a)].into_iter();
                if let Some((_, value)) =
                    orders.clone().find(|&(less, value)| with_minus_one(less, BinaryOp::Add) == Some(value))
                {
                    let value = Arg::Any(self.value(value), size);
                    self.plain(code(VEX_Blsr_r32_rm32, VEX_Blsr_r64_rm64), &[result, value]);
                } else {
                    let (mask, value) =
                        orders.clone().find_map(|(not, value)| Some((with_minus_one(not, BinaryOp::Xor)?, value)))?;
                    let (mask, source) = (Arg::Use(self.value(mask), size), self.source(value, size));
                    self.plain(code(VEX_Andn_r32_r32_rm32, VEX_Andn_r64_r64_rm64), &[result, mask, source]);
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Some processors wait for the old value of the result's register, so that had better be the operand.
    fn count(&mut self, code: Code, node: NodeId, size: Size) {
        let value = self.value(node);
        self.plain(code, &[Arg::Tied(self.result(), value, size), Arg::Use(value, size)]);
    }
}
