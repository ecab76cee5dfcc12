//! The categories of error, and how a phase reports them.

use shoal_source::{Diagnostic, Diagnostics, Span, closest_name};

/// Boxed, because every frame of the parser holds several.
pub(crate) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

pub(crate) const SYNTAX: &str = "syntax";
pub(crate) const NAME: &str = "name";
pub(crate) const TYPE: &str = "type";
pub(crate) const CAUSALITY: &str = "causality";
pub(crate) const INITIALIZATION: &str = "initialization";
pub(crate) const CLOCK: &str = "clock";
pub(crate) const EXTERNAL: &str = "external";
pub(crate) const LIMIT: &str = "limit";

/// Stops the work on something whose cause has been reported already.
const CONSEQUENCE: &str = "";

pub(crate) fn consequence<T>(span: Span) -> Result<T> {
    refuse(CONSEQUENCE, span, "")
}

/// Adds `error`, unless it is only a consequence, or repeats one from another copy of the same source.
pub(crate) fn report(errors: &mut Diagnostics, error: Diagnostic) {
    let repeats = |earlier: &Diagnostic| (earlier.span(), earlier.category()) == (error.span(), error.category());
    if error.category() != CONSEQUENCE && !errors.as_slice().iter().any(repeats) {
        errors.push(error);
    }
}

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
