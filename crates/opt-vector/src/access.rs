//! The loads and stores of a trip, and how their addresses move.

use shoal_ir_graph::analysis::{Extent, Location, Loop, Progression, Trips};
use shoal_ir_graph::{BinaryOp, BlockId, Emit, Graph, NodeId, Op, Place, Reading, Symbols, Type};
use smallvec::SmallVec;

use crate::expression::Id;
use crate::refusal::Refusal;

/// How many sums an address is followed through.
const MAX_SUMS: usize = 4;
/// Accesses further apart than this get a stream each, so that every offset fits an instruction.
const MAX_OFFSET: i64 = 1 << 24;

#[derive(Default)]
pub(crate) struct Accesses {
    /// In the order in which they were found.
    pub(crate) all: Vec<Access>,
    pub(crate) streams: Vec<Stream>,
    /// Indexes into `all`, in the order of the trip.
    pub(crate) order: Vec<usize>,
    /// Whether the first lane belongs to the last trip, as most streams go downward.
    pub(crate) lanes_fall: bool,
}

pub(crate) struct Access {
    pub(crate) node: NodeId,
    pub(crate) place: Place,
    pub(crate) location: Location,
    pub(crate) stream: usize,
    /// The bytes from its stream's address.
    pub(crate) offset: i64,
    /// Its block, the rank of the point that it is or follows, and whether it follows it.
    pub(crate) time: (BlockId, usize, bool),
    /// The trips that make it, unless all do.
    pub(crate) mask: Option<Id>,
    pub(crate) loaded: Option<Id>,
    pub(crate) stored: Option<Id>,
}

/// An address that moves by one element in each trip, or stays. Accesses at constant distances share one.
pub(crate) struct Stream {
    leader: Location,
    /// An address that is the same in all trips, or the start of a counter.
    base: NodeId,
    /// What is added to it, each with its factor.
    parts: SmallVec<[(Progression, i64); 2]>,
    offset: i64,
    /// The bytes that it moves by in each trip.
    pub(crate) step: i64,
}

impl Access {
    pub(crate) fn may_fault(&self) -> bool {
        self.place.access.may_fault()
    }

    pub(crate) fn bytes(&self) -> i64 {
        self.place.ty.bytes().into()
    }
}

impl Accesses {
    /// Adds a load or store that runs in every trip, at `point` or just after it. Returns its index.
    pub(crate) fn add(
        &mut self,
        graph: &Graph,
        shape: &Loop<'_>,
        node: NodeId,
        point: NodeId,
    ) -> Result<usize, Refusal> {
        let (place, location) = graph.as_place(node).zip(Location::of(graph, node)).ok_or(Refusal::Calls)?;
        if place.ty == Type::Ptr || place.ty.is_vector() {
            return Err(Refusal::Operation(if place.ty.is_vector() {
                "has vectors already"
            } else {
                "moves references"
            }));
        }
        let known =
            self.streams.iter().enumerate().find_map(|(index, stream)| Some((index, stream.offset_of(&location)?)));
        let (stream, offset) = match known {
            Some(known) => known,
            None => {
                self.streams.push(Stream::new(graph, shape, place, location).ok_or(Refusal::Scattered)?);
                (self.streams.len() - 1, 0)
            }
        };
        let (cfg, is_load) = (shape.nest().cfg(), matches!(graph.op(node), Op::Load(_)));
        if self.streams[stream].step == 0 && !is_load {
            return Err(Refusal::Scattered);
        }
        let time = (cfg.block_of(point), cfg.rank(point), is_load);
        self.all.push(Access { node, place, location, stream, offset, time, mask: None, loaded: None, stored: None });
        Ok(self.all.len() - 1)
    }

    /// Orders the accesses, once all are added.
    pub(crate) fn settle(&mut self, symbols: &Symbols) -> Result<(), Refusal> {
        // A trip can read what it surely touches anyway.
        for index in 0..self.all.len() {
            let Access { stream, offset, loaded, .. } = self.all[index];
            let is_touched = |other: &Access| (other.stream, other.offset, other.mask) == (stream, offset, None);
            if loaded.is_some() && self.all.iter().any(is_touched) {
                self.all[index].mask = None;
            }
        }
        self.order = (0..self.all.len()).collect();
        self.order.sort_by_key(|&index| self.all[index].time);
        self.lanes_fall = self.all.iter().map(|access| self.step(access).signum()).sum::<i64>() < 0;

        let faulting = || self.all.iter().filter(|access| access.may_fault());
        let shows = |store: &Access| {
            faulting().any(|access| symbols.may_read(Op::Load(access.place.access), store.location.class()))
        };
        if self.streams.iter().all(|stream| stream.step == 0) {
            Err(Refusal::NoArray)
        } else if self.all.iter().any(|access| access.mask.is_some() && self.step(access) == 0) {
            Err(Refusal::Scattered)
        } else if faulting().any(|access| access.mask.is_some())
            || self.all.iter().any(|it| it.stored.is_some() && shows(it))
        {
            Err(Refusal::Faults)
        } else {
            Ok(())
        }
    }

    pub(crate) fn in_order(&self) -> impl Iterator<Item = &Access> + Clone {
        self.order.iter().map(|&index| &self.all[index])
    }

    pub(crate) fn step(&self, access: &Access) -> i64 {
        self.streams[access.stream].step
    }

    /// Whether memory has its elements in the opposite order to the lanes.
    pub(crate) fn is_reversed(&self, access: &Access) -> bool {
        self.step(access) != 0 && (self.step(access) < 0) != self.lanes_fall
    }
}

impl Stream {
    fn new(graph: &Graph, shape: &Loop<'_>, place: Place, leader: Location) -> Option<Self> {
        let mut added: SmallVec<[(NodeId, i64); 2]> =
            place.index.map(|index| (index, place.access.scale().into())).into_iter().collect();
        let mut base = place.base;
        for _ in 0..MAX_SUMS {
            base = if shape.varies(graph, base) { graph.unrefined(base) } else { break };
            let Some([inner, bytes]) = graph.as_binary(base, BinaryOp::PtrAdd) else { break };
            added.push((bytes, 1));
            base = inner;
        }
        let mut step = 0;
        if shape.varies(graph, base) {
            let counter = shape.counter(graph, base)?;
            (base, step) = (counter.start, counter.step.as_constant()?);
        }
        let mut parts = SmallVec::new();
        for (node, factor) in added {
            let part = shape.progression(graph, node)?;
            step = step.checked_add(part.step().as_constant()?.checked_mul(factor)?)?;
            parts.push((part, factor));
        }
        let is_dense = step == 0 || step.unsigned_abs() == place.ty.bytes().into();
        is_dense.then_some(Self { leader, base, parts, offset: place.access.offset().into(), step })
    }

    fn offset_of(&self, location: &Location) -> Option<i64> {
        let is_alike = location.base() == self.leader.base() && location.ty().bytes() == self.leader.ty().bytes();
        let gap = location.offset().minus(self.leader.offset())?.as_constant()?;
        (is_alike && gap.unsigned_abs() < MAX_OFFSET as u64).then_some(gap)
    }

    /// Its address in the first trip. Adds to the conditions of `trips` that no narrow index wraps.
    pub(crate) fn emit_first(&self, emit: &mut impl Emit, trips: &mut Trips) -> Option<NodeId> {
        let (first_trip, mut bytes) = (emit.constant(Type::I64, 0), emit.constant(Type::I64, self.offset));
        for (part, factor) in &self.parts {
            if !part.is_unconditional() {
                trips.span(emit, part, Reading::Signed, Extent::Passing)?;
            }
            let first = part.emit_at(emit, first_trip);
            let scaled = emit.binary_const(BinaryOp::Mul, first, *factor);
            bytes = emit.binary(BinaryOp::Add, scaled, bytes);
        }
        Some(emit.binary(BinaryOp::PtrAdd, self.base, bytes))
    }
}
