//! Reordering the terms of a sum, so that an iteration waits for the one before as briefly as it can.

use shoal_ir_graph::{BinaryOp, Graph, NodeId, Op};

use crate::nest::{Loop, Nest};

const MAX_TERMS: usize = 8;
/// When a value carried from the iteration before is taken to be ready. Counters run ahead of it.
const CARRIED: u32 = 20;

#[derive(Clone, Copy)]
struct Term {
    value: NodeId,
    is_negated: bool,
    /// How many operations lie between it and the root.
    depth: u32,
    ready: u32,
}

/// The operation that can join the terms of `node` in any order.
fn joining_op(graph: &Graph, node: NodeId) -> Option<BinaryOp> {
    match graph.op(node) {
        Op::Binary(BinaryOp::Add | BinaryOp::Sub) => Some(BinaryOp::Add),
        Op::Binary(BinaryOp::Xor) => Some(BinaryOp::Xor),
        _ => None,
    }
}

fn is_inner(graph: &Graph, node: NodeId) -> bool {
    let op = joining_op(graph, node);
    op.is_some() && graph.sole_user(node).is_some_and(|user| joining_op(graph, user) == op)
}

/// Whether `node` is the whole of a sum, or an exclusive or, of three or more terms.
pub(crate) fn is_long_sum(graph: &Graph, node: NodeId) -> bool {
    joining_op(graph, node).is_some()
        && graph.inputs(node).iter().any(|&input| is_inner(graph, input))
        && !is_inner(graph, node)
}

/// Rebuilds the sum with its invariant terms first, where they are hoisted, and the term that is ready last at the end.
pub(crate) fn reorder_terms(graph: &mut Graph, nest: &Nest, of: &Loop, root: NodeId) -> Option<()> {
    let op = joining_op(graph, root)?;
    let (mut terms, mut pending) = (Vec::new(), vec![(root, false, 0)]);
    while let Some((value, is_negated, depth)) = pending.pop() {
        if value == root || is_inner(graph, value) && nest.varies(graph, of, value) {
            let subtracts = graph.op(value) == Op::Binary(BinaryOp::Sub);
            pending.push((graph.input(value, 1), is_negated != subtracts, depth + 1));
            pending.push((graph.input(value, 0), is_negated, depth + 1));
        } else {
            terms.push(Term { value, is_negated, depth, ready: ready_time(graph, nest, of, value, 4) });
        }
        if terms.len() + pending.len() > MAX_TERMS {
            return None;
        }
    }

    let before = terms.iter().map(|term| term.ready + term.depth).max()?;
    terms.sort_by_key(|term| term.ready);
    let first = terms.iter().position(|term| !term.is_negated)?;
    terms[..=first].rotate_right(1);
    let after = terms[1..].iter().fold(terms[0].ready, |time, term| time.max(term.ready) + 1);
    let invariants = terms.iter().take_while(|term| term.ready == 0);
    let hoists = invariants.filter(|term| graph.as_const(term.value).is_none()).count() > 1;
    if !hoists && (after >= before || before < CARRIED) {
        return None;
    }

    let (ty, position) = (graph.ty(root), graph.position(root));
    let sum = terms[1..].iter().fold(terms[0].value, |sum, term| {
        graph.add(Op::Binary(if term.is_negated { BinaryOp::Sub } else { op }), ty, &[sum, term.value], position)
    });
    graph.replace(root, sum);
    Some(())
}

/// Roughly when `node` is ready, in cycles, looking `depth` levels down.
fn ready_time(graph: &Graph, nest: &Nest, of: &Loop, node: NodeId, depth: u32) -> u32 {
    let op = graph.op(node);
    if graph.ty(node) == shoal_ir_graph::Type::Control || !nest.varies(graph, of, node) {
        0
    } else if nest.counter(graph, of, node).is_some() {
        1
    } else if depth == 0 || !op.may_reorder() {
        CARRIED
    } else {
        let latency = match op {
            Op::Load(_) | Op::Binary(BinaryOp::Mul) => 3,
            Op::Divide(_) => 12,
            _ => 1,
        };
        latency
            + graph.inputs(node).iter().map(|&input| ready_time(graph, nest, of, input, depth - 1)).max().unwrap_or(0)
    }
}
