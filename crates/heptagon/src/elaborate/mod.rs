//! Resolves names and checks types, and on the way takes each node apart into the normal form.

mod aggregate;
mod call;
mod expression;
mod node;
mod stream;

use std::collections::HashMap;

use shoal_source::{Diagnostic, Diagnostics, Span};

use crate::constant::{Constant, Constants};
use crate::error::{NAME, Result, unknown};
use crate::normal::{Node, Sampling, Var};
use crate::syntax::{self, Declaration, File, Name, TypeExpr};
use crate::types::{Type, Types};

/// A program whose names and types are right. Its clocks are not yet inferred, nor its equations ordered.
pub(crate) struct Elaborated<'t> {
    pub(crate) types: Types,
    pub(crate) constants: Constants,
    pub(crate) nodes: Vec<Node>,
    /// One for each node.
    pub(crate) origins: Vec<Origin<'t>>,
    /// One for each expression of the file.
    pub(crate) facts: Vec<Fact>,
}

/// What the later checks need to know of a node's source.
pub(crate) struct Origin<'t> {
    pub(crate) body: &'t syntax::Body<'t>,
    /// The variables on the left of the equations, all in a row.
    pub(crate) defined: Vec<Var>,
    pub(crate) annotations: Vec<Annotation>,
}

/// A clock that the source states for some variables.
pub(crate) struct Annotation {
    pub(crate) vars: Vec<Var>,
    /// From the base clock on.
    pub(crate) samplings: Vec<Sampling>,
    pub(crate) span: Span,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Fact {
    /// The variable that the expression names, or samples by.
    pub(crate) reads: Option<Var>,
    /// How many values it has.
    pub(crate) arity: u32,
    pub(crate) calls_stateful_node: bool,
}

/// Reports the first error of each node body. An error anywhere else ends the search, since much would follow from it.
pub(crate) fn elaborate<'t>(file: &'t File<'t>, errors: &mut Diagnostics) -> Elaborated<'t> {
    let mut globals = Globals::new(file);
    for declaration in &file.declarations {
        if let Err(error) = globals.declare(declaration, errors) {
            errors.push(*error);
            break;
        }
        if errors.is_full() {
            break;
        }
    }
    globals.program
}

/// One of the five global name spaces, or a node's variables.
struct Namespace<'t, T> {
    what: &'static str,
    /// What is built in has no span.
    entries: HashMap<&'t str, (T, Option<Span>)>,
}

impl<'t, T: Copy> Namespace<'t, T> {
    fn new(what: &'static str, built_in: &[(&'t str, T)]) -> Self {
        Self { what, entries: built_in.iter().map(|&(name, meaning)| (name, (meaning, None))).collect() }
    }

    fn declare(&mut self, name: Name<'t>, meaning: T) -> Result<()> {
        let Some((_, earlier)) = self.entries.insert(name.text, (meaning, Some(name.span))) else { return Ok(()) };
        let error =
            Diagnostic::error(NAME, name.span, format!("there is already a {} named `{}`", self.what, name.text));
        Err(Box::new(match earlier {
            Some(span) => error.with_label(span, "it is declared here"),
            None => error,
        }))
    }

    fn get(&self, name: &str) -> Option<T> {
        self.entries.get(name).map(|entry| entry.0)
    }

    fn names(&self) -> impl Iterator<Item = &'t str> {
        self.entries.keys().copied()
    }

    fn find(&self, name: Name<'_>) -> Result<T> {
        self.get(name.text).map_or_else(|| unknown(self.what, name.text, name.span, self.names()), Ok)
    }
}

/// A constructor or a field: its type, and its rank there.
type Member = (Type, u32);

struct Globals<'t> {
    file: &'t File<'t>,
    program: Elaborated<'t>,
    types: Namespace<'t, Type>,
    constants: Namespace<'t, Constant>,
    nodes: Namespace<'t, usize>,
    constructors: Namespace<'t, Member>,
    fields: Namespace<'t, Member>,
}

impl<'t> Globals<'t> {
    fn new(file: &'t File<'t>) -> Self {
        let program = Elaborated {
            types: Types::new(),
            constants: Constants::default(),
            nodes: Vec::new(),
            origins: Vec::new(),
            facts: vec![Fact::default(); file.expressions.len()],
        };
        let types = [("int", Type::INT), ("float", Type::FLOAT), ("real", Type::FLOAT), ("bool", Type::BOOL)];
        Self {
            file,
            program,
            types: Namespace::new("type", &types),
            constants: Namespace::new("constant", &[]),
            nodes: Namespace::new("node", &[]),
            constructors: Namespace::new("constructor", &[("false", (Type::BOOL, 0)), ("true", (Type::BOOL, 1))]),
            fields: Namespace::new("field", &[]),
        }
    }

    fn declare(&mut self, declaration: &'t Declaration<'t>, errors: &mut Diagnostics) -> Result<()> {
        match declaration {
            Declaration::Constant { name, ty, value } => {
                let ty = self.resolve(ty)?;
                let value = node::Scope::outside_nodes(self, name.span).constant(*value, ty)?;
                self.constants.declare(*name, value)
            }
            Declaration::Alias { name, ty } => {
                let ty = self.resolve(ty)?;
                self.types.declare(*name, ty)
            }
            Declaration::Enum { name, constructors } => {
                let names = constructors.iter().map(|constructor| constructor.text.into()).collect();
                let ty = self.program.types.enumeration(name.text, names, name.span)?;
                self.types.declare(*name, ty)?;
                constructors.iter().zip(0..).try_for_each(|(&name, rank)| self.constructors.declare(name, (ty, rank)))
            }
            Declaration::Record { name, fields } => {
                let typed = fields.iter().map(|(name, ty)| Ok((name.text, self.resolve(ty)?)));
                let typed = typed.collect::<Result<Vec<_>>>()?;
                let ty = self.program.types.record(name.text, &typed, name.span)?;
                self.types.declare(*name, ty)?;
                fields.iter().zip(0..).try_for_each(|((name, _), rank)| self.fields.declare(*name, (ty, rank)))
            }
            Declaration::Node(source) => {
                let (node, origin) = node::elaborate(self, source, errors)?;
                self.program.nodes.push(node);
                self.program.origins.push(origin);
                self.nodes.declare(source.name, self.program.nodes.len() - 1)
            }
        }
    }

    fn resolve(&mut self, written: &TypeExpr<'t>) -> Result<Type> {
        let mut ty = self.types.find(written.base)?;
        for &size in &written.sizes {
            let mut scope = node::Scope::outside_nodes(self, written.base.span);
            let size = scope.single_term(size)?;
            let length = scope.size(size)?;
            ty = self.program.types.array(ty, length, written.base.span.to(size.span))?;
        }
        Ok(ty)
    }
}
