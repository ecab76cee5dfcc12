//! Peeling: running a loop's first trips apart from it.

use std::cell::LazyCell;

use shoal_ir_graph::analysis::{Aliases, Exit, Location, Loop, Overlap};
use shoal_ir_graph::{Graph, NodeId, Report, Role, Symbols};

use crate::body::{FEW_TRIPS, MAX_SIZE, Reach, copy_loops, values};
use crate::flatten::trips_to_flatten;

/// Peels the first trip of each loop in which a check holds something invariant, or which reads the element that it
/// last wrote, and all trips of a very short loop. What the first trip checks, loads and stores, later passes need not
/// find again in the rest. Reports `loops peeled`.
pub fn peel_loops(graph: &mut Graph, report: &mut Report) {
    copy_loops(
        graph,
        report,
        Reach::Innermost,
        trips_to_peel,
        |&count| count,
        |graph, report, body, count| {
            body.peel(graph, count);
            report.count("loops peeled", 1);
            report.remark(graph, body.header(), || format!("{count} of the loop's iterations now come before it"));
        },
    );
}

fn trips_to_peel(graph: &Graph, shape: &Loop<'_>) -> Option<usize> {
    let counted = shape.counted(graph);
    if let Some(counted) = counted.as_ref().filter(|counted| counted.likely_passes(graph) <= FEW_TRIPS) {
        return trips_to_flatten(graph, shape, counted);
    }
    let known_values = LazyCell::new(|| values(graph, shape, MAX_SIZE));
    let every_trip = || shape.control().filter(|&control| shape.always_runs(control));
    let guards =
        || every_trip().flat_map(|control| graph.uses(control)).filter(|&edge| graph.role(edge) == Role::Guard);
    // Versioning hoists a counted loop's invariant checks for less.
    let is_left_to_versioning = |exit: &Exit| exit.is_unlikely && counted.is_some();
    let mut exits = shape.exits(graph).filter(|exit| !is_left_to_versioning(exit));
    let tests_invariant = exits.any(|exit| !shape.varies(graph, graph.tested(exit.branch)));
    let gains = tests_invariant
        || guards().any(|edge| is_held_back(graph, shape, edge.user))
        || every_trip().any(|control| feeds_next_trip(graph, shape, control, || known_values.as_deref()));
    (gains && known_values.is_some()).then_some(1)
}

/// Whether only its guard keeps `node` in the loop.
fn is_held_back(graph: &Graph, shape: &Loop<'_>, node: NodeId) -> bool {
    let is_invariant = graph.operands(node).iter().all(|&operand| !shape.varies(graph, operand));
    is_invariant && Location::of(graph, node).is_none_or(|location| stays_in_register(graph, shape, node, &location))
}

/// Whether each write in the loop misses what `load` reads, or tells its new value.
fn stays_in_register(graph: &Graph, shape: &Loop<'_>, load: NodeId, location: &Location) -> bool {
    let undeclared = Symbols::default();
    let aliases = Aliases::new(&undeclared);
    let obscures = |control: NodeId| match Location::of(graph, control) {
        Some(stored) => aliases.overlap(graph, &stored, location) == Overlap::Possible,
        None => graph.op(control).is_call(),
    };
    !shape.varies(graph, graph.state(load)) || !shape.control().any(obscures)
}

/// Whether `control` stores an element that one of `values` loads in the next trip.
fn feeds_next_trip<'a>(
    graph: &Graph,
    shape: &Loop<'_>,
    control: NodeId,
    values: impl Fn() -> Option<&'a [NodeId]>,
) -> bool {
    let Some(stored) = Location::of(graph, control).filter(|stored| stored.offset().as_constant().is_none()) else {
        return false;
    };
    let latch = usize::from(shape.entry() == 0);
    let is_of_class =
        |load: &&NodeId| graph.as_load(**load).is_some_and(|load| load.place.access.class() == stored.class());
    let mut reads = values().into_iter().flatten().filter(is_of_class).filter_map(|&load| Location::of(graph, load));
    reads.any(|read| read != stored && read.on_way_in(graph, shape.header(), latch) == Some(stored))
}
