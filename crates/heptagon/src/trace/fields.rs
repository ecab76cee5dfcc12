//! The fields of a line of a trace, whatever parts them.

use shoal_source::describe_char;

use super::TraceError;

pub(super) const COMMENT_STARTS: [&str; 3] = ["#", "--", "//"];
const SEPARATORS: [char; 2] = [',', ';'];

#[derive(Clone, Copy)]
pub(super) struct Field<'a> {
    /// Without quotes.
    pub(super) text: &'a str,
    start: usize,
}

impl Field<'_> {
    pub(super) fn end_of(line: &str) -> Self {
        Self { text: "", start: line.trim_ascii_end().len() }
    }

    pub(super) fn error(self, line: &str, message: String) -> TraceError {
        TraceError { column: line[..self.start].chars().count() + 1, message }
    }
}

/// The fields of a line. Between two commas or semicolons there is one, even if it is empty.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) line: &'a str,
    at: usize,
    /// Whether the last field ended with a comma or a semicolon.
    pub(super) follows_separator: bool,
    /// Whether semicolons or tabs part its values, which leaves the comma free.
    pub(super) has_decimal_commas: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn new(line: &'a str) -> Self {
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
    pub(super) fn next_number(&mut self) -> Option<Field<'a>> {
        self.take(self.has_decimal_commas)
    }

    /// Passes over a cell of free text, which ends at `separator` unless it is quoted.
    pub(super) fn skip_cell(&mut self, separator: char) {
        if self.rest().trim_ascii_start().starts_with('"') {
            self.next();
            return;
        }
        let end = self.rest().find(separator);
        self.follows_separator = end.is_some();
        self.at += end.map_or(self.rest().len(), |end| end + 1);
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

pub(super) fn describe_word(word: Option<&str>) -> String {
    const LONGEST: usize = 40;
    let Some(word) = word else { return "the end of the line".to_owned() };
    match word.chars().find(|character| !character.is_ascii_graphic() && *character != ' ') {
        Some(odd) => describe_char(odd),
        None if word.is_empty() => "an empty field".to_owned(),
        None if word.len() > LONGEST => format!("`{}...`", &word[..LONGEST]),
        None => format!("`{word}`"),
    }
}
