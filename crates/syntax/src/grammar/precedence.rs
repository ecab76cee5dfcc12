//! Chains of operators that are illegal, or that a C programmer would misread.

use shoal_source::Diagnostic;

use crate::SyntaxKind::{self, *};
use crate::parser::Parser;

/// An operand longer than this is left out of the advice.
const QUOTED_BYTES: usize = 100;

/// Watches the operators of one chain for the first two that clash. Positions count tokens.
pub(super) struct Chain {
    start: usize,
    /// The latest operator, and where the run of operands that such operators join starts.
    last: Option<(usize, usize)>,
    clash: Option<Clash>,
}

struct Clash {
    left_operand: usize,
    first: usize,
    second: usize,
    /// The operator after the second, if any.
    third: Option<usize>,
}

impl Chain {
    pub(super) fn new(start: usize) -> Self {
        Self { start, last: None, clash: None }
    }

    pub(super) fn add_operator(&mut self, p: &Parser<'_>) {
        let second = p.position();
        match (&mut self.clash, self.last) {
            (Some(clash), _) => _ = clash.third.get_or_insert(second),
            (None, Some((first, left_operand))) if clashes(p.kind_at(first), p.peek()) => {
                self.clash = Some(Clash { left_operand, first, second, third: None });
            }
            _ => {}
        }
        let run_start = |(operator, start)| if p.kind_at(operator) == p.peek() { start } else { operator + 1 };
        self.last = Some((second, self.last.map_or(self.start, run_start)));
    }

    #[inline]
    pub(super) fn report(&self, p: &mut Parser<'_>) {
        if let Some(clash) = self.clash.as_ref().filter(|_| !p.is_recovering()) {
            self.report_clash(p, clash);
        }
    }

    #[cold]
    fn report_clash(&self, p: &mut Parser<'_>, &Clash { left_operand, first, second, third }: &Clash) {
        let (one, two) = (p.text_of(first, first), p.text_of(second, second));
        let quote = |from: usize, until: usize| match p.text_of(from, until - 1) {
            long if long.len() > QUOTED_BYTES => "...".to_owned(),
            text => text.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let b = quote(first + 1, second);
        let (message, help) = match p.kind_at(first) {
            AmpAmp => {
                let (a, c) = (quote(left_operand, first), quote(second + 1, p.position()));
                let help = format!("this means `{a} && ({b} || {c})`; for C's meaning write `({a} && {b}) || {c}`");
                ("`&&` and `||` have one precedence and group to the right, unlike in C".to_owned(), help)
            }
            Pipe | Caret => {
                let (a, c) = (quote(self.start, first), quote(second + 1, third.unwrap_or(p.position())));
                let (ours, theirs) = (format!("({a} {one} {b}) {two} {c}"), format!("{a} {one} ({b} {two} {c})"));
                let help = format!("this means `{ours}`; for C's meaning write `{theirs}`");
                (format!("`{one}` and `{two}` have one precedence and group to the left, unlike in C"), help)
            }
            _ => {
                let message = format!("a chain of comparisons cannot hold both `{one}` and `{two}`");
                let error = Diagnostic::error("mixed-comparison", p.span(second), message);
                return p.report(error.with_help("join the two tests with `&&`"));
            }
        };
        p.report(Diagnostic::warning("precedence", p.span(second), message).with_help(help));
    }
}

fn clashes(first: SyntaxKind, second: SyntaxKind) -> bool {
    matches!(
        (first, second),
        (AmpAmp, PipePipe)
            | (Pipe, Amp | Caret)
            | (Caret, Amp)
            | (Less | LessEq, Greater | GreaterEq)
            | (Greater | GreaterEq, Less | LessEq)
    )
}
