//! Passing a read-only struct to a function that only reads it.

use crate::verdicts;

#[test]
fn a_function_that_only_reads_takes_a_val() {
    verdicts(
        "ok: val s = new S; val f = { S a -> a.x; }; f(s);
         ok: val s = new S; val sum = { S? a -> int t = 0; for (; a; a = a.n) t += a.x; t; }; sum(s);
         ok: val s = new S; val f = { S? a -> a ? a.x + g(a.n); }; val g = { S? a -> f(a); }; f(s);
         ok: val s = new S; val copy = { S to, S from -> to.x = from.x; }; copy(new S, s);
         ok: val s = new S; val twin = { S a -> new S { x = a.x; }; }; twin(s).x = 1;
         ok: val s = new S; val later = { S a -> a.n || a; }; later(s).x;
         ok: struct T { int k; int[] !a; val get = { -> k + a[0]; }; }; val t = new T { a = [1]; }; t.get();
         ok: struct T { int[~] a; }; struct U { int[] !a; }; val f = { U u -> new T { a = u.a; }; }; val u = new U { a = [1]; }; f(u);
         maybe-null: val s = p; val f = { S a -> a.x; }; f(s);",
    );
}

#[test]
fn no_store_can_reach_it() {
    verdicts(
        "bad-call: val s = new S; val f = { S a -> a.x = 1; }; f(s);
         bad-call: val s = new S; val f = { S a -> if (a.n) a.n.x++; }; f(s);
         bad-call: val s = new S; val f = { S a -> var b = a.n; S? c; c = b; if (c) c.x = 1; }; f(s);
         bad-call: val s = new S; val f = { S a, int k -> (k ? a : new S).x = 1; }; f(s, 0);
         bad-call: val s = new S; val f = { S a -> S? b; (b = a).x = 1; }; f(s);
         bad-call: val s = new S; val f = { S a -> g(a); }; val g = { S a -> a.x = 1; }; f(s);
         bad-call: val s = new S; val f = { S a, S b -> b.n = a; 0; }; f(s, new S);
         bad-call: val s = new S; val f = { S a -> new S { n = a; }; }; f(s);
         bad-call: val s = new S; val f = { S a -> [a]; }; f(s);
         bad-call: val s = new S; val f = { S a -> struct T { S !k = a; }; new T; }; f(s);
         bad-call: val s = new S; val f = { S a -> a; }; f(s).x = 1;
         bad-call: val s = new S; val f = { S a -> return a; }; f(s).x = 1;
         bad-call: val s = new S; val f = { S a -> if (a.x) { S b = a; } else new S; }; f(s).x = 1;
         bad-call: val f = { S a -> a; }; val g = { -> val s = new S; f(s); }; var h = g; h().x = 1;
         bad-call: val f = { S a -> a; }; var h = { -> val s = new S; f(s); }; h().x = 1;
         bad-call: val f = { S a -> a; }; val g = { -> val s = new S; f(s); }; val h = arg ? g : g; h().x = 1;
         bad-call: val f = { S a -> a; }; val g = { -> val s = new S; f(s); }; val h = [g]; h[0]().x = 1;
         bad-call: val s = new S; val f = { S a, {S -> int} g -> g(a); }; f(s, { S a -> a.x = 1; });
         bad-call: val s = new S; var f = { S a -> a.x; }; f(s);
         bad-call: val s = new S; {S -> int} puts = \"C\"; puts(s);
         bad-call: struct T { int[] !a; val set = { -> a[0] = 1; }; val go = { -> set(); }; }; val t = new T { a = [1]; }; t.go();
         bad-call: struct T { int k; val me = { -> self; }; }; val t = new T; t.me().k = 1;
         bad-call: val f = { u8[] a -> a#; }; f(\"text\");",
    );
}
