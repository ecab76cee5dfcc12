//! The grammar, by recursive descent: a function for each rule. This file holds the statements.

mod expressions;
mod lookahead;
mod precedence;
mod types;

use expressions::expression;
use shoal_source::Diagnostic;

use crate::SyntaxKind::{self, *};
use crate::parser::Parser;

pub(crate) fn file(p: &mut Parser<'_>) {
    statements(p);
    while p.at(RBrace) {
        p.error(Diagnostic::error("syntax", p.span(p.position()), "this `}` closes nothing"));
        skip_one(p);
        statements(p);
    }
}

fn statements(p: &mut Parser<'_>) {
    while !matches!(p.peek(), RBrace | End) {
        let start = p.position();
        statement(p);
        if p.position() == start {
            skip_one(p);
        }
    }
}

fn skip_one(p: &mut Parser<'_>) {
    let mark = p.mark();
    p.bump();
    p.close(mark, Error);
}

fn statement(p: &mut Parser<'_>) {
    p.nested(|p| {
        let mark = p.mark();
        let kind = match p.peek() {
            Return => return_statement(p),
            Break => word_statement(p, BreakStmt),
            Continue => word_statement(p, ContinueStmt),
            Semicolon => terminate(p, EmptyStmt),
            Hash if p.text_of(p.position(), p.position() + 1) == "#showGraph" => {
                p.bump();
                word_statement(p, EmptyStmt)
            }
            If => if_statement(p),
            While => while_statement(p),
            For => for_statement(p),
            Struct => struct_statement(p),
            Name if p.at_word("do") && lookahead::at_do_loop(p) => do_statement(p),
            Name if p.at_word("switch") && lookahead::at_switch(p) => switch_statement(p),
            _ if lookahead::at_declaration(p) => declaration(p),
            LBrace => braced_statements(p),
            _ => expression_statement(p),
        };
        p.close(mark, kind);
    });
}

/// Takes the `;` that ends a statement. After an error, first skips to where the next statement seems to start.
fn terminate(p: &mut Parser<'_>, kind: SyntaxKind) -> SyntaxKind {
    if !p.expect(Semicolon) {
        let mark = p.mark();
        let mut braces = 0usize;
        loop {
            match p.peek() {
                End => break,
                Semicolon | RBrace if braces == 0 => break,
                _ if braces == 0 && p.at_line_start() => break,
                LBrace => braces += 1,
                RBrace => braces -= 1,
                _ => {}
            }
            p.bump();
        }
        p.close(mark, Error);
        if !p.eat(Semicolon) {
            return kind;
        }
    }
    p.recovered();
    kind
}

fn word_statement(p: &mut Parser<'_>, kind: SyntaxKind) -> SyntaxKind {
    p.bump();
    terminate(p, kind)
}

fn expression_statement(p: &mut Parser<'_>) -> SyntaxKind {
    expression(p);
    terminate(p, ExprStmt)
}

fn return_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump();
    if p.at(Semicolon) {
        let error = Diagnostic::error("syntax", p.span(p.position()), "`return` needs a value");
        p.error(error.with_help("write `return 0;`"));
    } else {
        expression(p);
    }
    terminate(p, ReturnStmt)
}

fn braced_statements(p: &mut Parser<'_>) -> SyntaxKind {
    let open = p.position();
    if p.expect(LBrace) {
        statements(p);
        closing_brace(p, open);
    }
    Block
}

fn closing_brace(p: &mut Parser<'_>, open: usize) {
    if !p.eat(RBrace) {
        p.error(Diagnostic::error("syntax", p.span(open), "this `{` has no closing `}`"));
    }
}

fn block(p: &mut Parser<'_>) {
    let mark = p.mark();
    braced_statements(p);
    p.close(mark, Block);
}

fn parenthesized(p: &mut Parser<'_>) {
    p.expect(LParen);
    expression(p);
    p.expect(RParen);
}

fn if_statement(p: &mut Parser<'_>) -> SyntaxKind {
    while p.eat(If) {
        parenthesized(p);
        statement(p);
        if !p.eat(Else) {
            return IfStmt;
        }
    }
    statement(p);
    IfStmt
}

fn while_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump();
    parenthesized(p);
    statement(p);
    WhileStmt
}

fn do_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump_as(Do, 1);
    statement(p);
    if p.expect(While) {
        parenthesized(p);
    }
    terminate(p, DoStmt)
}

fn for_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump();
    p.expect(LParen);
    let mark = p.mark();
    let kind = match p.peek() {
        Semicolon => terminate(p, EmptyStmt),
        _ if lookahead::at_declaration(p) => declaration(p),
        _ => expression_statement(p),
    };
    p.close(mark, kind);
    if !p.at(Semicolon) {
        expression(p);
    }
    p.expect(Semicolon);
    if !p.at(RParen) {
        expression(p);
    }
    p.expect(RParen);
    statement(p);
    ForStmt
}

fn switch_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump_as(Switch, 1);
    parenthesized(p);
    let open = p.position();
    p.expect(LBrace);
    while !matches!(p.peek(), RBrace | End) {
        let (mark, start) = (p.mark(), p.position());
        if switch_label(p) && !p.expect(Arrow) {
            p.eat(Colon);
        }
        statement(p);
        p.close(mark, SwitchArm);
        if p.position() == start {
            skip_one(p);
        }
    }
    closing_brace(p, open);
    SwitchStmt
}

fn switch_label(p: &mut Parser<'_>) -> bool {
    if p.at_word("default") {
        p.bump_as(Default, 1);
    } else if p.at_word("case") {
        p.bump_as(Case, 1);
        expression(p);
        while p.eat(Comma) {
            expression(p);
        }
    } else {
        let error = Diagnostic::error("syntax", p.span(p.position()), "expected `case`, `default` or `}`");
        p.error(error.with_help("an arm is one statement: put several between braces"));
        return false;
    }
    true
}

fn struct_statement(p: &mut Parser<'_>) -> SyntaxKind {
    p.bump();
    name(p);
    block(p);
    if p.eat(Semicolon) {
        p.recovered();
    }
    StructStmt
}

fn declaration(p: &mut Parser<'_>) -> SyntaxKind {
    let may_be_conditional = lookahead::at_name_and_question(p);
    if !p.eat(Var) && !p.eat(Val) {
        types::ty(p);
    }
    declarator(p);
    // `a ? b = 1 : c;` turns out to be an expression.
    if may_be_conditional && p.eat(Colon) {
        expression(p);
    } else {
        while p.eat(Comma) {
            declarator(p);
        }
    }
    terminate(p, Declaration)
}

fn declarator(p: &mut Parser<'_>) {
    let mark = p.mark();
    p.eat(Bang);
    name(p);
    let habit_from_c = match p.peek() {
        LParen => Some("a function is a value: `val f = { int x -> x + 1; };`"),
        LBracket => Some("the brackets belong to the type: `int[] a = new int[10];`"),
        _ => None,
    };
    if let Some(help) = habit_from_c.filter(|_| !p.at_line_start()) {
        p.error(
            Diagnostic::error("syntax", p.span(p.position()), "expected `=`, `,` or `;` after the name")
                .with_help(help),
        );
    } else if p.eat(Eq) {
        expression(p);
    }
    p.close(mark, Declarator);
}

/// A name that is being declared. A reserved word in its place is skipped, as it starts nothing here.
fn name(p: &mut Parser<'_>) {
    if !p.expect(Name) && p.peek().is_reserved_word() {
        skip_one(p);
    }
}
