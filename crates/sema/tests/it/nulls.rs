//! The null rules. `p` and `q` are of type `S?`, and may be null at the start of each case.

use crate::verdicts;

#[test]
fn uses() {
    verdicts(
        "maybe-null: p.x;
         maybe-null: int[]? a; a#;
         maybe-null: int[]? a; a[0];
         maybe-null: {int}? f; f();
         maybe-null: S s = p;
         maybe-null: int address = p;
         maybe-null: val f = { S s -> 0; }; f(p);
         maybe-null: (p && q).x;
         ok: return 0; p.n.x;
         ok: if (0) p.x; 1 ? 0 : p.x;
         maybe-null: 0 && p.x;",
    );
}

#[test]
fn tests_tell_each_side() {
    verdicts(
        "ok: if (p) p.x; if (p != null) p.x; if (null == p) ; else p.x; if (!!p) p.x;
         maybe-null: if (p == null) p.x;
         maybe-null: if (p) ; else p.x;
         maybe-null: if (p == new S) p.x;
         ok: p && p.n && p.n.x; !p || p.x; p ? p.x : 0;
         maybe-null: p || p.x;
         maybe-null: if (p || q) p.x;
         ok: if (p && q || q) p.x;
         maybe-null: if ((p && q) || q) p.x;
         ok: if (!p || !p.n) return 0; p.n.x;
         ok: while (q = p) q.x; if ((q = p) != null) q.x;
         maybe-null: if (q = p) p.x;
         maybe-null: if (p && !(p = q)) p.x;
         maybe-null: p = new S; if (0 < arg < ((p = q) && 1)) ; else p.x;
         ok: if (arg) { if (!p) return 0; } else p = new S; p.x;
         maybe-null: if (arg) { if (!p) return 0; } p.x;
         ok: switch (arg) { case 1 -> p = new S; default -> return 0; } p.x;
         maybe-null: switch (arg) { case 1 -> p = new S; } p.x;
         maybe-null: switch (arg) { default -> { if (arg) break; p = new S; } } p.x;",
    );
}

#[test]
fn assignments_stores_and_calls_forget() {
    verdicts(
        "ok: var v = new S; v.x; v.n = v; v.n.x;
         maybe-null: if (p) { p = q; p.x; }
         maybe-null: if (p && p.n) { p = new S; p.n.x; }
         maybe-null: if (p && p.n && q) { q.n = null; p.n.x; }
         ok: if (p && p.n && q) { q.x = 0; p.n.x; }
         maybe-null: var v = new S { n = new S; }; v.n.x;
         maybe-null: var v = new S; v.n = v; val c = v; c.n.x;
         maybe-null: var v = new S; v.n = (v = new S); v.n.x;
         maybe-null: var v = new S; v.n = v; v.n.n = v; v.n.n.x;
         maybe-null: val f = { -> 0; }; if (p && p.n) f() + p.n.x;
         ok: val f = { int n -> 0; }; if (p && p.n) f(p.n.x) + p.x;
         ok: var a = new S?[2]; int i; if (a[i] && a[1]) a[i].x + a[1].x; a[i] = new S; a[i].x;
         maybe-null: var a = new S?[2]; int i; if (a[i]) { i++; a[i].x; }
         maybe-null: var a = new S?[2]; int i; if (a[i]) { i += 1; a[i].x; }
         maybe-null: var a = new S?[2]; int i; if (a[i]) { int i = 1; a[i].x; }
         maybe-null: var a = new S?[2]; int i; if (a[i + 0]) a[i + 0].x;
         maybe-null: var a = new S?[2]; int i; a[i] = new S { i = 1; }; a[i].x;
         maybe-null: var a = new S?[2], b = a; if (a[0]) { b[1] = null; a[0].x; }
         maybe-null: var a = new S?[2]; if (a[0]) a[1].x;
         ok: struct T { S? s; val m = { -> s && s.x + self.s.x; }; };
         maybe-null: struct T { S? s; val m = { T t -> if (s) { self = t; s.x; } }; };
         maybe-null: struct T { S? s; val m = { -> if (s) clear() + s.x; }; val clear = { -> s = null; 0; }; };
         maybe-null: new S { n.x; };
         ok: new S { n = new S; x = n.x; };",
    );
}

#[test]
fn loops_keep_only_what_comes_round() {
    verdicts(
        "ok: for (; p; p = p.n) p.x;
         ok: p = new S; while (arg) { p.x; p = new S; }
         maybe-null: p = new S; while (arg) { p.x; p = q; }
         maybe-null: p = new S; while (arg) { p.x; if (arg) { p = q; continue; } }
         ok: p = new S; while (arg) { p.x; if (arg) { p = q; break; } }
         maybe-null: p = new S; while (arg) { if (arg) { p = q; break; } } p.x;
         maybe-null: p = new S; for (; arg; p = q) p.x;
         maybe-null: p = new S; do p.x; while (!(p = q));
         ok: p = new S; do p.x; while (p = q);
         ok: while (!p) p = q; p.x;
         maybe-null: p = new S; while (arg) { p.x; while (arg) while (arg) p = q; }
         maybe-null: var a = new S, b = a, c = a; while (arg) { a.x; a = b; b = c; c = q; }
         maybe-null: p = new S; while (arg) { val v = p; v.x; p = q; }
         maybe-null: val f = { -> 0; }; if (p && p.n) while (arg) { p.n.x; f(); }
         maybe-null: while (arg) { S? v; if (arg) v.x; v = new S; }",
    );
}

#[test]
fn a_call_that_never_returns_ends_the_flow() {
    let cases = "ok: if (!p) exit(1); p.x;
         ok: p || exit(1); p.x;
         ok: val die = { -> stop(); }; val stop = { -> exit(1); }; if (!p) die(); p.x;
         ok: struct T { val die = { -> while (true) {} }; }; if (!p) new T.die(); p.x;
         ok: val get = { S? s -> if (s) return s; exit(1); }; get(p).x;
         ok: val get = { S? s -> if (s) return s; exit(1); return null; }; get(p).x;
         ok: val get = { S? s -> if (!s) exit(1); else if (s.n) return get(s.n); else return s; }; get(p).x;
         ok: val die = { -> exit(1); return new S; }; S s = p || die();
         ok: val die = { -> exit(1); 1.5; }; {-> flt} f = die;
         maybe-null: val die = { int n -> if (n) exit(1); }; if (!p) die(1); p.x;
         ok: (p ? p : exit(1)).x; (!q ? exit(1) : q).x; flt f = arg ? exit(1) : 1.5;
         maybe-null: var die = exit; if (!p) die(1); p.x;";
    let with_exit = |line: &str| line.replacen(": ", ": {i32 -> i32} exit = \"C\"; ", 1) + "\n";
    verdicts(&cases.lines().map(with_exit).collect::<String>());
}
