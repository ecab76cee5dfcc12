//! How text is grouped, what is refused, and that no text is ever lost.

use expect_test::expect;
use proptest::prelude::*;
use shoal_source::{MAX_DIAGNOSTICS, Sources};
use shoal_syntax::ast::{Expr, LiteralValue, Stmt};
use shoal_syntax::{Element, MAX_DEPTH, Node, SyntaxKind, SyntaxTree};

fn parse(bytes: impl AsRef<[u8]>) -> SyntaxTree {
    let mut sources = Sources::new();
    let file = sources.add("test.smp", bytes).unwrap();
    let tree = shoal_syntax::parse(&sources, file);
    assert_eq!(tree.syntax().to_string(), sources[file].text());
    tree
}

fn first_statement(tree: &SyntaxTree) -> Stmt<'_> {
    assert!(!tree.has_errors(), "{:?}", tree.diagnostics());
    tree.root().statements().next().unwrap()
}

/// A node's tokens, with each inner node between `‹` and `›`.
fn grouping(node: Node<'_>) -> String {
    let show = |child| match child {
        Element::Node(inner) => format!("‹{}›", grouping(inner)),
        Element::Token(token) => token.text().to_owned(),
    };
    node.children().map(show).collect::<Vec<_>>().join(" ")
}

/// Each diagnostic on a line, after its offset.
fn messages(bytes: impl AsRef<[u8]>) -> String {
    let line = |found: &shoal_source::Diagnostic| {
        let help = found.help().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{} {}: {}{help}\n", found.span().start(), found.category(), found.message())
    };
    parse(bytes).diagnostics().iter().map(line).collect()
}

#[test]
fn operators_group_as_the_reference_says() {
    for (text, grouped) in [
        ("a+b*c-d%e", "‹a + ‹b * c› - ‹d % e››"),
        ("a|b&c==d<e<<f", "‹a | b & ‹c == ‹d < ‹e << f››››"),
        ("a&&b||c", "‹a && b || c›"),
        ("a=b>>>=c", "‹a = ‹b >>>= c››"),
        ("a?b:c?d:e=f", "‹a ? b : c ? d : ‹e = f››"),
        ("a?b?c:d", "‹a ? ‹b ? c : d››"),
        ("-~!a.b[c]#", "‹- ‹~ ‹! ‹‹‹a . b› [ c ]› #››››"),
        ("a--b", "‹a - ‹- b››"),
        ("a---b", "‹‹a --› - b›"),
        ("a+++b", "‹‹a ++› + b›"),
        ("1+++b", "‹1 + ‹++ b››"),
        ("---a", "‹- ‹-- a››"),
        ("--7", "‹- ‹- 7››"),
        ("a-->b", "‹‹a --› > b›"),
        ("a--==b", "‹‹a --› == b›"),
        ("new T?[]?[n]", "‹new ‹‹‹‹T› ?› [ ]› ?› [ n ]›"),
        ("new T?a:b", "‹‹new ‹T›› ? a : b›"),
        ("{int a flt b->}(1,)", "‹‹{ ‹‹int› a› ‹‹flt› b› -> }› ( 1 , )›"),
        ("u8([1,2][0])", "‹u8 ( ‹‹[ 1 , 2 ]› [ 0 ]› )›"),
    ] {
        let tree = parse(format!("return {text};"));
        assert_eq!(grouping(first_statement(&tree).node()), format!("return {grouped} ;"), "{text}");
    }
}

#[test]
fn statements_are_told_apart_without_knowing_names() {
    use SyntaxKind::*;
    for (text, kind) in [
        ("{int} f;", Declaration),
        ("{{int->int}, S?[] -> a.b} f;", Declaration),
        ("{ int f; }", Block),
        ("{}", Block),
        ("a.b[~]? !c = d;", Declaration),
        ("a ? b;", Declaration),
        ("a ? b = 1 : c;", Declaration),
        ("a ? b : c;", ExprStmt),
        ("int(x);", ExprStmt),
        ("return7;", ExprStmt),
        ("#showGraph;", EmptyStmt),
        ("do x = 1; while (c);", DoStmt),
        ("do (f)(x); while (c);", DoStmt),
        ("do do x++; while (a); while (b);", DoStmt),
        ("do ; while (c);", DoStmt),
        ("do = 1; while (c);", ExprStmt),
        ("do(x); while (c) y;", ExprStmt),
        ("do x = new do;", Declaration),
        ("switch (x) { case 1, -2 -> ; default -> {} }", SwitchStmt),
        ("switch (x);", ExprStmt),
        ("switch = case + default;", ExprStmt),
        ("#!/usr/bin/env shoal run\nif (a) b; else if (c) d; else e;", IfStmt),
    ] {
        assert_eq!(first_statement(&parse(text)).node().kind(), kind, "{text}");
    }
}

#[test]
fn literals_have_their_values() {
    use LiteralValue::*;
    for (text, value) in [
        ("9223372036854775807", Int(i64::MAX)),
        ("1_000", Int(1000)),
        ("0xFFFF_ffff_FFFF_FFFF", Int(-1)),
        ("0x1e5", Int(0x1e5)),
        ("0b1_01", Int(5)),
        ("1.", Float(1.0)),
        ("1_0.5e-1", Float(1.05)),
        ("1e9", Float(1e9)),
        ("';'", Int(59)),
        (r"'\''", Int(39)),
        (r"'\\'", Int(92)),
        (r"'\xff'", Int(255)),
        (r#""é\n\t\r\0\\\'\"\x7F""#, Text(b"\xC3\xA9\n\t\r\0\\'\"\x7F".into())),
        ("\"a\r\nb\"", Text(b"a\nb".into())),
    ] {
        let tree = parse(format!("return {text};"));
        let Stmt::Return(statement) = first_statement(&tree) else { panic!() };
        let Some(Expr::Literal(literal)) = statement.value() else { panic!("{text}") };
        assert_eq!(literal.value(), Some(value), "{text}");
    }
}

#[test]
fn each_mistake_gets_one_message() {
    let mistakes = [
        "0123;",
        "9223372036854775808;",
        "0x1_0000_0000_0000_0000;",
        "0x;",
        "1_;",
        "12px;",
        "'é';",
        "'a;",
        r#""\q";"#,
        r#""\x4";"#,
        "\"open;",
        "/* open",
        "a++b;",
        "a = 1\nb = 2;",
        "int for = 1;",
        "return;",
        "int a[3];",
        "f(1, 2;",
        "{ a;",
        "a; }",
        "val f = { x -> x; };",
        "val f = { S !s -> 1; };",
        "switch (x) { case 1: a; }",
        "switch (x) { case 1 -> a; b; }",
        "0 < a > 1;",
        "p(“hi”);",
        "a =\u{A0}1;",
    ];
    expect![[r#"
        0 syntax: an integer may not start with 0; there are no octal literals
        0 syntax: this integer is above 2^63-1
        0 syntax: this integer has more than 64 bits
        0 syntax: this number has no digits
        0 syntax: `_` may stand only between two digits
        0 syntax: this number holds a character that is not a digit
        0 syntax: a character literal holds exactly one byte; write text between double quotes
        0 syntax: this character literal has no closing `'`
        1 syntax: expected `;`, found `a`
        1 syntax: unknown escape; there are \n \t \r \0 \\ \' \" and \xHH
        1 syntax: `\x` takes two hexadecimal digits
        0 syntax: this string has no closing `"`
        0 syntax: this comment has no closing `*/`
        2 syntax: expected an expression, found `+`
        5 syntax: expected `;`, found `b`
        4 syntax: expected a name, found the reserved word `for`
        6 syntax: `return` needs a value (write `return 0;`)
        5 syntax: expected `=`, `,` or `;` after the name (the brackets belong to the type: `int[] a = new int[10];`)
        6 syntax: expected `)`, found `;`
        0 syntax: this `{` has no closing `}`
        3 syntax: this `}` closes nothing
        10 syntax: a parameter needs both a type and a name
        12 syntax: a parameter takes no `!` (a parameter is writable unless its type has `[~]`)
        19 syntax: expected `->`, found `:`
        26 syntax: expected `case`, `default` or `}` (an arm is one statement: put several between braces)
        6 mixed-comparison: a chain of comparisons cannot hold both `<` and `>` (join the two tests with `&&`)
        2 syntax: a curly quote (U+201C) cannot stand here (write a straight quote, `"` or `'`)
        7 syntax: a curly quote (U+201D) cannot stand here (write a straight quote, `"` or `'`)
        3 syntax: a no-break space (U+00A0) cannot stand here (write an ordinary space)
    "#]]
    .assert_eq(&mistakes.map(messages).concat());
}

#[test]
fn one_run_reports_several_errors() {
    expect![[r#"
        8 syntax: expected an expression, found `;`
        29 syntax: expected `)`, found `{`
        39 syntax: expected an expression, found `;`
        53 syntax: expected `;`, found `b`
    "#]]
    .assert_eq(&messages("int a = ;\nval f = { -> if (a { b; } c +; };\nreturn a b;\n"));
}

#[test]
fn precedence_that_differs_from_c_draws_a_warning() {
    expect![[r#"
        21 precedence: `&&` and `||` have one precedence and group to the right, unlike in C (this means `y && a && (b > 1 || c)`; for C's meaning write `(y && a && b > 1) || c`)
        33 precedence: `|` and `&` have one precedence and group to the left, unlike in C (this means `(a | b) & c`; for C's meaning write `a | (b & c)`)
        48 precedence: `^` and `&` have one precedence and group to the left, unlike in C (this means `(a ^ b) & c`; for C's meaning write `a ^ (b & c)`)
    "#]].assert_eq(&messages("x || y && a && b > 1 || c; a | b & c | d; a ^ b & c;"));
    assert_eq!(messages("a || b && c; (a && b) || c; a & b | c; a & b ^ c | d; a | (b & c);"), "");
}

#[test]
fn undecodable_bytes_matter_only_outside_comments() {
    assert_eq!(messages(b"\xEF\xBB\xBFa; // caf\xE9\r\n/* \xFF */ b; // c\rd;"), "");
    expect![[r#"
        6 syntax: this literal holds bytes that are not valid UTF-8; save the file as UTF-8
        13 syntax: bytes that are not valid UTF-8 cannot stand here
    "#]]
    .assert_eq(&messages(b"p(\"caf\xE9\"); \xE9;"));
    assert_eq!(messages("p(\"\u{FFFD}\");"), "");
}

#[test]
fn long_is_not_deep() {
    let long = ["1+".repeat(200_000), "a&&b||".repeat(20_000), "a?b:".repeat(20_000), "if(a)b;else ".repeat(10_000)];
    assert!(long.iter().all(|text| !parse(format!("{text} 1;")).has_errors()));
}

#[test]
fn too_deep_is_one_error_that_names_the_limit() {
    for (open, close) in
        [("(", ")"), ("-", ""), ("f(", ")"), ("a=", ""), ("", ".b"), ("{return ", ";}"), ("[", "]"), ("", "#")]
    {
        let nest = |depth: usize| format!("x = {}a{};", open.repeat(depth), close.repeat(depth));
        assert_eq!(messages(nest(512)), "", "{open}{close}");
        let refusal = messages(nest(100_000));
        assert!(refusal.lines().count() == 1 && refusal.contains(&format!("limit is {MAX_DEPTH}")), "{refusal}");
    }
    assert!(messages("{".repeat(100_000)).contains("limit"));
    assert!(messages(format!("int{} a;", "[]?".repeat(100_000))).contains("limit"));
}

#[test]
fn errors_are_capped() {
    assert_eq!(parse("@ ".repeat(10_000)).diagnostics().len(), MAX_DIAGNOSTICS);
    assert_eq!(parse("int = ;\n".repeat(10_000)).diagnostics().len(), MAX_DIAGNOSTICS);
}

#[test]
fn structs_are_found_at_any_depth() {
    let tree = parse("struct A { struct B {}; }; val f = { -> 1 + new A { struct C {}; }.x; }; // struct D");
    assert_eq!(tree.structs().iter().map(|found| found.name().unwrap().text()).collect::<String>(), "ABC");
}

const WORDS: &str = "( ) { } [ ] ; , . ? : # -> ! ~ + - * < > = += && | a b do switch case default if else for \
    while new struct val int return 1 1. 'c' \"s\" \" ' /* */ // \n é";

proptest! {
    #[test]
    fn any_text_comes_back(text in "\\PC{0,200}") {
        parse(text);
    }

    #[test]
    fn any_tokens_come_back(words in prop::collection::vec(prop::sample::select(WORDS.split(' ').collect::<Vec<_>>()), 0..60)) {
        parse(words.join(" "));
        parse(words.concat());
    }
}
