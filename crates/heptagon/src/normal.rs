//! The normal form: each equation is `results = head(children)`, and children are variables.
//!
//! Everything after the checks works on this form alone. It has no tuples, no `reset` blocks, no aliases and no named
//! constants, and a `fby` always starts from a constant.

use std::ops::{Index, Range};

use shoal_source::Span;
use smallvec::SmallVec;

use crate::constant::Constant;
use crate::operator::Operator;
use crate::standard::Primitive;
use crate::syntax::Iterator as IteratorKind;
use crate::types::Type;

/// An index into [`Node::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Var(u32);

impl Var {
    pub(crate) fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The instants where `sampler` is present and equals the constructor of rank `tag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sampling {
    pub(crate) tag: u32,
    pub(crate) sampler: Var,
}

/// `None` is the node's base clock. The last sampling says it all: those before it are the sampler's own clock.
pub(crate) type Clock = Option<Sampling>;

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// What the source calls its values, if anything. Several variables of a node may have one name.
    pub(crate) name: Option<Box<str>>,
    pub(crate) role: Role,
    pub(crate) ty: Type,
    pub(crate) clock: Clock,
    pub(crate) span: Span,
}

/// Why a variable exists. Of several that merge, the one that comes first here survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Declared,
    /// `last x`, named `x`.
    Last,
    /// The active state of an automaton.
    State,
    /// What a branch gives to an outer variable, or a variable of an inlined node.
    Copy,
    Temporary,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Ordinary,
    /// Of a generic node, with its static arguments as text.
    Instance(Box<str>),
    /// Declared in an interface and written in C, so it has no equations.
    External,
}

/// An automaton, as a waveform shows it.
#[derive(Clone, Debug)]
pub(crate) struct Automaton {
    pub(crate) state: Var,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// As its declaration has it.
    pub(crate) name: Box<str>,
    pub(crate) module: usize,
    pub(crate) origin: Origin,
    pub(crate) span: Span,
    pub(crate) is_fun: bool,
    pub(crate) is_unsafe: bool,
    /// Whether its calls must all be made: it is unsafe or external, or calls something with effects.
    pub(crate) has_effects: bool,
    pub(crate) is_stateful: bool,
    /// Whether it was stateful before minimization, which decides its prototypes in heptc's C.
    pub(crate) is_stateful_as_written: bool,
    /// Minimization forgets them.
    pub(crate) automata: Vec<Automaton>,
    pub(crate) input_count: usize,
    pub(crate) output_count: usize,
    /// The inputs, then the outputs, then the rest.
    pub(crate) variables: Vec<Variable>,
    /// Once the node is checked, in an order in which they can run.
    pub(crate) equations: Vec<Equation>,
}

impl Node {
    fn vars(indices: Range<usize>) -> impl ExactSizeIterator<Item = Var> + Clone {
        indices.map(Var::new)
    }

    pub(crate) fn inputs(&self) -> impl ExactSizeIterator<Item = Var> + Clone + use<> {
        Self::vars(0..self.input_count)
    }

    pub(crate) fn outputs(&self) -> impl ExactSizeIterator<Item = Var> + Clone + use<> {
        Self::vars(self.input_count..self.interface_size())
    }

    pub(crate) fn all_vars(&self) -> impl ExactSizeIterator<Item = Var> + Clone + use<> {
        Self::vars(0..self.variables.len())
    }

    /// The number of inputs and outputs.
    pub(crate) fn interface_size(&self) -> usize {
        self.input_count + self.output_count
    }

    pub(crate) fn interface(&self) -> &[Variable] {
        &self.variables[..self.interface_size()]
    }

    pub(crate) fn is_external(&self) -> bool {
        self.origin == Origin::External
    }

    /// The ranks of the nodes that it calls, once for each call.
    pub(crate) fn callees(&self) -> impl Iterator<Item = usize> {
        self.equations.iter().filter_map(Equation::called_node)
    }

    pub(crate) fn is_input(&self, var: Var) -> bool {
        var.index() < self.input_count
    }

    /// The name of an input, an output or a declared local.
    pub(crate) fn name_of(&self, var: Var) -> &str {
        self[var].name.as_deref().unwrap_or("_")
    }

    /// The samplings of `clock`, from the last back to the first.
    pub(crate) fn samplings(&self, clock: Clock) -> impl Iterator<Item = Sampling> {
        std::iter::successors(clock, |sampling| self[sampling.sampler].clock)
    }
}

impl Index<Var> for Node {
    type Output = Variable;

    fn index(&self, var: Var) -> &Variable {
        &self.variables[var.index()]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Equation {
    /// Exactly one, unless this is a call.
    pub(crate) results: SmallVec<[Var; 2]>,
    pub(crate) head: Head,
    pub(crate) children: SmallVec<[Var; 4]>,
    /// The instants at which it is computed.
    pub(crate) clock: Clock,
    pub(crate) span: Span,
}

impl Equation {
    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.head {
            Head::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn called_node(&self) -> Option<usize> {
        match self.call()?.callee {
            Callee::Node(rank) => Some(rank),
            _ => None,
        }
    }

    /// The children that are not a reset condition, and the reset condition.
    pub(crate) fn arguments(&self) -> (&[Var], Option<Var>) {
        match self.children.split_last() {
            Some((&reset, arguments)) if self.call().is_some_and(|call| call.has_reset) => (arguments, Some(reset)),
            _ => (&self.children, None),
        }
    }

    /// Whether it remembers anything from one instant to the next. `nodes` holds its callee.
    pub(crate) fn is_stateful(&self, nodes: &[Node]) -> bool {
        matches!(self.head, Head::Delay(_) | Head::Arrow)
            || self.call().is_some_and(|call| call.callee.is_stateful(nodes))
    }

    pub(crate) fn has_effects(&self, nodes: &[Node]) -> bool {
        self.call().is_some_and(|call| call.callee.has_effects(nodes))
    }
}

/// An operation. The comments list the children where their order is not the written one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Copy,
    Constant(Constant),
    Operator(Operator),
    If,
    /// `first fby child`, or `pre child`.
    Delay(Option<Constant>),
    Arrow,
    /// The value, then the sampler.
    When {
        tag: u32,
    },
    /// The sampler, then a branch for each of its constructors in order of rank.
    Merge,
    /// The arguments, then the reset condition if there is one.
    Call(Box<Call>),
    /// An array or record literal: the elements, or the fields in the order of the type.
    Aggregate,
    Repeat,
    Concat,
    /// An element or a field, by rank.
    Part(u32),
    /// The type of the result says where it ends.
    Slice {
        first: u32,
    },
    IndexOr,
    IndexClamped,
    Update,
    SetField(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub(crate) callee: Callee,
    pub(crate) iteration: Option<Iteration>,
    pub(crate) has_reset: bool,
}

impl Call {
    /// How many instances of the callee it has.
    pub(crate) fn count(&self) -> u64 {
        self.iteration.as_ref().map_or(1, Iteration::count)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    /// The rank of an earlier node.
    Node(usize),
    /// Only under an iterator.
    Operator(Operator),
    Primitive(Primitive),
    Printf(Box<str>),
}

impl Callee {
    pub(crate) fn is_stateful(&self, nodes: &[Node]) -> bool {
        matches!(*self, Self::Node(node) if nodes[node].is_stateful)
    }

    pub(crate) fn has_effects(&self, nodes: &[Node]) -> bool {
        match *self {
            Self::Node(node) => nodes[node].has_effects,
            Self::Primitive(primitive) => primitive.has_effects(),
            Self::Operator(_) => false,
            Self::Printf(_) => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Iteration {
    pub(crate) iterator: IteratorKind,
    /// Innermost first.
    pub(crate) sizes: Vec<u32>,
    /// How many of the first arguments go whole to every call.
    pub(crate) shared_count: usize,
}

impl Iteration {
    /// How many times the callee runs in a step.
    pub(crate) fn count(&self) -> u64 {
        self.sizes.iter().fold(1, |count, &size| count.saturating_mul(size.into()))
    }
}
