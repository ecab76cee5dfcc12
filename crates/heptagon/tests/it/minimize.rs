use expect_test::expect;

use crate::support::{accept, minimized};

const PRELUDE: &str = "
    type count = int
    const zero : int = 1 - 1
    node total(k : int) returns (n : int) let n = k + (0 fby n) tel
    fun halves(k : int) returns (low, high : int) let low = k / 2; high = k - low tel
    node idle(k : int) returns (n : int) var unused : int; let unused = 0 fby k; n = k tel
    unsafe fun probe(k : int) returns (n : int) let n = k tel";

/// Whether `a` and `b` merge, given these equations.
#[track_caller]
fn merges(equations: &str) -> bool {
    let signature = "unsafe node main(x, z : int; c, d : bool) returns (a : count; b : int)";
    let locals = if equations.contains("(v") { "var u, v : int;" } else { "" };
    let text = format!("{PRELUDE} {signature} {locals} let {equations} tel");
    minimized(&text);
    let reports = accept(&text).1.minimize();
    reports.last().unwrap().merged().any(|group| group.starts_with(&["a".to_owned(), "b".to_owned()]))
}

#[test]
fn equal_streams_merge() {
    for equations in [
        "a = 0 fby (a + 1); b = 0 fby (b + 1)",
        "a = 0 fby (b + 1); b = zero fby (1 + a)",
        "a = 0 fby (a + x); b = 0 fby (u + x); u = 0 fby (v + x); v = b",
        "a = x fby a; b = x -> pre b",
        "a = total(x); b = total(x)",
        "(u, a) = halves(x); (v, b) = halves(x)",
        "a = merge c (0 fby a when c) 1; b = merge c (false -> 1) (true -> 0 fby b when c)",
        "reset a = total(1) every c or d; reset reset b = total(1) every c every d",
        "reset a = idle(x) every c; b = idle(x)",
    ] {
        assert!(merges(equations), "{equations}");
    }
}

#[test]
fn nearly_equal_streams_stay_apart() {
    for equations in [
        "a = 0 fby (a + 1); b = 1 fby (b + 1)",
        "a = 0 fby (a + x); b = 0 fby (b + z)",
        "a = 0 fby (x - a); b = 0 fby (b - x)",
        "a = 0 fby 0 fby 0 fby 1; b = 0 fby 0 fby 0 fby 2",
        "(a, u) = halves(x); (v, b) = halves(x)",
        "a = total(1) when c; b = total(1 when c)",
        "a = merge c (total(1)) 0; b = merge d (total(1)) 0",
        "a = x when c; b = x whenot c",
        "reset a = total(1) every c; b = total(1)",
        "reset a = 0 fby a + 1 every c; reset b = 0 fby b + 1 every d",
        "a = probe(x); b = probe(x)",
        "a = if 0.0 /. 1.0 = 0.0 then x else 1; b = if 1.0 /. -. 0.0 >. 0.0 then x else 1",
    ] {
        assert!(!merges(equations), "{equations}");
    }
}

#[test]
fn names_survive_and_fused_outputs_get_copies() {
    let text = "
        node main(x : int; c : bool) returns (p, q : int; same : int)
        var sum, twin, v1, spare : int;
        let
          sum = x + (0 fby sum);
          twin = (0 fby twin) + x;
          v1 = sum * -2;
          spare = 0 fby spare;
          p = merge c (v1 when c) 7;
          q = merge c ((twin * -2) when c) 7;
          same = x
        tel";
    expect![[r#"
        node main(x : int :: .; c : bool :: .)
        returns (p : int :: .; q : int :: .; same : int :: .)
        var sum : int :: .;
            v1 : int :: .;
            v2 : int :: .;
            v3 : int :: . on true(c);
        let
          same = x;
          q = p;
          p = merge c (true -> v3) (false -> 7);
          v3 = v1 when true(c);
          v1 = sum * (-2);
          sum = x + v2;
          v2 = 0 fby sum;
        tel
    "#]]
    .assert_eq(&minimized(text));
    expect![[r#"
        node main: equations 16 -> 9, delays 3 -> 1, calls 0 -> 0
          merged into x: same (lines 2, 11)
          merged into p: q (lines 9, 10)
          merged into sum: twin (lines 5, 6)
          unused: spare
    "#]]
    .assert_eq(&accept(text).1.minimize()[0].to_string());
}

#[test]
fn outputs_that_sample_outputs_keep_their_equations() {
    let text = "
        node main(k : bool) returns (c, d : bool; y : int on c; z : int on d)
        let c = k; d = k; y = 0 fby y; z = 0 fby z tel";
    expect![[r#"
        node main(k : bool :: .)
        returns (c : bool :: .; d : bool :: .; y : int :: . on true(c); z : int :: . on true(d))
        let
          z = 0 fby z;
          y = 0 fby y;
          d = k;
          c = k;
        tel
    "#]]
    .assert_eq(&minimized(text));
}

#[test]
fn effects_keep_their_order() {
    let text = r#"
        open Iostream
        unsafe fun probe(k : int) returns (n : int) let () = printf("\"%d%%\"\n", k); n = k tel
        unsafe fun main(x : int) returns ()
        var late : int;
        let () = printf("third %d", late); () = printf("first"); late = probe(x); () = printf("last") tel"#;
    let printed = minimized(text);
    expect![[r#"
        open Iostream

        unsafe fun probe(k : int :: .)
        returns (n : int :: .)
        let
          n = k;
          () = printf("\"%d%%\"\n", k);
        tel

        unsafe fun main(x : int :: .)
        returns ()
        var late : int :: .;
        let
          () = printf("first");
          late = probe(x);
          () = printf("third %d", late);
          () = printf("last");
        tel
    "#]]
    .assert_eq(&printed);
    assert_eq!(minimized(&printed), printed);
}

#[test]
fn every_form_prints() {
    let text = "
        type mode = Off | On
        type pair = { left : float; right : mode^2 }
        fun step(k, a, i, z : int) returns (s : int) let s = k + a + i + z tel
        fun main(x : int; m : mode; t : int^3^2; p : pair)
        returns (a : int^5; b, c : int; d : int^3^2; q, r : pair; e : float^4; n : bool)
        let
          a = t[1] @ [x, -2147483648];
          b = merge m (On -> t[>x<][>1<] when On(m)) (Off -> 0);
          c = foldi<<2>> step <(x)> (a[1 .. 2], a.[x] default ~~x);
          d = map<<3, 2>> ( * ) ([t with [x][0] = 1], x^3^2);
          q = { p with .left = -. p.left };
          r = { right = [On, Off]; left = q.left };
          e = [0.0 /. 0.0, -. 1.0 /. 0.0, -. 0.0, 1e-10];
          n = not (On = (Off :: .))
        tel";
    expect![[r#"
        type mode = Off | On
        type pair = { left : float; right : mode^2 }

        fun step(k : int :: .; a : int :: .; i : int :: .; z : int :: .)
        returns (s : int :: .)
        var v1 : int :: .;
            v2 : int :: .;
        let
          s = v2 + z;
          v2 = v1 + i;
          v1 = k + a;
        tel

        fun main(x : int :: .; m : mode :: .; t : int^3^2 :: .; p : pair :: .)
        returns (a : int^5 :: .; b : int :: .; c : int :: .; d : int^3^2 :: .; q : pair :: .; r : pair :: .; e : float^4 :: .; n : bool :: .)
        var v1 : int^3 :: .;
            v2 : int^2 :: .;
            v3 : int^3 :: .;
            v4 : int :: .;
            v5 : int :: . on On(m);
            v6 : int^2 :: .;
            v7 : int :: .;
            v8 : int :: .;
            v9 : int^3^2 :: .;
            v10 : int^3 :: .;
            v11 : int^3^2 :: .;
            v12 : float :: .;
            v13 : float :: .;
            v14 : float :: .;
            v15 : mode^2 :: .;
            v16 : mode :: .;
            v17 : mode :: .;
            v18 : bool :: .;
        let
          n = not v18;
          v18 = v17 = v16;
          v17 = On;
          v16 = Off;
          e = [(0.0 /. 0.0), (-. 1.0 /. 0.0), (-. 0.0), 1e-10];
          r = { left = v14; right = v15 };
          v15 = [On, Off];
          v14 = q.left;
          q = { p with .left = v13 };
          v13 = -. v12;
          v12 = p.left;
          d = map<<3, 2>> ( * ) (v9, v11);
          v11 = v10^2;
          v10 = x^3;
          v9 = [t with [x][0] = 1];
          c = foldi<<2>> step <(x)> (v6, v8);
          v8 = a.[x] default v7;
          v7 = ~~ x;
          v6 = a[1 .. 2];
          b = merge m (Off -> 0) (On -> v5);
          v5 = v4 when On(m);
          v4 = v3[> 1 <];
          v3 = t[> x <];
          a = v1 @ v2;
          v2 = [x, (-2147483648)];
          v1 = t[1];
        tel
    "#]].assert_eq(&minimized(text));
}
