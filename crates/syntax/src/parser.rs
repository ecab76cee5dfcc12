//! A cursor over tokens that builds the tree as it moves. The grammar drives it.

use shoal_source::{Diagnostic, Diagnostics, FileId, SourceFile, Span};

use crate::SyntaxKind::{self, *};
use crate::builder::{Mark, TreeBuilder};
use crate::lexer::{self, Lexeme};
use crate::{MAX_DEPTH, SyntaxTree};

pub(crate) struct Parser<'a> {
    text: &'a str,
    file: FileId,
    lexemes: Vec<Lexeme>,
    next: usize,
    tree: TreeBuilder,
    depth: usize,
    /// Set by an error and cleared at the end of a statement, so that one mistake gives one message.
    recovering: bool,
    /// Set once the text proves too deep or too wrong. From then on the grammar sees only `End`.
    abandoned: bool,
    diagnostics: Diagnostics,
    struct_offsets: Vec<u32>,
}

impl<'a> Parser<'a> {
    pub(crate) fn new(source: &'a SourceFile, file: FileId) -> Self {
        let mut diagnostics = Diagnostics::new();
        let lexemes = lexer::lex(source, file, &mut diagnostics);
        Self {
            text: source.text(),
            file,
            abandoned: lexemes.is_none(),
            tree: TreeBuilder::new(lexemes.as_ref().map_or(0, Vec::len)),
            lexemes: lexemes.unwrap_or_else(|| vec![Lexeme::new(End, 0..0)]),
            next: 0,
            depth: 0,
            recovering: false,
            diagnostics,
            struct_offsets: Vec::new(),
        }
    }

    pub(crate) fn finish(mut self) -> SyntaxTree {
        self.diagnostics.sort();
        let entries = self.tree.finish(self.text.len() as u32, self.abandoned);
        SyntaxTree::new(self.text, entries, self.diagnostics, self.struct_offsets)
    }

    pub(crate) fn position(&self) -> usize {
        self.next
    }

    fn lexeme(&self, position: usize) -> Lexeme {
        self.lexemes[position.min(self.lexemes.len() - 1)]
    }

    pub(crate) fn kind_at(&self, position: usize) -> SyntaxKind {
        self.lexemes.get(position).map_or(End, |lexeme| lexeme.kind)
    }

    /// Where look-ahead notes its failure at a `{`, so that a run of them is not read again from each.
    pub(crate) fn starts_no_type(&mut self, position: usize) -> &mut bool {
        &mut self.lexemes[position].starts_no_type
    }

    pub(crate) fn peek(&self) -> SyntaxKind {
        self.kind_at(self.next)
    }

    pub(crate) fn nth(&self, ahead: usize) -> SyntaxKind {
        self.kind_at(self.next + ahead)
    }

    pub(crate) fn at(&self, kind: SyntaxKind) -> bool {
        self.peek() == kind
    }

    pub(crate) fn at_word(&self, word: &str) -> bool {
        self.at(Name) && self.text_of(self.next, self.next) == word
    }

    /// Whether the next two tokens are both `sign`, with nothing between them.
    pub(crate) fn at_doubled(&self, sign: SyntaxKind) -> bool {
        self.at(sign) && self.nth(1) == sign && self.lexeme(self.next).end == self.lexeme(self.next + 1).start
    }

    /// Whether a letter, digit or `_` touches the end of the token at `position`.
    pub(crate) fn word_touches(&self, position: usize) -> bool {
        self.text.as_bytes().get(self.lexeme(position).end as usize).is_some_and(|&byte| lexer::is_word_byte(byte))
    }

    /// Whether a line ends between the last token and the next.
    pub(crate) fn at_line_start(&self) -> bool {
        self.next > 0
            && self.text[self.span(self.next - 1).range().end..self.span(self.next).range().start].contains('\n')
    }

    pub(crate) fn span(&self, position: usize) -> Span {
        let lexeme = self.lexeme(position);
        Span::new(self.file, lexeme.start, lexeme.end)
    }

    /// The text from the token at `first` to that at `last`, both included.
    pub(crate) fn text_of(&self, first: usize, last: usize) -> &'a str {
        &self.text[self.span(first).to(self.span(last)).range()]
    }

    pub(crate) fn bump(&mut self) {
        self.bump_as(self.peek(), 1);
    }

    /// Takes the next `count` tokens as one token of `kind`.
    pub(crate) fn bump_as(&mut self, kind: SyntaxKind, count: usize) {
        if self.at(End) {
            return;
        }
        let start = self.lexemes[self.next].start;
        if kind == Struct {
            self.struct_offsets.push(start);
        }
        self.next += count;
        self.tree.token(kind, start, self.lexemes[self.next - 1].end);
    }

    pub(crate) fn eat(&mut self, kind: SyntaxKind) -> bool {
        let found = self.at(kind);
        if found {
            self.bump();
        }
        found
    }

    /// Takes a token of `kind`, or reports it missing.
    pub(crate) fn expect(&mut self, kind: SyntaxKind) -> bool {
        let found = self.eat(kind);
        if !found && !self.recovering {
            self.expected(&kind.text().map_or("a name".to_owned(), |text| format!("`{text}`")));
        }
        found
    }

    /// Reports that the next token is not `what`.
    pub(crate) fn expected(&mut self, what: &str) {
        let found = match self.peek() {
            // The lexer has already named it.
            Unknown => return self.recovering = true,
            End => "the end of the file".to_owned(),
            Text => "a string".to_owned(),
            kind if kind.is_reserved_word() => format!("the reserved word `{}`", self.text_of(self.next, self.next)),
            _ => format!("`{}`", self.text_of(self.next, self.next)),
        };
        // What is missing at the end of a line is shown there, not on the next line.
        let span = match self.next > 0 && (self.at(End) || self.at_line_start()) && what.starts_with('`') {
            true => Span::new(self.file, self.span(self.next - 1).end(), self.span(self.next - 1).end()),
            false => self.span(self.next),
        };
        self.error(Diagnostic::error("syntax", span, format!("expected {what}, found {found}")));
    }

    pub(crate) fn error(&mut self, error: Diagnostic) {
        if !std::mem::replace(&mut self.recovering, true) {
            self.report(error);
        }
    }

    /// Reports something that leaves the parser on track.
    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        if !self.abandoned {
            self.diagnostics.push(diagnostic);
        }
        if self.diagnostics.is_full() {
            self.abandon();
        }
    }

    pub(crate) fn is_recovering(&self) -> bool {
        self.recovering
    }

    pub(crate) fn recovered(&mut self) {
        self.recovering = false;
    }

    fn abandon(&mut self) {
        self.abandoned = true;
        self.next = self.lexemes.len() - 1;
    }

    fn too_deep(&mut self) {
        let message = format!("the program nests too deeply here: the limit is {MAX_DEPTH} levels");
        self.report(Diagnostic::error("limit", self.span(self.next), message));
        self.abandon();
    }

    /// Runs a rule that may lead back to itself, unless that would recurse too far.
    pub(crate) fn nested(&mut self, rule: impl FnOnce(&mut Self)) {
        if self.depth > MAX_DEPTH {
            return self.too_deep();
        }
        self.depth += 1;
        rule(self);
        self.depth -= 1;
    }

    /// Marks the start of a node at the next token.
    pub(crate) fn mark(&mut self) -> Mark {
        if !self.abandoned {
            self.tree.skip_to(self.lexemes[self.next].start);
        }
        self.tree.mark()
    }

    /// Wraps all that was taken since `mark` in a node. The mark stays good for wrapping that node in turn.
    pub(crate) fn close(&mut self, mark: Mark, kind: SyntaxKind) -> SyntaxKind {
        if self.tree.node(mark, kind) {
            return kind;
        }
        self.too_deep();
        Error
    }
}
