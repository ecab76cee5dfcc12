//! Text to modules. The format has one item or instruction a line, so nothing here recurses.

mod blocks;
mod calls;
mod cursor;
mod instructions;
mod items;
mod vectors;

use std::fmt;
use std::ops::Range;

use super::Names;
use crate::Module;

/// Reads a module, and verifies it.
///
/// # Errors
/// The first place where the text is malformed, or breaks a rule of [`crate::verify()`].
pub fn parse(text: &str) -> Result<Module, ParseError> {
    items::module(text, None, None).map_err(|fault| fault.locate(text))
}

/// As [`parse()`], but also gives the names of the values and blocks.
pub fn parse_named(text: &str) -> Result<(Module, Names), ParseError> {
    let mut names = Names::default();
    let module = items::module(text, Some(&mut names), None).map_err(|fault| fault.locate(text))?;
    Ok((module, names))
}

/// As [`parse()`], but each node's position is its own line in `text`, which becomes the module's last file, `path`.
pub fn parse_as_source(text: &str, path: &str) -> Result<Module, ParseError> {
    items::module(text, None, Some(path)).map_err(|fault| fault.locate(text))
}

/// Why a text is refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    range: Range<usize>,
    line: usize,
    column: usize,
    message: String,
}

impl ParseError {
    /// The bytes of the text that are at fault.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

type Parsed<'a, T> = Result<T, Fault<'a>>;

/// An error at a slice of the text.
struct Fault<'a> {
    at: &'a str,
    message: String,
}

impl<'a> Fault<'a> {
    fn new(at: &'a str, message: impl Into<String>) -> Self {
        Self { at, message: message.into() }
    }

    fn locate(self, text: &str) -> ParseError {
        let start = self.at.as_ptr().addr() - text.as_ptr().addr();
        let before = &text[..start];
        let line = before.matches('\n').count() + 1;
        let column = before.chars().rev().take_while(|&character| character != '\n').count() + 1;
        ParseError { range: start..start + self.at.len(), line, column, message: self.message }
    }
}
