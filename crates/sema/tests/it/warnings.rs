//! Each warning, on a mistake and on the near misses that are none.

use crate::{check, rendered};

/// Checks one accepted program a line. A line is `CATEGORY: PROGRAM` for exactly one warning, or `quiet: PROGRAM`.
#[track_caller]
fn warnings(cases: &str) {
    let mut wrong = String::new();
    for line in cases.lines().map(str::trim) {
        let (wanted, text) = line.split_once(": ").unwrap();
        let (checked, sources) = check(&format!("struct P {{ int x, y; int z = 1; }}\n{text}"));
        let found: Vec<&str> = checked.diagnostics().iter().map(|found| found.category()).collect();
        if checked.program().is_none() || found != Vec::from_iter((wanted != "quiet").then_some(wanted)) {
            wrong += &format!("{line}\n{}\n", rendered(&checked, &sources));
        }
    }
    assert!(wrong.is_empty(), "wrong warnings:\n{wrong}");
}

#[test]
fn assignments_that_change_nothing() {
    warnings(
        "self-assignment: val make = { int x -> new P { x = x; }; };
         self-assignment: int x = 3; return new P { x = x; };
         self-assignment: struct T { int n; val set = { int n -> n = n; }; }
         self-assignment: val f = { P p -> p.x = p.x; };
         hidden-variable: val make = { int x -> new P { y = x + 1; }; };
         quiet: val make = { int x -> new P { x = 1; y = x; }; };
         quiet: val make = { int z -> new P { z = z + 1; y = x; }; };
         quiet: struct T { int n; val set = { int n -> self.n = n; }; }
         quiet: val f = { P p, P q -> p.x = q.x; p.x = p.y; };",
    );
}

#[test]
fn misspelt_types() {
    warnings(
        "undeclared-type: struct Point { Piont? next; }
         undeclared-type: val f = { double x -> 1; };
         undeclared-type: val f = { itn n -> 1; };
         quiet: {FILE? -> i32} fclose = \"C\";",
    );
}

#[test]
fn missing_returns() {
    warnings(
        "missing-return: val f = { int n -> if (n) return 1; };
         missing-return: val f = { int n -> if (n > 0) return 1; else if (n < 0) return -1; };
         missing-return: val f = { int[] a -> for (int i = 0; i < a#; i++) if (a[i]) return i; };
         missing-return: val f = { int n -> switch (n) { case 1 -> return 2; } };
         missing-return: val f = { int n -> while (true) { if (n) return 1; break; } };
         missing-return: val f = { int n -> if (n) return new P; };
         quiet: val f = { int n -> if (n < 2) return n; f(n - 1) + 1; };
         quiet: val f = { P p -> if (p.x) return 0; while (p.y) p.y--; };
         quiet: val f = { int n -> while (true) if (n++ > 9) return n; };
         quiet: val f = { int n -> switch (n) { case 1 -> return 2; default -> 3; } };
         quiet: val f = { int n -> if (true) return n; };
         quiet: {i32 -> i32} exit = \"C\"; val f = { int n -> if (n) return n; else exit(1); };
         quiet: val f = { P p -> if (p.x) return p.y; if (p.y) p.x = 1; }; f(new P);
         quiet: if (arg) return 1;",
    );
}

#[test]
fn unused_variables_and_results() {
    warnings(
        "unused-variable: int n = 1; return 0;
         unused-variable: val f = { -> int n; n = 2; 0; };
         unused-variable: val n = 1; return 0;
         unused-result: arg == 2; return 0;
         unused-result: val f = { -> 1; }; f; return 0;
         unused-result: for (int i = 0; i < 9; i + 1) {}
         unused-result: val twice = { int n -> n ? twice(n - 1) + 2; }; twice(arg); return 0;
         quiet: val f = { int unused -> int last = 1; };
         quiet: int _n = 1; val LIMIT = 2; val helper = { -> 1; }; return 0;
         quiet: int inLibrary; val main = 1;
         quiet: val main = { -> 0; };
         quiet: val set = { P p -> p.x = 1; }; val go = { P p -> set(p); }; go(new P); arg && go(new P);
         quiet: val nothing = { -> 0; }; nothing();",
    );
}

#[test]
fn unreachable_code() {
    warnings(
        "unreachable-code: return 1; arg++; arg++;
         unreachable-code: while (arg) { break; arg--; }
         unreachable-code: if (arg) return 1; else return 2; return 3;
         unreachable-code: while (true) arg++; arg--;
         quiet: while (true) if (arg++) return 1; return 0;
         quiet: while (true) switch (arg) { default -> return 1; } return 0;
         quiet: for (;;) { if (arg) break; } arg++;
         quiet: do { if (arg) continue; return 1; } while (arg); arg++;
         quiet: val DEBUG = true; if (DEBUG) return 1; arg++;
         quiet: {i32 -> i32} exit = \"C\"; exit(1); return 0;
         quiet: return f(); val f = { -> 1; }; struct T {};",
    );
}

#[test]
fn constants_that_cannot_be_right() {
    warnings(
        r#"sure-to-fail: return 1 / 0;
         sure-to-fail: val NONE = 0; arg %= NONE;
         sure-to-fail: int[] a = new int[3]; a[3] = 1;
         sure-to-fail: val a = [1, 2]; return a[2];
         sure-to-fail: return "ab"[2];
         sure-to-fail: val f = { int[] a -> a[-1]; };
         sure-to-fail: return new int[-1];
         out-of-range: u8 b = 300; return b;
         out-of-range: i8 b; b = 200; return b;
         out-of-range: u8[] a = [1, -2]; return a;
         out-of-range: val f = { bool b -> b; }; return f(2);
         out-of-range: u8 b = 0x100; return b;
         quiet: flt x = 1.0 / 0 + 1 / 0.0; x /= 0; return 2.0 * arg / 0 + x;
         quiet: int[] a = new int[3]; a[2] = 1; if (arg) a = new int[9]; return a[8];
         quiet: u8 a = 255, b = -1, c = ~4, d = u8(300); i8 e = 0x80; i32 f = 1 << 31; return a + b + c + d + e + f;"#,
    );
}

#[test]
fn assignments_as_tests() {
    warnings(
        "assignment-as-test: if (arg = 2) return 1;
         assignment-as-test: int n = 1; while (n && !(arg = n)) n--;
         assignment-as-test: P? p; return (p = null) ? p : p;
         quiet: val next = { -> 1; }; while (arg = next()) {}
         quiet: P? p, q = new P; if (p = q) return p.x;",
    );
}

#[test]
fn exports_that_take_the_place_of_c() {
    warnings(
        r#"replaces-c: val free = { P p -> p.x = 0; };
         replaces-c: val log = { flt x -> {flt -> flt} log = "C"; log(x); };
         quiet: val free = { P p -> p.x = 0; }; free(new P);
         quiet: val log = { flt x -> x; };"#,
    );
}
