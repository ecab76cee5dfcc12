//! The quick test that spares most functions the real work.

use std::hash::{Hash, Hasher};

use shoal_ir_graph::hash::MixedHasher;
use shoal_ir_graph::{Graph, Kinds, NodeId, Op};

/// The phis that look like another phi of their region, as far as two operations back. No other phi has a twin.
pub(super) fn find(graph: &Graph) -> Vec<NodeId> {
    let mut suspects = Vec::new();
    let mut phis: Vec<(u64, NodeId)> = Vec::new();
    for region in graph.nodes_of(Kinds::REGION) {
        phis.clear();
        phis.extend(graph.phis(region).map(|phi| (0, phi)));
        if phis.len() < 2 {
            continue;
        }
        phis.iter_mut().for_each(|(print, phi)| *print = fingerprint(graph, *phi));
        phis.sort_unstable();
        let lookalikes = phis.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
        suspects.extend(lookalikes.flatten().map(|&(_, phi)| phi));
    }
    suspects
}

fn fingerprint(graph: &Graph, phi: NodeId) -> u64 {
    let mut hasher = MixedHasher::default();
    for &value in graph.phi_values(phi) {
        let value = graph.unrefined(value);
        let operands = if graph.op(value).may_reorder() { graph.inputs(value) } else { &[] };
        // A sum ignores order, as commutative operations do.
        let operands = operands.iter().map(|&operand| outline(graph, graph.unrefined(operand)));
        hasher.write_u64(operands.fold(outline(graph, value), u64::wrapping_add));
    }
    hasher.finish()
}

/// A hash of what equal nodes are sure to share.
fn outline(graph: &Graph, node: NodeId) -> u64 {
    let mut hasher = MixedHasher::default();
    match graph.op(node) {
        Op::Phi => (graph.region_of(node), graph.ty(node)).hash(&mut hasher),
        op if op.may_reorder() => op.hash(&mut hasher),
        _ => node.hash(&mut hasher),
    }
    hasher.finish()
}
