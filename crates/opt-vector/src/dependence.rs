//! When lanes may do an access for many trips before any does the next.
//!
//! That goes wrong where an access touches bytes which one before it in the loop touches in a later trip of the same
//! vector, and either is a store. Between two streams that move alike, this is a window of distances.

use shoal_ir_graph::analysis::Aliases;
use shoal_ir_graph::{BinaryOp, Cond, Emit, Graph, NodeId, Symbols, Type};

use crate::access::{Access, Accesses};
use crate::refusal::Refusal;

/// The most pairs of streams that are tested before a loop.
const MAX_TESTS: usize = 12;

pub(crate) struct Dependences {
    /// The most lanes that the distances within streams allow.
    pub(crate) max_lanes: u32,
    /// The least distance, in elements, between a load and a store of one stream.
    closest_reload: u32,
    /// The accesses in different streams that may meet, each pair in the order of the trip. Like streams are together.
    pairs: Vec<[usize; 2]>,
}

/// What must hold before the loop.
pub(crate) struct Tests {
    pub(crate) for_lanes: Vec<NodeId>,
    /// For trips to be made twice, too.
    pub(crate) for_repeats: Vec<NodeId>,
}

/// The streams of a pair, the lower first.
fn streams(accesses: &Accesses, pair: [usize; 2]) -> [usize; 2] {
    let [a, b] = pair.map(|index| accesses.all[index].stream);
    [a.min(b), a.max(b)]
}

fn reloads(a: &Access, b: &Access) -> bool {
    a.stored.is_some() != b.stored.is_some()
}

impl Dependences {
    pub(crate) fn new(graph: &Graph, symbols: &Symbols, accesses: &Accesses) -> Result<Self, Refusal> {
        let aliases = Aliases::new(symbols);
        let mut found = Self { max_lanes: u32::MAX, closest_reload: u32::MAX, pairs: Vec::new() };
        for (place, &later) in accesses.order.iter().enumerate() {
            for &earlier in &accesses.order[..place] {
                let (a, b) = (&accesses.all[earlier], &accesses.all[later]);
                if a.stored.is_none() && b.stored.is_none()
                    || !aliases.may_ever_overlap(graph, &a.location, &b.location)
                {
                    continue;
                } else if a.stream != b.stream {
                    found.pairs.push([earlier, later]);
                    continue;
                }
                let lead = (b.offset - a.offset) * accesses.step(a).signum();
                let elements = (lead.abs() / a.bytes()) as u32;
                found.max_lanes = found.max_lanes.min(if lead > 0 { elements } else { u32::MAX });
                found.closest_reload = found.closest_reload.min(if reloads(a, b) { elements } else { u32::MAX });
            }
        }
        found.pairs.sort_by_key(|&pair| streams(accesses, pair));
        if found.max_lanes < 2 {
            Err(Refusal::Dependence)
        } else if found.by_streams(accesses).count() > MAX_TESTS {
            Err(Refusal::Tests)
        } else {
            Ok(found)
        }
    }

    /// Whether a vector of this many trips can be made again, if the [tests](Tests::for_repeats) pass.
    pub(crate) fn may_repeat_trips(&self, lanes: u32) -> bool {
        self.closest_reload >= lanes
    }

    fn by_streams<'a>(&'a self, accesses: &'a Accesses) -> impl Iterator<Item = &'a [[usize; 2]]> {
        self.pairs.chunk_by(|&a, &b| streams(accesses, a) == streams(accesses, b))
    }

    /// `firsts` has the address of each stream in the first trip, and the tests come after `point`.
    pub(crate) fn emit_tests(
        &self,
        emit: &mut impl Emit,
        accesses: &Accesses,
        firsts: &[NodeId],
        [point, passes]: [NodeId; 2],
        lanes: u32,
    ) -> Tests {
        let mut tests = Tests { for_lanes: Vec::new(), for_repeats: Vec::new() };
        for pairs in self.by_streams(accesses) {
            let [low, high] = streams(accesses, pairs[0]);
            let (distance, step) = (emit.distance(point, [firsts[high], firsts[low]]), accesses.streams[low].step);
            let pairs = pairs.iter().map(|pair| pair.map(|index| &accesses.all[index]));
            if step != accesses.streams[high].step {
                tests.for_lanes.push(are_apart(emit, accesses, [low, high], distance, passes));
                continue;
            }
            // The open range of `distance` in which `b` lies from `from` to `to` bytes past `a`.
            let window = |[a, b]: [&Access; 2], from: i64, to: i64| match b.stream == high {
                true => (from + a.offset - b.offset, to + a.offset - b.offset),
                false => (b.offset - a.offset - to, b.offset - a.offset - from),
            };
            let reach = step * i64::from(lanes);
            tests.for_lanes.extend(avoids(
                emit,
                distance,
                pairs.clone().map(|pair| window(pair, reach.min(0), reach.max(0))),
            ));
            let reloading = pairs.filter(|[a, b]| reloads(a, b));
            tests.for_repeats.extend(avoids(
                emit,
                distance,
                reloading.map(|pair| window(pair, -reach.abs(), reach.abs())),
            ));
        }
        tests
    }
}

/// The condition that `distance` lies below all the open `windows`, or above them.
fn avoids(emit: &mut impl Emit, distance: NodeId, windows: impl Iterator<Item = (i64, i64)>) -> Option<NodeId> {
    let (from, to) = windows.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    let (past_start, size) =
        (emit.binary_const(BinaryOp::Sub, distance, from + 1), emit.constant(Type::I64, to - from - 1));
    Some(emit.compare(Cond::Ule, size, past_start))
}

/// The condition that two streams share no byte in all the trips. The second starts `distance` bytes past the first.
fn are_apart(emit: &mut impl Emit, accesses: &Accesses, pair: [usize; 2], distance: NodeId, passes: NodeId) -> NodeId {
    let last_trip = emit.binary_const(BinaryOp::Sub, passes, 1);
    let [(first_start, first_length), (second_start, second_length)] = pair.map(|stream| {
        let (own, step) =
            (|| accesses.all.iter().filter(|access| access.stream == stream), accesses.streams[stream].step);
        let start = own().map(|access| access.offset).min().unwrap_or(0);
        let end = own().map(|access| access.offset + access.bytes()).max().unwrap_or(0);
        let [fall, travel] = [step.min(0), step.abs()].map(|bytes| emit.binary_const(BinaryOp::Mul, last_trip, bytes));
        (emit.binary_const(BinaryOp::Add, fall, start), emit.binary_const(BinaryOp::Add, travel, end - start))
    });
    // They meet just if the second's last byte lies this little past the first's start.
    let starts = emit.binary(BinaryOp::Sub, second_start, first_start);
    let gap = emit.binary(BinaryOp::Add, distance, starts);
    let second_last = emit.binary_const(BinaryOp::Sub, second_length, 1);
    let (lead, room) =
        (emit.binary(BinaryOp::Add, gap, second_last), emit.binary(BinaryOp::Add, first_length, second_last));
    emit.compare(Cond::Ule, room, lead)
}
