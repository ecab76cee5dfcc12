//! The syntax tree: the program as written, with nothing resolved.
//!
//! Expressions live in one vector, each after its operands. So a pass walks a [`Term`] with a plain loop, however long
//! its chains of operators.

mod cursor;
mod declaration;
mod expression;
mod lexer;

use std::ops::Range;

use shoal_source::Span;
use smallvec::SmallVec;

use crate::operator::Operator;

pub(crate) use declaration::parse;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

#[derive(Debug, Default)]
pub(crate) struct File<'a> {
    pub(crate) opens_iostream: bool,
    pub(crate) declarations: Vec<Declaration<'a>>,
    pub(crate) expressions: Vec<Expr<'a>>,
}

#[derive(Debug)]
pub(crate) enum Declaration<'a> {
    Constant { name: Name<'a>, ty: TypeExpr<'a>, value: Term },
    Alias { name: Name<'a>, ty: TypeExpr<'a> },
    Enum { name: Name<'a>, constructors: Vec<Name<'a>> },
    Record { name: Name<'a>, fields: Vec<(Name<'a>, TypeExpr<'a>)> },
    Node(Node<'a>),
}

/// `base^size^size`, innermost size first.
#[derive(Debug)]
pub(crate) struct TypeExpr<'a> {
    pub(crate) base: Name<'a>,
    pub(crate) sizes: Vec<Term>,
}

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) is_unsafe: bool,
    pub(crate) is_fun: bool,
    pub(crate) inputs: Vec<Variables<'a>>,
    pub(crate) outputs: Vec<Variables<'a>>,
    pub(crate) locals: Vec<Variables<'a>>,
    pub(crate) body: Body<'a>,
}

/// `a, b : int :: . on c`.
#[derive(Debug)]
pub(crate) struct Variables<'a> {
    pub(crate) names: Vec<Name<'a>>,
    pub(crate) ty: TypeExpr<'a>,
    pub(crate) clock: Option<ClockExpr<'a>>,
}

/// The samplings that lead from the base clock.
#[derive(Debug)]
pub(crate) struct ClockExpr<'a> {
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) span: Span,
}

/// `Tag(sampler)`. The short forms get the tag `true` or `false`, at the sampler's place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step<'a> {
    pub(crate) tag: Name<'a>,
    pub(crate) sampler: Name<'a>,
}

#[derive(Debug, Default)]
pub(crate) struct Body<'a> {
    /// In source order, those inside `reset` included.
    pub(crate) equations: Vec<Equation<'a>>,
    /// Each after the one that encloses it.
    pub(crate) resets: Vec<Reset>,
    pub(crate) expressions: Range<ExprId>,
}

#[derive(Debug)]
pub(crate) struct Equation<'a> {
    pub(crate) pattern: Vec<Name<'a>>,
    pub(crate) value: Term,
    /// The innermost enclosing `reset`.
    pub(crate) reset: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Reset {
    pub(crate) condition: Term,
    pub(crate) enclosing: Option<usize>,
}

/// An index into [`File::expressions`].
pub(crate) type ExprId = usize;

/// A whole expression: `root`, and its subexpressions from `first` on.
#[derive(Clone, Copy, Debug, Default)]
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
    Int(i32),
    Float(f32),
    /// A constructor, `true` or `false`.
    Tag(&'a str),
    /// A string, with its escapes replaced.
    Text(Box<str>),
    Tuple,
    Annotated(Box<ClockExpr<'a>>),
    Operator(Operator),
    If,
    Fby,
    Pre,
    Arrow,
    When(Box<Step<'a>>),
    /// The sampler, then the tag of each operand.
    Merge(Box<(Name<'a>, Vec<Name<'a>>)>),
    Call(Box<Callee<'a>>),
    /// The operands are the sizes, then the `<( )>` arguments, then the others.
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
    Record(Box<[Name<'a>]>),
    Field(Box<Name<'a>>),
    /// `{record with .field = value}`.
    SetField(Box<Name<'a>>),
}

#[derive(Debug)]
pub(crate) enum Callee<'a> {
    Named(Name<'a>),
    /// `Iostream.printf`.
    Printf,
    Operator(Operator),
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
