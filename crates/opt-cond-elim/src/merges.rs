//! What forward merges keep: the unions of what their incoming paths knew.

use std::ops::Range;

use shoal_ir_graph::analysis::Schedule;
use shoal_ir_graph::{BlockId, Graph, NodeId, Op, Stamp};

use crate::facts::{Facts, Mark};

/// How many of the oldest, and of the newest, narrowings on the first path a merge follows up.
const CANDIDATES: usize = 6;

pub(crate) struct Merges<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// For each merge that an edge has reached, its part of `unions`.
    open: Vec<Option<Range<u32>>>,
    /// Phis, and values from above a merge, each with the union over the edges so far.
    unions: Vec<(NodeId, Stamp)>,
}

impl<'a> Merges<'a> {
    pub(crate) fn new(graph: &'a Graph, schedule: &'a Schedule) -> Self {
        Self { graph, schedule, open: vec![None; schedule.cfg().block_count()], unions: Vec::with_capacity(16) }
    }

    /// Takes in the facts on the first edge to reach `merge`. Those up to `above` hold at the merge anyway.
    pub(crate) fn open(&mut self, facts: &mut Facts<'_>, merge: BlockId, index: usize, phis: &[NodeId], above: Mark) {
        let is_above = |value: &NodeId| match self.schedule.block_of(*value) {
            Some(block) => self.schedule.cfg().dominators().dominates(block, merge),
            None => self.graph.op(*value).is_leaf(),
        };
        let is_known = |(_, stamp): &(NodeId, Stamp)| !stamp.is_full();
        let start = self.unions.len() as u32;
        self.unions.extend(phis.iter().map(|&phi| (phi, incoming(self.graph, facts, phi, index))).filter(is_known));
        let of_others =
            facts.narrowed_since(above, CANDIDATES).filter(is_above).map(|value| (value, facts.stamp(value)));
        self.unions.extend(of_others.filter(is_known));
        self.open[merge.index()] = Some(start..self.unions.len() as u32);
    }

    /// Takes in the facts on a further edge.
    pub(crate) fn add_edge(&mut self, facts: &mut Facts<'_>, merge: BlockId, index: usize) {
        let Some(Range { start, end }) = &mut self.open[merge.index()] else { return };
        for place in (*start..*end).rev() {
            let (value, union) = &mut self.unions[place as usize];
            let is_phi = self.schedule.block_of(*value) == Some(merge);
            *union = union.union(if is_phi { incoming(self.graph, facts, *value, index) } else { facts.stamp(*value) });
            if union.is_full() {
                *end -= 1;
                self.unions.swap(place as usize, *end as usize);
            }
        }
    }

    /// Records the unions, once all edges of `merge` have been seen. Returns how many were news.
    pub(crate) fn close(&mut self, facts: &mut Facts<'_>, merge: BlockId, phis: &[NodeId]) -> u64 {
        let Some(Range { start, end }) = self.open[merge.index()].take() else { return 0 };
        let mut narrowed = 0;
        for &(value, union) in &self.unions[start as usize..end as usize] {
            if self.schedule.block_of(value) == Some(merge) {
                facts.define(value, union);
                narrowed += 1;
            } else {
                narrowed += u64::from(facts.narrow(value, union).is_some());
            }
        }
        self.find_extrema(facts, merge, phis);
        narrowed
    }

    /// Treats the phis of a diamond as selects, which may be a minimum or a maximum.
    fn find_extrema(&self, facts: &mut Facts<'_>, merge: BlockId, phis: &[NodeId]) {
        let (graph, cfg) = (self.graph, self.schedule.cfg());
        let (&[first, second], Some(fork)) = (cfg.predecessors(merge), cfg.dominators().parent(merge)) else { return };
        let (Op::Branch(_), &[on_true, on_false]) = (graph.op(cfg.tail(fork)), cfg.successors(fork)) else { return };
        let leads = |arm, end| cfg.dominators().dominates(arm, end);
        let sides = [(0, first, second), (1, second, first)];
        let Some((true_way, ..)) = sides.into_iter().find(|&(_, a, b)| leads(on_true, a) && leads(on_false, b)) else {
            return;
        };
        let condition = graph.tested(cfg.tail(fork));
        for &phi in phis {
            let values = graph.phi_values(phi);
            facts.assume_extremum(phi, condition, values[true_way], values[1 - true_way]);
        }
    }
}

/// What is known of the value that `phi` takes on edge `index`. Tests since a comparison was made may have decided it.
fn incoming(graph: &Graph, facts: &mut Facts<'_>, phi: NodeId, index: usize) -> Stamp {
    let value = graph.phi_values(phi)[index];
    if matches!(graph.op(value), Op::Compare(_)) { Stamp::boolean(facts.truth(value)) } else { facts.stamp(value) }
}
