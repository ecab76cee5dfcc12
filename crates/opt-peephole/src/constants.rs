//! Sparse conditional constant propagation (Wegman and Zadeck, 1991).

use shoal_ir_graph::analysis::Cfg;
use shoal_ir_graph::{BinaryOp, Graph, Kinds, NodeId, NodeMap, Op, Report, Type, Use, fold};

use crate::engine::arm_taken;

/// What is known of a node so far. It only ever moves down this list. Control is `Varying` once it is reached.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    Unreached,
    Constant(i64),
    Varying,
}

impl Fact {
    fn meet(self, other: Fact) -> Fact {
        match (self, other) {
            (Fact::Unreached, fact) | (fact, Fact::Unreached) => fact,
            _ if self == other => self,
            _ => Fact::Varying,
        }
    }
}

/// Assumes that nothing is reached and every value is constant until shown otherwise, then folds what is left so.
///
/// It finds constants that a loop keeps, which rewriting alone cannot. Takes O(edges). Reports `constants found`.
pub fn propagate_constants(graph: &mut Graph, report: &mut Report) {
    let is_decided =
        |node| matches!(graph.op(node), Op::Branch(_) | Op::Switch(_)) && graph.as_const(graph.tested(node)).is_some();
    if !graph.nodes_of(Kinds::PHI | Kinds::TEST).any(|node| may_be_constant_phi(graph, node) || is_decided(node)) {
        return;
    }
    let mut solver =
        Solver { graph, facts: NodeMap::new(graph, Fact::Unreached), pending: Vec::new(), reached: Vec::new() };
    solver.solve();
    let Solver { facts, reached, .. } = solver;

    let mut found = 0;
    for node in (0..graph.id_bound()).map(NodeId::new) {
        if let Fact::Constant(bits) = facts[node]
            && graph.op(node).may_remove()
        {
            report.remark(graph, node, || "it is constant on every path that can run".into());
            let constant = graph.constant(graph.ty(node), bits);
            graph.replace(node, constant);
            found += 1;
        }
    }
    for branch in reached {
        if let Some(arm) = graph.as_const(graph.tested(branch)).map(|key| arm_taken(graph, branch, key)) {
            graph.fold_branch(branch, arm);
            found += 1;
        }
    }
    if found > 0 {
        graph.sweep();
    }
    report.count("constants found", found);
}

/// Only a phi that enters a loop as a constant can be a constant that rewriting misses, and a counter is none.
fn may_be_constant_phi(graph: &Graph, node: NodeId) -> bool {
    let is_step =
        |&value: &NodeId| matches!(graph.op(value), Op::Binary(BinaryOp::Add)) && graph.inputs(value).contains(&node);
    let inputs = graph.inputs(node);
    matches!(graph.op(node), Op::Phi)
        && inputs.iter().any(|&value| graph.as_const(value).is_some())
        && !inputs.iter().any(is_step)
        && enters_loop_as_constant(graph, node)
}

fn enters_loop_as_constant(graph: &Graph, phi: NodeId) -> bool {
    let cfg = Cfg::new(graph);
    let header = cfg.block_of(graph.region_of(phi));
    let ways = || cfg.predecessors(header).iter().zip(graph.phi_values(phi));
    ways().any(|(&from, _)| from >= header)
        && ways().any(|(&from, &value)| from < header && graph.as_const(value).is_some())
}

struct Solver<'g> {
    graph: &'g Graph,
    facts: NodeMap<Fact>,
    pending: Vec<NodeId>,
    /// The branches and switches that can run, each after its dominators.
    reached: Vec<NodeId>,
}

impl Solver<'_> {
    fn solve(&mut self) {
        let graph = self.graph;
        self.lower(Graph::START, Fact::Varying);
        for leaf in graph.nodes().filter(|&node| graph.op(node).is_leaf()) {
            self.lower(leaf, graph.as_const(leaf).map_or(Fact::Varying, Fact::Constant));
        }
        while let Some(node) = self.pending.pop() {
            graph.uses(node).for_each(|edge| self.follow(node, edge));
        }
    }

    fn lower(&mut self, node: NodeId, fact: Fact) {
        let met = self.facts[node].meet(fact);
        if std::mem::replace(&mut self.facts[node], met) != met {
            self.pending.push(node);
        }
    }

    /// Passes news of `def` along one edge. A phi meets one input at a time, so a wide one stays linear.
    fn follow(&mut self, def: NodeId, edge: Use) {
        let (graph, Use { user, index }) = (self.graph, edge);
        let op = graph.op(user);
        match op {
            Op::Region => {
                self.lower(user, Fact::Varying);
                graph.phis(user).for_each(|phi| self.lower(phi, self.facts[graph.phi_values(phi)[index]]));
            }
            Op::Phi if index > 0 && graph.deadline(edge).is_some_and(|end| self.facts[end] != Fact::Unreached) => {
                self.lower(user, self.facts[def]);
            }
            Op::Phi => {}
            // A test that can run takes the fact of its key.
            Op::Branch(_) | Op::Switch(_) if self.facts[graph.control(user)] != Fact::Unreached => {
                self.reached.extend((index == 0).then_some(user));
                self.lower(user, self.facts[graph.tested(user)]);
            }
            Op::Arm(arm) if matches!(self.facts[def], Fact::Constant(key) if arm_taken(graph, def, key) != arm) => {}
            _ if op.is_control() && index > 0 => {}
            _ if op.may_reorder() => self.lower(user, self.evaluate(user)),
            _ => self.lower(user, Fact::Varying),
        }
    }

    fn evaluate(&self, node: NodeId) -> Fact {
        let (op, ty, inputs) = (self.graph.op(node), self.graph.ty(node), self.graph.inputs(node));
        let constant = |input: NodeId| match self.facts[input] {
            Fact::Constant(bits) => Some(bits),
            _ => None,
        };
        match (op, inputs) {
            _ if inputs.iter().any(|&input| self.facts[input] == Fact::Unreached) => Fact::Unreached,
            // An address that became constant would no longer hold its loads below the guard.
            (Op::Refine(_), &[_, value]) if ty != Type::Ptr => self.facts[value],
            (Op::Select, &[condition, a, b]) if constant(condition).is_none() => self.facts[a].meet(self.facts[b]),
            _ => fold::node(self.graph, op, ty, inputs, constant).map_or(Fact::Varying, Fact::Constant),
        }
    }
}
