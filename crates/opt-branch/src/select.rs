//! If-conversion. A select always pays for both sides, and never for a misprediction.

use shoal_ir_graph::{Emit, Feature, Graph, Hint, Kinds, NodeId, Op, Report, Target, Work};

use crate::empty_arm;
use crate::zip::zip_arms;

/// The most that the selects and both sides' arithmetic may cost, in simple operations.
const BUDGET: u32 = 8;
/// The most that one side of one select may cost. What follows the select always waits for it.
const SIDE_BUDGET: u32 = 3;

/// As [`form_selects_for`] the default target.
pub fn form_selects(graph: &mut Graph, report: &mut Report) {
    form_selects_for(graph, &Target::default(), report);
}

/// Turns each branch that only picks between cheap values into selects, where `target` has those, and removes one that
/// picks nothing. Arms that make like checks, loads and stores become one path, on selected operands. Reports
/// `branches made selects` and `arms zipped`.
pub fn form_selects_for(graph: &mut Graph, target: &Target, report: &mut Report) {
    let mut pending: Vec<NodeId> =
        graph.nodes_of(Kinds::TEST).filter(|&node| matches!(graph.op(node), Op::Branch(_))).collect();
    let (mut converted, mut zipped) = (0, 0);
    while let Some(branch) = pending.pop() {
        if let Some(control) = convert(graph, target, branch, report) {
            converted += 1;
            // The branch around this one may now be a diamond too.
            pending.extend(matches!(graph.op(control), Op::Arm(_)).then(|| graph.test_of(control)));
        } else if zip_arms(graph, target, branch, report).is_some() {
            zipped += 1;
        }
    }
    if zipped > 0 {
        report.count("arms zipped", zipped);
        graph.sweep();
    }
    report.count("branches made selects", converted);
}

/// Returns the control node where the branch stood.
fn convert(graph: &mut Graph, target: &Target, branch: NodeId, report: &mut Report) -> Option<NodeId> {
    let (Op::Branch(hint), &[control, condition]) = (graph.op(branch), graph.inputs(branch)) else { return None };
    let arms = [graph.arm(branch, 0)?, graph.arm(branch, 1)?];
    let (region, kept) = empty_arm(graph, arms[0])?;
    let (_, dropped) = empty_arm(graph, arms[1]).filter(|&(other, _)| other == region)?;
    let sides = |graph: &Graph, phi: NodeId| [kept, dropped].map(|index| graph.phi_values(phi)[index]);

    let mut budget = if matches!(hint, Hint::Unknown | Hint::Even) { BUDGET } else { 0 };
    let mut choices = Vec::new();
    for phi in graph.phis(region) {
        let [a, b] = sides(graph, phi);
        if a != b {
            budget = budget.checked_sub(price_of_select(graph, target, [a, b])?)?;
            choices.push(phi);
        }
    }

    report.remark(graph, branch, || format!("the branch became {} selects", choices.len()));
    for phi in choices {
        let [a, b] = sides(graph, phi);
        let select = graph.at(branch).select(condition, a, b);
        graph.set_phi_value(phi, kept, select);
    }
    graph.set_input(region, kept, control);
    graph.remove_predecessor(region, dropped);
    arms.into_iter().chain([branch]).for_each(|node| graph.remove(node));
    if graph.inputs(region).len() == 1 {
        for phi in graph.phis(region).collect::<Vec<_>>() {
            if !graph.is_removed(phi) {
                graph.replace(phi, graph.operand(phi));
            }
        }
        graph.replace(region, control);
    }
    Some(control)
}

/// What a select between `sides` costs, with the parts of them that nothing else needs, unless it is out of the
/// question.
pub(crate) fn price_of_select(graph: &Graph, target: &Target, sides: [NodeId; 2]) -> Option<u32> {
    let feature = if graph.ty(sides[0]).uses_float_registers() { Feature::FloatSelect } else { Feature::IntegerSelect };
    let own = target.has(feature).then(|| target.time(Work::Simple))?;
    sides.into_iter().try_fold(own, |price, side| Some(price + SIDE_BUDGET - spend(graph, target, side, SIDE_BUDGET)?))
}

/// What is left of `budget` after computing the part of `value` that nothing else needs. Each level costs, so this
/// recurses no deeper than the budget.
fn spend(graph: &Graph, target: &Target, value: NodeId, budget: u32) -> Option<u32> {
    if !graph.op(value).may_reorder() || graph.op(value).may_fault() || graph.sole_user(value).is_none() {
        return Some(budget);
    }
    let left = budget.checked_sub(target.time(Work::of(graph, value)).max(1))?;
    graph.operands(value).iter().try_fold(left, |left, &operand| spend(graph, target, operand, left))
}
