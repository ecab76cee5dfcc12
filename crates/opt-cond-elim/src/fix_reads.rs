//! Pinning each floating access where the schedule put it.

use shoal_ir_graph::{Graph, Kinds, NodeId, Op, Stage};

/// Drops the refinements, guards and memory states of a scheduled graph, leaving it [`Stage::Fixed`].
///
/// From then on the places alone keep a load or a division below what makes it safe, so a test can be deleted without
/// finding a new guard for them. A graph at any other stage is left as it is. Takes O(nodes + edges).
pub fn fix_reads(graph: &mut Graph) {
    if graph.stage() != Stage::Scheduled {
        return;
    }
    let mut chain = Vec::new();
    for node in graph.nodes_of(Kinds::GUARDED).collect::<Vec<NodeId>>() {
        match graph.op(node) {
            Op::Refine(_) => {
                // Resolving a whole chain at once moves each use only once.
                let mut value = node;
                while let Op::Refine(_) = graph.op(value) {
                    chain.push(value);
                    value = graph.operand(value);
                }
                chain.iter().for_each(|&refinement| graph.move_uses(refinement, value));
                chain.drain(..).for_each(|refinement| graph.replace(refinement, value));
            }
            op if op.is_guarded() && op.may_fault() => graph.set_state(node, Graph::ANYWHERE),
            op if op.is_guarded() => graph.pin(node, Graph::ANYWHERE),
            _ => {}
        }
    }
    graph.mark_fixed();
}
