//! How the lanes of a value are spread over registers, and moving them from one width to another.

use shoal_ir_graph::{Emit, Feature, NodeId, Shape, Target, Type, UnaryOp, VectorOp, fold};
use smallvec::{SmallVec, smallvec};

/// The bytes of the narrower vector.
pub(crate) const NARROW_BYTES: u32 = 16;

/// The registers of one value, from its first lanes on. If it has too few lanes for one, the rest of that is garbage.
pub(crate) type Parts = SmallVec<[NodeId; 4]>;

/// The bytes of the widest vector that the processor has.
pub(crate) fn bytes(target: &Target) -> u32 {
    if target.has(Feature::WideVectors) { 2 * NARROW_BYTES } else { NARROW_BYTES }
}

#[derive(Clone, Copy)]
pub(crate) struct Registers {
    bytes: u32,
    /// How many every value has.
    pub(crate) lanes: u32,
}

fn shape_of(lane: Type, vector: Type) -> Shape {
    Shape::of(lane, vector).expect("a number and a vector")
}

impl Registers {
    pub(crate) fn new(bytes: u32, lanes: u32) -> Self {
        Self { bytes, lanes }
    }

    /// The shape of each register of a value with such lanes.
    pub(crate) fn shape(self, lane: Type) -> Shape {
        shape_of(lane, if (self.lanes * lane.bytes()).min(self.bytes) > NARROW_BYTES { Type::V256 } else { Type::V128 })
    }

    /// How many registers a value takes whose lanes have this many bits.
    pub(crate) fn count(self, bits: u32) -> u32 {
        (self.lanes * bits / 8).div_ceil(self.bytes)
    }

    /// The lanes in each of those.
    pub(crate) fn lanes_in_each(self, bits: u32) -> u32 {
        self.lanes / self.count(bits)
    }

    pub(crate) fn splat(self, emit: &mut impl Emit, number: NodeId) -> Parts {
        let lane = emit.graph().ty(number);
        smallvec![emit.vector(VectorOp::Splat, self.shape(lane), &[number]); self.count(lane.bits()) as usize]
    }

    /// Does `op` to the first register of each operand, then to the second, and so on.
    pub(crate) fn apply(self, emit: &mut impl Emit, op: VectorOp, lane: Type, operands: &[&Parts]) -> Parts {
        let mut each = |part: usize| {
            let inputs: SmallVec<[NodeId; 3]> = operands.iter().map(|parts| parts[part]).collect();
            emit.vector(op, self.shape(lane), &inputs)
        };
        (0..operands[0].len()).map(&mut each).collect()
    }

    /// Converts each lane, to one that is at least half as wide.
    pub(crate) fn convert(self, emit: &mut impl Emit, op: UnaryOp, [from, to]: [Type; 2], parts: &Parts) -> Parts {
        if from.bits() == to.bits() {
            return self.apply(emit, VectorOp::Convert(op, self.shape(from)), to, &[parts]);
        } else if from.bits() < to.bits() {
            let mut widen = |part: u32| {
                let source = self.lanes_from(emit, parts, from, part * self.lanes_in_each(to.bits()));
                self.widen(emit, op, [from, to], source)
            };
            return (0..self.count(to.bits())).map(&mut widen).collect();
        }
        let (op, narrow) = (VectorOp::Convert(op, self.shape(from)), shape_of(to, Type::V128));
        let halves: Parts = parts.iter().map(|&part| emit.vector(op, narrow, &[part])).collect();
        let join = |pair: &[NodeId]| match *pair {
            [low, high] if self.bytes > NARROW_BYTES => emit.vector(VectorOp::Join, self.shape(to), &[low, high]),
            [low, high] => shuffle(emit, [low, high], |place| place + place / 8 * 8),
            _ => pair[0],
        };
        halves.chunks(2).map(join).collect()
    }

    /// One register of wider lanes, from the first of those in the 128 bits of `source`.
    pub(crate) fn widen(self, emit: &mut impl Emit, op: UnaryOp, [from, to]: [Type; 2], source: NodeId) -> NodeId {
        emit.vector(VectorOp::Convert(op, shape_of(from, Type::V128)), self.shape(to), &[source])
    }

    /// 128 bits that start with the lane `first`.
    fn lanes_from(self, emit: &mut impl Emit, parts: &Parts, lane: Type, first: u32) -> NodeId {
        let shape = self.shape(lane);
        let (mut part, start) = (parts[(first / shape.count()) as usize], first % shape.count() * lane.bytes());
        if shape.ty() == Type::V256 {
            let half = if start < NARROW_BYTES { VectorOp::LowHalf } else { VectorOp::HighHalf };
            part = emit.vector(half, Shape::I64X2, &[part]);
        }
        let skipped = start % NARROW_BYTES;
        if skipped == 0 { part } else { shuffle(emit, [part; 2], |place| (place + skipped) % NARROW_BYTES) }
    }

    /// Makes lanes of the integer type `to` from ones twice as wide, by [`VectorOp::Narrow`] or [`VectorOp::Pack`].
    pub(crate) fn narrow(self, emit: &mut impl Emit, op: VectorOp, to: Type, parts: &Parts) -> Parts {
        let pairs: Parts = match parts[..] {
            [only] if emit.graph().ty(only) == Type::V256 => [VectorOp::LowHalf, VectorOp::HighHalf]
                .iter()
                .map(|&half| emit.vector(half, Shape::I64X2, &[only]))
                .collect(),
            [only] => smallvec![only; 2],
            _ => parts.clone(),
        };
        pairs.chunks(2).map(|pair| emit.vector(op, self.shape(to), pair)).collect()
    }

    /// The lanes in the opposite order. They must fill their registers.
    pub(crate) fn reverse(self, emit: &mut impl Emit, lane: Type, parts: &Parts) -> Parts {
        let (last, bytes) = (self.shape(lane).count() - 1, lane.bytes());
        let reverse = |&part: &NodeId| shuffle(emit, [part; 2], |place| (last - place / bytes) * bytes + place % bytes);
        parts.iter().rev().map(reverse).collect()
    }
}

fn shuffle(emit: &mut impl Emit, [first, second]: [NodeId; 2], index: impl Fn(u32) -> u32) -> NodeId {
    let shape = shape_of(Type::I8, emit.graph().ty(first));
    let indexes = emit.constant_words(shape.ty(), fold::from_lanes(shape, |place| index(place).into()));
    emit.vector(VectorOp::Shuffle, shape, &[first, second, indexes])
}
