//! Typed 32-bit ids, and the dense side table that nodes index.

use std::fmt;
use std::ops::{Index, IndexMut};

use la_arena::{Idx, RawIdx};

use crate::Graph;
use crate::graph::Node;

/// Names a node of one [`Graph`], until that graph is compacted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) Idx<Node>);

impl NodeId {
    /// The id with this index.
    #[inline]
    pub const fn new(index: usize) -> Self {
        Self(Idx::from_raw(RawIdx::from_u32(index as u32)))
    }

    /// A number below [`Graph::id_bound`], for side tables.
    #[inline]
    pub const fn index(self) -> usize {
        self.0.into_raw().into_u32() as usize
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.index())
    }
}

macro_rules! dense_id {
    ($(#[$doc:meta] $name:ident;)*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            /// The id with this index.
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self(index as u32)
            }

            /// Ids count up from zero, so this suits side tables.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

dense_id! {
    /// Names a function of a module, defined or imported.
    FuncId;
    /// Names a data object of a module.
    DataId;
    /// Names a source file of a module.
    FileId;
    /// Names a call that was inlined in a module.
    InlinedId;
    /// Names a type that a module describes to debuggers.
    SourceTypeId;
    /// Names a stack slot of a graph.
    SlotId;
    /// Names a stamp that a graph's refinements use.
    StampId;
    /// Names a switch table of a graph.
    TableId;
    /// Names a block of a control-flow graph. Ids are in reverse postorder.
    BlockId;
    /// Names a loop of a loop tree. A loop's id is below those of the loops around it.
    LoopId;
}

/// A value for each node. Nodes made after the table read as its default, and writing to one grows the table.
#[derive(Clone, Debug)]
pub struct NodeMap<T> {
    values: Vec<T>,
    default: T,
}

impl<T: Clone> NodeMap<T> {
    /// A table that holds `default` for every node.
    pub fn new(graph: &Graph, default: T) -> Self {
        Self { values: vec![default.clone(); graph.id_bound()], default }
    }

    pub(crate) fn from_values(values: Vec<T>, default: T) -> Self {
        Self { values, default }
    }

    #[cold]
    pub(crate) fn grow(&mut self, node: NodeId) {
        self.values.resize(self.values.len().max(node.index() + 64), self.default.clone());
    }
}

impl<T> Index<NodeId> for NodeMap<T> {
    type Output = T;

    #[inline]
    fn index(&self, node: NodeId) -> &T {
        self.values.get(node.index()).unwrap_or_else(|| {
            std::hint::cold_path();
            &self.default
        })
    }
}

impl<T: Clone> IndexMut<NodeId> for NodeMap<T> {
    #[inline]
    fn index_mut(&mut self, node: NodeId) -> &mut T {
        if node.index() >= self.values.len() {
            self.grow(node);
        }
        &mut self.values[node.index()]
    }
}
