//! Orders the nodes that share a point.
//!
//! Source order is kept among the nodes that consume short-lived values. The others wait until they are needed, and
//! then the operand that takes the most registers goes first (Sethi and Ullman, 1970).

use shoal_ir_graph::{Graph, NodeId, NodeMap, Op};

use crate::problem::{MAX_AFFINITY, Problem, affinity, is_widely_used, sole_reader, takes_register};

/// When a node runs among those of its point, unless another needs it sooner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// Phis and results.
    Pinned,
    InSourceOrder,
    /// A loop phi's next value: after the uses of the present one, the two can share a register.
    NextTrip,
    /// The same for a counter, which the other next values are likely to read.
    NextCount,
    /// It can be folded into the control node that follows.
    Last,
    OnDemand,
    Done,
}

#[derive(Clone, Copy)]
struct Entry {
    turn: Turn,
    /// How many short-lived values wait on it and on the operands that wait with it.
    holds: u8,
    /// How many registers it takes to compute.
    need: u8,
    /// Of two operands, the one with more goes first.
    urgency: u8,
}

/// Returns every needed node but the leaves, block by block.
pub(crate) fn arrange(graph: &Graph, problem: &Problem, points: &NodeMap<NodeId>) -> Vec<NodeId> {
    let cfg = &problem.cfg;
    let mut entries = take_turns(graph, problem, points);
    // Each point's nodes as a linked list, oldest first.
    let mut next = NodeMap::new(graph, Graph::START);
    for node in (0..graph.id_bound()).rev().map(NodeId::new).filter(|&node| entries[node].turn < Turn::OnDemand) {
        next[node] = std::mem::replace(&mut next[points[node]], node);
    }

    let mut order = Vec::with_capacity(graph.node_count());
    let (mut roots, mut pending) = (Vec::new(), Vec::new());
    for &point in cfg.blocks().flat_map(|block| cfg.chain(block)) {
        order.push(point);
        if next[point] == Graph::START {
            continue;
        }
        let listed = std::iter::successors(Some(next[point]), |&node| Some(next[node]));
        roots.extend(listed.take_while(|&node| node != Graph::START));
        roots.sort_by_key(|&node| entries[node].turn);
        for root in roots.drain(..) {
            if entries[root].turn == Turn::Pinned {
                entries[root].turn = Turn::Done;
                order.push(root);
            } else {
                emit(graph, root, &mut entries, &mut pending, &mut order);
            }
        }
    }
    order
}

/// Appends `root` after those of its operands that are still to be done, which all share its point.
fn emit(graph: &Graph, root: NodeId, entries: &mut NodeMap<Entry>, pending: &mut Vec<NodeId>, order: &mut Vec<NodeId>) {
    if entries[root].turn == Turn::Done {
        return;
    }
    let mut node = root;
    loop {
        let mut first: Option<(NodeId, u8)> = None;
        for &input in graph.inputs(node) {
            let Entry { turn, urgency, .. } = entries[input];
            if turn != Turn::Done && first.is_none_or(|(_, most)| urgency > most) {
                first = Some((input, urgency));
            }
        }
        if let Some((operand, _)) = first {
            pending.push(std::mem::replace(&mut node, operand));
        } else {
            entries[node].turn = Turn::Done;
            order.push(node);
            let Some(user) = pending.pop() else { return };
            node = user;
        }
    }
}

fn take_turns(graph: &Graph, problem: &Problem, points: &NodeMap<NodeId>) -> NodeMap<Entry> {
    let cfg = &problem.cfg;
    let mut entries = NodeMap::new(graph, Entry { turn: Turn::Done, holds: 0, need: 0, urgency: 0 });
    for &node in &problem.floating {
        let (mut holds, mut need) = (0u8, 0u8);
        for &input in graph.inputs(node).iter().filter(|&&input| takes_register(graph.op(input))) {
            let operand = &mut entries[input];
            let is_here = operand.turn != Turn::Done && points[input] == points[node];
            if is_here && operand.holds < 2 && sole_reader(graph, input).is_some() {
                operand.turn = Turn::OnDemand;
                holds = holds.saturating_add(operand.holds);
            } else {
                if is_here && operand.holds == 0 {
                    operand.turn = Turn::OnDemand;
                }
                if holds < 2 && !is_widely_used(graph, input) {
                    holds += 1;
                }
            }
            if is_here {
                need = if need == operand.need { need.saturating_add(1) } else { need.max(operand.need) };
            }
        }
        // What can be folded into its user waits for it, whatever it holds.
        let (holds, urgency) = match affinity(graph, node) {
            0 => (holds, need.max(1).saturating_add(MAX_AFFINITY)),
            affinity => (holds.min(1), MAX_AFFINITY - affinity),
        };
        entries[node] = Entry { turn: Turn::InSourceOrder, holds, need: need.max(1), urgency };
    }

    for edge in &problem.pinned_uses {
        let (user, value, point) = (edge.user, edge.value(graph), edge.point);
        if entries[value].turn != Turn::InSourceOrder {
            continue;
        }
        if !matches!(graph.op(user), Op::Phi) {
            if points[value] == point && entries[value].urgency < MAX_AFFINITY {
                entries[value].turn = Turn::Last;
            }
        } else if cfg.block_of(point) >= cfg.block_of(graph.region_of(user)) {
            let is_count = matches!(*graph.inputs(value), [from, step]
                if graph.unrefined(from) == user && cfg.dominates(points[step], graph.region_of(user)));
            entries[value].turn = if is_count { Turn::NextCount } else { Turn::NextTrip };
        }
    }
    problem.pinned.iter().for_each(|&node| entries[node].turn = Turn::Pinned);
    entries
}
