//! The grammar of files, nodes, types and variables.

use shoal_source::{Diagnostics, FileId};

use super::cursor::Parser;
use super::lexer::{Kind, Token};
use super::{Block, ClockExpr, Contract, Declaration, File, Name, Node, Path, Step, TypeExpr, Variables};
use crate::error::{Result, SYNTAX, refuse};

/// Parses a file. After an error it goes on at the next declaration.
pub(crate) fn parse<'a>(
    file: FileId,
    text: &'a str,
    tokens: Vec<Token>,
    is_interface: bool,
    errors: &mut Diagnostics,
) -> File<'a> {
    let mut parser = Parser::new(file, text, tokens);
    let (mut opens, mut declarations) = (Vec::new(), Vec::new());
    while parser.kind(0) != Kind::End && !errors.is_full() {
        let start = parser.span();
        let parsed = if declarations.is_empty() && parser.eat("open") {
            parser.constructor("the name of a module").map(|module| opens.push(module))
        } else {
            parser.declaration(is_interface).map(|declaration| declarations.push(declaration))
        };
        if let Err(error) = parsed {
            errors.push(*error);
            while parser.kind(0) != Kind::End && (parser.span() == start || !parser.at_declaration()) {
                parser.take();
            }
        }
    }
    File { opens, declarations, expressions: parser.expressions, states: parser.states }
}

impl<'a> Parser<'a> {
    /// Whether a declaration starts here, and not just a variable that is wrongly called `type`.
    fn at_declaration(&self) -> bool {
        matches!(self.peek(0), "const" | "type" | "node" | "fun") && self.kind(1) == Kind::Identifier
    }

    fn declaration(&mut self, is_interface: bool) -> Result<Declaration<'a>> {
        match self.peek(0) {
            "const" => self.constant(),
            "type" => self.type_declaration(),
            "external" | "val" if !is_interface => {
                refuse(SYNTAX, self.span(), "a node that is written in C is declared in an interface, a `.epi` file")
            }
            "external" | "val" | "unsafe" | "node" | "fun" => Ok(Declaration::Node(self.node(is_interface)?.into())),
            "open" => refuse(SYNTAX, self.span(), "`open` must come before all declarations"),
            _ => self.expected("`node`, `fun`, `type` or `const`"),
        }
    }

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
        let name = self.identifier("the name of a type")?;
        if !self.eat("=") {
            return Ok(Declaration::Abstract { name });
        }
        if self.kind(0) == Kind::Constructor && self.qualifier(0) == 0 {
            let constructors = self.separated("|", |parser| parser.constructor("a constructor"))?;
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
        let base = self.path(|parser| parser.identifier("a type"))?;
        let mut sizes = Vec::new();
        while self.eat("^") {
            sizes.push(self.term(Self::simple)?);
        }
        Ok(TypeExpr { base, sizes })
    }

    fn node(&mut self, is_interface: bool) -> Result<Node<'a>> {
        self.eat("external");
        let is_unsafe = self.eat("unsafe");
        if is_interface {
            self.eat("val");
        }
        let is_fun = self.eat("fun");
        if !is_fun && !self.eat("node") {
            return self.expected("`node` or `fun`");
        }
        let name = self.node_name()?;
        let (mut parameters, mut constraints) = (Vec::new(), Vec::new());
        if is_interface && self.at("<<") {
            return self.unsupported("static parameters in an interface");
        }
        if self.eat("<<") {
            parameters = self.groups(&["|", ">>"], Self::plain_variables)?;
            if self.eat("|") {
                constraints = self.separated(";", |parser| parser.term(Self::expression))?;
            }
            self.expect(">>")?;
        }
        let inputs = self.parenthesized_groups(if is_interface { Self::argument } else { Self::plain_variables })?;
        if !self.eat("=") {
            self.expect("returns")?;
        }
        let outputs = self.parenthesized_groups(if is_interface { Self::argument } else { Self::variables })?;
        self.eat(";");
        let (mut contract, mut body) = (None, None);
        if !is_interface {
            contract = self.at("contract").then(|| self.contract()).transpose()?;
            body = Some(self.let_block()?);
        }
        Ok(Node { name, is_unsafe, is_fun, parameters, constraints, inputs, outputs, contract, body })
    }

    /// A name, or an operator in parentheses.
    pub(super) fn node_name(&mut self) -> Result<Name<'a>> {
        if !self.is_operator_name(0) {
            return self.identifier("the name of a node");
        }
        self.take();
        let operator = self.take();
        self.take();
        Ok(if operator.text == "and" { Name { text: "&", ..operator } } else { operator })
    }

    /// `var ... let ... tel`.
    fn let_block(&mut self) -> Result<Block<'a>> {
        let span = self.span();
        let locals = self.locals("let")?;
        self.expect("let")?;
        let equations = self.equations(&["tel"])?;
        self.take();
        self.eat(";");
        Ok(Block { locals, equations, span })
    }

    fn contract(&mut self) -> Result<Contract<'a>> {
        let span = self.take().span;
        let has_body = matches!(self.peek(0), "var" | "let");
        let body = if has_body { self.let_block()? } else { Block { locals: Vec::new(), equations: Vec::new(), span } };
        let mut conditions = Vec::new();
        if self.eat("assume") {
            conditions.push(self.term(Self::expression)?);
        }
        let assumptions = conditions.len();
        while self.eat("enforce") || self.eat("reachable") || self.eat("attractive") {
            conditions.push(self.term(Self::expression)?);
        }
        if conditions.len() == assumptions {
            return self.expected("`enforce`, `reachable` or `attractive`");
        }
        if self.eat("with") {
            self.expect("(")?;
            if !self.eat(")") {
                return self.unsupported("a contract's `with` variables need controller synthesis, and");
            }
        }
        Ok(Contract { body, conditions })
    }

    /// `var ...;` up to the word `end`, or nothing.
    pub(super) fn locals(&mut self, end: &str) -> Result<Vec<Variables<'a>>> {
        let mut locals = Vec::new();
        if self.eat("var") {
            while locals.is_empty() || !self.at(end) {
                locals.push(self.variables()?);
                self.expect(";")?;
            }
        }
        Ok(locals)
    }

    fn parenthesized_groups(&mut self, group: fn(&mut Self) -> Result<Variables<'a>>) -> Result<Vec<Variables<'a>>> {
        self.expect("(")?;
        let groups = self.groups(&[")"], group)?;
        self.take();
        Ok(groups)
    }

    /// Declarations apart by `;`, up to one of `ends`.
    fn groups(&mut self, ends: &[&str], group: fn(&mut Self) -> Result<Variables<'a>>) -> Result<Vec<Variables<'a>>> {
        let mut groups = Vec::new();
        while !ends.contains(&self.peek(0)) {
            groups.push(group(self)?);
            if !ends.contains(&self.peek(0)) && !self.eat(";") {
                return self.expected(&format!("`;` or `{}`", ends[ends.len() - 1]));
            }
        }
        Ok(groups)
    }

    /// An input or output in an interface, where the name may be left out.
    fn argument(&mut self) -> Result<Variables<'a>> {
        if self.at("...") {
            return self.unsupported("functions with any number of arguments");
        }
        if matches!(self.peek(1), ":" | ",") {
            return self.plain_variables();
        }
        self.typed(vec![Name { text: "", span: self.span() }])
    }

    fn variables(&mut self) -> Result<Variables<'a>> {
        if !self.eat("last") {
            return self.plain_variables();
        }
        let name = self.variable()?;
        self.expect(":")?;
        let declared = self.typed(vec![name])?;
        let initial = self.eat("=").then(|| self.term(Self::expression)).transpose()?;
        Ok(Variables { is_last: true, initial, ..declared })
    }

    fn plain_variables(&mut self) -> Result<Variables<'a>> {
        if self.at("last") {
            return refuse(SYNTAX, self.span(), "only outputs and locals can be declared `last`");
        }
        let names = self.separated(",", Self::variable)?;
        self.expect(":")?;
        self.typed(names)
    }

    /// The type and annotations of `names`.
    fn typed(&mut self, names: Vec<Name<'a>>) -> Result<Variables<'a>> {
        let ty = self.type_expr()?;
        if self.eat("at") {
            self.identifier("the name of a location")?;
        }
        let start = self.span();
        let clock = if self.eat("when") {
            let step = if self.eat("not") { self.boolean_step("false")? } else { self.step()? };
            Some(ClockExpr { steps: vec![step], starts_at_base: false, span: self.since(start) })
        } else {
            self.clock_annotation()?
        };
        Ok(Variables { names, ty, clock, is_last: false, initial: None })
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
                return Ok(Some(ClockExpr { steps, starts_at_base: true, span: self.since(start) }));
            }
        }
    }

    pub(super) fn step(&mut self) -> Result<Step<'a>> {
        if !self.is_tag(0) {
            return self.boolean_step("true");
        }
        let tag = self.tag()?;
        self.expect("(")?;
        let sampler = self.sampler()?;
        self.expect(")")?;
        Ok(Step { tag, sampler })
    }

    pub(super) fn boolean_step(&mut self, tag: &'static str) -> Result<Step<'a>> {
        let sampler = self.sampler()?;
        Ok(Step { tag: Path { module: None, text: tag, span: sampler.span }, sampler })
    }

    pub(super) fn sampler(&mut self) -> Result<Name<'a>> {
        self.identifier("a variable to sample by")
    }
}
