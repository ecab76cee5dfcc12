//! Which bits of each value are wanted, and which are known to be zero in its register.
//!
//! A register holds garbage above a narrow value, unless the instruction that wrote it is known to clear those bits.
//! A conversion that would change no wanted bit needs no code: it shares its operand's register.

use shoal_codegen::flow::Flow;
use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{BinaryOp, Graph, Kinds, NodeId, Op, TernaryOp, Type, UnaryOp};

use crate::x86::Size;

/// What selection knows of a node before it starts.
#[derive(Clone, Copy)]
pub(super) struct Facts {
    /// The node whose register holds this one's value.
    pub(super) holder: NodeId,
    /// Counts block starts and effects. Memory is the same at two nodes of one epoch.
    pub(super) epoch: u32,
    /// Its place among all nodes.
    pub(super) rank: u32,
    /// All but this many low bits of the register are zero.
    pub(super) bits: u8,
    /// Whether a user reads more than the low 32 bits.
    pub(super) is_wide: bool,
    /// Whether another node's instruction does its work.
    pub(super) is_covered: bool,
}

/// The nodes of `whole` are computed at their full width, whoever wants them.
pub(super) fn analyze(
    graph: &Graph,
    schedule: &Schedule,
    flow: &Flow,
    whole: impl Iterator<Item = NodeId>,
    fast: bool,
) -> Vec<Facts> {
    let unknown =
        |index| Facts { holder: NodeId::new(index), epoch: 0, rank: 0, bits: 64, is_wide: fast, is_covered: false };
    let mut facts: Vec<Facts> = (0..graph.id_bound()).map(unknown).collect();
    whole.for_each(|node| facts[node.index()].is_wide = true);
    if !fast {
        find_wide(graph, schedule, &mut facts);
        choose_clean(graph, &mut facts);
    }
    let (mut epoch, mut rank) = (0, 0);
    for run in flow.runs() {
        epoch += 1;
        for &node in run.iter().flat_map(|&block| schedule.nodes(block)) {
            let op = graph.op(node);
            rank += 1;
            (facts[node.index()].epoch, facts[node.index()].rank) = (epoch, rank);
            if op.is_control() {
                epoch += u32::from(op.is_effect());
            } else if let Some(source) = same_register(graph, &facts, node) {
                let Facts { holder, bits, .. } = facts[source.index()];
                (facts[node.index()].holder, facts[node.index()].bits) = (holder, bits);
            } else if !is_given(op) {
                facts[node.index()].bits = significant_bits(graph, &facts, node);
            }
        }
    }
    facts
}

/// The size at which to compute an operation whose low bits depend only on its operands' low bits.
#[inline]
pub(super) fn working_size(graph: &Graph, facts: &[Facts], node: NodeId) -> Size {
    let is_narrow = match (graph.op(node), graph.operands(node)) {
        _ if graph.ty(node).bits() < 64 => true,
        (Op::Binary(BinaryOp::And), &[_, mask]) if graph.as_const(mask).is_some_and(|mask| mask >> 32 == 0) => true,
        (Op::Binary(BinaryOp::Shl), &[_, count]) if graph.as_const(count).is_none_or(|count| count & 32 != 0) => false,
        _ => !facts[node.index()].is_wide,
    };
    if is_narrow { Size::Dword } else { Size::Qword }
}

fn find_wide(graph: &Graph, schedule: &Schedule, facts: &mut [Facts]) {
    use BinaryOp::*;
    let cfg = schedule.cfg();
    // A phi comes before the values of its back edges, so it cannot wait for its turn.
    for phi in graph.nodes_of(Kinds::PHI) {
        graph.inputs(phi).iter().for_each(|input| facts[input.index()].is_wide = true);
    }
    for &node in cfg.blocks().rev().flat_map(|block| schedule.nodes(block).iter().rev()) {
        let inputs = graph.inputs(node);
        let wide = match graph.op(node) {
            Op::Unary(UnaryOp::Trunc) | Op::Phi => &[],
            Op::Binary(Add | Sub | Mul | And | Or | Xor | Shl) if working_size(graph, facts, node) == Size::Dword => {
                &[]
            }
            Op::Select if graph.ty(node).is_int() && !facts[node.index()].is_wide => &inputs[..1],
            Op::Binary(Shl | Shr | Sar | Rotl | Rotr) => &inputs[..1],
            _ => inputs,
        };
        wide.iter().for_each(|input| facts[input.index()].is_wide = true);
    }
}

/// Whether no instruction of its own computes the node's value.
fn is_given(op: Op) -> bool {
    matches!(op, Op::Phi | Op::Param(_)) || op.is_result()
}

/// Marks the `i32` phis, parameters and results of calls that are to have their high halves cleared as they come in.
///
/// Their extensions then share their registers. Most of what flows into a phi is clean already.
fn choose_clean(graph: &Graph, facts: &mut [Facts]) {
    let is_extension =
        |&node: &NodeId| matches!(graph.op(node), Op::Unary(UnaryOp::Zext)) && facts[node.index()].is_wide;
    let mut pending: Vec<NodeId> =
        graph.nodes_of(Kinds::UNARY).filter(is_extension).map(|node| graph.operand(node)).collect();
    while let Some(node) = pending.pop() {
        let op = graph.op(node);
        let can_be_cleared = is_given(op) && (!op.is_result() || graph.op(graph.effect_of(node)).is_call());
        if can_be_cleared && graph.ty(node) == Type::I32 && std::mem::replace(&mut facts[node.index()].bits, 32) != 32 {
            pending.extend(graph.operands(node));
        }
    }
}

/// The input whose register already holds all the wanted bits of `node`.
fn same_register(graph: &Graph, facts: &[Facts], node: NodeId) -> Option<NodeId> {
    use BinaryOp::{Add, Or, PtrAdd, Sar, Shl, Shr, Sub, Xor};
    let bits = |input: NodeId| u32::from(facts[input.index()].bits);
    let only_low_half = |input| graph.ty(input) == Type::I32 && !facts[node.index()].is_wide;
    match (graph.op(node), graph.operands(node)) {
        (Op::Unary(UnaryOp::Trunc | UnaryOp::PtrToInt | UnaryOp::IntToPtr), &[a]) | (Op::Phi, &[a]) => Some(a),
        (Op::Unary(UnaryOp::Zext), &[a]) if bits(a) <= graph.ty(a).bits() || only_low_half(a) => Some(a),
        (Op::Unary(UnaryOp::Sext), &[a]) if bits(a) < graph.ty(a).bits() || only_low_half(a) => Some(a),
        // The last pass may leave these, when it finds a constant.
        (Op::Binary(Add | PtrAdd | Sub | Or | Xor | Shl | Shr | Sar), &[a, b]) if graph.as_const(b) == Some(0) => {
            Some(a)
        }
        (Op::Binary(BinaryOp::And), &[a, mask]) => {
            let kept = graph.as_const(mask)?.trailing_ones();
            (bits(a) <= kept || kept >= 32 && !facts[node.index()].is_wide).then_some(a)
        }
        _ => None,
    }
}

fn significant_bits(graph: &Graph, facts: &[Facts], node: NodeId) -> u8 {
    use BinaryOp::*;
    let bits = |input: NodeId| match graph.as_const(input) {
        Some(value) => 64 - value.leading_zeros(),
        None => u32::from(facts[input.index()].bits),
    };
    let (ty, working) = (graph.ty(node), || working_size(graph, facts, node).bits());
    let bits = match (graph.op(node), graph.operands(node)) {
        _ if ty.uses_float_registers() => 64,
        (Op::Load(_), _) => ty.bits(),
        (Op::Compare(_) | Op::FloatCompare(_) | Op::Ternary(TernaryOp::Carry), _) => 1,
        (Op::Binary(op), _) if op.overflow_of().is_some() => 1,
        (Op::Unary(UnaryOp::Zext), &[a]) => graph.ty(a).bits(),
        (Op::Unary(UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount), _) => 7,
        (Op::Binary(And), &[a, b]) => bits(a).min(bits(b)).min(working()),
        (Op::Binary(Or | Xor), &[a, b]) | (Op::Select, &[_, a, b]) => bits(a).max(bits(b)).min(working()),
        (Op::Binary(Add | Sub | Mul), _) => working(),
        (Op::Binary(Shl), _) if ty.bits() >= 32 => working(),
        (Op::Binary(Shr), &[a, count]) if ty.bits() >= 32 => {
            let count = graph.as_const(count).map_or(0, |count| count as u32 % ty.bits());
            bits(a).min(ty.bits()).saturating_sub(count)
        }
        (Op::Binary(Sar | Rotl | Rotr) | Op::Divide(_), _) if ty == Type::I32 => 32,
        (Op::Unary(UnaryOp::Sext), _) if ty.bits() <= 32 => 32,
        _ => 64,
    };
    bits as u8
}
