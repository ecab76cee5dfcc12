//! Calls that read their callee's source again: those with static arguments, and `inlined` ones.

use shoal_source::{Diagnostic, Span};

use super::call::Signature;
use super::expression::{Operand, Source, Values};
use super::names::{Callable, Namespace};
use super::node::{self, Frame, Scope};
use crate::constant::{Constant, Value};
use crate::error::{LIMIT, Result, TYPE, consequence, plural, refuse};
use crate::limits::{MAX_EXPANDED_EXPRESSIONS, MAX_EXPANSION_DEPTH};
use crate::normal::{Origin, Role, Var};
use crate::print::plain_literal;
use crate::structured::{Form, Item, OutlineId, Start};
use crate::syntax::{self, ExprId, ExprKind, Term, Variables};
use crate::types::Type;

/// The copies of callees that are being made.
#[derive(Default)]
pub(super) struct Expansion {
    /// Each callee with its static arguments, and the call. The innermost is last.
    calls: Vec<(String, Span)>,
    /// How many expressions all copies so far have had.
    size: usize,
}

impl Expansion {
    /// Says which copy has the error.
    pub(super) fn explain(&self, error: Diagnostic) -> Diagnostic {
        const SHOWN: usize = 3;
        let calls = self.calls.iter().rev().take(SHOWN);
        calls.fold(error, |error, (callee, span)| {
            error.with_label(*span, format!("in `{callee}`, which is called here"))
        })
    }
}

type Arguments = [(Constant, Operand)];

impl<'t> Scope<'_, 't> {
    pub(super) fn count_expansion(&mut self, term: Term) -> Result<()> {
        if self.globals.expansion.calls.is_empty() {
            return Ok(());
        }
        self.grow_expansion(term.root - term.first + 1)
    }

    /// The error is placed at the outermost call, so that it is reported once.
    fn grow_expansion(&mut self, size: usize) -> Result<()> {
        let expansion = &mut self.globals.expansion;
        expansion.size += size;
        match expansion.calls.first() {
            Some(&(_, outermost)) if expansion.size > MAX_EXPANDED_EXPRESSIONS => {
                let message =
                    format!("this call expands to more expressions than the limit of {MAX_EXPANDED_EXPRESSIONS}");
                refuse(LIMIT, outermost, message)
            }
            _ => Ok(()),
        }
    }

    /// Gives the static parameters their values, or unknown ones, and checks the conditions on them.
    pub(super) fn bind_statics(&mut self, source: &'t syntax::Node<'t>, arguments: Option<&Arguments>) -> Result<()> {
        let mut distinct = Namespace::new("static parameter");
        for group in &source.parameters {
            let ty = self.resolve(&group.ty)?;
            for &name in &group.names {
                distinct.declare(name, Some(()), 0)?;
                let value = match arguments.map(|arguments| arguments[self.frame.statics.len()]) {
                    Some((value, operand)) => self.expect(operand, ty).map(|()| value)?,
                    None => self.globals.program.constants.intern(ty, Value::Unknown),
                };
                self.frame.statics.push((name, value));
            }
        }
        for &constraint in &source.constraints {
            let holds = self.constant(constraint, Type::BOOL, "a condition on static parameters")?;
            if self.globals.program.constants[holds] == Value::bool(false) {
                return refuse(TYPE, self.expr(constraint.root).span, "the static arguments break this condition");
            }
        }
        Ok(())
    }

    pub(super) fn signature_of_definition(
        &mut self,
        index: usize,
        arguments: &Arguments,
        span: Span,
    ) -> Result<Signature> {
        self.count_statics(index, arguments, span)?;
        let definition = self.globals.definitions[index];
        let key = (index, arguments.iter().map(|&(value, _)| value).collect());
        if let Some(rank) = definition.rank.or_else(|| self.globals.instances.get(&key).copied()) {
            return Ok(self.signature_of_node(rank));
        }
        if self.is_pattern || !definition.is_sound {
            return self.bare_signature(index, arguments);
        }
        // The arguments' own errors belong to the call.
        self.bare_signature(index, arguments).map_err(|error| self.blame_call(*error, index, arguments, span))?;
        let (mut node, body) =
            self.expand(index, arguments, span, |scope| node::elaborate(scope.globals, definition, Some(arguments)))?;
        node.origin = Origin::Instance(self.show_arguments(arguments).into());
        let rank = self.globals.add_node(node, body);
        self.globals.instances.insert(key, rank);
        Ok(self.signature_of_node(rank))
    }

    fn count_statics(&self, index: usize, arguments: &Arguments, span: Span) -> Result<()> {
        let source = self.globals.definitions[index].source;
        match source.parameters.iter().map(|group| group.names.len()).sum() {
            wanted if wanted == arguments.len() => Ok(()),
            wanted => {
                let (name, wanted) = (source.name.text, plural(wanted, "static argument"));
                refuse(TYPE, span, format!("`{name}` takes {wanted} in `<< >>`, but gets {}", arguments.len()))
            }
        }
    }

    fn blame_call(&self, error: Diagnostic, index: usize, arguments: &Arguments, call: Span) -> Box<Diagnostic> {
        let place = error.span();
        if place.file() == call.file() && call.to(place) == call {
            return error.into();
        }
        let message = format!("in `{}`: {}", self.title(index, arguments), error.message());
        Diagnostic::error(error.category(), call, message).with_label(place, "this is in its signature").into()
    }

    /// The signature of a definition for these arguments, without a node to call.
    fn bare_signature(&mut self, index: usize, arguments: &Arguments) -> Result<Signature> {
        let definition = self.globals.definitions[index];
        let source = definition.source;
        let mut scope = Scope::outside_nodes(self.globals, definition.expressions, definition.place, source.name.span);
        scope.bind_statics(source, Some(arguments))?;
        let mut types_of = |groups: &[Variables<'t>]| -> Result<Vec<Type>> {
            let types = groups.iter().map(|group| Ok(vec![scope.resolve(&group.ty)?; group.names.len()]));
            Ok(types.collect::<Result<Vec<_>>>()?.concat())
        };
        Ok(Signature {
            callee: None,
            shown: format!("`{}`", source.name.text),
            inputs: types_of(&source.inputs)?,
            outputs: types_of(&source.outputs)?,
            is_stateful: definition.is_stateful,
            is_unsafe: source.is_unsafe,
        })
    }

    fn show_arguments(&self, arguments: &Arguments) -> String {
        let program = &self.globals.program;
        let shown = arguments.iter().map(|&(value, _)| plain_literal(&program.types, &program.constants, value));
        format!("<<{}>>", shown.collect::<Vec<_>>().join(", "))
    }

    fn title(&self, index: usize, arguments: &Arguments) -> String {
        let name = self.globals.definitions[index].source.name.text;
        if arguments.is_empty() { name.to_owned() } else { format!("{name}{}", self.show_arguments(arguments)) }
    }

    /// Does `work`, which copies the definition `index` for the call at `span`.
    fn expand<T>(
        &mut self,
        index: usize,
        arguments: &Arguments,
        span: Span,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.globals.expansion.calls.len() == MAX_EXPANSION_DEPTH {
            let message = format!("inlined and generic calls nest deeper here than the limit of {MAX_EXPANSION_DEPTH}");
            return refuse(LIMIT, span, message);
        }
        let title = self.title(index, arguments);
        self.globals.expansion.calls.push((title, span));
        let result = self.grow_expansion(1).and_then(|()| work(self));
        let result = self.globals.attempt(result);
        self.globals.expansion.calls.pop();
        result.map_or_else(|| consequence(span), Ok)
    }

    /// The definition that the expression `id` asks to have inlined, if it can be.
    pub(super) fn inlined_definition(&mut self, id: ExprId) -> Result<Option<usize>> {
        let ExprKind::Call(callee) = &self.expr(id).kind else { return Ok(None) };
        if !callee.is_inlined || self.is_pattern {
            return Ok(None);
        }
        let Callable::Defined(index) = self.callable(callee.path)? else { return Ok(None) };
        let definition = self.globals.definitions[index];
        Ok((definition.is_sound && definition.place.module == self.frame.place.module).then_some(index))
    }

    /// Puts a copy of the callee's equations in the current block, and gives its outputs as a tuple.
    pub(super) fn inline(
        &mut self,
        id: ExprId,
        index: usize,
        operands: &[Values],
        outlines: &[OutlineId],
    ) -> Result<(Values, OutlineId)> {
        let (expr, definition) = (self.expr(id), self.globals.definitions[index]);
        let static_count = if let ExprKind::Call(callee) = &expr.kind { callee.static_count } else { 0 };
        let statics = self.static_arguments(&operands[..static_count])?;
        let arguments: Vec<Operand> = operands[static_count..].iter().flatten().copied().collect();
        self.count_statics(index, &statics, expr.span)?;
        let signature = self
            .bare_signature(index, &statics)
            .map_err(|error| self.blame_call(*error, index, &statics, expr.span))?;
        self.check_arguments(&signature, &arguments, expr.span)?;
        self.allow_call(&signature, expr.span)?;

        // It has no value: it only gives the callee's `.` one meaning.
        let base = self.add_variable(None, Role::Temporary, Type::BOOL, expr.span);
        let frame =
            Frame { base: Start::Like(base), role: Role::Copy, ..Frame::new(definition.expressions, definition.place) };
        let caller = std::mem::replace(&mut self.frame, frame);
        let outputs = self.expand(index, &statics, expr.span, |scope| {
            scope.bind_statics(definition.source, Some(&statics))?;
            let (inputs, outputs) = scope.declare_interface(definition.source)?;
            let inputs = scope.pass(&inputs, &arguments, &outlines[static_count..])?;
            scope.body(definition.source, &inputs, &outputs);
            Ok(outputs)
        });
        self.frame = caller;

        let outputs = outputs?;
        let reads: Vec<OutlineId> =
            outputs.iter().map(|&var| self.outline(Form::Reads(var), &[], 1, expr.span)).collect();
        let value = |&var: &Var| Operand { source: Source::Var(var), ty: self.node[var].ty, span: expr.span };
        Ok((outputs.iter().map(value).collect(), self.outline(Form::Tuple, &reads, reads.len(), expr.span)))
    }

    /// Adds an equation for each argument of an inlined call. Returns the variables that the inputs' names now mean.
    fn pass(&mut self, inputs: &[Var], arguments: &[Operand], outlines: &[OutlineId]) -> Result<Vec<Var>> {
        let mut rest = inputs;
        for &value in outlines {
            let (arity, span) = (self.outlines[value as usize].arity, self.outlines[value as usize].span);
            let targets = rest.split_off(..arity as usize).into_iter().flatten().map(|&var| (var, span)).collect();
            self.block.items.push(Item::Definition { targets, value });
        }
        let pass = |(&input, &argument): (&Var, &Operand)| match argument.source {
            // Samplers are compared by name, so a copy of one would not do.
            Source::Var(var) if matches!(self.node[var].role, Role::Declared | Role::Copy) => {
                self.frame.variables.redirect(self.node.name_of(input), var);
                Ok(var)
            }
            _ => self.assign(input, argument).map(|()| input),
        };
        inputs.iter().zip(arguments).map(pass).collect()
    }
}
