//! The algebraic rules: one text, from which come both the matcher and what `cargo xtask prove` proves.
//!
//! The builder, [`Emit`] and the peephole pass all use them, which is why they live here. This module is no part of the
//! crate's stable interface.
//!
//! The rules are in `table/`, and the words that they may use in [`words`].

mod index;
mod matcher;
mod syntax;
mod table;
pub mod words;

pub use matcher::opposite;
pub use table::RULES;

use crate::{Emit, Graph, NodeId, Op, Stamp, Type};
use index::{INDEX, RuleSet};

/// An identity, and when to use it.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    /// Its counter in a [`crate::Report`]: `rule`, and its name.
    pub counter: &'static str,
    /// The first phase that uses it.
    pub phase: Phase,
    /// What `op` stands for, if the rule is the same for several operations.
    pub family: &'static [Head],
    /// What it replaces.
    pub pattern: Term,
    /// What makes it true.
    pub condition: Option<Term>,
    /// What makes it worth doing. The proof ignores this.
    pub benefit: Option<Term>,
    /// What it gives.
    pub result: Term,
}

impl Rule {
    /// Its name in the table.
    pub fn name(&self) -> &'static str {
        self.counter.trim_start_matches("rule ")
    }

    /// The rule's result, if it applies to a node with these parts.
    pub fn apply(&self, cx: &mut dyn Context, op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
        matcher::apply(self, index::orders(self), cx, op, ty, inputs)
    }
}

/// When a rule is used. Each phase also uses the rules of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Whenever a node is about to be made. Such a rule sees only shapes.
    Early,
    /// In the peephole pass.
    Main,
    /// In the last pass, since the result hides from analyses what the node means.
    Late,
}

/// A part of a rule.
///
/// In a pattern or a result it stands for a node. In a condition, or after `const` in a result, it stands for a number:
/// a wrapping `i64`, in which constants are sign-extended and truth is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// Any node, and the same one wherever it recurs. As a number, its constant.
    Variable(Variable),
    /// `inner @ pattern`.
    Named(Variable, &'static Term),
    /// `test t`: any comparison.
    Test(Variable),
    /// `const a` in a pattern, and `const a + b` in a result.
    Constant(&'static Term),
    /// The constant with these bits.
    Int(i64),
    /// This float.
    Float(f64),
    /// `head(operands)`.
    Apply(Head, &'static [Term]),
}

/// One of the [`words`] that name a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(u8);

/// What can be applied to terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Head {
    /// An operation. On numbers it has 64 bits. In a result, an extension or truncation gives whichever width is needed.
    Op(Op),
    /// `op`: the member of the rule's family that matched.
    Member,
    /// In a result: the truncation to 32 bits.
    LowWord,
    /// In a result: the test that holds when this one does not.
    Opposite,
    /// `&&`.
    Both,
    /// `||`.
    Either,
    /// A number that is known of a variable.
    Fact(Fact),
    /// A hint of what a variable's node costs. It may stand only after `when`.
    Cost(Cost),
}

/// See the [`words`] of the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Fact {
    Width,
    Mask,
    IsInt,
    Unsigned,
    Count,
    IsPowerOfTwo,
    IsSingle,
    HasExactReciprocal,
    Min,
    Max,
    Umax,
    Zeros,
    Ones,
}

/// See the [`words`] of the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Cost {
    UsedOnce,
    IsConst,
    IsTest,
    IsWord,
    HasOpposite,
    IsQuiet,
}

/// Where rules learn about nodes, and add them.
pub trait Context: Emit {
    /// What `node` can be, wherever it runs.
    fn stamp(&mut self, node: NodeId) -> Stamp;

    /// Whether `node` dies with its one reader.
    fn is_used_once(&self, node: NodeId) -> bool;
}

/// The first rule of `phase` that applies to `node`, and its result.
///
/// A constant operand of a commutative operation must be on the right.
#[inline]
pub fn rewrite(cx: &mut impl Context, phase: Phase, node: NodeId) -> Option<(&'static Rule, NodeId)> {
    let graph = &*cx.graph();
    let candidates = INDEX.candidates(graph, phase, graph.op(node), graph.inputs(node))?;
    // A rule adds to the graph, so it cannot borrow from it.
    let (op, ty, inputs) = (graph.op(node), graph.ty(node), graph.inputs(node));
    let (copy, count) = ([inputs[0], inputs[inputs.len() / 2], inputs[inputs.len() - 1]], inputs.len());
    first_to_apply(candidates, cx, op, ty, &copy[..count])
}

fn first_to_apply(
    mut candidates: RuleSet,
    cx: &mut dyn Context,
    op: Op,
    ty: Type,
    inputs: &[NodeId],
) -> Option<(&'static Rule, NodeId)> {
    while let Some((rule, orders)) = candidates.pop() {
        if let Some(result) = matcher::apply(rule, orders, cx, op, ty, inputs) {
            return Some((rule, result));
        }
    }
    None
}

/// What an early rule gives in place of a node that is about to be made.
#[inline]
pub(crate) fn rewrite_early(emit: &mut (impl Emit + ?Sized), op: Op, ty: Type, inputs: &[NodeId]) -> Option<NodeId> {
    let inputs = match *inputs {
        [left, right] if is_commutative(op) && emit.graph().as_const(left).is_some() => &[right, left],
        _ => inputs,
    };
    let candidates = INDEX.candidates(emit.graph(), Phase::Early, op, inputs)?;
    first_to_apply(candidates, &mut ShapesOnly(emit), op, ty, inputs).map(|(_, result)| result)
}

/// Whether the matcher tries the operands of `op` in both orders.
#[inline]
pub const fn is_commutative(op: Op) -> bool {
    match op {
        Op::Binary(op) => op.is_commutative(),
        _ => matches!(op, Op::Compare(crate::Cond::Eq | crate::Cond::Ne)),
    }
}

struct ShapesOnly<'a, E: ?Sized>(&'a mut E);

impl<E: Emit + ?Sized> Emit for ShapesOnly<'_, E> {
    fn graph(&mut self) -> &mut Graph {
        self.0.graph()
    }

    fn add(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.0.add(op, ty, inputs)
    }

    fn share(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.0.share(op, ty, inputs)
    }

    /// Not through the default, which would wrap this wrapper again.
    fn value(&mut self, op: Op, ty: Type, inputs: &[NodeId]) -> NodeId {
        self.0.value(op, ty, inputs)
    }
}

impl<E: Emit + ?Sized> Context for ShapesOnly<'_, E> {
    fn stamp(&mut self, node: NodeId) -> Stamp {
        Stamp::full(self.graph().ty(node))
    }

    fn is_used_once(&self, _: NodeId) -> bool {
        false
    }
}
