//! Jump threading, for the flags and null results that `&&`, `||` and inlined calls leave behind.

use shoal_ir_graph::analysis::{Cfg, Schedule};
use shoal_ir_graph::hash::{HashMap, HashSet};
use shoal_ir_graph::{BlockId, Fragment, Graph, Kinds, NodeId, Op, Report, stamp};

/// Each round sees through one more level of nested merges.
const MAX_ROUNDS: usize = 3;
/// The most nodes that a threaded block may have.
const MAX_SIZE: usize = 16;
const MAX_PREDECESSORS: usize = 16;
/// The most operations that may lie between a phi and the branch on it, as when a tag is taken off.
const MAX_STEPS: usize = 4;
/// How many control nodes before a merge are searched for the same test.
const MAX_SEARCHED: usize = 12;

/// Copies the test after a merge into each path to that merge, if that decides it on some. Reports `jumps threaded`.
pub fn thread_jumps(graph: &mut Graph, report: &mut Report) {
    let mut too_large = HashSet::default();
    for _ in 0..MAX_ROUNDS {
        let tests = graph.nodes_of(Kinds::TEST).filter(|test| !too_large.contains(test));
        let branches: Vec<NodeId> = tests.filter(|&branch| Test::of(graph, branch).is_some()).collect();
        if branches.is_empty() || !thread_round(graph, &branches, &mut too_large, report) {
            return;
        }
    }
}

fn thread_round(graph: &mut Graph, branches: &[NodeId], too_large: &mut HashSet<NodeId>, report: &mut Report) -> bool {
    // Threading a loop's header would give the loop a second entry.
    let cfg = Cfg::new(graph);
    let is_forward = |block: &BlockId| cfg.predecessors(*block).iter().all(|predecessor| predecessor < block);
    let mut blocks: Vec<BlockId> = branches.iter().map(|&branch| cfg.block_of(branch)).filter(is_forward).collect();
    if blocks.is_empty() {
        return false;
    }
    blocks.sort_unstable();

    let schedule = Schedule::by_age(graph);
    let mut disturbed: HashSet<NodeId> = HashSet::default();
    let mut enclosed = Vec::new();
    for block in blocks {
        if schedule.nodes(block).len() > MAX_SIZE {
            too_large.insert(cfg.tail(block));
        } else if !disturbed.contains(&cfg.head(block)) {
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

/// A branch, directly after a region, that some of the paths to the region decide.
struct Test {
    branch: NodeId,
    region: NodeId,
    /// The region's phi from which the condition follows. If there is none, a path has made the same test.
    phi: Option<NodeId>,
    /// The operations from the phi to the condition.
    steps: Vec<NodeId>,
}

impl Test {
    /// The test that `branch` makes, if some predecessor simplifies it.
    fn of(graph: &Graph, branch: NodeId) -> Option<Self> {
        let (Op::Branch(_), &[region, condition]) = (graph.op(branch), graph.inputs(branch)) else { return None };
        let count = Some(graph.inputs(region).len()).filter(|_| matches!(graph.op(region), Op::Region))?;
        let sources =
            || std::iter::successors(Some(condition), |&value| graph.sole_variable(value)).take(MAX_STEPS + 1);
        let phi = sources().find(|&value| graph.is_phi_of(value, region));
        let mut steps: Vec<NodeId> = sources().take_while(|&value| phi.is_some_and(|phi| value != phi)).collect();
        steps.reverse();
        let test = Self { branch, region, phi, steps };
        (count <= MAX_PREDECESSORS && (0..count).any(|index| test.simplifies(graph, index))).then_some(test)
    }

    fn outcome(&self, graph: &Graph, predecessor: usize) -> Option<bool> {
        let Some(phi) = self.phi else {
            return earlier_outcome(graph, graph.input(self.region, predecessor), graph.tested(self.branch));
        };
        let (mut known, mut bounds) = (phi, stamp::evaluate(graph, graph.phi_values(phi)[predecessor]));
        for &step in &self.steps {
            (known, bounds) = (step, stamp::evaluate_with(graph, step, |value| (value == known).then_some(bounds)));
        }
        bounds.truth()
    }

    /// Whether a copy of the test for this predecessor is decided, or is just an earlier comparison.
    fn simplifies(&self, graph: &Graph, predecessor: usize) -> bool {
        self.incoming(graph, predecessor).is_some_and(|value| graph.as_choice(value).is_some())
            || self.outcome(graph, predecessor).is_some()
    }

    fn incoming(&self, graph: &Graph, predecessor: usize) -> Option<NodeId> {
        self.phi.map(|phi| graph.phi_values(phi)[predecessor])
    }

    fn split(&self, graph: &mut Graph, fragment: &Fragment) {
        for index in (0..graph.inputs(self.region).len()).rev() {
            // A copy that tests a phi of its own may be threaded in the next round. That is a bet, which costs
            // later passes what they would know of the merged value, so it is made only for a plain comparison.
            let is_nested = self.steps.len() <= 1
                && self.incoming(graph, index).is_some_and(|value| matches!(graph.op(value), Op::Phi));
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

/// How a branch on `condition` went, if there is one shortly before `point` with no merge in between.
fn earlier_outcome(graph: &Graph, point: NodeId, condition: NodeId) -> Option<bool> {
    let before = |&node: &NodeId| match graph.op(node) {
        Op::Region | Op::Start => None,
        Op::Arm(_) => Some(graph.test_of(node)),
        _ => Some(graph.control(node)),
    };
    std::iter::successors(Some(point), before).take(MAX_SEARCHED).find_map(|node| {
        let Op::Arm(index) = graph.op(node) else { return None };
        let test = graph.test_of(node);
        (matches!(graph.op(test), Op::Branch(_)) && graph.tested(test) == condition).then_some(index == 0)
    })
}
