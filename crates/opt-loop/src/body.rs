//! Copying the iterations of a loop.

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Fragment, Graph, NodeId, Op, Report, Type};

use crate::nest::Loop;

/// A loop that is ready to be copied.
pub(crate) struct Body {
    fragment: Fragment,
    header: NodeId,
    phis: Vec<NodeId>,
    entry: usize,
}

/// One way into an iteration: a control node, and a value for each header phi.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) control: NodeId,
    pub(crate) values: Vec<NodeId>,
}

/// The most nodes that a loop may have to be copied at all.
pub(crate) const MAX_SIZE: usize = 240;

/// Copying even one loop costs a schedule and a clean-up of the whole function, so past this many nodes none is.
const MAX_FUNCTION_SIZE: usize = 50_000;

/// How many nodes a pass may add to `graph`, if any.
pub(crate) fn growth_budget(graph: &Graph, report: &mut Report) -> Option<usize> {
    if graph.node_count() > MAX_FUNCTION_SIZE {
        report.count("functions too large to copy loops in", 1);
        return None;
    }
    Some(graph.node_count().clamp(4_000, 20_000))
}

impl Body {
    /// Readies each of `loops`. Node ids and the blocks of an earlier analysis stay true.
    pub(crate) fn enclose_all<'a>(graph: &mut Graph, loops: impl Iterator<Item = &'a Loop>) -> Vec<Self> {
        let schedule = Schedule::of(graph);
        let enclose = |of: &Loop| Self {
            fragment: Fragment::enclose(graph, &schedule, &of.blocks),
            header: of.header,
            phis: graph.phis(of.header).filter(|&phi| schedule.block_of(phi).is_some()).collect(),
            entry: of.entry,
        };
        loops.map(enclose).collect()
    }

    /// How many nodes an iteration has.
    pub(crate) fn size(&self) -> usize {
        self.fragment.size()
    }

    /// The way into the original loop.
    pub(crate) fn entry(&self, graph: &Graph) -> Edge {
        self.edge(graph, self.entry, |node| node)
    }

    pub(crate) fn set_entry(&self, graph: &mut Graph, edge: &Edge) {
        graph.set_input(self.header, self.entry, edge.control);
        self.phis.iter().zip(&edge.values).for_each(|(&phi, &value)| graph.set_input(phi, self.entry + 1, value));
    }

    /// What `edge` gives for a phi of the header.
    pub(crate) fn value(&self, edge: &Edge, phi: NodeId) -> Option<NodeId> {
        Some(edge.values[self.phis.iter().position(|&own| own == phi)?])
    }

    /// Adds one iteration after `from`, without the tests of the arms `taken`, and gives the way to the next.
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
        let position = graph.position(self.header);
        let control = graph.add(Op::Region, Type::Control, &[], position);
        let values =
            self.phis.iter().map(|&phi| graph.add(Op::Phi, graph.ty(phi), &[control], graph.position(phi))).collect();
        let merged = Edge { control, values };
        edges.iter().for_each(|edge| Self::join(graph, &merged, edge));
        merged
    }

    pub(crate) fn join(graph: &mut Graph, merged: &Edge, edge: &Edge) {
        graph.push_input(merged.control, edge.control);
        merged.values.iter().zip(&edge.values).for_each(|(&phi, &value)| graph.push_input(phi, value));
    }

    fn edge(&self, graph: &Graph, index: usize, name: impl Fn(NodeId) -> NodeId) -> Edge {
        let values = self.phis.iter().map(|&phi| name(graph.input(phi, index + 1))).collect();
        Edge { control: name(graph.input(self.header, index)), values }
    }
}
