//! Copying the trips of a loop.

use shoal_ir_graph::analysis::{Counted, Loop, Nest, Schedule};
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Emit, Fragment, Graph, Hint, NodeId, Op, Report};

/// A loop that is ready to be copied.
pub(crate) struct Body {
    fragment: Fragment,
    header: NodeId,
    phis: Vec<NodeId>,
    entry: usize,
}

/// One way into a trip: a control node, and a value for each header phi.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) control: NodeId,
    pub(crate) values: Vec<NodeId>,
}

/// The most nodes that a loop may have to be copied at all.
pub(crate) const MAX_SIZE: usize = 240;

/// Copying even one loop costs a schedule and a clean-up of the whole function, so past this many nodes none is.
const MAX_FUNCTION_SIZE: usize = 50_000;

/// A pass may copy as many nodes as the function has, within these bounds.
const LEAST_GROWTH: usize = 4_000;
const MOST_GROWTH: usize = 20_000;

/// A loop whose test passes just this often, or less, is a candidate for being unrolled whole.
pub(crate) const UNROLLED_TRIPS: u64 = 8;
/// A loop that cannot run more often than this, and may well run less, does not repay a copy.
pub(crate) const FEW_TRIPS: u64 = 32;

pub(crate) fn repays_a_copy(graph: &Graph, counted: &Counted) -> bool {
    counted
        .constant_passes(graph)
        .map_or_else(|| counted.likely_passes(graph) > FEW_TRIPS, |passes| passes > UNROLLED_TRIPS)
}

/// Has `apply` make the `copies` of each innermost loop that there is a `plan` for, as far as the budget goes.
pub(crate) fn copy_loops<Plan>(
    graph: &mut Graph,
    report: &mut Report,
    plan: impl Fn(&Graph, &Loop<'_>) -> Option<Plan>,
    copies: impl Fn(&Plan) -> usize,
    mut apply: impl FnMut(&mut Graph, &mut Report, &Body, Plan),
) {
    if graph.node_count() > MAX_FUNCTION_SIZE {
        return report.count("functions too large to copy loops in", 1);
    }
    let Some(nest) = Nest::of(graph) else { return };
    let is_small = |shape: &Loop<'_>| shape.control().nth(MAX_SIZE).is_none();
    let mut chosen: Vec<(Loop<'_>, Option<Plan>)> =
        nest.innermost().filter(is_small).filter_map(|shape| Some((shape, Some(plan(graph, &shape)?)))).collect();
    if chosen.is_empty() {
        return;
    }
    let schedule = Schedule::of(graph);
    let bodies: Vec<Body> = chosen.iter().map(|(shape, _)| Body::enclose(graph, &schedule, shape)).collect();
    // Enclosing a loop renames the values that leave it, and the other loops' plans may name those.
    if chosen.len() > 1 {
        chosen.iter_mut().for_each(|(shape, old)| *old = plan(graph, shape));
    }

    let mut budget = graph.node_count().clamp(LEAST_GROWTH, MOST_GROWTH);
    for (body, plan) in bodies.iter().zip(chosen).filter_map(|(body, (_, plan))| Some((body, plan?))) {
        match budget.checked_sub(body.fragment.size() * copies(&plan)) {
            Some(left) => {
                budget = left;
                apply(graph, report, body, plan);
            }
            None => report.count("loops past the budget for copies", 1),
        }
    }
    graph.sweep();
}

/// The floating nodes that each trip computes, or `None` if the loop has more than `limit` nodes.
pub(crate) fn values(graph: &Graph, shape: &Loop<'_>, limit: usize) -> Option<Vec<NodeId>> {
    let mut pending: Vec<NodeId> = shape.control().collect();
    let room = limit.checked_sub(pending.len())?;
    pending.extend(shape.control().filter(|&node| graph.op(node) == Op::Region).flat_map(|region| graph.phis(region)));
    let mut values = Vec::new();
    while let Some(node) = pending.pop() {
        for &operand in graph.operands(node) {
            if graph.op(operand).may_reorder() && shape.varies(graph, operand) && !values.contains(&operand) {
                values.push(operand);
                pending.push(operand);
            }
        }
        if values.len() > room {
            return None;
        }
    }
    Some(values)
}

impl Body {
    /// Node ids, and the blocks of an earlier analysis, stay true.
    fn enclose(graph: &mut Graph, schedule: &Schedule, shape: &Loop<'_>) -> Self {
        let (fragment, header) = (Fragment::enclose(graph, schedule, shape.blocks()), shape.header());
        let phis = graph.phis(header).filter(|&phi| schedule.block_of(phi).is_some()).collect();
        Self { fragment, header, phis, entry: shape.entry() }
    }

    pub(crate) fn header(&self) -> NodeId {
        self.header
    }

    /// The way into the original loop.
    pub(crate) fn entry(&self, graph: &Graph) -> Edge {
        self.edge(graph, self.entry, |node| node)
    }

    /// Tests `conditions` before the loop. Gives the way on if all hold, and the ways on if one does not.
    pub(crate) fn enter_if(&self, graph: &mut Graph, conditions: &[NodeId]) -> (Edge, Vec<Edge>) {
        let (mut entry, mut refused) = (self.entry(graph), Vec::new());
        for &condition in conditions {
            if graph.as_const(condition).is_none_or(|bits| bits == 0) {
                let [holds, fails] = graph.at(self.header).branch(Hint::Likely, entry.control, condition);
                refused.push(Edge { control: fails, ..entry.clone() });
                entry.control = holds;
            }
        }
        (entry, refused)
    }

    /// Makes `edges` the only ways into the original loop.
    pub(crate) fn set_entries(&self, graph: &mut Graph, edges: &[Edge]) {
        let entry = self.merge(graph, edges);
        graph.set_input(self.header, self.entry, entry.control);
        self.phis.iter().zip(entry.values).for_each(|(&phi, value)| graph.set_phi_value(phi, self.entry, value));
    }

    /// What `edge` gives for a phi of the header that the loop needs.
    pub(crate) fn value(&self, edge: &Edge, phi: NodeId) -> NodeId {
        edge.values[self.phis.iter().take_while(|&&own| own != phi).count()]
    }

    /// Adds one trip after `from`, without the tests of the arms `taken`, and gives the way to the next.
    pub(crate) fn iterate(&self, graph: &mut Graph, from: &Edge, taken: &[NodeId]) -> Edge {
        let mut names: HashMap<NodeId, NodeId> = self.phis.iter().copied().zip(from.values.iter().copied()).collect();
        names.insert(self.header, from.control);
        self.fragment.copy(graph, &mut names, taken);
        let latches = (0..graph.inputs(self.header).len()).filter(|&index| index != self.entry);
        let name = |node: NodeId| names.get(&node).copied().unwrap_or(node);
        let edges: Vec<Edge> = latches.map(|index| self.edge(graph, index, name)).collect();
        self.merge(graph, &edges)
    }

    /// A region with phis where `edges` meet. More can join it through [`Self::join`].
    pub(crate) fn merge(&self, graph: &mut Graph, edges: &[Edge]) -> Edge {
        let control = graph.at(self.header).control(Op::Region, &[]);
        let mut blank = |&phi: &NodeId| {
            let ty = graph.ty(phi);
            graph.at(phi).phi(ty, control, &[])
        };
        let values = self.phis.iter().map(&mut blank).collect();
        let merged = Edge { control, values };
        edges.iter().for_each(|edge| Self::join(graph, &merged, edge));
        merged
    }

    pub(crate) fn join(graph: &mut Graph, merged: &Edge, edge: &Edge) {
        graph.push_input(merged.control, edge.control);
        merged.values.iter().zip(&edge.values).for_each(|(&phi, &value)| graph.push_input(phi, value));
    }

    fn edge(&self, graph: &Graph, index: usize, name: impl Fn(NodeId) -> NodeId) -> Edge {
        let values = self.phis.iter().map(|&phi| name(graph.phi_values(phi)[index])).collect();
        Edge { control: name(graph.input(self.header, index)), values }
    }
}
