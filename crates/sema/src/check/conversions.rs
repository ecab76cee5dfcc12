//! Which values may be stored, passed and used where.

use shoal_source::{Diagnostic, MAX_DIAGNOSTICS};

use super::Checker;
use super::flow::Fact;
use crate::tree::*;
use crate::{Number, Shape, Type};

/// Where a value is going, which decides how it converts and what a failure is called.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Store,
    Argument,
    /// An element of an array literal, which may have to be laid out as data.
    Element,
}

impl Checker<'_> {
    /// Checks `value` as something that will be converted to `target`, and returns its own type.
    pub(super) fn converted(&mut self, value: ExprId, target: Type, usage: Use) -> Type {
        let ty = self.expression_for(value, target);
        self.convert(value, ty, target, usage);
        ty
    }

    pub(super) fn convert(&mut self, value: ExprId, from: Type, to: Type, usage: Use) {
        if self.converts(from, to, usage) {
            return;
        }
        if self.converts(from.non_null(), to, usage) {
            self.non_null(value, from);
            return;
        }
        let category = if usage == Use::Argument { "bad-call" } else { "type-mismatch" };
        let message = format!("expected `{}`, found `{}`", self.spell(to), self.spell(from));
        let error = Diagnostic::error(category, self.program.span(value), message);
        let help = match (self.shape(from), self.shape(to)) {
            (Shape::Number(_), Shape::Number(to)) => {
                Some(format!("write `{}(...)` to drop the fraction", to.keyword()))
            }
            (Shape::Null, _) if to.is_reference() => Some(format!("only `{}?` can hold `null`", self.spell(to))),
            _ if from.bare() == to.bare() => Some("`val`, `[~]` and strings are read-only; `var` is not".to_owned()),
            (from, to) => self.advice_if_opaque(to).or_else(|| self.advice_if_opaque(from)),
        };
        self.report(help.into_iter().fold(error, Diagnostic::with_help));
    }

    pub(super) fn advice_if_opaque(&self, shape: Shape) -> Option<String> {
        // The search is linear, so it is not made for errors that nobody will see.
        (self.errors.len() < MAX_DIAGNOSTICS).then(|| self.program.advice_if_opaque(shape)).flatten()
    }

    pub(super) fn converts(&self, from: Type, to: Type, usage: Use) -> bool {
        match (self.shape(from), self.shape(to)) {
            (Shape::Unknown, _) | (_, Shape::Unknown) => true,
            (Shape::Number(from), Shape::Number(to)) => to.is_float() || !from.is_float(),
            (Shape::Struct(_) | Shape::Array(_), _) if to == Type::INT => usage == Use::Store && !from.is_nullable(),
            _ => self.is_subtype(from, to),
        }
    }

    /// Whether every `from`, as it stands, is also a `to`.
    fn is_subtype(&self, from: Type, to: Type) -> bool {
        let keeps_null_out = to.is_nullable() || !from.is_nullable();
        let keeps_writes_out = to.is_read_only() || !from.is_read_only();
        match (self.shape(from), self.shape(to)) {
            (Shape::Unknown, _) | (_, Shape::Unknown) => true,
            (Shape::Null, _) => to.may_be_null(),
            (Shape::Number(from), Shape::Number(to)) => from.is_float() == to.is_float(),
            (Shape::Struct(ours), Shape::Struct(theirs)) => {
                ours == theirs && keeps_null_out && (keeps_writes_out || self.program[ours].is_immutable)
            }
            (Shape::Array(ours), Shape::Array(theirs)) => {
                // A `val` table has non-null elements. It may pass for nullable ones, since it cannot be written.
                let is_table = from.is_read_only() && ours.is_reference() && !ours.is_nullable();
                let fits = ours == theirs || is_table && self.is_subtype(ours, self.inferred.types.read_only(theirs));
                keeps_null_out && keeps_writes_out && fits
            }
            (Shape::Function(ours, our_result), Shape::Function(theirs, their_result)) => {
                ours == theirs && keeps_null_out && self.is_subtype(our_result, their_result)
            }
            _ => false,
        }
    }

    /// Insists that `expr`, of type `ty`, is not null.
    pub(super) fn non_null(&mut self, expr: ExprId, ty: Type) -> Type {
        if !ty.may_be_null() {
            return ty;
        }
        // One missing test is one error, however often the path is used.
        let path = self.path(expr, true);
        if !self.reported_paths.iter().any(|&(reported, _)| Some(reported) == path)
            && self.errors.len() < MAX_DIAGNOSTICS
        {
            self.reported_paths.extend(path.map(|path| (path, self.errors.len())));
            let help = match path {
                Some(Fact::NonNull(variable)) => format!("test it first, as in `if ({})`", self.name(variable)),
                _ => {
                    "test it first; a call or a store forgets tests of fields and elements, but not of variables".into()
                }
            };
            let message = format!("this `{}` may be null", self.spell(ty));
            self.report(Diagnostic::error("maybe-null", self.program.span(expr), message).with_help(help));
        }
        if ty == Type::NULL { Type::UNKNOWN } else { ty.non_null() }
    }

    /// Checks an operand that must be a number.
    pub(super) fn number(&mut self, expr: ExprId) -> Type {
        let ty = self.expression(expr);
        self.require_number(expr, ty)
    }

    pub(super) fn require_number(&mut self, expr: ExprId, ty: Type) -> Type {
        if ty.number().is_some() || ty == Type::UNKNOWN {
            return ty;
        }
        let message = format!("expected a number, found `{}`", self.spell(ty));
        let error = Diagnostic::error("type-mismatch", self.program.span(expr), message);
        let is_text = self.shape(ty) == Shape::Array(Type::of_number(Number::U8));
        self.report(if is_text {
            error.with_help("strings have no operators; see `sys.str.concat` and `compare`")
        } else {
            error
        })
    }

    /// Checks an operand that must be an integer.
    pub(super) fn integer(&mut self, expr: ExprId) -> Type {
        let ty = self.expression(expr);
        self.require_integer(expr, ty)
    }

    pub(super) fn require_integer(&mut self, expr: ExprId, ty: Type) -> Type {
        if ty == Type::INT || ty == Type::UNKNOWN {
            return ty;
        }
        self.error("type-mismatch", expr, format!("expected an integer, found `{}`", self.spell(ty)))
    }

    /// The type of a missing arm: the zero of the other arm's type.
    pub(super) fn zero_of(&mut self, ty: Type) -> Type {
        self.defaults_to_int |= ty == Type::UNKNOWN;
        ty.or_null()
    }
}
