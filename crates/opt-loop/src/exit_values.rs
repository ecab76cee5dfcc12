//! What a loop's counters are when it ends, computed from its count.

use shoal_ir_graph::analysis::{Counted, Exit, Loop, Nest, Progression, Trips};
use shoal_ir_graph::hash::HashSet;
use shoal_ir_graph::stamp::Stamps;
use shoal_ir_graph::{Emit, Graph, NodeId, Op, Report, Type, Use};

/// How many uses each of the two searches in a loop may look at. This also bounds the recursion.
const BUDGET: u32 = 128;

/// Replaces each use of a counter after its loop by a value that needs nothing of the loop, and deletes a loop that is
/// then left with nothing to do and is sure to end. Reports `exit values` and `loops deleted`.
pub fn replace_exit_values(graph: &mut Graph, report: &mut Report) {
    let Some(nest) = Nest::of(graph) else { return };
    let mut stamps = None;
    let (mut replaced, mut idle) = (0, Vec::new());
    // Inner loops first: their exit values may make counters of the outer ones' phis.
    for shape in nest.all() {
        for exit in shape.endings(graph).collect::<Vec<Exit>>() {
            let mut uses = uses_after_exit(graph, &shape, exit);
            if uses.is_empty() && !is_idle(graph, &shape) {
                continue;
            }
            // A step that is not constant would take a division.
            let counted = shape.counted_at(graph, exit).filter(|counted| counted.value.step().as_constant().is_some());
            let Some(counted) = counted else { continue };
            if !pays_for_tested_counter(graph, &shape, &counted) {
                uses.retain(|(_, value)| value.sole_counter() != counted.value.sole_counter());
            }
            if uses.is_empty() && !is_idle(graph, &shape) {
                continue;
            }
            let Some(trips) = counted.emit(&mut graph.at(exit.branch)) else { continue };
            let stamps = stamps.get_or_insert_with(|| Stamps::new(graph));
            let ends = trips.conditions().iter().all(|&condition| stamps.get(graph, condition).truth() == Some(true));
            if ends || counted.cannot_skip_its_limit() {
                replaced += uses.len() as u64;
                uses.into_iter().for_each(|(edge, value)| replace(graph, report, &trips, edge, &value));
            }
            if ends && is_idle(graph, &shape) {
                report.remark(graph, shape.header(), || "the loop ends, and nothing needs what it computes".into());
                idle.push(exit);
            }
        }
    }

    for exit in idle.iter().rev() {
        graph.fold_branch(exit.branch, u32::from(matches!(graph.op(exit.leave), Op::Arm(1))));
    }
    if stamps.is_some() {
        graph.sweep();
    }
    report.count("exit values", replaced);
    report.count("loops deleted", idle.len() as u64);
}

/// The counter that is tested lives through the loop anyway, so its exit value must be nearly free, or free the loop.
fn pays_for_tested_counter(graph: &Graph, shape: &Loop<'_>, counted: &Counted) -> bool {
    let has = |is_kind: fn(Op) -> bool| shape.control().any(|node| is_kind(graph.op(node)));
    let steps_by_one = matches!(counted.value.step().as_constant(), Some(1 | -1));
    let may_go = shape.is_innermost() && !has(Op::is_effect);
    counted.constant_passes(graph).is_some() || may_go || steps_by_one && shape.is_innermost() && !has(Op::is_call)
}

fn replace(graph: &mut Graph, report: &mut Report, trips: &Trips, edge: Use, value: &Progression) {
    let old = graph.input(edge.user, edge.index);
    report.remark(graph, old, || "after the loop, this follows from its count".into());
    let mut emit = graph.at(old);
    let no_trips = emit.constant(Type::I64, 0);
    let [first, last] = [no_trips, trips.passes()].map(|trip| value.emit_at(&mut emit, trip));
    let new = emit.select(trips.is_reached(), last, first);
    graph.set_input(edge.user, edge.index, new);
}

/// The uses of the loop's integer progressions that matter only once it has ended by `exit`.
fn uses_after_exit(graph: &Graph, shape: &Loop<'_>, exit: Exit) -> Vec<(Use, Progression)> {
    let as_progression =
        |node| shape.progression(graph, node).filter(|value| graph.ty(node).is_int() && value.is_unconditional());
    let mut search = Search { graph, shape, leave: exit.leave, budget: BUDGET };
    let mut pending: Vec<NodeId> =
        graph.phis(shape.header()).filter(|&phi| shape.counter(graph, phi).is_some()).collect();
    let (mut seen, mut found) = (pending.clone(), Vec::new());
    while let Some(node) = pending.pop() {
        for edge in graph.uses(node).take(search.budget as usize) {
            if search.is_after_exit(edge) {
                found.extend(as_progression(node).map(|value| (edge, value)));
            } else if matches!(graph.op(edge.user), Op::Binary(_) | Op::Refine(_)) && !seen.contains(&edge.user) {
                seen.push(edge.user);
                pending.push(edge.user);
            }
        }
    }
    found
}

struct Search<'a> {
    graph: &'a Graph,
    shape: &'a Loop<'a>,
    leave: NodeId,
    budget: u32,
}

impl Search<'_> {
    /// A load that a test in the loop guards does not qualify: that test says nothing of a value computed earlier.
    fn is_after_exit(&mut self, edge: Use) -> bool {
        let (graph, cfg) = (self.graph, self.shape.nest().cfg());
        let Some(left) = self.budget.checked_sub(1) else { return false };
        self.budget = left;
        let guard = graph.op(edge.user).is_guarded().then(|| graph.guard(edge.user));
        match graph.deadline(edge).or(guard) {
            Some(point) => cfg.contains(point) && cfg.dominates(self.leave, point),
            None => graph.is_used(edge.user) && graph.uses(edge.user).all(|next| self.is_after_exit(next)),
        }
    }
}

/// Whether the loop has no effect, no inner loop and one way out, and nothing outside needs what it computes.
fn is_idle(graph: &Graph, shape: &Loop<'_>) -> bool {
    let does_nothing = |node: NodeId| !graph.op(node).is_effect() && graph.faulting_loads(node).next().is_none();
    let is_plain = shape.is_innermost() && shape.control().all(does_nothing);
    is_plain && shape.ways_out().count() == 1 && keeps_values_to_itself(graph, shape)
}

fn keeps_values_to_itself(graph: &Graph, shape: &Loop<'_>) -> bool {
    let mut pending: Vec<NodeId> = shape.control().flat_map(|node| graph.phis(node)).collect();
    let (mut seen, mut budget) = (HashSet::default(), 0..BUDGET);
    while let Some(node) = pending.pop() {
        for edge in graph.uses(node) {
            match graph.deadline(edge) {
                _ if budget.next().is_none() => return false,
                Some(point) if !shape.contains(point) => return false,
                None if seen.insert(edge.user) => pending.push(edge.user),
                _ => {}
            }
        }
    }
    true
}
