//! Turns loads from a phi of addresses into phis of loads, so that a new object need not meet an old one.

use shoal_ir_graph::{Emit, Graph, Load, NodeId, Op};

use super::Flow;
use super::escape::{Member, Web, is_object, origin};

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
    phis.retain(|&phi| graph.users(phi).all(|user| reads_at_merge(graph, flow, user, graph.region_of(phi))));
    for &phi in &phis {
        let region = graph.region_of(phi);
        for load in graph.users(phi).collect::<Vec<_>>() {
            let Some(Load { state, mut place, .. }) = graph.as_load(load) else { continue };
            let mut values = Vec::new();
            for way in 0..graph.inputs(region).len() {
                let end = graph.input(region, way);
                place.base = graph.phi_values(phi)[way];
                values.push(graph.at(load).load(end, if state == Graph::ANYWHERE { state } else { end }, place));
            }
            let merged = graph.at(load).phi(place.ty, region, &values);
            graph.move_uses(load, merged);
        }
    }
    !phis.is_empty()
}

/// Whether `node` is a load that is safe at `region`, and would read the same there.
fn reads_at_merge(graph: &Graph, flow: &Flow, node: NodeId, region: NodeId) -> bool {
    let Some(load) = graph.as_load(node) else { return false };
    if load.place.index.is_some() || load.place.access.may_fault() || ![Graph::ANYWHERE, region].contains(&load.guard) {
        return false;
    }
    let is_newer =
        |address: NodeId| graph.allocation_of(address).is_some() && flow.cfg.dominates(region, flow.points[address]);
    let mut point = flow.points[node];
    for _ in 0..REACH {
        match graph.op(point) {
            _ if point == region => return true,
            Op::Alloc(_) | Op::Arm(_) | Op::Branch(_) | Op::Switch(_) => {}
            Op::Store(store) if !store.class().may_alias(load.place.access.class()) => {}
            _ if graph.as_store(point).is_some_and(|store| is_newer(origin(graph, store.place.base))) => {}
            _ => return false,
        }
        point = graph.control(point);
    }
    false
}
