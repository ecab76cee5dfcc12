//! Copying the trips of a loop.

use std::cell::LazyCell;

use shoal_ir_graph::analysis::{Counted, Frequencies, Loop, Nest, Schedule};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BlockId, Emit, Fragment, Graph, Hint, NodeId, Op, Report};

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
/// The most blocks that a nest may have.
const MAX_BLOCKS: usize = 2 * MAX_SIZE;

/// Copying even one loop costs a schedule and a clean-up of the whole function, so past this many nodes none is.
const MAX_FUNCTION_SIZE: usize = 50_000;

/// A pass may copy as many nodes as the function has, within these bounds.
const LEAST_GROWTH: usize = 4_000;
const MOST_GROWTH: usize = 20_000;

/// A loop whose test passes just this often, or less, is unrolled whole or left alone.
pub(crate) const UNROLLED_TRIPS: u64 = 8;
/// A loop that cannot run more often than this, and may well run less, does not repay a copy.
pub(crate) const FEW_TRIPS: u64 = 32;

pub(crate) fn repays_a_copy(graph: &Graph, counted: &Counted) -> bool {
    let is_long = match counted.constant_passes(graph) {
        Some(passes) => passes > UNROLLED_TRIPS,
        None => counted.likely_passes(graph) > FEW_TRIPS,
    };
    is_long && !counted.is_brief(graph)
}

/// Which loops a pass may copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Innermost,
    /// Also those around them. Of two that have plans, the inner one is taken.
    Nests,
}

/// Has `apply` make the `copies` of each loop that there is a `plan` for and is not cold, as far as the budget goes.
pub(crate) fn copy_loops<Plan>(
    graph: &mut Graph,
    report: &mut Report,
    reach: Reach,
    plan: impl Fn(&Graph, &Loop<'_>) -> Option<Plan>,
    copies: impl Fn(&Plan) -> usize,
    mut apply: impl FnMut(&mut Graph, &mut Report, &Body, Plan),
) {
    if graph.node_count() > MAX_FUNCTION_SIZE {
        return report.count("functions too large to copy loops in", 1);
    }
    let Some(nest) = Nest::of(graph).filter(|nest| !nest.cfg().loops().is_irreducible()) else { return };
    let mut chosen = choose(graph, &nest, reach, &plan);
    if chosen.is_empty() {
        return;
    }
    let schedule = Schedule::by_age(graph);
    let bodies: Vec<Body> =
        chosen.iter().map(|(shape, blocks, _)| Body::enclose(graph, &schedule, shape, blocks)).collect();
    // Enclosing a loop renames the values that leave it, and the other loops' plans may name those.
    if chosen.len() > 1 {
        chosen.iter_mut().for_each(|(shape, _, old)| *old = plan(graph, shape));
    }

    let mut budget = graph.node_count().clamp(LEAST_GROWTH, MOST_GROWTH);
    for (body, plan) in bodies.iter().zip(chosen).filter_map(|(body, (.., plan))| Some((body, plan?))) {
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

/// Loops that do not hold each other, in order, with their blocks and plans.
fn choose<'a, Plan>(
    graph: &Graph,
    nest: &'a Nest,
    reach: Reach,
    plan: impl Fn(&Graph, &Loop<'_>) -> Option<Plan>,
) -> Vec<(Loop<'a>, Vec<BlockId>, Option<Plan>)> {
    let frequencies = LazyCell::new(|| Frequencies::new(graph, nest.cfg()));
    let (mut chosen, mut headers) = (Vec::new(), HashSet::default());
    let is_small = |shape: &Loop<'_>| shape.control().nth(MAX_SIZE).is_none();
    for shape in nest.all().filter(|shape| reach == Reach::Nests || shape.is_innermost()).filter(is_small) {
        if let Some(plan) = plan(graph, &shape)
            && let Some(blocks) = all_blocks(&shape, MAX_BLOCKS)
            && !blocks.iter().any(|block| headers.contains(block))
            && !frequencies.is_cold(blocks[0])
        {
            headers.insert(blocks[0]);
            chosen.push((shape, blocks, Some(plan)));
        }
    }
    chosen.reverse();
    chosen
}

/// The blocks of the loop and of those inside it, in order, unless there are more than `limit`.
fn all_blocks(shape: &Loop<'_>, limit: usize) -> Option<Vec<BlockId>> {
    let (cfg, mut blocks, mut searched) = (shape.nest().cfg(), shape.blocks().to_vec(), 0);
    while let Some(&block) = blocks.get(searched).filter(|_| !shape.is_innermost() && blocks.len() <= limit) {
        let inner_headers =
            cfg.successors(block).iter().filter(|&&next| next > block && shape.contains(cfg.head(next)));
        for &next in inner_headers {
            if cfg.loops().headed_by(next).is_some() {
                blocks.extend(shape.nest().headed_by(next)?.blocks());
            }
        }
        searched += 1;
    }
    blocks.sort_unstable();
    (blocks.len() <= limit).then_some(blocks)
}

/// The control nodes of the loop and of those inside it, in order, unless there are more than `limit`.
pub(crate) fn all_control(shape: &Loop<'_>, limit: usize) -> Option<Vec<NodeId>> {
    let chains = all_blocks(shape, limit)?.into_iter().flat_map(|block| shape.nest().cfg().chain(block));
    Some(chains.copied().take(limit + 1).collect::<Vec<NodeId>>()).filter(|control| control.len() <= limit)
}

/// The floating nodes that each trip computes, or `None` if the loop has more than `limit` nodes.
pub(crate) fn values(graph: &Graph, shape: &Loop<'_>, limit: usize) -> Option<Vec<NodeId>> {
    let control = all_control(shape, limit)?;
    let regions = control.iter().filter(|&&node| matches!(graph.op(node), Op::Region));
    let mut pending: Vec<NodeId> =
        control.iter().copied().chain(regions.flat_map(|&region| graph.phis(region))).collect();
    let mut values = Vec::new();
    while let Some(node) = pending.pop() {
        for &operand in graph.operands(node) {
            if graph.op(operand).may_reorder() && shape.varies(graph, operand) && !values.contains(&operand) {
                values.push(operand);
                pending.push(operand);
            }
        }
        if control.len() + values.len() > limit {
            return None;
        }
    }
    Some(values)
}

/// Where the counter that `counted` tests starts, and its limit, if it tests no more than a counter.
pub(crate) fn ends(graph: &Graph, shape: &Loop<'_>, counted: &Counted) -> Option<[NodeId; 2]> {
    let (phi, _) = counted.value.as_counter(graph)?;
    Some([graph.phi_values(phi)[shape.entry()], counted.limit])
}

impl Body {
    /// Node ids, and the blocks of an earlier analysis, stay true.
    fn enclose(graph: &mut Graph, schedule: &Schedule, shape: &Loop<'_>, blocks: &[BlockId]) -> Self {
        let (fragment, header) = (Fragment::enclose(graph, schedule, blocks), shape.header());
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
        self.pass_tests(graph, self.entry(graph), conditions)
    }

    /// As [`Self::enter_if`], after `entry`.
    pub(crate) fn pass_tests(&self, graph: &mut Graph, mut entry: Edge, conditions: &[NodeId]) -> (Edge, Vec<Edge>) {
        let mut refused = Vec::new();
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

    /// Changes [`Self::value`], unless the loop has no need of the phi.
    pub(crate) fn set_value(&self, edge: &mut Edge, phi: NodeId, value: NodeId) {
        if let Some(index) = self.phis.iter().position(|&own| own == phi) {
            edge.values[index] = value;
        }
    }

    /// Makes the first `count` trips before the loop.
    pub(crate) fn peel(&self, graph: &mut Graph, count: usize) {
        let edge = (0..count).fold(self.entry(graph), |edge, _| self.copy_trip(graph, &edge, &[]).0);
        self.set_entries(graph, &[edge]);
    }

    /// Adds one trip after `from`, without the tests of the arms `taken`. Gives the way to the next, and each node's
    /// copy.
    pub(crate) fn copy_trip(
        &self,
        graph: &mut Graph,
        from: &Edge,
        taken: &[NodeId],
    ) -> (Edge, HashMap<NodeId, NodeId>) {
        let mut names: HashMap<NodeId, NodeId> = self.phis.iter().copied().zip(from.values.iter().copied()).collect();
        names.insert(self.header, from.control);
        self.fragment.copy(graph, &mut names, taken);
        let latches = (0..graph.inputs(self.header).len()).filter(|&index| index != self.entry);
        let name = |node: NodeId| names.get(&node).copied().unwrap_or(node);
        let edges: Vec<Edge> = latches.map(|index| self.edge(graph, index, name)).collect();
        (self.merge(graph, &edges), names)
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
