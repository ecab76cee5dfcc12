//! Puts the fields of virtual objects into SSA form, with phis at iterated dominance frontiers (Cytron et al., 1991).

use shoal_ir_graph::analysis::Frontiers;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Cond, Emit, Graph, NodeId, Op, Report, Type, Use};

use super::Flow;
use super::escape::{Field, LENGTH, Member, Web, array_length, origin};

/// What stands for the address of an object that is gone. Only tests against null still see it.
const SOME_ADDRESS: i64 = 8;

/// Replaces every object of `webs`.
pub(super) fn replace(graph: &mut Graph, flow: &Flow, webs: &[Web], report: &mut Report) {
    let mut rewrite = Rewrite::new(flow);
    for web in webs {
        let fields = web.fields.as_deref().unwrap_or_default();
        let is_phi = |graph: &Graph, member: &Member| matches!(graph.op(member.address), Op::Phi);
        // For each phi of addresses, a phi for each field. An input that is null stays zero.
        let mut merged: HashMap<NodeId, Vec<NodeId>> = HashMap::default();
        for member in &web.members {
            if is_phi(graph, member) {
                let region = graph.region_of(member.address);
                merged.insert(member.address, fields.iter().map(|field| blank_phi(graph, region, field.1)).collect());
            }
        }
        for member in &web.members {
            for (index, &field) in fields.iter().enumerate() {
                let initial = match merged.get(&member.address) {
                    Some(phis) => phis[index],
                    None => initial_value(graph, member.address, field),
                };
                let reader = |&edge: &Use| Some((graph.deadline(edge)?, merged[&edge.user][index], edge.index));
                let readers: Vec<Reader> = member.uses.phi_edges.iter().filter_map(reader).collect();
                rewrite.promote(graph, member, field, initial, &readers);
            }
            for &comparison in &member.uses.comparisons {
                decide(graph, comparison, &mut rewrite);
            }
            if !is_phi(graph, member) {
                report.count("objects replaced", 1);
                report.remark(graph, member.address, || "does not escape: its fields are plain values".to_owned());
                rewrite.retire(graph, member.address);
            }
        }
    }
    rewrite.apply(graph);
}

/// An address that goes nowhere equals only itself.
fn decide(graph: &mut Graph, comparison: NodeId, rewrite: &mut Rewrite<'_>) {
    let [left, right] = graph.pair(comparison).map(|operand| origin(graph, operand));
    let holds = (left == right) == (matches!(graph.op(comparison), Op::Compare(Cond::Eq)));
    rewrite.values.push((comparison, graph.constant(Type::I8, holds.into())));
}

fn initial_value(graph: &mut Graph, address: NodeId, field: Field) -> NodeId {
    match array_length(graph, address).filter(|_| field == LENGTH) {
        Some(length) => graph.at(address).truncate(Type::I32, length),
        None => graph.constant(field.1, 0),
    }
}

fn blank_phi(graph: &mut Graph, region: NodeId, ty: Type) -> NodeId {
    let zeros = vec![graph.constant(ty, 0); graph.inputs(region).len()];
    graph.at(region).phi(ty, region, &zeros)
}

/// A point, and the node and input that get a field's value there.
pub(super) type Reader = (NodeId, NodeId, usize);

/// What happens to one field at a point. At the same point, a write comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// A store, or a new phi.
    Write(NodeId),
    Load(NodeId),
    Input(NodeId, usize),
}

/// Edits that wait until every object has been read, since one object's load may be what another stores.
pub(super) struct Rewrite<'a> {
    flow: &'a Flow,
    frontiers: Frontiers,
    /// Each old value, and the new one or the store that has it.
    values: Vec<(NodeId, NodeId)>,
    dead_effects: Vec<NodeId>,
}

impl<'a> Rewrite<'a> {
    pub(super) fn new(flow: &'a Flow) -> Self {
        Self { flow, frontiers: Frontiers::new(&flow.cfg), values: Vec::new(), dead_effects: Vec::new() }
    }

    /// Finds the value of one field for each of its loads and for `readers`.
    pub(super) fn promote(
        &mut self,
        graph: &mut Graph,
        member: &Member,
        field: Field,
        initial: NodeId,
        readers: &[Reader],
    ) {
        let Flow { cfg, points, .. } = self.flow;
        let mut events: Vec<(NodeId, Event)> =
            readers.iter().map(|&(point, user, index)| (point, Event::Input(user, index))).collect();
        let mut written = Vec::new();
        for &(access, _) in member.uses.accesses.iter().filter(|access| access.1 == field) {
            if graph.op(access).is_effect() {
                self.dead_effects.push(access);
                written.push(cfg.block_of(access));
                events.push((access, Event::Write(access)));
            } else {
                events.push((points[access], Event::Load(access)));
            }
        }

        let home = cfg.block_of(points[member.address]);
        self.frontiers.iterate(&mut written, |merge| {
            let is_in_scope = merge != home && cfg.dominators().dominates(home, merge);
            if is_in_scope {
                let (region, phi) = (cfg.head(merge), blank_phi(graph, cfg.head(merge), field.1));
                events.push((region, Event::Write(phi)));
                let ends = cfg.predecessors(merge).iter().map(|&from| cfg.tail(from)).enumerate();
                events.extend(ends.map(|(index, end)| (end, Event::Input(phi, 1 + index))));
            }
            is_in_scope
        });

        events.sort_by_key(|&(point, event)| {
            (cfg.dominators().subtree(cfg.block_of(point)).start, cfg.rank(point), event)
        });
        let mut writes: Vec<(NodeId, NodeId)> = Vec::new();
        for (point, event) in events {
            while writes.pop_if(|&mut (at, _)| !cfg.dominates(at, point)).is_some() {}
            let source = writes.last().map_or(initial, |&(_, write)| write);
            match event {
                Event::Write(write) => writes.push((point, write)),
                Event::Load(load) => self.values.push((load, source)),
                Event::Input(user, index) => graph.set_input(user, index, value_of(graph, source)),
            }
        }
    }

    /// Marks an object whose fields have all been promoted.
    pub(super) fn retire(&mut self, graph: &mut Graph, address: NodeId) {
        self.values.push((address, graph.constant(Type::Ptr, SOME_ADDRESS)));
        self.dead_effects.extend(graph.inputs(address));
    }

    /// Makes the edits. What they leave unused is for [`Graph::sweep`].
    pub(super) fn apply(mut self, graph: &mut Graph) {
        // Both go from the top down, so that no use moves twice.
        let Flow { cfg, points, .. } = self.flow;
        let place = |point: NodeId| (cfg.block_of(point), cfg.rank(point));
        self.values.sort_by_key(|&(old, _)| place(points[old]));
        self.dead_effects.sort_by_key(|&effect| place(effect));
        for (old, source) in self.values {
            graph.move_uses(old, value_of(graph, source));
        }
        self.dead_effects.into_iter().for_each(|effect| graph.bypass(effect));
    }
}

fn value_of(graph: &Graph, source: NodeId) -> NodeId {
    graph.as_store(source).map_or(source, |store| store.value)
}
