//! The places where one token does not decide the rule. These functions read ahead and build nothing.

use crate::MAX_DEPTH;
use crate::SyntaxKind::*;
use crate::parser::Parser;

pub(super) fn at_declaration(p: &mut Parser<'_>) -> bool {
    match p.peek() {
        Var | Val => true,
        Primitive => p.nth(1) != LParen,
        LBrace => type_end(p, p.position(), 0).is_some(),
        Name => type_end(p, p.position(), 0).is_some_and(|end| {
            let name = end + usize::from(p.kind_at(end) == Bang);
            // Only `a ?` can go on as an expression. Deciding early elsewhere gives better messages.
            let is_settled = end > p.position() + 1 && p.kind_at(end - 1) == RBracket;
            is_settled || (p.kind_at(name) == Name && matches!(p.kind_at(name + 1), Eq | Comma | Semicolon))
        }),
        _ => false,
    }
}

/// Whether the next tokens are a dotted name, `?`, and no further part of a type.
pub(super) fn at_name_and_question(p: &Parser<'_>) -> bool {
    let end = path_end(p, p.position());
    p.at(Name) && p.kind_at(end) == Question && matches!(p.kind_at(end + 1), Name | Bang)
}

/// Whether a function literal's parameters, and its `->`, start here.
pub(super) fn at_parameters(p: &mut Parser<'_>) -> bool {
    let mut at = p.position();
    while p.kind_at(at) != Arrow {
        match p.kind_at(at) {
            Var | Val => at += 1,
            _ => match type_end(p, at, 0) {
                Some(end) => at = end,
                None => return false,
            },
        }
        // Some of this is wrong in a parameter, but an arrow after it shows what was meant.
        for optional in [Bang, Name, Comma] {
            at += usize::from(p.kind_at(at) == optional);
        }
    }
    true
}

pub(super) fn at_switch(p: &Parser<'_>) -> bool {
    p.nth(1) == LParen && p.kind_at(parentheses_end(p, p.position() + 1)) == LBrace
}

/// Whether the name `do` starts a loop, and is neither a variable nor a type.
pub(super) fn at_do_loop(p: &Parser<'_>) -> bool {
    match p.nth(1) {
        Name if !matches!(p.nth(2), Eq | Comma | Semicolon) => true,
        Name | LParen | LBracket | Semicolon | Plus | Minus | Bang => {
            let end = statement_end(p, p.position() + 1);
            p.kind_at(end) == While
                && p.kind_at(end + 1) == LParen
                && p.kind_at(parentheses_end(p, end + 1)) == Semicolon
        }
        next => matches!(next, LBrace | Tilde) || next.is_reserved_word() || next.is_literal(),
    }
}

/// The position past the first `;` that is outside braces, or of the `}` that comes first.
fn statement_end(p: &Parser<'_>, mut at: usize) -> usize {
    let mut braces = 0usize;
    loop {
        match p.kind_at(at) {
            Semicolon if braces == 0 => return at + 1,
            RBrace if braces == 0 => return at,
            End => return at,
            LBrace => braces += 1,
            RBrace => braces -= 1,
            _ => {}
        }
        at += 1;
    }
}

/// The position past the `)` that matches the `(` at `at`, or of the end of the statement if there is none.
fn parentheses_end(p: &Parser<'_>, mut at: usize) -> usize {
    let (mut open, mut braces) = (0usize, 0usize);
    loop {
        match p.kind_at(at) {
            Semicolon | RBrace if braces == 0 => return at,
            End => return at,
            LParen => open += 1,
            RParen if open == 1 => return at + 1,
            RParen => open -= 1,
            LBrace => braces += 1,
            RBrace => braces -= 1,
            _ => {}
        }
        at += 1;
    }
}

fn path_end(p: &Parser<'_>, mut at: usize) -> usize {
    at += 1;
    while p.kind_at(at) == Dot && p.kind_at(at + 1) == Name {
        at += 2;
    }
    at
}

/// The position past the type at `at`, if a whole one stands there.
fn type_end(p: &mut Parser<'_>, at: usize, depth: usize) -> Option<usize> {
    let mut at = match p.kind_at(at) {
        Primitive => at + 1,
        Name => path_end(p, at),
        LBrace if depth < MAX_DEPTH && !*p.starts_no_type(at) => {
            let end = function_type_end(p, at + 1, depth + 1);
            *p.starts_no_type(at) = end.is_none();
            end?
        }
        _ => return None,
    };
    loop {
        at += match p.kind_at(at) {
            Question => 1,
            LBracket if p.kind_at(at + 1) == RBracket => 2,
            LBracket if p.kind_at(at + 1) == Tilde && p.kind_at(at + 2) == RBracket => 3,
            _ => return Some(at),
        };
    }
}

fn function_type_end(p: &mut Parser<'_>, start: usize, depth: usize) -> Option<usize> {
    let mut at = start;
    while p.kind_at(at) != Arrow {
        let end = type_end(p, at, depth)?;
        if at == start && p.kind_at(end) == RBrace {
            return Some(end + 1);
        }
        at = end + usize::from(p.kind_at(end) == Comma);
    }
    let end = type_end(p, at + 1, depth)?;
    (p.kind_at(end) == RBrace).then_some(end + 1)
}
