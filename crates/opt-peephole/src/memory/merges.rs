//! Forwarding through merges and around loops, which keeps a field in a register.

use shoal_ir_graph::{Graph, LoopId, NodeId, Op};

use super::{Content, Location, Memory};
use crate::rewriter::Rewriter;

/// The most incoming edges that one search follows.
const MAX_EDGES: usize = 48;

/// Where a new phi's value comes from, on one edge.
#[derive(Clone, Copy)]
enum Source {
    Value(NodeId),
    Zero,
    /// The phi of the plan's region with this index.
    Phi(usize),
    /// A new load, after this control node.
    Reload(NodeId),
}

struct Plan {
    regions: Vec<NodeId>,
    /// The sources of each region in turn.
    sources: Vec<Source>,
}

impl Memory<'_> {
    /// A phi for the value that `load` reads after `merge`, if on every way there the value is at hand.
    /// Only the way into a loop may need a load of its own.
    pub(super) fn merge_values(
        &mut self,
        cx: &mut Rewriter<'_>,
        load: NodeId,
        location: &Location,
        merge: NodeId,
    ) -> Option<NodeId> {
        let plan = self.plan(cx.graph, load, location, merge)?;
        let phis: Vec<NodeId> = plan.regions.iter().map(|&region| cx.add(Op::Phi, location.ty, &[region])).collect();
        let mut sources = plan.sources.into_iter();
        for (&region, &phi) in plan.regions.iter().zip(&phis) {
            for source in sources.by_ref().take(cx.graph.inputs(region).len()) {
                let value = match source {
                    Source::Value(value) => value,
                    Source::Zero => cx.graph.constant(location.ty, 0),
                    Source::Phi(index) => phis[index],
                    Source::Reload(state) => {
                        let mut inputs = cx.graph.inputs(load).to_vec();
                        inputs[1] = state;
                        cx.build(cx.graph.op(load), location.ty, &inputs)
                    }
                };
                cx.graph.push_input(phi, value);
            }
            self.held.insert((*location, region), phi);
        }
        Some(phis[0])
    }

    fn plan(&self, graph: &Graph, load: NodeId, location: &Location, merge: NodeId) -> Option<Plan> {
        let address = [Some(location.base), location.index.map(|(index, _)| index)];
        let is_mergeable = |region: NodeId| {
            graph.op(region) == Op::Region
                && address.iter().flatten().all(|&part| self.is_above(graph, part, region, 4))
        };
        if !is_mergeable(merge) {
            return None;
        }
        let loops = self.loops.get_or_init(|| self.cfg.loops());
        let home: Option<LoopId> = loops.innermost(self.cfg.block_of(merge));
        let is_at_home = |point: NodeId| home.is_none_or(|home| loops.contains(home, self.cfg.block_of(point)));

        let mut plan = Plan { regions: vec![merge], sources: Vec::new() };
        let mut done = 0;
        while let Some(&region) = plan.regions.get(done) {
            done += 1;
            if plan.sources.len() + graph.inputs(region).len() > MAX_EDGES {
                return None;
            }
            for &end in graph.inputs(region) {
                let source = match self.content(graph, location, end) {
                    Content::Stored(value) => Source::Value(value),
                    Content::Zero => Source::Zero,
                    Content::LeftBy(write) => {
                        let held = self.held.get(&(*location, write)).copied();
                        if let Some(index) = plan.regions.iter().position(|&planned| planned == write) {
                            Source::Phi(index)
                        } else if let Some(value) = held.filter(|&v| !graph.is_removed(v) && self.serves(graph, v, end))
                        {
                            Source::Value(value)
                        } else if is_at_home(write) && is_mergeable(write) {
                            plan.regions.push(write);
                            Source::Phi(plan.regions.len() - 1)
                        } else if !is_at_home(end) && self.is_safe_above(graph, load, region) {
                            Source::Reload(end)
                        } else {
                            return None;
                        }
                    }
                };
                plan.sources.push(source);
            }
        }
        Some(plan)
    }

    /// Whether `load` could run on every way into `region`.
    fn is_safe_above(&self, graph: &Graph, load: NodeId, region: NodeId) -> bool {
        let inputs = graph.inputs(load);
        [inputs[0]].iter().chain(&inputs[2..]).all(|&input| self.is_above(graph, input, region, 5))
    }

    /// Whether `node` is surely defined before `region`, looking `depth` levels down.
    fn is_above(&self, graph: &Graph, node: NodeId, region: NodeId, depth: u32) -> bool {
        match graph.op(node) {
            op if op.is_control() => node != region && self.cfg.dominates(node, region),
            Op::Phi | Op::Result => self.is_above(graph, graph.input(node, 0), region, 0),
            _ => graph.inputs(node).iter().all(|&input| depth > 0 && self.is_above(graph, input, region, depth - 1)),
        }
    }
}
