//! Keeping one node for each leaf.

use std::hash::Hasher;
use std::mem::discriminant;

use crate::hash::MixedHasher;
use crate::{Graph, NodeId, Op, Position, Type};

/// A graph's leaves, by open addressing.
#[derive(Clone, Debug)]
pub(super) struct Leaves {
    /// A power of two of them, at most half in use.
    places: Box<[NodeId]>,
    count: usize,
}

const FREE: NodeId = Graph::START;

impl Leaves {
    pub(super) fn with_room_for(leaves: usize) -> Self {
        Self { places: vec![FREE; (2 * leaves).next_power_of_two()].into(), count: 0 }
    }

    /// The first place on the way of this leaf that is free, or has a node that `is_sought`.
    #[inline]
    fn search(&self, op: Op, ty: Type, is_sought: impl Fn(NodeId) -> bool) -> usize {
        let mut hasher = MixedHasher::default();
        hasher.write_u64(number(op) ^ (ty as u64) << 48);
        let mask = self.places.len() - 1;
        let mut place = hasher.finish() as usize & mask;
        while self.places[place] != FREE && !is_sought(self.places[place]) {
            place = (place + 1) & mask;
        }
        place
    }

    fn insert(&mut self, op: Op, ty: Type, node: NodeId) {
        let place = self.search(op, ty, |_| false);
        self.places[place] = node;
        self.count += 1;
    }
}

/// What tells a leaf from the others of its variant.
#[inline]
fn number(op: Op) -> u64 {
    match op {
        Op::Const(bits) => bits as u64,
        Op::Param(index) => index.into(),
        Op::FuncAddr(id) => id.index() as u64,
        Op::DataAddr(id) => id.index() as u64,
        Op::SlotAddr(id) => id.index() as u64,
        _ => 0,
    }
}

impl Graph {
    /// The one node for this leaf. Leaves stay when unused, until the graph is compacted.
    pub fn leaf(&mut self, op: Op, ty: Type) -> NodeId {
        self.find_leaf(op, ty, |known| discriminant(&known) == discriminant(&op) && number(known) == number(op))
    }

    /// The constant of type `ty` with the low bits of `bits`.
    pub fn constant(&mut self, ty: Type, bits: i64) -> NodeId {
        let bits = ty.wrap(bits);
        self.find_leaf(Op::Const(bits), ty, |known| matches!(known, Op::Const(known) if known == bits))
    }

    #[inline]
    fn find_leaf(&mut self, op: Op, ty: Type, is_alike: impl Fn(Op) -> bool) -> NodeId {
        let place = self.leaves.search(op, ty, |known| is_alike(self.op(known)) && self.ty(known) == ty);
        if self.leaves.places[place] != FREE {
            return self.leaves.places[place];
        }
        let node = self.push_node(op, ty, 0, Position::NONE);
        self.register_leaf(node);
        node
    }

    pub(super) fn register_leaf(&mut self, node: NodeId) {
        if 2 * self.leaves.count == self.leaves.places.len() {
            let larger = Leaves::with_room_for(4 * self.leaves.count);
            let members = std::mem::replace(&mut self.leaves, larger).places;
            for member in members.into_iter().filter(|&member| member != FREE) {
                self.leaves.insert(self.op(member), self.ty(member), member);
            }
        }
        self.leaves.insert(self.op(node), self.ty(node), node);
    }
}
