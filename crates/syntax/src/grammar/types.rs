//! Types.

use crate::SyntaxKind::*;
use crate::parser::Parser;

pub(super) fn ty(p: &mut Parser<'_>) {
    suffixed(p, false);
}

/// The type after `new`. There a `?` with no bracket after it starts a conditional.
pub(super) fn allocated(p: &mut Parser<'_>) {
    suffixed(p, true);
}

fn suffixed(p: &mut Parser<'_>, after_new: bool) {
    let mark = p.mark();
    match p.peek() {
        Primitive => {
            p.bump();
            p.close(mark, NamedType);
        }
        Name => {
            p.bump();
            while p.at(Dot) && p.nth(1) == Name {
                p.bump();
                p.bump();
            }
            p.close(mark, NamedType);
        }
        LBrace => {
            p.nested(function_type);
            p.close(mark, FunctionType);
        }
        _ => return p.expected("a type"),
    }
    loop {
        let (kind, tokens) = match (p.peek(), p.nth(1), p.nth(2)) {
            (Question, next, _) if !after_new || next == LBracket => (NullableType, 1),
            (LBracket, RBracket, _) => (ArrayType, 2),
            (LBracket, Tilde, RBracket) => (ArrayType, 3),
            _ => return,
        };
        (0..tokens).for_each(|_| p.bump());
        p.close(mark, kind);
    }
}

fn function_type(p: &mut Parser<'_>) {
    p.bump();
    let mut types = 0;
    while matches!(p.peek(), Primitive | Name | LBrace) {
        ty(p);
        types += 1;
        if types == 1 && p.eat(RBrace) {
            return;
        }
        p.eat(Comma);
    }
    p.expect(Arrow);
    ty(p);
    p.expect(RBrace);
}
