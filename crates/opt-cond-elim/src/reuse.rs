//! Taking back the constants that cost an instruction.

use shoal_ir_graph::{Cond, Graph, Kinds, NodeId, Op, Report};

/// How many phis of one merge are looked at.
const MAX_PHIS: usize = 16;

/// Where a phi was found equal to a constant, and that constant goes straight on into another phi, passes on the first
/// phi in its place. The two can then share a register, and `if (flag) flag = f();` leaves it alone when it is zero.
///
/// It undoes part of [`crate::eliminate_conditions`], so run it last. Reports `constants taken back`.
pub fn reuse_tested_values(graph: &mut Graph, report: &mut Report) {
    let edits: Vec<(NodeId, usize, NodeId)> =
        graph.nodes_of(Kinds::ARM).flat_map(|node| edits_after(graph, node)).flatten().collect();
    for &(phi, way, value) in &edits {
        graph.set_phi_value(phi, way, value);
    }
    report.count("constants taken back", edits.len() as u64);
}

/// Each phi that gets the constant by way of `arm`, with the number of that way and the value that was tested.
fn edits_after(graph: &Graph, arm: NodeId) -> Option<impl Iterator<Item = (NodeId, usize, NodeId)>> {
    let test = graph.comparison_in(arm).filter(|test| test.cond == Cond::Eq && graph.ty(test.left).is_int())?;
    let (value, constant) = [(test.left, test.right), (test.right, test.left)]
        .into_iter()
        .find(|&(value, constant)| matches!(graph.op(value), Op::Phi) && graph.as_const(constant).is_some())?;
    let next = graph.next_control(arm).filter(|next| matches!(graph.op(next.user), Op::Region))?;
    let phis = graph.phis(next.user).take(MAX_PHIS).filter(move |&phi| graph.phi_values(phi)[next.index] == constant);
    // In one merge, the tested phi stands for the last trip's value, and the two are not one variable.
    Some(
        phis.filter(move |&phi| phi == value || !graph.is_phi_of(value, next.user))
            .map(move |phi| (phi, next.index, value)),
    )
}
