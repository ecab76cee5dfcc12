//! Diagnostics as text for a terminal.

use std::borrow::Cow;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet, Title};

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
        let title = level.primary_title(shorten(self.message())).id(self.category());
        let mut groups = quote(sources, title, self.span(), AnnotationKind::Primary, own_label);
        for (span, text) in self.labels().filter(|&(span, _)| span != self.span()) {
            groups.extend(quote(
                sources,
                Level::NOTE.primary_title(shorten(text)),
                span,
                AnnotationKind::Context,
                None,
            ));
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

/// A title, the span's place, and the part of its first line that lies near its start.
fn quote<'a>(
    sources: &'a Sources,
    title: Title<'a>,
    span: Span,
    kind: AnnotationKind,
    label: Option<Cow<'a, str>>,
) -> Vec<Group<'a>> {
    let file = &sources[span.file()];
    let (text, path, at) = (file.text(), file.path().to_string_lossy(), file.line_column(span.start()));
    let line = file.line_range(at.line);
    let start = text.floor_char_boundary(span.range().start.min(line.end));
    let first = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(line.start));
    let last = text.ceil_char_boundary((start + CONTEXT_BYTES).min(line.end));
    let end = text.ceil_char_boundary(span.range().end.clamp(start, last));
    let before = if first > line.start { ELLIPSIS } else { "" };
    let after = if last < line.end { ELLIPSIS } else { "" };
    let marked = start - first + before.len()..end - first + before.len();
    let snippet = Snippet::source(format!("{before}{}{after}", &text[first..last]))
        .line_start(at.line as usize)
        .annotation(kind.span(marked).label(label));
    if first == line.start && start == span.range().start {
        return vec![title.element(snippet.path(path))];
    }
    // A snippet counts its own column, which is wrong once the line is trimmed.
    let origin = Origin::path(path).line(at.line as usize).char_column(at.column as usize);
    vec![title.element(origin), Group::with_level(Level::ERROR).element(snippet)]
}
