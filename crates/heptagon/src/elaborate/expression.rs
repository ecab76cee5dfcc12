//! The walk over an expression, and scalar operations.

use shoal_source::{Diagnostic, Span};
use smallvec::{SmallVec, smallvec};

use super::node::Scope;
use crate::constant::{Constant, Value};
use crate::error::{Result, TYPE, plural, refuse, unknown};
use crate::normal::{Equation, Head, Var};
use crate::operator::Operator;
use crate::syntax::{ExprId, ExprKind, Name, Term};
use crate::types::Type;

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

impl Scope<'_, '_> {
    pub(super) fn term(&mut self, term: Term) -> Result<Values> {
        let expressions = &self.globals.file.expressions;
        let mut stack: Vec<Values> = Vec::new();
        for (id, expr) in (term.first..).zip(&expressions[term.first..=term.root]) {
            let first_operand = stack.len() - expr.operands.len();
            self.refuse_strings(expr.operands.iter().filter(|&&operand| Some(operand) != self.format_of(id)))?;
            let values = self.expression(id, &stack[first_operand..])?;
            self.globals.program.facts[id].arity = values.len() as u32;
            stack.truncate(first_operand);
            stack.push(values);
        }
        self.refuse_strings([term.root].iter())?;
        Ok(stack.swap_remove(0))
    }

    pub(super) fn single_term(&mut self, term: Term) -> Result<Operand> {
        let values = self.term(term)?;
        self.single(term.root, &values)
    }

    pub(super) fn constant(&mut self, term: Term, ty: Type) -> Result<Constant> {
        let value = self.single_term(term)?;
        self.expect(value, ty)?;
        require_static(value, "the value of a constant")
    }

    fn refuse_strings<'i>(&self, ids: impl Iterator<Item = &'i ExprId>) -> Result<()> {
        let mut expressions = ids.map(|&id| &self.globals.file.expressions[id]);
        match expressions.find(|expr| matches!(expr.kind, ExprKind::Text(_))) {
            Some(string) => refuse(TYPE, string.span, "a string can only be the format of `printf`"),
            None => Ok(()),
        }
    }

    fn expression(&mut self, id: ExprId, operands: &[Values]) -> Result<Values> {
        let expr = &self.globals.file.expressions[id];
        match &expr.kind {
            ExprKind::Text(_) => Ok(Values::new()),
            ExprKind::Tuple => Ok(operands.iter().flatten().copied().collect()),
            ExprKind::Call(callee) => self.call(id, callee, operands),
            ExprKind::Iterate(iterate) => self.iterate(id, iterate, operands),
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
        let expr = &self.globals.file.expressions[id];
        let span = expr.span;
        match expr.kind {
            ExprKind::Name(text) => self.name(id, Name { text, span }),
            ExprKind::Int(number) => Ok(self.literal(Type::INT, Value::Int(number), span)),
            ExprKind::Float(number) => Ok(self.literal(Type::FLOAT, Value::float(number), span)),
            ExprKind::Tag(text) => {
                let (ty, tag) = self.globals.constructors.find(Name { text, span })?;
                Ok(self.literal(ty, Value::Tag(tag), span))
            }
            ExprKind::Operator(operator) => self.operator(operator, operands, span),
            _ => self.aggregate(&expr.kind, operands, span),
        }
    }

    fn name(&mut self, id: ExprId, name: Name<'_>) -> Result<Operand> {
        if let Some(var) = self.variables.get(name.text) {
            return Ok(self.read(id, var, name.span));
        }
        let Some(constant) = self.globals.constants.get(name.text) else {
            let known = self.variables.names().chain(self.globals.constants.names());
            return unknown("variable or constant", name.text, name.span, known);
        };
        let ty = self.globals.program.constants.type_of(constant);
        Ok(Operand { source: Source::Constant(constant), ty, span: name.span })
    }

    /// Notes that the expression `id` reads `var`.
    pub(super) fn read(&mut self, id: ExprId, var: Var, span: Span) -> Operand {
        self.globals.program.facts[id].reads = Some(var);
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
        if !self.globals.program.types.is_scalar(ty) {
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
        let span = self.globals.file.expressions[id].span;
        refuse(TYPE, span, format!("expected one value, but this has {}", plural(values.len(), "value")))
    }

    pub(super) fn expect(&self, operand: Operand, ty: Type) -> Result<()> {
        if operand.ty == ty {
            return Ok(());
        }
        refuse(TYPE, operand.span, format!("expected `{}`, found `{}`", self.show(ty), self.show(operand.ty)))
    }

    pub(super) fn static_int(&self, operand: Operand, what: &str) -> Result<i32> {
        self.expect(operand, Type::INT)?;
        match self.globals.program.constants[require_static(operand, what)?] {
            Value::Int(number) => Ok(number),
            _ => unreachable!("a constant of type int is an int"),
        }
    }

    pub(super) fn size(&self, operand: Operand) -> Result<u32> {
        match self.static_int(operand, "a size")? {
            size @ 1.. => Ok(size as u32),
            size => refuse(TYPE, operand.span, format!("a size is at least 1, but this is {size}")),
        }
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
        let results: SmallVec<_> = types.iter().map(|&ty| self.add_variable(None, ty, span)).collect();
        let values =
            results.iter().zip(types).map(|(&var, &ty)| Operand { source: Source::Var(var), ty, span }).collect();
        self.node.equations.push(Equation { results, head, children, clock: None, span });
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

fn require_static(operand: Operand, what: &str) -> Result<Constant> {
    operand.constant().ok_or_else(|| {
        let error = Diagnostic::error(TYPE, operand.span, format!("{what} must be static"));
        error.with_help("literals, constants, and operators, arrays and records over them are static").into()
    })
}
