//! Names, types, constants, mutability, structs and functions.

use crate::verdicts;

#[test]
fn scopes() {
    verdicts(
        "undefined-name: int n = n;
         ok: int n = 1; { int n = n; }
         redefined-name: int n; flt n;
         redefined-name: val f = { int n -> int n; };
         redefined-name: int arg;
         undefined-name: for (int i = 0; i < 1; i++) {} i;
         undefined-name: do int n = 1; while (n);
         conditional-declaration: if (arg) int n;
         conditional-declaration: switch (arg) { case 1 -> int n; }
         ok: int n; if (arg) n ? arg;
         missing-initializer: S s;
         missing-initializer: var v;
         break-outside-loop: while (arg) { val f = { -> break; }; }
         break-outside-loop: switch (arg) { default -> continue; }
         break-outside-loop: while (arg) while (new S { break; }) {}
         ok: while (arg) switch (arg) { case 1 -> continue; default -> break; }
         syntax: int S; S s = new S;
         syntax: int a; a ? b, c;
         syntax: (arg) = 1;
         syntax: 2 * arg += 3;
         syntax: ++3;",
    );
}

#[test]
fn constants_capture_and_forward_references() {
    verdicts(
        r#"ok: val a = b + 1; val f = { -> a * c# + (d ? 1 : 2.5); }; val b = 2, c = "x", d = f == f;
         ok: val t = [1, 2], u = [t, [3]], k = int(2.5) + t#; val f = { -> u[0][1] + k; };
         ok: int environ = "C"; val k = environ + 1 / 0; val f = { -> k; };
         capture: val f = { -> arg; };
         capture: int j = 4; val k = j; val f = { -> k; };
         capture: var g = { -> 1; }; val f = { -> g(); };
         capture: val g = { -> 1; }; val k = g(); val f = { -> k; };
         capture: val t = [arg]; val f = { -> t; };
         undefined-name: val a = b; val b = a;
         undefined-name: int a = k; val k = arg;
         undefined-name: int a = k; { val k = 1; }
         undefined-name: int a = k; int k = 1;"#,
    );
}

#[test]
fn types_and_conversions() {
    verdicts(
        r#"type-mismatch: int? n;
         type-mismatch: S?? s;
         type-mismatch: S[]? a;
         type-mismatch: new int[][2];
         type-mismatch: new int;
         ok: int[]?[] a = new int[]?[2]; Later? l; new Later?[2];
         undefined-type: new Later;
         undefined-type: Later? l; if (l) l.x;
         undefined-type: S.Inner? i;
         type-mismatch: if (0) { int i = 1.5; }
         type-mismatch: int i; i += 0.5;
         ok: f32 h = arg / 10.0; u8 c = 300; flt f = arg; int i = int(f);
         type-mismatch: flt f = null;
         type-mismatch: S s = null;
         type-mismatch: val v = null;
         type-mismatch: u8[] a = new i8[1];
         ok: int a = new S, b = "text";
         type-mismatch: i32 a = new S;
         bad-call: val f = { int a -> a; }; f(new S);
         type-mismatch: 1.5 & 1;
         type-mismatch: 1.5 % 2;
         type-mismatch: ~1.5;
         type-mismatch: -new S;
         type-mismatch: new S < new S;
         type-mismatch: new S == 0;
         type-mismatch: int(new S);
         type-mismatch: (new int[1])[1.0];
         type-mismatch: new int[1.0];
         type-mismatch: arg#;
         type-mismatch: arg ? 1 : new S;
         ok: flt f = arg ? 1 : 2.5; int t = p && p.x; S s = p || new S;
         type-mismatch: {int -> int} f = { u8 c -> c; };
         type-mismatch: {int -> flt} f = { int c -> c; };
         ok: {int -> u8} f = { int c -> c; }; {-> S?} g = { -> new S; }; g = { -> null; };
         type-mismatch: {-> S} g = { -> S? s; s; };
         unknown-field: new S.y;
         unknown-field: arg.x;"#,
    );
}

#[test]
fn switches_and_array_literals() {
    verdicts(
        r#"ok: val k = 2; switch (arg) { case 1, k, -k, 'a' -> ; default -> ; } switch (1) {}
         duplicate-case: val k = 2; switch (arg) { case k -> ; case 1 + 1 -> ; }
         duplicate-case: switch (arg) { default -> ; default -> ; }
         type-mismatch: switch (arg) { case arg -> ; }
         type-mismatch: switch (arg) { case 1.0 -> ; }
         type-mismatch: switch (1.5) {}
         ok: u8[] a = [1, 2]; flt[] b = [1]; S?[] c = [null, new S]; int[] d = []; a = arg ? [3] : [];
         type-mismatch: var a = [];
         type-mismatch: var a = [null];
         type-mismatch: var a = [1, "x"];
         type-mismatch: int[] a = [1.5];
         type-mismatch: int[] a = ["x"];
         final-assignment: val t = [1]; t[0] = 2;
         final-assignment: val t = [[1]]; t[0][0] = 2;
         ok: val t = ["a", "b"]; t[0]#; u8[~]?[~] wide = t; val m = [[1]]; int[]?[~] rows = m;
         maybe-null: var t = ["a", "b"]; t[0]#;
         type-mismatch: val t = ["a"]; u8[~]?[] !w = t;
         type-mismatch: u8[]?[] w = ["a"];
         ok: val make = { -> [later]; }; val later = { -> 1; };"#,
    );
}

#[test]
fn mutability() {
    verdicts(
        r#"final-assignment: val k = 1; k++;
         final-assignment: {-> int} rand = "C"; rand = { -> 1; };
         final-assignment: int[] a = new int[1]; a# = 2;
         final-assignment: val s = new S; s.x = 1;
         final-assignment: val s = new S; if (s.n) s.n.x = 1;
         final-assignment: val s = new S; var v = s; v.x += 1;
         final-assignment: val s = new S; S t = s; t.x = 1;
         type-mismatch: val s = new S; S !t = s;
         type-mismatch: val s = new S; S t = new S; t = s;
         type-mismatch: val s = new S; new S { n = s; };
         final-assignment: val s = new S; (arg ? s : new S).x = 1;
         final-assignment: "text"[0] = 1;
         final-assignment: val f = { S?[~] a -> if (a[0]) a[0].x = 1; };
         bad-call: val f = { u8[] a -> 0; }; f("text");
         type-mismatch: {-> u8[]} f = { -> "text"; };
         bad-call: struct T { int n; val m = { -> n++; }; }; val t = new T; t.m();
         ok: struct T { u8[~] s; val m = { -> s#; }; }; val t = new T { s = ""; }; t.m();
         bad-call: struct T { S s; }; val f = { T t -> t.s.x = 0; }; val t = new T { s = new S; }; f(t);
         bad-call: struct T { u8[] s; }; val f = { T t -> t.s[0] = 1; }; val t = new T { s = new u8[1]; }; f(t);
         ok: struct T { S s; }; T t = new T { s = new S; }; t.s.x = 1;
         final-assignment: struct T { S s; }; T t = new T { s = new S; }; t.s = new S;
         final-assignment: struct T { S s = new S; }; T.s.x = 1;
         final-assignment: struct T { val k = 1; }; new T.k = 2;"#,
    );
}

#[test]
fn structs() {
    verdicts(
        "redefined-name: struct S {};
         redefined-name: struct T { int a, a; };
         ok: T t = new T; struct T { int a = k; }; val k = 1; int T = 2;
         uninitialized-field: struct T { var n; };
         uninitialized-field: struct T { S s; }; new T;
         uninitialized-field: struct T { S !s; }; new T { if (arg) s = new S; };
         uninitialized-field: struct T { S s; }; new T { while (arg) s = new S; };
         uninitialized-field: struct T { S s; }; new T { arg && (s = new S); };
         uninitialized-field: struct T { S s; }; new T { s = s; };
         uninitialized-field: struct T { S s; int x = s.x; };
         ok: struct T { S s; }; new T { if (arg) { s = new S; } else return 0; s.x = 1; };
         undefined-name: struct T { val k = 1; }; new T { k = 8; };
         unknown-field: S.x;
         undefined-name: return S;
         ok: struct A { struct B { val k = 1; int v; }; }; A.B b = new A.B; A.B.k + b.k + new A.B.v;
         undefined-type: struct A { struct B {}; }; new B;
         ok: struct T { int a = arg; val k = arg; }; new T.a + T.k;
         capture: struct T { int a = arg; }; val f = { -> new T; };
         capture: struct T { int a = 1; a++; }; val f = { -> new T; };
         capture: struct T { val k = arg; }; val f = { T t -> t.k; };
         capture: struct T { val k = arg; val m = { -> k; }; };
         capture: new T; struct T { S !s = new S; };
         capture: if (arg) { struct T { S s = new S; }; } T.s.x;
         capture: struct T { T? !t = new T; };
         capture: struct T { int a; {-> int} f = { -> a; }; };
         type-mismatch: val f = { T t -> struct T { var a = t.a; }; };
         ok: int flag; struct T { int a; flag ? a = 2; }; new T { a = 1; };",
    );
}

#[test]
fn methods() {
    verdicts(
        "ok: struct T { val a = { -> b() + n; }; val b = { -> n ? new T.a() : 0; }; int n; }; new T.a();
         ok: struct T { int n; val a = { int k -> b(k); }; val b = { int k -> k; }; }; T.a(1);
         bad-call: struct T { int n; val a = { -> b(); }; val b = { -> n; }; }; T.a();
         bad-call: struct T { val a = { -> self; }; }; T.a();
         bad-call: struct T { int n; val a = { -> n; }; int m = a(); };
         ok: struct T { int n; val a = { -> n; }; }; {T -> int} f = T.a; (T.a)(new T);
         ok: struct T { {int -> int} f = { int k -> k; }; }; new T.f(1);
         capture: struct T { int n; val a = { -> return { -> n; }; }; };
         ok: flt n; struct T { val a = { -> n & 1; }; int n; };",
    );
}

#[test]
fn results() {
    verdicts(
        r#"bad-call: val f = { int a -> a; }; f();
         bad-call: arg();
         type-mismatch: val f = { int a -> if (a) return 1; return 1.5; };
         type-mismatch: val f = { int a -> if (a) 1; else 1.5; };
         ok: val f = { int a -> if (a) 1; else 1.5; 0; };
         ok: val f = { int a -> switch (a) { case 1 -> 1; default -> "x"; } }; f(1) & 1;
         type-mismatch: val f = { int a -> while (a) return "x"; };
         ok: val f = { int a -> while (1) if (a) return "x"; }; f(1)#;
         ok: val OFF = 1 > 2; val f = { -> if (OFF) return 1.5; return 1; return "x"; }; f() & 1;
         maybe-null: val f = { int a -> if (a) return "x"; }; f(1)#;
         ok: val f = { -> for (;;) {} }; f() & 1;
         no-return-type: val f = { -> f(); };
         no-return-type: val f = { -> g() + 1; }, g = { -> f(); };
         no-return-type: val f = { -> return f; };
         ok: val f = { int n -> if (n) f(n - 1); }; f(1) & 1;
         type-mismatch: val f = { int n -> n ? f(n - 1) + 0.5 : 0; }; f(1) & 1;
         maybe-null: val f = { int n -> n ? g(n) : new S; }, g = { int n -> n > 1 ? f(n - 2) : null; }; f(1).x;
         ok: val f = { S s -> g() && s; }, g = { -> 1; }; f(new S) & 1;
         type-mismatch: if (arg) return 1; return 1.5;
         ok: if (arg) return "x";
         redefined-name: val main = { -> 0; }; return 1;
         ok: val main = { int n -> 0; }; if (0) return 1;
         bad-call: val main = { flt x -> 0; };
         maybe-null: var main = { -> 0; }; main = null;
         ok: int main; return main;"#,
    );
}
