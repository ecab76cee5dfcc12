//! Reading traces as people save them: with commas, semicolons or tabs, a header, and comments.

use super::fields::{COMMENT_STARTS, Field, Fields, describe_word};
use super::header::{self, Column, looks_like_header};
use super::{ABSENT, Trace, TraceError};
use crate::normal::{Node, Var};
use crate::types::Type;

/// Reads the lines of one trace, in order. [`Trace::reader`] makes one.
///
/// Values are apart by blanks, commas or semicolons, and may be quoted. A comment runs from `#`, `--` or `//` to the
/// end of the line, or from `(*` to `*)` within it. The first row may be a header that names the inputs in any order:
/// an array or record by its name, or each of its scalars as `t[0]` or `p.x`. Columns that it gives other names are
/// passed over. Bools may be `0` and `1`, and bools and constructors may be in any case.
#[derive(Clone, Debug)]
pub struct TraceReader<'a> {
    trace: &'a Trace<'a>,
    columns: Vec<Option<Column>>,
    /// What parts the cells of the header, if there is one and that is more than blanks.
    separator: Option<char>,
    is_at_start: bool,
}

/// What a row has for a column.
struct Cell<'l> {
    input: Var,
    place: Field<'l>,
    is_absent: bool,
}

pub(super) fn is_instant(node: &Node, line: &str) -> bool {
    Fields::new(line).any(|field| !field.text.is_empty()) || (node.input_count == 0 && line.trim_ascii().is_empty())
}

impl<'a> TraceReader<'a> {
    pub(super) fn new(trace: &'a Trace<'a>) -> Self {
        Self { trace, columns: header::in_order(trace).map(Some).collect(), separator: None, is_at_start: true }
    }

    /// Takes the next line. If that is an instant, stores its values in `inputs` and returns true.
    ///
    /// `inputs` is a buffer of [`Trace::input_size`].
    ///
    /// # Errors
    /// If a value is malformed, missing, surplus or ambiguous, or is present or absent against its clock. Or if a
    /// header does not name each input once.
    pub fn read(&mut self, line: &str, inputs: &mut [u8]) -> Result<bool, TraceError> {
        if self.is_at_start && line.starts_with("sep=") {
            return Ok(false);
        }
        if !is_instant(self.trace.node, line) {
            return if self.is_at_start { self.refuse_header_in_comment(line).map(|()| false) } else { Ok(false) };
        }
        let values = self.read_values(line, inputs);
        if !std::mem::take(&mut self.is_at_start) || !looks_like_header(self.trace.node, line) {
            return values.map(|()| true);
        }
        // An input `up` and a constructor `Up` differ only in case, and then the exact spelling decides.
        let node = self.trace.node;
        let is_input = |field: Field<'_>| node.inputs().any(|input| node.name_of(input) == field.text);
        if values.is_ok() && !Fields::new(line).all(is_input) {
            return Ok(true);
        }
        self.columns = header::parse(self.trace, line)?;
        // Tabs in a row only line up the text.
        self.separator =
            [';', ',', '\t'].into_iter().find(|&mark| line.trim_ascii().contains(mark) && !line.contains("\t\t"));
        if line.starts_with('\t') && self.separator == Some('\t') {
            self.columns.insert(0, None);
        }
        Ok(false)
    }

    /// Some tools write the header as a comment. If it gives other columns, to heed it or not would be a guess.
    fn refuse_header_in_comment(&self, line: &str) -> Result<(), TraceError> {
        let text = COMMENT_STARTS.iter().find_map(|start| line.trim_ascii_start().strip_prefix(start));
        let columns = text.and_then(|text| header::parse(self.trace, text).ok()).unwrap_or_default();
        let is_only_inputs = columns.iter().all(Option::is_some);
        if is_only_inputs && !columns.iter().flatten().is_sorted_by_key(|column| column.offset) {
            let message = "this comment lists the inputs out of order; to make it a header, take away its mark";
            return Err(TraceError { column: 1, message: message.to_owned() });
        }
        Ok(())
    }

    pub(super) fn read_values(&self, line: &str, inputs: &mut [u8]) -> Result<(), TraceError> {
        // Under a header with tabs they part cells, which may be empty, and are not just blanks.
        let cells = (self.separator == Some('\t')).then(|| line.replace('\t', ";"));
        let mut fields = Fields::new(cells.as_deref().unwrap_or(line));
        if let Some(separator) = self.separator {
            fields.has_decimal_commas = separator != ',';
        }
        let mut places = Vec::with_capacity(self.columns.len());
        for &column in &self.columns {
            match (column, self.separator) {
                (Some(column), _) => places.push(self.read_column(column, &mut fields, inputs)?),
                (None, Some(separator)) => fields.skip_cell(if separator == ',' { ',' } else { ';' }),
                (None, None) if fields.next().is_some() => {}
                (None, None) => {
                    return Err(Field::end_of(line).error(line, "this row is shorter than the header".to_owned()));
                }
            }
        }
        if let Some(surplus) = fields.find(|field| !field.text.is_empty()) {
            let (name, found) = (&self.trace.node.name, describe_word(Some(surplus.text)));
            let has_floats = self.columns.iter().flatten().any(|column| column.ty == Type::FLOAT);
            let hint =
                if has_floats && line.contains(',') { "; if a comma here is decimal, write a point" } else { "" };
            return Err(
                surplus.error(line, format!("`{name}` has no more inputs, but the line goes on with {found}{hint}"))
            );
        }
        self.check_presence(&places, line, inputs)
    }

    fn read_column<'l>(
        &self,
        column: Column,
        fields: &mut Fields<'l>,
        inputs: &mut [u8],
    ) -> Result<Cell<'l>, TraceError> {
        let Column { input, ty, offset } = column;
        let mut ahead = *fields;
        let first = ahead.next();
        let is_absent = match first {
            Some(field) => field.text == ABSENT || field.text.is_empty(),
            // An empty cell at the end of a row is just a separator.
            None => ahead.follows_separator && self.trace.node[input].clock.is_some(),
        };
        if is_absent {
            *fields = ahead;
        } else {
            self.trace.each_scalar(ty, offset, &mut |ty, offset| {
                let (bits, size) = (self.scalar(ty, input, fields)?, self.trace.types.extent(ty).size as usize);
                inputs[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                Ok(())
            })?;
        }
        Ok(Cell { input, place: first.unwrap_or(Field::end_of(fields.line)), is_absent })
    }

    /// A sampler's mistake comes first: what it samples cannot be judged without it.
    fn check_presence(&self, cells: &[Cell<'_>], line: &str, inputs: &[u8]) -> Result<(), TraceError> {
        let node = self.trace.node;
        let wrong = cells.iter().filter(|cell| cell.is_absent == self.trace.is_present(cell.input, inputs, &[]));
        let Some(cell) = wrong.min_by_key(|cell| node.samplings(node[cell.input].clock).count()) else { return Ok(()) };
        let name = node.name_of(cell.input);
        let message = match (cell.is_absent, cell.place.text) {
            (true, "") => format!("this cell is empty, but `{name}` is present at this instant"),
            (true, _) => format!("by its clock `{name}` is present at this instant, so it needs a value"),
            (false, _) => format!("by its clock `{name}` is absent at this instant, so write `.`"),
        };
        Err(cell.place.error(line, message))
    }

    /// The bits of the next value, which is a part of `input`.
    fn scalar(&self, ty: Type, input: Var, fields: &mut Fields<'_>) -> Result<u32, TraceError> {
        let line = fields.line;
        let field = if ty == Type::FLOAT { fields.next_number() } else { fields.next() };
        let (place, name) = (field.unwrap_or(Field::end_of(line)), self.trace.node.name_of(input));
        if ty == Type::FLOAT && may_have_thousands(place.text) {
            let message = format!(
                "the comma in `{}` may be decimal or may mark thousands; write a point, or nothing",
                place.text
            );
            return Err(place.error(line, message));
        }
        field.and_then(|field| self.parse(ty, field.text)).ok_or_else(|| {
            let found = describe_word(field.map(|field| field.text));
            place.error(line, format!("expected {} for `{name}`, found {found}", self.describe(ty)))
        })
    }

    fn parse(&self, ty: Type, word: &str) -> Option<u32> {
        let constructors = || (0..).zip(self.trace.types.constructors(ty));
        match (ty, word) {
            (Type::INT, _) => word.strip_suffix(".0").unwrap_or(word).parse().ok().map(i32::cast_unsigned),
            (Type::FLOAT, _) => word.parse().or_else(|_| word.replacen(',', ".", 1).parse()).ok().map(f32::to_bits),
            (Type::BOOL, "0" | "1") => Some((word == "1").into()),
            _ => {
                let in_any_case = || only(constructors().filter(|(_, name)| name.eq_ignore_ascii_case(word)));
                constructors().find(|(_, name)| ***name == *word).or_else(in_any_case).map(|(rank, _)| rank)
            }
        }
    }

    fn describe(&self, ty: Type) -> String {
        match ty {
            Type::INT => "a 32-bit int".to_owned(),
            Type::FLOAT => "a float".to_owned(),
            Type::BOOL => "`true` or `false`".to_owned(),
            _ => format!("a constructor of `{}`", self.trace.types.show(ty)),
        }
    }
}

/// The item, if there is exactly one.
fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// As in `1,250`.
fn may_have_thousands(number: &str) -> bool {
    let Some((whole, rest)) = number.trim_start_matches(['+', '-']).split_once(',') else { return false };
    (1..=3).contains(&whole.len())
        && !whole.starts_with('0')
        && rest.len() == 3
        && rest.bytes().all(|byte| byte.is_ascii_digit())
}
