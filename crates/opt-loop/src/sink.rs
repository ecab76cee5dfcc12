//! Stores that run once, as a loop is left, in place of once a trip.

use std::cell::OnceCell;

use shoal_ir_graph::analysis::{Aliases, Frequencies, Location, Loop, Nest, Overlap};
use shoal_ir_graph::{Cond, Emit, Graph, Hint, NodeId, Op, Place, Report, Role, Symbols, Type};

use crate::body::MAX_SIZE;

/// Each way out that needs the stores gets its own copy of them, and each store keeps a value in a register.
const MAX_WAYS_OUT: usize = 4;
const MAX_STORES: usize = 6;

struct Sinking {
    store: NodeId,
    location: Location,
    /// Where it writes, in terms of values from before the loop.
    place: Place,
    /// The loads after the loop that name a memory state inside it.
    late_readers: Vec<NodeId>,
}

/// Moves out of each innermost loop the stores that every trip makes to one place, which nothing else in the loop
/// touches. No store is made that the loop would not have made. Reports `stores sunk`.
pub fn sink_stores(graph: &mut Graph, symbols: &Symbols, report: &mut Report) {
    let Some(nest) = Nest::of(graph) else { return };
    let (aliases, frequencies) = (Aliases::new(symbols), OnceCell::new());
    let mut plans = Vec::new();
    for shape in nest.innermost().filter(|shape| shape.control().nth(MAX_SIZE).is_none()) {
        let stores: Vec<Sinking> =
            shape.control().filter_map(|store| sinking(graph, &aliases, &shape, store)).take(MAX_STORES).collect();
        if stores.is_empty()
            || frequencies.get_or_init(|| Frequencies::new(graph, nest.cfg())).is_cold(shape.blocks()[0])
        {
            continue;
        }
        let ways_out: Vec<NodeId> = shape.ways_out().filter(|&arm| may_look(graph, &aliases, arm, &stores)).collect();
        // A loop without a way out is watched by a signal handler, or in vain.
        if (1..=MAX_WAYS_OUT).contains(&ways_out.len()) {
            plans.push((shape, stores, ways_out));
        }
    }

    for (_, stores, _) in &plans {
        for &load in stores.iter().flat_map(|sinking| &sinking.late_readers) {
            graph.set_state(load, nest.earliest(graph, load));
        }
    }
    let witnesses: Vec<Option<NodeId>> = plans.iter().map(|(shape, ..)| steady_counter(graph, shape)).collect();
    for ((shape, stores, ways_out), witness) in plans.iter().zip(witnesses) {
        report.count("stores sunk", stores.len() as u64);
        for sinking in stores {
            report.remark(graph, sinking.store, || "this store is now made as the loop is left".into());
        }
        sink(graph, shape, stores, ways_out, witness);
    }
    if !plans.is_empty() {
        graph.sweep();
    }
}

fn sinking(graph: &Graph, aliases: &Aliases<'_>, shape: &Loop<'_>, store: NodeId) -> Option<Sinking> {
    let mut place = graph.as_store(store)?.place;
    (place.base, place.index) = (graph.unrefined(place.base), place.index.map(|index| graph.unrefined(index)));
    if place.access.may_fault() || !shape.always_runs(store) || place.parts().any(|part| shape.varies(graph, part)) {
        return None;
    }
    let location = Location::of(graph, store)?;
    let touches =
        |other: NodeId| aliases.may_read(graph, other, &location) || aliases.may_write(graph, other, &location);
    // Either may run out of memory or stack, and the trap would find the store not yet made.
    let may_fail = |other: NodeId| graph.op(other).is_call() || graph.as_allocation(other).is_some();
    let shows_at_fault =
        |point: NodeId| graph.faulting_loads(point).any(|load| aliases.may_read(graph, load, &location));
    if shape.control().any(|other| other != store && touches(other) || may_fail(other) || shows_at_fault(other)) {
        return None;
    }

    let states = shape.control().flat_map(|point| graph.uses(point)).filter(|&edge| graph.role(edge) == Role::State);
    let may_see = |&load: &NodeId| {
        Location::of(graph, load).is_none_or(|read| aliases.overlap(graph, &location, &read) != Overlap::None)
    };
    let late_readers: Vec<NodeId> = states.map(|edge| edge.user).filter(may_see).collect();
    // A reader in the loop would see a stale value.
    let is_read_inside = late_readers.iter().any(|&load| shape.varies(graph, load));
    (!is_read_inside).then_some(Sinking { store, location, place, late_readers })
}

/// Whether what follows `arm` may look at one of the stores' places. All but a trap is taken to.
fn may_look(graph: &Graph, aliases: &Aliases<'_>, arm: NodeId, stores: &[Sinking]) -> bool {
    let Some(trap) = graph.arm_trap(arm).and_then(|_| graph.next_control(arm)) else { return true };
    stores.iter().any(|sinking| aliases.may_read(graph, trap.user, &sinking.location))
}

/// A counter that never comes back to its first value, and so shows whether a trip has been made.
fn steady_counter(graph: &Graph, shape: &Loop<'_>) -> Option<NodeId> {
    let counted = shape.counted(graph)?;
    counted.most_passes(graph).and(counted.value.sole_counter())
}

fn sink(graph: &mut Graph, shape: &Loop<'_>, stores: &[Sinking], ways_out: &[NodeId], witness: Option<NodeId>) {
    let values: Vec<NodeId> = stores.iter().filter_map(|sinking| Some(graph.as_store(sinking.store)?.value)).collect();
    let earlier_values: Vec<NodeId> = values.iter().map(|&value| from_last_trip(graph, shape, value)).collect();
    let has_gone_round = match witness {
        Some(phi) => {
            let start = graph.phi_values(phi)[shape.entry()];
            graph.at(phi).compare(Cond::Ne, phi, start)
        }
        None => {
            let yes = graph.constant(Type::I8, 1);
            carry(graph, shape, yes)
        }
    };

    for &arm in ways_out {
        let (mut done, mut awaited) = (Vec::new(), Vec::new());
        for ((sinking, &value), &earlier) in stores.iter().zip(&values).zip(&earlier_values) {
            let has_run_this_trip = shape.nest().cfg().dominates(sinking.store, arm);
            if has_run_this_trip { done.push((sinking, value)) } else { awaited.push((sinking, earlier)) }
        }
        let end = graph.at(arm).control(Op::Region, &[]);
        graph.move_uses(arm, end);
        let mut control = add_stores(graph, arm, &done);
        if !awaited.is_empty() {
            let [some_trip, no_trip] = graph.at(arm).branch(Hint::Unknown, control, has_gone_round);
            graph.push_input(end, no_trip);
            control = add_stores(graph, some_trip, &awaited);
        }
        graph.push_input(end, control);
    }
    stores.iter().for_each(|sinking| graph.bypass(sinking.store));
}

fn add_stores(graph: &mut Graph, control: NodeId, stores: &[(&Sinking, NodeId)]) -> NodeId {
    stores
        .iter()
        .fold(control, |control, &(sinking, value)| graph.at(sinking.store).store(control, sinking.place, value))
}

/// What `value` was in the trip before this one, if there was one.
fn from_last_trip(graph: &mut Graph, shape: &Loop<'_>, value: NodeId) -> NodeId {
    if !shape.varies(graph, value) {
        return value;
    }
    let carrier = graph.phis(shape.header()).find(|&phi| shape.next_values(graph, phi).all(|next| next == value));
    carrier.unwrap_or_else(|| carry(graph, shape, value))
}

/// A new phi that is zero in the first trip, and then the last trip's `value`.
fn carry(graph: &mut Graph, shape: &Loop<'_>, value: NodeId) -> NodeId {
    let (header, ty) = (shape.header(), graph.ty(value));
    let mut values = vec![value; graph.inputs(header).len()];
    values[shape.entry()] = graph.constant(ty, 0);
    graph.at(header).phi(ty, header, &values)
}
