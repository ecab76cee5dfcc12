//! A node's variables, equations and `reset` blocks.

use shoal_source::{Diagnostic, Diagnostics, Span};
use smallvec::smallvec;

use super::expression::{Operand, Source};
use super::{Annotation, Globals, Namespace, Origin};
use crate::error::{NAME, Result, TYPE, plural, refuse};
use crate::normal::{Equation, Head, Node, Sampling, Var, Variable};
use crate::syntax::{self, ClockExpr, Name, Step};
use crate::types::Type;

/// Where expressions are elaborated: the node so far, and the names in scope.
pub(super) struct Scope<'g, 't> {
    pub(super) globals: &'g mut Globals<'t>,
    pub(super) node: Node,
    pub(super) variables: Namespace<'t, Var>,
    annotations: Vec<Annotation>,
    /// For each variable without a name, the equation that defines it.
    definitions: Vec<usize>,
    pub(super) resets: Vec<Reset>,
    /// The innermost `reset` around the current expression.
    pub(super) reset: Option<usize>,
}

pub(super) struct Reset {
    pub(super) condition: Operand,
    pub(super) enclosing: Option<usize>,
    /// The `or` of this condition and the enclosing ones, once something has needed it.
    pub(super) combined: Option<Operand>,
}

/// An error in the signature is returned. One in the body goes to `errors`, since callers can still be checked.
pub(super) fn elaborate<'t>(
    globals: &mut Globals<'t>,
    source: &'t syntax::Node<'t>,
    errors: &mut Diagnostics,
) -> Result<(Node, Origin<'t>)> {
    let mut scope = Scope::new(globals, source.name, source.is_fun, source.is_unsafe);
    scope.declare(&source.inputs)?;
    scope.node.input_count = scope.node.variables.len();
    scope.declare(&source.outputs)?;
    scope.node.output_count = scope.node.variables.len() - scope.node.input_count;
    let defined = scope.body(source).unwrap_or_else(|error| {
        errors.push(*error);
        Vec::new()
    });
    Ok((scope.node, Origin { body: &source.body, defined, annotations: scope.annotations }))
}

impl<'g, 't> Scope<'g, 't> {
    fn new(globals: &'g mut Globals<'t>, name: Name<'_>, is_fun: bool, is_unsafe: bool) -> Self {
        let node = Node {
            name: name.text.into(),
            span: name.span,
            is_fun,
            is_unsafe,
            is_stateful: false,
            input_count: 0,
            output_count: 0,
            variables: Vec::new(),
            equations: Vec::new(),
        };
        let variables = Namespace::new("variable", &[]);
        Self { globals, node, variables, annotations: vec![], definitions: vec![], resets: vec![], reset: None }
    }

    /// For expressions that must turn out to be static. The equations of one that does not are thrown away.
    pub(super) fn outside_nodes(globals: &'g mut Globals<'t>, span: Span) -> Self {
        Self::new(globals, Name { text: "", span }, false, true)
    }

    fn declare(&mut self, groups: &[syntax::Variables<'t>]) -> Result<()> {
        for group in groups {
            let ty = self.globals.resolve(&group.ty)?;
            for &name in &group.names {
                let var = self.add_variable(Some(name.text.into()), ty, name.span);
                self.variables.declare(name, var)?;
            }
        }
        Ok(())
    }

    /// Returns the variables on the left of the equations.
    fn body(&mut self, source: &'t syntax::Node<'t>) -> Result<Vec<Var>> {
        self.declare(&source.locals)?;
        let mut declared = self.node.all_vars();
        for group in source.inputs.iter().chain(&source.outputs).chain(&source.locals) {
            let vars = declared.by_ref().take(group.names.len()).collect();
            if let Some(clock) = &group.clock {
                self.annotate(vars, clock)?;
            }
        }
        let defined = self.defined_once(&source.body)?;

        for reset in &source.body.resets {
            self.reset = reset.enclosing;
            let condition = self.single_term(reset.condition)?;
            self.expect(condition, Type::BOOL)?;
            self.resets.push(Reset { condition, enclosing: reset.enclosing, combined: None });
        }
        let mut targets = defined.iter().copied();
        for equation in &source.body.equations {
            self.reset = equation.reset;
            let values = self.term(equation.value)?;
            if values.len() != equation.pattern.len() {
                let (left, right) = (plural(equation.pattern.len(), "variable"), plural(values.len(), "value"));
                let span = self.globals.file.expressions[equation.value.root].span;
                return refuse(TYPE, span, format!("this has {right}, but the left side has {left}"));
            }
            for (value, target) in values.into_iter().zip(targets.by_ref()) {
                self.assign(target, value)?;
            }
        }
        Ok(defined)
    }

    fn defined_once(&self, body: &syntax::Body<'t>) -> Result<Vec<Var>> {
        let mut definitions = vec![None; self.node.variables.len()];
        let mut defined = Vec::new();
        for &name in body.equations.iter().flat_map(|equation| &equation.pattern) {
            let var = self.variables.find(name)?;
            if self.node.is_input(var) {
                return refuse(NAME, name.span, format!("`{}` is an input, so it cannot have an equation", name.text));
            }
            if let Some(first) = definitions[var.index()].replace(name.span) {
                let error = Diagnostic::error(NAME, name.span, format!("`{}` has two equations", name.text));
                return Err(error.with_label(first, "the first is here").into());
            }
            defined.push(var);
        }
        match self.node.all_vars().skip(self.node.input_count).find(|var| definitions[var.index()].is_none()) {
            Some(var) => refuse(NAME, self.node[var].span, format!("`{}` has no equation", self.node.name_of(var))),
            None => Ok(defined),
        }
    }

    fn assign(&mut self, target: Var, value: Operand) -> Result<()> {
        self.expect(value, self.node[target].ty)?;
        let (head, children) = match value.source {
            // Nothing else reads the value, so the target takes its place. Clocks rely on that: a callee's result
            // that samples another must be the variable in the pattern, not a copy of it.
            Source::Var(var) if self.node[var].name.is_none() => {
                let results = &mut self.node.equations[self.definitions[var.index()]].results;
                // The results were made one after another, and are replaced from the first on.
                let position = results.len() - 1 - (results[results.len() - 1].index() - var.index());
                results[position] = target;
                return Ok(());
            }
            Source::Var(var) => (Head::Copy, smallvec![var]),
            Source::Constant(constant) => (Head::Constant(constant), smallvec![]),
        };
        self.node.equations.push(Equation {
            results: smallvec![target],
            head,
            children,
            clock: None,
            span: value.span,
        });
        Ok(())
    }

    pub(super) fn annotate(&mut self, vars: Vec<Var>, clock: &ClockExpr<'t>) -> Result<()> {
        let samplings = clock.steps.iter().map(|&step| self.sampling(step)).collect::<Result<_>>()?;
        self.annotations.push(Annotation { vars, samplings, span: clock.span });
        Ok(())
    }

    pub(super) fn sampling(&self, step: Step<'t>) -> Result<Sampling> {
        let sampler = self.variables.find(step.sampler)?;
        let (ty, tag) = self.globals.constructors.find(step.tag)?;
        if ty != self.node[sampler].ty {
            let (name, its_type) = (step.sampler.text, self.show(self.node[sampler].ty));
            return refuse(
                TYPE,
                step.tag.span,
                format!("`{name}` has type `{its_type}`, so it is never `{}`", step.tag.text),
            );
        }
        Ok(Sampling { tag, sampler })
    }

    /// A variable without a name must be defined by the next equation.
    pub(super) fn add_variable(&mut self, name: Option<Box<str>>, ty: Type, span: Span) -> Var {
        self.node.variables.push(Variable { name, ty, clock: None, span });
        self.definitions.push(self.node.equations.len());
        Var::new(self.node.variables.len() - 1)
    }
}
