//! Forwarding through merges and around loops, which keeps a field in a register.

use shoal_ir_graph::analysis::Location;
use shoal_ir_graph::{Emit, Graph, Load, NodeId, Op};

use super::{Content, Memory, Part, available};
use crate::rewriter::Rewriter;

/// The most incoming edges that one search follows.
const MAX_EDGES: usize = 48;

/// Where a new phi's value comes from, on one edge.
#[derive(Clone, Copy)]
enum Source {
    Stored(Part),
    Held(NodeId),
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
    /// Only the way into a loop, or one that goes against a hint, may need a load of its own.
    pub(super) fn merge_values(
        &mut self,
        cx: &mut Rewriter<'_>,
        load: NodeId,
        location: &Location,
        merge: NodeId,
    ) -> Option<NodeId> {
        let (load, ty) = (cx.graph.as_load(load).filter(|_| matches!(cx.graph.op(merge), Op::Region))?, location.ty());
        let plan = self.plan(cx.graph, load, location, merge)?;
        let phis: Vec<NodeId> = plan.regions.iter().map(|&(region, _)| cx.phi(ty, region, &[])).collect();
        let mut sources = plan.sources.into_iter();
        for (&(region, merged), &phi) in plan.regions.iter().zip(&phis) {
            for source in sources.by_ref().take(cx.graph.inputs(region).len()) {
                let value = match source {
                    Source::Stored(part) => part.emit(cx, ty),
                    Source::Held(value) => value,
                    Source::Zero => cx.constant(ty, 0),
                    Source::Phi(index) => phis[index],
                    Source::Reload(state) => cx.load(load.guard, state, load.place),
                };
                cx.graph.push_input(phi, value);
            }
            self.held.insert((merged, region), phi);
        }
        Some(phis[0])
    }

    fn plan(&self, graph: &Graph, load: Load, location: &Location, merge: NodeId) -> Option<Plan> {
        // An index that is a phi of the merge names another element on each way in: `a[i - 1]` was `a[i]`.
        let moves = |part: NodeId| part != location.base() && graph.is_phi_of(part, merge);
        let is_moving = location.parts().any(moves);
        if !available::are_above(graph, self.cfg, location.parts().filter(|&part| !moves(part)), merge) {
            return None;
        }
        let loops = self.cfg.loops();
        let home = loops.innermost(self.cfg.block_of(merge));
        let is_at_home = |point: NodeId| home.is_none_or(|home| loops.contains(home, self.cfg.block_of(point)));
        let may_reload = |region: NodeId, end: NodeId| {
            let inputs = load.place.parts().chain([load.guard]);
            let is_seldom = !is_at_home(end) || self.is_against_hint(graph, end);
            let may_move = !is_moving && !load.place.access.may_fault();
            may_move && is_seldom && available::are_above(graph, self.cfg, inputs, region)
        };

        let mut plan = Plan { regions: vec![(merge, *location)], sources: Vec::new() };
        let mut done = 0;
        while let Some(&(region, merged)) = plan.regions.get(done) {
            if plan.sources.len() + graph.inputs(region).len() > MAX_EDGES {
                return None;
            }
            for (way, &end) in graph.inputs(region).iter().enumerate() {
                let sought = if is_moving && done == 0 { merged.on_way_in(graph, merge, way)? } else { merged };
                let source = match self.content(graph, &sought, end) {
                    Content::Stored(part) => Source::Stored(part),
                    Content::Zero => Source::Zero,
                    Content::LeftBy(write) => {
                        if let Some(index) = plan.regions.iter().position(|&planned| planned == (write, sought)) {
                            Source::Phi(index)
                        } else if let Some(value) = self.held_at(graph, &sought, write, end) {
                            Source::Held(value)
                        } else if is_at_home(write) && self.is_mergeable(graph, &sought, write) {
                            plan.regions.push((write, sought));
                            Source::Phi(plan.regions.len() - 1)
                        } else if may_reload(region, end) {
                            Source::Reload(end)
                        } else {
                            return None;
                        }
                    }
                };
                plan.sources.push(source);
            }
            done += 1;
        }
        Some(plan)
    }

    /// Whether `point` lies in the very arm that a branch's hint is against, as the call that enlarges an array does.
    fn is_against_hint(&self, graph: &Graph, point: NodeId) -> bool {
        let block = self.cfg.block_of(point);
        matches!(*self.cfg.predecessors(block), [test] if self.cfg.is_unlikely(graph, test, block))
    }

    /// A load or phi that is available at `point`, with what `write` left in `location`.
    fn held_at(&self, graph: &Graph, location: &Location, write: NodeId, point: NodeId) -> Option<NodeId> {
        let value = self.held.get(&(*location, write)).copied().filter(|&value| !graph.is_removed(value))?;
        available::needs(graph, self.cfg, value, location).are_met_at(self.cfg, point).then_some(value)
    }

    /// Whether `write` is a merge, and `location` the same bytes on every way into it.
    fn is_mergeable(&self, graph: &Graph, location: &Location, write: NodeId) -> bool {
        matches!(graph.op(write), Op::Region) && available::are_above(graph, self.cfg, location.parts(), write)
    }
}
