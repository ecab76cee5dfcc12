//! The tree, and untyped views of its parts: a borrowed green element with its offset.

use rowan::{GreenNode, GreenNodeData, GreenTokenData, NodeOrToken, TextRange, TextSize};
use shoal_source::{Diagnostic, Diagnostics};

use crate::{Simple, SyntaxKind, ast};

/// A parsed file.
#[derive(Clone, Debug)]
pub struct SyntaxTree {
    green: GreenNode,
    diagnostics: Diagnostics,
    struct_offsets: Vec<u32>,
}

impl SyntaxTree {
    pub(crate) fn new(green: GreenNode, diagnostics: Diagnostics, struct_offsets: Vec<u32>) -> Self {
        Self { green, diagnostics, struct_offsets }
    }

    /// The file's statements.
    pub fn root(&self) -> ast::Block<'_> {
        ast::Block(Node { green: &self.green, start: 0.into() })
    }

    /// The root as a rowan cursor, which knows parents and siblings, and allocates as it moves.
    pub fn syntax(&self) -> rowan::SyntaxNode<Simple> {
        rowan::SyntaxNode::new_root(self.green.clone())
    }

    /// The errors and warnings, in the order of their places.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.diagnostics.as_slice()
    }

    /// Whether any diagnostic is an error. If none is, no accessor of a required part gives `None`.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.has_errors()
    }

    /// Every struct declaration, at any depth, in the order of their starts. Visits only the nodes around them.
    pub fn structs(&self) -> Vec<ast::StructStmt<'_>> {
        let mut found = Vec::new();
        let mut offsets = self.struct_offsets.iter().map(|&offset| TextSize::new(offset)).peekable();
        let mut open = vec![self.root().0.children()];
        while let (Some(children), Some(&offset)) = (open.last_mut(), offsets.peek()) {
            match children.find(|child| child.range().end() > offset) {
                Some(Element::Node(node)) => {
                    found.extend((node.kind() == SyntaxKind::StructStmt).then_some(ast::StructStmt(node)));
                    open.push(node.children());
                }
                Some(Element::Token(_)) => _ = offsets.next(),
                None => _ = open.pop(),
            }
        }
        found
    }
}

/// An inner node of a tree.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    green: &'a GreenNodeData,
    start: TextSize,
}

impl<'a> Node<'a> {
    /// What the node is.
    #[inline]
    pub fn kind(self) -> SyntaxKind {
        SyntaxKind::from_raw(self.green.kind())
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        TextRange::at(self.start, self.green.text_len())
    }

    /// Its children, without white space and comments.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Element<'a>> + Clone {
        let mut end = self.start;
        self.green.children().filter_map(move |child| {
            let start = end;
            match child {
                NodeOrToken::Node(green) => {
                    end += green.text_len();
                    Some(Element::Node(Node { green, start }))
                }
                NodeOrToken::Token(green) => {
                    end += green.text_len();
                    let token = Token { green, start };
                    (!token.kind().is_trivia()).then_some(Element::Token(token))
                }
            }
        })
    }
}

/// A leaf of a tree.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    green: &'a GreenTokenData,
    start: TextSize,
}

impl<'a> Token<'a> {
    /// What the token is.
    #[inline]
    pub fn kind(self) -> SyntaxKind {
        SyntaxKind::from_raw(self.green.kind())
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        TextRange::at(self.start, self.green.text_len())
    }

    /// How it is written.
    #[inline]
    pub fn text(self) -> &'a str {
        self.green.text()
    }
}

/// A child of a node.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    /// An inner node.
    Node(Node<'a>),
    /// A leaf.
    Token(Token<'a>),
}

impl<'a> Element<'a> {
    /// What the element is.
    #[inline]
    pub fn kind(self) -> SyntaxKind {
        match self {
            Self::Node(node) => node.kind(),
            Self::Token(token) => token.kind(),
        }
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        match self {
            Self::Node(node) => node.range(),
            Self::Token(token) => token.range(),
        }
    }

    #[inline]
    pub(crate) fn node(self) -> Option<Node<'a>> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }

    #[inline]
    pub(crate) fn token(self) -> Option<Token<'a>> {
        if let Self::Token(token) = self { Some(token) } else { None }
    }
}
