//! The syntax tree: the program as written, with nothing resolved.
//!
//! Expressions live in one vector, each after its operands. So a pass walks a [`Term`] with a plain loop, however long
//! its chains of operators.

mod cursor;
mod declaration;
mod equation;
mod expression;
mod lexer;

use shoal_source::Span;
use smallvec::SmallVec;

pub(crate) use declaration::parse;
pub(crate) use lexer::{Token, is_reserved, modules_named, operator_advice, tokenize};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

/// `name` or `Module.name`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Path<'a> {
    pub(crate) module: Option<&'a str>,
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

impl<'a> From<Name<'a>> for Path<'a> {
    fn from(name: Name<'a>) -> Self {
        Self { module: None, text: name.text, span: name.span }
    }
}

#[derive(Debug)]
pub(crate) struct File<'a> {
    pub(crate) opens: Vec<Name<'a>>,
    pub(crate) declarations: Vec<Declaration<'a>>,
    pub(crate) expressions: Vec<Expr<'a>>,
    /// The name and whole extent of every state, each before those around it.
    pub(crate) states: Vec<Name<'a>>,
}

#[derive(Debug)]
pub(crate) enum Declaration<'a> {
    Constant { name: Name<'a>, ty: TypeExpr<'a>, value: Term },
    Abstract { name: Name<'a> },
    Alias { name: Name<'a>, ty: TypeExpr<'a> },
    Enum { name: Name<'a>, constructors: Vec<Name<'a>> },
    Record { name: Name<'a>, fields: Vec<(Name<'a>, TypeExpr<'a>)> },
    Node(Box<Node<'a>>),
}

/// `base^size^size`, innermost size first.
#[derive(Debug)]
pub(crate) struct TypeExpr<'a> {
    pub(crate) base: Path<'a>,
    pub(crate) sizes: Vec<Term>,
}

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) is_unsafe: bool,
    pub(crate) is_fun: bool,
    /// `<<parameters | constraints>>`.
    pub(crate) parameters: Vec<Variables<'a>>,
    pub(crate) constraints: Vec<Term>,
    pub(crate) inputs: Vec<Variables<'a>>,
    pub(crate) outputs: Vec<Variables<'a>>,
    pub(crate) contract: Option<Contract<'a>>,
    /// `None` in an interface.
    pub(crate) body: Option<Block<'a>>,
}

#[derive(Debug)]
pub(crate) struct Contract<'a> {
    pub(crate) body: Block<'a>,
    /// The assumption and the goals.
    pub(crate) conditions: Vec<Term>,
}

/// `a, b : int :: . on c`, or `last a : int = 0`.
#[derive(Debug)]
pub(crate) struct Variables<'a> {
    /// In an interface, a name that is left out is empty.
    pub(crate) names: Vec<Name<'a>>,
    pub(crate) ty: TypeExpr<'a>,
    pub(crate) clock: Option<ClockExpr<'a>>,
    pub(crate) is_last: bool,
    pub(crate) initial: Option<Term>,
}

#[derive(Debug)]
pub(crate) struct ClockExpr<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    /// Whether the steps lead from the base clock. Those of `when` lead from wherever their sampler is.
    pub(crate) starts_at_base: bool,
    pub(crate) span: Span,
}

/// `Tag(sampler)`. The short forms get the tag `true` or `false`, at the sampler's place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step<'a> {
    pub(crate) tag: Path<'a>,
    pub(crate) sampler: Name<'a>,
}

/// Equations, and the variables that only they see.
#[derive(Debug)]
pub(crate) struct Block<'a> {
    pub(crate) locals: Vec<Variables<'a>>,
    pub(crate) equations: Vec<Equation<'a>>,
    /// The word that introduces it.
    pub(crate) span: Span,
}

/// The span of a control structure is that of its first word.
#[derive(Debug)]
pub(crate) enum Equation<'a> {
    Define {
        pattern: Vec<Name<'a>>,
        value: Term,
    },
    Block(Box<Block<'a>>),
    Reset {
        body: Box<Block<'a>>,
        condition: Term,
    },
    /// The blocks are for true, then for false.
    If {
        condition: Term,
        branches: Box<[Block<'a>; 2]>,
        span: Span,
    },
    Switch {
        selector: Term,
        arms: Vec<(Path<'a>, Block<'a>)>,
        span: Span,
    },
    Present {
        arms: Vec<(Term, Block<'a>)>,
        default: Option<Box<Block<'a>>>,
        span: Span,
    },
    Automaton {
        states: Vec<State<'a>>,
        span: Span,
    },
}

#[derive(Debug)]
pub(crate) struct State<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) body: Block<'a>,
    pub(crate) until: Vec<Exit<'a>>,
    pub(crate) unless: Vec<Exit<'a>>,
}

/// `condition then Target`, which restarts the target, or `condition continue Target`.
#[derive(Debug)]
pub(crate) struct Exit<'a> {
    pub(crate) condition: Term,
    pub(crate) restarts: bool,
    pub(crate) target: Name<'a>,
}

/// An index into [`File::expressions`].
pub(crate) type ExprId = usize;

/// A whole expression: `root`, and its subexpressions from `first` on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) first: ExprId,
    pub(crate) root: ExprId,
}

#[derive(Debug)]
pub(crate) struct Expr<'a> {
    pub(crate) kind: ExprKind<'a>,
    /// In source order.
    pub(crate) operands: SmallVec<[ExprId; 2]>,
    pub(crate) span: Span,
}

#[derive(Debug)]
pub(crate) enum ExprKind<'a> {
    Name(&'a str),
    /// `Module.constant`.
    Qualified(Box<Path<'a>>),
    Last(Box<Name<'a>>),
    Int(i32),
    Float(f32),
    /// A constructor, `true` or `false`.
    Tag(Box<Path<'a>>),
    /// A string, with its escapes replaced.
    Text(Box<str>),
    Tuple,
    Annotated(Box<ClockExpr<'a>>),
    /// By its name, in which `and` is `&` and the signs are `~-` and `~-.`.
    Operator(Box<Name<'a>>),
    If,
    Fby,
    Pre,
    Arrow,
    When(Box<Step<'a>>),
    /// The sampler, then the tag of each operand.
    Merge(Box<(Name<'a>, Vec<Path<'a>>)>),
    /// `split sampler (value)`.
    Split(Box<Name<'a>>),
    Reinit,
    /// The operands are the static arguments, then the others.
    Call(Box<Callee<'a>>),
    /// The operands are the sizes, then the static arguments, then the `<( )>` arguments, then the others.
    Iterate(Box<Iterate<'a>>),
    Array,
    /// `value^size`.
    Repeat,
    Concat,
    /// `array[index]`.
    Index,
    /// `array[first .. last]`.
    Slice,
    /// `array.[index] default value`.
    IndexOr,
    /// `array[>index<]`.
    IndexClamped,
    /// `[array with [index]... = value]`.
    Update,
    /// The field of each operand.
    Record(Box<[Path<'a>]>),
    Field(Box<Path<'a>>),
    /// `{record with .field = value}`.
    SetField(Box<Path<'a>>),
}

#[derive(Debug)]
pub(crate) struct Callee<'a> {
    pub(crate) path: Path<'a>,
    pub(crate) static_count: usize,
    pub(crate) is_inlined: bool,
}

#[derive(Debug)]
pub(crate) struct Iterate<'a> {
    pub(crate) iterator: Iterator,
    pub(crate) callee: Callee<'a>,
    pub(crate) size_count: usize,
    pub(crate) shared_count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Iterator {
    Map,
    Mapi,
    Fold,
    Foldi,
    Mapfold,
}

impl Iterator {
    pub(crate) const ALL: [Self; 5] = [Self::Map, Self::Mapi, Self::Fold, Self::Foldi, Self::Mapfold];

    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Mapi => "mapi",
            Self::Fold => "fold",
            Self::Foldi => "foldi",
            Self::Mapfold => "mapfold",
        }
    }

    /// Whether the callee gets the element's index, after the elements.
    pub(crate) fn passes_index(self) -> bool {
        matches!(self, Self::Mapi | Self::Foldi)
    }

    /// Whether the callee's last result feeds its last argument.
    pub(crate) fn accumulates(self) -> bool {
        !matches!(self, Self::Map | Self::Mapi)
    }
}
