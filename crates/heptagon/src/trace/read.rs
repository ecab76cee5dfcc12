//! Reading traces as people save them: with commas, semicolons or tabs, a header, and comments.

use std::collections::HashMap;

use shoal_source::{closest_name, describe_char};

use super::{ABSENT, Trace, TraceError};
use crate::normal::{Node, Var};
use crate::types::Type;

const COMMENT_STARTS: [&str; 3] = ["#", "--", "//"];
const SEPARATORS: [char; 2] = [',', ';'];

/// Reads the lines of one trace, in order. [`Trace::reader`] makes one.
///
/// Values are apart by blanks, commas or semicolons, and may be quoted. A comment runs from `#`, `--` or `//` to the
/// end of the line, or from `(*` to `*)` within it. The first row may be a header that names the inputs in any order:
/// an array or record by its name, or each of its scalars as `t[0]` or `p.x`. Bools may be `0` and `1`, and bools and
/// constructors may be in any case.
#[derive(Clone, Debug)]
pub struct TraceReader<'a> {
    trace: &'a Trace<'a>,
    columns: Vec<Column>,
    is_at_start: bool,
}

/// An input, or one scalar of it.
#[derive(Clone, Copy, Debug)]
struct Column {
    input: Var,
    ty: Type,
    offset: usize,
}

pub(super) fn is_instant(node: &Node, line: &str) -> bool {
    Fields::new(line).any(|field| !field.text.is_empty()) || (node.input_count == 0 && line.trim_ascii().is_empty())
}

impl<'a> TraceReader<'a> {
    pub(super) fn new(trace: &'a Trace<'a>) -> Self {
        let column =
            |(input, &offset): (Var, &u64)| Column { input, ty: trace.node[input].ty, offset: offset as usize };
        Self { trace, columns: trace.node.inputs().zip(&trace.inputs.offsets).map(column).collect(), is_at_start: true }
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
        if !std::mem::take(&mut self.is_at_start) || !self.looks_like_header(line) {
            return values.map(|()| true);
        }
        // An input `up` and a constructor `Up` differ only in case, and then the exact spelling decides.
        let node = self.trace.node;
        let is_input = |field: Field<'_>| node.inputs().any(|input| node.name_of(input) == field.text);
        if values.is_ok() && !Fields::new(line).all(is_input) {
            return Ok(true);
        }
        self.columns = self.header(line)?;
        Ok(false)
    }

    /// Whether no field is a number, and one at least names an input.
    fn looks_like_header(&self, line: &str) -> bool {
        let node = self.trace.node;
        let names_input = |field: Field<'_>| {
            let name = field.text.split(['[', '.']).next().unwrap_or_default();
            node.inputs().any(|input| node.name_of(input).eq_ignore_ascii_case(name))
        };
        let is_number =
            |field: Field<'_>| field.text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first));
        Fields::new(line).any(names_input) && !Fields::new(line).any(is_number)
    }

    fn header(&self, line: &str) -> Result<Vec<Column>, TraceError> {
        let (node, whole) = (self.trace.node, Self::new(self.trace).columns);
        let mut fields: Vec<Field<'_>> = Fields::new(line).collect();
        while fields.pop_if(|field| field.text.is_empty()).is_some() {}
        let mut missing: HashMap<String, Column> = HashMap::new();
        for column in whole {
            let name = node.name_of(column.input);
            let is_part = |field: &Field<'_>| {
                field.text.split_once(['[', '.']).is_some_and(|(of, _)| of.eq_ignore_ascii_case(name))
            };
            let mut parts = vec![(name.to_owned(), column.ty, column.offset)];
            if fields.iter().any(is_part) {
                parts.clear();
                self.trace.named_scalars(name.to_owned(), column.ty, column.offset, &mut parts);
            }
            missing.extend(parts.into_iter().map(|(name, ty, offset)| (name, Column { ty, offset, ..column })));
        }
        let mut columns = Vec::new();
        for (position, field) in fields.iter().enumerate() {
            let in_any_case = || only(missing.keys().filter(|name| name.eq_ignore_ascii_case(field.text))).cloned();
            let name = if missing.contains_key(field.text) { Some(field.text.to_owned()) } else { in_any_case() };
            let Some(column) = name.and_then(|name| missing.remove(&name)) else {
                let shown = describe_word(Some(field.text));
                return Err(field.error(
                    line,
                    match closest_name(field.text, missing.keys().map(String::as_str)) {
                        _ if fields[..position].iter().any(|earlier| earlier.text == field.text) => {
                            format!("the header names {shown} twice")
                        }
                        Some(close) => format!("`{}` has no input {shown}; did you mean `{close}`?", node.name),
                        None => format!("the header names {shown}, but `{}` has no such input", node.name),
                    },
                ));
            };
            columns.push(column);
        }
        match missing.iter().min_by_key(|(_, column)| column.offset) {
            Some((name, _)) => {
                Err(Field::end_of(line).error(line, format!("the header has no column for the input `{name}`")))
            }
            None => Ok(columns),
        }
    }

    /// Some tools write the header as a comment. If it gives another order, to heed it and to ignore it are both guesses.
    fn refuse_header_in_comment(&self, line: &str) -> Result<(), TraceError> {
        let text = COMMENT_STARTS.iter().find_map(|start| line.trim_ascii_start().strip_prefix(start));
        match text.filter(|text| self.looks_like_header(text)).map(|text| self.header(text)) {
            Some(Ok(columns)) if !columns.is_sorted_by_key(|column| column.offset) => Err(TraceError {
                column: 1,
                message: "this comment lists the inputs out of order; to make it a header, take away its mark"
                    .to_owned(),
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn read_values(&self, line: &str, inputs: &mut [u8]) -> Result<(), TraceError> {
        let (trace, node) = (self.trace, self.trace.node);
        let mut fields = Fields::new(line);
        let mut places = Vec::with_capacity(self.columns.len());
        for &Column { input, ty, offset } in &self.columns {
            let mut ahead = fields;
            let first = ahead.next();
            let is_given = !first.is_some_and(|field| field.text == ABSENT || field.text.is_empty());
            // A spreadsheet leaves a cell empty, and the last one of a row is just a separator.
            let is_given = is_given && !(first.is_none() && ahead.follows_separator && node[input].clock.is_some());
            places.push((input, first.unwrap_or(Field::end_of(line)), is_given));
            if !is_given {
                fields = ahead;
                continue;
            }
            trace.each_scalar(ty, offset, &mut |ty, offset| {
                let bits = self.scalar(ty, input, &mut fields)?;
                let size = trace.types.extent(ty).size as usize;
                inputs[offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                Ok(())
            })?;
        }
        if let Some(surplus) = fields.find(|field| !field.text.is_empty()) {
            let (name, found) = (&node.name, describe_word(Some(surplus.text)));
            let has_floats = self.columns.iter().any(|column| column.ty == Type::FLOAT);
            let hint =
                if has_floats && line.contains(',') { "; if a comma here is decimal, write a point" } else { "" };
            return Err(
                surplus.error(line, format!("`{name}` has no more inputs, but the line goes on with {found}{hint}"))
            );
        }
        // A sampler's mistake comes first: what it samples cannot be judged without it.
        let wrong = places.into_iter().filter(|&(input, _, is_given)| is_given != trace.is_present(input, inputs, &[]));
        let Some((input, place, is_given)) = wrong.min_by_key(|&(input, ..)| node.samplings(node[input].clock).count())
        else {
            return Ok(());
        };
        let name = node.name_of(input);
        Err(place.error(
            line,
            match is_given {
                true => format!("by its clock `{name}` is absent at this instant, so write `.`"),
                false => format!("by its clock `{name}` is present at this instant, so it needs a value"),
            },
        ))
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
            (Type::INT, _) => word.parse().ok().map(i32::cast_unsigned),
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

fn describe_word(word: Option<&str>) -> String {
    const LONGEST: usize = 40;
    let Some(word) = word else { return "the end of the line".to_owned() };
    match word.chars().find(|character| !character.is_ascii_graphic() && *character != ' ') {
        Some(odd) => describe_char(odd),
        None if word.is_empty() => "an empty field".to_owned(),
        None if word.len() > LONGEST => format!("`{}...`", &word[..LONGEST]),
        None => format!("`{word}`"),
    }
}

#[derive(Clone, Copy)]
struct Field<'a> {
    /// Without quotes.
    text: &'a str,
    start: usize,
}

impl Field<'_> {
    fn end_of(line: &str) -> Self {
        Self { text: "", start: line.trim_ascii_end().len() }
    }

    fn error(self, line: &str, message: String) -> TraceError {
        TraceError { column: line[..self.start].chars().count() + 1, message }
    }
}

/// The fields of a line. Between two commas or semicolons there is one, even if it is empty.
#[derive(Clone, Copy)]
struct Fields<'a> {
    line: &'a str,
    at: usize,
    /// Whether the last field ended with a comma or a semicolon.
    follows_separator: bool,
    /// Whether semicolons or tabs part its values, which leaves the comma free.
    has_decimal_commas: bool,
}

impl<'a> Fields<'a> {
    fn new(line: &'a str) -> Self {
        let values = &line
            [..COMMENT_STARTS.iter().chain(&["(*"]).filter_map(|start| line.find(start)).min().unwrap_or(line.len())];
        Self { line, at: 0, follows_separator: false, has_decimal_commas: values.trim_ascii().contains([';', '\t']) }
    }

    fn rest(&self) -> &'a str {
        &self.line[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at = self.line.len() - self.rest().trim_ascii_start().len();
            match self.rest().strip_prefix("(*").and_then(|comment| comment.split_once("*)")) {
                Some((_, after)) => self.at = self.line.len() - after.len(),
                None if COMMENT_STARTS.iter().any(|start| self.rest().starts_with(start)) => self.at = self.line.len(),
                None => return,
            }
        }
    }

    /// As `next`, but a comma between digits may belong to the field.
    fn next_number(&mut self) -> Option<Field<'a>> {
        self.take(self.has_decimal_commas)
    }

    fn take(&mut self, allows_comma: bool) -> Option<Field<'a>> {
        self.skip_blanks();
        let (start, rest) = (self.at, self.rest());
        if rest.is_empty() {
            return None;
        }
        let ends_at = |at: usize| match rest.as_bytes()[at..] {
            [b',', b'0'..=b'9', ..] => !allows_comma || at == 0,
            [b',' | b';' | b'#', ..] | [b'-', b'-', ..] | [b'/', b'/', ..] => true,
            [b'(', b'*', ..] => at > 0,
            _ => rest.as_bytes()[at].is_ascii_whitespace(),
        };
        let (text, length) = match rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
            Some((text, _)) => (text.trim_ascii(), text.len() + 2),
            None => (0..rest.len()).find(|&at| ends_at(at)).map_or((rest, rest.len()), |end| (&rest[..end], end)),
        };
        self.at += length;
        self.skip_blanks();
        self.follows_separator = self.rest().starts_with(SEPARATORS);
        self.at += usize::from(self.follows_separator);
        Some(Field { text, start })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        self.take(false)
    }
}
