//! Whole unrolling: a loop of a constant count becomes straight code, if that is small once the constants are folded.

use shoal_ir_graph::analysis::{Counted, Loop};
use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::{Graph, NodeId, Op, Report};

use crate::body::{Body, Reach, UNROLLED_TRIPS, all_control, copy_loops, values};
use crate::version;

/// The most instructions that may be left of all the trips.
const MAX_INSTRUCTIONS: usize = 240;
/// The same for a loop that makes calls, which saves little.
const MAX_INSTRUCTIONS_WITH_CALLS: usize = 96;
/// The most nodes that all the trips may have before they are folded.
const MAX_NODES: usize = 1000;
const MAX_TRIPS: u64 = 32;

/// Unrolls whole each small loop of a constant count, and each whose inner loops then have constant counts. Once the
/// peephole has run, another run finds the loops that were around or inside those. Reports `loops unrolled whole`.
pub fn flatten_loops(graph: &mut Graph, report: &mut Report) {
    let plan = |graph: &Graph, shape: &Loop<'_>| trips_to_flatten(graph, shape, &shape.counted(graph)?);
    let apply = |graph: &mut Graph, report: &mut Report, body: &Body, count: usize| {
        body.peel(graph, count);
        report.count("loops unrolled whole", 1);
        report.remark(graph, body.header(), || "all of the loop's trips are now written out".into());
    };
    copy_loops(graph, report, Reach::Nests, plan, |&count| count, apply);
}

/// How many trips to peel for the loop itself to be unreachable: those that pass the test, and the one that fails it.
pub(crate) fn trips_to_flatten(graph: &Graph, shape: &Loop<'_>, counted: &Counted) -> Option<usize> {
    let passes = counted.constant_passes(graph).filter(|&passes| passes <= MAX_TRIPS)?;
    // One test before the loop is better than a check in each of many copies.
    if passes > UNROLLED_TRIPS && version::would_hoist(graph, shape) {
        return None;
    }
    let copies = passes.max(1) as usize;
    let (control, values) = (all_control(shape, MAX_NODES / copies)?, values(graph, shape, MAX_NODES / copies)?);
    let folded = folded_values(graph, shape);
    let is_left = |node: &&NodeId| match graph.op(**node) {
        Op::Branch(_) => !folded.contains(&graph.tested(**node)),
        _ => !folded.contains(*node),
    };
    let mut size =
        copies * control.iter().chain(&values).filter(is_left).map(|&node| graph.instructions(node)).sum::<usize>();
    if !shape.is_innermost() {
        let heads = control.iter().skip(1).filter(|&&node| matches!(graph.op(node), Op::Region));
        let inner: Vec<Loop<'_>> =
            heads.filter_map(|&head| shape.nest().headed_by(shape.nest().cfg().block_of(head))).collect();
        if inner.is_empty() || !inner.iter().all(|inner| gets_constant_count(graph, inner, &folded)) {
            return None;
        }
        size *= copies.div_ceil(2);
    }
    let calls = control.iter().any(|&node| graph.op(node).is_call());
    (size <= if calls { MAX_INSTRUCTIONS_WITH_CALLS } else { MAX_INSTRUCTIONS }).then_some(passes as usize + 1)
}

/// The counters that are a constant in each trip, and what is computed from those alone.
fn folded_values(graph: &Graph, shape: &Loop<'_>) -> HashSet<NodeId> {
    let is_constant = |&phi: &NodeId| {
        shape
            .counter(graph, phi)
            .is_some_and(|counter| graph.as_const(counter.start).and(counter.step.as_constant()).is_some())
    };
    let mut pending: Vec<NodeId> = graph.phis(shape.header()).filter(is_constant).collect();
    let mut folded: HashSet<NodeId> = pending.iter().copied().collect();
    while let Some(value) = pending.pop().filter(|_| folded.len() < MAX_NODES) {
        for user in graph.users(value).filter(|&user| graph.op(user).may_reorder()) {
            let is_known = |operand: &NodeId| graph.as_const(*operand).is_some() || folded.contains(operand);
            if graph.operands(user).iter().all(is_known) && folded.insert(user) {
                pending.push(user);
            }
        }
    }
    folded
}

/// Whether the count of `inner` varies, but only with `folded` values, as in a triangular nest.
fn gets_constant_count(graph: &Graph, inner: &Loop<'_>, folded: &HashSet<NodeId>) -> bool {
    let ends = inner.counted(graph).and_then(|counted| crate::body::ends(graph, inner, &counted));
    ends.is_some_and(|ends| {
        let is_known = |end: &NodeId| graph.as_const(*end).is_some() || folded.contains(end);
        inner.is_innermost() && ends.iter().all(is_known) && ends.iter().any(|end| folded.contains(end))
    })
}
