//! Value numbering: finding a node by what it computes.

use std::hash::{Hash, Hasher};

use crate::hash::MixedHasher;
use crate::{Graph, NodeId, Op, Type};

/// A set of nodes, searched by operation, type and inputs.
///
/// A search compares with the graph as it is now, so editing or removing a member never gives a wrong answer. Insert a
/// node again after its inputs change.
#[derive(Clone, Debug)]
pub struct ValueTable {
    /// Open addressing. A hash of zero marks a free place.
    places: Vec<(u32, NodeId)>,
    used: usize,
}

impl ValueTable {
    /// A table with room for about this many nodes.
    pub fn with_capacity(nodes: usize) -> Self {
        Self { places: vec![(0, Graph::START); (2 * nodes).next_power_of_two().max(16)], used: 0 }
    }

    /// The member with these parts. If there is none, `node` is recorded as it and returned; it may be the id that the
    /// graph will give out next.
    #[inline]
    pub fn find_or_insert(&mut self, graph: &Graph, op: Op, ty: Type, inputs: &[NodeId], node: NodeId) -> NodeId {
        if 2 * self.used >= self.places.len() {
            self.grow();
        }
        let hash = hash(op, inputs);
        let mask = self.places.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let (known, member) = self.places[place];
            if known == 0 {
                self.places[place] = (hash, node);
                self.used += 1;
                return node;
            }
            if known == hash {
                if graph.ty(member) == ty && graph.inputs(member).iter().eq(inputs) && graph.op(member) == op {
                    return member;
                }
                // Reusing the place keeps a value that is made and removed again and again from clogging the table.
                if graph.is_removed(member) && place_is_last(&self.places, place) {
                    self.places[place].1 = node;
                    return node;
                }
            }
            place = (place + 1) & mask;
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![(0, Graph::START); 2 * self.places.len()];
        let mask = larger.len() - 1;
        for entry in std::mem::replace(&mut self.places, larger).into_iter().filter(|&(hash, _)| hash != 0) {
            let mut place = entry.0 as usize & mask;
            while self.places[place].0 != 0 {
                place = (place + 1) & mask;
            }
            self.places[place] = entry;
        }
    }
}

/// Never zero. Of the operation it takes only what can tell a great many nodes with the same inputs apart.
#[inline]
fn hash(op: Op, inputs: &[NodeId]) -> u32 {
    let mut hasher = MixedHasher::default();
    std::mem::discriminant(&op).hash(&mut hasher);
    hasher.write_u64(match op {
        Op::Load(access) => u64::from(access.class().number()) << 32 | u64::from(access.offset() as u32),
        Op::Refine(stamp) => stamp.index() as u64,
        _ => 0,
    });
    inputs.iter().for_each(|input| hasher.write_usize(input.index()));
    hasher.finish() as u32 | 1 << 31
}

/// Whether no later entry of the same run has the hash found at `place`.
fn place_is_last(places: &[(u32, NodeId)], place: usize) -> bool {
    let later = (1..).map(|step| places[(place + step) & (places.len() - 1)].0);
    later.take_while(|&hash| hash != 0).all(|hash| hash != places[place].0)
}
