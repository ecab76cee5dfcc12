//! The grammar of equations and control structures.

use shoal_source::Span;

use super::cursor::Parser;
use super::lexer::Kind;
use super::{Block, Equation, Exit, Name, State};
use crate::error::Result;

impl<'a> Parser<'a> {
    /// Equations, up to one of the words `ends`. Messages name the first of those.
    pub(super) fn equations(&mut self, ends: &[&str]) -> Result<Vec<Equation<'a>>> {
        let mut equations = Vec::new();
        while !ends.contains(&self.peek(0)) {
            let equation = match self.peek(0) {
                "reset" => self.nested(Self::reset),
                "do" => self.nested(Self::do_block),
                "if" => self.nested(Self::if_block),
                "switch" => self.nested(Self::switch),
                "present" => self.nested(Self::present),
                "automaton" => self.nested(Self::automaton),
                "(" | "init" => self.definition(),
                _ if self.kind(0) == Kind::Identifier => self.definition(),
                _ => self.expected(&format!("an equation or `{}`", ends[0])),
            };
            equations.push(equation?);
            if !ends.contains(&self.peek(0)) && !self.eat(";") {
                return self.expected(&format!("`;` or `{}`", ends[0]));
            }
        }
        Ok(equations)
    }

    fn definition(&mut self) -> Result<Equation<'a>> {
        let mut pattern = Vec::new();
        if !self.eat("(") {
            pattern.push(self.defined_name()?);
        } else if !self.eat(")") {
            pattern.push(self.defined_name()?);
            self.expect(",")?;
            pattern.extend(self.separated(",", Self::defined_name)?);
            self.expect(")")?;
        }
        self.expect("=")?;
        Ok(Equation::Define { pattern, value: self.term(Self::expression)? })
    }

    fn defined_name(&mut self) -> Result<Name<'a>> {
        if self.eat("init") {
            self.expect("<<")?;
            self.identifier("the name of a location")?;
            self.expect(">>")?;
        }
        self.variable()
    }

    /// `var ... in EQUATIONS`, and the word `end`.
    fn block(&mut self, span: Span, end: &str) -> Result<Box<Block<'a>>> {
        let locals = self.locals("in")?;
        if !locals.is_empty() {
            self.take();
        }
        let equations = self.equations(&[end])?;
        self.take();
        Ok(Box::new(Block { locals, equations, span }))
    }

    /// `var ... do EQUATIONS`, up to one of `ends`.
    fn branch(&mut self, span: Span, ends: &[&str]) -> Result<Block<'a>> {
        let locals = self.locals("do")?;
        self.expect("do")?;
        Ok(Block { locals, equations: self.equations(ends)?, span })
    }

    fn reset(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        Ok(Equation::Reset { body: self.block(span, "every")?, condition: self.term(Self::expression)? })
    }

    fn do_block(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        self.block(span, "done").map(Equation::Block)
    }

    fn if_block(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        let (condition, then) = (self.term(Self::expression)?, self.span());
        self.expect("then")?;
        let if_true = self.block(then, "else")?;
        let if_false = self.block(self.previous_span(), "end")?;
        Ok(Equation::If { condition, branches: Box::new([*if_true, *if_false]), span })
    }

    fn switch(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        let selector = self.term(Self::expression)?;
        self.eat("|");
        let arms = self.separated("|", |parser| {
            let tag = parser.tag()?;
            Ok((tag, parser.branch(tag.span, &["end", "|"])?))
        })?;
        self.take();
        Ok(Equation::Switch { selector, arms, span })
    }

    fn present(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        self.eat("|");
        let arms = self.separated("|", |parser| {
            let condition = parser.term(Self::expression)?;
            Ok((condition, parser.branch(parser.expressions[condition.root].span, &["end", "|", "default"])?))
        })?;
        let closing = self.take();
        let mut default = None;
        if closing.text == "default" {
            self.expect("do")?;
            default = Some(self.block(closing.span, "end")?);
        }
        Ok(Equation::Present { arms, default, span })
    }

    fn automaton(&mut self) -> Result<Equation<'a>> {
        let span = self.take().span;
        self.expect("state")?;
        let states = self.separated("state", Self::state)?;
        if !self.eat("end") {
            return self.expected("`state` or `end`");
        }
        Ok(Equation::Automaton { states, span })
    }

    fn state(&mut self) -> Result<State<'a>> {
        let name = self.constructor("the name of a state")?;
        let body = self.branch(name.span, &["end", "state", "until", "unless"])?;
        let (until, unless) = (self.exits("until")?, self.exits("unless")?);
        self.states.push(Name { text: name.text, span: self.since(name.span) });
        Ok(State { name, body, until, unless })
    }

    fn exits(&mut self, keyword: &str) -> Result<Vec<Exit<'a>>> {
        if !self.eat(keyword) {
            return Ok(Vec::new());
        }
        self.eat("|");
        self.separated("|", |parser| {
            let condition = parser.term(Self::expression)?;
            let restarts = parser.eat("then");
            if !restarts && !parser.eat("continue") {
                return parser.expected("`then` or `continue`");
            }
            Ok(Exit { condition, restarts, target: parser.constructor("the name of a state")? })
        })
    }
}
