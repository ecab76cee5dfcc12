//! Puts the fields of virtual objects into SSA form, with phis at iterated dominance frontiers (Cytron et al., 1991).

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BlockId, Cond, Graph, NodeId, Op, Report, Type, UnaryOp};

use super::Flow;
use super::escape::{Field, LENGTH, Member, Web, array_length, origin};

/// What stands for the address of an object that is gone. Only tests against null still see it.
const SOME_ADDRESS: i64 = 8;

/// Replaces every object of `webs`.
pub(super) fn replace(graph: &mut Graph, flow: &Flow, webs: &[Web], report: &mut Report) {
    let mut rewrite = Rewrite::new(flow);
    for web in webs {
        let fields = web.fields.as_deref().unwrap_or_default();
        let is_phi = |graph: &Graph, member: &Member| graph.op(member.address) == Op::Phi;
        // For each phi of addresses, a phi for each field. An input that is null stays zero.
        let mut merged: HashMap<NodeId, Vec<NodeId>> = HashMap::default();
        for member in &web.members {
            if is_phi(graph, member) {
                let region = graph.input(member.address, 0);
                merged.insert(member.address, fields.iter().map(|field| blank_phi(graph, region, field.1)).collect());
            }
        }
        for member in &web.members {
            for (index, &field) in fields.iter().enumerate() {
                let initial = match merged.get(&member.address) {
                    Some(phis) => phis[index],
                    None => initial_value(graph, member.address, field),
                };
                let readers = member.uses.phi_edges.iter().map(|edge| {
                    let end = graph.input(graph.input(edge.user, 0), edge.index - 1);
                    (end, merged[&edge.user][index], edge.index)
                });
                let readers: Vec<Reader> = readers.collect();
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
    let is_same = origin(graph, graph.input(comparison, 0)) == origin(graph, graph.input(comparison, 1));
    let holds = is_same == (graph.op(comparison) == Op::Compare(Cond::Eq));
    rewrite.values.push((comparison, graph.constant(Type::I8, holds.into())));
}

fn initial_value(graph: &mut Graph, address: NodeId, field: Field) -> NodeId {
    match array_length(graph, address).filter(|_| field == LENGTH) {
        Some(length) => graph.add(Op::Unary(UnaryOp::Trunc), Type::I32, &[length], graph.position(address)),
        None => graph.constant(field.1, 0),
    }
}

fn blank_phi(graph: &mut Graph, region: NodeId, ty: Type) -> NodeId {
    let mut inputs = vec![graph.constant(ty, 0); 1 + graph.inputs(region).len()];
    inputs[0] = region;
    graph.add(Op::Phi, ty, &inputs, graph.position(region))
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
    frontiers: Vec<Vec<BlockId>>,
    /// For each block, the last field that was given a phi there. Fields count from 1.
    merged_for: Vec<u32>,
    field_count: u32,
    /// Each old value, and the new one or the store that has it.
    values: Vec<(NodeId, NodeId)>,
    dead_effects: Vec<NodeId>,
}

impl<'a> Rewrite<'a> {
    pub(super) fn new(flow: &'a Flow) -> Self {
        let (frontiers, merged_for) = (frontiers(&flow.cfg), vec![0; flow.cfg.block_count()]);
        Self { flow, frontiers, merged_for, field_count: 0, values: Vec::new(), dead_effects: Vec::new() }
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

        self.field_count += 1;
        let home = cfg.block_of(points[member.address]);
        while let Some(block) = written.pop() {
            for &merge in &self.frontiers[block.index()] {
                let is_in_scope = merge != home && cfg.dominators().dominates(home, merge);
                if is_in_scope
                    && std::mem::replace(&mut self.merged_for[merge.index()], self.field_count) != self.field_count
                {
                    let (region, phi) = (cfg.head(merge), blank_phi(graph, cfg.head(merge), field.1));
                    events.push((region, Event::Write(phi)));
                    let ends = cfg.predecessors(merge).iter().map(|&from| cfg.tail(from)).enumerate();
                    events.extend(ends.map(|(index, end)| (end, Event::Input(phi, 1 + index))));
                    written.push(merge);
                }
            }
        }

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
    if graph.op(source).is_effect() { graph.input(source, 1) } else { source }
}

fn frontiers(cfg: &Cfg) -> Vec<Vec<BlockId>> {
    let dominators = cfg.dominators();
    let mut frontiers = vec![Vec::new(); cfg.block_count()];
    for merge in cfg.blocks().filter(|&block| cfg.predecessors(block).len() > 1) {
        for &predecessor in cfg.predecessors(merge) {
            let above = std::iter::successors(Some(predecessor), |&block| dominators.parent(block));
            for block in above.take_while(|&block| Some(block) != dominators.parent(merge)) {
                if frontiers[block.index()].last() == Some(&merge) {
                    break;
                }
                frontiers[block.index()].push(merge);
            }
        }
    }
    frontiers
}
