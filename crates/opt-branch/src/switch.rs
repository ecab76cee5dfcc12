//! Joining tests of one value against constants.

use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{BinaryOp, Comparison, Cond, Emit, Graph, Hint, Kinds, NodeId, Op, Report, SwitchTable};

use crate::empty_arm;

/// A shorter chain is as quick as a switch, and keeps the order that its author chose.
const MIN_CASES: usize = 5;

/// Turns each chain of tests `x == constant` into a switch, and `low <= x && x <= high` into one unsigned comparison.
/// Reports `switches formed` and `range tests joined`.
pub fn form_switches(graph: &mut Graph, report: &mut Report) {
    let mut has_changed = false;
    for branch in graph.nodes_of(Kinds::TEST).collect::<Vec<NodeId>>() {
        if !matches!(graph.op(branch), Op::Branch(Hint::Unknown)) {
            continue;
        }
        if form_switch(graph, branch, report).is_some() {
            report.count("switches formed", 1);
        } else if join_range(graph, branch).is_some() {
            report.count("range tests joined", 1);
            has_changed = true;
        }
    }
    if has_changed {
        graph.sweep();
    }
}

#[derive(Clone, Copy)]
struct Case {
    branch: NodeId,
    value: NodeId,
    key: i64,
    equal: NodeId,
    unequal: NodeId,
}

impl Case {
    fn of(graph: &Graph, branch: NodeId) -> Option<Self> {
        let Op::Branch(Hint::Unknown) = graph.op(branch) else { return None };
        let Comparison { cond: cond @ (Cond::Eq | Cond::Ne), left: value, right: key, .. } =
            graph.as_comparison(graph.tested(branch))?
        else {
            return None;
        };
        let key = graph.as_const(key).filter(|_| graph.ty(value).is_int())?;
        let equal = u32::from(cond == Cond::Ne);
        Some(Self { branch, value, key, equal: graph.arm(branch, equal)?, unequal: graph.arm(branch, 1 - equal)? })
    }

    /// The test that follows at once if this one fails.
    fn next(&self, graph: &Graph) -> Option<Self> {
        Self::of(graph, graph.sole_user(self.unequal)?).filter(|next| next.value == self.value)
    }
}

fn form_switch(graph: &mut Graph, branch: NodeId, report: &mut Report) -> Option<()> {
    let first = Case::of(graph, branch)?;
    let control = graph.control(branch);
    let previous = graph.inputs(control).first().and_then(|&above| Case::of(graph, above));
    if previous.and_then(|previous| previous.next(graph)).is_some_and(|next| next.branch == branch) {
        return None;
    }
    let mut keys = HashSet::default();
    let cases: Vec<Case> =
        std::iter::successors(Some(first), |case| case.next(graph)).take_while(|case| keys.insert(case.key)).collect();
    let last = *cases.last().filter(|_| cases.len() >= MIN_CASES)?;

    report.remark(graph, branch, || format!("{} tests of one value became a switch", cases.len()));
    let table = SwitchTable::new(cases.iter().map(|case| case.key).zip(1..).collect(), cases.len() as u32 + 1);
    let op = Op::Switch(graph.add_switch_table(table));
    let switch = graph.at(branch).control(op, &[control, first.value]);
    for (arm, index) in [last.unequal].into_iter().chain(cases.iter().map(|case| case.equal)).zip(0..) {
        graph.set_op(arm, Op::Arm(index));
        graph.set_control(arm, switch);
    }
    for case in cases.iter().rev() {
        if case.branch != last.branch {
            graph.remove(case.unequal);
        }
        graph.remove(case.branch);
    }
    Some(())
}

/// The value that `arm`'s test compares with a constant, and the signed bounds that it then has.
fn bounds(graph: &Graph, arm: NodeId) -> Option<(NodeId, i128, i128)> {
    let Comparison { cond, left: a, right: b, .. } = graph.comparison_in(arm)?;
    let gap = match cond {
        Cond::Slt if graph.ty(a).is_int() => 1,
        Cond::Sle if graph.ty(a).is_int() => 0,
        _ => return None,
    };
    match (graph.as_const(a), graph.as_const(b)) {
        (None, Some(high)) => Some((a, graph.ty(a).min_signed().into(), i128::from(high) - gap)),
        (Some(low), None) => Some((b, i128::from(low) + gap, graph.ty(a).max_signed().into())),
        _ => None,
    }
}

/// Joins `second` with the test just before it, if failing either leads to the same place with the same values.
fn join_range(graph: &mut Graph, second: NodeId) -> Option<()> {
    let between = Some(graph.control(second)).filter(|&arm| graph.sole_user(arm).is_some())?;
    let Op::Arm(passed) = graph.op(between) else { return None };
    let first = Some(graph.test_of(between)).filter(|&first| matches!(graph.op(first), Op::Branch(_)))?;
    let (value, low, high) = bounds(graph, between)?;
    let (region, first_index) = empty_arm(graph, graph.arm(first, 1 - passed)?)?;
    let (inside, outside) = [(0, 1), (1, 0)].into_iter().find_map(|(inside, outside)| {
        let outside = graph.arm(second, outside)?;
        let (_, index) = empty_arm(graph, outside).filter(|&(other, _)| other == region)?;
        let agree = graph.phis(region).all(|phi| graph.phi_values(phi)[first_index] == graph.phi_values(phi)[index]);
        Some((graph.arm(second, inside).filter(|_| agree)?, outside))
    })?;
    let (_, other_low, other_high) = bounds(graph, inside).filter(|&(other, ..)| other == value)?;
    let (low, high) = Some((low.max(other_low), high.min(other_high))).filter(|(low, high)| low <= high)?;

    let mut emit = graph.at(second);
    let shifted = emit.binary_const(BinaryOp::Add, value, -low as i64);
    let in_range = emit.compare_const(Cond::Ule, shifted, (high - low) as i64);
    graph.set_tested(second, in_range);
    graph.set_op(inside, Op::Arm(0));
    graph.set_op(outside, Op::Arm(1));
    graph.fold_branch(first, passed);
    Some(())
}
