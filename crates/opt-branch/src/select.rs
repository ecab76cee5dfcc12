//! If-conversion. A select always pays for both sides, and never for a misprediction.

use shoal_ir_graph::{BinaryOp, Graph, Hint, NodeId, Op, Report, Type, UnaryOp};

use crate::empty_arm;

/// The most that the selects and both sides' arithmetic may cost, in simple operations.
const BUDGET: u32 = 8;
/// The most that one side of one select may cost. What follows the select always waits for it.
const SIDE_BUDGET: u32 = 3;

/// Turns each branch that only picks between cheap integer values into selects, and removes one that picks nothing.
/// Reports `branches made selects`.
pub fn form_selects(graph: &mut Graph, report: &mut Report) {
    let mut pending: Vec<NodeId> = graph.nodes().filter(|&node| matches!(graph.op(node), Op::Branch(_))).collect();
    let mut converted = 0;
    while let Some(branch) = pending.pop() {
        if let Some(control) = convert(graph, branch, report) {
            converted += 1;
            // The branch around this one may now be a diamond too.
            pending.extend(matches!(graph.op(control), Op::Arm(_)).then(|| graph.input(control, 0)));
        }
    }
    report.count("branches made selects", converted);
}

/// Returns the control node where the branch stood.
fn convert(graph: &mut Graph, branch: NodeId, report: &mut Report) -> Option<NodeId> {
    let (Op::Branch(hint), &[control, condition]) = (graph.op(branch), graph.inputs(branch)) else { return None };
    let arms = [graph.arm(branch, 0)?, graph.arm(branch, 1)?];
    let (region, kept) = empty_arm(graph, arms[0])?;
    let (_, dropped) = empty_arm(graph, arms[1]).filter(|&(other, _)| other == region)?;
    let sides = |graph: &Graph, phi: NodeId| [kept, dropped].map(|index| graph.input(phi, index + 1));

    let mut budget = if hint == Hint::Unknown { BUDGET } else { 0 };
    let mut choices = Vec::new();
    for phi in graph.phis(region) {
        let [a, b] = sides(graph, phi);
        if a != b {
            budget = budget.checked_sub(1).filter(|_| !graph.ty(phi).is_float())?;
            for side in [a, b] {
                budget = budget.checked_sub(SIDE_BUDGET - spend(graph, side, SIDE_BUDGET)?)?;
            }
            choices.push(phi);
        }
    }

    report.remark(graph, branch, || format!("the branch became {} selects", choices.len()));
    for phi in choices {
        let [a, b] = sides(graph, phi);
        let select = graph.add(Op::Select, graph.ty(phi), &[condition, a, b], graph.position(branch));
        graph.set_input(phi, kept + 1, select);
    }
    graph.set_input(region, kept, control);
    graph.remove_predecessor(region, dropped);
    arms.into_iter().chain([branch]).for_each(|node| graph.remove(node));
    if graph.inputs(region).len() == 1 {
        for phi in graph.phis(region).collect::<Vec<_>>() {
            if !graph.is_removed(phi) {
                graph.replace(phi, graph.input(phi, 1));
            }
        }
        graph.replace(region, control);
    }
    Some(control)
}

/// What is left of `budget` after computing the part of `value` that nothing else needs. Each level costs, so this
/// recurses no deeper than the budget.
fn spend(graph: &Graph, value: NodeId, budget: u32) -> Option<u32> {
    let op = graph.op(value);
    if !op.may_reorder() || graph.sole_user(value).is_none() {
        return Some(budget);
    }
    let cost = match op {
        Op::Divide(_) | Op::Binary(BinaryOp::FDiv) | Op::Unary(UnaryOp::Sqrt) => return None,
        Op::Binary(BinaryOp::Mul) => 3,
        Op::Load(_) => 2,
        _ if graph.ty(value) == Type::F64 => 2,
        _ => 1,
    };
    graph.inputs(value).iter().try_fold(budget.checked_sub(cost)?, |left, &input| spend(graph, input, left))
}
