//! Stack maps: each reference that outlives a call waits in the frame, where a collector can find and change it.
//!
//! The references become further operands of their calls, so the allocator and its checker need know nothing more.

mod derived;

use regalloc2::{Operand, OperandKind, VReg};
use shoal_ir_graph::{BinaryOp, Graph, NodeId, Op, Type, UnaryOp};

use crate::machine::{Function, Kind, Span};
pub(crate) use derived::recompute_derived;

/// Whether `node` may be the address of an object that a collector moves.
pub fn is_reference(graph: &Graph, node: NodeId) -> bool {
    let may_be_one = match graph.op(node) {
        Op::Param(_) => true,
        Op::Binary(BinaryOp::PtrAdd) | Op::Unary(UnaryOp::IntToPtr) => false,
        op => !op.is_leaf(),
    };
    may_be_one && graph.ty(node) == Type::Ptr
}

/// Gives each call an operand without a fixed register for each reference that is live after it.
///
/// The allocator's own liveness may be approximate, and a dead slot may hold anything. So this is found apart.
pub(crate) fn list_at_calls(graph: &Graph, function: &mut Function) {
    if function.references.is_empty() || !function.blocks.iter().any(|block| block.calls) {
        return;
    }
    let mut is_reference = vec![false; function.vreg_count as usize];
    function.references.iter().for_each(|vreg| is_reference[vreg.vreg()] = true);
    for (block, mut live) in live_out(function, &is_reference).into_iter().enumerate() {
        if !function.blocks[block].calls {
            continue;
        }
        live.extend(function.arguments(block).iter().filter(|vreg| is_reference[vreg.vreg()]));
        let mut live: std::collections::BTreeSet<VReg> = live.into_iter().collect();
        for position in function.blocks[block].insts.range().rev() {
            let inst = function.insts[position];
            for operand in function.operands_of(position).iter().filter(|operand| operand.kind() == OperandKind::Def) {
                live.remove(&operand.vreg());
            }
            if inst.kind == Kind::Call && graph.op(inst.node).is_call() && !live.is_empty() {
                let start = function.operands.len();
                function.operands.extend_from_within(inst.operands.range());
                function.operands.extend(live.iter().map(|&vreg| Operand::any_use(vreg)));
                function.insts[position].operands = Span::new(start, function.operands.len());
            }
            let read =
                function.operands[inst.operands.range()].iter().filter(|operand| operand.kind() == OperandKind::Use);
            live.extend(read.map(|operand| operand.vreg()).filter(|vreg| is_reference[vreg.vreg()]));
        }
    }
}

/// For each block that calls, the references that later blocks need. Each is followed from its uses up to its definition.
fn live_out(function: &Function, is_reference: &[bool]) -> Vec<Vec<VReg>> {
    let (mut homes, mut uses) = (vec![0; is_reference.len()], Vec::new());
    for (block, data) in function.blocks.iter().enumerate() {
        function.params(block).iter().for_each(|param| homes[param.vreg()] = block);
        uses.extend(function.arguments(block).iter().map(|&argument| (argument, block)));
        for operand in data.insts.range().flat_map(|position| function.operands_of(position)) {
            match operand.kind() {
                OperandKind::Def => homes[operand.vreg().vreg()] = block,
                OperandKind::Use => uses.push((operand.vreg(), block)),
            }
        }
    }
    uses.retain(|&(vreg, block)| is_reference[vreg.vreg()] && homes[vreg.vreg()] != block);
    uses.sort_unstable();

    let mut live_out = vec![Vec::new(); function.blocks.len()];
    let mut last_seen = vec![VReg::invalid(); function.blocks.len()];
    for (vreg, block) in uses {
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            for from in function.predecessors(block).iter().map(|from| from.index()) {
                if std::mem::replace(&mut last_seen[from], vreg) != vreg {
                    live_out[from].extend(function.blocks[from].calls.then_some(vreg));
                    pending.extend((homes[vreg.vreg()] != from).then_some(from));
                }
            }
        }
    }
    live_out
}
