//! The grammar of files, nodes, types and equations.

use shoal_source::FileId;

use super::cursor::Parser;
use super::lexer::Kind;
use super::{Body, ClockExpr, Declaration, Equation, File, Name, Node, Reset, Step, Term, TypeExpr, Variables};
use crate::error::Result;

/// Parses a file, stopping at its first error.
pub(crate) fn parse(file: FileId, text: &str) -> Result<File<'_>> {
    let mut parser = Parser::new(file, text)?;
    let mut opens_iostream = false;
    while parser.eat("open") {
        if !parser.eat("Iostream") {
            return parser.unsupported("modules other than `Iostream`");
        }
        opens_iostream = true;
    }
    let mut declarations = Vec::new();
    while parser.kind(0) != Kind::End {
        declarations.push(match parser.peek(0) {
            "const" => parser.constant()?,
            "type" => parser.type_declaration()?,
            "unsafe" | "node" | "fun" => Declaration::Node(parser.node()?),
            _ => return parser.expected("`node`, `fun`, `type` or `const`"),
        });
    }
    Ok(File { opens_iostream, declarations, expressions: parser.expressions })
}

impl<'a> Parser<'a> {
    fn constant(&mut self) -> Result<Declaration<'a>> {
        self.take();
        let name = self.identifier("the name of a constant")?;
        self.expect(":")?;
        let ty = self.type_expr()?;
        self.expect("=")?;
        Ok(Declaration::Constant { name, ty, value: self.term(Self::expression)? })
    }

    fn type_declaration(&mut self) -> Result<Declaration<'a>> {
        self.take();
        if self.kind(0) == Kind::Identifier && matches!(self.peek(1), "" | "const" | "type" | "unsafe" | "node" | "fun")
        {
            return self.unsupported("abstract types");
        }
        let name = self.identifier("the name of a type")?;
        self.expect("=")?;
        if self.kind(0) == Kind::Constructor && self.peek(1) != "." {
            let constructors = self.separated("|", |parser| match parser.kind(0) {
                Kind::Constructor => Ok(parser.take()),
                _ => parser.expected("a constructor, which starts with a capital"),
            })?;
            return Ok(Declaration::Enum { name, constructors });
        }
        if !self.eat("{") {
            return Ok(Declaration::Alias { name, ty: self.type_expr()? });
        }
        let fields = self.separated(";", |parser| {
            let field = parser.identifier("the name of a field")?;
            parser.expect(":")?;
            Ok((field, parser.type_expr()?))
        })?;
        self.expect("}")?;
        Ok(Declaration::Record { name, fields })
    }

    fn type_expr(&mut self) -> Result<TypeExpr<'a>> {
        let base = self.identifier("a type")?;
        let mut sizes = Vec::new();
        while self.eat("^") {
            sizes.push(self.term(Self::simple)?);
        }
        Ok(TypeExpr { base, sizes })
    }

    fn node(&mut self) -> Result<Node<'a>> {
        let is_unsafe = self.eat("unsafe");
        let is_fun = self.eat("fun");
        if !is_fun && !self.eat("node") {
            return self.expected("`node` or `fun`");
        }
        let name = self.identifier("the name of a node")?;
        if self.at("<<") {
            return self.unsupported("static parameters");
        }
        let inputs = self.parameters()?;
        if !self.eat("=") {
            self.expect("returns")?;
        }
        let outputs = self.parameters()?;
        self.eat(";");
        let mut locals = Vec::new();
        if self.eat("var") {
            while locals.is_empty() || !self.at("let") {
                locals.push(self.variables()?);
                self.expect(";")?;
            }
        }
        self.expect("let")?;
        let mut body = Body::default();
        body.expressions.start = self.expressions.len();
        self.equations(&mut body, None, "tel")?;
        body.expressions.end = self.expressions.len();
        self.eat(";");
        Ok(Node { name, is_unsafe, is_fun, inputs, outputs, locals, body })
    }

    fn parameters(&mut self) -> Result<Vec<Variables<'a>>> {
        self.expect("(")?;
        let mut groups = Vec::new();
        while !self.eat(")") {
            groups.push(self.variables()?);
            if !self.at(")") && !self.eat(";") {
                return self.expected("`;` or `)`");
            }
        }
        Ok(groups)
    }

    fn variables(&mut self) -> Result<Variables<'a>> {
        let names = self.separated(",", Self::variable)?;
        self.expect(":")?;
        Ok(Variables { names, ty: self.type_expr()?, clock: self.clock_annotation()? })
    }

    pub(super) fn variable(&mut self) -> Result<Name<'a>> {
        self.identifier("the name of a variable")
    }

    pub(super) fn clock_annotation(&mut self) -> Result<Option<ClockExpr<'a>>> {
        let start = self.span();
        let mut steps = Vec::new();
        if self.eat("::") {
            if !self.eat(".") {
                steps.push(self.step()?);
            }
        } else if !self.at("on") {
            return Ok(None);
        }
        loop {
            if self.eat("on") {
                steps.push(self.step()?);
            } else if self.eat("onot") {
                steps.push(self.boolean_step("false")?);
            } else {
                return Ok(Some(ClockExpr { steps, span: self.since(start) }));
            }
        }
    }

    pub(super) fn step(&mut self) -> Result<Step<'a>> {
        if !self.is_tag(0) {
            return self.boolean_step("true");
        }
        let tag = self.take();
        self.expect("(")?;
        let sampler = self.sampler()?;
        self.expect(")")?;
        Ok(Step { tag, sampler })
    }

    pub(super) fn boolean_step(&mut self, tag: &'static str) -> Result<Step<'a>> {
        let sampler = self.sampler()?;
        Ok(Step { tag: Name { text: tag, span: sampler.span }, sampler })
    }

    pub(super) fn sampler(&mut self) -> Result<Name<'a>> {
        self.identifier("a variable to sample by")
    }

    /// Equations, up to and including the word `end`.
    fn equations(&mut self, body: &mut Body<'a>, reset: Option<usize>, end: &str) -> Result<()> {
        while !self.eat(end) {
            match self.peek(0) {
                "reset" => self.nested(|parser| parser.reset(body, reset))?,
                "if" => return self.unsupported("`if ... end` blocks"),
                "var" if reset.is_some() => return self.unsupported("variables local to a `reset`"),
                _ => {
                    let pattern = self.pattern(end)?;
                    self.expect("=")?;
                    body.equations.push(Equation { pattern, value: self.term(Self::expression)?, reset });
                }
            }
            if !self.at(end) && !self.eat(";") {
                return self.expected(&format!("`;` or `{end}`"));
            }
        }
        Ok(())
    }

    fn reset(&mut self, body: &mut Body<'a>, enclosing: Option<usize>) -> Result<()> {
        self.take();
        let this = body.resets.len();
        body.resets.push(Reset { condition: Term::default(), enclosing });
        self.equations(body, Some(this), "every")?;
        body.resets[this].condition = self.term(Self::expression)?;
        Ok(())
    }

    fn pattern(&mut self, end: &str) -> Result<Vec<Name<'a>>> {
        if self.kind(0) == Kind::Identifier {
            return Ok(vec![self.take()]);
        }
        if !self.eat("(") {
            return self.expected(&format!("an equation or `{end}`"));
        }
        let mut names = Vec::new();
        if !self.at(")") {
            names.push(self.variable()?);
            self.expect(",")?;
            names.extend(self.separated(",", Self::variable)?);
        }
        self.expect(")")?;
        Ok(names)
    }
}
