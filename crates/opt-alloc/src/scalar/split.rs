//! Turns loads from a phi of addresses into phis of loads, so that a new object need not meet an old one.

use shoal_ir_graph::{Graph, NodeId, Op};

use super::escape::{Member, Web, is_object, origin};
use super::{BASE, Flow};

/// How many control nodes may lie between a merge and a load that is to move up to it.
const REACH: usize = 64;

/// Splits each phi that is only loaded from, and is all that keeps some object in memory. Returns whether there was one.
pub(super) fn loads_through_phis(graph: &mut Graph, flow: &Flow, webs: &[Web]) -> bool {
    let members = || webs.iter().flat_map(|web| &web.members);
    let sole_phi = |member: &Member| match member.uses.phi_edges[..] {
        [edge] if member.uses.escapes.is_empty() && is_object(graph, member.address) => Some(edge.user),
        _ => None,
    };
    let mut phis: Vec<NodeId> = members().filter_map(sole_phi).collect();
    phis.sort_unstable();
    phis.dedup();
    phis.retain(|&phi| graph.users(phi).all(|user| reads_at_merge(graph, flow, user, graph.input(phi, 0))));
    for &phi in &phis {
        let region = graph.input(phi, 0);
        for load in graph.users(phi).collect::<Vec<_>>() {
            let (op, ty, position) = (graph.op(load), graph.ty(load), graph.position(load));
            let mut values = vec![region];
            for index in 0..graph.inputs(region).len() {
                let end = graph.input(region, index);
                let state = if graph.input(load, 1) == Graph::ANYWHERE { Graph::ANYWHERE } else { end };
                values.push(graph.add(op, ty, &[end, state, graph.input(phi, 1 + index)], position));
            }
            let merged = graph.add(Op::Phi, ty, &values, position);
            graph.move_uses(load, merged);
        }
    }
    !phis.is_empty()
}

/// Whether `node` is a load that is safe at `region`, and would read the same there.
fn reads_at_merge(graph: &Graph, flow: &Flow, node: NodeId, region: NodeId) -> bool {
    let Op::Load(load) = graph.op(node) else { return false };
    if graph.inputs(node).len() != BASE + 1 || ![Graph::ANYWHERE, region].contains(&graph.input(node, 0)) {
        return false;
    }
    let is_newer = |address: NodeId| {
        graph.op(address) == Op::Result && is_object(graph, address) && flow.cfg.dominates(region, flow.points[address])
    };
    let mut point = flow.points[node];
    for _ in 0..REACH {
        match graph.op(point) {
            _ if point == region => return true,
            Op::Alloc(_) | Op::Arm(_) | Op::Branch(_) | Op::Switch(_) => {}
            Op::Store(store) if !store.class().may_alias(load.class()) => {}
            Op::Store(_) if is_newer(origin(graph, graph.input(point, BASE))) => {}
            _ => return false,
        }
        point = graph.input(point, 0);
    }
    false
}
