//! Typed views of the tree. They are `Copy`, and an accessor gives `None` for a part that is absent or broken.

use crate::{Element, Node, SyntaxKind, TextRange, Token};

/// Declares a view of each kind of node, named as the kind is.
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a>(pub(crate) Node<'a>);

        impl<'a> $name<'a> {
            /// The untyped node.
            #[inline]
            pub fn node(self) -> Node<'a> {
                self.0
            }
        }
    )*};
}

mod expressions;
mod statements;

pub use expressions::*;
pub use statements::*;

impl<'a> Node<'a> {
    #[inline]
    fn token(self, kind: SyntaxKind) -> Option<Token<'a>> {
        self.children().filter_map(Element::token).find(|token| token.kind() == kind)
    }

    #[inline]
    fn nodes(self, kind: SyntaxKind) -> impl Iterator<Item = Node<'a>> {
        self.children().filter_map(Element::node).filter(move |node| node.kind() == kind)
    }

    #[inline]
    fn after(self, kind: SyntaxKind) -> impl Iterator<Item = Element<'a>> {
        self.children().skip_while(move |child| child.kind() != kind).skip(1)
    }

    #[inline]
    fn expressions(self) -> impl Iterator<Item = Expr<'a>> {
        self.children().filter_map(Expr::cast)
    }

    #[inline]
    fn statements(self) -> impl Iterator<Item = Stmt<'a>> {
        self.children().filter_map(Stmt::cast)
    }

    #[inline]
    fn types(self) -> impl Iterator<Item = Type<'a>> {
        self.children().filter_map(Type::cast)
    }
}

views! {
    /// `int`, `S` or `geo.Point`.
    NamedType,
    /// `T?`
    NullableType,
    /// `T[]` or `T[~]`
    ArrayType,
    /// `{A B -> R}` or `{R}`
    FunctionType,
}

/// A type as it is written.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the view that it holds")]
pub enum Type<'a> {
    Named(NamedType<'a>),
    Nullable(NullableType<'a>),
    Array(ArrayType<'a>),
    Function(FunctionType<'a>),
}

impl<'a> Type<'a> {
    #[inline]
    fn cast(element: Element<'a>) -> Option<Self> {
        let node = element.node()?;
        Some(match node.kind() {
            SyntaxKind::NamedType => Self::Named(NamedType(node)),
            SyntaxKind::NullableType => Self::Nullable(NullableType(node)),
            SyntaxKind::ArrayType => Self::Array(ArrayType(node)),
            SyntaxKind::FunctionType => Self::Function(FunctionType(node)),
            _ => return None,
        })
    }

    /// The bytes that it covers.
    pub fn range(self) -> TextRange {
        match self {
            Self::Named(NamedType(node))
            | Self::Nullable(NullableType(node))
            | Self::Array(ArrayType(node))
            | Self::Function(FunctionType(node)) => node.range(),
        }
    }
}

impl<'a> NamedType<'a> {
    /// The keyword, if this is a number type.
    pub fn primitive(self) -> Option<Token<'a>> {
        self.0.token(SyntaxKind::Primitive)
    }

    /// The names between the dots.
    pub fn path(self) -> impl Iterator<Item = Token<'a>> {
        self.0.children().filter_map(Element::token).filter(|token| token.kind() == SyntaxKind::Name)
    }
}

impl<'a> NullableType<'a> {
    /// The type before the `?`.
    pub fn inner(self) -> Option<Type<'a>> {
        self.0.types().next()
    }
}

impl<'a> ArrayType<'a> {
    /// The type before the brackets.
    pub fn element(self) -> Option<Type<'a>> {
        self.0.types().next()
    }

    /// Whether the brackets hold `~`.
    pub fn is_read_only(self) -> bool {
        self.0.token(SyntaxKind::Tilde).is_some()
    }
}

impl<'a> FunctionType<'a> {
    /// The types of the parameters, and last that of the result.
    pub fn parameters_and_result(self) -> impl Iterator<Item = Type<'a>> {
        self.0.types()
    }
}
