//! Calls and iterators.

use shoal_source::{Diagnostic, Span};

use super::expression::{Operand, Values, require_static};
use super::names::Callable;
use super::node::Scope;
use crate::constant::{Constant, Value};
use crate::error::{LIMIT, NAME, Result, SYNTAX, TYPE, plural, refuse};
use crate::format::{Piece, pieces};
use crate::limits::MAX_VALUE_BYTES;
use crate::normal::{Call, Callee, Head, Iteration, Var};
use crate::operator::Operator;
use crate::structured::Form;
use crate::syntax::{self, ExprId, Iterate, Iterator as IteratorKind, Name, Path, operator_advice};
use crate::types::{Type, lengths_agree};

pub(super) struct Signature {
    /// `None` while a generic node is checked on its own, where no instance is made.
    pub(super) callee: Option<Callee>,
    /// The callee's name, in quotes.
    pub(super) shown: String,
    pub(super) inputs: Vec<Type>,
    pub(super) outputs: Vec<Type>,
    pub(super) is_stateful: bool,
    pub(super) is_unsafe: bool,
}

impl Signature {
    fn stateless(callee: Callee, name: &str, inputs: Vec<Type>, outputs: Vec<Type>) -> Self {
        Self { callee: Some(callee), shown: format!("`{name}`"), inputs, outputs, is_stateful: false, is_unsafe: false }
    }
}

impl<'t> Scope<'_, 't> {
    pub(super) fn call(&mut self, id: ExprId, callee: &syntax::Callee<'t>, operands: &[Values]) -> Result<Values> {
        let (statics, operands) = operands.split_at(callee.static_count);
        let (callable, statics) = (self.callable(callee.path)?, self.static_arguments(statics)?);
        self.apply(id, callee.path, callable, &statics, operands.iter().flatten().copied().collect())
    }

    /// An operator that stands before its operand, or between its operands.
    pub(super) fn operator_use(&mut self, id: ExprId, name: Name<'t>, operands: &[Values]) -> Result<Values> {
        let path = |text| Path::from(Name { text, ..name });
        let callable = self.callable(name.into())?;
        // `a <> b` is `not (a = b)`, whatever those two mean here.
        if callable == Callable::Operator(Operator::NotEqual) {
            let (equal, not) = (self.callable(path("="))?, self.callable(path("not"))?);
            if (equal, not) != (Callable::Operator(Operator::Equal), Callable::Operator(Operator::Not)) {
                let same = self.apply(id, path("="), equal, &[], operands.iter().flatten().copied().collect())?;
                return self.apply(id, path("not"), not, &[], same.to_vec());
            }
        }
        if matches!(callable, Callable::Operator(_)) {
            self.expr(id)
                .operands
                .iter()
                .zip(operands)
                .try_for_each(|(&id, values)| self.single(id, values).map(drop))?;
        }
        self.apply(id, name.into(), callable, &[], operands.iter().flatten().copied().collect())
    }

    pub(super) fn callable(&mut self, path: Path<'t>) -> Result<Callable> {
        let found = self.find(path, |module| &module.nodes);
        let is_unknown = path.module.is_none() && found.as_ref().is_err_and(|error| error.category() == NAME);
        let (category, problem, help) = match path.text {
            _ if !is_unknown => return found,
            "printf" => (NAME, "is not in scope", "start the file with `open Iostream`, or write `Iostream.printf`"),
            "fprintf" => (SYNTAX, "is not supported", "`printf` writes to the standard output"),
            word if word.starts_with(char::is_alphabetic) => match operator_advice(word) {
                Some(advice) => (NAME, "is not defined", advice),
                None => return found,
            },
            symbols => {
                let touching = "symbols that touch are read as one operator; part them with a space";
                (SYNTAX, "is not an operator", operator_advice(symbols).unwrap_or(touching))
            }
        };
        Err(Diagnostic::error(category, path.span, format!("`{}` {problem}", path.text)).with_help(help).into())
    }

    pub(super) fn static_arguments(&self, operands: &[Values]) -> Result<Vec<(Constant, Operand)>> {
        operands.iter().flatten().map(|&value| Ok((require_static(value, "an argument in `<< >>`")?, value))).collect()
    }

    fn apply(
        &mut self,
        id: ExprId,
        path: Path<'t>,
        callable: Callable,
        statics: &[(Constant, Operand)],
        mut arguments: Vec<Operand>,
    ) -> Result<Values> {
        let span = self.expr(id).span;
        let operator = match callable {
            Callable::Operator(operator) => Some(operator),
            _ => self.standard_on_statics(path, &arguments),
        };
        if let Some(operator) = operator.filter(|operator| operator.arity() == arguments.len() && statics.is_empty()) {
            return Ok(Values::from_elem(self.operator(operator, &arguments, span)?, 1));
        }
        let signature = self.signature(path, callable, statics, arguments.first().copied(), span)?;
        if callable == Callable::Printf {
            arguments.remove(0);
        }
        self.check_arguments(&signature, &arguments, span)?;
        self.emit_call(signature, None, &arguments, span)
    }

    pub(super) fn check_arguments(&self, signature: &Signature, arguments: &[Operand], span: Span) -> Result<()> {
        if arguments.len() != signature.inputs.len() {
            let wanted = plural(signature.inputs.len(), "argument");
            return refuse(TYPE, span, format!("{} takes {wanted}, but gets {}", signature.shown, arguments.len()));
        }
        arguments.iter().zip(&signature.inputs).try_for_each(|(&argument, &ty)| self.expect(argument, ty))
    }

    pub(super) fn iterate(&mut self, id: ExprId, iterate: &Iterate<'t>, operands: &[Values]) -> Result<Values> {
        let (span, iterator, path) = (self.expr(id).span, iterate.iterator, iterate.callee.path);
        let (sizes, operands) = operands.split_at(iterate.size_count);
        let (statics, operands) = operands.split_at(iterate.callee.static_count);
        let sizes = self.expr(id).operands.iter().zip(sizes);
        let sizes = sizes.map(|(&size, values)| self.size(self.single(size, values)?)).collect::<Result<Vec<_>>>()?;
        let (callable, statics) = (self.callable(path)?, self.static_arguments(statics)?);
        let mut arguments: Vec<Operand> = operands.iter().flatten().copied().collect();
        let mut shared_count = operands[..iterate.shared_count].iter().map(Values::len).sum();
        let mut format = None;
        if callable == Callable::Printf && shared_count > 0 {
            (format, shared_count) = (Some(arguments.remove(0)), shared_count - 1);
        }
        let iteration = Iteration { iterator, sizes, shared_count };
        if iterator.passes_index() && iteration.sizes.len() > 1 {
            return refuse(TYPE, span, format!("`{}` takes one size", iterator.text()));
        }
        if iteration.count() > MAX_VALUE_BYTES {
            return refuse(LIMIT, span, format!("this iterates more often than the limit of {MAX_VALUE_BYTES} times"));
        }

        let accumulators = usize::from(iterator.accumulates());
        let Some(arrays_end) = arguments.len().checked_sub(accumulators).filter(|&end| end >= shared_count) else {
            return refuse(TYPE, span, format!("`{}` needs a starting value as its last argument", iterator.text()));
        };
        let mut passed = arguments.clone();
        for array in &mut passed[shared_count..arrays_end] {
            array.ty = self.iterated_element(*array, &iteration.sizes)?;
        }
        let first = if callable == Callable::Printf { format } else { passed.first().copied() };
        let mut signature = self.signature(path, callable, &statics, first, span)?;
        if passed.len() + usize::from(iterator.passes_index()) != signature.inputs.len() {
            let wanted = plural(signature.inputs.len(), "argument");
            let given = passed.len() + usize::from(iterator.passes_index());
            return refuse(
                TYPE,
                span,
                format!("{} takes {wanted}, but `{}` gives it {given}", signature.shown, iterator.text()),
            );
        }
        if iterator.passes_index() && signature.inputs.remove(arrays_end) != Type::INT {
            let message = format!(
                "argument {} of {} receives the index, so it must be an `int`",
                arrays_end + 1,
                signature.shown
            );
            return refuse(TYPE, span, message);
        }
        passed.iter().zip(&signature.inputs).try_for_each(|(&argument, &ty)| self.expect(argument, ty))?;
        if iterator.accumulates() {
            self.check_accumulator(iterator, &signature, span)?;
        }

        let mapped_count = signature.outputs.len() - accumulators;
        for output in &mut signature.outputs[..mapped_count] {
            *output =
                iteration.sizes.iter().try_fold(*output, |element, &size| self.array_type(element, size, span))?;
        }
        let values = self.emit_call(signature, Some(iteration), &arguments, span);
        self.form = Form::Iterate;
        values
    }

    fn iterated_element(&self, array: Operand, sizes: &[u32]) -> Result<Type> {
        sizes.iter().rev().try_fold(array.ty, |ty, &size| match self.array(Operand { ty, ..array })? {
            (element, length) if lengths_agree(length, size) => Ok(element),
            _ => refuse(TYPE, array.span, format!("expected an array of {size}, found `{}`", self.show(ty))),
        })
    }

    fn check_accumulator(&self, iterator: IteratorKind, signature: &Signature, span: Span) -> Result<()> {
        let only_result = iterator != IteratorKind::Mapfold;
        let last = signature.outputs.last().zip(signature.inputs.last());
        let feeds_back = last.is_some_and(|(&output, &input)| self.globals.program.types.agree(output, input));
        if feeds_back && (!only_result || signature.outputs.len() == 1) {
            return Ok(());
        }
        let which = if only_result { "only" } else { "last" };
        let (iterator, callee) = (iterator.text(), &signature.shown);
        refuse(
            TYPE,
            span,
            format!("under `{iterator}`, the {which} result of {callee} must have the type of its last argument"),
        )
    }

    /// Checks that this node may make the call.
    pub(super) fn allow_call(&mut self, signature: &Signature, span: Span) -> Result<()> {
        if signature.is_unsafe && !self.node.is_unsafe {
            let message =
                format!("{} is unsafe, so `{}` must be declared `unsafe` too", signature.shown, self.node.name);
            return refuse(TYPE, span, message);
        }
        if signature.is_stateful {
            self.use_state(&signature.shown, span)?;
            self.form = Form::StatefulCall;
        }
        Ok(())
    }

    fn emit_call(
        &mut self,
        signature: Signature,
        iteration: Option<Iteration>,
        arguments: &[Operand],
        span: Span,
    ) -> Result<Values> {
        self.allow_call(&signature, span)?;
        // Without a callee only the types matter: these equations are thrown away.
        let call = |callee| Head::Call(Call { callee, iteration, has_reset: false }.into());
        Ok(self.emit_results(signature.callee.map_or(Head::Copy, call), arguments, &signature.outputs, span))
    }

    /// The first argument gives an operator its type, and `printf` its format.
    fn signature(
        &mut self,
        path: Path<'t>,
        callable: Callable,
        statics: &[(Constant, Operand)],
        first_argument: Option<Operand>,
        span: Span,
    ) -> Result<Signature> {
        match callable {
            Callable::Defined(definition) => self.signature_of_definition(definition, statics, span),
            _ if !statics.is_empty() => refuse(TYPE, span, format!("`{}` has no static parameters", path.text)),
            Callable::Printf => self.printf_signature(first_argument, span),
            Callable::Primitive(primitive) => {
                let (inputs, outputs) = primitive.signature();
                Ok(Signature::stateless(Callee::Primitive(primitive), path.text, inputs.into(), outputs.into()))
            }
            Callable::Operator(operator) => {
                let ty = first_argument.map_or(Ok(operator.operand_type().unwrap_or(Type::INT)), |first| {
                    self.operand_type(operator, first)
                })?;
                let (inputs, outputs) = (vec![ty; operator.arity()], vec![operator.result_type()]);
                Ok(Signature::stateless(Callee::Operator(operator), path.text, inputs, outputs))
            }
        }
    }

    pub(super) fn signature_of_node(&self, rank: usize) -> Signature {
        let node = &self.globals.program.nodes[rank];
        let type_of = |var: Var| node[var].ty;
        let (inputs, outputs) = (node.inputs().map(type_of).collect(), node.outputs().map(type_of).collect());
        let signature = Signature::stateless(Callee::Node(rank), &node.name, inputs, outputs);
        Signature { is_stateful: node.is_stateful, is_unsafe: node.is_unsafe, ..signature }
    }

    fn printf_signature(&self, format: Option<Operand>, call: Span) -> Result<Signature> {
        let span = format.map_or(call, |format| format.span);
        let value = format.and_then(Operand::constant).map(|constant| &self.globals.program.constants[constant]);
        let Some(Value::Text(format)) = value else {
            return refuse(TYPE, span, "the first argument of `printf` must be a string literal or constant");
        };
        let mut inputs = Vec::new();
        for piece in pieces(format) {
            match piece {
                Piece::Text(_) => {}
                Piece::Argument(ty) => inputs.push(ty),
                Piece::Invalid => return refuse(TYPE, span, "a `%` in a format must start `%d`, `%f`, `%b` or `%%`"),
            }
        }
        let signature = Signature::stateless(Callee::Printf(format.clone()), "", inputs, Vec::new());
        Ok(Signature { shown: "`printf` with this format".to_owned(), is_unsafe: true, ..signature })
    }

    /// The standard operator that `path` still means, though a node hides it, because its operands are static and fit.
    fn standard_on_statics(&self, path: Path<'t>, operands: &[Operand]) -> Option<Operator> {
        if path.module.is_some() || operands.iter().any(|operand| operand.constant().is_none()) {
            return None;
        }
        let (_, operator) = Operator::named().find(|&(name, _)| name == path.text)?;
        let ty = self.operand_type(operator, *operands.first()?).ok()?;
        operands.iter().all(|operand| operand.ty == ty).then_some(operator)
    }
}
