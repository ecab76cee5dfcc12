//! The parser's place in the tokens.

use shoal_source::{Diagnostic, FileId, Span};

use super::lexer::{Kind, Token, is_reserved, operator_advice};
use super::{Expr, Name, Path};
use crate::error::{LIMIT, Result, SYNTAX, refuse};
use crate::limits::MAX_NESTING;

pub(super) struct Parser<'a> {
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    pub(super) expressions: Vec<Expr<'a>>,
    pub(super) states: Vec<Name<'a>>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(file: FileId, text: &'a str, tokens: Vec<Token>) -> Self {
        Self { file, text, tokens, next: 0, depth: 0, expressions: Vec::new(), states: Vec::new() }
    }

    fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn kind(&self, ahead: usize) -> Kind {
        self.token(ahead).kind
    }

    pub(super) fn peek(&self, ahead: usize) -> &'a str {
        self.token(ahead).text(self.text)
    }

    pub(super) fn at(&self, text: &str) -> bool {
        self.peek(0) == text
    }

    /// How many tokens a `Module.` takes, so far ahead: two or none.
    pub(super) fn qualifier(&self, ahead: usize) -> usize {
        if self.kind(ahead) == Kind::Constructor && self.peek(ahead + 1) == "." { 2 } else { 0 }
    }

    pub(super) fn is_tag(&self, ahead: usize) -> bool {
        self.kind(ahead + self.qualifier(ahead)) == Kind::Constructor || matches!(self.peek(ahead), "true" | "false")
    }

    /// Whether an operator in parentheses stands so far ahead.
    pub(super) fn is_operator_name(&self, ahead: usize) -> bool {
        self.peek(ahead) == "(" && self.kind(ahead + 1) == Kind::Operator && self.peek(ahead + 2) == ")"
    }

    /// The place of the next token.
    pub(super) fn span(&self) -> Span {
        Span::new(self.file, self.token(0).start, self.token(0).end)
    }

    /// The place of the last token taken.
    pub(super) fn previous_span(&self) -> Span {
        Span::new(self.file, self.tokens[self.next - 1].start, self.tokens[self.next - 1].end)
    }

    /// From `start` to the last token taken.
    pub(super) fn since(&self, start: Span) -> Span {
        Span::new(self.file, start.start(), self.previous_span().end())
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

    pub(super) fn constructor(&mut self, what: &str) -> Result<Name<'a>> {
        if self.kind(0) == Kind::Constructor {
            return Ok(self.take());
        }
        self.expected(&format!("{what}, which starts with a capital"))
    }

    /// What `name` takes, perhaps after `Module.`.
    pub(super) fn path(&mut self, name: impl FnOnce(&mut Self) -> Result<Name<'a>>) -> Result<Path<'a>> {
        let (start, qualifier) = (self.span(), self.qualifier(0));
        let module = (qualifier > 0).then(|| self.peek(0));
        self.next += qualifier;
        Ok(Path { module, text: name(self)?.text, span: self.since(start) })
    }

    pub(super) fn tag(&mut self) -> Result<Path<'a>> {
        if !self.is_tag(0) {
            return self.expected("a constructor, `true` or `false`");
        }
        self.path(|parser| Ok(parser.take()))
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
        let shown = if self.kind(0) == Kind::End { "the end of the file".to_owned() } else { format!("`{found}`") };
        let error = Diagnostic::error(SYNTAX, self.span(), format!("expected {what}, found {shown}"));
        let help = match found {
            "fby" | "->" => format!("the left side of `{found}` is a name, a literal, or an expression in parentheses"),
            "<(" | ")>" | "<]" | "[>" => format!("`{found}` is one token; to compare, put a space in it"),
            "until" => "a state has one `until`, then one `unless`; further exits follow a `|`".to_owned(),
            _ if let Some(advice) = operator_advice(found) => advice.to_owned(),
            _ if is_reserved(found) && what.starts_with("the name") => format!("`{found}` is a reserved word"),
            _ => return Err(error.into()),
        };
        Err(error.with_help(help).into())
    }

    /// Refuses a part of Heptagon that starts at the next token.
    pub(super) fn unsupported<T>(&self, constructs: &str) -> Result<T> {
        refuse(SYNTAX, self.span(), format!("{constructs} are not supported"))
    }
}
