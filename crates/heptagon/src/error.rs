//! The categories of error, and how a phase reports them.

use shoal_source::{Diagnostic, Span, closest_name};

/// Boxed, because every frame of the parser holds several.
pub(crate) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

pub(crate) const SYNTAX: &str = "syntax";
pub(crate) const NAME: &str = "name";
pub(crate) const TYPE: &str = "type";
pub(crate) const CAUSALITY: &str = "causality";
pub(crate) const INITIALIZATION: &str = "initialization";
pub(crate) const CLOCK: &str = "clock";
pub(crate) const LIMIT: &str = "limit";

pub(crate) fn refuse<T>(category: &'static str, span: Span, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(category, span, message).into())
}

/// Refuses a name that is not in scope, suggesting the nearest that is.
pub(crate) fn unknown<'a, T>(what: &str, name: &str, span: Span, known: impl Iterator<Item = &'a str>) -> Result<T> {
    let error = Diagnostic::error(NAME, span, format!("no {what} named `{name}` is declared before this point"));
    Err(Box::new(match closest_name(name, known) {
        Some(close) => error.with_help(format!("did you mean `{close}`?")),
        None => error,
    }))
}

/// "1 value", "2 values".
pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
