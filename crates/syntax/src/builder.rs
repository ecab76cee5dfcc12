//! Builds the tree from left to right.

use crate::tree::Entry;
use crate::{MAX_DEPTH, SyntaxKind};

/// Where a node will start.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    child: u32,
    offset: u32,
}

pub(crate) struct TreeBuilder {
    /// How much of the text has been taken.
    consumed: u32,
    /// Finished elements that have no parent yet.
    orphans: Vec<Entry>,
    /// The place and height of each node among the orphans.
    heights: Vec<(u32, usize)>,
    entries: Vec<Entry>,
}

impl TreeBuilder {
    pub(crate) fn new(tokens: usize) -> Self {
        // A node has about two and a half tokens of its own.
        let entries = Vec::with_capacity(tokens + tokens / 2);
        Self { consumed: 0, orphans: Vec::new(), heights: Vec::new(), entries }
    }

    /// All elements, the last of which is the file. What is left of its `length` is trivia, unless the parser gave up.
    pub(crate) fn finish(mut self, length: u32, abandoned: bool) -> Vec<Entry> {
        if abandoned && self.consumed < length {
            self.token(SyntaxKind::Unknown, self.consumed, length);
        }
        self.consumed = length;
        let file = self.adopt(Mark { child: 0, offset: 0 }, SyntaxKind::File);
        self.entries.push(file);
        self.entries
    }

    /// Passes over the white space and comments that end at `until`.
    pub(crate) fn skip_to(&mut self, until: u32) {
        self.consumed = self.consumed.max(until);
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { child: self.orphans.len() as u32, offset: self.consumed }
    }

    #[inline]
    pub(crate) fn token(&mut self, kind: SyntaxKind, start: u32, end: u32) {
        self.orphans.push(Entry::token(kind, start, end));
        self.consumed = end;
    }

    /// Wraps all since `mark` in a node. Returns false, having made none, if the tree would be too deep.
    pub(crate) fn node(&mut self, mark: Mark, kind: SyntaxKind) -> bool {
        let mut height = 1;
        while let Some((_, child)) = self.heights.pop_if(|&mut (place, _)| place >= mark.child) {
            height = height.max(child + 1);
        }
        self.heights.push((mark.child, height));
        if height < MAX_DEPTH {
            let node = self.adopt(mark, kind);
            self.orphans.push(node);
        }
        height < MAX_DEPTH
    }

    fn adopt(&mut self, mark: Mark, kind: SyntaxKind) -> Entry {
        let first = self.entries.len();
        self.entries.extend_from_slice(&self.orphans[mark.child as usize..]);
        self.orphans.truncate(mark.child as usize);
        Entry::node(kind, mark.offset, self.consumed, first..self.entries.len())
    }
}
