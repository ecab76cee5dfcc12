//! Carrying out what a walk has found.

use shoal_ir_graph::{DivideOp, Graph, NodeId, NodeMap, Op, Report, Stage, Stamp};

use crate::switches;

/// The result of a walk.
#[derive(Default)]
pub(crate) struct Plan {
    /// Changes to values, each after those to its inputs.
    pub rewrites: Vec<(NodeId, Rewrite)>,
    /// Branches, each after its dominators, with the arm that each takes.
    pub branches: Vec<(NodeId, u32)>,
    /// Switches that can lose keys, with the stamp of each one's key.
    pub switches: Vec<(NodeId, Stamp)>,
    /// In a floating graph: each guarded node, with the control node after which the walk met it.
    pub places: Vec<(NodeId, NodeId)>,
    pub merged_stamps: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Rewrite {
    /// The node is this constant.
    Constant(i64),
    /// An input of the node is a constant here.
    ConstantInput { index: usize, bits: i64 },
    /// The select's condition is always this.
    Choice(bool),
    /// The division has no negative operand.
    Unsigned,
    /// The refinement holds from this earlier guard on.
    Guard(NodeId),
}

pub(crate) fn apply(graph: &mut Graph, plan: Plan, report: &mut Report) {
    report.count("stamps merged", plan.merged_stamps);
    if plan.rewrites.is_empty() && plan.branches.is_empty() && plan.switches.is_empty() {
        return;
    }
    let mut rewritten = Vec::new();
    for &(node, rewrite) in &plan.rewrites {
        apply_rewrite(graph, node, rewrite, &mut rewritten, report);
    }
    if graph.stage() == Stage::Floating && !rewritten.is_empty() {
        tie_down(graph, rewritten, &plan.places);
    }
    for &(branch, taken) in &plan.branches {
        report.remark(graph, branch, || match graph.arm(branch, 1 - taken).and_then(|arm| graph.arm_trap(arm)) {
            Some(cause) => format!("this check cannot fail ({})", cause.message()),
            None => format!("this condition is always {}", taken == 0),
        });
        graph.fold_branch(branch, taken);
    }
    report.count("branches removed", plan.branches.len() as u64);
    for &(switch, key) in &plan.switches {
        report.remark(graph, switch, || format!("the key is always in {key}"));
        report.count("switch keys removed", switches::prune(graph, switch, key) as u64);
    }
    graph.sweep();
}

/// Adds to `rewritten` the nodes that now give their old value only on the path where the walk met them.
fn apply_rewrite(graph: &mut Graph, node: NodeId, rewrite: Rewrite, rewritten: &mut Vec<NodeId>, report: &mut Report) {
    match rewrite {
        Rewrite::Constant(bits) => {
            report.remark(graph, node, || "this value is a constant here".into());
            report.count("constants substituted", 1);
            rewritten.extend(graph.users(node));
            let constant = graph.constant(graph.ty(node), bits);
            graph.move_uses(node, constant);
        }
        Rewrite::ConstantInput { index, bits } => {
            let constant = graph.constant(graph.ty(graph.input(node, index)), bits);
            if graph.input(node, index) != constant {
                report.count("constants substituted", 1);
                rewritten.push(node);
                graph.set_input(node, index, constant);
            }
        }
        Rewrite::Choice(truth) => {
            let Some(select) = graph.as_select(node) else { return };
            report.remark(graph, node, || format!("this condition is always {truth}"));
            report.count("selects removed", 1);
            rewritten.extend(graph.users(node));
            graph.move_uses(node, if truth { select.on_true } else { select.on_false });
        }
        Rewrite::Unsigned => {
            report.remark(graph, node, || "no operand of this division is negative".into());
            report.count("divisions made unsigned", 1);
            rewritten.extend(graph.users(node));
            let is_remainder = matches!(graph.op(node), Op::Divide(DivideOp::SignedRem));
            graph.set_op(node, Op::Divide(if is_remainder { DivideOp::UnsignedRem } else { DivideOp::UnsignedDiv }));
        }
        Rewrite::Guard(guard) => {
            report.count("refinements raised", 1);
            graph.set_guard(node, guard);
        }
    }
}

/// A guard vouches for a node's old operands, so a guarded node that reads a rewritten value must stay where it was met.
///
/// The plain schedule has each load at its earliest point, after all that it reads, so no load is made later by this.
fn tie_down(graph: &mut Graph, rewritten: Vec<NodeId>, places: &[(NodeId, NodeId)]) {
    let mut affected = NodeMap::new(graph, false);
    let mut pending = rewritten;
    while let Some(node) = pending.pop() {
        if graph.op(node).may_reorder() && !std::mem::replace(&mut affected[node], true) && !needs_guard(graph, node) {
            pending.extend(graph.users(node));
        }
    }
    for &(node, place) in places {
        if affected[node] && needs_guard(graph, node) {
            graph.set_guard(node, place);
        }
    }
}

fn needs_guard(graph: &Graph, node: NodeId) -> bool {
    match graph.op(node) {
        Op::Divide(_) => matches!(graph.as_const(graph.pair(node)[1]), None | Some(0)),
        op => op.is_guarded(),
    }
}
