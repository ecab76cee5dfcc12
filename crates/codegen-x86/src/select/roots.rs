//! What code does for a collector, which finds objects through registers and frames.

use iced_x86::Code;
use shoal_ir_graph::analysis::{Schedule, bases_to_keep};
use shoal_ir_graph::{Graph, Intrinsic, NodeId, Op, Symbols};

use super::Selector;
use super::operands::Arg;
use crate::machine::{Address, Base};
use crate::x86::Size;

/// As [`bases_to_keep`], but none if the module has no collector.
pub(super) fn kept_bases(symbols: &Symbols, graph: &Graph, schedule: &Schedule) -> Vec<(NodeId, NodeId)> {
    if symbols.collection().is_some() { bases_to_keep(graph, schedule) } else { Vec::new() }
}

pub(super) fn shows_its_frame(symbols: &Symbols, graph: &Graph, schedule: &Schedule) -> bool {
    let is_top = |&node: &NodeId| matches!(graph.op(node), Op::Call(id) if symbols.as_intrinsic(id) == Some(Intrinsic::StackTop));
    symbols.collection().is_some() && schedule.cfg().blocks().flat_map(|block| schedule.cfg().chain(block)).any(is_top)
}

impl Selector<'_> {
    /// A pin is left only where there is no heap to pin in.
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic) {
        if intrinsic == Intrinsic::StackTop
            && let Some(result) = self.wanted_result()
        {
            self.plain(Code::Lea_r64_m, &[Arg::Def(result, Size::Qword), Arg::Memory(Address::new(Base::Outgoing, 0))]);
        }
        self.graph.arguments(self.node).iter().for_each(|&address| self.keep(address));
    }

    /// Follows the call being covered with a use of each address that must outlive it.
    pub(super) fn keep_bases(&mut self) {
        let mut next = self.kept_bases.partition_point(|&(call, _)| call < self.node);
        while let Some(&(_, base)) = self.kept_bases.get(next).filter(|&&(call, _)| call == self.node) {
            self.keep(base);
            next += 1;
        }
    }

    /// An instruction that does nothing with `address`, but for which the register allocator, and its checker, see to it.
    fn keep(&mut self, address: NodeId) {
        if self.as_constant(address).is_none() {
            let address = self.value(address);
            self.plain(Code::Nop_rm64, &[Arg::Use(address, Size::Qword)]);
        }
    }
}
