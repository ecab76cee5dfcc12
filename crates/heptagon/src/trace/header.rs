//! The row of names that a trace may start with.

use std::collections::HashMap;

use shoal_source::closest_name;

use super::fields::{Field, Fields, describe_word};
use super::{Trace, TraceError};
use crate::normal::{Node, Var};
use crate::types::Type;

/// An input, or one scalar of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    pub(super) input: Var,
    pub(super) ty: Type,
    pub(super) offset: usize,
}

/// The columns of a trace without a header.
pub(super) fn in_order(trace: &Trace<'_>) -> impl Iterator<Item = Column> {
    let column = |(input, &offset): (Var, &u64)| Column { input, ty: trace.node[input].ty, offset: offset as usize };
    trace.node.inputs().zip(&trace.inputs.offsets).map(column)
}

/// Whether no field is a number, and one at least names an input.
pub(super) fn looks_like_header(node: &Node, line: &str) -> bool {
    let is_number =
        |field: Field<'_>| field.text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first));
    Fields::new(line).any(|field| names_an_input(node, field)) && !Fields::new(line).any(is_number)
}

fn names_an_input(node: &Node, field: Field<'_>) -> bool {
    let name = field.text.split(['[', '.']).next().unwrap_or_default();
    node.inputs().any(|input| node.name_of(input).eq_ignore_ascii_case(name))
}

/// The columns that `line` names. One that is no input, such as a time or a remark, is `None`.
pub(super) fn parse(trace: &Trace<'_>, line: &str) -> Result<Vec<Option<Column>>, TraceError> {
    let fields: Vec<Field<'_>> = Fields::new(line).collect();
    let mut missing = expected_columns(trace, &fields);
    let mut columns = Vec::new();
    for &field in &fields {
        let in_any_case = || missing.keys().filter(|name| name.eq_ignore_ascii_case(field.text)).min().cloned();
        let name = if missing.contains_key(field.text) { Some(field.text.to_owned()) } else { in_any_case() };
        let column = name.and_then(|name| missing.remove(&name));
        if column.is_none() && names_an_input(trace.node, field) {
            let shown = describe_word(Some(field.text));
            return Err(field.error(line, format!("the header names {shown} twice, or the input has no such part")));
        }
        columns.push(column);
    }
    let Some((name, _)) = missing.iter().min_by_key(|(_, column)| column.offset) else { return Ok(columns) };
    let strangers = fields.iter().zip(&columns).filter(|(_, column)| column.is_none()).map(|(field, _)| field.text);
    let hint = closest_name(name, strangers).map(|close| format!("; is `{close}` meant to be it?")).unwrap_or_default();
    Err(Field::end_of(line).error(line, format!("the header has no column for the input `{name}`{hint}")))
}

/// Each input by its name, or by those of its scalars if `fields` has any of them.
fn expected_columns(trace: &Trace<'_>, fields: &[Field<'_>]) -> HashMap<String, Column> {
    let mut expected = HashMap::new();
    for column in in_order(trace) {
        let name = trace.node.name_of(column.input);
        let is_part =
            |field: &Field<'_>| field.text.split_once(['[', '.']).is_some_and(|(of, _)| of.eq_ignore_ascii_case(name));
        let mut parts = Vec::new();
        if fields.iter().any(is_part) {
            trace.named_scalars(name.to_owned(), column.ty, column.offset, &mut parts);
        } else {
            parts.push((name.to_owned(), column.ty, column.offset));
        }
        expected.extend(parts.into_iter().map(|(name, ty, offset)| (name, Column { ty, offset, ..column })));
    }
    expected
}
