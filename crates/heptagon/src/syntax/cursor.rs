//! The parser's place in the tokens.

use shoal_source::{Diagnostic, FileId, Span};

use super::lexer::{Kind, Token, outside_kernel, tokenize};
use super::{Expr, Name};
use crate::error::{LIMIT, Result, SYNTAX, refuse};
use crate::limits::MAX_NESTING;

pub(super) struct Parser<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    pub(super) expressions: Vec<Expr<'a>>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(file: FileId, text: &'a str) -> Result<Self> {
        Ok(Self { file, text, tokens: tokenize(file, text)?, next: 0, depth: 0, expressions: Vec::new() })
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn kind(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    pub(super) fn peek(&self, ahead: usize) -> &'a str {
        let token = self.token(ahead);
        &self.text[token.start as usize..token.end as usize]
    }

    pub(super) fn at(&self, text: &str) -> bool {
        self.peek(0) == text
    }

    pub(super) fn is_tag(&self, ahead: usize) -> bool {
        self.kind(ahead) == Kind::Constructor || matches!(self.peek(ahead), "true" | "false")
    }

    /// The place of the next token.
    pub(super) fn span(&self) -> Span {
        Span::new(self.file, self.token(0).start, self.token(0).end)
    }

    /// From `start` to the last token taken.
    pub(super) fn since(&self, start: Span) -> Span {
        Span::new(self.file, start.start(), self.tokens[self.next - 1].end)
    }

    pub(super) fn take(&mut self) -> Name<'a> {
        let taken = Name { text: self.peek(0), span: self.span() };
        self.next += 1;
        taken
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.next += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub(super) fn identifier(&mut self, what: &str) -> Result<Name<'a>> {
        if self.kind(0) == Kind::Identifier { Ok(self.take()) } else { self.expected(what) }
    }

    /// One or more of `item`, with `separator` between them.
    pub(super) fn separated<T>(
        &mut self,
        separator: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Parses one level deeper. Every recursion of the parser passes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_NESTING {
            return self.too_deep();
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn too_deep<T>(&self) -> Result<T> {
        refuse(LIMIT, self.span(), format!("this nests deeper than the limit of {MAX_NESTING} levels"))
    }

    /// Refuses the next token.
    pub(super) fn expected<T>(&self, what: &str) -> Result<T> {
        let found = self.peek(0);
        if let Some(construct) = outside_kernel(found) {
            let error = self.outside(construct).with_label(self.span(), format!("`{found}` is reserved for them"));
            return Err(error.into());
        }
        if self.kind(0) == Kind::Constructor && self.peek(1) == "." {
            return self.unsupported("modules other than `Iostream`");
        }
        let shown = if self.kind(0) == Kind::End { "the end of the file".to_owned() } else { format!("`{found}`") };
        let error = Diagnostic::error(SYNTAX, self.span(), format!("expected {what}, found {shown}"));
        let help = match found {
            "fby" | "->" => format!("the left side of `{found}` is a name, a literal, or an expression in parentheses"),
            "<(" | ")>" | "<]" | "[>" => format!("`{found}` is one token; to compare, put a space in it"),
            "mod" => "the remainder is `%`".to_owned(),
            _ => return Err(error.into()),
        };
        Err(error.with_help(help).into())
    }

    /// Refuses a part of Heptagon that starts at the next token.
    pub(super) fn unsupported<T>(&self, constructs: &str) -> Result<T> {
        Err(self.outside(constructs).into())
    }

    fn outside(&self, constructs: &str) -> Diagnostic {
        Diagnostic::error(SYNTAX, self.span(), format!("{constructs} are outside the dataflow kernel"))
    }
}
