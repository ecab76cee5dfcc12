//! The meaning of each construct. `arg` is 3, so what depends on it is computed at run time.

use crate::{outcome, outcomes};

#[test]
fn a_constant_has_the_value_that_the_running_program_computes() {
    let operands = ["0", "1", "-1", "7", "-7", "65", "(1 << 63)", "0.0", "-2.5", "1e30", "(0.0 / 0.0)"];
    let is_int = |operand: &str| !operand.contains(['.', 'e']);
    let mut forms: Vec<String> = "+ - * / == != < <= > >= && ||".split(' ').map(|op| format!("A {op} B")).collect();
    forms
        .extend(["A ? B : 1", "A ? B", "A < B < 8", "-A + !B", "u8(A) + i32(B)", "f32(A) * bool(B)"].map(String::from));
    let on_any = forms.len();
    forms.extend("% & | ^ << >> >>> &~".split(' ').map(|op| format!("A {op} B")));
    for (rank, form) in forms.iter().enumerate() {
        let mut program = String::new();
        for (a, b) in operands.iter().flat_map(|a| operands.map(|b| (*a, b))) {
            if (rank < on_any || is_int(a) && is_int(b)) && !(form.contains(['/', '%']) && is_int(a) && b == "0") {
                let (constant, computed) =
                    (form.replace('A', a).replace('B', b), form.replace('A', "a").replace('B', "b"));
                program += &format!("{{ val k = {constant}; var a = {a}, b = {b}, v = {computed};");
                program += "if (k != v && (k == k || v == v)) return 1; }";
            }
        }
        assert_eq!(outcome(&program), "0", "{form}");
    }
}

#[test]
fn arithmetic() {
    outcomes(
        "-1: return -10 % arg;
         1: return 10 % -arg;
         -3: return -10 / arg;
         0: return (1 << 63) % (2 - arg);
         -9223372036854775808: return (1 << 63) / (2 - arg);
         divide_by_zero@10: return 1 / (arg - 3);
         divide_by_zero@12: return arg % 0;
         divide_by_zero@11: val k = 1 / 0; return 1;
         divide_by_zero@40: val f = { -> k; }; return f(); val k=1 / 0;
         -4: return ~arg;
         6: return arg << 65;
         7: return -arg >>> 61;
         0: return 1 | 2 & arg - 3;
         1.5: return arg / 2.0;
         inf: return arg / 0.0;
         -0.0: return -(arg * 0.0);
         13: int n = arg; n <<= 4; n |= 5; n &= 61; n ^= 1; n >>= 1; n >>>= 1; n %= 14; return n;",
    );
}

#[test]
fn conversions() {
    outcomes(
        "44: u8 x = arg * 100; return x;
         300: u8 x; return x = arg * 100;
         44: u8 x; return x += arg * 100;
         127: i8 x = 127; return x++;
         -128: i8 x = 127; return ++x;
         0: bool b = arg + 1; return b;
         0: bool[] b = new bool[1]; b[0] = 2; return b[0];
         4294967293: struct S { u32 x; }; return new S { x = -arg; }.x;
         -3: struct S { i16 x; }; S s = new S; s.x -= arg; return s.x;
         0.30000001192092896: f32 h = arg / 10.0; return h;
         0.30000001192092896: val f = { f32 h -> h; }; return f(arg / 10.0);
         1: f32 h = (1 << 60) + (1 << 36) + arg - 2; return h > flt(1 << 60);
         44: val f = { u8 c -> c; }; return f(arg * 100);
         3.0: var f = { flt x -> x; }; return f(arg);
         44: {int -> u8} f = { int n -> n * 100; }; return f(arg);
         -2: return int(-arg * 0.9);
         9223372036854775807: return int(arg * 1e30);
         0: return int((arg - 3.0) / 0.0);
         255: return u8(arg * 100.0);
         -128: return i8(arg * -100.0);
         0: return u32(-arg * 1.0);
         44: return u8(arg * 100);
         4: u8[] a = new u8[1]; int at = a; return at & 7;",
    );
}

#[test]
fn tests_and_their_values() {
    outcomes(
        r#"7: return arg && 7;
         3: return arg || 7;
         0: return arg - 3 && 0 || 9;
         3.0: return arg || 0.5;
         1: return "s" && arg;
         1.0: return arg - 3.0 || "s" && 7;
         2: u8[~]? s; return (s || "ab")#;
         0: return 0 < arg < 3;
         1: return 0 < arg <= 3.0;
         10: int n; return (5 > 6 > n++ == 0) * 10 + n;
         1: int n; 0 < ++n < 5; return n;
         0: return 2 == arg == 2;
         1: return !(arg - 3.0);
         0.0: return arg > 3 ? 1.5;
         2: return arg == 1 ? 0 : arg == 3 ? 2 : 9;
         5: int n; arg ? n = 5; return n;
         6: int n; n ? n = 5 : n = 6; return n;
         1: struct S {}; return new S != new S;"#,
    );
}

#[test]
fn evaluation_goes_left_to_right() {
    outcomes(
        "8: return arg + (arg = 5);
         8: arg += arg = 5; return arg;
         34: val f = { int a, int b -> a * 10 + b; }; return f(arg++, arg);
         1: var f = { int a -> 1; }; return f((f = { int a -> 2; }) && 0);
         10: int[] a = new int[2]; int i; a[i] = ++i; return a[0] * 10 + a[1];
         7: struct S { int x; }; S s = new S, t = s; s.x = (s = new S).x + 7; return t.x;
         4: int[] a = [1]; a[0] += a[0] = 3; return a[0];",
    );
}

#[test]
fn statements() {
    outcomes(
        "4: int n; for (int i = 0; ; i++) { if (i == 2) continue; if (i > arg) break; n += i; } return n;
         1: int n; do n++; while (0); return n;
         3: int n; do { n++; continue; } while (n < arg); return n;
         2: switch (arg) { case 1 -> return 1; case 2, 3 -> return 2; default -> return 3; }
         9: switch (arg) { default -> return 9; case 1 << 40 -> return 1; }
         1: int n; switch (arg) { case 3 -> n += 1; case 4 -> n += 2; } return n;
         12: int n; while (arg--) { switch (arg) { case 1 -> continue; case 2 -> { n++; break; n++; } } n += 5; } return n + 1;
         0: arg++;
         0.0: if (arg > 3) return 1.5;
         6: val main = { int n -> n * 2; }; arg = 100;
         44: val f = { int n -> u8 low = n * 100; }; return f(arg);
         0: val f = { int n -> while (n) n--; }; return f(arg);
         2: val f = { int n -> if (n > 3) 1; else { 2; } }; return f(arg);
         0.0: val f = { int n -> if (n > 3) return 1.5; }; return f(arg);
         20: val f = { int n -> switch (n) { case 3 -> 20; default -> 30; } }; return f(arg);
         0: val f = { int n -> switch (n) { case 3 -> 20; default -> 1.5; } }; return f(arg);
         1: val f = { -> if (1 > 2) return 1.5; return 1; }; return f();
         5: struct S { int x; }; while (1) new S { if (arg++ > 3) break; }; return arg;",
    );
}

#[test]
fn arrays() {
    outcomes(
        r##"index@29: var a = new int[arg]; 1; 2; a[3];
         index@23: var a = new int[arg]; a[-1] = 0;
         index@23: var a = new int[arg]; a[1 << 32]++;
         index@17: val t = [1, 2]; t[arg];
         length@1: new u8[-arg];
         length@1: new u8[1 << 32];
         2: return "é"#;
         5: val t = [2, 3, 4, 5]; val f = { int i -> t[i]; }; return f(arg);
         1.0: val t = [0.5, 1, 2, 1]; return t[arg];
         44: struct T { u8[~] k = [1, 2, 3, 300]; }; return T.k[arg];
         0.10000000149011612: struct T { f32[~] k = [0.1]; }; return T.k[0];
         3: val t = [["a"], ["b", "cde"]]; return t[1][arg - 2]#;
         9: val t = [{ int n -> n; }, square]; val square = { int n -> n * n; }; return t[1](arg);
         1: val t = ["a", null]; return !t[1];
         1: val f = { -> var a = [0]; ++a[0]; }; f(); return f();
         44: u8[] a = [arg * 100]; return a[0];
         7: val t = [arg, arg + 4]; return t[1];"##,
    );
}

#[test]
fn a_long_literal_is_fresh_each_time() {
    let numbers = "1, 2, 3, 300, ".repeat(5);
    for (ty, last) in [("u8", "46"), ("i16", "302"), ("int", "302"), ("f32", "302.0")] {
        let make = format!("val make = {{ -> {ty}[] a = [{numbers}]; }};");
        assert_eq!(outcome(&format!("{make} make()[19] = 0; return make()[19] + make()[arg - 2];")), last);
    }
}

#[test]
fn structs() {
    outcomes(
        r#"4: struct S { int n = 3; }; return new S { n = n + 1; }.n;
         1.0: struct S { flt x = 1; u8 c = 256; }; return new S.x + new S.c;
         6: struct S { int n; for (int i = 0; i <= arg; i++) n += i; }; arg = 0; return new S.n;
         1: struct S { int n = arg++; }; new S; new S; return arg - new S.n;
         5: struct C { int n; }; struct S { C !c = new C; }; new S.c.n = 5; return new S.c.n;
         12: int n; while (arg) { struct S { val k = arg--; int d = k; }; n += S.k + new S.d; } return n;
         7: struct S { return 7; };
         2: struct S { u8[~] s; }; return new S { if (arg) s = "ab"; else s = ""; }.s#;
         6: struct S { int n; val add = { int k -> n += k; self; }; }; return new S.add(1).add(2).add(arg).n;
         9: struct S { val square = { int k -> times(k, k); }; val times = { int a, int b -> a * b; }; }; return S.square(arg);
         3: struct S { int n = 3; val get = { -> n; }; }; var f = S.get; return f(new S);
         4: struct S { {int -> int} f; }; return new S { f = { int k -> k + 1; }; }.f(arg);
         4: struct S { val k = 1; }; val f = { -> 0; }; return new S { arg++; }.k * arg + f();
         2: struct S { int[] !a = [1, 2]; }; return new S.a[1];"#,
    );
}

/// The interpreter runs each load as early as its inputs allow, so one that a test does not hold down faults.
#[test]
fn no_load_rises_above_the_test_that_makes_it_safe() {
    outcomes(
        r#"0: struct S { int x; }; S? p = arg > 3 ? new S; return p ? p.x : 0;
         0: struct S { int x; }; S? p = arg > 3 ? new S; S? q = p; if (q != null) return q.x;
         0: struct S { int x; S? n; }; S s = new S; return s.n ? s.n.x : 0;
         0: struct S { int x; }; var a = new S?[4]; if (a[arg]) return a[arg].x;
         0: struct S { int x; }; S? p = arg > 3 ? new S; S? q; if (q = p) return q.x;
         0: struct S { int x; }; S? p = arg > 3 ? new S; return (p || new S).x;
         0: val f = { u8[~]? s -> s || "" ; }; return f(null)#;
         0: val k = 1 > 2 ? "s" : null; return k ? k# : 0;
         0: struct T { u8[~] s; }; new T { if (arg > 3) s = "s"; if (arg > 3) { s = "t"; arg = s#; } s = ""; }; return arg - 3;
         0: while (arg-- > 5) { struct T { val s = arg ? "a" : "b"; }; arg -= T.s#; }
         0: val f = { u8[~]? s -> if (!s) return ""; var t = s; }; return f(null)#;"#,
    );
}

#[test]
fn long_and_deep_programs_run() {
    assert_eq!(outcome(&format!("return 0{};", "+arg".repeat(200_000))), "600000");
    assert_eq!(outcome(&format!("return {}7;", "arg&&".repeat(10_000))), "7");
    let arms: String = (0..10_000).rev().map(|n| format!("if (arg == {n}) x = {}; else ", n * 2)).collect();
    assert_eq!(outcome(&format!("int x; {arms} x = -1; return x;")), "6");
    let deep =
        |open: &str, inner: &str, close: &str, depth| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
    assert_eq!(outcome(&format!("return {};", deep("1||1|1==1<1<<1+1*(", "arg", ")", 255))), "1");
    assert_eq!(outcome(&format!("return {};", deep("-(", "arg", ")", 1000))), "3");
    assert_eq!(outcome(&format!("return {};", deep("{->return ", "3", ";}()", 600))), "3");
    assert_eq!(outcome(&format!("struct S {{ int x; }}; return {};", deep("new S{x=", "arg", ";}.x", 400))), "3");
    assert_eq!(outcome(&deep("while (arg) if (arg) {", "return arg;", "}", 600)), "3");
}
