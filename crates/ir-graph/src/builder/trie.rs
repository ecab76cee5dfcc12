//! Persistent maps from variables to values, so that a branch costs what it changes.

use crate::{Graph, NodeId};

/// A variable's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(pub(super) u32);

/// What a variable holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Binding {
    /// The value as assigned. Merges compare these, so that a test alone never makes a phi.
    pub(super) plain: NodeId,
    /// The same value, as the dominating tests refine it.
    pub(super) refined: NodeId,
}

impl Binding {
    const ABSENT: Self = Self::of(Graph::START);

    pub(super) const fn of(value: NodeId) -> Self {
        Self { plain: value, refined: value }
    }
}

/// One version of the map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Map(u32);

/// All versions, sharing their cells. A key's path is its digits in bijective base 4, lowest first, so every cell
/// holds one key, and a map need not know how many keys there will be.
#[derive(Debug)]
pub(super) struct Trie {
    cells: Vec<Cell>,
    /// Cells from here on belong to one version only, and are changed in place.
    unshared_from: usize,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    binding: Binding,
    children: [Map; 4],
}

impl Map {
    pub(super) const EMPTY: Self = Self(0);
}

impl Trie {
    pub(super) fn new() -> Self {
        Self { cells: vec![Cell { binding: Binding::ABSENT, children: [Map::EMPTY; 4] }], unshared_from: 1 }
    }

    pub(super) fn reserve(&mut self, cells: usize) {
        self.cells.reserve(cells);
    }

    /// Keeps every version so far as it is. Call it before a version is copied.
    pub(super) fn freeze(&mut self) {
        self.unshared_from = self.cells.len();
    }

    pub(super) fn get(&self, mut map: Map, Key(mut key): Key) -> Option<Binding> {
        while key != 0 && map != Map::EMPTY {
            map = self.cells[map.0 as usize].children[(key as usize - 1) % 4];
            key = (key - 1) / 4;
        }
        Some(self.cells[map.0 as usize].binding).filter(|&binding| binding != Binding::ABSENT)
    }

    pub(super) fn set(&mut self, map: Map, Key(mut key): Key, binding: Binding) -> Map {
        let root = self.unshare(map);
        let mut cell = root.0 as usize;
        while key != 0 {
            let digit = (key as usize - 1) % 4;
            let child = self.unshare(self.cells[cell].children[digit]);
            self.cells[cell].children[digit] = child;
            (cell, key) = (child.0 as usize, (key - 1) / 4);
        }
        self.cells[cell].binding = binding;
        root
    }

    fn unshare(&mut self, map: Map) -> Map {
        if map.0 as usize >= self.unshared_from {
            return map;
        }
        self.cells.push(self.cells[map.0 as usize]);
        Map(self.cells.len() as u32 - 1)
    }

    /// Reports the keys on which two versions differ, visiting only the cells that they do not share.
    pub(super) fn differences(&self, a: Map, b: Map, found: &mut impl FnMut(Key)) {
        self.compare(a, b, 0, 1, found);
    }

    /// Recurses at most 16 deep: a level for each digit.
    fn compare(&self, a: Map, b: Map, key: u64, weight: u64, found: &mut impl FnMut(Key)) {
        let (a, b) = (&self.cells[a.0 as usize], &self.cells[b.0 as usize]);
        if a.binding != b.binding {
            found(Key(key as u32));
        }
        for digit in (0..4).filter(|&digit| a.children[digit] != b.children[digit]) {
            self.compare(a.children[digit], b.children[digit], key + (digit as u64 + 1) * weight, 4 * weight, found);
        }
    }
}
