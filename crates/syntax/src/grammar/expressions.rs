//! Expressions. The rules for operands return the kind of what they parsed, since only a place takes `++` and `--`.

use shoal_source::Diagnostic;

use super::{block, closing_brace, lookahead, name, precedence, skip_one, statements, types};
use crate::SyntaxKind::{self, *};
use crate::builder::Mark;
use crate::parser::Parser;

pub(super) fn expression(p: &mut Parser<'_>) {
    p.nested(|p| {
        let mark = p.mark();
        operators(p, mark, 1);
        if p.at(Question) {
            conditional(p, mark);
        } else {
            assignment(p, mark);
        }
    });
}

fn assignment(p: &mut Parser<'_>, target: Mark) {
    if p.peek().is_assignment() {
        p.bump();
        expression(p);
        p.close(target, AssignExpr);
    }
}

fn conditional(p: &mut Parser<'_>, condition: Mark) {
    while p.eat(Question) {
        expression(p);
        if !p.eat(Colon) {
            break;
        }
        let otherwise = p.mark();
        operators(p, otherwise, 1);
        if !p.at(Question) {
            assignment(p, otherwise);
            break;
        }
    }
    p.close(condition, ConditionalExpr);
}

/// An operand and all following operators that bind at least as tightly as `loosest`.
fn operators(p: &mut Parser<'_>, mark: Mark, loosest: u8) {
    let start = p.position();
    unary(p, mark);
    while let Some(level) = p.peek().precedence().filter(|&level| level >= loosest) {
        let mut chain = precedence::Chain::new(start);
        while p.peek().precedence() == Some(level) {
            chain.add_operator(p);
            p.bump();
            let operand = p.mark();
            operators(p, operand, level + 1);
        }
        chain.report(p);
        p.close(mark, ChainExpr);
    }
}

fn unary(p: &mut Parser<'_>, mark: Mark) {
    match p.peek() {
        Plus if p.at_doubled(Plus) => p.bump_as(PlusPlus, 2),
        Minus if p.at_doubled(Minus) && p.nth(2) == Name => p.bump_as(MinusMinus, 2),
        Minus | Bang | Tilde => p.bump(),
        _ => return postfix(p, mark),
    }
    let operand = p.mark();
    p.nested(|p| unary(p, operand));
    p.close(mark, PrefixExpr);
}

fn postfix(p: &mut Parser<'_>, mark: Mark) {
    let mut kind = primary(p, mark);
    if kind.is_literal() && kind != Text {
        return;
    }
    loop {
        let suffix = match p.peek() {
            Dot => {
                p.bump();
                name(p);
                FieldExpr
            }
            LBracket => enclosed(p, RBracket, IndexExpr),
            LParen => list(p, RParen, CallExpr),
            Hash => {
                p.bump();
                PostfixExpr
            }
            _ => break,
        };
        kind = p.close(mark, suffix);
    }
    // `new S.x` may prove to be a field.
    let is_place = matches!(kind, Name | FieldExpr | IndexExpr | NewExpr);
    if is_place && (p.at_doubled(Plus) || p.at_doubled(Minus)) && !p.word_touches(p.position() + 1) {
        p.bump_as(if p.at(Plus) { PlusPlus } else { MinusMinus }, 2);
        p.close(mark, PostfixExpr);
    }
}

fn primary(p: &mut Parser<'_>, mark: Mark) -> SyntaxKind {
    let kind = match p.peek() {
        token if token == Name || token.is_literal() => {
            p.bump();
            return token;
        }
        LParen => enclosed(p, RParen, ParenExpr),
        LBracket => list(p, RBracket, ArrayExpr),
        LBrace => function(p),
        New => allocation(p),
        Primitive if p.nth(1) == LParen => {
            p.bump();
            enclosed(p, RParen, ConvertExpr)
        }
        _ => {
            p.expected("an expression");
            return Error;
        }
    };
    p.close(mark, kind)
}

fn enclosed(p: &mut Parser<'_>, closer: SyntaxKind, kind: SyntaxKind) -> SyntaxKind {
    p.bump();
    expression(p);
    p.expect(closer);
    kind
}

fn list(p: &mut Parser<'_>, closer: SyntaxKind, kind: SyntaxKind) -> SyntaxKind {
    p.bump();
    while !p.at(closer) {
        expression(p);
        if !p.eat(Comma) {
            break;
        }
    }
    p.expect(closer);
    kind
}

fn allocation(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump();
    types::allocated(p);
    if p.at(LBracket) {
        enclosed(p, RBracket, NewExpr);
    } else if p.at(LBrace) {
        block(p);
    }
    NewExpr
}

fn function(p: &mut Parser<'_>) -> SyntaxKind {
    let open = p.position();
    p.bump();
    if lookahead::at_parameters(p) {
        while !matches!(p.peek(), Arrow | End) {
            parameter(p);
        }
        p.bump();
    }
    statements(p);
    closing_brace(p, open);
    FunctionExpr
}

fn parameter(p: &mut Parser<'_>) {
    let (mark, start) = (p.mark(), p.position());
    types::ty(p);
    if p.at(Bang) {
        let error = Diagnostic::error("syntax", p.span(p.position()), "a parameter takes no `!`");
        p.error(error.with_help("a parameter is writable unless its type has `[~]`"));
        skip_one(p);
    }
    if !p.eat(Name) && !p.is_recovering() {
        p.error(Diagnostic::error("syntax", p.span(start), "a parameter needs both a type and a name"));
    }
    if p.position() == start {
        skip_one(p);
    }
    p.close(mark, Parameter);
    p.eat(Comma);
}
