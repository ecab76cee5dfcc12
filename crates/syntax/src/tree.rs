//! The tree, and untyped views of its parts.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rowan::{GreenNode, TextRange, TextSize};
use shoal_source::{Diagnostic, Diagnostics};

use crate::{Simple, SyntaxKind, ast, green};

/// A parsed file.
#[derive(Clone, Debug)]
pub struct SyntaxTree {
    contents: Arc<Contents>,
    diagnostics: Diagnostics,
    struct_offsets: Vec<u32>,
}

struct Contents {
    text: Box<str>,
    /// The children of each node lie together. White space and comments are the gaps between them.
    entries: Vec<Entry>,
    green: OnceLock<GreenNode>,
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A node or a token, in 16 bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    start: u32,
    end: u32,
    /// From the low bits up: the kind, the number of children, and where those start. A token's start at [`LEAF`].
    rest: u64,
}

const KIND_BITS: u32 = u8::BITS;
/// Enough for several entries a token.
const INDEX_BITS: u32 = 28;
const LEAF: usize = (1 << INDEX_BITS) - 1;

impl Entry {
    #[inline]
    pub(crate) fn token(kind: SyntaxKind, start: u32, end: u32) -> Self {
        Self::node(kind, start, end, LEAF..LEAF)
    }

    #[inline]
    pub(crate) fn node(kind: SyntaxKind, start: u32, end: u32, children: Range<usize>) -> Self {
        let children = (children.start as u64) << INDEX_BITS | children.len() as u64;
        Self { start, end, rest: children << KIND_BITS | kind as u64 }
    }

    #[inline]
    fn kind(&self) -> SyntaxKind {
        SyntaxKind::ALL[usize::from(self.rest as u8)]
    }

    #[inline]
    fn range(&self) -> TextRange {
        TextRange::new(self.start.into(), self.end.into())
    }

    #[inline]
    fn children(&self) -> Range<usize> {
        let first = (self.rest >> (KIND_BITS + INDEX_BITS)) as usize;
        first..first + ((self.rest >> KIND_BITS) as usize & LEAF)
    }
}

impl SyntaxTree {
    /// The last of `entries` is the root.
    pub(crate) fn new(text: &str, entries: Vec<Entry>, diagnostics: Diagnostics, struct_offsets: Vec<u32>) -> Self {
        let contents = Arc::new(Contents { text: text.into(), entries, green: OnceLock::new() });
        Self { contents, diagnostics, struct_offsets }
    }

    /// The file's statements.
    pub fn root(&self) -> ast::Block<'_> {
        let tree = &*self.contents;
        ast::Block(Node { tree, entry: &tree.entries[tree.entries.len() - 1] })
    }

    /// The root as a rowan cursor, which knows parents and siblings, and allocates as it moves. The first call builds
    /// rowan's tree, which takes longer than parsing.
    pub fn syntax(&self) -> rowan::SyntaxNode<Simple> {
        let green = self.contents.green.get_or_init(|| green::of(self.root().0, &self.contents.text));
        rowan::SyntaxNode::new_root(green.clone())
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
    tree: &'a Contents,
    entry: &'a Entry,
}

impl<'a> Node<'a> {
    /// What the node is.
    #[inline]
    pub fn kind(self) -> SyntaxKind {
        self.entry.kind()
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        self.entry.range()
    }

    /// Its children, without white space and comments.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Element<'a>> + Clone {
        let tree = self.tree;
        tree.entries[self.entry.children()].iter().map(move |entry| match entry.children().start {
            LEAF => Element::Token(Token { tree, entry }),
            _ => Element::Node(Node { tree, entry }),
        })
    }
}

/// A leaf of a tree.
#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    tree: &'a Contents,
    entry: &'a Entry,
}

impl<'a> Token<'a> {
    /// What the token is.
    #[inline]
    pub fn kind(self) -> SyntaxKind {
        self.entry.kind()
    }

    /// The bytes that it covers.
    #[inline]
    pub fn range(self) -> TextRange {
        self.entry.range()
    }

    /// How it is written.
    #[inline]
    pub fn text(self) -> &'a str {
        &self.tree.text[self.entry.start as usize..self.entry.end as usize]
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
