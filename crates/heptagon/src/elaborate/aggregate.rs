//! Arrays and records.

use shoal_source::Span;

use super::expression::{Operand, Source};
use super::node::Scope;
use crate::constant::Value;
use crate::error::{Result, TYPE, refuse};
use crate::normal::Head;
use crate::syntax::{ExprKind, Path};
use crate::types::{Type, UNKNOWN_LENGTH};

impl<'t> Scope<'_, 't> {
    pub(super) fn aggregate(&mut self, kind: &ExprKind<'t>, operands: &[Operand], span: Span) -> Result<Operand> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (head, children, ty) = match kind {
            ExprKind::Array => {
                operands.iter().try_for_each(|&element| self.expect(element, first.ty))?;
                let ty = self.array_type(first.ty, operands.len() as u32, span)?;
                return Ok(self.literal_of(ty, operands, span));
            }
            ExprKind::Record(names) => return self.record(names, operands, span),
            ExprKind::Repeat => {
                let ty = self.array_type(first.ty, self.size(last)?, span)?;
                if let Some(element) = first.constant() {
                    return Ok(self.literal(ty, Value::Repeat(element), span));
                }
                (Head::Repeat, &operands[..1], ty)
            }
            ExprKind::Concat => {
                let ((element, left), (_, right)) = (self.array(first)?, self.array(last)?);
                let wanted = self.array_type(element, right, last.span)?;
                self.expect(last, wanted)?;
                let length =
                    if left == UNKNOWN_LENGTH || right == UNKNOWN_LENGTH { UNKNOWN_LENGTH } else { left + right };
                (Head::Concat, operands, self.array_type(element, length, span)?)
            }
            ExprKind::Index => {
                let rank = self.static_index(first, last)?.unwrap_or(0);
                (Head::Part(rank), &operands[..1], self.array(first)?.0)
            }
            ExprKind::Slice => {
                let (from, to) = (self.static_index(first, operands[1])?, self.static_index(first, last)?);
                let length = match from.zip(to) {
                    Some((from, to)) if to < from => {
                        return refuse(TYPE, span, format!("the slice from {from} to {to} has no elements"));
                    }
                    Some((from, to)) => to - from + 1,
                    None => UNKNOWN_LENGTH,
                };
                let ty = self.array_type(self.array(first)?.0, length, span)?;
                (Head::Slice { first: from.unwrap_or(0) }, &operands[..1], ty)
            }
            ExprKind::IndexOr => {
                self.expect(last, self.element(first, &operands[1..2])?)?;
                (Head::IndexOr, operands, last.ty)
            }
            ExprKind::IndexClamped => (Head::IndexClamped, operands, self.element(first, &operands[1..])?),
            ExprKind::Update => {
                self.expect(last, self.element(first, &operands[1..operands.len() - 1])?)?;
                (Head::Update, operands, first.ty)
            }
            ExprKind::Field(name) => {
                let (rank, ty) = self.field(first.ty, **name)?;
                (Head::Part(rank), operands, ty)
            }
            ExprKind::SetField(name) => {
                let (rank, ty) = self.field(first.ty, **name)?;
                self.expect(last, ty)?;
                (Head::SetField(rank), operands, first.ty)
            }
            _ => unreachable!("this form has nothing to do with arrays or records"),
        };
        Ok(self.emit(head, children, ty, span))
    }

    pub(super) fn array_type(&mut self, element: Type, length: u32, span: Span) -> Result<Type> {
        self.globals.program.types.array(element, length, span)
    }

    /// The element type and length.
    pub(super) fn array(&self, operand: Operand) -> Result<(Type, u32)> {
        match self.globals.program.types.as_array(operand.ty) {
            Some(array) => Ok(array),
            None => refuse(TYPE, operand.span, format!("expected an array, found `{}`", self.show(operand.ty))),
        }
    }

    /// The type of what lies at `indices` in `array`.
    fn element(&self, array: Operand, indices: &[Operand]) -> Result<Type> {
        indices.iter().try_fold(array.ty, |ty, &index| {
            self.expect(index, Type::INT)?;
            Ok(self.array(Operand { ty, ..array })?.0)
        })
    }

    /// `None` if it depends on a static parameter that has no value yet.
    fn static_index(&self, array: Operand, index: Operand) -> Result<Option<u32>> {
        let (_, length) = self.array(array)?;
        let position = self.static_int(index, "an index in `a[i]`, unlike one in `a[>i<]` or `a.[i] default d`,")?;
        let Some(position) = position else { return Ok(None) };
        match u32::try_from(position) {
            Ok(position) if position < length || length == UNKNOWN_LENGTH => Ok(Some(position)),
            _ => refuse(TYPE, index.span, format!("index {position} is out of range for `{}`", self.show(array.ty))),
        }
    }

    /// The rank and type of a field of `record`.
    fn field(&mut self, record: Type, name: Path<'t>) -> Result<(u32, Type)> {
        let (owner, rank) = self.find(name, |module| &module.fields)?;
        if owner != record {
            let (owner, record) = (self.show(owner), self.show(record));
            return refuse(TYPE, name.span, format!("`{}` is a field of `{owner}`, not of `{record}`", name.text));
        }
        Ok((rank, self.globals.program.types.fields(owner)[rank as usize].ty))
    }

    fn record(&mut self, names: &[Path<'t>], values: &[Operand], span: Span) -> Result<Operand> {
        let (ty, _) = self.find(names[0], |module| &module.fields)?;
        let mut by_rank = vec![None; self.globals.program.types.fields(ty).len()];
        for (&name, &value) in names.iter().zip(values) {
            let (rank, field_type) = self.field(ty, name)?;
            self.expect(value, field_type)?;
            if by_rank[rank as usize].replace(value).is_some() {
                return refuse(TYPE, name.span, format!("the field `{}` is given twice", name.text));
            }
        }
        if let Some(missing) = by_rank.iter().position(Option::is_none) {
            let missing = &self.globals.program.types.fields(ty)[missing].name;
            return refuse(TYPE, span, format!("this `{}` lacks the field `{missing}`", self.show(ty)));
        }
        Ok(self.literal_of(ty, &by_rank.into_iter().flatten().collect::<Vec<_>>(), span))
    }

    fn literal_of(&mut self, ty: Type, parts: &[Operand], span: Span) -> Operand {
        let Some(parts) = parts.iter().map(|part| part.constant()).collect() else {
            return self.emit(Head::Aggregate, parts, ty, span);
        };
        let program = &mut self.globals.program;
        Operand { source: Source::Constant(program.constants.aggregate(&program.types, ty, parts)), ty, span }
    }
}
