//! Addresses inside objects. A collector updates only an object's own, so the others are computed again at each use.

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BinaryOp, Graph, NodeId, Op, Type};

use super::is_reference;

const SUM: Op = Op::Binary(BinaryOp::PtrAdd);

/// An address, as its base and then its `i64` offset.
type Parts = [NodeId; 2];

/// A copy of the fixed `graph` in which each sum on a reference comes just before its only user, unless there is none.
///
/// A phi or select of such sums becomes one of their bases and one of their offsets.
pub(crate) fn recompute_derived(graph: &Graph) -> Option<Graph> {
    let derived = find_derived(graph);
    if derived.is_empty() {
        return None;
    }
    let (schedule, mut graph) = (Schedule::of(graph), graph.clone());
    let (mut parts, mut choices) = (HashMap::<NodeId, Parts>::default(), Vec::new());
    let mut order = Vec::with_capacity(2 * graph.node_count());
    for &node in schedule.cfg().blocks().flat_map(|block| schedule.nodes(block)) {
        let (op, inputs, position) = (graph.op(node), graph.inputs(node).to_vec(), graph.position(node));
        if !derived.contains(&node) {
            for (index, whole) in
                inputs.iter().enumerate().filter_map(|(index, input)| Some((index, parts.get(input)?)))
            {
                let sum = graph.add(SUM, Type::Ptr, whole, position);
                graph.set_input(node, index, sum);
                order.push(sum);
            }
            order.push(node);
        } else if op != SUM {
            // Its values are added later, as a phi may come before them.
            let halves = [Type::Ptr, Type::I64].map(|ty| graph.add(op, ty, &inputs[..1], position));
            order.extend(halves);
            parts.insert(node, halves);
            choices.push(node);
        } else if let Some(&[base, before]) = parts.get(&inputs[0]) {
            let offset = graph.add(Op::Binary(BinaryOp::Add), Type::I64, &[before, inputs[1]], position);
            order.push(offset);
            parts.insert(node, [base, offset]);
        } else {
            parts.insert(node, graph.pair(node));
        }
    }
    let zero = graph.constant(Type::I64, 0);
    for choice in choices {
        for value in graph.inputs(choice).split_at(1).1.to_vec() {
            let halves = parts.get(&value).copied().unwrap_or([value, zero]);
            parts[&choice].into_iter().zip(halves).for_each(|(half, input)| graph.push_input(half, input));
        }
    }
    graph.set_schedule(order);
    graph.sweep();
    Some(graph)
}

/// The sums on references, and the sums, phis and selects that they flow into.
fn find_derived(graph: &Graph) -> HashSet<NodeId> {
    let is_first_sum = |&node: &NodeId| graph.op(node) == SUM && is_reference(graph, graph.pair(node)[0]);
    let mut pending: Vec<NodeId> = graph.nodes().filter(is_first_sum).collect();
    let mut derived = HashSet::default();
    while let Some(node) = pending.pop() {
        if derived.insert(node) {
            pending.extend(graph.users(node).filter(|&user| matches!(graph.op(user), SUM | Op::Phi | Op::Select)));
        }
    }
    derived
}
