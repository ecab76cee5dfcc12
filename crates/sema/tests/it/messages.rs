//! What the most common errors look like.

use expect_test::expect;

use crate::{check, rendered};

#[test]
fn errors_name_the_place_the_types_and_a_remedy() {
    let (checked, sources) = check(
        r#"struct Point { flt x; Point? next; };
int length = 2.5;
val walk = { Point p -> p.next.x + lenght + p.nxet; };
val origin = new Point, move = { Point p -> p.x += 1; };
move(origin);
{int u8[~] -> Point?[]} f = walk;
new Piont;
"#,
    );
    expect![[r#"
        error[type-mismatch]: expected `int`, found `flt`
         --> no such folder/test.smp:2:14
          |
        2 | int length = 2.5;
          |              ^^^
          |
        help: write `int(...)` to drop the fraction
        error[maybe-null]: this `Point?` may be null
         --> no such folder/test.smp:3:25
          |
        3 | val walk = { Point p -> p.next.x + lenght + p.nxet; };
          |                         ^^^^^^
          |
        help: test it first; a call or a store forgets tests of fields and elements, but not of variables
        error[undefined-name]: `lenght` is not declared
         --> no such folder/test.smp:3:36
          |
        3 | val walk = { Point p -> p.next.x + lenght + p.nxet; };
          |                                    ^^^^^^
          |
        help: did you mean `length`?
        error[unknown-field]: `Point` has no field `nxet`
         --> no such folder/test.smp:3:45
          |
        3 | val walk = { Point p -> p.next.x + lenght + p.nxet; };
          |                                             ^^^^^^
          |
        help: did you mean `next`?
        error[bad-call]: expected `Point`, found `read-only Point`
         --> no such folder/test.smp:5:6
          |
        5 | move(origin);
          |      ^^^^^^
          |
        note: it may be written through here
         --> no such folder/test.smp:4:45
          |
        4 | val origin = new Point, move = { Point p -> p.x += 1; };
          |                                             ---
        help: a `val` can be passed only to a function that only reads it; `var` is not read-only
        error[type-mismatch]: expected `{int u8[~] -> Point?[]}`, found `{Point -> _}`
         --> no such folder/test.smp:6:29
          |
        6 | {int u8[~] -> Point?[]} f = walk;
          |                             ^^^^
        error[undefined-type]: no struct `Piont` is declared
         --> no such folder/test.smp:7:5
          |
        7 | new Piont;
          |     ^^^^^
          |
        help: did you mean `Point`?
    "#]]
    .assert_eq(&rendered(&checked, &sources));
}

#[test]
fn habits_from_other_languages_get_advice() {
    for (text, advice) in [
        ("import geo;", "there are no imports"),
        ("double x = 1.5;", "did you mean `flt`?"),
        ("struct Point { int x; }; val f = { Piont p -> p.x; };", "did you mean `Point`?"),
        ("struct X { int a, b; }; new X(3, arg + 1);", "write `new X { a = 3; b = arg + 1; }`"),
        ("val f = { int n, u8[~] name -> n; }; f(1);", "takes `(int n, u8[~] name)`"),
        ("struct T { val m = { flt x -> x; }; }; new T.m();", "takes `(flt x)`"),
        ("struct X { int a; new X = { int b -> b; }; };", "`new X { field = value; }`"),
        ("println(1);", "sys.io.println"),
        (r#""a" + 1;"#, "sys.str.concat"),
        (r#"var s = "a"; s == "a";"#, "warning[identity]"),
    ] {
        let (checked, sources) = check(text);
        assert!(rendered(&checked, &sources).contains(advice), "{text}");
    }
}

#[test]
fn warnings_never_hide_an_error() {
    let warned = r#""a" == "b";"#.repeat(100);
    assert!(check(&warned).0.program().is_some());
    assert!(check(&format!("{warned} 1 & 1.5;")).0.program().is_none());
}

#[test]
fn one_missing_test_is_one_error() {
    for (uses, count) in [
        ("p.x; if (arg) p.x; while (arg) p.x++; p.n.x; f(); p.n.x;", 2),
        ("var a = new S; while (arg) { a.x; a.x; a = p; }", 1),
        ("p.x; p = q; p.x; q.x;", 3),
    ] {
        let (checked, _) = check(&format!("{}val f = {{ -> 1; }}; {uses}", crate::PRELUDE));
        assert_eq!(checked.diagnostics().len(), count, "{uses}");
    }
}
