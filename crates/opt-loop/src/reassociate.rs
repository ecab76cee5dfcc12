//! Reordering the terms of a sum, so that an iteration waits for the one before as briefly as it can.

use shoal_ir_graph::analysis::Loop;
use shoal_ir_graph::{BinaryOp, Emit, Graph, NodeId, Op, Target, Work};

const MAX_TERMS: usize = 8;
/// How many operations before a term count towards when it is ready.
const LOOKBACK: u32 = 4;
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
pub(crate) fn reorder_terms(graph: &mut Graph, shape: &Loop<'_>, target: &Target, root: NodeId) -> Option<()> {
    let op = joining_op(graph, root)?;
    let (mut terms, mut pending) = (Vec::new(), vec![(root, false, 0)]);
    while let Some((value, is_negated, depth)) = pending.pop() {
        if value == root || is_inner(graph, value) && shape.varies(graph, value) {
            let subtracts = matches!(graph.op(value), Op::Binary(BinaryOp::Sub));
            let [left, right] = graph.pair(value);
            pending.extend([(right, is_negated != subtracts, depth + 1), (left, is_negated, depth + 1)]);
        } else {
            terms.push(Term { value, is_negated, depth, ready: ready_time(graph, shape, target, value, LOOKBACK) });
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

    let mut emit = graph.at(root);
    let join = |sum, term: &Term| emit.binary(if term.is_negated { BinaryOp::Sub } else { op }, sum, term.value);
    let sum = terms[1..].iter().fold(terms[0].value, join);
    graph.replace(root, sum);
    Some(())
}

/// Roughly when `node` is ready in its trip, looking `depth` levels down.
fn ready_time(graph: &Graph, shape: &Loop<'_>, target: &Target, node: NodeId, depth: u32) -> u32 {
    if !shape.varies(graph, node) {
        0
    } else if shape.counter(graph, node).is_some() {
        1
    } else if depth == 0 || !graph.op(node).may_reorder() {
        CARRIED
    } else {
        let operands = graph.operands(node).iter().map(|&operand| ready_time(graph, shape, target, operand, depth - 1));
        operands.max().unwrap_or(0) + target.time(Work::of(graph, node))
    }
}
