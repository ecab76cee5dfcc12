//! Two nodes that one instruction computes: a result with its overflow or carry, or both halves of a product.

use iced_x86::{Code, OpKind};
use regalloc2::{RegClass, VReg};
use shoal_codegen::machine::Constant;
use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, Cond, Graph, Kinds, NodeId, NodeMap, Op, TernaryOp, Type};

use super::Selector;
use super::operands::{Arg, fixed_def, fixed_use};
use crate::machine::Form;
use crate::x86::{self, Condition, Size};

/// How many users of an operand are searched for the other half.
const MAX_SEARCHED: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Pair {
    /// The wrapped result.
    pub(super) low: NodeId,
    /// What did not fit.
    pub(super) high: NodeId,
    /// Where the instruction goes: at the earlier of the two, or at the branch that tests `high`.
    leader: NodeId,
}

/// Each pair, under all three of its nodes.
pub(super) fn find(graph: &Graph, schedule: &Schedule) -> HashMap<NodeId, Pair> {
    if graph.nodes_of(Kinds::ARITHMETIC).all(|node| low_half(graph, node).is_none()) {
        return HashMap::default();
    }
    let (mut pairs, mut has_passed) = (HashMap::default(), NodeMap::new(graph, false));
    for block in schedule.cfg().blocks() {
        for &high in schedule.nodes(block) {
            has_passed[high] = true;
            let Some(low) = low_half(graph, high).filter(|low| !pairs.contains_key(low)) else { continue };
            let Some(home) = schedule.block_of(low) else { continue };
            let tail = schedule.cfg().tail(block);
            let is_tested = matches!(graph.op(tail), Op::Branch(_))
                && overflow_tested(graph, graph.tested(tail)).is_some_and(|(test, _)| test == high);
            let is_needed_here =
                |user: NodeId| schedule.block_of(user) == Some(block) && !matches!(graph.op(user), Op::Phi);
            let can_wait =
                || schedule.cfg().dominators().dominates(block, home) && !graph.users(low).any(is_needed_here);
            let leader = match is_tested {
                true if can_wait() => tail,
                false if home == block => {
                    if has_passed[low] {
                        low
                    } else {
                        high
                    }
                }
                _ => continue,
            };
            pairs.extend([low, high, leader].map(|node| (node, Pair { low, high, leader })));
        }
    }
    pairs
}

/// The wrapped result that goes with `high`, if the graph has it. Narrow ones are left apart, for their garbage bits.
#[inline]
fn low_half(graph: &Graph, high: NodeId) -> Option<NodeId> {
    let wanted = match graph.op(high) {
        Op::Binary(BinaryOp::MulHighSigned | BinaryOp::MulHighUnsigned) if graph.ty(high) == Type::I64 => {
            Op::Binary(BinaryOp::Mul)
        }
        Op::Binary(op) => Op::Binary(op.overflow_of()?.0),
        Op::Ternary(TernaryOp::Carry) => Op::Ternary(TernaryOp::AddCarrying),
        _ => return None,
    };
    let (ty, operands) = (Some(graph.ty(high)).filter(|ty| ty.bits() >= 32)?, graph.inputs(high));
    let is_half = |&user: &NodeId| match (wanted, graph.op(user), graph.inputs(user)) {
        (Op::Binary(BinaryOp::Sub), Op::Binary(BinaryOp::Add), &[a, b]) => {
            let negated = graph.as_const(operands[1]).map(|bits| ty.wrap(bits.wrapping_neg()));
            a == operands[0] && negated.is_some() && graph.as_const(b) == negated
        }
        (Op::Binary(op), found, &[a, b]) if op.is_commutative() && [b, a] == operands => found == wanted,
        (_, found, inputs) => found == wanted && inputs == operands,
    };
    let variable = operands.iter().find(|&&operand| graph.as_const(operand).is_none())?;
    // A sum with zero gets no code at all.
    if graph.as_const(operands[1]) == Some(0) {
        return None;
    }
    graph.users(*variable).take(MAX_SEARCHED).find(is_half)
}

/// The test of overflow that only `condition` needs, and whether the condition holds when that does.
#[inline]
pub(super) fn overflow_tested(graph: &Graph, condition: NodeId) -> Option<(NodeId, bool)> {
    let (test, holds) = match (graph.op(condition), graph.inputs(condition)) {
        (Op::Compare(cond @ (Cond::Eq | Cond::Ne)), &[test, zero]) if graph.as_const(zero) == Some(0) => {
            (test, cond == Cond::Ne)
        }
        _ => (condition, true),
    };
    let is_overflow = matches!(graph.op(test), Op::Binary(op) if op.overflow_of().is_some());
    (is_overflow && graph.sole_user(test).is_some() && graph.sole_user(condition).is_some()).then_some((test, holds))
}

impl Selector<'_> {
    /// Covers either half of `pair`.
    pub(super) fn half(&mut self, pair: Pair) {
        if self.node == pair.leader {
            let [low, high] = [pair.low, pair.high].map(|node| self.vregs[node.index()]);
            self.both_halves(pair.high, [low, high].map(|vreg| Some(vreg).filter(|&vreg| vreg != VReg::invalid())));
        } else if !self.graph.op(pair.leader).is_control() {
            self.value(pair.leader);
        }
    }

    /// Computes those of its halves that are wanted, with the instruction for `node`.
    pub(super) fn both_halves(&mut self, node: NodeId, [low, high]: [Option<VReg>; 2]) {
        let low = low.unwrap_or_else(|| self.fresh_int());
        if let Op::Binary(op @ (BinaryOp::MulHighSigned | BinaryOp::MulHighUnsigned)) = self.graph.op(node) {
            let ([a, b], high) = (self.graph.pair(node), high.unwrap_or_else(|| self.fresh_int()));
            return self.multiply_wide(op == BinaryOp::MulHighSigned, a, b, [low, high]);
        }
        let flag = high.map(|high| (high, self.build_here(Constant::Bits(0), RegClass::Int)));
        let condition = match self.graph.op(node) {
            Op::Ternary(_) => self.add_with_carry(node, low),
            _ => self.overflow(node, low),
        };
        if let Some((high, zero)) = flag {
            self.push(Form::ReadsFlags, condition.set(), &[Arg::Tied(high, zero, Size::Byte)], &[]);
        }
    }

    /// Sets the flags for the overflow that `condition` tests, unless it tests something else or is far off.
    pub(super) fn test_overflow(&mut self, condition: NodeId) -> Option<Condition> {
        let (test, holds) = overflow_tested(self.graph, condition).filter(|&(test, _)| self.is_private(test))?;
        let result = match self.pairs.get(&test) {
            Some(&Pair { low, leader, .. }) if leader == self.node => self.value(low),
            _ => self.fresh_int(),
        };
        let overflows = self.overflow(test, result);
        Some(if holds { overflows } else { overflows.negated() })
    }

    /// Does the operation that `test` is about, and returns the condition under which it has overflowed.
    fn overflow(&mut self, test: NodeId, result: VReg) -> Condition {
        let Op::Binary(op) = self.graph.op(test) else { unreachable!("not a test of overflow") };
        let ([a, b], size) = (self.graph.pair(test), self.size_of(test));
        let (tested, is_signed) = op.overflow_of().expect("a test of overflow");
        match tested {
            BinaryOp::Add => self.alu_into(result, &x86::ADD, Form::Commutative, [a, b], size),
            BinaryOp::Sub => self.alu_into(result, &x86::SUB, Form::Plain, [a, b], size),
            _ if is_signed && size != Size::Byte => {
                let (left, right) = (self.value(a), self.source(b, size));
                self.commutative(Form::Commutative, x86::IMUL.from_memory.at(size), result, left, right, size);
            }
            _ => {
                let rest = self.fresh_int();
                self.multiply_wide(is_signed, a, b, [result, rest]);
            }
        }
        if is_signed { Condition::OVERFLOW } else { Condition::BELOW }
    }

    /// A product of bytes stays in the first register.
    fn multiply_wide(&mut self, is_signed: bool, a: NodeId, b: NodeId, [low, high]: [VReg; 2]) {
        let (size, left, right) = (self.size_of(a), self.value(a), self.value(b));
        let code = if is_signed { x86::WIDE_IMUL.at(size) } else { x86::WIDE_MUL.at(size) };
        let implicit = [fixed_use(left, x86::RAX), fixed_def(low, x86::RAX), fixed_def(high, x86::RDX)];
        self.push(Form::Plain, code, &[Arg::Any(right, size)], &implicit);
    }

    fn add_with_carry(&mut self, node: NodeId, sum: VReg) -> Condition {
        let (size, operands) = (self.size_of(node), self.graph.inputs(node));
        let (left, carry, right) = (self.value(operands[0]), self.value(operands[2]), self.source(operands[1], size));
        self.plain(Code::Bt_rm32_imm8, &[Arg::Use(carry, Size::Dword), Arg::Immediate(0, OpKind::Immediate8)]);
        self.push(Form::ReadsFlags, x86::ADC.at(size), &[Arg::Tied(sum, left, size), right], &[]);
        Condition::BELOW
    }
}
