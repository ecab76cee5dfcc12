//! One function through all the steps.

use std::ops::Range;

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{Effects, Function, Graph, Linkage, NodeId, Op, Position, Stage};

use crate::row::Row;

#[derive(Debug, Default)]
pub(crate) struct History {
    /// Each distinct row, with its number.
    numbers: HashMap<Row, u32>,
    /// The distinct consecutive states of the function, as runs of row numbers.
    pub(crate) versions: Vec<Vec<Range<u32>>>,
    /// For each step so far, its version, if the function existed then.
    pub(crate) steps: Vec<Option<usize>>,
    /// Each with its step.
    pub(crate) notes: Vec<(usize, Line)>,
    pub(crate) assembly: Vec<Line>,
    /// What the latest step's version was made from. Comparing a graph costs far less than printing it.
    latest: Option<(Linkage, Effects, Graph)>,
}

/// A note or an instruction.
#[derive(Debug)]
pub(crate) struct Line {
    pub(crate) node: Option<NodeId>,
    pub(crate) position: Position,
    pub(crate) text: String,
}

impl History {
    /// Adds the step at which `function` has `graph`, which gives `rows`.
    pub(crate) fn record(&mut self, step: usize, function: &Function, graph: &Graph, rows: Vec<Row>) {
        let mut version: Vec<Range<u32>> = Vec::new();
        for row in rows {
            let unused = self.numbers.len() as u32;
            let number = *self.numbers.entry(row).or_insert(unused);
            match version.last_mut() {
                Some(run) if run.end == number => run.end += 1,
                _ => version.push(number..number + 1),
            }
        }
        if self.versions.last() != Some(&version) {
            self.versions.push(version);
        }
        self.steps.resize(step, None);
        self.steps.push(Some(self.versions.len() - 1));
        self.latest = Some((function.linkage(), function.effects().clone(), graph.clone()));
    }

    /// Adds a step that left the function alone.
    pub(crate) fn repeat(&mut self) {
        self.steps.push(Some(self.versions.len() - 1));
    }

    /// Adds a step after which the function has no graph.
    pub(crate) fn record_absence(&mut self) {
        self.steps.push(None);
        self.latest = None;
    }

    /// Whether the latest step already shows this.
    pub(crate) fn ends_with(&self, function: &Function, graph: &Graph) -> bool {
        let Some((linkage, effects, latest)) = &self.latest else { return false };
        *linkage == function.linkage() && effects == function.effects() && is_same_graph(latest, graph)
    }

    /// How many nodes it has after the latest step.
    pub(crate) fn final_size(&self) -> usize {
        self.latest.as_ref().map_or(0, |(.., graph)| graph.node_count())
    }

    pub(crate) fn row_count(&self) -> usize {
        self.numbers.len()
    }

    /// Every row, in order of number.
    pub(crate) fn rows(&self) -> Vec<&Row> {
        let mut rows: Vec<_> = self.numbers.iter().map(|(row, &number)| (number, row)).collect();
        rows.sort_unstable_by_key(|&(number, _)| number);
        rows.into_iter().map(|(_, row)| row).collect()
    }
}

fn is_same_graph(a: &Graph, b: &Graph) -> bool {
    let outline = |graph: &Graph| (graph.stage(), graph.id_bound(), graph.node_count());
    outline(a) == outline(b)
        && a.slots() == b.slots()
        && a.nodes().all(|node| is_same_node(a, b, node))
        && (a.stage() == Stage::Floating || is_same_order(&Schedule::of(a), &Schedule::of(b)))
}

fn is_same_node(a: &Graph, b: &Graph, node: NodeId) -> bool {
    let is_same_op = match (a.op(node), b.op(node)) {
        (Op::Refine(ours), Op::Refine(theirs)) => a.stamp(ours) == b.stamp(theirs),
        (Op::Switch(ours), Op::Switch(theirs)) => a.switch_table(ours) == b.switch_table(theirs),
        (ours, theirs) => ours == theirs,
    };
    is_same_op && a.ty(node) == b.ty(node) && a.inputs(node) == b.inputs(node) && a.position(node) == b.position(node)
}

fn is_same_order(a: &Schedule, b: &Schedule) -> bool {
    a.cfg().blocks().all(|block| a.nodes(block) == b.nodes(block))
}
