//! The grammar of expressions.
//!
//! Operators wait on an explicit stack. `if c then a else`, `a fby`, `a ->` and `a.[i] default` wait there as prefix
//! operators do, so that only brackets make the parser recurse.

use shoal_source::Span;
use smallvec::{SmallVec, smallvec};

use super::cursor::Parser;
use super::lexer::Kind;
use super::{Callee, Expr, ExprId, ExprKind, Iterate, Iterator, Name, Path, Term};
use crate::error::{LIMIT, Result, SYNTAX, refuse};
use crate::limits::MAX_EXPRESSIONS;

type Operands = SmallVec<[ExprId; 2]>;

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Concat,
    Else,
    Arrow,
    Or,
    And,
    Comparison,
    Append,
    When,
    Sum,
    Product,
    Power,
    Delay,
    Repeat,
    Sign,
}

impl Precedence {
    /// How an operator starts says how tightly it binds between two operands. `None` if it cannot stand there.
    fn of_infix(operator: &str) -> Option<Self> {
        Some(match operator {
            "not" | "==" | "&&" | "||" => return None,
            "or" => Self::Or,
            "and" | "&" => Self::And,
            "xor" | "lor" => Self::Sum,
            "quo" | "mod" | "land" => Self::Product,
            "lsl" | "lsr" | "asr" => Self::Power,
            _ => match operator.as_bytes() {
                [b'*', b'*', ..] => Self::Power,
                [b'*' | b'/' | b'%', ..] => Self::Product,
                [b'+' | b'-', ..] => Self::Sum,
                [b'@' | b'^', ..] => Self::Append,
                [b'=' | b'<' | b'>' | b'&' | b'|' | b'$', ..] => Self::Comparison,
                _ => return None,
            },
        })
    }
}

/// How tightly an operator binds before an operand, and its name there. `None` if it cannot stand there.
fn as_prefix(operator: &str) -> Option<(Precedence, &str)> {
    match operator {
        "not" => Some((Precedence::Delay, operator)),
        "-" => Some((Precedence::Sign, "~-")),
        "-." => Some((Precedence::Sign, "~-.")),
        _ => operator.starts_with(['!', '?', '~']).then_some((Precedence::Sign, operator)),
    }
}

/// The operators that lack only their last operand, innermost last.
type Waiting<'a> = Vec<(Precedence, Expr<'a>)>;

fn wait<'a>(waiting: &mut Waiting<'a>, precedence: Precedence, kind: ExprKind<'a>, operands: &[ExprId], span: Span) {
    waiting.push((precedence, Expr { kind, operands: operands.into(), span }));
}

impl<'a> Parser<'a> {
    pub(super) fn term(&mut self, parse: fn(&mut Self) -> Result<ExprId>) -> Result<Term> {
        Ok(Term { first: self.expressions.len(), root: parse(self)? })
    }

    fn add(&mut self, kind: ExprKind<'a>, operands: Operands, start: Span) -> Result<ExprId> {
        if self.expressions.len() == MAX_EXPRESSIONS {
            return refuse(LIMIT, start, format!("the file has more expressions than the limit of {MAX_EXPRESSIONS}"));
        }
        self.expressions.push(Expr { kind, operands, span: self.since(start) });
        Ok(self.expressions.len() - 1)
    }

    pub(super) fn expression(&mut self) -> Result<ExprId> {
        self.nested(|parser| {
            let mut waiting = Waiting::new();
            loop {
                if let Some(operand) = parser.operand_or_prefix(&mut waiting)?
                    && let Some(whole) = parser.after_operand(&mut waiting, operand)?
                {
                    return Ok(whole);
                }
            }
        })
    }

    fn expressions_until(&mut self, close: &str, operands: &mut Operands) -> Result<()> {
        operands.push(self.expression()?);
        while self.eat(",") {
            operands.push(self.expression()?);
        }
        self.expect(close)
    }

    fn expression_until(&mut self, close: &str) -> Result<ExprId> {
        let inner = self.expression()?;
        self.expect(close).map(|()| inner)
    }

    /// Gives `operand` to the waiting operators that bind at least as tightly as `loosest`.
    fn reduce(&mut self, waiting: &mut Waiting<'a>, mut operand: ExprId, loosest: Precedence) -> Result<ExprId> {
        while let Some((_, mut expr)) = waiting.pop_if(|(precedence, _)| *precedence >= loosest) {
            expr.operands.push(operand);
            operand = self.add(expr.kind, expr.operands, expr.span)?;
        }
        Ok(operand)
    }

    /// Takes postfix operators, then either a binary operator, or nothing and returns the finished expression.
    fn after_operand(&mut self, waiting: &mut Waiting<'a>, mut operand: ExprId) -> Result<Option<ExprId>> {
        loop {
            let (precedence, reduces, kind) = match self.peek(0) {
                "when" | "whenot" => {
                    operand = self.reduce(waiting, operand, Precedence::When)?;
                    let negated = self.take().text == "whenot" || self.eat("not");
                    let step = if negated { self.boolean_step("false")? } else { self.step()? };
                    operand =
                        self.add(ExprKind::When(step.into()), smallvec![operand], self.expressions[operand].span)?;
                    continue;
                }
                "^" => {
                    operand = self.reduce(waiting, operand, Precedence::Repeat)?;
                    self.take();
                    let operands = smallvec![operand, self.simple()?];
                    operand = self.add(ExprKind::Repeat, operands, self.expressions[operand].span)?;
                    continue;
                }
                // `@` groups to the right, so it leaves an earlier `@` waiting.
                "@" => (Precedence::Concat, Precedence::Else, ExprKind::Concat),
                text => match (self.kind(0) == Kind::Operator).then(|| Precedence::of_infix(text)).flatten() {
                    Some(precedence) => {
                        let reduces = if precedence == Precedence::Append { Precedence::When } else { precedence };
                        let name = Name { text: if text == "and" { "&" } else { text }, span: self.span() };
                        (precedence, reduces, ExprKind::Operator(name.into()))
                    }
                    None => return self.reduce(waiting, operand, Precedence::Concat).map(Some),
                },
            };
            let left = self.reduce(waiting, operand, reduces)?;
            wait(waiting, precedence, kind, &[left], self.expressions[left].span);
            self.take();
            return Ok(None);
        }
    }

    /// Takes an operand and returns it, or takes a prefix operator and leaves it waiting.
    fn operand_or_prefix(&mut self, waiting: &mut Waiting<'a>) -> Result<Option<ExprId>> {
        let start = self.span();
        if let Some((precedence, text)) = as_prefix(self.peek(0)) {
            self.take();
            wait(waiting, precedence, ExprKind::Operator(Name { text, span: start }.into()), &[], start);
            // The least int has no positive twin, so its digits are a literal only after a minus.
            if text == "~-" && self.eat("2147483648") {
                let least = self.add(ExprKind::Int(i32::MIN), smallvec![], start)?;
                return self.after_simple(waiting, least, start);
            }
        } else if self.eat("pre") {
            wait(waiting, Precedence::Delay, ExprKind::Pre, &[], start);
        } else if self.eat("if") {
            let operands = [self.expression_until("then")?, self.expression_until("else")?];
            wait(waiting, Precedence::Else, ExprKind::If, &operands, start);
        } else if self.at("merge") {
            return self.merge().map(Some);
        } else if matches!(self.peek(0), "last" | "split" | "reinit") {
            return self.keyword_form().map(Some);
        } else if let Some(iterator) = Iterator::ALL.into_iter().find(|iterator| self.at(iterator.text())) {
            return self.iteration(iterator).map(Some);
        } else if self.at_call() {
            return self.call().map(Some);
        } else {
            let simple = self.simple()?;
            return self.after_simple(waiting, simple, start);
        }
        Ok(None)
    }

    /// The forms that only a simple expression can start.
    fn after_simple(&mut self, waiting: &mut Waiting<'a>, simple: ExprId, start: Span) -> Result<Option<ExprId>> {
        if self.eat("fby") {
            wait(waiting, Precedence::Delay, ExprKind::Fby, &[simple], start);
        } else if self.eat("->") {
            wait(waiting, Precedence::Arrow, ExprKind::Arrow, &[simple], start);
        } else if self.eat(".") {
            if !self.eat("[") {
                return self.expected("the name of a field, or `[`");
            }
            let index = self.expression_until("]")?;
            self.expect("default")?;
            wait(waiting, Precedence::Else, ExprKind::IndexOr, &[simple, index], start);
        } else {
            return self.indices(simple, start).map(Some);
        }
        Ok(None)
    }

    fn indices(&mut self, simple: ExprId, start: Span) -> Result<ExprId> {
        let mut array = simple;
        let clamped = self.at("[>");
        let (open, close) = if clamped { ("[>", "<]") } else { ("[", "]") };
        while self.eat(open) {
            let index = self.expression()?;
            if !clamped && array == simple && self.eat("..") {
                let last = self.expression_until("]")?;
                return self.add(ExprKind::Slice, smallvec![array, index, last], start);
            }
            self.expect(close)?;
            let kind = if clamped { ExprKind::IndexClamped } else { ExprKind::Index };
            array = self.add(kind, smallvec![array, index], start)?;
        }
        Ok(array)
    }

    fn merge(&mut self) -> Result<ExprId> {
        let start = self.take().span;
        let sampler = self.sampler()?;
        let (mut tags, mut branches) = (Vec::new(), Operands::new());
        while self.at("(") && self.is_tag(1) && self.peek(2 + self.qualifier(1)) == "->" {
            self.take();
            tags.push(self.tag()?);
            self.take();
            branches.push(self.expression_until(")")?);
        }
        if tags.is_empty() {
            for text in ["true", "false"] {
                tags.push(Path { module: None, text, span: sampler.span });
                branches.push(self.simple()?);
            }
        }
        self.add(ExprKind::Merge((sampler, tags).into()), branches, start)
    }

    /// `last x`, `split c (e)` or `reinit(a, b)`.
    fn keyword_form(&mut self) -> Result<ExprId> {
        let keyword = self.take();
        let mut operands = Operands::new();
        let kind = match keyword.text {
            "last" => {
                return self.variable().and_then(|name| self.add(ExprKind::Last(name.into()), operands, keyword.span));
            }
            "split" => ExprKind::Split(self.sampler()?.into()),
            _ => ExprKind::Reinit,
        };
        self.expect("(")?;
        if matches!(kind, ExprKind::Reinit) {
            operands.push(self.expression_until(",")?);
        }
        operands.push(self.expression_until(")")?);
        self.add(kind, operands, keyword.span)
    }

    fn at_call(&self) -> bool {
        let name = self.qualifier(0);
        self.at("inlined")
            || self.is_operator_name(name)
            || (self.kind(name) == Kind::Identifier && matches!(self.peek(name + 1), "(" | "<<"))
    }

    fn call(&mut self) -> Result<ExprId> {
        let start = self.span();
        let is_inlined = self.eat("inlined");
        let mut operands = Operands::new();
        let callee = Callee { is_inlined, ..self.callee(&mut operands)? };
        self.arguments(&mut operands)?;
        self.add(ExprKind::Call(callee.into()), operands, start)
    }

    /// Adds the static arguments to `operands`.
    fn callee(&mut self, operands: &mut Operands) -> Result<Callee<'a>> {
        if self.peek(self.qualifier(0)) == "fprintf" && self.at("Iostream") {
            return self.unsupported("`fprintf` and files");
        }
        let (path, before) = (self.path(Self::node_name)?, operands.len());
        if self.eat("<<") {
            self.expressions_until(">>", operands)?;
        }
        Ok(Callee { path, static_count: operands.len() - before, is_inlined: false })
    }

    fn arguments(&mut self, operands: &mut Operands) -> Result<()> {
        self.expect("(")?;
        while !self.eat(")") {
            operands.push(self.expression()?);
            if !self.eat(",") {
                return self.expect(")");
            }
        }
        Ok(())
    }

    fn iteration(&mut self, iterator: Iterator) -> Result<ExprId> {
        let start = self.take().span;
        self.expect("<<")?;
        let mut operands = Operands::from_vec(self.separated(",", Self::simple)?);
        let size_count = operands.len();
        self.expect(">>")?;
        let is_bracketed = !self.is_operator_name(0) && self.eat("(");
        let callee = self.callee(&mut operands)?;
        if is_bracketed {
            self.expect(")")?;
        }
        if self.eat("<(") {
            self.expressions_until(")>", &mut operands)?;
        }
        let shared_count = operands.len() - size_count - callee.static_count;
        self.arguments(&mut operands)?;
        self.add(ExprKind::Iterate(Iterate { iterator, callee, size_count, shared_count }.into()), operands, start)
    }

    pub(super) fn simple(&mut self) -> Result<ExprId> {
        let start = self.span();
        let mut simple = match self.peek(0) {
            "(" => self.parenthesized()?,
            "[" => self.array()?,
            "{" => self.record()?,
            _ => self.atom()?,
        };
        while self.at(".") && self.kind(1 + self.qualifier(1)) == Kind::Identifier {
            self.take();
            let field = self.field()?;
            simple = self.add(ExprKind::Field(field.into()), smallvec![simple], start)?;
        }
        Ok(simple)
    }

    fn atom(&mut self) -> Result<ExprId> {
        let (text, span) = (self.peek(0), self.span());
        let kind = match self.kind(0) {
            Kind::Identifier => ExprKind::Name(text),
            Kind::Int => ExprKind::Int(int_literal(text, span)?),
            Kind::Float => match text.parse::<f32>() {
                Ok(number) if number.is_finite() => ExprKind::Float(number),
                _ => return refuse(SYNTAX, span, format!("`{text}` is too large for a float, which has 32 bits")),
            },
            Kind::String => ExprKind::Text(unescape(&text[1..text.len() - 1])),
            _ if self.is_tag(0) => {
                return self.tag().and_then(|tag| self.add(ExprKind::Tag(tag.into()), smallvec![], span));
            }
            Kind::Constructor => {
                let path = self.path(|parser| parser.identifier("the name of a constant"))?;
                return self.add(ExprKind::Qualified(path.into()), smallvec![], span);
            }
            _ => return self.expected("an expression"),
        };
        self.take();
        self.add(kind, smallvec![], span)
    }

    fn parenthesized(&mut self) -> Result<ExprId> {
        let start = self.take().span;
        let first = self.expression()?;
        let mut operands = smallvec![first];
        if self.eat(",") {
            self.expressions_until(")", &mut operands)?;
            return self.add(ExprKind::Tuple, operands, start);
        }
        let clock = self.clock_annotation()?;
        self.expect(")")?;
        if let Some(clock) = clock {
            return self.add(ExprKind::Annotated(clock.into()), operands, start);
        }
        self.expressions[first].span = self.since(start);
        Ok(first)
    }

    fn array(&mut self) -> Result<ExprId> {
        let start = self.take().span;
        let mut operands = smallvec![self.expression()?];
        if self.eat("with") {
            while operands.len() == 1 || self.at("[") {
                self.expect("[")?;
                operands.push(self.expression_until("]")?);
            }
            self.expect("=")?;
            operands.push(self.expression_until("]")?);
            return self.add(ExprKind::Update, operands, start);
        }
        if self.eat(",") { self.expressions_until("]", &mut operands) } else { self.expect("]") }?;
        self.add(ExprKind::Array, operands, start)
    }

    fn record(&mut self) -> Result<ExprId> {
        let start = self.take().span;
        let mut operands = Operands::new();
        let kind = if self.peek(1 + self.qualifier(0)) == "=" {
            ExprKind::Record(self.separated(";", |parser| parser.field_value(&mut operands))?.into())
        } else {
            operands.push(self.nested(Self::simple)?);
            self.expect("with")?;
            self.expect(".")?;
            ExprKind::SetField(self.field_value(&mut operands)?.into())
        };
        self.expect("}")?;
        self.add(kind, operands, start)
    }

    fn field(&mut self) -> Result<Path<'a>> {
        self.path(|parser| parser.identifier("the name of a field"))
    }

    fn field_value(&mut self, operands: &mut Operands) -> Result<Path<'a>> {
        let field = self.field()?;
        self.expect("=")?;
        operands.push(self.expression()?);
        Ok(field)
    }
}

/// A literal in another base may set the sign bit, as in `0xFFFFFFFF`.
fn int_literal(text: &str, span: Span) -> Result<i32> {
    let parsed = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u32::from_str_radix(&text[2..], 16).map(u32::cast_signed),
        [b'0', b'o' | b'O', ..] => u32::from_str_radix(&text[2..], 8).map(u32::cast_signed),
        [b'0', b'b' | b'B', ..] => u32::from_str_radix(&text[2..], 2).map(u32::cast_signed),
        _ => text.parse(),
    };
    parsed.or_else(|error| refuse(SYNTAX, span, format!("`{text}` is not a 32-bit int: {error}")))
}

fn unescape(literal: &str) -> Box<str> {
    let literal = literal.replace("\r\n", "\n").replace('\r', "\n");
    let mut characters = literal.chars();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\u{8}',
            itself => itself,
        }),
        plain => Some(plain),
    })
    .collect()
}
