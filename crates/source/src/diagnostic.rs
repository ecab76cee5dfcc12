//! Errors and warnings as data.

use crate::Span;

/// How many errors, and how many warnings, a [`Diagnostics`] keeps.
pub const MAX_DIAGNOSTICS: usize = 50;

/// Whether a diagnostic stops the compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The program is refused.
    Error,
    /// The program is accepted, but may not mean what it seems to.
    Warning,
}

/// One problem, with the place where it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    category: &'static str,
    span: Span,
    message: String,
    labels: Vec<(Span, String)>,
    help: Option<String>,
}

impl Diagnostic {
    /// An error at `span`. The category is a short fixed name, such as `type-mismatch`.
    pub fn error(category: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, category, span, message: message.into(), labels: Vec::new(), help: None }
    }

    /// A warning at `span`.
    pub fn warning(category: &'static str, span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(category, span, message) }
    }

    /// Adds a remark on a place: the diagnostic's own, or another, such as an earlier declaration.
    #[must_use]
    pub fn with_label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    /// Adds advice on what to write instead.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Replaces the message.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = message.into();
        self
    }

    /// Error or warning.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Whether this refuses the program.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The name shown in `error[category]`.
    pub fn category(&self) -> &'static str {
        self.category
    }

    /// Where the problem shows.
    pub fn span(&self) -> Span {
        self.span
    }

    /// What is wrong, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The remarks on places.
    pub fn labels(&self) -> impl Iterator<Item = (Span, &str)> {
        self.labels.iter().map(|(span, text)| (*span, text.as_str()))
    }

    /// The advice, if any.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

/// A list of diagnostics that stops growing at [`MAX_DIAGNOSTICS`] errors and as many warnings.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    kept: Vec<Diagnostic>,
    errors: usize,
    warnings: usize,
}

impl Diagnostics {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a diagnostic, unless there are already too many of its severity.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let count = if diagnostic.is_error() { &mut self.errors } else { &mut self.warnings };
        *count += 1;
        if *count <= MAX_DIAGNOSTICS {
            self.kept.push(diagnostic);
        }
    }

    /// Whether any error was added.
    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether further errors would be dropped, so that looking for more is wasted work.
    pub fn is_full(&self) -> bool {
        self.errors >= MAX_DIAGNOSTICS
    }

    /// The diagnostics that were kept.
    pub fn as_slice(&self) -> &[Diagnostic] {
        &self.kept
    }

    /// Puts the diagnostics in the order of their places.
    pub fn sort(&mut self) {
        self.kept.sort_by_key(|diagnostic| (diagnostic.span.file(), diagnostic.span.start()));
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        diagnostics.into_iter().for_each(|diagnostic| self.push(diagnostic));
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.kept.into_iter()
    }
}

/// Names a character that has no place in a program, for a message: "a no-break space (U+00A0)".
pub fn describe_char(character: char) -> String {
    let code = character as u32;
    let name = match character {
        '\u{FFFD}' => return "bytes that are not valid UTF-8".to_owned(),
        '\u{2018}'..='\u{201F}' => "a curly quote",
        '\u{A0}' | '\u{2007}' | '\u{202F}' => "a no-break space",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
        '\u{200B}'..='\u{200F}' | '\u{2060}' => "a zero-width character",
        '\u{FEFF}' => "a byte-order mark",
        _ if character.is_whitespace() => "a Unicode space",
        _ if character.is_control() => "a control character",
        _ if character.is_ascii() => return format!("the character `{character}`"),
        _ => return format!("the character `{character}` (U+{code:04X})"),
    };
    format!("{name} (U+{code:04X})")
}

/// The candidate that `name` is most likely a misspelling of, if any is close. Ties go to the first in byte order.
pub fn closest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nobody types a name this long.
    const LONGEST: usize = 100;
    let allowed = (name.len() + 1) / 3;
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && name.len() <= LONGEST)
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= allowed)
        .map(|candidate| match candidate.eq_ignore_ascii_case(name) {
            true => (0, candidate),
            false => (strsim::osa_distance(name, candidate), candidate),
        })
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}
