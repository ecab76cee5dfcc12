//! The walk over an expression, and scalar operations.

use shoal_source::{Diagnostic, Span};
use smallvec::{SmallVec, smallvec};

use super::node::Scope;
use crate::constant::{Constant, Value};
use crate::error::{NAME, Result, TYPE, plural, refuse};
use crate::normal::{Equation, Head, Role, Var};
use crate::operator::Operator;
use crate::structured::{Form, Item, Last, Outline, OutlineId};
use crate::syntax::{Expr, ExprId, ExprKind, Name, Path, Term};
use crate::types::{Type, UNKNOWN_LENGTH};

/// One value of an expression.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub(super) source: Source,
    pub(super) ty: Type,
    pub(super) span: Span,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Var(Var),
    /// Gets a variable, and so a clock, of its own each time an equation reads it.
    Constant(Constant),
}

impl Operand {
    pub(super) fn constant(self) -> Option<Constant> {
        match self.source {
            Source::Constant(constant) => Some(constant),
            Source::Var(_) => None,
        }
    }
}

/// All the values of an expression: tuples are flat.
pub(super) type Values = SmallVec<[Operand; 1]>;

impl<'t> Scope<'_, 't> {
    pub(super) fn expr(&self, id: ExprId) -> &'t Expr<'t> {
        &self.frame.expressions[id]
    }

    pub(super) fn term(&mut self, term: Term) -> Result<(Values, OutlineId)> {
        self.count_expansion(term)?;
        let (mut stack, mut outlines): (Vec<Values>, Vec<OutlineId>) = (Vec::new(), Vec::new());
        for id in term.first..=term.root {
            let first_operand = stack.len() - self.expr(id).operands.len();
            let (operands, operand_outlines) = (&stack[first_operand..], &outlines[first_operand..]);
            let (values, outline) = match self.inlined_definition(id)? {
                Some(definition) => self.inline(id, definition, operands, operand_outlines)?,
                None => {
                    self.form = Form::Plain;
                    let values = self.expression(id, operands)?;
                    let outline = self.outline(self.form, operand_outlines, values.len(), self.expr(id).span);
                    (values, outline)
                }
            };
            stack.truncate(first_operand);
            outlines.truncate(first_operand);
            stack.push(values);
            outlines.push(outline);
        }
        Ok((stack.swap_remove(0), outlines[0]))
    }

    pub(super) fn outline(&mut self, form: Form, operands: &[OutlineId], arity: usize, span: Span) -> OutlineId {
        self.outlines.push(Outline { form, operands: operands.into(), arity: arity as u32, span });
        self.outlines.len() as OutlineId - 1
    }

    pub(super) fn single_term(&mut self, term: Term) -> Result<(Operand, OutlineId)> {
        let (values, outline) = self.term(term)?;
        Ok((self.single(term.root, &values)?, outline))
    }

    pub(super) fn constant(&mut self, term: Term, ty: Type, what: &str) -> Result<Constant> {
        let (value, _) = self.single_term(term)?;
        self.expect(value, ty)?;
        require_static(value, what)
    }

    fn expression(&mut self, id: ExprId, operands: &[Values]) -> Result<Values> {
        let expr = self.expr(id);
        match &expr.kind {
            ExprKind::Tuple => {
                self.form = Form::Tuple;
                Ok(operands.iter().flatten().copied().collect())
            }
            ExprKind::Call(callee) => self.call(id, callee, operands),
            ExprKind::Iterate(iterate) => self.iterate(id, iterate, operands),
            ExprKind::Operator(name) => self.operator_use(id, **name, operands),
            ExprKind::Split(sampler) => self.split(**sampler, &operands[0], expr.span),
            ExprKind::Annotated(clock) => self.annotated(clock, &operands[0]),
            ExprKind::If | ExprKind::Fby | ExprKind::Pre | ExprKind::Arrow | ExprKind::When(_) | ExprKind::Merge(_) => {
                self.by_component(id, operands)
            }
            _ => {
                let singles = expr.operands.iter().zip(operands).map(|(&operand, values)| self.single(operand, values));
                let operands = singles.collect::<Result<SmallVec<[Operand; 3]>>>()?;
                Ok(smallvec![self.single_valued(id, &operands)?])
            }
        }
    }

    fn single_valued(&mut self, id: ExprId, operands: &[Operand]) -> Result<Operand> {
        let expr = self.expr(id);
        let span = expr.span;
        match expr.kind {
            ExprKind::Name(text) => self.name(Name { text, span }),
            ExprKind::Qualified(ref path) => self.named_constant(**path),
            ExprKind::Last(ref name) => self.last(**name, span),
            ExprKind::Int(number) => Ok(self.literal(Type::INT, Value::Int(number), span)),
            ExprKind::Float(number) => Ok(self.literal(Type::FLOAT, Value::float(number), span)),
            ExprKind::Text(ref text) => Ok(self.literal(Type::STRING, Value::Text(text.clone()), span)),
            ExprKind::Tag(ref path) => {
                let (ty, tag) = self.find(**path, |module| &module.constructors)?;
                Ok(self.literal(ty, Value::Tag(tag), span))
            }
            ExprKind::Reinit => self.expect(operands[1], operands[0].ty).map(|()| operands[1]),
            _ => self.aggregate(&expr.kind, operands, span),
        }
    }

    fn name(&mut self, name: Name<'t>) -> Result<Operand> {
        if self.frame.variables.contains(name.text) {
            return Ok(self.read(self.variable(name)?, name.span));
        }
        match self.frame.statics.iter().find(|(parameter, _)| parameter.text == name.text) {
            Some(&(_, constant)) => Ok(self.static_operand(constant, name.span)),
            None => self.named_constant(name.into()),
        }
    }

    fn named_constant(&mut self, path: Path<'t>) -> Result<Operand> {
        let nearby = self.frame.variables.names().chain(self.frame.statics.iter().map(|(name, _)| name.text));
        let constant = self.globals.names.find(self.frame.place, path, |module| &module.constants, nearby)?;
        Ok(self.static_operand(constant, path.span))
    }

    fn static_operand(&self, constant: Constant, span: Span) -> Operand {
        Operand { source: Source::Constant(constant), ty: self.globals.program.constants.type_of(constant), span }
    }

    fn last(&mut self, name: Name<'t>, span: Span) -> Result<Operand> {
        let var = self.variable(name)?;
        let Some(&Last { previous, initial, .. }) = self.lasts.get(&var) else {
            let error = Diagnostic::error(NAME, span, format!("`{}` is not declared `last`", name.text));
            let help = format!("declare it as `last {} : {} = ...`", name.text, self.show(self.node[var].ty));
            return Err(error.with_label(self.node[var].span, "it is declared here").with_help(help).into());
        };
        self.form = if initial.is_some() { Form::Plain } else { Form::UninitializedLast(var) };
        Ok(Operand { source: Source::Var(previous), ty: self.node[var].ty, span })
    }

    /// Notes that the current expression reads `var`.
    pub(super) fn read(&mut self, var: Var, span: Span) -> Operand {
        self.form = Form::Reads(var);
        Operand { source: Source::Var(var), ty: self.node[var].ty, span }
    }

    pub(super) fn literal(&mut self, ty: Type, value: Value, span: Span) -> Operand {
        Operand { source: Source::Constant(self.globals.program.constants.intern(ty, value)), ty, span }
    }

    pub(super) fn operator(&mut self, operator: Operator, operands: &[Operand], span: Span) -> Result<Operand> {
        let ty = self.operand_type(operator, operands[0])?;
        if let Some(wrong) = operands.iter().find(|operand| operand.ty != ty) {
            let message =
                format!("`{}` needs `{}` here, not `{}`", operator.text(), self.show(ty), self.show(wrong.ty));
            let error = Diagnostic::error(TYPE, wrong.span, message);
            return Err(Box::new(
                match operator.counterpart().filter(|other| other.operand_type() == Some(wrong.ty)) {
                    Some(other) => {
                        error.with_help(format!("on `{}` the operator is `{}`", self.show(wrong.ty), other.text()))
                    }
                    None => error,
                },
            ));
        }
        if let (Some(left), Some(right)) = (operands[0].constant(), operands[operands.len() - 1].constant()) {
            let constants = &self.globals.program.constants;
            let value = operator.apply(&constants[left], &constants[right]);
            return Ok(self.literal(operator.result_type(), value, span));
        }
        Ok(self.emit(Head::Operator(operator), operands, operator.result_type(), span))
    }

    /// The type that all operands must have, given the first.
    pub(super) fn operand_type(&self, operator: Operator, first: Operand) -> Result<Type> {
        let ty = operator.operand_type().unwrap_or(first.ty);
        if !self.globals.program.types.is_scalar(ty) || self.globals.program.types.holds_addresses(ty) {
            let message =
                format!("`{}` compares ints, floats, bools and enums, not `{}`", operator.text(), self.show(ty));
            return refuse(TYPE, first.span, message);
        }
        Ok(ty)
    }

    pub(super) fn single(&self, id: ExprId, values: &[Operand]) -> Result<Operand> {
        if let [only] = values {
            return Ok(*only);
        }
        refuse(TYPE, self.expr(id).span, format!("expected one value, but this has {}", plural(values.len(), "value")))
    }

    pub(super) fn expect(&self, operand: Operand, ty: Type) -> Result<()> {
        if self.globals.program.types.agree(operand.ty, ty) {
            return Ok(());
        }
        let (mut wanted, mut found) = (self.show(ty), self.show(operand.ty));
        if wanted == found {
            (wanted, found) = (self.show_qualified(ty), self.show_qualified(operand.ty));
        }
        refuse(TYPE, operand.span, format!("expected `{wanted}`, found `{found}`"))
    }

    /// `None` if it depends on a static parameter that has no value yet.
    pub(super) fn static_int(&self, operand: Operand, what: &str) -> Result<Option<i32>> {
        self.expect(operand, Type::INT)?;
        match self.globals.program.constants[require_static(operand, what)?] {
            Value::Int(number) => Ok(Some(number)),
            _ => Ok(None),
        }
    }

    pub(super) fn size(&self, operand: Operand) -> Result<u32> {
        match self.static_int(operand, "a size")? {
            None => Ok(UNKNOWN_LENGTH),
            Some(size @ 1..) => Ok(size as u32),
            Some(size) => refuse(TYPE, operand.span, format!("a size is at least 1, but this is {size}")),
        }
    }

    fn show_qualified(&self, ty: Type) -> String {
        let types = &self.globals.program.types;
        types.show_with(ty, &|named| {
            let module = types.module(named).map_or("Pervasives", |rank| self.globals.names.modules[rank].name);
            format!("{module}.{}", types.name(named))
        })
    }

    pub(super) fn show(&self, ty: Type) -> String {
        self.globals.program.types.show(ty)
    }

    /// Adds an equation with one result.
    pub(super) fn emit(&mut self, head: Head, operands: &[Operand], ty: Type, span: Span) -> Operand {
        self.emit_results(head, operands, &[ty], span)[0]
    }

    pub(super) fn emit_results(&mut self, head: Head, operands: &[Operand], types: &[Type], span: Span) -> Values {
        let children = operands.iter().map(|&operand| self.var_of(operand)).collect();
        let results: SmallVec<_> = types.iter().map(|&ty| self.add_variable(None, Role::Temporary, ty, span)).collect();
        let values =
            results.iter().zip(types).map(|(&var, &ty)| Operand { source: Source::Var(var), ty, span }).collect();
        self.block.items.push(Item::Operation(Equation { results, head, children, clock: None, span }));
        values
    }

    pub(super) fn var_of(&mut self, operand: Operand) -> Var {
        match operand.source {
            Source::Var(var) => var,
            Source::Constant(constant) => {
                let defined = self.emit(Head::Constant(constant), &[], operand.ty, operand.span);
                self.var_of(defined)
            }
        }
    }
}

pub(super) fn require_static(operand: Operand, what: &str) -> Result<Constant> {
    operand.constant().ok_or_else(|| {
        let error = Diagnostic::error(TYPE, operand.span, format!("{what} must be static"));
        error.with_help("literals, constants, and operators, arrays and records over them are static").into()
    })
}
