//! Peeling: running a loop's first iterations apart from it.

use shoal_ir_graph::{Graph, NodeId, Op, Report};

use crate::body::{Body, MAX_SIZE, growth_budget};
use crate::counted::{Counted, split_constant};
use crate::nest::{Loop, Nest};

/// A loop that runs exactly this often or less, and is this small in all, is unrolled whole.
const MAX_UNROLLED_TRIPS: u64 = 8;
const MAX_UNROLLED_SIZE: usize = 160;

/// A loop that cannot run more often than this does not repay a copy.
pub(crate) const FEW_TRIPS: u64 = 32;

/// Peels the first iteration of each loop in which a check holds something invariant, or which reads the element that
/// it last wrote, and all iterations of a very short loop. What the first iteration checks, loads and stores, later
/// passes need not find again in the rest. Reports `loops peeled`.
pub fn peel_loops(graph: &mut Graph, report: &mut Report) {
    let Some(mut budget) = growth_budget(graph, report) else { return };
    let Some((nest, loops)) = Nest::of(graph) else { return };
    let chosen: Vec<(&Loop, u64)> =
        loops.iter().filter_map(|of| Some((of, iterations_to_peel(graph, &nest, of)?))).collect();
    if chosen.is_empty() {
        return;
    }
    for (body, (of, count)) in Body::enclose_all(graph, chosen.iter().map(|&(of, _)| of)).into_iter().zip(&chosen) {
        let Some(left) = budget.checked_sub(body.size() * *count as usize) else { continue };
        budget = left;
        let edge = (0..*count).fold(body.entry(graph), |edge, _| body.iterate(graph, &edge, &[]));
        body.set_entry(graph, &edge);
        report.count("loops peeled", 1);
        report.remark(graph, of.header, || format!("{count} of the loop's iterations now come before it"));
    }
    graph.sweep();
}

fn iterations_to_peel(graph: &Graph, nest: &Nest, of: &Loop) -> Option<u64> {
    let exits = nest.exits(graph, of);
    let counted = Counted::find(graph, nest, of, &exits);
    match counted.as_ref().map(|counted| counted.trips) {
        // One more, in which the test fails, leaves the loop itself unreachable.
        Some((trips @ ..=MAX_UNROLLED_TRIPS, true)) => {
            return nest.values(graph, of, MAX_UNROLLED_SIZE / trips.max(1) as usize).map(|_| trips + 1);
        }
        Some((..=FEW_TRIPS, _)) => return None,
        _ => {}
    }
    let is_invariant = |node: NodeId| !nest.varies(graph, of, node);
    let is_held_back = |user: NodeId| match graph.op(user) {
        Op::Load(_) => graph.inputs(user)[2..].iter().copied().all(is_invariant) && is_held(graph, nest, of, user),
        Op::Refine(_) | Op::Divide(_) => graph.inputs(user)[1..].iter().copied().all(is_invariant),
        _ => false,
    };
    let guards_invariant = |control: NodeId| graph.uses(control).any(|edge| edge.index == 0 && is_held_back(edge.user));
    let mut always_run = nest.control(of).take(MAX_SIZE).filter(|&control| nest.always_runs(of, control));
    let leaves_value =
        always_run.any(|control| guards_invariant(control) || feeds_next(graph, nest, of, control).is_some());
    // Versioning hoists a counted loop's invariant checks for less.
    let tests_invariant =
        exits.iter().any(|exit| is_invariant(graph.input(exit.branch, 1)) && !(exit.traps && counted.is_some()));
    (leaves_value || tests_invariant).then(|| nest.values(graph, of, MAX_SIZE).map(|_| 1))?
}

/// Whether the value of `load` could stay in a register: the loop writes its class at that very address, or not at all.
fn is_held(graph: &Graph, nest: &Nest, of: &Loop, load: NodeId) -> bool {
    let Op::Load(access) = graph.op(load) else { return false };
    let is_elsewhere = |control: NodeId| match graph.op(control) {
        Op::Store(other) => {
            other.class().may_alias(access.class()) && graph.inputs(control)[2..] != graph.inputs(load)[2..]
        }
        op => op.is_call(),
    };
    !nest.varies(graph, of, graph.input(load, 1)) || !nest.control(of).take(MAX_SIZE).any(is_elsewhere)
}

/// The load that reads, in the next iteration, the element that `store` writes in this one.
fn feeds_next(graph: &Graph, nest: &Nest, of: &Loop, store: NodeId) -> Option<NodeId> {
    let (Op::Store(access), &[_, _, base, index]) = (graph.op(store), graph.inputs(store)) else { return None };
    let (phi, ahead) = split_constant(graph, index);
    let behind = ahead.wrapping_sub(graph.as_const(nest.counter(graph, of, phi)?.step)?);
    let earlier = graph
        .users(phi)
        .take(MAX_SIZE)
        .chain([phi])
        .find(|&x| split_constant(graph, x) == (phi, behind) && (behind != 0 || x == phi))?;
    graph.users(earlier).find(|&user| graph.op(user) == Op::Load(access) && graph.inputs(user)[2..] == [base, earlier])
}
