//! What one trip computes, without branches.
//!
//! Every expression has a value in every trip, whichever way the trip would have gone, and its stamp holds in all. A
//! *mask* is an `i64` that is -1 or 0.

use std::ops::Index;

use shoal_ir_graph::hash::HashMap;
use shoal_ir_graph::{BinaryOp, Cond, FloatCond, NodeId, Reading, Stamp, Type, UnaryOp, VectorOp, stamp};
use smallvec::{SmallVec, smallvec};

/// An expression. Its operands have lower ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub(crate) usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expression {
    Constant(i64),
    Invariant(NodeId),
    /// The counter with this index in the plan.
    Counter(usize),
    /// Any other phi of the header.
    Carried(NodeId),
    /// The access with this index.
    Load(usize),
    Extend(Reading, Id),
    Truncate(Id),
    /// Float arithmetic, or an integer operation whose low bits depend on no higher ones.
    Binary(BinaryOp, Id, Id),
    /// By a count that is the same in all trips.
    Shift(BinaryOp, Id, Id),
    Unary(UnaryOp, Id),
    /// To or from a float. An integer is taken or given at this width.
    Convert(UnaryOp, Type, Id),
    /// [`VectorOp::Min`] or [`VectorOp::Max`].
    Extreme(VectorOp, Id, Id),
    Abs(Id),
    /// An operation in lanes of this type, which hold both operands and the result exactly.
    InLanes(VectorOp, Type, Id, Id),
    Equal(Id, Id),
    Less(Reading, Id, Id),
    FloatTest(FloatCond, Id, Id),
    Select(Id, Id, Id),
}

pub(crate) struct Node {
    pub(crate) expression: Expression,
    pub(crate) stamp: Stamp,
    pub(crate) varies: bool,
    /// Whether it depends on an [`Expression::Carried`].
    pub(crate) is_carried: bool,
    /// The node of the graph that it was made for.
    pub(crate) origin: NodeId,
}

pub(crate) struct Expressions {
    nodes: Vec<Node>,
    known: HashMap<(Expression, Type), Id>,
    /// The invariants and counters whose stamps are guesses, which must be tested before the loop.
    pub(crate) guesses: Vec<Id>,
    /// What the next expressions are made for.
    pub(crate) origin: NodeId,
}

impl Index<Id> for Expressions {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0]
    }
}

impl Expression {
    pub(crate) fn operands(self) -> SmallVec<[Id; 3]> {
        use Expression::*;
        match self {
            Constant(_) | Invariant(_) | Counter(_) | Carried(_) | Load(_) => smallvec![],
            Extend(_, a) | Truncate(a) | Unary(_, a) | Convert(_, _, a) | Abs(a) => smallvec![a],
            Binary(_, a, b) | Shift(_, a, b) | Extreme(_, a, b) | InLanes(_, _, a, b) => smallvec![a, b],
            Equal(a, b) | Less(_, a, b) | FloatTest(_, a, b) => smallvec![a, b],
            Select(mask, a, b) => smallvec![mask, a, b],
        }
    }
}

/// Questions.
impl Expressions {
    pub(crate) fn new(origin: NodeId) -> Self {
        Self { nodes: Vec::new(), known: HashMap::default(), guesses: Vec::new(), origin }
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + ExactSizeIterator + use<> {
        (0..self.nodes.len()).map(Id)
    }

    pub(crate) fn ty(&self, id: Id) -> Type {
        self[id].stamp.ty()
    }

    pub(crate) fn as_constant(&self, id: Id) -> Option<i64> {
        if let Expression::Constant(bits) = self[id].expression { Some(bits) } else { None }
    }

    /// Whether the integer is what extending its low `bits` bits gives.
    pub(crate) fn fits(&self, id: Id, bits: u32, reading: Reading) -> bool {
        let ((least, greatest), (min, max)) = (reading.bounds(self[id].stamp), reading.limits(Type::int(bits)));
        bits >= self.ty(id).bits() || min <= least && greatest <= max
    }

    /// The reading in which the integer fits `bits` bits, if there is one.
    pub(crate) fn reading_at(&self, id: Id, bits: u32) -> Option<Reading> {
        [Reading::Unsigned, Reading::Signed].into_iter().find(|&reading| self.fits(id, bits, reading))
    }

    /// The narrowest lanes that hold the integer exactly.
    pub(crate) fn exact_width(&self, id: Id) -> u32 {
        [8, 16, 32].into_iter().find(|&bits| self.reading_at(id, bits).is_some()).unwrap_or(64)
    }

    /// How to compare the low `bits` bits of two integers, to find their order in `reading`. Signed is cheaper.
    pub(crate) fn order_at(&self, operands: [Id; 2], reading: Reading, bits: u32) -> Option<Reading> {
        let both_fit = |reading: Reading| operands.iter().all(|&operand| self.fits(operand, bits, reading));
        let has_room_for_sign = |&operand: &Id| self[operand].stamp.umax() >> (bits - 1) == 0;
        match () {
            _ if operands.iter().all(has_room_for_sign) => Some(Reading::Signed),
            _ if bits == self.ty(operands[0]).bits() => Some(reading),
            _ if both_fit(Reading::Unsigned) => Some(Reading::Unsigned),
            _ => both_fit(Reading::Signed).then_some(reading),
        }
    }

    /// The mask that `mask` is the opposite of, if it is made so.
    pub(crate) fn as_opposite(&self, mask: Id) -> Option<Id> {
        let Expression::Binary(BinaryOp::Xor, inner, ones) = self[mask].expression else { return None };
        (self.as_constant(ones) == Some(-1)).then_some(inner)
    }
}

/// The plain ways to add one. Those that look for a better form are in `idioms`.
impl Expressions {
    pub(crate) fn add(&mut self, expression: Expression, stamp: Stamp) -> Id {
        let expression = stamp.as_constant().map_or(expression, Expression::Constant);
        let fresh = Id(self.nodes.len());
        let id = *self.known.entry((expression, stamp.ty())).or_insert(fresh);
        if id == fresh {
            let operands = expression.operands();
            let is_carried =
                matches!(expression, Expression::Carried(_)) || operands.iter().any(|&id| self[id].is_carried);
            let is_source = matches!(expression, Expression::Counter(_) | Expression::Load(_));
            let varies = is_source || is_carried || operands.iter().any(|&id| self[id].varies);
            self.nodes.push(Node { expression, stamp, varies, is_carried, origin: self.origin });
        }
        id
    }

    /// Records that `id` lies in `stamp` in every trip.
    pub(crate) fn sharpen(&mut self, id: Id, stamp: Stamp) {
        let both = self[id].stamp.intersect(stamp);
        if !both.is_empty() {
            self.nodes[id.0].stamp = both;
        }
    }

    /// Has the vector loops run only if the invariant or counter `id` lies from `min` to `max`.
    pub(crate) fn guess(&mut self, id: Id, min: i64, max: i64) {
        let (own, guessed) = (self[id].stamp, Stamp::signed(self.ty(id), min, max));
        if !own.is_subset_of(guessed) && !own.intersect(guessed).is_empty() {
            self.sharpen(id, guessed);
            self.guesses.extend(Some(id).filter(|id| !self.guesses.contains(id)));
        }
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: i64) -> Id {
        self.add(Expression::Constant(ty.wrap(bits)), Stamp::constant(ty, bits))
    }

    /// An integer at the width of `to`.
    pub(crate) fn resize(&mut self, reading: Reading, to: Type, a: Id) -> Id {
        let expression = self[a].expression;
        match expression {
            _ if self.ty(a) == to => a,
            Expression::Select(mask, yes, no) if self.as_constant(yes).and(self.as_constant(no)).is_some() => {
                let [yes, no] = [yes, no].map(|arm| self.resize(reading, to, arm));
                self.select(mask, yes, no)
            }
            _ if self.ty(a).bits() < to.bits() => {
                self.add(Expression::Extend(reading, a), stamp::unary(reading.extension(), to, self[a].stamp))
            }
            Expression::Extend(inner_reading, inner) => self.resize(inner_reading, to, inner),
            Expression::Extreme(op, x, y) if let Some(narrow) = self.narrow_extreme(op, to, [x, y]) => narrow,
            _ => self.add(Expression::Truncate(a), stamp::unary(UnaryOp::Trunc, to, self[a].stamp)),
        }
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        self.add(Expression::Binary(op, a, b), stamp::binary(op, self[a].stamp, self[b].stamp))
    }

    pub(crate) fn binary_const(&mut self, op: BinaryOp, a: Id, bits: i64) -> Id {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub(crate) fn shift(&mut self, op: BinaryOp, a: Id, count: Id) -> Id {
        self.add(Expression::Shift(op, a, count), stamp::binary(op, self[a].stamp, self[count].stamp))
    }

    pub(crate) fn shift_by(&mut self, op: BinaryOp, a: Id, count: u32) -> Id {
        let count = self.constant(self.ty(a), count.into());
        self.shift(op, a, count)
    }

    pub(crate) fn mask(&mut self, expression: Expression) -> Id {
        self.add(expression, Stamp::signed(Type::I64, -1, 0))
    }

    pub(crate) fn not(&mut self, mask: Id) -> Id {
        let ones = self.constant(Type::I64, -1);
        self.as_opposite(mask).unwrap_or_else(|| self.mask(Expression::Binary(BinaryOp::Xor, mask, ones)))
    }

    pub(crate) fn test(&mut self, cond: Cond, a: Id, b: Id) -> Id {
        match cond {
            Cond::Eq => self.mask(Expression::Equal(a, b)),
            Cond::Slt => self.mask(Expression::Less(Reading::Signed, a, b)),
            Cond::Ult => self.mask(Expression::Less(Reading::Unsigned, a, b)),
            Cond::Ne | Cond::Sle | Cond::Ule => {
                let opposite = self.test(cond.negate_swapped(), b, a);
                self.not(opposite)
            }
        }
    }
}
