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
    /// Each region that gets a phi, and the location whose value it holds.
    regions: Vec<(NodeId, Location)>,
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
        let phis: Vec<NodeId> =
            plan.regions.iter().map(|&(region, _)| cx.add(Op::Phi, location.ty, &[region])).collect();
        let mut sources = plan.sources.into_iter();
        for (&(region, merged), &phi) in plan.regions.iter().zip(&phis) {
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
            self.held.insert((merged, region), phi);
        }
        Some(phis[0])
    }

    fn plan(&self, graph: &Graph, load: NodeId, location: &Location, merge: NodeId) -> Option<Plan> {
        // An index that is a phi of the merge names another element on each way in: `a[i - 1]` was `a[i]`.
        let moving = location.index.filter(|&(index, _)| graph.op(index) == Op::Phi && graph.input(index, 0) == merge);
        let fixed_part = if moving.is_some() { Location { index: None, ..*location } } else { *location };
        if !self.is_mergeable(graph, &fixed_part, merge) {
            return None;
        }
        let loops = self.loops.get_or_init(|| self.cfg.loops());
        let home: Option<LoopId> = loops.innermost(self.cfg.block_of(merge));
        let is_at_home = |point: NodeId| home.is_none_or(|home| loops.contains(home, self.cfg.block_of(point)));

        let mut plan = Plan { regions: vec![(merge, *location)], sources: Vec::new() };
        let mut done = 0;
        while let Some(&(region, merged)) = plan.regions.get(done) {
            done += 1;
            if plan.sources.len() + graph.inputs(region).len() > MAX_EDGES {
                return None;
            }
            for (way, &end) in graph.inputs(region).iter().enumerate() {
                let sought = match moving {
                    Some((phi, scale)) if done == 1 => fixed_part.indexed(graph, graph.input(phi, way + 1), scale),
                    _ => merged,
                };
                let source = match self.content(graph, &sought, end) {
                    Content::Stored(value) => Source::Value(value),
                    Content::Zero => Source::Zero,
                    Content::LeftBy(write) => {
                        let held = self.held.get(&(sought, write)).copied().filter(|&value| !graph.is_removed(value));
                        if let Some(index) = plan.regions.iter().position(|&planned| planned == (write, sought)) {
                            Source::Phi(index)
                        } else if let Some(value) = held.filter(|&value| self.serves(graph, value, end)) {
                            Source::Value(value)
                        } else if is_at_home(write) && self.is_mergeable(graph, &sought, write) {
                            plan.regions.push((write, sought));
                            Source::Phi(plan.regions.len() - 1)
                        } else if moving.is_none() && !is_at_home(end) && self.is_safe_above(graph, load, region) {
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

    /// Whether `write` is a merge, and `location` the same bytes on every way into it.
    fn is_mergeable(&self, graph: &Graph, location: &Location, write: NodeId) -> bool {
        let address = [Some(location.base), location.index.map(|(index, _)| index)];
        graph.op(write) == Op::Region && address.into_iter().flatten().all(|part| self.is_above(graph, part, write, 4))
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
