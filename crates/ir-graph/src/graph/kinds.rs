//! Finding the nodes of some kinds, without a look at the others.

use std::ops::BitOr;

use crate::{Graph, NodeId, Op};

/// A set of kinds of node, for [`Graph::nodes_of`]. Join them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u32);

/// Every node is of just one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Region,
    Arm,
    Test,
    Return,
    Trap,
    Call,
    Store,
    Alloc,
    OtherEffect,
    Phi,
    Result,
    Load,
    Divide,
    Refine,
    Select,
    Comparison,
    Unary,
    Binary,
    OtherArithmetic,
    Address,
    Other,
}

impl Kind {
    const COUNT: usize = Kind::Other as usize + 1;

    #[inline]
    pub(super) fn of(op: Op) -> Self {
        match op {
            Op::Region => Kind::Region,
            Op::Arm(_) => Kind::Arm,
            Op::Branch(_) | Op::Switch(_) => Kind::Test,
            Op::Return | Op::TailReturn => Kind::Return,
            Op::Trap(_) => Kind::Trap,
            Op::Call(_) | Op::CallIndirect { .. } => Kind::Call,
            Op::Store(_) => Kind::Store,
            Op::Alloc(_) => Kind::Alloc,
            Op::Copy(_) | Op::Fill(_) | Op::Atomic(..) | Op::Fence => Kind::OtherEffect,
            Op::VolatileLoad(..) | Op::VolatileStore(_) | Op::MaskedLoad(..) | Op::MaskedStore(..) => Kind::OtherEffect,
            Op::Phi => Kind::Phi,
            Op::Result | Op::LaterResult { .. } => Kind::Result,
            Op::Load(_) => Kind::Load,
            Op::Divide(_) => Kind::Divide,
            Op::Refine(_) => Kind::Refine,
            Op::Select => Kind::Select,
            Op::Compare(_) | Op::FloatCompare(_) => Kind::Comparison,
            Op::Unary(_) => Kind::Unary,
            Op::Binary(_) => Kind::Binary,
            Op::Ternary(_) | Op::Vector(..) => Kind::OtherArithmetic,
            Op::FuncAddr(_) | Op::DataAddr(_) | Op::SlotAddr(_) => Kind::Address,
            Op::Start | Op::Anywhere | Op::Param(_) | Op::Const(_) | Op::Removed => Kind::Other,
        }
    }
}

impl Kinds {
    /// [`Op::Region`].
    pub const REGION: Self = Self::of(&[Kind::Region]);
    /// [`Op::Arm`].
    pub const ARM: Self = Self::of(&[Kind::Arm]);
    /// Branches and switches.
    pub const TEST: Self = Self::of(&[Kind::Test]);
    /// What [`Op::is_return`] accepts.
    pub const RETURN: Self = Self::of(&[Kind::Return]);
    /// [`Op::Trap`].
    pub const TRAP: Self = Self::of(&[Kind::Trap]);
    /// What [`Op::is_call`] accepts.
    pub const CALL: Self = Self::of(&[Kind::Call]);
    /// [`Op::Store`].
    pub const STORE: Self = Self::of(&[Kind::Store]);
    /// [`Op::Alloc`].
    pub const ALLOC: Self = Self::of(&[Kind::Alloc]);
    /// What [`Op::is_effect`] accepts.
    pub const EFFECT: Self = Self::of(&[Kind::Call, Kind::Store, Kind::Alloc, Kind::OtherEffect]);
    /// What [`Op::is_control`] accepts, but for the start.
    pub const CONTROL: Self = Self::EFFECT.with(&[Kind::Region, Kind::Arm, Kind::Test, Kind::Return, Kind::Trap]);
    /// [`Op::Phi`].
    pub const PHI: Self = Self::of(&[Kind::Phi]);
    /// What [`Op::is_result`] accepts.
    pub const RESULT: Self = Self::of(&[Kind::Result]);
    /// [`Op::Load`].
    pub const LOAD: Self = Self::of(&[Kind::Load]);
    /// [`Op::Divide`].
    pub const DIVIDE: Self = Self::of(&[Kind::Divide]);
    /// What [`Op::is_guarded`] accepts.
    pub const GUARDED: Self = Self::of(&[Kind::Load, Kind::Divide, Kind::Refine]);
    /// [`Op::Select`].
    pub const SELECT: Self = Self::of(&[Kind::Select]);
    /// [`Op::Unary`].
    pub const UNARY: Self = Self::of(&[Kind::Unary]);
    /// [`Op::Binary`].
    pub const BINARY: Self = Self::of(&[Kind::Binary]);
    /// What [`Op::is_arithmetic`] accepts.
    pub const ARITHMETIC: Self =
        Self::of(&[Kind::Select, Kind::Comparison, Kind::Unary, Kind::Binary, Kind::OtherArithmetic]);
    /// What [`Op::may_reorder`] accepts.
    pub const FLOATING: Self = Self(Self::ARITHMETIC.0 | Self::GUARDED.0);
    /// The addresses of functions, data and slots.
    pub const ADDRESS: Self = Self::of(&[Kind::Address]);

    pub(crate) const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    const fn of(kinds: &[Kind]) -> Self {
        Self(0).with(kinds)
    }

    const fn with(self, kinds: &[Kind]) -> Self {
        let [first, others @ ..] = kinds else { return self };
        Self(self.0 | 1 << *first as u32).with(others)
    }
}

impl BitOr for Kinds {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A bit for each of 64 nodes in a row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Row {
    of_kind: [u64; Kind::COUNT],
    pub(super) unsettled: u64,
}

impl Row {
    pub(super) const LENGTH: usize = u64::BITS as usize;

    #[inline]
    pub(super) fn bit(node: NodeId) -> u64 {
        1 << (node.index() % Self::LENGTH)
    }

    /// Records a node that is new, or has a new operation.
    #[inline]
    pub(super) fn insert(&mut self, node: NodeId, kind: Kind) {
        self.of_kind[kind as usize] |= Self::bit(node);
        self.unsettled |= Self::bit(node);
    }

    #[inline]
    pub(super) fn remove(&mut self, node: NodeId, kind: Kind) {
        self.of_kind[kind as usize] &= !Self::bit(node);
        self.unsettled &= !Self::bit(node);
    }

    #[inline]
    fn members(&self, Kinds(mut kinds): Kinds) -> u64 {
        let mut members = 0;
        while kinds != 0 {
            members |= self.of_kind[kinds.trailing_zeros() as usize];
            kinds &= kinds - 1;
        }
        members
    }
}

impl Graph {
    /// The nodes of these kinds, oldest first. It takes a step for each of them, and one for every 64 others.
    #[inline]
    pub fn nodes_of(&self, kinds: Kinds) -> impl Iterator<Item = NodeId> + '_ {
        oldest_first(self.rows.iter().map(move |row| row.members(kinds)))
    }

    /// As [`Self::nodes_of`], newest first.
    #[inline]
    pub(crate) fn newest_of(&self, kinds: Kinds) -> impl Iterator<Item = NodeId> + '_ {
        let (mut row, mut bits) = (self.rows.len(), 0u64);
        std::iter::from_fn(move || {
            while bits == 0 {
                row = row.checked_sub(1)?;
                bits = self.rows[row].members(kinds);
            }
            let place = bits.ilog2();
            bits ^= 1 << place;
            Some(NodeId::new(row * Row::LENGTH + place as usize))
        })
    }

    /// How many nodes are of these kinds.
    pub fn count_of(&self, kinds: Kinds) -> usize {
        self.rows.iter().map(|row| row.members(kinds).count_ones() as usize).sum()
    }

    #[inline]
    pub(super) fn row_mut(&mut self, node: NodeId) -> &mut Row {
        &mut self.rows[node.index() / Row::LENGTH]
    }
}

/// The nodes whose bits are set, given those of each row in turn.
#[inline]
pub(super) fn oldest_first(rows: impl Iterator<Item = u64>) -> impl Iterator<Item = NodeId> {
    let (mut rows, mut row, mut bits) = (rows.enumerate(), 0, 0u64);
    std::iter::from_fn(move || {
        while bits == 0 {
            (row, bits) = rows.next()?;
        }
        let place = bits.trailing_zeros() as usize;
        bits &= bits - 1;
        Some(NodeId::new(row * Row::LENGTH + place))
    })
}
