//! The one linear form of an integer: a few values, each times a constant, plus a constant.

use std::hash::{Hash, Hasher};

use crate::{BinaryOp, Cond, Emit, Graph, NodeId, Op, Stamp, Type, UnaryOp, stamp};

const MAX_TERMS: usize = 4;
/// How many operations one form may look through. This also bounds the recursion.
const BUDGET: u32 = 16;
/// How many added constants are taken off besides.
const MAX_OFFSETS: usize = 8;

/// Which number the bits of an integer stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reading {
    /// In two's complement.
    Signed,
    /// Never negative.
    Unsigned,
}

impl Reading {
    /// How `cond` reads its operands, if it is an ordering.
    pub fn of(cond: Cond) -> Option<Self> {
        match cond {
            Cond::Slt | Cond::Sle => Some(Reading::Signed),
            Cond::Ult | Cond::Ule => Some(Reading::Unsigned),
            Cond::Eq | Cond::Ne => None,
        }
    }

    /// The operation that widens an integer, keeping its number.
    pub fn extension(self) -> UnaryOp {
        if self == Reading::Signed { UnaryOp::Sext } else { UnaryOp::Zext }
    }

    pub(super) fn at_most(self) -> Cond {
        if self == Reading::Signed { Cond::Sle } else { Cond::Ule }
    }

    /// The least and the greatest number in `stamp`.
    pub fn bounds(self, stamp: Stamp) -> (i128, i128) {
        match self {
            Reading::Signed => (stamp.min().into(), stamp.max().into()),
            Reading::Unsigned => (stamp.umin().into(), stamp.umax().into()),
        }
    }

    /// The least and the greatest number of type `ty`.
    pub fn limits(self, ty: Type) -> (i128, i128) {
        self.bounds(Stamp::full(ty))
    }
}

/// A value times a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Term {
    /// An integer of any width, or an address.
    pub node: NodeId,
    /// How `node` is extended, if it is narrower than its form.
    pub reading: Reading,
    /// Never zero.
    pub coefficient: i32,
}

const NO_TERM: Term = Term { node: Graph::START, reading: Reading::Signed, coefficient: 0 };

/// A sum of [`Term`]s and a constant, modulo a power of two. Equal forms mean equal values.
///
/// It sees through sums, differences, constant factors and shifts, refinements and truncations, all of which wrap as the
/// form does. It sees through an extension only where the extended bits do not count, or where stamps show that the
/// narrow sum does not wrap.
///
/// ```
/// use shoal_ir_graph::analysis::Linear;
/// use shoal_ir_graph::{BinaryOp, Emit, Graph, Op, Type};
///
/// let mut graph = Graph::new();
/// let x = graph.leaf(Op::Param(0), Type::I32);
/// let mut emit = graph.at(x);
/// let next = emit.binary_const(BinaryOp::Add, x, 1);
/// let [near, far] = [x, next].map(|index| emit.binary_const(BinaryOp::Shl, index, 2));
/// let gap = Linear::of(&graph, far).minus(&Linear::of(&graph, near));
/// assert_eq!(gap.and_then(|gap| gap.as_constant()), Some(4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    /// In the order of their nodes, then [`NO_TERM`]s.
    terms: [Term; MAX_TERMS],
    len: u8,
    /// The form gives this many low bits of the value.
    bits: u8,
    offset: i64,
}

impl Hash for Linear {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash_terms(hasher);
        hasher.write_u64(self.offset as u64);
    }
}

impl Linear {
    /// The form of an integer or an address, in O(1). A sum that is too long for it stays one term.
    pub fn of(graph: &Graph, node: NodeId) -> Self {
        Self::of_parts(graph, node, |_| false)
    }

    /// As [`Self::of`], without looking into the values that `is_whole` accepts.
    pub fn of_parts(graph: &Graph, node: NodeId, is_whole: impl Fn(NodeId) -> bool) -> Self {
        let mut form = Self::zero(graph.ty(node).bits());
        if let Some(term) = sole_term(graph, node).filter(|_| !is_whole(node)) {
            (form.terms[0], form.len) = (term, 1);
            return form;
        }
        // With the constants off first, `x` and `x + 1` have the same terms however long a sum `x` is.
        let mut rest = graph.unrefined(node);
        for _ in 0..MAX_OFFSETS {
            let Some((inner, added)) = graph.as_offset(rest).filter(|_| !is_whole(rest)) else { break };
            form.add_offset(added);
            rest = graph.unrefined(inner);
        }
        let mut expanded = form;
        if (Reader { graph, is_whole: &is_whole, budget: BUDGET })
            .add(&mut expanded, rest, 1, Reading::Signed)
            .is_some()
        {
            return expanded;
        }
        form.add_term(rest, Reading::Signed, 1);
        form
    }

    #[inline]
    pub(super) fn zero(bits: u32) -> Self {
        Self { terms: [NO_TERM; MAX_TERMS], len: 0, bits: bits as u8, offset: 0 }
    }

    /// The terms, by node.
    #[inline]
    pub fn terms(&self) -> &[Term] {
        &self.terms[..self.len as usize]
    }

    /// The constant that is added.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The value, if there is no term.
    #[inline]
    pub fn as_constant(&self) -> Option<i64> {
        (self.len == 0).then_some(self.offset)
    }

    /// The difference of two forms of one width, unless it has too many terms.
    #[inline]
    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(other, -1)
    }

    /// This plus `factor` times `other`, at this form's width. A narrower `other` keeps only its own bits true.
    pub(super) fn plus(&self, other: &Self, factor: i64) -> Option<Self> {
        let mut sum = *self;
        sum.add_offset(other.offset.wrapping_mul(factor));
        for term in other.terms() {
            sum.add_term(term.node, term.reading, factor.wrapping_mul(term.coefficient.into()))?;
        }
        Some(sum)
    }

    /// The terms that `keep` accepts, and the constant.
    pub fn filtered(&self, mut keep: impl FnMut(&Term) -> bool) -> Self {
        let mut kept = Self { terms: [NO_TERM; MAX_TERMS], len: 0, ..*self };
        for term in self.terms().iter().filter(|term| keep(term)) {
            kept.terms[kept.len as usize] = *term;
            kept.len += 1;
        }
        kept
    }

    /// The same terms with another constant.
    pub fn with_offset(&self, offset: i64) -> Self {
        Self { offset: self.wrap(offset), ..*self }
    }

    /// Adds the nodes that compute the form, as an integer of type `ty`.
    pub fn emit(&self, emit: &mut impl Emit, ty: Type) -> NodeId {
        let mut sum = emit.constant(ty, 0);
        let added = self.terms().iter().filter(|term| term.coefficient > 0);
        for term in added.chain(self.terms().iter().filter(|term| term.coefficient < 0)) {
            let value = as_integer(emit, term.node);
            let value = emit.resize(term.reading.extension(), ty, value);
            let scaled = emit.binary_const(BinaryOp::Mul, value, i64::from(term.coefficient).abs());
            sum = emit.binary(if term.coefficient > 0 { BinaryOp::Add } else { BinaryOp::Sub }, sum, scaled);
        }
        emit.binary_const(BinaryOp::Add, sum, self.offset)
    }

    /// The form of only the low `bits` bits, in which more extensions and masks can be seen through.
    /// Each value for which `rename` gives another is replaced by that.
    pub(super) fn reread(&self, graph: &Graph, bits: u32, rename: impl Fn(NodeId) -> NodeId) -> Option<Self> {
        let mut form = Self::zero(bits).with_offset(self.offset);
        let mut reader = Reader { graph, is_whole: &|_| false, budget: BUDGET };
        for term in self.terms() {
            reader.add(&mut form, rename(term.node), term.coefficient.into(), term.reading)?;
        }
        Some(form)
    }

    /// The most low bits that are the same for all values of the terms.
    pub(super) fn fixed_bits(&self) -> u32 {
        self.terms().iter().map(|term| term.coefficient.trailing_zeros()).fold(self.bits.into(), u32::min)
    }

    /// The least and the greatest that the sum can be if nothing wraps. `reading` is for terms of the form's own width.
    pub(super) fn bounds(&self, graph: &Graph, reading: Reading) -> (i128, i128) {
        self.terms().iter().fold((self.offset.into(), self.offset.into()), |(least, most), term| {
            let (min, max) = self.reading_of(graph, term, reading).bounds(stamp::evaluate(graph, term.node));
            let [a, b] = [min, max].map(|bound| bound * i128::from(term.coefficient));
            (least + a.min(b), most + a.max(b))
        })
    }

    fn reading_of(&self, graph: &Graph, term: &Term, own: Reading) -> Reading {
        if graph.ty(term.node).bits() == u32::from(self.bits) { own } else { term.reading }
    }

    #[inline]
    pub(super) fn hash_terms(&self, hasher: &mut impl Hasher) {
        for term in self.terms() {
            hasher.write_u64((term.node.index() as u64) << 32 | u64::from(term.coefficient as u32));
        }
    }

    #[inline]
    fn wrap(&self, value: i64) -> i64 {
        let unused = 64 - self.bits;
        value << unused >> unused
    }

    #[inline]
    pub(super) fn add_offset(&mut self, added: i64) {
        self.offset = self.wrap(self.offset.wrapping_add(added));
    }

    /// Fails if there is no room for the term, or for its coefficient.
    pub(super) fn add_term(&mut self, node: NodeId, reading: Reading, coefficient: i64) -> Option<()> {
        let len = self.len as usize;
        let place = self.terms().iter().take_while(|term| (term.node, term.reading) < (node, reading)).count();
        let known = self.terms().get(place).filter(|term| (term.node, term.reading) == (node, reading));
        let total = self.wrap(coefficient.wrapping_add(known.map_or(0, |term| term.coefficient.into())));
        let term = Term { node, reading, coefficient: total.try_into().ok()? };
        match (known.is_some(), total) {
            (false, 0) => {}
            (false, _) if len == MAX_TERMS => return None,
            (false, _) => {
                (place..len).rev().for_each(|index| self.terms[index + 1] = self.terms[index]);
                (self.terms[place], self.len) = (term, self.len + 1);
            }
            (true, 0) => {
                self.terms[place] = NO_TERM;
                self.terms[place..].rotate_left(1);
                self.len -= 1;
            }
            (true, _) => self.terms[place] = term,
        }
        Some(())
    }
}

/// `node`, or its bits if it is an address.
pub(super) fn as_integer(emit: &mut impl Emit, node: NodeId) -> NodeId {
    if emit.graph().ty(node) == Type::Ptr { emit.unary(UnaryOp::PtrToInt, Type::I64, node) } else { node }
}

/// The one term of a value that is plain to see has no others: most indexes and addresses.
#[inline]
fn sole_term(graph: &Graph, node: NodeId) -> Option<Term> {
    match graph.as_unary(node, UnaryOp::Zext) {
        Some(narrow) => (is_unknown(graph, narrow) || surely_wraps(graph, narrow)).then_some(Term {
            node: narrow,
            reading: Reading::Unsigned,
            coefficient: 1,
        }),
        None => is_unknown(graph, node).then_some(Term { node, reading: Reading::Signed, coefficient: 1 }),
    }
}

/// Whether `node` can be any value of its type, for all that its operation tells.
#[inline]
fn is_unknown(graph: &Graph, node: NodeId) -> bool {
    matches!(graph.op(node), Op::Phi | Op::Load(_) | Op::Param(_) | Op::Result)
}

/// Whether `node` adds something to such a value, so that stamps cannot show it to be exact.
#[inline]
fn surely_wraps(graph: &Graph, node: NodeId) -> bool {
    graph.as_binary(node, BinaryOp::Add).is_some_and(|[a, b]| {
        let may_cancel =
            |other: NodeId| graph.as_const(other) == Some(0) || graph.as_binary(other, BinaryOp::Sub).is_some();
        is_unknown(graph, a) && !may_cancel(b) || is_unknown(graph, b) && !may_cancel(a)
    })
}

/// Takes expressions apart.
struct Reader<'a> {
    graph: &'a Graph,
    is_whole: &'a dyn Fn(NodeId) -> bool,
    budget: u32,
}

impl Reader<'_> {
    /// Adds `factor` times `node` to `form`. If `node` is narrower, `reading` extends it.
    fn add(&mut self, form: &mut Linear, node: NodeId, factor: i64, reading: Reading) -> Option<()> {
        use BinaryOp::{Add, And, Mul, Or, PtrAdd, Shl, Sub, Xor};
        let (graph, node) = (self.graph, self.graph.unrefined(node));
        let (op, ty) = (graph.op(node), graph.ty(node));
        if let Op::Const(bits) = op {
            let value = if reading == Reading::Unsigned { ty.unsigned(bits) as i64 } else { bits };
            form.add_offset(value.wrapping_mul(factor));
            return Some(());
        }
        // The factor shifts the other bits of `node` out of the form.
        let needed = u32::from(form.bits).saturating_sub(factor.trailing_zeros());
        let reading = if needed > ty.bits() { reading } else { Reading::Signed };
        if !matches!(op, Op::Unary(_) | Op::Binary(_)) || (self.is_whole)(node) {
            return form.add_term(node, reading, factor);
        }
        self.budget = self.budget.checked_sub(1)?;
        if needed > ty.bits() {
            return self.add_extended(form, node, factor, reading);
        }

        let constant = |operand: NodeId| graph.as_const(operand);
        match (op, graph.inputs(node)) {
            (Op::Unary(UnaryOp::Zext), &[a]) => self.add(form, a, factor, Reading::Unsigned),
            (Op::Unary(UnaryOp::Sext | UnaryOp::Trunc), &[a]) => self.add(form, a, factor, reading),
            (Op::Unary(UnaryOp::PtrToInt), &[a]) if !graph.has_moving_objects => self.add(form, a, factor, reading),
            (Op::Binary(op @ (Add | PtrAdd | Sub | Or)), &[a, b]) if op != Or || self.share_no_bit(a, b) => {
                self.add(form, a, factor, reading)?;
                self.add(form, b, if op == Sub { factor.wrapping_neg() } else { factor }, reading)
            }
            (Op::Binary(Mul), &[a, b] | &[b, a]) if let Some(by) = constant(b) => {
                self.add(form, a, factor.wrapping_mul(by), reading)
            }
            (Op::Binary(Shl), &[a, b]) if let Some(count) = constant(b) => {
                self.add(form, a, factor << (count as u32 % ty.bits()), reading)
            }
            (Op::Binary(Xor), &[a, b]) if constant(b) == Some(-1) => {
                form.add_offset(factor.wrapping_neg());
                self.add(form, a, factor.wrapping_neg(), reading)
            }
            (Op::Binary(And), &[a, b]) if constant(b).is_some_and(|mask| mask.trailing_ones() >= needed) => {
                self.add(form, a, factor, reading)
            }
            _ => form.add_term(node, reading, factor),
        }
    }

    /// As [`Self::add`], where the bits that extend `node` count.
    fn add_extended(&mut self, form: &mut Linear, node: NodeId, factor: i64, reading: Reading) -> Option<()> {
        let (graph, ty) = (self.graph, self.graph.ty(node));
        if let Some(narrower) = graph.as_unary(node, UnaryOp::Zext) {
            return self.add(form, narrower, factor, Reading::Unsigned);
        }
        if surely_wraps(graph, node) {
            return form.add_term(node, reading, factor);
        }
        let mut narrow = Linear::zero(ty.bits());
        self.add(&mut narrow, node, 1, Reading::Signed)?;
        let is_exact = || {
            let ((least, most), (min, max)) = (narrow.bounds(graph, reading), reading.limits(ty));
            min <= least && most <= max
        };
        if narrow.terms().iter().any(|term| term.node == node) || !is_exact() {
            return form.add_term(node, reading, factor);
        }
        form.add_offset(narrow.offset.wrapping_mul(factor));
        narrow.terms().iter().try_for_each(|term| {
            let factor = factor.wrapping_mul(term.coefficient.into());
            form.add_term(term.node, narrow.reading_of(graph, term, reading), factor)
        })
    }

    /// Whether `a | b` is `a + b`. Only a constant `b` is worth a look at stamps.
    fn share_no_bit(&self, a: NodeId, b: NodeId) -> bool {
        let ones = self.graph.as_const(b).map(|bits| self.graph.ty(b).unsigned(bits));
        ones.is_some_and(|ones| ones & !stamp::evaluate(self.graph, a).known_zeros() == 0)
    }
}
