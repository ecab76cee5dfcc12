//! Diagnostics as text for a terminal.

use std::borrow::Cow;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Diagnostic, Sources, Span};

/// How many bytes of a line are shown on each side of the start of a span.
const CONTEXT_BYTES: usize = 100;
/// Messages quote names, which can be as long as a file.
const MESSAGE_BYTES: usize = 400;
const ELLIPSIS: &str = "...";

/// Whether rendered text holds terminal colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// No escape sequences.
    Plain,
    /// ANSI colours.
    Colored,
}

impl Diagnostic {
    /// Shows the category, the message, `FILE:LINE:COLUMN` and the source line. Ends with a newline.
    pub fn render(&self, sources: &Sources, style: Style) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let own_label = self.labels().find(|&(span, _)| span == self.span()).map(|(_, text)| shorten(text));
        // The place and the quote are separate groups: a quote would compute its own column, from the trimmed line.
        let title = level.clone().primary_title(shorten(self.message())).id(self.category());
        let mut groups = vec![
            Group::with_title(title).element(origin(sources, self.span())),
            Group::with_level(level).element(quote(sources, self.span(), AnnotationKind::Primary, own_label)),
        ];
        for (span, text) in self.labels().filter(|&(span, _)| span != self.span()) {
            groups.push(Group::with_title(Level::NOTE.primary_title(shorten(text))).element(origin(sources, span)));
            groups.push(Group::with_level(Level::NOTE).element(quote(sources, span, AnnotationKind::Context, None)));
        }
        groups.extend(self.help().map(|help| Group::with_title(Level::HELP.primary_title(shorten(help)))));
        let renderer = if style == Style::Colored { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&groups) + "\n"
    }
}

fn shorten(text: &str) -> Cow<'_, str> {
    if text.len() <= MESSAGE_BYTES {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(MESSAGE_BYTES / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - MESSAGE_BYTES / 2)..];
    format!("{head}{ELLIPSIS}{tail}").into()
}

fn origin(sources: &Sources, span: Span) -> Origin<'_> {
    let file = &sources[span.file()];
    let at = file.line_column(span.start());
    Origin::path(file.path().to_string_lossy()).line(at.line as usize).char_column(at.column as usize)
}

/// The part of the span's first line that lies near its start.
fn quote<'a>(
    sources: &Sources,
    span: Span,
    kind: AnnotationKind,
    label: Option<Cow<'a, str>>,
) -> Snippet<'a, Annotation<'a>> {
    let file = &sources[span.file()];
    let text = file.text();
    let number = file.line_column(span.start()).line;
    let line = file.line_range(number);
    let start = text.floor_char_boundary(span.range().start.min(line.end));
    let first = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(line.start));
    let last = text.ceil_char_boundary((start + CONTEXT_BYTES).min(line.end));
    let end = text.ceil_char_boundary(span.range().end.clamp(start, last));
    let before = if first > line.start { ELLIPSIS } else { "" };
    let after = if last < line.end { ELLIPSIS } else { "" };
    let marked = start - first + before.len()..end - first + before.len();
    Snippet::source(format!("{before}{}{after}", &text[first..last]))
        .line_start(number as usize)
        .annotation(kind.span(marked).label(label))
}
