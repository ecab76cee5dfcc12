//! Jump threading, for the flags and null results that `&&`, `||` and inlined calls leave behind.

use shoal_ir_graph::analysis::{Cfg, Schedule};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BlockId, Comparison, Cond, Fragment, Graph, NodeId, Op, Report, UnaryOp, stamp};

/// Each round sees through one more level of nested merges.
const MAX_ROUNDS: usize = 3;
/// The most nodes that a threaded block may have.
const MAX_SIZE: usize = 16;
const MAX_PREDECESSORS: usize = 16;

/// Copies a test of a phi into each path to the phi's merge, if that decides it on some. Reports `jumps threaded`.
pub fn thread_jumps(graph: &mut Graph, report: &mut Report) {
    for _ in 0..MAX_ROUNDS {
        let tests = graph.nodes().filter(|&node| matches!(graph.op(node), Op::Branch(_)));
        let branches: Vec<NodeId> = tests.filter(|&branch| Test::of(graph, branch).is_some()).collect();
        if branches.is_empty() || !thread_round(graph, &branches, report) {
            return;
        }
    }
}

fn thread_round(graph: &mut Graph, branches: &[NodeId], report: &mut Report) -> bool {
    // Threading a loop's header would give the loop a second entry.
    let cfg = Cfg::new(graph);
    let is_forward = |block: &BlockId| cfg.predecessors(*block).iter().all(|predecessor| predecessor < block);
    let mut blocks: Vec<BlockId> = branches.iter().map(|&branch| cfg.block_of(branch)).filter(is_forward).collect();
    if blocks.is_empty() {
        return false;
    }
    blocks.sort_unstable();

    let schedule = Schedule::of(graph);
    let mut disturbed: HashSet<NodeId> = HashSet::default();
    let mut enclosed = Vec::new();
    for block in blocks {
        if schedule.nodes(block).len() <= MAX_SIZE && !disturbed.contains(&cfg.head(block)) {
            let fragment = Fragment::enclose(graph, &schedule, &[block]);
            disturbed.extend(fragment.merges());
            enclosed.push((fragment, cfg.tail(block)));
        }
    }
    for (fragment, branch) in &enclosed {
        let Some(test) = Test::of(graph, *branch) else { continue };
        report.count("jumps threaded", 1);
        report.remark(graph, *branch, || "the paths that meet here now make this test apart".into());
        test.split(graph, fragment);
    }
    graph.sweep();
    !enclosed.is_empty()
}

/// A branch, directly after a region, that compares one of the region's phis with a constant.
struct Test {
    branch: NodeId,
    region: NodeId,
    cond: Cond,
    operands: [NodeId; 2],
}

impl Test {
    /// The test that `branch` makes, if some predecessor simplifies it.
    fn of(graph: &Graph, branch: NodeId) -> Option<Self> {
        let (Op::Branch(_), &[region, condition]) = (graph.op(branch), graph.inputs(branch)) else { return None };
        let Comparison { cond, left: a, right: b, .. } = graph.as_comparison(condition)?;
        let fits = [(a, b), (b, a)]
            .iter()
            .any(|&(phi, other)| graph.is_phi_of(phi, region) && graph.as_const(other).is_some());
        let (test, count) = (Self { branch, region, cond, operands: [a, b] }, graph.inputs(region).len());
        (fits && count <= MAX_PREDECESSORS && (0..count).any(|index| test.simplifies(graph, index))).then_some(test)
    }

    fn operands_from(&self, graph: &Graph, predecessor: usize) -> [NodeId; 2] {
        self.operands
            .map(|operand| if graph.op(operand) == Op::Phi { graph.phi_values(operand)[predecessor] } else { operand })
    }

    fn outcome(&self, graph: &Graph, predecessor: usize) -> Option<bool> {
        let [a, b] = self.operands_from(graph, predecessor).map(|operand| stamp::evaluate(graph, operand));
        stamp::decide(self.cond, a, b)
    }

    /// Whether a copy of the test for this predecessor is decided, or is just an earlier comparison.
    fn simplifies(&self, graph: &Graph, predecessor: usize) -> bool {
        let is_flag = |operand: NodeId| {
            let bit = graph.as_unary(operand, UnaryOp::Zext).unwrap_or(operand);
            matches!(graph.op(bit), Op::Compare(_) | Op::FloatCompare(_))
        };
        self.outcome(graph, predecessor).is_some() || self.operands_from(graph, predecessor).into_iter().any(is_flag)
    }

    fn split(&self, graph: &mut Graph, fragment: &Fragment) {
        for index in (0..graph.inputs(self.region).len()).rev() {
            // A copy that tests a phi of its own may be threaded in the next round.
            let is_nested = self.operands_from(graph, index).iter().any(|&operand| graph.op(operand) == Op::Phi);
            if !is_nested && !self.simplifies(graph, index) {
                continue;
            }
            let mut names: HashMap<NodeId, NodeId> =
                graph.phis(self.region).map(|phi| (phi, graph.phi_values(phi)[index])).collect();
            names.insert(self.region, graph.input(self.region, index));
            let taken = self.outcome(graph, index).and_then(|holds| graph.arm(self.branch, u32::from(!holds)));
            fragment.copy(graph, &mut names, taken.as_slice());
            graph.remove_predecessor(self.region, index);
        }
    }
}
