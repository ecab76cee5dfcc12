//! The worklist, and what rules use to ask and to build.

use std::collections::VecDeque;

use shoal_ir_graph::analysis::Linear;
use shoal_ir_graph::rules::Context;
use shoal_ir_graph::stamp::Stamps;
use shoal_ir_graph::{Emit, Graph, NodeId, NodeMap, Op, Place, Position, Report, Stamp, Type, ValueTable};

pub(crate) struct Rewriter<'g> {
    pub(crate) graph: &'g mut Graph,
    values: ValueTable,
    stamps: Stamps,
    /// Nodes that are new or have changed. They go before the rest, which may read them.
    woken: VecDeque<NodeId>,
    /// For a node that is to be visited: how many levels of nodes must be, from itself up through its users.
    pending: NodeMap<u8>,
    /// The position of the node being rewritten, which new nodes take.
    position: Position,
    /// Whether rules get to see nothing but the shape of the nodes near by.
    pub(crate) is_short_sighted: bool,
    /// The counter of the rule that has just fired.
    fired: Option<&'static str>,
    visits: u64,
    rewrites: u64,
}

/// Hashing a wider phi on each change of an input would be quadratic.
const MAX_NUMBERED_INPUTS: usize = 8;

/// How many levels of operations a rule's pattern may have. Refinements do not count, and no pattern crosses a phi.
pub(crate) const PATTERN_DEPTH: u8 = 3;

impl<'g> Rewriter<'g> {
    pub(crate) fn new(graph: &'g mut Graph) -> Self {
        Self {
            values: ValueTable::with_capacity(graph.node_count() / 2),
            stamps: Stamps::new(graph),
            woken: VecDeque::new(),
            pending: NodeMap::new(graph, 0),
            position: Position::NONE,
            is_short_sighted: false,
            fired: None,
            visits: 0,
            rewrites: 0,
            graph,
        }
    }

    /// Offers `nodes`, and whatever their changes wake, to `rule`. It returns a replacement for the node, or the node
    /// itself if it changed it in place.
    pub(crate) fn drain(
        &mut self,
        nodes: &[NodeId],
        report: &mut Report,
        mut rule: impl FnMut(&mut Self, NodeId) -> Option<NodeId>,
    ) {
        nodes.iter().for_each(|&node| self.pending[node] = self.pending[node].max(1));
        let mut nodes = nodes.iter().copied();
        while let Some(node) = self.woken.pop_front().or_else(|| nodes.next()) {
            let (op, levels) = (self.graph.op(node), std::mem::take(&mut self.pending[node]));
            if levels == 0 || !has_rules(op) {
                continue;
            }
            if op.may_remove() && !self.graph.is_used(node) {
                self.graph.remove(node);
                continue;
            }
            self.visits += 1;
            self.position = self.graph.position(node);
            let outcome = rule(self, node);
            if let Some(counter) = outcome.and_then(|_| self.fired.take()) {
                report.count(counter, 1);
                report.remark(self.graph, node, || format!("rewritten by the {counter}"));
            }
            match outcome.or_else(|| self.twin(node)) {
                Some(same) if same == node => {
                    self.rewrites += 1;
                    self.wake(node, PATTERN_DEPTH);
                }
                Some(better) => self.replace(node, better),
                None if levels > 1 && op.may_reorder() => {
                    self.wake_users(node, if matches!(op, Op::Refine(_)) { levels } else { levels - 1 });
                }
                None => {}
            }
        }
    }

    /// Says which rule is changing the node in hand, by the name of its counter.
    pub(crate) fn credit(&mut self, counter: &'static str) {
        self.fired = Some(counter);
    }

    pub(crate) fn report(&self, report: &mut Report) {
        report.count("visits", self.visits);
        report.count("rewrites", self.rewrites);
    }

    /// Another node with the same operation and inputs. If there is none, `node` is there for the next to find.
    pub(crate) fn twin(&mut self, node: NodeId) -> Option<NodeId> {
        let (op, inputs) = (self.graph.op(node), self.graph.inputs(node));
        if !op.may_remove() || inputs.len() > MAX_NUMBERED_INPUTS {
            return None;
        }
        Some(self.values.find_or_insert(self.graph, op, self.graph.ty(node), inputs, node)).filter(|&twin| twin != node)
    }

    pub(crate) fn replace(&mut self, old: NodeId, new: NodeId) {
        self.rewrites += 1;
        self.graph.users(old).for_each(|user| self.stamps.forget(user));
        self.wake_users(old, PATTERN_DEPTH);
        self.graph.replace(old, new);
    }

    fn wake_users(&mut self, node: NodeId, levels: u8) {
        for user in self.graph.users(node) {
            schedule(&mut self.woken, &mut self.pending, user, levels);
        }
    }

    /// Has `node` visited, and this many levels in all of it and its users.
    pub(crate) fn wake(&mut self, node: NodeId, levels: u8) {
        schedule(&mut self.woken, &mut self.pending, node, levels);
    }

    /// `a - b`, if that is a constant.
    pub(crate) fn difference(&self, a: NodeId, b: NodeId) -> Option<i64> {
        let is_computed = |node: NodeId| matches!(self.graph.op(node), Op::Binary(_));
        if self.is_short_sighted || !is_computed(a) && !is_computed(b) {
            return None;
        }
        Linear::of(self.graph, a).minus(&Linear::of(self.graph, b))?.as_constant()
    }

    pub(crate) fn as_const(&self, node: NodeId) -> Option<i64> {
        self.graph.as_const(node)
    }

    /// Changes an operand of `node` in place, and returns `node`, as a rule then should.
    pub(crate) fn set_operand(&mut self, node: NodeId, index: usize, value: NodeId) -> NodeId {
        let old = self.graph.operands(node)[index];
        self.graph.set_operand(node, index, value);
        self.graph.remove_if_unused(old);
        node
    }

    /// The same for the address of a load or store.
    pub(crate) fn set_place(&mut self, node: NodeId, old: Place, new: Place) -> NodeId {
        self.graph.set_place(node, new);
        old.parts().for_each(|part| self.graph.remove_if_unused(part));
        node
    }
}

#[inline]
fn schedule(woken: &mut VecDeque<NodeId>, pending: &mut NodeMap<u8>, node: NodeId, levels: u8) {
    let known = &mut pending[node];
    if *known == 0 {
        woken.push_back(node);
    }
    *known = levels.max(*known);
}

/// A node that a rule builds is one that is there, or a new one that will be visited.
impl Emit for Rewriter<'_> {
    fn graph(&mut self) -> &mut Graph {
        self.graph
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let node = self.graph.add(op, ty, inputs, self.position);
        self.wake(node, 1);
        node
    }

    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        let fresh = NodeId::new(self.graph.id_bound());
        let node = self.values.find_or_insert(self.graph, op, ty, inputs, fresh);
        if node == fresh { self.add(op, ty, inputs) } else { node }
    }
}

impl Context for Rewriter<'_> {
    fn stamp(&mut self, node: NodeId) -> Stamp {
        if self.is_short_sighted && !self.graph.op(node).is_leaf() {
            return Stamp::full(self.graph.ty(node));
        }
        self.stamps.get(self.graph, node)
    }

    fn is_used_once(&self, node: NodeId) -> bool {
        !self.is_short_sighted && self.graph.sole_user(node).is_some()
    }
}

pub(crate) fn has_rules(op: Op) -> bool {
    op.may_reorder() || matches!(op, Op::Phi | Op::Store(_) | Op::Branch(_))
}

#[test]
fn no_pattern_is_deeper_than_a_change_wakes() {
    use shoal_ir_graph::rules::{RULES, Term};
    fn depth(term: &Term) -> u8 {
        match *term {
            Term::Named(_, pattern) => depth(pattern),
            Term::Apply(_, operands) => 1 + operands.iter().map(depth).max().unwrap_or(0),
            // A test counts as a constant does: its inputs are not looked at, so it changes only by being replaced.
            _ => 0,
        }
    }
    for rule in RULES {
        assert!(depth(&rule.pattern) <= PATTERN_DEPTH, "{}", rule.name());
    }
}
