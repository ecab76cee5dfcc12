//! Integer division. One instruction gives both the quotient and the remainder.

use regalloc2::Operand;
use shoal_ir_graph::{BinaryOp, DivideOp, NodeId, Op};

use super::Selector;
use super::operands::{Arg, fixed_def, fixed_use};
use crate::machine::Form;
use crate::x86::{self, Size};

/// How many users of a dividend are searched for a twin division.
const MAX_SEARCHED: usize = 16;

impl Selector<'_> {
    pub(super) fn divide(&mut self, op: DivideOp) {
        let (graph, [a, b]) = (self.graph, self.graph.pair(self.node));
        let promised = self.other_halves.remove(&self.node);
        let is_twin = |&user: &NodeId| {
            matches!(graph.op(user), Op::Divide(other) if other != op && other.is_signed() == op.is_signed())
                && graph.pair(user) == [a, b]
        };
        if promised.is_none()
            && graph.users(a).take(MAX_SEARCHED).find(is_twin).is_some_and(|twin| self.take_other_half(twin))
        {
            return;
        }
        let bits = |node: NodeId| u32::from(self.facts[node.index()].bits);
        // Small and not negative: the narrow unsigned division gives the same, and sooner.
        let is_small = bits(a).max(bits(b)) < self.graph.ty(a).bits().min(33);
        let signed = op.is_signed() && !is_small;
        let size = if is_small { Size::Dword } else { self.size_of(a).max(Size::Dword) };
        let [dividend, divisor] =
            [a, b].map(|node| if self.size_of(node) < size { self.extended(node, signed) } else { self.value(node) });
        let other = promised.unwrap_or_else(|| self.fresh_int());
        let (quotient, remainder) = if op.is_remainder() { (other, self.result()) } else { (self.result(), other) };
        let safe = self.graph.as_const(b).is_some_and(|divisor| divisor != 0 && divisor != -1);
        let implicit = [fixed_use(dividend, x86::RAX), fixed_def(quotient, x86::RAX), fixed_def(remainder, x86::RDX)];
        let divisor = Arg::Constrained(Operand::reg_use_at_end(divisor), size);
        let code = if signed { x86::IDIV.at(size) } else { x86::DIV.at(size) };
        self.push(Form::Divide { signed, safe }, code, &[divisor], &implicit);
    }

    /// Covers `a - product`, if the product is `a / b * b` and that division is at hand.
    pub(super) fn remainder_by_hand(&mut self, a: NodeId, product: NodeId) -> bool {
        let graph = self.graph;
        let (Op::Binary(BinaryOp::Mul), &[x, y]) = (graph.op(product), graph.inputs(product)) else { return false };
        let is_quotient = |node: NodeId, divisor: NodeId| {
            matches!(graph.op(node), Op::Divide(op) if !op.is_remainder()) && graph.pair(node) == [a, divisor]
        };
        // A difference that is computed in 32 bits has promised to clear the rest.
        self.working_size(self.node) >= self.size_of(a)
            && (is_quotient(x, y) && self.take_other_half(x) || is_quotient(y, x) && self.take_other_half(y))
    }

    /// Has `division` give the value of the node being covered too, if it comes earlier in this block and is free to.
    fn take_other_half(&mut self, division: NodeId) -> bool {
        let (theirs, ours) = (self.facts[division.index()], self.facts[self.node.index()]);
        let is_earlier = theirs.epoch >= self.block_epoch && theirs.rank < ours.rank;
        is_earlier && !self.other_halves.contains_key(&division) && {
            self.value(division);
            self.other_halves.insert(division, self.result());
            true
        }
    }
}
