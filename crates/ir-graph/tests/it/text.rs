//! The text form, and the verifier's rules as far as text can break them.

use proptest::prelude::*;
use shoal_ir_graph::text::{Printer, parse, parse_named, print};
use shoal_ir_graph::{FuncId, dot};

/// Version 1 of the format. This file must stay readable for good.
const EVERYTHING: &str = include_str!("everything.ir");

#[test]
fn printed_text_is_a_fixed_point() {
    expect_test::expect_file!["everything.ir"].assert_eq(&print(&parse(EVERYTHING).unwrap()));
}

#[test]
fn line_endings_and_a_byte_order_mark_do_not_matter() {
    let saved = format!("\u{feff}; комментарий\r\n{}", EVERYTHING.replace('\n', "\r\n"));
    assert_eq!(print(&parse(&saved).unwrap()), print(&parse(EVERYTHING).unwrap()));
}

#[test]
fn shorthand_is_spelt_out_and_names_are_kept() {
    let text = "data d = i16 258, f32 1
        fn count(p: ptr, v0: i64) -> i64 {
            one = const 1
            store [p + v0], 0xff as first
            store [p], 1 class 3
            branch v0, loop, done
        done:
            total = phi loop: next, entry: 0
            return total
        loop:
            i = phi entry: 0, loop: next
            step = load.i64 [p + 8] state first
            next = iadd i, step
            more = slt next, one
            branch more, loop, done
        }";
    let (module, names) = parse_named(text).unwrap();
    expect_test::expect![[r#"
        shoal-ir 1

        data d = "\x02\x01\0\0\x80?"

        fn count(p: ptr, v0: i64) -> i64 {
        entry:
            store [p + v0 * 1], 255 as first
            store [p], 1 class 3
            branch v0, b1, b4
        b1:
            jump loop
        loop:
            i = phi.i64 b1: 0, b2: next
            step = load.i64 [p + 8] state first
            next = iadd i, step
            more = slt next, 1
            branch more, b2, b3
        b2:
            jump loop
        b3:
            jump done
        b4:
            jump done
        done:
            total = phi.i64 b3: next, b4: 0
            return total
        }
    "#]]
    .assert_eq(&Printer::new(&module).with_names(&names).module(&module));
}

#[test]
fn an_excerpt_is_a_module_of_its_own() {
    let module = parse(EVERYTHING).unwrap();
    for (func, graph) in module.graphs() {
        let excerpt = parse(&Printer::new(&module).excerpt(func, graph)).unwrap();
        assert_eq!(excerpt.graphs().map(|(func, _)| func).collect::<Vec<FuncId>>(), [func]);
    }
}

#[test]
fn dot_labels_stay_text() {
    let drawn = dot(&parse(
        r#"fn "a\"];&lt;"() {
        return
    }"#,
    )
    .unwrap());
    assert!(drawn.contains(r#"label="fn \"a\\\"];&amp;lt;\"()";"#), "{drawn}");
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let bodies = [
        "y = iadd x, z | return y",
        "y = iadd x, p | return y",
        "y = iadd x, 1.5 | return y",
        "y = iadd x, “1” | return y",
        "y = frob x | return y",
        "y = zext x | return y",
        "y = load [p] | return y",
        "y = load.i64 [x] | return y",
        "y = load.i64 [p + x * 3] | return y",
        "y = load.i64 [p] guard x | return y",
        "store [p], 1 | y = load.i64 [p] state entry | return y",
        "y = refine x [blue] | return y",
        "x = iadd x, 1 | return x",
        "y = iadd.i64 z, 1 | z = iadd y, 1 | return z",
        "y = call f(x) | return y",
        "y = call g(x) | return y",
        "store [p], i8 256 | return x",
        "return",
        "return x @1:1",
        "y = iadd x, 1",
        "return x | return x",
        "return x | a: | return x",
        "return x | a: | jump a",
        "jump entry",
        "jump x",
        "switch x, [1, 1] a, else a | a: | return x",
        "branch x, a, b | a: | y = load.i64 [p] | jump b | b: | return y",
        "branch x, a, b | a: | jump b | b: | y = phi a: 1 | return y",
        "branch x, a, b | a: | jump b | b: | y = phi a: 1, entry: 2, b: 3 | return y",
    ];
    let functions = bodies.map(|body| format!("fn f(x: i64, p: ptr) -> i64 {{\n{}\n}}", body.replace(" | ", "\n")));
    let modules = [
        "shoal-ir 2",
        "fn f() {",
        "fn f(...) {\nreturn\n}",
        "import fn f()\nexport data f#2 = \"\"",
        "import fn f(i64)\ntrap_hook f",
        "data d align 3 = \"\"",
        "data d = \"abc",
        "data d = zeros 4000000000, i8 1",
        "fn f(x: i64) -> i64 scheduled {\ny = iadd.i64 z, 1\nz = iadd x, 1\nreturn y\n}",
        "fn f(x: i64) -> i64 fixed {\ny = refine x [0..1]\nreturn y\n}",
        "fn f(x: i64) -> i64 fixed {\ny = sdiv 1, x guard entry\nreturn y\n}",
    ];
    let texts = functions.iter().map(String::as_str).chain(modules);
    let errors: String = texts.map(|text| format!("{}\n", parse(text).expect_err(text))).collect();
    expect_test::expect![[r#"
        2:13: `z` is not defined
        2:1: `iadd` cannot take (i64, ptr) and give i64
        2:13: `1.5` is not a valid i64
        2:13: expected a value, found the character U+201C
        2:5: `frob` is no operation
        2:5: `zext` cannot take i64
        2:5: `load` needs its type here, as in `load.i64`
        2:1: an address is a ptr and perhaps an i64 index, not i64
        2:1: the scale must be 1, 2, 4 or 8, and 1 without an index
        2:1: `load` hangs on `param`, but must hang on a block's head or an effect
        3:1: a store overwrites the load's bytes between its state and the load
        2:15: this is no stamp of type i64
        2:1: `x` is defined twice
        2:1: the value is needed to compute itself
        2:1: `f` takes (i64, ptr), not i64
        2:10: no symbol is named `g`
        2:15: `256` is not a valid i8
        2:1: the function returns i64, not nothing
        2:11: the position is in file 0, which is not declared
        3:1: the block above must end in `jump`, `branch`, `switch`, `return` or `trap`
        3:1: `return` comes after the end of its block; is a label missing?
        3:1: nothing leads to `a`
        3:1: nothing reaches this `region`
        2:6: nothing may jump to the first block
        2:6: `x` is no label
        2:1: the key 1 is repeated
        7:1: an operand of `return` is not defined on every path to it
        6:1: the phi has no value for its predecessor `entry`
        6:25: `b` does not lead to the phi's block
        1:10: this is version 2 of the format; this shoal reads up to 1
        1:8: this `{` is never closed
        1:4: only an import may be variadic
        2:13: another export or import has the same name
        1:11: the trap hook must take and give nothing
        1:6: the alignment must be a power of two up to 4096
        1:10: the string is not closed
        1:28: at most 64 MiB of zeros may come before other bytes
        2:1: an input of `iadd` is not placed before it on every path
        2:1: a refinement is left after reads were fixed
        2:1: `sdiv` hangs on `start`, but must hang on nothing, once reads are fixed
    "#]]
    .assert_eq(&errors);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_text_is_refused_or_stable(edits in prop::collection::vec(any::<(prop::sample::Index, prop::sample::Index, u8)>(), 1..3)) {
        let mut pieces: Vec<&str> = EVERYTHING.split_inclusive([' ', '\n', ',', '(', ':']).collect();
        for (to, from, kind) in edits {
            let (to, from) = (to.index(pieces.len()), pieces[from.index(pieces.len())]);
            match kind % 4 {
                0 => _ = pieces.remove(to),
                1 => pieces.insert(to, from),
                _ => pieces[to] = from,
            }
        }
        if let Ok(module) = parse(&pieces.concat()) {
            let text = print(&module);
            prop_assert_eq!(print(&parse(&text).unwrap()), text);
        }
    }
}
