//! Calls and iterators.

use shoal_source::{Diagnostic, Span};

use super::expression::{Operand, Values};
use super::node::Scope;
use crate::error::{LIMIT, NAME, Result, TYPE, plural, refuse};
use crate::format::{Piece, pieces};
use crate::limits::MAX_VALUE_BYTES;
use crate::normal::{Call, Callee, Head, Iteration, Var};
use crate::syntax::{self, ExprId, ExprKind, Iterate, Iterator as IteratorKind};
use crate::types::Type;

struct Signature {
    callee: Callee,
    /// The callee's name, in quotes.
    shown: String,
    inputs: Vec<Type>,
    outputs: Vec<Type>,
}

impl Scope<'_, '_> {
    pub(super) fn call(&mut self, id: ExprId, callee: &syntax::Callee<'_>, operands: &[Values]) -> Result<Values> {
        let arguments: Vec<Operand> = operands.iter().flatten().copied().collect();
        let signature = self.signature(id, callee, None)?;
        if arguments.len() != signature.inputs.len() {
            let wanted = plural(signature.inputs.len(), "argument");
            let message = format!("{} takes {wanted}, but gets {}", signature.shown, arguments.len());
            return refuse(TYPE, self.span(id), message);
        }
        arguments.iter().zip(&signature.inputs).try_for_each(|(&argument, &ty)| self.expect(argument, ty))?;
        self.emit_call(id, signature, None, arguments)
    }

    pub(super) fn iterate(&mut self, id: ExprId, iterate: &Iterate<'_>, operands: &[Values]) -> Result<Values> {
        let (span, iterator) = (self.span(id), iterate.iterator);
        let (sizes, operands) = operands.split_at(iterate.size_count);
        let sizes = self.globals.file.expressions[id].operands.iter().zip(sizes);
        let sizes = sizes.map(|(&size, values)| self.size(self.single(size, values)?)).collect::<Result<Vec<_>>>()?;
        let shared_count = operands[..iterate.shared_count].iter().map(Values::len).sum();
        let iteration = Iteration { iterator, sizes, shared_count };
        if iterator.passes_index() && iteration.sizes.len() > 1 {
            return refuse(TYPE, span, format!("`{}` takes one size", iterator.text()));
        }
        if iteration.count() > MAX_VALUE_BYTES {
            return refuse(LIMIT, span, format!("this iterates more often than the limit of {MAX_VALUE_BYTES} times"));
        }

        let arguments: Vec<Operand> = operands.iter().flatten().copied().collect();
        let accumulators = usize::from(iterator.accumulates());
        let Some(arrays_end) = arguments.len().checked_sub(accumulators).filter(|&end| end >= shared_count) else {
            return refuse(TYPE, span, format!("`{}` needs a starting value as its last argument", iterator.text()));
        };
        let mut passed = arguments.clone();
        for array in &mut passed[shared_count..arrays_end] {
            array.ty = self.iterated_element(*array, &iteration.sizes)?;
        }
        let mut signature = self.signature(id, &iterate.callee, passed.first().copied())?;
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
        self.emit_call(id, signature, Some(iteration), arguments)
    }

    fn iterated_element(&self, array: Operand, sizes: &[u32]) -> Result<Type> {
        sizes.iter().rev().try_fold(array.ty, |ty, &size| match self.array(Operand { ty, ..array })? {
            (element, length) if length == size => Ok(element),
            _ => refuse(TYPE, array.span, format!("expected an array of {size}, found `{}`", self.show(ty))),
        })
    }

    fn check_accumulator(&self, iterator: IteratorKind, signature: &Signature, span: Span) -> Result<()> {
        let only_result = iterator != IteratorKind::Mapfold;
        if signature.outputs.last() == signature.inputs.last() && (!only_result || signature.outputs.len() == 1) {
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

    fn emit_call(
        &mut self,
        id: ExprId,
        signature: Signature,
        iteration: Option<Iteration>,
        mut children: Vec<Operand>,
    ) -> Result<Values> {
        let (span, Signature { callee, shown, outputs, .. }) = (self.span(id), signature);
        if callee.is_unsafe(&self.globals.program.nodes) && !self.node.is_unsafe {
            return refuse(
                TYPE,
                span,
                format!("{shown} is unsafe, so `{}` must be declared `unsafe` too", self.node.name),
            );
        }
        let mut reset = None;
        if callee.is_stateful(&self.globals.program.nodes) {
            self.use_state(&shown, span)?;
            self.globals.program.facts[id].calls_stateful_node = true;
            reset = self.reset_condition()?;
        }
        children.extend(reset);
        let call = Call { callee, iteration, has_reset: reset.is_some() };
        Ok(self.emit_results(Head::Call(call.into()), &children, &outputs, span))
    }

    fn signature(&self, id: ExprId, callee: &syntax::Callee<'_>, first_argument: Option<Operand>) -> Result<Signature> {
        match *callee {
            syntax::Callee::Printf => self.printf_signature(id),
            syntax::Callee::Named(name) if self.is_printf(callee) => {
                if self.globals.file.opens_iostream {
                    return self.printf_signature(id);
                }
                let error = Diagnostic::error(NAME, name.span, "`printf` is not in scope");
                Err(error.with_help("start the file with `open Iostream`, or write `Iostream.printf`").into())
            }
            syntax::Callee::Operator(operator) => {
                let ty = first_argument.map_or(Ok(operator.operand_type().unwrap_or(Type::INT)), |first| {
                    self.operand_type(operator, first)
                })?;
                let (inputs, outputs) = (vec![ty; operator.arity()], vec![operator.result_type()]);
                Ok(Signature {
                    callee: Callee::Operator(operator),
                    shown: format!("`{}`", operator.text()),
                    inputs,
                    outputs,
                })
            }
            syntax::Callee::Named(name) => {
                let rank = self.globals.nodes.find(name)?;
                let node = &self.globals.program.nodes[rank];
                let type_of = |var: Var| node[var].ty;
                let (inputs, outputs) = (node.inputs().map(type_of).collect(), node.outputs().map(type_of).collect());
                Ok(Signature { callee: Callee::Node(rank), shown: format!("`{}`", name.text), inputs, outputs })
            }
        }
    }

    fn is_printf(&self, callee: &syntax::Callee<'_>) -> bool {
        match callee {
            syntax::Callee::Printf => true,
            syntax::Callee::Named(name) => name.text == "printf" && self.globals.nodes.get(name.text).is_none(),
            syntax::Callee::Operator(_) => false,
        }
    }

    /// The operand that stands where a format belongs, if the expression `id` calls `printf`.
    pub(super) fn format_of(&self, id: ExprId) -> Option<ExprId> {
        let expr = &self.globals.file.expressions[id];
        match &expr.kind {
            ExprKind::Call(callee) if self.is_printf(callee) => expr.operands.first().copied(),
            ExprKind::Iterate(iterate) if self.is_printf(&iterate.callee) && iterate.shared_count > 0 => {
                Some(expr.operands[iterate.size_count])
            }
            _ => None,
        }
    }

    fn printf_signature(&self, id: ExprId) -> Result<Signature> {
        let place = self.format_of(id).unwrap_or(id);
        let ExprKind::Text(format) = &self.globals.file.expressions[place].kind else {
            return refuse(TYPE, self.span(place), "the first argument of `printf` must be a string literal");
        };
        let mut inputs = Vec::new();
        for piece in pieces(format) {
            match piece {
                Piece::Text(_) => {}
                Piece::Argument(ty) => inputs.push(ty),
                Piece::Invalid => {
                    return refuse(TYPE, self.span(place), "a `%` in a format must start `%d`, `%f`, `%b` or `%%`");
                }
            }
        }
        let shown = "`printf` with this format".to_owned();
        Ok(Signature { callee: Callee::Printf(format.clone()), shown, inputs, outputs: Vec::new() })
    }

    fn span(&self, id: ExprId) -> Span {
        self.globals.file.expressions[id].span
    }
}
