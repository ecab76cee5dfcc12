//! A node's signature and variables, and the scope in which its expressions are read.

use std::collections::HashMap;

use shoal_source::{Diagnostic, Span};

use super::expression::Operand;
use super::names::{Namespace, Place, Space};
use super::{Definition, Globals};
use crate::constant::Constant;
use crate::error::{NAME, Result, TYPE, consequence, refuse};
use crate::normal::{Node, Origin, Role, Sampling, Var, Variable};
use crate::structured::{Annotation, Block, Body, Form, Item, Last, Outline, Start};
use crate::syntax::{self, ClockExpr, Expr, Name, Path, Step, TypeExpr, Variables};
use crate::types::Type;

/// Where expressions are elaborated: the node so far, and the names in scope.
pub(super) struct Scope<'g, 't> {
    pub(super) globals: &'g mut Globals<'t>,
    pub(super) frame: Frame<'t>,
    pub(super) node: Node,
    /// The innermost block, so far.
    pub(super) block: Block,
    pub(super) outlines: Vec<Outline>,
    pub(super) lasts: HashMap<Var, Last>,
    /// For each variable without a name, the item of its block that defines it.
    pub(super) definitions: Vec<u32>,
    /// What the current expression has turned out to be.
    pub(super) form: Form,
    /// `unless` or `present`, within one of their conditions.
    pub(super) stateless_condition: Option<&'static str>,
    /// Whether this is a generic node without arguments, which is checked and then thrown away.
    pub(super) is_pattern: bool,
}

/// The source that is being read. An `inlined` call has a frame of its own.
pub(super) struct Frame<'t> {
    pub(super) expressions: &'t [Expr<'t>],
    pub(super) place: Place,
    pub(super) statics: Vec<(Name<'t>, Constant)>,
    pub(super) variables: Namespace<'t, Var>,
    /// The variables that cannot have an equation here, and what they are.
    pub(super) given: (std::ops::Range<usize>, &'static str),
    /// What `.` means in an annotation.
    pub(super) base: Start,
    pub(super) role: Role,
}

impl<'t> Frame<'t> {
    pub(super) fn new(expressions: &'t [Expr<'t>], place: Place) -> Self {
        Self {
            expressions,
            place,
            statics: Vec::new(),
            variables: Namespace::new("variable"),
            given: (0..0, ""),
            base: Start::Base,
            role: Role::Declared,
        }
    }
}

/// Elaborates a node, with these static arguments if it is an instance.
///
/// An error in the signature is returned. Those in the body are only reported, since callers can still be checked.
pub(super) fn elaborate<'t>(
    globals: &mut Globals<'t>,
    definition: Definition<'t>,
    arguments: Option<&[(Constant, Operand)]>,
) -> Result<(Node, Body)> {
    let source = definition.source;
    let mut scope = Scope::outside_nodes(globals, definition.expressions, definition.place, source.name.span);
    scope.node = Node {
        name: source.name.text.into(),
        origin: if source.body.is_some() { Origin::Ordinary } else { Origin::External },
        is_fun: source.is_fun,
        is_unsafe: source.is_unsafe,
        is_stateful: source.body.is_none() && !source.is_fun,
        ..scope.node
    };
    scope.is_pattern = arguments.is_none() && !source.parameters.is_empty();
    scope.bind_statics(source, arguments)?;
    let (inputs, outputs) = scope.declare_interface(source)?;
    (scope.node.input_count, scope.node.output_count) = (inputs.len(), outputs.len());
    scope.body(source, &inputs, &outputs);
    if let Some(contract) = &source.contract {
        scope.contract(contract);
    }
    scope.node.is_stateful_as_written = scope.node.is_stateful;
    Ok((scope.node, Body { root: scope.block, outlines: scope.outlines, lasts: scope.lasts }))
}

impl<'g, 't> Scope<'g, 't> {
    /// For expressions that must turn out to be static. The equations of one that does not are thrown away.
    pub(super) fn outside_nodes(
        globals: &'g mut Globals<'t>,
        expressions: &'t [Expr<'t>],
        place: Place,
        span: Span,
    ) -> Self {
        let node = Node {
            name: "".into(),
            module: place.module,
            origin: Origin::Ordinary,
            span,
            is_fun: false,
            is_unsafe: true,
            has_effects: false,
            is_stateful: false,
            is_stateful_as_written: false,
            automata: Vec::new(),
            input_count: 0,
            output_count: 0,
            variables: Vec::new(),
            equations: Vec::new(),
        };
        Self {
            globals,
            frame: Frame::new(expressions, place),
            node,
            block: Block::default(),
            outlines: Vec::new(),
            lasts: HashMap::new(),
            definitions: Vec::new(),
            form: Form::Plain,
            stateless_condition: None,
            is_pattern: true,
        }
    }

    pub(super) fn find<T: Copy>(&mut self, path: Path<'t>, space: Space<'t, T>) -> Result<T> {
        self.globals.names.find(self.frame.place, path, space, std::iter::empty())
    }

    pub(super) fn variable(&self, name: Name<'t>) -> Result<Var> {
        self.frame.variables.find(name)
    }

    /// No variable is in scope in a size, so none hides a constant there.
    pub(super) fn resolve(&mut self, written: &TypeExpr<'t>) -> Result<Type> {
        let base = self.find(written.base, |module| &module.types)?;
        let variables = std::mem::replace(&mut self.frame.variables, Namespace::new("variable"));
        let ty = written.sizes.iter().try_fold(base, |element, &size| {
            let (size, _) = self.single_term(size)?;
            self.array_type(element, self.size(size)?, written.base.span.to(size.span))
        });
        self.frame.variables = variables;
        ty
    }

    /// Returns the inputs and the outputs.
    pub(super) fn declare_interface(&mut self, source: &'t syntax::Node<'t>) -> Result<(Vec<Var>, Vec<Var>)> {
        let (failures, first) = (self.globals.failures, self.node.variables.len());
        let names_may_repeat = source.body.is_none();
        let inputs: Vec<Var> = self.declare(&source.inputs, names_may_repeat).into_iter().flatten().collect();
        let outputs = self.declare(&source.outputs, names_may_repeat).into_iter().flatten().collect();
        self.frame.given = (first..first + inputs.len(), "an input");
        if self.globals.failures == failures { Ok((inputs, outputs)) } else { consequence(source.name.span) }
    }

    /// Elaborates the equations of a node into the current block.
    pub(super) fn body(&mut self, source: &'t syntax::Node<'t>, inputs: &[Var], outputs: &[Var]) {
        let all = |vars: &[Var]| vars.iter().copied().map(Some).collect::<Vec<_>>();
        self.qualify(&source.inputs, &all(inputs));
        self.qualify(&source.outputs, &all(outputs));
        if let Some(body) = &source.body {
            let defined = self.equations(body, |_| ()).0;
            self.require_equations(outputs.iter().copied(), &defined);
        }
    }

    /// Brings variables into scope. Gives `None` for one whose declaration has an error.
    pub(super) fn declare(&mut self, groups: &'t [Variables<'t>], names_may_repeat: bool) -> Vec<Option<Var>> {
        let mut vars = Vec::new();
        for group in groups {
            let ty = self.resolve(&group.ty);
            let ty = self.globals.attempt(ty);
            for &name in &group.names {
                let text = (!name.text.is_empty()).then(|| name.text.into());
                let var = ty.map(|ty| self.add_variable(text, self.frame.role, ty, name.span));
                let declared = match self.frame.statics.iter().find(|(parameter, _)| parameter.text == name.text) {
                    Some((parameter, _)) => {
                        let message = format!("there is already a static parameter named `{}`", name.text);
                        Err(Diagnostic::error(NAME, name.span, message)
                            .with_label(parameter.span, "it is declared here")
                            .into())
                    }
                    None => self.frame.variables.declare(name, var, 0),
                };
                let is_declared = names_may_repeat || self.globals.attempt(declared).is_some();
                vars.push(var.filter(|_| is_declared));
            }
        }
        vars
    }

    /// Takes in the clocks and the `last`s of variables that have just been declared.
    pub(super) fn qualify(&mut self, groups: &'t [Variables<'t>], mut vars: &[Option<Var>]) {
        for group in groups {
            let own: Vec<Var> = vars.split_off(..group.names.len()).into_iter().flatten().flatten().copied().collect();
            if let (true, &[var]) = (group.is_last, own.as_slice()) {
                self.declare_last(var, group);
            }
            if let Some(clock) = &group.clock {
                let annotated = self.annotate(own, clock);
                self.globals.attempt(annotated);
            }
        }
    }

    fn declare_last(&mut self, var: Var, declaration: &Variables<'t>) {
        let Variable { name, ty, span, .. } = self.node[var].clone();
        let initial = declaration.initial.map(|term| self.constant(term, ty, "an initial value")).transpose();
        let initial = self.use_state("a `last` variable", span).and(initial);
        let last = Last {
            initial: self.globals.attempt(initial).flatten(),
            previous: self.add_variable(name, Role::Last, ty, span),
        };
        self.lasts.insert(var, last);
    }

    pub(super) fn annotate(&mut self, vars: Vec<Var>, clock: &ClockExpr<'t>) -> Result<()> {
        let samplings: Vec<Sampling> = clock.steps.iter().map(|&step| self.sampling(step)).collect::<Result<_>>()?;
        let start = if clock.starts_at_base { self.frame.base } else { Start::Like(samplings[0].sampler) };
        self.block.items.push(Item::Annotation(Annotation { vars, start, samplings, span: clock.span }));
        Ok(())
    }

    pub(super) fn sampling(&mut self, step: Step<'t>) -> Result<Sampling> {
        let sampler = self.variable(step.sampler)?;
        let tag = self.tag_of(self.node[sampler].ty, step.tag, &format!("`{}`", step.sampler.text))?;
        Ok(Sampling { tag, sampler })
    }

    /// The rank of a constructor that `subject`, of type `ty`, is tested for.
    pub(super) fn tag_of(&mut self, ty: Type, tag: Path<'t>, subject: &str) -> Result<u32> {
        match self.find(tag, |module| &module.constructors)? {
            (owner, rank) if owner == ty => Ok(rank),
            _ => {
                refuse(TYPE, tag.span, format!("{subject} has type `{}`, so it is never `{}`", self.show(ty), tag.text))
            }
        }
    }

    /// A variable without a name must be defined by the next item.
    pub(super) fn add_variable(&mut self, name: Option<Box<str>>, role: Role, ty: Type, span: Span) -> Var {
        let var = Var::new(self.node.variables.len());
        self.node.variables.push(Variable { name, role, ty, clock: None, span });
        self.definitions.push(self.block.items.len() as u32);
        self.block.variables.push(var);
        var
    }
}
