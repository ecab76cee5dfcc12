//! A node's body as a tree of blocks, with its names resolved and its types right.
//!
//! The leaves are equations of the normal form, but over the variables of the source: a branch reads and defines outer
//! variables directly, and nothing is reset yet. Causality and initialization are checked here, and then
//! [`translate`](crate::translate) leaves only the normal form.

use std::collections::HashMap;

use shoal_source::Span;
use smallvec::SmallVec;

use crate::constant::Constant;
use crate::normal::{Equation, Node, Sampling, Var};

#[derive(Default)]
pub(crate) struct Body {
    pub(crate) root: Block,
    /// Each after its operands.
    pub(crate) outlines: Vec<Outline>,
    /// For each variable that is declared `last`.
    pub(crate) lasts: HashMap<Var, Last>,
}

#[derive(Clone, Copy)]
pub(crate) struct Last {
    /// The variable that `last x` reads.
    pub(crate) previous: Var,
    pub(crate) initial: Option<Constant>,
}

#[derive(Default)]
pub(crate) struct Block {
    /// The variables that belong to it, those of its subexpressions included.
    pub(crate) variables: Vec<Var>,
    /// The variables of enclosing blocks that it defines, each with a place that does.
    pub(crate) defined: Vec<(Var, Span)>,
    pub(crate) items: Vec<Item>,
}

impl Block {
    /// Whether it may call something with effects. `nodes` holds its callees.
    pub(crate) fn has_effects(&self, nodes: &[Node]) -> bool {
        self.items.iter().any(|item| match item {
            Item::Operation(equation) => equation.has_effects(nodes),
            Item::Definition { .. } | Item::Annotation(_) => false,
            // Nothing depends on a closer look.
            _ => true,
        })
    }
}

pub(crate) enum Item {
    Operation(Equation),
    /// An equation as it was written, whose operations precede it. Only the checks need it.
    Definition {
        targets: SmallVec<[(Var, Span); 1]>,
        value: OutlineId,
    },
    Annotation(Annotation),
    Block(Box<Block>),
    Reset(Box<Reset>),
    Switch(Box<Switch>),
    Present(Box<Present>),
    Automaton(Box<Automaton>),
    /// Checked like the rest, and then dropped.
    Contract(Box<Block>, Vec<Condition>),
}

/// A value that a control structure tests.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub(crate) value: Var,
    pub(crate) outline: OutlineId,
    pub(crate) span: Span,
}

pub(crate) struct Reset {
    pub(crate) condition: Condition,
    /// Whether the condition is just a variable, which then has the clock of the delays that it governs.
    pub(crate) is_plain: bool,
    pub(crate) body: Block,
}

/// A `switch`, or an `if` with blocks.
pub(crate) struct Switch {
    pub(crate) selector: Condition,
    /// In the order of the selector's constructors.
    pub(crate) arms: Vec<Block>,
    pub(crate) span: Span,
}

pub(crate) struct Present {
    /// Each condition with the block that computes it.
    pub(crate) tests: Vec<(Block, Condition)>,
    /// One for each test, and then the default.
    pub(crate) arms: Vec<Block>,
    pub(crate) span: Span,
}

pub(crate) struct Automaton {
    pub(crate) states: Vec<State>,
    pub(crate) span: Span,
}

pub(crate) struct State {
    pub(crate) name: Box<str>,
    /// It also computes the conditions of `until`.
    pub(crate) body: Block,
    pub(crate) until: Vec<Exit>,
    /// Computes the conditions of `unless`.
    pub(crate) tests: Block,
    pub(crate) unless: Vec<Exit>,
}

#[derive(Clone, Copy)]
pub(crate) struct Exit {
    pub(crate) condition: Condition,
    pub(crate) target: u32,
    pub(crate) restarts: bool,
}

/// A clock that the source states for some variables.
pub(crate) struct Annotation {
    pub(crate) vars: Vec<Var>,
    pub(crate) start: Start,
    pub(crate) samplings: Vec<Sampling>,
    pub(crate) span: Span,
}

/// The clock that an annotation's samplings lead from.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// That of the innermost branch, or else of the node.
    Base,
    /// That of a variable.
    Like(Var),
}

/// An index into [`Body::outlines`].
pub(crate) type OutlineId = u32;

/// As much of a written expression as causality and initialization depend on.
pub(crate) struct Outline {
    pub(crate) form: Form,
    pub(crate) operands: SmallVec<[OutlineId; 4]>,
    /// How many values it has.
    pub(crate) arity: u32,
    pub(crate) span: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// Anything that needs just its operands.
    Plain,
    /// A variable, or what samples by one.
    Reads(Var),
    /// `last x`, where `x` has no initial value.
    UninitializedLast(Var),
    Pre,
    Fby,
    Arrow,
    Tuple,
    StatefulCall,
    Iterate,
}
