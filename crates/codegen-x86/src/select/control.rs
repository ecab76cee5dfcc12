//! The ends of blocks.

use regalloc2::{Operand, VReg};
use shoal_codegen::flow::Role;
use shoal_codegen::machine::{Constant, Span};
use shoal_ir_graph::{BlockId, Graph, NodeId, Op, TableId};
use smallvec::SmallVec;

use super::Selector;
use super::operands::Arg;
use crate::machine::Form;
use crate::x86::Size;

impl Selector<'_> {
    /// Ends the machine block `index`, whose last part `block` falls into a region.
    pub(super) fn fall_into_merge(&mut self, index: usize, block: BlockId) {
        let cfg = self.schedule.cfg();
        let merge = cfg.successors(block)[0];
        if let Role::Return(_) = self.task.flow.role(merge) {
            let (exit, values) = self.task.returned_from(block);
            self.node = exit;
            return self.leave(&values);
        }
        let argument = |graph: &Graph, phi: NodeId| graph.phi_values(phi)[cfg.merge_index(block)];
        self.out.blocks[index].arguments = self.pool_phis(merge, argument, |selector, phi| {
            let value = argument(selector.graph, phi);
            match selector.as_constant(selector.facts[value.index()].holder) {
                // As with a parameter, its users count on a clear high half.
                _ if selector.must_be_cleared(phi) && selector.graph.as_const(value).is_none() => {
                    selector.extended(value, false)
                }
                None | Some(Constant::Bits(_)) => selector.value(value),
                // The phi may live in memory, and only a general register can be given an address.
                Some(address) => selector.build_here(address, regalloc2::RegClass::Int),
            }
        });
        self.pseudo(Form::Jump, &[]);
    }

    /// Lists the register that `each` gives for each phi of `block`. If that is split, the high half of its `value` follows.
    pub(super) fn pool_phis(
        &mut self,
        block: BlockId,
        value: impl Fn(&Graph, NodeId) -> NodeId,
        mut each: impl FnMut(&mut Self, NodeId) -> VReg,
    ) -> Span {
        let (graph, start) = (self.graph, self.out.values.len());
        for &phi in self.schedule.nodes(block)[1..].iter().take_while(|&&node| matches!(graph.op(node), Op::Phi)) {
            let vreg = each(self, phi);
            let high = self.high_if_split(value(graph, phi));
            self.out.values.extend([vreg].into_iter().chain(high));
        }
        Span::new(start, self.out.values.len())
    }

    pub(super) fn branch(&mut self, block: BlockId) {
        let cfg = self.schedule.cfg();
        let condition = self.graph.tested(self.node);
        let holds = self.test_for_one(condition);
        for (&arm, condition) in cfg.successors(block).iter().zip([holds, holds.negated()]) {
            if let (Role::Trap, Op::Trap(cause)) = (self.task.flow.role(arm), self.graph.op(cfg.tail(arm))) {
                self.node = cfg.tail(arm);
                return self.trap(Form::TrapIf(condition, cause));
            }
        }
        self.pseudo(Form::Branch(holds), &[]);
    }

    pub(super) fn switch(&mut self, table: TableId) {
        if self.graph.switch_table(table).arm_count() == 1 {
            return self.pseudo(Form::Jump, &[]);
        }
        let key = self.graph.tested(self.node);
        // A negative key is as far from all the others if it is read as unsigned, which mostly takes no instruction.
        let has_negative = self.graph.switch_table(table).cases().iter().any(|&(key, _)| key < 0);
        let key = Operand::reg_use(self.extended(key, has_negative));
        let operands = [key, Operand::reg_temp(self.fresh_int()), Operand::reg_temp(self.fresh_int())];
        self.pseudo(Form::Switch(table), &operands);
    }

    /// Its fields are the details that are not constants, wherever they are: the test has just read them.
    pub(super) fn trap(&mut self, form: Form) {
        let graph = self.graph;
        let details = graph.trap_details(self.node).iter().filter(|&&detail| graph.as_const(detail).is_none());
        let fields: SmallVec<[Arg; 2]> = details.map(|&detail| Arg::Any(self.value(detail), Size::Qword)).collect();
        self.push(form, iced_x86::Code::INVALID, &fields, &[]);
    }
}
