use expect_test::expect;
use proptest::prelude::*;
use shoal_source::Style;

use crate::support::{accept, minimized, refusal, try_check};

const PRELUDE: &str = "
    type mode = Off | Slow | Fast
    type point = { px : int; py : int }
    const three : int = 3
    fun add(a, b : int) returns (s : int) let s = a + b tel
    fun both(a : int) returns (u, v : int) let u = a; v = a tel
    node late(a : int) returns (b : int) let b = 0 fby a tel
    node pick(k : bool; a : int on k) returns (b : int) let b = merge k a 0 tel
    unsafe fun probe(a : int) returns (b : int) let b = a tel";

/// A node with one output `y`, two locals, and these equations.
fn node(equations: &str) -> String {
    let inputs = "x : int :: .; c, d : bool :: .; m : mode; f : float; t : int^3; p : point";
    let (a, b) = (
        !equations.contains("a =") && !equations.contains("(a, b) ="),
        !equations.contains("b) =") && !equations.contains("b ="),
    );
    let unused = format!("{}{}", if a { "a = 0; " } else { "" }, if b { "b = 0; " } else { "" });
    format!("{PRELUDE} node main({inputs}) returns (y : int :: .) var a, b : int; let {unused}{equations} tel")
}

/// Each case is a program, the text at which it is refused, and part of the message.
#[track_caller]
fn assert_refused(category: &str, wrap: fn(&str) -> String, cases: &[(&str, &str, &str)]) {
    for (source, place, message) in cases {
        let text = wrap(source);
        let error = refusal(&text);
        assert_eq!(
            (error.category(), &text[error.span().range()]),
            (category, *place),
            "{source}: {}",
            error.message()
        );
        assert!(error.message().contains(message), "{source}: {}", error.message());
    }
}

#[test]
fn syntax_errors() {
    let cases = [
        ("y = x +- 1", "+-", "not an operator"),
        ("y = 1 a = 2", "a", "expected `;` or `tel`"),
        ("y = late(x) fby x", "fby", "expected `;`"),
        ("y = t[0] fby x", "fby", "expected `;`"),
        ("y = if x<(1) then 1 else 2", "<(", "expected `then`"),
        ("y = x when (x > 0)", "(", "a variable to sample by"),
        ("y = 2147483648", "2147483648", "32-bit"),
        ("y = x - 2147483648", "2147483648", "32-bit"),
        ("y = 0b102", "0b102", "32-bit"),
        ("y = 1e39", "1e39", "too large"),
        ("y = 1.", "1", "`1.0`"),
        ("y = x__1", "x__1", "doubled"),
        ("y = x (* a (* b *)", "(*", "never closed"),
        ("y = x\u{A0}+ 1", "\u{A0}", "no-break space"),
        ("y = \u{201C}x", "\u{201C}", "curly quote"),
        ("y = \"\\q\"", "\\", "escape"),
    ];
    assert_refused("syntax", node, &cases);
}

#[test]
fn what_is_not_supported_is_named() {
    let files = [
        ("node f() = () contract enforce true with (c : bool) let tel", "c", "controller synthesis"),
        ("unsafe fun f() = () let () = Iostream.fprintf(1) tel", "Iostream", "`fprintf`"),
        ("external fun f() returns ()", "external", "interface"),
        ("(*@ java x *)", "(*@", "pragmas"),
    ];
    assert_refused("syntax", str::to_owned, &files);
}

#[test]
fn name_errors() {
    let equations = [
        ("y = z", "z", "no variable or constant"),
        ("y = 1; y = 2", "y", "two equations"),
        ("y = 1; x = 2", "x", "is an input"),
        ("", "y", "no equation"),
        ("y = main(x)", "main", "no node"),
        ("y = x when Idle(m)", "Idle", "no constructor"),
        ("y = p.pz", "pz", "no field"),
        ("y = 1; () = printf(\"a\")", "printf", "not in scope"),
    ];
    assert_refused("name", node, &equations);
    let files = [
        ("type a = A type b = A", "A", "already a constructor"),
        ("type a = { x : int } type b = { x : int }", "x", "already a field"),
        ("type t = A type t", "t", "already a type"),
        ("const a : int = a", "a", "no variable or constant"),
        ("type a = a^2", "a", "no type"),
        ("fun f(x : int) returns (x : int) let tel", "x", "already a variable"),
        ("fun f() returns () let tel fun f() returns () let tel", "f", "already a node"),
    ];
    assert_refused("name", str::to_owned, &files);
}

#[test]
fn type_errors() {
    let equations = [
        ("y = x + f", "f", "`+` needs `int`"),
        ("y = if x then 1 else 2", "x", "expected `bool`"),
        ("y = if t = t then 1 else 2", "t", "compares"),
        ("y = (1, 2)", "(1, 2)", "2 values"),
        ("y = both(x) + 1", "both(x)", "expected one value"),
        ("y = add(x)", "add(x)", "takes 2 arguments"),
        ("y = 1; (a, b) = (0, 0) fby x", "x", "expected 2 values"),
        ("y = t[3]", "3", "out of range"),
        ("y = t[x]", "x", "must be static"),
        ("y = (t[2 .. 1])[0]", "(t[2 .. 1])", "no elements"),
        ("y = (x^0)[0]", "0", "at least 1"),
        ("y = (t @ [f])[0]", "[f]", "expected `int^1`"),
        ("y = { px = 1 }.px", "{ px = 1 }", "lacks the field `py`"),
        ("y = { px = 1; px = 2 }.px", "px", "twice"),
        ("y = merge m (Off -> 1) (Fast -> 2)", "merge m (Off -> 1) (Fast -> 2)", "no branch for `Slow`"),
        ("y = merge c (true -> 1) (true -> 2)", "true", "two branches"),
        ("y = merge m 1 2", "m", "never `true`"),
        ("y = probe(x)", "probe(x)", "unsafe"),
        ("y = fold<<2>> add (t, 0)", "t", "an array of 2"),
        ("y = foldi<<3>> add (t, 0)", "foldi<<3>> add (t, 0)", "gives it 3"),
        ("y = fold<<3>> (<) (t, 0)", "fold<<3>> (<) (t, 0)", "only result"),
        ("y = fold<<3>> late ()", "fold<<3>> late ()", "starting value"),
        ("y = late(\"a\")", "\"a\"", "found `string`"),
        ("y = 1; () = Iostream.printf(\"%s\", x)", "\"%s\"", "`%d`"),
        ("y = 1; () = Iostream.printf(x)", "x", "string literal"),
        ("reset y = 1 every x", "x", "expected `bool`"),
    ];
    assert_refused("type", node, &equations);
    let files = [
        ("fun f() returns (y : int) let y = 0 -> 1 tel", "0 -> 1", "must be a `node`"),
        ("const a : int = if true then 1 else 2", "if true then 1 else 2", "static"),
        ("const a : int^2 = [1] @ [2]", "[1] @ [2]", "static"),
        ("const n : int = 2 fun f(n : int) returns (y : int^n) let y = 0^n tel", "n", "static"),
    ];
    assert_refused("type", str::to_owned, &files);
}

#[test]
fn causality_errors() {
    let cases = [
        ("y = 0 -> y", "y", "y -> y"),
        ("y = late(y)", "y", "y -> y"),
        ("y = y fby 0", "y", "y -> y"),
        ("y = 1; (a, b) = (b, 1)", "b", "b -> b"),
        ("y = a; a = b; b = y", "a", "y -> a -> b -> y"),
        ("reset reset y = 1 every c every y > 0", "y", "y -> y"),
    ];
    assert_refused("causality", node, &cases);
}

#[test]
fn initialization_errors() {
    let cases = [
        ("y = a + 1; a = pre x", "y", "output"),
        ("y = (pre x) -> 0", "y", "output"),
        ("y = add(1, pre x)", "y", "output"),
        ("y = 0 -> pre pre x", "pre x", "operand of `pre`"),
        ("y = 0 fby pre x", "pre x", "right side of `fby`"),
        ("y = 0 -> late(pre x)", "pre x", "stateful node"),
        ("y = 0 -> fold<<3>> add (t, pre x)", "pre x", "iterator"),
        ("reset y = 1 every pre c", "pre c", "reset condition"),
        ("y = b; (a, b) = if c then (pre x, 1) else (1, 1)", "y", "output"),
    ];
    assert_refused("initialization", node, &cases);
}

#[test]
fn clock_errors() {
    let cases = [
        ("y = merge c x 0", "merge c x 0", "`x` is on clock `.`"),
        ("y = merge c (x when d) 0", "merge c (x when d) 0", "`. on true(d)`"),
        ("y = pick(c, x)", "pick(c, x)", "needed on `. on true(c)`"),
        ("y = merge c (x when Off(m)) 0", "merge c (x when Off(m)) 0", "Off(m)"),
        ("reset y = merge c (0 fby 1) 0 every d", "d", "true(c)"),
        ("reset y = late(x) every d when c", "d when c", "restarts something on `.`"),
        ("y = (map<<3>> pick (c^3, t))[0]", "(map<<3>> pick (c^3, t))", "base clock"),
    ];
    assert_refused("clock", node, &cases);
    let files = [
        ("fun f(c : bool; x : int) returns (y : int) let y = x + (x when c) tel", "x + (x when c)", "sampled by `c`"),
        ("fun f(x : int) returns (y : int) var c : bool; let c = true; y = x when c tel", "y", "an output"),
        ("fun f(x : int) returns (c : bool; y : int) let c = true; y = merge c x 0 tel", "x", "an input"),
    ];
    assert_refused("clock", str::to_owned, &files);
}

#[test]
fn near_misses_are_accepted() {
    for equations in [
        "y = -2147483648 + 0xFFFFFFFF",
        "y = 0 fby y",
        "y = 0 -> add(1, pre y)",
        "y = b; (a, b) = (pre x, 1)",
        "y = pick(c, x when c) + pick(c, 1)",
        "reset y = merge c (0 fby 1) (1 -> 2) every true",
        "reset y = merge c (x when c) 0 every d when c",
        "y = add(both(x)) + add((1, 2))",
        "y = t[three - 1]",
        SAMPLE,
    ] {
        minimized(&node(equations));
    }
    assert_eq!(accept("").1.to_string(), "");
}

#[test]
fn a_causality_error_shows_the_cycle() {
    let (sources, checked) =
        try_check("node f() returns (a : int)\nvar b : int;\nlet\n  a = b + 1;\n  b = 0 -> a;\ntel");
    expect![[r#"
        error[causality]: `a` needs its own value in the same instant: a -> b -> a
         --> test.ept:4:7
          |
        4 |   a = b + 1;
          |       ^ `a` needs `b`
          |
        note: `b` needs `a`
         --> test.ept:5:12
          |
        5 |   b = 0 -> a;
          |            -
        help: break the cycle with `fby` or `pre` in this node; a delay in a callee counts only if the call is `inlined`
    "#]]
    .assert_eq(&checked.unwrap_err()[0].render(&sources, Style::Plain));
}

#[test]
fn each_faulty_node_is_reported() {
    let errors =
        try_check("fun f() = (y : int) let y = z tel fun g() = (y : int) let y = f() + 1.0 tel").1.unwrap_err();
    assert_eq!(errors.iter().map(|error| error.category()).collect::<Vec<_>>(), ["name", "type"]);
}

#[test]
fn files_are_read_as_people_save_them() {
    let clean = "-- caf\u{E9}\nnode f(x : int) returns (y : int)\nlet\n  y = 0 fby x;\ntel\n";
    let utf16: Vec<u8> = format!("\u{FEFF}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    for bytes in [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        utf16,
        latin1,
    ] {
        assert_eq!(try_check(bytes).1.unwrap().to_string(), accept(clean).1.to_string());
    }
    let errors = try_check(b"unsafe fun f() = () let () = Iostream.printf(\"caf\xE9\") tel").1.unwrap_err();
    assert!(errors[0].message().contains("not valid UTF-8"));
}

const SAMPLE: &str = "reset y = merge m ( Off -> 0 fby late ( 1 ) ) \
    ( Slow -> ( x -> pre y ) when Slow ( m ) ) ( Fast -> pick ( true , 2 ) ) + t . [ x ] default { p with . px = \
    fold << 3 >> ( + ) ( [ t with [ x ] = t [> 1 <] ] , ( x :: . ) ) } . py every true";

proptest! {
    #[test]
    fn damaged_programs_are_refused_or_compiled(edits in proptest::collection::vec(any::<(usize, usize, bool)>(), 1..3)) {
        let mut words: Vec<&str> = SAMPLE.split(' ').collect();
        for (at, from, replaces) in edits {
            let (at, word) = (at % words.len(), words[from % words.len()]);
            words[at] = if replaces { word } else { "" };
        }
        let text = node(&words.join(" "));
        match try_check(&text) {
            (sources, Ok(program)) => drop((program.lower(&sources, "m"), minimized(&text))),
            (sources, Err(errors)) => prop_assert!(errors[0].render(&sources, Style::Plain).contains("test.ept:")),
        }
    }
}
