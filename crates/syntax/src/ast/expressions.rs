//! Views of expressions. A name or a literal is a bare token.

use super::{Block, Stmt, Type};
use crate::{Element, Node, SyntaxKind, TextRange, Token, literal};

views! {
    /// `(e)`
    ParenExpr,
    /// Two or more operands, with operators of one precedence between them.
    ChainExpr,
    /// `place = e` or `place += e`. The target may be any expression: whether it is a place is not checked here.
    AssignExpr,
    /// `c ? a : d ? b : e`
    ConditionalExpr,
    /// `-e`, `!e`, `~e`, `++e` or `--e`. Before something that is not a place, `--` is two minus signs.
    PrefixExpr,
    /// `e++`, `e--` or `e#`
    PostfixExpr,
    /// `e.name`
    FieldExpr,
    /// `e[i]`
    IndexExpr,
    /// `e(arguments)`
    CallExpr,
    /// `int(e)`
    ConvertExpr,
    /// `[elements]`
    ArrayExpr,
    /// `new T`, `new T { statements }` or `new T[n]`.
    ///
    /// The type takes all the dotted names. In `new P.x[1]`, unless `P.x` is a struct, `x` is a field and 1 an index.
    NewExpr,
    /// `{ parameters -> statements }`
    FunctionExpr,
    /// `type name`
    Parameter,
}

/// An expression.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the view that it holds")]
pub enum Expr<'a> {
    Name(Token<'a>),
    Literal(Literal<'a>),
    Paren(ParenExpr<'a>),
    Chain(ChainExpr<'a>),
    Assign(AssignExpr<'a>),
    Conditional(ConditionalExpr<'a>),
    Prefix(PrefixExpr<'a>),
    Postfix(PostfixExpr<'a>),
    Field(FieldExpr<'a>),
    Index(IndexExpr<'a>),
    Call(CallExpr<'a>),
    Convert(ConvertExpr<'a>),
    Array(ArrayExpr<'a>),
    New(NewExpr<'a>),
    Function(FunctionExpr<'a>),
}

impl<'a> Expr<'a> {
    #[inline]
    pub(super) fn cast(element: Element<'a>) -> Option<Self> {
        let node = match element {
            Element::Token(token) if token.kind() == SyntaxKind::Name => return Some(Self::Name(token)),
            Element::Token(token) => return token.kind().is_literal().then_some(Self::Literal(Literal(token))),
            Element::Node(node) => node,
        };
        Some(match node.kind() {
            SyntaxKind::ParenExpr => Self::Paren(ParenExpr(node)),
            SyntaxKind::ChainExpr => Self::Chain(ChainExpr(node)),
            SyntaxKind::AssignExpr => Self::Assign(AssignExpr(node)),
            SyntaxKind::ConditionalExpr => Self::Conditional(ConditionalExpr(node)),
            SyntaxKind::PrefixExpr => Self::Prefix(PrefixExpr(node)),
            SyntaxKind::PostfixExpr => Self::Postfix(PostfixExpr(node)),
            SyntaxKind::FieldExpr => Self::Field(FieldExpr(node)),
            SyntaxKind::IndexExpr => Self::Index(IndexExpr(node)),
            SyntaxKind::CallExpr => Self::Call(CallExpr(node)),
            SyntaxKind::ConvertExpr => Self::Convert(ConvertExpr(node)),
            SyntaxKind::ArrayExpr => Self::Array(ArrayExpr(node)),
            SyntaxKind::NewExpr => Self::New(NewExpr(node)),
            SyntaxKind::FunctionExpr => Self::Function(FunctionExpr(node)),
            _ => return None,
        })
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        match self {
            Self::Name(token) | Self::Literal(Literal(token)) => token.range(),
            Self::Paren(ParenExpr(node))
            | Self::Chain(ChainExpr(node))
            | Self::Assign(AssignExpr(node))
            | Self::Conditional(ConditionalExpr(node))
            | Self::Prefix(PrefixExpr(node))
            | Self::Postfix(PostfixExpr(node))
            | Self::Field(FieldExpr(node))
            | Self::Index(IndexExpr(node))
            | Self::Call(CallExpr(node))
            | Self::Convert(ConvertExpr(node))
            | Self::Array(ArrayExpr(node))
            | Self::New(NewExpr(node))
            | Self::Function(FunctionExpr(node)) => node.range(),
        }
    }
}

/// A number, a character, a string, `true`, `false` or `null`.
#[derive(Clone, Copy, Debug)]
pub struct Literal<'a>(Token<'a>);

/// What a literal stands for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LiteralValue {
    /// An integer, a character, `true` or `false`.
    Int(i64),
    /// A float.
    Float(f64),
    /// A string's bytes, with its escapes replaced.
    Text(Vec<u8>),
    /// `null`
    Null,
}

impl<'a> Literal<'a> {
    /// The token.
    pub fn token(self) -> Token<'a> {
        self.0
    }

    /// The value, unless the literal is malformed.
    pub fn value(self) -> Option<LiteralValue> {
        let text = self.0.text();
        Some(match self.0.kind() {
            SyntaxKind::Integer => LiteralValue::Int(literal::integer(text).ok()?),
            SyntaxKind::Float => LiteralValue::Float(literal::float(text).ok()?),
            SyntaxKind::Char => LiteralValue::Int(literal::character(text).ok()?.into()),
            SyntaxKind::Text => LiteralValue::Text(literal::unescape(&text[1..text.len() - 1]).ok()?),
            SyntaxKind::True => LiteralValue::Int(1),
            SyntaxKind::False => LiteralValue::Int(0),
            _ => LiteralValue::Null,
        })
    }
}

/// Declares accessors for the expression that comes first in a node.
macro_rules! first_expression {
    ($($view:ident::$accessor:ident $doc:literal,)*) => {$(
        impl<'a> $view<'a> {
            #[doc = $doc]
            #[inline]
            pub fn $accessor(self) -> Option<Expr<'a>> {
                self.0.expressions().next()
            }
        }
    )*};
}

first_expression! {
    ParenExpr::inner "The expression between the parentheses.",
    ChainExpr::first "The first operand.",
    AssignExpr::target "What is assigned to.",
    PrefixExpr::operand "What the operator applies to.",
    PostfixExpr::operand "What the operator applies to.",
    FieldExpr::object "The expression before the dot.",
    IndexExpr::array "The expression before the brackets.",
    CallExpr::callee "The expression before the parentheses.",
    ConvertExpr::operand "What is converted.",
    NewExpr::length "The expression between the last brackets.",
}

impl<'a> ChainExpr<'a> {
    /// Each operator, with the operand after it.
    #[inline]
    pub fn rest(self) -> impl Iterator<Item = (Token<'a>, Expr<'a>)> {
        let mut operator = None;
        self.0.children().filter_map(move |child| match Expr::cast(child) {
            Some(operand) => Some((operator.take()?, operand)),
            None => {
                operator = child.token();
                None
            }
        })
    }
}

impl<'a> AssignExpr<'a> {
    /// The operator, and the expression after it.
    pub fn operator_and_value(self) -> Option<(Token<'a>, Expr<'a>)> {
        ChainExpr(self.0).rest().next()
    }
}

impl<'a> ConditionalExpr<'a> {
    /// Conditions and their values by turns, and then the value after the last `:`, if there is one.
    pub fn parts(self) -> impl Iterator<Item = Expr<'a>> {
        self.0.expressions()
    }
}

impl<'a> PrefixExpr<'a> {
    /// The operator.
    pub fn operator(self) -> Option<Token<'a>> {
        self.0.children().next()?.token()
    }
}

impl<'a> PostfixExpr<'a> {
    /// The operator.
    pub fn operator(self) -> Option<Token<'a>> {
        self.0.children().last()?.token()
    }
}

impl<'a> FieldExpr<'a> {
    /// The name after the dot.
    pub fn name(self) -> Option<Token<'a>> {
        self.0.after(SyntaxKind::Dot).next()?.token()
    }
}

impl<'a> IndexExpr<'a> {
    /// The expression between the brackets.
    pub fn index(self) -> Option<Expr<'a>> {
        self.0.after(SyntaxKind::LBracket).find_map(Expr::cast)
    }
}

impl<'a> CallExpr<'a> {
    /// The arguments, in order.
    pub fn arguments(self) -> impl Iterator<Item = Expr<'a>> {
        self.0.after(SyntaxKind::LParen).filter_map(Expr::cast)
    }
}

impl<'a> ConvertExpr<'a> {
    /// The name of the number type.
    pub fn primitive(self) -> Option<Token<'a>> {
        self.0.token(SyntaxKind::Primitive)
    }
}

impl<'a> ArrayExpr<'a> {
    /// The elements, in order.
    pub fn elements(self) -> impl Iterator<Item = Expr<'a>> {
        self.0.expressions()
    }
}

impl<'a> NewExpr<'a> {
    /// The struct type, or the type of the elements.
    pub fn ty(self) -> Option<Type<'a>> {
        self.0.types().next()
    }

    /// The constructor block.
    pub fn block(self) -> Option<Block<'a>> {
        self.0.nodes(SyntaxKind::Block).next().map(Block)
    }
}

impl<'a> FunctionExpr<'a> {
    /// The parameters, in order.
    pub fn parameters(self) -> impl Iterator<Item = Parameter<'a>> {
        self.0.nodes(SyntaxKind::Parameter).map(Parameter)
    }

    /// The statements of the body.
    pub fn statements(self) -> impl Iterator<Item = Stmt<'a>> {
        self.0.statements()
    }
}

impl<'a> Parameter<'a> {
    /// Its type.
    pub fn ty(self) -> Option<Type<'a>> {
        self.0.types().next()
    }

    /// Its name.
    pub fn name(self) -> Option<Token<'a>> {
        self.0.token(SyntaxKind::Name)
    }
}
