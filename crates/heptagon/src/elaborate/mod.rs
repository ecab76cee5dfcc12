//! Resolves names and checks types. Each node becomes a [tree of blocks](crate::structured) whose expressions are taken
//! apart into single operations; generic nodes are instantiated, and `inlined` calls replaced, on the way.

mod aggregate;
mod block;
mod call;
mod expression;
mod instance;
mod names;
mod node;
mod stream;

use std::collections::{BTreeSet, HashMap};

use shoal_source::{Diagnostic, Diagnostics};

use crate::constant::{Constant, Constants};
use crate::error::{Result, report};
use crate::modules::ModuleFile;
use crate::normal::Node;
use crate::structured::Body;
use crate::syntax::{self, Declaration, Expr, File, Name};
use crate::types::{Type, Types};
use names::{Callable, Module, Names, Place};
use node::Scope;

/// A program whose names and types are right. Its nodes have their variables, but no equations yet.
pub(crate) struct Elaborated {
    pub(crate) types: Types,
    pub(crate) constants: Constants,
    /// Each after the nodes that it calls.
    pub(crate) nodes: Vec<Node>,
    /// One for each node.
    pub(crate) bodies: Vec<Body>,
    pub(crate) exports: Exports,
}

/// What the root module declares and uses, apart from the nodes that are compiled.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exports {
    /// In source order, aliases included.
    pub(crate) types: Vec<(Box<str>, Type)>,
    pub(crate) constants: Vec<(Box<str>, Constant)>,
    pub(crate) generic_nodes: Vec<Box<str>>,
    pub(crate) used_modules: BTreeSet<usize>,
}

/// Goes on after an error with the next equation or declaration. What merely follows from an error is not reported.
pub(crate) fn elaborate<'t>(files: &'t [(&'t ModuleFile, File<'t>)], errors: &mut Diagnostics) -> Elaborated {
    let program = Elaborated {
        types: Types::new(),
        constants: Constants::default(),
        nodes: Vec::new(),
        bodies: Vec::new(),
        exports: Exports::default(),
    };
    let mut globals = Globals {
        program,
        names: Names::new(),
        definitions: Vec::new(),
        instances: HashMap::new(),
        expansion: instance::Expansion::default(),
        depth: 0,
        errors: Diagnostics::new(),
        failures: 0,
    };
    files.iter().for_each(|(module, file)| globals.module(module, file));
    errors.extend(globals.errors);
    globals.program.exports.used_modules = globals.names.modules.pop().map(|root| root.used).unwrap_or_default();
    globals.program
}

/// A node as it is declared.
#[derive(Clone, Copy)]
struct Definition<'t> {
    source: &'t syntax::Node<'t>,
    expressions: &'t [Expr<'t>],
    place: Place,
    /// `None` for a generic node, which is only a pattern for its instances.
    rank: Option<usize>,
    is_stateful: bool,
    /// Whether its body is free of errors, so that it is worth copying.
    is_sound: bool,
}

struct Globals<'t> {
    program: Elaborated,
    names: Names<'t>,
    definitions: Vec<Definition<'t>>,
    /// The rank of the node for each generic definition and its arguments.
    instances: HashMap<(usize, Vec<Constant>), usize>,
    expansion: instance::Expansion,
    /// How many blocks are open, in all the nodes that are being elaborated.
    depth: usize,
    errors: Diagnostics,
    /// Counts consequences and repetitions too, which `errors` leaves out.
    failures: usize,
}

impl<'t> Globals<'t> {
    fn module(&mut self, module: &'t ModuleFile, file: &'t File<'t>) {
        let rank = self.names.modules.len();
        let imports = module.imports.iter().map(|(name, &rank)| (name.as_str(), rank)).collect();
        let opened = file.opens.iter().map(|name| module.imports[name.text]).collect();
        self.names.modules.push(Module { imports, opened, ..Module::new(&module.name) });
        self.program.exports = Exports::default();
        for (position, declaration) in file.declarations.iter().enumerate() {
            if !self.errors.is_full() {
                self.declare(declaration, &file.expressions, Place { module: rank, position });
            }
        }
    }

    fn report(&mut self, error: Diagnostic) {
        self.failures += 1;
        let error = self.expansion.explain(error);
        report(&mut self.errors, error);
    }

    /// Reports the error, if there is one.
    fn attempt<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.report(*error)).ok()
    }

    fn declare(&mut self, declaration: &'t Declaration<'t>, expressions: &'t [Expr<'t>], place: Place) {
        let Place { module, position } = place;
        match declaration {
            Declaration::Constant { name, ty, value } => {
                let mut scope = Scope::outside_nodes(self, expressions, place, name.span);
                let value = scope.resolve(ty).and_then(|ty| scope.constant(*value, ty, "the value of a constant"));
                let value = self.attempt(value);
                self.program.exports.constants.extend(value.map(|value| (name.text.into(), value)));
                let declared = self.names.modules[module].constants.declare(*name, value, position);
                self.attempt(declared);
            }
            Declaration::Abstract { name } => {
                let ty = self.program.types.opaque(module, name.text);
                self.declare_type(*name, Ok(ty), place);
            }
            Declaration::Alias { name, ty } => {
                let ty = Scope::outside_nodes(self, expressions, place, name.span).resolve(ty);
                self.declare_type(*name, ty, place);
            }
            Declaration::Enum { name, constructors } => {
                let names = constructors.iter().map(|constructor| constructor.text.into()).collect();
                let ty = self.program.types.enumeration(module, name.text, names);
                self.declare_type(*name, Ok(ty), place);
                for (&name, rank) in constructors.iter().zip(0..) {
                    let declared = self.names.modules[module].constructors.declare(name, Some((ty, rank)), position);
                    self.attempt(declared);
                }
            }
            Declaration::Record { name, fields } => {
                let mut scope = Scope::outside_nodes(self, expressions, place, name.span);
                let typed: Result<Vec<_>> =
                    fields.iter().map(|(name, ty)| Ok((name.text, scope.resolve(ty)?))).collect();
                let ty = typed.and_then(|typed| self.program.types.record(module, name.text, &typed, name.span));
                let ty = self.declare_type(*name, ty, place);
                for (&(name, _), rank) in fields.iter().zip(0..) {
                    let declared = self.names.modules[module].fields.declare(name, ty.map(|ty| (ty, rank)), position);
                    self.attempt(declared);
                }
            }
            Declaration::Node(source) => {
                let unchecked =
                    Definition { source, expressions, place, rank: None, is_stateful: false, is_sound: true };
                let callable = self.define(unchecked).map(|definition| {
                    self.definitions.push(definition);
                    Callable::Defined(self.definitions.len() - 1)
                });
                let callable = self.attempt(callable);
                let declared = self.names.modules[module].nodes.declare(source.name, callable, position);
                self.attempt(declared);
            }
        }
    }

    fn declare_type(&mut self, name: Name<'t>, ty: Result<Type>, place: Place) -> Option<Type> {
        let ty = self.attempt(ty);
        self.program.exports.types.extend(ty.map(|ty| (name.text.into(), ty)));
        let declared = self.names.modules[place.module].types.declare(name, ty, place.position);
        self.attempt(declared);
        ty
    }

    /// Checks a node. A generic one is checked as far as it can be without arguments, and is then thrown away.
    fn define(&mut self, definition: Definition<'t>) -> Result<Definition<'t>> {
        let (source, failures) = (definition.source, self.failures);
        let (node, body) = node::elaborate(self, definition, None)?;
        let checked = Definition { is_stateful: node.is_stateful, is_sound: self.failures == failures, ..definition };
        if !source.parameters.is_empty() {
            self.program.exports.generic_nodes.push(source.name.text.into());
            return Ok(checked);
        }
        Ok(Definition { rank: Some(self.add_node(node, body)), ..checked })
    }

    fn add_node(&mut self, node: Node, body: Body) -> usize {
        self.program.nodes.push(node);
        self.program.bodies.push(body);
        self.program.nodes.len() - 1
    }
}
