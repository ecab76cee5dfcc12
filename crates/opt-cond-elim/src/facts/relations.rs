//! Relations between pairs of values, kept as a stack.

use shoal_ir_graph::{Graph, NodeId};

/// A direction on the number line. Written as a sign, one rule serves both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Upper,
    Lower,
}

impl Side {
    #[inline]
    pub(crate) fn sign(self) -> i128 {
        if self == Side::Upper { 1 } else { -1 }
    }

    pub(crate) fn opposite(self) -> Self {
        if self == Side::Upper { Side::Lower } else { Side::Upper }
    }
}

/// How a value relates to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relation {
    /// `sign * value <= sign * other + slack`, reading both as signed and with no wrapping.
    Signed { slack: i64 },
    /// `value < other` or `value <= other`, as unsigned. Kept on the upper side only.
    Unsigned { strict: bool },
    /// `value != other`. Kept on the upper side only.
    Differs,
}

pub(super) struct Relations {
    /// For each value and side, one more than the index of its newest entry.
    newest: Vec<[u32; 2]>,
    entries: Vec<Entry>,
}

struct Entry {
    value: NodeId,
    side: Side,
    other: NodeId,
    relation: Relation,
    older: u32,
}

/// How many relations of a value a query looks at, the newest first.
const SCAN_LIMIT: usize = 12;

impl Relations {
    pub(super) fn new(graph: &Graph) -> Self {
        Self { newest: vec![[0; 2]; graph.id_bound()], entries: Vec::with_capacity(32) }
    }

    pub(super) fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    pub(super) fn truncate(&mut self, len: u32) {
        for entry in self.entries.drain(len as usize..).rev() {
            self.newest[entry.value.index()][entry.side as usize] = entry.older;
        }
    }

    pub(super) fn add(&mut self, value: NodeId, side: Side, other: NodeId, relation: Relation) {
        if !self.of(value, side).any(|known| known == (other, relation)) {
            let newest = &mut self.newest[value.index()][side as usize];
            self.entries.push(Entry { value, side, other, relation, older: *newest });
            *newest = self.entries.len() as u32;
        }
    }

    #[inline]
    pub(super) fn of(&self, value: NodeId, side: Side) -> impl Iterator<Item = (NodeId, Relation)> {
        let entry = |link: u32| self.entries.get((link as usize).wrapping_sub(1));
        std::iter::successors(entry(self.newest[value.index()][side as usize]), move |newer| entry(newer.older))
            .take(SCAN_LIMIT)
            .map(|entry| (entry.other, entry.relation))
    }

    /// The signed bounds of `value` on one side, each with its slack.
    #[inline]
    pub(super) fn bounds(&self, value: NodeId, side: Side) -> impl Iterator<Item = (NodeId, i128)> {
        self.of(value, side).filter_map(|(other, relation)| match relation {
            Relation::Signed { slack } => Some((other, slack.into())),
            _ => None,
        })
    }
}
