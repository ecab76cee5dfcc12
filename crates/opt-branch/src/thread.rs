//! Jump threading, for the flags and null results that `&&`, `||` and inlined calls leave behind.

use shoal_ir_graph::analysis::{Cfg, Schedule};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BlockId, Fragment, Graph, NodeId, Op, Report, stamp};

/// Each round sees through one more level of nested merges.
const MAX_ROUNDS: usize = 3;
/// The most nodes that a threaded block may have.
const MAX_SIZE: usize = 16;
const MAX_PREDECESSORS: usize = 16;
/// The most operations that may lie between a phi and the branch on it, as when a tag is taken off.
const MAX_STEPS: usize = 4;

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

/// A branch, directly after a region, whose condition follows from one of the region's phis and constants.
struct Test {
    branch: NodeId,
    region: NodeId,
    phi: NodeId,
    /// The operations from the phi to the condition.
    steps: Vec<NodeId>,
}

impl Test {
    /// The test that `branch` makes, if some predecessor simplifies it.
    fn of(graph: &Graph, branch: NodeId) -> Option<Self> {
        let (Op::Branch(_), &[region, condition]) = (graph.op(branch), graph.inputs(branch)) else { return None };
        let count = Some(graph.inputs(region).len()).filter(|_| graph.op(region) == Op::Region)?;
        let sources =
            || std::iter::successors(Some(condition), |&value| graph.sole_variable(value)).take(MAX_STEPS + 1);
        let phi = sources().find(|&value| graph.is_phi_of(value, region))?;
        let mut steps: Vec<NodeId> = sources().take_while(|&value| value != phi).collect();
        steps.reverse();
        let test = Self { branch, region, phi, steps };
        (count <= MAX_PREDECESSORS && (0..count).any(|index| test.simplifies(graph, index))).then_some(test)
    }

    fn outcome(&self, graph: &Graph, predecessor: usize) -> Option<bool> {
        let (mut known, mut bounds) = (self.phi, stamp::evaluate(graph, graph.phi_values(self.phi)[predecessor]));
        for &step in &self.steps {
            (known, bounds) = (step, stamp::evaluate_with(graph, step, |value| (value == known).then_some(bounds)));
        }
        bounds.truth()
    }

    /// Whether a copy of the test for this predecessor is decided, or is just an earlier comparison.
    fn simplifies(&self, graph: &Graph, predecessor: usize) -> bool {
        graph.as_choice(graph.phi_values(self.phi)[predecessor]).is_some() || self.outcome(graph, predecessor).is_some()
    }

    fn split(&self, graph: &mut Graph, fragment: &Fragment) {
        for index in (0..graph.inputs(self.region).len()).rev() {
            // A copy that tests a phi of its own may be threaded in the next round. That is a bet, which costs
            // later passes what they would know of the merged value, so it is made only for a plain comparison.
            let is_nested = self.steps.len() <= 1 && graph.op(graph.phi_values(self.phi)[index]) == Op::Phi;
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
