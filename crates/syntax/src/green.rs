//! Builds rowan's green tree from left to right.
//!
//! rowan's own builder hashes every token and every small node. Here tokens with one spelling come from a table, the
//! rest from a small cache, and nodes are not shared.

use rowan::{GreenNode, GreenToken, NodeOrToken};

use crate::{MAX_DEPTH, SyntaxKind, lexer};

const CACHE_SLOTS: usize = 1024;

/// Where a node will start.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

pub(crate) struct GreenBuilder<'a> {
    text: &'a str,
    /// How much of the text is in `children`.
    consumed: usize,
    /// Finished elements that have no parent yet.
    children: Vec<NodeOrToken<GreenNode, GreenToken>>,
    /// The place and height of each node among `children`.
    heights: Vec<(usize, usize)>,
    space: GreenToken,
    fixed_tokens: Vec<GreenToken>,
    cached_tokens: Vec<Option<GreenToken>>,
}

impl<'a> GreenBuilder<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let fixed = SyntaxKind::ALL.iter().map_while(|kind| Some(GreenToken::new(kind.to_raw(), kind.text()?)));
        Self {
            text,
            consumed: 0,
            children: Vec::new(),
            heights: Vec::new(),
            space: GreenToken::new(SyntaxKind::Whitespace.to_raw(), " "),
            fixed_tokens: fixed.collect(),
            cached_tokens: vec![None; CACHE_SLOTS],
        }
    }

    /// The whole file. What is left of the text is trivia, unless the parser gave up on it.
    pub(crate) fn finish(mut self, abandoned: bool) -> GreenNode {
        if abandoned && self.consumed < self.text.len() {
            self.token(SyntaxKind::Unknown, self.text.len());
        }
        self.trivia(self.text.len());
        GreenNode::new(SyntaxKind::File.to_raw(), self.children)
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark(self.children.len())
    }

    /// Wraps all since `mark` in a node. Returns false, having made none, if the tree would be too deep.
    pub(crate) fn node(&mut self, Mark(start): Mark, kind: SyntaxKind) -> bool {
        let mut height = 1;
        while let Some((_, child)) = self.heights.pop_if(|&mut (place, _)| place >= start) {
            height = height.max(child + 1);
        }
        self.heights.push((start, height));
        if height < MAX_DEPTH {
            let node = GreenNode::new(kind.to_raw(), self.children.drain(start..));
            self.children.push(node.into());
        }
        height < MAX_DEPTH
    }

    /// Adds the white space and comments that end at `until`.
    #[inline]
    pub(crate) fn trivia(&mut self, until: usize) {
        if self.consumed + 1 == until && self.text.as_bytes()[self.consumed] == b' ' {
            self.consumed = until;
            self.children.push(self.space.clone().into());
        } else if self.consumed < until {
            self.longer_trivia(until);
        }
    }

    fn longer_trivia(&mut self, until: usize) {
        while self.consumed < until {
            let (kind, end) = lexer::trivia(self.text, self.consumed).unwrap_or((SyntaxKind::Unknown, until));
            self.token(kind, end);
        }
    }

    /// Adds the token that ends at `end`.
    #[inline]
    pub(crate) fn token(&mut self, kind: SyntaxKind, end: usize) {
        let token = match self.fixed_tokens.get(kind as usize) {
            Some(fixed) => fixed.clone(),
            None => self.cached_token(kind, end),
        };
        self.consumed = end;
        self.children.push(token.into());
    }

    fn cached_token(&mut self, kind: SyntaxKind, end: usize) -> GreenToken {
        let text = &self.text[self.consumed..end];
        let sample = [0, text.len() / 2, text.len() - 1].map(|at| usize::from(text.as_bytes()[at]));
        let hash = sample.into_iter().fold(text.len(), |hash, byte| hash.wrapping_mul(37).wrapping_add(byte));
        match &mut self.cached_tokens[hash % CACHE_SLOTS] {
            Some(cached) if cached.kind() == kind.to_raw() && cached.text() == text => cached.clone(),
            slot => slot.insert(GreenToken::new(kind.to_raw(), text)).clone(),
        }
    }
}
