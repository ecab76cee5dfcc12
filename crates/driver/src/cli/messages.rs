//! Errors and warnings on standard error: for people, or as one JSON object a line, for editors.

use clap::ValueEnum;
use serde_json::{Value, json};
use shoal_source::{Diagnostic, Sources, Span, Style};

use crate::failure::{style, tell};

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// With the source line
    #[default]
    Human,
    /// One object a line
    Json,
}

impl Format {
    pub(crate) fn show(self, sources: &Sources, diagnostics: &[Diagnostic]) {
        for diagnostic in diagnostics {
            match self {
                Format::Human => tell(&diagnostic.render(sources, style())),
                Format::Json => tell(&format!("{}\n", to_json(sources, diagnostic))),
            }
        }
    }

    /// Shows an error that has no place in a source file.
    pub(crate) fn show_error(self, message: &str) {
        match self {
            Format::Human if style() == Style::Colored => tell(&format!("\x1b[1;91merror\x1b[0m: {message}\n")),
            Format::Human => tell(&format!("error: {message}\n")),
            Format::Json => {
                let rendered = format!("error: {message}\n");
                tell(&format!("{}\n", json!({ "severity": "error", "message": message, "rendered": rendered })));
            }
        }
    }
}

fn to_json(sources: &Sources, diagnostic: &Diagnostic) -> Value {
    let mut object = located(sources, diagnostic.span(), diagnostic.message());
    object["severity"] = json!(if diagnostic.is_error() { "error" } else { "warning" });
    object["category"] = json!(diagnostic.category());
    object["labels"] = diagnostic.labels().map(|(span, text)| located(sources, span, text)).collect();
    object["help"] = json!(diagnostic.help());
    object["rendered"] = json!(diagnostic.render(sources, Style::Plain));
    object
}

fn located(sources: &Sources, span: Span, message: &str) -> Value {
    let file = &sources[span.file()];
    let (start, end) = (file.line_column(span.start()), file.line_column(span.end()));
    json!({
        "message": message,
        "file": file.path().to_string_lossy(),
        "line": start.line,
        "column": start.column,
        "end_line": end.line,
        "end_column": end.column,
    })
}
